//! The e-class analysis: what is known of each class. Known bits and ranges come from the semantics.
//!
//! A guard trusts these facts, so each must hold for whichever node of the class is extracted in the end.
//! A node's facts come from running its definition on the facts of its children, which covers every value
//! that those can have. When two classes are joined they are one value, so the facts of both hold.
//!
//! That argument needs the nodes of a class to be equal, and not merely allowed to stand for one another.
//! So no facts come from a node that only refines its class, from one whose flags may make it poison unless all
//! its operands are known, or from a read of a lane that may be inactive.

use egg::{DidMerge, EGraph, Id};

use super::{Derivation, Node, Op, Owner};
use crate::lang::rules::{Head, Rulebook};
use crate::lang::semantics::{Evaluator, Known, Prim, Range, RangeEvaluator, TermInput};
use crate::machine::{Bank, BuiltIns, Role, Shape};
use crate::mir::{InstrFlags, Promise, VReg};
use crate::support::bits::{Bits, MAX_BITS, mask};

/// The widths of the results whose range is worked out.
const RANGED_WIDTHS: [u16; 3] = [16, 32, 64];

/// Another class that a reader of this one may read instead, such as the source of a copy.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Substitute {
    pub class: Id,
    pub bank: Bank,
    /// Whether it only refines this class.
    pub is_refinement: bool,
    pub reason: Derivation,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Facts {
    pub shape: Shape,
    /// What its node is, if it has no bank: such a class is a leaf.
    pub leaf: Option<Op>,
    /// A register of the input that holds it, whatever else does.
    pub register: Option<VReg>,
    /// The low 128 bits.
    pub known: Bits,
    /// [`Range::ALL`], unless it says more than `known`.
    pub range: Range,
    pub substitute: Option<Substitute>,
    /// The [`head_bit`](crate::lang::rules::head_bit) of each node, in every spelling.
    pub heads: u64,
    /// How many operands of the input read it.
    pub uses: u32,
    /// Whether `known` or `range` has sharpened since the class was made.
    pub is_refined: bool,
    /// Whether it has more nodes than the one that it was made for.
    pub is_merged: bool,
    /// Whether it is the same in all active lanes, whatever its bank.
    pub is_wave_uniform: bool,
    /// Whether it is a register that nothing has written.
    pub is_undefined: bool,
    /// A bit for each 32 that the input is seen to read.
    pub read_words: u32,
}

impl Facts {
    pub fn all(&self) -> Known {
        Known { bits: self.known, range: self.range }
    }

    /// Adds what else is known of the value. Returns whether that is news.
    pub fn learn(&mut self, Known { bits, range }: Known) -> bool {
        let old = (self.known.unknown, self.range);
        self.known = self.known.both(bits);
        self.range = self.range.both(range);
        old != (self.known.unknown, self.range)
    }

    pub fn constant(&self) -> Option<u128> {
        self.known.constant().filter(|_| (1..=MAX_BITS).contains(&self.shape.bits))
    }
}

pub(crate) struct Analysis<'a> {
    pub book: &'a Rulebook,
    /// By each class's canonical id. egg's own place for them takes a hash lookup to reach.
    pub facts: Vec<Facts>,
    /// What is known of the mode register, by its token.
    pub modes: Vec<Bits>,
    pub evaluator: Evaluator,
    pub ranges: RangeEvaluator,
}

/// The class's canonical id, and its facts.
pub(super) fn find<'g>(egraph: &'g EGraph<Node, Analysis>, class: Id) -> (Id, &'g Facts) {
    let class = egraph.find(class);
    (class, &egraph.analysis.facts[usize::from(class)])
}

fn of<'g>(egraph: &'g EGraph<Node, Analysis>, class: Id) -> &'g Facts {
    find(egraph, class).1
}

/// Lowering adds what the input's instructions show.
fn is_wave_uniform(egraph: &EGraph<Node, Analysis>, node: &Node) -> bool {
    let only_moves = matches!(node.head(), Some(Head::Copy | Head::Part(_) | Head::Sequence));
    egraph.analysis.book.subtarget.target.is_uniform(node.shape.bank)
        || only_moves && node.children.iter().all(|&child| of(egraph, child).is_wave_uniform)
}

/// What a promise says of a value of this width.
pub(crate) fn promised(promise: Promise, bits: u16) -> Known {
    let unknown = mask(bits) & !mask(promise.alignment_log2.into());
    let range = promise.range.filter(|_| promise.bits == bits);
    let range = range.map_or(Range::ALL, |(low, high)| Range { low, high });
    Known { bits: Bits { value: 0, unknown }, range }.reduced(bits)
}

/// The child that an input of the node's semantics is.
pub(super) fn input_of(book: &Rulebook, node: &Node, input: TermInput) -> Option<usize> {
    let Some(Head::Instr { opcode, .. }) = node.head() else { return None };
    match input {
        TermInput::Operand(index) => Some(usize::from(index) - book.subtarget.info(opcode).defs),
        TermInput::Register(name) if book.subtarget.role(name) == Some(Role::Flag) => {
            node.children.len().checked_sub(1)
        }
        _ => None,
    }
}

/// What is known of an input of the node's semantics.
pub(super) fn input(
    egraph: &EGraph<Node, Analysis>,
    node: &Node,
    input: TermInput,
    bits: u16,
) -> Known {
    let book = egraph.analysis.book;
    match (input_of(book, node, input), input) {
        (Some(child), _) => of(egraph, node.children[child]).all(),
        (_, TermInput::Register(name)) if book.subtarget.role(name) == Some(Role::Mode) => {
            egraph.analysis.modes[node.tokens.mode as usize].into()
        }
        _ => Bits::unknown(bits).into(),
    }
}

