//! Runs a whole function on one wave, by the semantics in `rules/`.
//!
//! It shares nothing with the e-graph. Every value is a concrete witness together with the bits
//! that could have been otherwise, so one run stands for all the behaviours that the function is
//! allowed. An instruction without semantics gives a hash of its inputs, which shows a change to
//! those inputs but says nothing of whether another instruction would do as well.

mod execute;
mod machine;
mod program;

pub(super) use program::{PoisonCache, SsaProgram};
