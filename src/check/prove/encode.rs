//! Turns a claim into a formula that is true just where the claim fails.
//!
//! The formula follows one arbitrary lane, under one arbitrary lane mask and mode. The pattern may
//! have several right answers, through the bits of a NaN or the sign of a zero under `nsz`. It is
//! evaluated once for each of a few such choices, and the result must equal one of them.

use std::rc::Rc;

use itertools::Itertools;
use rustc_hash::{FxHashMap, FxHashSet};

use super::formula::Formula;
use crate::bits::mask;
use crate::check::claim::{Claim, is_per_lane};
use crate::check::leeway::{Field, Leeway, is_nan, magnitude};
use crate::mir::InstrFlags;
use crate::rules::{Guard, Head, Rulebook, Tree, TreeNode};
use crate::semantics::{Definition, Input, Output, Prim, TermId, Terms, float};
use crate::target::{Opcode, Role};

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
struct Value {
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

/// Where an expression's inputs come from, and the values of its terms by lane.
struct Scope<'a> {
    node: Option<(&'a TreeNode, Opcode, &'a Definition)>,
    values: FxHashMap<(TermId, TermId), Value>,
}

struct Encoder<'a> {
    book: &'a Rulebook,
    claim: &'a Claim,
    formula: Formula,
    is_uniform: Vec<bool>,
    variables: Vec<Option<Value>>,
    premises: Vec<TermId>,
    lane: TermId,
    choice: Choice<'a>,
    nodes: FxHashMap<(*const TreeNode, TermId), Value>,
    leeways: FxHashMap<(Opcode, InstrFlags), Rc<Leeway>>,
    has_ballot: bool,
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
    let (mut formula, lanes) = (Formula::default(), subtarget.target.lanes());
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
        leeways: FxHashMap::default(),
        has_ballot: false,
    };
    encoder.obligation()
}

