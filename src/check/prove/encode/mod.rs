//! Turns a claim into a formula that is true just where the claim fails.
//!
//! The formula follows one arbitrary lane, under one arbitrary lane mask and mode. Nothing singles that lane out, so
//! what holds there holds in each. A variable is an unknown function of the lane unless it is known to be
//! uniform, and so is all that the semantics leave open. Guards are assumed in that one lane only. Each of
//! these gives the solver more freedom than a machine has, so a true rule may go unproved, but no false one is proved.
//!
//! The pattern may have several right answers, through the bits of a NaN or the sign of a zero under `nsz`. It is
//! evaluated once for each of a few such choices, and the result must equal one of them. Each is a choice that the
//! pattern really has, so trying only a few is safe too. Where the pattern is poison any result is right, and
//! elsewhere the result must not be poison. The effects of the two sides must be equal one by one.
//!
//! `docs/verification.md` lists what is taken on trust.

mod evaluate;
mod memory;

use std::rc::Rc;

use itertools::Itertools;
use rustc_hash::{FxHashMap, FxHashSet};

use super::formula::Formula;
use crate::check::claim::is_per_lane;
use crate::lang::rules::{Claim, Guard, Head, Rulebook, Tree, TreeNode};
use crate::lang::semantics::poison::{Field, OpenResults};
use crate::lang::semantics::{Prim, TermId, float};
use crate::machine::Opcode;
use crate::mir::InstrFlags;

/// How many of a pattern's `nsz` instructions, from the root down, may choose the sign of a zero.
const MAX_SIGN_CHOICES: usize = 3;
const LANE_BITS: u16 = 32;

pub(super) struct Obligation {
    pub formula: Formula,
    /// The guards pass, and the pattern is not poison.
    pub premise: TermId,
    /// The premise holds, and the result is not the pattern's first choice.
    pub differs: TermId,
    /// The premise holds, and the result is none of the pattern's choices.
    pub fails: TermId,
    /// The terms that both sides compute.
    pub shared: FxHashSet<TermId>,
    /// What a counterexample shows.
    pub shown: Vec<(String, TermId)>,
}

#[derive(Clone, Copy)]
struct Encoded {
    term: TermId,
    poison: TermId,
}

/// One evaluation of one side.
#[derive(Clone, Default)]
struct Choice<'a> {
    is_result: bool,
    /// The nodes whose zeros change sign.
    flipped: Vec<&'a TreeNode>,
    /// The NaN that arithmetic makes, in place of the arbitrary one of that width.
    nan: Option<TermId>,
}

struct Encoder<'a> {
    book: &'a Rulebook,
    claim: &'a Claim,
    formula: Formula,
    is_uniform: Vec<bool>,
    variables: Vec<Option<Encoded>>,
    premises: Vec<TermId>,
    lane: TermId,
    choice: Choice<'a>,
    nodes: FxHashMap<(*const TreeNode, TermId), Encoded>,
    poison_cache: FxHashMap<(Opcode, InstrFlags), Rc<OpenResults>>,
    has_ballot: bool,
    /// The address and the contents of the pattern's constant table.
    table: Option<(TermId, TermId)>,
}

/// The error says why the claim cannot be put to a solver.
pub(super) fn encode(
    book: &Rulebook,
    claim: &Claim,
    is_symmetry: bool,
) -> Result<Obligation, String> {
    if let Some(name) = claim.undefined_opcode(book) {
        return Err(format!("`{name}` has no semantics"));
    }
    let subtarget = &book.subtarget;
    let mut formula = Formula::default();
    let lanes = subtarget.lanes;
    let lane = match lanes.ilog2() as u16 {
        0 => formula.terms.constant(0, 1),
        bits => formula.apply("lane", bits, &[]),
    };
    let lane = formula.resize(lane, LANE_BITS);
    let is_uniform = claim.uniform_variables(subtarget, is_symmetry);
    let encoder = Encoder {
        book,
        claim,
        formula,
        is_uniform,
        variables: vec![None; claim.variables.len()],
        premises: Vec::new(),
        lane,
        choice: Choice::default(),
        nodes: FxHashMap::default(),
        poison_cache: FxHashMap::default(),
        has_ballot: false,
        table: None,
    };
    encoder.obligation()
}

