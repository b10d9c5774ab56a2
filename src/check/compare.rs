//! Compares two functions by running them.

use rayon::prelude::*;

use super::columns::Specializations;
use super::comparison::{Comparison, Verdict};
use super::execution::Execution;
use super::gpu;
use super::input::Input;
use super::interpret::{PoisonCache, SsaProgram};
use super::run::{Ending, Runnable, Setting};
use super::search::Search;
use super::trials::Trials;
use crate::Optimizer;
use crate::lang::rules::Rulebook;
use crate::machine::View;
use crate::mir::ir::EmbeddedIr;
use crate::mir::{MachineFunction, Module, name};
use crate::passes::assembly::without_assembly;
use crate::support::error::{Error, ErrorKind};

const DEFAULT_TRIALS: u32 = 16;
/// How many instructions a run may take on an input that the caller chose.
const MAX_STEPS: u64 = 10_000_000;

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
    probes: u32,
    seed: u64,
    poison_cache: PoisonCache,
    specializations: Specializations,
}

/// What lies around the two functions that are compared.
#[derive(Default)]
struct Surroundings<'a> {
    /// The functions that each may call.
    callees: [&'a [MachineFunction]; 2],
    ir: EmbeddedIr<'a>,
}

impl<'a> Checker<'a> {
    /// Takes the target, the mode and the semantics from the optimizer, and nothing else.
    pub fn new(optimizer: &'a Optimizer) -> Self {
        Self {
            optimizer,
            trials: DEFAULT_TRIALS,
            probes: 0,
            seed: 0,
            poison_cache: PoisonCache::default(),
            specializations: Specializations::default(),
        }
    }

    /// How many inputs to compare each function on, not counting those that skip most of it. A
    /// kernel gets more, in proportion, for as long as they make it do something new.
    pub fn trials(self, trials: u32) -> Self {
        Self { trials, ..self }
    }

    /// Where two functions agree, spoils the results of so many instructions of the first, one at a
    /// time, to see [how many of them matter](Comparison::mattered) on the inputs that were tried.
    pub fn probes(self, probes: u32) -> Self {
        Self { probes, ..self }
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
        Ok(self.compare_with(&book, [before, after], surroundings, None))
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
        Ok(self.compare_with(book, [before, after], &Surroundings::default(), Some(input)))
    }

    /// Compares the functions of the same name, in parallel. One that a module lacks is a difference.
    /// A kernel's arguments fit their types in the module's IR. In final code, calls are followed.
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

    /// Runs a function on one input. It is an error if the function cannot be run, does not end, or takes a way that
    /// it leaves open.
    pub fn run(&self, function: &MachineFunction, input: &Input) -> Result<Execution, Error> {
        let book = self.optimizer.rulebook(function)?;
        let function = self.with_mode(&book, function);
        let surroundings = Surroundings::default();
        let fault =
            |why: &str| Error::new(ErrorKind::Mir, format!("function `{}` {why}", function.name()));
        let program = self.load(&book, [&function; 2], 0, &surroundings);
        let program = program.map_err(|why| fault(&format!("cannot be run: {why}")))?;
        let run = program.run_exactly(input, MAX_STEPS);
        if run.ending != Ending::Returned {
            return Err(fault("does not end"));
        }
        if run.defined_events.is_some() {
            return Err(fault("branches on, or stores at, a value that it leaves open"));
        }
        Ok(Execution::new(run, &function))
    }

    fn with_mode(&self, book: &Rulebook, function: &MachineFunction) -> MachineFunction {
        let mut function = without_known_assembly(book, function);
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
        let setting = Setting {
            book,
            function: functions[side],
            sides: functions,
            callees: surroundings.callees[side],
            ir: &surroundings.ir,
            specializations: &self.specializations,
        };
        if !gpu::knows(book.subtarget.architecture) {
            return Ok(Box::new(SsaProgram::new(setting.function, book, &self.poison_cache)?));
        }
        match functions.map(is_final) {
            [true, true] => gpu::load_final(setting),
            [false, false] => {
                let program = SsaProgram::new(setting.function, book, &self.poison_cache)?;
                Ok(gpu::launch_selected(setting, Box::new(program)))
            }
            _ => Err("only one of the two is final code; stop both at the same pass".into()),
        }
    }

    /// Compares on the input that is given, or else on those that a search finds.
    fn compare_with(
        &self,
        book: &Rulebook,
        [before, after]: [&MachineFunction; 2],
        surroundings: &Surroundings,
        input: Option<&Input>,
    ) -> Comparison {
        // Both start from the first one's mode, since that is a fact about their caller.
        let mut before = self.with_mode(book, before);
        let mut after = without_known_assembly(book, after);
        if !is_final(&before) && !is_final(&after) {
            after.attributes = before.attributes.clone();
            super::gpu::split_fused(&mut before, &book.subtarget);
            super::gpu::split_fused(&mut after, &book.subtarget);
        }
        let programs = [0, 1].map(|side| self.load(book, [&before, &after], side, surroundings));
        let (first, second) = match programs {
            [Ok(first), Ok(second)] => (first, second),
            [Err(why), _] | [_, Err(why)] => {
                let verdict = Verdict::Inconclusive(format!("cannot run it: {why}"));
                return Comparison::new(&before, verdict);
            }
        };
        if let Some(fault) = first.fault() {
            let verdict = Verdict::Inconclusive(format!("the first has a fault: {fault}"));
            return Comparison::new(&before, verdict);
        }
        if let Some(fault) = second.fault() {
            return Comparison::new(&before, Verdict::Differ(format!("a fault: {fault}")));
        }
        let limit = input.map(|_| MAX_STEPS);
        let mut trials = Trials::new((&before, &*first), (&after, &*second), limit);
        match input {
            Some(input) => drop(trials.try_input(input)),
            None => {
                trials.search(Search::new(book, &before, first.choices(), self.seed), self.trials)
            }
        }
        trials.probe(self.probes, self.seed);
        trials.finish()
    }
}

/// Whether registers have been allocated.
fn is_final(function: &MachineFunction) -> bool {
    function.attribute("not-ssa").is_some() && function.registers.iter().next().is_none()
}

/// A statement of inline assembly that is one known instruction runs as that.
fn without_known_assembly(book: &Rulebook, function: &MachineFunction) -> MachineFunction {
    let has_assembly = function.all_instrs().any(|instr| instr.opcode == name!("INLINEASM"));
    let read = has_assembly.then(|| without_assembly(&View::new(function, &book.subtarget)));
    read.flatten().unwrap_or_else(|| function.clone())
}
