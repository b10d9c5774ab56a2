//! Fitting a block into its registers, and packing those, on random inputs.

use itertools::Itertools;
use proptest::collection::vec;
use proptest::prelude::*;

use super::region::Node;
use super::{Group, Region, fit, renumber};
use crate::analysis::dependences::Dependence;
use crate::mir::LiveSegment;

/// Instruction `n` writes value `n`, and reads these earlier ones. Only the last value is live out.
fn region(reads: &[Vec<u32>]) -> Region {
    let nodes = (0..).zip(reads).map(|(own, reads)| Node {
        before: reads.iter().map(|&on| Dependence { on, is_value: true }).collect(),
        reads: reads.iter().copied().collect(),
        writes: [own].into_iter().collect(),
    });
    let is_live_out = (1..=reads.len()).map(|count| count == reads.len()).collect();
    Region { nodes: nodes.collect(), is_live_out, passing: 0 }
}

/// The most values that are live between two instructions, counted afresh at each gap.
fn peak(reads: &[Vec<u32>], order: &[u32]) -> i32 {
    let live_at = |gap: usize| {
        let (done, left) = order.split_at(gap);
        let is_read = |value: &u32| left.iter().any(|&each| reads[each as usize].contains(value));
        done.iter().filter(|&value| is_read(value) || *value as usize + 1 == reads.len()).count()
    };
    (0..=order.len()).map(live_at).max().unwrap() as i32
}

#[test]
fn loads_sink_to_their_readers_only_as_far_as_the_limit_asks() {
    // Eight loads, and then a chain that adds them up.
    let mut reads = vec![Vec::new(); 8];
    reads.push(vec![0, 1]);
    reads.extend((2..8).map(|load| vec![load, load + 6]));
    for limit in 2..8 {
        let fitted = fit(&region(&reads), limit).unwrap();
        assert_eq!((fitted.peak, peak(&reads, &fitted.order)), (limit, limit));
    }
    assert!(fit(&region(&reads), 8).is_none());
}

/// Each half of a register that a group takes at each time, if the group starts at `first`.
fn cells(group: &Group, first: u32) -> Vec<(u32, u16, u32)> {
    let mut cells = Vec::new();
    for &LiveSegment { word, halves, start, end } in &group.live {
        for half in (0..2).filter(|half| halves >> half & 1 == 1) {
            cells.extend((start..end).map(|time| (first + u32::from(word), half, time)));
        }
    }
    cells
}

proptest! {
    #[test]
    fn a_fitted_order_keeps_each_dependence_and_needs_fewer_registers(
        picks in vec(vec(any::<u32>(), 0..3), 1..40),
        limit in 1..10,
    ) {
        let mut reads = vec![Vec::new()];
        for (own, picks) in (1..).zip(picks) {
            reads.push(picks.iter().map(|pick| pick % own).unique().collect());
        }
        let given = (0..reads.len() as u32).collect_vec();
        if let Some(fitted) = fit(&region(&reads), limit) {
            prop_assert_eq!(&fitted.order.iter().copied().sorted().collect_vec(), &given);
            for (position, &each) in fitted.order.iter().enumerate() {
                prop_assert!(reads[each as usize].iter().all(|on| fitted.order[..position].contains(on)));
            }
            prop_assert_eq!(fitted.peak, peak(&reads, &fitted.order));
            prop_assert!(fitted.peak < peak(&reads, &given));
        }
    }

    #[test]
    fn packed_groups_stay_aligned_and_never_meet(
        shapes in vec((1..=4u32, 0..3u32, 1..=3u16, 0..200u32, 1..100u32), 1..14),
    ) {
        // Each starts in a place of its own, and the last is far above the others.
        let mut groups = Vec::new();
        for (index, (words, step, halves, start, length)) in (0..).zip(shapes) {
            let segment = |word| LiveSegment { word, halves, start, end: start + length };
            let live = (0..words as u16).map(segment).collect();
            groups.push(Group { first: 4 * index, words, step, ceiling: 256, live });
        }
        groups.push(Group { first: 200, step: 1, ..groups[0].clone() });
        let places = renumber(&mut groups.clone(), &[8, 16, 32, 128]).unwrap();
        let mut taken = Vec::new();
        for (group, &place) in groups.iter().zip(&places) {
            prop_assert!(place + group.words <= 128);
            prop_assert!(place.abs_diff(group.first).is_multiple_of(group.step));
            taken.extend(cells(group, place));
        }
        prop_assert!(taken.iter().all_unique());
    }
}
