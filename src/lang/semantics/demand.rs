//! Which bits of its operands an instruction reads, given which bits of its results are read.
//!
//! This runs a definition backwards. Its answer must hold while *all* the operands change in their other
//! bits at once, so it may use only the operands that are constants. Known bits would not do: where both
//! sources of an AND are known to be zero, each would excuse the other.

use smallvec::{SmallVec, smallvec};

use super::{Evaluator, Prim, TermId, TermInput, Terms};
use crate::support::bits::{Bits, MAX_BITS, mask};

/// By operand, the bits on which the `wanted` bits of some terms depend. `constants` has the value of
/// each operand that is one.
pub(crate) fn demanded_bits(
    terms: &Terms,
    evaluator: &mut Evaluator,
    wanted: &[(TermId, u128)],
    constants: &[Option<u128>],
) -> SmallVec<[u128; 12]> {
    let mut operands = smallvec![0; constants.len()];
    let mut inputs = |input, bits| match input {
        TermInput::Operand(index) if let Some(&Some(value)) = constants.get(usize::from(index)) => {
            Bits::exact(value)
        }
        _ => Bits::unknown(bits),
    };
    evaluator.reset(terms);
    // Each term comes after its arguments, so the greatest has heard from all of its readers.
    let mut pending: SmallVec<[(TermId, u128); 16]> = wanted.into();
    pending.sort_unstable();
    while let Some((id, mut demand)) = pending.pop() {
        while pending.last().is_some_and(|next| next.0 == id) {
            demand |= pending.pop().map_or(0, |next| next.1);
        }
        let term = &terms[id];
        match term.prim {
            Prim::Input(TermInput::Operand(index)) => operands[usize::from(index)] |= demand,
            Prim::Input(TermInput::Unspecified | TermInput::Loaded(_)) => operands.fill(u128::MAX),
            _ => {}
        }
        for (position, &arg) in term.args.iter().enumerate() {
            let mut value = |index: usize| evaluator.eval(terms, term.args[index], &mut inputs);
            let own = of_argument(terms, id, position, demand, &mut value) & mask(terms[arg].bits);
            if own != 0 && terms.value_of(arg).is_none() {
                pending.insert(pending.partition_point(|each| each.0 < arg), (arg, own));
            }
        }
    }
    operands
}

/// `value` gives what is known of each argument, whatever the operands that are no constants.
fn of_argument(
    terms: &Terms,
    id: TermId,
    position: usize,
    demand: u128,
    value: &mut impl FnMut(usize) -> Bits,
) -> u128 {
    let term = &terms[id];
    let width = terms[term.args[position]].bits;
    let at_or_below = mask(MAX_BITS - demand.leading_zeros() as u16);
    let sign_if = |is_read: bool| u128::from(is_read) << (width.min(MAX_BITS) - 1);
    match (term.prim, position) {
        _ if width > MAX_BITS => u128::MAX,
        (Prim::Not | Prim::Xor, _) => demand,
        (Prim::And, _) => demand & value(1 - position).max(),
        (Prim::Or, _) => demand & !value(1 - position).min(),
        (Prim::Add | Prim::Sub | Prim::Mul, _) => at_or_below,
        (Prim::Slice(offset), _) => demand.unbounded_shl(offset.into()),
        (Prim::Concat, 0) => demand.unbounded_shr(terms[term.args[1]].bits.into()),
        (Prim::Concat, _) => demand,
        (Prim::Sext, _) => demand | sign_if(demand.unbounded_shr(width.into()) != 0),
        (Prim::If, 1 | 2) if value(0).constant() == Some(position as u128 - 1) => 0,
        (Prim::If, 1 | 2) => demand,
        (Prim::Shl | Prim::Lshr | Prim::Ashr, 0) => {
            let count = value(1).constant().map(|count| count.min(MAX_BITS.into()) as u32);
            match (term.prim, count) {
                (Prim::Shl, Some(count)) => demand.unbounded_shr(count),
                (Prim::Shl, None) => at_or_below,
                (Prim::Lshr, Some(count)) => demand.unbounded_shl(count),
                (_, Some(count)) => {
                    let spread = demand & !mask(width).unbounded_shr(count);
                    demand.unbounded_shl(count) | sign_if(spread != 0)
                }
                (_, None) => u128::MAX,
            }
        }
        _ => u128::MAX,
    }
}
