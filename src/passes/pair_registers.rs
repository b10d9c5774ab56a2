//! The pass that follows register allocation. What it joins is the target's to say.

use super::measure::count;
use crate::lang::rules::Rulebook;
use crate::machine::{BuiltIns, View};
use crate::mir::MachineFunction;
use crate::report::{FunctionReport, Outcome};

pub(crate) fn run(function: &mut MachineFunction, book: &Rulebook) -> FunctionReport {
    let view = View::new(function, &book.subtarget);
    let mut report = FunctionReport::new(function.name(), count(&view));
    let is_wanted = book.library.built_ins.contains(BuiltIns::REGISTER_PAIRING)
        && function.attribute("optnone").is_none();
    if let Some((result, pairs)) =
        is_wanted.then(|| book.subtarget.target.pair_registers(&view)).flatten()
    {
        report.rules.extend(BuiltIns::REGISTER_PAIRING.names().map(|(name, _)| (name, pairs)));
        report.instructions[1] -= pairs;
        (*function, report.outcome) = (result, Outcome::Improved);
    }
    report
}
