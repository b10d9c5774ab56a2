//! Where a batch of loads could go, whatever it would gain there.

use std::cell::OnceCell;

use itertools::Itertools;

use super::trace::{Batch, Condition, Site, Trace, Way, is_ambient, open_places};
use crate::analysis::DefUse;
use crate::analysis::aliasing::{Published, are_apart};
use crate::machine::{Role, Traits, View};
use crate::mir::{BlockId, Instr, Operand, Place, VReg, name};
use crate::passes::require;

/// A load passes no more instructions with effects than this, which keeps the time linear.
const MAX_PASSED: usize = 512;

pub(super) struct Candidate {
    pub batch: usize,
    /// The branch that the loads need around them, and the chance that it is entered.
    pub guard: Option<(Condition, f64)>,
    /// Candidates with the same number here can share that branch.
    pub guard_number: Option<usize>,
    /// The points whose results must be there before the branch.
    pub needed: Vec<usize>,
    /// The first point before which it can go.
    pub earliest: usize,
    /// For loads of the next trip.
    pub entry: Option<Entry>,
}

/// Where the loads of a loop's first trip go.
#[derive(Clone, Copy)]
pub(super) struct Entry {
    pub place: Place,
    pub latch: BlockId,
    /// The first point after the header's PHIs.
    pub body: usize,
}

impl Candidate {
    /// The sites that are worth a try, the latest first.
    pub fn sites<'t>(&self, trace: &'t Trace) -> impl Iterator<Item = Site> + use<'t> {
        let batch = &trace.batches[self.batch];
        let end = if self.entry.is_some() { trace.points.len() + 1 } else { batch.window };
        let first = trace.sites.partition_point(|site| site.point < self.earliest);
        let last = trace.sites.partition_point(|site| site.point < end).max(first);
        let sites = &trace.sites[first..last];
        // Once this trip's values are dead, the next trip's can have their registers.
        let last_read = batch.readers.last().filter(|_| self.entry.is_some());
        let freed = last_read.and_then(|&read| sites.iter().find(|site| site.point > read));
        // Right after its condition's load, a guard would wait for that, which the timeline does not see.
        let soonest = sites.first().filter(|_| self.guard.is_none());
        let is_special = move |site: &Site| [freed, soonest].contains(&Some(site));
        sites.iter().rev().filter(move |&site| site.is_edge || is_special(site)).copied()
    }
}

pub(super) struct Finder<'a> {
    view: &'a View<'a>,
    published: OnceCell<Published<'a>>,
    def_use: OnceCell<DefUse<'a>>,
}

/// For loads that are to come sooner in the same run of their trace.
pub(super) fn within_trip(
    finder: &Finder,
    trace: &Trace,
    number: usize,
) -> Result<Candidate, &'static str> {
    let batch = &trace.batches[number];
    finder.can_move(trace, batch)?;
    let first = &trace.points[batch.loads[0]];
    let guard_number = match first.way {
        Way::Spine => None,
        Way::Arm(condition) if starts_block(trace, batch.window) => Some(condition),
        _ => return Err("it lies too deep in a branch"),
    };
    let guard = guard_number.map(|number| (trace.conditions[number], first.share));
    let mut needed = batch.loads.iter().flat_map(|&load| trace.inputs(load)).collect_vec();
    needed.extend(guard.iter().flat_map(|guard| trace.tested(guard.0)));
    let computed = earliest(trace, &needed);
    let passed = batch.loads.iter().map(|&load| finder.last_obstacle(trace, load, load));
    let passed = passed.max().flatten().map_or(0, |obstacle| obstacle + 1);
    let earliest = computed.max(passed);
    let candidate = Candidate { batch: number, guard, guard_number, needed, earliest, entry: None };
    require(
        candidate.sites(trace).next().is_some(),
        if passed > computed {
            "it must stay after a store, a barrier or another effect"
        } else {
            "its address or its condition is not known any sooner"
        },
    )?;
    Ok(candidate)
}

