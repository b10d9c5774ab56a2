//! What one instruction asks of a GPU.

use crate::machine::{Chip, Issue, OpcodeInfo, Traits, Unit, View};
use crate::mir::{Instr, Object};

/// The most that one instruction can idle beyond its own slot.
const MAX_IDLE: i64 = 15;
/// A unit that moves data takes this long over even the narrowest access, as if each lane had a word.
const LEAST_BYTES: u32 = 4;

/// The issue slots of an instruction in final code. `first` is its first operand, if that is a number.
pub(crate) fn issue_slots(info: Option<&OpcodeInfo>, first: Option<i64>) -> u32 {
    match info.map(|info| (info.issue, info.traits)) {
        Some((_, traits)) if traits.contains(Traits::META) => 0,
        Some((Some(issue), _)) if issue.idles => 1 + first.unwrap_or(0).clamp(0, MAX_IDLE) as u32,
        Some((Some(issue), _)) => issue.slots as u32,
        _ => 1,
    }
}

/// All times are in cycles.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Work {
    pub unit: Unit,
    /// Until the wave can issue its next instruction.
    pub issue: u32,
    /// Until the unit can take its next.
    pub busy: u32,
    /// From the unit's start until the result can be read.
    pub latency: u32,
    /// What it moves beyond the first cache, for the whole wave.
    pub bytes: u32,
    /// Whether a counter follows it, so that waits for later accesses include it.
    pub is_counted: bool,
    /// Whether it first waits for the accesses that other waves of the workgroup could see.
    pub is_fence: bool,
}

impl Work {
    /// Of an opcode, with its first operand if that is a number. What is not known counts as a move.
    pub fn of(chip: &Chip, info: Option<&OpcodeInfo>, first: Option<i64>) -> Self {
        let slots = issue_slots(info, first);
        let Some(info) = info else { return Self::vector(chip, slots) };
        let mut work = match info.issue {
            Some(issue) => Self::issued(chip, issue, slots),
            None => Self::vector(chip, slots),
        };
        if info.traits.contains(Traits::FENCE) {
            // A barrier is an instruction. A fence only becomes the waits before one.
            let is_barrier = info.issue.is_some_and(|issue| issue.is_barrier);
            let issue = if is_barrier { chip.barrier } else { 0 };
            work = Self { unit: Unit::Scalar, issue, is_fence: !is_barrier, ..Self::default() };
        }
        let is_store = info.defs == 0 && !info.traits.contains(Traits::LOAD);
        if work.unit == Unit::Memory && is_store {
            work.is_counted = chip.counts_stores;
        }
        work
    }

    /// The same before registers are allocated. A global variable, which all waves read, is in the first cache.
    pub fn of_instr(chip: &Chip, view: &View, instr: &Instr) -> Self {
        let work = Self::of(chip, view.info(instr), None);
        let object = instr.plain_access().and_then(|access| access.object);
        if work.unit == Unit::Memory && matches!(object, Some(Object::Global(_))) {
            return Self { latency: work.busy + chip.cached_latency, bytes: 0, ..work };
        }
        work
    }

    /// Of so many slots of the vector unit.
    pub fn vector(chip: &Chip, slots: u32) -> Self {
        let busy = slots * chip.vector_slot;
        let latency = if slots == 0 { 0 } else { busy + chip.vector_delay };
        Self { unit: Unit::Vector, issue: busy, busy, latency, ..Self::default() }
    }

    /// Of so many slots of the scalar unit.
    pub fn scalar(chip: &Chip, slots: u32) -> Self {
        let busy = slots * chip.scalar_slot;
        let latency = busy + chip.scalar_delay;
        Self { unit: Unit::Scalar, issue: busy, busy, latency, ..Self::default() }
    }

    /// Of an access that moves so many bytes for each lane, through a unit that queues its work.
    pub fn access(chip: &Chip, unit: Unit, bytes: u32) -> Self {
        let moved = bytes.max(LEAST_BYTES) * chip.lanes;
        let (busy, latency) = match unit {
            Unit::ScalarMemory => (chip.scalar_slot, chip.scalar_latency),
            Unit::Local => (moved.div_ceil(chip.local_rate), chip.local_latency),
            _ => (moved.div_ceil(chip.memory_rate), chip.memory_latency),
        };
        let issue = chip.scalar_slot;
        let bytes = if unit == Unit::Memory { bytes * chip.lanes } else { 0 };
        Self {
            unit,
            issue,
            busy,
            latency: busy + latency,
            bytes,
            is_counted: true,
            is_fence: false,
        }
    }

    fn issued(chip: &Chip, Issue { unit, bytes, .. }: Issue, slots: u32) -> Self {
        match unit {
            Unit::Vector => Self::vector(chip, slots),
            Unit::Matrix | Unit::Transcendental => {
                Self { unit, issue: chip.vector_slot, ..Self::vector(chip, slots) }
            }
            Unit::Scalar => Self::scalar(chip, slots),
            Unit::ScalarMemory | Unit::Local | Unit::Memory => {
                Self::access(chip, unit, bytes.into())
            }
        }
    }
}
