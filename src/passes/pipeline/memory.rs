//! Which accesses can touch the same bytes, and how many iterations apart.

use std::sync::Arc;

use super::body::{Body, Member};
use super::schedule::MAX_STAGES;
use crate::mir::{Instr, Operand, SymbolicKind, VReg};

/// The one allocation that an access stays within, in every iteration of its loop. Within a
/// function, equal numbers mean the same allocation.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Object {
    /// What a `noalias` argument points to, or a variable on the stack.
    Private(u32),
    /// A global variable.
    Global(u32),
    /// What any other argument points to.
    Argument(u32),
}

/// What is known about a load or a store.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Memory {
    /// It is volatile or atomic, or might be, and keeps its order with all other accesses.
    #[default]
    Ordered,
    /// It may touch any bytes.
    Anywhere,
    /// It stays within one object.
    Within(Object),
    /// It reads bytes that nothing writes.
    Constant,
}

impl Memory {
    pub(super) fn is_ordered(self) -> bool {
        self == Self::Ordered
    }

    fn is_apart_from(self, other: Self) -> bool {
        use Object::{Global, Private};
        match (self, other) {
            (Self::Constant, _) | (_, Self::Constant) => true,
            (Self::Within(a), Self::Within(b)) => {
                a != b
                    && matches!((a, b), (Private(_), _) | (_, Private(_)) | (Global(_), Global(_)))
            }
            _ => false,
        }
    }
}

/// A sum of values that do not change in the loop, plus `offset + stride * iteration`.
#[derive(Default)]
struct Address<'a> {
    frame_index: Option<&'a Operand>,
    terms: Vec<(VReg, i64)>,
    offset: i64,
    stride: i64,
    bytes: i64,
}

impl<'a> Address<'a> {
    fn of(body: &Body, instr: &'a Instr) -> Option<Self> {
        let access = body.context.control.read_access(instr)?;
        let mut address = Self { offset: access.offset, bytes: access.bytes, ..Self::default() };
        match &instr.operands[access.base] {
            Operand::Reg(base) if base.subreg.is_none() && base.is_read() => {
                address.add(body, base.vreg()?, 1)?
            }
            slot @ Operand::Symbolic(symbol) if symbol.kind == SymbolicKind::FrameIndex => {
                address.frame_index = Some(slot);
            }
            _ => return None,
        }
        access.index.map_or(Some(()), |(index, scale)| address.add(body, index, scale))?;
        address.terms.sort_unstable();
        Some(address)
    }

    fn add(&mut self, body: &Body, vreg: VReg, scale: i64) -> Option<()> {
        let (start, offset, step) = match body.affine(vreg) {
            Some(affine) => {
                let induction = &body.inductions[affine.induction];
                (induction.start, affine.offset, induction.step)
            }
            None => (body.invariant(vreg)?, 0, 0),
        };
        let (root, more) = body.context.root(start);
        self.terms.extend(root.map(|root| (root, scale)));
        self.offset += (offset + more) * scale;
        self.stride += step * scale;
        Some(())
    }
}

/// The least number of iterations, from `least` on, by which `second` can come after `first` and
/// touch the same bytes. `None` if no schedule could overlap iterations that far apart.
pub(super) fn distance(body: &Body, first: &Member, second: &Member, least: i64) -> Option<i64> {
    if first.memory.is_apart_from(second.memory) {
        return None;
    }
    let is_ordered = first.memory.is_ordered() || second.memory.is_ordered();
    match (Address::of(body, &first.instr), Address::of(body, &second.instr)) {
        (Some(a), Some(b))
            if !is_ordered
                && (a.frame_index, &a.terms, a.stride) == (b.frame_index, &b.terms, b.stride) =>
        {
            (least..=MAX_STAGES).find(|distance| {
                // Addresses wrap.
                let gap = i64::from((b.offset + distance * b.stride - a.offset) as i32);
                -b.bytes < gap && gap < a.bytes
            })
        }
        _ => Some(least),
    }
}

/// Drops the IR pointer and the alias metadata from an instruction's memory operands. Later passes
/// would compare them as if all instructions of a block were from one iteration.
pub(super) fn forget_pointers(instr: &mut Instr) {
    if let Some(annotations) = &mut instr.annotations
        && let Some(text) = &annotations.memory
    {
        let weakened = super::objects::without_pointers(text);
        Arc::make_mut(annotations).memory = weakened.map(String::into_boxed_str);
    }
}
