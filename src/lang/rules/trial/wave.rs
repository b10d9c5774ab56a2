//! Runs the trees of a claim in one lane of a wave, by the semantics of their instructions.
//!
//! A value may be wider than the 128 bits that the semantics compute with, so each read names a
//! window of it. Other lanes are run only as far as an instruction reads them.

use std::cell::RefCell;

use rustc_hash::{FxHashMap, FxHashSet};

use crate::lang::rules::{Claim, Head, Rulebook, Tree, TreeNode};
use crate::lang::semantics::poison::{OpenResults, Openings};
use crate::lang::semantics::samples::{edge_value, made_up};
use crate::lang::semantics::{Evaluator, Inputs, Output, Prim, Term, TermId, TermInput, Terms};
use crate::machine::{OpcodeInfo, Role};
use crate::mir::{InstrFlags, Name};
use crate::support::bits::{Bits, MAX_BITS, mask};
use crate::support::hash::{mix, noise};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Side {
    /// Open bits stay marked as open.
    Pattern,
    /// Each open bit gets an arbitrary value.
    Result,
}

/// A run of at most 128 bits of a value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Window {
    pub offset: u16,
    pub bits: u16,
}

impl Window {
    /// All of a value, or as much of its low end as fits.
    pub fn whole(bits: u16) -> Self {
        Self { offset: 0, bits: bits.min(MAX_BITS) }
    }

    pub fn covering(bits: u16) -> impl Iterator<Item = Self> {
        let offsets = (0..bits).step_by(MAX_BITS.into());
        offsets.map(move |offset| Self { offset, ..Self::whole(bits - offset) })
    }

    fn of(self, value: Bits) -> Bits {
        value.slice(self.offset, self.bits)
    }

    /// This window of a wide value that follows from `seed`.
    fn of_noise(self, seed: u64) -> Bits {
        let limb = self.offset / MAX_BITS;
        Bits::exact(noise((seed, limb))).slice(self.offset % MAX_BITS, self.bits)
    }
}

pub(super) struct Wave<'a> {
    book: &'a Rulebook,
    claim: &'a Claim,
    /// The node that each variable is bound to by `as`.
    pub bound: Vec<Option<&'a Tree>>,
    /// The semantics of each instruction, with what its flags leave open.
    semantics: FxHashMap<*const TreeNode, OpenResults>,
    /// Whether the pattern asks for a flag.
    has_promises: bool,
    /// Whatever is not given below follows from this.
    pub seed: u64,
    pub active: u64,
    /// The lane in which the sides are compared. It is active.
    pub lane: u16,
    /// Each has a value for every variable, and then the mode. Lane `lane ^ n` has row `n`, in a cycle.
    rows: Vec<Vec<u128>>,
    results: RefCell<FxHashMap<Read, Bits>>,
}

/// A window of a node's value in one lane.
type Read = (*const TreeNode, Side, u16, Window);

/// Where an expression is evaluated: in a guard or a constant, or in the semantics of a node.
#[derive(Clone, Copy)]
struct Scope<'w> {
    wave: &'w Wave<'w>,
    node: Option<(&'w TreeNode, &'w OpcodeInfo)>,
    terms: &'w Terms,
    side: Side,
    lane: u16,
}

/// The variables that the tree's value depends on, apart from those that stand for `bound` nodes.
pub(super) fn free_variables(bound: &[Option<&Tree>], tree: &Tree) -> Vec<usize> {
    let mut slots = Vec::new();
    for each in tree.walk() {
        match *each {
            Tree::Variable(slot) if let Some(node) = bound[slot] => {
                slots.extend(free_variables(bound, node));
            }
            Tree::Variable(slot) => slots.push(slot),
            _ => {}
        }
    }
    slots
}

