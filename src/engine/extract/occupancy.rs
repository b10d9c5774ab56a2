//! Keeps extraction from costing a GPU some of the waves that it runs at once.
//!
//! That number falls in steps as a function takes more registers. So the registers of a solution are
//! counted, and while they are too many, whatever keeps a value alive through the crowded sites gets
//! dearer and the search runs again. The changes that gain least are the first to go.

use std::ops::Range;

use super::search::improve;
use super::solution::{CostModel, Prices, Solution};
use crate::analysis::Liveness;
use crate::cost::{Cost, RegisterFile};
use crate::engine::choices::{Choices, Form, ValueId};
use crate::engine::lower::Lowered;
use crate::machine::View;
use crate::mir::{BlockId, Operand, RegOperand, name};
use crate::support::index::{Idx, IndexVec};

/// The words of one file of registers that each value takes.
struct Sizes<'a> {
    file: RegisterFile<'a>,
    words: IndexVec<ValueId, u16>,
}

/// The default extractor's solution. It may raise prices.
pub(super) fn choose(lowered: &Lowered, prices: &mut Prices, choices: &Choices) -> Solution {
    RegisterFile::all(lowered.view).fold(improve(prices), |solution, file| {
        let words = choices.values.iter().map(|value| file.footprint(value.shape).words).collect();
        relieve(lowered, prices, &Sizes { file, words }, solution)
    })
}

fn peak(counts: &[i32]) -> i32 {
    counts.iter().copied().max().unwrap_or(0)
}

fn relieve(
    lowered: &Lowered,
    prices: &mut Prices,
    sizes: &Sizes,
    mut solution: Solution,
) -> Solution {
    let weights = lowered.tariff.weights;
    let harmless = weights.registers_within(sizes.file.budget(0));
    let live = sizes.words.entries().filter(|&(id, _)| solution.is_live(id));
    if live.map(|(_, &words)| i32::from(words)).sum::<i32>() <= harmless {
        return solution;
    }
    let mut counts = count_registers(lowered, prices.choices(), sizes, &solution);
    if peak(&counts) <= harmless {
        return solution;
    }
    let before = count_registers(lowered, prices.choices(), sizes, &Solution::of_input(prices));
    let limit = weights
        .registers_within(sizes.file.budget(peak(&before)))
        .max(peak(&before) - weights.peak_margin as i32);
    for surcharge in [weights.first_surcharge, weights.second_surcharge, weights.third_surcharge] {
        let is_crowded = counts.iter().zip(&before).map(|(&now, &before)| now > limit.max(before));
        let price = lowered.tariff.flat_cost(surcharge.into());
        if !charge(lowered, prices, sizes, &solution, is_crowded, price) {
            break;
        }
        solution = improve(prices);
        counts = count_registers(lowered, prices.choices(), sizes, &solution);
    }
    solution
}

/// Adds `price` to each candidate for every register that it keeps alive through a crowded site.
/// Does nothing, and says so, if the solution has no such candidate.
fn charge(
    lowered: &Lowered,
    prices: &mut Prices,
    sizes: &Sizes,
    solution: &Solution,
    is_crowded: impl Iterator<Item = bool>,
    price: Cost,
) -> bool {
    let choices = prices.all_choices();
    let loops = &lowered.view.loops;
    let mut crowded_loops = IndexVec::filled(false, loops.loops.len());
    let mut crowded_before = vec![0];
    for (site, is_crowded) in lowered.sites.iter().zip(is_crowded) {
        crowded_before.push(crowded_before[crowded_before.len() - 1] + u32::from(is_crowded));
        loops.around(site.block).for_each(|id| crowded_loops[id] |= is_crowded);
    }
    let kept_words = |value: ValueId, candidate| -> Cost {
        let site = choices.values[value].site;
        let kept = choices.inputs(candidate).iter().filter(|&&input| {
            let last_use = choices.values[input].last_use;
            // A register that enters a loop is alive in all of it.
            let mut crowded =
                loops.around(lowered.sites[site].block).filter(|&id| crowded_loops[id]);
            crowded_before[last_use.get()] < crowded_before[site.get()]
                || last_use < site
                    && crowded.any(|id| !loops.contains(id, lowered.sites[last_use].block))
        });
        kept.map(|&input| Cost::from(sizes.words[input])).sum()
    };
    let mut live = choices.values.ids().filter(|&value| solution.is_live(value));
    if live.all(|value| kept_words(value, solution.chosen[value]) == 0) {
        return false;
    }
    prices.raise(|value, candidate| kept_words(value, candidate) * price);
    true
}

