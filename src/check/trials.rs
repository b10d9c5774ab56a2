//! Runs two functions on input after input, until they differ or there is no more to see.
//!
//! A difference counts only where the first function defines the result. So a run that differs is
//! made again with the open bits followed, and one that branches on such bits shows nothing either
//! way. Agreement is evidence and no proof. Probes measure how good that evidence is: a result
//! that can be spoiled without any effect could be wrong without being seen.

use itertools::Itertools;

use super::comparison::{Comparison, Verdict};
use super::difference::first_difference;
use super::input::Input;
use super::run::{Ending, Run, Runnable};
use super::search::Search;
use crate::mir::{BlockId, Instr, MachineFunction, RegFlags};
use crate::support::hash::mix;
use crate::support::index::IndexVec;

/// How many inputs to try for each trial that is wanted, since many leave at once, and some never end.
const ATTEMPTS_PER_TRIAL: u32 = 24;
/// For each trial that is wanted, a search goes on for so many inputs after its last find.
const PATIENCE_PER_TRIAL: u32 = 6;
/// For each trial that is wanted, a search stops once the first function has run so many instructions.
const STEPS_PER_TRIAL: u64 = 25_000;
/// A run may take this many instructions, and so many more for each one in the function.
const BASE_STEPS: u64 = 10_000;
const STEPS_PER_INSTRUCTION: u64 = 20;
/// How many times longer than the first function the second may run.
const MAX_SLOWDOWN: u64 = 16;
/// On how many inputs a result is spoiled before it is taken not to matter.
const INPUTS_PER_PROBE: usize = 6;

