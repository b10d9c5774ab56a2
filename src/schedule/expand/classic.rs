//! Prologues that start one iteration each, the kernel, and epilogues that finish one each.
//!
//! ```text
//! prologue 1 -> prologue 2 -> kernel
//!     |             |           |
//! epilogue 1 <- epilogue 2 <----+
//! ```
//!
//! A loop that ends in a prologue joins the chain of epilogues where as many iterations are
//! unfinished, so the code grows least.

use super::emit::{Edge, LoopEmitter};
use super::{BlockRole, Expansion, pass};
use crate::mir::verify::Fault;
use crate::schedule::loops::schedule::Schedule;

pub(super) fn expand<'a>(
    mut out: LoopEmitter<'a>,
    schedule: &Schedule,
) -> Result<Expansion<'a>, Fault> {
    let stages = schedule.stages();
    let ramp = super::add_ramp(&mut out, stages);
    // Block `k` finishes the oldest of `k + 1` iterations. Block 0 also leaves the loop.
    let mut epilogues: Vec<usize> =
        (0..(stages - 1).max(1)).map(|_| out.add_block(BlockRole::Once)).collect();
    epilogues.reverse();
    let mut from = super::fill_ramp(&mut out, schedule, &ramp, |started| {
        epilogues[started.min(epilogues.len()) - 1]
    });
    if stages == 1 {
        out.enter(epilogues[0], &[Edge { from, shift: 0 }]);
    }
    for (index, &epilogue) in epilogues.iter().enumerate().take(stages as usize - 1).rev() {
        out.enter(epilogue, &[Edge { from, shift: 1 }, Edge { from: ramp[index], shift: 0 }]);
        out.run(epilogue, (index as i64 + 1..stages).flat_map(|time| pass(schedule, time, 1)));
        if index > 0 {
            out.jump(epilogue, epilogues[index - 1]);
        }
        from = epilogue;
    }
    let last = out.add_plain_loop(epilogues[0]);
    out.finish(last)
}