/// The 32-bit registers of one file that are live after each site, and a last count of 0.
fn count_registers(
    lowered: &Lowered,
    choices: &Choices,
    sizes: &Sizes,
    solution: &Solution,
) -> Vec<i32> {
    let view = lowered.view;
    let words = &sizes.words;
    let mut liveness = Liveness::new(&view.cfg, lowered.sites.iter().map(|site| site.block));
    let mut homes =
        Homes { view, choices, words, all: IndexVec::filled(None, choices.values.len()) };
    // A PHI, or code that cannot be reached, may read what is defined later.
    let mut reads = Vec::new();
    let mut late_reads = Vec::new();
    for (id, value) in choices.values.entries().filter(|&(id, _)| solution.is_live(id)) {
        let candidate = solution.chosen[id];
        let site = &lowered.sites[value.site];
        let form = &choices.candidates[candidate].form;
        let inputs = choices.inputs(candidate);
        let instr = &view.function.instrs(site.block)[site.index];
        let point = value.site.get();
        match *form {
            Form::Original if instr.is_phi() => {
                late_reads.extend(instr.operands[1..].chunks(2).filter_map(|edge| match *edge {
                    [Operand::Reg(source), Operand::Block(from)] => {
                        Some((homes.named(&source)?, from, None))
                    }
                    _ => None,
                }))
            }
            // Most instructions read nothing in one of the files, which is quicker to see from their inputs.
            Form::Original
                if view.cfg.is_reachable(site.block)
                    && inputs.iter().all(|&input| words[input] == 0) => {}
            Form::Original => reads.extend(instr.regs().filter_map(|each| homes.named(each))),
            Form::Part(offset) if words[id] > 0 => {
                reads.push((inputs[0], offset / 32..offset / 32 + words[id]))
            }
            _ => reads.extend(inputs.iter().map(|&input| (input, 0..words[input]))),
        }
        let is_original = |opcode| *form == Form::Original && instr.opcode == opcode;
        let is_copy = || matches!(form, Form::Same | Form::Part(_)) || is_original(name!("COPY"));
        match &reads[..] {
            _ if words[id] == 0 => {}
            [(source, read)] if is_copy() && !read.is_empty() => {
                homes.all[id] =
                    homes.all[*source].map(|(holder, start)| (holder, start + read.start));
                reads.clear();
            }
            _ if is_original(name!("IMPLICIT_DEF")) => {}
            _ => {
                let register = liveness.add_register(sizes.file.footprint(value.shape));
                liveness.write(register, 0..words[id], site.block, point);
                homes.all[id] = Some((register, 0));
            }
        }
        for read in reads.drain(..) {
            if read.0 < id {
                homes.read(&mut liveness, (read, site.block, Some(point)));
            } else {
                late_reads.push((read, site.block, Some(point)));
            }
        }
    }
    late_reads.into_iter().for_each(|read| homes.read(&mut liveness, read));
    liveness.counts()
}

/// Some words of a value.
type Read = (ValueId, Range<u16>);

/// Where the values of one file are.
struct Homes<'a> {
    view: &'a View<'a>,
    choices: &'a Choices,
    words: &'a IndexVec<ValueId, u16>,
    /// Each value's register and its first word there. A copy within a bank, or of a part, is in the one that it copies.
    all: IndexVec<ValueId, Option<(usize, u16)>>,
}

impl Homes<'_> {
    fn named(&self, operand: &RegOperand) -> Option<Read> {
        let value = self.choices.registers[operand.vreg().filter(|_| operand.is_read())?]?;
        let subreg = operand.subreg.filter(|_| self.words[value] > 0);
        let words = match subreg.and_then(|index| self.view.subreg(index)) {
            Some(part) => part.offset / 32..(part.offset + part.bits).div_ceil(32),
            None => 0..self.words[value],
        };
        Some((value, words))
    }

    fn read(
        &self,
        liveness: &mut Liveness,
        ((value, words), block, point): (Read, BlockId, Option<usize>),
    ) {
        if let Some((register, start)) = self.all[value] {
            liveness.read(register, start + words.start..start + words.end, block, point);
        }
    }
}
