//! Has a spilled value reloaded straight into the register of its only reader's result.
//!
//! LLVM's allocator brings one spilled value after another through the same spare register, so that each
//! reload waits for the one before. With a register each, its scheduler can issue them together.
//!
//! Nothing lies between the reload and its reader, the spare register dies there, and the reader overwrites
//! the other register in the same lanes without reading it. So no other instruction can tell.

use crate::analysis::dependences::Mobility;
use crate::machine::{Traits, Unit, View};
use crate::mir::{Instr, MachineFunction, Name, Operand, Place, Reg, RegFlags, RegOperand};
use crate::passes::{Failure, Pass, Run, Stage, require};
use crate::targets::amdgpu::STACK_SPACE;
use crate::targets::amdgpu::registers::locate;

pub(super) struct SpreadReloads;

impl Pass for SpreadReloads {
    fn name(&self) -> &'static str {
        "reloads"
    }

    fn stage(&self) -> Stage {
        Stage::Allocated
    }

    fn run(&self, view: &View, run: &mut Run) -> Result<Option<MachineFunction>, Failure> {
        let mut result = None;
        let mut code = view.function.code().peekable();
        while let Some((place, reload)) = code.next() {
            let Some(spare) = reloaded(view, reload) else { continue };
            let Some(&(next, reader)) = code.peek().filter(|it| it.0.block == place.block) else {
                continue;
            };
            match own_register(view, (reload, spare), reader) {
                Ok(own) => {
                    let function = result.get_or_insert_with(|| view.function.clone());
                    rename(function, [place, next], spare, own);
                    run.count(1);
                }
                Err(reason) => run.refuse_at(view.function, place, reason),
            }
        }
        Ok(result)
    }
}

fn whole_vgpr(operand: &RegOperand) -> Option<Name> {
    let Reg::Physical(register) = operand.reg else { return None };
    let digits = register.as_str().strip_prefix("vgpr")?;
    digits.bytes().all(|byte| byte.is_ascii_digit()).then_some(register)
}

/// The VGPR that the instruction fills from the stack.
fn reloaded(view: &View, instr: &Instr) -> Option<Name> {
    let info = view.info(instr).filter(|info| info.defs == 1 && !instr.is_held())?;
    let is_reload = instr.plain_access()?.address_space == STACK_SPACE
        && info.issue?.unit == Unit::Memory
        && instr.regs().filter(|operand| operand.is_def()).count() == 1;
    whole_vgpr(instr.operands[0].as_reg()?).filter(|_| is_reload)
}

/// The operands that name any part of a VGPR.
fn naming(instr: &Instr, register: Name) -> impl Iterator<Item = (Name, &RegOperand)> {
    let word = locate(register).words.start;
    instr.physical_regs().filter(move |&(other, _)| {
        let place = locate(other);
        place.file == "vgpr" && place.words.contains(&word)
    })
}

fn own_register(
    view: &View,
    (reload, spare): (&Instr, Name),
    reader: &Instr,
) -> Result<Name, &'static str> {
    const READER: &str =
        "the next instruction is not plain arithmetic that reads it for the last time";
    let info = view.info(reader).filter(|info| info.issue.is_some_and(|it| it.is_vector));
    let info = info.filter(|info| !info.has_tag("dpp") && !info.has_tag("sdwa")).ok_or(READER)?;
    let is_plain = Mobility::of(view, reader) == Mobility::Free
        && !info.traits.contains(Traits::CONVERGENT)
        && info.operands.iter().all(|it| it.tied_to.is_none() && !it.early_clobber);
    let mut reads = naming(reader, spare);
    let is_whole_read =
        |(name, it): (Name, &RegOperand)| name == spare && !it.is_def() && !it.is_implicit();
    require(is_plain && reads.all(is_whole_read), READER)?;
    require(naming(reader, spare).any(|it| it.1.flags.contains(RegFlags::KILLED)), READER)?;
    let result = reader.operands.first().and_then(Operand::as_reg).filter(|it| it.is_def());
    let own = result.and_then(whole_vgpr).ok_or("its reader has no VGPR for a result")?;
    let is_free = naming(reader, own).count() == 1 && naming(reload, spare).count() == 1;
    require(is_free, "its reader's result is also a source")?;
    Ok(own)
}

/// Debug instructions between the two may name the spare register too.
fn rename(function: &mut MachineFunction, [first, last]: [Place; 2], from: Name, to: Name) {
    for instr in &mut function.blocks[first.block].instrs[first.index..=last.index] {
        for operand in instr.regs_mut().filter(|operand| operand.reg == Reg::Physical(from)) {
            operand.reg = Reg::Physical(to);
        }
    }
}
