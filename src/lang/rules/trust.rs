//! Decides whether a rule may be applied, or a `commutative` or `swapped` form be used.
//!
//! The engine believes what a rule says, so a false one gives wrong code. Each instance therefore
//! needs one of these grounds before it adds anything to an e-graph:
//!
//! - It is ours, at one of our rows. The test suite proves all of those.
//! - It compiles to the very same rule as one of ours, as an exported copy does.
//! - It asks for a flag such as `contract`, by which the program accepts another result.
//! - It has passed its [trials](super::trial): once on any values that its guards allow, and again for each
//!   match on values that agree with what is known there. The second finds a rule that is wrong for
//!   only a few constants, and reaches a rule whose guards are too narrow to pass by chance.
//!
//! An instance with an opcode that has no semantics cannot be tried. It is never applied, and loading
//! it gave a warning. One that fails is not applied either, and leaves a fault in the rulebook, which
//! whoever ran the engine must then ask for. Trials are seeded, so no verdict depends on which
//! function or thread came first. They are no proof: a rule that is wrong for a rare value which
//! nothing in it names can pass.

use std::collections::BTreeMap;
use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError};

use itertools::Itertools;
use rustc_hash::FxHashMap;

use super::compile::compile;
use super::instances::Instance;
use super::trial::{try_rule, try_symmetry};
use super::{Rule, Rulebook, Symmetry};
use crate::lang::semantics::Known;
use crate::machine::OpcodeInfo;
use crate::mir::InstrFlags;
use crate::support::error::Error;

/// The flags by which a program accepts a result other than the exact one.
pub(crate) const INEXACT: InstrFlags =
    InstrFlags::CONTRACT.union(InstrFlags::REASSOC).union(InstrFlags::ARCP).union(InstrFlags::AFN);

/// What came of running both sides.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Trial {
    Passed,
    /// No values were found that pass the guards.
    NoValues,
    /// With the counterexample.
    Failed(String),
}

/// What can be said of an instance apart from any match.
#[derive(Debug)]
pub(super) enum Standing {
    Trusted,
    Tried(Trial),
    LacksSemantics,
}

/// What a rulebook has learnt of the user's forms so far.
#[derive(Default)]
pub(super) struct Record {
    /// By instance and by the facts of the match.
    matches: Mutex<FxHashMap<(usize, Vec<Known>), bool>>,
    /// By their text, which gives them an order that threads cannot change.
    faults: Mutex<BTreeMap<String, Error>>,
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// The standing that an instance has from the start.
pub(super) fn first_standing(instance: &Instance) -> OnceLock<Standing> {
    if instance.is_shipped() { Standing::Trusted.into() } else { OnceLock::new() }
}

impl Rulebook {
    /// Whether the rule may be applied to a match. `facts` gives what is known there of each
    /// variable, and then of the mode.
    pub fn may_apply(&self, rule: &Rule, facts: impl FnOnce() -> Vec<Known>) -> bool {
        if self.library.is_credulous {
            return true;
        }
        let in_general = match rule.standing.get_or_init(|| self.standing(rule)) {
            Standing::Trusted => return true,
            Standing::LacksSemantics | Standing::Tried(Trial::Failed(_)) => return false,
            Standing::Tried(trial) => trial,
        };
        let key = (rule.instance, facts());
        if let Some(&verdict) = lock(&self.record.matches).get(&key) {
            return verdict;
        }
        let trial = match try_rule(self, rule, &key.1) {
            Trial::NoValues => in_general.clone(),
            trial => trial,
        };
        let verdict = self.accept(&self.library.instance(rule.instance), &trial);
        lock(&self.record.matches).insert(key, verdict);
        verdict
    }

    /// The error has each of the user's forms that was about to be used, and did not pass.
    pub fn refuted(&self) -> Result<(), Error> {
        let faults = lock(&self.record.faults);
        // One counterexample for a place is enough.
        let errors = faults.values().unique_by(|&error| error.diagnostics()[0].place());
        Error::gather(errors.cloned())
    }

    /// Whether to list a spelling that one of the user's forms gives to an opcode. A false one is
    /// listed too, so that it can be refuted by name, but nothing made with it gets past its fault.
    pub(super) fn may_respell(&self, form: &Instance, info: &OpcodeInfo, other: &Symmetry) -> bool {
        if self.library.is_credulous {
            return true;
        }
        if !self.can_run(info) || !self.can_run(self.subtarget.info(other.opcode)) {
            return false;
        }
        self.accept(form, &try_symmetry(self, info, other));
        true
    }

    fn standing(&self, rule: &Rule) -> Standing {
        if is_inexact(rule) || self.is_copy_of_ours(rule) {
            return Standing::Trusted;
        }
        if self.untestable_opcode(rule).is_some() {
            return Standing::LacksSemantics;
        }
        let trial = try_rule(self, rule, &[]);
        if trial != Trial::NoValues {
            self.accept(&self.library.instance(rule.instance), &trial);
        }
        Standing::Tried(trial)
    }

    /// Whether the shipped rule of its name says the same at that row. Comparing them compiled
    /// leaves no way to change the meaning through a function or a family.
    fn is_copy_of_ours(&self, rule: &Rule) -> bool {
        let Some(original) = self.library.shipped_twin(rule.instance) else { return false };
        match compile(self, &original, rule.id, rule.instance) {
            Ok(Some(ours)) => ours.says_the_same(rule),
            _ => false,
        }
    }

    /// Whether the trial was passed. If not, that is a fault.
    fn accept(&self, instance: &Instance, trial: &Trial) -> bool {
        let (place, subject) = instance.blame();
        let cpu = self.subtarget.cpu;
        let error = match trial {
            Trial::Passed => return true,
            Trial::NoValues => place
                .error(format!("{subject} cannot be tested on {cpu}"))
                .with_hint("no values were found that pass its guards"),
            Trial::Failed(example) => place
                .error(format!("{subject} is false on {cpu}"))
                .with_hint(format!("its sides differ for\n{example}").replace('\n', "\n    ")),
        };
        lock(&self.record.faults).insert(error.to_string(), error);
        false
    }
}

pub(super) fn is_inexact(rule: &Rule) -> bool {
    rule.pattern.flags().intersects(INEXACT)
}
