//! Evaluates terms on ranges as well as on known bits. Each sharpens the other.
//!
//! Known bits cannot say that a number of either sign is small, which a sum of signed bytes is.
//!
//! A range must contain every value that its term can have. [`bounds`] works on the arguments' bounds in 128 bits,
//! where nothing overflows, and its answer is kept only if both ends fit the term's width, so that nothing wrapped
//! round. Otherwise only the bits speak. The test below tries every range and every value at small widths.

use super::apply::apply;
use super::prim::{Prim, TermInput};
use super::term::{MAX_ARGS, TermId, Terms};
use crate::support::bits::{Bits, mask, sign_extend};
use crate::support::index::Idx;

/// Ranges are kept for values up to this wide, so that no arithmetic on their bounds overflows.
const MAX_RANGE_BITS: u16 = 64;

/// The least and the greatest that a value can be, read as a signed number.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Range {
    pub low: i64,
    pub high: i64,
}

impl Range {
    /// Says nothing, of a value of any width.
    pub const ALL: Self = Self { low: i64::MIN, high: i64::MAX };

    pub fn of(bits: Bits, width: u16) -> Self {
        if !(1..=MAX_RANGE_BITS).contains(&width) {
            return Self::ALL;
        }
        let sign = bits.unknown & 1 << (width - 1);
        let signed = |value: u128| sign_extend(value, width) as i64;
        Self { low: signed(bits.min() | sign), high: signed(bits.max() & !sign) }
    }

    /// Of a value that both describe. Only code that never runs has none.
    pub fn both(self, other: Self) -> Self {
        let both = Self { low: self.low.max(other.low), high: self.high.min(other.high) };
        if both.low <= both.high { both } else { self }
    }

    /// Of a value that is one of the two.
    pub fn either(self, other: Self) -> Self {
        Self { low: self.low.min(other.low), high: self.high.max(other.high) }
    }

    /// The negative part and the rest, if it has both.
    pub fn by_sign(self) -> Option<[Self; 2]> {
        (self.low < 0 && self.high >= 0)
            .then_some([Self { high: -1, ..self }, Self { low: 0, ..self }])
    }
}

/// All that is known of a value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Known {
    pub bits: Bits,
    pub range: Range,
}

impl From<Bits> for Known {
    fn from(bits: Bits) -> Self {
        Self { bits, range: Range::ALL }
    }
}

impl Known {
    /// With what each of the two tells of the other.
    pub fn sharpened(self, width: u16) -> Self {
        let of_bits = Range::of(self.bits, width);
        let range = of_bits.both(self.range);
        if range == of_bits || range.by_sign().is_some() || width > MAX_RANGE_BITS {
            return Self { range, ..self };
        }
        let unknown = mask((64 - (range.low ^ range.high).leading_zeros()) as u16);
        let bits = self.bits.both(Bits { value: range.low as u128 & mask(width), unknown });
        Self { bits, range }
    }

    /// The same facts, with [`Range::ALL`] where the bits say as much as the range.
    pub fn reduced(self, width: u16) -> Self {
        let Self { bits, range } = self.sharpened(width);
        let range = if range == Range::of(bits, width) { Range::ALL } else { range };
        Self { bits: Bits { value: bits.min(), ..bits }, range }
    }

    /// Of a value that is one of the two.
    pub fn either(self, other: Self, width: u16) -> Self {
        let range = self.sharpened(width).range.either(other.sharpened(width).range);
        Self { bits: self.bits.either(other.bits), range }.reduced(width)
    }

    /// Of two values side by side, each with its width.
    pub fn joined(high: (Self, u16), low: (Self, u16)) -> Self {
        let bits = high.1 + low.1;
        if [high.0.range, low.0.range] == [Range::ALL; 2] {
            return low.0.bits.insert(low.1, high.1, high.0.bits).into();
        }
        step(Prim::Concat, bits, &[high, low].map(|(it, width)| (it.sharpened(width), width)))
            .reduced(bits)
    }

    /// The `bits` from `offset` on, of a value of this `width`.
    pub fn slice(self, width: u16, offset: u16, bits: u16) -> Self {
        step(Prim::Slice(offset), bits, &[(self.sharpened(width), width)]).reduced(bits)
    }
}

