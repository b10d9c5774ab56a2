//! Tests at run time that arrays are far enough apart for a schedule.
//!
//! Two accesses whose inductions have the same step keep their distance. A schedule may swap them if,
//! on entry to the loop, that distance is not one at which a swapped pair would touch the same bytes.
//! Working in place passes the test, as long as only loads move above earlier stores.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use super::body::Body;
use super::memory::Walker;
use super::schedule::{MAX_STAGES, Schedule};

/// A dependence that the graph leaves out: of operation `to`, at least `least` iterations later, on `from`.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Assumption {
    pub from: usize,
    pub to: usize,
    pub least: i64,
    pub walkers: [Walker; 2],
}

/// The second induction less the first, in iteration 0, must be outside `unsafe_gaps`.
#[derive(Clone, Debug)]
pub(crate) struct OverlapTest {
    pub inductions: [usize; 2],
    pub unsafe_gaps: RangeInclusive<i64>,
}

/// The tests that a schedule needs: one for each two inductions whose accesses it swaps.
pub(crate) fn tests(
    body: &Body,
    assumptions: &[Assumption],
    schedule: &Schedule,
) -> Vec<OverlapTest> {
    let positions = schedule.positions();
    let mut hulls: BTreeMap<[usize; 2], (i64, i64)> = BTreeMap::new();
    for &Assumption { from, to, least, walkers: [first, second] } in assumptions {
        let is_swapped = |distance: &i64| {
            let kernels = schedule.stage(to) + distance - schedule.stage(from);
            (kernels, positions[to]) < (0, positions[from])
        };
        for distance in (least..=MAX_STAGES).take_while(is_swapped) {
            let ahead = body.position(second.address, distance) - first.address.offset;
            let low = 1 - second.bytes - ahead;
            let high = first.bytes - 1 - ahead;
            let (pair, gaps) = match [first.address.induction, second.address.induction] {
                [a, b] if a < b => ([a, b], (low, high)),
                [a, b] => ([b, a], (-high, -low)),
            };
            let hull = hulls.entry(pair).or_insert(gaps);
            *hull = (hull.0.min(gaps.0), hull.1.max(gaps.1));
        }
    }
    let test = |(inductions, (low, high))| OverlapTest { inductions, unsafe_gaps: low..=high };
    hulls.into_iter().map(test).collect()
}
