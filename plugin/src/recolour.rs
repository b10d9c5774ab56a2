//! Moves allocated registers into lower numbers, where that lets one more wave run.
//!
//! LLVM's allocator only minds the most registers that a function may have, and leaves gaps between wide
//! ones. This packs the same live ranges again. It adds no instruction, since registers that a copy joins
//! move together. The shim has LLVM check each new place.

use std::cmp::Reverse;
use std::ops::Range;

/// How often packing starts again, each time with the group that found no place going first.
const MAX_ROUNDS: usize = 12;
/// In so many of those rounds a group keeps its place if it can, and so its chances of dual issue.
const GENTLE_ROUNDS: usize = 4;
/// VOPD needs sources in different banks, of which there are this many.
const BANKS: u32 = 4;

/// Registers that can only move together.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Group {
    /// Its lowest register. The answer goes here.
    pub first: u32,
    pub words: u32,
    /// It moves by multiples of this, or not at all for 0.
    pub step: u32,
    /// Its classes have no register from this one on.
    pub ceiling: u32,
}

/// A time in which one word of a group is live.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Segment {
    pub group: u32,
    /// From the group's first.
    pub word: u16,
    /// A bit for the low half, and one for the high half.
    pub halves: u16,
    pub start: u32,
    pub end: u32,
}

/// For each half of each register, a bit for each time at which it is taken.
struct Taken {
    bits: Vec<u64>,
    row: usize,
}

impl Taken {
    /// The positions in `bits` that a segment covers at this place, each with its mask.
    fn cells(&self, segment: &Segment, first: u32) -> impl Iterator<Item = (usize, u64)> + use<> {
        let (Segment { word, halves, start, end, .. }, row) = (*segment, self.row);
        let rows = (0..2)
            .filter(move |half| halves >> half & 1 == 1)
            .map(move |half| 2 * (first as usize + usize::from(word)) + half);
        let below = |time: u32, cell: u32| {
            u64::MAX.checked_shl(time.saturating_sub(cell * 64)).map_or(u64::MAX, |above| !above)
        };
        rows.flat_map(move |each| {
            (start / 64..end.div_ceil(64)).map(move |cell| {
                (each * row + cell as usize, below(end, cell) & !below(start, cell))
            })
        })
    }

    fn is_free(&self, segments: &[Segment], first: u32) -> bool {
        segments.iter().all(|segment| {
            self.cells(segment, first).all(|(cell, mask)| self.bits[cell] & mask == 0)
        })
    }

    fn take(&mut self, segments: &[Segment], first: u32) {
        for segment in segments {
            self.cells(segment, first).for_each(|(cell, mask)| self.bits[cell] |= mask);
        }
    }
}

/// Gives the groups new places below the lowest of the `steps` that it can reach. Returns whether it reached one.
pub fn recolour(groups: &mut [Group], segments: &mut [Segment], steps: &[usize]) -> bool {
    let used = groups.iter().map(|group| group.first + group.words).max().unwrap_or(0);
    let times = segments.iter().map(|segment| segment.end).max().unwrap_or(0) as usize;
    let mut changes = vec![0_i32; times + 1];
    for segment in segments.iter() {
        changes[segment.start as usize] += segment.halves.count_ones() as i32;
        changes[segment.end as usize] -= segment.halves.count_ones() as i32;
    }
    let live = changes.iter().scan(0, |live, change| {
        *live += change;
        Some(*live as u32)
    });
    let within_reach = live.max().unwrap_or(0).div_ceil(2)..used;
    let mut limits = steps
        .iter()
        .rev()
        .map(|&step| step as u32)
        .filter(|step| within_reach.contains(step))
        .peekable();
    if limits.peek().is_none() {
        return false;
    }
    segments.sort_by_key(|segment| (segment.group, segment.start));
    let own = |group: usize| {
        let position =
            |group: usize| segments.partition_point(|segment| (segment.group as usize) < group);
        position(group)..position(group + 1)
    };
    let owned: Vec<Range<usize>> = (0..groups.len()).map(own).collect();
    let Some(places) =
        limits.map_while(|limit| pack(groups, (segments, &owned), limit, times)).last()
    else {
        return false;
    };
    std::iter::zip(groups, places).for_each(|(group, first)| group.first = first);
    true
}

/// Wide groups go first. Single words then go in the order of their starts, which wastes nothing in straight code.
fn pack(
    groups: &[Group],
    (segments, owned): (&[Segment], &[Range<usize>]),
    limit: u32,
    times: usize,
) -> Option<Vec<u32>> {
    let own = |group: usize| &segments[owned[group].clone()];
    let mut order: Vec<usize> = (0..groups.len()).collect();
    order.sort_by_key(|&each| {
        (
            groups[each].step != 0,
            Reverse(groups[each].words),
            groups[each].ceiling,
            own(each).first().map(|first| first.start),
        )
    });
    let fixed = order.iter().take_while(|&&each| groups[each].step == 0).count();
    let (row, mut places) = (times.div_ceil(64), vec![0; groups.len()]);
    for round in 0..MAX_ROUNDS {
        let mut taken = Taken { bits: vec![0; 2 * limit as usize * row], row };
        let homeless = order.iter().position(|&each| {
            let Group { first, words, step, ceiling } = groups[each];
            let all = (first.checked_rem(step).unwrap_or(first)
                ..(limit.min(ceiling) + 1).saturating_sub(words))
                .step_by(if step == 0 { usize::MAX } else { step as usize });
            let gentle = all.clone().filter(|_| round < GENTLE_ROUNDS);
            let alike = gentle
                .clone()
                .filter(|&place| place == first)
                .chain(gentle.filter(|place| place % BANKS == first % BANKS));
            let place =
                alike.chain(all).find(|&place| step == 0 || taken.is_free(own(each), place));
            place
                .inspect(|&place| taken.take(own(each), place))
                .map(|place| places[each] = place)
                .is_none()
        });
        let Some(homeless) = homeless else { return Some(places) };
        order.get_mut(fixed..=homeless).filter(|moved| !moved.is_empty())?.rotate_right(1);
    }
    None
}