/// A function, and the same made ready to run.
pub(super) type Side<'p, 'a> = (&'a MachineFunction, &'p dyn Runnable<'a>);

pub(super) struct Trials<'p, 'a> {
    first: Side<'p, 'a>,
    second: Side<'p, 'a>,
    limit: u64,
    comparison: Comparison,
    /// Why the last input showed nothing.
    obstacle: String,
    /// The inputs on which the two agreed, with how much was seen and the blocks that were entered.
    agreed: Vec<(Input, usize, IndexVec<BlockId, bool>)>,
}

enum Finding {
    Same,
    /// They differ only after the first has taken one of several ways that it allows.
    Undefined,
    Different(String),
}

impl<'p, 'a> Trials<'p, 'a> {
    pub fn new(first: Side<'p, 'a>, second: Side<'p, 'a>, limit: Option<u64>) -> Self {
        let mut comparison = Comparison::new(first.0, Verdict::Agree);
        comparison.size = first.1.size(&|_| true);
        Self {
            first,
            second,
            limit: limit.unwrap_or(BASE_STEPS + STEPS_PER_INSTRUCTION * comparison.size),
            comparison,
            obstacle: "no input was tried".into(),
            agreed: Vec::new(),
        }
    }

    /// Tries inputs until `wanted` of them have run a good part of the code, and then for as long
    /// as the search finds anything new.
    pub fn search(&mut self, mut search: Search, wanted: u32) {
        let patience =
            if search.is_steered() { wanted.saturating_mul(PATIENCE_PER_TRIAL) } else { 0 };
        let mut full_trials = 0;
        let mut endless = 0;
        let mut since_find = 0;
        let mut steps = 0;
        for _ in 0..wanted.saturating_mul(ATTEMPTS_PER_TRIAL) {
            let input = search.next_input();
            let agreed = self.comparison.trials;
            let expected = self.try_input(&input);
            steps += expected.executed;
            since_find += 1;
            if expected.ending == Ending::OutOfSteps {
                endless += 1;
            } else if search.learn(&input, &expected) {
                since_find = 0;
            }
            // A run that takes an early exit has tested little.
            let reached = self.first.1.size(&|id| expected.entered[id]);
            if self.comparison.trials > agreed && reached * 4 >= self.comparison.size {
                full_trials += 1;
            }
            let is_dear = steps >= STEPS_PER_TRIAL * u64::from(wanted);
            let is_done = full_trials >= wanted && (since_find >= patience || is_dear);
            let is_hopeless = is_dear && endless >= wanted * if agreed == 0 { 4 } else { 1 };
            if is_done || is_hopeless || !self.comparison.agrees() {
                return;
            }
        }
    }

    /// Compares the two on one input, and returns the first one's run.
    pub fn try_input(&mut self, input: &Input) -> Run<'a> {
        let expected = self.first.1.run(input, self.limit);
        if expected.ending == Ending::OutOfSteps {
            self.obstacle = format!("it did not end within {} instructions", self.limit);
            return expected;
        }
        let found = self.second.1.run(input, BASE_STEPS + MAX_SLOWDOWN * expected.executed);
        match self.judge(input, &expected, self.second.0, &found) {
            Finding::Undefined => {
                self.obstacle = "its control flow or its addresses depend on undefined bits".into();
                return expected;
            }
            Finding::Different(text) => {
                let text = text + &self.circumstances(input, &expected, &found);
                self.comparison.verdict = Verdict::Differ(text);
            }
            Finding::Same => {
                self.comparison.trials += 1;
                for (side, run) in [&expected, &found].into_iter().enumerate() {
                    self.comparison.issued[side] += run.issued;
                    self.comparison.slots[side] += run.slots;
                    self.comparison.cycles[side] += run.cycles;
                }
                self.agreed.push((input.clone(), expected.seen(), expected.entered.clone()));
            }
        }
        self.comparison.executed += expected.executed + found.executed;
        self.comparison.modelled += expected.modelled + found.modelled;
        expected
    }

    fn judge(
        &self,
        input: &Input,
        expected: &Run,
        other: &MachineFunction,
        found: &Run,
    ) -> Finding {
        let (function, program) = self.first;
        let mut defined_events = expected.defined_events;
        let mut difference = first_difference((function, expected), (other, found));
        if difference.is_some() && program.ignores_open_bits() {
            let exact = program.run_exactly(input, self.limit);
            defined_events = exact.defined_events;
            difference = first_difference((function, &exact), (other, found));
        }
        match difference {
            None => Finding::Same,
            Some((event, _)) if defined_events.is_some_and(|count| event >= count) => {
                Finding::Undefined
            }
            Some((_, text)) => Finding::Different(text),
        }
    }

    fn circumstances(&self, input: &Input, expected: &Run, found: &Run) -> String {
        let start = self.first.1.describe_start(input);
        let mut text =
            format!("\nwith these inputs, and memory from input {}:\n{start}", input.seed);
        let opcodes = expected.unmodelled.union(&found.unmodelled);
        let opcodes = opcodes.map(|name| name.as_str()).sorted().join(", ");
        if !opcodes.is_empty() {
            text += "\nthese had no semantics, and agree only with their own opcode: ";
            text += &opcodes;
        }
        text
    }

    /// Spoils the results of `count` instructions of the first function, one at a time, and counts
    /// those for which a comparison would have shown it.
    pub fn probe(&mut self, count: u32, seed: u64) {
        if count == 0 || !self.comparison.agrees() {
            return;
        }
        let function = self.first.0;
        let mut candidates = Vec::new();
        for block in function.blocks() {
            for instr in function.instrs(block).iter().filter(|instr| has_result(instr)) {
                candidates.push((mix((seed, function.name(), candidates.len())), block, instr));
            }
        }
        candidates.sort_by_key(|candidate| candidate.0);
        for &(random, block, instr) in candidates.iter().take(count as usize) {
            let inputs =
                self.agreed.iter().filter(|(_, seen, entered)| *seen > 0 && entered[block]);
            let inputs = inputs.map(|each| &each.0).sorted_by_key(|each| mix((random, each.seed)));
            let matters = inputs.take(INPUTS_PER_PROBE).any(|input| self.shows(input, instr));
            self.comparison.probed += 1;
            self.comparison.mattered += u64::from(matters);
        }
    }

    fn shows(&self, input: &Input, spoiled: &Instr) -> bool {
        let (function, program) = self.first;
        let expected = program.run(input, self.limit);
        let found = program.run_spoiling(input, self.limit, Some(spoiled));
        matches!(self.judge(input, &expected, function, &found), Finding::Different(_))
    }

    pub fn finish(mut self) -> Comparison {
        if self.comparison.agrees() && self.comparison.trials == 0 {
            self.comparison.verdict = Verdict::Inconclusive(self.obstacle);
        }
        let is_reached = |block| self.agreed.iter().any(|(_, _, entered)| entered[block]);
        self.comparison.reached = self.first.1.size(&is_reached);
        self.comparison
    }
}

/// Whether it computes something that is meant to be read.
fn has_result(instr: &Instr) -> bool {
    let is_mark = matches!(instr.opcode.as_str(), "PHI" | "IMPLICIT_DEF" | "KILL" | "BUNDLE");
    !is_mark && instr.regs().any(|each| each.is_def() && !each.flags.contains(RegFlags::DEAD))
}
