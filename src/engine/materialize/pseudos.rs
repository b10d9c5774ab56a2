//! Replaces the opcodes that only eqmir has with real instructions.

use rustc_hash::FxHashMap;

use super::{Materialized, Placed};
use crate::machine::{PseudoContext, View};
use crate::mir::{Instr, Name, VReg, name};

impl Materialized {
    pub(super) fn expand_pseudos(&mut self, input: &View) {
        let Some(pseudos) = input.subtarget.target.pseudos() else { return };
        let is_pseudo = |placed: &Placed| pseudos.has(placed.instr.opcode);
        let arrival = |instr: &Instr| Some((instr.defs().next()?, instr.physical_regs().next()?.0));
        let copies = input.function.all_instrs().filter(|instr| instr.opcode == name!("COPY"));
        let arrivals: FxHashMap<VReg, Name> = copies.filter_map(arrival).collect();
        let mut context = PseudoContext { function: &mut self.function, arrivals: &arrivals };
        for block in self.blocks.iter_mut().filter(|block| block.iter().any(is_pseudo)) {
            for placed in std::mem::take(block) {
                let Some(steps) = pseudos.expand(&placed.instr, &mut context) else {
                    block.push(placed);
                    continue;
                };
                let steps = steps.into_iter().map(|step| step.beside(&placed.instr));
                block.extend(steps.map(|instr| Placed { instr, ..placed }));
            }
        }
    }
}
