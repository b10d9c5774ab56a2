//! Loop control and addressing in Thumb-2.

use super::immediates::is_modified_immediate;
use super::{ALWAYS, CORE, hardware_loops};
use crate::machine::addressing::{Addressing, Increment, MemoryAccess, Sum, Summand};
use crate::machine::loops::{
    Arithmetic, Budget, Condition, Counting, LoopBranch, LoopControl, LoopTest,
};
use crate::machine::{Bank, Shape};
use crate::mir::{
    BlockId, Instr, MachineFunction, Name, Operand, Reg, RegFlags, RegOperand, VReg, name,
};

/// The bit of a VFP address operand that makes its offset negative.
const SUBTRACTS: i64 = 1 << 8;

/// In the low three bits of a shifted operand's field. The count is above them.
const SHIFT_LEFT: i64 = 2;

/// By condition code.
const CONDITIONS: [Condition; 14] = [
    Condition::Equal,
    Condition::NotEqual,
    Condition::AtLeast { signed: false },
    Condition::Less { signed: false },
    Condition::Negative,
    Condition::NotNegative,
    Condition::Overflow,
    Condition::NoOverflow,
    Condition::Greater { signed: false },
    Condition::AtMost { signed: false },
    Condition::AtLeast { signed: true },
    Condition::Less { signed: true },
    Condition::Greater { signed: true },
    Condition::AtMost { signed: true },
];

/// The stem of each family of integer loads and stores, and the bytes that it moves.
const TRANSFERS: [(&str, i64); 8] = [
    ("t2LDR", 4),
    ("t2LDRH", 2),
    ("t2LDRSH", 2),
    ("t2LDRB", 1),
    ("t2LDRSB", 1),
    ("t2STR", 4),
    ("t2STRH", 2),
    ("t2STRB", 1),
];

#[derive(Clone, Copy, PartialEq, Eq)]
enum Mode {
    Offset,
    Indexed,
    Pre,
    Post,
    /// A VFP register, with an offset in words.
    Words,
}

/// A load or store that always runs, taken apart.
struct Transfer {
    stem: &'static str,
    mode: Mode,
    bytes: i64,
    /// The positions of these operands.
    data: usize,
    base: usize,
}

impl Transfer {
    fn of(instr: &Instr) -> Option<Self> {
        let opcode = instr.opcode.as_str();
        let (stem, mode, bytes) = match opcode {
            "VLDRS" | "VSTRS" => (opcode, Mode::Words, 4),
            "VLDRD" | "VSTRD" => (opcode, Mode::Words, 8),
            _ => TRANSFERS.iter().find_map(|&(stem, bytes)| {
                let mode = match opcode.strip_prefix(stem)? {
                    "i12" | "i8" => Mode::Offset,
                    "s" => Mode::Indexed,
                    "_PRE" => Mode::Pre,
                    "_POST" => Mode::Post,
                    _ => return None,
                };
                Some((stem, mode, bytes))
            })?,
        };
        let updates = matches!(mode, Mode::Pre | Mode::Post);
        let data = usize::from(updates && is_store(stem));
        let base = 1 + usize::from(updates);
        let predicate = base + 2 + usize::from(mode == Mode::Indexed);
        let is_plain = instr.operands.len() == predicate + 2 && always(instr, predicate);
        is_plain.then_some(Self { stem, mode, bytes, data, base })
    }
}

fn is_store(stem: &str) -> bool {
    stem.contains("STR")
}

fn register(instr: &Instr, index: usize) -> Option<VReg> {
    let operand = instr.operands.get(index)?.as_reg()?;
    operand.vreg().filter(|_| operand.subreg.is_none() && !operand.flags.contains(RegFlags::UNDEF))
}

fn immediate(instr: &Instr, index: usize) -> Option<i64> {
    match instr.operands.get(index)? {
        Operand::Imm(value) => Some((*value as i32).into()),
        _ => None,
    }
}

/// An offset of 8 bits and a sign, where the least integer stands for minus zero.
fn offset(instr: &Instr, index: usize) -> Option<i64> {
    immediate(instr, index).map(|value| if value == i64::from(i32::MIN) { 0 } else { value })
}

fn always(instr: &Instr, predicate: usize) -> bool {
    immediate(instr, predicate) == Some(ALWAYS)
}

pub(super) fn unconditional(opcode: &str, operands: impl IntoIterator<Item = Operand>) -> Instr {
    Instr::new(opcode, operands.into_iter().chain([Operand::Imm(ALWAYS), Operand::read(Reg::None)]))
}

fn predicate(condition: Condition) -> [Operand; 2] {
    let code = CONDITIONS.iter().take_while(|&&each| each != condition).count();
    [Operand::Imm(code as i64), Operand::read("cpsr")]
}

