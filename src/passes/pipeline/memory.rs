//! Which accesses can touch the same bytes, and how many iterations apart.

use super::body::{Body, Member};
use super::schedule::MAX_STAGES;
use crate::mir::{Instr, Operand, SymbolicKind, VReg};

/// A sum of values that do not change in the loop, plus `offset + stride * iteration`.
#[derive(Default)]
struct AffineAddress<'a> {
    frame_index: Option<&'a Operand>,
    terms: Vec<(VReg, i64)>,
    offset: i64,
    stride: i64,
    bytes: i64,
}

impl<'a> AffineAddress<'a> {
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
    match (AffineAddress::of(body, &first.instr), AffineAddress::of(body, &second.instr)) {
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
