//! Proving and testing the rules of an optimizer.

mod examples;
#[cfg(feature = "property-tests")]
mod testing;

use std::fmt;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use itertools::Itertools;
use rayon::prelude::*;

pub use self::examples::ExampleRun;
use super::claim::{Case, ClaimGroup, Finding, subjects};
use super::prove::Prover;
use crate::Optimizer;
use crate::lang::rules::Claim;
use crate::support::error::{Error, ErrorKind};

const DEFAULT_SOLVER: &str = "z3 -in";
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(60);
const DEFAULT_CASES: u32 = 500;

/// Proves or tests the rules that an [`Optimizer`] uses, on each target's sample CPUs.
///
/// ```no_run
/// use eqmir::{Optimizer, check::RuleChecker};
///
/// let optimizer = Optimizer::builder().default_rules(false).rules("mine.rules").build()?;
/// let report = RuleChecker::new(&optimizer).prove()?;
/// assert!(report.all_hold(), "{report}");
/// # Ok::<(), eqmir::Error>(())
/// ```
#[must_use]
pub struct RuleChecker<'a> {
    optimizer: &'a Optimizer,
    only: Vec<String>,
    target: Option<String>,
    solver: String,
    timeout: Duration,
    cases: u32,
    functions: u32,
    seed: u64,
    progress: Box<dyn Fn(usize, usize) + Sync + 'a>,
}

/// What a [`RuleChecker`] found. Displaying it gives each fault, and then the totals.
#[derive(Clone, Debug)]
pub struct RuleReport {
    rules: Vec<RuleVerdict>,
    /// One for each CPU for which functions were generated.
    functions: Vec<RuleVerdict>,
}

/// What was found of one rule, or of one file's `commutative` or `swapped` forms.
#[derive(Clone, Debug)]
pub struct RuleVerdict {
    target: &'static str,
    set: String,
    name: String,
    instances: usize,
    trusted_guards: Vec<String>,
    outcome: RuleOutcome,
}

/// Whether a rule is right.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum RuleOutcome {
    /// Every instance has been proved.
    Proved,
    /// No test found a difference.
    Passed,
    /// An instance is wrong, as this text shows.
    Refuted(String),
    /// An instance could be neither proved nor refuted, for this reason.
    Unknown(String),
    /// No instance can ever apply, because its guards or its `when` conditions cannot hold, or
    /// because it is about an instruction that rules do not see, such as a branch.
    NeverApplies,
}

impl<'a> RuleChecker<'a> {
    /// Starts with every rule that the optimizer has switched on.
    pub fn new(optimizer: &'a Optimizer) -> Self {
        Self {
            optimizer,
            only: Vec::new(),
            target: None,
            solver: DEFAULT_SOLVER.into(),
            timeout: DEFAULT_TIMEOUT,
            cases: DEFAULT_CASES,
            functions: 0,
            seed: 0,
            progress: Box::new(|_, _| {}),
        }
    }

    /// Checks only the rules and sets that are named by calls to this.
    pub fn only(mut self, rule_or_set: impl Into<String>) -> Self {
        self.only.push(rule_or_set.into());
        self
    }

    /// Checks only the rules of one target, such as `amdgpu`.
    pub fn target(self, name: impl Into<String>) -> Self {
        Self { target: Some(name.into()), ..self }
    }

    /// The command line of a solver that reads SMT-LIB on its standard input: `z3 -in` by default.
    pub fn solver(self, command: impl Into<String>) -> Self {
        Self { solver: command.into(), ..self }
    }

    /// How long the solver may take for one query.
    pub fn timeout(self, timeout: Duration) -> Self {
        Self { timeout, ..self }
    }

    /// How many random cases to test each rule on.
    pub fn cases(self, cases: u32) -> Self {
        Self { cases, ..self }
    }

    /// Also tests the whole optimizer on this many generated functions, spread over the sample CPUs.
    pub fn functions(self, functions: u32) -> Self {
        Self { functions, ..self }
    }

