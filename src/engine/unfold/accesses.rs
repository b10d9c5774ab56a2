//! Offers the loads and stores that rules have made, each at its own site.
//!
//! A new load is a helper beside the input's load, so either or both may stay. A merged store is a candidate
//! of the last store that it replaces. The earlier ones are then no roots. Each is needed only as an input of the
//! candidates that follow it and do not do its work, so exactly one choice writes each byte.

use rustc_hash::FxHashMap;

use super::unfolder::{Draft, Slot, Unfolder};
use crate::engine::choices::{ValueId, ValueKind};
use crate::engine::egraph::{Id, Owner, SiteId};
use crate::engine::lower::Lowered;

/// The stores that a later one may take in, each with its value once it has one.
pub(super) type OptionalStores = FxHashMap<SiteId, Option<ValueId>>;

pub(super) fn optional_stores(lowered: &Lowered) -> OptionalStores {
    let accesses = &lowered.graph.accesses;
    let mut optional = OptionalStores::default();
    for (&site, made) in &accesses.made {
        let first = made.iter().map(|each| each.first).min().unwrap_or(site);
        let earlier = std::iter::successors(accesses.previous(site), |&it| accesses.previous(it));
        optional.extend(earlier.take_while(|&each| each >= first).map(|each| (each, None)));
    }
    optional
}

impl Unfolder<'_, '_> {
    /// Adds the nodes of the class that can only run at this site.
    pub fn add_own_nodes(&mut self, class: Id, slot: Slot, drafts: &mut Vec<Draft>) {
        let owner = Owner::Site(self.at);
        let own = self.lowered.graph.nodes(class).iter().filter(|node| node.owner == owner);
        own.take(super::values::MAX_NODES).for_each(|node| self.add_node(node, slot, drafts));
    }

    pub fn add_new_loads(&mut self) {
        let graph = &self.lowered.graph;
        for made in graph.accesses.made_at(self.at) {
            let mut drafts = self.spare_drafts.pop().unwrap_or_default();
            self.add_own_nodes(made.class, self.helper_slot(), &mut drafts);
            let source = graph.source(made.class);
            if !drafts.is_empty() && !source.is_refinement {
                let shape = graph[made.class].shape;
                let value =
                    self.add_value(ValueKind::Helper, shape, None, Some(made.class), drafts);
                self.enter_scope(source.class, value);
            }
        }
    }

    /// `drafts` are those of the site's own store.
    pub fn add_merged_stores(&mut self, slot: Slot, drafts: &mut Vec<Draft>) {
        self.follow_store(self.at, drafts);
        for made in self.lowered.graph.accesses.made_at(self.at) {
            let before = drafts.len();
            self.add_own_nodes(made.class, slot, drafts);
            self.follow_store(made.first, &mut drafts[before..]);
        }
    }

    /// Makes drafts that start at `first` need the store before it.
    fn follow_store(&self, first: SiteId, drafts: &mut [Draft]) {
        let previous = self.lowered.graph.accesses.previous(first);
        if let Some(&Some(value)) = previous.and_then(|site| self.optional_stores.get(&site)) {
            drafts.iter_mut().for_each(|draft| draft.inputs.insert(0, value));
        }
    }
}
