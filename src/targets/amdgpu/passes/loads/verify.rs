//! Checks a move against the function's own edges and instructions, without its trace's conclusions.
//!
//! It walks every path from the new place to the old one. Each must arrive, unless the load's own branch
//! says that it will not, and none may hold an instruction that could change the bytes or the lanes. That
//! each register is defined where it is read is left to the check of SSA form.

use rustc_hash::FxHashSet;

use super::plan::Move;
use super::trace::Trace;
use crate::analysis::aliasing::{Published, are_apart};
use crate::machine::{LaneEffect, Role, Traits, View};
use crate::mir::verify::Fault;
use crate::mir::{Instr, Place, name};

pub(super) fn check(view: &View, trace: &Trace, each: &Move) -> Result<(), Fault> {
    let batch = &trace.batches[each.candidate.batch];
    let loads: Vec<&Instr> = batch.loads.iter().map(|&it| trace.points[it].instr).collect();
    let old = trace.points[batch.loads[batch.loads.len() - 1]].place;
    let fault = |what| Fault::at(view.function, loads[0], what);
    let is_guarded = each.candidate.guard.is_some();
    let exit = each.candidate.entry.map(|entry| entry.latch);
    // Under a guard within one trip, what must be reached is the branch that leads to the load.
    let goal = match (is_guarded && exit.is_none(), &view.cfg.predecessors[old.block][..]) {
        (true, &[head]) => Place { block: head, index: view.function.instrs(head).len() },
        (true, _) => return Err(fault("its guard is not the only way to it")),
        (false, _) => old,
    };
    let mut passed = between(view, each.site.place, goal, exit)
        .ok_or_else(|| fault("it would be made where it was not"))?;
    if goal != old {
        passed.extend(&view.function.instrs(old.block)[..old.index]);
    }
    let has_fence = passed.iter().any(|instr| view.has_trait(instr, Traits::FENCE));
    let published = has_fence.then(|| Published::new(view));
    for load in loads {
        let is_safe = passed.iter().all(|other| leaves_alone(view, load, other))
            && published.as_ref().is_none_or(|all| all.spares(view, load));
        if !is_safe {
            return Err(Fault::at(view.function, load, "it would pass what may change its bytes"));
        }
    }
    Ok(())
}

/// All that lies on the paths from one place to another. `None` if a path ends elsewhere, or has a cycle.
/// From the `latch`, only the edge back to its loop's header is taken.
fn between<'a>(
    view: &View<'a>,
    from: Place,
    to: Place,
    latch: Option<crate::mir::BlockId>,
) -> Option<Vec<&'a Instr>> {
    let mut passed = Vec::new();
    let mut seen = FxHashSet::default();
    let mut pending = vec![(from, latch)];
    while let Some((Place { block, index }, latch)) = pending.pop() {
        let instrs = view.function.instrs(block);
        if block == to.block && latch.is_none() {
            passed.extend(instrs.get(index..to.index)?);
            continue;
        }
        passed.extend(&instrs[index..]);
        let is_latch = latch == Some(block);
        let edges = view.cfg.successors[block].iter().map(|edge| edge.0);
        let mut next =
            edges.filter(|&it| !is_latch || view.cfg.is_retreating(block, it)).peekable();
        next.peek()?;
        for successor in next {
            if !is_latch && view.cfg.is_retreating(block, successor) {
                return None;
            }
            let latch = latch.filter(|_| !is_latch);
            if seen.insert((successor, latch)) {
                pending.push((Place { block: successor, index: 0 }, latch));
            }
        }
    }
    Some(passed)
}

fn leaves_alone(view: &View, load: &Instr, other: &Instr) -> bool {
    let is_branch = matches!(
        view.lane_effect(other),
        Some(
            LaneEffect::Split
                | LaneEffect::Switch(_)
                | LaneEffect::Rejoin(_)
                | LaneEffect::Repeat(_)
        )
    );
    if is_branch || other.is_debug() || other.opcode == name!("SI_IF_BREAK") {
        return true;
    }
    if other.opcode == name!("INLINEASM") {
        return view.is_arithmetic_assembly(other);
    }
    let is_known = view.info(other).is_some() && !view.writes(other, Role::Lanes);
    let is_inert = view.has_trait(other, Traits::FENCE | Traits::BRANCH);
    let is_plain = !view.has_trait(other, Traits::SIDE_EFFECTS | Traits::CALL)
        && (!view.has_trait(other, Traits::LOAD) || other.plain_access().is_some())
        && (!view.has_trait(other, Traits::STORE) || are_apart(view.subtarget, load, other));
    is_known && (is_inert || is_plain)
}
