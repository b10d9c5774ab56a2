//! Extraction with the schedule in view.
//!
//! What an instruction costs in cycles depends on its neighbours, so it cannot be a weight of its
//! own. This search takes each block that has a choice of instructions, and judges every change by
//! scheduling the block anew. One change alone often makes a hazard that two together would not, so
//! it climbs from several starts.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::block::{Block, Input, Op};
use super::instrs::{carried, empty_block, reads};
use super::list::schedule;
use crate::engine::choices::{CandidateId, Choices, Form, Operand, ValueId, ValueKind};
use crate::engine::egraph::SiteKind;
use crate::engine::extract::Solution;
use crate::engine::lower::Lowered;
use crate::index::IndexVec;
use crate::machine::Model;
use crate::mir::{BlockId, Instr};

/// How many operations may be scheduled for one block, over all its trials.
const MAX_WORK: usize = 12_000;
const MAX_ROUNDS: usize = 3;

struct Search<'s, 'a> {
    lowered: &'s Lowered<'a>,
    choices: &'s Choices,
    model: &'a Model,
    solution: &'s mut Solution,
    block: BlockId,
    values: &'s [ValueId],
    /// The cost of one of the block's cycles.
    cycle_cost: f64,
    /// Each value that has a choice of instructions, with those.
    options: Vec<(ValueId, Vec<CandidateId>)>,
    /// The cost of each set of picks that was tried.
    tried: FxHashMap<Vec<CandidateId>, f64>,
    work: usize,
}

/// Changes `solution` where that lowers its cost plus its cycles, each at its block's `cycle_costs`.
pub(crate) fn refine<'a>(
    lowered: &Lowered<'a>,
    choices: &Choices,
    solution: &mut Solution,
    model: &'a Model,
    cycle_costs: &IndexVec<BlockId, f64>,
) {
    let block_of = |value: ValueId| lowered.sites[choices.values[value].site].block;
    let all: Vec<ValueId> = choices.values.ids().collect();
    for values in all.chunk_by(|&a, &b| block_of(a) == block_of(b)) {
        let block = block_of(values[0]);
        let (cycle_cost, (options, tried, work)) = (cycle_costs[block], Default::default());
        let solution = &mut *solution;
        Search {
            lowered,
            choices,
            model,
            solution,
            block,
            values,
            cycle_cost,
            options,
            tried,
            work,
        }
        .run();
    }
}

