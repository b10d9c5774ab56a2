//! Finds which bits of the floating-point mode a replacement relies on.

use std::sync::Arc;

use super::operation::Operation;
use super::samples::rows;
use super::slice::{Part, Replacement, Slice};
use crate::lang::rules::Rulebook;
use crate::lang::semantics::MODE_BITS;
use crate::support::bits::Bits;

/// The slice's mode, without the bits that can each change and leave the replacement right.
pub(super) fn weakest_mode(
    book: &Rulebook,
    slice: &Slice,
    replacement: &Replacement,
) -> Option<Bits> {
    let mode = slice.mode()?;
    let is_free = |bit: &u128| {
        let changed = Bits::exact(mode.min() ^ bit);
        let (mut slice, mut replacement) = (slice.clone(), replacement.clone());
        let old = slice.0.iter_mut().filter_map(|part| match part {
            Part::Instr { operation, .. } => Some(operation),
            _ => None,
        });
        let new = replacement.steps.iter_mut().map(|step| &mut step.0);
        for operation in old.chain(new).filter(|each| each.mode.is_some()) {
            let info = book.subtarget.opcode(operation.opcode);
            match info.and_then(|info| Operation::new(book, info, &operation.fields, Some(changed)))
            {
                Some(other) => *operation = Arc::new(other),
                None => return false,
            }
        }
        rows(&slice).iter().all(|row| replacement.holds(row))
    };
    let known = (0..MODE_BITS).map(|bit| 1 << bit).filter(|bit| mode.unknown & bit == 0);
    Some(Bits { unknown: known.filter(is_free).fold(mode.unknown, |all, bit| all | bit), ..mode })
}
