//! Applies the rules about demanded bits.
//!
//! Such a rule gives a value that agrees with another only in some bits, so the two cannot share a class: a
//! later rule could give the class a reader that needs the rest. Instead the *reader* is built again on the new
//! value. It reads no other bits, so it is exactly equal to the old reader, and only those two are joined.
//! The demand passes down through instructions that have no other reader, which are built again too.

use super::Saturator;
use crate::engine::egraph::{Derivation, Id, Node, Op, Owner};
use crate::lang::rules::{Head, Tree};
use crate::machine::Bank;
use crate::mir::InstrFlags;
use crate::support::aside::Aside;
use crate::support::bits::{MAX_BITS, mask};

/// Through how many instructions a demand passes.
const MAX_DEPTH: usize = 3;

/// A class that agrees with another in the demanded bits, and why.
pub(super) type Narrowed = (Id, Derivation);

impl Saturator<'_, '_> {
    /// Gives an instruction of the input a twin on simpler operands, if there are any.
    pub(super) fn narrow_operands(&mut self, node: &Node, class: Id) {
        let is_settled =
            self.graph.source(class).shape.bank == Bank::NONE && node.owner == Owner::Shared;
        if is_settled || matches!(node.owner, Owner::Refines(_)) || !self.has_budget() {
            return;
        }
        let Some(twin) = self.rebuilt(node, None, MAX_DEPTH) else { return };
        let (other, is_new) = self.graph.add_node(twin.clone());
        self.graph.union_because(class, other, twin.reason.0);
        if is_new {
            self.visit(&twin, class);
        }
    }

    /// The node on narrowed operands, if only the bits in `demand` are read of it. `None` demands all that it does.
    fn rebuilt(&mut self, node: &Node, demand: Option<u128>, depth: usize) -> Option<Node> {
        if node.flags.intersects(InstrFlags::POISON)
            || !node.children.iter().any(|&it| self.may_narrow(it, depth))
        {
            return None;
        }
        let demands = self.graph.demands(node, demand, &mut self.evaluator)?;
        let mut twin: Option<Node> = None;
        for (position, (&child, demand)) in node.children.iter().zip(demands).enumerate() {
            let shape = self.graph[child].shape;
            let demand = demand & mask(shape.bits);
            if demand == mask(shape.bits)
                || shape.bits > MAX_BITS / 2
                || !self.may_narrow(child, depth)
            {
                continue;
            }
            let Some((other, reason)) = self.narrowed(child, demand, depth) else { continue };
            let from = self.graph.source(other).shape.bank;
            let target = &self.graph.book.subtarget.target;
            if from == Bank::NONE || target.copy_size(from, shape).is_some() {
                let twin = twin.get_or_insert_with(|| node.clone());
                twin.children[position] = other;
                twin.reason = Aside(reason);
            }
        }
        twin
    }

    /// Whether a rule could match the class or one below it. This only spares work.
    fn may_narrow(&self, class: Id, depth: usize) -> bool {
        let facts = &self.graph[class];
        if facts.known.unknown == 0 {
            return false;
        }
        facts.heads & self.narrowing_heads != 0
            || self.passable(class, depth).is_some_and(|node| {
                node.children.iter().any(|&child| self.may_narrow(child, depth - 1))
            })
    }

    /// The class's own instruction, if a demand can pass through it.
    fn passable(&self, class: Id, depth: usize) -> Option<&Node> {
        let node = self.graph.node(self.graph.find(class));
        let is_exact = node.owner == Owner::Shared
            && node.tokens == Default::default()
            && !node.is_refinement();
        (depth > 0 && is_exact && self.graph[class].uses <= 1).then_some(node)
    }

    /// A class that agrees with this one in the bits of `demand`.
    fn narrowed(&mut self, class: Id, demand: u128, depth: usize) -> Option<Narrowed> {
        let key = (self.graph.find(class), demand);
        if let Some(&known) = self.narrowings.get(&key) {
            return known;
        }
        self.narrowings.insert(key, None);
        let found = match self.by_rule(class, demand) {
            Some(simpler) if depth > 0 && self.may_narrow(simpler.0, depth - 1) => {
                self.narrowed(simpler.0, demand, depth - 1).or(Some(simpler))
            }
            Some(simpler) => Some(simpler),
            None => {
                let node = self.passable(class, depth).cloned();
                let twin = node.and_then(|node| self.rebuilt(&node, Some(demand), depth - 1));
                twin.map(|twin| (twin.reason.0, twin))
                    .map(|(reason, twin)| (self.add(twin), reason))
            }
        };
        self.narrowings.insert(key, found);
        found
    }

    fn by_rule(&mut self, class: Id, demand: u128) -> Option<Narrowed> {
        let shape = self.graph[class].shape;
        if self.graph[class].heads & self.narrowing_heads == 0 || !self.has_budget() {
            return None;
        }
        let demand = self.graph.constant(demand, shape.bits);
        let root = Node::new(Op::Head(Head::Demanded), shape, &[demand, class]);
        for found in self.matches_of(&root, class) {
            let Tree::Node(result) = &found.rule.result else { continue };
            let is_exact =
                !found.context.is_refinement && !found.variables.iter().any(|it| it.is_refinement);
            let reason = if is_exact {
                self.permit(&found)
            } else {
                Err(super::RuleRefusal::InexactOperand)
            };
            let built =
                reason.and_then(|it| Ok((self.build(&found, &result.children[1], it)?, it)));
            self.trace(&found, class, built.map(drop));
            if let Some(simpler) =
                built.ok().filter(|it| self.graph.find(it.0) != self.graph.find(class))
            {
                return Some(simpler);
            }
        }
        None
    }
}
