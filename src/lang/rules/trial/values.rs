//! Chooses the values of a trial: edge cases and random ones, which pass the claim's guards.
//!
//! A row of values is rolled, and then mended: as long as a condition fails, one of the variables that
//! it reads is rolled again. Rolls favour the claim's own numbers, and values that balance one of its
//! comparisons, so that `(eq (add ?x 5) ?y)` is soon met.

use itertools::Itertools;

use super::Experiment;
use super::wave::{Side, Wave, Window, free_variables};
use crate::cost::custom::{Facts, GuardHook};
use crate::lang::rules::{Claim, Guard, Tree, VariableKind};
use crate::lang::semantics::samples::edge_value;
use crate::lang::semantics::{Known, MODE_BITS, Prim, Range, TermId, TermInput};
use crate::machine::{OperandInfo, Subtarget};
use crate::support::bits::{Bits, MAX_BITS, mask, sign_extend};
use crate::support::hash::{mix, noise};

/// How many times to change one variable before giving up on a row.
const MAX_REPAIRS: usize = 200;
/// How many rows the lanes share, if an instruction reads other lanes.
const ROWS: u16 = 3;
/// One trial in so many has most of its lanes active, where only a ballot would read them all.
const CROWDED_BALLOTS: usize = 64;

/// Something that a row of values must make true.
enum Condition<'a> {
    Holds(TermId),
    IsLiteral(usize),
    /// A guard in Rust gives this answer on these variables.
    Answers(&'a GuardHook, &'a [usize], bool),
    /// The variable agrees with what the match knows of it.
    IsKnown(usize),
    /// A second `as` of one variable has the value of the first.
    Equals(usize, &'a Tree),
}

pub(super) struct Values<'a> {
    subtarget: &'a Subtarget,
    claim: &'a Claim,
    facts: &'a [Known],
    /// Each with the slots that it depends on. The slot after the variables is the mode.
    conditions: Vec<(Condition<'a>, Vec<usize>)>,
    /// For each slot, the operand that it fills if that is a field and never a register.
    fields: Vec<Option<&'a OperandInfo>>,
    is_uniform: Vec<bool>,
    /// The numbers that the claim mentions, which are where its boundaries are.
    landmarks: Vec<u128>,
    /// The two sides of each of its comparisons.
    comparisons: Vec<[TermId; 2]>,
    reads_other_lanes: bool,
    has_ballot: bool,
    random: u64,
}

impl<'a> Values<'a> {
    pub fn new(experiment: &Experiment<'a>, wave: &Wave<'a>, seed: u64) -> Self {
        let Experiment { book, claim, is_symmetry, facts } = *experiment;
        let terms = &claim.terms;
        let comparisons =
            terms.all.iter().filter(|term| matches!(term.prim, Prim::Eq | Prim::Ult | Prim::Slt));
        let mut this = Self {
            subtarget: &book.subtarget,
            claim,
            facts,
            conditions: Vec::new(),
            fields: vec![None; claim.variables.len() + 1],
            is_uniform: claim.uniform_variables(&book.subtarget, is_symmetry),
            landmarks: terms.all.ids().filter_map(|id| terms.value_of(id)).collect(),
            comparisons: comparisons.map(|term| [term.args[0], term.args[1]]).collect(),
            reads_other_lanes: wave.uses(&[Prim::ReadLane, Prim::FirstLane, Prim::Exchange]),
            has_ballot: wave.uses(&[Prim::Ballot]),
            random: seed,
        };
        this.is_uniform.push(true);
        this.study_pattern(wave);
        this.study_guards(wave);
        // The result's values must come out constant, or the rule does not apply.
        for tree in claim.result.walk() {
            let Tree::Value(term) = *tree else { continue };
            for slot in this.slots_of_term(wave, term) {
                this.is_uniform[slot] = true;
            }
        }
        this
    }

    fn study_pattern(&mut self, wave: &Wave<'a>) {
        for tree in self.claim.pattern.walk() {
            let Some(node) = tree.as_node() else { continue };
            if let Some(slot) = node.bound
                && !wave.bound[slot].is_some_and(|first| std::ptr::eq(first, tree))
            {
                let slots = [self.slots_of(wave, &[slot]), free_variables(&wave.bound, tree)];
                self.conditions.push((Condition::Equals(slot, tree), slots.concat()));
            }
            let Some(opcode) = tree.opcode() else { continue };
            for (child, operand) in node.children.iter().zip(self.subtarget.info(opcode).sources())
            {
                if let (&Tree::Variable(slot), None) = (child, operand.class) {
                    self.fields[slot] = Some(operand);
                    self.is_uniform[slot] = true;
                }
            }
        }
    }

