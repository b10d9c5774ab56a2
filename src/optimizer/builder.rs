use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use itertools::Itertools;

use super::files::{load, open};
use super::{Optimizer, on_samples};
use crate::cost::custom::{Candidate, CostHook, Facts, Hook};
use crate::engine::extract::Extraction;
use crate::lang::rules::{RuleFile, Rulebook, Selection};
use crate::machine::{Architecture, BuiltIns, SubtargetKey};
use crate::passes::{Options, Pass, Purpose};
use crate::support::error::{Error, ErrorKind, Source};
use crate::targets::{self, LLVM_VERSIONS};

/// Each step deeper takes room on the stack.
const MAX_DEPTH: usize = 64;
const MAX_NODES: usize = 100_000;

/// What to minimize first.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Objective {
    /// Modelled time, even in a function that is `optsize`.
    Time,
    /// Size, as if each function were `minsize`.
    Size,
    /// Time, but a register seldom lives longer than in the input.
    Registers,
}

#[derive(Clone, Debug)]
enum RuleSource {
    Path(PathBuf),
    Text { name: String, text: String },
}

/// The options of an [`Optimizer`].
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct OptimizerBuilder {
    pub(crate) subtarget: SubtargetKey,
    pub(crate) mode: Vec<(String, bool)>,
    pub(crate) selection: Selection,
    pub(crate) pass: Options,
    pub(super) objective: Option<Objective>,
    pub(super) cost: Option<CostHook>,
    /// Whether to compile all of our own rules too when they are loaded, as for the user's.
    pub(crate) checks_shipped: bool,
    rules: Vec<RuleSource>,
    llvm: Option<u32>,
}

impl OptimizerBuilder {
    /// Overrides the input's target triple.
    pub fn triple(mut self, triple: impl Into<String>) -> Self {
        self.subtarget.triple = Some(triple.into());
        self
    }

    /// Overrides the input's CPU.
    pub fn cpu(mut self, cpu: impl Into<String>) -> Self {
        self.subtarget.cpu = Some(cpu.into());
        self
    }

    /// Adds to the input's features, as llc's `-mattr` does: `+wavefrontsize64,-real-true16`.
    pub fn features(mut self, features: impl AsRef<str>) -> Self {
        self.subtarget.features += &format!(",{}", features.as_ref());
        self
    }

    /// Overrides one field of the floating-point mode, named as in MIR: `ieee`, `dx10-clamp`,
    /// `fp32-output-denormals` and so on.
    pub fn fp_mode(mut self, field: impl Into<String>, on: bool) -> Self {
        self.mode.push((field.into(), on));
        self
    }

    /// Adds a rule file, or all the `.rules` files in a folder. One may describe a target of your own.
    pub fn rules(mut self, path: impl Into<PathBuf>) -> Self {
        self.rules.push(RuleSource::Path(path.into()));
        self
    }

    /// Adds the text of a rule file. `file_name` appears in errors, and its stem names the set.
    pub fn rules_text(mut self, file_name: impl Into<String>, text: impl Into<String>) -> Self {
        self.rules.push(RuleSource::Text { name: file_name.into(), text: text.into() });
        self
    }

    /// Whether to use the shipped rules, which is the default. Their semantics are always loaded.
    pub fn default_rules(mut self, on: bool) -> Self {
        self.selection.without_shipped = !on;
        self
    }

    /// Switches off one rule, all those of one file, a pass or an analysis, by name.
    pub fn disable(mut self, name: impl Into<String>) -> Self {
        let name = name.into();
        self.pass.disabled.push(name.clone());
        self.selection.disabled.push(name);
        self
    }

    /// Makes the pass of this name fail, so that a test can see what its caller does then.
    #[doc(hidden)]
    pub fn fail(mut self, pass: impl Into<String>) -> Self {
        self.pass.failing = Some(pass.into());
        self
    }

    /// Whether reports list each [`Change`](crate::report::Change).
    pub fn explain(mut self, on: bool) -> Self {
        self.pass.explains = on;
        self
    }

