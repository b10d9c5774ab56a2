//! Blocks that run one after another, as one row of instructions.
//!
//! The *spine* of a trace is blocks that each run whenever the first does. Between them lie the arms of
//! branches that meet again, which have no loops. Each arm is also a trace of its own.

use itertools::Itertools;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::{is_far_load, unit};
use crate::analysis::branches::{Arm, BranchFinder, Step};
use crate::analysis::effects::may_raise;
use crate::cost::gpu::Work;
use crate::machine::{Chip, LaneEffect, Role, Traits, Unit, View};
use crate::mir::{BlockId, Instr, Name, Operand, Place, RegOperand, VReg, name};
use crate::support::index::IndexVec;

/// A branch with more blocks, or more levels, ends its trace.
const MAX_BLOCKS: usize = 64;
const MAX_NESTING: usize = 4;

/// When an instruction of a trace runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Way {
    /// Whenever the trace does, and in the same lanes.
    Spine,
    /// In the first block of an arm that leaves the spine, under the condition of this number.
    Arm(usize),
    Inner,
}

/// What decides whether some code runs.
#[derive(Clone, Copy, Debug)]
pub(super) enum Condition {
    /// Each lane's bit of a mask. A register like `saved` can hold the other lanes.
    Lanes { mask: RegOperand, wanted: bool, saved: VReg },
    /// Whether the branch at this point is taken, for the whole wave.
    Branch { point: usize, wanted: bool },
}

/// An instruction that is not for debugging.
pub(super) struct Point<'a> {
    pub place: Place,
    pub instr: &'a Instr,
    pub work: Work,
    pub way: Way,
    /// The chance that a run of the trace comes here.
    pub share: f64,
    /// The cycles that the wave has spent in issuing, on average, when it comes here.
    pub start: f64,
    /// The first point before which the result could be computed.
    pub earliest: usize,
    /// The point that set the flag which this one reads.
    pub flag_writer: Option<usize>,
}

/// A place on the spine where code can be put: no flag is live there.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Site {
    pub place: Place,
    /// The first point after it.
    pub point: usize,
    /// Whether it is the nearest to a block's start or end, or to a fence.
    pub is_edge: bool,
}

/// Loads that a scheduler can issue together, since nothing but arithmetic lies between them.
pub(super) struct Batch {
    pub unit: Unit,
    pub loads: Vec<usize>,
    /// The point to which a scheduler can move them up.
    pub window: usize,
    /// The last batch that their addresses depend on.
    pub parent: Option<usize>,
    /// The points that need their results. Copies do not count.
    pub readers: Vec<usize>,
}

#[derive(Default)]
pub(super) struct Trace<'a> {
    pub points: Vec<Point<'a>>,
    pub sites: Vec<Site>,
    pub batches: Vec<Batch>,
    /// Equal conditions have one number.
    pub conditions: Vec<Condition>,
    /// The points that may have an effect, which a load cannot simply pass.
    pub effects: Vec<usize>,
    /// Whether it is no arm of another.
    pub is_outermost: bool,
    /// The first and the last block of the spine.
    pub ends: Option<(BlockId, BlockId)>,
    /// Whether the lanes that start it are the ones active at its last branch.
    pub keeps_lanes: bool,
    /// Whether its author has told LLVM's scheduler what order to make.
    pub has_hint: bool,
    pub issuing: f64,
    homes: FxHashMap<VReg, usize>,
}

impl<'a> Trace<'a> {
    pub fn all(view: &'a View<'a>, chip: &Chip) -> Vec<Self> {
        let mut traces = Vec::new();
        let mut is_taken = IndexVec::filled(false, view.function.blocks.len());
        for &first in &view.cfg.reverse_postorder {
            if is_taken[first] {
                continue;
            }
            let finder = BranchFinder { cfg: &view.cfg, blocks: MAX_BLOCKS, nesting: MAX_NESTING };
            let spine = finder.spine(first);
            let mut pending = vec![(&spine[..], true)];
            while let Some((steps, is_outermost)) = pending.pop() {
                for step in steps {
                    match step {
                        Step::Block(block) => is_taken[*block] = true,
                        Step::Branch(branch) => {
                            pending.extend(branch.arms.iter().map(|arm| (&arm.steps[..], false)));
                        }
                    }
                }
                if is_outermost || count_loads(view, steps) > 1 {
                    traces.push(Self { is_outermost, ..Builder::new(view, chip).build(steps) });
                }
            }
        }
        traces
    }

