//! The weights, applied to one function.
//!
//! A *weight* is what something costs each time that it runs. A [`Cost`] is that times how often
//! its block runs, in fixed point so that sums are exact.

use super::Weights;
use crate::machine::{Arg, OpcodeInfo, Shape, Size, Subtarget, Unit, View};
use crate::mir::BlockId;
use crate::support::index::IndexVec;

pub(crate) type Cost = i64;

/// Costs are counted in this many parts of a weight.
const SCALE: f64 = 1024.0;
const MAX_FREQUENCY: f64 = 1e5;
/// Keeping a register alive for this many more instructions costs the whole `pressure` weight.
const LONG_LIVE_RANGE: f32 = 64.0;

/// A cost in the unit of the weights, for users to read.
pub(crate) fn in_weights(cost: Cost) -> f64 {
    cost as f64 / SCALE
}

pub(crate) struct Tariff<'a> {
    subtarget: &'a Subtarget,
    pub weights: &'a Weights,
    /// How often each block runs in one call of the function.
    pub frequencies: IndexVec<BlockId, f64>,
    /// What a weight of 1 costs in each block.
    units: IndexVec<BlockId, f64>,
    cycle_weight: f64,
    is_for_size: bool,
}

impl<'a> Tariff<'a> {
    pub fn new(view: &View<'a>, weights: &'a Weights) -> Self {
        let frequencies = view.loops.frequencies(&view.cfg);
        let (is_for_size, cold) = (view.is_for_size(), f64::from(weights.cold));
        let runs =
            |frequency: f64| if is_for_size { 1.0 } else { frequency.min(MAX_FREQUENCY - cold) };
        let unit = |&frequency: &f64| (runs(frequency) + cold) * SCALE;
        let units = frequencies.iter().map(unit).collect();
        // Where size is what was asked for, cycles are reported and buy nothing.
        let ignores_cycles = view.function.attribute("minsize").is_some();
        let cycle_weight = if ignores_cycles { 0.0 } else { weights.cycle.into() };
        Self { subtarget: view.subtarget, weights, frequencies, units, cycle_weight, is_for_size }
    }

    pub fn cost(&self, block: BlockId, weight: f32) -> Cost {
        (f64::from(weight) * self.units[block]) as Cost
    }

    /// The cost of so many instructions that run once, wherever they are.
    pub fn flat_cost(&self, instructions: f64) -> Cost {
        (instructions * (f64::from(self.weights.instruction) * SCALE)) as Cost
    }

    /// The cost of a block's cycles. A loop's need not be a whole number.
    pub fn cycles(&self, block: BlockId, cycles: f64) -> f64 {
        cycles * (self.units[block] * self.cycle_weight)
    }

    /// The same for every block, in the unit of the weights.
    pub fn all_cycles(&self, cycles: &IndexVec<BlockId, f64>) -> f64 {
        cycles.entries().map(|(block, &cycles)| self.cycles(block, cycles)).sum::<f64>() / SCALE
    }

    /// Whether the same instruction costs less in the first block than in the second.
    pub fn is_cheaper(&self, block: BlockId, other: BlockId) -> bool {
        self.units[block] < self.units[other]
    }

    /// The factor that takes a loop's trips out of a weight.
    fn once(&self, block: BlockId) -> f32 {
        ((1.0 + f64::from(self.weights.cold)) * SCALE / self.units[block]).min(1.0) as f32
    }

    /// The weight of code of this size. Its bytes are there once, however often it runs.
    pub fn size(&self, block: BlockId, size: Size) -> f32 {
        if self.is_for_size {
            return self.weights.for_size(size);
        }
        self.weights.of(Size { bytes: size.bytes * self.once(block), ..size })
    }

    /// The weight of an instruction with these operands.
    pub fn instruction(&self, block: BlockId, info: &OpcodeInfo, args: &[Arg]) -> f32 {
        let target = &self.subtarget.target;
        // Reading a copy is a little worse than reading what it copies.
        let read = |arg: &Arg| match *arg {
            Arg::Reg(bank, _) => 2.0 - f32::from(target.is_uniform(bank)),
            _ => 0.0,
        };
        let size = target.size(info, args);
        let cost = self.size(block, size)
            + self.weights.extra(info.id)
            + self.trip_to_memory(info)
            + args.iter().map(read).sum::<f32>() * self.weights.register_read;
        self.weights.priced(info, args, Some(size.bytes as u32), cost)
    }

    fn trip_to_memory(&self, info: &OpcodeInfo) -> f32 {
        let Some(issue) = info.issue.filter(|_| !self.is_for_size) else { return 0.0 };
        let bytes = f32::from(issue.bytes) * self.weights.far_byte;
        match issue.unit {
            Unit::Memory => self.weights.far_access + bytes,
            Unit::Local => bytes,
            _ => 0.0,
        }
    }

    /// The weight of a `COPY` that comes to this size.
    pub fn copy(&self, block: BlockId, size: Size) -> f32 {
        self.size(block, size) + self.weights.bookkeeping
    }

    /// The weight of making a register's live range longer by so many instructions.
    pub fn live_range(&self, block: BlockId, shape: Shape, instructions: usize) -> f32 {
        let longer = instructions as f32 / LONG_LIVE_RANGE;
        let words = f32::from(shape.bits.div_ceil(32).min(2));
        self.weights.pressure * self.once(block) * longer.min(1.0) * words
    }
}
