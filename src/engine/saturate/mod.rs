//! Applies the rules until none adds anything, or a budget runs out.
//!
//! Nodes are visited in the order of their definitions, and each new node at once. A node's children
//! are therefore complete before it is matched, and no node is matched twice.

mod matcher;

use std::cell::LazyCell;

use smallvec::SmallVec;

use self::matcher::{Match, Matcher, Value, inputs};
use super::egraph::graph::Source;
use super::egraph::{Graph, Id, Node, Op, Owner, Reason, Tokens};
use super::lower::{Lowered, tokens_for};
use crate::aside::Aside;
use crate::lang::rules::{Head, Rule, RuleId, Tree, TreeNode};
use crate::lang::semantics::Evaluator;
use crate::machine::{Bank, Opcode, Role, Shape, Traits};
use crate::mir::InstrFlags;

pub(crate) use self::matcher::Miss;

/// How much the rules may add for each instruction of the input. Counting work and not time keeps
/// the output the same from run to run.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Limits {
    pub nodes: usize,
    /// How many rules may build on one another.
    pub depth: usize,
}

impl Default for Limits {
    fn default() -> Self {
        Self { nodes: 400, depth: 24 }
    }
}

#[derive(Debug, Default)]
pub(crate) struct Saturation {
    /// The first rule that was cut short by the limits.
    pub stopped: Option<RuleId>,
    pub nodes: usize,
    /// What became of the watched rule at each class where it came close.
    pub trace: Vec<(Id, Trace)>,
}

#[derive(Clone, Debug)]
pub(crate) enum Trace {
    /// With the rule's instance.
    Missed(usize, Miss),
    /// Its result has an operand that the instruction cannot take, or an unknown value.
    Unbuildable,
    Applied,
}

struct Saturator<'g, 'a> {
    graph: &'g mut Graph<'a>,
    limits: Limits,
    watched: Option<RuleId>,
    outcome: Saturation,
    registers: Vec<Value>,
    /// The children of the node that is being matched, once they have been looked up.
    children: Vec<Value>,
    /// Empty lists that have room already.
    spare_matches: Vec<Vec<Match<'a>>>,
    evaluator: Evaluator,
    /// The size of the graph at which the present instruction's budget ends.
    ceiling: usize,
    depth: usize,
    /// The tokens at the present instruction.
    home: Tokens,
}

/// `watched` is a rule to trace.
pub(crate) fn saturate(
    lowered: &mut Lowered,
    limits: Limits,
    watched: Option<RuleId>,
) -> Saturation {
    let (outcome, registers, evaluator, home) = Default::default();
    let mut this = Saturator {
        graph: &mut lowered.graph,
        limits,
        watched,
        outcome,
        registers,
        children: Vec::new(),
        spare_matches: Vec::new(),
        evaluator,
        ceiling: 0,
        depth: 0,
        home,
    };
    for (class, home) in std::mem::take(&mut lowered.unvisited) {
        let node = this.graph.node(class).clone();
        (this.home, this.ceiling) = (home, this.graph.node_count() + limits.nodes);
        this.graph.refine(class, &node);
        this.visit(&node, class);
    }
    Saturation { nodes: this.graph.node_count(), ..this.outcome }
}

/// Every spelling of the instructions that the node's children may be.
fn opcodes_below(graph: &Graph, node: &Node) -> SmallVec<[Opcode; 16]> {
    let mut opcodes = SmallVec::new();
    for (class, ..) in node.children.iter().flat_map(|&child| graph.chain(child)) {
        for node in graph.nodes(class) {
            if let Some(Head::Instr { opcode, .. }) = node.head() {
                opcodes.extend(graph.book.symmetries(opcode).iter().map(|each| each.opcode));
            }
        }
    }
    opcodes
}

