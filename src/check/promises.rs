//! Holds values against what a function's IR promises of them.

use crate::lang::semantics::float;
use crate::mir::Promise;
use crate::support::bits::{mask, sign_extend};

/// The bit of `nofpclass` that stands for this value's class.
fn class_bit(value: u128, bits: u16) -> u16 {
    let (magnitude, least_normal) = (value & mask(bits - 1), 1 << float::fraction_bits(bits));
    let size = match magnitude {
        _ if float::is_nan(value, bits) => {
            return if value & least_normal >> 1 == 0 { 1 } else { 2 };
        }
        0 => 0,
        _ if magnitude < least_normal => 1,
        _ if magnitude < float::infinity(bits) => 2,
        _ => 3,
    };
    1 << if magnitude == value { 6 + size } else { 5 - size }
}

fn has_allowed_class(promise: Promise, value: u128, bits: u16) -> bool {
    promise.bits != bits
        || !float::WIDTHS.contains(&bits)
        || promise.excluded_classes & class_bit(value, bits) == 0
}

/// The value if it keeps the promise, and otherwise one that does, where that is easily found.
pub(super) fn kept(promise: Promise, mut value: u128, bits: u16) -> u128 {
    if let Some((low, high)) = promise.range.filter(|_| promise.bits == bits) {
        let (low, count) = (i128::from(low), i128::from(high) - i128::from(low) + 1);
        value = (low + (sign_extend(value, bits) - low).rem_euclid(count)) as u128 & mask(bits);
    }
    if !has_allowed_class(promise, value, bits) {
        let mut others = [1.5, -1.5, 0.0].into_iter().map(|it| float::from_f64(it, bits));
        value = others.find(|&it| has_allowed_class(promise, it, bits)).unwrap_or(value);
    }
    value & !mask(promise.alignment_log2.into())
}
