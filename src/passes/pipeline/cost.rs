//! What a loop is expected to take once registers are allocated.
//!
//! A low interval is not enough: the steps of inductions, the branch, and the copies that PHIs and
//! tied operands leave behind all take issue slots too. So finished blocks are run on the simulator.

use std::ops::Range;

use itertools::Itertools;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::analysis::LiveRanges;
use crate::cost::{Issuing, Producer, Read, Simulator, Weights, WriteBack};
use crate::machine::loops::{Budget, Increment};
use crate::machine::{Timing, Traits};
use crate::mir::{BlockId, Instr, Operand, Reg, VReg};
use crate::schedule::expand::{BlockRole, Expansion, NewBlock};
use crate::schedule::loops::body::Body;
use crate::schedule::loops::context::LoopRegisters;
use crate::schedule::loops::timings::LoopTimings;
use crate::support::index::Idx;

/// The lengths of arrays over which cycles are averaged, where the trip count is not a constant.
const LENGTHS: [u32; 6] = [5, 16, 23, 32, 64, 101];
/// A plan must gain under each.
const MODELS: [WriteBack; 2] = [WriteBack::InOrder, WriteBack::AnyOrder];
/// The least gain, as a share of the loop's time under each model. Less is within their error.
const MIN_GAINS: [f64; 2] = [0.08, 0.05];
/// The same as a share of the function's time, since any change may upset its register allocation.
const MIN_FUNCTION_GAIN: f64 = 0.06;
/// The cycles that the two shortest runs may lose. In a nest, short runs are often the usual ones.
const BRIEF_LOSSES: [f64; 2] = [10.0, 2.0];
const NESTED_BRIEF_LOSSES: [f64; 2] = [2.0, 0.0];
/// A loop with this share of its function's time is hot, and a cooler one may grow less.
const HOT_SHARE: f64 = 0.25;
/// How much more a loop counts for being inside another.
const NESTED_HEAT: f64 = 2.0;
/// Saving and restoring a register, or spilling and reloading one.
const CYCLES_PER_SAVE: f64 = 2.0;
/// A repeating block is timed over this many trips, after as many to settle.
const SAMPLES: u32 = 2;

/// Cycles on each trip that the code of a [simplified](super::simplify) loop does not show.
#[derive(Clone, Copy, Default, PartialEq)]
pub(super) struct Handicap {
    /// Of the loop if it stays as it came.
    pub input: f64,
    pub plan: f64,
    /// Whether it came with branches inside, across which LLVM does not schedule.
    pub has_branches: bool,
}

/// What to expect of the runs of one loop.
pub(super) struct Outlook {
    pub handicap: Handicap,
    /// From the fewest up.
    trips: Vec<u32>,
    /// The cycles that one more instruction of code must save in each run.
    cycles_per_instruction: f64,
    is_nested: bool,
    /// Of its function's time.
    share: f64,
    /// The registers from before the loop that are read after it.
    bystanders: Vec<VReg>,
}