/// The bounds of the exact result, before it is cut to its width.
fn bounds(prim: Prim, bits: u16, args: &[(Known, u16)]) -> Option<(i128, i128)> {
    let arg = |index: usize| {
        let (Known { range, .. }, width) = *args.get(index)?;
        (width <= MAX_RANGE_BITS).then_some((i128::from(range.low), i128::from(range.high)))
    };
    let hull = |a: (i128, i128), b: (i128, i128)| (a.0.min(b.0), a.1.max(b.1));
    // As one bit, 1 reads as -1.
    let truth = |always: bool, never: bool| (-i128::from(!never), -i128::from(always));
    let a = arg(0)?;
    let (low, high) = a;
    match prim {
        Prim::Sext => return Some(a),
        Prim::Not => return Some((!high, !low)),
        Prim::Slice(offset) if offset + bits <= args[0].1 => {
            return Some((low >> offset, high >> offset));
        }
        _ => {}
    }
    let b = arg(1)?;
    let count = Some(b.0).filter(|&count| count == b.1 && (0..bits.into()).contains(&count));
    // Numbers of one sign are in the same order whether they are read as signed or not.
    let is_ordered = low >= 0 && b.0 >= 0 || high < 0 && b.1 < 0;
    Some(match prim {
        Prim::Add => (low + b.0, high + b.1),
        Prim::Sub => (low - b.1, high - b.0),
        Prim::Mul => {
            let by =
                |factor: i128| hull((low * factor, low * factor), (high * factor, high * factor));
            hull(by(b.0), by(b.1))
        }
        Prim::Shl => (low << count?, high << count?),
        Prim::Ashr => (low >> count?, high >> count?),
        Prim::Lshr if low >= 0 => (low >> count?, high >> count?),
        Prim::Smin => (low.min(b.0), high.min(b.1)),
        Prim::Smax => (low.max(b.0), high.max(b.1)),
        Prim::Umax if is_ordered => (low.max(b.0), high.max(b.1)),
        Prim::Umin if is_ordered => (low.min(b.0), high.min(b.1)),
        Prim::And if b.0 == b.1 && keeps_order(a, b.0) => (low & b.0, high & b.0),
        // Flipping the sign of numbers of one sign moves them all alike.
        Prim::Xor if b.0 == b.1 && b.0 == -1 << (bits - 1) && (low >= 0 || high < 0) => {
            (low ^ b.0, high ^ b.0)
        }
        Prim::Umin | Prim::And => {
            (0, [a, b].into_iter().filter(|each| each.0 >= 0).map(|each| each.1).min()?)
        }
        Prim::Concat => {
            let unit = 1 << args[1].1;
            let rest = if b.0 >= 0 { b } else { (0, unit - 1) };
            (low * unit + rest.0, high * unit + rest.1)
        }
        Prim::If => hull(b, arg(2)?),
        Prim::Exchange => hull(a, b),
        Prim::Eq => truth(false, high < b.0 || b.1 < low),
        Prim::Slt => truth(high < b.0, low >= b.1),
        Prim::Ult if is_ordered => truth(high < b.0, low >= b.1),
        _ => return None,
    })
}

/// Whether the mask is one run of ones, above which all the numbers in the range agree.
fn keeps_order((low, high): (i128, i128), ones: i128) -> bool {
    let filled = ones | (ones - 1);
    ones > 0 && filled & (filled + 1) == 0 && low & !filled == high & !filled
}

/// One primitive on sharpened arguments, which are given with their widths.
pub(super) fn step(prim: Prim, bits: u16, args: &[(Known, u16)]) -> Known {
    let mut plain = [(Bits::default(), 0); MAX_ARGS];
    plain.iter_mut().zip(args).for_each(|(plain, (known, width))| *plain = (known.bits, *width));
    let known = Known::from(apply(prim, bits, &plain[..args.len()]));
    if bits > MAX_RANGE_BITS || known.bits.unknown == 0 {
        return known.sharpened(bits);
    }
    let fits = |value: i128| sign_extend(value as u128, bits) == value;
    let range = bounds(prim, bits, args).filter(|&(low, high)| fits(low) && fits(high));
    let range =
        range.map_or(Range::ALL, |(low, high)| Range { low: low as i64, high: high as i64 });
    Known { range, ..known }.sharpened(bits)
}

