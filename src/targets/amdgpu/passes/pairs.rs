//! Joins two moves, or two scalar logical operations, that allocation has left in the halves of an aligned pair.
//!
//! Only then is it known that the wide form needs no moves of its own, so this is no rule. The second
//! of the two moves up to the first, past instructions that it does not depend on, and must not read
//! what the first writes.

use rustc_hash::FxHashSet;
use smallvec::SmallVec;

use crate::analysis::dependences::may_swap;
use crate::machine::{Arg, OpcodeInfo, RegisterWords, Traits, View};
use crate::mir::{
    Instr, InstrFlags, MachineFunction, Operand, Place, Reg, RegFlags, RegOperand, name,
};
use crate::passes::{Failure, Pass, Run, Stage, require};
use crate::targets::amdgpu::legality::OP_SEL;
use crate::targets::amdgpu::registers::{locate, pair};
use crate::targets::amdgpu::{OP_SEL_HI, SGPR, VGPR};

/// How many instructions the second of a pair may move up.
const MAX_DISTANCE: usize = 16;
/// How many instructions are searched for the last write of a register.
const MAX_LOOK_BACK: usize = 64;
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

pub(super) struct PairRegisters;

/// What one half of a pair reads or writes.
#[derive(Clone, Copy, PartialEq)]
enum Half {
    /// A file, and a word of it.
    Register(&'static str, u16),
    Constant(u32),
}

/// The result, and then the sources.
type Halves = SmallVec<[Half; 3]>;

/// An instruction of the block, as far as pairing has come.
struct Slot {
    instr: Instr,
    /// `None` unless it could be half of a pair.
    halves: Option<Halves>,
}

/// What has run when a pair does.
struct Past<'a> {
    /// The start of its block.
    before: &'a [Option<Slot>],
    /// The words that any load of the function writes, with their files.
    loaded: &'a FxHashSet<(&'static str, u16)>,
}

impl Pass for PairRegisters {
    fn name(&self) -> &'static str {
        "register-pairing"
    }

    fn stage(&self) -> Stage {
        Stage::Allocated
    }

    fn run(&self, view: &View, run: &mut Run) -> Result<Option<MachineFunction>, Failure> {
        let mut result = None;
        let loads = view.function.all_instrs().filter(|instr| view.has_trait(instr, Traits::LOAD));
        let targets =
            loads.flat_map(Instr::physical_regs).filter(|it| it.1.is_def()).map(|it| locate(it.0));
        let loaded = targets.flat_map(|it| it.words.map(move |word| (it.file, word))).collect();
        for block in view.function.blocks() {
            let instrs = view.function.instrs(block);
            let mut code: Vec<Option<Slot>> = instrs
                .iter()
                .map(|instr| Some(Slot { instr: instr.clone(), halves: halves(view, instr) }))
                .collect();
            for index in 0..code.len() {
                let Some(second) = find_partner(&code, index) else { continue };
                match join(
                    view,
                    &Past { before: &code[..index], loaded: &loaded },
                    &code[index..],
                    second - index,
                ) {
                    Ok(instr) => {
                        code[index] = Some(Slot { instr, halves: None });
                        code[second] = None;
                        run.count(1);
                    }
                    Err(reason) => run.refuse_at(view.function, Place { block, index }, reason),
                }
            }
            if code.iter().any(Option::is_none) {
                result.get_or_insert_with(|| view.function.clone()).blocks[block].instrs =
                    code.into_iter().flatten().map(|slot| slot.instr).collect();
            }
        }
        Ok(result)
    }
}

fn half(operand: &Operand) -> Option<Half> {
    match operand {
        Operand::Imm(value) => Some(Half::Constant(*value as u32)),
        Operand::Reg(RegOperand { reg: Reg::Physical(register), flags, .. })
            if !flags.contains(RegFlags::UNDEF) =>
        {
            let RegisterWords { file, words } = locate(*register);
            (matches!(file, "sgpr" | "vgpr") && words.len() == 1)
                .then_some(Half::Register(file, words.start))
        }
        _ => None,
    }
}

fn is_flag_result(operand: &RegOperand) -> bool {
    operand.is_def() && operand.reg == Reg::Physical(name!("scc"))
}

