//! Puts debug instructions back. They had no part in any decision, so `-g` changes no code.

use super::{Emitter, Placed};
use crate::engine::choices::{Form, ValueId};
use crate::mir::{Operand, Reg, RegOperand, VReg};
use crate::support::bits::sign_extend;
use crate::support::index::IndexVec;

impl Emitter<'_, '_> {
    pub(super) fn restore_debug_instrs(&mut self) {
        let function = self.lowered.view.function;
        if !function.all_instrs().any(|instr| instr.is_debug()) {
            return;
        }
        let mut is_defined: IndexVec<VReg, bool> =
            IndexVec::filled(false, function.registers.len());
        let defined = self.blocks.iter().flatten().flat_map(|placed| placed.instr.defs());
        defined
            .filter(|vreg| vreg.index() < function.registers.len())
            .for_each(|vreg| is_defined[vreg] = true);
        for block in function.blocks() {
            let debug =
                function.instrs(block).iter().enumerate().filter(|(_, instr)| instr.is_debug());
            let debug = debug.map(|(index, instr)| {
                let mut instr = instr.clone();
                for operand in &mut instr.operands {
                    if let Some((old, vreg)) =
                        operand.as_reg().and_then(|old| Some((*old, old.vreg()?)))
                        && !is_defined[vreg]
                    {
                        *operand = self
                            .successor(old, vreg)
                            .unwrap_or(RegOperand::new(Reg::None, old.flags).into());
                    }
                }
                Placed { instr, rewrite: None, index }
            });
            let debug: Vec<Placed> = debug.collect();
            let code = std::mem::take(&mut self.blocks[block]);
            self.blocks[block] =
                itertools::merge_join_by(code, debug, |code, debug| code.index < debug.index)
                    .map(|either| either.into_inner())
                    .collect();
        }
    }

    /// What now holds the value of a register that is gone.
    fn successor(&self, old: RegOperand, vreg: VReg) -> Option<Operand> {
        let part = old.subreg.map(|index| {
            self.lowered.view.subreg(index).map(|subreg| (subreg.offset, subreg.bits))
        });
        let facts = &self.lowered.graph[self.lowered.values[vreg]?.0];
        let (offset, bits) = part.unwrap_or(Some((0, facts.shape.bits)))?;
        if let Some(constant) = facts.constant().filter(|_| bits <= 64) {
            return Some(Operand::Imm(sign_extend(constant >> offset, bits) as i64));
        }
        let value = self.choices.registers[vreg]?;
        let is_twin = |candidate: &_| {
            matches!(self.choices.candidates[*candidate].form, Form::Same | Form::Copy)
        };
        let twins = self
            .choices
            .candidates_of(value)
            .filter(is_twin)
            .map(|candidate| self.choices.inputs(candidate)[0]);
        let holder: ValueId =
            [value].into_iter().chain(twins).find(|&each| self.solution.is_live(each))?;
        let location = self.registers.location(holder).ok()?;
        let new = self.registers.describe(if part.is_some() {
            location.part(offset, bits)
        } else {
            location
        })?;
        Some(RegOperand { flags: old.flags, ..new }.into())
    }
}
