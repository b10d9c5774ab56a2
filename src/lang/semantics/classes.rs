//! What is known of a float: which NaNs it may be, how large it is, and how many of its bits it needs.
//!
//! A [`Floats`] is a set of bit patterns of one width. For each sign, the numbers that are not zero
//! form one interval, since floats of one sign are in the order of their bits. Arithmetic works on
//! the bounds as `f64`s and rounds outwards, so its result holds in every rounding mode.

use itertools::Itertools;
use smallvec::SmallVec;

use super::float::{fraction_bits, infinity, rounded, to_f64};
use super::{Known, Range};
use crate::support::bits::{Bits, mask, sign_extend};

/// The numbers of one sign.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Side {
    has_zero: bool,
    /// The bits of the least and the greatest other magnitude, of which infinity is one.
    others: Option<(u64, u64)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Floats {
    bits: u16,
    has_signalling: bool,
    has_quiet: bool,
    /// The positive and the negative.
    sides: [Side; 2],
    /// How many of the fraction's lowest bits are zero, unless it is a NaN.
    spare: u16,
}

impl Side {
    const NONE: Self = Self { has_zero: false, others: None };

    fn between(low: u64, high: u64) -> Self {
        let others = Some((low.max(1), high)).filter(|(low, high)| low <= high);
        Self { has_zero: low == 0, others }
    }

    fn either(self, other: Self) -> Self {
        let both = self.others.into_iter().chain(other.others);
        let others = both.reduce(|a, b| (a.0.min(b.0), a.1.max(b.1)));
        Self { has_zero: self.has_zero || other.has_zero, others }
    }

    fn both(self, other: Self) -> Self {
        let shared = self.others.zip(other.others).map(|(a, b)| (a.0.max(b.0), a.1.min(b.1)));
        let others = shared.filter(|(low, high)| low <= high);
        Self { has_zero: self.has_zero && other.has_zero, others }
    }
}

impl Floats {
    pub fn none(bits: u16) -> Self {
        let spare = fraction_bits(bits);
        Self { bits, has_signalling: false, has_quiet: false, sides: [Side::NONE; 2], spare }
    }

    pub fn any(bits: u16) -> Self {
        Self { has_signalling: true, ..Self::quiet(bits) }
    }

    /// All that arithmetic can give.
    pub fn quiet(bits: u16) -> Self {
        let side = Side::between(0, infinity(bits) as u64);
        Self { bits, has_signalling: false, has_quiet: true, sides: [side; 2], spare: 0 }
    }

    pub fn nan(bits: u16) -> Self {
        Self { has_quiet: true, ..Self::none(bits) }
    }

    /// All but the classes of a mask as `nofpclass` has it: both NaNs, and then from -infinity up.
    pub fn without_classes(bits: u16, excluded: u16) -> Self {
        let has = |class: u16| excluded >> class & 1 == 0;
        let end = infinity(bits) as u64;
        let normal = 1 << fraction_bits(bits);
        let mut floats = Self { has_signalling: has(0), has_quiet: has(1), ..Self::none(bits) };
        for (step, (low, high)) in
            (0..).zip([(0, 0), (1, normal - 1), (normal, end - 1), (end, end)])
        {
            for (side, class) in floats.sides.iter_mut().zip([6 + step, 5 - step]) {
                if has(class) {
                    *side = side.either(Side::between(low, high));
                }
            }
        }
        Self { spare: 0, ..floats }
    }

    /// Those that have these bits and are in this range.
    pub fn of(known: Known, bits: u16) -> Self {
        let Known { bits: digits, range } = known.sharpened(bits);
        let magnitude = mask(bits - 1) as u64;
        let end = infinity(bits) as u64;
        let first_quiet = end | 1 << (fraction_bits(bits) - 1);
        let mut floats = Self::none(bits);
        floats.spare = (digits.max().trailing_zeros() as u16).min(floats.spare);
        let parts = [(range.low.max(0), range.high), (range.low, range.high.min(-1))];
        for (sign, (low, high)) in parts.into_iter().enumerate().filter(|(_, it)| it.0 <= it.1) {
            let low = (low as u64 & magnitude).max(digits.min() as u64 & magnitude);
            let high = (high as u64 & magnitude).min(digits.max() as u64 & magnitude);
            floats.sides[sign] = Side::between(low, high.min(end));
            floats.has_signalling |= high > end && low < first_quiet;
            floats.has_quiet |= high >= first_quiet;
        }
        floats.has_signalling &= digits.slice(fraction_bits(bits) - 1, 1).min() == 0;
        floats
    }

