//! Computes one primitive on partly known bits.
//!
//! Each result's `value` is the operation on the arguments' `value`s, and its `unknown` covers every
//! bit that other choices of their unknown bits could change.
//!
//! Constant folding and every guard rest on that second half. Marking too many bits only loses a rewrite, and
//! marking too few gives wrong code. The arithmetic cases use that a carry, a product or a count is monotonic: what
//! the least and the greatest arguments agree on, all between them do. `check/prove/tests.rs` holds each
//! primitive to this on random choices, and its values to those of an SMT solver.

use super::float;
use super::prim::Prim;
use crate::support::bits::{Bits, mask, sign_extend};

/// One primitive on arguments that are given with their widths.
pub(crate) fn apply(prim: Prim, bits: u16, args: &[(Bits, u16)]) -> Bits {
    let arg = |index: usize| args.get(index).copied().unwrap_or_default();
    let (a, width) = arg(0);
    let (b, b_width) = arg(1);
    let any_unknown = a.unknown | b.unknown;
    let all_if = |unsure: bool| if unsure { u128::MAX } else { 0 };
    // Flipping the sign bit turns signed order into unsigned order.
    let biased = |x: Bits| Bits { value: x.value ^ 1 << (width - 1), ..x };
    let (value, unknown) = match prim {
        Prim::Const(value) => (value, 0),
        Prim::Input(_) | Prim::Approximate | Prim::Opaque(_) => (a.value, u128::MAX),
        Prim::Not => (!a.value, a.unknown),
        Prim::And => (a.value & b.value, any_unknown & a.max() & b.max()),
        Prim::Or => (a.value | b.value, any_unknown & !a.min() & !b.min()),
        Prim::Xor => (a.value ^ b.value, any_unknown),
        Prim::Add => {
            let carries = a.min().wrapping_add(b.min()) ^ a.max().wrapping_add(b.max());
            (a.value.wrapping_add(b.value), any_unknown | carries)
        }
        Prim::Sub => {
            let borrows = a.min().wrapping_sub(b.max()) ^ a.max().wrapping_sub(b.min());
            (a.value.wrapping_sub(b.value), any_unknown | borrows)
        }
        Prim::Udiv => (a.value.checked_div(b.value).unwrap_or(u128::MAX), all_if(any_unknown != 0)),
        Prim::Mul => {
            let zeros = (a.max().trailing_zeros() + b.max().trailing_zeros()).min(128) as u16;
            let ceiling = a.max().checked_mul(b.max()).map_or(u128::MAX, up_to);
            (a.value.wrapping_mul(b.value), all_if(any_unknown != 0) & !mask(zeros) & ceiling)
        }
        Prim::Shl | Prim::Lshr | Prim::Ashr => return shift(prim, a, b, bits),
        Prim::Eq => {
            let differs = (a.value ^ b.value) & !any_unknown != 0;
            (u128::from(a.value == b.value), all_if(any_unknown != 0 && !differs))
        }
        Prim::Ult => {
            (u128::from(a.value < b.value), all_if(a.max() >= b.min() && a.min() < b.max()))
        }
        Prim::Slt => return apply(Prim::Ult, 1, &[(biased(a), width), (biased(b), width)]),
        Prim::Umin => return extreme(a, b, u128::min),
        Prim::Umax => return extreme(a, b, u128::max),
        Prim::Smin => return biased(extreme(biased(a), biased(b), u128::min)),
        Prim::Smax => return biased(extreme(biased(a), biased(b), u128::max)),
        Prim::If => {
            let (taken, other) = if a.value == 1 { (b, arg(2).0) } else { (arg(2).0, b) };
            return if a.unknown == 0 { taken } else { taken.either(other) };
        }
        Prim::Slice(offset) => return a.slice(offset, bits),
        Prim::Concat => return b.insert(b_width, width, a),
        Prim::Sext => (sign_extend(a.value, width) as u128, sign_extend(a.unknown, width) as u128),
        Prim::LeadingZeros => {
            let count = |x: u128| u128::from(x.leading_zeros()) - u128::from(128 - width);
            (count(a.value), up_to(count(a.min()) ^ count(a.max())))
        }
        Prim::CountOnes => {
            let count = |x: u128| u128::from(x.count_ones());
            (count(a.value), up_to(count(a.min()) ^ count(a.max())))
        }
        Prim::ReverseBits => {
            (a.value.reverse_bits() >> (128 - width), a.unknown.reverse_bits() >> (128 - width))
        }
        Prim::LaneBit => (a.value, all_if(a.max() != 0 && a.min() != mask(width))),
        Prim::Ballot => (0, all_if(a.max() != 0)),
        Prim::ReadLane | Prim::FirstLane => return a,
        Prim::Exchange => return a.either(b),
        _ => return float::apply(prim, bits, args),
    };
    Bits { value: value & mask(bits), unknown: unknown & mask(bits) }
}

/// All the bits up to the highest one set in `value`.
fn up_to(value: u128) -> u128 {
    mask(128 - value.leading_zeros() as u16)
}

fn extreme(a: Bits, b: Bits, pick: fn(u128, u128) -> u128) -> Bits {
    let value = pick(a.value, b.value);
    let (taken, other) = if value == a.value { (a, b) } else { (b, a) };
    if a.max() <= b.min() || b.max() <= a.min() {
        // One of them always wins, though at the point where they meet either may seem to.
        let (low, high) = if a.max() <= b.min() { (a, b) } else { (b, a) };
        return if pick(0, 1) == 0 { low } else { high };
    }
    let range = up_to(pick(a.min(), b.min()) ^ pick(a.max(), b.max()));
    Bits { value, unknown: taken.either(other).unknown & range }
}

fn shift(prim: Prim, x: Bits, amount: Bits, bits: u16) -> Bits {
    let unknown = match prim {
        _ if amount.unknown == 0 => shifted(prim, x.unknown, amount.value, bits),
        Prim::Shl => shifted(prim, !mask(x.max().trailing_zeros() as u16), amount.min(), bits),
        _ => shifted(prim, up_to(x.max()), amount.min(), bits),
    };
    Bits { value: shifted(prim, x.value, amount.value, bits), unknown }
}

fn shifted(prim: Prim, word: u128, amount: u128, bits: u16) -> u128 {
    let amount = amount.min(128) as u32;
    let result = match prim {
        Prim::Shl => word.unbounded_shl(amount),
        Prim::Lshr => word.unbounded_shr(amount),
        _ => sign_extend(word, bits).unbounded_shr(amount) as u128,
    };
    result & mask(bits)
}
