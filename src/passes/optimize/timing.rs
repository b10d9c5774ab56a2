//! The steps that a CPU with a machine model adds to a function's way through the engine.

use crate::engine::choices::Choices;
use crate::engine::extract::Solution;
use crate::engine::lower::Lowered;
use crate::engine::unfold::COST_SCALE;
use crate::index::IndexVec;
use crate::lang::rules::Rulebook;
use crate::machine::verify::{self, Fault};
use crate::machine::{Model, View};
use crate::mir::{BlockId, MachineFunction};
use crate::passes::schedule;
use crate::report::{FunctionReport, Outcome};

pub(super) struct Timing<'a> {
    input: &'a View<'a>,
    model: &'a Model,
    frequencies: IndexVec<BlockId, f64>,
    /// The cost of one cycle of each block.
    cycle_costs: IndexVec<BlockId, f64>,
}

fn weighted(cycles: &IndexVec<BlockId, f64>, weights: &IndexVec<BlockId, f64>) -> f64 {
    cycles.iter().zip(weights.iter()).map(|(cycles, weight)| cycles * weight).sum()
}

impl<'a> Timing<'a> {
    pub fn new(input: &'a View<'a>, book: &Rulebook) -> Option<Self> {
        let model = input.subtarget.model.as_ref()?;
        let frequencies = input.loops.frequencies(&input.cfg);
        // Where size is what was asked for, cycles are reported and buy nothing.
        let is_for_size = input.function.attribute("minsize").is_some();
        let weight = if is_for_size { 0.0 } else { f64::from(book.library.weights.cycle) };
        let cycle_costs =
            crate::engine::unfold::block_weights(&frequencies).iter().map(|each| each * weight).collect();
        Some(Self { input, model, frequencies, cycle_costs })
    }

    pub fn refine(&self, lowered: &Lowered<'a>, choices: &Choices, solution: &mut Solution) {
        schedule::refine(lowered, choices, solution, self.model, &self.cycle_costs);
    }

    /// Schedules the `rewritten` function, or else the input, and keeps the result if it is cheaper
    /// than the input once cycles count. `unchanged` is the report for when it is not.
    pub fn finish(
        &self,
        (rewritten, report): (Option<MachineFunction>, FunctionReport),
        unchanged: FunctionReport,
    ) -> Result<(Option<MachineFunction>, FunctionReport), Fault> {
        let subtarget = self.input.subtarget;
        let before = schedule::cycles(self.input, self.model);
        let (reordered, after) = match &rewritten {
            Some(function) => schedule::reorder(&View::new(function, subtarget), self.model),
            None => schedule::reorder(self.input, self.model),
        };
        let with_cycles =
            |cost: f64, cycles| cost + weighted(cycles, &self.cycle_costs) / COST_SCALE;
        let cost = [with_cycles(report.cost[0], &before), with_cycles(report.cost[1], &after)];
        let cycles = [&before, &after].map(|cycles| weighted(cycles, &self.frequencies));
        if cost[1] >= cost[0] {
            let (cost, cycles) = ([cost[0]; 2], Some([cycles[0]; 2]));
            return Ok((None, FunctionReport { cost, cycles, ..unchanged }));
        }
        if let Some(function) = &reordered {
            verify::result(&View::new(function, subtarget), |_, _| false)?;
        }
        let (outcome, cycles) = (Outcome::Improved, Some(cycles));
        Ok((reordered.or(rewritten), FunctionReport { outcome, cost, cycles, ..report }))
    }
}
