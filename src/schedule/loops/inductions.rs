//! Gives a loop's body its inductions: the values that change by a constant in each iteration.
//!
//! LLVM often keeps one index, and adds it to each array's base in every iteration. Such a sum is an
//! induction too, and as one of its own it needs no addition, since its accesses can have offsets.

use itertools::Itertools;
use rustc_hash::FxHashMap;

use super::body::{Affine, Body, Provenance};
use super::context::shape_of_class;
use crate::analysis::Progression;
use crate::machine::addressing::Sum;
use crate::mir::{Instr, VReg};

/// The largest offset within an induction. It keeps multiples of a step well within 32 bits.
const MAX_OFFSET: i64 = 1 << 20;
/// Sums that are further apart are different inductions, since no access could reach both.
const MAX_REACH: i64 = 255;
const MAX_TERMS: usize = 3;
const MAX_SHIFT: u32 = 12;

impl Body<'_> {
    /// A register's value in each iteration, if it is an induction's or does not change.
    fn progression(&self, vreg: VReg) -> Option<Progression> {
        let Some(Affine { induction, offset }) = self.affine(vreg) else {
            return self.invariant(vreg).map(Progression::of);
        };
        let mut value = self.inductions[induction].clone();
        value.add_constant(offset, 0);
        Some(value)
    }

    /// The same of a sum. Its terms are all from before the loop.
    pub fn sum(&self, sum: Sum) -> Option<Progression> {
        let value = Progression::of_sum(sum, |vreg| self.progression(vreg))?;
        value.terms.iter().all(|&(_, shift)| shift <= MAX_SHIFT).then_some(value)
    }

    /// The PHIs that step by a constant, and each register that is one of them plus a constant.
    pub(super) fn find_inductions(&mut self) {
        let context = self.context;
        let Some(counting) = context.control.counting() else { return };
        let integer = shape_of_class(context.view, counting.integer_class());
        let mut numbers = FxHashMap::default();
        let defined = self.members.iter().flat_map(|member| member.instr.defs());
        for vreg in defined.filter(|&vreg| context.has(vreg) && context.view.shape(vreg) == integer)
        {
            if let Some(induction) = context.addresses.induction(vreg)
                && induction.step.abs() <= MAX_OFFSET
            {
                numbers.insert(vreg, self.inductions.len());
                let start = Progression::of(induction.first);
                self.inductions.push(Progression { step: induction.step, ..start });
            }
            if let (Some(root), offset) = context.addresses.root(vreg)
                && let Some(&induction) = numbers.get(&root)
                && offset.abs() <= MAX_OFFSET
            {
                self.sources.insert(vreg, Provenance::Affine(Affine { induction, offset }));
            }
        }
    }

    /// Makes inductions of the sums of those with invariants, in registers and in addresses.
    pub(super) fn derive_inductions(&mut self) {
        let control = self.context.control;
        for instr in self.members.iter().map(|member| member.instr.clone()).collect_vec() {
            let address = control.read_access(&instr).and_then(|access| access.sum(&instr));
            if let Some(sum) = address.filter(|sum| sum.left.is_some())
                && let Some(affine) = self.derived(sum)
            {
                self.indexed.insert(sum, affine);
            }
            if let Some((result, affine)) = self.derived_result(&instr) {
                self.sources.insert(result, Provenance::Affine(affine));
            }
        }
    }

    fn derived_result(&mut self, instr: &Instr) -> Option<(VReg, Affine)> {
        if let Some((result, sum)) = self.context.control.read_sum(instr) {
            return Some((result, self.derived(sum)?));
        }
        if let Some((result, source)) = self.registers.renaming(instr) {
            return Some((result, self.affine(source)?));
        }
        let increment = self.context.addresses.increment(instr)?;
        let mut affine = self.affine(increment.source)?;
        affine.offset += increment.amount;
        (affine.offset.abs() <= MAX_OFFSET).then_some((increment.result, affine))
    }

    /// The sum as an offset from an induction, which is added unless there is one close by.
    fn derived(&mut self, sum: Sum) -> Option<Affine> {
        let addresses = &self.context.addresses;
        let mut new = self.sum(sum).filter(|each| (1..=MAX_OFFSET).contains(&each.step.abs()))?;
        let normal = addresses.normalized(&new);
        for (induction, old) in self.inductions.iter().enumerate() {
            let old = addresses.normalized(old);
            let offset = normal.bias - old.bias;
            if old.is_parallel_to(&normal) && offset.abs() <= MAX_REACH {
                return Some(Affine { induction, offset });
            }
        }
        if normal.terms.len() > MAX_TERMS {
            return None;
        }
        for (term, shift) in std::mem::take(&mut new.terms) {
            match addresses.root(term) {
                (None, value) => new.add_constant(value, shift),
                _ => new.terms.push((term, shift)),
            }
        }
        new.terms.sort_by_key(|&(_, shift)| shift);
        self.inductions.push(new);
        Some(Affine { induction: self.inductions.len() - 1, offset: 0 })
    }
}
