//! Adds a matched rule's result to the graph, or says why that would be wrong.
//!
//! A rule's proof says only this: under one lane mask and one mode, wherever the guards hold, the result agrees
//! with each bit that the pattern defines. The matcher has seen to the mask, the mode and the guards. This file
//! sees to the rest.
//!
//! - Agreeing with the defined bits is less than being equal. If the match left anything open, by a flag such
//!   as `nsz` or by a value that was itself only a refinement, the result may replace the pattern but not the
//!   reverse. It is then owned by the class that it refines, so it never merges with an exact twin, and it is
//!   never made an operand of another new node.
//! - A proof does not know that an instruction must run. One that is pinned can only give way to another with
//!   the same effect, at the same site.
//! - A proof does not know banks. Each operand must be able to reach its place by a copy.
//! - A new node gets the tokens of the match, and may read no physical register that tokens do not follow.
//! - A user's rule has no proof that we know of, so [`Rulebook::may_apply`](crate::lang::rules::Rulebook::may_apply) is asked first.

use smallvec::SmallVec;

use super::Saturator;
use super::matcher::{Match, inputs};
use crate::engine::egraph::{Derivation, Id, Node, Op, Owner, Root, Tokens};
use crate::engine::lower::tokens_for;
use crate::lang::rules::{Head, Rule, Tree, TreeNode};
use crate::machine::{Bank, OpcodeInfo, Role, Shape, Traits};
use crate::mir::{InstrFlags, Name};
use crate::support::aside::Aside;

/// Why a rule that matched added nothing.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum RuleRefusal {
    /// The matched instruction must stay, so only another instruction can take its place.
    Pinned,
    /// It must stay, and the result does not have the same effect.
    OtherEffect,
    /// The result computes a constant from bits that are not all known.
    NotConstant,
    /// This operand of the result cannot take a register of the bank that its value is in.
    Bank(&'static str),
    /// The result is in a bank from which there is no copy, or none better than one already known.
    NoCopy,
    /// An operand of the result is only known to refine the value that the pattern read.
    InexactOperand,
    /// The result reads a physical register whose contents are not followed.
    HiddenInput(Name),
    /// It is the user's, and cannot be tested or has failed its test.
    Untested,
}

fn is_pinned(node: &Node) -> bool {
    matches!(node.owner, Owner::Site(_))
}

fn is_one_instruction(tree: &Tree) -> bool {
    tree.walk().into_iter().filter_map(Tree::as_node).count() == 1
}

/// How many of its sources are no modifiers.
fn value_count(info: &OpcodeInfo) -> usize {
    info.sources().iter().filter(|operand| operand.default.is_none()).count()
}

impl Saturator<'_, '_> {
    pub(super) fn try_apply(
        &mut self,
        found: &Match,
        root: &Node,
        class: Id,
    ) -> Result<(), RuleRefusal> {
        let reason = self.permit(found)?;
        let only_refines = self.only_refines(found, root);
        let is_about_root = found.rule.pattern.as_node().is_some();
        let is_load = matches!(root.owner, Owner::Site(_)) || self.is_load(&found.rule.result);
        match &found.rule.result {
            tree if found.rule.changes_accesses && is_load => {
                let other = self.build(found, tree, reason)?;
                self.graph.equate(class, other, only_refines, reason);
                Ok(())
            }
            Tree::Node(tree) if !matches!(tree.head, Head::Part(_)) => {
                let node = self.node(found, tree, reason)?;
                self.add_alternative(found, root, class, node, only_refines)
            }
            // A pinned instruction stays, but its readers may read a constant.
            Tree::Variable(_) | Tree::Node(_) if is_pinned(root) && is_about_root => {
                Err(RuleRefusal::Pinned)
            }
            tree => {
                let other = self.build(found, tree, reason)?;
                let is_news =
                    self.graph.equate(class, other, only_refines && is_about_root, reason);
                let is_known = self.graph.source(class).class == self.graph.source(other).class;
                if is_news || is_known { Ok(()) } else { Err(RuleRefusal::NoCopy) }
            }
        }
    }

    /// Asks whether the rule may be applied, and records that it is.
    pub(super) fn permit(&mut self, found: &Match) -> Result<Derivation, RuleRefusal> {
        if !self.graph.book.may_apply(found.rule, || found.facts(self.graph)) {
            return Err(RuleRefusal::Untested);
        }
        Ok(self.graph.because(found.rule.id, found.context.reasons))
    }

