//! Unfolds the e-graph along the skeleton, into values and their candidates.

mod build;
mod hoist;
mod operands;
mod price;
mod ways;
mod widened;

pub(crate) use build::unfold;
pub(crate) use price::{COST_SCALE, block_weights};
