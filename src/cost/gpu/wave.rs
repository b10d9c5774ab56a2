//! The clock of one wave that has a SIMD to itself.
//!
//! A wave issues in order. It stops for a busy unit, and for a result that has not arrived. It
//! cannot wait for one access alone, but only for a counter of those in flight, so accesses of one
//! kind arrive in their order. Scalar loads do not, and a wait for one is a wait for all.

use super::Work;
use crate::machine::{Chip, Unit};

/// When a result can be read.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Arrival {
    pub from: Unit,
    pub time: u32,
}

#[derive(Clone, Copy, Debug, Default)]
struct UnitState {
    free: u32,
    /// When the last counted access arrives.
    last: u32,
    /// Those that arrive by this time have been waited for.
    awaited: u32,
}

#[derive(Clone, Debug)]
pub(crate) struct Wave<'a> {
    chip: &'a Chip,
    /// When the next instruction can issue.
    pub now: u32,
    units: [UnitState; Unit::ALL.len()],
}

impl<'a> Wave<'a> {
    pub fn new(chip: &'a Chip) -> Self {
        Self { chip, now: 0, units: Default::default() }
    }

    fn unit(&self, unit: Unit) -> &UnitState {
        &self.units[unit as usize]
    }

    /// Whether a wait for this result must be a wait for every access on its counter.
    fn drains(&self, result: Arrival) -> bool {
        let scalar = self.unit(Unit::ScalarMemory);
        let is_on_counter = result.from == Unit::ScalarMemory
            || result.from == Unit::Local && self.chip.shares_counter;
        is_on_counter
            && result.time > self.unit(result.from).awaited
            && scalar.last > scalar.awaited
    }

    /// The earliest time at which the wave can have read the result.
    pub fn readable(&self, result: Arrival) -> u32 {
        if !self.drains(result) {
            return result.time;
        }
        let local = if self.chip.shares_counter { self.unit(Unit::Local).last } else { 0 };
        self.unit(Unit::ScalarMemory).last.max(local)
    }

    pub fn wait_for(&mut self, result: Arrival) {
        if self.drains(result) {
            self.drain(Unit::ScalarMemory);
            if self.chip.shares_counter {
                self.drain(Unit::Local);
            }
        }
        let unit = &mut self.units[result.from as usize];
        unit.awaited = unit.awaited.max(result.time);
        self.now = self.now.max(result.time);
    }

    /// Waits for all of a unit's counted accesses.
    fn drain(&mut self, unit: Unit) {
        let unit = &mut self.units[unit as usize];
        unit.awaited = unit.last;
        self.now = self.now.max(unit.last);
    }

    /// The earliest time at which it could issue, if its operands were there.
    pub fn start(&self, work: Work) -> u32 {
        let ready = if work.is_fence {
            let memory = if self.chip.fences_memory { self.unit(Unit::Memory).last } else { 0 };
            self.unit(Unit::Local).last.max(memory)
        } else if work.unit.is_queued() {
            0
        } else {
            self.unit(work.unit).free
        };
        self.now.max(ready)
    }

    /// Issues an instruction whose operands have been waited for.
    pub fn issue(&mut self, work: Work) -> Arrival {
        self.now = self.start(work);
        let unit = &mut self.units[work.unit as usize];
        let start = self.now.max(unit.free);
        unit.free = start + work.busy;
        let mut time = start + work.latency;
        if work.is_counted {
            time = time.max(unit.last);
            unit.last = time;
        }
        self.now += work.issue;
        Arrival { from: work.unit, time }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn access(unit: Unit, latency: u32) -> Work {
        Work { unit, issue: 1, busy: 10, latency, is_counted: true, ..Work::default() }
    }

    #[test]
    fn loads_in_flight_overlap_and_arrive_in_order() {
        let chip = Chip::default();
        let mut wave = Wave::new(&chip);
        let arrivals = [500, 500, 100].map(|latency| wave.issue(access(Unit::Memory, latency)));
        assert_eq!((wave.now, arrivals.map(|each| each.time)), (3, [500, 510, 510]));
        wave.wait_for(arrivals[0]);
        assert_eq!(wave.now, 500);
    }

    #[test]
    fn a_scalar_load_delays_a_local_one_only_on_a_shared_counter() {
        for (shares_counter, expected) in [(true, 201), (false, 50)] {
            let chip = Chip { shares_counter, ..Chip::default() };
            let mut wave = Wave::new(&chip);
            let local = wave.issue(access(Unit::Local, 50));
            wave.issue(access(Unit::ScalarMemory, 200));
            assert_eq!(wave.readable(local), expected);
            wave.wait_for(local);
            assert_eq!(wave.now, expected);
        }
    }

    #[test]
    fn a_fence_waits_for_what_the_chip_says() {
        for (fences_memory, expected) in [(true, 500), (false, 51)] {
            let chip = Chip { fences_memory, ..Chip::default() };
            let mut wave = Wave::new(&chip);
            wave.issue(access(Unit::Memory, 500));
            wave.issue(access(Unit::Local, 50));
            assert_eq!(wave.start(Work { is_fence: true, ..Work::default() }), expected);
        }
    }
}
