//! How many registers a function may take before fewer waves run at once, or it spills.

use super::Amdgpu;
use crate::machine::Occupancy;
use crate::mir::{MachineFunction, name};

/// A function that is called may overwrite this many VGPRs, and above them every second stripe.
/// LLVM leaves the others unused while it can, since they would have to be saved.
const UNSAVED: u32 = 40;
const STRIPE: u32 = 8;
/// The SIMDs that share one workgroup, and its local data share.
const SIMDS: u32 = 4;
const MAX_WORKGROUP: u32 = 1024;
/// Up to gfx9: the most SGPRs with which so many waves run.
const SCALAR_STEPS: [(u32, u32); 4] = [(80, 10), (88, 9), (100, 8), (108, 7)];
/// VCC, and the registers for the stack and for replaying a fault, come out of those.
const RESERVED_SGPRS: u32 = 6;
const RDNA_SGPRS: u32 = 106;
/// An instruction can name this many VGPRs, and as many AGPRs.
const NAMED: u32 = 256;

/// One of the positive numbers that an attribute lists.
fn number(function: &MachineFunction, key: &str, position: usize) -> Option<u32> {
    let word = function.attribute(key)?.split(',').nth(position)?;
    word.trim().parse().ok().filter(|&number| number > 0)
}

/// The most work-items in a workgroup. Like LLVM, this ignores a request that makes no sense.
pub(super) fn workgroup_size(function: &MachineFunction) -> u32 {
    let [least, most] = [0, 1].map(|at| number(function, "amdgpu-flat-work-group-size", at));
    let is_valid = |most: &u32| least.is_some_and(|least| least <= *most) && *most <= MAX_WORKGROUP;
    most.filter(is_valid).unwrap_or(MAX_WORKGROUP)
}

pub(super) struct Limits {
    /// The VGPRs of one SIMD, and the step in which a wave gets them.
    total: u32,
    step: u32,
    /// The most VGPRs that one wave can have, with its whole workgroup running.
    ceiling: u32,
    /// The most SGPRs that the function's author allows.
    scalar_ceiling: u32,
    /// The most waves that would run on a SIMD if registers were no object.
    waves: u32,
    /// How many waves of one workgroup share a SIMD, and so start together.
    together: u32,
    /// Where AGPRs come out of the same file: how many the function has asked LLVM to keep for them.
    shared_accumulators: Option<u32>,
    has_accumulators: bool,
    is_rdna: bool,
    is_called: bool,
}

impl Limits {
    pub fn new(target: &Amdgpu, function: &MachineFunction) -> Self {
        let (lanes, per_lane) = if target.wave32 { (32, 2) } else { (64, 1) };
        let (total, step, most) = match () {
            () if target.has("gfx90a-insts") => (512, 8, 8),
            () if !target.gfx10 => (256, 4, 10),
            () if target.has("allocate1_5xvgprs") || target.has("1536-physical-vgprs") => {
                (768 * per_lane, 12 * per_lane, 16)
            }
            () if target.has("gfx10-3-insts") => (512 * per_lane, 8 * per_lane, 16),
            () => (512 * per_lane, 4 * per_lane, 20),
        };
        let local_bytes = match () {
            () if target.gfx10 => 128 << 10,
            () if target.has("gfx950-insts") => 160 << 10,
            () => 64 << 10,
        };
        let number = |key: &str, position: usize| number(function, key, position);
        let group = workgroup_size(function).div_ceil(lanes);
        let used = number("amdgpu-lds-size", 0).or(number("ldsSize", 0));
        let by_memory = used.map(|bytes| ((local_bytes / bytes).max(1) * group).div_ceil(SIMDS));
        let least =
            group.div_ceil(SIMDS).max(number("amdgpu-waves-per-eu", 0).unwrap_or(1)).min(most);
        let waves =
            by_memory.into_iter().chain(number("amdgpu-waves-per-eu", 1)).fold(most, u32::min);
        let addressable = if target.has("gfx90a-insts") { 512 } else { 256 };
        let returns = [name!("SI_RETURN"), name!("SI_TCRETURN")];
        let mut ends = function.blocks().filter_map(|block| function.instrs(block).last());
        // Where there are AGPRs in the same file, LLVM allows as many of them again.
        let allowed =
            number("amdgpu-num-vgpr", 0).map(|count| count.saturating_mul(addressable / NAMED));
        let ceiling =
            (total / least / step * step).min(addressable).min(allowed.unwrap_or(u32::MAX));
        let asked = function.attribute("amdgpu-agpr-alloc").and_then(|text| text.split(',').next());
        let kept = asked.and_then(|word| word.parse().ok()).unwrap_or(ceiling / 2);
        Self {
            total,
            step,
            ceiling,
            scalar_ceiling: number("amdgpu-num-sgpr", 0)
                .map_or(u32::MAX, |count| count.saturating_sub(RESERVED_SGPRS)),
            shared_accumulators: target.gfx90a.then_some(kept),
            waves,
            // The largest size is only the default, and says nothing.
            together: if group * lanes < MAX_WORKGROUP { group.div_ceil(SIMDS) } else { 1 },
            has_accumulators: target.has_accumulators,
            is_rdna: target.gfx10,
            is_called: ends.any(|instr| returns.contains(&instr.opcode)),
        }
    }