pub(crate) struct Thumb2;

impl Addressing for Thumb2 {
    fn read_increment(&self, instr: &Instr) -> Option<Increment<Summand>> {
        let (result, source, amount) = match instr.opcode.as_str() {
            "t2ADDri" | "t2ADDri12" if always(instr, 3) => (0, 1, immediate(instr, 2)?),
            "t2SUBri" | "t2SUBri12" if always(instr, 3) => (0, 1, -immediate(instr, 2)?),
            _ => match Transfer::of(instr)? {
                Transfer { mode: Mode::Pre | Mode::Post, data, base, .. } => {
                    (1 - data, base, offset(instr, base + 1)?)
                }
                _ => return None,
            },
        };
        Some(Increment {
            result: register(instr, result)?,
            source: register(instr, source)?,
            amount: Summand::Imm(amount),
        })
    }

    fn read_sum(&self, instr: &Instr) -> Option<(VReg, Sum)> {
        let (left, right, shift, predicate) = match instr.opcode.as_str() {
            "t2ADDrr" => (Some(register(instr, 1)?), 2, 0, 3),
            "t2ADDrs" => {
                let field = immediate(instr, 3).filter(|field| field & 7 == SHIFT_LEFT)?;
                (Some(register(instr, 1)?), 2, field >> 3, 4)
            }
            "t2LSLri" => (None, 1, immediate(instr, 2)?, 3),
            _ => return None,
        };
        let sum = Sum { left, right: register(instr, right)?, shift: shift.try_into().ok()? };
        let is_plain = always(instr, predicate) && instr.physical_regs().next().is_none();
        is_plain.then_some((register(instr, 0)?, sum))
    }

    fn read_constant(&self, instr: &Instr) -> Option<i64> {
        match instr.opcode.as_str() {
            "t2MOVi" | "t2MOVi16" if always(instr, 2) => immediate(instr, 1),
            "t2MVNi" if always(instr, 2) => immediate(instr, 1).map(|value| !value),
            "t2MOVi32imm" => immediate(instr, 1),
            _ => None,
        }
    }

    fn read_access(&self, instr: &Instr) -> Option<MemoryAccess> {
        let Transfer { mode, bytes, base, .. } = Transfer::of(instr)?;
        let (index, offset) = match mode {
            Mode::Offset | Mode::Pre => (None, offset(instr, base + 1)?),
            Mode::Post => (None, offset(instr, base + 1).map(|_| 0)?),
            Mode::Indexed => {
                (Some((register(instr, base + 1)?, immediate(instr, base + 2)? as u32 & 3)), 0)
            }
            Mode::Words => {
                let field = immediate(instr, base + 1)?;
                (None, (field & 0xff) * if field & SUBTRACTS == 0 { 4 } else { -4 })
            }
        };
        Some(MemoryAccess { base, index, offset, bytes })
    }
}

impl LoopControl for Thumb2 {
    fn read_branch(&self, terminators: &[Instr]) -> Option<LoopBranch> {
        let (branch, rest) = terminators.split_first()?;
        let is_jump = |instr: &Instr| instr.opcode == name!("t2B") && always(instr, 1);
        if branch.opcode != name!("t2Bcc") || rest.len() > 1 || !rest.iter().all(is_jump) {
            return None;
        }
        let Operand::Block(taken) = *branch.operands.first()? else { return None };
        let condition = *CONDITIONS.get(usize::try_from(immediate(branch, 1)?).ok()?)?;
        Some(LoopBranch { condition, taken })
    }

    fn is_flag(&self, register: Name) -> bool {
        register == name!("cpsr") || register == name!("fpscr_nzcv")
    }

    fn jump(&self, to: BlockId) -> Instr {
        unconditional("t2B", [Operand::Block(to)])
    }

    fn branch(&self, condition: Condition, to: BlockId) -> Instr {
        Instr::new("t2Bcc", [Operand::Block(to)].into_iter().chain(predicate(condition)))
    }

    fn counting(&self) -> Option<&dyn Counting> {
        Some(self)
    }
}

impl Counting for Thumb2 {
    fn read_comparison(&self, instr: &Instr) -> Option<LoopTest> {
        let reg = |index| register(instr, index).map(Summand::Reg);
        let imm =
            |index, sign: i64| immediate(instr, index).map(|value| Summand::Imm(sign * value));
        let (left, right, is_equality) = match instr.opcode.as_str() {
            "t2CMPri" => (0, imm(1, 1)?, false),
            "t2CMPrr" => (0, reg(1)?, false),
            "t2CMNri" => (0, imm(1, -1)?, true),
            "t2SUBri" => (1, imm(2, 1)?, false),
            "t2SUBrr" => (1, reg(2)?, false),
            "t2ADDri" => (1, imm(2, -1)?, true),
            _ => return None,
        };
        always(instr, left + 2).then_some(LoopTest {
            left: register(instr, left)?,
            right,
            is_equality,
        })
    }

