//! Values on which to try a definition.

use super::float;
use crate::support::bits::{Bits, mask};
use crate::support::hash::{mix, noise};

const EDGE_INTEGERS: [i64; 18] =
    [0, 1, -1, 2, 4, 15, 16, 31, 32, 63, 64, 65, -16, -17, 0xff, 0x8000, 0xffff, 0xff_ffff];
const EDGE_FLOATS: [f64; 9] =
    [0.0, 0.5, 1.0, 2.0, 4.0, 0.25, 0.75, 3.0, std::f64::consts::FRAC_1_PI / 2.0];

/// Stands for the result of a function that the semantics do not describe.
pub(crate) fn made_up(hash: u64, is_open: bool, bits: u16) -> Bits {
    // Most of these are floats, and a wild one would leave little of the run defined.
    let value =
        if float::WIDTHS.contains(&bits) { ordinary_float(hash, bits) } else { noise(hash) };
    Bits { value, unknown: if is_open { u128::MAX } else { 0 } }.slice(0, bits)
}

/// A float between 1/16 and 16, and mostly positive.
pub(crate) fn ordinary_float(random: u64, bits: u16) -> u128 {
    let (random, fraction) = (noise(random), float::fraction_bits(bits));
    let least = float::from_f64(1.0 / 16.0, bits);
    (least + (random & mask(fraction + 3))) | u128::from(random >> 126 == 0) << (bits - 1)
}

/// A value that is likely to find a fault, as an integer, as a float or as a vector of those.
pub(crate) fn edge_value(random: u64, bits: u16) -> u128 {
    let pick = |count: usize| (random >> 16) as usize % count;
    let (is_float, top) = (float::WIDTHS.contains(&bits), 1 << (bits.min(128) - 1));
    let sign = if random >> 8 & 1 == 1 { top } else { 0 };
    let value = match random % 16 {
        0..=2 if bits >= 32 && bits.is_multiple_of(2) && bits <= 128 => {
            let low = edge_value(mix(random), bits / 2);
            let high = [low, 0, edge_value(mix(!random), bits / 2)][pick(3)];
            [high << (bits / 2) | low, low << (bits / 2) | high][usize::from(sign != 0)]
        }
        3..=5 if is_float => float::from_f64(EDGE_FLOATS[pick(EDGE_FLOATS.len())], bits) | sign,
        6..=8 if is_float => {
            let (infinity, normal) = (float::infinity(bits), 1 << float::fraction_bits(bits));
            let (one, quiet) = (float::from_f64(1.0, bits), float::nan(bits).value);
            let limits = [0, 1, normal - 1, normal, normal + 1, one - 1, one + 1, infinity - 1];
            let specials = [normal / 2, infinity, infinity + 1, quiet, quiet + 5];
            [&limits[..], &specials].concat()[pick(limits.len() + specials.len())] | sign
        }
        9 | 10 if is_float => ordinary_float(random, bits),
        11 => [top, top - 1, 1 << pick(bits.min(128).into()), mask(pick(bits.into()) as u16)]
            [(random >> 9) as usize % 4],
        12 => noise(random),
        _ => EDGE_INTEGERS[pick(EDGE_INTEGERS.len())] as u128,
    };
    value & mask(bits)
}
