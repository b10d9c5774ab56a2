//! Joins two moves, or two scalar logical operations, that allocation has left in the halves of an aligned pair.
//!
//! Only then is it known that the wide form needs no moves of its own, so this is no rule.

use std::ops::Range;

use smallvec::SmallVec;

use super::legality::OP_SEL;
use super::{OP_SEL_HI, SGPR, VGPR};
use crate::machine::{Arg, Bank, OpcodeInfo, Role, Traits, View};
use crate::mir::{
    Instr, InstrFlags, MachineFunction, Name, Operand, Reg, RegFlags, RegOperand, name,
};

/// How many instructions the second of a pair may move up.
const MAX_DISTANCE: usize = 16;
/// Each has a 64-bit form that does the same to both halves, and sets SCC if the 32-bit one does.
const SCALAR: [&str; 11] = [
    "S_MOV",
    "S_CSELECT",
    "S_AND",
    "S_OR",
    "S_XOR",
    "S_ANDN2",
    "S_ORN2",
    "S_NAND",
    "S_NOR",
    "S_XNOR",
    "S_NOT",
];

/// What one half of a pair reads.
#[derive(Clone, Copy, PartialEq)]
enum Half {
    Register(Bank, u16),
    Constant(u32),
}

/// A register's file, and the words that it has there. One without numbers, such as `vcc_lo`, counts as its whole file.
fn words(register: Name) -> (&'static str, Range<u16>) {
    let text = register.as_str();
    let numbered = ["sgpr", "vgpr", "agpr"].into_iter().find_map(|file| {
        let first: u16 = text.strip_prefix(file)?.split('_').next()?.parse().ok()?;
        Some((file, first..first.saturating_add(text.matches(file).count() as u16)))
    });
    numbered.unwrap_or_else(|| {
        (text.trim_start_matches("src_").split('_').next().unwrap_or(text), 0..1)
    })
}

fn overlap(a: Name, b: Name) -> bool {
    let (a, b) = (words(a), words(b));
    a.0 == b.0 && a.1.start < b.1.end && b.1.start < a.1.end
}

fn half(operand: &Operand) -> Option<Half> {
    match operand {
        Operand::Imm(value) => Some(Half::Constant(*value as u32)),
        Operand::Reg(RegOperand { reg: Reg::Physical(register), flags, .. })
            if !flags.contains(RegFlags::UNDEF) =>
        {
            match words(*register) {
                ("sgpr", words) if words.len() == 1 => Some(Half::Register(SGPR, words.start)),
                ("vgpr", words) if words.len() == 1 => Some(Half::Register(VGPR, words.start)),
                _ => None,
            }
        }
        _ => None,
    }
}

/// The aligned pair that has this register.
fn pair(bank: Bank, number: u16) -> Reg {
    let (file, low) = (if bank == SGPR { "sgpr" } else { "vgpr" }, number & !1);
    Reg::Physical(format!("{file}{low}_{file}{}", low + 1).as_str().into())
}

/// The result and the sources of an instruction that could be half of a pair.
fn halves(view: &View, instr: &Instr) -> Option<SmallVec<[Half; 3]>> {
    let info = view
        .info(instr)
        .filter(|_| !instr.fixed && (instr.flags - InstrFlags::POISON).is_empty())?;
    let is_scalar =
        info.text.strip_suffix("_B32").is_some_and(|operation| SCALAR.contains(&operation));
    let keeps_flag = || {
        instr.physical_regs().any(|(each, operand)| {
            each == name!("scc") && operand.is_def() && !operand.flags.contains(RegFlags::DEAD)
        })
    };
    if !(is_scalar || instr.opcode == name!("V_MOV_B32_e32")) || keeps_flag() {
        return None;
    }
    instr.operands.get(..info.operands.len())?.iter().map(half).collect()
}

/// The function with its pairs joined, and how many those are.
pub(super) fn pair_registers(view: &View) -> Option<(MachineFunction, usize)> {
    let (mut result, mut count) = (None::<MachineFunction>, 0);
    for block in view.function.blocks() {
        let mut code: Vec<_> = view
            .function
            .instrs(block)
            .iter()
            .map(|instr| Some(Slot { halves: halves(view, instr), old: instr, new: None }))
            .collect();
        let before = count;
        for first in 0..code.len() {
            if let Some((second, joined)) = find_partner(view, &code, first) {
                code[second] = None;
                code[first].iter_mut().for_each(|slot| slot.new = Some(joined.clone()));
                count += 1;
            }
        }
        if count > before {
            let instrs =
                code.into_iter().flatten().map(|slot| slot.new.unwrap_or_else(|| slot.old.clone()));
            result.get_or_insert_with(|| view.function.clone()).blocks[block].instrs =
                instrs.collect();
        }
    }
    Some((result?, count))
}

struct Slot<'a> {
    old: &'a Instr,
    halves: Option<SmallVec<[Half; 3]>>,
    new: Option<Instr>,
}

