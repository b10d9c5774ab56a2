//! Keeps extraction from costing a GPU some of the waves that it runs at once.
//!
//! That number falls in steps as a function takes more registers. So the registers of a solution are
//! counted, and while they are too many, whatever keeps a value alive through the crowded sites gets
//! dearer and the search runs again. The changes that gain least are the first to go.

use super::search::improve;
use super::solution::{Prices, Solution};
use crate::cost::{Cost, LiveRanges};
use crate::engine::choices::{Choices, Form, ValueId};
use crate::engine::egraph::SiteId;
use crate::engine::lower::Lowered;
use crate::index::{Idx, IndexVec};
use crate::machine::Bank;
use crate::mir::{BlockId, Operand, RegOperand, name};

/// What each round adds for a register at a crowded site, in `instruction` weights.
const SURCHARGES: [f64; 3] = [1.0, 5.0, 100.0];
/// LLVM's scheduler overlaps computations, and so needs more registers than source order does.
const OVERLAP_PERCENT: i32 = 125;
/// The registers that allocation loses to gaps between wide ones.
const WASTED: i32 = 4;
/// A site this close to the input's peak may be the peak once the code is scheduled.
const MARGIN: i32 = 6;
/// How many blocks may be walked through for each value, on average. Beyond that, counts are too low.
const MAX_STEPS_PER_VALUE: usize = 64;

/// 32 bits of a per-lane register, by its value and its position there.
type RegisterWord = (ValueId, u16);

/// The default extractor's solution. It may raise prices.
pub(super) fn choose(lowered: &Lowered, prices: &mut Prices, choices: &Choices) -> Solution {
    let (mut solution, view) = (improve(prices), lowered.view);
    let Some(lanes) = view.subtarget.target.lanes() else { return solution };
    let budget = |needed| lanes.register_budget(view.function, needed);
    let least = budget(0);
    let within = |budget: u32| (budget as i32 - WASTED) * 100 / OVERLAP_PERCENT;
    let peak = |counts: &[i32]| counts.iter().copied().max().unwrap_or(0);
    let live = choices.values.entries().filter(|&(id, _)| solution.is_live(id));
    if live.map(|(_, value)| i32::from(value.words)).sum::<i32>() <= within(least) {
        return solution;
    }
    let mut counts = count_registers(lowered, choices, &solution);
    if peak(&counts) <= within(least) {
        return solution;
    }
    let before = count_registers(lowered, choices, &Solution::of_input(prices));
    let budget = budget(peak(&before) as u32);
    let limit = within(budget).max(peak(&before) - MARGIN);
    for surcharge in SURCHARGES {
        let is_crowded = counts.iter().zip(&before).map(|(&now, &before)| now > limit.max(before));
        if !charge(prices, choices, &solution, is_crowded, lowered.tariff.flat_cost(surcharge)) {
            break;
        }
        solution = improve(prices);
        counts = count_registers(lowered, choices, &solution);
    }
    solution
}

/// Adds `price` to each candidate for every register that it keeps alive through a crowded site.
/// Does nothing, and says so, if the solution has no such candidate.
fn charge(
    prices: &mut Prices,
    choices: &Choices,
    solution: &Solution,
    is_crowded: impl Iterator<Item = bool>,
    price: Cost,
) -> bool {
    let crowded_before: Vec<u32> = is_crowded
        .scan(0, |sum, is_crowded| Some(std::mem::replace(sum, *sum + u32::from(is_crowded))))
        .collect();
    let kept_words = |value: ValueId, candidate| -> Cost {
        let here = crowded_before[choices.values[value].site.get()];
        let inputs = choices.inputs(candidate).iter().map(|&input| &choices.values[input]);
        let kept = inputs.filter(|input| crowded_before[input.last_use.get()] < here);
        kept.map(|input| Cost::from(input.words)).sum()
    };
    let mut live = choices.values.ids().filter(|&value| solution.is_live(value));
    if live.all(|value| kept_words(value, solution.chosen[value]) == 0) {
        return false;
    }
    prices.raise(|value, candidate| kept_words(value, candidate) * price);
    true
}