impl Outlook {
    pub fn new(body: &Body, bystanders: &[VReg], handicap: Handicap, weights: &Weights) -> Self {
        let (context, elements) = (body.context, body.elements());
        let unknown = || LENGTHS.iter().map(|length| (length / elements).max(1)).collect();
        let is_nested = context.view.loops.around(body.block).count() > 1;
        let nesting = if is_nested { NESTED_HEAT } else { 1.0 };
        let share = context.shares[body.block];
        let heat = (share / HOT_SHARE).clamp(f64::EPSILON, 1.0) * nesting;
        Self {
            handicap,
            is_nested,
            share,
            bystanders: bystanders.to_vec(),
            trips: body.trips().map_or_else(unknown, |trips| vec![trips]),
            cycles_per_instruction: f64::from(weights.loop_growth) / heat,
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Estimate {
    /// Of one iteration, in the steady state.
    pub cycles_per_iteration: f64,
    /// Of a whole run of the loop, on average, under each of the models.
    cycles: [f64; 2],
    /// Of the two shortest runs that are expected.
    brief_cycles: [f64; 2],
    /// How many registers are live beyond all that there are, with those that the kernel does not read.
    crowding: usize,
    /// For its size.
    charge: f64,
    pub instructions: usize,
    /// How many more registers the kernel needs than there are.
    pub spills: usize,
}

impl Estimate {
    pub fn cost(&self) -> f64 {
        self.cycles[0].midpoint(self.cycles[1]) + self.charge
    }

    /// With the other's time, where that is less.
    pub fn or_better(self, other: Self) -> Self {
        Self {
            cycles: [0, 1].map(|model| self.cycles[model].min(other.cycles[model])),
            brief_cycles: [0, 1].map(|run| self.brief_cycles[run].min(other.brief_cycles[run])),
            ..self
        }
    }

    /// Whether it pays for its size, and gains more than either model could be wrong by.
    pub fn beats(&self, rival: &Self, outlook: &Outlook) -> bool {
        let gains =
            |model: usize, share: f64| self.cycles[model] <= rival.cycles[model] * (1.0 - share);
        let losses = if outlook.is_nested { NESTED_BRIEF_LOSSES } else { BRIEF_LOSSES };
        outlook.trips != [1]
            && self.cost() < rival.cost()
            && gains(0, MIN_FUNCTION_GAIN / outlook.share)
            && (0..MODELS.len()).all(|model| gains(model, MIN_GAINS[model]))
            && (0..losses.len())
                .all(|run| self.brief_cycles[run] <= rival.brief_cycles[run] + losses[run])
    }

    /// Whether it would make the allocator spill more than for `input`, in the loop or around it.
    pub fn is_crowded(&self, input: &Self) -> bool {
        self.spills > 0 || self.crowding > input.crowding
    }
}

/// An instruction as it issues. Reads are by operand position.
struct TimedStep<'a> {
    timing: &'a Timing,
    hazard_sets: u32,
    reads: SmallVec<[(usize, Reg); 4]>,
    writes: SmallVec<[Reg; 2]>,
    /// The register that it overwrites.
    tied: Option<Reg>,
}

impl TimedStep<'_> {
    fn reads(&self, reg: Reg) -> bool {
        self.reads.iter().any(|&(_, each)| each == reg)
    }
}

/// A block without the copies that cost nothing, and with those that SSA hides.
struct Code<'a> {
    steps: Vec<TimedStep<'a>>,
    /// Each PHI, and its value from the block itself.
    carried: Vec<(Reg, Reg)>,
    /// The result of each free copy, and its source.
    same: FxHashMap<Reg, Reg>,
}

