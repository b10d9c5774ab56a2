//! How long one wave takes over a trace, if each block is scheduled well.
//!
//! The order within blocks is not settled yet, so this times whole batches: each is issued at the start
//! of its window, or when its addresses are known, and is waited for by its first reader.

use super::plan::Move;
use super::trace::Trace;
use crate::cost::gpu::Work;
use crate::machine::{Chip, Unit};

/// The scalar instructions of a branch around some loads.
pub(super) const GUARD_SLOTS: u32 = 4;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Event {
    Issue(usize),
    Wait(usize),
    /// A fence that waits for all loads.
    Drain,
}

pub(super) struct Timeline<'t> {
    trace: &'t Trace<'t>,
    chip: &'t Chip,
    /// By their points.
    events: Vec<(usize, Event)>,
    /// For each batch, from its first load's issue until its last result.
    latencies: Vec<f64>,
}

/// The cycles of one run of the trace.
pub(super) struct Cycles {
    pub total: f64,
    /// Spent in waiting for each batch, and at fences.
    pub waits: Vec<f64>,
    pub drains: f64,
}

impl<'t> Timeline<'t> {
    pub fn new(trace: &'t Trace<'t>, chip: &'t Chip) -> Self {
        let mut events = Vec::new();
        let mut latencies = Vec::new();
        for (number, batch) in trace.batches.iter().enumerate() {
            events.push((batch.window, Event::Issue(number)));
            events.extend(batch.readers.first().map(|&reader| (reader, Event::Wait(number))));
            let works = batch.loads.iter().map(|&load| trace.points[load].work);
            let latency = works.map(|work| work.latency).max().unwrap_or(0);
            latencies.push(f64::from(latency));
        }
        let fences = trace.effects.iter().filter(|&&point| trace.points[point].work.is_fence);
        events.extend(fences.filter(|_| chip.fences_memory).map(|&point| (point, Event::Drain)));
        events.sort_unstable();
        Self { trace, chip, events, latencies }
    }

    pub fn latency(&self, batch: usize) -> f64 {
        self.latencies[batch]
    }

    /// `moves` are in the order of their sites.
    pub fn cycles(&self, moves: &[Move]) -> Cycles {
        let mut carried = vec![0.0; self.latencies.len()];
        let first = self.run(moves, &mut carried);
        if moves.iter().any(|each| each.candidate.entry.is_some()) {
            self.run(moves, &mut carried)
        } else {
            first
        }
    }

    /// `carried` says when the loads arrive that the trip before has issued, and is brought up to date.
    fn run(&self, moves: &[Move], carried: &mut [f64]) -> Cycles {
        let trace = self.trace;
        let mut arrivals = carried.to_vec();
        let mut is_moved = vec![false; arrivals.len()];
        moves.iter().for_each(|each| is_moved[each.candidate.batch] = true);
        let mut cycles = Cycles { total: 0.0, waits: vec![0.0; arrivals.len()], drains: 0.0 };
        let mut in_flight = arrivals.iter().copied().fold(0.0, f64::max);
        // The cycles beyond those of issuing the trace's own instructions.
        let mut lost = 0.0;
        let start = |point: usize| trace.points.get(point).map_or(trace.issuing, |it| it.start);
        let mut pending = moves.iter().enumerate().peekable();
        let end = (trace.points.len(), None);
        for (point, event) in self.events.iter().map(|it| (it.0, Some(it.1))).chain([end]) {
            while let Some((index, each)) = pending.next_if(|it| it.1.site.point <= point) {
                if each.needs_own_guard(&moves[..index]) {
                    lost += f64::from(Work::scalar(self.chip, GUARD_SLOTS).issue);
                }
                lost += f64::from(each.repeated);
                let batch = each.candidate.batch;
                let now = start(each.site.point) + lost;
                let arrival = if each.candidate.entry.is_some() {
                    carried[batch] = now + self.latencies[batch];
                    carried[batch]
                } else {
                    arrivals[batch] = self.arrival(batch, now, &arrivals);
                    arrivals[batch]
                };
                in_flight = in_flight.max(arrival);
                if each.candidate.guard.is_some() {
                    self.delay_older(&mut arrivals, now, arrival);
                }
            }
            let now = start(point) + lost;
            match event {
                Some(Event::Issue(batch)) if !is_moved[batch] => {
                    arrivals[batch] = self.arrival(batch, now, &arrivals);
                    if trace.batches[batch].unit == Unit::Memory {
                        in_flight = in_flight.max(arrivals[batch]);
                    }
                }
                Some(Event::Wait(batch)) => {
                    let issued = trace.points[trace.batches[batch].loads[0]].share;
                    let share = issued.min(trace.points[point].share);
                    cycles.waits[batch] = share * (arrivals[batch] - now).max(0.0);
                    lost += cycles.waits[batch];
                }
                Some(Event::Drain) => {
                    let wait = trace.points[point].share * (in_flight - now).max(0.0);
                    cycles.drains += wait;
                    lost += wait;
                }
                Some(Event::Issue(_)) | None => {}
            }
        }
        cycles.total = trace.issuing + lost;
        // A value that comes while the old one is still needed is copied at the trip's end.
        for each in moves.iter().filter(|each| each.needs_copy(trace)) {
            let batch = each.candidate.batch;
            let wait = (carried[batch] - cycles.total).max(0.0);
            cycles.waits[batch] += wait;
            cycles.total += wait + f64::from(Work::vector(self.chip, each.words as u32).issue);
        }
        carried.iter_mut().for_each(|arrival| *arrival = (*arrival - cycles.total).max(0.0));
        cycles
    }

    /// LLVM cannot count on loads that a branch may skip, so a wait for an older load is one for them too.
    fn delay_older(&self, arrivals: &mut [f64], now: f64, until: f64) {
        for (arrival, batch) in arrivals.iter_mut().zip(&self.trace.batches) {
            if batch.unit == Unit::Memory && *arrival > now {
                *arrival = arrival.max(until);
            }
        }
    }

    fn arrival(&self, batch: usize, now: f64, arrivals: &[f64]) -> f64 {
        let addressed = self.trace.batches[batch].parent.map_or(0.0, |parent| arrivals[parent]);
        now.max(addressed) + self.latencies[batch]
    }
}
