//! The cost model that counts one block's cycles, by scheduling it as a solution has it.

use std::cell::Cell;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::block::{TimedBlock, TimedInput, TimedOp};
use super::instrs::{carried, empty_block, reads};
use super::list::schedule;
use crate::cost::Cost;
use crate::engine::choices::{CandidateId, Choices, Form, NewOperand, ValueId, ValueKind};
use crate::engine::extract::{CostModel, Prices, Solution};
use crate::engine::lower::Lowered;
use crate::machine::Scheduling;
use crate::mir::{BlockId, Instr};

pub(super) struct BlockCycles<'s, 'a> {
    pub lowered: &'s Lowered<'a>,
    pub prices: &'s Prices<'s>,
    pub scheduling: &'a dyn Scheduling,
    pub block: BlockId,
    /// Those of the block.
    pub values: &'s [ValueId],
    /// How many operations have been scheduled so far.
    pub work: Cell<usize>,
}

impl CostModel for BlockCycles<'_, '_> {
    fn choices(&self) -> &Choices {
        self.prices.choices()
    }

    fn price(&self, candidate: CandidateId) -> Cost {
        self.prices.price(candidate)
    }

    fn total(&self, solution: &Solution) -> f64 {
        let block = self.block(solution);
        self.work.update(|work| work + block.ops.len());
        self.prices.total(solution)
            + self
                .lowered
                .tariff
                .cycles(self.block, schedule(&block, self.lowered.tariff.weights).cycles)
    }
}

impl<'a> BlockCycles<'_, 'a> {
    pub fn instr(&self, value: ValueId) -> &'a Instr {
        let site = &self.lowered.sites[self.choices().values[value].site];
        &self.lowered.view.function.instrs(site.block)[site.index]
    }

    /// The block as the solution has it.
    fn block(&self, solution: &Solution) -> TimedBlock<'a> {
        let view = self.lowered.view;
        let choices = self.choices();
        let mut block = empty_block(view, self.scheduling, self.block);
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
                block
                    .ops
                    .push(TimedOp { is_live_out, ..block.passing(choices.values[input].shape) });
            }
        }
        for value in live() {
            let (mut op, inputs) = self.operation(&block, solution.chosen[value], value);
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
                from.map(|from| TimedInput { from, result: 0, operand: 0, is_tied: false });
        }
        block.finish();
        block
    }

    fn is_effect(&self, value: ValueId) -> bool {
        let value = &self.choices().values[value];
        value.kind == ValueKind::Site && self.lowered.sites[value.site].kind.has_effect()
    }

    /// The value's operation, and its inputs with all but their positions.
    fn operation(
        &self,
        block: &TimedBlock<'a>,
        candidate: CandidateId,
        value: ValueId,
    ) -> (TimedOp<'a>, SmallVec<[(ValueId, TimedInput); 4]>) {
        let view = self.lowered.view;
        let choices = self.choices();
        let shape = choices.values[value].shape;
        let edge = |result, operand, is_tied| TimedInput { from: 0, result, operand, is_tied };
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
                    let NewOperand::Value(input) = *source else { return None };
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
