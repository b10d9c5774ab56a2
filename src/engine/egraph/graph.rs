//! egg's e-graph, with the laws of registers built in: parts, sequences and substitutes.
//!
//! Every later step may use any node of a class for any reader of it, so nothing may be joined that is
//! not the same value. Three things keep that true:
//!
//! - Nodes are hash-consed on all that their value depends on: the operation, the children, the flags, and
//!   the tokens for the lane mask and the mode. A node with an effect is owned by its site, so it equals no other.
//! - Only classes of one bank and width are joined, and only by an exact equality. Anything weaker, such as a
//!   value in another bank or one that merely refines this one, becomes a *substitute*. That is an arrow in one
//!   direction: a reader of this class may read the other, and not the reverse.
//! - The laws of parts look only through nodes that are exact, never through one that refines its class.
//!
//! [`Graph::equate`] refuses an arrow that would close a cycle, so each chain of substitutes ends.

use std::cell::RefCell;

use egg::{EGraph, Id};
use rustc_hash::FxHashMap;
use smallvec::{SmallVec, smallvec};

use super::accesses::Accesses;
use super::facts::{self, Analysis, Facts, Substitute, derive};
use super::floats::FloatMemo;
use super::{Derivation, Node, Op, Owner};
use crate::lang::rules::{Head, RuleId, Rulebook, head_bit};
use crate::lang::semantics::{Evaluator, Known, MODE_BITS, TermInput};
use crate::machine::{Arg, Bank, OpcodeInfo, Operation, Shape};
use crate::mir::{Operand, Promise};
use crate::support::bits::{Bits, mask, sign_extend};

/// How many substitutes to follow from one class. Real chains have two or three.
const MAX_SUBSTITUTES: usize = 8;
/// How many sequences and inserts to look through for a part.
const MAX_NESTING: usize = 64;

/// Where a chain of substitutes ends.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Root {
    pub class: Id,
    pub shape: Shape,
    pub is_refinement: bool,
    /// The heads of every class on the way.
    pub heads: u64,
}

/// The inputs of a register that only passes one of them on, as a PHI does.
#[derive(Clone, Debug, Default)]
pub(crate) struct Phi {
    pub entering: SmallVec<[Id; 2]>,
    /// Those that come round a loop.
    pub carried: SmallVec<[Id; 2]>,
}

pub(crate) struct Graph<'a> {
    /// Private, since egg's `rebuild` would silently do nothing on it. `clippy.toml` forbids that here too.
    egraph: EGraph<Node, Analysis<'a>>,
    pub book: &'a Rulebook,
    /// What [`Op::Operand`] refers to.
    pub operands: Vec<Operand>,
    pub accesses: Accesses,
    /// By the class of their result, which is a leaf.
    pub phis: FxHashMap<Id, Phi>,
    /// What the input promises of floats, by their classes.
    pub promises: FxHashMap<Id, Promise>,
    pub(super) float_memo: RefCell<FloatMemo>,
    operand_numbers: FxHashMap<Operand, u32>,
    constants: FxHashMap<(u64, u16), Id>,
    /// Why a class, by its id before the union, was found to be another.
    merges: FxHashMap<Id, Derivation>,
    /// Each rule that was applied, with the reasons for what it matched.
    reasons: Vec<(RuleId, SmallVec<[Derivation; 2]>)>,
}

impl std::ops::Index<Id> for Graph<'_> {
    type Output = Facts;
    fn index(&self, class: Id) -> &Facts {
        facts::find(&self.egraph, class).1
    }
}

impl std::ops::IndexMut<Id> for Graph<'_> {
    fn index_mut(&mut self, class: Id) -> &mut Facts {
        let class = self.find(class);
        &mut self.egraph.analysis.facts[usize::from(class)]
    }
}

