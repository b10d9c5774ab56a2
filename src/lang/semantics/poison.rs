//! What an instruction's flags leave open, worked out from its definition.
//!
//! `nnan`, `ninf`, `nuw`, `nsw`, `disjoint` and `exact` make a result poison where their promise is
//! broken, and `nsz` frees the sign of a zero result. No other flag permits anything. Where a
//! definition does not show which operation a flag speaks of, the flag permits nothing either.

use rustc_hash::FxHashMap;

use super::{Definition, Output, Prim, TermId, TermInput, Terms, float};
use crate::mir::InstrFlags;
use crate::support::bits::{MAX_BITS, mask};

/// The flags that change what an instruction means.
pub(crate) const MEANINGFUL: InstrFlags = InstrFlags::NNAN
    .union(InstrFlags::NINF)
    .union(InstrFlags::NSZ)
    .union(InstrFlags::NUW)
    .union(InstrFlags::NSW)
    .union(InstrFlags::DISJOINT)
    .union(InstrFlags::EXACT);

/// A run of a value's bits, as its offset and width.
pub(crate) type Field = (u16, u16);

pub(crate) struct OpenResults {
    /// The definition's terms, followed by the conditions below.
    pub terms: Terms,
    /// In the order of the definition's outputs.
    pub outputs: Vec<Openings>,
}

#[derive(Default)]
pub(crate) struct Openings {
    /// Each element of the result, with the condition under which it is poison. For a lane mask
    /// that is only the bit of the lane in which the condition holds.
    pub poison: Vec<(Field, TermId)>,
    /// The floats in the result.
    pub floats: Vec<Field>,
}

impl OpenResults {
    pub fn new(definition: &Definition, flags: InstrFlags) -> Self {
        let mut builder =
            PoisonFinder { terms: definition.terms.clone(), flags, broken: FxHashMap::default() };
        let outputs = definition.outputs.iter().map(|&(output, term)| match output {
            Output::Operand(0) if builder.terms[term].bits <= MAX_BITS => builder.openings(term),
            _ => Openings::default(),
        });
        Self { outputs: outputs.collect(), terms: builder.terms }
    }
}

/// The parts of a term's value that floating-point arithmetic produces.
pub(crate) fn float_fields(terms: &Terms, id: TermId) -> Vec<Field> {
    let (mut fields, mut pending, mut seen) = (Vec::new(), vec![(id, 0)], Vec::new());
    while let Some(item @ (id, offset)) = pending.pop() {
        if seen.contains(&item) {
            continue;
        }
        seen.push(item);
        let term = &terms[id];
        match term.prim {
            Prim::If => pending.extend(term.args[1..].iter().map(|&arg| (arg, offset))),
            // These are how a definition negates, flushes and clamps.
            Prim::And | Prim::Or | Prim::Xor | Prim::Umin | Prim::Approximate => {
                pending.extend(term.args.iter().map(|&arg| (arg, offset)));
            }
            Prim::Concat => pending.extend([
                (term.args[0], offset + terms[term.args[1]].bits),
                (term.args[1], offset),
            ]),
            prim if float::gives_float(prim) && !fields.contains(&(offset, term.bits)) => {
                fields.push((offset, term.bits));
            }
            _ => {}
        }
    }
    fields
}

/// Whether the float `x` is a NaN.
pub(crate) fn is_nan(terms: &mut Terms, x: TermId) -> TermId {
    let infinity = terms.constant(float::infinity(terms[x].bits), terms[x].bits);
    let magnitude = magnitude(terms, x);
    terms.add(Prim::Ult, 1, &[infinity, magnitude])
}

pub(crate) fn magnitude(terms: &mut Terms, x: TermId) -> TermId {
    let bits = terms[x].bits;
    let all_but_sign = terms.constant(mask(bits - 1), bits);
    terms.add(Prim::And, bits, &[x, all_but_sign])
}

/// The float that a term asks to be a NaN, in the way that the prelude does.
pub(crate) fn tested_float(terms: &Terms, id: TermId) -> Option<TermId> {
    let (Prim::Ult, &[bound, tested]) = (terms[id].prim, &*terms[id].args) else {
        return None;
    };
    let tested = &terms[tested];
    (tested.prim == Prim::And
        && float::WIDTHS.contains(&tested.bits)
        && terms.value_of(bound) == Some(float::infinity(tested.bits))
        && terms.value_of(tested.args[1]) == Some(mask(tested.bits - 1)))
    .then(|| tested.args[0])
}

struct PoisonFinder {
    terms: Terms,
    flags: InstrFlags,
    broken: FxHashMap<TermId, TermId>,
}

