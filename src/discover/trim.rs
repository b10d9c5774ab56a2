//! Cuts off the instructions of a slice that a replacement does not care about.

use super::classes::Classes;
use super::samples::{are_telling, rows};
use super::slice::{Part, Read, Replacement, Slice};
use crate::support::bits::Bits;

/// The same finding with variables in place of as many instructions as can go, if any can.
pub(super) fn trimmed(slice: &Slice, replacement: &Replacement) -> Option<(Slice, Replacement)> {
    let shorter = |(slice, replacement): &(Slice, Replacement)| {
        let instrs =
            (0..slice.0.len() - 1).filter(|&each| matches!(slice.0[each], Part::Instr { .. }));
        instrs.rev().filter_map(|index| cut_at(slice, replacement, index)).find(
            |(slice, replacement)| {
                let rows = rows(slice);
                are_telling(slice, &rows) && rows.iter().all(|row| replacement.holds(row))
            },
        )
    };
    std::iter::successors(shorter(&(slice.clone(), replacement.clone())), shorter).last()
}

/// With a variable for one instruction, unless the replacement reads what is then out of reach.
fn cut_at(slice: &Slice, replacement: &Replacement, index: usize) -> Option<(Slice, Replacement)> {
    let kept = slice.behind(slice.0.len() - 1, Some(index));
    let is_kept = |old: usize| kept >> old & 1 == 1;
    let place = |old: usize| (kept & ((1 << old) - 1)).count_ones() as usize;
    let part = |old: usize| {
        let (mut part, bits) = (slice.0[old].clone(), slice.0[old].bits());
        match &mut part {
            _ if old == index => {
                return Part::Variable {
                    known: Bits::unknown(bits),
                    never: Classes::empty(),
                    bits,
                };
            }
            Part::Instr { args, .. } => args.iter_mut().for_each(|arg| *arg = place(*arg)),
            _ => {}
        }
        part
    };
    let mut replacement = replacement.clone();
    let reads = replacement.steps.iter_mut().flat_map(|step| &mut step.1);
    for read in reads.chain([&mut replacement.result]) {
        match read {
            Read::Part(old) if is_kept(*old) => *old = place(*old),
            Read::Part(_) => return None,
            _ => {}
        }
    }
    Some((Slice((0..slice.0.len()).filter(|&old| is_kept(old)).map(part).collect()), replacement))
}
