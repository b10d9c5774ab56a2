//! How many VGPRs a function may take before fewer waves run at once.

use super::Amdgpu;
use crate::mir::{MachineFunction, name};

/// A function that is called may overwrite this many VGPRs, and above them every second stripe.
/// LLVM leaves the others unused while it can, since they would have to be saved.
const UNSAVED: u32 = 40;
const STRIPE: u32 = 8;

pub(super) fn register_budget(target: &Amdgpu, function: &MachineFunction, needed: u32) -> u32 {
    let returns = [name!("SI_RETURN"), name!("SI_TCRETURN")];
    let mut ends = function.blocks().filter_map(|block| function.instrs(block).last());
    if !ends.any(|instr| returns.contains(&instr.opcode)) {
        return allotted(target, needed);
    }
    let skipped = needed.saturating_sub(UNSAVED).next_multiple_of(STRIPE);
    let is_unsaved = |&number: &u32| number < UNSAVED || (number - UNSAVED) / STRIPE % 2 == 1;
    (0..allotted(target, needed + skipped)).filter(is_unsaved).count() as u32
}

/// The most registers with which as many waves run as with `needed`.
fn allotted(target: &Amdgpu, needed: u32) -> u32 {
    let per_lane = if target.wave32 { 2 } else { 1 };
    // The registers of one SIMD, the step in which a wave gets them, and the most waves.
    let (total, step, waves) = match () {
        () if target.has("gfx90a-insts") => (512, 8, 8),
        () if !target.gfx10 => (256, 4, 10),
        () if target.has("allocate1_5xvgprs") => (768 * per_lane, 12 * per_lane, 16),
        () if target.has("gfx10-3-insts") => (512 * per_lane, 8 * per_lane, 16),
        () => (512 * per_lane, 4 * per_lane, 20),
    };
    let waves = (total / needed.max(1).next_multiple_of(step)).clamp(1, waves);
    total / waves / step * step
}
