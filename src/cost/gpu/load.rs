//! The time of a whole kernel, from that of one wave.
//!
//! The waves of a SIMD take turns at its busiest unit, and spend the rest of their time apart. That
//! is the machine-repair queue, in which Erlang's loss formula gives the unit's idle share.
//! However many there are, they end no faster than the chip's bandwidth brings their data.

use super::Work;
use crate::machine::{Chip, Occupancy, Unit};

/// The work-items of the launch that is timed: a 512 by 512 grid. It fills the chip a few times
/// over, so both the latency of the first wave and the rate of the later ones count.
const LAUNCHED: f64 = 512.0 * 512.0;

/// What one wave asks of its SIMD over one run of a kernel, in cycles.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Load {
    /// From start to end, if it is alone.
    pub latency: f64,
    busy: [f64; Unit::ALL.len()],
    bytes: f64,
    has_fence: bool,
}

impl Load {
    /// Adds to the units' work an instruction that runs so often. The latency is the caller's to add.
    pub fn add(&mut self, work: Work, often: f64) {
        self.busy[work.unit as usize] += f64::from(work.busy) * often;
        self.has_fence |= work.is_fence;
        self.bytes += f64::from(work.bytes) * often;
        if matches!(work.unit, Unit::Matrix | Unit::Transcendental) {
            self.busy[Unit::Vector as usize] += f64::from(work.issue) * often;
        }
    }

    pub fn busy(&self, unit: Unit) -> f64 {
        self.busy[unit as usize]
    }

    /// The same work, if the busiest unit never stood idle.
    pub fn without_waits(self) -> Self {
        Self { latency: self.busy(self.busiest()), ..self }
    }

    fn busiest(&self) -> Unit {
        let units = Unit::ALL.into_iter().rev();
        units.max_by(|&a, &b| self.busy(a).total_cmp(&self.busy(b))).unwrap_or_default()
    }

    /// The cycles from the end of one wave to the end of the next, while so many run at once.
    fn interval(&self, waves: u32) -> f64 {
        let busy = self.busy(self.busiest()).max(1.0);
        let away = (self.latency - busy).max(0.0) / busy;
        let mut idle = 1.0;
        for count in 1..=waves.max(1) {
            idle = away * idle / (f64::from(count) + away * idle);
        }
        busy / (1.0 - idle)
    }

    /// The cycles in which one SIMD's share of the bandwidth moves one wave's data.
    fn transfer(&self, chip: &Chip) -> f64 {
        self.bytes / f64::from(chip.bandwidth.max(1))
    }

    /// The cycles of a launch, for each of the waves that a SIMD runs in it.
    pub fn time(&self, chip: &Chip, waves: u32) -> f64 {
        self.launch(chip, self.interval(waves))
    }

    /// The same where it is known which waves are of one workgroup. Barriers keep those in step, so they
    /// wait at the same time, and queue as one.
    pub fn time_at(&self, chip: &Chip, occupancy: &Occupancy) -> f64 {
        let together = if self.has_fence { occupancy.together } else { 1 };
        let size = f64::from(together);
        let group = Self {
            latency: self.latency + (size - 1.0) * self.busy(self.busiest()),
            busy: self.busy.map(|cycles| cycles * size),
            ..*self
        };
        self.launch(chip, group.interval(occupancy.waves / together) / size)
    }

    fn launch(&self, chip: &Chip, interval: f64) -> f64 {
        let launched = (LAUNCHED / f64::from(chip.lanes * chip.simds)).max(1.0);
        (self.latency + (launched - 1.0) * interval.max(self.transfer(chip))) / launched
    }

    /// What most of that time goes to.
    pub fn bound(&self, chip: &Chip, waves: u32) -> &'static str {
        let unit = self.busiest();
        let (cycles, name) = if self.transfer(chip) > self.busy(unit) {
            (self.transfer(chip), "bandwidth")
        } else {
            (self.busy(unit), unit.name())
        };
        if 2.0 * cycles >= self.time(chip, waves) { name } else { "waits" }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn more_waves_hide_waits_until_a_unit_is_full() {
        let mut load = Load { latency: 1000.0, ..Load::default() };
        load.add(Work { unit: Unit::Local, busy: 25, ..Work::default() }, 4.0);
        let intervals = [1, 2, 8, 64].map(|waves| load.interval(waves).round());
        assert_eq!(intervals, [1000.0, 505.0, 141.0, 100.0]);
        let chip = Chip { lanes: 32, simds: 64, ..Chip::default() };
        assert_eq!([1, 16].map(|waves| load.bound(&chip, waves)), ["waits", "LDS"]);
    }

    #[test]
    fn no_number_of_waves_beats_the_bandwidth() {
        let chip = Chip { lanes: 32, simds: 64, bandwidth: 4, ..Chip::default() };
        let mut load = Load { latency: 400.0, ..Load::default() };
        load.add(Work { unit: Unit::Memory, busy: 10, bytes: 1600, ..Work::default() }, 1.0);
        assert_eq!([2, 16].map(|waves| load.time(&chip, waves)), [400.0; 2]);
        assert_eq!(load.bound(&chip, 16), "bandwidth");
    }
}