    /// The point that defines a register, unless that is before the trace.
    pub fn home(&self, vreg: VReg) -> Option<usize> {
        self.homes.get(&vreg).copied()
    }

    /// The points whose results this one reads.
    pub fn inputs(&self, point: usize) -> impl Iterator<Item = usize> {
        let Point { instr, flag_writer, .. } = &self.points[point];
        instr.uses().filter_map(|vreg| self.home(vreg)).chain(*flag_writer)
    }

    /// The points whose results are needed to test a condition.
    pub fn tested(&self, condition: Condition) -> Vec<usize> {
        match condition {
            Condition::Lanes { mask, .. } => {
                mask.vreg().and_then(|vreg| self.home(vreg)).into_iter().collect()
            }
            Condition::Branch { point, .. } => {
                self.inputs(point).flat_map(|writer| self.inputs(writer)).collect()
            }
        }
    }

    /// Those of `needed`, and of all that they read, that are not before `from`. They are in order.
    pub fn chain(&self, mut needed: Vec<usize>, from: usize) -> Vec<usize> {
        let mut found = std::collections::BTreeSet::new();
        while let Some(point) = needed.pop() {
            if point >= from && found.insert(point) {
                needed.extend(self.inputs(point));
            }
        }
        found.into_iter().collect()
    }

    /// The condition under which `from` goes on to `to`. It must be the last block so far.
    pub fn branch_condition(&self, view: &View, from: BlockId, to: BlockId) -> Option<Condition> {
        let own = self.points.iter().enumerate().rev().take_while(|it| it.1.place.block == from);
        let ends = own.take_while(|(_, each)| view.has_trait(each.instr, Traits::TERMINATOR));
        let (point, branch) =
            ends.filter(|(_, each)| each.instr.opcode != name!("S_BRANCH")).exactly_one().ok()?;
        let writer = branch.flag_writer?;
        let Point { earliest, flag_writer, .. } = self.points[writer];
        let wanted = branch.instr.operands.first() == Some(&Operand::Block(to));
        (earliest <= writer && flag_writer.is_none()).then_some(Condition::Branch { point, wanted })
    }

    fn are_same(&self, first: Condition, second: Condition) -> bool {
        let source = |each: &RegOperand| (each.reg, each.subreg);
        match (first, second) {
            (
                Condition::Lanes { mask: a, wanted: one, .. },
                Condition::Lanes { mask: b, wanted: other, .. },
            ) => one == other && source(&a) == source(&b),
            (
                Condition::Branch { point: a, wanted: one },
                Condition::Branch { point: b, wanted: other },
            ) => {
                let writers = self.inputs(a).zip(self.inputs(b));
                one == other
                    && self.points[a].instr.opcode == self.points[b].instr.opcode
                    && writers.into_iter().all(|(a, b)| self.test_alike(a, b))
            }
            _ => false,
        }
    }

    fn test_alike(&self, first: usize, second: usize) -> bool {
        let [a, b] = [first, second].map(|point| &self.points[point]);
        let are_alike = |pair: (&Operand, &Operand)| match pair {
            (Operand::Reg(a), Operand::Reg(b)) => (a.reg, a.subreg) == (b.reg, b.subreg),
            (a, b) => a == b,
        };
        a.instr.opcode == b.instr.opcode
            && a.instr.operands.iter().zip(b.instr.operands.iter()).all(are_alike)
    }
}

fn count_loads(view: &View, steps: &[Step]) -> usize {
    let counts = steps.iter().map(|step| match step {
        Step::Block(block) => {
            view.function.instrs(*block).iter().filter(|each| is_far_load(view, each)).count()
        }
        Step::Branch(branch) => branch.arms.iter().map(|arm| count_loads(view, &arm.steps)).sum(),
    });
    counts.sum()
}

