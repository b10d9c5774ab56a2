//! Finds values for a claim's variables that make its guards pass.

use itertools::Itertools;

use super::Dice;
use crate::lang::rules::{Claim, Head, Rulebook, Tree};
use crate::lang::semantics::samples::edge_value;
use crate::lang::semantics::{Evaluator, MODE_BITS, TermId, TermInput, Terms};
use crate::machine::{OperandInfo, Role};
use crate::support::bits::{Bits, MAX_BITS, mask};

/// How many times to change one variable before giving up on the guards.
const MAX_REPAIRS: usize = 400;

/// A claim, with what is needed to choose its variables.
pub(super) struct Sampler<'a> {
    book: &'a Rulebook,
    claim: &'a Claim,
    /// For each variable, the operand that it fills if that is a field and never a register.
    pub fields: Vec<Option<&'a OperandInfo>>,
    /// The node that each variable is bound to by `as`.
    pub bound: Vec<Option<&'a Tree>>,
    /// Each guard, with the slots that it depends on. The slot after the variables is the mode.
    guards: Vec<(TermId, Vec<usize>)>,
    /// The numbers that the rule mentions, which are where its boundaries are.
    landmarks: Vec<u128>,
}

impl<'a> Sampler<'a> {
    pub fn new(book: &'a Rulebook, claim: &'a Claim) -> Self {
        let count = claim.variables.len();
        let (mut fields, mut bound) = (vec![None; count], vec![None; count]);
        for tree in claim.pattern.walk() {
            let Some(node) = tree.as_node() else { continue };
            node.bound.into_iter().for_each(|slot| bound[slot] = Some(tree));
            let Head::Instr { opcode, .. } = node.head else { continue };
            for (child, operand) in node.children.iter().zip(book.subtarget.info(opcode).sources())
            {
                if let (&Tree::Variable(slot), None) = (child, operand.class) {
                    fields[slot] = Some(operand);
                }
            }
        }
        let landmarks = claim.terms.all.ids().filter_map(|id| claim.terms.value_of(id)).collect();
        let mut this = Self { book, claim, fields, bound, guards: Vec::new(), landmarks };
        for guard in &claim.guards {
            if let Some(term) = guard.premise() {
                this.guards.push((term, this.slots_read(term)));
            }
        }
        this
    }

    /// The slots that one of the claim's terms depends on.
    pub fn slots_read(&self, term: TermId) -> Vec<usize> {
        let slots = self.claim.terms.inputs(term).into_iter().flat_map(|input| match input {
            TermInput::Operand(slot) => match self.bound[usize::from(slot)] {
                None => vec![slot.into()],
                Some(tree) => (tree.walk().into_iter())
                    .filter_map(
                        |each| if let Tree::Variable(slot) = each { Some(*slot) } else { None },
                    )
                    .collect(),
            },
            TermInput::Register(_) => vec![self.bound.len()],
            _ => Vec::new(),
        });
        slots.collect()
    }

    pub fn is_guarded(&self, slot: usize) -> bool {
        self.guards.iter().any(|(_, slots)| slots.contains(&slot))
    }

    /// `others` are the values so far, to which a guard may relate this one.
    fn roll(&self, slot: usize, others: &[u128], dice: &mut Dice) -> u128 {
        let Some(&(_, bits)) = self.claim.variables.get(slot) else {
            return u128::from(dice.next()) & mask(MODE_BITS);
        };
        let target = &self.book.subtarget.target;
        if let Some(operand) = self.fields[slot] {
            let default = operand.default.unwrap_or(0) as u128;
            let value = match dice.below(8) {
                _ if operand.default.is_none() && dice.one_in(2) => edge_value(dice.next(), bits),
                0..3 => default,
                3..6 => default ^ dice.below(4) as u128,
                _ => dice.below(16) as u128,
            };
            let immediate = target.immediate(operand, value);
            return immediate.map_or(default, |each| target.immediate_bits(operand, each.value));
        }
        let near = dice.pick(&self.landmarks).copied().unwrap_or(0);
        let other = dice.pick(others).copied().unwrap_or(0);
        let edge = edge_value(dice.next(), bits.min(MAX_BITS));
        mask(bits)
            & match dice.below(16) {
                0 => near,
                1 => near.wrapping_add(dice.below(3) as u128).wrapping_sub(1),
                2 => other,
                3 => [!other, other & edge, !other & edge, other | edge][dice.below(4)],
                4 => dice.below(70) as u128,
                5 => (dice.below(70) as u128).wrapping_neg(),
                6 => edge >> dice.below(bits.min(MAX_BITS).into()),
                _ => edge,
            }
    }

    /// A value for each slot, and last the mode. Those in `kept` stay as they are.
    pub fn sample(&self, kept: &[Option<u128>], dice: &mut Dice) -> Option<Vec<u128>> {
        let kept = |slot: usize| kept.get(slot).copied().flatten();
        let mut values = Vec::new();
        for slot in 0..=self.bound.len() {
            values.push(kept(slot).unwrap_or_else(|| self.roll(slot, &values, dice)));
        }
        for _ in 0..MAX_REPAIRS {
            let fails = |(term, _): &&(TermId, _)| self.value(*term, &values) != Bits::exact(1);
            let Some((_, slots)) = self.guards.iter().find(fails) else { return Some(values) };
            let free = slots.iter().copied().filter(|&slot| kept(slot).is_none()).collect_vec();
            let slot = *dice.pick(&free)?;
            values[slot] = self.roll(slot, &values, dice);
        }
        None
    }

    /// One of the claim's terms, for these values.
    pub fn value(&self, term: TermId, values: &[u128]) -> Bits {
        evaluate(&self.claim.terms, term, |input, bits| match input {
            TermInput::Operand(slot) => match self.bound[usize::from(slot)] {
                Some(tree) => self.tree(tree, values),
                None => Bits::exact(values[usize::from(slot)]),
            },
            TermInput::Register(_) => Bits::exact(values[self.bound.len()]),
            _ => Bits::unknown(bits),
        })
    }

    /// What can be told of a part of the pattern without running it.
    fn tree(&self, tree: &Tree, values: &[u128]) -> Bits {
        let (node, subtarget) = match *tree {
            Tree::Variable(slot) => return Bits::exact(values[slot]),
            Tree::Value(term) => return self.value(term, values),
            Tree::Lanes => return Bits::unknown(self.book.subtarget.lanes),
            Tree::Node(ref node) => (node, &self.book.subtarget),
        };
        let child = |index: usize| self.tree(&node.children[index], values);
        match node.head {
            Head::Copy => child(0),
            Head::Part(offset) if offset + node.bits <= MAX_BITS => {
                child(0).slice(offset, node.bits)
            }
            Head::Instr { opcode, result }
                if let Some(definition) = self.book.definition(opcode)
                    && let Some(term) = definition.result(subtarget, result.into()) =>
            {
                evaluate(&definition.terms, term, |input, bits| match input {
                    TermInput::Operand(index) => {
                        child(usize::from(index) - subtarget.info(opcode).defs)
                    }
                    TermInput::Register(name) if subtarget.role(name) == Some(Role::Mode) => {
                        Bits::exact(values[self.bound.len()])
                    }
                    _ => Bits::unknown(bits),
                })
            }
            _ => Bits::unknown(node.bits),
        }
    }
}

fn evaluate(terms: &Terms, term: TermId, mut inputs: impl FnMut(TermInput, u16) -> Bits) -> Bits {
    let mut evaluator = Evaluator::default();
    evaluator.reset(terms);
    evaluator.eval(terms, term, &mut inputs)
}
