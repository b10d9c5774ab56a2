//! Scheduling, for CPUs that have a machine model.
//!
//! A [`block::Block`] is straight-line code as the model sees it. It is made from a solution while
//! extraction [weighs](refine) its choices, and from instructions when the result is put
//! [in order](reorder). Both are timed by the [`Simulator`](crate::cost::Simulator).

mod block;
mod clock;
mod cycles;
mod instrs;
mod list;
mod search;

pub(crate) use instrs::{cycles, reorder};
pub(crate) use search::refine;