/// What the node's children tell of its value. If `supposed` is not empty, it has what to take each for.
pub(super) fn derive(
    egraph: &mut EGraph<Node, Analysis>,
    node: &Node,
    supposed: &[Known],
) -> Known {
    let unknown = Known::from(Bits::unknown(node.shape.bits));
    let width = |index: usize| of(egraph, node.children[index]).shape.bits;
    let child = |index: usize| {
        supposed.get(index).copied().unwrap_or_else(|| of(egraph, node.children[index]).all())
    };
    let (opcode, result) = match node.op {
        // Extraction may pick another member of the class, which need not have these bits.
        _ if matches!(node.owner, Owner::Refines(_)) => return unknown,
        Op::Imm(value) => return Bits::exact(value.into()).into(),
        Op::Head(Head::Copy) => return child(0),
        Op::Head(Head::Part(offset)) if offset + node.shape.bits <= MAX_BITS => {
            return child(0).slice(width(0), offset, node.shape.bits);
        }
        Op::Head(Head::Insert(offset)) => {
            return child(0).bits.insert(offset, width(1), child(1).bits).into();
        }
        Op::Head(Head::Sequence) if node.shape.bits == 64 && node.children.len() == 2 => {
            return Known::joined((child(1), width(1)), (child(0), width(0)));
        }
        Op::Head(Head::Sequence) => {
            let mut joined = unknown.bits;
            let mut offset = 0;
            for index in 0..node.children.len() {
                joined = joined.insert(offset, width(index), child(index).bits);
                offset += width(index);
            }
            return joined.into();
        }
        Op::Head(Head::Instr { opcode, result }) => (opcode, result),
        _ => return unknown,
    };
    let book = egraph.analysis.book;
    let subtarget = &book.subtarget;
    // Floating-point arithmetic tells nothing until all of its operands are known, and nor does an
    // instruction whose result may be open.
    if (node.tokens.mode != 0 || node.flags.intersects(InstrFlags::POISON))
        && (0..node.children.len()).any(|index| child(index).bits.unknown != 0)
    {
        return unknown;
    }
    let Some(definition) = book.definition(opcode) else { return unknown };
    let Some(term) = definition.result(subtarget, result.into()) else { return unknown };
    // The lane may be inactive, and so not hold what is known of the operand.
    if book.reads_any_lane(opcode, result) {
        return unknown;
    }
    let mut evaluator = std::mem::take(&mut egraph.analysis.evaluator);
    let mut ranges = std::mem::take(&mut egraph.analysis.ranges);
    let inputs = |each, bits| {
        let child = if supposed.is_empty() { None } else { input_of(book, node, each) };
        child.map_or_else(|| input(egraph, node, each, bits), |child| supposed[child])
    };
    let has_range = book.library.built_ins.contains(BuiltIns::KNOWN_RANGES)
        && RANGED_WIDTHS.contains(&node.shape.bits)
        && !matches!(definition.terms[term].prim, Prim::Ballot | Prim::Input(_));
    let known = if has_range && node.tokens.mode == 0 {
        ranges.eval(&definition.terms, term, inputs)
    } else {
        evaluator.reset(&definition.terms);
        evaluator.eval(&definition.terms, term, &mut |input, bits| inputs(input, bits).bits).into()
    };
    egraph.analysis.evaluator = evaluator;
    egraph.analysis.ranges = ranges;
    let is_kept = book.library.built_ins.contains(BuiltIns::KNOWN_BITS) || known.bits.unknown == 0;
    if is_kept { known.reduced(node.shape.bits) } else { unknown }
}

impl egg::Analysis<Node> for Analysis<'_> {
    /// The class's own id, which finds its [`Facts`].
    type Data = Id;

    fn make(egraph: &mut EGraph<Node, Self>, node: &Node, class: Id) -> Id {
        let Known { bits: known, range } = derive(egraph, node, &[]);
        let facts = Facts {
            shape: node.shape,
            leaf: if node.shape.bank == Bank::NONE { Some(node.op) } else { None },
            register: if let Op::Register(vreg) = node.op { Some(vreg) } else { None },
            known,
            range,
            substitute: None,
            heads: node.head().map_or(0, |head| egraph.analysis.book.head_bits(head)),
            uses: 0,
            is_refined: false,
            is_merged: false,
            is_wave_uniform: is_wave_uniform(egraph, node),
            is_undefined: false,
            read_words: 0,
        };
        assert_eq!(usize::from(class), egraph.analysis.facts.len(), "each class is made once");
        egraph.analysis.facts.push(facts);
        class
    }

    /// Asks for no update of parents: saturation visits them later, and refines each then.
    fn merge(&mut self, into: &mut Id, from: Id) -> DidMerge {
        let from = self.facts[usize::from(from)];
        let into = &mut self.facts[usize::from(*into)];
        into.is_refined |=
            from.is_refined || (into.known.unknown, into.range) != (from.known.unknown, from.range);
        into.learn(from.all());
        into.register = into.register.or(from.register);
        into.is_merged = true;
        into.heads |= from.heads;
        into.uses += from.uses;
        into.read_words |= from.read_words;
        into.substitute =
            into.substitute.into_iter().chain(from.substitute).min_by_key(|each| each.bank);
        DidMerge(false, false)
    }
}