    /// Chooses other cases and functions.
    pub fn seed(self, seed: u64) -> Self {
        Self { seed, ..self }
    }

    /// Calls `report` with the number of steps done so far, and their total.
    pub fn progress(self, report: impl Fn(usize, usize) + Sync + 'a) -> Self {
        Self { progress: Box::new(report), ..self }
    }

    /// Proves the rules. The error is a fault in them or in the options, or a missing solver.
    pub fn prove(&self) -> Result<RuleReport, Error> {
        let prover = Prover::new(&self.solver, self.timeout);
        let examine = |_: &ClaimGroup, case: &Case, claim: &Claim, is_first| {
            prover.prove(case, claim, is_first)
        };
        let subjects = self.subjects()?;
        let rules =
            self.run(&subjects, RuleOutcome::Proved, &self.counter(&subjects, 0), examine)?;
        Ok(RuleReport { rules, functions: Vec::new() })
    }

    /// Reports one more step each time that it is called.
    fn counter(
        &self,
        subjects: &[ClaimGroup],
        further_steps: usize,
    ) -> impl Fn() + Sync + use<'_, 'a> {
        let total = subjects.iter().map(|each| each.cases.len()).sum::<usize>() + further_steps;
        let done = AtomicUsize::new(0);
        move || (self.progress)((done.fetch_add(1, Ordering::Relaxed) + 1).min(total), total)
    }

    fn subjects(&self) -> Result<Vec<ClaimGroup>, Error> {
        let unknown = |what: &str, name: &str| {
            Error::new(ErrorKind::Options, format!("there is no {what} `{name}`"))
        };
        let targets = || self.optimizer.architectures.iter().map(|each| each.name);
        if let Some(name) = self.target.as_deref().filter(|name| !targets().contains(name)) {
            let hint = format!("there are {}", targets().join(", "));
            return Err(unknown("target", name).with_hint(hint));
        }
        let mut all = Vec::new();
        for &architecture in &self.optimizer.architectures {
            if self.target.as_ref().is_none_or(|name| name == architecture.name) {
                let book = |key| self.optimizer.rulebook_for(&key).map(|book| (key, book));
                let books: Vec<_> = architecture.sample_keys().map(book).try_collect()?;
                all.extend(subjects(&books, !self.optimizer.options.selection.without_shipped));
            }
        }
        let names = || all.iter().flat_map(|each| [&*each.name, &*each.set]);
        if let Some(name) = self.only.iter().find(|name| !names().contains(&name.as_str())) {
            return Err(unknown("rule or set", name).suggest(name, names()));
        }
        let is_named =
            |each: &ClaimGroup| self.only.contains(&each.name) || self.only.contains(&each.set);
        all.retain(|each| self.only.is_empty() || is_named(each));
        if all.is_empty() {
            return Err(Error::new(ErrorKind::Options, "there are no rules to check"));
        }
        Ok(all)
    }

    /// `examine` is also told whether no instance of the rule has been seen to apply yet.
    fn run(
        &self,
        subjects: &[ClaimGroup],
        success: RuleOutcome,
        advance: &(impl Fn() + Sync),
        examine: impl Fn(&ClaimGroup, &Case, &Claim, bool) -> Result<Finding, Error> + Sync,
    ) -> Result<Vec<RuleVerdict>, Error> {
        let verdict = |subject: &ClaimGroup| {
            let (mut outcome, mut instances) = (RuleOutcome::NeverApplies, 0);
            let mut trusted_guards = Vec::new();
            for case in &subject.cases {
                advance();
                // One fault is enough to act on, and the others may take long to find.
                if outcome != success && outcome != RuleOutcome::NeverApplies {
                    continue;
                }
                let Some(claim) = case.claim()? else { continue };
                instances += 1;
                trusted_guards.extend(claim.trusted_guards().map(String::from));
                // An opcode without semantics gets its own verdict.
                if !case.is_symmetry()
                    && claim.undefined_opcode(&case.book).is_none()
                    && case.book.why_never_fires(&claim.pattern, &claim.result).is_some()
                {
                    continue;
                }
                outcome = match examine(subject, case, &claim, outcome != success)? {
                    Finding::Holds => success.clone(),
                    Finding::Vacuous => outcome,
                    Finding::Fails(text) => RuleOutcome::Refuted(format!("{case}\n{text}")),
                    Finding::Unknown(text) => RuleOutcome::Unknown(format!("{case}\n{text}")),
                };
            }
            let (target, set, name) = (subject.target, subject.set.clone(), subject.name.clone());
            let trusted_guards = trusted_guards.into_iter().unique().collect();
            Ok(RuleVerdict { target, set, name, instances, trusted_guards, outcome })
        };
        subjects.par_iter().with_max_len(1).map(verdict).collect()
    }
}