    pub fn either(self, other: Self) -> Self {
        Self {
            bits: self.bits,
            has_signalling: self.has_signalling || other.has_signalling,
            has_quiet: self.has_quiet || other.has_quiet,
            sides: [0, 1].map(|sign| self.sides[sign].either(other.sides[sign])),
            spare: self.spare.min(other.spare),
        }
    }

    pub fn both(self, other: Self) -> Self {
        Self {
            bits: self.bits,
            has_signalling: self.has_signalling && other.has_signalling,
            has_quiet: self.has_quiet && other.has_quiet,
            sides: [0, 1].map(|sign| self.sides[sign].both(other.sides[sign])),
            spare: self.spare.max(other.spare),
        }
    }

    /// The same signs and NaNs, with numbers of any size. A loop's facts settle on these.
    pub fn widened(self) -> Self {
        let all = Self::quiet(self.bits).sides[0];
        let sides = self.sides.map(|side| if side == Side::NONE { side } else { all });
        Self { sides, spare: 0, ..self }
    }

    /// Its values as intervals of bits, each of one class and sign, and on one side of each of the `cuts`.
    pub fn cases(self, cuts: &[u64]) -> SmallVec<[Known; 16]> {
        let bits = self.bits;
        let end = infinity(bits) as u64;
        let first_quiet = end | 1 << (fraction_bits(bits) - 1);
        let starts = cuts.iter().flat_map(|&cut| [cut, cut.saturating_add(1)]);
        let starts: SmallVec<[u64; 8]> =
            starts.chain([1 << fraction_bits(bits), end]).sorted().dedup().collect();
        let mut cases = SmallVec::new();
        for (sign, side) in (0_u128..).zip(self.sides) {
            let mut add = |low: u64, high: u64, spare: u16| {
                let signed =
                    |it: u64| sign_extend(sign << (bits - 1) | u128::from(it), bits) as i64;
                let digits = Bits { value: 0, unknown: mask(bits) & !mask(spare) };
                let range = Range { low: signed(low), high: signed(high) };
                cases.push(Known { bits: digits, range }.sharpened(bits));
            };
            if self.has_quiet {
                add(first_quiet, mask(bits - 1) as u64, 0);
            }
            if self.has_signalling {
                add(end + 1, first_quiet - 1, 0);
            }
            if side.has_zero {
                add(0, 0, 0);
            }
            let Some((mut low, high)) = side.others else { continue };
            for &start in &starts {
                if low < start && start <= high {
                    add(low, start - 1, self.spare);
                    low = start;
                }
            }
            add(low, high, self.spare);
        }
        cases
    }

    pub fn has_nan(self) -> bool {
        self.has_quiet || self.has_signalling
    }

    pub fn has_signalling(self) -> bool {
        self.has_signalling
    }

    pub fn has_denormal(self) -> bool {
        let mut least = self.sides.iter().filter_map(|side| Some(side.others?.0));
        least.any(|magnitude| u128::from(magnitude) <= mask(fraction_bits(self.bits)))
    }

    fn has_infinity(self, sign: usize) -> bool {
        self.sides[sign].others.is_some_and(|it| u128::from(it.1) == infinity(self.bits))
    }

    /// Of the numbers of one sign that are not zero.
    fn magnitudes(self, sign: usize) -> Option<(f64, f64)> {
        let (low, high) = self.sides[sign].others?;
        Some((to_f64(low.into(), self.bits), to_f64(high.into(), self.bits)))
    }

    /// The least and the greatest of its numbers.
    pub fn bounds(self) -> Option<(f64, f64)> {
        let negative = self.magnitudes(1).map(|(low, high)| (-high, -low));
        let zero = self.sides.iter().any(|side| side.has_zero).then_some((0.0, 0.0));
        let parts = [negative, zero, self.magnitudes(0)].into_iter().flatten();
        parts.reduce(|a, b| (a.0, b.1))
    }

    /// Takes in whatever these magnitudes may be rounded to.
    fn include(&mut self, sign: usize, low: f64, high: f64) {
        let low = rounded(low.max(0.0), self.bits, false) as u64;
        let high = rounded(high, self.bits, true) as u64;
        self.sides[sign] = self.sides[sign].either(Side::between(low, high));
    }

    /// The start of a result, which is a NaN if any of the operands is.
    fn result_of(bits: u16, operands: &[Self]) -> Self {
        Self { has_quiet: operands.iter().any(|it| it.has_nan()), spare: 0, ..Self::none(bits) }
    }

