//! Evaluates a definition in all the lanes of a wave at once.
//!
//! The definition is first specialized to an instruction's modifiers and to the mode, which leaves
//! a term or two of most. Each term is then one tight loop over a column of lanes.

use std::sync::{Arc, Mutex, PoisonError};

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::poison::{Field, MEANINGFUL, OpenResults};
use crate::lang::semantics::{
    Definition, Output, Prim, Term, TermId, TermInput, Terms, apply, float,
};
use crate::mir::InstrFlags;
use crate::support::bits::{Bits, mask, sign_extend};
use crate::support::index::Idx;

pub(crate) const MAX_LANES: usize = 64;

/// One value for each lane that runs, in order.
#[derive(Clone)]
pub(crate) struct Column {
    values: [u128; MAX_LANES],
    /// Stale unless `is_open`.
    unknown: [u128; MAX_LANES],
    is_open: bool,
}

impl Default for Column {
    fn default() -> Self {
        Self { values: [0; MAX_LANES], unknown: [0; MAX_LANES], is_open: false }
    }
}

impl Column {
    #[inline]
    pub fn get(&self, index: usize) -> Bits {
        let unknown = if self.is_open { self.unknown[index] } else { 0 };
        Bits { value: self.values[index], unknown }
    }

    #[inline]
    pub fn set(&mut self, index: usize, bits: Bits) {
        if bits.unknown != 0 && !self.is_open {
            self.unknown.fill(0);
            self.is_open = true;
        }
        self.values[index] = bits.value;
        if self.is_open {
            self.unknown[index] = bits.unknown;
        }
    }

    #[inline]
    pub fn fill(&mut self, count: usize, mut value: impl FnMut(usize) -> Bits) {
        self.is_open = false;
        for index in 0..count {
            self.set(index, value(index));
        }
    }

    #[inline]
    fn fill_exactly(&mut self, count: usize, bits: u16, value: impl Fn(usize) -> u128) {
        self.is_open = false;
        let kept = mask(bits);
        for (index, slot) in self.values[..count].iter_mut().enumerate() {
            *slot = value(index) & kept;
        }
    }
}

/// A result of a [`Specialized`] definition.
pub(crate) struct Outlet {
    pub output: Output,
    pub term: TermId,
    poison: Vec<(Field, TermId)>,
    /// The floats in it that may be a zero of either sign.
    free_zeros: Vec<Field>,
}

/// What is left of a definition once some inputs are known. Every term is needed.
pub(crate) struct Specialized {
    pub terms: Terms,
    pub outlets: Vec<Outlet>,
    /// For each of the definition's accesses, its address and what it stores.
    pub accesses: Vec<(TermId, Option<TermId>)>,
    pub branch: Option<TermId>,
}

type SpecializationKey = (usize, InstrFlags, SmallVec<[(TermInput, u128); 8]>);

/// By the definition's address, which the optimizer keeps alive.
#[derive(Default)]
pub(crate) struct Specializations(Mutex<FxHashMap<SpecializationKey, Arc<Specialized>>>);

impl Specializations {
    pub fn get(
        &self,
        definition: &Definition,
        flags: InstrFlags,
        known: impl Iterator<Item = (TermInput, u128)>,
    ) -> Arc<Specialized> {
        let key = (std::ptr::from_ref(definition).addr(), flags & MEANINGFUL, known.collect());
        let mut all = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let new = |key: &SpecializationKey| Arc::new(Specialized::new(definition, key.1, &key.2));
        all.entry(key).or_insert_with_key(new).clone()
    }
}

/// Copies terms into a new graph, which folds what it can.
struct Copier<'a> {
    from: &'a Terms,
    known: &'a [(TermInput, u128)],
    to: Terms,
    copies: FxHashMap<TermId, TermId>,
}

impl<'a> Copier<'a> {
    fn new(from: &'a Terms, known: &'a [(TermInput, u128)]) -> Self {
        Self { from, known, to: Terms::default(), copies: FxHashMap::default() }
    }

    /// Recurses no deeper than the limit on a definition's terms.
    fn copy(&mut self, id: &mut TermId) {
        if let Some(&copy) = self.copies.get(id) {
            return *id = copy;
        }
        let Term { prim, bits, mut args } = self.from[*id].clone();
        let copy = match self.known.iter().find(|(input, _)| prim == Prim::Input(*input)) {
            Some(&(_, value)) => self.to.constant(value, bits),
            None => {
                args.iter_mut().for_each(|arg| self.copy(arg));
                self.to.add(prim, bits, &args)
            }
        };
        self.copies.insert(std::mem::replace(id, copy), copy);
    }
}

