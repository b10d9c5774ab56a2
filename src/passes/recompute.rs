//! Computes cheap values again where they are read, if that may win a wave or avoid a spill.
//!
//! LLVM moves such values out of loops with little regard for registers, and does so after the
//! optimizer's pass too. So this is a pass of its own, for the last place where code is in SSA form.

use itertools::Itertools;
use rustc_hash::{FxHashMap, FxHashSet};

use super::measure::{count, measure};
use crate::cost::{Occupied, RegisterFile, Tariff};
use crate::index::IndexVec;
use crate::lang::rules::Rulebook;
use crate::machine::{LaneEffect, Role, Traits, View, verify};
use crate::mir::verify::ssa;
use crate::mir::{
    BlockId, Instr, InstrFlags, MachineFunction, Reg, RegFlags, RegOperand, VReg, name,
};
use crate::report::{FunctionReport, Outcome};

/// The share of a function's cycles that recomputing may add.
const MAX_SLOWDOWN: f64 = 0.01;
/// Scheduling and allocation move the final count by more than fewer registers would.
const LEAST_FREED: i32 = 8;

/// A value that could be computed at each of its readers.
struct Cheap<'a> {
    instr: &'a Instr,
    /// The cycles that this would add to one call.
    added: f64,
}

pub(crate) fn run(function: &mut MachineFunction, book: &Rulebook) -> FunctionReport {
    let view = View::new(function, &book.subtarget);
    let mut report = FunctionReport::new(function.name(), count(&view));
    measure(&view, book, &mut report, 0);
    let chosen = choose(&view, book, report.cycles.map_or(0.0, |cycles| cycles[0]));
    if chosen.is_empty() || ssa(function, &view.cfg).is_err() {
        return report;
    }
    let result = recompute(function, &chosen);
    let view = View::new(&result, &book.subtarget);
    if let Err(fault) = verify::result(&view, |_, _| false) {
        report
            .warnings
            .push(format!("its result failed our checks, so it is left as it is: {fault}"));
        return FunctionReport { outcome: Outcome::FellBack(fault.to_string()), ..report };
    }
    report.instructions[1] = count(&view);
    measure(&view, book, &mut report, 1);
    *function = result;
    FunctionReport { outcome: Outcome::Improved, ..report }
}

/// The values to recompute, with their instructions.
fn choose<'a>(view: &'a View<'a>, book: &Rulebook, cycles: f64) -> FxHashMap<VReg, &'a Instr> {
    let widens = |instr| view.subtarget.lane_effect(instr, false) == Some(LaneEffect::WidenInputs);
    let is_wanted = !view.is_for_size() && view.function.attribute("optnone").is_none();
    let file = RegisterFile::all(view).next();
    let Some(file) = file.filter(|_| {
        is_wanted && !view.loops.irreducible && !view.function.all_instrs().any(widens)
    }) else {
        return FxHashMap::default();
    };
    let Occupied { mut liveness, registers } = file.occupied();
    let counts = liveness.counts();
    let point = counts.iter().position_max().unwrap_or(0);
    let mut live = FxHashSet::default();
    liveness.visit(|register, points, _| {
        live.extend(points.contains(&point).then_some(registers[register]))
    });

    // The values that keep the same registers alive in their place stand or fall together.
    let all = cheap_values(view, book, &live);
    let revived = |cheap: &Cheap| {
        let sources = cheap.instr.uses().filter(|source| !live.contains(source));
        sources.sorted().dedup().collect_vec()
    };
    let groups =
        all.iter().sorted_by_key(|(vreg, _)| **vreg).into_group_map_by(|(_, cheap)| revived(cheap));
    let mut offers = Vec::new();
    for (sources, members) in groups.into_iter().sorted_by(|a, b| a.0.cmp(&b.0)) {
        let revived: i32 =
            sources.iter().map(|&source| i32::from(file.words(view.shape(source)).0)).sum();
        match revived {
            0 => offers.extend(members.into_iter().map(|member| (1, vec![member]))),
            _ => offers.push((members.len() as i32 - revived, members)),
        }
    }
    let added =
        |members: &[(&VReg, &Cheap)]| members.iter().map(|(_, cheap)| cheap.added).sum::<f64>();
    offers.retain(|(freed, _)| *freed > 0);
    offers
        .sort_by(|a, b| (added(&a.1) / f64::from(a.0)).total_cmp(&(added(&b.1) / f64::from(b.0))));

    let (mut chosen, mut kept) = (FxHashMap::default(), FxHashSet::default());
    let (mut freed, mut allowance) = (0, cycles * MAX_SLOWDOWN);
    for (gain, members) in offers {
        let is_independent = |(vreg, cheap): &(&VReg, &Cheap)| {
            !kept.contains(*vreg) && cheap.instr.uses().all(|source| !chosen.contains_key(&source))
        };
        let reads_member = |(_, cheap): &(&VReg, &Cheap)| {
            cheap.instr.uses().any(|source| members.iter().any(|member| *member.0 == source))
        };
        if added(&members) <= allowance
            && members.iter().all(is_independent)
            && !members.iter().any(reads_member)
        {
            (freed, allowance) = (freed + gain, allowance - added(&members));
            kept.extend(members.iter().flat_map(|(_, cheap)| cheap.instr.uses()));
            chosen.extend(members.iter().map(|&(&vreg, cheap)| (vreg, cheap.instr)));
        }
    }
    // The final count is known only roughly, so a step anywhere in its range is worth the try.
    let (least, most) =
        (RegisterFile::likely(counts[point] - freed)[0], RegisterFile::likely(counts[point])[1]);
    if freed >= LEAST_FREED && file.budget(least) < most { chosen } else { FxHashMap::default() }
}

