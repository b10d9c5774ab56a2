//! Reuses a flag that an instruction has just set, where the solution would compute it again.
//!
//! Each reader of a new flag has a value of its own for it, so an addition whose sum and carry are both
//! needed is two values.

use super::{Emitter, Placed};
use crate::engine::choices::{Form, NewOperand, ValueId};
use crate::machine::{Bank, Role, Traits};
use crate::mir::{BlockId, Operand, Reg, RegFlags, RegOperand};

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
        let is_same = |setter: &(usize, &Placed)| {
            setter.1.rewrite.is_some_and(|value| {
                self.computation(value).is_some_and(|own| Some(own) == self.computation(flag))
            })
        };
        let recent = self.blocks[block].iter().enumerate().rev().take(MAX_DISTANCE);
        let setter = recent.take_while(|(_, each)| is_plain(each)).find(|each| {
            let uses_flag = each
                .1
                .instr
                .physical_regs()
                .any(|it| view.subtarget.role(it.0) == Some(Role::Flag));
            let is_optional = view.subtarget.flag_shape().bits > 1;
            if is_optional {
                uses_flag || is_same(each)
            } else {
                view.writes(&each.1.instr, Role::Flag)
            }
        });
        let Some((position, _)) = setter.filter(is_same) else { return false };
        let optional = view.subtarget.opcode_named(self.blocks[block][position].instr.opcode);
        if let Some(at) = optional.and_then(|info| info.flag_result) {
            self.blocks[block][position].instr.operands[at] = self.flag_result();
        }
        let results = self.blocks[block][position]
            .instr
            .regs_mut()
            .filter(|each| each.is_def() && each.is_implicit());
        results.for_each(|operand| operand.flags -= RegFlags::DEAD);
        true
    }

    pub(super) fn flag_register(&self) -> Reg {
        self.lowered.view.subtarget.register_for(Role::Flag).map_or(Reg::None, Reg::Physical)
    }

    /// What an optional operand is where it writes the flag.
    pub(super) fn flag_result(&self) -> Operand {
        RegOperand::new(self.flag_register(), RegFlags::DEF).into()
    }

    /// A new instruction's opcode, its sources, and the class of the flag that it reads.
    fn computation(&self, value: ValueId) -> Option<impl PartialEq> {
        let (Form::Instr { opcode, flags, operands, .. }, inputs) = self.form(value) else {
            return None;
        };
        let read = inputs
            .last()
            .map(|&input| &self.choices.values[input])
            .filter(|input| input.shape.bank == Bank::FLAG);
        let sources: &[NewOperand] = self.choices.operands(operands);
        let read =
            read.map_or(Some(None), |input| Some(Some(self.lowered.graph.find(input.class?))))?;
        Some((*opcode, *flags, sources, read))
    }
}