    fn is_load(&self, tree: &Tree) -> bool {
        let info = tree.opcode().map(|opcode| self.graph.book.subtarget.info(opcode));
        info.is_some_and(|info| info.traits.contains(Traits::LOAD))
    }

    /// Whether the result may stand for what matched, but not the other way round. That is so if the
    /// match used a flag such as `nsz`, went through a value that only refines another, or reads a
    /// lane that may be inactive.
    fn only_refines(&self, found: &Match, root: &Node) -> bool {
        matches!(root.head(), Some(Head::Instr { opcode, result }) if self.graph.book.reads_any_lane(opcode, result))
            || found.context.is_refinement
            || found.variables.iter().any(|value| value.is_refinement)
    }

    /// Makes `node` another way to compute the class of `root`.
    fn add_alternative(
        &mut self,
        found: &Match,
        root: &Node,
        class: Id,
        mut node: Node,
        only_refines: bool,
    ) -> Result<(), RuleRefusal> {
        // A register that may be in either of two banks keeps that freedom, and a sequence of
        // constants is made in the bank that needs it.
        if node.shape.bank.overlaps(root.shape.bank) || node.shape.bank == Bank::NONE {
            node.shape = root.shape;
        }
        if is_pinned(root) {
            if node.shape != root.shape || !self.has_same_effect(root, &node, found.rule) {
                return Err(RuleRefusal::OtherEffect);
            }
            node.owner = root.owner;
            node.tokens.memory = root.tokens.memory;
            node.flags = root.flags & (InstrFlags::FAST_MATH | InstrFlags::NOFPEXCEPT);
        } else if node.shape != root.shape {
            // A class has one bank, so the node gets its own, from which this one can be copied.
            let reason = node.reason.0;
            let other = self.add(node);
            let is_news = self.graph.equate(class, other, only_refines, reason);
            return if is_news { Ok(()) } else { Err(RuleRefusal::NoCopy) };
        } else if only_refines {
            // Its owner keeps it from merging with an exact node that looks the same.
            node.owner =
                if let Owner::Refines(_) = root.owner { root.owner } else { Owner::Refines(class) };
            if node.tokens.mode != 0 {
                node.flags |= found.context.flags & InstrFlags::FAST_MATH;
            }
        }
        let (other, is_new) = self.graph.add_node(node.clone());
        if is_new {
            self.graph.union(class, other);
            self.visit(&node, class);
        } else {
            self.graph.union_because(class, other, node.reason.0);
        }
        Ok(())
    }

    /// Whether `new` may run in the place of the pinned `old`. The rule's proof covers memory and
    /// the mode. It does not cover exceptions, so those allow only another spelling of one operation.
    fn has_same_effect(&self, old: &Node, new: &Node, rule: &Rule) -> bool {
        let Some(Head::Instr { opcode: old_opcode, result: 0 }) = old.head() else { return false };
        let Some(Head::Instr { opcode, result: 0 }) = new.head() else { return false };
        let before = self.graph.book.subtarget.info(old_opcode);
        let after = self.graph.book.subtarget.info(opcode);
        let is_respelling = is_one_instruction(&rule.pattern)
            && is_one_instruction(&rule.result)
            && value_count(before) == value_count(after);
        (before.traits, before.defs) == (after.traits, after.defs)
            && (&before.implicit_defs, &before.implicit_uses)
                == (&after.implicit_defs, &after.implicit_uses)
            && before.defs <= 1
            && (before.traits.intersects(Traits::LOAD | Traits::STORE) || is_respelling)
    }