    fn study_guards(&mut self, wave: &Wave<'a>) {
        let is_at_match = !self.facts.is_empty();
        for guard in &self.claim.guards {
            let condition = match *guard {
                // It has passed on the facts, so it vouches for every value that agrees with them.
                Guard::Own { .. } if is_at_match => continue,
                Guard::Holds(term) | Guard::Own { promise: Some(term), .. } => {
                    (Condition::Holds(term), self.slots_of_term(wave, term))
                }
                Guard::Own { ref test, ref variables, negated, .. } => {
                    (Condition::Answers(test, variables, !negated), self.slots_of(wave, variables))
                }
                Guard::Is { kind: VariableKind::Literal, variable, negated: false } => {
                    (Condition::IsLiteral(variable), self.slots_of(wave, &[variable]))
                }
                Guard::Is { .. } => continue,
            };
            self.conditions.push(condition);
        }
        for slot in (0..self.claim.variables.len()).filter(|_| is_at_match) {
            self.conditions.push((Condition::IsKnown(slot), self.slots_of(wave, &[slot])));
        }
    }

    /// The slots that these variables depend on.
    fn slots_of(&self, wave: &Wave, variables: &[usize]) -> Vec<usize> {
        let trees = variables.iter().map(|&slot| Tree::Variable(slot));
        trees.flat_map(|tree| free_variables(&wave.bound, &tree)).collect()
    }

    fn slots_of_term(&self, wave: &Wave, term: TermId) -> Vec<usize> {
        let slots = self.claim.terms.inputs(term).into_iter().flat_map(|input| match input {
            TermInput::Operand(slot) => self.slots_of(wave, &[slot.into()]),
            TermInput::Register(_) => vec![self.claim.variables.len()],
            _ => Vec::new(),
        });
        slots.collect()
    }

    /// Sets the wave up for one trial. Returns whether values were found.
    pub fn choose(&mut self, wave: &mut Wave, seed: u64) -> bool {
        wave.seed = seed;
        wave.lane = self.below(self.subtarget.lanes.into()) as u16;
        wave.active = self.lane_mask() | 1 << wave.lane;
        let slots = self.fields.len();
        *wave.rows_mut() = vec![vec![0; slots]];
        if !self.fill(wave, 0, &(0..slots).collect_vec()) {
            return false;
        }
        let per_lane = self.is_uniform.iter().positions(|&is| !is).collect_vec();
        if !self.reads_other_lanes && !self.has_ballot || per_lane.is_empty() {
            return true;
        }
        let first = wave.rows_mut()[0].clone();
        for row in 1..ROWS.min(self.subtarget.lanes) {
            wave.rows_mut().push(first.clone());
            if !self.fill(wave, row, &per_lane) {
                wave.rows_mut()[usize::from(row)].clone_from(&first);
            }
        }
        // A guard may read a node that reads the other rows.
        self.first_failure(wave, wave.lane).is_none()
    }

    fn lane_mask(&mut self) -> u64 {
        let lanes = self.subtarget.lanes;
        let odds = if self.reads_other_lanes { 2 } else { CROWDED_BALLOTS };
        let chosen = match self.below(2 * odds) {
            0 => u64::MAX,
            1 => self.next(),
            _ => 1 << self.below(lanes.into()) | 1 << self.below(lanes.into()),
        };
        chosen & mask(lanes) as u64
    }

    /// Gives new values to the `free` slots of a row. Returns whether it then meets every condition.
    fn fill(&mut self, wave: &mut Wave, row: u16, free: &[usize]) -> bool {
        for &slot in free {
            self.reroll(wave, row, slot);
        }
        for _ in 0..MAX_REPAIRS {
            let Some(slots) = self.first_failure(wave, wave.lane ^ row) else { return true };
            let slots = slots.iter().copied().filter(|slot| free.contains(slot)).collect_vec();
            if slots.is_empty() {
                return false;
            }
            let slot = slots[self.below(slots.len())];
            self.reroll(wave, row, slot);
        }
        false
    }

    /// The slots of the first condition that does not hold in a lane.
    fn first_failure(&self, wave: &Wave, lane: u16) -> Option<&[usize]> {
        let failed = self.conditions.iter().find(|(each, _)| !self.holds(each, wave, lane));
        failed.map(|(_, slots)| &**slots)
    }

