//! What eqmir does to a function. Each pass takes a function and a rulebook.

pub(crate) mod flatten;
pub(crate) mod for_llc;
mod measure;
pub(crate) mod optimize;
mod pair_loads;
pub(crate) mod pair_registers;
pub mod pipeline;
mod prepare;
pub(crate) mod recompute;
mod schedule;
