//! Terms over unknown values and unknown functions, simplified as they are built.

use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

use crate::lang::semantics::{Prim, TermId, TermInput, Terms, float};
use crate::support::bits::mask;

/// A function of which we know only that equal arguments give equal results.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Application {
    pub function: String,
    pub bits: u16,
    pub args: Vec<TermId>,
}

/// Each unknown is an `Input::Operand`, numbered as in `unknowns`.
#[derive(Default)]
pub(super) struct Formula {
    pub terms: Terms,
    pub unknowns: Vec<Application>,
    applied: FxHashMap<Application, TermId>,
    /// Bits of masks that are known without shifting, by mask and lane.
    pub lane_bits: FxHashMap<(TermId, TermId), TermId>,
}

impl Formula {
    pub fn apply(&mut self, function: impl Into<String>, bits: u16, args: &[TermId]) -> TermId {
        let application = Application { function: function.into(), bits, args: args.into() };
        *self.applied.entry(application).or_insert_with_key(|application| {
            let input = TermInput::Operand(self.unknowns.len() as u16);
            self.unknowns.push(application.clone());
            self.terms.add(Prim::Input(input), bits, &[])
        })
    }

    pub fn bits(&self, id: TermId) -> u16 {
        self.terms[id].bits
    }

    pub fn truth(&mut self, truth: bool) -> TermId {
        self.terms.constant(truth.into(), 1)
    }

    pub fn not(&mut self, a: TermId) -> TermId {
        self.add(Prim::Not, self.bits(a), &[a])
    }

    /// An operation whose result is as wide as its arguments.
    pub fn binary(&mut self, prim: Prim, a: TermId, b: TermId) -> TermId {
        self.add(prim, self.bits(a), &[a, b])
    }

    pub fn with_constant(&mut self, prim: Prim, a: TermId, constant: u128) -> TermId {
        let constant = self.terms.constant(constant, self.bits(a));
        self.binary(prim, a, constant)
    }

    pub fn equal(&mut self, a: TermId, b: TermId) -> TermId {
        self.add(Prim::Eq, 1, &[a, b])
    }

    pub fn choose(&mut self, condition: TermId, then: TermId, otherwise: TermId) -> TermId {
        self.add(Prim::If, self.bits(then), &[condition, then, otherwise])
    }

    pub fn all(&mut self, conditions: &[TermId]) -> TermId {
        let always = self.truth(true);
        conditions.iter().fold(always, |all, &each| self.binary(Prim::And, all, each))
    }

    pub fn any(&mut self, conditions: &[TermId]) -> TermId {
        let never = self.truth(false);
        conditions.iter().fold(never, |all, &each| self.binary(Prim::Or, all, each))
    }

    pub fn slice(&mut self, whole: TermId, offset: u16, bits: u16) -> TermId {
        self.add(Prim::Slice(offset), bits, &[whole])
    }

    pub fn concat(&mut self, high: TermId, low: TermId) -> TermId {
        self.add(Prim::Concat, self.bits(high) + self.bits(low), &[high, low])
    }

    /// Cut or extended with zeros.
    pub fn resize(&mut self, a: TermId, bits: u16) -> TermId {
        if bits <= self.bits(a) {
            return self.slice(a, 0, bits);
        }
        let zeros = self.terms.constant(0, bits - self.bits(a));
        self.concat(zeros, a)
    }

    pub fn insert(&mut self, whole: TermId, offset: u16, part: TermId) -> TermId {
        let end = offset + self.bits(part);
        let bits = self.bits(whole);
        let mut result = part;
        if offset > 0 {
            let below = self.slice(whole, 0, offset);
            result = self.concat(result, below);
        }
        if end < bits {
            let above = self.slice(whole, end, bits - end);
            result = self.concat(above, result);
        }
        result
    }

    pub fn lane_bit(&mut self, lanes: TermId, lane: TermId) -> TermId {
        if let Some(&known) = self.lane_bits.get(&(lanes, lane)) {
            return known;
        }
        let term = self.terms[lanes].clone();
        let bit = match term.prim {
            Prim::Const(value) if value == 0 || value == mask(term.bits) => self.truth(value != 0),
            Prim::Not | Prim::And | Prim::Or | Prim::Xor => {
                let bits: Vec<_> = term.args.iter().map(|&arg| self.lane_bit(arg, lane)).collect();
                self.add(term.prim, 1, &bits)
            }
            Prim::If => {
                let [then, otherwise] = [1, 2].map(|arm| self.lane_bit(term.args[arm], lane));
                self.choose(term.args[0], then, otherwise)
            }
            _ => {
                let amount = self.resize(lane, term.bits);
                let shifted = self.binary(Prim::Lshr, lanes, amount);
                self.slice(shifted, 0, 1)
            }
        };
        self.lane_bits.insert((lanes, lane), bit);
        bit
    }

    pub fn add(&mut self, prim: Prim, bits: u16, args: &[TermId]) -> TermId {
        use Prim::*;
        let mut args: SmallVec<[TermId; 4]> = args.into();
        if matches!(prim, And | Or | Xor | Add | Mul | Eq | Umin | Umax | Smin | Smax)
            || matches!(prim, Fadd | Fmul | Fma | Feq)
        {
            args[..2].sort_by_key(|&arg| (self.terms.value_of(arg).is_some(), arg));
        }
        let inner = args.first().map(|&first| self.terms[first].clone());
        match (prim, &*args, inner.as_ref().map(|term| (term.prim, &*term.args))) {
            (Eq, &[a, b], _) if a == b => self.truth(true),
            (And | Or, &[a, b], _) if a == b => a,
            (And, &[a, b], _) if bits <= 64 && self.terms.value_of(b) == Some(mask(bits)) => a,
            (Not, _, Some((Not, &[a]))) => a,
            // One spelling of doubling spares the solver a proof about a floating-point adder.
            (Fadd, &[a, b, rounding], _) if a == b => {
                let two = self.terms.constant(float::from_f64(2.0, bits), bits);
                self.add(Fmul, bits, &[a, two, rounding])
            }
            (Fma, &[a, one, c, rounding], _)
                if self.terms.value_of(one) == Some(float::from_f64(1.0, bits)) =>
            {
                self.add(Fadd, bits, &[a, c, rounding])
            }
            (Slice(offset), _, Some((Slice(below), &[whole]))) => {
                self.slice(whole, offset + below, bits)
            }
            (Slice(offset), _, Some((Concat, &[_, low]))) if offset + bits <= self.bits(low) => {
                self.slice(low, offset, bits)
            }
            (Slice(offset), _, Some((Concat, &[high, low]))) if offset >= self.bits(low) => {
                self.slice(high, offset - self.bits(low), bits)
            }
            _ => self.terms.add(prim, bits, &args),
        }
    }

    /// The terms that these depend on, including themselves.
    pub fn below(&self, roots: &[TermId]) -> FxHashSet<TermId> {
        let mut seen = FxHashSet::default();
        let mut pending = roots.to_vec();
        while let Some(id) = pending.pop() {
            if seen.insert(id) {
                pending.extend(&self.terms[id].args);
                pending.extend(self.application(id).into_iter().flat_map(|each| &each.args));
            }
        }
        seen
    }

    pub fn application(&self, id: TermId) -> Option<&Application> {
        match self.terms[id].prim {
            Prim::Input(TermInput::Operand(number)) => self.unknowns.get(usize::from(number)),
            _ => None,
        }
    }
}