    /// Whether reports give modelled cycles and a GPU's live registers, which is the default. Counting
    /// those takes a tenth of the optimizer's time.
    pub fn measure(mut self, on: bool) -> Self {
        self.pass.skips_figures = !on;
        self
    }

    /// Whether reports keep each function's [`graph`](crate::FunctionReport::graph).
    pub fn keep_graphs(mut self, on: bool) -> Self {
        self.pass.draws = on;
        self
    }

    /// What the optimizer minimizes. By default that is time, unless a function's attributes ask for size.
    pub fn objective(self, objective: Objective) -> Self {
        Self { objective: Some(objective), ..self }
    }

    /// Prices each instruction, for one run of it, in the unit of the weights. A price is held between 0 and
    /// 10,000, and a NaN means the default. Copies and live ranges keep their weights, and so do cycles on a
    /// CPU with a machine model. The same candidate must always get the same price.
    pub fn cost(self, price: impl Fn(&Candidate) -> f32 + Send + Sync + 'static) -> Self {
        Self { cost: Some(Hook(Arc::new(price))), ..self }
    }

    /// Adds a guard that your rules can name, as in `(where (NAME ?x ?y))`. It gets the facts of those variables.
    ///
    /// A proof cannot see into Rust. If a rule file also `define`s a function of this name, proofs and tests assume
    /// that it holds wherever the guard passes, and [say so](crate::check::RuleVerdict::trusted_guards).
    /// Otherwise a proof assumes nothing, so the rule must be right without the guard, and a test asks the
    /// guard about each of its values.
    pub fn guard(
        mut self,
        name: impl Into<String>,
        passes: impl Fn(&[Facts]) -> bool + Send + Sync + 'static,
    ) -> Self {
        self.selection.guards.insert(name.into(), Hook(Arc::new(passes)));
        self
    }

    /// How many nodes the rules may add for each instruction: 400 by default, and at most 100,000.
    pub fn max_nodes(mut self, nodes: usize) -> Self {
        self.pass.limits.nodes = nodes;
        self
    }

    /// How many rules may build on one another: 24 by default, and at most 64.
    pub fn max_depth(mut self, depth: usize) -> Self {
        self.pass.limits.depth = depth;
        self
    }

    /// How to choose among the equal forms of a function.
    pub fn extraction(mut self, extraction: Extraction) -> Self {
        self.pass.extraction = extraction;
        self
    }

    /// Has reports say, in [`near_misses`](crate::report::FunctionReport::near_misses), what became of a rule.
    /// With the name of a pass, such as `flatten`, they say why it left each place alone.
    pub fn why_not(mut self, rule: impl Into<String>) -> Self {
        self.pass.watched = Some(rule.into());
        self
    }

    /// The major version of the LLVM whose opcodes and register classes the functions have: 22, the default, or 23.
    pub fn llvm(self, major: u32) -> Self {
        Self { llvm: Some(major), ..self }
    }