/// The 32-bit per-lane registers that are live after each site, and a last count of 0.
fn count_registers(lowered: &Lowered, choices: &Choices, solution: &Solution) -> Vec<i32> {
    let (cfg, sites) = (&lowered.view.cfg, &lowered.sites);
    // The first site of each block, and the one after its last.
    let mut spans: IndexVec<BlockId, (usize, usize)> = IndexVec::filled((0, 0), cfg.idom.len());
    for (at, site) in sites.entries() {
        let span = &mut spans[site.block];
        *span = (if span.1 == 0 { at.get() } else { span.0 }, at.get() + 1);
    }
    let firsts = choices
        .values
        .iter()
        .scan(0, |end, value| Some(std::mem::replace(end, *end + usize::from(value.words))));
    let firsts: IndexVec<ValueId, usize> = firsts.collect();
    // Most words are read only in their own block, where the last read is all that matters.
    let mut ends = vec![0; choices.values.iter().map(|value| usize::from(value.words)).sum()];
    let mut distant = Vec::new();
    for_each_read(lowered, choices, solution, |word, block, at| {
        let end = at.map_or(spans[block].1, SiteId::get);
        if block == sites[choices.values[word.0].site].block {
            let last = &mut ends[firsts[word.0] + usize::from(word.1)];
            *last = end.max(*last);
        } else {
            distant.push((word, block, end));
        }
    });
    distant.sort_unstable_by_key(|&(word, ..)| word);
    // All per-lane registers come out of one budget, so no bank is told from another.
    let mut live = LiveRanges::new(sites.len());
    let mut keep_alive = |start: usize, end: usize| live.add(start..end, (Bank::NONE, 1));
    // For each block, the last word that was live in it, and up to where.
    let mut covered: IndexVec<BlockId, Option<(RegisterWord, usize)>> =
        IndexVec::filled(None, spans.len());
    let (mut pending, mut steps) = (Vec::new(), MAX_STEPS_PER_VALUE * choices.values.len());
    for (word, block, end) in distant {
        let home = sites[choices.values[word.0].site].block;
        ends[firsts[word.0] + usize::from(word.1)] = spans[home].1;
        pending.push((block, end));
        while let Some((block, end)) = pending.pop() {
            let seen = covered[block].filter(|seen| seen.0 == word).map(|seen| seen.1);
            let start = seen.unwrap_or(spans[block].0);
            keep_alive(start, end);
            covered[block] = Some((word, end.max(start)));
            if seen.is_none() && steps > 0 {
                steps -= 1;
                let above = cfg.predecessors[block].iter().filter(|&&from| from != home);
                pending.extend(above.map(|&from| (from, spans[from].1)));
            }
        }
    }
    for (id, value) in choices.values.entries() {
        let ends = &ends[firsts[id]..][..value.words.into()];
        ends.iter().for_each(|&end| keep_alive(value.site.get(), end));
    }
    live.counts(Bank::NONE).collect()
}

/// Visits each read of a word: in a block, at a site or else at the block's end.
fn for_each_read(
    lowered: &Lowered,
    choices: &Choices,
    solution: &Solution,
    mut visit: impl FnMut(RegisterWord, BlockId, Option<SiteId>),
) {
    let view = lowered.view;
    // Where each value starts. A copy within a bank, or of a part, is the register that it copies.
    let mut starts: IndexVec<ValueId, Option<RegisterWord>> =
        IndexVec::filled(None, choices.values.len());
    let whole = |value: ValueId| (value, 0..choices.values[value].words);
    let named = |operand: &RegOperand| {
        let (value, all) = whole(choices.registers[operand.vreg().filter(|_| operand.is_read())?]?);
        let part = operand.subreg.and_then(|index| view.subreg(index)).filter(|_| !all.is_empty());
        Some((
            value,
            part.map_or(all, |part| part.offset / 32..(part.offset + part.bits).div_ceil(32)),
        ))
    };
    let mut reads = Vec::with_capacity(2 * choices.values.len());
    for (id, value) in choices.values.entries().filter(|&(id, _)| solution.is_live(id)) {
        let (candidate, site) = (solution.chosen[id], &lowered.sites[value.site]);
        let (form, inputs) = (&choices.candidates[candidate].form, choices.inputs(candidate));
        let (instr, first) = (&view.function.instrs(site.block)[site.index], reads.len());
        let here = |read| (read, site.block, Some(value.site));
        match *form {
            Form::Original if instr.is_phi() => {
                reads.extend(instr.operands[1..].chunks(2).filter_map(|edge| match *edge {
                    [Operand::Reg(source), Operand::Block(from)] => {
                        Some((named(&source)?, from, None))
                    }
                    _ => None,
                }))
            }
            Form::Original => reads.extend(instr.regs().filter_map(named).map(here)),
            Form::Part(offset) if value.words > 0 => {
                reads.push(here((inputs[0], offset / 32..offset / 32 + 1)))
            }
            _ => reads.extend(inputs.iter().copied().map(whole).map(here)),
        }
        let is_original = |opcode| *form == Form::Original && instr.opcode == opcode;
        let is_copy = matches!(form, Form::Same | Form::Part(_)) || is_original(name!("COPY"));
        starts[id] = match &reads[first..] {
            [((source, words), ..)] if is_copy && !words.is_empty() => {
                let start = starts[*source].map(|(holder, start)| (holder, start + words.start));
                reads.truncate(first);
                start
            }
            _ => (!is_original(name!("IMPLICIT_DEF"))).then_some((id, 0)),
        };
    }
    for ((value, words), block, at) in reads {
        let Some((holder, start)) = starts[value] else { continue };
        let end = (start + words.end).min(choices.values[holder].words);
        (start + words.start..end).for_each(|word| visit((holder, word), block, at));
    }
}
