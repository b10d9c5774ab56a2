//! Compares two functions by running them.

use std::fmt;

use itertools::Itertools;
use rayon::prelude::*;

use super::columns::Specializations;
use super::difference::first_difference;
use super::gpu;
use super::input::{Input, mix};
use super::interpret::{PoisonCache, SsaProgram};
use super::run::{Ending, FinalCode, Runnable};
use crate::Optimizer;
use crate::lang::rules::Rulebook;
use crate::machine::{OpcodeInfo, Role, Traits};
use crate::mir::ir::EmbeddedIr;
use crate::mir::{Instr, MachineFunction, Module, Operand};
use crate::support::bits::mask;
use crate::support::error::Error;
use crate::support::index::IndexVec;

const DEFAULT_TRIALS: u32 = 16;
/// How many inputs to try for each trial that is wanted, since many leave at once, and some never end.
const ATTEMPTS_PER_TRIAL: u32 = 16;
/// A run may take this many instructions, and so many more for each one in the function.
const BASE_STEPS: u64 = 10_000;
const STEPS_PER_INSTRUCTION: u64 = 20;
/// The limit for an input that the caller chose.
const MAX_STEPS: u64 = 10_000_000;
/// How many times longer than the first function the second may run.
const MAX_SLOWDOWN: u64 = 16;

/// Compares functions by running both on the same inputs.
///
/// ```
/// use eqmir::{Optimizer, check::Checker, mir::Module};
///
/// let before = Module::parse("or.mir", "
/// name: f
/// body: |
///   bb.0:
///     %0:vgpr_32 = COPY $vgpr0
///     %1:vgpr_32 = V_OR_B32_e64 %0, -1, implicit $exec
///     S_ENDPGM 0, implicit %1
/// ")?;
/// let optimizer = Optimizer::builder().cpu("gfx900").build()?;
/// let mut after = before.clone();
/// optimizer.optimize_module(&mut after)?;
/// assert!(Checker::new(&optimizer).compare_modules(&before, &after)?[0].agrees());
/// # Ok::<(), eqmir::Error>(())
/// ```
#[must_use]
pub struct Checker<'a> {
    pub(super) optimizer: &'a Optimizer,
    trials: u32,
    seed: u64,
    poison_cache: PoisonCache,
    specializations: Specializations,
}

/// What lies around the two functions that are compared. Only final code looks there.
#[derive(Default)]
struct Surroundings<'a> {
    /// The functions that each may call.
    callees: [&'a [MachineFunction]; 2],
    ir: EmbeddedIr<'a>,
}

/// Whether the second function does what the first does.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Verdict {
    /// On every input for which the first ran to its end, and there was at least one.
    Agree,
    /// With the inputs and the first effect that differs.
    Differ(String),
    /// Nothing was shown either way, for this reason.
    Inconclusive(String),
}

/// The result of comparing two functions.
#[derive(Clone, Debug)]
pub struct Comparison {
    name: String,
    verdict: Verdict,
    trials: u32,
    executed: u64,
    modelled: u64,
    /// The machine instructions that each function executed in the runs that agreed.
    issued: [u64; 2],
    /// The issue slots that those took. Only final code has any.
    slots: [u64; 2],
    /// The first function's instructions, and how many of them an agreeing run came to.
    size: u64,
    reached: u64,
}

/// Displays each comparison that did not agree, and then the totals.
#[derive(Clone, Copy, Debug)]
pub struct Summary<'a>(pub &'a [Comparison]);

impl<'a> Checker<'a> {
    /// Takes the target, the mode and the semantics from the optimizer, and nothing else.
    pub fn new(optimizer: &'a Optimizer) -> Self {
        let (poison_cache, specializations) = Default::default();
        Self { optimizer, trials: DEFAULT_TRIALS, seed: 0, poison_cache, specializations }
    }

    /// How many inputs to compare each function on, not counting those that skip most of it.
    pub fn trials(self, trials: u32) -> Self {
        Self { trials, ..self }
    }

    /// Chooses other inputs.
    pub fn seed(self, seed: u64) -> Self {
        Self { seed, ..self }
    }

    /// Compares on random inputs. The error is a missing or unsupported target.
    pub fn compare(
        &self,
        before: &MachineFunction,
        after: &MachineFunction,
    ) -> Result<Comparison, Error> {
        self.compare_among(before, after, &Surroundings::default())
    }

