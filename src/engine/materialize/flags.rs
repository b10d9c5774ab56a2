//! Reuses a flag that an instruction has just set, where the solution would compute it again.
//!
//! Each reader of a new flag has a value of its own for it, so an addition whose sum and carry are both
//! needed is two values.

use super::{Emitter, Placed};
use crate::engine::choices::{Form, NewOperand, ValueId};
use crate::machine::{Role, Shape, Traits};
use crate::mir::{BlockId, Operand, RegFlags};

/// How many instructions back the flag is looked for.
const MAX_DISTANCE: usize = 8;

impl Emitter<'_, '_> {
    /// Whether the flag at the end of `block` is this value already. It is then marked as live.
    pub(super) fn keep_flag(&mut self, flag: ValueId, block: BlockId) -> bool {
        let view = self.lowered.view;
        // LLVM may overwrite the flag where it works out a stack address.
        let is_plain = |Placed { instr, .. }: &Placed| {
            view.subtarget
                .opcode_named(instr.opcode)
                .is_some_and(|info| !info.traits.intersects(Traits::EFFECTS))
                && !view.writes(instr, Role::Lanes)
                && !instr.operands.iter().any(|operand| matches!(operand, Operand::Symbolic(_)))
        };
        let recent = self.blocks[block].iter().enumerate().rev().take(MAX_DISTANCE);
        let setter = recent
            .take_while(|(_, each)| is_plain(each))
            .find(|(_, each)| view.writes(&each.instr, Role::Flag));
        let is_same = |setter: &(usize, &Placed)| {
            setter.1.rewrite.is_some_and(|value| {
                self.computation(value).is_some_and(|own| Some(own) == self.computation(flag))
            })
        };
        let Some((position, _)) = setter.filter(is_same) else { return false };
        let results = self.blocks[block][position]
            .instr
            .regs_mut()
            .filter(|each| each.is_def() && each.is_implicit());
        results.for_each(|operand| operand.flags -= RegFlags::DEAD);
        true
    }

    /// A new instruction's opcode, its sources, and the class of the flag that it reads.
    fn computation(&self, value: ValueId) -> Option<impl PartialEq> {
        let (Form::Instr { opcode, flags, operands, .. }, inputs) = self.form(value) else {
            return None;
        };
        let read = inputs
            .last()
            .map(|&input| &self.choices.values[input])
            .filter(|input| input.shape == Shape::FLAG);
        let sources: &[NewOperand] = self.choices.operands(operands);
        let read =
            read.map_or(Some(None), |input| Some(Some(self.lowered.graph.find(input.class?))))?;
        Some((*opcode, *flags, sources, read))
    }
}
