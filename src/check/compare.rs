//! Compares two functions by running them.

use std::fmt;

use itertools::{EitherOrBoth, Itertools};
use rayon::prelude::*;

use super::input::{Input, mix};
use super::interpret::{Ending, Event, Leeways, Program, Run, Word};
use crate::Optimizer;
use crate::bits::Bits;
use crate::error::Error;
use crate::index::IndexVec;
use crate::mir::{Instr, MachineFunction, Module};
use crate::rules::Rulebook;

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
    leeways: Leeways,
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
        Self { optimizer, trials: DEFAULT_TRIALS, seed: 0, leeways: Leeways::default() }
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
        let attempts = 0..u64::from(self.trials) * u64::from(ATTEMPTS_PER_TRIAL);
        let inputs = attempts.map(|attempt| Input::new((mix(self.seed) >> 32 << 20) + attempt));
        self.compare_with(&*self.optimizer.rulebook(before)?, before, after, inputs, None)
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
        self.compare_with(book, before, after, [input.clone()].into_iter(), Some(MAX_STEPS))
    }

    /// Compares the functions of the same name, in parallel. One that a module lacks is a difference.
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
        let compare = |(index, function): (usize, &MachineFunction)| {
            let in_place =
                after.functions().get(index).filter(|each| each.name() == function.name());
            match in_place.or_else(|| Some(&after.functions()[find(after, function.name())?])) {
                Some(twin) => self.compare(function, twin),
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
        let Ok(program) = Program::new(&function, &book, &self.leeways) else { return Ok(None) };
        let run = program.run(input, MAX_STEPS);
        let byte = |offset| {
            let byte = run.memory.load(input, (space, None, address.wrapping_add(offset)), 8);
            byte.constant().map(|byte| byte as u8)
        };
        let is_defined = run.ending == Ending::Returned && run.defined_events.is_none();
        Ok(is_defined.then(|| (0..length as u64).map(byte).collect()))
    }

    fn with_mode(&self, function: &MachineFunction) -> MachineFunction {
        let mut function = function.clone();
        for (field, on) in &self.optimizer.options.mode {
            function.set_attribute(&format!("mode.{field}"), &on.to_string());
        }
        function
    }

    fn compare_with(
        &self,
        book: &Rulebook,
        before: &MachineFunction,
        after: &MachineFunction,
        inputs: impl Iterator<Item = Input>,
        limit: Option<u64>,
    ) -> Result<Comparison, Error> {
        // Both start from the first one's mode, since that is a fact about their caller.
        let (before, mut after) = (self.with_mode(before), after.clone());
        after.attributes = before.attributes.clone();
        let programs = [&before, &after].map(|each| Program::new(each, book, &self.leeways));
        let (first, second) = match programs {
            [Ok(first), Ok(second)] => (first, second),
            [Err(why), _] | [_, Err(why)] => {
                return Ok(Comparison::new(
                    &before,
                    Verdict::Inconclusive(format!("cannot run it: {why}")),
                ));
            }
        };
        let size = first.size(|_| true);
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
            let expected = first.run(&input, limit);
            if expected.ending == Ending::OutOfSteps {
                wasted += 1;
                obstacle = format!("it did not end within {limit} instructions");
                continue;
            }
            let found = second.run(&input, BASE_STEPS + MAX_SLOWDOWN * expected.executed);
            match first_difference((&before, &expected), (&after, &found)) {
                Some((event, _)) if expected.defined_events.is_some_and(|count| event >= count) => {
                    obstacle = "its control flow or its addresses depend on undefined bits".into();
                    continue;
                }
                Some((_, text)) => {
                    let (start, seed) = (first.describe_start(&input), input.seed);
                    let text = format!(
                        "{text}\nwith these inputs, and memory from input {seed}:\n{start}"
                    );
                    comparison.verdict = Verdict::Differ(text);
                }
                None => {
                    comparison.trials += 1;
                    comparison.issued[0] += expected.issued;
                    comparison.issued[1] += found.issued;
                    // A run that takes an early exit has tested little.
                    full_trials += u32::from(first.size(|id| expected.entered[id]) * 4 >= size);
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
        Ok(Comparison { size, reached: first.size(|id| entered[id]), ..comparison })
    }
}

/// Whether `found` is a value that `expected` allows.
fn allows(expected: Bits, found: Bits) -> bool {
    (expected.value ^ found.value) & !expected.unknown == 0
}

/// In hexadecimal, with `?` for a digit that is wholly open.
fn hex(value: Bits, bits: u16) -> String {
    let digit = |index: u16| match value.slice(index * 4, 4) {
        Bits { unknown: 0xf, .. } => "?".into(),
        digit => format!("{:x}", digit.value),
    };
    format!("0x{}", (0..bits.div_ceil(4)).rev().map(digit).join(""))
}

/// The number of the first event that differs, and how it does.
fn first_difference(
    (before, expected): (&MachineFunction, &Run),
    (after, found): (&MachineFunction, &Run),
) -> Option<(usize, String)> {
    let show = |function: &MachineFunction, instr: Option<&Instr>| {
        instr.map_or("the end of the function".into(), |instr| {
            format!("`{}`", function.display(instr))
        })
    };
    let difference = |a: &Event, b: &Event| {
        let stores = a.stores.iter().merge_join_by(&b.stores, |a, b| a.0.cmp(&b.0));
        for pair in stores {
            let bits = |each: &(_, super::interpret::Byte)| Bits {
                value: each.1.value.into(),
                unknown: each.1.unknown.into(),
            };
            if matches!(pair, EitherOrBoth::Both(a, b) if allows(bits(a), bits(b))) {
                continue;
            }
            let (space, lane, address) = pair.clone().into_left().0;
            let lane = lane.map_or(String::new(), |lane| format!(" of lane {lane}"));
            let (a, b) = pair.left_and_right();
            let [a, b] = [(before, a), (after, b)].map(|(function, store)| {
                store.map_or("is not written".into(), |store| {
                    format!("{} from {}", hex(bits(store), 8), show(function, Some(store.1.writer)))
                })
            });
            return Some(format!(
                "the byte at {address:#x} in {space} memory{lane}\nbefore: {a}\nafter:  {b}"
            ));
        }
        let (first, second) = (show(before, a.instr), show(after, b.instr));
        let outline =
            |event: &Event| (event.instr.map(Instr::opcode), event.lanes, event.words.len());
        if outline(a) != outline(b) {
            let (a, b) = (a.lanes, b.lanes);
            return Some(format!(
                "the next effect\nbefore: {first} in lanes {a:#x}\nafter:  {second} in lanes {b:#x}"
            ));
        }
        let (a, b): (&Word, &Word) =
            a.words.iter().zip(&b.words).find(|(a, b)| !allows(a.value, b.value))?;
        let what = a
            .operand
            .map_or("the mode".into(), |index| format!("operand {index} in lane {}", a.lane));
        let (a, b) = (hex(a.value, a.bits), hex(b.value, b.bits));
        Some(format!("{what}\nbefore: {a} at {first}\nafter:  {b} at {second}"))
    };
    let pairs = expected.events.iter().zip(&found.events).enumerate();
    pairs.clone().find_map(|(index, (a, b))| Some((index, difference(a, b)?))).or_else(|| {
        let is_same =
            found.ending == expected.ending && found.events.len() == expected.events.len();
        (!is_same).then(|| (pairs.len(), "its end: one of the two runs on".into()))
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
}

impl fmt::Display for Comparison {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "function `{}` ", self.name)?;
        match &self.verdict {
            Verdict::Agree => write!(f, "agrees on {} inputs", self.trials),
            Verdict::Inconclusive(why) => write!(f, "was not checked: {why}"),
            Verdict::Differ(text) => {
                write!(f, "differs: {}", text.replace('\n', "\n  "))?;
                match self.executed - self.modelled {
                    0 => Ok(()),
                    count => write!(
                        f,
                        "\n  {count} executed instructions had no semantics, and agree only with their own opcode"
                    ),
                }
            }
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
        )
    }
}
