//! Gives a loop the shape that the pipeliner takes: one block, which ends in a comparison and a branch.
//!
//! That alone makes a loop slower, so it is only kept for those that are then pipelined.

use rustc_hash::FxHashMap;

use super::arms::join_arms;
use super::cost::Handicap;
use super::{Reason, Request, given};
use crate::machine::View;
use crate::mir::{BlockId, MachineFunction};

/// A loop that the CPU counts has no subtraction and no branch.
const COUNT_CYCLES: f64 = 2.0;
/// One of ours also refills the pipeline on each trip.
const REFILL_CYCLES: f64 = 2.0;

/// A function in which some loops have been given that shape.
pub(super) struct Simplified {
    pub function: MachineFunction,
    /// For the instructions in their new positions.
    pub request: Request,
    /// By header, the loops that have changed, and those that could not.
    pub loops: FxHashMap<BlockId, Result<Handicap, Reason>>,
}

/// `None` if each of these innermost loops has that shape already.
pub(super) fn simplify(view: &View, headers: &[BlockId], request: &Request) -> Option<Simplified> {
    let control = view.subtarget.target.loop_control()?;
    let is_one_block = |header: BlockId| view.cfg.predecessors[header].contains(&header);
    let is_counted = |header| control.is_counted_by_hardware(view.function.instrs(header));
    let mut wanted =
        headers.iter().filter(|&&each| !is_one_block(each) || is_counted(each)).peekable();
    wanted.peek()?;
    let (mut function, mut new_request) = (view.function.clone(), request.clone());
    let mut simplify = |header: BlockId| {
        let mut handicap = Handicap::default();
        if !is_one_block(header) {
            if given::exists(view.function, header, request) {
                return Err(Reason::Shape);
            }
            let memory = |place, instr: &_| request.memory_of(place, instr);
            let joined = join_arms(view, &mut function, header, &request.excluded, memory)?;
            new_request.apart.retain(|place, _| place.0 != header);
            new_request.memory.extend((0..).map(|index| (header, index)).zip(joined.memory));
            (handicap.input, handicap.has_branches) = (-joined.extra_cycles, true);
        }
        if control.is_counted_by_hardware(function.instrs(header)) {
            control.count_in_software(&mut function, header).ok_or(Reason::Vector)?;
            handicap.input -= COUNT_CYCLES;
            handicap.plan = REFILL_CYCLES;
        }
        Ok(handicap)
    };
    let loops = wanted.map(|&header| (header, simplify(header))).collect();
    Some(Simplified { function, request: new_request, loops })
}