impl<'a> Encoder<'a> {
    fn obligation(mut self) -> Result<Obligation, String> {
        let Self { claim, lane, .. } = self;
        let exec = self.exec();
        let mut is_active = self.formula.truth(true);
        if is_per_lane(&self.book.subtarget, &claim.pattern) {
            let always = is_active;
            is_active = self.formula.lane_bit(exec, lane);
            self.formula.lane_bits.insert((exec, lane), always);
        }
        let left = self.side(&claim.pattern, Choice::default());
        let left_effects = self.effects(&claim.pattern);
        let before = self.touched(&claim.pattern);
        self.assume_alignment(&before);
        self.assume_guards();
        let right = self.side(&claim.result, Choice { is_result: true, ..Choice::default() });
        let right_effects = self.effects(&claim.result);
        if left_effects.iter().map(|each| &each.0).ne(right_effects.iter().map(|each| &each.0)) {
            let left = left_effects.iter().map(|each| &each.0).join(", ");
            let right = right_effects.iter().map(|each| &each.0).join(", ");
            return Err(format!("the sides have different effects: [{left}] and [{right}]"));
        }
        let mut agreements = vec![self.formula.not(right.poison)];
        if claim.changes_accesses {
            let after = self.touched(&claim.result);
            agreements.extend(self.agreements_in_memory(&before, &after));
        }
        for (left, right) in left_effects.iter().zip(&right_effects) {
            agreements.push(self.formula.equal(left.1, right.1));
        }

        if self.formula.bits(left.term) != self.formula.bits(right.term) {
            return Err("the sides have different widths".into());
        }
        let [first, any] = self.compare(left.term, right.term, agreements);

        let formula = &mut self.formula;
        let [below_left, below_right] =
            [(left, &left_effects), (right, &right_effects)].map(|(value, effects)| {
                formula.below(&effects.iter().map(|each| each.1).chain([value.term]).collect_vec())
            });
        let shared = &below_left & &below_right;
        self.premises.push(formula.not(left.poison));
        // Leaving the mask out where nothing reads it makes waves of both sizes one query.
        if formula.below(&[&*self.premises, &any].concat()).contains(&exec) {
            self.premises.push(is_active);
        }
        let premise = formula.all(&self.premises);
        let [differs, fails] = [first, any].map(|agreements| {
            let agrees = formula.all(&agreements);
            let disagrees = formula.not(agrees);
            formula.all(&[premise, disagrees])
        });
        let variables = claim.variables.iter().zip(&self.variables);
        let mut shown = variables
            .filter_map(|((name, _), value)| Some((name.clone(), value.as_ref()?.term)))
            .collect_vec();
        let state = formula.below(&[fails]).into_iter().sorted().filter_map(|id| {
            let name = &formula.application(id)?.function;
            (name.starts_with('$') || name == "lane").then(|| (name.clone(), id))
        });
        shown.extend(state);
        for (side, value, effects) in
            [("pattern", left, left_effects), ("result", right, right_effects)]
        {
            shown.extend(effects.into_iter().map(|(name, id)| (format!("{side}'s {name}"), id)));
            if !is_effect(&claim.pattern) {
                shown.push((format!("the {side}"), value.term));
            }
        }
        Ok(Obligation { formula: self.formula, premise, differs, fails, shared, shown })
    }

    fn assume_guards(&mut self) {
        for guard in &self.claim.guards {
            let premise = match *guard {
                Guard::Own { promise: None, .. } => continue,
                Guard::Holds(term) | Guard::Own { promise: Some(term), .. } => {
                    self.expression(term, self.lane).term
                }
                // Such a guard says nothing of the value, but another may contradict it.
                Guard::Is { kind, variable, negated } => {
                    self.formula.truth(!self.claim.requires(variable, &[kind], !negated))
                }
            };
            self.premises.push(premise);
        }
    }

