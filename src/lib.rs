//! An e-graph optimizer for LLVM Machine IR, with its rewrites kept as data files.
//!
//! Parse a [`mir::Module`] or build a [`mir::MachineFunction`], and hand it to an [`Optimizer`].

#![warn(missing_docs)]
#![forbid(unsafe_code)]

mod aside;
mod bits;
pub mod check;
mod egraph;
mod error;
mod extract;
mod flatten;
mod index;
mod materialize;
mod mine;
pub mod mir;
mod optimizer;
mod page;
pub mod pipeline;
pub mod prelegalize;
mod rules;
mod schedule;
mod semantics;
mod spelling;
mod syntax;
mod target;
mod verify;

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
pub use optimizer::{
    Change, Extraction, FunctionReport, Optimizer, OptimizerBuilder, Outcome, Report,
};