/// The later instruction that writes the other half of the pair, if it can move up, and the two as one.
fn find_partner(view: &View, code: &[Option<Slot>], position: usize) -> Option<(usize, Instr)> {
    let (first, own) =
        code[position].as_ref().and_then(|slot| Some((slot.old, slot.halves.as_ref()?)))?;
    let Half::Register(bank, number) = own[0] else { return None };
    let later = code
        .iter()
        .enumerate()
        .skip(position + 1)
        .filter_map(|(index, slot)| Some((index, slot.as_ref()?)));
    let later = later.filter(|(_, slot)| !slot.old.is_debug()).take(MAX_DISTANCE);
    let is_partner = |slot: &Slot| {
        slot.old.opcode == first.opcode
            && slot.halves.as_ref().is_some_and(|each| each[0] == Half::Register(bank, number ^ 1))
    };
    let (index, second) = later.clone().find(|(_, slot)| is_partner(slot))?;
    let mut other = second.halves.clone()?;
    // A move of what the first has just moved can read that one's source.
    if own.len() == 2 && other[1] == own[0] && first.opcode != name!("S_NOT_B32") {
        other[1] = own[1];
    }
    let is_read_in_bundle = code
        .get(index + 1)
        .and_then(Option::as_ref)
        .is_some_and(|next| next.old.flags.contains(InstrFlags::BUNDLED));
    let is_free = later
        .take_while(|&(each, _)| each < index)
        .all(|(_, slot)| may_pass(view, second.old, slot.old));
    if other[1..].contains(&own[0]) || is_read_in_bundle || !is_free {
        return None;
    }
    let (low, high) = if number % 2 == 0 { (own, &other) } else { (&other, own) };
    let sources: SmallVec<[_; 2]> =
        low[1..].iter().copied().zip(high[1..].iter().copied()).collect();
    let wide = first.opcode.as_str().replace("_B32", "_B64");
    let (info, sources) = as_wide(view, &wide, &sources)
        .or_else(|| as_packed_move(view, sources[0]).filter(|_| bank == VGPR))?;
    // One half may be a wave's mask. LLVM folds such a constant into a branch, and then erases the whole move.
    let may_be_masks = view.subtarget.lanes == 32 && matches!(sources[..], [Operand::Imm(0 | -1)]);
    if bank == SGPR && may_be_masks {
        return None;
    }
    // Beyond their descriptions, the two may name the wider registers that they are part of.
    let implicit =
        [first, second.old].into_iter().flat_map(Instr::regs).filter(|each| each.is_implicit());
    let mut operands: Vec<Operand> =
        [Operand::def(pair(bank, number))].into_iter().chain(sources).collect();
    for operand in
        implicit.map(|each| RegOperand { flags: each.flags - RegFlags::KILLED, ..*each }.into())
    {
        operands.extend((!operands.contains(&operand)).then_some(operand));
    }
    Some((index, Instr::new(info.name, operands).beside(first)))
}

/// Whether `mover` may come before `other`.
fn may_pass(view: &View, mover: &Instr, other: &Instr) -> bool {
    let barriers =
        Traits::SIDE_EFFECTS | Traits::CALL | Traits::TERMINATOR | Traits::VARIADIC | Traits::META;
    let conflicts = |(own, operand): (Name, &RegOperand)| {
        // The pair overwrites SCC where its first half already did.
        let is_dead_flag = operand.is_def() && view.subtarget.role(own) == Some(Role::Flag);
        !is_dead_flag
            && other
                .physical_regs()
                .any(|(each, theirs)| (operand.is_def() || theirs.is_def()) && overlap(own, each))
    };
    view.info(other).is_some_and(|info| !info.traits.intersects(barriers))
        && !other.flags.contains(InstrFlags::BUNDLED)
        && !mover.physical_regs().any(conflicts)
}

/// The instruction with this opcode, if it can read each source as one of 64 bits.
fn as_wide<'v>(
    view: &View<'v>,
    opcode: &str,
    sources: &[(Half, Half)],
) -> Option<(&'v OpcodeInfo, Vec<Operand>)> {
    let (target, info) =
        (&view.subtarget.target, view.subtarget.opcode(opcode).filter(|info| info.is_available)?);
    let (mut operands, mut args) = (Vec::new(), vec![Arg::Other]);
    for (&halves, described) in sources.iter().zip(info.sources()) {
        let (operand, arg) = match halves {
            (Half::Register(bank, low), high)
                if low % 2 == 0 && high == Half::Register(bank, low + 1) =>
            {
                (Operand::read(pair(bank, low)), Arg::Reg(bank, low.into()))
            }
            (Half::Constant(low), Half::Constant(high)) => {
                let value = u64::from(high) << 32 | u64::from(low);
                // CPUs differ in how they extend a literal.
                let immediate = target
                    .immediate(described, value.into())
                    .filter(|each| each.is_free || value < 1 << 31)?;
                (Operand::Imm(immediate.value), Arg::Imm(immediate.value))
            }
            _ => return None,
        };
        operands.push(operand);
        args.push(arg);
    }
    target.is_legal(info, &args).then_some((info, operands))
}

/// From gfx90a on, one move takes each half from either half of a pair of its own.
fn as_packed_move<'v>(
    view: &View<'v>,
    (low, high): (Half, Half),
) -> Option<(&'v OpcodeInfo, Vec<Operand>)> {
    let info = view.subtarget.opcode("V_PK_MOV_B32").filter(|info| info.is_available)?;
    let (mut operands, mut args) = (Vec::new(), vec![Arg::Other]);
    for source in [low, high] {
        let (modifiers, operand, arg) = match source {
            Half::Register(bank, number) => {
                let side = if number % 2 == 1 { OP_SEL | OP_SEL_HI } else { 0 };
                (side, Operand::read(pair(bank, number)), Arg::Reg(bank, (number & !1).into()))
            }
            Half::Constant(value) if view.subtarget.target.is_free_constant(value.into(), 32) => {
                (0, Operand::Imm((value as i32).into()), Arg::Imm((value as i32).into()))
            }
            Half::Constant(_) => return None,
        };
        operands.extend([Operand::Imm(modifiers), operand]);
        args.extend([Arg::Imm(modifiers), arg]);
    }
    operands.resize(info.sources().len(), Operand::Imm(0));
    args.resize(info.operands.len(), Arg::Imm(0));
    view.subtarget.target.is_legal(info, &args).then_some((info, operands))
}