impl Specialized {
    fn new(definition: &Definition, flags: InstrFlags, known: &[(TermInput, u128)]) -> Self {
        let open = OpenResults::new(definition, flags);
        let outlets = definition.outputs.iter().zip(open.outputs).map(|(&(output, term), open)| {
            let free_zeros = if flags.contains(InstrFlags::NSZ) { open.floats } else { Vec::new() };
            Outlet { output, term, poison: open.poison, free_zeros }
        });
        let mut this = Self {
            terms: open.terms,
            outlets: outlets.collect(),
            accesses: definition.accesses.iter().map(|each| (each.address, each.stored)).collect(),
            branch: definition.branch,
        };
        // The second copy leaves behind what the first made dead.
        for known in [known, &[]] {
            let terms = std::mem::take(&mut this.terms);
            let mut copier = Copier::new(&terms, known);
            // Addresses come first, so that each is ready before the value loaded from it.
            for (address, stored) in &mut this.accesses {
                copier.copy(address);
                stored.iter_mut().for_each(|stored| copier.copy(stored));
            }
            for outlet in &mut this.outlets {
                copier.copy(&mut outlet.term);
                outlet.poison.iter_mut().for_each(|(_, condition)| copier.copy(condition));
            }
            this.branch.iter_mut().for_each(|condition| copier.copy(condition));
            this.terms = copier.to.finished();
        }
        this
    }
}

impl Outlet {
    /// A lane's value, with the bits that the instruction's flags leave open marked so.
    #[inline]
    pub fn widen(&self, mut value: Bits, columns: &[Column], index: usize) -> Bits {
        for &(offset, bits) in &self.free_zeros {
            if value.slice(offset, bits - 1).min() == 0 {
                value.unknown |= 1 << (offset + bits - 1);
            }
        }
        for &((offset, bits), condition) in &self.poison {
            if columns[condition.get()].get(index).max() == 1 {
                value.unknown |= mask(bits) << offset;
            }
        }
        value
    }
}

/// Computes a term that is no input, from the columns of the terms before it. Unless `is_exact`,
/// a NaN's open bits are taken as defined.
pub(crate) fn evaluate(
    (terms, term): (&Terms, &Term),
    earlier: &[Column],
    lanes: &[u8],
    is_exact: bool,
    out: &mut Column,
) {
    let count = lanes.len();
    let column = |index: usize| &earlier[term.args[index].get()];
    match term.prim {
        Prim::Const(value) => return out.fill_exactly(count, term.bits, |_| value),
        Prim::LaneBit => return out.fill(count, |i| column(0).get(i).slice(lanes[i].into(), 1)),
        // The caller gathers a ballot's bits.
        Prim::Approximate | Prim::Ballot => return out.fill(count, |i| column(0).get(i)),
        _ => {}
    }
    let is_closed = !term.args.is_empty() && term.args.iter().all(|id| !earlier[id.get()].is_open);
    if is_closed
        && (integer_loop(terms, term, earlier, count, out)
            || !is_exact && float_loop(terms, term, earlier, count, out))
    {
        return;
    }
    out.fill(count, |index| {
        let arg = |id: &TermId| (earlier[id.get()].get(index), terms[*id].bits);
        let args: SmallVec<[_; 4]> = term.args.iter().map(arg).collect();
        let result = apply(term.prim, term.bits, &args);
        if is_exact { result } else { Bits::exact(result.value) }
    });
}

/// The first three arguments' values. The last argument stands in for any that are missing.
fn arguments<'c>(term: &Term, earlier: &'c [Column]) -> [&'c [u128; MAX_LANES]; 3] {
    [0, 1, 2].map(|index| &earlier[term.args[index.min(term.args.len() - 1)].get()].values)
}

/// Returns whether it has a loop for the term.
fn integer_loop(
    terms: &Terms,
    term: &Term,
    earlier: &[Column],
    n: usize,
    out: &mut Column,
) -> bool {
    let ([a, b, c], bits) = (arguments(term, earlier), term.bits);
    let width = terms[term.args[0]].bits;
    let (signed, amount) = (|x| sign_extend(x, width), |x: u128| x.min(128) as u32);
    match term.prim {
        Prim::Not => out.fill_exactly(n, bits, |i| !a[i]),
        Prim::And => out.fill_exactly(n, bits, |i| a[i] & b[i]),
        Prim::Or => out.fill_exactly(n, bits, |i| a[i] | b[i]),
        Prim::Xor => out.fill_exactly(n, bits, |i| a[i] ^ b[i]),
        Prim::Add => out.fill_exactly(n, bits, |i| a[i].wrapping_add(b[i])),
        Prim::Sub => out.fill_exactly(n, bits, |i| a[i].wrapping_sub(b[i])),
        Prim::Mul => out.fill_exactly(n, bits, |i| a[i].wrapping_mul(b[i])),
        Prim::Shl => out.fill_exactly(n, bits, |i| a[i].unbounded_shl(amount(b[i]))),
        Prim::Lshr => out.fill_exactly(n, bits, |i| a[i].unbounded_shr(amount(b[i]))),
        Prim::Ashr => {
            out.fill_exactly(n, bits, |i| signed(a[i]).unbounded_shr(amount(b[i])) as u128)
        }
        Prim::Eq => out.fill_exactly(n, bits, |i| (a[i] == b[i]).into()),
        Prim::Ult => out.fill_exactly(n, bits, |i| (a[i] < b[i]).into()),
        Prim::Slt => out.fill_exactly(n, bits, |i| (signed(a[i]) < signed(b[i])).into()),
        Prim::Umin => out.fill_exactly(n, bits, |i| a[i].min(b[i])),
        Prim::Umax => out.fill_exactly(n, bits, |i| a[i].max(b[i])),
        Prim::If => out.fill_exactly(n, bits, |i| if a[i] == 1 { b[i] } else { c[i] }),
        Prim::Slice(offset) => out.fill_exactly(n, bits, |i| a[i].unbounded_shr(offset.into())),
        Prim::Concat => out.fill_exactly(n, bits, |i| a[i] << (bits - width) | b[i]),
        Prim::Sext => out.fill_exactly(n, bits, |i| signed(a[i]) as u128),
        _ => return false,
    }
    true
}