    /// Loads the rules and checks the user's against the tables. The error lists every fault.
    ///
    /// Each of the user's rules is tested when it first matches. A false one is an error of that run.
    pub fn build(self) -> Result<Optimizer, Error> {
        let sources = self.rules.iter().flat_map(|rules| match rules {
            RuleSource::Path(path) => open(path),
            RuleSource::Text { name, text } => vec![Ok(Source::new(ErrorKind::Rules, name, text))],
        });
        let mut errors = Vec::new();
        let version = LLVM_VERSIONS.iter().position(|&each| self.llvm.is_none_or(|it| it == each));
        let version = version.ok_or_else(|| {
            let message = format!("there are no tables for LLVM {}", self.llvm.unwrap_or_default());
            Error::new(ErrorKind::Options, message)
                .with_hint(format!("eqmir knows {LLVM_VERSIONS:?}"))
        })?;
        let (architectures, files) = load(sources, targets::VERSIONS[version], &mut errors);
        if self.pass.limits.depth > MAX_DEPTH || self.pass.limits.nodes > MAX_NODES {
            let message =
                format!("the limits are at most {MAX_NODES} nodes and a depth of {MAX_DEPTH}");
            errors.push(Error::new(ErrorKind::Options, message));
        }
        if cfg!(not(feature = "exact")) && self.pass.extraction == Extraction::Exact {
            let message = "exact extraction needs eqmir's `exact` feature";
            errors.push(Error::new(ErrorKind::Options, message));
        }
        for pass in all_passes().filter(|pass| pass.purpose() == Purpose::Safety) {
            if self.pass.disabled.iter().any(|name| name == pass.name()) {
                let message = format!("the pass `{}` cannot be switched off", pass.name());
                let hint = "without it, LLVM makes wrong code";
                errors.push(Error::new(ErrorKind::Options, message).with_hint(hint));
            }
        }
        let mut optimizer = Optimizer::new(self, architectures, files);
        let options = &optimizer.options;
        let names_any = !options.selection.disabled.is_empty() || options.watched_rule().is_some();
        let mut names = Vec::new();
        let mut warnings = Vec::new();
        for &architecture in &optimizer.architectures {
            let is_extended = optimizer.extends(architecture);
            if !is_extended && !options.checks_shipped && !names_any {
                continue;
            }
            match optimizer.library(architecture) {
                Ok(library) => {
                    let rules = library.rules.iter();
                    names.extend(rules.flat_map(|rule| [rule.name.clone(), rule.set.clone()]));
                    if is_extended {
                        warnings.extend(on_samples(&library, Rulebook::lint)?);
                    }
                }
                Err(error) => errors.push(error),
            }
        }
        Error::gather(errors)?;
        options.check_names(names)?;
        options.check_mode(&optimizer.architectures)?;
        if let Err(warnings) = Error::gather(warnings) {
            optimizer.warnings.extend(warnings.into_warnings());
        }
        Ok(optimizer)
    }

    fn watched_rule(&self) -> Option<&String> {
        self.pass.watched.as_ref().filter(|name| !is_pass(name))
    }

    /// `names` has those of all rules and their sets.
    fn check_names(&self, mut names: Vec<String>) -> Result<(), Error> {
        let built_ins = BuiltIns::all().names().map(|(each, _)| each).collect_vec();
        names.push(crate::lang::rules::INEXACT_RULES.into());
        let disabled = self.selection.disabled.iter();
        let disabled = disabled.filter(|name| !built_ins.contains(name) && !is_pass(name));
        let Some(name) = disabled.chain(self.watched_rule()).find(|name| !names.contains(name))
        else {
            return Ok(());
        };
        names.extend(built_ins.iter().filter(|&each| each != name).cloned());
        names.extend(all_passes().map(|pass| pass.name().into()));
        let error = Error::new(ErrorKind::Options, format!("there is no rule or set `{name}`"));
        Err(error.suggest(name, names.iter().map(String::as_str)))
    }

    fn check_mode(&self, architectures: &[&Architecture]) -> Result<(), Error> {
        let fields = architectures.iter().flat_map(|each| each.mode_fields).copied().collect_vec();
        match self.mode.iter().find(|(name, _)| !fields.contains(&name.as_str())) {
            Some((name, _)) => {
                let error =
                    Error::new(ErrorKind::Options, format!("there is no mode field `{name}`"));
                Err(error.with_hint(format!("there are {}", fields.join(", "))))
            }
            None => Ok(()),
        }
    }
}

impl Optimizer {
    fn new(
        options: OptimizerBuilder,
        architectures: Vec<&'static Architecture>,
        files: Vec<RuleFile>,
    ) -> Self {
        Self {
            options,
            architectures,
            files,
            warnings: Vec::new(),
            libraries: Mutex::default(),
            books: Mutex::default(),
        }
    }

    /// The same optimizer, but that it applies the user's rules without testing them.
    #[cfg(feature = "property-tests")]
    pub(crate) fn credulous(&self) -> Self {
        let mut options = self.options.clone();
        options.selection.is_credulous = true;
        Self::new(options, self.architectures.clone(), self.files.clone())
    }
}

fn all_passes() -> impl Iterator<Item = &'static dyn Pass> {
    targets::ARCHITECTURES.into_iter().flat_map(targets::passes).copied()
}

fn is_pass(name: &str) -> bool {
    all_passes().any(|pass| pass.name() == name)
}
