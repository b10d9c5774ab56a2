//! Counts the small dataflow patterns in optimized code, to show rule authors where to look.

use std::fmt;

use itertools::Itertools;
use rustc_hash::FxHashMap;

use crate::analysis::DefUse;
use crate::lang::rules::Rulebook;
use crate::machine::{Traits, View};
use crate::mir::{Instr, MachineFunction, Operand, name};

#[derive(Default)]
struct Tally {
    count: usize,
    /// The modelled cost of the instructions that only the pattern's root needs.
    cost: f32,
    example: String,
}

/// Patterns, by their text in the rule language.
#[derive(Default)]
pub(crate) struct Patterns {
    tallies: FxHashMap<String, Tally>,
}

struct Miner<'a> {
    view: View<'a>,
    book: &'a Rulebook,
    def_use: DefUse<'a>,
}

impl Patterns {
    /// Counts every chain of `length` instructions in which each but the last has no other reader.
    pub fn add(&mut self, function: &MachineFunction, book: &Rulebook, length: usize) {
        let view = View::new(function, &book.subtarget);
        let miner = Miner { view, book, def_use: DefUse::new(function) };
        let mut chains: Vec<Vec<&Instr>> = function
            .code()
            .filter(|(_, instr)| !instr.is_phi())
            .map(|(_, instr)| vec![instr])
            .collect();
        for _ in 1..length {
            let longer = |chain: &Vec<_>| {
                miner
                    .feeders(chain[chain.len() - 1])
                    .map(|feeder| [&chain[..], &[feeder]].concat())
                    .collect_vec()
            };
            chains = chains.iter().flat_map(longer).collect();
        }
        for chain in chains {
            let tally = self.tallies.entry(miner.pattern(&chain)).or_default();
            tally.count += 1;
            tally.cost += chain[1..].iter().map(|instr| miner.cost(instr)).sum::<f32>();
            if tally.example.is_empty() {
                let lines =
                    chain.iter().rev().map(|instr| format!("      {}\n", function.display(instr)));
                tally.example = format!("    in {}:\n{}", function.name(), lines.format(""));
            }
        }
    }

    /// The `top` patterns whose inner instructions cost the most in all.
    pub fn ranking(&self, top: usize) -> impl fmt::Display {
        let costly = self.tallies.iter().filter(|(_, tally)| tally.cost > 0.0);
        let ranked =
            costly.sorted_by(|a, b| b.1.cost.total_cmp(&a.1.cost).then(a.0.cmp(b.0))).take(top);
        ranked.format_with("", |(pattern, tally), out| {
            out(&format_args!(
                "{} times, cost {:.0}: {pattern}\n{}",
                tally.count, tally.cost, tally.example
            ))
        })
    }
}

impl<'a> Miner<'a> {
    /// The instructions without effects that only `instr` reads.
    fn feeders(&self, instr: &Instr) -> impl Iterator<Item = &'a Instr> {
        let effects = Traits::LOAD | Traits::STORE | Traits::SIDE_EFFECTS | Traits::META;
        let reads = instr.uses().counts();
        let private = instr
            .uses()
            .unique()
            .filter(move |vreg| self.def_use.reads(*vreg) as usize == reads[vreg])
            .filter_map(|vreg| self.def_use.definition(vreg));
        private.filter(move |each| {
            !each.is_phi()
                && !self.view.has_trait(each, effects)
                && each
                    .physical_regs()
                    .all(|(_, reg)| reg.is_implicit() || each.opcode != name!("COPY"))
        })
    }

    fn cost(&self, instr: &Instr) -> f32 {
        self.view.size(instr).map_or(0.0, |size| self.book.library.weights.of(size))
    }

    /// The chain as nested forms. A source is `k` for a constant and `_` for anything else.
    fn pattern(&self, chain: &[&Instr]) -> String {
        let (instr, info) = (chain[0], self.view.info(chain[0]));
        let sources = instr.operands.iter().enumerate().filter_map(|(index, operand)| {
            let described = info.and_then(|info| info.operands.get(index));
            match (operand, described.and_then(|each| Some((each.name, each.default?)))) {
                (Operand::Imm(value), Some((name, default))) => {
                    (*value != default).then(|| format!(":{name} {value}"))
                }
                (Operand::Imm(_), None) => Some("k".into()),
                (Operand::Reg(reg), _) if reg.is_def() || reg.is_implicit() => None,
                (Operand::Reg(reg), _)
                    if chain
                        .get(1)
                        .is_some_and(|inner| inner.defs().any(|vreg| Some(vreg) == reg.vreg())) =>
                {
                    Some(self.pattern(&chain[1..]))
                }
                (Operand::SubRegIndex(_), _) => None,
                _ => Some("_".into()),
            }
        });
        format!("({})", [instr.opcode.to_string()].into_iter().chain(sources).join(" "))
    }
}
