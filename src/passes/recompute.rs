//! Computes cheap values again where they are read, if that may win a wave or avoid a spill.
//!
//! LLVM moves such values out of loops with little regard for registers, and does so after the
//! rules have run too. So this pass comes at the last place where code is in SSA form.

use itertools::Itertools;
use rustc_hash::{FxHashMap, FxHashSet};

use super::measure::Figures;
use super::{Failure, Pass, Run, Stage, require};
use crate::analysis::{Copies, Occupied};
use crate::cost::RegisterFile;
use crate::lang::rules::Rulebook;
use crate::machine::{Role, Traits, View};
use crate::mir::{BlockId, Instr, InstrFlags, MachineFunction, Operand, Reg, RegOperand, VReg};

pub(crate) struct Recompute;

/// A value that could be computed at each of its readers.
#[derive(Clone, Copy)]
struct Cheap<'a> {
    vreg: VReg,
    instr: &'a Instr,
    home: BlockId,
    /// The cycles that this would add to one call.
    added: f64,
}

/// Values that keep the same registers alive in their place, and so stand or fall together.
struct Offer<'a> {
    values: Vec<Cheap<'a>>,
    /// How many fewer registers are then live.
    freed: i32,
}

/// The values to recompute, with their instructions.
type Plan<'a> = FxHashMap<VReg, &'a Instr>;

impl Pass for Recompute {
    fn name(&self) -> &'static str {
        "recomputing"
    }

    fn stage(&self) -> Stage {
        Stage::Hoisted
    }

    /// LLVM may yet move as many values out of the loops as are live now.
    fn is_promising(&self, view: &View, book: &Rulebook) -> bool {
        let weights = &book.library.weights;
        view.loops.loops.len() > 0
            && RegisterFile::all(view).next().is_some_and(|file| {
                !file.stays_within(weights.registers_within(file.budget(0)) / 2)
            })
    }

    fn run(&self, view: &View, run: &mut Run) -> Result<Option<MachineFunction>, Failure> {
        match choose(view, run.book) {
            Ok(plan) => {
                run.count(plan.len());
                Ok(Some(recompute(view, &plan)))
            }
            Err(reason) => {
                run.refuse(reason);
                Ok(None)
            }
        }
    }
}

impl Offer<'_> {
    fn added(&self) -> f64 {
        self.values.iter().map(|cheap| cheap.added).sum()
    }

    /// The cycles that it adds for each register that it frees.
    fn price(&self) -> f64 {
        self.added() / f64::from(self.freed)
    }

    fn sources(&self) -> impl Iterator<Item = VReg> {
        self.values.iter().flat_map(|cheap| cheap.instr.uses())
    }

    fn has(&self, vreg: VReg) -> bool {
        self.values.iter().any(|cheap| cheap.vreg == vreg)
    }
}

fn choose<'a>(view: &'a View<'a>, book: &Rulebook) -> Result<Plan<'a>, &'static str> {
    require(!view.is_for_size(), "the function is optimized for size")?;
    require(!view.loops.irreducible, "the function has an irreducible loop")?;
    require(!view.has_whole_wave_code(), "the function has a whole-wave or whole-quad operation")?;
    let file = RegisterFile::all(view).next().ok_or("the CPU runs no waves")?;
    let weights = &book.library.weights;
    let Occupied { mut liveness, registers, .. } = file.occupied(Copies::Joined);
    let counts = liveness.counts();
    let point = counts.iter().position_max().unwrap_or(0);
    let crowded = liveness.block_at(point).ok_or("no register is live")?;
    let mut live = FxHashSet::default();
    liveness.visit(|run| {
        if run.points.contains(&point) {
            live.insert(registers[run.register]);
        }
    });

    let mut allowance =
        Figures::of(view, book).cycles.unwrap_or(0.0) * f64::from(weights.recompute_share);
    let mut plan = Plan::default();
    let mut kept = FxHashSet::default();
    let mut freed = 0;
    for offer in offers(view, file, cheap_values(view, book, crowded, &live), &live) {
        let is_independent = !offer.values.iter().any(|cheap| kept.contains(&cheap.vreg))
            && !offer.sources().any(|source| plan.contains_key(&source) || offer.has(source));
        if is_independent && offer.added() <= allowance {
            freed += offer.freed;
            allowance -= offer.added();
            kept.extend(offer.sources());
            plan.extend(offer.values.iter().map(|cheap| (cheap.vreg, cheap.instr)));
        }
    }
    require(freed > 0, "no value that passes through the most crowded block is cheap enough")?;
    // The final count is known only roughly, so a step anywhere in its range is worth the try.
    let [least, _] = weights.likely_registers(counts[point] - freed);
    let [_, most] = weights.likely_registers(counts[point]);
    require(file.budget(least) < most, "the registers that it could free would win no wave")?;
    Ok(plan)
}

/// The cheapest first.
fn offers<'a>(
    view: &View,
    file: RegisterFile,
    values: Vec<Cheap<'a>>,
    live: &FxHashSet<VReg>,
) -> Vec<Offer<'a>> {
    let by_revived_sources = values.into_iter().into_group_map_by(|cheap| {
        cheap.instr.uses().filter(|source| !live.contains(source)).sorted().dedup().collect_vec()
    });
    let mut offers = Vec::new();
    for (sources, values) in by_revived_sources.into_iter().sorted_by(|a, b| a.0.cmp(&b.0)) {
        let revived: i32 =
            sources.iter().map(|&each| i32::from(file.footprint(view.shape(each)).words)).sum();
        if revived == 0 {
            offers.extend(values.into_iter().map(|cheap| Offer { values: vec![cheap], freed: 1 }));
        } else if values.len() as i32 > revived {
            offers.push(Offer { freed: values.len() as i32 - revived, values });
        }
    }
    offers.sort_by(|a, b| a.price().total_cmp(&b.price()));
    offers
}

