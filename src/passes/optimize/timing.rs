//! The steps that a CPU with a machine model adds to a function's way through the engine.

use crate::engine::extract::{Prices, Solution};
use crate::engine::lower::Lowered;
use crate::machine::{Scheduling, View, verify};
use crate::mir::verify::Fault;
use crate::mir::{BlockId, MachineFunction};
use crate::passes::schedule;
use crate::report::{FunctionReport, Outcome};
use crate::support::index::IndexVec;

pub(super) struct CycleJudge<'l, 'a> {
    lowered: &'l Lowered<'a>,
    scheduling: &'a dyn Scheduling,
}

impl<'l, 'a> CycleJudge<'l, 'a> {
    pub fn new(lowered: &'l Lowered<'a>) -> Option<Self> {
        let subtarget = lowered.view.subtarget;
        let scheduling =
            subtarget.target.scheduling().filter(|_| !subtarget.policy.changes_only_by_rules)?;
        Some(Self { lowered, scheduling })
    }

    pub fn refine(&self, prices: &Prices, solution: &mut Solution) {
        schedule::refine(self.lowered, prices, solution, self.scheduling);
    }

    /// Schedules the `rewritten` function, or else the input, and keeps the result if it is cheaper
    /// than the input once cycles count. `unchanged` is the report for when it is not.
    pub fn finish(
        &self,
        (rewritten, report): (Option<MachineFunction>, FunctionReport),
        unchanged: FunctionReport,
    ) -> Result<(Option<MachineFunction>, FunctionReport), Fault> {
        let (input, tariff) = (self.lowered.view, &self.lowered.tariff);
        let subtarget = input.subtarget;
        let before = schedule::cycles(input, self.scheduling);
        let (reordered, after) = match &rewritten {
            Some(function) => schedule::reorder(&View::new(function, subtarget), self.scheduling),
            None => schedule::reorder(input, self.scheduling),
        };
        let cost = [
            report.cost[0] + tariff.all_cycles(&before),
            report.cost[1] + tariff.all_cycles(&after),
        ];
        let executed = |cycles: &IndexVec<BlockId, f64>| {
            cycles.entries().map(|(block, cycles)| cycles * tariff.frequencies[block]).sum::<f64>()
        };
        let cycles = [&before, &after].map(executed);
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