impl<'a> Wave<'a> {
    pub fn new(book: &'a Rulebook, claim: &'a Claim) -> Self {
        let mut bound = vec![None; claim.variables.len()];
        let mut semantics = FxHashMap::default();
        for tree in claim.pattern.walk().into_iter().chain(claim.result.walk()) {
            let Some(node) = tree.as_node() else { continue };
            // In `(as ?x (OPCODE ?x))` the variable cannot be computed, and gets values like any other.
            if let Some(slot) = node.bound
                && bound[slot].is_none()
                && !free_variables(&bound, tree).contains(&slot)
            {
                bound[slot] = Some(tree);
            }
            if let Some(definition) = tree.opcode().and_then(|opcode| book.definition(opcode)) {
                semantics.insert(&raw const *node, OpenResults::new(definition, node.flags));
            }
        }
        Self {
            book,
            claim,
            bound,
            semantics,
            has_promises: claim.pattern.flags() != InstrFlags::empty(),
            seed: 0,
            active: 1,
            lane: 0,
            rows: Vec::new(),
            results: RefCell::default(),
        }
    }

    /// The rows, to be changed. All that was computed from them is forgotten.
    pub fn rows_mut(&mut self) -> &mut Vec<Vec<u128>> {
        self.results.get_mut().clear();
        &mut self.rows
    }

    pub fn mode(&self) -> u128 {
        self.rows[0][self.bound.len()]
    }

    /// Whether the semantics of some instruction use one of these primitives.
    pub fn uses(&self, prims: &[Prim]) -> bool {
        let mut terms = self.semantics.values().flat_map(|each| each.terms.all.iter());
        terms.any(|term| prims.contains(&term.prim))
    }

    pub fn bits(&self, tree: &Tree) -> u16 {
        match *tree {
            Tree::Variable(slot) => self.claim.variables[slot].1,
            Tree::Value(term) => self.claim.terms[term].bits,
            Tree::Lanes => self.book.subtarget.lanes,
            Tree::Node(TreeNode { head: Head::Copy, ref children, .. }) => self.bits(&children[0]),
            Tree::Node(ref node) => node.bits,
        }
    }

    /// One of the claim's own terms.
    pub fn expression(&self, term: TermId, side: Side, lane: u16) -> Bits {
        Scope { wave: self, node: None, terms: &self.claim.terms, side, lane }.evaluate(term)
    }

    /// The width of a term in the semantics of the tree's root.
    pub fn term_bits(&self, tree: &Tree, term: TermId) -> u16 {
        self.root_scope(tree, Side::Pattern).terms[term].bits
    }

    /// A term in the semantics of the tree's root.
    pub fn effect(&self, tree: &Tree, term: TermId, side: Side, window: Window) -> Bits {
        self.root_scope(tree, side).output(term, None, window)
    }

    fn root_scope<'w>(&'w self, tree: &'w Tree, side: Side) -> Scope<'w> {
        let root = tree.as_node().zip(tree.opcode());
        let (node, opcode) = root.expect("only an instruction has effects");
        let terms = &self.semantics[&&raw const *node].terms;
        let node = Some((node, self.book.subtarget.info(opcode)));
        Scope { wave: self, node, terms, side, lane: self.lane }
    }

    /// Recurses no deeper than a rule's text is nested.
    pub fn read(&self, tree: &Tree, side: Side, lane: u16, window: Window) -> Bits {
        let Window { offset, bits } = window;
        let first_bits = self.next_seam(tree, offset) - offset;
        if first_bits < bits {
            let low = self.read(tree, side, lane, Window { offset, bits: first_bits });
            let rest = Window { offset: offset + first_bits, bits: bits - first_bits };
            return low.insert(first_bits, rest.bits, self.read(tree, side, lane, rest));
        }
        let node = match *tree {
            Tree::Variable(slot) => return self.variable(slot, side, lane, window),
            Tree::Value(term) => return window.of(self.expression(term, side, lane)),
            Tree::Lanes => return window.of(Bits::exact(self.active.into())),
            Tree::Node(ref node) => node,
        };
        let (child, offset) = match node.head {
            Head::Instr { opcode, result } => {
                let info = self.book.subtarget.info(opcode);
                return self.instruction((node, info), result, side, lane, window);
            }
            Head::Sequence => {
                let each = node.bits / node.children.len() as u16;
                (usize::from(offset / each), offset % each)
            }
            Head::Part(start) => (0, start + offset),
            Head::Insert(start)
                if (start..start + self.bits(&node.children[1])).contains(&offset) =>
            {
                (1, offset - start)
            }
            Head::Insert(_) | Head::Copy => (0, offset),
            Head::Demanded => {
                let [read, value] =
                    [0, 1].map(|it| self.read(&node.children[it], side, lane, window));
                return Bits {
                    value: value.value & read.value,
                    unknown: value.unknown & read.value,
                };
            }
            Head::After => return Bits::exact(0),
            Head::Table => return window.of(Bits::exact(self.table_address())),
        };
        self.read(&node.children[child], side, lane, Window { offset, bits })
    }

