//! Runs a block on the simulator, with values followed through copies and PHIs.

use smallvec::SmallVec;

use super::block::{TimedBlock, TimedInput, TimedOp};
use crate::cost::{Issuing, Producer, Read, Simulator, WriteBack};

/// A loop runs this many trips to settle, and as many again to be timed.
const TRIPS: u32 = 2;

pub(super) struct BlockClock<'b, 'm> {
    block: &'b TimedBlock<'m>,
    simulator: Simulator<'m>,
    /// For each operation, the instruction that its value comes from.
    producers: Vec<Option<Producer<'m>>>,
}

fn issuing<'m>(op: &TimedOp<'m>) -> Option<Issuing<'m>> {
    let TimedOp { hazard_sets, needs_copy, .. } = *op;
    Some(Issuing { timing: op.timing?, hazard_sets, results: 1, needs_copy })
}

/// What passes a value on has only one result, and has settled which of its producer's that is.
fn source<'m>(
    block: &TimedBlock,
    producers: &[Option<Producer<'m>>],
    input: &TimedInput,
) -> Option<Producer<'m>> {
    let mut producer = producers[input.from]?;
    if block.ops[input.from].timing.is_some() {
        producer.result = input.result;
    }
    Some(producer)
}

fn reads<'m>(
    block: &TimedBlock,
    producers: &[Option<Producer<'m>>],
    position: usize,
) -> impl Iterator<Item = Read<'m>> {
    block.ops[position].inputs.iter().filter_map(|input| {
        let producer = source(block, producers, input)?;
        Some(Read { producer, operand: input.operand, is_tied: input.is_tied })
    })
}

impl<'b, 'm> BlockClock<'b, 'm> {
    pub fn new(block: &'b TimedBlock<'m>) -> Self {
        Self {
            block,
            simulator: Simulator::new(block.scheduling, WriteBack::AnyOrder),
            producers: vec![None; block.ops.len()],
        }
    }

    /// The cycles that the block takes in this order: until its last result is ready, or for a loop
    /// from the start of one trip to the next, which takes in its recurrences.
    pub fn cycles(block: &'b TimedBlock<'m>, order: &[usize]) -> f64 {
        let mut clock = Self::new(block);
        if !block.repeats {
            order.iter().for_each(|&position| clock.issue(position));
            let results = clock.producers.iter().flatten().map(Producer::ready);
            return results.fold(clock.simulator.latest(), u32::max).into();
        }
        let [settled, end] = [(); 2].map(|()| {
            (0..TRIPS).for_each(|_| clock.run_trip(order));
            clock.simulator.latest()
        });
        f64::from(end - settled) / f64::from(TRIPS)
    }

    /// Runs the block once, and hands its PHIs their next values.
    pub fn run_trip(&mut self, order: &[usize]) {
        order.iter().for_each(|&position| self.issue(position));
        let carried = |(position, op): (usize, &TimedOp)| {
            Some((position, source(self.block, &self.producers, &op.carried?)))
        };
        let next: SmallVec<[_; 8]> =
            self.block.ops.iter().enumerate().filter_map(carried).collect();
        next.into_iter().for_each(|(position, source)| self.producers[position] = source);
    }

    /// The cycle in which the operation would issue if it came next.
    pub fn earliest(&self, position: usize) -> u32 {
        let time =
            |next| self.simulator.times(next, reads(self.block, &self.producers, position)).1;
        issuing(&self.block.ops[position]).map_or(self.simulator.cycle(), time)
    }

    pub fn issue(&mut self, position: usize) {
        let op = &self.block.ops[position];
        let reads = reads(self.block, &self.producers, position);
        let producer = match issuing(op) {
            Some(next) => Some(self.simulator.issue(next, reads)),
            None if op.carried.is_some() => return,
            None => reads.map(|read| read.producer).max_by_key(Producer::ready),
        };
        self.producers[position] = producer;
    }
}
