//! What users are told: statistics, explanations, the HTML page, DOT, and mined patterns.

#[cfg(feature = "cli")]
pub(crate) mod assembly;
pub(crate) mod changes;
mod function;
pub(crate) mod loops;
#[cfg(feature = "cli")]
pub(crate) mod mine;
#[cfg(feature = "cli")]
pub(crate) mod page;
pub(crate) mod picture;
pub(crate) mod why;

pub use function::{Change, FunctionReport, Outcome, Report};
