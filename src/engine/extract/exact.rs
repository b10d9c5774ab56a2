//! The exact extractor: an integer linear program, bounded by the default result.
//!
//! The DAG has no cycles to forbid, so the program only says that a chosen candidate's inputs are
//! chosen too. Values that every solution needs cut it into parts, which are solved one by one.

use std::collections::BTreeMap;

use good_lp::{Expression, ProblemVariables, SolverModel, Variable, microlp, variable};
use itertools::Itertools;
use microlp::{SolutionStatus, SolveOptions};
use rustc_hash::FxHashMap;

use super::solution::{CostModel, Prices, Solution};
use crate::cost::in_weights;
use crate::engine::choices::{CandidateId, Choices, ValueId};
use crate::support::index::IndexVec;

/// A part with more candidates than this keeps the default result.
const MAX_CANDIDATES: usize = 1500;
/// How many branches the solver may try in one part, before its best result so far is taken.
const MAX_BRANCHES: u64 = 200;

/// Improves `solution` to the optimum. Returns whether every part was solved to the end.
pub(super) fn optimize(prices: &Prices, solution: &mut Solution) -> bool {
    let choices = prices.choices();
    let is_needed = always_needed(choices);
    let mut is_optimal = true;
    for part in parts(choices, &is_needed) {
        let candidates: usize = part.iter().map(|&value| choices.candidates_of(value).len()).sum();
        if candidates == part.len() {
            continue;
        }
        let best = if candidates <= MAX_CANDIDATES {
            solve(prices, &part, &is_needed, solution)
        } else {
            None
        };
        is_optimal &= matches!(best, Some((_, SolutionStatus::Optimal)));
        let Some((chosen, _)) = best else { continue };
        let before = solution.cost;
        let mut undo = Vec::new();
        for (value, candidate) in chosen {
            undo.push((value, solution.switch(prices, value, candidate)));
        }
        if solution.cost >= before {
            for (value, candidate) in undo.into_iter().rev() {
                solution.switch(prices, value, candidate);
            }
        }
    }
    is_optimal
}

/// The roots, and whatever all the candidates of such a value read.
fn always_needed(choices: &Choices) -> IndexVec<ValueId, bool> {
    let mut is_needed = IndexVec::filled(false, choices.values.len());
    choices.roots.iter().for_each(|&root| is_needed[root] = true);
    for value in choices.values.ids().rev() {
        let Some(first) = choices.candidates_of(value).next().filter(|_| is_needed[value]) else {
            continue;
        };
        for input in choices.inputs(first) {
            is_needed[*input] |=
                choices.candidates_of(value).all(|each| choices.inputs(each).contains(input));
        }
    }
    is_needed
}

/// The groups of values whose choices bear on one another.
fn parts(choices: &Choices, is_needed: &IndexVec<ValueId, bool>) -> Vec<Vec<ValueId>> {
    let mut leader: IndexVec<ValueId, ValueId> = choices.values.ids().collect();
    let mut is_reached = is_needed.clone();
    for value in choices.values.ids().rev() {
        if !is_reached[value] {
            continue;
        }
        let inputs = choices.candidates_of(value).flat_map(|each| choices.inputs(each));
        for &input in inputs.filter(|&&input| !is_needed[input]) {
            is_reached[input] = true;
            let a = find(&mut leader, value);
            let b = find(&mut leader, input);
            leader[a.max(b)] = a.min(b);
        }
    }
    let mut parts: BTreeMap<ValueId, Vec<ValueId>> = BTreeMap::new();
    for value in choices.values.ids().filter(|&value| is_reached[value]) {
        parts.entry(find(&mut leader, value)).or_default().push(value);
    }
    parts.into_values().collect()
}

/// The first value of the group, in a union-find.
fn find(leader: &mut IndexVec<ValueId, ValueId>, mut value: ValueId) -> ValueId {
    while leader[value] != value {
        leader[value] = leader[leader[value]];
        value = leader[value];
    }
    value
}

fn solve(
    prices: &Prices,
    part: &[ValueId],
    is_needed: &IndexVec<ValueId, bool>,
    default: &Solution,
) -> Option<(Vec<(ValueId, CandidateId)>, SolutionStatus)> {
    let choices = prices.choices();
    let mut variables = ProblemVariables::new();
    let mut all = Vec::new();
    let mut taken: FxHashMap<CandidateId, Variable> = FxHashMap::default();
    for &value in part {
        for each in choices.candidates_of(value) {
            all.push((value, each));
            taken.insert(each, variables.add(variable().binary()));
        }
    }
    let weight = |each: CandidateId| in_weights(prices.price(each));
    let cost: Expression = all.iter().map(|&(_, each)| weight(each) * taken[&each]).sum();
    let live = part.iter().filter(|&&value| default.is_live(value));
    let bound: f64 = live.map(|&value| weight(default.chosen[value])).sum();

    let mut problem = variables.minimise(&cost).using(microlp).with(cost.leq(bound + 1.0));
    for &value in part {
        let own = || choices.candidates_of(value);
        let count: Expression = own().map(|each| taken[&each]).sum();
        problem.add_constraint(if is_needed[value] { count.eq(1) } else { count.leq(1) });
        let inputs = own().flat_map(|each| choices.inputs(each)).unique();
        for input in inputs.filter(|&&input| !is_needed[input]) {
            let readers = own().filter(|&each| choices.inputs(each).contains(input));
            let readers: Expression = readers.map(|each| taken[&each]).sum();
            let makers: Expression = choices.candidates_of(*input).map(|each| taken[&each]).sum();
            problem.add_constraint(readers.leq(makers));
        }
    }
    // good_lp can limit only the time, which would make the result depend on the machine.
    let mut options = SolveOptions::default();
    options.node_limit = Some(MAX_BRANCHES);
    let solved = problem.as_inner().solve_with(options).ok()?.into_solution().ok()?;
    let chosen = all.into_iter().zip(solved.iter()).filter(|(_, (_, taken))| *taken > 0.5);
    Some((chosen.map(|(choice, _)| choice).collect(), solved.status()))
}
