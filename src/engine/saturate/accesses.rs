//! Applies the rules that change loads and stores.
//!
//! The matcher has seen that all the accesses of a match are plain, and run in one block with the same
//! lanes, and that its loads have one token for memory. So at the last of their sites, all their bytes have been
//! touched and are unchanged. The rule's proof keeps a new access to the words of those bytes, and it runs there.

use super::Saturator;
use super::apply::RuleRefusal;
use super::matcher::Match;
use crate::engine::egraph::{Id, NewAccess, Node, Op, Owner, SiteId};
use crate::lang::rules::{Head, Tree};
use crate::machine::Shape;

/// How often stores that were merged may be merged again.
const MAX_MERGES: usize = 2;

impl Saturator<'_, '_> {
    /// Adds a load of a rule's result, and returns its class.
    pub(super) fn add_load(&mut self, found: &Match, mut node: Node) -> Result<Id, RuleRefusal> {
        let (_, site) = found.context.accesses.ok_or(RuleRefusal::OtherEffect)?;
        // Where a load can write either of two banks, it writes the one that the input's does.
        let bank = self.graph[self.graph.accesses.plain[&site].class].shape.bank;
        if node.shape.bank.overlaps(bank) {
            node.shape.bank = bank;
        }
        node.owner = Owner::Site(site);
        node.tokens.memory = found.context.tokens.memory;
        let (class, is_new) = self.graph.add_node(node.clone());
        if is_new {
            self.graph
                .accesses
                .made
                .entry(site)
                .or_default()
                .push(NewAccess { class, first: site });
            self.visit(&node, class);
        }
        Ok(self.graph.find(class))
    }

    /// Tries the store in `own` after each that ends just before it begins.
    pub(super) fn merge_stores(&mut self, site: SiteId, own: NewAccess, merges: usize) {
        let accesses = &self.graph.accesses;
        let Some(previous) = accesses.previous(own.first).filter(|_| merges < MAX_MERGES) else {
            return;
        };
        let input = NewAccess { class: accesses.plain[&previous].class, first: previous };
        let earlier = [&[input], accesses.made_at(previous)].concat();
        for NewAccess { class, first } in earlier {
            let pair = Node::new(Op::Head(Head::After), Shape::default(), &[class, own.class]);
            for found in self.matches_of(&pair, own.class) {
                let merged = self.merged_store(&found, site, first);
                self.trace(&found, own.class, merged.map(drop));
                if let Ok(Some(merged)) = merged {
                    self.merge_stores(site, merged, merges + 1);
                }
            }
        }
    }

    /// `None` if it was there already.
    fn merged_store(
        &mut self,
        found: &Match,
        site: SiteId,
        first: SiteId,
    ) -> Result<Option<NewAccess>, RuleRefusal> {
        let Tree::Node(tree) = &found.rule.result else { return Err(RuleRefusal::OtherEffect) };
        let reason = self.permit(found)?;
        let node = Node { owner: Owner::Site(site), ..self.node(found, tree, reason)? };
        let (class, is_new) = self.graph.add_node(node.clone());
        if !is_new {
            return Ok(None);
        }
        self.graph.accesses.made.entry(site).or_default().push(NewAccess { class, first });
        self.visit(&node, class);
        Ok(Some(NewAccess { class, first }))
    }
}
