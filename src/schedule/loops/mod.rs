//! Modulo scheduling of a loop of one block.
//!
//! A [`body::Body`] is the loop taken apart, and a [`graph::DependenceGraph`] what ties its operations.
//! [`modulo`] finds a schedule for that graph, and [`validate`] checks it by other means.

pub(crate) mod annotation;
pub(crate) mod body;
pub(crate) mod context;
pub(crate) mod graph;
mod inductions;
mod memory;
pub(crate) mod modulo;
pub(crate) mod overlap;
pub(crate) mod schedule;
pub(crate) mod timings;
pub(crate) mod validate;