fn halves(view: &View, instr: &Instr) -> Option<Halves> {
    let info = view.info(instr)?;
    let is_scalar =
        info.text.strip_suffix("_B32").is_some_and(|operation| SCALAR.contains(&operation));
    let can_pair = (is_scalar || instr.opcode == name!("V_MOV_B32_e32"))
        && !instr.fixed
        && (instr.flags - InstrFlags::POISON).is_empty()
        && instr.regs().all(|each| !is_flag_result(each) || each.flags.contains(RegFlags::DEAD));
    if can_pair {
        instr.operands.get(..info.operands.len())?.iter().map(half).collect()
    } else {
        None
    }
}

/// The position of the later instruction that writes the other half of this one's pair, in the same way.
fn find_partner(code: &[Option<Slot>], position: usize) -> Option<usize> {
    let first = code[position].as_ref()?;
    let Half::Register(file, word) = first.halves.as_ref()?[0] else { return None };
    let later = code
        .iter()
        .enumerate()
        .skip(position + 1)
        .filter_map(|(index, slot)| Some((index, slot.as_ref()?)));
    let mut near = later.filter(|(_, slot)| !slot.instr.is_debug()).take(MAX_DISTANCE);
    let (index, _) = near.find(|(_, slot)| {
        slot.instr.opcode == first.instr.opcode
            && slot
                .halves
                .as_ref()
                .is_some_and(|halves| halves[0] == Half::Register(file, word ^ 1))
    })?;
    Some(index)
}

/// Whether the last write of a register may be a load.
fn may_be_loading(view: &View, past: &Past, file: &'static str, word: u16) -> bool {
    let Past { before, loaded } = past;
    let writes = |instr: &&Instr| {
        let mut written = instr.physical_regs().filter(|it| it.1.is_def()).map(|it| locate(it.0));
        written.any(|it| it.file == file && it.words.contains(&word))
    };
    let mut near = before.iter().rev().flatten().map(|slot| &slot.instr).take(MAX_LOOK_BACK);
    near.find(writes)
        .map_or_else(|| loaded.contains(&(file, word)), |last| view.has_trait(last, Traits::LOAD))
}

/// One instruction for the first of `code` and its partner.
fn join(
    view: &View,
    past: &Past,
    code: &[Option<Slot>],
    partner: usize,
) -> Result<Instr, &'static str> {
    const NO_FORM: &str = "no 64-bit instruction can read the sources of the two";
    let (
        Some(Slot { instr: first, halves: Some(own) }),
        Some(Slot { instr: second, halves: Some(other) }),
    ) = (&code[0], &code[partner])
    else {
        return Err(NO_FORM);
    };
    let Half::Register(file, word) = own[0] else { return Err(NO_FORM) };
    let mut other = other.clone();
    // A move of what the first has just moved can read that one's source.
    if own.len() == 2 && other[1] == own[0] && first.opcode != name!("S_NOT_B32") {
        other[1] = own[1];
    }
    require(!other[1..].contains(&own[0]), "its partner reads its result")?;
    // The pair overwrites SCC where its first half already did.
    let kept = second.operands.iter().filter(|each| !each.as_reg().is_some_and(is_flag_result));
    let mover = Instr::new(second.opcode, kept.cloned());
    let mut between = code[1..partner].iter().flatten().filter(|slot| !slot.instr.is_debug());
    let next = code.get(partner + 1).and_then(Option::as_ref);
    let opens_bundle = next.is_some_and(|next| next.instr.flags.contains(InstrFlags::BUNDLED));
    require(
        !opens_bundle && between.all(|slot| may_swap(view, &slot.instr, &mover)),
        "its partner cannot move up to it",
    )?;

    let (low, high) = if word % 2 == 0 { (own, &other) } else { (&other, own) };
    let sources: SmallVec<[(Half, Half); 2]> =
        low[1..].iter().copied().zip(high[1..].iter().copied()).collect();
    let wide = as_wide(view, &first.opcode.as_str().replace("_B32", "_B64"), &sources);
    let packed = || as_packed_move(view, sources[0]).filter(|_| file == "vgpr");
    let reads_neighbours = wide.is_none();
    let [low, high] = <[Half; 2]>::from(sources[0]);
    let (info, sources) = wide.or_else(packed).ok_or(NO_FORM)?;
    let waits_for_neighbour = |source| match source {
        Half::Register(file, word) => {
            let neighbour = Half::Register(file, word ^ 1);
            neighbour != low && neighbour != high && may_be_loading(view, past, file, word ^ 1)
        }
        Half::Constant(_) => false,
    };
    require(
        !reads_neighbours || !waits_for_neighbour(low) && !waits_for_neighbour(high),
        "it would wait for a load into the other half of a source's pair",
    )?;
    require(
        !(file == "sgpr"
            && view.subtarget.lanes == 32
            && matches!(sources[..], [Operand::Imm(0 | -1)])),
        "one half may be a wave's mask, which LLVM would fold into a branch and then erase with the other",
    )?;
    let mut operands = vec![Operand::def(pair(file, word))];
    operands.extend(sources);
    // Beyond their descriptions, the two may name the wider registers that they are part of.
    for implicit in first.regs().chain(second.regs()).filter(|each| each.is_implicit()) {
        let operand = RegOperand { flags: implicit.flags - RegFlags::KILLED, ..*implicit }.into();
        if !operands.contains(&operand) {
            operands.push(operand);
        }
    }
    Ok(Instr::new(info.name, operands).beside(first))
}

