//! Checks that what a pass made of a function is well formed.
//!
//! The verifier looks only at instructions and at the target's tables. It shares nothing with the
//! e-graph or with any pass, so a mistake there cannot hide from it. It finds broken SSA, a flag
//! that is read after its definition was called dead, and operands that do not suit their
//! instruction. It cannot find a well-formed function that computes the wrong thing: the interpreter
//! and the proofs do that.
//!
//! A pass is not asked what it changed. Clones of an instruction share their operands until one is
//! written to, so an instruction is unchanged exactly if the input has the same opcode with the very
//! same operands. Every other one is held against the tables.
//!
//! Our tables are stricter than LLVM in places, so some of LLVM's own instructions fail too. A
//! changed instruction is therefore excused a flaw that it already had in the input.

use std::fmt;

use rustc_hash::FxHashSet;

use super::{ClassId, OpcodeInfo, OperandInfo, Role, Traits, View};
use crate::mir::verify::Fault;
use crate::mir::{BlockId, Instr, Name, Operand, Reg, RegFlags, RegOperand};

/// Why the subtarget cannot encode an instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Flaw {
    UnknownOpcode,
    Unavailable,
    OperandCount,
    /// It names a part of a register whose class has no such part.
    NoSuchPart,
    /// The operand of this name is of the wrong kind or class.
    Operand(&'static str),
    Combination,
}

impl fmt::Display for Flaw {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::UnknownOpcode => f.write_str("its opcode is unknown"),
            Self::Unavailable => f.write_str("the CPU does not have this instruction"),
            Self::OperandCount => f.write_str("it has too many or too few operands"),
            Self::NoSuchPart => f.write_str("a register has no such part"),
            Self::Operand(name) => write!(f, "operand `{name}` cannot be this"),
            Self::Combination => f.write_str("its operands cannot be encoded together"),
        }
    }
}

/// Checks all of `result` that differs from `input`. [`ssa`](crate::mir::verify::ssa) is apart,
/// since not every stage has that form.
pub(crate) fn changes(input: &View, result: &View) -> Result<(), Fault> {
    let mut unchanged = FxHashSet::default();
    unchanged.reserve(input.function.blocks.iter().map(|block| block.instrs.len()).sum());
    unchanged.extend(input.function.all_instrs().map(identity));
    for block in result.function.blocks() {
        let mut has_ended = false;
        for instr in result.function.instrs(block) {
            if instr.is_debug() {
                continue;
            }
            let is_terminator = result.has_trait(instr, Traits::TERMINATOR);
            if !unchanged.contains(&identity(instr)) {
                if has_ended && !is_terminator {
                    return Err(Fault::at(result.function, instr, "it follows a terminator"));
                }
                if let Err(flaw) = instruction(result, instr)
                    && !had_flaw(input, instr, flaw)
                {
                    return Err(Fault::at(result.function, instr, flaw));
                }
            }
            has_ended |= is_terminator;
        }
        if let Some(reader) = reader_of_dead_flag(result, block)
            && input.function.blocks().all(|each| reader_of_dead_flag(input, each).is_none())
        {
            let message = "the flag is read after a definition that is called dead";
            return Err(Fault::at(result.function, reader, message));
        }
    }
    Ok(())
}

fn identity(instr: &Instr) -> (Name, *const Operand) {
    (instr.opcode, instr.operands.as_ptr())
}

/// Whether the instruction of the input that this one comes from has the same flaw.
fn had_flaw(input: &View, instr: &Instr, flaw: Flaw) -> bool {
    input.function.all_instrs().any(|old| {
        old.opcode == instr.opcode
            && old.origin == instr.origin
            && old.offset.0 == instr.offset.0
            && instruction(input, old) == Err(flaw)
    })
}

fn reader_of_dead_flag<'a>(view: &View<'a>, block: BlockId) -> Option<&'a Instr> {
    let flag = view.subtarget.register_for(Role::Flag)?;
    let mut is_dead = false;
    for instr in view.function.instrs(block) {
        let mut is_dead_after = is_dead;
        for (_, operand) in instr.physical_regs().filter(|&(name, _)| name == flag) {
            if operand.is_def() {
                is_dead_after = operand.flags.contains(RegFlags::DEAD);
            } else if is_dead && operand.is_read() && !instr.is_debug() {
                return Some(instr);
            }
        }
        is_dead = is_dead_after;
    }
    None
}

/// Whether the instruction is one that the subtarget has and can encode.
pub(crate) fn instruction(view: &View, instr: &Instr) -> Result<(), Flaw> {
    let info = view.info(instr).ok_or(Flaw::UnknownOpcode)?;
    if !info.is_available {
        return Err(Flaw::Unavailable);
    }
    let explicit = instr.operands.iter().take_while(|operand| !operand.is_implicit()).count();
    let is_variadic = info.traits.contains(Traits::VARIADIC);
    if explicit < info.operands.len() || explicit > info.operands.len() && !is_variadic {
        return Err(Flaw::OperandCount);
    }
    for (operand, described) in instr.operands.iter().zip(&info.operands) {
        if !suits(view, operand, described) {
            return Err(Flaw::Operand(described.name));
        }
    }
    if instr.regs().any(|operand| lacks_part(view, operand)) {
        return Err(Flaw::NoSuchPart);
    }
    combination(view, instr, info)
}

fn combination(view: &View, instr: &Instr, info: &OpcodeInfo) -> Result<(), Flaw> {
    let is_legal = view.subtarget.target.is_legal(info, &view.args(instr, info));
    if is_legal { Ok(()) } else { Err(Flaw::Combination) }
}

fn lacks_part(view: &View, operand: &RegOperand) -> bool {
    let has_class = operand.vreg().is_some_and(|vreg| view.class(vreg).is_some());
    let names_part = operand.subreg.is_some_and(|index| view.subreg(index).is_some());
    has_class && names_part && class_of(view, operand).is_none()
}

/// The class of the virtual register, or of the part of it, that an operand names.
fn class_of(view: &View, operand: &RegOperand) -> Option<ClassId> {
    let whole = view.class(operand.vreg()?)?;
    let Some(index) = operand.subreg else { return Some(whole) };
    let part = view.subreg(index)?;
    Some(view.subtarget.registers().part(whole, part.offset, part.bits)?.1)
}

/// Whether the operand is of the right kind and class. The target judges symbols, with the others.
fn suits(view: &View, operand: &Operand, described: &OperandInfo) -> bool {
    let Some(wanted) = described.class else { return true };
    let target = &view.subtarget.target;
    match operand {
        Operand::Imm(value) => {
            target.immediate(described, target.immediate_bits(described, *value)).is_some()
        }
        Operand::Reg(register) => match register.reg {
            Reg::Virtual(vreg) => {
                let registers = view.subtarget.registers();
                let shape = view.shape(vreg);
                // A uniform register has no halves, so a narrower operand names all of it.
                let stands_for_half = view.subtarget.lanes > 1
                    && described.bits == 16
                    && shape.bits == 32
                    && target.is_uniform(shape.bank)
                    && shape.bank.overlaps(described.bank);
                stands_for_half
                    || class_of(view, register)
                        .is_some_and(|class| registers.includes(wanted, class))
            }
            Reg::Physical(name) => view.subtarget.may_hold(wanted, name),
            Reg::None => true,
        },
        Operand::Symbolic(_) => true,
        Operand::Block(_) | Operand::SubRegIndex(_) => false,
    }
}
