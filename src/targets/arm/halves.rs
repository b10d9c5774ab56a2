//! The loads of signed halves in Thumb-2, and the products that read them.

use std::ops::Range;

use super::loops::{Thumb2, unconditional};
use crate::machine::addressing::{Addressing, Reach, WideLoad, WideLoads};
use crate::machine::loops::Counting;
use crate::machine::{OpcodeInfo, Subtarget};
use crate::mir::{AccessFlags, AliasClasses, Instr, MachineFunction, Name, Operand, Reg, VReg};

/// Where the opcode of a product of halves has the B or T for the operand at this position.
fn letter(instr: &Instr, operand: usize) -> Option<usize> {
    let stems = [("t2SMLAL", 2), ("t2SMLA", 1), ("t2SMUL", 1)];
    stems.into_iter().find_map(|(stem, results)| {
        let letters = instr.opcode.as_str().strip_prefix(stem)?;
        let source = operand.checked_sub(results).filter(|&source| source < 2)?;
        ["BB", "BT", "TB", "TT"].contains(&letters).then_some(stem.len() + source)
    })
}

impl WideLoads for Thumb2 {
    fn reach(&self) -> Reach {
        Reach::Block
    }

    fn widths(&self) -> &[i64] {
        &[4]
    }

    fn is_part(&self, info: &OpcodeInfo) -> bool {
        matches!(info.text, "t2LDRSHi12" | "t2LDRSHi8" | "t2LDRSHs")
    }

    fn can_give(&self, start: i64, part: Range<i64>) -> bool {
        (part.start - start) % 2 == 0
    }

    fn load(
        &self,
        _: &Subtarget,
        function: &mut MachineFunction,
        wide: &WideLoad,
    ) -> Option<Instr> {
        let opcode = wide.first.opcode.as_str().replace("SH", "");
        let mut load = Instr::new(opcode.as_str(), wide.first.operands.iter().cloned());
        load.operands[0] = Operand::def(function.add_register(self.integer_class()));
        if wide.offset != 0 {
            let access = self.read_access(&load).filter(|access| access.index.is_none())?;
            load =
                self.rebase(&load, access.sum(&load)?.right, access.offset + wide.offset, None)?;
        }
        let mut load = load.in_place_of(wide.lowest);
        load.change_accesses(|access| {
            access.bytes = Some(4);
            access.flags = AccessFlags::LOAD;
            access.classes = AliasClasses::default();
        });
        Some(load)
    }

    fn take(&self, _: &Subtarget, part: VReg, wide: VReg, bytes: Range<i64>) -> Option<Instr> {
        let operands = [Operand::def(part), Operand::read(wide), Operand::Imm(bytes.start * 8)];
        if bytes.start == 0 {
            return Some(unconditional("t2SXTH", operands));
        }
        let mut shift = unconditional("t2ASRri", operands);
        shift.operands.extend([Operand::read(Reg::None)]);
        Some(shift)
    }

    fn reading_part(&self, reader: &Instr, operand: usize, byte: i64) -> Option<Name> {
        let opcode = reader.opcode.as_str();
        let (before, rest) = opcode.split_at(letter(reader, operand)?);
        let after = rest.strip_prefix('B')?;
        Some(if byte == 0 { reader.opcode } else { format!("{before}T{after}").as_str().into() })
    }
}
