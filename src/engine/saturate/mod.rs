//! Applies the rules until none adds anything, or a budget runs out.
//!
//! Nodes are visited in the order of their definitions, and each new node at once. A node's children
//! are therefore complete before it is matched, and no node is matched twice.

mod accesses;
mod apply;
mod demanded;
mod guards;
mod matcher;

use std::cell::LazyCell;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use self::matcher::{Match, Matched, Matcher};
use super::egraph::{Derivation, Graph, Id, Node, Op, Owner, Tokens};
use super::lower::Lowered;
use crate::engine::egraph::NewAccess;
use crate::lang::rules::{Head, RuleId, TreeNode};
use crate::lang::semantics::{Evaluator, RangeEvaluator};
use crate::machine::{Bank, Opcode, Shape};
use crate::mir::InstrFlags;
use crate::support::aside::Aside;

pub(crate) use self::apply::RuleRefusal;
pub(crate) use self::guards::Evidence;
pub(crate) use self::matcher::Miss;

const WORD: u16 = 32;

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
    /// The first of the user's rules that was cut short by the limits, or else the first of ours.
    pub stopped: Option<RuleId>,
    pub nodes: usize,
    /// What became of the watched rule at each class where it came close.
    pub trace: Vec<(Id, Trace)>,
}

#[derive(Clone, Debug)]
pub(crate) enum Trace {
    /// With the rule's instance, and the facts of a failed guard's variables.
    Missed(usize, Miss, Vec<Evidence>),
    Refused(RuleRefusal),
    Applied,
}

struct Saturator<'g, 'a> {
    graph: &'g mut Graph<'a>,
    limits: Limits,
    watched: Option<RuleId>,
    outcome: Saturation,
    registers: Vec<Matched>,
    /// The children of the node that is being matched, once they have been looked up.
    children: Vec<Matched>,
    /// Empty lists that have room already.
    spare_matches: Vec<Vec<Match<'a>>>,
    evaluator: Evaluator,
    ranges: RangeEvaluator,
    /// The size of the graph at which the present instruction's budget ends.
    ceiling: usize,
    depth: usize,
    /// The tokens at the present instruction.
    home: Tokens,
    /// The heads that rules about demanded bits can match.
    narrowing_heads: u64,
    /// What was found for each class and demand.
    narrowings: FxHashMap<(Id, u128), Option<demanded::Narrowed>>,
    /// The input's instructions that read copies, as a rule would build them from the copies' sources.
    through_copies: FxHashMap<Node, Id>,
}