/// For loads that are to come in the trip before.
pub(super) fn across_trips(
    finder: &Finder,
    trace: &Trace,
    number: usize,
) -> Result<Candidate, &'static str> {
    let view = finder.view;
    let batch = &trace.batches[number];
    let entry = loop_entry(view, trace)?;
    finder.can_move(trace, batch)?;
    require(trace.points[batch.loads[0]].way == Way::Spine, "not every trip makes this load")?;
    let inputs = batch.loads.iter().flat_map(|&load| trace.inputs(load)).collect_vec();
    require(earliest(trace, &inputs) <= entry.body, "its address depends on another load")?;
    let end = trace.points.iter().rposition(|it| !view.has_trait(it.instr, Traits::TERMINATOR));
    let end = end.map_or(0, |last| last + 1);
    require(
        batch.loads.iter().all(|&load| finder.last_obstacle(trace, load, end).is_none()),
        "a store, a barrier or another effect in the loop may change what it reads",
    )?;
    let condition = finder.repeats(trace, entry).ok_or("the loop's test is not known ahead")?;
    let mut needed = trace.tested(condition);
    let carried = carried_inputs(trace, batch, entry.body);
    require(!carried.is_empty(), "every trip reads the same address, to see it change")?;
    for phi in carried {
        let next = trace.points[phi].instr.input_from(entry.latch).and_then(Operand::vreg);
        needed.extend(next.and_then(|vreg| trace.home(vreg)));
    }
    let candidate = Candidate {
        batch: number,
        guard: Some((condition, repeat_chance(view, trace, entry))),
        guard_number: Some(0),
        earliest: earliest(trace, &needed).max(entry.body),
        needed,
        entry: Some(entry),
    };
    require(candidate.sites(trace).next().is_some(), "the next trip's address is known too late")?;
    Ok(candidate)
}

/// The header's PHIs from which the batch's addresses are computed.
pub(super) fn carried_inputs(trace: &Trace, batch: &Batch, body: usize) -> Vec<usize> {
    let chain = trace.chain(batch.loads.clone(), body);
    let inputs = chain.into_iter().flat_map(|point| trace.inputs(point));
    inputs.filter(|&input| input < body).sorted().dedup().collect()
}

fn earliest(trace: &Trace, needed: &[usize]) -> usize {
    needed.iter().map(|&point| trace.points[point].earliest).max().unwrap_or(0)
}

fn starts_block(trace: &Trace, point: usize) -> bool {
    point == 0 || trace.points[point - 1].place.block != trace.points[point].place.block
}

fn loop_entry(view: &View, trace: &Trace) -> Result<Entry, &'static str> {
    const SHAPE: &str = "it is in no innermost loop with one way in and one way out";
    let (header, latch) = trace.ends.filter(|_| trace.is_outermost).ok_or(SHAPE)?;
    let [one, other] = view.cfg.predecessors[header][..] else { return Err(SHAPE) };
    require([one, other].contains(&latch) && trace.keeps_lanes, SHAPE)?;
    let preheader = if one == latch { other } else { one };
    require(view.cfg.successors[preheader].len() == 1, SHAPE)?;
    let instrs = view.function.instrs(preheader).iter();
    let index = instrs.take_while(|instr| !view.has_trait(instr, Traits::TERMINATOR)).count();
    let only_jumps = view.function.instrs(preheader)[index..]
        .iter()
        .all(|instr| instr.is_debug() || instr.opcode == name!("S_BRANCH"));
    require(only_jumps && open_places(view, preheader)[index], SHAPE)?;
    let in_header = trace.points.iter().take_while(|point| point.place.block == header);
    let body = in_header.take_while(|point| point.instr.is_phi()).count();
    let are_whole = trace.points[..body].iter().flat_map(|phi| phi.instr.incoming());
    require(are_whole.into_iter().all(|(input, _)| input.whole_read().is_some()), SHAPE)?;
    Ok(Entry { place: Place { block: preheader, index }, latch, body })
}

fn repeat_chance(view: &View, trace: &Trace, entry: Entry) -> f64 {
    let edges = view.cfg.successors[entry.latch].iter();
    edges.filter(|edge| Some(edge.0) == trace.ends.map(|it| it.0)).map(|edge| edge.1).sum()
}

impl<'a> Finder<'a> {
    pub fn new(view: &'a View<'a>) -> Self {
        Self { view, published: OnceCell::new(), def_use: OnceCell::new() }
    }

