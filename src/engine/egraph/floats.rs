//! What is known of a class as a float. Few guards ask, so it is worked out when one does.
//!
//! It comes from the semantics of the class's first node, as known bits do. A flag such as `contract`
//! lets a rule round differently, so such a node is only known to be quiet. A loop's PHI is taken to stay
//! within what enters it, until its other inputs show otherwise. If they never do, that holds by induction.

use std::cell::RefCell;

use rustc_hash::FxHashMap;

use super::facts::input_of;
use super::{Graph, Id, Node, Op, Owner};
use crate::lang::rules::{Head, INEXACT};
use crate::lang::semantics::poison::Field;
use crate::lang::semantics::{FloatEvaluator, FloatInputs, Floats, Known, TermInput};
use crate::machine::BuiltIns;
use crate::mir::InstrFlags;

/// How many instructions back the facts are looked for.
const MAX_DEPTH: usize = 12;
/// How often a PHI's facts may widen before it is given up.
const MAX_ROUNDS: usize = 3;
/// How many nodes one question may visit, since nested loops multiply their rounds.
const MAX_VISITS: usize = 200;

#[derive(Default)]
pub(super) struct FloatMemo {
    known: FxHashMap<(Id, Field), Floats>,
    /// The keys in the order of their finding, so that those which rest on a false start can go.
    order: Vec<(Id, Field)>,
    depth: usize,
    visits: usize,
}

struct Operands<'g, 'a> {
    graph: &'g Graph<'a>,
    node: &'g Node,
}

impl FloatInputs for Operands<'_, '_> {
    fn known(&self, input: TermInput, bits: u16) -> Known {
        self.graph.input(self.node, input, bits)
    }

    fn floats(&self, input: TermInput, field: Field) -> Floats {
        match input_of(self.graph.book, self.node, input) {
            Some(child) => self.graph.floats(self.node.children[child], field),
            None => Floats::any(field.1),
        }
    }
}

impl Graph<'_> {
    fn memo(&self) -> &RefCell<FloatMemo> {
        &self.float_memo
    }

    pub fn floats(&self, class: Id, field: Field) -> Floats {
        let (offset, bits) = field;
        let facts = &self[class];
        let is_within = offset + bits <= facts.shape.bits.min(crate::support::bits::MAX_BITS);
        let by_bits = if is_within {
            Floats::of(facts.all().slice(facts.shape.bits, offset, bits), bits)
        } else {
            Floats::any(bits)
        };
        let key = (self.find(class), field);
        let mut memo = self.memo().borrow_mut();
        if memo.depth == 0 {
            memo.visits = 0;
        }
        if let Some(&known) = memo.known.get(&key) {
            return known.both(by_bits);
        } else if memo.depth == MAX_DEPTH
            || memo.visits == MAX_VISITS
            || facts.constant().is_some()
            || !self.book.library.built_ins.contains(BuiltIns::FLOAT_FACTS)
        {
            return by_bits;
        }
        memo.depth += 1;
        memo.visits += 1;
        drop(memo);
        let found = self.derive_floats(key.0, field).unwrap_or(by_bits).both(by_bits);
        self.remember(key, found);
        self.memo().borrow_mut().depth -= 1;
        found
    }

    fn remember(&self, key: (Id, Field), floats: Floats) {
        let mut memo = self.memo().borrow_mut();
        memo.known.insert(key, floats);
        memo.order.push(key);
    }

    fn derive_floats(&self, class: Id, field: Field) -> Option<Floats> {
        let node = self.node(class);
        let (offset, bits) = field;
        if let Some(promise) = self.promises.get(&class).filter(|it| (0, it.bits) == field) {
            return Some(Floats::without_classes(bits, promise.excluded_classes));
        } else if matches!(node.owner, Owner::Refines(_)) {
            return None;
        }
        match node.op {
            Op::Register(_) => self.floats_of_phi(class, field),
            Op::Head(Head::Copy) => Some(self.floats(node.children[0], field)),
            Op::Head(Head::Part(_) | Head::Sequence | Head::Insert(_)) => {
                let (inner, offset) = self.child_holding(node, offset, bits)?;
                Some(self.floats(inner, (offset, bits)))
            }
            Op::Head(Head::Instr { opcode, result }) => {
                let definition = self.book.definition(opcode)?;
                let term = definition.result(&self.book.subtarget, result.into())?;
                if node.flags.intersects(InstrFlags::PERMISSIONS - INEXACT) {
                    return None;
                }
                let inputs = Operands { graph: self, node };
                let exact = FloatEvaluator::new(&definition.terms, inputs).field(term, field);
                let is_exact = !node.flags.intersects(INEXACT);
                Some(if is_exact { exact } else { exact.either(Floats::quiet(bits)) })
            }
            _ => None,
        }
    }

    fn floats_of_phi(&self, class: Id, field: Field) -> Option<Floats> {
        let phi = self.phis.get(&class)?;
        let either = |inputs: &[Id], start: Floats| {
            inputs.iter().fold(start, |all, &input| all.either(self.floats(input, field)))
        };
        let mut assumed = either(&phi.entering, Floats::none(field.1));
        if phi.carried.is_empty() {
            return Some(assumed);
        }
        for _ in 0..MAX_ROUNDS {
            assumed = assumed.widened();
            let start = self.memo().borrow().order.len();
            self.remember((class, field), assumed);
            let found = either(&phi.carried, assumed);
            if found == assumed {
                return Some(assumed);
            }
            assumed = found;
            let FloatMemo { known, order, .. } = &mut *self.memo().borrow_mut();
            for key in order.drain(start..) {
                known.remove(&key);
            }
        }
        None
    }
}
