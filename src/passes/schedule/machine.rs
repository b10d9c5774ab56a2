//! A machine that runs a block, and counts its cycles.
//!
//! Instructions are dispatched in order, as the issue width, the units and the hazards allow. On an
//! in-order CPU, one that waits for an operand holds up all the rest. Otherwise it waits alone.

use smallvec::SmallVec;

use super::block::{Block, Input, Op};
use crate::machine::{Relation, Timing};

/// A loop runs this many trips to settle, and as many again to be timed.
const TRIPS: u32 = 2;

/// The instruction that a value comes from, through any copies and PHIs.
#[derive(Clone, Copy)]
struct Producer<'m> {
    issued: u32,
    timing: &'m Timing,
    hazard_sets: u32,
    /// Set once the value has passed through something that has only one result.
    result: Option<usize>,
}

impl Producer<'_> {
    fn ready(&self) -> u32 {
        self.issued + self.timing.latency(self.result.unwrap_or(0))
    }
}

pub(super) struct Machine<'b, 'm> {
    block: &'b Block<'m>,
    cycle: u32,
    /// The latest cycle in which anything issued.
    latest: u32,
    /// How much of this cycle's issue width is taken.
    slots: u32,
    /// For each kind of unit, when each one is next free.
    units: Vec<SmallVec<[u32; 2]>>,
    /// The hazard sets of the last instruction that has any, and how many have issued since.
    previous: (u32, u32),
    producers: Vec<Option<Producer<'m>>>,
}

impl<'b, 'm> Machine<'b, 'm> {
    pub fn new(block: &'b Block<'m>) -> Self {
        Self {
            block,
            cycle: 0,
            latest: 0,
            slots: 0,
            units: block.model.units.iter().map(|&count| (0..count).map(|_| 0).collect()).collect(),
            previous: (0, 0),
            producers: vec![None; block.ops.len()],
        }
    }

    /// The cycles that the block takes in this order: until its last result is ready, or for a loop
    /// from the start of one trip to the next, which takes in its recurrences.
    pub fn cycles(block: &'b Block<'m>, order: &[usize]) -> f64 {
        let mut machine = Self::new(block);
        if !block.repeats {
            order.iter().for_each(|&position| machine.issue(position));
            let results = machine.producers.iter().flatten().map(Producer::ready);
            return results.fold(machine.latest, u32::max).into();
        }
        let [settled, end] = [(); 2].map(|()| {
            (0..TRIPS).for_each(|_| machine.run_trip(order));
            machine.latest
        });
        f64::from(end - settled) / f64::from(TRIPS)
    }

    /// Runs the block once, and hands its PHIs their next values.
    pub fn run_trip(&mut self, order: &[usize]) {
        order.iter().for_each(|&position| self.issue(position));
        let phis = self.block.ops.iter().enumerate();
        let next: SmallVec<[_; 8]> =
            phis.filter_map(|(position, op)| Some((position, self.source(&op.carried?)))).collect();
        next.into_iter().for_each(|(position, source)| self.producers[position] = source);
    }

    fn source(&self, input: &Input) -> Option<Producer<'m>> {
        let producer = self.producers[input.from]?;
        Some(Producer { result: producer.result.or(Some(input.result)), ..producer })
    }

    fn stall(&self, first: u32, second: &Op, applies: impl Fn(Relation) -> bool) -> u32 {
        if first == 0 || second.hazard_sets == 0 {
            return 0;
        }
        let hazards = self.block.subtarget.target.hazards().iter().filter(|hazard| {
            hazard.first & first != 0
                && hazard.second & second.hazard_sets != 0
                && applies(hazard.relation)
        });
        hazards.map(|hazard| hazard.cycles).max().unwrap_or(0)
    }

    /// The first cycle with room for an instruction, whatever its operands.
    fn room(&self, timing: &Timing) -> u32 {
        let is_full = self.slots + timing.micro_ops > self.block.model.issue_width;
        let next = self.cycle + u32::from(self.slots > 0 && (is_full || timing.begins_group));
        let free = timing.units.iter().filter_map(|&(kind, _)| self.units[kind].iter().min());
        free.copied().fold(next, u32::max)
    }

    /// The cycle in which the operation would issue if it came next.
    pub fn earliest(&self, position: usize) -> u32 {
        let op = &self.block.ops[position];
        op.timing.map_or(self.cycle, |timing| self.times(op, timing).1)
    }

    /// When the instruction would be dispatched, and when it would issue.
    fn times(&self, op: &Op, timing: &Timing) -> (u32, u32) {
        let ready = op.inputs.iter().filter_map(|input| {
            let producer = self.source(input)?;
            let latency =
                producer.timing.latency_to(producer.result.unwrap_or(0), timing, input.operand);
            let applies = |relation| {
                relation == Relation::Reads || relation == Relation::Updates && input.is_tied
            };
            let copy = u32::from(op.needs_copy && input.is_tied);
            Some(producer.issued + latency + copy + self.stall(producer.hazard_sets, op, applies))
        });
        let (previous, since) = self.previous;
        let follows = |relation| relation == Relation::Follows && since < 2;
        let room = self.room(timing) + u32::from(op.needs_copy && op.hazard_sets != 0);
        let stall = self.stall(previous, op, follows);
        let issued = ready.fold(room, u32::max) + stall;
        (if self.block.model.is_out_of_order { room + stall } else { issued }, issued)
    }

    pub fn issue(&mut self, position: usize) {
        let op = &self.block.ops[position];
        let Some(timing) = op.timing else {
            if op.carried.is_none() {
                let sources = op.inputs.iter().filter_map(|input| self.source(input));
                self.producers[position] = sources.max_by_key(Producer::ready);
            }
            return;
        };
        let (dispatched, issued) = self.times(op, timing);
        self.latest = self.latest.max(issued);
        if dispatched > self.cycle {
            (self.cycle, self.slots) = (dispatched, 0);
        }
        let width = self.block.model.issue_width;
        self.slots +=
            if timing.ends_group { width.max(timing.micro_ops) } else { timing.micro_ops };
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
        self.previous = match op.hazard_sets {
            0 => (self.previous.0, self.previous.1 + 1),
            sets => (sets, 0),
        };
        self.producers[position] =
            Some(Producer { issued, timing, hazard_sets: op.hazard_sets, result: None });
    }
}
