#![doc = include_str!("../docs/library.md")]
#![warn(missing_docs)]
#![forbid(unsafe_code)]
// Some helpers serve only the parts that features leave out.
#![cfg_attr(not(feature = "cli"), allow(dead_code, unused_imports))]

mod analysis;
pub mod check;
mod cost;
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

#[cfg(feature = "cli")]
#[doc(hidden)]
pub mod cli;
#[doc(hidden)]
pub mod host;

#[cfg(doctest)]
#[doc = include_str!("../README.md")]
struct Readme;

pub use cost::custom;
pub use engine::extract::Extraction;
pub use optimizer::{
    Description, Objective, OperandDescription, Optimizer, OptimizerBuilder, prelegalize,
};
pub use passes::pipeline;
pub use report::{Change, FunctionReport, Outcome, Report, graph};
pub use support::error::{Diagnostic, Error, ErrorKind};
