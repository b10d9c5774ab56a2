//! The library's front door.

mod builder;
mod description;
pub(crate) mod files;
mod pipelining;
pub mod prelegalize;
mod strategy;
#[cfg(test)]
mod tests;

use std::sync::{Arc, Mutex, PoisonError};

use rayon::prelude::*;
use rustc_hash::FxHashMap;

pub use self::builder::{Objective, OptimizerBuilder};
pub use self::description::{Description, OperandDescription};
pub use self::strategy::Strategy;
use crate::lang::rules::{Library, RuleFile, Rulebook};
use crate::machine::OBSERVES_HIDDEN_STATE;
use crate::machine::{Architecture, Subtarget, SubtargetKey};
use crate::mir::{MachineFunction, Module};
use crate::passes::driver::{Driver, StageReport};
use crate::passes::pipeline::Request;
use crate::passes::{Stage, for_llc};
use crate::report::{FunctionReport, Report};
use crate::support::error::{Diagnostic, Error};
use crate::targets;

/// Optimizes machine functions. Build one and share it: it is `Send` and `Sync`, and it keeps the
/// rules that it has compiled.
///
/// ```
/// use eqmir::{Optimizer, mir::Module};
///
/// let mut module = Module::parse("add.mir", "
/// name: add_one
/// body: |
///   bb.0:
///     %0:vgpr_32 = COPY $vgpr0
///     %1:vgpr_32 = V_MOV_B32_e32 1, implicit $exec
///     %2:vgpr_32 = V_ADD_U32_e64 %0, %1, 0, implicit $exec
///     S_ENDPGM 0, implicit %2
/// ")?;
/// let optimizer = Optimizer::builder().cpu("gfx1100").build()?;
/// let report = optimizer.optimize_module(&mut module)?;
/// assert_eq!(report.functions()[0].instructions_after(), 2);
/// assert!(module.to_string().contains("V_ADD_U32_e64 %0, 1, 0"));
/// # Ok::<(), eqmir::Error>(())
/// ```
pub struct Optimizer {
    pub(crate) options: OptimizerBuilder,
    /// Those that the files describe, and then ours.
    pub(crate) architectures: Vec<&'static Architecture>,
    files: Vec<RuleFile>,
    warnings: Vec<Diagnostic>,
    libraries: Mutex<FxHashMap<&'static str, Arc<Library>>>,
    books: Mutex<FxHashMap<SubtargetKey, Arc<Rulebook>>>,
}

impl std::fmt::Debug for Optimizer {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Optimizer").field("options", &self.options).finish_non_exhaustive()
    }
}

impl Optimizer {
    /// Starts from the shipped rules, and the target that the input names.
    pub fn builder() -> OptimizerBuilder {
        OptimizerBuilder::default()
    }

    /// What in the added rule files loads, but cannot do what it seems to: a rule that can never
    /// fire, say, or semantics that disagree with the shipped ones.
    pub fn warnings(&self) -> &[Diagnostic] {
        &self.warnings
    }

    /// Optimizes every function of a module, in parallel, and mends what llc could not read back.
    ///
    /// On an error the module is as it was. That is a missing or unsupported target, a false rule, or a function
    /// that llc would not resume rightly from text. [`optimize_function`](Self::optimize_function) takes such
    /// a function, for uses that only look at the result.
    pub fn optimize_module(&self, module: &mut Module) -> Result<Report, Error> {
        self.check_resumable(module)?;
        self.optimize_all(module)
    }

    /// An error for each function that llc would not resume rightly from the module's text.
    pub(crate) fn check_resumable(&self, module: &Module) -> Result<(), Error> {
        let mut errors = Vec::new();
        for function in module.functions() {
            errors.extend(for_llc::losses(function, &self.rulebook(function)?.subtarget));
        }
        Error::gather(errors)
    }

    /// The same as `optimize_module`, for a result that llc will not be given.
    pub(crate) fn optimize_all(&self, module: &mut Module) -> Result<Report, Error> {
        let mut results = module.functions.clone();
        let reports = results.par_iter_mut().map(|function| {
            let report = self.optimize_function(function)?;
            for_llc::prepare_for_llc(function, &self.rulebook(function)?.subtarget);
            Ok(report)
        });
        let reports: Vec<Result<FunctionReport, Error>> = reports.collect();
        // Asked only now, the rulebooks name the same false rules in whatever order the threads ran.
        let books = module.functions.iter().filter_map(|function| self.rulebook(function).ok());
        Error::gather(books.filter_map(|book| book.refuted().err()))?;
        let mut functions = reports.into_iter().collect::<Result<Vec<_>, _>>()?;
        module.functions = results;
        if let Some(first) = functions.first_mut() {
            first.warnings.extend(module.version_warning().map(String::from));
        }
        Ok(Report { functions })
    }

    /// Optimizes one function. On an error, which is a missing or unsupported target or a false rule, it is as it was.
    pub fn optimize_function(
        &self,
        function: &mut MachineFunction,
    ) -> Result<FunctionReport, Error> {
        Ok(self.run_stage(Stage::Ssa, function, &Request::new())?.report)
    }

    /// On a GPU, computes cheap values again inside the loops that read them, where that is likely to
    /// win a wave or avoid a spill. It adds at most 1% to the modelled cycles.
    ///
    /// Call it after LLVM's last `early-machinelicm`, which would undo it. The errors are those of
    /// [`optimize_function`](Self::optimize_function).
    pub fn recompute_function(
        &self,
        function: &mut MachineFunction,
    ) -> Result<FunctionReport, Error> {
        Ok(self.run_stage(Stage::Hoisted, function, &Request::new())?.report)
    }

