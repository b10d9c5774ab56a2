//! The exact extractor: an integer linear program, bounded by the default result.
//!
//! The DAG has no cycles to forbid, so the program only says that a chosen candidate's inputs are
//! chosen too. Values that every solution needs cut it into parts, which are solved one by one.

use good_lp::{Expression, ProblemVariables, SolverModel, Variable, microlp, variable};
use itertools::Itertools;
use microlp::{SolutionStatus, SolveOptions};
use rustc_hash::FxHashMap;

use super::solution::{CostModel, Prices, Solution};
use crate::cost::in_weights;
use crate::engine::choices::{CandidateId, Choices, ValueId};
use crate::support::index::{Idx, IndexVec};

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
        let best = (candidates <= MAX_CANDIDATES)
            .then(|| solve(prices, &part, &is_needed, solution))
            .flatten();
        is_optimal &= matches!(best, Some((_, SolutionStatus::Optimal)));
        let before = solution.cost;
        let undo = best
            .into_iter()
            .flat_map(|(chosen, _)| chosen)
            .map(|(value, candidate)| (value, solution.switch(prices, value, candidate)))
            .collect_vec();
        if solution.cost >= before {
            undo.into_iter()
                .rev()
                .for_each(|(value, candidate)| _ = solution.switch(prices, value, candidate));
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
    let find = |leader: &mut IndexVec<ValueId, ValueId>, mut value: ValueId| {
        while leader[value] != value {
            leader[value] = leader[leader[value]];
            value = leader[value];
        }
        value
    };
    let mut is_reached = is_needed.clone();
    for value in choices.values.ids().rev() {
        let inputs = choices.candidates_of(value).flat_map(|each| choices.inputs(each));
        for &input in inputs.filter(|&&input| !is_needed[input]).take(if is_reached[value] {
            usize::MAX
        } else {
            0
        }) {
            is_reached[input] = true;
            let (a, b) = (find(&mut leader, value), find(&mut leader, input));
            leader[a.max(b)] = a.min(b);
        }
    }
    let members = choices
        .values
        .ids()
        .filter(|&value| is_reached[value])
        .map(|value| (find(&mut leader, value).get(), value));
    members
        .sorted()
        .chunk_by(|&(part, _)| part)
        .into_iter()
        .map(|(_, part)| part.map(|(_, value)| value).collect())
        .collect()
}

fn solve(
    prices: &Prices,
    part: &[ValueId],
    is_needed: &IndexVec<ValueId, bool>,
    default: &Solution,
) -> Option<(Vec<(ValueId, CandidateId)>, SolutionStatus)> {
    let choices = prices.choices();
    let all = || {
        part.iter().flat_map(|&value| choices.candidates_of(value).map(move |each| (value, each)))
    };
    let mut variables = ProblemVariables::new();
    let taken: FxHashMap<CandidateId, Variable> =
        all().map(|(_, each)| (each, variables.add(variable().binary()))).collect();
    let sum = |candidates: &mut dyn Iterator<Item = CandidateId>| {
        candidates.map(|each| taken[&each]).sum::<Expression>()
    };
    let weight = |each: CandidateId| in_weights(prices.price(each));
    let cost: Expression = all().map(|(_, each)| weight(each) * taken[&each]).sum();
    let bound: f64 = part
        .iter()
        .filter(|&&value| default.is_live(value))
        .map(|&value| weight(default.chosen[value]))
        .sum();

    let mut problem = variables.minimise(&cost).using(microlp).with(cost.leq(bound + 1.0));
    for &value in part {
        let own = || choices.candidates_of(value);
        problem.add_constraint(if is_needed[value] {
            sum(&mut own()).eq(1)
        } else {
            sum(&mut own()).leq(1)
        });
        for input in
            own().flat_map(|each| choices.inputs(each)).unique().filter(|&&input| !is_needed[input])
        {
            let readers = sum(&mut own().filter(|&each| choices.inputs(each).contains(input)));
            problem.add_constraint(readers.leq(sum(&mut choices.candidates_of(*input))));
        }
    }
    // good_lp can limit only the time, which would make the result depend on the machine.
    let mut options = SolveOptions::default();
    options.node_limit = Some(MAX_BRANCHES);
    let solved = problem.as_inner().solve_with(options).ok()?.into_solution().ok()?;
    let chosen = all().zip(solved.iter()).filter(|(_, (_, taken))| *taken > 0.5);
    Some((chosen.map(|(choice, _)| choice).collect(), solved.status()))
}
