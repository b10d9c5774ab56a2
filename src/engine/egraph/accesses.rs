//! The loads and stores that rules may treat as values, and those that rules have made of them.
//!
//! Such a node is still owned by its site, and can only run there. So no load is ever speculated or moved:
//! a rule that finds one below its root puts any new load at the site of the old one. A load's node has a
//! token for memory, which changes at each store. Two with the same token and address are one value.

use rustc_hash::FxHashMap;

use super::{Id, SiteId};
use crate::mir::{Access, BlockId};

/// A load or a store of the input that is neither volatile nor atomic.
#[derive(Clone, Copy, Debug)]
pub(crate) struct PlainAccess {
    pub access: Access,
    /// The class of the input's instruction, of which alone `access` speaks.
    pub class: Id,
    /// The block and the token of the lanes. One access can only do the work of those with the same.
    pub place: (BlockId, u32),
    /// For a store, the one before it, if that could as well wait until here.
    pub previous: Option<SiteId>,
}

/// A load or a store that a rule has made.
#[derive(Clone, Copy, Debug)]
pub(crate) struct NewAccess {
    pub class: Id,
    /// For a store, the first of those whose work it does.
    pub first: SiteId,
}

#[derive(Default)]
pub(crate) struct Accesses {
    pub plain: FxHashMap<SiteId, PlainAccess>,
    /// By the site at which they run.
    pub made: FxHashMap<SiteId, Vec<NewAccess>>,
}

impl Accesses {
    pub fn made_at(&self, site: SiteId) -> &[NewAccess] {
        self.made.get(&site).map_or(&[], Vec::as_slice)
    }

    /// The store before this one, which a rule may merge into it.
    pub fn previous(&self, site: SiteId) -> Option<SiteId> {
        self.plain.get(&site)?.previous
    }
}