/// Whether any code may read the register wherever it stands.
pub(super) fn is_ambient(view: &View, register: Name) -> bool {
    matches!(view.subtarget.role(register), Some(Role::Lanes | Role::Mode))
        || register == name!("flat_scr")
}

/// The physical registers that an instruction reads or writes, each by one name.
fn physical<'i>(view: &'i View, instr: &'i Instr) -> impl Iterator<Item = (Name, &'i RegOperand)> {
    let all = instr.physical_regs().filter(|_| !instr.is_debug());
    all.map(|(register, operand)| (view.subtarget.target.implicit_register(register), operand))
}

/// For each index in a block up to its length, whether code can be put there.
pub(super) fn open_places(view: &View, block: BlockId) -> Vec<bool> {
    let instrs = view.function.instrs(block);
    let successors = view.cfg.successors[block].iter().map(|edge| &view.function.blocks[edge.0]);
    let mut live: Vec<Name> = successors.flat_map(|it| &it.live_ins).map(|it| it.0).collect();
    let mut open = vec![live.is_empty(); instrs.len() + 1];
    for (index, instr) in instrs.iter().enumerate().rev() {
        if view.has_trait(instr, Traits::TERMINATOR) {
            open[index + 1..].fill(false);
        }
        if instr.is_phi() || matches!(view.lane_effect(instr), Some(LaneEffect::Rejoin(_))) {
            open[..=index].fill(false);
            break;
        }
        for (register, _) in physical(view, instr).filter(|(_, operand)| operand.is_def()) {
            live.retain(|&each| each != register);
        }
        for (register, operand) in physical(view, instr) {
            if operand.is_read() && !is_ambient(view, register) && !live.contains(&register) {
                live.push(register);
            }
        }
        open[index] = live.is_empty() && !instr.is_held();
    }
    open
}

/// A divergent branch whose lanes have not met again.
struct Open {
    saved: VReg,
    /// Of the lanes that are active now.
    condition: Option<Condition>,
}

struct Builder<'a, 'c> {
    view: &'a View<'a>,
    chip: &'c Chip,
    trace: Trace<'a>,
    open: Vec<Open>,
    /// The first point of the run of code that a scheduler can order freely.
    window: usize,
    /// The last batch that each register depends on, and whether it holds that batch's very result.
    sources: FxHashMap<VReg, (usize, bool)>,
    /// The last point in this block that wrote each physical register.
    writers: SmallVec<[(Name, usize); 4]>,
}

impl<'a, 'c> Builder<'a, 'c> {
    fn new(view: &'a View<'a>, chip: &'c Chip) -> Self {
        Self {
            view,
            chip,
            trace: Trace { keeps_lanes: true, ..Trace::default() },
            open: Vec::new(),
            window: 0,
            sources: FxHashMap::default(),
            writers: SmallVec::new(),
        }
    }

