//! `VDUPS32d` and `VDUPS32q`, which fill a vector from an S register.
//!
//! The real instruction names the S register as a lane of its D register, whose other lane is
//! undefined. Rules use these opcodes instead, so that no undefined value enters the e-graph.

use super::ALWAYS;
use crate::machine::{PseudoContext, Pseudos};
use crate::mir::{Instr, Name, Operand, Reg, name};

/// Each with the instruction that does its work.
pub(super) const REAL: [(&str, &str); 2] = [("VDUPS32d", "VDUPLN32d"), ("VDUPS32q", "VDUPLN32q")];

pub(super) struct Duplicates;

impl Pseudos for Duplicates {
    fn has(&self, opcode: Name) -> bool {
        opcode == name!("VDUPS32d") || opcode == name!("VDUPS32q")
    }

    fn expand(&self, instr: &Instr, context: &mut PseudoContext) -> Option<Vec<Instr>> {
        let (_, real) = REAL.into_iter().find(|(pseudo, _)| *pseudo == instr.opcode.as_str())?;
        let [result, source] = &*instr.operands else { return None };
        // A value that arrives in an odd S register needs no move to be the high lane.
        let arrives_in = source.as_reg()?.vreg().and_then(|vreg| context.arrivals.get(&vreg));
        let number =
            arrives_in.and_then(|name| name.as_str().strip_prefix('s')?.parse::<i64>().ok());
        let lane = number.map_or(0, |number| number % 2);
        let index = if lane == 0 { name!("ssub_0") } else { name!("ssub_1") };
        let [blank, holder] = [(); 2].map(|()| context.function.add_register("dpr_vfp2"));
        let insert = [
            Operand::def(holder),
            Operand::read(blank),
            source.clone(),
            Operand::SubRegIndex(index),
        ];
        let duplicate = [
            result.clone(),
            Operand::read(holder),
            Operand::Imm(lane),
            Operand::Imm(ALWAYS),
            Operand::read(Reg::None),
        ];
        Some(vec![
            Instr::new(name!("IMPLICIT_DEF"), [Operand::def(blank)]),
            Instr::new(name!("INSERT_SUBREG"), insert),
            Instr::new(real, duplicate),
        ])
    }
}
