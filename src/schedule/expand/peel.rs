//! The kernel, with copies of it peeled off at both ends.
//!
//! A peeled copy keeps the kernel's order and leaves out the stages whose iterations do not exist.
//! So the last iterations overlap as they did in the kernel, which a classic epilogue gives up. In
//! return, a loop that ends before the last prologue needs copies of its own.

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
    // Block `k` finishes `k + 1` iterations. The kernel leaves as many as the last prologue.
    let role = |index| if index == 1 { BlockRole::Once } else { BlockRole::Rare };
    let mut drains: Vec<usize> = (1..stages).map(|index| out.add_block(role(index))).collect();
    drains.reverse();
    let done = out.add_block(BlockRole::Once);
    let kernel = super::fill_ramp(&mut out, schedule, &ramp, |started| {
        *drains.get(started - 1).or(drains.last()).unwrap_or(&done)
    });
    let mut ways_out = Vec::new();
    if drains.is_empty() {
        ways_out.push(Edge { from: kernel, shift: 0 });
    }
    for (index, &drain) in drains.iter().enumerate().rev() {
        let started = index as i64 + 1;
        let edges = [Edge { from: kernel, shift: 1 }, Edge { from: ramp[index], shift: 0 }];
        out.enter(drain, &edges[usize::from(started < stages - 1)..]);
        out.run(
            drain,
            (started..started + stages - 1).flat_map(|time| pass(schedule, time, started)),
        );
        out.jump(drain, done);
        ways_out.push(Edge { from: drain, shift: started - 1 });
    }
    out.enter(done, &ways_out);
    let last = out.add_plain_loop(done);
    out.finish(last)
}
