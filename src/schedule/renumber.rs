//! Moves allocated registers into lower numbers, where that lets one more wave run.
//!
//! LLVM's allocator only minds the most registers that a function may have, and leaves gaps between wide
//! ones. This packs the same live ranges again. It adds no instruction, since registers that a copy joins
//! move together. Two words share a place only if no half of it is live in both at any time, so every
//! reader still gets its value. [`check_places`](super::check_places) asks again, and so does the plugin of LLVM.

use std::cmp::Reverse;

use crate::analysis::LiveRanges;
use crate::machine::Bank;
use crate::mir::LiveSegment;

/// How often packing starts again, each time with the group that found no place going first.
const MAX_ROUNDS: usize = 12;
/// In so many of those rounds a group keeps its place if it can, and so its chances of dual issue.
const GENTLE_ROUNDS: usize = 4;
/// Dual issue needs sources in different banks, of which there are this many.
pub(crate) const BANKS: u32 = 4;

/// Registers that can only move together.
#[derive(Clone, Debug)]
pub(crate) struct Group {
    /// Its lowest register.
    pub first: u32,
    pub words: u32,
    /// It moves by multiples of this, or not at all for 0.
    pub step: u32,
    /// Its classes have no register from this one on.
    pub ceiling: u32,
    /// Their words count from `first`.
    pub live: Vec<LiveSegment>,
}

/// For each half of each register, a bit for each time at which it is taken.
pub(super) struct Taken {
    bits: Vec<u64>,
    /// How many of `bits` each half has.
    row: usize,
}

/// The bits of a cell for the times before `time`.
fn before(time: u32, cell: u32) -> u64 {
    u64::MAX.checked_shl(time.saturating_sub(cell * 64)).map_or(u64::MAX, |later| !later)
}

impl Taken {
    pub fn new(registers: u32, times: usize) -> Self {
        let row = times.div_ceil(64);
        Self { bits: vec![0; 2 * registers as usize * row], row }
    }

    /// The positions in `bits` that a segment covers at this place, each with its mask.
    fn cells(
        &self,
        segment: LiveSegment,
        first: u32,
    ) -> impl Iterator<Item = (usize, u64)> + use<> {
        let LiveSegment { word, halves, start, end } = segment;
        let row = self.row;
        (0..2).filter(move |half| halves >> half & 1 == 1).flat_map(move |half| {
            let row_start = (2 * (first as usize + usize::from(word)) + half) * row;
            (start / 64..end.div_ceil(64)).map(move |cell| {
                (row_start + cell as usize, before(end, cell) & !before(start, cell))
            })
        })
    }

    pub fn is_free(&self, group: &Group, first: u32) -> bool {
        let mut cells = group.live.iter().flat_map(|&segment| self.cells(segment, first));
        cells.all(|(cell, mask)| self.bits[cell] & mask == 0)
    }

    pub fn take(&mut self, group: &Group, first: u32) {
        for &segment in &group.live {
            for (cell, mask) in self.cells(segment, first) {
                self.bits[cell] |= mask;
            }
        }
    }

    pub fn release(&mut self, group: &Group, first: u32) {
        for &segment in &group.live {
            for (cell, mask) in self.cells(segment, first) {
                self.bits[cell] &= !mask;
            }
        }
    }
}

/// The new first register of each group, below the lowest of the rising `steps` that packing reaches.
/// `None` if it reaches none below the registers that are used now.
pub(crate) fn renumber(groups: &mut [Group], steps: &[u32]) -> Option<Vec<u32>> {
    let times = close_gaps(groups);
    let mut halves = LiveRanges::new(times);
    for segment in groups.iter().flat_map(|group| &group.live) {
        let size = segment.halves.count_ones() as i32;
        halves.add(segment.start as usize..segment.end as usize, (Bank::NONE, size));
    }
    let used = groups.iter().map(|group| group.first + group.words).max()?;
    let within_reach = (halves.highest_peak() as u32).div_ceil(2)..used;
    let limits = steps.iter().rev().filter(|step| within_reach.contains(step));
    limits.map_while(|&limit| pack(groups, limit, times, |_, _, _| true)).last()
}

