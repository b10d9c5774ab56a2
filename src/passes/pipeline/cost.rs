//! What a loop is expected to take once registers are allocated.
//!
//! A low interval is not enough: the steps of inductions, the branch, and the copies that PHIs and
//! tied operands leave behind all take issue slots too. So finished blocks are run on the simulator.

use itertools::Itertools;

use super::code::{Clock, Code};
use crate::analysis::whole_copy;
use crate::cost::{Weights, WriteBack};
use crate::machine::View;
use crate::machine::addressing::Increment;
use crate::machine::loops::Budget;
use crate::mir::{BlockId, Instr, VReg};
use crate::schedule::expand::{BlockRole, Expansion, NewBlock};
use crate::schedule::loops::body::Body;
use crate::schedule::loops::context::LoopRegisters;
use crate::schedule::loops::timings::LoopTimings;
use crate::support::index::IndexVec;

/// The lengths of arrays over which cycles are averaged, where the trip count is not a constant.
const LENGTHS: [u32; 6] = [5, 16, 23, 32, 64, 101];
/// A plan must gain under each.
const MODELS: [WriteBack; 2] = [WriteBack::InOrder, WriteBack::AnyOrder];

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
pub(super) struct Outlook<'a> {
    pub handicap: Handicap,
    weights: &'a Weights,
    /// From the fewest up.
    trips: Vec<u32>,
    /// The cycles that one more instruction of code must save in each run.
    cycles_per_instruction: f64,
    is_nested: bool,
    is_blocking: bool,
    share: f64,
    bystanders: &'a [VReg],
}

/// Each block's share of the instructions that a call of the function executes.
pub(super) fn shares(view: &View) -> IndexVec<BlockId, f64> {
    let mut shares = view.loops.frequencies(&view.cfg);
    for block in view.function.blocks() {
        let instrs = view.function.instrs(block).iter();
        let real =
            instrs.filter(|each| !each.is_debug() && !each.is_phi() && whole_copy(each).is_none());
        shares[block] *= real.count() as f64;
    }
    let total = shares.iter().sum::<f64>().max(f64::EPSILON);
    shares.iter().map(|share| share / total).collect()
}

/// What the rest of its function means to one loop.
pub(super) struct Surroundings<'a> {
    /// The loop's share of the function's time.
    pub share: f64,
    /// The registers from before the loop that are read after it.
    pub bystanders: &'a [VReg],
    pub handicap: Handicap,
}

