//! Extraction with the schedule in view.
//!
//! What an instruction costs in cycles depends on its neighbours, so it cannot be a weight of its
//! own. This search takes each block that has a choice of instructions, and judges every change by
//! scheduling the block anew. One change alone often makes a hazard that two together would not, so
//! it climbs from several starts.

use std::cell::Cell;

use rustc_hash::FxHashMap;

use super::cycles::BlockCycles;
use crate::engine::choices::{CandidateId, Choices, Form, ValueId};
use crate::engine::extract::{CostModel, Prices, Solution};
use crate::engine::lower::Lowered;
use crate::machine::Scheduling;

/// How many operations may be scheduled for one block, over all its trials.
const MAX_WORK: usize = 12_000;
const MAX_ROUNDS: usize = 3;

struct Climb<'s, 'a> {
    model: BlockCycles<'s, 'a>,
    choices: &'s Choices,
    solution: &'s mut Solution,
    /// Each value that has a choice of instructions, with those.
    options: Vec<(ValueId, Vec<CandidateId>)>,
    /// The cost of each set of picks that was tried.
    tried: FxHashMap<Vec<CandidateId>, f64>,
}

/// Changes `solution` where that lowers its cost with that of its cycles.
pub(crate) fn refine<'a>(
    lowered: &Lowered<'a>,
    prices: &Prices,
    solution: &mut Solution,
    scheduling: &'a dyn Scheduling,
) {
    let choices = prices.choices();
    let block_of = |value: ValueId| lowered.sites[choices.values[value].site].block;
    let all: Vec<ValueId> = choices.values.ids().collect();
    for values in all.chunk_by(|&a, &b| block_of(a) == block_of(b)) {
        let block = block_of(values[0]);
        let model = BlockCycles { lowered, prices, scheduling, block, values, work: Cell::new(0) };
        Climb { model, choices, solution, options: Vec::new(), tried: FxHashMap::default() }.run();
    }
}

impl Climb<'_, '_> {
    fn run(mut self) {
        self.options =
            self.model.values.iter().filter_map(|&value| self.options_of(value)).collect();
        if self.options.is_empty() {
            return;
        }
        let pick = |choose: &dyn Fn(ValueId, &[CandidateId]) -> Option<CandidateId>| {
            let picks = self
                .options
                .iter()
                .map(|(value, all)| choose(*value, all).unwrap_or(self.solution.chosen[*value]));
            picks.collect::<Vec<CandidateId>>()
        };
        let input = pick(&|_, all| {
            all.iter().copied().find(|&each| self.choices.candidates[each].form == Form::Original)
        });
        let quickest =
            pick(&|value, all| all.iter().copied().min_by_key(|&each| self.latency(value, each)));
        let cheapest = pick(&|_, _| None);
        let mut starts = [input, quickest, cheapest].map(|picks| (self.cost(&picks), picks));
        // The most promising start has the first call on the budget.
        starts.sort_by(|a, b| a.0.total_cmp(&b.0));
        let ends = starts.map(|start| self.climb(start));
        if let Some((_, best)) = ends.into_iter().min_by(|a, b| a.0.total_cmp(&b.0)) {
            self.adopt(&best);
        }
    }

    fn climb(&mut self, (mut cost, mut picks): (f64, Vec<CandidateId>)) -> (f64, Vec<CandidateId>) {
        for _ in 0..MAX_ROUNDS {
            let before = cost;
            for position in 0..picks.len() {
                for index in 0..self.options[position].1.len() {
                    if self.model.work.get() > MAX_WORK {
                        return (cost, picks);
                    }
                    let old =
                        std::mem::replace(&mut picks[position], self.options[position].1[index]);
                    match self.cost(&picks) {
                        lower if lower < cost => cost = lower,
                        _ => picks[position] = old,
                    }
                }
            }
            if cost == before {
                break;
            }
        }
        (cost, picks)
    }

    /// The latency of a candidate that is an instruction which is chosen by its cycles.
    fn latency(&self, value: ValueId, candidate: CandidateId) -> Option<u32> {
        let BlockCycles { lowered: &Lowered { view, .. }, scheduling, .. } = self.model;
        let info = match self.choices.candidates[candidate].form {
            Form::Original => view.info(self.model.instr(value))?,
            Form::Instr { opcode, .. } => view.subtarget.info(opcode),
            _ => return None,
        };
        scheduling.may_choose(info).then(|| scheduling.model().timing(info.id).latency(0))
    }

    fn options_of(&self, value: ValueId) -> Option<(ValueId, Vec<CandidateId>)> {
        let all = self.choices.candidates_of(value);
        let present = self.solution.chosen[value];
        if !self.solution.is_live(value) || all.len() < 2 {
            return None;
        }
        self.latency(value, present)?;
        let timed: Vec<CandidateId> =
            all.filter(|&each| self.latency(value, each).is_some()).collect();
        (timed.len() > 1).then_some((value, timed))
    }

    fn adopt(&mut self, picks: &[CandidateId]) {
        for (&(value, _), &pick) in self.options.iter().zip(picks) {
            self.solution.switch(&self.model, value, pick);
        }
    }

    fn cost(&mut self, picks: &[CandidateId]) -> f64 {
        if let Some(&cost) = self.tried.get(picks) {
            return cost;
        }
        self.adopt(picks);
        let cost = self.model.total(self.solution);
        self.tried.insert(picks.into(), cost);
        cost
    }
}
