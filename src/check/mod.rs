//! Testing and proving equivalence. `docs/verification.md` says what that means.
//!
//! Nothing here uses the e-graph: it is driven by the semantics in `rules/` alone.

mod claim;
mod compare;
mod generate;
mod input;
mod interpret;
mod leeway;
mod prove;
mod rules;

pub use compare::{Checker, Comparison, Summary, Verdict};
pub use generate::{Generated, Generator};
pub use input::Input;
pub use rules::{RuleChecker, RuleOutcome, RuleReport, RuleVerdict};
