//! The low-overhead loops of Armv8.1-M, as they are before LLVM joins their parts into `dls`, `wls` and `le`.

use super::loops::{Thumb2, unconditional};
use crate::analysis::DefUse;
use crate::machine::loops::{Condition, Counting, LoopControl};
use crate::mir::{
    BlockId, Instr, MachineFunction, Operand, Place, Reg, RegFlags, RegOperand, VReg, name,
};

/// How many copies are followed from the counter's PHI to its start.
const MAX_COPIES: usize = 4;

pub(super) fn has_end(instrs: &[Instr]) -> bool {
    instrs.iter().rev().any(|instr| instr.opcode == name!("t2LoopEnd"))
}

/// Gives the loop a subtraction and a branch, and leaves its other instructions in their positions.
pub(super) fn count_in_software(function: &mut MachineFunction, block: BlockId) -> Option<()> {
    let instrs = function.instrs(block);
    // LLVM may predicate the tail of a vector loop, which only works with its own count.
    if instrs.iter().any(|instr| instr.opcode.as_str().starts_with("MVE_")) {
        return None;
    }
    let end = instrs.iter().position(|instr| instr.opcode == name!("t2LoopEnd"))?;
    let left = source(&instrs[end])?;
    let Operand::Block(again) = *instrs[end].operands.get(1)? else { return None };
    let def_use = DefUse::new(function);
    let step = origin(&def_use, left)
        .filter(|place| place.block == block && instrs[place.index].opcode == name!("t2LoopDec"))?
        .index;
    let phi = origin(&def_use, source(&instrs[step])?)
        .filter(|place| place.block == block && instrs[place.index].is_phi())?
        .index;
    let starts = [name!("t2DoLoopStart"), name!("t2WhileLoopSetup")];
    let start = instrs[phi]
        .uses()
        .filter_map(|input| origin(&def_use, input))
        .find(|&place| starts.contains(&function.instr(place).opcode))?;
    let first = function.instr(start).defs().next()?;
    let counters = [first, instrs[phi].defs().next()?, instrs[step].defs().next()?];
    let is_guard =
        |instr: &Instr| instr.opcode == name!("t2WhileLoopStart") && source(instr) == Some(first);
    let guard = function
        .blocks()
        .find_map(|block| Some((block, function.instrs(block).iter().position(is_guard)?)));
    let is_flag_free = instrs[step..end]
        .iter()
        .all(|instr| instr.physical_regs().all(|(name, _)| name != name!("cpsr")));

    let instrs = &mut function.blocks[block].instrs;
    let mut subtraction = unconditional("t2SUBri", instrs[step].operands.iter().take(3).cloned());
    let flags = if is_flag_free { Operand::def("cpsr") } else { Operand::read(Reg::None) };
    subtraction.operands.extend([flags]);
    instrs[step] = subtraction.beside(&instrs[step]);
    let ending = test(&instrs[end], left, Condition::NotEqual, again).skip(is_flag_free.into());
    instrs.splice(end..=end, ending);
    let start = function.instr_mut(start);
    *start = Instr::new("COPY", start.operands.iter().take(2).cloned()).beside(start);
    if let Some((block, index)) = guard
        && let instrs = &mut function.blocks[block].instrs
        && let Some(&Operand::Block(skip)) = instrs[index].operands.get(1)
    {
        let ending = test(&instrs[index], first, Condition::Equal, skip);
        instrs.splice(index..=index, ending);
    }
    for counter in counters {
        function.registers[counter].class = Some(Thumb2.integer_class());
    }
    Some(())
}

fn source(instr: &Instr) -> Option<VReg> {
    instr.uses().next()
}

/// The place of the instruction that computes `vreg`, behind any copies.
fn origin(def_use: &DefUse, mut vreg: VReg) -> Option<Place> {
    for _ in 0..=MAX_COPIES {
        match def_use.definition(vreg)? {
            copy if copy.opcode == name!("COPY") => vreg = source(copy)?,
            _ => return def_use.place(vreg),
        }
    }
    None
}

/// A comparison of `counter` with zero and a branch, for `old`.
fn test(
    old: &Instr,
    counter: VReg,
    condition: Condition,
    to: BlockId,
) -> impl Iterator<Item = Instr> + use<> {
    let mut comparison = unconditional("t2CMPri", [Operand::read(counter), Operand::Imm(0)]);
    comparison
        .operands
        .extend([RegOperand::new("cpsr", RegFlags::DEF | RegFlags::IMPLICIT).into()]);
    [comparison, Thumb2.branch(condition, to)].map(|instr| instr.beside(old)).into_iter()
}