    fn build(mut self, steps: &[Step]) -> Trace<'a> {
        for step in steps {
            match step {
                Step::Block(block) => {
                    let first = self.trace.ends.map_or(*block, |ends| ends.0);
                    self.trace.ends = Some((first, *block));
                    self.block(*block, Way::Spine, 1.0);
                }
                Step::Branch(branch) => {
                    let ways = branch.arms.each_ref().map(|arm| self.way_of(branch.head, arm));
                    for (arm, way) in branch.arms.iter().zip(ways) {
                        self.steps(&arm.steps, way, self.chance(branch.head, arm));
                    }
                }
            }
        }
        self.trace.keeps_lanes &= self.open.is_empty();
        self.trace
    }

    fn chance(&self, head: BlockId, arm: &Arm) -> f64 {
        let edges = self.view.cfg.successors[head].iter();
        edges.filter(|edge| edge.0 == arm.first).map(|edge| edge.1).sum()
    }

    /// For an arm of the branch that the points so far end with.
    fn way_of(&mut self, head: BlockId, arm: &Arm) -> Way {
        let mut code = self.view.function.instrs(head).iter();
        let fork = code.rfind(|instr| [name!("SI_IF"), name!("SI_ELSE")].contains(&instr.opcode));
        let condition = match (fork, &self.open[..]) {
            (None, []) => self.trace.branch_condition(self.view, head, arm.first),
            (Some(fork), [only]) if !fork.operands.contains(&Operand::Block(arm.first)) => {
                only.condition
            }
            _ => None,
        };
        let Some(condition) = condition else { return Way::Inner };
        let known = self.trace.conditions.iter().rev().take(MAX_BLOCKS);
        let age = known.into_iter().position(|&each| self.trace.are_same(each, condition));
        if age.is_none() {
            self.trace.conditions.push(condition);
        }
        Way::Arm(self.trace.conditions.len() - 1 - age.unwrap_or(0))
    }

    fn steps(&mut self, steps: &[Step], mut way: Way, share: f64) {
        for step in steps {
            match step {
                Step::Block(block) => self.block(*block, way, share),
                Step::Branch(branch) => {
                    for arm in &branch.arms {
                        self.steps(&arm.steps, Way::Inner, share * self.chance(branch.head, arm));
                    }
                }
            }
            way = Way::Inner;
        }
    }

    fn block(&mut self, block: BlockId, way: Way, share: f64) {
        let view = self.view;
        let instrs = view.function.instrs(block);
        let open = if way == Way::Spine { open_places(view, block) } else { Vec::new() };
        self.window = self.trace.points.len();
        self.writers.clear();
        let mut is_edge = true;
        for index in 0..=instrs.len() {
            let place = Place { block, index };
            let instr = instrs.get(index);
            if instr.is_some_and(Instr::is_debug) {
                continue;
            }
            if open.get(index) == Some(&true) && self.open.is_empty() {
                self.trace.sites.push(Site { place, point: self.trace.points.len(), is_edge });
                is_edge = false;
            }
            if instr.is_none_or(|instr| view.has_trait(instr, Traits::FENCE)) {
                self.trace.sites.last_mut().into_iter().for_each(|site| site.is_edge = true);
                is_edge = true;
            }
            if let Some(instr) = instr {
                let is_apart = way == Way::Spine && !self.open.is_empty();
                self.point(place, instr, if is_apart { Way::Inner } else { way }, share);
            }
        }
    }

    fn point(&mut self, place: Place, instr: &'a Instr, way: Way, share: f64) {
        let view = self.view;
        let number = self.trace.points.len();
        let is_free = is_bookkeeping(instr);
        let work = if is_free { Work::default() } else { Work::of_instr(self.chip, view, instr) };
        let reads = physical(view, instr).filter(|it| it.1.is_read() && !is_ambient(view, it.0));
        let flag_writer = reads.at_most_one().ok().and_then(|read| match read {
            Some((register, _)) => self.writers.iter().find(|it| it.0 == register).map(Some),
            None => Some(None),
        });
        let is_pure = !has_effect(view, instr) && way != Way::Inner && flag_writer.is_some();
        let flag_writer = flag_writer.flatten().map(|writer| writer.1);
        let start = self.trace.issuing;
        let earliest = number + 1;
        let point = Point { place, instr, work, way, share, start, earliest, flag_writer };
        self.trace.points.push(point);
        self.trace.issuing += share * f64::from(work.issue);
        if is_pure && !instr.is_phi() {
            let inputs = self.trace.inputs(number).map(|input| self.trace.points[input].earliest);
            self.trace.points[number].earliest = inputs.max().unwrap_or(0);
        }
        for (register, _) in physical(view, instr).filter(|it| it.1.is_def()) {
            // Two registers of one role may overlap.
            let role = view.subtarget.role(register);
            self.writers.retain(|each| view.subtarget.role(each.0) != role);
            self.writers.push((register, number));
        }
        self.trace.homes.extend(instr.defs().map(|vreg| (vreg, number)));
        self.trace.has_hint |= view.has_trait(instr, Traits::HINT);
        self.follow_loads(number, is_free);
        if !self.follow_lanes(instr) && has_effect(view, instr) {
            self.trace.effects.push(number);
        }
        if view.has_trait(instr, Traits::SIDE_EFFECTS) || instr.opcode == name!("INLINEASM") {
            self.window = number + 1;
        }
    }

    /// Returns whether the instruction is a part of a divergent branch that starts in the trace.
    fn follow_lanes(&mut self, instr: &Instr) -> bool {
        let top = self.open.last().map(|open| open.saved);
        match (self.view.lane_effect(instr), instr.defs().next()) {
            (Some(LaneEffect::Split), Some(saved)) => {
                let mask = instr.operands.get(1).and_then(Operand::as_reg);
                let mask = mask.copied().filter(|mask| mask.vreg().is_some());
                let condition = mask.map(|mask| Condition::Lanes { mask, wanted: true, saved });
                self.open.push(Open { saved, condition });
            }
            (Some(LaneEffect::Switch(mask)), Some(saved)) if top == Some(mask) => {
                let mut condition = self.open.pop().and_then(|open| open.condition);
                if let Some(Condition::Lanes { wanted, .. }) = &mut condition {
                    *wanted = !*wanted;
                }
                self.open.push(Open { saved, condition });
            }
            (Some(LaneEffect::Rejoin(mask)), _) if top == Some(mask) => drop(self.open.pop()),
            (Some(LaneEffect::Repeat(_)) | None, _) => return false,
            _ => {
                self.trace.keeps_lanes = false;
                return false;
            }
        }
        true
    }

    /// Puts a load into its batch, and notes which batches the instruction waits for.
    fn follow_loads(&mut self, point: usize, is_free: bool) {
        let instr = self.trace.points[point].instr;
        let mut latest: Option<(usize, bool)> = None;
        for &(batch, is_result) in instr.uses().filter_map(|vreg| self.sources.get(&vreg)) {
            latest = latest.max(Some((batch, is_result && is_free)));
            let readers = &mut self.trace.batches[batch].readers;
            if is_result && !is_free && readers.last() != Some(&point) {
                readers.push(point);
            }
        }
        let unit = unit(self.view, instr).filter(|unit| unit.is_queued());
        if let Some(unit) = unit.filter(|_| instr.defs().next().is_some()) {
            let batch = self.batch_for(unit, latest.map(|(parent, _)| parent));
            self.trace.batches[batch].loads.push(point);
            latest = Some((batch, true));
        }
        if let Some(source) = latest {
            self.sources.extend(instr.defs().map(|vreg| (vreg, source)));
        }
    }

    /// The first batch of this window that comes after the parent.
    fn batch_for(&mut self, unit: Unit, parent: Option<usize>) -> usize {
        let batches = &mut self.trace.batches;
        let in_window = batches.partition_point(|batch| batch.window < self.window);
        let first = parent.map_or(0, |parent| parent + 1).max(in_window);
        let inner = parent.filter(|&parent| parent >= in_window);
        let mut alike = batches.iter_mut().enumerate().skip(first).take(MAX_BLOCKS);
        let found = alike.find(|(_, batch)| {
            batch.unit == unit && batch.parent.filter(|&parent| parent >= in_window) == inner
        });
        if let Some((number, batch)) = found {
            batch.parent = batch.parent.max(parent);
            return number;
        }
        let window = self.window;
        batches.push(Batch { unit, loads: Vec::new(), window, parent, readers: Vec::new() });
        batches.len() - 1
    }
}

/// Whether it only gives values other names.
fn is_bookkeeping(instr: &Instr) -> bool {
    let opcodes =
        [name!("COPY"), name!("REG_SEQUENCE"), name!("INSERT_SUBREG"), name!("IMPLICIT_DEF")];
    instr.is_phi() || opcodes.contains(&instr.opcode)
}

/// Whether it does more than give results and set flags.
fn has_effect(view: &View, instr: &Instr) -> bool {
    let Some(info) = view.info(instr) else { return true };
    let sets_state = instr.physical_regs().any(|(register, operand)| {
        operand.is_def()
            && !matches!(view.subtarget.role(register), Some(Role::Flag | Role::Scratch))
    });
    info.traits.intersects(Traits::EFFECTS)
        || may_raise(info, instr.flags)
        || instr.opcode == name!("INLINEASM")
        || instr.is_held()
        || sets_state
}
