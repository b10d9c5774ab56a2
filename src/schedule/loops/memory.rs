//! Which accesses can touch the same bytes, and how many iterations apart.
//!
//! [`dependences`](crate::analysis::dependences) says which two may pass each other at any distance. Any
//! others depend on each other at the least distance, unless both walk with one step. From the same
//! terms, their gap at each distance is then a constant. From other terms, it is fixed on entry to the
//! loop, and can be [tested](super::overlap) there.

use super::body::{Affine, Body, Member};
use super::schedule::MAX_STAGES;
use crate::analysis::Progression;
use crate::analysis::dependences::accesses_keep_order;
use crate::mir::{Instr, Operand, SymbolicKind};

/// The bytes that an access touches in each iteration.
struct Footprint<'a> {
    frame_index: Option<&'a Operand>,
    address: Progression,
    bytes: i64,
}

impl<'a> Footprint<'a> {
    fn of(body: &Body, instr: &'a Instr) -> Option<Self> {
        let access = body.context.control.read_access(instr)?;
        let (frame_index, mut address) = match &instr.operands[access.base] {
            slot @ Operand::Symbolic(symbol)
                if symbol.kind == SymbolicKind::FrameIndex && access.index.is_none() =>
            {
                (Some(slot), Progression::default())
            }
            _ => (None, body.context.addresses.normalized(&body.sum(access.sum(instr)?)?)),
        };
        address.bias += access.offset;
        Some(Self { frame_index, address, bytes: access.bytes })
    }
}

/// An access that walks with an induction.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Walker {
    pub address: Affine,
    pub bytes: i64,
}

/// How a later access depends on an earlier one.
pub(crate) enum Conflict {
    /// From so many iterations later on.
    At(i64),
    /// They keep one distance, which is only known when the loop is entered.
    Parallel([Walker; 2]),
}

/// How `second` depends on `first` of at least `least` iterations earlier. `None` if it does not, as
/// far as any schedule could overlap iterations.
pub(crate) fn conflict(
    body: &Body,
    first: &Member,
    second: &Member,
    least: i64,
) -> Option<Conflict> {
    if !accesses_keep_order(body.context.view, first.accessor(), second.accessor()) {
        return None;
    } else if first.memory.is_ordered() || second.memory.is_ordered() {
        return Some(Conflict::At(least));
    } else if first.apart.contains(&second.index) || second.apart.contains(&first.index) {
        return None;
    }
    match (Footprint::of(body, &first.instr), Footprint::of(body, &second.instr)) {
        (Some(a), Some(b)) if a.address.step == b.address.step => {
            if (a.frame_index, &a.address.terms) == (b.frame_index, &b.address.terms) {
                let meets = |distance: &i64| {
                    // Addresses wrap.
                    let gap = b.address.bias + distance * b.address.step - a.address.bias;
                    (1 - b.bytes..a.bytes).contains(&i64::from(gap as i32))
                };
                return (least..=MAX_STAGES).find(meets).map(Conflict::At);
            }
            let walker = |member: &Member, bytes| {
                Some(Walker { address: body.walk(&member.instr)?.0, bytes })
            };
            let both = walker(first, a.bytes).zip(walker(second, b.bytes));
            Some(both.map_or(Conflict::At(least), |both| Conflict::Parallel(both.into())))
        }
        _ => Some(Conflict::At(least)),
    }
}
