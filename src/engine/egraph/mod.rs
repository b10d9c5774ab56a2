//! The e-graph: a function lowered into it, and the rules applied to it.
//!
//! A class is a virtual register, with one bank and one width. The graph knows only which values
//! are equal; where each is computed is recorded in the function's [`Site`]s, for extraction.

mod facts;
pub(super) mod graph;
mod node;
pub(super) mod site;

pub(crate) use egg::Id;
pub(crate) use graph::{Graph, Reason};
pub(crate) use node::{Node, Op, Owner, Tokens};
pub(crate) use site::{Clobbers, Site, SiteId, SiteKind};
