//! Evaluates a definition in all the lanes of a wave at once.
//!
//! The definition is first specialized to an instruction's modifiers and to the mode, which leaves
//! a term or two of most. Each term is then one tight loop over a column of lanes.

use std::sync::{Arc, Mutex, PoisonError};

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::lang::semantics::poison::{Field, MEANINGFUL, OpenResults};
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

    /// Gives every lane one value.
    #[inline]
    pub fn splat(&mut self, count: usize, value: Bits) {
        self.is_open = value.unknown != 0;
        self.values[..count].fill(value.value);
        if self.is_open {
            self.unknown[..count].fill(value.unknown);
        }
    }

    pub fn invert(&mut self, count: usize, bits: u16) {
        for value in &mut self.values[..count] {
            *value = !*value & mask(bits);
        }
    }

    #[inline]
    pub fn fill_exactly(&mut self, count: usize, bits: u16, value: impl Fn(usize) -> u128) {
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
    /// Whether no flag leaves any of its bits open.
    pub fn is_plain(&self) -> bool {
        self.poison.is_empty() && self.free_zeros.is_empty()
    }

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
        Prim::Smin => out.fill_exactly(n, bits, |i| signed(a[i]).min(signed(b[i])) as u128),
        Prim::Smax => out.fill_exactly(n, bits, |i| signed(a[i]).max(signed(b[i])) as u128),
        Prim::CountOnes => out.fill_exactly(n, bits, |i| a[i].count_ones().into()),
        Prim::If => out.fill_exactly(n, bits, |i| if a[i] == 1 { b[i] } else { c[i] }),
        Prim::Slice(offset) => out.fill_exactly(n, bits, |i| a[i].unbounded_shr(offset.into())),
        Prim::Concat => out.fill_exactly(n, bits, |i| a[i] << (bits - width) | b[i]),
        Prim::Sext => out.fill_exactly(n, bits, |i| signed(a[i]) as u128),
        _ => return false,
    }
    true
}

fn single(bits: u128) -> f32 {
    f32::from_bits(bits as u32)
}

fn single_bits(value: f32) -> u128 {
    if value.is_nan() { float::nan(32).value } else { value.to_bits().into() }
}

/// An f16's bits, moved to the places of an f32's, are that f16 divided by this.
const HALF_SCALE: f32 = f32::from_bits((127 + 112) << 23);
const LEAST_NORMAL_HALF: f32 = 1.0 / 16384.0;

fn half(bits: u128) -> f32 {
    let size = match bits & 0x7fff {
        0x7c01.. => f32::NAN,
        0x7c00 => f32::INFINITY,
        finite => single(finite << 13) * HALF_SCALE,
    };
    if bits & 0x8000 == 0 { size } else { -size }
}

/// The nearest f16. An f32 has so many digits that rounding a sum or a product of two f16 twice does no harm.
fn half_bits(value: f32) -> u128 {
    let size = value.abs();
    let rounded = if value.is_nan() {
        return float::nan(16).value;
    } else if size < LEAST_NORMAL_HALF {
        (size / LEAST_NORMAL_HALF * 1024.0).round_ties_even() as u32
    } else {
        let bits = size.to_bits() - (112 << 23);
        ((bits + 0xfff + (bits >> 13 & 1)) >> 13).min(0x7c00)
    };
    (rounded | value.to_bits() >> 16 & 0x8000).into()
}