impl<'a> Code<'a> {
    fn new<'i>(
        body: &Body,
        machine: &LoopTimings<'a>,
        registers: &LoopRegisters,
        block: BlockId,
        instrs: impl Iterator<Item = &'i Instr>,
    ) -> Self {
        let (mut code, mut same) = (
            Self { steps: Vec::new(), carried: Vec::new(), same: FxHashMap::default() },
            FxHashMap::default(),
        );
        for instr in instrs.filter(|instr| !instr.is_debug()) {
            let root = |reg: Reg| same.get(&reg).copied().unwrap_or(reg);
            let reg = |index: usize| Some(instr.operands.get(index)?.as_reg()?.reg);
            let info = || {
                body.context
                    .view
                    .info(instr)
                    .or_else(|| body.context.view.subtarget.opcode(instr.opcode.as_str()))
            };
            if instr.is_phi() {
                let back = instr.operands.iter().position(|each| *each == Operand::Block(block));
                code.carried.extend(reg(0).zip(back.and_then(|back| reg(back - 1))));
            } else if let Some((result, source)) = registers.renaming(instr) {
                same.insert(Reg::Virtual(result), root(source.into()));
            } else if let Some(info) =
                info().filter(|info| !info.traits.intersects(Traits::BARRIER | Traits::META))
            {
                let operands = instr
                    .operands
                    .iter()
                    .enumerate()
                    .filter_map(|(index, each)| Some((index, each.as_reg()?)));
                let reads = operands.filter(|(_, each)| each.is_read() && each.reg != Reg::None);
                code.steps.push(TimedStep {
                    timing: machine.model.timing(info.id),
                    hazard_sets: machine.scheduling.hazard_sets(info),
                    reads: reads.map(|(index, each)| (index, root(each.reg))).collect(),
                    writes: instr
                        .regs()
                        .filter(|each| each.is_def())
                        .map(|each| each.reg)
                        .collect(),
                    tied: info
                        .operands
                        .iter()
                        .position(|each| each.tied_to.is_some())
                        .and_then(reg)
                        .map(root),
                });
            }
        }
        code.carried
            .iter_mut()
            .for_each(|(_, next)| *next = same.get(next).copied().unwrap_or(*next));
        code.same = same;
        if !code.carried.is_empty() {
            code.add_copies(machine, registers);
        }
        code
    }

    fn add_copies(&mut self, machine: &LoopTimings<'a>, registers: &LoopRegisters) {
        let is_live_after = |reg: Reg, at: usize| {
            self.steps[at + 1..].iter().any(|step| step.reads(reg))
                || self.carried.iter().any(|&(_, next)| next == reg)
        };
        let writer = |reg: Reg| self.steps.iter().position(|step| step.writes.contains(&reg));
        let is_invariant =
            |reg: Reg| writer(reg).is_none() && self.carried.iter().all(|&(phi, _)| phi != reg);
        let tied = self.steps.iter().enumerate().filter_map(|(at, step)| Some((at, step.tied?)));
        let tied = tied.filter(|&(at, reg)| is_invariant(reg) || is_live_after(reg, at));
        let clashing = self.carried.iter().filter_map(|&(phi, next)| match writer(next) {
            Some(at) => is_live_after(phi, at).then_some((at, phi)),
            None => Some((self.steps.len().saturating_sub(1), next)),
        });
        let copies = tied.chain(clashing).unique().sorted_by_key(|&(at, _)| at).collect_vec();
        for (at, reg) in copies.into_iter().rev() {
            if let Reg::Virtual(vreg) = reg {
                let (reads, writes) =
                    ([(1, reg)].into_iter().collect(), [Reg::None].into_iter().collect());
                self.steps.insert(
                    at,
                    TimedStep {
                        timing: machine.copy(registers, vreg),
                        hazard_sets: 0,
                        reads,
                        writes,
                        tied: None,
                    },
                );
            }
        }
    }

    /// The most words of each bank that are live at once. `waiting` registers are live all along, and
    /// `original` looks through the copies before the block.
    fn peaks(
        &self,
        registers: &LoopRegisters,
        waiting: &[VReg],
        original: impl Fn(Reg) -> Reg,
    ) -> LiveRanges {
        // Point n is just before step n. What no step writes is live from the start.
        let (mut ranges, end) = (FxHashMap::<Reg, Range<usize>>::default(), self.steps.len() + 1);
        for (at, step) in self.steps.iter().enumerate() {
            for &(_, reg) in &step.reads {
                let is_phi = || self.carried.iter().any(|&(phi, _)| phi == reg);
                let range = ranges
                    .entry(original(reg))
                    .or_insert_with(|| 0..if is_phi() { 0 } else { end });
                range.end = range.end.max(at + 1);
            }
            ranges.extend(step.writes.iter().map(|&reg| (reg, at + 1..at + 1)));
        }
        self.carried
            .iter()
            .for_each(|&(_, next)| ranges.entry(original(next)).or_default().end = end);
        ranges.extend(waiting.iter().map(|&vreg| (original(vreg.into()), 0..end)));
        let mut live = LiveRanges::new(end);
        for (reg, range) in ranges {
            let Reg::Virtual(vreg) = reg else { continue };
            let shape = registers.shape(vreg);
            live.add(range, (shape.bank, (shape.bits / 32).into()));
        }
        live
    }
}