    fn compare_among(
        &self,
        before: &MachineFunction,
        after: &MachineFunction,
        surroundings: &Surroundings,
    ) -> Result<Comparison, Error> {
        let book = self.optimizer.rulebook(before)?;
        let constants = compared_constants(&book, before);
        let input = |attempt: u64| {
            let input = Input::new((mix(self.seed) >> 32 << 20) + attempt);
            // Every third input takes the next constant, so that `x == 7` is sometimes true.
            let turn = (attempt / 3).wrapping_add(self.seed) as usize % constants.len().max(1);
            Input { favourite: constants.get(turn).copied().filter(|_| attempt % 3 == 2), ..input }
        };
        let inputs = (0..u64::from(self.trials) * u64::from(ATTEMPTS_PER_TRIAL)).map(input);
        Ok(self.compare_with(&book, [before, after], surroundings, inputs, None))
    }

    /// Compares on one input.
    pub fn compare_on(
        &self,
        before: &MachineFunction,
        after: &MachineFunction,
        input: &Input,
    ) -> Result<Comparison, Error> {
        self.compare_in(&*self.optimizer.rulebook(before)?, before, after, input)
    }

    /// `book` must be one of the optimizer's.
    pub(super) fn compare_in(
        &self,
        book: &Rulebook,
        before: &MachineFunction,
        after: &MachineFunction,
        input: &Input,
    ) -> Result<Comparison, Error> {
        let (surroundings, inputs) = (Surroundings::default(), [input.clone()].into_iter());
        Ok(self.compare_with(book, [before, after], &surroundings, inputs, Some(MAX_STEPS)))
    }