    fn holds(&self, condition: &Condition, wave: &Wave, lane: u16) -> bool {
        let read =
            |tree: &Tree| wave.read(tree, Side::Pattern, lane, Window::whole(wave.bits(tree)));
        match *condition {
            Condition::Holds(term) => wave.expression(term, Side::Pattern, lane) == Bits::exact(1),
            Condition::IsLiteral(slot) => {
                let value = read(&Tree::Variable(slot)).value;
                !self.subtarget.target.is_free_constant(value, self.bits(slot))
            }
            Condition::Answers(guard, variables, answer) => {
                let facts = variables.iter().map(|&slot| {
                    let bits = self.bits(slot);
                    let known = read(&Tree::Variable(slot));
                    let Range { low, high } = Range::of(known, bits);
                    Facts { bits, known, range: low..=high, uses: 1 }
                });
                guard(&facts.collect_vec()) == answer
            }
            Condition::IsKnown(slot) => {
                let value = read(&Tree::Variable(slot)).value;
                self.conform(slot, value) == value
            }
            Condition::Equals(slot, tree) => read(&Tree::Variable(slot)) == read(tree),
        }
    }

    fn bits(&self, slot: usize) -> u16 {
        self.claim.variables.get(slot).map_or(MODE_BITS, |&(_, bits)| bits)
    }

    /// The value if it agrees with the facts of the match, and otherwise one that is likely to.
    fn conform(&self, slot: usize, mut value: u128) -> u128 {
        let bits = self.bits(slot);
        if let Some(&Known { bits: known, range }) = self.facts.get(slot) {
            let low = i128::from(range.low);
            let high = i128::from(range.high);
            let signed = sign_extend(value, bits);
            if range != Range::ALL && !(low..=high).contains(&signed) {
                value = (low + signed.rem_euclid(high - low + 1)) as u128;
            }
            value = known.min() | value & known.unknown;
        }
        value & mask(bits)
    }

    fn reroll(&mut self, wave: &mut Wave, row: u16, slot: usize) {
        let value = match self.fields[slot] {
            _ if slot == self.claim.variables.len() => self.next().into(),
            Some(operand) => self.roll_field(operand, wave, row, slot),
            None => self.roll(wave, row, slot),
        };
        wave.rows_mut()[usize::from(row)][slot] = self.conform(slot, value);
    }

    fn roll_field(
        &mut self,
        operand: &OperandInfo,
        wave: &mut Wave,
        row: u16,
        slot: usize,
    ) -> u128 {
        let default = operand.default.unwrap_or(0) as u128;
        let value = match self.below(8) {
            0..6 if operand.default.is_none() => self.roll(wave, row, slot),
            0..4 => default,
            4..6 => default ^ self.below(4) as u128,
            _ => self.below(16) as u128,
        };
        let target = &self.subtarget.target;
        let immediate = target.immediate(operand, value & mask(operand.bits));
        immediate.map_or(default, |each| target.immediate_bits(operand, each.value))
    }

    fn roll(&mut self, wave: &mut Wave, row: u16, slot: usize) -> u128 {
        let bits = self.bits(slot).min(MAX_BITS);
        let edge = edge_value(self.next(), bits);
        let values = &wave.rows_mut()[usize::from(row)];
        let old = values[slot];
        let other = values[self.below(values.len())];
        let step = (self.below(3) as u128).wrapping_sub(1);
        match self.below(24) {
            0 | 1 => self.landmark(),
            2 => self.landmark().wrapping_add(step),
            3 => self.landmark().wrapping_sub(self.landmark()),
            4 => other,
            5 => [!other, other & edge, !other & edge, other | edge, other.wrapping_add(step)]
                [self.below(5)],
            6 | 7 => self.below(70) as u128,
            8 => (self.below(70) as u128).wrapping_neg(),
            9 => edge >> self.below(bits.into()),
            10 => noise(self.next()) >> (MAX_BITS - 1 - self.below(bits.into()) as u16),
            11 => mask(self.below(bits.into()) as u16 + 1) << self.below(bits.into()),
            12 | 13 if !self.comparisons.is_empty() => self.balance(wave, row, old),
            _ => edge,
        }
    }

    /// The value that would make the sides of some comparison equal, if they are simple in it.
    fn balance(&mut self, wave: &Wave, row: u16, old: u128) -> u128 {
        let index = self.below(self.comparisons.len());
        let [left, right] = self.comparisons[index]
            .map(|side| wave.expression(side, Side::Pattern, wave.lane ^ row).value);
        match self.below(3) {
            0 => old.wrapping_add(left).wrapping_sub(right),
            1 => old.wrapping_add(right).wrapping_sub(left),
            _ => old ^ left ^ right,
        }
    }

    fn landmark(&mut self) -> u128 {
        let index = self.below(self.landmarks.len());
        self.landmarks.get(index).copied().unwrap_or(0)
    }

    fn next(&mut self) -> u64 {
        self.random = mix(self.random);
        self.random
    }

    fn below(&mut self, count: usize) -> usize {
        (self.next() >> 16) as usize % count.max(1)
    }
}