impl<'a> Graph<'a> {
    /// With room for a function of this many instructions.
    pub fn new(book: &'a Rulebook, size: usize) -> Self {
        let analysis = Analysis {
            book,
            facts: Vec::with_capacity(2 * size),
            modes: vec![Bits::unknown(MODE_BITS)],
            evaluator: Evaluator::default(),
            ranges: <_>::default(),
        };
        Self {
            egraph: EGraph::new(analysis),
            book,
            operands: Vec::new(),
            accesses: Accesses::default(),
            phis: FxHashMap::default(),
            promises: FxHashMap::default(),
            float_memo: RefCell::default(),
            operand_numbers: FxHashMap::default(),
            constants: FxHashMap::default(),
            merges: FxHashMap::default(),
            reasons: Vec::new(),
        }
    }

    /// The node's own id, which is also one of its class, and whether the node is new.
    pub fn add_node(&mut self, node: Node) -> (Id, bool) {
        let before = self.node_count();
        (self.egraph.add_uncanonical(node), self.node_count() > before)
    }

    /// The node's class, whether it was there or not.
    pub fn add(&mut self, node: Node) -> Id {
        self.egraph.add(node)
    }

    pub fn lookup(&self, node: Node) -> Option<Id> {
        self.egraph.lookup(node)
    }

    pub fn contains(&self, node: &Node) -> bool {
        self.lookup(node.clone()).is_some()
    }

    /// What would be known of the node, if this were known of each of its children.
    pub fn supposing(&mut self, node: &Node, children: &[Known]) -> Known {
        derive(&mut self.egraph, node, children)
    }

    /// What is known of an input of the node's semantics.
    pub(super) fn input(&self, node: &Node, input: TermInput, bits: u16) -> Known {
        facts::input(&self.egraph, node, input, bits)
    }

    /// What is known of the mode register, by its token.
    pub fn mode(&self, token: u32) -> Bits {
        self.egraph.analysis.modes[token as usize]
    }

    /// A new token for the mode register.
    pub fn add_mode(&mut self, known: Bits) -> u32 {
        self.egraph.analysis.modes.push(known);
        self.egraph.analysis.modes.len() as u32 - 1
    }

    /// By their ids.
    pub fn all_nodes(&self) -> &[Node] {
        self.egraph.nodes()
    }

    pub fn node_count(&self) -> usize {
        self.egraph.nodes().len()
    }

    /// The node that was given this id.
    pub fn node(&self, id: Id) -> &Node {
        self.egraph.id_to_node(id)
    }

    pub fn nodes(&self, class: Id) -> &[Node] {
        match facts::find(&self.egraph, class) {
            // egg's list takes a hash lookup to reach.
            (class, Facts { is_merged: false, .. }) => std::slice::from_ref(self.node(class)),
            (class, _) => &self.egraph[class].nodes,
        }
    }

    /// Makes two classes one, under the older id, which more nodes have among their children.
    pub fn union(&mut self, class: Id, other: Id) -> bool {
        let roots = [self.find(class), self.find(other)];
        self.egraph.union(roots[0].min(roots[1]), roots[0].max(roots[1]))
    }

    /// The same where a rule's result was there already, as `other`, and so cannot tell of the rule.
    pub fn union_because(&mut self, class: Id, other: Id, reason: Derivation) {
        if self.union(class, other) {
            self.merges.entry(other).or_insert(reason);
        }
    }

    pub fn find(&self, class: Id) -> Id {
        self.egraph.find(class)
    }

    pub fn constant(&mut self, value: u128, bits: u16) -> Id {
        let value = (value & mask(bits)) as u64;
        let leaf = || Node::new(Op::Imm(value), Shape { bank: Bank::NONE, bits }, &[]);
        *self.constants.entry((value, bits)).or_insert_with(|| self.egraph.add(leaf()))
    }

    pub fn operand(&mut self, operand: &Operand, bits: u16) -> Id {
        let number = *self.operand_numbers.entry(operand.clone()).or_insert_with(|| {
            self.operands.push(operand.clone());
            self.operands.len() as u32 - 1
        });
        self.egraph.add(Node::new(Op::Operand(number), Shape { bank: Bank::NONE, bits }, &[]))
    }