    pub(super) fn build(
        &mut self,
        found: &Match,
        tree: &Tree,
        reason: Derivation,
    ) -> Result<Id, RuleRefusal> {
        match *tree {
            Tree::Variable(slot) => Ok(found.variables[slot].source),
            Tree::Value(term) => {
                let terms = &found.rule.terms;
                self.evaluator.reset(terms);
                let mut inputs =
                    inputs(self.graph, |slot| &found.variables[slot], found.context.tokens);
                let value = self.evaluator.eval(terms, term, &mut inputs).constant();
                drop(inputs);
                let value = value.filter(|_| terms[term].bits <= 64);
                Ok(self.graph.constant(value.ok_or(RuleRefusal::NotConstant)?, terms[term].bits))
            }
            Tree::Lanes => {
                let shape = Shape { bank: Bank::NONE, bits: self.graph.book.subtarget.lanes };
                let tokens = Tokens::of_lanes(found.context.tokens.or(self.home).lanes);
                Ok(self.graph.add(Node { tokens, ..Node::new(Op::Lanes, shape, &[]) }))
            }
            Tree::Node(TreeNode { head: Head::Part(offset), bits, ref children, .. }) => {
                let whole = self.build(found, &children[0], reason)?;
                let (inner, offset) = self.graph.locate(whole, offset, bits);
                if self.graph[inner].shape.bank != Bank::NONE {
                    return Ok(self.part(inner, offset, bits, reason));
                }
                let value = self.graph[inner].known.slice(offset, bits).constant();
                Ok(self.graph.constant(value.ok_or(RuleRefusal::NotConstant)?, bits))
            }
            Tree::Node(ref load) if self.is_load(tree) => {
                let node = self.node(found, load, reason)?;
                self.add_load(found, node)
            }
            Tree::Node(ref tree) => {
                let mut node = self.node(found, tree, reason)?;
                if node.shape.bank == Bank::NONE {
                    node.shape.bank = self.graph.book.subtarget.target.banks()[0];
                }
                match self.through_copies.get(&node) {
                    Some(&input) => Ok(self.graph.find(input)),
                    None => Ok(self.add(node)),
                }
            }
        }
    }

    /// The node for the top of `tree`, with its children in the graph.
    pub(super) fn node(
        &mut self,
        found: &Match,
        tree: &TreeNode,
        reason: Derivation,
    ) -> Result<Node, RuleRefusal> {
        let book = self.graph.book;
        let subtarget = &book.subtarget;
        let mut children: SmallVec<[Root; 8]> = SmallVec::new();
        for child in &tree.children {
            let class = self.build(found, child, reason)?;
            children.push(self.graph.source(class));
        }
        // A node that reads a refinement is only a refinement, which its parent does not expect.
        if children.iter().any(|child| child.is_refinement) {
            return Err(RuleRefusal::InexactOperand);
        }
        let classes: SmallVec<[Id; 8]> = children.iter().map(|child| child.class).collect();
        let Head::Instr { opcode, result } = tree.head else {
            let bank = children.iter().map(|child| child.shape.bank).max().unwrap_or_default();
            let node = Node::new(Op::Head(tree.head), Shape { bank, bits: tree.bits }, &classes);
            return Ok(Node { reason: Aside(reason), ..node });
        };
        let info = subtarget.info(opcode);
        for (operand, child) in info.sources().iter().zip(&children) {
            let can_copy =
                || subtarget.target.copy_size(child.shape.bank, operand.shape()).is_some();
            let is_condition = operand.is_optional_register && child.shape.bank == Bank::FLAG;
            if child.shape.bank != Bank::NONE
                && !is_condition
                && !(operand.class.is_some() && can_copy())
            {
                return Err(RuleRefusal::Bank(operand.name));
            }
        }
        if !info.traits.intersects(Traits::LOAD | Traits::STORE) {
            for &register in &info.implicit_uses {
                if !matches!(subtarget.role(register), Some(Role::Lanes | Role::Mode | Role::Flag))
                {
                    return Err(RuleRefusal::HiddenInput(register));
                }
            }
        }
        // One order for the spellings of an operation, so that it is in the graph only once.
        let own = book.symmetries(opcode).iter().filter(|spelling| spelling.opcode == opcode);
        let rank = |&index: &usize| (children[index].shape.bank, children[index].class);
        let least = own.min_by(|a, b| a.order.iter().map(rank).cmp(b.order.iter().map(rank)));
        let least = least.expect("an opcode is its own first spelling");
        let classes: SmallVec<[Id; 8]> = least.order.iter().map(|&index| classes[index]).collect();

        let shape = subtarget.result_shape(info, result.into());
        let tokens =
            tokens_for(self.graph, info, shape, &classes, found.context.tokens.or(self.home));
        let mut node = Node::new(Op::Head(tree.head), shape, &classes);
        node.tokens = tokens;
        node.reason = Aside(reason);
        node.flags.set(InstrFlags::NOFPEXCEPT, info.traits.contains(Traits::FP_EXCEPTION));
        // The input's instructions keep the order that they came in.
        let is_input = |&child: &Id| self.graph[child].uses > 0 || self.graph[child].leaf.is_some();
        if let [_, swapped] = book.symmetries(opcode)
            && swapped.opcode == opcode
            && classes.iter().all(is_input)
        {
            let children = swapped.order.iter().map(|&index| classes[index]).collect();
            let twin = Node { children, ..node };
            if self.graph.contains(&twin) {
                return Ok(twin);
            }
        }
        Ok(node)
    }
}
