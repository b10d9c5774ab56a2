//! What the text route must do that the plugin need not.

use crate::machine::{Subtarget, View};
use crate::mir::{MachineFunction, Reg};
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