fn pair_arg(file: &str, word: u16) -> Arg {
    Arg::Reg(if file == "sgpr" { SGPR } else { VGPR }, (word & !1).into())
}

/// The instruction with this opcode, if it can read each source as one of 64 bits.
fn as_wide<'v>(
    view: &View<'v>,
    opcode: &str,
    sources: &[(Half, Half)],
) -> Option<(&'v OpcodeInfo, Vec<Operand>)> {
    let target = &view.subtarget.target;
    let info = view.subtarget.opcode(opcode).filter(|info| info.is_available)?;
    let mut operands = Vec::new();
    let mut args = vec![Arg::Other];
    for (&halves, described) in sources.iter().zip(info.sources()) {
        match halves {
            (Half::Register(file, low), high)
                if low % 2 == 0 && high == Half::Register(file, low + 1) =>
            {
                operands.push(Operand::read(pair(file, low)));
                args.push(pair_arg(file, low));
            }
            (Half::Constant(low), Half::Constant(high)) => {
                let value = u64::from(high) << 32 | u64::from(low);
                // CPUs differ in how they extend a literal.
                let immediate = target
                    .immediate(described, value.into())
                    .filter(|each| each.is_free || value < 1 << 31)?;
                operands.push(Operand::Imm(immediate.value));
                args.push(Arg::Imm(immediate.value));
            }
            _ => return None,
        }
    }
    target.is_legal(info, &args).then_some((info, operands))
}

/// From gfx90a on, one move takes each half from either half of a pair of its own.
fn as_packed_move<'v>(
    view: &View<'v>,
    (low, high): (Half, Half),
) -> Option<(&'v OpcodeInfo, Vec<Operand>)> {
    let target = &view.subtarget.target;
    let info = view.subtarget.opcode("V_PK_MOV_B32").filter(|info| info.is_available)?;
    let mut operands = Vec::new();
    let mut args = vec![Arg::Other];
    for source in [low, high] {
        let (modifiers, operand, arg) = match source {
            Half::Register(file, word) => {
                let side = if word % 2 == 1 { OP_SEL | OP_SEL_HI } else { 0 };
                (side, Operand::read(pair(file, word)), pair_arg(file, word))
            }
            Half::Constant(value) if target.is_free_constant(value.into(), 32) => {
                (0, Operand::Imm((value as i32).into()), Arg::Imm((value as i32).into()))
            }
            Half::Constant(_) => return None,
        };
        operands.extend([Operand::Imm(modifiers), operand]);
        args.extend([Arg::Imm(modifiers), arg]);
    }
    operands.resize(info.sources().len(), Operand::Imm(0));
    args.resize(info.operands.len(), Arg::Imm(0));
    target.is_legal(info, &args).then_some((info, operands))
}