impl RuleReport {
    /// Each rule, in the order of the files.
    pub fn rules(&self) -> &[RuleVerdict] {
        &self.rules
    }

    /// Whether every rule was proved, or passed its tests, and so did every generated function.
    pub fn all_hold(&self) -> bool {
        self.rules.iter().chain(&self.functions).all(RuleVerdict::holds)
    }
}

impl RuleVerdict {
    /// The rule's name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// How many instances were examined, counting each once for every sample CPU that has it.
    pub fn instances(&self) -> usize {
        self.instances
    }

    /// What was found.
    pub fn outcome(&self) -> &RuleOutcome {
        &self.outcome
    }

    /// The [guards in Rust](crate::OptimizerBuilder::guard) whose promises were assumed, and not checked.
    pub fn trusted_guards(&self) -> &[String] {
        &self.trusted_guards
    }

    /// Whether the rule was proved, or passed its tests.
    pub fn holds(&self) -> bool {
        matches!(self.outcome, RuleOutcome::Proved | RuleOutcome::Passed)
    }

    fn word(&self) -> &'static str {
        match self.outcome {
            RuleOutcome::Proved => "proved",
            RuleOutcome::Passed => "passed",
            RuleOutcome::Refuted(_) => "refuted",
            RuleOutcome::Unknown(_) => "unknown",
            RuleOutcome::NeverApplies => "never applies",
        }
    }
}

impl fmt::Display for RuleVerdict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}/{}: `{}`", self.word(), self.target, self.set, self.name)?;
        match &self.outcome {
            RuleOutcome::Refuted(text) | RuleOutcome::Unknown(text) => {
                write!(f, " {}", text.trim_end().replace('\n', "\n  "))
            }
            RuleOutcome::NeverApplies => {
                f.write_str("\n  on no sample CPU were an instruction and values found that match it and pass its guards")
            }
            _ => write!(f, " ({} instances)", self.instances),
        }
    }
}

impl fmt::Display for RuleReport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut faults = self.rules.iter().chain(&self.functions).filter(|each| !each.holds());
        faults.try_for_each(|fault| writeln!(f, "{fault}\n"))?;
        for (rule, guard) in self
            .rules
            .iter()
            .flat_map(|rule| rule.trusted_guards.iter().map(move |guard| (&rule.name, guard)))
        {
            writeln!(
                f,
                "on trust: `{rule}` assumes that the Rust guard `{guard}` only passes where the function `{guard}` holds"
            )?;
        }
        let counts = self.rules.iter().map(RuleVerdict::word).sorted().dedup_with_count();
        let counts = counts.map(|(count, word)| format!("{count} {word}")).join(", ");
        let instances: usize = self.rules.iter().map(|rule| rule.instances).sum();
        writeln!(f, "rules: {counts} ({instances} instances on the sample CPUs)")?;
        let (passed, failed): (Vec<_>, Vec<_>) =
            self.functions.iter().partition(|each| each.holds());
        match (passed.iter().map(|each| each.instances).sum::<usize>(), failed.len()) {
            (0, 0) => Ok(()),
            (count, 0) => writeln!(f, "generated functions: no difference in {count}"),
            (_, cpus) => writeln!(f, "generated functions: a failure on {cpus} CPUs"),
        }
    }
}
