//! Concrete inputs, on which most wrong guesses fail long before a solver is asked.

use itertools::Itertools;

use super::operation::MASK_BITS;
use super::slice::{Part, Row, Slice};
use crate::lang::semantics::float;
use crate::support::bits::mask;

const ROWS: usize = 256;
/// One bit of result says little, and a rounding seldom shows.
const MORE_ROWS: usize = 1024;
/// The first rows are uniformly random, which tells most candidates apart at once.
const UNIFORM_ROWS: usize = 4;

/// SplitMix64, from a fixed seed.
#[derive(Default)]
pub(super) struct Random(u64);

impl Random {
    pub fn word(&mut self) -> u128 {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mix = |x: u64, shift: u32, factor: u64| (x ^ x >> shift).wrapping_mul(factor);
        mix(mix(mix(self.0, 30, 0xbf58_476d_1ce4_e5b9), 27, 0x94d0_49bb_1331_11eb), 31, 1).into()
    }

    pub fn below(&mut self, end: usize) -> usize {
        self.word() as usize % end
    }

    /// Like [`Self::value`], but often a float if `may_be_float`: a special one, or else near 1 and with few or many digits.
    pub fn operand(&mut self, bits: u16, others: &[u128], may_be_float: bool) -> u128 {
        if !may_be_float || !float::WIDTHS.contains(&bits) || self.below(2) == 0 {
            return self.value(bits, others);
        }
        let (infinity, sign) = (float::infinity(bits), (self.word() & 1) << (bits - 1));
        let digits = float::fraction_bits(bits);
        let fraction = self.word() & mask(digits) & !mask(self.below(digits.into()) as u16);
        sign | match self.below(12) {
            0 => 0,
            1 => infinity,
            2 => infinity | fraction,
            3 => infinity - 1 - fraction,
            4 => fraction | (self.word() & 1) << digits,
            _ => one(bits) + ((self.below(21) as u128) << digits) - (8 << digits) + fraction,
        }
    }

    /// Mostly of a kind that code treats specially, or close to one of `others`.
    pub fn value(&mut self, bits: u16, others: &[u128]) -> u128 {
        let (word, count) = (self.word(), self.below(usize::from(bits) + 1) as u16);
        let other = others.get(self.below(others.len().max(1))).copied().unwrap_or(0);
        let near = |random: &mut Self, value: u128| {
            value.wrapping_add(random.below(3) as u128).wrapping_sub(1)
        };
        mask(bits)
            & match self.below(12) {
                0 | 1 => count.into(),
                2 => near(self, 1 << count),
                3 => !mask(count),
                4 => mask(count) << self.below(bits.into()),
                5 => word & mask(count),
                6 => word | !mask(count),
                7 => other,
                8 => near(self, other),
                9 => [!other, other.wrapping_neg(), u128::from(bits).wrapping_sub(other)]
                    [self.below(3)],
                _ => word,
            }
    }
}

/// 1.0, or 1 if there are no floats of this width.
pub(super) fn one(bits: u16) -> u128 {
    if float::WIDTHS.contains(&bits) { float::from_f64(1.0, bits) } else { 1 }
}

/// The slice's constants. For a test, also what its bound becomes when an operation with another is undone.
pub(super) fn landmarks(slice: &Slice) -> Vec<u128> {
    let constants = slice.0.iter().filter_map(Part::constant);
    let undone = |(j, k): (u128, u128)| {
        let count = k % 32;
        [j.wrapping_sub(k), j.wrapping_add(k), j ^ k, j << count, j >> count]
    };
    let pairs = constants.clone().cartesian_product(constants.clone()).filter(|_| slice.is_test());
    let bounds = pairs.flat_map(undone).flat_map(|k| [k, k.wrapping_sub(1), k.wrapping_add(1)]);
    constants.chain(bounds.unique()).collect()
}

/// Runs of the slice on inputs that agree with what is known of them.
pub(super) fn rows(slice: &Slice) -> Vec<Row> {
    let (mut random, constants) = (Random::default(), landmarks(slice));
    let has_floats = slice.mode().is_some();
    let row = |number: usize| {
        let mut others = constants.clone();
        slice.eval(|index, _| match slice.0[index] {
            ref part @ Part::Variable { bits, .. } => {
                let value = if number < UNIFORM_ROWS {
                    random.word()
                } else {
                    random.operand(bits, &others, has_floats)
                };
                others.push(part.fitted(value));
                part.fitted(value)
            }
            ref part => part.constant().unwrap_or_default(),
        })
    };
    (0..if slice.is_test() || has_floats { MORE_ROWS } else { ROWS }).map(row).collect()
}

/// Whether each comparison went both ways. If not, the rows say too little.
pub(super) fn are_telling(slice: &Slice, rows: &[Row]) -> bool {
    let mut masks = slice.0.iter().positions(|part| part.bits() == MASK_BITS);
    masks.all(|index| !rows.iter().map(|row| row[index]).all_equal())
}
