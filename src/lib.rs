//! An e-graph optimizer for LLVM Machine IR, with its rewrites kept as data files.
//!
//! Parse a [`mir::Module`] or build a [`mir::MachineFunction`], and hand it to an [`Optimizer`].

#![warn(missing_docs)]
#![forbid(unsafe_code)]

mod aside;
mod bits;
pub mod check;
mod engine;
mod error;
mod index;
mod lang;
mod machine;
pub mod mir;
mod optimizer;
mod passes;
mod report;
mod spelling;
mod targets;

#[doc(hidden)]
pub mod bench;
#[doc(hidden)]
pub mod cli;
#[doc(hidden)]
pub mod probe;

#[cfg(doctest)]
#[doc = include_str!("../README.md")]
struct Readme;

pub use error::{Diagnostic, Error, ErrorKind};
pub use optimizer::{Extraction, Optimizer, OptimizerBuilder};
pub use passes::pipeline;
pub use report::{Change, FunctionReport, Outcome, Report};
pub use targets::spirv::prelegalize;
