//! What users are told: statistics, explanations, the HTML page, DOT, and mined patterns.

mod function;
pub(crate) mod mine;
pub(crate) mod page;
pub(crate) mod picture;
pub(crate) mod why;

pub use function::{Change, FunctionReport, Outcome, Report};
