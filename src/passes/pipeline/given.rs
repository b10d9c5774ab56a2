//! Schedules that come with the input, as annotations or from the caller.

use itertools::Itertools;

use super::Request;
use crate::mir::{BlockId, MachineFunction};
use crate::schedule::loops::annotation::{PREFIX, annotation};
use crate::schedule::loops::body::Body;
use crate::schedule::loops::graph::DependenceGraph;
use crate::schedule::loops::schedule::{MAX_STAGES, Schedule};
use crate::schedule::loops::validate::{Violation, validate};
use crate::support::error::Error;

pub(super) fn exists(function: &MachineFunction, block: BlockId, request: &Request) -> bool {
    let mut instrs = function.instrs(block).iter().enumerate();
    instrs.any(|(index, instr)| {
        annotation(instr).is_some() || request.places.contains_key(&(block, index))
    })
}

/// A member's stage and cycle. The caller's word comes before the annotation's.
fn place(body: &Body, member: usize, request: &Request) -> Option<(u32, i32)> {
    let index = body.members[member].index;
    if let Some(&place) = request.places.get(&(body.block, index)) {
        return Some(place);
    }
    let note = annotation(&body.context.view.function.instrs(body.block)[index])?;
    let (stage, cycle) = note.strip_suffix('>')?.split_once("_Cycle-")?;
    stage.parse().ok().zip(cycle.parse().ok())
}

/// The schedule, once it is known to keep every dependence in order.
pub(super) fn read(
    body: &Body,
    graph: &DependenceGraph,
    request: &Request,
) -> Result<Schedule, Error> {
    let function = body.context.view.function;
    let show = |member: usize| format!("`{}`", function.display(&body.members[member].instr));
    let error = |member: usize, message: &str| {
        let instr = &function.instrs(body.block)[body.members[member].index];
        function.error_at(instr, format_args!("the schedule is not valid: {message}"))
    };
    let mut places = Vec::new();
    for members in &body.operations {
        let mut own = Vec::new();
        for &member in members {
            let Some((stage, cycle)) = place(body, member, request) else {
                let hint = format!("add `{PREFIX}N_Cycle-M>`");
                return Err(error(member, "this has no stage and cycle").with_hint(hint));
            };
            own.push((i64::from(stage), i64::from(cycle)));
        }
        if !own.iter().map(|&(stage, _)| stage).all_equal() {
            return Err(error(members[0], "the flags of this are read in another stage"));
        }
        places.push(own[0]);
    }
    let schedule = Schedule::new(None, places);
    let show = |operation: usize| show(body.operations[operation][0]);
    validate(graph, &schedule).map_err(|violation| {
        let (late, message) = match violation {
            Violation::Stage(late) => {
                (late, format!("this is not in one of the first {MAX_STAGES} stages"))
            }
            Violation::Order(first, second, 0) | Violation::Latency(first, second) => {
                (second, format!("this runs before {}, which it must follow", show(first)))
            }
            Violation::Order(first, second, distance) => {
                let first = format!("{} of {distance} iteration(s) earlier", show(first));
                (second, format!("this runs before {first}, which it must follow"))
            }
            Violation::Control(late) => {
                (late, "the exit test runs in stage 0, and needs the result of this".into())
            }
            Violation::Resource(late) => (late, "no unit is free for this".into()),
        };
        error(body.operations[late][0], &message)
    })?;
    Ok(schedule)
}
