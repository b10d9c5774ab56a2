//! Issues loads sooner than their own block can: above branches and barriers, and in the trip before.
//!
//! | Step | |
//! | --- | --- |
//! | Which blocks run one after another, and which of their loads share a wait? | [`trace`] |
//! | Where could such a batch go? | [`candidates`] |
//! | Where does it save the most time, within the registers? | [`plan`], by the [`timeline`] |
//! | Is that safe? | [`verify`], which asks again |
//! | What is the code? | [`edit`] |
//!
//! # Why the function does the same
//!
//! **The same lanes read the same addresses.** A load only moves to a place from which its own block is
//! sure to be reached, with the same lanes active. If it was in the arm of a branch, or is for the next
//! trip of a loop, it gets a branch of its own on the same condition. What computes the address and the
//! condition is pure, and is computed again there.
//!
//! **They read the same bytes.** A load passes only stores that are known to be apart from it. It passes
//! a barrier only if no store that could reach a barrier may touch its bytes: see
//! [`Published`](crate::analysis::aliasing::Published).

mod candidates;
mod edit;
mod pipelining;
mod plan;
mod shared_waits;
mod timeline;
mod trace;
mod verify;

pub(super) use self::pipelining::PipelineLoops;
pub(super) use self::shared_waits::ShareWaits;

use self::candidates::{Candidate, Finder};
use self::trace::Trace;
use crate::machine::{Unit, View};
use crate::mir::{Instr, MachineFunction};
use crate::passes::{Failure, Pass, Run};

/// Moves loads up, past branches and barriers.
pub(super) struct EarlyLoads;

/// Pipelines a loop in two stages: the loads of the next trip, and the rest of this one.
pub(super) struct Prefetch;

impl Pass for EarlyLoads {
    fn name(&self) -> &'static str {
        "early-loads"
    }

    fn run(&self, view: &View, run: &mut Run) -> Result<Option<MachineFunction>, Failure> {
        let mut loads = view.function.all_instrs().filter(|instr| is_far_load(view, instr));
        if loads.nth(1).is_none() {
            return Ok(None);
        }
        move_loads(view, run, candidates::within_trip)
    }
}

impl Pass for Prefetch {
    fn name(&self) -> &'static str {
        "loop-prefetch"
    }

    fn run(&self, view: &View, run: &mut Run) -> Result<Option<MachineFunction>, Failure> {
        let looping = view.function.blocks().filter(|&id| view.loops.innermost[id].is_some());
        if !looping.flat_map(|id| view.function.instrs(id)).any(|each| is_far_load(view, each)) {
            return Ok(None);
        }
        move_loads(view, run, candidates::across_trips)
    }
}

fn move_loads(
    view: &View,
    run: &mut Run,
    find: fn(&Finder, &Trace, usize) -> Result<Candidate, &'static str>,
) -> Result<Option<MachineFunction>, Failure> {
    let Some(lanes) = view.subtarget.target.lanes().filter(|it| it.is_entry(view.function)) else {
        run.refuse("the function is no kernel");
        return Ok(None);
    };
    if view.has_whole_wave_code() || view.is_for_size() {
        run.refuse("the function has a whole-wave operation, or is to be small");
        return Ok(None);
    }
    let traces = Trace::all(view, lanes.chip());
    let finder = Finder::new(view);
    let mut candidates = Vec::new();
    for trace in &traces {
        let mut own = Vec::new();
        for (number, batch) in trace.batches.iter().enumerate() {
            if batch.unit != Unit::Memory || own.len() == plan::MAX_CANDIDATES {
                continue;
            }
            match find(&finder, trace, number) {
                Ok(candidate) => own.push(candidate),
                Err(why) => run.refuse_at(view.function, trace.points[batch.loads[0]].place, why),
            }
        }
        candidates.push(own);
    }
    if candidates.iter().all(Vec::is_empty) {
        return Ok(None);
    }
    let Some(plan) = plan::best(view, lanes, &run.book.library.weights, &traces, &candidates)
    else {
        run.refuse("no move that fits the registers saves much time");
        return Ok(None);
    };
    for (trace, moves) in traces.iter().zip(&plan) {
        for each in moves {
            verify::check(view, trace, each)?;
            run.count(trace.batches[each.candidate.batch].loads.len());
        }
    }
    Ok(Some(edit::apply(view, &traces, &plan)))
}

fn unit(view: &View, instr: &Instr) -> Option<Unit> {
    Some(view.info(instr)?.issue?.unit)
}

/// Whether it brings a value from the device's memory.
fn is_far_load(view: &View, instr: &Instr) -> bool {
    unit(view, instr) == Some(Unit::Memory) && instr.defs().next().is_some()
}
