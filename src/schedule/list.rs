//! List scheduling: of the operations that could come next, take the one that issues soonest, and
//! among those the one with the longest way to go.

use std::cmp::Reverse;

use super::block::{TimedBlock, WHOLE_BANK};
use super::clock::BlockClock;
use crate::analysis::LiveRanges;
use crate::analysis::dependences::Mobility;
use crate::cost::Weights;

/// How far ahead of the first unplaced operation to look. It bounds the time for a long block.
const WINDOW: usize = 32;

pub(super) struct BlockOrder {
    pub cycles: f64,
    /// `None` where no order was found that beats the source's.
    pub order: Option<Vec<usize>>,
}

/// The live ranges of a block's values, as its operations are placed one after another.
struct Placement<'b, 'm> {
    block: &'b TimedBlock<'m>,
    unread: Vec<u32>,
    placed: usize,
    live: LiveRanges,
}

impl<'b, 'm> Placement<'b, 'm> {
    fn new(block: &'b TimedBlock<'m>) -> Self {
        let mut unread: Vec<u32> = block.ops.iter().map(|op| op.is_live_out.into()).collect();
        block.ops.iter().flat_map(|op| &op.inputs).for_each(|input| unread[input.from] += 1);
        Self { block, unread, placed: 0, live: LiveRanges::new(block.ops.len()) }
    }

    fn place(&mut self, position: usize) {
        let ops = &self.block.ops;
        for input in &ops[position].inputs {
            self.unread[input.from] -= 1;
            if self.unread[input.from] == 0 {
                self.live.end(self.placed, ops[input.from].share);
            }
        }
        if self.unread[position] > 0 {
            self.live.start(self.placed, ops[position].share);
        }
        self.placed += 1;
    }

    fn peak(block: &'b TimedBlock<'m>, order: &[usize]) -> i32 {
        let mut placement = Self::new(block);
        order.iter().for_each(|&position| placement.place(position));
        placement.live.highest_peak()
    }
}

/// The cycles from each operation to the end of the block, along its dependences.
fn heights(block: &TimedBlock) -> Vec<u32> {
    let latency = |position: usize, result| {
        block.ops[position].timing.map_or(0, |timing| timing.latency(result))
    };
    let mut heights: Vec<u32> = (0..block.ops.len()).map(|each| latency(each, 0)).collect();
    for (position, op) in block.ops.iter().enumerate().rev() {
        let inputs = op.inputs.iter().map(|input| (input.from, latency(input.from, input.result)));
        for (from, cycles) in inputs.chain(op.after.iter().map(|&from| (from, 0))) {
            heights[from] = heights[from].max(heights[position] + cycles);
        }
    }
    heights
}

/// `source` is every position in turn.
fn list(block: &TimedBlock, source: &[usize], crowded: i32) -> Vec<usize> {
    let ops = &block.ops;
    let heights = heights(block);
    let mut clock = BlockClock::new(block);
    let mut placement = Placement::new(block);
    if block.repeats {
        // So that the trip starts with what the one before left unfinished.
        clock.run_trip(source);
    }
    let mut order = Vec::with_capacity(ops.len());
    let mut is_placed = vec![false; ops.len()];
    let mut first = 0;
    while first < ops.len() {
        let is_ready = |&position: &usize| {
            let op = &ops[position];
            let mut earlier = op.inputs.iter().map(|input| &input.from).chain(&op.after);
            !is_placed[position] && earlier.all(|&each| is_placed[each])
        };
        let is_open = |&position: &usize| ops[position].mobility != Mobility::Barrier;
        let reach = if placement.live.most_open() > crowded { 1 } else { WINDOW };
        let window = (first..ops.len()).take(reach).take_while(is_open);
        let rank = |&position: &usize| {
            (ops[position].timing.is_some(), clock.earliest(position), Reverse(heights[position]))
        };
        // What takes no time waits for its turn or its operands, so as not to hold a register.
        let is_due = |&position: &usize| {
            position == first || ops[position].timing.is_some() || !ops[position].inputs.is_empty()
        };
        let next = window.filter(is_ready).filter(is_due).min_by_key(rank).unwrap_or(first);
        clock.issue(next);
        placement.place(next);
        order.push(next);
        is_placed[next] = true;
        first += is_placed[first..].iter().take_while(|&&is_placed| is_placed).count();
    }
    order
}

/// The better of the source order and a list schedule that needs no more registers than there are.
pub(super) fn schedule(block: &TimedBlock, weights: &Weights) -> BlockOrder {
    let source: Vec<usize> = (0..block.ops.len()).collect();
    let kept = BlockOrder { cycles: BlockClock::cycles(block, &source), order: None };
    if !block.ops.iter().any(|op| op.mobility == Mobility::Free && op.timing.is_some()) {
        return kept;
    }
    let crowded = (weights.crowded_share * WHOLE_BANK as f32) as i32;
    let order = list(block, &source, crowded);
    let cycles = BlockClock::cycles(block, &order);
    let fits = || Placement::peak(block, &order) <= Placement::peak(block, &source).max(crowded);
    if cycles < kept.cycles && fits() { BlockOrder { cycles, order: Some(order) } } else { kept }
}
