//! Keeps an AND with `$exec` away from the branches that do that AND themselves.
//!
//! When LLVM expands such a branch it joins the two, and leaves its record of live registers stale.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::mir::{Instr, MachineFunction, Operand, Reg, RegFlags, RegOperand, VReg, name};

/// Makes each `SI_IF` and `SI_IF_BREAK` read `m` in place of `m & $exec`. Returns how many ANDs went.
pub(super) fn bypass_masks(function: &mut MachineFunction, wave32: bool) -> usize {
    let (and, exec) = match wave32 {
        true => (name!("S_AND_B32"), name!("exec_lo")),
        false => (name!("S_AND_B64"), name!("exec")),
    };
    let (mut bypassed, mut read_again) = (FxHashSet::default(), FxHashSet::default());
    // What each register is the active lanes of, for as long as the same lanes are active.
    let mut masks: FxHashMap<VReg, RegOperand> = FxHashMap::default();
    for block in function.blocks.iter_mut() {
        masks.clear();
        for instr in &mut block.instrs {
            let is_branch = [name!("SI_IF"), name!("SI_IF_BREAK")].contains(&instr.opcode);
            if is_branch && let Some(Operand::Reg(condition)) = instr.operands.get_mut(1) {
                while let Some(vreg) = condition.vreg().filter(|_| condition.subreg.is_none())
                    && let Some(&mask) = masks.get(&vreg)
                {
                    bypassed.insert(vreg);
                    read_again.extend(mask.vreg());
                    *condition = mask;
                }
            } else if instr.opcode == and
                && let [Operand::Reg(result), Operand::Reg(a), Operand::Reg(b), ..] =
                    instr.operands[..]
            {
                let mask = [(a, b), (b, a)].into_iter().find_map(|(mask, lanes)| {
                    (lanes.reg == Reg::Physical(exec) && mask.vreg().is_some()).then_some(mask)
                });
                masks.extend(result.vreg().zip(mask));
            }
            let writes_lanes = |(register, operand): (_, &RegOperand)| {
                operand.is_def()
                    && [name!("exec"), name!("exec_lo"), name!("exec_hi")].contains(&register)
            };
            if !masks.is_empty() && instr.physical_regs().any(writes_lanes) {
                masks.clear();
            }
        }
    }
    if bypassed.is_empty() { 0 } else { tidy(function, bypassed, &read_again) }
}

/// Removes those of the bypassed ANDs that nothing reads now, and flags that have gone stale.
fn tidy(
    function: &mut MachineFunction,
    mut unread: FxHashSet<VReg>,
    read_again: &FxHashSet<VReg>,
) -> usize {
    for instr in function.all_instrs().filter(|instr| !instr.is_debug()) {
        let keeps_flag = instr
            .physical_regs()
            .any(|(_, each)| each.is_def() && !each.flags.contains(RegFlags::DEAD));
        for vreg in instr.uses().chain(instr.defs().filter(|_| keeps_flag)) {
            unread.remove(&vreg);
        }
    }
    for block in function.blocks.iter_mut() {
        block.instrs.retain(|instr| !instr.defs().any(|vreg| unread.contains(&vreg)));
        for operand in block.instrs.iter_mut().flat_map(Instr::regs_mut) {
            match operand.vreg() {
                // Only a debug instruction can still name it.
                Some(vreg) if unread.contains(&vreg) => {
                    *operand = RegOperand::new(Reg::None, operand.flags)
                }
                Some(vreg) if read_again.contains(&vreg) => operand.flags -= RegFlags::KILLED,
                _ => {}
            }
        }
    }
    unread.len()
}
