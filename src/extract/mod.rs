//! Extraction: choosing one way to compute each value that is needed.
//!
//! The e-graph says which values are equal but not where they are, so it is first unfolded along the
//! skeleton into [`Choices`]: values at sites, each with its legal candidates. A candidate reads only
//! earlier values, so no choice can make a cycle, and the input program is one of the solutions.

mod build;
mod choices;
mod cost;
pub(crate) mod exact;
mod hoist;
mod occupancy;
mod operands;
mod search;
mod ways;
mod widened;

pub(crate) use build::build;
pub(crate) use choices::{
    Candidate, CandidateId, Choices, Cost, Form, Operand, Value, ValueId, ValueKind,
};
pub(crate) use cost::{COST_SCALE, block_weights};
pub(crate) use occupancy::choose;
pub(crate) use search::{Solution, greedy, improve};