    /// Compares the functions of the same name, in parallel. One that a module lacks is a difference.
    /// In final code, calls within a module are followed, and arguments fit their types in its IR.
    pub fn compare_modules(
        &self,
        before: &Module,
        after: &Module,
    ) -> Result<Vec<Comparison>, Error> {
        let find = |module: &'_ Module, name: &str| {
            module.functions().iter().position(|each| each.name() == name)
        };
        let alone = |function: &MachineFunction, which: &str| {
            Comparison::new(function, Verdict::Differ(format!("it is only in the {which} module")))
        };
        let callees = [before.functions(), after.functions()];
        let surroundings = Surroundings { callees, ir: EmbeddedIr::scan(&before.preamble) };
        let compare = |(index, function): (usize, &MachineFunction)| {
            let in_place =
                after.functions().get(index).filter(|each| each.name() == function.name());
            match in_place.or_else(|| Some(&after.functions()[find(after, function.name())?])) {
                Some(twin) => self.compare_among(function, twin, &surroundings),
                None => Ok(alone(function, "first")),
            }
        };
        let mut all: Vec<_> =
            before.functions().par_iter().enumerate().map(compare).collect::<Result<_, _>>()?;
        let added = after.functions().iter().filter(|each| find(before, each.name()).is_none());
        all.extend(added.map(|function| alone(function, "second")));
        Ok(all)
    }

    /// Runs a function, and reads `length` bytes of a memory afterwards. A byte is `None` if the
    /// function leaves any bit of it open, and the whole is `None` if the function cannot be run,
    /// does not end, or takes a way that it leaves open.
    pub fn run(
        &self,
        function: &MachineFunction,
        input: &Input,
        (space, address, length): (&str, u64, usize),
    ) -> Result<Option<Vec<Option<u8>>>, Error> {
        let (book, function) = (self.optimizer.rulebook(function)?, self.with_mode(function));
        let surroundings = Surroundings::default();
        let Ok(program) = self.load(&book, [&function; 2], 0, &surroundings) else {
            return Ok(None);
        };
        let mut run = program.run_exactly(input, MAX_STEPS);
        let is_defined = run.ending == Ending::Returned && run.defined_events.is_none();
        let byte = |offset| {
            let byte = run.memory.load((space, None, address.wrapping_add(offset)), 8);
            byte.constant().map(|byte| byte as u8)
        };
        Ok(is_defined.then(|| (0..length as u64).map(byte).collect()))
    }

    fn with_mode(&self, function: &MachineFunction) -> MachineFunction {
        let mut function = function.clone();
        for (field, on) in &self.optimizer.options.mode {
            function.set_attribute(&format!("mode.{field}"), &on.to_string());
        }
        function
    }

    /// Makes one of the two functions ready to run. The error says why it cannot be.
    fn load<'p>(
        &'p self,
        book: &'p Rulebook,
        functions: [&'p MachineFunction; 2],
        side: usize,
        surroundings: &'p Surroundings,
    ) -> Result<Box<dyn Runnable<'p> + 'p>, String> {
        let function = functions[side];
        match (gpu::final_code(book.subtarget.architecture), functions.map(is_final)) {
            (Some(load), [true, true]) => load(FinalCode {
                book,
                function,
                sides: functions,
                callees: surroundings.callees[side],
                ir: &surroundings.ir,
                specializations: &self.specializations,
            }),
            (Some(_), [true, false] | [false, true]) => {
                Err("only one of the two is final code; stop both at the same pass".into())
            }
            _ => Ok(Box::new(SsaProgram::new(function, book, &self.poison_cache)?)),
        }
    }

    fn compare_with(
        &self,
        book: &Rulebook,
        [before, after]: [&MachineFunction; 2],
        surroundings: &Surroundings,
        inputs: impl Iterator<Item = Input>,
        limit: Option<u64>,
    ) -> Comparison {
        // Both start from the first one's mode, since that is a fact about their caller.
        let (before, mut after) = (self.with_mode(before), after.clone());
        if !is_final(&before) && !is_final(&after) {
            after.attributes = before.attributes.clone();
        }
        let programs = [0, 1].map(|side| self.load(book, [&before, &after], side, surroundings));
        let (first, second) = match programs {
            [Ok(first), Ok(second)] => (first, second),
            [Err(why), _] | [_, Err(why)] => {
                let verdict = Verdict::Inconclusive(format!("cannot run it: {why}"));
                return Comparison::new(&before, verdict);
            }
        };
        let size = first.size(&|_| true);
        let limit = limit.unwrap_or(BASE_STEPS + STEPS_PER_INSTRUCTION * size);
        let mut entered = IndexVec::filled(false, before.blocks.len());
        let (mut full_trials, mut wasted) = (0, 0);
        let mut comparison = Comparison::new(&before, Verdict::Agree);
        let mut obstacle = "no input was tried".to_string();
        for input in inputs {
            // Once there is a verdict, runs that do not end are not worth their time.
            if wasted >= self.trials * if comparison.trials == 0 { 4 } else { 1 } {
                break;
            }
            let mut expected = first.run(&input, limit);
            if expected.ending == Ending::OutOfSteps {
                wasted += 1;
                obstacle = format!("it did not end within {limit} instructions");
                continue;
            }
            let found = second.run(&input, BASE_STEPS + MAX_SLOWDOWN * expected.executed);
            let mut difference = first_difference((&before, &expected), (&after, &found));
            if difference.is_some() && first.ignores_open_bits() {
                expected = first.run_exactly(&input, limit);
                difference = first_difference((&before, &expected), (&after, &found));
            }
            match difference {
                Some((event, _)) if expected.defined_events.is_some_and(|count| event >= count) => {
                    obstacle = "its control flow or its addresses depend on undefined bits".into();
                    continue;
                }
                Some((_, text)) => {
                    let (start, seed) = (first.describe_start(&input), input.seed);
                    let mut text = format!(
                        "{text}\nwith these inputs, and memory from input {seed}:\n{start}"
                    );
                    let opcodes = expected.unmodelled.union(&found.unmodelled);
                    let opcodes = opcodes.map(|name| name.as_str()).sorted().join(", ");
                    if !opcodes.is_empty() {
                        text += "\nthese had no semantics, and agree only with their own opcode: ";
                        text += &opcodes;
                    }
                    comparison.verdict = Verdict::Differ(text);
                }
                None => {
                    comparison.trials += 1;
                    comparison.issued[0] += expected.issued;
                    comparison.issued[1] += found.issued;
                    comparison.slots[0] += expected.slots;
                    comparison.slots[1] += found.slots;
                    // A run that takes an early exit has tested little.
                    full_trials += u32::from(first.size(&|id| expected.entered[id]) * 4 >= size);
                    entered
                        .iter_mut()
                        .zip(expected.entered.iter())
                        .for_each(|(all, new)| *all |= new);
                }
            }
            comparison.executed += expected.executed + found.executed;
            comparison.modelled += expected.modelled + found.modelled;
            if full_trials == self.trials || !comparison.agrees() {
                break;
            }
        }
        if comparison.agrees() && comparison.trials == 0 {
            comparison.verdict = Verdict::Inconclusive(obstacle);
        }
        Comparison { size, reached: first.size(&|id| entered[id]), ..comparison }
    }
}

/// Whether registers have been allocated.
fn is_final(function: &MachineFunction) -> bool {
    function.attribute("not-ssa").is_some() && function.registers.iter().next().is_none()
}

