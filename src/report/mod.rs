//! What users are told: statistics, explanations, the HTML page, DOT, and mined patterns.

#[cfg(feature = "cli")]
pub(crate) mod assembly;
pub(crate) mod changes;
pub(crate) mod dot;
mod function;
pub mod graph;
pub(crate) mod loops;
#[cfg(feature = "cli")]
pub(crate) mod mine;
#[cfg(feature = "html")]
pub(crate) mod page;
mod picture;
pub(crate) mod why;

pub use function::{Change, FunctionReport, Outcome, Report};
