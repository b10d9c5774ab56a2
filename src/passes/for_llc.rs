//! What the text route must do that the plugin need not.

use crate::machine::{Subtarget, View};
use crate::mir::{MachineFunction, Reg};

/// llc prints the implicit registers that an instruction really has, such as `$vcc_lo` on wave32,
/// but reads only those of its description. This puts the latter back, and returns warnings.
pub(crate) fn prepare_for_llc(
    function: &mut MachineFunction,
    subtarget: &Subtarget,
) -> Vec<String> {
    let view = View::new(function, subtarget);
    let mut repairs = Vec::new();
    for block in function.blocks() {
        for (index, instr) in function.instrs(block).iter().enumerate() {
            let described = view
                .info(instr)
                .into_iter()
                .flat_map(|info| info.implicit_defs.iter().chain(&info.implicit_uses));
            repairs.extend(
                described
                    .filter(|&&each| subtarget.target.implicit_register(each) != each)
                    .map(|&each| (block, index, each)),
            );
        }
    }
    for (block, index, described) in repairs {
        let printed = Reg::Physical(subtarget.target.implicit_register(described));
        let operands = function.blocks[block].instrs[index].regs_mut();
        operands
            .filter(|operand| operand.is_implicit() && operand.reg == printed)
            .for_each(|operand| operand.reg = Reg::Physical(described));
    }
    subtarget.target.text_warnings(function)
}