    fn table_address(&self) -> u128 {
        noise((self.seed, "table")) & mask(31)
    }

    /// What memory holds at first, for a claim that reads it in pieces of different sizes.
    fn byte(&self, address: u128) -> Bits {
        let mut trees = self.claim.pattern.walk().into_iter();
        let table = trees.find(|tree| tree.is(Head::Table)).and_then(Tree::as_node);
        let index = address.wrapping_sub(self.table_address());
        if let Some(word) = table.and_then(|it| it.children.get(usize::try_from(index / 4).ok()?)) {
            let window = Window { offset: (index % 4 * 8) as u16, bits: 8 };
            return self.read(word, Side::Pattern, self.lane, window);
        }
        let word = edge_value(mix((self.seed, address / 4)), 32);
        Bits::exact(word).slice((address % 4 * 8) as u16, 8)
    }

    /// The first place after `offset` from which the tree's bits have another source.
    fn next_seam(&self, tree: &Tree, offset: u16) -> u16 {
        match tree.as_node() {
            Some(node @ TreeNode { head: Head::Sequence, .. }) => {
                (offset + 1).next_multiple_of(node.bits / node.children.len() as u16)
            }
            Some(&TreeNode { head: Head::Insert(start), ref children, .. }) => {
                let seams = [start, start + self.bits(&children[1])];
                seams.into_iter().find(|&seam| seam > offset).unwrap_or(u16::MAX)
            }
            _ => (offset + 1).next_multiple_of(MAX_BITS),
        }
    }

    fn variable(&self, slot: usize, side: Side, lane: u16, window: Window) -> Bits {
        if let Some(tree) = self.bound[slot] {
            return self.read(tree, side, lane, window);
        }
        let value = self.rows[usize::from(lane ^ self.lane) % self.rows.len()][slot];
        if window.offset < MAX_BITS {
            window.of(Bits::exact(value))
        } else {
            window.of_noise(mix((self.seed, slot, value)))
        }
    }

    fn instruction(
        &self,
        (node, info): (&TreeNode, &OpcodeInfo),
        result: u8,
        side: Side,
        lane: u16,
        window: Window,
    ) -> Bits {
        let key = (&raw const *node, side, lane, window);
        if let Some(&known) = self.results.borrow().get(&key) {
            return known;
        }
        let value = match self.book.definition(info.id) {
            Some(definition) => {
                let OpenResults { terms, outputs } = &self.semantics[&key.0];
                let first = definition.outputs.iter().position(|each| each.0 == Output::Operand(0));
                let openings = first.filter(|_| result == 0).map(|index| &outputs[index]);
                let scope = Scope { wave: self, node: Some((node, info)), terms, side, lane };
                let root = definition.result(&self.book.subtarget, result.into());
                root.map_or(Bits::exact(0), |root| scope.output(root, openings, window))
            }
            None => {
                let name = (self.book.operation(info), result);
                self.undescribed(mix(name), node, side, lane, window)
            }
        };
        self.results.borrow_mut().insert(key, value);
        value
    }

    /// A window of some function of all the node's operands, of which we know only its `name`.
    fn undescribed(
        &self,
        name: u64,
        node: &TreeNode,
        side: Side,
        lane: u16,
        window: Window,
    ) -> Bits {
        let mut operands = Vec::new();
        for child in &node.children {
            let windows = Window::covering(self.bits(child));
            operands.extend(windows.map(|window| self.read(child, side, lane, window)));
        }
        if operands.iter().any(|operand| operand.unknown != 0) {
            return Bits::unknown(window.bits);
        }
        window.of_noise(mix((self.seed, name, operands, lane)))
    }

