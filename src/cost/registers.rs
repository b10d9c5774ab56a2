//! Counts the registers of a function on a GPU, and holds them against its budget.

use super::Weights;
use crate::analysis::{Copies, Footprint, Occupied};
use crate::machine::{Bank, Lanes, Shape, View};

/// One file of registers, as one function may use it.
#[derive(Clone, Copy)]
pub(crate) struct RegisterFile<'a> {
    view: &'a View<'a>,
    lanes: &'a dyn Lanes,
    banks: Bank,
}

impl<'a> RegisterFile<'a> {
    /// None on a target without lanes. The first holds the per-lane values.
    pub fn all(view: &'a View<'a>) -> impl Iterator<Item = Self> {
        let lanes = view.subtarget.target.lanes().into_iter();
        lanes.flat_map(move |lanes| {
            lanes.register_files().iter().map(move |&banks| Self { view, lanes, banks })
        })
    }

    /// What a value takes of this file, which is nothing if it is in another.
    pub fn footprint(&self, shape: Shape) -> Footprint {
        let file = self.lanes.register_files().iter().find(|file| file.overlaps(shape.bank));
        if file == Some(&self.banks) {
            Footprint { words: shape.bits.div_ceil(32), padding: self.lanes.padding(shape) }
        } else {
            Footprint::default()
        }
    }

    /// The most registers that a function which needs these may take at no loss. It is fewer than
    /// `needed` if the function must spill.
    pub fn budget(&self, needed: i32) -> i32 {
        self.lanes.register_budget(self.view.function, self.banks, needed.max(0) as u32) as i32
    }

    /// The counts beyond which the function runs one wave fewer, in rising order. Beyond the last it spills.
    pub fn steps(&self) -> Vec<u32> {
        let steps = std::iter::successors(Some(self.budget(0)), |&step| {
            Some(self.budget(step + 1)).filter(|&next| next > step)
        });
        steps.map(|step| step as u32).collect()
    }

    /// The most that it can have without spilling.
    pub fn ceiling(&self) -> i32 {
        self.budget(i32::from(i16::MAX))
    }

    pub fn occupied(&self, copies: Copies) -> Occupied<'a> {
        // Once LLVM has joined and ordered the registers, the gaps are the allocator's to find.
        Occupied::new(self.view, copies, |vreg| match self.footprint(self.view.shape(vreg)) {
            Footprint { words, .. } if copies == Copies::Kept => Footprint { words, padding: 0 },
            footprint => footprint,
        })
    }

    /// The most that are live at once in a function in SSA form.
    pub fn peak(&self) -> i32 {
        self.occupied(Copies::Joined).liveness.counts().into_iter().max().unwrap_or(0)
    }

    /// Whether the [`peak`](Self::peak) is at most this, which is quickly seen where all registers together are.
    pub fn stays_within(&self, limit: i32) -> bool {
        let all = self.view.function.registers().map(|vreg| self.footprint(self.view.shape(vreg)));
        all.map(|each| i32::from(each.words + each.padding)).sum::<i32>() <= limit
            || self.peak() <= limit
    }
}

impl Weights {
    /// The count in source order that is likely to stay within so many registers in the end.
    pub fn registers_within(&self, budget: i32) -> i32 {
        ((budget as f32 - self.wasted_registers) / self.register_overlap) as i32
    }

    /// The least and the most registers that a count in source order is likely to come to.
    pub fn likely_registers(&self, count: i32) -> [i32; 2] {
        [count as f32, count as f32 * self.register_overlap]
            .map(|each| (each + self.wasted_registers) as i32)
    }
}
