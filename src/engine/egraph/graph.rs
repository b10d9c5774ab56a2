//! egg's e-graph, with the laws of registers built in: parts, sequences and substitutes.

use egg::{EGraph, Id};
use rustc_hash::FxHashMap;
use smallvec::{SmallVec, smallvec};

use super::facts::{self, Analysis, Facts, Substitute, derive};
use super::{Derivation, Node, Op, Owner};
use crate::lang::rules::{Head, RuleId, Rulebook, head_bit};
use crate::lang::semantics::{Evaluator, MODE_BITS};
use crate::machine::{Arg, Bank, OpcodeInfo, Shape};
use crate::mir::Operand;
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

pub(crate) struct Graph<'a> {
    /// Private, since egg's `rebuild` would silently do nothing on it. `clippy.toml` forbids that here too.
    egraph: EGraph<Node, Analysis<'a>>,
    pub book: &'a Rulebook,
    /// What [`Op::Operand`] refers to.
    pub operands: Vec<Operand>,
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
        let (operands, operand_numbers, constants, merges, reasons) = Default::default();
        Self {
            egraph: EGraph::new(analysis),
            book,
            operands,
            operand_numbers,
            constants,
            merges,
            reasons,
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

    pub fn contains(&self, node: &Node) -> bool {
        self.egraph.lookup(node.clone()).is_some()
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
        let (class, other) = (self.find(class), self.find(other));
        self.egraph.union(class.min(other), class.max(other))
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
        let link = |class: Id, is_refinement: bool| {
            let (class, facts) = facts::find(&self.egraph, class);
            (class, facts, is_refinement)
        };
        let next = move |&(_, facts, is_refinement): &(Id, &Facts, bool)| {
            facts.substitute.map(|next| link(next.class, is_refinement || next.is_refinement))
        };
        std::iter::successors(Some(link(class, false)), next).take(MAX_SUBSTITUTES)
    }

    pub fn source(&self, class: Id) -> Root {
        let (mut class, mut facts) = facts::find(&self.egraph, class);
        let (mut is_refinement, mut heads) = (false, facts.heads);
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
        let arg = |&child: &Id| match &self[child] {
            Facts { leaf: Some(Op::Lanes), .. } => {
                Arg::Reg(self.book.subtarget.target.banks()[0], u64::MAX)
            }
            facts => facts
                .constant()
                .map_or(Arg::Reg(facts.shape.bank, usize::from(child) as u64), |value| {
                    Arg::Imm(sign_extend(value, facts.shape.bits) as i64)
                }),
        };
        let sources = children.iter().take(info.sources().len()).map(arg);
        std::iter::repeat_n(Arg::Other, info.defs).chain(sources).collect()
    }

    /// Why the value that was first given this id is the same as another, if a rule found that.
    pub fn merge_reason(&self, class: Id) -> Derivation {
        self[class]
            .is_merged
            .then(|| self.merges.get(&class).copied())
            .flatten()
            .unwrap_or(Derivation::INPUT)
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
        let (to, from) = (self[class].shape, self[other].shape);
        let (first_id, class) = (class, self.find(class));
        if self.chain(other).any(|(each, ..)| each == class) {
            return false;
        }
        if to == from && !is_refinement {
            self.merges.insert(first_id, reason);
            return self.union(class, other);
        }
        let target = &self.book.subtarget.target;
        let can_move = from.bank == Bank::NONE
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
            let known = derive(&mut self.egraph, node);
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
            let width = |class: Id| self[class].shape.bits;
            let within = |class: Id, start: u16| {
                (start <= offset && offset + bits <= start + width(class))
                    .then(|| (class, offset - start))
            };
            let mut exact = self.nodes(whole).iter().filter(|node| node.owner == Owner::Shared);
            let inner = exact.find_map(|node| match node.head()? {
                Head::Part(start) => Some((node.children[0], start + offset)),
                Head::Sequence => {
                    let starts = node
                        .children
                        .iter()
                        .scan(0, |end, &part| Some(std::mem::replace(end, *end + width(part))));
                    node.children.iter().zip(starts).find_map(|(&part, start)| within(part, start))
                }
                Head::Insert(start) => {
                    let is_clear =
                        offset + bits <= start || start + width(node.children[1]) <= offset;
                    within(node.children[1], start)
                        .or(is_clear.then_some((node.children[0], offset)))
                }
                _ => None,
            });
            let Some(inner) = inner else { break };
            (whole, offset) = inner;
        }
        (whole, offset)
    }

    /// The register of which `parts` are neighbouring parts, with the offset of the first.
    pub fn rejoin(&self, parts: &[Id]) -> Option<(Id, u16)> {
        let places = |part: Id| {
            let is_part = self[part].heads & head_bit(Head::Part(0)) != 0;
            let nodes = if is_part { self.nodes(part) } else { &[] };
            let exact = nodes.iter().filter(|node| node.owner == Owner::Shared);
            exact.filter_map(|node| match node.head()? {
                Head::Part(offset) => Some((self.find(node.children[0]), offset)),
                _ => None,
            })
        };
        places(*parts.first()?).find(|&(whole, start)| {
            let follows = |offset: u16, &part: &Id| {
                places(part)
                    .any(|place| place == (whole, offset))
                    .then(|| offset + self[part].shape.bits)
            };
            parts.iter().try_fold(start, follows).is_some()
        })
    }

    pub fn because(
        &mut self,
        rule: RuleId,
        premises: impl IntoIterator<Item = Derivation>,
    ) -> Derivation {
        self.reasons
            .push((rule, premises.into_iter().filter(|&each| each != Derivation::INPUT).collect()));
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
            rules.extend((!rules.contains(&rule)).then_some(rule));
        }
    }
}