    /// On a GPU, orders a kernel's blocks so that it spills less and its waves wait less.
    ///
    /// Call it after LLVM's `machine-scheduler`. The errors are those of [`optimize_function`](Self::optimize_function).
    pub fn reorder_function(
        &self,
        function: &mut MachineFunction,
    ) -> Result<FunctionReport, Error> {
        Ok(self.run_stage(Stage::Scheduled, function, &Request::new())?.report)
    }

    /// On a GPU, makes one instruction of two moves or scalar logical operations whose registers are the halves
    /// of an aligned pair.
    ///
    /// Call it after register allocation and LLVM's `postrapseudos`, and before waits are inserted. The errors are
    /// those of [`optimize_function`](Self::optimize_function).
    pub fn pair_registers(&self, function: &mut MachineFunction) -> Result<FunctionReport, Error> {
        Ok(self.run_stage(Stage::Allocated, function, &Request::new())?.report)
    }

    /// Runs the passes that the function's target has for one stage. This is the plugin's way in.
    #[doc(hidden)]
    pub fn run_stage(
        &self,
        stage: Stage,
        function: &mut MachineFunction,
        request: &Request,
    ) -> Result<StageReport, Error> {
        let book = self.rulebook(function)?;
        let passes = targets::passes(book.subtarget.architecture);
        let driver = Driver { passes, book: &book, options: &self.options.pass, request };
        self.with_overrides(function, |function| driver.run(stage, function))
    }

    /// Runs `action` on the function while it has the floating-point mode and the objective of our options.
    pub(crate) fn with_overrides<T>(
        &self,
        function: &mut MachineFunction,
        action: impl FnOnce(&mut MachineFunction) -> T,
    ) -> T {
        if self.options.mode.is_empty() && self.options.objective.is_none() {
            return action(function);
        }
        let own = function.attributes.clone();
        for (field, on) in &self.options.mode {
            function.set_attribute(&format!("mode.{field}"), &on.to_string());
        }
        for key in ["optsize", "minsize"] {
            match self.options.objective {
                Some(Objective::Size) => function.set_attribute(key, ""),
                Some(_) => drop(Arc::make_mut(&mut function.attributes).remove(key)),
                None => {}
            }
        }
        let result = action(function);
        function.attributes = own;
        result
    }

    /// The rules for the function's subtarget.
    pub(crate) fn rulebook(&self, function: &MachineFunction) -> Result<Arc<Rulebook>, Error> {
        let attribute =
            |key| function.attribute(key).filter(|value| !value.is_empty()).map(String::from);
        let SubtargetKey { triple, cpu, features } = &self.options.subtarget;
        // The input's features are those of its own CPU.
        let keeps_features =
            cpu.is_none() || attribute("target-cpu").is_none_or(|own| Some(own) == *cpu);
        let own_features =
            attribute("target-features").filter(|_| keeps_features).unwrap_or_default();
        let key = SubtargetKey {
            triple: triple.clone().or_else(|| attribute("target-triple")),
            cpu: cpu.clone().or_else(|| attribute("target-cpu")),
            features: format!("{own_features},{features}"),
        };
        let book = self.rulebook_for(&key)?;
        if !book.subtarget.target.observes_hidden_state(function) {
            return Ok(book);
        }
        let features = format!("{},{OBSERVES_HIDDEN_STATE}", key.features);
        self.rulebook_for(&SubtargetKey { features, ..key })
    }

    pub(crate) fn rulebook_for(&self, key: &SubtargetKey) -> Result<Arc<Rulebook>, Error> {
        let mut books = self.books.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(book) = books.get(key) {
            return Ok(book.clone());
        }
        let subtarget = Subtarget::new(key.architecture(&self.architectures)?, key)?;
        let library = self.library(subtarget.architecture)?;
        Ok(books.entry(key.clone()).or_insert(Arc::new(Rulebook::new(subtarget, library))).clone())
    }

    pub(crate) fn library(
        &self,
        architecture: &'static Architecture,
    ) -> Result<Arc<Library>, Error> {
        let mut libraries = self.libraries.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(library) = libraries.get(architecture.name) {
            return Ok(library.clone());
        }
        let (mut library, mut errors) =
            Library::new(architecture, &self.files, &self.options.selection);
        library.weights.hook = self.options.cost.clone();
        if self.options.objective == Some(Objective::Registers) {
            library.weights.pressure *= library.weights.registers_first;
        }
        let library = Arc::new(library);
        let shipped_too = self.options.checks_shipped;
        if shipped_too || self.extends(architecture) {
            errors.extend(on_samples(&library, |book| book.check(shipped_too))?);
        }
        Error::gather(errors)?;
        Ok(libraries.entry(architecture.name).or_insert(library).clone())
    }

    pub(crate) fn has_added_rules(&self) -> bool {
        self.files.iter().any(|file| !file.is_shipped)
    }

    /// Whether any of the user's files is for this architecture.
    fn extends(&self, architecture: &Architecture) -> bool {
        let mut targets = self.files.iter().map(|file| file.architecture);
        targets.any(|target| target.is_none_or(|each| each.name == architecture.name))
    }
}

/// All that `examine` finds in a library on its architecture's samples.
fn on_samples(
    library: &Arc<Library>,
    examine: impl Fn(&Rulebook) -> Vec<Error>,
) -> Result<Vec<Error>, Error> {
    let mut findings = Vec::new();
    for key in library.architecture.sample_keys() {
        let subtarget = Subtarget::new(library.architecture, &key)?;
        findings.extend(examine(&Rulebook::new(subtarget, library.clone())));
    }
    Ok(findings)
}
