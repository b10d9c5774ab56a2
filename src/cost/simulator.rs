//! Counts the cycles that instructions take on a CPU's machine model.
//!
//! Instructions are dispatched in order, as the issue width, the units and the hazards allow. On an
//! in-order CPU, one that waits for an operand holds up all the rest. Otherwise it waits
//! alone.

use smallvec::SmallVec;

use crate::machine::{Hazard, Model, Relation, Scheduling, Timing};

/// Whether, on an in-order CPU, a short instruction waits so as not to finish before a long one.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum WriteBack {
    /// As llvm-mca has it, which also knows none of the hazards.
    InOrder,
    /// As where the floating-point unit runs beside the integer one.
    AnyOrder,
}

/// An instruction that is about to issue.
#[derive(Clone, Copy)]
pub(crate) struct Issuing<'m> {
    pub timing: &'m Timing,
    pub hazard_sets: u32,
    /// How many registers it writes.
    pub results: usize,
    /// Whether an operand that it overwrites is still needed, and so must be copied first.
    pub needs_copy: bool,
}

/// One result of an instruction that has issued.
#[derive(Clone, Copy)]
pub(crate) struct Producer<'m> {
    issued: u32,
    timing: &'m Timing,
    hazard_sets: u32,
    pub result: usize,
}

impl Producer<'_> {
    pub fn ready(&self) -> u32 {
        self.issued + self.timing.latency(self.result)
    }
}

/// An operand that an instruction in flight produces.
#[derive(Clone, Copy)]
pub(crate) struct Read<'m> {
    pub producer: Producer<'m>,
    /// The position among the reader's operands.
    pub operand: usize,
    pub is_tied: bool,
}

pub(crate) struct Simulator<'m> {
    model: &'m Model,
    hazards: &'m [Hazard],
    write_back: WriteBack,
    /// The cycle in which the next instruction may be dispatched.
    cycle: u32,
    /// How much of that cycle's issue width is taken.
    slots: u32,
    /// The latest cycle in which anything issued.
    latest: u32,
    /// Nothing may finish before this cycle.
    written_back: u32,
    /// For each kind of unit, when each one is next free.
    units: Vec<SmallVec<[u32; 2]>>,
    /// The hazard sets of the last instruction that has any, and how many have issued since.
    previous: (u32, u32),
    /// For each hazard, the cycle until which it holds up its second instruction.
    blocked: SmallVec<[u32; 4]>,
}

impl Issuing<'_> {
    fn latencies(&self) -> impl Iterator<Item = u32> {
        (0..self.results.max(1)).map(|result| self.timing.latency(result))
    }
}

impl<'m> Simulator<'m> {
    pub fn new(scheduling: &'m dyn Scheduling, write_back: WriteBack) -> Self {
        let model = scheduling.model();
        // On a blocking CPU nothing can overtake, so the two ways are one.
        let write_back = if model.is_blocking() { WriteBack::AnyOrder } else { write_back };
        let hazards = if write_back == WriteBack::InOrder { &[] } else { scheduling.hazards() };
        let units = model.units.iter().map(|&count| (0..count).map(|_| 0).collect()).collect();
        Self {
            model,
            hazards,
            write_back,
            cycle: 0,
            slots: 0,
            latest: 0,
            written_back: 0,
            units,
            previous: (0, 0),
            blocked: hazards.iter().map(|_| 0).collect(),
        }
    }

    /// The cycle in which the next instruction may be dispatched.
    pub fn cycle(&self) -> u32 {
        self.cycle
    }

    /// The latest cycle in which anything issued.
    pub fn latest(&self) -> u32 {
        self.latest
    }

    /// The cycles that have passed, with the share of the last that is taken.
    pub fn elapsed(&self) -> f64 {
        let share = f64::from(self.slots) / f64::from(self.model.issue_width);
        (f64::from(self.cycle) + share).max(self.latest.into())
    }

    fn stall(&self, first: u32, second: u32, applies: impl Fn(Relation) -> bool) -> u32 {
        let hazards = self.hazards.iter().filter(|hazard| {
            hazard.first & first != 0 && hazard.second & second != 0 && applies(hazard.relation)
        });
        hazards.map(|hazard| hazard.cycles).max().unwrap_or(0)
    }

    /// The first cycle with room for an instruction, whatever its operands.
    fn room(&self, timing: &Timing) -> u32 {
        let is_full = self.slots + timing.micro_ops > self.model.issue_width;
        let next = self.cycle + u32::from(self.slots > 0 && (is_full || timing.begins_group));
        let free = timing.units.iter().filter_map(|&(kind, _)| self.units[kind].iter().min());
        free.copied().fold(next, u32::max)
    }

    /// When the instruction would be dispatched if it came next, and when it would issue.
    pub fn times(&self, next: Issuing, reads: impl Iterator<Item = Read<'m>>) -> (u32, u32) {
        let ready = reads.map(|Read { producer, operand, is_tied }| {
            let latency = producer.timing.latency_to(producer.result, next.timing, operand);
            let applies =
                |relation| relation == Relation::Reads || relation == Relation::Updates && is_tied;
            let stall = self.stall(producer.hazard_sets, next.hazard_sets, applies);
            producer.issued + latency + u32::from(next.needs_copy && is_tied) + stall
        });
        let (previous, since) = self.previous;
        let follows = |relation| relation == Relation::Follows && since < 2;
        let absent = if since == 0 { !previous } else { u32::MAX };
        let stall = self.stall(previous, next.hazard_sets, follows)
            + self.stall(absent, next.hazard_sets, |relation| relation == Relation::Lacks);
        let room = self.room(next.timing) + u32::from(next.needs_copy && next.hazard_sets != 0);
        let hazards = self.hazards.iter().zip(&self.blocked);
        let blocked =
            hazards.filter(|each| each.0.second & next.hazard_sets != 0).map(|each| *each.1);
        let issued = ready.chain(blocked).fold(room, u32::max) + stall;
        if self.model.is_out_of_order {
            return (room + stall, issued);
        }
        let in_order = self.written_back.saturating_sub(next.latencies().min().unwrap_or(0));
        (issued.max(in_order), issued.max(in_order))
    }

    /// Returns the instruction's first result.
    pub fn issue(
        &mut self,
        next: Issuing<'m>,
        reads: impl Iterator<Item = Read<'m>>,
    ) -> Producer<'m> {
        let ((dispatched, issued), timing) = (self.times(next, reads), next.timing);
        self.latest = self.latest.max(issued);
        if self.write_back == WriteBack::InOrder {
            self.written_back = issued + next.latencies().max().unwrap_or(0);
        }
        if dispatched > self.cycle {
            (self.cycle, self.slots) = (dispatched, 0);
        }
        let width = self.model.issue_width;
        self.slots = (self.slots + timing.micro_ops).max(if timing.ends_group { width } else { 0 });
        while self.slots > width {
            (self.cycle, self.slots) = (self.cycle + 1, self.slots - width);
        }
        for &(kind, cycles) in &timing.units {
            self.units[kind]
                .iter_mut()
                .min()
                .into_iter()
                .for_each(|free| *free = dispatched + cycles);
        }
        for (hazard, blocked) in self.hazards.iter().zip(&mut self.blocked) {
            if hazard.relation == Relation::Within && hazard.first & next.hazard_sets != 0 {
                *blocked = issued + hazard.cycles;
            }
        }
        self.previous = match next.hazard_sets {
            0 => (self.previous.0, self.previous.1 + 1),
            sets => (sets, 0),
        };
        Producer { issued, timing, hazard_sets: next.hazard_sets, result: 0 }
    }
}