/// Returns whether the host computes the term, as it does f32 arithmetic that rounds to nearest.
fn float_loop(terms: &Terms, term: &Term, earlier: &[Column], n: usize, out: &mut Column) -> bool {
    let [a, b, c] = arguments(term, earlier);
    let is_nearest = term.args.last().is_some_and(|&mode| terms.value_of(mode) == Some(0));
    let (f, nan) = (|bits: u128| f32::from_bits(bits as u32), float::nan(32).value);
    let bits = |x: f32| if x.is_nan() { nan } else { x.to_bits().into() };
    match (terms[term.args[0]].bits, term.prim, is_nearest) {
        (32, Prim::Flt, _) => out.fill_exactly(n, 1, |i| (f(a[i]) < f(b[i])).into()),
        (32, Prim::Feq, _) => out.fill_exactly(n, 1, |i| (f(a[i]) == f(b[i])).into()),
        (32, Prim::Fadd, true) => out.fill_exactly(n, 32, |i| bits(f(a[i]) + f(b[i]))),
        (32, Prim::Fmul, true) => out.fill_exactly(n, 32, |i| bits(f(a[i]) * f(b[i]))),
        (32, Prim::Fdiv, true) => out.fill_exactly(n, 32, |i| bits(f(a[i]) / f(b[i]))),
        (32, Prim::Fsqrt, true) => out.fill_exactly(n, 32, |i| bits(f(a[i]).sqrt())),
        (32, Prim::Fma, true) => {
            out.fill_exactly(n, 32, |i| bits(f(a[i]).mul_add(f(b[i]), f(c[i]))))
        }
        _ => return false,
    }
    true
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::check::input::{edge_value, mix};

    #[test]
    fn the_loops_agree_with_the_evaluator() {
        use Prim::*;
        let mut cases = vec![(Slice(5), 8, vec![32]), (Concat, 48, vec![16, 32])];
        cases.extend([(Sext, 65, vec![32]), (Not, 16, vec![16]), (If, 32, vec![1, 32, 32])]);
        for bits in [16, 32, 64, 128] {
            let binary = [And, Or, Xor, Add, Sub, Mul, Shl, Lshr, Ashr, Umin, Umax];
            cases.extend(binary.map(|prim| (prim, bits, vec![bits; 2])));
            cases.extend([Eq, Ult, Slt].map(|prim| (prim, 1, vec![bits; 2])));
        }
        cases.extend([Flt, Feq].map(|prim| (prim, 1, vec![32; 2])));
        cases.extend([Fadd, Fmul, Fdiv].map(|prim| (prim, 32, vec![32, 32, 0])));
        cases.extend([(Fsqrt, 32, vec![32, 0]), (Fma, 32, vec![32, 32, 32, 0])]);
        for (round, (prim, bits, widths)) in itertools::iproduct!(0..40_u64, cases) {
            let (mut terms, mut columns) = (Terms::default(), Vec::new());
            // A width of 0 stands for the rounding mode.
            let args = (0..).zip(&widths).map(|(index, &width)| {
                let mut column = Column::default();
                if width > 0 {
                    let value = |lane: usize| edge_value(mix((round, index, lane)), width);
                    column.fill(MAX_LANES, |lane| Bits::exact(value(lane)));
                }
                columns.push(column);
                match width {
                    0 => terms.constant(0, 2),
                    _ => terms.add(Prim::Input(TermInput::Operand(index)), width, &[]),
                }
            });
            let (term, mut out) = (Term { prim, bits, args: args.collect() }, Column::default());
            evaluate((&terms, &term), &columns, &[0; MAX_LANES], false, &mut out);
            for lane in 0..MAX_LANES {
                let arg = |id: &TermId| (columns[id.get()].get(lane), terms[*id].bits);
                let args: Vec<_> = term.args.iter().map(arg).collect();
                assert_eq!(
                    out.get(lane).value,
                    apply(prim, bits, &args).value,
                    "{prim:?} {args:x?}"
                );
            }
        }
    }
}