    /// The class, and then each substitute that follows from it: its canonical id, its facts, and
    /// whether the way there takes a refinement.
    pub fn chain(&self, class: Id) -> impl Iterator<Item = (Id, &Facts, bool)> {
        let (class, facts) = facts::find(&self.egraph, class);
        let links =
            std::iter::successors(Some((class, facts, false)), |&(_, facts, is_refinement)| {
                let next = facts.substitute?;
                let (class, facts) = facts::find(&self.egraph, next.class);
                Some((class, facts, is_refinement || next.is_refinement))
            });
        links.take(MAX_SUBSTITUTES)
    }

    pub fn source(&self, class: Id) -> Root {
        let (mut class, mut facts) = facts::find(&self.egraph, class);
        let mut is_refinement = false;
        let mut heads = facts.heads;
        for _ in 1..MAX_SUBSTITUTES {
            let Some(next) = &facts.substitute else { break };
            is_refinement |= next.is_refinement;
            (class, facts) = facts::find(&self.egraph, next.class);
            heads |= facts.heads;
        }
        Root { class, shape: facts.shape, is_refinement, heads }
    }

    /// The operands of an instruction on these children, with each constant as an immediate.
    pub fn args(&self, info: &OpcodeInfo, children: &[Id]) -> SmallVec<[Arg; 12]> {
        let sources = children.iter().take(info.sources().len()).map(|&child| self.arg(child));
        std::iter::repeat_n(Arg::Other, info.defs).chain(sources).collect()
    }

    fn arg(&self, class: Id) -> Arg {
        let facts = &self[class];
        if facts.leaf == Some(Op::Lanes) {
            return Arg::Reg(self.book.subtarget.target.banks()[0], u64::MAX);
        }
        match facts.constant() {
            Some(value) => Arg::Imm(sign_extend(value, facts.shape.bits) as i64),
            None => Arg::Reg(facts.shape.bank, usize::from(class) as u64),
        }
    }

    /// If this child is a move between lanes that leaves some lanes alone, the node as it is in those lanes.
    pub fn unmoved(&self, node: &Node, position: usize) -> Option<Node> {
        let subtarget = &self.book.subtarget;
        let child = self.find(node.children[position]);
        let mover = self.node(child);
        let Some(Head::Instr { opcode, .. }) = mover.head().filter(|_| mover.tokens.lanes != 0)
        else {
            return None;
        };
        let info = subtarget.info(opcode);
        let exchanges = subtarget.target.exchanges().filter(|it| it.is_move(info))?;
        let args = self.args(info, &mover.children);
        if !exchanges.may_keep(Operation { info, args: &args }) || node.tokens.lanes != 0 {
            return None;
        }
        let mut unmoved = node.clone();
        unmoved.children[position] = mover.children[exchanges.kept_source()];
        Some(unmoved)
    }

    /// Why the value that was first given this id is the same as another, if a rule found that.
    pub fn merge_reason(&self, class: Id) -> Derivation {
        let reason = if self[class].is_merged { self.merges.get(&class) } else { None };
        reason.copied().unwrap_or(Derivation::INPUT)
    }

    pub fn substitute_reason(&self, class: Id) -> Derivation {
        self[class].substitute.map_or(Derivation::INPUT, |substitute| substitute.reason)
    }

    /// Records that `other` can take the place of `class`, which has its width. Returns whether
    /// that is news.
    pub fn equate(
        &mut self,
        class: Id,
        other: Id,
        is_refinement: bool,
        reason: Derivation,
    ) -> bool {
        let to = self[class].shape;
        let from = self[other].shape;
        let first_id = class;
        let class = self.find(class);
        if self.chain(other).any(|(each, ..)| each == class) {
            return false;
        }
        if to == from && !is_refinement {
            self.merges.insert(first_id, reason);
            return self.union(class, other);
        }
        let target = &self.book.subtarget.target;
        // No operand reads a constant in place of a whole register of flags.
        let can_move = from.bank == Bank::NONE && (to.bank != Bank::FLAG || to.bits == 1)
            || to.bank != Bank::FLAG && target.copy_size(from.bank, to).is_some();
        let is_better = self[class].substitute.is_none_or(|old| from.bank < old.bank);
        if can_move && is_better {
            self[class].substitute =
                Some(Substitute { class: other, bank: from.bank, is_refinement, reason });
        }
        can_move && is_better
    }

