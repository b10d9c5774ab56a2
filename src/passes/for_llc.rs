//! What the text route must do that the plugin need not.

use crate::machine::{Role, Subtarget, View};
use crate::mir::{MachineFunction, Reg, RegFlags, RegOperand};
use crate::support::error::{Error, ErrorKind};

/// An error for each thing that llc needs to resume the function, and that its text cannot hold.
pub(crate) fn losses(function: &MachineFunction, subtarget: &Subtarget) -> Vec<Error> {
    let mut errors = Vec::new();
    for loss in subtarget.target.lost_in_text(function) {
        let message = format!("function `{}`: {loss}", function.name());
        let hint = "give the IR to `eqmir compile`; with `-o /dev/null` you still get reports";
        errors.push(Error::new(ErrorKind::Mir, message).with_hint(hint));
    }
    errors
}

/// llc prints the implicit registers that an instruction really has, such as `$vcc_lo` on wave32,
/// but reads only those of its description. This puts the latter back.
pub(crate) fn prepare_for_llc(function: &mut MachineFunction, subtarget: &Subtarget) {
    restore_flag_writes(function, subtarget);
    let view = View::new(function, subtarget);
    let mut repairs = Vec::new();
    for block in function.blocks() {
        for (index, instr) in function.instrs(block).iter().enumerate() {
            let Some(info) = view.info(instr) else { continue };
            for &described in info.implicit_defs.iter().chain(&info.implicit_uses) {
                let printed = subtarget.target.implicit_register(described);
                if printed != described {
                    repairs.push((block, index, printed, described));
                }
            }
        }
    }
    for (block, index, printed, described) in repairs {
        for operand in function.blocks[block].instrs[index].regs_mut() {
            if operand.is_implicit() && operand.reg == Reg::Physical(printed) {
                operand.reg = Reg::Physical(described);
            }
        }
    }
}

/// ARM's sums with a carry are described as writing the flags, and selection takes that write away. It is put
/// back where it misleads no pass: if nothing reads the flags afterwards.
fn restore_flag_writes(function: &mut MachineFunction, subtarget: &Subtarget) {
    let Some(flag) = subtarget.register_for(Role::Flag) else { return };
    let view = View::new(function, subtarget);
    let mut places = Vec::new();
    for block in function.blocks() {
        let mut successors = view.cfg.successors[block].iter();
        let mut is_live =
            successors.any(|edge| function.blocks[edge.0].live_ins.iter().any(|it| it.0 == flag));
        for (index, instr) in function.instrs(block).iter().enumerate().rev() {
            let flags = || instr.physical_regs().filter(|it| it.0 == flag).map(|it| it.1);
            let takes_carry = view.info(instr).is_some_and(|info| {
                info.flag_result.is_some() && info.implicit_uses.contains(&flag)
            });
            let writes = flags().any(|it| it.is_def());
            if takes_carry
                && (writes || !is_live)
                && !flags().any(|it| it.is_def() && it.is_implicit())
            {
                places.push((block, index, is_live));
            }
            is_live = is_live && !writes || flags().any(|it| !it.is_def());
        }
    }
    for (block, index, is_live) in places {
        let mut flags = RegFlags::DEF | RegFlags::IMPLICIT;
        flags.set(RegFlags::DEAD, !is_live);
        let write = RegOperand::new(Reg::Physical(flag), flags);
        function.blocks[block].instrs[index].operands.extend([write.into()]);
    }
}
