//! Testing and proving equivalence. `docs/verification.md` says what that means.
//!
//! Nothing here uses the e-graph: it is driven by the semantics in `rules/` alone.

mod claim;
pub(crate) mod columns;
mod compare;
mod difference;
#[cfg(feature = "property-tests")]
pub(crate) mod generate;
pub(crate) mod input;
mod interpret;
pub(crate) mod memory;
mod poison;
mod prove;
pub(crate) mod races;
mod rules;
pub(crate) mod run;

pub use compare::{Checker, Comparison, Summary, Verdict};
#[cfg(feature = "property-tests")]
pub use generate::{Generated, Generator};
pub use input::Input;
pub use rules::{RuleChecker, RuleOutcome, RuleReport, RuleVerdict};
