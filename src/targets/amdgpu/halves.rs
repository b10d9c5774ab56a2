//! Names the half of a word that a `REG_SEQUENCE` of halves reads.
//!
//! LLVM's selector may give a whole VGPR for a half, and mean its low one. Its later passes lose track of that,
//! and drop the value once nothing else reads it.

use crate::mir::{MachineFunction, Operand, RegOperand, name};

pub(super) fn name_low_halves(function: &mut MachineFunction) {
    let is_word = |operand: &RegOperand| {
        let class = operand.vreg().and_then(|vreg| function.registers[vreg].class);
        operand.subreg.is_none() && class == Some(name!("vgpr_32"))
    };
    let instrs = function.blocks.iter_mut().flat_map(|block| &mut block.instrs);
    for instr in instrs.filter(|instr| instr.opcode == name!("REG_SEQUENCE")) {
        for index in (1..instr.operands.len()).step_by(2) {
            if let [Operand::Reg(source), Operand::SubRegIndex(place), ..] = instr.operands[index..]
                && [name!("lo16"), name!("hi16")].contains(&place)
                && is_word(&source)
            {
                instr.operands[index] = source.with_subreg(name!("lo16")).into();
            }
        }
    }
}