    fn can_move(&self, trace: &Trace, batch: &Batch) -> Result<(), &'static str> {
        let view = self.view;
        require(!batch.readers.is_empty(), "nothing waits for it soon")?;
        for &load in &batch.loads {
            let instr = trace.points[load].instr;
            let is_plain = instr.plain_access().is_some()
                && !view.has_trait(instr, Traits::STORE | Traits::SIDE_EFFECTS)
                && !instr.is_held()
                && instr.defs().all(|vreg| !view.is_uniform(vreg))
                && instr.physical_regs().all(|it| it.1.is_read() && is_ambient(view, it.0));
            require(is_plain, "it is volatile or atomic, or names a physical register")?;
        }
        require(
            !trace.has_hint,
            "the code has scheduling hints, and so the order that its author wants",
        )
    }

    /// The last point before `end` that the load cannot pass.
    fn last_obstacle(&self, trace: &Trace, load: usize, end: usize) -> Option<usize> {
        let earlier = &trace.effects[..trace.effects.partition_point(|&point| point < end)];
        let load = trace.points[load].instr;
        let mut passed = earlier.iter().copied().rev().enumerate();
        let found = passed.find(|&(count, point)| {
            count == MAX_PASSED || !self.may_pass(load, trace.points[point].instr)
        });
        found.map(|(_, point)| point)
    }

    fn may_pass(&self, load: &Instr, other: &Instr) -> bool {
        let view = self.view;
        let Some(info) = view.info(other) else { return false };
        if view.writes(other, Role::Lanes) || view.writes(other, Role::Mode) {
            false
        } else if info.traits.contains(Traits::FENCE) {
            let published = self.published.get_or_init(|| Published::new(view));
            !view.has_opaque_assembly() && published.spares(view, load)
        } else if other.opcode == name!("INLINEASM") {
            view.is_arithmetic_assembly(other)
        } else if info.traits.contains(Traits::BRANCH) || other.opcode == name!("SI_IF_BREAK") {
            true
        } else if info.traits.intersects(Traits::SIDE_EFFECTS | Traits::CALL | Traits::TERMINATOR) {
            false
        } else if info.traits.contains(Traits::STORE) {
            other.plain_access().is_some() && are_apart(view.subtarget, load, other)
        } else {
            !info.traits.contains(Traits::LOAD) || other.plain_access().is_some()
        }
    }

    /// The condition on which the loop makes another trip.
    fn repeats(&self, trace: &Trace, entry: Entry) -> Option<Condition> {
        let (header, _) = trace.ends?;
        let mut code = self.view.function.instrs(entry.latch).iter();
        let Some(repeat) = code.rfind(|instr| instr.opcode == name!("SI_LOOP")) else {
            return trace.branch_condition(self.view, entry.latch, header);
        };
        // The lanes that have left are inactive, so those that go on are the active ones that do not leave now.
        let saved = repeat.operands.first()?.whole_read()?;
        let point = &trace.points[trace.home(saved)?];
        let [_, Operand::Reg(mask), left, ..] = &point.instr.operands[..] else { return None };
        let phi = trace.home(left.whole_read()?).filter(|&phi| phi < entry.body)?;
        let phi = trace.points[phi].instr;
        let is_regular = point.instr.opcode == name!("SI_IF_BREAK")
            && point.way == Way::Spine
            && mask.vreg().is_some()
            && repeat.operands.contains(&Operand::Block(header))
            && phi.input_from(entry.latch)?.whole_read() == Some(saved)
            && self.is_zero(phi.input_from(entry.place.block)?.whole_read()?);
        is_regular.then_some(Condition::Lanes { mask: *mask, wanted: false, saved })
    }

    fn is_zero(&self, vreg: VReg) -> bool {
        let def_use = self.def_use.get_or_init(|| DefUse::new(self.view.function));
        def_use.definition(vreg).is_some_and(|instr| match &instr.operands[..] {
            [_, Operand::Imm(0)] => {
                [name!("S_MOV_B32"), name!("S_MOV_B64")].contains(&instr.opcode)
            }
            [_, source] if instr.opcode == name!("COPY") => {
                source.whole_read().is_some_and(|source| self.is_zero(source))
            }
            _ => false,
        })
    }
}
