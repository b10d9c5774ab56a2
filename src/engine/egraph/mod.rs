//! An acyclic e-graph, kept in egg's union-find and hash-cons table.
//!
//! A class is a virtual register, with one bank and one width. The graph knows only which values
//! are equal; where each is computed is recorded in the function's [`Site`]s, for extraction.
//!
//! As in Cranelift's, each node is made after its children and visited once, in that order. So
//! there are no lists of parents, and no `rebuild`: [`Graph::refine`] restores congruence for one
//! node as it is visited. That finds all that egg's closure would, unless a rule joins two classes
//! whose readers have both been visited. Those readers then stay apart, which is safe.

mod accesses;
mod demands;
mod facts;
mod floats;
mod graph;
mod ids;
mod node;
mod site;

pub(crate) use accesses::{NewAccess, PlainAccess};
pub(crate) use egg::Id;
pub(crate) use facts::promised;
pub(crate) use graph::{Graph, Phi, Root};
pub(crate) use ids::{Derivation, SiteId};
pub(crate) use node::{Node, Op, Owner, Tokens};
pub(crate) use site::{Clobbers, Site, SiteKind, SiteResult};