/// `watched` is a rule to trace.
pub(super) fn saturate(
    lowered: &mut Lowered,
    limits: Limits,
    watched: Option<RuleId>,
) -> Saturation {
    let book = lowered.graph.book;
    let mut this = Saturator {
        graph: &mut lowered.graph,
        limits,
        watched,
        outcome: Saturation::default(),
        registers: Vec::new(),
        children: Vec::new(),
        spare_matches: Vec::new(),
        evaluator: Evaluator::default(),
        ranges: RangeEvaluator::default(),
        ceiling: 0,
        depth: 0,
        home: Tokens::default(),
        narrowing_heads: book.rules(Some(Head::Demanded)).inner_heads(),
        narrowings: FxHashMap::default(),
        through_copies: FxHashMap::default(),
    };
    for (class, home) in std::mem::take(&mut lowered.unvisited) {
        let node = this.graph.node(class).clone();
        this.home = home;
        this.ceiling = this.graph.node_count() + limits.nodes;
        this.graph.refine(class, &node);
        this.note_through_copies(&node, class);
        this.visit(&node, class);
        this.narrow_operands(&node, class);
        this.add_unmoved(&node, class);
        if let Owner::Site(site) = node.owner {
            this.merge_stores(site, NewAccess { class, first: site }, 0);
        }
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

    fn note_through_copies(&mut self, node: &Node, class: Id) {
        let graph = &*self.graph;
        let is_copy = |&child: &Id| graph[child].substitute.is_some();
        if node.owner == Owner::Shared
            && matches!(node.head(), Some(Head::Instr { .. }))
            && node.children.iter().any(is_copy)
            && node.children.iter().all(|&child| !graph.source(child).is_refinement)
        {
            let children = node.children.iter().map(|&child| graph.source(child).class).collect();
            self.through_copies.entry(Node { children, ..node.clone() }).or_insert(class);
        }
    }

    /// The matches of a root that is in no class. `class` stands for it in a trace.
    fn matches_of(&mut self, root: &Node, class: Id) -> Vec<Match<'a>> {
        let mut found = Vec::new();
        self.children.clear();
        self.find_matches(root, class, root.head().map(|head| (head, None)), &mut found);
        found
    }

    /// Adds what the instruction gives in a lane that its source's move leaves alone, which a fused form would need.
    fn add_unmoved(&mut self, node: &Node, class: Id) {
        if node.owner != Owner::Shared || self.graph[class].shape.bits != WORD {
            return;
        }
        for position in 0..node.children.len() {
            if let Some(unmoved) = self.graph.unmoved(node, position).filter(|_| self.has_budget())
            {
                self.add(unmoved);
            }
        }
    }

    /// `spelling` is the head that the node is read as, and the order of its children then.
    fn find_matches(
        &mut self,
        node: &Node,
        class: Id,
        spelling: Option<(Head, Option<&[usize]>)>,
        matches: &mut Vec<Match<'a>>,
    ) {
        let book = self.graph.book;
        let root = spelling.map(|(head, _)| head);
        let rules = book.rules(root);
        if rules.is_empty() {
            return;
        }
        let graph = &*self.graph;
        // Registers beyond the first few are only scratch, and keep their room.
        let count = 1 + node.children.len();
        let value = Matched::of(graph, class);
        self.registers.resize(self.registers.len().max(count), value);
        self.registers[0] = value;
        let mut below = 0;
        if let Some((_, order)) = spelling {
            if self.children.is_empty() {
                self.children.extend(node.children.iter().map(|&child| Matched::of(graph, child)));
            }
            for (index, register) in self.registers[1..count].iter_mut().enumerate() {
                *register = self.children[order.map_or(index, |order| order[index])];
                below |= register.heads;
            }
        }
        let first = self.registers[..if spelling.is_some() { count } else { 1 }].iter();
        let mut constants = first.rfold(0, |all, value| all << 1 | u64::from(value.is_constant()));
        let mut flags = node.flags;
        // A trace tells of the flags and constants that a node lacks.
        if self.watched.is_some() {
            flags = InstrFlags::all();
            constants = u64::MAX;
        }
        let mut matcher = Matcher {
            graph,
            registers: &mut self.registers,
            evaluator: &mut self.evaluator,
            ranges: &mut self.ranges,
            matches,
            miss: None,
            evidence: self.watched.map(|_| Vec::new()),
            attempts: 0,
        };
        let opcodes_below = LazyCell::new(|| opcodes_below(graph, node));
        let is_below = |wanted| opcodes_below.contains(&wanted);
        rules.visit(book, flags, below, is_below, |rule| {
            let fits =
                |tree: &TreeNode| root == Some(tree.head) && tree.children.len() + 1 == count;
            if rule.program.constants & !constants == 0 && rule.pattern.as_node().is_none_or(fits) {
                matcher.run(rule, node);
                if let Some(miss) = matcher.miss.filter(|_| self.watched == Some(rule.id)) {
                    let evidence = matcher.evidence.clone().unwrap_or_default();
                    self.outcome.trace.push((class, Trace::Missed(rule.instance, miss, evidence)));
                }
            }
        });
    }

    /// A part of a copy is a copy of the part, and a part of a sequence is what was put there.
    fn see_through_part(&mut self, node: &Node, class: Id, offset: u16) {
        let source = self.graph.source(node.children[0]);
        let copied =
            (source.class, source.is_refinement, self.graph.substitute_reason(node.children[0]));
        for (whole, is_refinement, reason) in [(node.children[0], false, node.reason.0), copied] {
            let (inner, inner_offset) = self.graph.locate(whole, offset, node.shape.bits);
            if self.graph[inner].shape.bank != Bank::NONE
                && self.graph.find(inner) != self.graph.find(node.children[0])
                && self.has_budget()
            {
                let part = self.part(inner, inner_offset, node.shape.bits, reason);
                self.graph.equate(class, part, is_refinement, reason);
            }
        }
        // Rules know a half as a part of its word, however wide the register around that is.
        let whole = node.children[0];
        if node.shape.bits < WORD && self.graph[whole].shape.bits > WORD && self.has_budget() {
            let word = self.part(whole, offset - offset % WORD, WORD, node.reason.0);
            let half = self.part(word, offset % WORD, node.shape.bits, node.reason.0);
            self.graph.equate(class, half, node.is_refinement(), node.reason.0);
        }
    }

    /// Neighbouring parts of one register, joined again, are a part of it.
    fn see_through_sequence(&mut self, node: &Node, class: Id) {
        let sources: SmallVec<[_; 4]> =
            node.children.iter().map(|&part| self.graph.source(part)).collect();
        let parts: SmallVec<[Id; 4]> = sources.iter().map(|source| source.class).collect();
        if let Some((whole, offset)) = self.graph.rejoin(&parts).filter(|_| self.has_budget()) {
            let is_refinement =
                node.is_refinement() || sources.iter().any(|source| source.is_refinement);
            let part = self.part(whole, offset, node.shape.bits, node.reason.0);
            self.graph.equate(class, part, is_refinement, node.reason.0);
        }
    }

    fn part(&mut self, whole: Id, offset: u16, bits: u16, reason: Derivation) -> Id {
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
            let rules = &self.graph.book.library.rules;
            let is_users = !rules[found.rule.id].is_shipped;
            if self.outcome.stopped.is_none_or(|old| is_users && rules[old].is_shipped) {
                self.outcome.stopped = Some(found.rule.id);
            }
            return;
        }
        let applied = self.try_apply(found, root, class);
        self.trace(found, class, applied);
    }

    fn trace(&mut self, found: &Match, class: Id, applied: Result<(), RuleRefusal>) {
        if self.watched == Some(found.rule.id) {
            let trace = applied.map_or_else(Trace::Refused, |()| Trace::Applied);
            self.outcome.trace.push((class, trace));
        }
    }
}
