//! What a CPU with a machine model adds to rewriting: the result is scheduled, and judged by its cycles.

use super::Proposal;
use crate::engine::lower::Lowered;
use crate::machine::{Scheduling, View};
use crate::schedule;

/// The model, if it is to choose among the function's forms and to order them.
pub(super) fn scheduling<'a>(view: &View<'a>) -> Option<&'a dyn Scheduling> {
    view.subtarget.target.scheduling().filter(|_| !view.subtarget.policy.changes_only_by_rules)
}

/// Schedules the proposal, or else the input, and adds their cycles to the `cost` of the input and
/// of the result. Returns the result if it is then the cheaper.
pub(super) fn scheduled(
    lowered: &Lowered,
    scheduling: &dyn Scheduling,
    proposal: Option<Proposal>,
    cost: &mut [f64; 2],
) -> Option<Proposal> {
    let input = lowered.view;
    let weights = lowered.tariff.weights;
    let (reordered, cycles) = match &proposal {
        Some(each) => {
            schedule::reorder(&View::new(&each.function, input.subtarget), scheduling, weights)
        }
        None => schedule::reorder(input, scheduling, weights),
    };
    cost[0] += lowered.tariff.all_cycles(&schedule::cycles(input, scheduling));
    cost[1] += lowered.tariff.all_cycles(&cycles);
    if cost[1] >= cost[0] {
        return None;
    }
    match (proposal, reordered) {
        (Some(proposal), Some(function)) => Some(Proposal { function, ..proposal }),
        (None, Some(function)) => {
            Some(Proposal { function, rules: Vec::new(), changes: Vec::new() })
        }
        (proposal, None) => proposal,
    }
}
