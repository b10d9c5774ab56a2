//! The engine.

pub(crate) mod choices;
pub(crate) mod egraph;
pub(crate) mod extract;
pub(crate) mod lower;
pub(crate) mod materialize;
pub(crate) mod saturate;
pub(crate) mod unfold;