    fn is_counted_by_hardware(&self, block: &[Instr]) -> bool {
        hardware_loops::has_end(block)
    }

    fn count_in_software(&self, function: &mut MachineFunction, block: BlockId) -> Option<()> {
        hardware_loops::count_in_software(function, block)
    }

    fn integer_class(&self) -> Name {
        name!("rgpr")
    }

    fn budget(&self, bank: Bank) -> Budget {
        // One of the fourteen core registers may be the frame pointer.
        match bank.overlaps(CORE) {
            true => Budget { scratch: 5, all: 13 },
            false => Budget { scratch: 16, all: 32 },
        }
    }

    fn move_opcode(&self, shape: Shape) -> &'static str {
        match shape.bits {
            _ if shape.bank.overlaps(CORE) => "tMOVr",
            ..=32 => "VMOVS",
            _ => "VMOVD",
        }
    }

    fn select(&self, result: VReg, condition: Condition, inputs: [VReg; 2]) -> Instr {
        let operands = [Operand::def(result)].into_iter().chain(inputs.map(Operand::read));
        Instr::new("t2MOVCCr", operands.chain(predicate(condition)))
    }

    fn constant(&self, result: VReg, value: i64) -> Instr {
        Instr::new("t2MOVi32imm", [Operand::def(result), Operand::Imm((value as i32).into())])
    }

    fn sum(&self, result: VReg, Sum { left, right, shift }: Sum) -> Instr {
        let (opcode, field) = match (left, i64::from(shift)) {
            (None, count) => ("t2LSLri", Some(count)),
            (_, 0) => ("t2ADDrr", None),
            (_, count) => ("t2ADDrs", Some(count << 3 | SHIFT_LEFT)),
        };
        let sources =
            left.into_iter().chain([right]).map(Operand::read).chain(field.map(Operand::Imm));
        let mut instr = unconditional(opcode, [Operand::def(result)].into_iter().chain(sources));
        instr.operands.extend([Operand::read(Reg::None)]);
        instr
    }

    fn arithmetic(
        &self,
        kind: Arithmetic,
        result: VReg,
        left: VReg,
        right: Summand,
    ) -> Option<Instr> {
        let (adds, right) = match right {
            Summand::Imm(value) if value < 0 && kind != Arithmetic::Compare => {
                (kind == Arithmetic::Subtract, Summand::Imm(-value))
            }
            _ => (kind == Arithmetic::Add, right),
        };
        let (suffix, right) = match right {
            Summand::Reg(right) => ("rr", Operand::read(right)),
            Summand::Imm(value @ 0..=0xffff_ffff) if is_modified_immediate(value) => {
                ("ri", Operand::Imm(value))
            }
            Summand::Imm(value @ ..4096) if kind != Arithmetic::Compare => {
                ("ri12", Operand::Imm(value))
            }
            Summand::Imm(_) => return None,
        };
        let opcode = format!("{}{suffix}", if adds { "t2ADD" } else { "t2SUB" });
        let mut instr = unconditional(&opcode, [Operand::def(result), Operand::read(left), right]);
        instr.operands.extend(match kind {
            _ if suffix == "ri12" => None,
            Arithmetic::Compare => Some(Operand::def("cpsr")),
            _ => Some(Operand::read(Reg::None)),
        });
        Some(instr)
    }

    fn rebase(
        &self,
        access: &Instr,
        base: VReg,
        offset: i64,
        updated: Option<VReg>,
    ) -> Option<Instr> {
        let Transfer { stem, mode, data, .. } = Transfer::of(access)?;
        let (suffix, field) = match (mode, updated, offset) {
            (Mode::Words, None, -1020..=1020) if offset % 4 == 0 => {
                ("", (offset.abs() / 4) | if offset < 0 { SUBTRACTS } else { 0 })
            }
            (Mode::Words, ..) => return None,
            (_, None, 0..4096) => ("i12", offset),
            (_, None, -255..0) => ("i8", offset),
            (_, Some(_), -255..=255) => ("_PRE", offset),
            _ => return None,
        };
        let mut operands =
            vec![access.operands[data].clone(), Operand::read(base), Operand::Imm(field)];
        match updated {
            Some(updated) if is_store(stem) => {
                let flags = RegFlags::DEF | RegFlags::EARLY_CLOBBER;
                operands.insert(0, RegOperand::new(updated, flags).into());
            }
            Some(updated) => operands.insert(1, Operand::def(updated)),
            None => {}
        }
        let instr = unconditional(&format!("{stem}{suffix}"), operands);
        Some(instr.with_flags(access.flags).in_place_of(access))
    }
}