/// Those of the `live` values that are computed before a loop, and read in it.
fn cheap_values<'a>(
    view: &'a View<'a>,
    book: &Rulebook,
    live: &FxHashSet<VReg>,
) -> FxHashMap<VReg, Cheap<'a>> {
    let (function, frequencies) =
        (view.function, Tariff::new(view, &book.library.weights).frequencies);
    let code = || {
        function
            .blocks()
            .flat_map(|block| function.instrs(block).iter().map(move |instr| (block, instr)))
    };
    let mut homes: IndexVec<VReg, Option<BlockId>> =
        IndexVec::filled(None, function.registers.len());
    let mut all = FxHashMap::default();
    for (block, instr) in code() {
        if let Ok(vreg) = instr.defs().exactly_one()
            && live.contains(&vreg)
            && is_cheap(view, book, instr)
        {
            all.insert(vreg, Cheap { instr, added: -frequencies[block] });
            homes[vreg] = Some(block);
        }
    }
    let mut enters_loop = FxHashSet::default();
    for (block, instr) in code().filter(|(_, instr)| !instr.is_debug()) {
        for (vreg, home) in instr.uses().filter_map(|vreg| Some((vreg, homes[vreg]?))).unique() {
            // A uniform source may change on later trips of a loop that some lanes have left.
            let leaves_loop = view.loops.around(home).any(|id| !view.loops.contains(id, block));
            if leaves_loop || !reads_active_lanes(view, book, instr) {
                all.remove(&vreg);
            }
            all.entry(vreg).and_modify(|cheap| cheap.added += frequencies[block]);
            enters_loop.extend(
                (view.loops.innermost[home] != view.loops.innermost[block]).then_some(vreg),
            );
        }
    }
    all.retain(|vreg, _| enters_loop.contains(vreg));
    all
}

/// Whether it takes one slot, and each lane's result depends only on that lane's operands.
fn is_cheap(view: &View, book: &Rulebook, instr: &Instr) -> bool {
    let only_names_lanes = |(register, operand): (_, &RegOperand)| {
        view.subtarget.role(register) == Some(Role::Lanes)
            && operand.is_implicit()
            && !operand.is_def()
    };
    view.info(instr).is_some_and(|info| {
        info.issue.is_some_and(|issue| issue.is_vector && issue.slots == 1.0)
            && !info.traits.intersects(Traits::EFFECTS | Traits::CONVERGENT | Traits::FP_EXCEPTION)
            && info.operands.iter().all(|operand| operand.tied_to.is_none())
            && book.has_definition(info)
    }) && instr.physical_regs().all(only_names_lanes)
        && instr.defs().all(|vreg| !view.is_uniform(vreg))
        // LLVM makes a constant again by itself.
        && instr.uses().next().is_some()
        && !instr.fixed
        && !instr.flags.contains(InstrFlags::BUNDLED)
}

/// Whether it is known to read only the lanes that are active where it stands.
fn reads_active_lanes(view: &View, book: &Rulebook, instr: &Instr) -> bool {
    let is_access = |traits: Traits| traits.intersects(Traits::LOAD | Traits::STORE);
    view.info(instr).is_some_and(|info| {
        !info
            .traits
            .intersects(Traits::CONVERGENT | Traits::TERMINATOR | Traits::CALL | Traits::VARIADIC)
            && view.subtarget.has_role(&info.implicit_uses, Role::Lanes)
            && (book.has_definition(info) || is_access(info.traits))
    }) && instr.opcode != name!("COPY")
        && !instr.flags.contains(InstrFlags::BUNDLED)
}

/// The function with each chosen value computed just before each of its readers, and nowhere else.
fn recompute(input: &MachineFunction, chosen: &FxHashMap<VReg, &Instr>) -> MachineFunction {
    let mut function = input.clone();
    let sources: FxHashSet<VReg> = chosen.values().flat_map(|instr| instr.uses()).collect();
    for block in input.blocks() {
        let mut code = Vec::with_capacity(input.instrs(block).len());
        for instr in input.instrs(block) {
            if instr.defs().any(|vreg| chosen.contains_key(&vreg)) {
                continue;
            }
            let mut reader = instr.clone();
            for vreg in instr
                .uses()
                .chain(instr.regs().filter_map(RegOperand::vreg))
                .filter(|vreg| chosen.contains_key(vreg))
                .unique()
            {
                let class = input.registers[vreg].class.filter(|_| !instr.is_debug());
                let new = class.map_or(Reg::None, |class| function.add_register(class).into());
                let mut copy =
                    Instr::new(chosen[&vreg].opcode, chosen[&vreg].operands.iter().cloned());
                let named = copy
                    .regs_mut()
                    .chain(reader.regs_mut())
                    .filter(|each| each.vreg() == Some(vreg));
                named.for_each(|operand| operand.reg = new);
                code.extend(class.map(|_| copy.beside(instr)));
            }
            code.push(reader);
        }
        let operands = code.iter_mut().flat_map(Instr::regs_mut);
        let longer =
            operands.filter(|operand| operand.vreg().is_some_and(|vreg| sources.contains(&vreg)));
        longer.for_each(|operand| operand.flags -= RegFlags::KILLED);
        function.blocks[block].instrs = code;
    }
    function
}
