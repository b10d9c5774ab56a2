//! The expanders, which turn a loop and its schedule into blocks. None of them knows a target.
//!
//! Each path through an expansion runs each operation once for each iteration that the input runs, in
//! the order of a schedule that has been validated. An iteration only starts once the exit test of the
//! one before has passed, or a count of trips has shown that it will. [`emit`] names each value by its
//! register and its iteration, so an operation reads what it read in the input, whichever block it is in.

mod classic;
mod emit;
mod entry;
mod mve;
mod peel;
mod splice;
mod tidy;

use self::emit::{Edge, KernelSlot, LoopEmitter};
pub(crate) use self::splice::{Replacement, splice};
use crate::mir::verify::Fault;
use crate::mir::{BlockId, Instr};
use crate::report::loops::Expander;
use crate::schedule::loops::body::Body;
use crate::schedule::loops::context::LoopRegisters;
use crate::schedule::loops::overlap::OverlapTest;
use crate::schedule::loops::schedule::Schedule;

/// How often a new block runs, in a loop with many iterations.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum BlockRole {
    Once,
    Kernel,
    Remainder,
    Rare,
}

/// The ids of new blocks, like those of new registers, follow the function's own.
pub(crate) struct NewBlock {
    pub role: BlockRole,
    pub phis: Vec<Instr>,
    pub instrs: Vec<Instr>,
    pub end: Vec<Instr>,
    pub successors: Vec<(BlockId, u32)>,
}

impl NewBlock {
    pub fn all(&self) -> impl Iterator<Item = &Instr> + Clone {
        self.phis.iter().chain(&self.instrs).chain(&self.end)
    }

    fn all_mut(&mut self) -> impl Iterator<Item = &mut Instr> {
        self.phis.iter_mut().chain(&mut self.instrs).chain(&mut self.end)
    }
}

/// What would replace a loop. The first block is its only way in, and the last its only way out.
pub(crate) struct Expansion<'a> {
    pub blocks: Vec<NewBlock>,
    pub registers: LoopRegisters<'a>,
}

/// Only `mve` unrolls.
pub(crate) fn expand<'a>(
    expander: Expander,
    body: &'a Body<'a>,
    schedule: &Schedule,
    unroll: i64,
    tests: &[OverlapTest],
) -> Result<Expansion<'a>, Fault> {
    let out = LoopEmitter::new(body, tests);
    let mut expansion = match expander {
        Expander::Classic => classic::expand(out, schedule),
        Expander::Peel => peel::expand(out, schedule),
        Expander::Mve => mve::expand(out, schedule, unroll),
    }?;
    tidy::remove_unused(&mut expansion, body);
    tidy::split_lifetimes(&mut expansion, body);
    Ok(expansion)
}

/// The kernel as it runs when iteration `time` would start, in a loop with so many iterations.
fn pass(schedule: &Schedule, time: i64, iterations: i64) -> impl Iterator<Item = KernelSlot> {
    let slots = schedule
        .order()
        .iter()
        .map(move |&operation| (operation, time - schedule.stage(operation)));
    slots.filter(move |(_, iteration)| (0..iterations).contains(iteration))
}

/// Adds the prologues and then the kernel: the blocks that each start an iteration.
fn add_ramp(out: &mut LoopEmitter, stages: i64) -> Vec<usize> {
    let role = |started| if started == stages { BlockRole::Kernel } else { BlockRole::Once };
    (1..=stages).map(|started| out.add_block(role(started))).collect()
}

/// Fills those blocks, and returns the kernel. `way_out` gives the block to go to if the loop ends
/// when so many iterations have started.
fn fill_ramp(
    out: &mut LoopEmitter,
    schedule: &Schedule,
    ramp: &[usize],
    way_out: impl Fn(usize) -> usize,
) -> usize {
    let mut from = out.start;
    out.jump(from, ramp[0]);
    for (index, &block) in ramp.iter().enumerate() {
        let time = index as i64;
        let edges = [Edge { from, shift: 0 }];
        let slots: Vec<KernelSlot> = pass(schedule, time, time + 1).collect();
        if index + 1 < ramp.len() {
            out.enter(block, &edges);
            out.run(block, slots);
        } else {
            out.run_repeatedly(block, &edges, &slots, 1, Some(time));
        }
        out.test(block, time, *ramp.get(index + 1).unwrap_or(&block), way_out(index + 1));
        from = block;
    }
    from
}
