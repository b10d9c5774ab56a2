//! Finds the values that change by a constant in each iteration.
//!
//! LLVM often keeps one index, and adds it to each array's base in every iteration. Such a sum is an
//! induction too, and as one of its own it needs no addition, since its accesses can have offsets.

use itertools::Itertools;
use rustc_hash::FxHashMap;

use super::body::{Affine, Body, Member, Provenance};
use super::context::LoopContext;
use crate::machine::loops::Sum;
use crate::mir::VReg;

/// The largest offset within an induction. It keeps multiples of a step well within 32 bits.
const MAX_OFFSET: i64 = 1 << 20;
/// Sums that are further apart are different inductions, since no access could reach both.
const MAX_REACH: i64 = 255;
const MAX_TERMS: usize = 3;
const MAX_SHIFT: u32 = 12;

/// Starts as the sum of `terms` and `bias`, and changes by `step`.
#[derive(Clone, Default)]
pub(crate) struct Induction {
    /// Registers from before the loop, each with how far it is shifted left.
    pub terms: Vec<(VReg, u32)>,
    pub bias: i64,
    pub step: i64,
}

impl Induction {
    /// The same, with its terms followed back through copies and constants, and in order.
    pub fn normalized(&self, context: &LoopContext) -> Self {
        let mut normal = Self { terms: Vec::new(), ..*self };
        for &(term, shift) in &self.terms {
            let (root, offset) = context.root(term);
            normal.terms.extend(root.map(|root| (root, shift)));
            normal.bias = i64::from((normal.bias + (offset << shift)) as i32);
        }
        normal.terms.sort_unstable();
        normal
    }
}

impl Body<'_> {
    /// A register's value in each iteration, if it is an induction's or does not change.
    fn progression(&self, vreg: VReg) -> Option<Induction> {
        if let Some(Affine { induction, offset }) = self.affine(vreg) {
            let induction = self.inductions[induction].clone();
            return Some(Induction { bias: induction.bias + offset, ..induction });
        }
        Some(Induction { terms: vec![(self.invariant(vreg)?, 0)], ..Induction::default() })
    }

    /// The same of a sum.
    pub fn sum(&self, Sum { left, right, shift }: Sum) -> Option<Induction> {
        let left = left.map_or(Some(Induction::default()), |left| self.progression(left))?;
        let right = self.progression(right)?;
        let shifted = right.terms.iter().map(|&(term, more)| (term, shift + more));
        let terms = left.terms.into_iter().chain(shifted).collect_vec();
        let is_small = shift <= MAX_SHIFT && terms.iter().all(|term| term.1 <= MAX_SHIFT);
        is_small.then(|| Induction {
            terms,
            bias: i64::from((left.bias + (right.bias << shift)) as i32),
            step: left.step + (right.step << shift),
        })
    }

    /// The PHIs that step by a constant, and each register that is one of them plus a constant.
    pub fn find_inductions(&mut self) {
        let mut sums: FxHashMap<VReg, (VReg, i64)> = FxHashMap::default();
        for Member { instr, .. } in &self.members {
            let increment = self.context.control.read_increment(instr);
            for vreg in instr.defs() {
                let sum = match (self.sources[&vreg], &increment) {
                    (Provenance::Phi { .. }, _) => Some((vreg, 0)),
                    (Provenance::Same(other), _) => sums.get(&other).copied(),
                    (_, Some(sum)) if sum.result == vreg => {
                        sums.get(&sum.source).map(|&(phi, offset)| (phi, offset + sum.amount))
                    }
                    _ => None,
                };
                sums.extend(sum.filter(|sum| sum.1.abs() <= MAX_OFFSET).map(|sum| (vreg, sum)));
            }
        }
        for phi in self.members.iter().flat_map(|member| member.instr.defs()) {
            if let Provenance::Phi { first, next } = self.sources[&phi]
                && let Some(&(_, step)) =
                    sums.get(&next).filter(|&&(root, step)| root == phi && step != 0)
            {
                let induction = self.inductions.len();
                self.inductions.push(Induction { terms: vec![(first, 0)], bias: 0, step });
                for (&vreg, &(_, offset)) in sums.iter().filter(|(_, sum)| sum.0 == phi) {
                    self.sources.insert(vreg, Provenance::Affine(Affine { induction, offset }));
                }
            }
        }
    }

    /// Makes inductions of the sums of those with invariants, in registers and in addresses.
    pub fn derive_inductions(&mut self) {
        let control = self.context.control;
        for instr in self.members.iter().map(|member| member.instr.clone()).collect_vec() {
            let address = control.read_access(&instr).and_then(|access| access.sum(&instr));
            if let Some(sum) = address.filter(|sum| sum.left.is_some())
                && let Some(affine) = self.derived(sum)
            {
                self.indexed.insert(sum, affine);
            }
            let derived = if let Some((result, sum)) = control.read_sum(&instr) {
                self.derived(sum).map(|affine| (result, affine))
            } else {
                let increment = control.read_increment(&instr);
                let increment = increment.map(|each| (each.result, each.source, each.amount));
                let copy =
                    self.registers.renaming(&instr).map(|(result, source)| (result, source, 0));
                increment.or(copy).and_then(|(result, source, amount)| {
                    let affine = self.affine(source)?;
                    let offset = affine.offset + amount;
                    (offset.abs() <= MAX_OFFSET).then_some((result, Affine { offset, ..affine }))
                })
            };
            self.sources
                .extend(derived.map(|(result, affine)| (result, Provenance::Affine(affine))));
        }
    }

    /// The sum as an offset from an induction, which is added unless there is one close by.
    fn derived(&mut self, sum: Sum) -> Option<Affine> {
        let mut new = self.sum(sum).filter(|each| (1..=MAX_OFFSET).contains(&each.step.abs()))?;
        let normal = new.normalized(self.context);
        let near = self.inductions.iter().enumerate().find_map(|(induction, old)| {
            let old = old.normalized(self.context);
            let offset = normal.bias - old.bias;
            let is_parallel = (&old.terms, old.step) == (&normal.terms, normal.step);
            (is_parallel && offset.abs() <= MAX_REACH).then_some(Affine { induction, offset })
        });
        if near.is_some() || normal.terms.len() > MAX_TERMS {
            return near;
        }
        for (term, shift) in std::mem::take(&mut new.terms) {
            match self.context.root(term) {
                (None, value) => new.bias = i64::from((new.bias + (value << shift)) as i32),
                _ => new.terms.push((term, shift)),
            }
        }
        new.terms.sort_by_key(|term| term.1);
        self.inductions.push(new);
        Some(Affine { induction: self.inductions.len() - 1, offset: 0 })
    }
}
