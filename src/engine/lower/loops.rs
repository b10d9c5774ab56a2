//! Finds the known bits and the range that a loop's PHI has on every trip.
//!
//! The graph stays acyclic: the facts are found before any rule runs, and given to the PHI's leaf.
//! Each PHI is first supposed to be no more than what enters it. Its carried inputs are then worked out
//! from that, by the same evaluators as all other facts, and what is supposed widens to take them in. Once
//! nothing changes, it holds by induction: it is true on entry, and each trip keeps it true.
//!
//! A counter would widen to all integers, but for the loop's test. A value for which the latch's branch is
//! sure to leave never comes round, so a range may stop at the bounds that the test compares with.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::Lowered;
use crate::engine::egraph::{Id, Op, Owner, Site};
use crate::lang::semantics::{Evaluator, Known, Range, TermInput};
use crate::machine::{Role, Traits};
use crate::mir::{BlockId, Operand, Reg};
use crate::support::bits::{Bits, mask};

/// How many instructions may lie between a PHI and its next value.
const MAX_DEPTH: usize = 10;
/// Of a PHI that still widens after so many rounds, nothing is supposed, so that the others keep their facts.
const PATIENCE: usize = 7;
const MAX_ROUNDS: usize = 16;

/// A PHI at the head of a loop.
pub(super) struct Carried {
    pub class: Id,
    /// If there is one latch, with a branch on the flag: its block, and the header.
    pub edge: Option<(BlockId, BlockId)>,
}

struct Solver<'l, 'a> {
    lowered: &'l mut Lowered<'a>,
    supposed: FxHashMap<Id, Known>,
    /// What follows from that, in this round.
    found: FxHashMap<Id, Known>,
    /// The first terminator of each latch.
    branches: FxHashMap<BlockId, Site>,
}

pub(super) fn find_loop_facts(lowered: &mut Lowered, phis: &[Carried]) {
    let view = lowered.view;
    let mut branches = FxHashMap::default();
    for site in lowered.sites.iter().filter(|site| site.flag.is_some()) {
        if view.has_trait(&view.function.instrs(site.block)[site.index], Traits::TERMINATOR) {
            branches.entry(site.block).or_insert_with(|| site.clone());
        }
    }
    let mut solver =
        Solver { lowered, supposed: FxHashMap::default(), found: FxHashMap::default(), branches };
    for round in 0..MAX_ROUNDS {
        solver.found.clear();
        let mut has_changed = false;
        for phi in phis {
            has_changed |= solver.widen(phi, round);
        }
        if !has_changed {
            let narrowed: Vec<_> = phis.iter().filter_map(|phi| solver.narrowed(phi)).collect();
            for (class, known) in solver.supposed.into_iter().chain(narrowed) {
                let facts = &mut solver.lowered.graph[class];
                facts.is_refined |= facts.learn(known);
            }
            return;
        }
    }
}

impl Solver<'_, '_> {
    /// Returns whether less is now supposed of the PHI.
    fn widen(&mut self, phi: &Carried, round: usize) -> bool {
        let width = self.lowered.graph[phi.class].shape.bits;
        let old = self.supposed.get(&phi.class).copied();
        if old == Some(Bits::unknown(width).into()) {
            return false;
        }
        let inputs = self.lowered.graph.phis[&phi.class].clone();
        let Some(mut new) = self.either(&inputs.entering, width, MAX_DEPTH) else { return false };
        if let Some(old) = old {
            new = new.either(old, width);
            let mut range = Range::ALL;
            for &input in &inputs.carried {
                let next = self.value(input, MAX_DEPTH).sharpened(width);
                range = self.bounded(phi, input, next, new.sharpened(width).range);
                new = new.either(Known { range, ..next }, width);
            }
            // A carry climbs one bit in each round, so the second change takes all the bits above it.
            let changed = new.bits.unknown & !old.bits.unknown;
            if round > PATIENCE && new != old {
                new = Bits::unknown(width).into();
            } else if round > 1 && changed != 0 {
                new.range = range;
                new.bits.unknown |= mask(width) & !mask(changed.trailing_zeros() as u16);
                new = new.reduced(width);
            }
        }
        self.supposed.insert(phi.class, new);
        old != Some(new)
    }

    /// What the PHI's inputs can be, once what is supposed holds. This wins back what widening gave up, as behind a mask.
    fn narrowed(&mut self, phi: &Carried) -> Option<(Id, Known)> {
        let width = self.lowered.graph[phi.class].shape.bits;
        let inputs = &self.lowered.graph.phis[&phi.class];
        let inputs = [&inputs.entering[..], &inputs.carried[..]].concat();
        Some((phi.class, self.either(&inputs, width, MAX_DEPTH)?))
    }

    fn either(&mut self, inputs: &[Id], width: u16, depth: usize) -> Option<Known> {
        let values = inputs.iter().map(|&input| self.value(input, depth).reduced(width));
        values.reduce(|a, b| a.either(b, width))
    }