impl<'a> Saturator<'_, 'a> {
    fn visit(&mut self, node: &Node, class: Id) {
        let book = self.graph.book;
        self.depth += 1;
        match node.head() {
            Some(Head::Part(offset)) => self.see_through_part(node, class, offset),
            Some(Head::Sequence) => self.see_through_sequence(node, class),
            _ => {}
        }
        let mut found = self.spare_matches.pop().unwrap_or_default();
        self.find_matches(node, class, None, &mut found);
        found.drain(..).for_each(|found| self.apply(&found, node, class));
        // Nothing is gained by other ways to compute a constant.
        let is_open = self.graph.source(class).shape.bank != Bank::NONE
            || matches!(node.owner, Owner::Site(_));
        self.children.clear();
        match node.head().filter(|_| is_open) {
            Some(Head::Instr { opcode, result }) => {
                for spelling in book.symmetries(opcode) {
                    let head = Head::Instr { opcode: spelling.opcode, result };
                    self.find_matches(node, class, Some((head, Some(&spelling.order))), &mut found);
                }
            }
            Some(head) => self.find_matches(node, class, Some((head, None)), &mut found),
            None => {}
        }
        found.iter().for_each(|found| self.apply(found, node, class));
        found.clear();
        self.spare_matches.push(found);
        self.depth -= 1;
    }

    /// `spelling` is the head that the node is read as, and the order of its children then.
    fn find_matches(
        &mut self,
        node: &Node,
        class: Id,
        spelling: Option<(Head, Option<&[usize]>)>,
        matches: &mut Vec<Match<'a>>,
    ) {
        let (book, root) = (self.graph.book, spelling.map(|(head, _)| head));
        let rules = book.rules(root);
        if rules.is_empty() {
            return;
        }
        let graph = &*self.graph;
        // Registers beyond the first few are only scratch, and keep their room.
        let (count, value) = (1 + node.children.len(), Value::of(graph, class));
        self.registers.resize(self.registers.len().max(count), value);
        self.registers[0] = value;
        let mut below = 0;
        if let Some((_, order)) = spelling {
            if self.children.is_empty() {
                self.children.extend(node.children.iter().map(|&child| Value::of(graph, child)));
            }
            for (index, register) in self.registers[1..count].iter_mut().enumerate() {
                *register = self.children[order.map_or(index, |order| order[index])];
                below |= register.heads;
            }
        }
        let first = self.registers[..if spelling.is_some() { count } else { 1 }].iter();
        let constants = first.rfold(0, |all, value| all << 1 | u64::from(value.is_constant()));
        // A trace tells of the flags and constants that a node lacks.
        let (flags, constants) = if self.watched.is_some() {
            (InstrFlags::all(), u64::MAX)
        } else {
            (node.flags, constants)
        };
        let (registers, evaluator) = (&mut self.registers, &mut self.evaluator);
        let mut matcher = Matcher { graph, registers, evaluator, matches, miss: None, attempts: 0 };
        let opcodes_below = LazyCell::new(|| opcodes_below(graph, node));
        let is_below = |wanted| opcodes_below.contains(&wanted);
        rules.visit(book, (flags, below), is_below, |rule| {
            let fits =
                |tree: &TreeNode| root == Some(tree.head) && tree.children.len() + 1 == count;
            if rule.program.constants & !constants == 0 && rule.pattern.as_node().is_none_or(fits) {
                matcher.run(rule, node);
                if let Some(miss) = matcher.miss.filter(|_| self.watched == Some(rule.id)) {
                    self.outcome.trace.push((class, Trace::Missed(rule.instance, miss)));
                }
            }
        });
    }

    /// A part of a copy is a copy of the part, and a part of a sequence is what was put there.
    fn see_through_part(&mut self, node: &Node, class: Id, offset: u16) {
        let source = self.graph.source(node.children[0]);
        let copied = (source.class, source.is_loose, self.graph.stand_in_reason(node.children[0]));
        for (whole, is_loose, reason) in [(node.children[0], false, node.reason.0), copied] {
            let (inner, inner_offset) = self.graph.locate(whole, offset, node.shape.bits);
            if self.graph[inner].shape.bank != Bank::NONE
                && self.graph.find(inner) != self.graph.find(node.children[0])
                && self.has_budget()
            {
                let part = self.part(inner, inner_offset, node.shape.bits, reason);
                self.graph.equate(class, part, is_loose, reason);
            }
        }
    }

    /// Neighbouring parts of one register, joined again, are a part of it.
    fn see_through_sequence(&mut self, node: &Node, class: Id) {
        let sources: SmallVec<[_; 4]> =
            node.children.iter().map(|&part| self.graph.source(part)).collect();
        let parts: SmallVec<[Id; 4]> = sources.iter().map(|source| source.class).collect();
        if let Some((whole, offset)) = self.graph.rejoin(&parts).filter(|_| self.has_budget()) {
            let is_loose = node.is_loose() || sources.iter().any(|source| source.is_loose);
            let part = self.part(whole, offset, node.shape.bits, node.reason.0);
            self.graph.equate(class, part, is_loose, node.reason.0);
        }
    }

    fn part(&mut self, whole: Id, offset: u16, bits: u16, reason: Reason) -> Id {
        let found = self.graph[whole].shape;
        if found.bits == bits {
            return whole;
        }
        let node = Node::new(Op::Head(Head::Part(offset)), Shape { bits, ..found }, &[whole]);
        self.add(Node { reason: Aside(reason), ..node })
    }

    fn has_budget(&self) -> bool {
        self.graph.node_count() < self.ceiling && self.depth < self.limits.depth
    }

    fn add(&mut self, node: Node) -> Id {
        let (id, is_new) = self.graph.add_node(node.clone());
        if is_new {
            self.visit(&node, id);
        }
        self.graph.find(id)
    }

    fn apply(&mut self, found: &Match, root: &Node, class: Id) {
        if !self.has_budget() {
            self.outcome.stopped.get_or_insert(found.rule.id);
            return;
        }
        let applied = self.try_apply(found, root, class);
        if self.watched == Some(found.rule.id) {
            self.outcome
                .trace
                .push((class, applied.map_or(Trace::Unbuildable, |()| Trace::Applied)));
        }
    }

    fn try_apply(&mut self, found: &Match, root: &Node, class: Id) -> Option<()> {
        // What follows from a lane that may be inactive can stand for it, but not the other way round.
        let is_loose = matches!(root.head(), Some(Head::Instr { opcode, result })
            if self.graph.book.reads_any_lane(opcode, result))
            || found.context.is_loose
            || found.variables.iter().any(|value| value.is_loose);
        let is_anchored = matches!(root.owner, Owner::Site(_));
        let reason = self.graph.because(found.rule.id, found.context.reasons);
        let tree = match &found.rule.result {
            Tree::Node(tree) if !matches!(tree.head, Head::Part(_)) => tree,
            // An anchored instruction stays, but its readers may read a constant.
            Tree::Variable(_) | Tree::Node(_)
                if is_anchored && found.rule.pattern.as_node().is_some() =>
            {
                return None;
            }
            tree => {
                let other = self.build(found, tree, reason)?;
                let is_loose = is_loose && found.rule.pattern.as_node().is_some();
                let news = self.graph.equate(class, other, is_loose, reason);
                return (news || self.graph.source(class).class == self.graph.source(other).class)
                    .then_some(());
            }
        };
        let mut node = self.node(found, tree, reason)?;
        // A register that may be in either of two banks keeps that freedom, and a sequence of
        // constants is made in the bank that needs it.
        if node.shape.bank.overlaps(root.shape.bank) || node.shape.bank == Bank::NONE {
            node.shape = root.shape;
        }
        if is_anchored {
            (node.shape == root.shape && self.has_same_effect(root, &node, found.rule))
                .then_some(())?;
            (node.owner, node.flags) =
                (root.owner, root.flags & (InstrFlags::FAST_MATH | InstrFlags::NOFPEXCEPT));
        } else if node.shape != root.shape {
            let other = self.add(node);
            return self.graph.equate(class, other, is_loose, reason).then_some(());
        } else if is_loose {
            node.owner =
                if let Owner::Refines(_) = root.owner { root.owner } else { Owner::Refines(class) };
            node.flags |= if node.tokens.mode == 0 {
                InstrFlags::empty()
            } else {
                found.context.flags & InstrFlags::FAST_MATH
            };
        }
        let (other, is_new) = self.graph.add_node(node.clone());
        self.graph.union(class, other);
        if is_new {
            self.visit(&node, class);
        }
        Some(())
    }

    /// Whether `new` may run in the place of the anchored `old`. The rule's proof covers memory and
    /// the mode. It does not cover exceptions, so those allow only another spelling of one operation.
    fn has_same_effect(&self, old: &Node, new: &Node, rule: &Rule) -> bool {
        let (
            Some(Head::Instr { opcode: old_opcode, result: 0 }),
            Some(Head::Instr { opcode, result: 0 }),
        ) = (old.head(), new.head())
        else {
            return false;
        };
        let (before, after) =
            (self.graph.book.subtarget.info(old_opcode), self.graph.book.subtarget.info(opcode));
        let is_flat = |tree: &Tree| tree.walk().into_iter().filter_map(Tree::as_node).count() == 1;
        let values = |info: &crate::machine::OpcodeInfo| {
            info.sources().iter().filter(|operand| operand.default.is_none()).count()
        };
        let is_respelling =
            is_flat(&rule.pattern) && is_flat(&rule.result) && values(before) == values(after);
        (before.traits, before.defs) == (after.traits, after.defs)
            && (&before.implicit_defs, &before.implicit_uses)
                == (&after.implicit_defs, &after.implicit_uses)
            && before.defs <= 1
            && (before.traits.intersects(Traits::LOAD | Traits::STORE) || is_respelling)
    }

    fn build(&mut self, found: &Match, tree: &Tree, reason: Reason) -> Option<Id> {
        match *tree {
            Tree::Variable(slot) => Some(found.variables[slot].source),
            Tree::Value(term) => {
                let terms = &found.rule.terms;
                self.evaluator.reset(terms);
                let value = self.evaluator.eval(
                    terms,
                    term,
                    &mut inputs(self.graph, |slot| &found.variables[slot], found.context.tokens),
                );
                Some(self.graph.constant(
                    value.constant().filter(|_| terms[term].bits <= 64)?,
                    terms[term].bits,
                ))
            }
            Tree::Lanes => {
                let shape =
                    Shape { bank: Bank::NONE, bits: self.graph.book.subtarget.target.lanes() };
                let tokens = Tokens { lanes: found.context.tokens.or(self.home).lanes, mode: 0 };
                Some(self.graph.add(Node { tokens, ..Node::new(Op::Lanes, shape, &[]) }))
            }
            Tree::Node(TreeNode { head: Head::Part(offset), bits, ref children, .. }) => {
                let whole = self.build(found, &children[0], reason)?;
                let (inner, offset) = self.graph.locate(whole, offset, bits);
                match self.graph[inner].shape.bank {
                    Bank::NONE => self.graph[inner]
                        .known
                        .slice(offset, bits)
                        .constant()
                        .map(|value| self.graph.constant(value, bits)),
                    _ => Some(self.part(inner, offset, bits, reason)),
                }
            }
            Tree::Node(ref tree) => {
                let mut node = self.node(found, tree, reason)?;
                if node.shape.bank == Bank::NONE {
                    node.shape.bank = self.graph.book.subtarget.target.banks()[0];
                }
                Some(self.add(node))
            }
        }
    }

    /// The node for the top of `tree`, with its children in the graph. `None` if an operand can
    /// never take its child.
    fn node(&mut self, found: &Match, tree: &TreeNode, reason: Reason) -> Option<Node> {
        let (book, subtarget) = (self.graph.book, &self.graph.book.subtarget);
        let mut children: SmallVec<[Source; 8]> = SmallVec::new();
        for child in &tree.children {
            let class = self.build(found, child, reason)?;
            children.push(self.graph.source(class));
        }
        // Reading a loose stand-in would make this node loose, which its parent does not expect.
        children.iter().all(|child| !child.is_loose).then_some(())?;
        let classes: SmallVec<[Id; 8]> = children.iter().map(|child| child.class).collect();
        let Head::Instr { opcode, result } = tree.head else {
            let shape = Shape {
                bank: children.iter().map(|child| child.shape.bank).max()?,
                bits: tree.bits,
            };
            return Some(Node {
                reason: Aside(reason),
                ..Node::new(Op::Head(tree.head), shape, &classes)
            });
        };
        let info = subtarget.info(opcode);
        for (operand, child) in info.sources().iter().zip(&children) {
            let can_copy =
                || subtarget.target.copy_size(child.shape.bank, operand.shape()).is_some();
            (child.shape.bank == Bank::NONE || operand.class.is_some() && can_copy())
                .then_some(())?;
        }
        let is_followed = |&register: &_| {
            matches!(subtarget.role(register), Some(Role::Lanes | Role::Mode | Role::Flag))
        };
        (info.traits.intersects(Traits::LOAD | Traits::STORE)
            || info.implicit_uses.iter().all(is_followed))
        .then_some(())?;
        // One order for the spellings of an operation, so that it is in the graph only once.
        let own = book.symmetries(opcode).iter().filter(|spelling| spelling.opcode == opcode);
        let rank = |&index: &usize| (children[index].shape.bank, children[index].class);
        let least = own.min_by(|a, b| a.order.iter().map(rank).cmp(b.order.iter().map(rank)))?;
        let classes: SmallVec<[Id; 8]> = least.order.iter().map(|&index| classes[index]).collect();

        let shape = subtarget.result_shape(info, result.into());
        let tokens =
            tokens_for(self.graph, info, shape, &classes, found.context.tokens.or(self.home));
        let flags = if info.traits.contains(Traits::FP_EXCEPTION) {
            InstrFlags::NOFPEXCEPT
        } else {
            InstrFlags::empty()
        };
        Some(Node {
            flags,
            tokens,
            reason: Aside(reason),
            ..Node::new(Op::Head(tree.head), shape, &classes)
        })
    }
}
