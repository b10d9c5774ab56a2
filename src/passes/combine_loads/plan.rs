//! Chooses the cheapest wide loads that cover the narrow ones.

use std::cell::OnceCell;
use std::ops::Range;

use super::WORD_BYTES;
use super::find::Load;
use crate::cost::Weights;
use crate::machine::View;
use crate::machine::addressing::{Reach, WideLoads};
use crate::mir::BlockId;
use crate::support::index::IndexVec;

/// One load that serves several.
#[derive(Clone, Copy)]
pub(super) struct Window<'l> {
    pub start: i64,
    pub bytes: i64,
    /// In the order of their addresses.
    pub parts: &'l [Load],
    /// The part whose place it takes, so that no path gets more loads.
    pub first: &'l Load,
}

impl Window<'_> {
    pub fn has(&self, load: &Load) -> bool {
        self.parts.iter().any(|part| part.place == load.place)
    }
}

pub(super) struct Planner<'a> {
    view: &'a View<'a>,
    target: &'a dyn WideLoads,
    weights: &'a Weights,
    frequencies: OnceCell<IndexVec<BlockId, f64>>,
}

impl<'a> Planner<'a> {
    pub fn new(view: &'a View<'a>, target: &'a dyn WideLoads, weights: &'a Weights) -> Self {
        Self { view, target, weights, frequencies: OnceCell::new() }
    }

    pub fn windows<'l>(&self, loads: &'l [Load]) -> Vec<Window<'l>> {
        let groups = loads.chunk_by(|low, high| self.are_in_one_group(low, high));
        groups.filter(|group| group.len() > 1).flat_map(|group| self.cheapest(group)).collect()
    }

    fn are_in_one_group(&self, low: &Load, high: &Load) -> bool {
        (low.home, low.stretch) == (high.home, high.stretch)
            && low.address.is_parallel_to(&high.address)
            && (self.target.reach() == Reach::Function || high.offset() <= low.end())
    }

    fn cheapest<'l>(&self, group: &'l [Load]) -> Vec<Window<'l>> {
        let widest = self.target.widths().last().copied().unwrap_or(0);
        let readable = readable_bytes(group);
        // For each count of loads, their least price, and the window over the last of them.
        let mut best: Vec<(f64, Option<Window>)> = vec![(0.0, None)];
        for (index, load) in group.iter().enumerate() {
            let alone = self.price_alone(load, group[..index].last());
            let mut least = (best[index].0 + alone + self.price_of_bytes(load.bytes), None);
            let near = (0..index).rev();
            for from in near.take_while(|&from| load.end() - group[from].offset() <= widest) {
                let Some(window) = self.window(&group[from..=index], &readable) else { continue };
                let price = best[from].0 + 1.0 + self.price_of_bytes(window.bytes);
                if price < least.0 {
                    least = (price, Some(window));
                }
            }
            best.push(least);
        }
        let mut windows = Vec::new();
        let mut count = group.len();
        while count > 0 {
            let (_, window) = best[count];
            windows.extend(window);
            count -= window.map_or(1, |window| window.parts.len());
        }
        windows
    }

    /// As a share of a load in its home. `below` is the load with the next lower address.
    fn price_alone(&self, load: &Load, below: Option<&Load>) -> f64 {
        let block = load.place.block;
        let mut price = 1.0;
        if block != load.home && !self.view.is_for_size() {
            let all = self.frequencies.get_or_init(|| self.view.loops.frequencies(&self.view.cfg));
            // LLVM moves such a load out of any loop.
            price = all[block].min(1.0);
        }
        if below.is_some_and(|below| below.place.block == block && below.end() == load.offset()) {
            price *= f64::from(self.weights.touching_load);
        }
        price
    }

    fn price_of_bytes(&self, bytes: i64) -> f64 {
        f64::from(self.weights.loaded_word) * (bytes / WORD_BYTES) as f64
    }

    /// The narrowest that has all the parts. `readable` is for their whole group.
    fn window<'l>(&self, parts: &'l [Load], readable: &Range<i64>) -> Option<Window<'l>> {
        let needed = parts[0].offset()..parts.iter().map(Load::end).max()?;
        let readable = if self.target.reach() == Reach::Function { readable } else { &needed };
        let at_home = parts.iter().filter(|load| load.place.block == load.home);
        let first = at_home.min_by_key(|load| load.place.index)?;
        for &bytes in self.target.widths() {
            let lowest = readable.start.max(needed.end - bytes);
            let highest = needed.start.min(readable.end - bytes);
            for start in (lowest..=highest).rev() {
                let can_give = |load: &Load| self.target.can_give(start, load.offset()..load.end());
                if parts.iter().all(|load| can_give(load) && load.is_seated(start)) {
                    return Some(Window { start, bytes, parts, first });
                }
            }
        }
        None
    }
}

/// The bytes that can be read if all the loads can. An aligned run of bytes is within one page, so
/// all of it can be read if any of it can.
fn readable_bytes(loads: &[Load]) -> Range<i64> {
    let last = loads.iter().map(Load::end).max().unwrap_or(0);
    let ends = loads.iter().map(|load| {
        let length = (last - load.offset()) as u64;
        load.offset() + length.next_multiple_of(load.alignment as u64) as i64
    });
    loads[0].offset()..ends.max().unwrap_or(last)
}