/// Returns whether the host computes the term, as it does most f32 and f16 arithmetic that rounds to nearest.
fn float_loop(terms: &Terms, term: &Term, earlier: &[Column], n: usize, out: &mut Column) -> bool {
    let [a, b, c] = arguments(term, earlier);
    let is_nearest = term.args.last().is_some_and(|&mode| terms.value_of(mode) == Some(0));
    match (terms[term.args[0]].bits, term.prim, term.bits) {
        (32, Prim::Flt, _) => out.fill_exactly(n, 1, |i| (single(a[i]) < single(b[i])).into()),
        (32, Prim::Feq, _) => out.fill_exactly(n, 1, |i| (single(a[i]) == single(b[i])).into()),
        (16, Prim::Flt, _) => out.fill_exactly(n, 1, |i| (half(a[i]) < half(b[i])).into()),
        (16, Prim::Feq, _) => out.fill_exactly(n, 1, |i| (half(a[i]) == half(b[i])).into()),
        (16, Prim::Fconvert, 32) => out.fill_exactly(n, 32, |i| single_bits(half(a[i]))),
        (32, Prim::FloatToUnsigned, 32) => {
            out.fill_exactly(n, 32, |i| (single(a[i]) as u32).into())
        }
        (32, Prim::FloatToSigned, 32) => out.fill_exactly(n, 32, |i| single(a[i]) as i32 as u128),
        _ if !is_nearest => return false,
        (32, Prim::Fconvert, 16) => out.fill_exactly(n, 16, |i| half_bits(single(a[i]))),
        (16, Prim::Fadd, _) => out.fill_exactly(n, 16, |i| half_bits(half(a[i]) + half(b[i]))),
        (16, Prim::Fmul, _) => out.fill_exactly(n, 16, |i| half_bits(half(a[i]) * half(b[i]))),
        (32, Prim::Fadd, _) => {
            out.fill_exactly(n, 32, |i| single_bits(single(a[i]) + single(b[i])))
        }
        (32, Prim::Fmul, _) => {
            out.fill_exactly(n, 32, |i| single_bits(single(a[i]) * single(b[i])))
        }
        (32, Prim::Fdiv, _) => {
            out.fill_exactly(n, 32, |i| single_bits(single(a[i]) / single(b[i])))
        }
        (32, Prim::Fsqrt, _) => out.fill_exactly(n, 32, |i| single_bits(single(a[i]).sqrt())),
        (32, Prim::Fma, _) => out
            .fill_exactly(n, 32, |i| single_bits(single(a[i]).mul_add(single(b[i]), single(c[i])))),
        (..=32, Prim::UnsignedToFloat, 32) => {
            out.fill_exactly(n, 32, |i| single_bits(a[i] as u32 as f32))
        }
        (width @ ..=32, Prim::SignedToFloat, 32) => {
            out.fill_exactly(n, 32, |i| single_bits(sign_extend(a[i], width) as i32 as f32))
        }
        (16, Prim::SignedToFloat, 16) => {
            out.fill_exactly(n, 16, |i| half_bits((a[i] as i16).into()))
        }
        _ => return false,
    }
    true
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::lang::semantics::samples::edge_value;
    use crate::support::hash::mix;

    #[test]
    fn every_half_and_every_tie_converts_as_in_the_evaluator() {
        let nearest = (Bits::exact(0), 2);
        for bits in 0..=0xffff {
            let wide = apply(Prim::Fconvert, 32, &[(Bits::exact(bits), 16), nearest]).value;
            assert_eq!(single_bits(half(bits)), wide, "{bits:#x}");
            let tie = single_bits((half(bits) + half(bits + 1)) / 2.0);
            for near in [wide, tie, tie + 1, tie.saturating_sub(1)] {
                let narrow = apply(Prim::Fconvert, 16, &[(Bits::exact(near), 32), nearest]).value;
                assert_eq!(half_bits(single(near)), narrow, "{near:#x}");
            }
        }
    }

    #[test]
    fn the_loops_agree_with_the_evaluator() {
        use Prim::*;
        let mut cases = vec![(Slice(5), 8, vec![32]), (Concat, 48, vec![16, 32])];
        cases.extend([(Sext, 65, vec![32]), (Not, 16, vec![16]), (If, 32, vec![1, 32, 32])]);
        for bits in [16, 32, 64, 128] {
            let binary = [And, Or, Xor, Add, Sub, Mul, Shl, Lshr, Ashr, Umin, Umax, Smin, Smax];
            cases.extend(binary.map(|prim| (prim, bits, vec![bits; 2])));
            cases.extend([Eq, Ult, Slt].map(|prim| (prim, 1, vec![bits; 2])));
        }
        cases.extend([Flt, Feq].map(|prim| (prim, 1, vec![32; 2])));
        cases.extend([Fadd, Fmul, Fdiv].map(|prim| (prim, 32, vec![32, 32, 0])));
        cases.extend([(Fsqrt, 32, vec![32, 0]), (Fma, 32, vec![32, 32, 32, 0])]);
        cases.extend([Flt, Feq].map(|prim| (prim, 1, vec![16; 2])));
        cases.extend([Fadd, Fmul].map(|prim| (prim, 16, vec![16, 16, 0])));
        cases.extend([(Fconvert, 32, vec![16, 0]), (Fconvert, 16, vec![32, 0])]);
        cases.extend([FloatToSigned, FloatToUnsigned, CountOnes].map(|prim| (prim, 32, vec![32])));
        for (bits, width) in [(32, 32), (32, 8), (16, 16)] {
            cases.extend([SignedToFloat, UnsignedToFloat].map(|prim| (prim, bits, vec![width, 0])));
        }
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
