//! Evaluates one side of a claim, symbolically, in one lane.

use std::rc::Rc;

use itertools::Itertools;
use rustc_hash::FxHashMap;

use super::{Encoded, Encoder, LANE_BITS};
use crate::lang::rules::{Head, Tree, TreeNode};
use crate::lang::semantics::poison::{OpenResults, is_nan, magnitude};
use crate::lang::semantics::{Definition, Output, Prim, TermId, TermInput, Terms, float};
use crate::machine::{Opcode, Role};
use crate::mir::InstrFlags;
use crate::support::bits::mask;

/// Where an expression's inputs come from, and the values of its terms by lane.
struct Scope<'a> {
    node: Option<(&'a TreeNode, Opcode, &'a Definition)>,
    values: FxHashMap<(TermId, TermId), Encoded>,
}

impl<'a> Encoder<'a> {
    /// What the root does besides giving its value, if it is an instruction with an effect.
    pub(super) fn effects(&mut self, tree: &'a Tree) -> Vec<(String, TermId)> {
        let effects =
            if self.claim.changes_accesses { Vec::new() } else { self.book.effects(tree) };
        effects.into_iter().map(|(name, term)| (name, self.term_of(tree, term))).collect()
    }

    /// A term in the semantics of the tree's root.
    pub(super) fn term_of(&mut self, tree: &'a Tree, term: TermId) -> TermId {
        let (node, opcode) = tree.as_node().zip(tree.opcode()).expect("it is an instruction");
        let definition = self.book.definition(opcode).expect("the term is of its definition");
        let mut scope = Scope { node: Some((node, opcode, definition)), values: <_>::default() };
        self.term(&mut scope, &definition.terms, term, self.lane).term
    }

    pub(super) fn open(&mut self, opcode: Opcode, flags: InstrFlags) -> Rc<OpenResults> {
        let definition = self.book.definition(opcode).expect("`encode` has checked");
        let new = || Rc::new(OpenResults::new(definition, flags));
        self.poison_cache.entry((opcode, flags)).or_insert_with(new).clone()
    }

    pub(super) fn exec(&mut self) -> TermId {
        let subtarget = &self.book.subtarget;
        match subtarget.register_for(Role::Lanes) {
            Some(name) => self.formula.apply(format!("${name}"), subtarget.lanes, &[]),
            None => self.formula.truth(true),
        }
    }

    pub(super) fn sound(&mut self, term: TermId) -> Encoded {
        Encoded { term, poison: self.formula.truth(false) }
    }

