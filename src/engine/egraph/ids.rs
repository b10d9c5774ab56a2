//! The numbers by which a node refers to things outside the e-graph.

use crate::support::index::index_type;

index_type! {
    /// A site's id is greater than that of every site that dominates it.
    pub(crate) struct SiteId
}

/// Why a node or a substitute is in the graph.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Derivation(pub(super) u32);

impl Derivation {
    pub const INPUT: Self = Self(u32::MAX);
}
