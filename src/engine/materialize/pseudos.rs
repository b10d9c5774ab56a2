//! Replaces the opcodes that only eqmir has with real instructions.

use rustc_hash::FxHashMap;

use super::{Materialized, Placed};
use crate::machine::{Expansion, View};
use crate::mir::{Instr, Name, VReg, name};

impl Materialized {
    pub(super) fn expand_pseudos(&mut self, input: &View) {
        let pseudos = input.subtarget.target.pseudos();
        let is_pseudo = |placed: &Placed| pseudos.contains(&placed.instr.opcode);
        if pseudos.is_empty() {
            return;
        }
        let arrival = |instr: &Instr| -> Option<(VReg, Name)> {
            (instr.opcode == name!("COPY")).then_some(())?;
            Some((instr.defs().next()?, instr.physical_regs().next()?.0))
        };
        let arrivals: FxHashMap<VReg, Name> =
            input.function.all_instrs().filter_map(arrival).collect();
        let mut context = Expansion { function: &mut self.function, arrivals: &arrivals };
        for block in self.blocks.iter_mut().filter(|block| block.iter().any(is_pseudo)) {
            for placed in std::mem::take(block) {
                let Some(steps) = input.subtarget.target.expand(&placed.instr, &mut context) else {
                    block.push(placed);
                    continue;
                };
                let steps = steps.into_iter().map(|step| step.beside(&placed.instr));
                block.extend(steps.map(|instr| Placed { instr, ..placed }));
            }
        }
    }
}
