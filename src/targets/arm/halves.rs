//! The loads of signed halves in Thumb-2, and the products that read them.

use super::loops::{Thumb2, unconditional};
use crate::machine::HalfLoads;
use crate::machine::loops::LoopControl;
use crate::mir::{Instr, Name, Operand, Reg, VReg};

/// Where the opcode of a product of halves has the B or T for the operand at this position.
fn letter(instr: &Instr, operand: usize) -> Option<usize> {
    let stems = [("t2SMLAL", 2), ("t2SMLA", 1), ("t2SMUL", 1)];
    stems.into_iter().find_map(|(stem, results)| {
        let letters = instr.opcode.as_str().strip_prefix(stem)?;
        let source = operand.checked_sub(results).filter(|&source| source < 2)?;
        ["BB", "BT", "TB", "TT"].contains(&letters).then_some(stem.len() + source)
    })
}

impl HalfLoads for Thumb2 {
    fn loads_half(&self, instr: &Instr) -> bool {
        matches!(instr.opcode.as_str(), "t2LDRSHi12" | "t2LDRSHi8" | "t2LDRSHs")
    }

    fn reads_half(&self, instr: &Instr, operand: usize) -> bool {
        letter(instr, operand).is_some_and(|at| instr.opcode.as_str().as_bytes()[at] == b'B')
    }

    fn reading_high_half(&self, instr: &Instr, operand: usize) -> Name {
        let mut opcode = instr.opcode.as_str().to_owned();
        letter(instr, operand).into_iter().for_each(|at| opcode.replace_range(at..=at, "T"));
        opcode.as_str().into()
    }

    fn load_word(&self, word: VReg, half: &Instr, offset: i64) -> Option<Instr> {
        let mut load = Instr::new(
            half.opcode.as_str().replace("SH", "").as_str(),
            half.operands.iter().cloned(),
        );
        load.operands[0] = Operand::def(word);
        if offset == 0 {
            return Some(load);
        }
        let access = self.read_access(&load).filter(|access| access.index.is_none())?;
        self.rebase(&load, access.sum(&load)?.right, access.offset + offset, None)
    }

    fn take_half(&self, half: VReg, word: VReg, is_high: bool) -> Instr {
        let (opcode, field) = if is_high { ("t2ASRri", 16) } else { ("t2SXTH", 0) };
        let mut instr =
            unconditional(opcode, [Operand::def(half), Operand::read(word), Operand::Imm(field)]);
        instr.operands.extend(is_high.then(|| Operand::read(Reg::None)));
        instr
    }
}
