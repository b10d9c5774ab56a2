//! What a loop is expected to take once registers are allocated.
//!
//! A low interval is not enough: the steps of inductions, the branch, and the copies that PHIs and
//! tied operands leave behind all take issue slots too. So finished blocks are run on the simulator.

use std::ops::Range;

use itertools::Itertools;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::body::Body;
use super::context::LoopRegisters;
use super::expand::{BlockRole, Expansion};
use super::machine::LoopTimings;
use crate::cost::{Issuing, LiveRanges, Producer, Read, Simulator, WriteBack, loop_cost};
use crate::machine::{Timing, Traits};
use crate::mir::{BlockId, Instr, Operand, Reg};

/// The trip counts over which cycles are averaged, where the real one is not a constant.
const TRIPS: [u32; 6] = [5, 16, 23, 32, 64, 101];
/// Saving and restoring a register, or spilling and reloading one.
const CYCLES_PER_SAVE: f64 = 2.0;
/// A repeating block is timed over this many trips, after as many to settle.
const SAMPLES: u32 = 2;

#[derive(Clone, Copy, Debug)]
pub(super) struct Estimate {
    /// Of one iteration, in the steady state.
    pub cycles_per_iteration: f64,
    /// Of a whole run of the loop, with the charge for its size.
    pub cost: f64,
    pub instructions: usize,
    /// How many more registers the kernel needs than there are.
    pub spills: usize,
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
}

impl<'a> Code<'a> {
    fn new<'i>(
        body: &Body,
        machine: &LoopTimings<'a>,
        registers: &LoopRegisters,
        block: BlockId,
        instrs: impl Iterator<Item = &'i Instr>,
    ) -> Self {
        let (mut code, mut same) =
            (Self { steps: Vec::new(), carried: Vec::new() }, FxHashMap::default());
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

    /// How many registers the block needs beyond those that are free to use, and beyond all.
    fn excess(&self, body: &Body, registers: &LoopRegisters) -> (usize, usize) {
        // Point n is just before step n. What no step writes is live from the start.
        let (mut ranges, end) = (FxHashMap::<Reg, Range<usize>>::default(), self.steps.len() + 1);
        for (at, step) in self.steps.iter().enumerate() {
            for &(_, reg) in &step.reads {
                let is_phi = || self.carried.iter().any(|&(phi, _)| phi == reg);
                let range = ranges.entry(reg).or_insert_with(|| 0..if is_phi() { 0 } else { end });
                range.end = range.end.max(at + 1);
            }
            ranges.extend(step.writes.iter().map(|&reg| (reg, at + 1..at + 1)));
        }
        self.carried.iter().for_each(|&(_, next)| ranges.entry(next).or_default().end = end);
        let mut live = LiveRanges::new(end);
        for (reg, range) in ranges {
            let Reg::Virtual(vreg) = reg else { continue };
            let shape = registers.shape(vreg);
            live.add(range, (shape.bank, (shape.bits / 32).into()));
        }
        let (mut saved, mut spilled) = (0, 0);
        for &bank in body.context.view.subtarget.target.banks() {
            let (most, budget) = (live.peak(bank) as usize, body.context.control.budget(bank));
            saved += most.min(budget.all).saturating_sub(budget.scratch);
            spilled += most.saturating_sub(budget.all);
        }
        (saved, spilled)
    }
}

/// The simulator, with what produced each register.
struct Clock<'a> {
    simulator: Simulator<'a>,
    values: FxHashMap<Reg, Producer<'a>>,
}

impl<'a> Clock<'a> {
    fn new(machine: &LoopTimings<'a>) -> Self {
        Self {
            simulator: Simulator::new(machine.scheduling, WriteBack::InOrder),
            values: FxHashMap::default(),
        }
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

/// The parts of a loop's time.
#[derive(Default)]
struct Times {
    always: f64,
    /// Of prologues and epilogues, which come to `overlap` whole iterations.
    once: f64,
    overlap: u32,
    kernel: f64,
    unroll: u32,
    remainder: Option<f64>,
    instructions: usize,
    spills: usize,
}

impl Times {
    fn add(
        &mut self,
        body: &Body,
        machine: &LoopTimings,
        registers: &LoopRegisters,
        role: BlockRole,
        code: &Code,
    ) {
        self.instructions += code.steps.len();
        match role {
            BlockRole::Once => self.once += Clock::new(machine).run(code),
            BlockRole::Remainder => self.remainder = Some(Clock::new(machine).per_trip(code)),
            BlockRole::Rare => {}
            BlockRole::Kernel => {
                let (saved, spills) = code.excess(body, registers);
                self.kernel = Clock::new(machine).per_trip(code) + spills as f64 * CYCLES_PER_SAVE;
                (self.always, self.spills) = (saved as f64 * CYCLES_PER_SAVE, spills);
            }
        }
    }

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

    fn estimate(&self, body: &Body) -> Estimate {
        let known = body.trips().map(|trips| [trips]);
        let trips = known.as_ref().map_or(&TRIPS[..], |known| known);
        let cycles = trips.iter().map(|&each| self.cycles(each)).sum::<f64>() / trips.len() as f64;
        Estimate {
            cycles_per_iteration: self.kernel / f64::from(self.unroll),
            cost: loop_cost(cycles, self.instructions),
            instructions: self.instructions,
            spills: self.spills,
        }
    }
}

/// The loop as it is in the input.
pub(super) fn of_input(body: &Body, machine: &LoopTimings) -> Estimate {
    let instrs = body.context.view.function.instrs(body.block).iter();
    let code = Code::new(body, machine, &body.registers, body.block, instrs);
    let mut times = Times { unroll: 1, ..Times::default() };
    times.add(body, machine, &body.registers, BlockRole::Kernel, &code);
    times.estimate(body)
}

pub(super) fn of_expansion(
    body: &Body,
    machine: &LoopTimings,
    expansion: &Expansion,
    stages: i64,
    unroll: i64,
) -> Estimate {
    let mut times = Times { overlap: stages as u32 - 1, unroll: unroll as u32, ..Times::default() };
    for (index, block) in expansion.blocks.iter().enumerate() {
        let code =
            Code::new(body, machine, &expansion.registers, body.new_block(index), block.all());
        times.add(body, machine, &expansion.registers, block.role, &code);
    }
    times.estimate(body)
}