/// Those of the `live` values that only pass through the `crowded` block. Code put into that block
/// would disturb its schedule, and hide which of its accesses share a base.
fn cheap_values<'a>(
    view: &'a View<'a>,
    book: &Rulebook,
    crowded: BlockId,
    live: &FxHashSet<VReg>,
) -> Vec<Cheap<'a>> {
    let frequencies = view.loops.frequencies(&view.cfg);
    let mut all = FxHashMap::default();
    for (place, instr) in view.function.code().filter(|(place, _)| place.block != crowded) {
        if let Ok(vreg) = instr.defs().exactly_one()
            && live.contains(&vreg)
            && is_cheap(view, book, instr)
        {
            let home = place.block;
            all.insert(vreg, Cheap { vreg, instr, home, added: -frequencies[home] });
        }
    }
    let mut counted = FxHashSet::default();
    for (place, instr) in view.function.code() {
        for operand in instr.regs().filter(|operand| !operand.is_def()) {
            let Some(cheap) = operand.vreg().and_then(|vreg| all.get_mut(&vreg)) else { continue };
            let vreg = cheap.vreg;
            if counted.insert((vreg, place.block)) {
                cheap.added += frequencies[place.block];
            }
            // A uniform source may change on later trips of a loop that some lanes have left.
            let leaves_loop =
                view.loops.around(cheap.home).any(|id| !view.loops.contains(id, place.block));
            // An `undef` operand would be left without its register.
            let is_plain_read = operand.is_read() && reads_active_lanes(view, book, instr);
            if leaves_loop || place.block == crowded || !is_plain_read {
                all.remove(&vreg);
            }
        }
    }
    all.into_values().sorted_by_key(|cheap| cheap.vreg).collect()
}

/// Whether it takes one slot, and each lane's result depends only on that lane's operands.
fn is_cheap(view: &View, book: &Rulebook, instr: &Instr) -> bool {
    let Some(info) = view.info(instr) else { return false };
    let only_reads_lanes = instr.physical_regs().all(|(register, operand)| {
        view.subtarget.role(register) == Some(Role::Lanes)
            && operand.is_implicit()
            && !operand.is_def()
    });
    info.issue.is_some_and(|issue| issue.is_vector && issue.slots == 1.0)
        && !info.traits.intersects(Traits::EFFECTS | Traits::CONVERGENT | Traits::FP_EXCEPTION)
        && info.operands.iter().all(|operand| operand.tied_to.is_none())
        && book.has_definition(info)
        && only_reads_lanes
        && instr.defs().all(|vreg| !view.is_uniform(vreg))
        // LLVM makes a constant again by itself.
        && instr.uses().next().is_some()
        && !instr.is_held()
}

/// Whether it is known to read only the lanes that are active where it stands.
fn reads_active_lanes(view: &View, book: &Rulebook, instr: &Instr) -> bool {
    let Some(info) = view.info(instr) else { return false };
    let doubtful = Traits::CONVERGENT | Traits::TERMINATOR | Traits::CALL | Traits::VARIADIC;
    !info.traits.intersects(doubtful)
        && view.subtarget.has_role(&info.implicit_uses, Role::Lanes)
        && (book.has_definition(info) || info.traits.intersects(Traits::LOAD | Traits::STORE))
        && !instr.flags.contains(InstrFlags::BUNDLED)
}

/// The function with each value of the plan computed just before its readers, and nowhere else.
fn recompute(view: &View, plan: &Plan) -> MachineFunction {
    let input = view.function;
    let mut function = input.clone();
    for block in input.blocks() {
        let mut code = Vec::with_capacity(input.instrs(block).len());
        let mut made: FxHashMap<VReg, VReg> = FxHashMap::default();
        for instr in input.instrs(block) {
            if instr.defs().any(|vreg| plan.contains_key(&vreg)) {
                continue;
            }
            let mut reader = instr.clone();
            for (index, operand) in instr.operands.iter().enumerate() {
                let Some(operand) = operand.as_reg() else { continue };
                let Some((&vreg, original)) =
                    operand.vreg().and_then(|vreg| plan.get_key_value(&vreg))
                else {
                    continue;
                };
                if !instr.is_debug() && !made.contains_key(&vreg) {
                    let new = function.add_register_like(vreg);
                    let operands = [Operand::def(new)].into_iter();
                    let operands = operands.chain(original.operands[1..].iter().cloned());
                    code.push(Instr::new(original.opcode, operands).beside(instr));
                    made.insert(vreg, new);
                }
                if let Some(&new) = made.get(&vreg) {
                    reader.operands[index] =
                        RegOperand { reg: Reg::Virtual(new), ..*operand }.into();
                }
            }
            code.push(reader);
            if view.writes(instr, Role::Lanes) {
                made.clear();
            }
        }
        function.blocks[block].instrs = code;
    }
    let sources: FxHashSet<VReg> = plan.values().flat_map(|instr| instr.uses()).collect();
    function.clear_kills(|vreg| sources.contains(&vreg) || vreg.index() >= input.registers.len());
    function.forget_in_debug(|vreg| plan.contains_key(&vreg));
    function
}
