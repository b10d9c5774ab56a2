//! The scalar unit's sums and loads.
//!
//! LLVM loads each argument of a kernel in the block that first needs it, and joins only loads that
//! touch. One load that spans the gaps takes one slot and one wait in place of several.

use std::ops::Range;

use super::SGPR;
use crate::machine::addressing::{
    Addressing, Increment, MemoryAccess, Reach, Summand, WideLoad, WideLoads,
};
use crate::machine::{OpcodeInfo, Shape, Subtarget};
use crate::mir::{Instr, MachineFunction, Operand, RegFlags, RegOperand, VReg, name};

const LOAD: &str = "S_LOAD_DWORD";
const WORD_BYTES: i64 = 4;

pub(super) struct ScalarUnit;

impl Addressing for ScalarUnit {
    fn read_constant(&self, instr: &Instr) -> Option<i64> {
        match instr.operands[..] {
            [_, Operand::Imm(value), ..] if instr.opcode == name!("S_MOV_B32") => {
                Some((value as i32).into())
            }
            _ => None,
        }
    }

    fn read_increment(&self, instr: &Instr) -> Option<Increment<Summand>> {
        let [result, source, amount, _] = &instr.operands[..] else { return None };
        let amount = match amount {
            _ if instr.opcode != name!("S_ADD_I32") => return None,
            Operand::Imm(value) => Summand::Imm((*value as i32).into()),
            _ => Summand::Reg(amount.whole_read()?),
        };
        Some(Increment { result: result.vreg()?, source: source.whole_read()?, amount })
    }

    /// Only a load from a pointer plus whole words, with no cache policy.
    fn read_access(&self, instr: &Instr) -> Option<MemoryAccess> {
        let [_, _, Operand::Imm(offset), Operand::Imm(0)] = instr.operands[..] else { return None };
        let (count, _) = instr.opcode.as_str().strip_prefix(LOAD)?.split_once('_')?;
        let words: i64 = count.strip_prefix('X').unwrap_or("1").parse().ok()?;
        let access = MemoryAccess { base: 1, index: None, offset, bytes: words * WORD_BYTES };
        (offset % WORD_BYTES == 0 && i32::try_from(offset).is_ok()).then_some(access)
    }
}

impl WideLoads for ScalarUnit {
    fn reach(&self) -> Reach {
        Reach::Function
    }

    fn widths(&self) -> &[i64] {
        &[8, 16, 32, 64]
    }

    fn is_part(&self, info: &OpcodeInfo) -> bool {
        info.text.starts_with(LOAD)
    }

    /// A pointer or a descriptor needs aligned registers. Only what starts at a multiple of 8 is taken for a pointer.
    fn can_give(&self, start: i64, part: Range<i64>) -> bool {
        let alignment = match part.end - part.start {
            16.. => 16,
            8.. if part.start % 8 == 0 => 8,
            _ => WORD_BYTES,
        };
        (part.start - start) % alignment == 0
    }

    fn load(
        &self,
        subtarget: &Subtarget,
        function: &mut MachineFunction,
        wide: &WideLoad,
    ) -> Option<Instr> {
        // With this form, a load that is replayed after a fault has not overwritten its base.
        let opcode = format!("{LOAD}X{}_IMM_ec", wide.bytes / WORD_BYTES);
        let info = subtarget.opcode(&opcode).filter(|info| info.is_available)?;
        let registers = subtarget.registers();
        let usual = subtarget.class_for(info.operands[0].shape())?;
        let class = registers.common_subclass(usual, info.operands[0].class?)?;
        let access = self.read_access(wide.first)?;
        let result = function.add_register(registers.classes[class].name);
        let operands = [
            RegOperand::new(result, RegFlags::DEF | RegFlags::EARLY_CLOBBER).into(),
            Operand::read(access.sum(wide.first)?.right),
            Operand::Imm(access.offset + wide.offset),
            Operand::Imm(0),
        ];
        let mut load = Instr::new(info.name, operands).in_place_of(wide.first);
        load.change_accesses(|access| {
            access.bytes = Some(wide.bytes as u32);
            access.alignment_log2 = 2;
            access.names_pointer = false;
            access.object = None;
        });
        Some(load)
    }

    fn take(
        &self,
        subtarget: &Subtarget,
        part: VReg,
        wide: VReg,
        bytes: Range<i64>,
    ) -> Option<Instr> {
        let widest = subtarget.class_for(Shape { bank: SGPR, bits: 512 })?;
        let index_at =
            |byte: i64| Some(subtarget.registers().part(widest, byte as u16 * 8, 32)?.0.name);
        let is_word = bytes.end - bytes.start == WORD_BYTES;
        let mut operands = vec![Operand::def(part)];
        for byte in bytes.clone().step_by(WORD_BYTES as usize) {
            operands
                .push(RegOperand::new(wide, RegFlags::empty()).with_subreg(index_at(byte)?).into());
            if !is_word {
                operands.push(Operand::SubRegIndex(index_at(byte - bytes.start)?.into()));
            }
        }
        Some(Instr::new(if is_word { name!("COPY") } else { name!("REG_SEQUENCE") }, operands))
    }
}