    pub(super) fn variable(&mut self, slot: usize, lane: TermId) -> Encoded {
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

    pub(super) fn expression(&mut self, term: TermId, lane: TermId) -> Encoded {
        let scope = &mut Scope { node: None, values: FxHashMap::default() };
        self.term(scope, &self.claim.terms, term, lane)
    }

    /// Recurses no deeper than a rule's text is nested.
    pub(super) fn tree(&mut self, tree: &'a Tree, lane: TermId) -> Encoded {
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
            Head::Demanded => {
                let term = self.formula.binary(Prim::And, children[0].term, children[1].term);
                Encoded { term, ..children[1] }
            }
            Head::After => children[1],
            Head::Table => {
                let words = children.iter().map(|word| word.term);
                let contents = words.reduce(|low, high| self.formula.concat(high, low));
                let address = self.formula.apply("table", node.bits, &[]);
                self.table = contents.map(|contents| (address, contents));
                self.sound(address)
            }
            head => {
                let formula = &mut self.formula;
                let first = children[0].term;
                let term = match head {
                    Head::Part(offset) => formula.slice(first, offset, node.bits),
                    Head::Insert(offset) => formula.insert(first, offset, children[1].term),
                    _ => {
                        children[1..].iter().fold(first, |low, high| formula.concat(high.term, low))
                    }
                };
                // A register is poison only if all of it is.
                let poison = children.iter().map(|child| child.poison).collect_vec();
                Encoded { term, poison: formula.all(&poison) }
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
    ) -> Encoded {
        let Some(definition) = self.book.definition(opcode) else {
            return self.named_operation(node, opcode, result, lane);
        };
        let Some(root) = definition.result(&self.book.subtarget, result.into()) else {
            let nothing = self.formula.truth(false);
            return self.sound(nothing);
        };
        let open = self.open(opcode, node.flags);
        let scope = &mut Scope { node: Some((node, opcode, definition)), values: <_>::default() };
        let mut value = self.term(scope, &open.terms, root, lane);
        let index = definition.outputs.iter().position(|each| each.0 == Output::Operand(0));
        let Some(openings) = index.filter(|_| result == 0).map(|index| &open.outputs[index]) else {
            return value;
        };
        let mut broken = (openings.poison.iter())
            .map(|&(_, condition)| self.term(scope, &open.terms, condition, lane).term)
            .collect_vec();
        if !broken.is_empty() {
            if open.terms[root].prim == Prim::Ballot {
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

    /// An unknown function of the operands in every lane, active or not. One arbitrary lane, of which
    /// no guard tells, stands for them all.
    fn named_operation(
        &mut self,
        node: &'a TreeNode,
        opcode: Opcode,
        result: u8,
        lane: TermId,
    ) -> Encoded {
        let name =
            self.book.operation(self.book.subtarget.info(opcode)).expect("`encode` has checked");
        let any = self.formula.apply("any lane", LANE_BITS, &[]);
        let children = node.children.iter().map(|child| self.tree(child, any));
        let (mut args, poison): (Vec<_>, Vec<_>) =
            children.map(|each| (each.term, each.poison)).unzip();
        args.push(lane);
        let term = self.formula.apply(format!("opaque {name} {result}"), node.bits, &args);
        Encoded { term, poison: self.formula.any(&poison) }
    }

    pub(super) fn nan(&mut self, bits: u16) -> TermId {
        self.choice.nan.filter(|&nan| self.formula.bits(nan) == bits).unwrap_or_else(|| {
            let payload = self.formula.apply("nan", bits, &[]);
            self.formula.with_constant(Prim::Or, payload, float::nan(bits).value)
        })
    }

    /// Recurses no deeper than the limit that the compiler puts on terms.
    fn term(&mut self, scope: &mut Scope<'a>, terms: &Terms, id: TermId, lane: TermId) -> Encoded {
        if let Some(&known) = scope.values.get(&(id, lane)) {
            return known;
        }
        let term = &terms[id];
        let bits = terms[id].bits;
        let value = match term.prim {
            Prim::Input(input) => self.input(scope, terms, input, bits, lane),
            Prim::Ballot => self.ballot(scope, terms, id),
            Prim::ReadLane | Prim::FirstLane => self.other_lane(scope, terms, id),
            Prim::Exchange => self.exchange(scope, terms, id, lane),
            Prim::If => {
                let condition = self.term(scope, terms, term.args[0], lane);
                let arms = match self.formula.terms.value_of(condition.term) {
                    Some(truth) => [2 - truth as usize; 2],
                    None => [1, 2],
                };
                let [then, otherwise] =
                    arms.map(|arm| self.term(scope, terms, term.args[arm], lane));
                let taken = self.formula.choose(condition.term, then.poison, otherwise.poison);
                Encoded {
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
                        let is_nan = is_nan(&mut self.formula.terms, raw);
                        let nan = self.nan(bits);
                        self.formula.choose(is_nan, nan, raw)
                    }
                    _ => self.formula.add(prim, bits, &args),
                };
                Encoded { term, poison: self.formula.any(&poison) }
            }
        };
        scope.values.insert((id, lane), value);
        value
    }

    fn exchange(
        &mut self,
        scope: &mut Scope<'a>,
        terms: &Terms,
        id: TermId,
        own: TermId,
    ) -> Encoded {
        let args = &terms[id].args;
        let lanes = self.book.subtarget.lanes;
        let exec = self.exec();
        let [otherwise, number] = [1, 2].map(|index| self.term(scope, terms, args[index], own));
        let formula = &mut self.formula;
        let wide = formula.resize(number.term, formula.bits(number.term).max(LANE_BITS));
        let lane = formula.with_constant(Prim::And, wide, (lanes - 1).into());
        let exists = formula.equal(lane, wide);
        let lane = formula.resize(lane, LANE_BITS);
        let is_active = formula.lane_bit(exec, lane);
        let is_read = formula.all(&[exists, is_active]);
        let value = self.term(scope, terms, args[0], lane);
        let taken = self.formula.choose(is_read, value.poison, otherwise.poison);
        Encoded {
            term: self.formula.choose(is_read, value.term, otherwise.term),
            poison: self.formula.any(&[number.poison, taken]),
        }
    }

    fn ballot(&mut self, scope: &mut Scope<'a>, terms: &Terms, id: TermId) -> Encoded {
        let term = &terms[id];
        let own = self.lane;
        let exec = self.exec();
        self.has_ballot = true;
        let condition = self.term(scope, terms, term.args[0], own);
        let formula = &mut self.formula;
        let is_active = formula.lane_bit(exec, own);
        let bit = formula.all(&[is_active, condition.term]);
        // Other lanes agree between two masks only if the conditions are the very same term.
        let others = formula.apply(format!("{:?}", condition.term), term.bits, &[]);
        let one = formula.terms.constant(1, term.bits);
        let place = formula.resize(own, term.bits);
        let own_bit = formula.binary(Prim::Shl, one, place);
        let other_bits = formula.not(own_bit);
        let others =
            [exec, other_bits].iter().fold(others, |a, &b| formula.binary(Prim::And, a, b));
        let with_own = formula.binary(Prim::Or, others, own_bit);
        let lanes = formula.choose(bit, with_own, others);
        formula.lane_bits.insert((lanes, own), bit);
        Encoded { term: lanes, poison: formula.all(&[is_active, condition.poison]) }
    }

    fn other_lane(&mut self, scope: &mut Scope<'a>, terms: &Terms, id: TermId) -> Encoded {
        let term = &terms[id];
        let exec = self.exec();
        let lane = match term.args.get(1) {
            Some(&number) => self.term(scope, terms, number, self.lane).term,
            None => {
                let reversed =
                    self.formula.add(Prim::ReverseBits, self.formula.bits(exec), &[exec]);
                self.formula.add(Prim::LeadingZeros, self.formula.bits(exec), &[reversed])
            }
        };
        let lane = self.formula.resize(lane, LANE_BITS);
        let last = self.book.subtarget.lanes - 1;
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
        Encoded { term: self.formula.choose(is_active, value.term, stale), ..value }
    }

    fn input(
        &mut self,
        scope: &mut Scope<'a>,
        terms: &Terms,
        input: TermInput,
        bits: u16,
        lane: TermId,
    ) -> Encoded {
        let subtarget = &self.book.subtarget;
        let term = match (input, scope.node) {
            (TermInput::Operand(slot), None) => return self.variable(slot.into(), lane),
            (TermInput::Operand(index), Some((node, opcode, _))) => {
                let child = &node.children[usize::from(index) - subtarget.info(opcode).defs];
                return self.tree(child, lane);
            }
            (TermInput::Register(register), node) => match (subtarget.role(register), node) {
                (Some(Role::Flag), Some((TreeNode { children, .. }, ..)))
                    if let Some(flag) = children.last() =>
                {
                    return self.tree(flag, lane);
                }
                (Some(Role::Lanes), _) => self.exec(),
                _ => self.formula.apply(format!("${register}"), bits, &[]),
            },
            (TermInput::Lane, _) => lane,
            (TermInput::Loaded(index), Some((.., definition))) => {
                let access = &definition.accesses[usize::from(index)];
                let address = self.term(scope, terms, access.address, lane).term;
                if self.claim.changes_accesses {
                    let term = self.loaded(&access.space, address, bits);
                    return self.sound(term);
                }
                let memory = format!("{} at {} bits", access.space, self.formula.bits(address));
                self.formula.apply(memory, bits, &[address, lane])
            }
            (TermInput::Unspecified, Some((node, opcode, _))) => {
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
