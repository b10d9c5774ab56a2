//! Extraction: choosing one way to compute each value that is needed.
//!
//! The e-graph says which values are equal but not where they are, so it is first unfolded along the
//! skeleton into [`Choices`]: values at sites, each with its legal candidates. A candidate reads only
//! earlier values, so no choice can make a cycle, and the input program is one of the solutions.

pub(crate) mod exact;
mod occupancy;
mod search;

pub(crate) use occupancy::choose;
pub(crate) use search::{Solution, greedy, improve};
