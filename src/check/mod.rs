//! Testing and proving equivalence. `docs/verification.md` says what that means.
//!
//! Nothing here uses the e-graph: it is driven by the semantics in `rules/` alone.

mod claim;
mod columns;
mod compare;
mod comparison;
mod difference;
mod execution;
#[cfg(feature = "property-tests")]
mod generate;
mod gpu;
mod input;
mod interpret;
mod memory;
mod promises;
mod prove;
mod races;
mod rules;
mod run;
mod search;
mod trials;

pub use crate::lang::rules::INEXACT_RULES;
pub use compare::Checker;
pub use comparison::{Comparison, Summary, Verdict};
pub use execution::Execution;
#[cfg(feature = "property-tests")]
pub use generate::{Generated, Generator};
pub use input::Input;
pub use rules::{ExampleRun, RuleChecker, RuleOutcome, RuleReport, RuleVerdict};
