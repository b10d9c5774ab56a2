//! Times the path that a wave takes, with the [model](crate::cost::gpu). It has no part in any verdict.

use std::collections::VecDeque;

use smallvec::SmallVec;

use super::counters::{self, QUEUES, Queue, Wait};
use super::registers::{HALVES, Register};
use crate::cost::gpu::{Arrival, Wave, Work};
use crate::machine::{Chip, OpcodeInfo, Subtarget, Traits};
use crate::mir::{Instr, Operand, Reg};

/// What one instruction means to the clock.
#[derive(Default)]
pub(super) struct Timing {
    work: Work,
    wait: Option<Wait>,
    queues: &'static [Queue],
    /// The first word of each register.
    reads: SmallVec<[u16; 4]>,
    writes: SmallVec<[u16; 2]>,
}

impl Timing {
    pub fn new(subtarget: &Subtarget, instr: &Instr, info: Option<&OpcodeInfo>) -> Self {
        let Some(chip) = subtarget.target.lanes().map(|lanes| lanes.chip()) else {
            return Self::default();
        };
        if instr.opcode.as_str() == "BUNDLE"
            || info.is_some_and(|it| it.traits.contains(Traits::META))
        {
            return Self::default();
        }
        let first = match instr.operands.first() {
            Some(&Operand::Imm(first)) => Some(first),
            _ => None,
        };
        let features = &subtarget.features;
        let mut timing = Self {
            // In final code every wait is spelt out.
            work: Work { is_fence: false, ..Work::of(chip, info, first) },
            wait: counters::wait(instr, features),
            queues: info.map_or(&[], |info| counters::queues(info, features)),
            ..Self::default()
        };
        for operand in instr.regs().filter(|operand| !operand.is_implicit()) {
            let Reg::Physical(name) = operand.reg else { continue };
            let word = Register::parse(name.as_str()).map(|it| (it.halves().start / 2) as u16);
            if !operand.is_def() {
                timing.reads.extend(word);
            } else if !timing.work.unit.is_queued() {
                timing.writes.extend(word);
            }
        }
        timing
    }
}

/// The time of one wave, as if it had its SIMD to itself.
pub(super) struct Clock<'a> {
    chip: &'a Chip,
    wave: Wave<'a>,
    in_flight: [VecDeque<Arrival>; QUEUES.len()],
    /// By word.
    results: Vec<Arrival>,
}

impl<'a> Clock<'a> {
    pub fn new(chip: &'a Chip) -> Self {
        let results = vec![Arrival::default(); HALVES / 2];
        Self { chip, wave: Wave::new(chip), in_flight: Default::default(), results }
    }

    /// Returns the cycles that the instruction takes, with its waits.
    pub fn issue(&mut self, timing: &Timing) -> u64 {
        // A wave that runs this long has left its last results far behind.
        if self.wave.now > u32::MAX / 2 {
            *self = Self::new(self.chip);
        }
        let start = self.wave.now;
        for (in_flight, left) in self.in_flight.iter_mut().zip(timing.wait.into_iter().flatten()) {
            let done = left.map_or(0, |left| in_flight.len().saturating_sub(left.into()));
            in_flight.drain(..done).for_each(|arrival| self.wave.wait_for(arrival));
        }
        timing.reads.iter().for_each(|&word| self.wave.wait_for(self.results[usize::from(word)]));
        let arrival = self.wave.issue(timing.work);
        timing.writes.iter().for_each(|&word| self.results[usize::from(word)] = arrival);
        timing.queues.iter().for_each(|&queue| self.in_flight[queue as usize].push_back(arrival));
        u64::from(self.wave.now - start)
    }

    /// The same for a branch that is taken, once it has issued.
    pub fn jump(&mut self) -> u64 {
        self.wave.now += self.chip.branch;
        self.chip.branch.into()
    }
}