impl<'a> Outlook<'a> {
    pub fn new(body: &Body, surroundings: Surroundings<'a>, weights: &'a Weights) -> Self {
        let Surroundings { share, bystanders, handicap } = surroundings;
        let elements = body.elements();
        let trips = match body.trips() {
            Some(trips) => vec![trips],
            None => LENGTHS.iter().map(|length| (length / elements).max(1)).collect(),
        };
        let is_nested = body.context.view.loops.around(body.block).count() > 1;
        let nesting = if is_nested { f64::from(weights.nested_heat) } else { 1.0 };
        let heat = (share / f64::from(weights.hot_share)).clamp(f64::EPSILON, 1.0) * nesting;
        let cycles_per_instruction = f64::from(weights.loop_growth) / heat;
        let scheduling = body.context.view.subtarget.target.scheduling();
        let is_blocking = scheduling.is_some_and(|it| it.model().is_blocking());
        Self {
            handicap,
            weights,
            trips,
            cycles_per_instruction,
            is_nested,
            is_blocking,
            share,
            bystanders,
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

    /// With so many more cycles in each iteration.
    pub fn slower_by(self, cycles: f64) -> Self {
        let factor = 1.0 + cycles / self.cycles_per_iteration;
        let [cycles, brief_cycles] =
            [self.cycles, self.brief_cycles].map(|it| it.map(|each| each * factor));
        Self { cycles, brief_cycles, ..self }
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
        let weights = outlook.weights;
        let gains = [weights.least_loop_gain, weights.least_unordered_gain];
        let losses = if outlook.is_nested {
            [weights.nested_shortest_run_loss, weights.nested_short_run_loss]
        } else {
            [weights.shortest_run_loss, weights.short_run_loss]
        };
        // LLVM sets the pointers up again on each way into an unrolled loop, which a short run must make up for.
        let losses = if outlook.is_blocking { [losses[0], -weights.setup_cycles] } else { losses };
        outlook.trips != [1]
            && self.cost() < rival.cost()
            && self.saves(rival, 0, f64::from(weights.least_function_gain) / outlook.share)
            && (0..MODELS.len()).all(|model| self.saves(rival, model, gains[model].into()))
            && (0..losses.len()).all(|run| {
                self.brief_cycles[run] <= rival.brief_cycles[run] + f64::from(losses[run])
            })
    }

    /// Whether it takes less time under one model, by this share.
    fn saves(&self, rival: &Self, model: usize, share: f64) -> bool {
        self.cycles[model] <= rival.cycles[model] * (1.0 - share)
    }

    /// Whether it would make the allocator spill more than for `input`, in the loop or around it.
    pub fn is_crowded(&self, input: &Self) -> bool {
        self.spills > 0 || self.crowding > input.crowding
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
    /// Of going straight to the remainder.
    check: f64,
}

impl Times {
    fn cycles(&self, trips: u32) -> f64 {
        let in_kernel = trips.saturating_sub(self.overlap);
        let passes = in_kernel / self.unroll;
        let rest = in_kernel % self.unroll;
        self.always
            + match self.remainder {
                Some(remainder) if passes == 0 => self.check + f64::from(trips) * remainder,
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
    let save_cycles = f64::from(outlook.weights.save_cycles);
    let beyond = |waiting: &[VReg], limit: fn(Budget) -> usize| {
        let live = blocks[kernel].1.peaks(registers, waiting, |reg| blocks[0].1.original(reg));
        let mut total = 0;
        for &bank in body.context.view.subtarget.target.banks() {
            total += (live.peak(bank) as usize)
                .saturating_sub(limit(body.context.counting().budget(bank)));
        }
        total
    };
    let spills = beyond(&[], |budget| budget.all);
    let crowding = beyond(waiting, |budget| budget.all);
    let saved = beyond(waiting, |budget| budget.scratch);
    let times = MODELS.map(|model| {
        let mut times =
            Times { always: saved as f64 * save_cycles, overlap, unroll, ..Times::default() };
        times.check = outlook.weights.check_cycles.into();
        for (role, code) in blocks {
            let mut clock = Clock::new(machine, model);
            match role {
                BlockRole::Once => times.once += clock.run(code),
                BlockRole::Remainder => times.remainder = Some(clock.per_trip(code) + handicap),
                BlockRole::Kernel => {
                    let spilling = (spills * unroll as usize) as f64 * save_cycles;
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
    let instrs = body.context.view.function.instrs(body.block);
    let control = body.context.control;
    let mut code = Code::new(body, machine, &body.registers, body.block, instrs.iter());
    let walks = |instr: &Instr, step: &Increment| {
        control.read_access(instr).is_some_and(|access| {
            let base = access.sum(instr).filter(|sum| sum.left.is_none()).map(|sum| sum.right);
            (base, access.offset, access.bytes) == (Some(step.source), 0, step.amount)
        })
    };
    let additions = instrs.iter().filter(|instr| is_folded && control.read_access(instr).is_none());
    for step in additions.filter_map(|instr| body.context.addresses.increment(instr)) {
        if instrs.iter().any(|instr| walks(instr, &step)) {
            code.steps.retain(|each| !each.writes.contains(&step.result.into()));
        }
    }
    estimate(
        (body, &body.registers),
        machine,
        outlook,
        (&[(BlockRole::Kernel, code)], outlook.bystanders),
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
        let is_outside = body.context.has(vreg) && body.source(vreg).is_none();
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