/// The numbers that the function compares with: first those that stand in a comparison, and then
/// those that it moves into a register, from where they may reach one.
fn compared_constants(book: &Rulebook, function: &MachineFunction) -> Vec<u64> {
    let (subtarget, mut compared, mut moved) = (&book.subtarget, Vec::new(), Vec::new());
    for instr in function.all_instrs() {
        let Some(info) = subtarget.opcode_named(instr.opcode) else { continue };
        let gives_truth = match &info.operands[..info.defs] {
            [] => [Role::Flag, Role::Scratch, Role::Lanes]
                .iter()
                .any(|&role| subtarget.has_role(&info.implicit_defs, role)),
            [result] => {
                subtarget.target.is_uniform(result.bank)
                    && subtarget.has_role(&info.implicit_uses, Role::Lanes)
            }
            _ => false,
        };
        let list = match info.sources() {
            _ if info.traits.intersects(Traits::EFFECTS) => continue,
            _ if gives_truth => &mut compared,
            [_] => &mut moved,
            _ => continue,
        };
        list.extend(immediates(instr, info));
    }
    compared.into_iter().chain(moved).unique().collect()
}

fn immediates(instr: &Instr, info: &OpcodeInfo) -> impl Iterator<Item = u64> {
    instr.operands.iter().zip(&info.operands).filter_map(|pair| match pair {
        (&Operand::Imm(value), operand) if operand.default.is_none() => {
            Some(value as u64 & mask(operand.bits) as u64)
        }
        _ => None,
    })
}

impl Comparison {
    fn new(function: &MachineFunction, verdict: Verdict) -> Self {
        Self {
            name: function.name().into(),
            verdict,
            trials: 0,
            executed: 0,
            modelled: 0,
            issued: [0; 2],
            slots: [0; 2],
            size: 0,
            reached: 0,
        }
    }

    /// The function's name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// What was found.
    pub fn verdict(&self) -> &Verdict {
        &self.verdict
    }

    /// Whether the verdict is [`Verdict::Agree`].
    pub fn agrees(&self) -> bool {
        self.verdict == Verdict::Agree
    }

    /// On how many inputs the functions agreed.
    pub fn trials(&self) -> u32 {
        self.trials
    }

    /// How many instructions the two functions executed in the runs that were compared.
    pub fn executed(&self) -> u64 {
        self.executed
    }

    /// How many of those had real semantics. The others gave a hash of their inputs.
    pub fn modelled(&self) -> u64 {
        self.modelled
    }

    /// For final code, the issue slots that the first and the second function took in the runs
    /// that agreed. Waiting for memory or for a result takes none.
    pub fn issue_slots(&self) -> Option<(u64, u64)> {
        (self.slots != [0; 2]).then_some(self.slots.into())
    }
}

impl fmt::Display for Comparison {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "function `{}` ", self.name)?;
        match &self.verdict {
            Verdict::Agree => {
                write!(f, "agrees on {} inputs", self.trials)?;
                let Some((before, after)) = self.issue_slots() else { return Ok(()) };
                let [first, second] = self.issued;
                write!(f, "; instructions {first} -> {second}, issue slots {before} -> {after}")
            }
            Verdict::Inconclusive(why) => write!(f, "was not checked: {why}"),
            Verdict::Differ(text) => write!(f, "differs: {}", text.replace('\n', "\n  ")),
        }
    }
}

impl fmt::Display for Summary<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let all = self.0.iter();
        all.clone().filter(|each| !each.agrees()).try_for_each(|each| writeln!(f, "{each}"))?;
        let agree = all.clone().filter(|each| each.agrees()).count();
        let differ = all.clone().filter(|each| matches!(each.verdict, Verdict::Differ(_))).count();
        write!(
            f,
            "functions: {agree} agree, {differ} differ, {} not checked",
            all.len() - agree - differ
        )?;
        let total = |count: fn(&Comparison) -> u64| all.clone().map(count).sum::<u64>();
        // Rounded down, so that 100% means all.
        let percent = |part: u64, whole: u64| (part * 1000 / whole.max(1)) as f64 / 10.0;
        let executed = total(Comparison::executed);
        let modelled = percent(total(Comparison::modelled), executed);
        let reached = percent(total(|each| each.reached), total(|each| each.size));
        write!(f, "; {executed} instructions executed, {modelled:.1}% with real semantics")?;
        if agree == all.len() {
            write!(f, "; {reached:.1}% of the code reached")?;
        }
        let (before, after) = (total(|each| each.issued[0]), total(|each| each.issued[1]));
        writeln!(
            f,
            "\nmachine instructions in the runs that agreed: {before} before, {after} after"
        )?;
        match (total(|each| each.slots[0]), total(|each| each.slots[1])) {
            (0, 0) => Ok(()),
            (before, after) => writeln!(f, "their issue slots: {before} before, {after} after"),
        }
    }
}