    pub fn sum(self, other: Self, bits: u16) -> Self {
        let mut sum = Self::result_of(bits, &[self, other]);
        sum.has_quiet |= (0..2).any(|sign| self.has_infinity(sign) && other.has_infinity(1 - sign));
        let Some((a, b)) = self.bounds().zip(other.bounds()) else { return sum };
        let at_least = |x: f64, y: f64| match x + y {
            total if total.is_nan() => f64::NEG_INFINITY,
            total if x == 0.0 || y == 0.0 || total == 0.0 => total,
            total => total.next_down(),
        };
        let low = at_least(a.0, b.0);
        let high = -at_least(-a.1, -b.1);
        let has = |sign: usize| self.sides[sign] != Side::NONE || other.sides[sign] != Side::NONE;
        if high >= 0.0 && has(0) {
            sum.include(0, low.max(0.0).abs(), high.abs());
        }
        if low <= 0.0 && has(1) {
            sum.include(1, high.min(0.0).abs(), low.abs());
        }
        sum
    }

    pub fn product(self, other: Self, bits: u16) -> Self {
        let mut product = Self::result_of(bits, &[self, other]);
        for (i, j) in (0..2).cartesian_product(0..2) {
            for ((a, i), (b, j)) in [((self, i), (other, j)), ((other, j), (self, i))] {
                product.has_quiet |= a.sides[i].has_zero && b.has_infinity(j);
                product.sides[i ^ j].has_zero |= a.sides[i].has_zero && b.sides[j] != Side::NONE;
            }
            if let Some((a, b)) = self.magnitudes(i).zip(other.magnitudes(j)) {
                product.include(i ^ j, (a.0 * b.0).next_down(), (a.1 * b.1).next_up());
            }
        }
        product
    }

    /// With a function of the magnitude that never falls, and keeps zero.
    pub fn mapped(self, bits: u16, bounds: impl Fn(f64, f64) -> (f64, f64)) -> Self {
        let mut result = Self::result_of(bits, &[self]);
        for sign in 0..2 {
            result.sides[sign].has_zero = self.sides[sign].has_zero;
            if let Some((low, high)) = self.magnitudes(sign) {
                let (low, high) = bounds(low, high);
                result.include(sign, low, high);
            }
        }
        result
    }

    pub fn converted(self, bits: u16) -> Self {
        let gained = fraction_bits(bits).checked_sub(fraction_bits(self.bits));
        let spare = gained.map_or(0, |gained| self.spare + gained);
        Self { spare, ..self.mapped(bits, |low, high| (low, high)) }
    }

    /// What the integers in this range are converted to.
    pub fn of_integers(low: i128, high: i128, bits: u16) -> Self {
        let mut floats = Self::none(bits);
        floats.sides[0].has_zero = low <= 0 && high >= 0;
        for (sign, (least, most)) in
            [(low.max(1), high), ((-high).max(1), -low)].into_iter().enumerate()
        {
            let is_exact = most < 1 << f64::MANTISSA_DIGITS;
            if least <= most && is_exact {
                floats.include(sign, least as f64, most as f64);
            } else if least <= most {
                floats.include(sign, (least as f64).next_down(), (most as f64).next_up());
            }
        }
        let digits = (high.max(-low).max(2) - 1).ilog2() as u16 + 1;
        Self { spare: (fraction_bits(bits) + 1).saturating_sub(digits), ..floats }
    }
}

impl std::fmt::Display for Floats {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let mut facts = vec![match (self.has_signalling, self.has_quiet) {
            (true, _) => "may be a signalling NaN".to_owned(),
            (false, true) => "may be a quiet NaN".to_owned(),
            (false, false) => "is no NaN".to_owned(),
        }];
        if let Some((low, high)) = self.bounds().filter(|it| it.0.is_finite() || it.1.is_finite()) {
            facts.push(format!("is from {low:e} to {high:e}"));
        }
        let is_normal =
            |side: &Side| side.others.is_none_or(|it| it.0 >> fraction_bits(self.bits) > 0);
        if self.sides.iter().all(is_normal) {
            facts.push("is not denormal".into());
        }
        if self.spare > 0 {
            facts.push(format!(
                "needs {} bits of precision",
                fraction_bits(self.bits) + 1 - self.spare
            ));
        }
        write!(f, "as an f{} {}", self.bits, facts.join(", "))
    }
}
