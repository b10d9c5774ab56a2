//! Computes cheap values again where they are read, if that may win a wave or avoid a spill.
//!
//! LLVM moves such values out of loops with little regard for registers, and does so after the
//! optimizer's pass too. So this is a pass of its own, for the last place where code is in SSA form.

use itertools::Itertools;
use rustc_hash::{FxHashMap, FxHashSet};

use super::measure::{count, is_crowded, measure};
use crate::cost::{Occupied, RegisterFile, Tariff};
use crate::lang::rules::Rulebook;
use crate::machine::{LaneEffect, Role, Traits, View, verify};
use crate::mir::verify::ssa;
use crate::mir::{
    BlockId, Instr, InstrFlags, MachineFunction, Operand, Reg, RegFlags, RegOperand, VReg,
};
use crate::report::{FunctionReport, Outcome};
use crate::support::index::IndexVec;

/// The share of a function's cycles that recomputing may add.
const MAX_SLOWDOWN: f64 = 0.01;

/// A value that could be computed at each of its readers.
struct Cheap<'a> {
    instr: &'a Instr,
    /// The cycles that this would add to one call.
    added: f64,
}

/// The values to recompute, with their instructions.
type Plan<'a> = FxHashMap<VReg, &'a Instr>;

pub(crate) fn run(function: &mut MachineFunction, book: &Rulebook) -> FunctionReport {
    let view = View::new(function, &book.subtarget);
    let mut report = FunctionReport::new(function.name(), count(&view));
    measure(&view, book, &mut report, 0);
    let plan = choose(&view, book, report.cycles.map_or(0.0, |cycles| cycles[0]));
    let Some(plan) = plan.filter(|_| ssa(function, &view.cfg).is_ok()) else {
        return FunctionReport { is_crowded: is_crowded(&view), ..report };
    };
    let result = recompute(&view, &plan);
    let view = View::new(&result, &book.subtarget);
    if let Err(fault) = verify::result(&view, |_, _| false) {
        report
            .warnings
            .push(format!("its result failed our checks, so it is left as it is: {fault}"));
        return FunctionReport { outcome: Outcome::FellBack(fault.to_string()), ..report };
    }
    report.instructions[1] = count(&view);
    measure(&view, book, &mut report, 1);
    report.is_crowded = is_crowded(&view);
    *function = result;
    FunctionReport { outcome: Outcome::Improved, ..report }
}

fn choose<'a>(view: &'a View<'a>, book: &Rulebook, cycles: f64) -> Option<Plan<'a>> {
    let widens = |instr| view.subtarget.lane_effect(instr, false) == Some(LaneEffect::WidenInputs);
    let is_wanted = !view.is_for_size() && view.function.attribute("optnone").is_none();
    let file = RegisterFile::all(view).next();
    let file = file.filter(|_| {
        is_wanted && !view.loops.irreducible && !view.function.all_instrs().any(widens)
    })?;
    let Occupied { mut liveness, registers } = file.occupied();
    let counts = liveness.counts();
    let point = counts.iter().position_max()?;
    let crowded = liveness.block_at(point)?;
    let mut live = FxHashSet::default();
    liveness.visit(|register, points, _| {
        live.extend(points.contains(&point).then_some(registers[register]))
    });

    // The values that keep the same registers alive in their place stand or fall together.
    let all = cheap_values(view, book, (crowded, &live));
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
    (freed > 0 && file.budget(least) < most).then_some(chosen)
}

/// Those of the `live` values that only pass through the `crowded` block. Code put into that block
/// would disturb its schedule, and hide which of its accesses share a base.
fn cheap_values<'a>(
    view: &'a View<'a>,
    book: &Rulebook,
    (crowded, live): (BlockId, &FxHashSet<VReg>),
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
            && block != crowded
            && live.contains(&vreg)
            && is_cheap(view, book, instr)
        {
            all.insert(vreg, Cheap { instr, added: -frequencies[block] });
            homes[vreg] = Some(block);
        }
    }
    let mut last_reader = IndexVec::filled(None, function.registers.len());
    for (block, instr) in code().filter(|(_, instr)| !instr.is_debug()) {
        // An `undef` operand would be left without its register.
        for vreg in instr
            .regs()
            .filter(|each| !each.is_def() && !each.is_read())
            .filter_map(RegOperand::vreg)
        {
            all.remove(&vreg);
        }
        for (vreg, home) in instr.uses().filter_map(|vreg| Some((vreg, homes[vreg]?))).unique() {
            // A uniform source may change on later trips of a loop that some lanes have left.
            let leaves_loop = view.loops.around(home).any(|id| !view.loops.contains(id, block));
            if leaves_loop || block == crowded || !reads_active_lanes(view, book, instr) {
                all.remove(&vreg);
            }
            if last_reader[vreg].replace(block) != Some(block) {
                all.entry(vreg).and_modify(|cheap| cheap.added += frequencies[block]);
            }
        }
    }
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
    }) && !instr.flags.contains(InstrFlags::BUNDLED)
}

/// The function with each chosen value computed just before its readers, and nowhere else.
fn recompute(view: &View, chosen: &Plan) -> MachineFunction {
    let (input, mut function) = (view.function, view.function.clone());
    let mut longer: FxHashSet<VReg> = chosen.values().flat_map(|instr| instr.uses()).collect();
    for block in input.blocks() {
        let mut code = Vec::with_capacity(input.instrs(block).len());
        let mut made: FxHashMap<VReg, VReg> = FxHashMap::default();
        for instr in input
            .instrs(block)
            .iter()
            .filter(|instr| !instr.defs().any(|vreg| chosen.contains_key(&vreg)))
        {
            for vreg in instr.uses().filter(|_| !instr.is_debug()) {
                let (Some(original), Some(class)) =
                    (chosen.get(&vreg), input.registers[vreg].class)
                else {
                    continue;
                };
                made.entry(vreg).or_insert_with(|| {
                    let new = function.add_register(class);
                    let sources = original.operands[1..].iter().cloned();
                    code.push(
                        Instr::new(original.opcode, [Operand::def(new)].into_iter().chain(sources))
                            .beside(instr),
                    );
                    longer.insert(new);
                    new
                });
            }
            let mut reader = instr.clone();
            for operand in reader.regs_mut() {
                if let Some(vreg) = operand.vreg().filter(|vreg| chosen.contains_key(vreg)) {
                    // Only a debug instruction can name a value that has not been made.
                    let gone = RegOperand::new(Reg::None, operand.flags);
                    *operand = made
                        .get(&vreg)
                        .map_or(gone, |&new| RegOperand { reg: new.into(), ..*operand });
                }
            }
            code.push(reader);
            if view.writes(instr, Role::Lanes) {
                made.clear();
            }
        }
        for instr in &mut code {
            instr.clear_flags(RegFlags::KILLED, |operand| {
                operand.vreg().is_some_and(|vreg| longer.contains(&vreg))
            });
        }
        function.blocks[block].instrs = code;
    }
    function
}