/// The simulator, with what produced each register.
struct Clock<'a> {
    simulator: Simulator<'a>,
    values: FxHashMap<Reg, Producer<'a>>,
}

impl<'a> Clock<'a> {
    fn new(machine: &LoopTimings<'a>, model: WriteBack) -> Self {
        Self { simulator: Simulator::new(machine.scheduling, model), values: FxHashMap::default() }
    }

    /// Runs the block once, and returns the cycles that have passed.
    fn run(&mut self, code: &Code<'a>) -> f64 {
        for &TimedStep { timing, hazard_sets, ref reads, ref writes, tied } in &code.steps {
            let reads = reads.iter().filter_map(|&(operand, reg)| {
                Some(Read {
                    producer: *self.values.get(&reg)?,
                    operand,
                    is_tied: tied == Some(reg),
                })
            });
            // The copies are steps of their own.
            let next = Issuing { timing, hazard_sets, results: writes.len(), needs_copy: false };
            let mut producer = self.simulator.issue(next, reads);
            for (result, &reg) in writes.iter().enumerate() {
                producer.result = result;
                self.values.insert(reg, producer);
            }
        }
        let passed =
            code.carried.iter().filter_map(|(phi, next)| Some((*phi, *self.values.get(next)?)));
        self.values.extend(passed.collect_vec());
        self.simulator.elapsed()
    }

    fn per_trip(mut self, code: &Code<'a>) -> f64 {
        let mut sample = || (0..SAMPLES).fold(0.0, |_, _| self.run(code));
        let settled = sample();
        (sample() - settled) / f64::from(SAMPLES)
    }
}

/// The parts of a loop's time, under one model.
#[derive(Default)]
struct Times {
    always: f64,
    /// Of prologues and epilogues, which come to `overlap` whole iterations.
    once: f64,
    overlap: u32,
    kernel: f64,
    unroll: u32,
    remainder: Option<f64>,
}

impl Times {
    fn cycles(&self, trips: u32) -> f64 {
        let in_kernel = trips.saturating_sub(self.overlap);
        let (passes, rest) = (in_kernel / self.unroll, in_kernel % self.unroll);
        self.always
            + match self.remainder {
                // Only the check of the trip count comes before it.
                Some(remainder) if passes == 0 => CYCLES_PER_SAVE + f64::from(trips) * remainder,
                remainder => {
                    self.once
                        + f64::from(passes) * self.kernel
                        + f64::from(rest) * remainder.unwrap_or(0.0)
                }
            }
    }
}

/// `blocks` have one kernel, which starts `unroll` iterations once `overlap` are under way.
/// The `waiting` registers are live across it.
fn estimate(
    (body, registers): (&Body, &LoopRegisters),
    machine: &LoopTimings,
    outlook: &Outlook,
    (blocks, waiting): (&[(BlockRole, Code)], &[VReg]),
    (overlap, unroll): (u32, u32),
    handicap: f64,
) -> Estimate {
    let kernel = blocks.iter().position(|block| block.0 == BlockRole::Kernel).unwrap_or(0);
    let original = |reg: Reg| blocks[0].1.same.get(&reg).copied().unwrap_or(reg);
    let beyond = |waiting: &[VReg], limit: fn(Budget) -> usize| {
        let (live, banks) = (
            blocks[kernel].1.peaks(registers, waiting, original),
            body.context.view.subtarget.target.banks(),
        );
        banks
            .iter()
            .map(|&bank| {
                (live.peak(bank) as usize).saturating_sub(limit(body.context.control.budget(bank)))
            })
            .sum::<usize>()
    };
    let spills = beyond(&[], |budget| budget.all);
    let crowding = beyond(waiting, |budget| budget.all);
    let saved = beyond(waiting, |budget| budget.scratch);
    let times = MODELS.map(|model| {
        let mut times =
            Times { always: saved as f64 * CYCLES_PER_SAVE, overlap, unroll, ..Times::default() };
        for (role, code) in blocks {
            let mut clock = Clock::new(machine, model);
            match role {
                BlockRole::Once => times.once += clock.run(code),
                BlockRole::Remainder => times.remainder = Some(clock.per_trip(code) + handicap),
                BlockRole::Kernel => {
                    let spilling = (spills * unroll as usize) as f64 * CYCLES_PER_SAVE;
                    times.kernel = (clock.per_trip(code) + spilling + handicap).max(1.0)
                }
                BlockRole::Rare => {}
            }
        }
        times
    });
    let mean = |times: &Times| {
        outlook.trips.iter().map(|&trips| times.cycles(trips)).sum::<f64>()
            / outlook.trips.len() as f64
    };
    let instructions = blocks.iter().map(|block| block.1.steps.len()).sum();
    Estimate {
        cycles_per_iteration: times[0].kernel / f64::from(unroll),
        cycles: times.each_ref().map(mean),
        brief_cycles: [0, 1]
            .map(|run| times[0].cycles(outlook.trips[run.min(outlook.trips.len() - 1)])),
        crowding,
        charge: instructions as f64 * outlook.cycles_per_instruction,
        instructions,
        spills,
    }
}