/// Numbers the times without gaps, which keeps the tables small. Returns how many there are.
pub(super) fn close_gaps(groups: &mut [Group]) -> usize {
    let last =
        groups.iter().flat_map(|group| &group.live).map(|segment| segment.end).max().unwrap_or(0);
    let mut starts_before = vec![0; last as usize + 2];
    for segment in groups.iter().flat_map(|group| &group.live) {
        starts_before[segment.start as usize + 1] = 1;
    }
    for time in 1..starts_before.len() {
        starts_before[time] += starts_before[time - 1];
    }
    for segment in groups.iter_mut().flat_map(|group| &mut group.live) {
        segment.start = starts_before[segment.start as usize];
        segment.end = starts_before[segment.end as usize];
    }
    starts_before[last as usize + 1] as usize
}

/// Wide groups go first. Single words then go in the order of their starts, which wastes nothing in straight code.
/// `suits` says whether a group likes a place, given those of the groups before it.
pub(super) fn pack(
    groups: &[Group],
    limit: u32,
    times: usize,
    suits: impl Fn(usize, u32, &[Option<u32>]) -> bool,
) -> Option<Vec<u32>> {
    let mut order: Vec<usize> = (0..groups.len()).collect();
    order.sort_by_cached_key(|&each| {
        let group = &groups[each];
        let start = group.live.iter().map(|segment| segment.start).min();
        (group.step != 0, Reverse(group.words), group.ceiling, start)
    });
    let fixed = order.iter().take_while(|&&each| groups[each].step == 0).count();
    for round in 0..MAX_ROUNDS {
        let mut taken = Taken::new(limit, times);
        let mut places = vec![None; groups.len()];
        let mut homeless = None;
        for (position, &each) in order.iter().enumerate() {
            let group = &groups[each];
            let is_gentle = round < GENTLE_ROUNDS;
            let is_free = |place| taken.is_free(group, place);
            let liked =
                find_place(group, limit, is_gentle, |it| suits(each, it, &places) && is_free(it));
            let Some(place) = liked.or_else(|| find_place(group, limit, is_gentle, is_free)) else {
                homeless = Some(position);
                break;
            };
            taken.take(group, place);
            places[each] = Some(place);
        }
        match homeless {
            None => return places.into_iter().collect(),
            Some(position) if position < fixed => return None,
            Some(position) => order[fixed..=position].rotate_right(1),
        }
    }
    None
}

pub(super) fn find_place(
    group: &Group,
    limit: u32,
    is_gentle: bool,
    is_good: impl Fn(u32) -> bool,
) -> Option<u32> {
    let last = limit.min(group.ceiling).checked_sub(group.words)?;
    if group.step == 0 {
        return (group.first <= last).then_some(group.first);
    }
    let mut all = (group.first % group.step..=last).step_by(group.step as usize);
    if is_gentle {
        let own = all.clone().filter(|&place| place == group.first);
        let in_its_bank = all.clone().filter(|place| place % BANKS == group.first % BANKS);
        if let Some(place) = own.chain(in_its_bank).find(|&place| is_good(place)) {
            return Some(place);
        }
    }
    all.find(|&place| is_good(place))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn group(first: u32, words: u32, step: u32, times: std::ops::Range<u32>) -> Group {
        let segment = |word| LiveSegment { word, halves: 3, start: times.start, end: times.end };
        Group { first, words, step, ceiling: 256, live: (0..words as u16).map(segment).collect() }
    }

    #[test]
    fn gaps_close_and_pairs_stay_aligned() {
        let mut groups =
            [group(0, 1, 1, 0..100), group(4, 2, 2, 10..200), group(9, 1, 1, 150..300)];
        let places = renumber(&mut groups, &[4, 8, 16]).unwrap();
        assert_eq!(places[1] % 2, 0);
        for single in [places[0], places[2]] {
            assert!(single < 4 && !(places[1]..places[1] + 2).contains(&single), "{places:?}");
        }
    }

    #[test]
    fn a_fixed_register_bounds_what_can_be_reached() {
        let mut groups = [group(5, 1, 0, 0..10), group(12, 1, 1, 0..10)];
        assert_eq!(renumber(&mut groups, &[4, 8, 16]), Some(vec![5, 0]));
        assert_eq!(renumber(&mut groups, &[4, 16]), None);
    }

    #[test]
    fn halves_that_are_live_together_share_a_word() {
        let mut groups = [group(0, 1, 1, 0..10), group(7, 1, 1, 0..10)];
        groups[0].live[0].halves = 1;
        groups[1].live[0].halves = 2;
        assert_eq!(renumber(&mut groups, &[1]), Some(vec![0, 0]));
        groups[1].live[0].halves = 1;
        assert_eq!(renumber(&mut groups, &[1]), None);
    }
}