impl PoisonFinder {
    fn openings(&mut self, result: TermId) -> Openings {
        let mut openings =
            Openings { floats: float_fields(&self.terms, result), ..Openings::default() };
        let mut pending = vec![(result, 0)];
        while let Some((id, offset)) = pending.pop().filter(|_| self.flags.intersects(MEANINGFUL)) {
            let term = self.terms[id].clone();
            if term.prim == Prim::Concat {
                let low_bits = self.terms[term.args[1]].bits;
                pending.extend([(term.args[0], offset + low_bits), (term.args[1], offset)]);
            } else if !matches!(term.prim, Prim::Const(_) | Prim::Input(_)) {
                let conditions = [self.meets_forbidden_float(id), self.overflows(id)];
                let condition = self.any(conditions);
                openings.poison.push(((offset, term.bits), condition));
            }
        }
        openings
    }

    fn any(&mut self, conditions: impl IntoIterator<Item = TermId>) -> TermId {
        let never = self.terms.constant(0, 1);
        conditions.into_iter().fold(never, |all, each| self.terms.add(Prim::Or, 1, &[all, each]))
    }

    fn is_forbidden(&mut self, x: TermId) -> TermId {
        let bits = self.terms[x].bits;
        let mut conditions = Vec::new();
        if self.flags.contains(InstrFlags::NNAN) {
            conditions.push(is_nan(&mut self.terms, x));
        }
        if self.flags.contains(InstrFlags::NINF) && self.terms.value_of(x).is_none() {
            let sides =
                [magnitude(&mut self.terms, x), self.terms.constant(float::infinity(bits), bits)];
            conditions.push(self.terms.add(Prim::Eq, 1, &sides));
        }
        self.any(conditions)
    }

    /// Whether computing the term meets a float that the flags forbid. Recurses no deeper than the
    /// limit on a definition's terms.
    fn meets_forbidden_float(&mut self, id: TermId) -> TermId {
        if let Some(&known) = self.broken.get(&id) {
            return known;
        }
        let term = self.terms[id].clone();
        let mut conditions: Vec<TermId> =
            term.args.iter().map(|&arg| self.meets_forbidden_float(arg)).collect();
        if term.prim == Prim::If {
            let taken = self.terms.add(Prim::If, 1, &[term.args[0], conditions[1], conditions[2]]);
            conditions.splice(1.., [taken]);
        }
        let mut floats = term.args[..float::float_arguments(term.prim)].to_vec();
        floats.extend(float::gives_float(term.prim).then_some(id));
        floats.extend(tested_float(&self.terms, id));
        conditions.extend(floats.into_iter().map(|x| self.is_forbidden(x)));
        let condition = self.any(conditions);
        self.broken.insert(id, condition);
        condition
    }

    fn is_operand(&self, id: TermId) -> bool {
        match self.terms[id].prim {
            Prim::Slice(_) => self.is_operand(self.terms[id].args[0]),
            prim => matches!(prim, Prim::Input(TermInput::Operand(_))),
        }
    }

    /// Whether the term, if it is one integer operation on the operands, breaks a promise.
    fn overflows(&mut self, id: TermId) -> TermId {
        let term = self.terms[id].clone();
        let (prim, bits) = (term.prim, term.bits);
        if prim == Prim::If {
            let arms = [1, 2].map(|arm| self.overflows(term.args[arm]));
            return self.terms.add(Prim::If, 1, &[term.args[0], arms[0], arms[1]]);
        }
        let is_shift = matches!(prim, Prim::Shl | Prim::Lshr | Prim::Ashr);
        let (a, b) = match *term.args {
            [a, b] if self.is_operand(a) && (is_shift || self.is_operand(b)) && bits <= 64 => {
                (a, b)
            }
            _ => return self.any([]),
        };
        let (terms, flags) = (&mut self.terms, self.flags);
        let mut unequal = Vec::new();
        for (flag, is_signed) in [(InstrFlags::NUW, false), (InstrFlags::NSW, true)] {
            if flags.contains(flag) && prim == Prim::Shl {
                let back = if is_signed { Prim::Ashr } else { Prim::Lshr };
                unequal.push([terms.add(back, bits, &[id, b]), a]);
            } else if flags.contains(flag) && matches!(prim, Prim::Add | Prim::Sub | Prim::Mul) {
                let wide = if prim == Prim::Mul { 2 * bits } else { bits + 1 };
                let zeros = terms.constant(0, wide - bits);
                let [a, b, result] = [a, b, id].map(|x| match is_signed {
                    true => terms.add(Prim::Sext, wide, &[x]),
                    false => terms.add(Prim::Concat, wide, &[zeros, x]),
                });
                unequal.push([terms.add(prim, wide, &[a, b]), result]);
            }
        }
        if flags.contains(InstrFlags::DISJOINT) && prim == Prim::Or {
            unequal.push([terms.add(Prim::And, bits, &[a, b]), terms.constant(0, bits)]);
        }
        if flags.contains(InstrFlags::EXACT) && matches!(prim, Prim::Lshr | Prim::Ashr) {
            unequal.push([terms.add(Prim::Shl, bits, &[id, b]), a]);
        }
        let differs = |sides: &[TermId; 2]| {
            let equal = terms.add(Prim::Eq, 1, sides);
            terms.add(Prim::Not, 1, &[equal])
        };
        let conditions: Vec<TermId> = unequal.iter().map(differs).collect();
        self.any(conditions)
    }
}