    /// Whether a broken promise reaches the pattern's value in some lane, so that any result is right.
    pub fn is_poisoned(&self) -> bool {
        let pattern = &self.claim.pattern;
        if !self.has_promises {
            return false;
        }
        if self.rows.len() == 1 {
            return self.is_poison(pattern, self.lane);
        }
        let mut lanes = 0..self.book.subtarget.lanes;
        lanes.any(|lane| self.is_active(lane.into()) && self.is_poison(pattern, lane))
    }

    fn is_poison(&self, tree: &Tree, lane: u16) -> bool {
        match *tree {
            Tree::Variable(slot) => self.bound[slot].is_some_and(|tree| self.is_poison(tree, lane)),
            Tree::Node(ref node) if self.semantics.contains_key(&&raw const *node) => {
                self.root_scope(tree, Side::Pattern).in_lane(lane.into()).is_poison()
            }
            // A register is poison only if all of it is.
            Tree::Node(ref node) => node.children.iter().all(|child| self.is_poison(child, lane)),
            _ => false,
        }
    }

    fn is_active(&self, lane: u128) -> bool {
        lane < u64::BITS.into() && self.active >> lane & 1 == 1
    }
}

impl Scope<'_> {
    fn evaluate(mut self, term: TermId) -> Bits {
        let mut evaluator = Evaluator::default();
        evaluator.reset(self.terms);
        evaluator.eval(self.terms, term, &mut self)
    }

    fn in_lane(self, lane: u128) -> Self {
        Self { lane: lane as u16, ..self }
    }

    /// A window of a whole result, which may read other lanes.
    fn output(self, term: TermId, openings: Option<&Openings>, window: Window) -> Bits {
        let mut value = match self.terms[term].prim {
            Prim::Input(input) => self.window_of_input(input, self.terms[term].bits, window),
            Prim::Ballot => window.of(self.ballot(term, openings)),
            Prim::FirstLane | Prim::ReadLane | Prim::Exchange => window.of(self.other_lane(term)),
            _ => window.of(self.opened(self.evaluate(term), openings)),
        };
        if self.side == Side::Result && value.unknown != 0 {
            // Equal instructions on equal operands are one value to the engine, so they choose alike.
            let choice = noise((self.wave.seed, value, window));
            value = Bits::exact(value.value ^ choice & value.unknown);
        }
        value
    }

    /// The value, with the bits that the instruction's flags leave open.
    fn opened(self, mut value: Bits, openings: Option<&Openings>) -> Bits {
        let Some((openings, (node, _))) = openings.zip(self.node) else { return value };
        for &(offset, bits) in &openings.floats {
            if node.flags.contains(InstrFlags::NSZ) && value.slice(offset, bits - 1).min() == 0 {
                value.unknown |= 1 << (offset + bits - 1);
            }
        }
        for &((offset, bits), condition) in &openings.poison {
            if self.evaluate(condition).max() == 1 {
                value.unknown |= mask(bits) << offset;
            }
        }
        value
    }

    /// Whether the node breaks a promise, or reads poison anywhere but in an arm that is not taken.
    fn is_poison(self) -> bool {
        let (node, info) = self.node.expect("only an instruction is asked");
        let Head::Instr { result, .. } = node.head else { return false };
        let outputs = &self.wave.semantics[&&raw const *node].outputs;
        let broken = outputs.iter().flat_map(|each| &each.poison).filter(|_| result == 0);
        if broken.map(|&(_, condition)| self.evaluate(condition).max()).min() == Some(1) {
            return true;
        }
        let book = self.wave.book;
        let root =
            book.definition(info.id).and_then(|it| it.result(&book.subtarget, result.into()));
        let mut pending = Vec::from_iter(root);
        let mut seen = FxHashSet::default();
        while let Some(id) = pending.pop() {
            let Term { prim, ref args, .. } = self.terms[id];
            let child = match prim {
                _ if !seen.insert(id) => continue,
                Prim::Input(TermInput::Operand(index)) => usize::from(index) - info.defs,
                // The flag, if the instruction reads it.
                Prim::Input(TermInput::Register(_)) => info.sources().len(),
                Prim::If if let Some(truth) = self.evaluate(args[0]).constant() => {
                    pending.extend([args[0], args[2 - truth as usize]]);
                    continue;
                }
                _ => {
                    pending.extend(args);
                    continue;
                }
            };
            if node.children.get(child).is_some_and(|child| self.wave.is_poison(child, self.lane)) {
                return true;
            }
        }
        false
    }

    fn ballot(self, term: TermId, openings: Option<&Openings>) -> Bits {
        let mut lanes = Bits::exact(0);
        for lane in (0..self.terms[term].bits).filter(|&lane| self.wave.is_active(lane.into())) {
            let scope = self.in_lane(lane.into());
            let bit = scope.opened(scope.evaluate(self.terms[term].args[0]), openings);
            lanes = lanes.insert(lane, 1, bit);
        }
        lanes
    }

    fn other_lane(self, term: TermId) -> Bits {
        let wave = self.wave;
        let prim = self.terms[term].prim;
        let args = &self.terms[term].args;
        let number = match prim {
            Prim::FirstLane => Bits::exact(wave.active.trailing_zeros().into()),
            _ => self.evaluate(args[args.len() - 1]),
        };
        let open = Bits::unknown(self.terms[term].bits);
        let Some(lane) = number.constant() else { return open };
        if prim == Prim::Exchange && !wave.is_active(lane) {
            return self.evaluate(args[1]);
        }
        // What an instruction computes reaches only the active lanes.
        let lane = lane % u128::from(wave.book.subtarget.lanes);
        let is_computed = self.node.is_some_and(|(node, _)| node.children[0].as_node().is_some());
        if is_computed && !wave.is_active(lane) {
            return open;
        }
        self.in_lane(lane).evaluate(args[0])
    }

    fn window_of_input(self, input: TermInput, bits: u16, window: Window) -> Bits {
        let Self { wave, side, lane, .. } = self;
        let subtarget = &wave.book.subtarget;
        let whole = match (input, self.node) {
            (TermInput::Operand(slot), None) => {
                return wave.variable(slot.into(), side, lane, window);
            }
            (TermInput::Operand(index), Some((node, info))) => {
                let child = &node.children[usize::from(index) - info.defs];
                return wave.read(child, side, lane, window);
            }
            (TermInput::Unspecified, Some((node, info))) => {
                return wave.undescribed(mix(info.text), node, side, lane, window);
            }
            (TermInput::Loaded(index), Some((_, info))) => {
                let definition = wave.book.definition(info.id).expect("these are its terms");
                let term = definition.accesses[usize::from(index)].address;
                let address = self.evaluate(term);
                let seed = mix((wave.seed, address.value, lane));
                match address.unknown {
                    0 if wave.claim.changes_accesses => {
                        let mut value = Bits::default();
                        for byte in window.offset / 8..(window.offset + window.bits).div_ceil(8) {
                            let at =
                                (address.value + u128::from(byte)) & mask(self.terms[term].bits);
                            value =
                                value.insert(8 * byte - window.offset / 8 * 8, 8, wave.byte(at));
                        }
                        return value.slice(window.offset % 8, window.bits);
                    }
                    0 if bits > MAX_BITS => return window.of_noise(seed),
                    0 => edge_value(seed, bits),
                    _ => return Bits::unknown(window.bits),
                }
            }
            (TermInput::Register(register), node) => match subtarget.role(register) {
                Some(Role::Flag)
                    if let Some(flag) = node.and_then(|(node, _)| node.children.last()) =>
                {
                    return wave.read(flag, side, lane, window);
                }
                Some(Role::Lanes) => wave.active.into(),
                Some(Role::Mode) => wave.mode(),
                _ => noise((wave.seed, register.as_str())),
            },
            (TermInput::Lane, _) => lane.into(),
            _ => return Bits::unknown(window.bits),
        };
        window.of(Bits::exact(whole))
    }
}

impl Inputs for Scope<'_> {
    fn input(&mut self, input: TermInput, bits: u16) -> Bits {
        self.window_of_input(input, bits, Window::whole(bits))
    }

    fn trusts_approximations(&self) -> bool {
        true
    }

    fn opaque(&mut self, function: Name, argument: Bits, bits: u16) -> Bits {
        made_up(mix((function.as_str(), argument.value)), argument.unknown != 0, bits)
    }
}
