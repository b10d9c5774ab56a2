//! Waits for a load before a branch, where each arm would otherwise wait for it again.
//!
//! After an arm that may have been skipped, LLVM must wait once more. Where stores count among the
//! loads, that second wait is also one for the arm's store.

use super::trace::{Batch, Trace, Way};
use super::unit;
use crate::machine::{Traits, Unit, View};
use crate::mir::{Instr, MachineFunction, Operand, Place, name};
use crate::passes::{Failure, Pass, Run, require};

/// The operand of `S_WAITCNT` up to gfx9 that waits for all vector accesses, and for nothing else.
const ALL_VECTOR_ACCESSES: i64 = 0x0f70;

pub(in crate::targets::amdgpu::passes) struct ShareWaits;

impl Pass for ShareWaits {
    fn name(&self) -> &'static str {
        "shared-waits"
    }

    fn run(&self, view: &View, run: &mut Run) -> Result<Option<MachineFunction>, Failure> {
        let chip = view.subtarget.target.lanes().map(|lanes| lanes.chip());
        let Some(chip) = chip.filter(|chip| chip.counts_stores && !view.is_for_size()) else {
            run.refuse("this CPU counts stores apart from loads, or the function is to be small");
            return Ok(None);
        };
        let arms = view.function.blocks().filter(|&id| view.cfg.predecessors[id].len() == 1);
        if !arms.flat_map(|id| view.function.instrs(id)).any(|instr| is_far_store(view, instr)) {
            return Ok(None);
        }
        let mut waits = Vec::new();
        for trace in Trace::all(view, chip) {
            let mut far = trace.batches.iter().filter(|it| it.unit == Unit::Memory).peekable();
            while let Some(batch) = far.next() {
                let next_load = far.peek().map_or(usize::MAX, |next| next.loads[0]);
                match place_for_wait(view, &trace, batch, next_load) {
                    Ok(place) => waits.push(place),
                    Err(why) => {
                        run.refuse_at(view.function, trace.points[batch.loads[0]].place, why)
                    }
                }
            }
        }
        if waits.is_empty() {
            return Ok(None);
        }
        run.count(waits.len());
        // LLVM drops a soft wait if it finds nothing in flight.
        let wait = Instr::new(name!("S_WAITCNT_soft"), [Operand::Imm(ALL_VECTOR_ACCESSES)]);
        let mut function = view.function.clone();
        function.insert_all(waits.into_iter().map(|place| (place, wait.clone())).collect());
        Ok(Some(function))
    }
}

fn is_far_store(view: &View, instr: &Instr) -> bool {
    view.has_trait(instr, Traits::STORE) && unit(view, instr) == Some(Unit::Memory)
}

fn place_for_wait(
    view: &View,
    trace: &Trace,
    batch: &Batch,
    next_load: usize,
) -> Result<Place, &'static str> {
    const NO_ARM: &str = "its first reader is in no arm that stores";
    let &first = batch.readers.first().ok_or(NO_ARM)?;
    let arm = trace.points[first].place.block;
    let mut rest_of_arm = trace.points[first..].iter().take_while(|it| it.place.block == arm);
    require(
        matches!(trace.points[first].way, Way::Arm(_))
            && rest_of_arm.any(|point| is_far_store(view, point.instr)),
        NO_ARM,
    )?;
    let mut readers = batch.readers.iter().map(|&reader| trace.points[reader].place.block);
    require(readers.any(|block| !view.cfg.dominates(arm, block)), "only one arm reads it")?;
    let site = trace.sites.iter().rfind(|site| site.point < first).ok_or(NO_ARM)?;
    let is_last = batch.loads.iter().all(|&load| load < site.point) && next_load >= site.point;
    require(is_last, "the wait would also be one for a later load")?;
    Ok(site.place)
}
