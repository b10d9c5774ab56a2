//! The last steps of every expansion.

use super::{BlockRole, Expansion};
use crate::machine::Traits;
use crate::mir::{Instr, Operand, Reg, VReg};
use crate::schedule::loops::body::{Body, sets_live_flag};
use crate::support::index::IndexVec;

/// Removes what was only computed for an iteration that does not follow, or for an unused induction.
pub(super) fn remove_unused(expansion: &mut Expansion, body: &Body) {
    let has_effect = |instr: &Instr| {
        let info = || body.context.view.subtarget.opcode(instr.opcode.as_str());
        instr.defs().next().is_none()
            || sets_live_flag(instr)
            || !instr.is_phi()
                && info().is_none_or(|info| info.traits.intersects(Traits::LOAD | Traits::STORE))
    };
    let mut is_needed: IndexVec<VReg, bool> = IndexVec::filled(false, expansion.registers.len());
    body.live_outs.iter().for_each(|&vreg| is_needed[vreg] = true);
    let code: Vec<&Instr> = expansion.blocks.iter().flat_map(|block| block.all()).collect();
    // One walk from the end finds all but what a PHI takes from a later block.
    let mut has_found = true;
    while std::mem::take(&mut has_found) {
        for instr in code.iter().rev() {
            if has_effect(instr) || instr.defs().any(|vreg| is_needed[vreg]) {
                for vreg in instr.defs().chain(instr.uses()) {
                    has_found |= !std::mem::replace(&mut is_needed[vreg], true);
                }
            }
        }
    }
    let stays =
        |instr: &Instr| instr.defs().next().is_none() || instr.defs().any(|vreg| is_needed[vreg]);
    for block in &mut expansion.blocks {
        block.phis.retain(stays);
        block.instrs.retain(stays);
    }
}

/// Where a kernel's PHI is still read after its next value is computed, the two cannot share a
/// register. This moves the old value aside just then, so that the copy is off the recurrence.
pub(super) fn split_lifetimes(expansion: &mut Expansion, body: &Body) {
    let Some(kernel) = expansion.blocks.iter().position(|block| block.role == BlockRole::Kernel)
    else {
        return;
    };
    let itself = body.new_block(kernel);
    for index in 0..expansion.blocks[kernel].phis.len() {
        let (block, later) = expansion.blocks[kernel..].split_at_mut(1);
        let block = &mut block[0];
        let phi = &block.phis[index];
        let next = phi.input_from(itself).and_then(Operand::vreg);
        let at = block.instrs.iter().position(|instr| instr.defs().any(|each| Some(each) == next));
        let (Some(old), Some(at)) = (phi.defs().next(), at) else { continue };
        let readers = block.instrs[at + 1..].iter_mut().chain(&mut block.phis);
        let readers = readers.chain(later.iter_mut().flat_map(|block| block.all_mut()));
        let mut copy = None;
        for operand in readers
            .flat_map(Instr::regs_mut)
            .filter(|each| each.is_read() && each.vreg() == Some(old))
        {
            let registers = &mut expansion.registers;
            operand.reg =
                Reg::Virtual(*copy.get_or_insert_with(|| registers.add(registers.class(old))));
        }
        if let Some(copy) = copy {
            block.instrs.insert(at, Instr::new("COPY", [Operand::def(copy), Operand::read(old)]));
        }
    }
}