/// Like [`Evaluator`](super::Evaluator), for the analysis and for guards.
#[derive(Default)]
pub(crate) struct RangeEvaluator {
    values: Vec<(u64, Known)>,
    round: u64,
}

impl RangeEvaluator {
    pub fn eval(
        &mut self,
        terms: &Terms,
        id: TermId,
        mut inputs: impl FnMut(TermInput, u16) -> Known,
    ) -> Known {
        self.round += 1;
        let room = self.values.len().max(terms.all.len());
        self.values.resize(room, (0, Bits::default().into()));
        self.term(terms, id, &mut inputs)
    }

    /// Recurses no deeper than the limit that the compiler puts on terms.
    fn term(
        &mut self,
        terms: &Terms,
        id: TermId,
        inputs: &mut impl FnMut(TermInput, u16) -> Known,
    ) -> Known {
        let term = &terms[id];
        let result = match (term.prim, self.values[id.get()]) {
            (Prim::Const(value), _) => return Known::from(Bits::exact(value)).sharpened(term.bits),
            (_, (round, value)) if round == self.round => return value,
            (Prim::Input(input), _) => inputs(input, term.bits).sharpened(term.bits),
            (Prim::If, _)
                if let Some(condition) = self.term(terms, term.args[0], inputs).bits.constant() =>
            {
                self.term(terms, term.args[if condition == 1 { 1 } else { 2 }], inputs)
            }
            (prim, _) => {
                let mut args = [(Known::from(Bits::default()), 0); MAX_ARGS];
                for (slot, &arg) in args.iter_mut().zip(&term.args) {
                    *slot = (self.term(terms, arg, inputs), terms[arg].bits);
                }
                step(prim, term.bits, &args[..term.args.len()])
            }
        };
        self.values[id.get()] = (self.round, result);
        result
    }
}

#[cfg(test)]
mod tests {
    use itertools::{Itertools, iproduct};

    use super::*;

    /// Every range of this width, each with its values.
    fn ranges(width: u16) -> Vec<(Known, Vec<u128>)> {
        let all = -(1_i64 << (width - 1))..1 << (width - 1);
        let pairs = iproduct!(all.clone(), all).filter(|(low, high)| low <= high);
        let with_values = |(low, high)| {
            let known = Known { bits: Bits::unknown(width), range: Range { low, high } };
            (known.sharpened(width), (low..=high).map(|x| x as u128 & mask(width)).collect())
        };
        pairs.map(with_values).collect()
    }

    #[test]
    fn every_result_is_within_its_facts() {
        use Prim::*;
        let binary = [Add, Sub, Mul, Shl, Lshr, Ashr, And, Or, Xor, Smin, Smax, Umin, Umax];
        let mut cases = binary.map(|prim| (prim, 4, vec![4, 4])).to_vec();
        cases.extend([Eq, Ult, Slt].map(|prim| (prim, 1, vec![4, 4])));
        cases.extend([(Not, 4, vec![4]), (Sext, 6, vec![4]), (Concat, 6, vec![2, 4])]);
        cases.extend([(Slice(0), 3, vec![5]), (Slice(2), 2, vec![5]), (If, 3, vec![1, 3, 3])]);
        for (prim, bits, widths) in cases {
            for args in widths.iter().map(|&width| ranges(width)).multi_cartesian_product() {
                let known = args.iter().map(|arg| arg.0).zip(widths.clone()).collect_vec();
                let Known { bits: facts, range } = step(prim, bits, &known);
                for values in args.iter().map(|arg| &arg.1).multi_cartesian_product() {
                    let exact = values.iter().map(|&&value| Bits::exact(value));
                    let value = apply(prim, bits, &exact.zip(widths.clone()).collect_vec()).value;
                    let is_within =
                        (range.low..=range.high).contains(&(sign_extend(value, bits) as i64));
                    let has_bits = (value ^ facts.value) & !facts.unknown == 0;
                    assert!(is_within && has_bits, "{prim:?} of {values:?} in {known:?}");
                }
            }
        }
    }

    #[test]
    fn a_product_of_signed_bytes_is_small() {
        let byte = step(Prim::Sext, 32, &[(Known::from(Bits::unknown(8)).sharpened(8), 8)]);
        let product = step(Prim::Mul, 32, &[(byte, 32), (byte, 32)]);
        assert_eq!(product.range, Range { low: -128 * 127, high: 128 * 128 });
    }
}
