//! Checks that a function is well formed.
//!
//! The verifier looks only at instructions and at the target's tables, and shares nothing with the
//! e-graph, so a mistake there cannot hide from it. It finds broken SSA, a flag that is read after its
//! definition was called dead, and operands that do not suit their instruction. It cannot find a
//! well-formed function that computes the wrong thing: the interpreter and the proofs do that.

use super::{OpcodeInfo, OperandInfo, Role, Shape, Traits, View};
use crate::mir::verify::{Fault, ssa};
use crate::mir::{BlockId, Instr, Operand, RegFlags, RegOperand};

/// Checks a result. `is_new` picks the instructions, by block and position, whose operands we chose.
pub(crate) fn result(view: &View, is_new: impl Fn(BlockId, usize) -> bool) -> Result<(), Fault> {
    ssa(view.function, &view.cfg)?;
    for block in view.function.blocks() {
        let (mut is_flag_dead, mut has_ended) = (false, false);
        for (index, instr) in
            view.function.instrs(block).iter().enumerate().filter(|(_, instr)| !instr.is_debug())
        {
            let flags = || {
                instr
                    .physical_regs()
                    .filter(|(name, _)| view.subtarget.role(*name) == Some(Role::Flag))
                    .map(|(_, operand)| operand)
            };
            if is_flag_dead && flags().any(RegOperand::is_read) {
                return Err(Fault::at(
                    view.function,
                    instr,
                    "the flag is read after a definition that is called dead",
                ));
            }
            is_flag_dead = flags()
                .find(|flag| flag.is_def())
                .map_or(is_flag_dead, |flag| flag.flags.contains(RegFlags::DEAD));
            if is_new(block, index) {
                let checked = match view.info(instr) {
                    _ if has_ended => Err("it follows a terminator".into()),
                    Some(info) => operands(view, instr, info),
                    None => Err("its opcode is unknown".into()),
                };
                checked.map_err(|message| Fault::at(view.function, instr, message))?;
            }
            has_ended |= view.has_trait(instr, Traits::TERMINATOR);
        }
    }
    Ok(())
}

/// Whether the instruction is one that the subtarget has and can encode.
pub(crate) fn operands(view: &View, instr: &Instr, info: &OpcodeInfo) -> Result<(), String> {
    let explicit = instr.operands.iter().take_while(|operand| !operand.is_implicit()).count();
    if !info.is_available {
        return Err(format!("{} does not have this instruction", view.subtarget.cpu));
    }
    if explicit < info.operands.len()
        || explicit > info.operands.len() && !info.traits.contains(Traits::VARIADIC)
    {
        return Err(format!("it has {explicit} operands instead of {}", info.operands.len()));
    }
    if let Some((_, described)) = instr
        .operands
        .iter()
        .zip(&info.operands)
        .find(|(operand, described)| !suits(view, operand, described))
    {
        return Err(format!("operand `{}` cannot be this", described.name));
    }
    match view.subtarget.target.is_legal(info, &view.args(instr, info)) {
        true => Ok(()),
        false => Err("its operands cannot be encoded together".into()),
    }
}

fn suits(view: &View, operand: &Operand, described: &OperandInfo) -> bool {
    let (registers, target) = (view.subtarget.registers(), &view.subtarget.target);
    match (operand, described.class) {
        (Operand::Reg(RegOperand { subreg, .. }), Some(wanted))
            if let Some(vreg) = operand.as_reg().and_then(RegOperand::vreg) =>
        {
            let class = match subreg {
                Some(index) => view.subreg(*index).and_then(|part| {
                    Some(registers.part(view.class(vreg)?, part.offset, part.bits)?.1)
                }),
                None => view.class(vreg),
            };
            // A uniform register has no halves, so a narrower operand names all of it.
            let Shape { bank, bits } = view.shape(vreg);
            class.is_some_and(|class| registers.includes(wanted, class))
                || view.subtarget.lanes > 1
                    && (described.bits, bits) == (16, 32)
                    && target.is_uniform(bank)
                    && bank.overlaps(described.bank)
        }
        (Operand::Imm(value), Some(_)) => {
            target.immediate(described, target.immediate_bits(described, *value)).is_some()
        }
        _ => true,
    }
}