impl<'a> Search<'_, 'a> {
    fn run(mut self) {
        self.options = self.values.iter().filter_map(|&value| self.options_of(value)).collect();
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
                    if self.work > MAX_WORK {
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

    fn instr(&self, value: ValueId) -> &'a Instr {
        let site = &self.lowered.sites[self.choices.values[value].site];
        &self.lowered.view.function.instrs(site.block)[site.index]
    }

    /// The latency of a candidate that is an instruction which scheduling can move.
    fn latency(&self, value: ValueId, candidate: CandidateId) -> Option<u32> {
        let view = self.lowered.view;
        let info = match self.choices.candidates[candidate].form {
            Form::Original => view.info(self.instr(value))?,
            Form::Instr { opcode, .. } => view.subtarget.info(opcode),
            _ => return None,
        };
        let is_movable = view.subtarget.target.hazard_sets(info) != 0;
        is_movable.then(|| self.model.timing(info.id).latency(0))
    }

    fn options_of(&self, value: ValueId) -> Option<(ValueId, Vec<CandidateId>)> {
        let (all, present) = (self.choices.candidates_of(value), self.solution.chosen[value]);
        (self.solution.is_live(value) && all.len() > 1).then_some(())?;
        self.latency(value, present)?;
        let timed: Vec<CandidateId> =
            all.filter(|&each| self.latency(value, each).is_some()).collect();
        (timed.len() > 1).then_some((value, timed))
    }

    fn adopt(&mut self, picks: &[CandidateId]) {
        for (&(value, _), &pick) in self.options.iter().zip(picks) {
            self.solution.switch(self.choices, value, pick);
        }
    }

    fn cost(&mut self, picks: &[CandidateId]) -> f64 {
        if let Some(&cost) = self.tried.get(picks) {
            return cost;
        }
        self.adopt(picks);
        let block = self.block();
        self.work += block.ops.len();
        let cost = self.solution.cost as f64 + schedule(&block).cycles * self.cycle_cost;
        self.tried.insert(picks.into(), cost);
        cost
    }

    /// The block as the solution now has it.
    fn block(&self) -> Block<'a> {
        let (view, choices, solution) = (self.lowered.view, self.choices, &*self.solution);
        let mut block = empty_block(view, self.model, self.block);
        let is_here = |value| value >= self.values[0] && choices.values[value].hoisted_to.is_none();
        let live = || {
            self.values.iter().copied().filter(|&value| solution.is_live(value) && is_here(value))
        };
        // Each value's position, and how many of its readers are in other blocks.
        let mut homes: FxHashMap<ValueId, (usize, u32)> = FxHashMap::default();
        for &input in live().flat_map(|value| choices.inputs(solution.chosen[value])) {
            if !is_here(input) && !homes.contains_key(&input) {
                homes.insert(input, (block.ops.len(), solution.readers(input)));
                let is_live_out = view.loops.innermost[self.block].is_some();
                block.ops.push(Op { is_live_out, ..block.passing(choices.values[input].shape) });
            }
        }
        for value in live() {
            let (mut op, inputs) = self.operation(&block, value);
            for (input, mut edge) in inputs {
                if let Some((position, elsewhere)) = homes.get_mut(&input) {
                    (edge.from, *elsewhere) = (*position, elsewhere.saturating_sub(1));
                    op.inputs.push(edge);
                }
            }
            // An effect is a root, which counts as a reader.
            let is_effect = self.is_effect(value);
            homes.insert(value, (block.ops.len(), solution.readers(value) - u32::from(is_effect)));
            block.ops.push(op);
        }
        for &(position, elsewhere) in homes.values() {
            block.ops[position].is_live_out |= elsewhere > 0;
        }
        for value in live().take_while(|&value| self.instr(value).is_phi()) {
            let next =
                carried(self.instr(value), self.block).and_then(|vreg| choices.registers[vreg]);
            let from = next.and_then(|next| homes.get(&next)).map(|home| home.0);
            block.ops[homes[&value].0].carried =
                from.map(|from| Input { from, result: 0, operand: 0, is_tied: false });
        }
        block.finish();
        block
    }

    fn is_effect(&self, value: ValueId) -> bool {
        let value = &self.choices.values[value];
        value.kind == ValueKind::Site && self.lowered.sites[value.site].kind == SiteKind::Effect
    }

    /// The value's operation, and its inputs with all but their positions.
    fn operation(
        &self,
        block: &Block<'a>,
        value: ValueId,
    ) -> (Op<'a>, SmallVec<[(ValueId, Input); 4]>) {
        let (view, choices) = (self.lowered.view, self.choices);
        let (candidate, shape) = (self.solution.chosen[value], choices.values[value].shape);
        let edge = |result, operand, is_tied| Input { from: 0, result, operand, is_tied };
        match choices.candidates[candidate].form {
            Form::Original => {
                let instr = self.instr(value);
                let inputs = reads(view, instr).filter_map(|(vreg, operand, is_tied)| {
                    Some((choices.registers[vreg]?, edge(0, operand, is_tied)))
                });
                (block.instruction(view, instr), inputs.collect())
            }
            Form::Instr { opcode, flags, ref operands, .. } => {
                let info = view.subtarget.info(opcode);
                let sources = (info.defs..).zip(choices.operands(operands));
                let inputs = sources.filter_map(|(position, source)| {
                    let Operand::Value(input) = *source else { return None };
                    Some((input, edge(0, position, info.operands[position].tied_to.is_some())))
                });
                (block.described(info, flags, shape), inputs.collect())
            }
            ref form => {
                let is_it = |vreg| Some(vreg) == choices.values[value].vreg;
                let result =
                    self.instr(value).defs().position(is_it).filter(|_| *form == Form::Result);
                let inputs = choices.inputs(candidate).iter();
                let inputs = inputs.map(|&input| (input, edge(result.unwrap_or(0), 0, false)));
                (block.passing(shape), inputs.collect())
            }
        }
    }
}