/// The loop as it is in the input. If `is_folded`, a pointer's step of one access's size is part of that access.
pub(super) fn of_input(
    body: &Body,
    machine: &LoopTimings,
    outlook: &Outlook,
    is_folded: bool,
) -> Estimate {
    let (instrs, control) = (body.context.view.function.instrs(body.block), body.context.control);
    let mut code = Code::new(body, machine, &body.registers, body.block, instrs.iter());
    let walks = |instr: &Instr, step: &Increment| {
        control.read_access(instr).is_some_and(|access| {
            let base = access.sum(instr).filter(|sum| sum.left.is_none()).map(|sum| sum.right);
            (base, access.offset, access.bytes) == (Some(step.source), 0, step.amount)
        })
    };
    let additions = instrs.iter().filter(|instr| is_folded && control.read_access(instr).is_none());
    for step in additions.filter_map(|instr| control.read_increment(instr)) {
        if instrs.iter().any(|instr| walks(instr, &step)) {
            code.steps.retain(|each| !each.writes.contains(&step.result.into()));
        }
    }
    estimate(
        (body, &body.registers),
        machine,
        outlook,
        (&[(BlockRole::Kernel, code)], &outlook.bystanders),
        (0, 1),
        outlook.handicap.input,
    )
}

pub(super) fn of_expansion(
    body: &Body,
    machine: &LoopTimings,
    outlook: &Outlook,
    Expansion { blocks, registers }: &Expansion,
    (stages, unroll): (i64, i64),
    handicap: f64,
) -> Estimate {
    // The plain loop is another way round the kernel, and keeps nothing alive across it.
    let kernel = blocks.iter().position(|block| block.role == BlockRole::Kernel).unwrap_or(0);
    let (earlier, later) = blocks.split_at(kernel);
    let later =
        later.iter().filter(|block| block.role != BlockRole::Rare).flat_map(|block| &block.instrs);
    let is_earlier = |&vreg: &VReg| {
        let is_outside =
            vreg.get() < body.context.view.function.registers.len() && body.source(vreg).is_none();
        is_outside || earlier.iter().flat_map(NewBlock::all).flat_map(Instr::defs).contains(&vreg)
    };
    let waiting = later
        .flat_map(Instr::uses)
        .unique()
        .filter(is_earlier)
        .chain(outlook.bystanders.iter().copied())
        .collect_vec();
    let blocks = blocks.iter().enumerate().map(|(index, block)| {
        (block.role, Code::new(body, machine, registers, body.new_block(index), block.all()))
    });
    estimate(
        (body, registers),
        machine,
        outlook,
        (&blocks.collect_vec(), &waiting),
        (stages as u32 - 1, unroll as u32),
        handicap,
    )
}