    /// What is known of a class, by what is supposed.
    fn value(&mut self, class: Id, depth: usize) -> Known {
        let graph = &self.lowered.graph;
        let class = graph.find(class);
        if let Some(&known) = self.supposed.get(&class).or_else(|| self.found.get(&class)) {
            return known;
        }
        let mut facts = graph[class];
        let node = graph.node(class);
        if depth == 0
            || facts.known.unknown == 0
            || node.owner != Owner::Shared
            || node.tokens.mode != 0
        {
            return facts.all();
        }
        let derived = match (node.op, graph.phis.get(&class)) {
            (Op::Register(_), Some(phi)) if phi.carried.is_empty() => {
                self.either(&phi.entering.clone(), facts.shape.bits, depth - 1)
            }
            (Op::Head(_), _) => {
                let node = node.clone();
                let children = node.children.iter().map(|&child| self.value(child, depth - 1));
                let children: SmallVec<[Known; 8]> = children.collect();
                let graph = &mut self.lowered.graph;
                let is_news =
                    node.children.iter().zip(&children).any(|(&it, new)| graph[it].all() != *new);
                is_news.then(|| graph.supposing(&node, &children))
            }
            _ => None,
        };
        if let Some(known) = derived {
            facts.learn(known);
        }
        self.found.insert(class, facts.all());
        facts.all()
    }

    /// A range that has `current`, and each value of `next` that can come round the loop.
    fn bounded(&mut self, phi: &Carried, input: Id, next: Known, current: Range) -> Range {
        let width = self.lowered.graph[phi.class].shape.bits;
        let all = Range::of(Bits::unknown(width), width);
        let mut limits = self.limits(phi);
        limits.extend([current.low, current.high]);
        limits.sort_unstable();
        let mut leaves = |low: Option<i64>, high: Option<i64>| match low.zip(high) {
            Some((low, high)) if low <= high => self.leaves(
                phi,
                input,
                Known { range: Range { low, high }, ..next }.sharpened(width),
            ),
            _ => true,
        };
        let above = limits.iter().copied().filter(|&limit| limit >= current.high);
        let high = { above }.find(|&limit| leaves(limit.checked_add(1), Some(next.range.high)));
        let below = limits.iter().copied().rev().filter(|&limit| limit <= current.low);
        let low = { below }.find(|&limit| leaves(Some(next.range.low), limit.checked_sub(1)));
        Range { low: low.unwrap_or(all.low), high: high.unwrap_or(all.high) }.both(all)
    }

    /// The numbers round the bounds of what the loop's test compares.
    fn limits(&self, phi: &Carried) -> SmallVec<[i64; 16]> {
        let graph = &self.lowered.graph;
        let flag = phi.edge.and_then(|(latch, _)| self.branches.get(&latch)?.flag);
        let mut limits = SmallVec::new();
        for &child in flag.iter().flat_map(|&flag| &graph.node(graph.find(flag)).children) {
            let Range { low, high } = graph[child].all().sharpened(graph[child].shape.bits).range;
            limits.extend([low, low.saturating_add(1), high.saturating_sub(1), high]);
        }
        limits
    }

    /// Whether the latch is sure not to branch back, if `input` is as `known` says.
    fn leaves(&mut self, phi: &Carried, input: Id, known: Known) -> bool {
        let Some((latch, header)) = phi.edge else { return false };
        let Some((flag, index)) =
            self.branches.get(&latch).and_then(|it| Some((it.flag?, it.index)))
        else {
            return false;
        };
        let graph = &self.lowered.graph;
        let test = graph.node(graph.find(flag)).clone();
        let input = graph.find(input);
        let mut children = SmallVec::<[Known; 8]>::new();
        for &child in &test.children {
            let is_input = self.lowered.graph.find(child) == input;
            children.push(if is_input { known } else { self.value(child, MAX_DEPTH) });
        }
        let flag = self.lowered.graph.supposing(&test, &children).bits;
        let view = self.lowered.view;
        let branch = &view.function.instrs(latch)[index];
        let definition =
            view.info(branch).and_then(|info| self.lowered.graph.book.definition(info.id));
        let Some((terms, condition)) = definition.and_then(|it| Some((&it.terms, it.branch?)))
        else {
            return false;
        };
        let is_flag = |name| view.subtarget.role(name) == Some(Role::Flag);
        let mut evaluator = Evaluator::default();
        evaluator.reset(terms);
        let is_taken = evaluator.eval(terms, condition, &mut |input, bits| match input {
            TermInput::Register(name) if is_flag(name) => flag,
            TermInput::Operand(index) => match branch.operands.get(usize::from(index)) {
                Some(&Operand::Imm(value)) => Bits::exact(value as u128 & mask(bits)),
                Some(Operand::Reg(read)) if matches!(read.reg, Reg::Physical(name) if is_flag(name)) => flag,
                _ => Bits::unknown(bits),
            },
            _ => Bits::unknown(bits),
        });
        let mut others = view.function.instrs(latch)[index + 1..].iter();
        let goes_back = branch.operands.contains(&Operand::Block(header));
        let is_only_way = !goes_back
            || view.cfg.successors[latch].len() == 2
                && others.all(|other| !other.operands.contains(&Operand::Block(header)));
        is_only_way && is_taken.constant() == Some((!goes_back).into())
    }
}