    /// Adds to `agreements` that `right` is the pattern's first answer `left`, and else that it is any of them.
    fn compare(
        &mut self,
        left: TermId,
        right: TermId,
        agreements: Vec<TermId>,
    ) -> [Vec<TermId>; 2] {
        let Self { claim, lane, .. } = *self;
        let bits = self.formula.bits(left);
        let by_lane = self.has_ballot
            && bits == self.book.subtarget.lanes
            && !sides_are_per_lane(self.book, claim);
        let floats = self.root_floats(bits);
        let choices = self.choices(right, &floats);
        let mut lefts = vec![(self.formula.truth(true), left)];
        for (is_possible, choice) in choices {
            lefts.push((is_possible, self.side(&claim.pattern, choice).term));
        }
        // Each float of a packed result makes its own choice.
        let fields = if floats.iter().map(|field| field.1).sum::<u16>() == bits {
            floats
        } else {
            vec![(0, bits)]
        };
        let formula = &mut self.formula;
        let mut first = agreements.clone();
        let mut any = agreements;
        for (offset, bits) in fields {
            let matches = lefts.iter().map(|&(is_possible, left)| {
                let [left, right] = [left, right].map(|side| {
                    if by_lane {
                        formula.lane_bit(side, lane)
                    } else {
                        formula.slice(side, offset, bits)
                    }
                });
                let equal = formula.equal(left, right);
                formula.all(&[is_possible, equal])
            });
            let matches = matches.collect_vec();
            first.push(matches[0]);
            any.push(formula.any(&matches));
        }
        [first, any]
    }

    /// The floats in the value of either root, if they do not overlap.
    fn root_floats(&mut self, bits: u16) -> Vec<Field> {
        let mut fields = Vec::new();
        for node in [&self.claim.pattern, &self.claim.result].into_iter().filter_map(Tree::as_node)
        {
            if let Head::Instr { opcode, result: 0 } = node.head
                && self.book.definition(opcode).is_some()
            {
                let open = self.open(opcode, node.flags);
                fields.extend(open.outputs.iter().flat_map(|output| &output.floats));
            }
        }
        let fields: Vec<Field> = fields.into_iter().sorted().dedup().collect();
        let overlap = fields.iter().tuple_windows().any(|(low, high)| low.0 + low.1 > high.0);
        if !fields.is_empty() && !overlap {
            return fields;
        }
        if float::WIDTHS.contains(&bits) { vec![(0, bits)] } else { Vec::new() }
    }

    /// The other evaluations of the pattern that may match `right`, each with its condition.
    fn choices(&mut self, right: TermId, floats: &[Field]) -> Vec<(TermId, Choice<'a>)> {
        let nodes = self.claim.pattern.walk().into_iter().filter_map(Tree::as_node);
        let free =
            nodes.filter(|node| node.flags.contains(InstrFlags::NSZ) && node.bound.is_none());
        let always = self.formula.truth(true);
        let mut choices = (free.take(MAX_SIGN_CHOICES).powerset().skip(1))
            .map(|flipped| (always, Choice { flipped, ..Choice::default() }))
            .collect_vec();
        for &(offset, bits) in floats {
            let made = self.formula.slice(right, offset, bits);
            let quiet = float::nan(bits).value;
            let [with_bits, quiet] = [
                self.formula.with_constant(Prim::And, made, quiet),
                self.formula.terms.constant(quiet, bits),
            ];
            let is_quiet = self.formula.equal(with_bits, quiet);
            for sign in [0, 1 << (bits - 1)] {
                let nan = Some(self.formula.with_constant(Prim::Xor, made, sign));
                choices.push((is_quiet, Choice { nan, ..Choice::default() }));
            }
        }
        choices
    }

    fn side(&mut self, tree: &'a Tree, choice: Choice<'a>) -> Encoded {
        self.choice = choice;
        self.nodes.clear();
        self.tree(tree, self.lane)
    }
}

fn sides_are_per_lane(book: &Rulebook, claim: &Claim) -> bool {
    [&claim.pattern, &claim.result].iter().any(|side| is_per_lane(&book.subtarget, side))
        || !matches!(claim.pattern.as_node(), Some(TreeNode { head: Head::Instr { .. }, .. }))
}

fn is_effect(tree: &Tree) -> bool {
    matches!(tree.as_node(), Some(TreeNode { head: Head::Instr { .. } | Head::After, bits: 0, .. }))
}
