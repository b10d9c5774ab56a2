//! Extraction: choosing one candidate for each value that is needed, by a [`CostModel`].

#[cfg(feature = "exact")]
mod exact;
mod occupancy;
mod search;
mod solution;

pub(crate) use search::improve;
pub(crate) use solution::{CostModel, Prices, Solution};

use super::choices::Choices;
use super::lower::Lowered;

/// How to choose among the equal forms of a function.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Extraction {
    /// A local search from the input.
    #[default]
    Fast,
    /// The search, and then an integer linear program. This can take a hundred times as long,
    /// and needs the `exact` feature.
    Exact,
    /// Each instruction in turn takes the form that is cheapest by itself, as in a peephole pass.
    /// This is a baseline to measure the others against.
    Greedy,
}

pub(crate) struct Extracted<'c> {
    /// What the solution was chosen by, with any surcharges for registers.
    pub prices: Prices<'c>,
    pub solution: Solution,
    /// Whether no solution is cheaper at those prices.
    pub is_optimal: bool,
}

pub(crate) fn extract<'c>(
    lowered: &Lowered,
    choices: &'c Choices,
    method: Extraction,
) -> Extracted<'c> {
    let mut prices = Prices::new(choices);
    let solution = match method {
        Extraction::Greedy => search::greedy(&prices),
        Extraction::Fast | Extraction::Exact => occupancy::choose(lowered, &mut prices, choices),
    };
    #[cfg(feature = "exact")]
    if method == Extraction::Exact {
        let mut solution = solution;
        let is_optimal = exact::optimize(&prices, &mut solution);
        return Extracted { prices, solution, is_optimal };
    }
    Extracted { prices, solution, is_optimal: false }
}
