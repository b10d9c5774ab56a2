//! Testing and proving equivalence. `docs/verification.md` says what that means.
//!
//! Nothing here uses the e-graph: it is driven by the semantics in `rules/` alone.

mod claim;
mod leeway;
mod prove;
mod rules;

pub use rules::{RuleChecker, RuleOutcome, RuleReport, RuleVerdict};
