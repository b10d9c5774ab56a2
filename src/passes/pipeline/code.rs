//! A loop's blocks as they will issue once registers are allocated, and the cycles that they take.

use std::ops::Range;

use itertools::Itertools;
use rustc_hash::FxHashMap;
use smallvec::{SmallVec, smallvec};

use crate::analysis::LiveRanges;
use crate::cost::{Issuing, Producer, Read, Simulator, WriteBack};
use crate::machine::{OpcodeInfo, Timing, Traits};
use crate::mir::{BlockId, Instr, Operand, Reg, VReg};
use crate::schedule::loops::body::Body;
use crate::schedule::loops::context::LoopRegisters;
use crate::schedule::loops::timings::LoopTimings;

/// A repeating block is timed over this many trips, after as many to settle.
const SAMPLES: u32 = 2;

/// An instruction as it issues. Reads are by operand position.
pub(super) struct TimedStep<'a> {
    timing: &'a Timing,
    hazard_sets: u32,
    reads: SmallVec<[(usize, Reg); 4]>,
    pub writes: SmallVec<[Reg; 2]>,
    /// The register that it overwrites.
    tied: Option<Reg>,
}

impl TimedStep<'_> {
    fn reads(&self, reg: Reg) -> bool {
        self.reads.iter().any(|&(_, each)| each == reg)
    }
}

/// A block without the copies that cost nothing, and with those that SSA hides.
pub(super) struct Code<'a> {
    pub steps: Vec<TimedStep<'a>>,
    /// Each PHI, and its value from the block itself.
    carried: Vec<(Reg, Reg)>,
    /// The result of each free copy, and its source.
    same: FxHashMap<Reg, Reg>,
}

impl<'a> Code<'a> {
    pub fn new<'i>(
        body: &Body,
        machine: &LoopTimings<'a>,
        registers: &LoopRegisters,
        block: BlockId,
        instrs: impl Iterator<Item = &'i Instr>,
    ) -> Self {
        let view = body.context.view;
        let mut code = Self { steps: Vec::new(), carried: Vec::new(), same: FxHashMap::default() };
        for instr in instrs.filter(|instr| !instr.is_debug()) {
            if instr.is_phi() {
                let next = instr.input_from(block).and_then(Operand::as_reg).map(|each| each.reg);
                code.carried.extend(instr.defs().next().map(Reg::Virtual).zip(next));
            } else if let Some((result, source)) = registers.renaming(instr) {
                code.same.insert(result.into(), code.original(source.into()));
            } else if let Some(info) =
                view.info(instr).or_else(|| view.subtarget.opcode(instr.opcode.as_str()))
                && !info.traits.intersects(Traits::BARRIER | Traits::META)
            {
                code.steps.push(code.step(machine, instr, info));
            }
        }
        code.carried = code.carried.iter().map(|&(phi, next)| (phi, code.original(next))).collect();
        if !code.carried.is_empty() {
            code.add_copies(machine, registers);
        }
        code
    }

    /// The register behind the block's free copies.
    pub fn original(&self, reg: Reg) -> Reg {
        self.same.get(&reg).copied().unwrap_or(reg)
    }

    fn step(&self, machine: &LoopTimings<'a>, instr: &Instr, info: &OpcodeInfo) -> TimedStep<'a> {
        let mut reads = SmallVec::new();
        for (index, operand) in instr.operands.iter().enumerate() {
            if let Some(read) =
                operand.as_reg().filter(|each| each.is_read() && each.reg != Reg::None)
            {
                reads.push((index, self.original(read.reg)));
            }
        }
        let tied = info.operands.iter().position(|each| each.tied_to.is_some());
        TimedStep {
            timing: machine.model.timing(info.id),
            hazard_sets: machine.scheduling.hazard_sets(info),
            reads,
            writes: instr.regs().filter(|each| each.is_def()).map(|each| each.reg).collect(),
            tied: tied
                .and_then(|index| Some(self.original(instr.operands.get(index)?.as_reg()?.reg))),
        }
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
                let copy = TimedStep {
                    timing: machine.copy(registers, vreg),
                    hazard_sets: 0,
                    reads: smallvec![(1, reg)],
                    writes: smallvec![Reg::None],
                    tied: None,
                };
                self.steps.insert(at, copy);
            }
        }
    }

    /// The most words of each bank that are live at once. `waiting` registers are live all along, and
    /// `original` looks through the copies before the block.
    pub fn peaks(
        &self,
        registers: &LoopRegisters,
        waiting: &[VReg],
        original: impl Fn(Reg) -> Reg,
    ) -> LiveRanges {
        // Point n is just before step n. What no step writes is live from the start.
        let mut ranges = FxHashMap::<Reg, Range<usize>>::default();
        let end = self.steps.len() + 1;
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
pub(super) struct Clock<'a> {
    simulator: Simulator<'a>,
    values: FxHashMap<Reg, Producer<'a>>,
}

impl<'a> Clock<'a> {
    pub fn new(machine: &LoopTimings<'a>, model: WriteBack) -> Self {
        Self { simulator: Simulator::new(machine.scheduling, model), values: FxHashMap::default() }
    }

    /// Runs the block once, and returns the cycles that have passed.
    pub fn run(&mut self, code: &Code<'a>) -> f64 {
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

    pub fn per_trip(mut self, code: &Code<'a>) -> f64 {
        let mut sample = || (0..SAMPLES).fold(0.0, |_, _| self.run(code));
        let settled = sample();
        (sample() - settled) / f64::from(SAMPLES)
    }
}