    /// Brings `class` up to date with what has been found of its node's children. Called in the
    /// order of definitions, this does the work of egg's `rebuild` without a pass over the graph.
    pub fn refine(&mut self, class: Id, node: &Node) {
        if node.owner == Owner::Shared
            && node.children.iter().any(|&child| self.find(child) != child)
        {
            let twin = self.egraph.add(node.clone());
            self.union(class, twin);
        }
        if node.children.iter().any(|&child| self[child].is_refined) {
            let known = derive(&mut self.egraph, node, &[]);
            let facts = &mut self[class];
            facts.is_refined |= facts.learn(known);
        }
    }

    /// The innermost register that `whole` was put together from and that holds these of its bits,
    /// with their offset there.
    pub fn locate(&self, mut whole: Id, mut offset: u16, bits: u16) -> (Id, u16) {
        let structural =
            head_bit(Head::Sequence) | head_bit(Head::Insert(0)) | head_bit(Head::Part(0));
        for _ in 0..MAX_NESTING {
            if self[whole].heads & structural == 0 || self[whole].shape.bits == bits {
                break;
            }
            let mut exact = self.nodes(whole).iter().filter(|node| node.owner == Owner::Shared);
            let Some(inner) = exact.find_map(|node| self.child_holding(node, offset, bits)) else {
                break;
            };
            (whole, offset) = inner;
        }
        (whole, offset)
    }

    /// The child from which a part, a sequence or an insert takes these bits, with their offset there.
    pub(super) fn child_holding(&self, node: &Node, offset: u16, bits: u16) -> Option<(Id, u16)> {
        let (mut start, pieces) = match node.head()? {
            Head::Part(start) => return Some((node.children[0], start + offset)),
            Head::Sequence => (0, &node.children[..]),
            Head::Insert(start) => {
                let end = start + self[node.children[1]].shape.bits;
                if offset + bits <= start || end <= offset {
                    return Some((node.children[0], offset));
                }
                (start, &node.children[1..])
            }
            _ => return None,
        };
        for &piece in pieces {
            let end = start + self[piece].shape.bits;
            if start <= offset && offset + bits <= end {
                return Some((piece, offset - start));
            }
            start = end;
        }
        None
    }

    /// The register of which `parts` are neighbouring parts, with the offset of the first.
    pub fn rejoin(&self, parts: &[Id]) -> Option<(Id, u16)> {
        self.places(*parts.first()?).find(|&(whole, mut offset)| {
            parts.iter().all(|&part| {
                let is_there = self.places(part).any(|place| place == (whole, offset));
                offset += self[part].shape.bits;
                is_there
            })
        })
    }

    /// Each register of which the class is exactly a part, with its offset there.
    fn places(&self, part: Id) -> impl Iterator<Item = (Id, u16)> {
        let is_part = self[part].heads & head_bit(Head::Part(0)) != 0;
        let nodes = if is_part { self.nodes(part) } else { &[] };
        nodes.iter().filter_map(|node| match (node.owner, node.head()?) {
            (Owner::Shared, Head::Part(offset)) => Some((self.find(node.children[0]), offset)),
            _ => None,
        })
    }

    pub fn because(
        &mut self,
        rule: RuleId,
        premises: impl IntoIterator<Item = Derivation>,
    ) -> Derivation {
        let premises = premises.into_iter().filter(|&each| each != Derivation::INPUT);
        self.reasons.push((rule, premises.collect()));
        Derivation(self.reasons.len() as u32 - 1)
    }

    /// Appends the rules behind `reason` that are not in `rules` yet, earliest first.
    pub fn explain(&self, reason: Derivation, rules: &mut Vec<RuleId>) {
        const MAX_STEPS: usize = 32;
        if reason == Derivation::INPUT {
            return;
        }
        let mut steps: SmallVec<[Derivation; 8]> = smallvec![reason];
        for next in 0..MAX_STEPS {
            let Some(step) = steps.get(next) else { break };
            steps.extend_from_slice(&self.reasons[step.0 as usize].1);
        }
        for step in steps.into_iter().rev() {
            let rule = self.reasons[step.0 as usize].0;
            if !rules.contains(&rule) {
                rules.push(rule);
            }
        }
    }
}