    pub fn vector_budget(&self, needed: u32) -> u32 {
        if !self.is_called {
            return self.allotted(needed);
        }
        let skipped = needed.saturating_sub(UNSAVED).next_multiple_of(STRIPE);
        let is_unsaved = |&number: &u32| number < UNSAVED || (number - UNSAVED) / STRIPE % 2 == 1;
        (0..self.allotted(needed + skipped)).filter(is_unsaved).count() as u32
    }

    pub fn scalar_budget(&self, needed: u32) -> u32 {
        let fits = SCALAR_STEPS.iter().find(|step| needed + RESERVED_SGPRS <= step.0);
        self.scalars(fits.map_or(0, |step| step.1).min(self.waves))
    }

    /// The most SGPRs with which so many waves run.
    fn scalars(&self, waves: u32) -> u32 {
        let step = SCALAR_STEPS.iter().rfind(|step| step.1 >= waves).unwrap_or(&SCALAR_STEPS[0]);
        let most = if self.is_rdna { RDNA_SGPRS } else { step.0 - RESERVED_SGPRS };
        most.min(self.scalar_ceiling)
    }

    /// The same of the per-lane registers.
    fn vectors(&self, waves: u32) -> u32 {
        (self.total / waves / self.step * self.step).min(self.ceiling)
    }

    /// For a kernel that needs so many accumulators.
    pub fn occupancies(&self, needed: u32) -> Vec<Occupancy> {
        let mut all: Vec<Occupancy> = Vec::new();
        let together = self.together.min(self.waves);
        for waves in (1..=self.waves / together).rev().map(|groups| groups * together) {
            let budget = self.vectors(waves);
            let vectors = match self.shared_accumulators {
                Some(kept) => budget.saturating_sub(needed).min(self.ceiling.saturating_sub(kept)),
                None => budget,
            };
            let vectors = vectors.min(NAMED);
            let left = if self.shared_accumulators.is_some() { budget - vectors } else { budget };
            let accumulators = if self.has_accumulators { left.min(NAMED) } else { 0 };
            if accumulators < needed && waves > together {
                continue;
            }
            let scalars = self.scalars(waves);
            if all
                .last()
                .is_none_or(|last| last.vectors < vectors || last.accumulators < accumulators)
            {
                all.push(Occupancy { waves, together, vectors, accumulators, scalars });
            }
        }
        all
    }

    /// The most VGPRs with which as many waves run as with `needed`.
    fn allotted(&self, needed: u32) -> u32 {
        let waves = (self.total / needed.max(1).next_multiple_of(self.step)).clamp(1, self.waves);
        self.vectors(waves)
    }
}
