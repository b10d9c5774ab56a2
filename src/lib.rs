#![doc = include_str!("../docs/library.md")]
#![warn(missing_docs)]
#![forbid(unsafe_code)]
// Some helpers serve only the parts that features leave out.
#![cfg_attr(not(feature = "cli"), allow(dead_code, unused_imports))]

mod analysis;
pub mod check;
mod cost;
pub mod custom;
pub mod discover;
mod engine;
mod lang;
mod machine;
pub mod mir;
mod optimizer;
mod passes;
mod report;
mod schedule;
mod support;
mod targets;

#[doc(hidden)]
pub mod bench;
#[cfg(feature = "cli")]
#[doc(hidden)]
pub mod cli;
#[doc(hidden)]
pub mod probe;

/// What the plugin needs beyond the library's interface. It may change in any release.
#[doc(hidden)]
pub mod host {
    pub use crate::optimizer::Strategy;
    pub use crate::passes::Stage;
    pub use crate::passes::driver::StageReport;
}

#[cfg(doctest)]
#[doc = include_str!("../README.md")]
struct Readme;

pub use engine::extract::Extraction;
pub use optimizer::{Objective, Optimizer, OptimizerBuilder};
pub use passes::pipeline;
pub use report::{Change, FunctionReport, Outcome, Report, graph};
pub use support::error::{Diagnostic, Error, ErrorKind};
pub use targets::prelegalize;