impl<'a> Encoder<'a> {
    fn obligation(mut self) -> Result<Obligation, String> {
        let (claim, lane) = (self.claim, self.lane);
        let lanes = self.book.subtarget.target.lanes();
        let (exec, mut is_active) = (self.exec(), self.formula.truth(true));
        if is_per_lane(&self.book.subtarget, &claim.pattern) {
            let always = is_active;
            is_active = self.formula.lane_bit(exec, lane);
            self.formula.lane_bits.insert((exec, lane), always);
        }
        let left = self.side(&claim.pattern, Choice::default());
        let left_effects = self.effects(&claim.pattern);
        for guard in &claim.guards {
            match *guard {
                Guard::Holds(term) => {
                    let holds = self.expression(term, lane).term;
                    self.premises.push(holds);
                }
                Guard::Is { kind, variable, negated } => {
                    let is_possible = !claim.requires(variable, &[kind], !negated);
                    self.premises.push(self.formula.truth(is_possible));
                }
            }
        }
        let right = self.side(&claim.result, Choice { is_result: true, ..Choice::default() });
        let right_effects = self.effects(&claim.result);
        if left_effects.iter().map(|each| &each.0).ne(right_effects.iter().map(|each| &each.0)) {
            let list = |effects: &[(String, TermId)]| effects.iter().map(|each| &each.0).join(", ");
            let (left, right) = (list(&left_effects), list(&right_effects));
            return Err(format!("the sides have different effects: [{left}] and [{right}]"));
        }
        let mut agreements = vec![self.formula.not(right.poison)];
        for (left, right) in left_effects.iter().zip(&right_effects) {
            agreements.push(self.formula.equal(left.1, right.1));
        }

        let bits = self.formula.bits(left.term);
        if bits != self.formula.bits(right.term) {
            return Err("the sides have different widths".into());
        }
        let by_lane = self.has_ballot
            && bits == lanes
            && !sides_are_per_lane(self.book, claim)
            && self.formula.bits(right.term) == lanes;
        let floats = self.root_floats(bits);
        let choices = self.choices(right.term, &floats);
        let mut lefts = vec![(self.formula.truth(true), left.term)];
        for (is_possible, choice) in choices {
            lefts.push((is_possible, self.side(&claim.pattern, choice).term));
        }
        // Each float of a packed result makes its own choice.
        let fields = if floats.iter().map(|field| field.1).sum::<u16>() == bits {
            floats
        } else {
            vec![(0, bits)]
        };
        let (formula, mut first, mut any) = (&mut self.formula, agreements.clone(), agreements);
        for (offset, bits) in fields {
            let matches = lefts.iter().map(|&(is_possible, left)| {
                let [left, right] = [left, right.term].map(|side| match by_lane {
                    true => formula.lane_bit(side, lane),
                    false => formula.slice(side, offset, bits),
                });
                let equal = formula.equal(left, right);
                formula.all(&[is_possible, equal])
            });
            let matches = matches.collect_vec();
            first.push(matches[0]);
            any.push(formula.any(&matches));
        }

        let outputs = |value: Value, effects: &[(String, TermId)]| {
            effects.iter().map(|each| each.1).chain([value.term]).collect_vec()
        };
        let shared = &formula.below(&outputs(left, &left_effects))
            & &formula.below(&outputs(right, &right_effects));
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
            shown.extend((!is_effect(&claim.pattern)).then(|| (format!("the {side}"), value.term)));
        }
        Ok(Obligation { formula: self.formula, premise, differs, fails, shared, shown })
    }

    /// The floats in the value of either root, if they do not overlap.
    fn root_floats(&mut self, bits: u16) -> Vec<Field> {
        let mut fields = Vec::new();
        for node in [&self.claim.pattern, &self.claim.result].into_iter().filter_map(Tree::as_node)
        {
            if let Head::Instr { opcode, result: 0 } = node.head {
                let leeway = self.leeway(opcode, node.flags);
                fields.extend(leeway.outputs.iter().flat_map(|output| &output.floats));
            }
        }
        let fields: Vec<Field> = fields.into_iter().sorted().dedup().collect();
        let overlap = fields.iter().tuple_windows().any(|(low, high)| low.0 + low.1 > high.0);
        match fields.is_empty() || overlap {
            true => float::WIDTHS.contains(&bits).then_some((0, bits)).into_iter().collect(),
            false => fields,
        }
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
            let (made, quiet) = (self.formula.slice(right, offset, bits), float::nan(bits).value);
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

    fn side(&mut self, tree: &'a Tree, choice: Choice<'a>) -> Value {
        self.choice = choice;
        self.nodes.clear();
        self.tree(tree, self.lane)
    }

    /// What the root does besides giving its value, if it is an instruction with an effect.
    fn effects(&mut self, tree: &'a Tree) -> Vec<(String, TermId)> {
        let Some(node @ &TreeNode { head: Head::Instr { opcode, .. }, .. }) = tree.as_node() else {
            return Vec::new();
        };
        let Some(definition) = self.book.definition(opcode) else { return Vec::new() };
        let mut effects = Vec::new();
        for access in &definition.accesses {
            let kind = if access.stored.is_some() { "store" } else { "load" };
            let name = format!("{}-bit {} {kind}", access.bits, access.space);
            effects.push((format!("{name} address"), access.address));
            effects.extend(access.stored.map(|stored| (format!("{name} value"), stored)));
        }
        effects.extend(definition.branch.map(|condition| ("branch".into(), condition)));
        let has_effect = !effects.is_empty();
        for &(output, term) in &definition.outputs {
            match output {
                Output::Register(register)
                    if has_effect
                        || matches!(
                            self.book.subtarget.role(register),
                            Some(Role::Mode | Role::Lanes)
                        ) =>
                {
                    effects.push((format!("${register}"), term));
                }
                Output::Operand(index) if has_effect => {
                    effects.push((format!("result {index}"), term));
                }
                _ => {}
            }
        }
        let mut scope = Scope { node: Some((node, opcode, definition)), values: <_>::default() };
        let mut value = |term| self.term(&mut scope, &definition.terms, term, self.lane).term;
        effects.into_iter().map(|(name, term)| (name, value(term))).collect()
    }

    fn leeway(&mut self, opcode: Opcode, flags: InstrFlags) -> Rc<Leeway> {
        let definition = self.book.definition(opcode).expect("`encode` has checked");
        let new = || Rc::new(Leeway::new(definition, flags));
        self.leeways.entry((opcode, flags)).or_insert_with(new).clone()
    }

    fn exec(&mut self) -> TermId {
        let subtarget = &self.book.subtarget;
        match subtarget.register_for(Role::Lanes) {
            Some(name) => self.formula.apply(format!("${name}"), subtarget.target.lanes(), &[]),
            None => self.formula.truth(true),
        }
    }

    fn sound(&mut self, term: TermId) -> Value {
        Value { term, poison: self.formula.truth(false) }
    }

    fn variable(&mut self, slot: usize, lane: TermId) -> Value {
        let is_own = self.is_uniform[slot] || lane == self.lane;
        if let Some(value) = self.variables[slot].filter(|_| is_own) {
            return value;
        }
        let args = if self.is_uniform[slot] { &[][..] } else { &[lane] };
        let term = self.formula.apply(format!("?{slot}"), self.claim.variables[slot].1, args);
        let value = self.sound(term);
        if is_own {
            self.variables[slot] = Some(value);
        }
        value
    }

    fn expression(&mut self, term: TermId, lane: TermId) -> Value {
        let scope = &mut Scope { node: None, values: FxHashMap::default() };
        self.term(scope, &self.claim.terms, term, lane)
    }

    /// Recurses no deeper than a rule's text is nested.
    fn tree(&mut self, tree: &'a Tree, lane: TermId) -> Value {
        let node = match *tree {
            Tree::Variable(slot) => return self.variable(slot, lane),
            Tree::Value(term) => return self.expression(term, lane),
            Tree::Lanes => {
                let exec = self.exec();
                return self.sound(exec);
            }
            Tree::Node(ref node) => node,
        };
        if let Some(&known) = self.nodes.get(&(node, lane)) {
            return known;
        }
        // The result can read a bound value, so the pattern has no choice about it.
        let is_chosen = self.choice.nan.is_some() || !self.choice.flipped.is_empty();
        if let Some(slot) = node.bound.filter(|_| is_chosen) {
            return self.variable(slot, lane);
        }
        let children = node.children.iter().map(|child| self.tree(child, lane)).collect_vec();
        let value = match node.head {
            Head::Instr { opcode, result } => self.instruction(node, opcode, result, lane),
            head => {
                let (formula, first) = (&mut self.formula, children[0].term);
                let term = match head {
                    Head::Part(offset) => formula.slice(first, offset, node.bits),
                    Head::Insert(offset) => formula.insert(first, offset, children[1].term),
                    _ => {
                        children[1..].iter().fold(first, |low, high| formula.concat(high.term, low))
                    }
                };
                // A register is poison only if all of it is.
                let poison = children.iter().map(|child| child.poison).collect_vec();
                Value { term, poison: formula.all(&poison) }
            }
        };
        if let Some(slot) = node.bound.filter(|_| lane == self.lane) {
            let earlier = *self.variables[slot].get_or_insert(value);
            self.premises.push(self.formula.equal(earlier.term, value.term));
        }
        self.nodes.insert((node, lane), value);
        value
    }

    fn instruction(
        &mut self,
        node: &'a TreeNode,
        opcode: Opcode,
        result: u8,
        lane: TermId,
    ) -> Value {
        let definition = self.book.definition(opcode).expect("`encode` has checked");
        let Some(root) = definition.result(&self.book.subtarget, result.into()) else {
            let nothing = self.formula.truth(false);
            return self.sound(nothing);
        };
        let leeway = self.leeway(opcode, node.flags);
        let scope = &mut Scope { node: Some((node, opcode, definition)), values: <_>::default() };
        let mut value = self.term(scope, &leeway.terms, root, lane);
        let index = definition.outputs.iter().position(|each| each.0 == Output::Operand(0));
        let Some(openings) = index.filter(|_| result == 0).map(|index| &leeway.outputs[index])
        else {
            return value;
        };
        let mut broken = (openings.poison.iter())
            .map(|&(_, condition)| self.term(scope, &leeway.terms, condition, lane).term)
            .collect_vec();
        if !broken.is_empty() {
            if leeway.terms[root].prim == Prim::Ballot {
                let exec = self.exec();
                broken.push(self.formula.lane_bit(exec, lane));
            }
            let broken = self.formula.all(&broken);
            value.poison = self.formula.any(&[value.poison, broken]);
        }
        if self.choice.flipped.iter().any(|&each| std::ptr::eq(each, node)) {
            for &(offset, bits) in &openings.floats {
                let formula = &mut self.formula;
                let float = formula.slice(value.term, offset, bits);
                let sides = [magnitude(&mut formula.terms, float), formula.terms.constant(0, bits)];
                let is_zero = formula.equal(sides[0], sides[1]);
                let negated = formula.with_constant(Prim::Xor, float, 1 << (bits - 1));
                let float = formula.choose(is_zero, negated, float);
                value.term = formula.insert(value.term, offset, float);
            }
        }
        value
    }

    fn nan(&mut self, bits: u16) -> TermId {
        self.choice.nan.filter(|&nan| self.formula.bits(nan) == bits).unwrap_or_else(|| {
            let payload = self.formula.apply("nan", bits, &[]);
            self.formula.with_constant(Prim::Or, payload, float::nan(bits).value)
        })
    }

    /// Recurses no deeper than the limit that the compiler puts on terms.
    fn term(&mut self, scope: &mut Scope<'a>, terms: &Terms, id: TermId, lane: TermId) -> Value {
        if let Some(&known) = scope.values.get(&(id, lane)) {
            return known;
        }
        let (term, bits) = (&terms[id], terms[id].bits);
        let value = match term.prim {
            Prim::Input(input) => self.input(scope, terms, input, bits, lane),
            Prim::Ballot | Prim::ReadLane | Prim::FirstLane => self.across_lanes(scope, terms, id),
            Prim::If => {
                let condition = self.term(scope, terms, term.args[0], lane);
                let arms = match self.formula.terms.value_of(condition.term) {
                    Some(truth) => [2 - truth as usize; 2],
                    None => [1, 2],
                };
                let [then, otherwise] =
                    arms.map(|arm| self.term(scope, terms, term.args[arm], lane));
                let taken = self.formula.choose(condition.term, then.poison, otherwise.poison);
                Value {
                    term: self.formula.choose(condition.term, then.term, otherwise.term),
                    poison: self.formula.any(&[condition.poison, taken]),
                }
            }
            prim => {
                let args = term.args.iter().map(|&arg| self.term(scope, terms, arg, lane));
                let (args, poison): (Vec<_>, Vec<_>) =
                    args.map(|arg| (arg.term, arg.poison)).unzip();
                let term = match prim {
                    Prim::Nan => self.nan(bits),
                    Prim::Approximate => self.formula.apply("approximate", bits, &args),
                    Prim::Opaque(name) => self.formula.apply(format!("opaque {name}"), bits, &args),
                    Prim::LaneBit => self.formula.lane_bit(args[0], lane),
                    _ if float::gives_float(prim) => {
                        let raw = self.formula.add(prim, bits, &args);
                        let (is_nan, nan) = (is_nan(&mut self.formula.terms, raw), self.nan(bits));
                        self.formula.choose(is_nan, nan, raw)
                    }
                    _ => self.formula.add(prim, bits, &args),
                };
                Value { term, poison: self.formula.any(&poison) }
            }
        };
        scope.values.insert((id, lane), value);
        value
    }

    fn across_lanes(&mut self, scope: &mut Scope<'a>, terms: &Terms, id: TermId) -> Value {
        let (term, own, exec) = (&terms[id], self.lane, self.exec());
        if term.prim == Prim::Ballot {
            self.has_ballot = true;
            let (condition, formula) =
                (self.term(scope, terms, term.args[0], own), &mut self.formula);
            let is_active = formula.lane_bit(exec, own);
            let bit = formula.all(&[is_active, condition.term]);
            // Other lanes agree between two masks only if the conditions are the very same term.
            let others = formula.apply(format!("{:?}", condition.term), term.bits, &[]);
            let (one, place) =
                (formula.terms.constant(1, term.bits), formula.resize(own, term.bits));
            let own_bit = formula.binary(Prim::Shl, one, place);
            let other_bits = formula.not(own_bit);
            let others =
                [exec, other_bits].iter().fold(others, |a, &b| formula.binary(Prim::And, a, b));
            let with_own = formula.binary(Prim::Or, others, own_bit);
            let lanes = formula.choose(bit, with_own, others);
            formula.lane_bits.insert((lanes, own), bit);
            return Value { term: lanes, poison: formula.all(&[is_active, condition.poison]) };
        }
        let lane = match term.args.get(1) {
            Some(&number) => self.term(scope, terms, number, own).term,
            None => {
                let reversed =
                    self.formula.add(Prim::ReverseBits, self.formula.bits(exec), &[exec]);
                self.formula.add(Prim::LeadingZeros, self.formula.bits(exec), &[reversed])
            }
        };
        let lane = self.formula.resize(lane, LANE_BITS);
        let last = self.book.subtarget.target.lanes() - 1;
        let lane = self.formula.with_constant(Prim::And, lane, u128::from(last) & mask(LANE_BITS));
        let value = self.term(scope, terms, term.args[0], lane);
        let reads_register = scope.node.is_some_and(|(node, ..)| {
            matches!(node.children[..], [Tree::Variable(slot), ..] if !self.is_uniform[slot])
        });
        if !self.choice.is_result || term.prim == Prim::FirstLane || reads_register {
            return value;
        }
        // What a result computes or copies reaches only the active lanes.
        let is_active = self.formula.lane_bit(exec, lane);
        let stale = self.formula.apply("stale", term.bits, &[]);
        Value { term: self.formula.choose(is_active, value.term, stale), ..value }
    }

    fn input(
        &mut self,
        scope: &mut Scope<'a>,
        terms: &Terms,
        input: Input,
        bits: u16,
        lane: TermId,
    ) -> Value {
        let subtarget = &self.book.subtarget;
        let term = match (input, scope.node) {
            (Input::Operand(slot), None) => return self.variable(slot.into(), lane),
            (Input::Operand(index), Some((node, opcode, _))) => {
                let child = &node.children[usize::from(index) - subtarget.info(opcode).defs];
                return self.tree(child, lane);
            }
            (Input::Register(register), node) => match (subtarget.role(register), node) {
                (Some(Role::Flag), Some((TreeNode { children, .. }, ..)))
                    if let Some(flag) = children.last() =>
                {
                    return self.tree(flag, lane);
                }
                (Some(Role::Lanes), _) => self.exec(),
                _ => self.formula.apply(format!("${register}"), bits, &[]),
            },
            (Input::Lane, _) => lane,
            (Input::Loaded(index), Some((.., definition))) => {
                let access = &definition.accesses[usize::from(index)];
                let address = self.term(scope, terms, access.address, lane).term;
                let memory = format!("{} at {} bits", access.space, self.formula.bits(address));
                self.formula.apply(memory, bits, &[address, lane])
            }
            (Input::Unspecified, Some((node, opcode, _))) => {
                let children = node.children.iter().map(|child| self.tree(child, lane).term);
                let args = children.chain([lane]).collect_vec();
                self.formula.apply(subtarget.info(opcode).text, bits, &args)
            }
            (_, node) => {
                let roots = [&self.claim.pattern, &self.claim.result].map(Tree::as_node);
                let node = node.map(|(node, ..)| node);
                let name = match node {
                    Some(node) if roots.iter().flatten().any(|&root| std::ptr::eq(root, node)) => {
                        "undefined".into()
                    }
                    Some(node) => format!("undefined {node:p}"),
                    None => format!("undefined {}", self.formula.unknowns.len()),
                };
                self.formula.apply(name, bits, &[lane])
            }
        };
        self.sound(term)
    }
}

fn sides_are_per_lane(book: &Rulebook, claim: &Claim) -> bool {
    [&claim.pattern, &claim.result].iter().any(|side| is_per_lane(&book.subtarget, side))
        || !matches!(claim.pattern.as_node(), Some(TreeNode { head: Head::Instr { .. }, .. }))
}

fn is_effect(tree: &Tree) -> bool {
    matches!(tree.as_node(), Some(TreeNode { head: Head::Instr { .. }, bits: 0, .. }))
}
