//! The e-graph: a function lowered into it, and the rules applied to it.
//!
//! A class is a virtual register, with one bank and one width. The graph knows only which values
//! are equal; where each is computed is recorded in the function's [`Site`]s, for extraction.

mod facts;
mod graph;
mod holes;
mod lanes;
mod lower;
mod matcher;
mod node;
mod saturate;
mod site;
mod state;

pub(crate) use egg::Id;
pub(crate) use graph::{Graph, Reason};
pub(crate) use lower::{Lowered, lower};
pub(crate) use matcher::Miss;
pub(crate) use node::{Node, Op, Owner, Tokens};
pub(crate) use saturate::{Limits, Trace, saturate};
pub(crate) use site::{Clobbers, Site, SiteId, SiteKind};
