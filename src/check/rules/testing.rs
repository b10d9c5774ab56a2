//! Testing rules on random values, and the whole optimizer on generated functions.

use itertools::Itertools;
use rayon::prelude::*;

use super::{RuleChecker, RuleOutcome, RuleReport, RuleVerdict};
use crate::check::claim::{Case, ClaimGroup, Finding};
use crate::check::compare::Checker;
use crate::check::generate::{Generator, search};
use crate::lang::rules::trial::Experiment;
use crate::lang::rules::{Claim, Trial};
use crate::machine::SubtargetKey;
use crate::support::error::Error;
use crate::support::hash::mix;

/// A rule's cases are spread over its instances, but each gets at least this many.
const MIN_CASES_PER_INSTANCE: u32 = 8;
/// On how many inputs a generated function is compared.
const TRIALS_PER_FUNCTION: u32 = 4;

impl RuleChecker<'_> {
    /// Tests the rules by running both sides on random values, which needs no solver. The error is
    /// a fault in them or in the options.
    pub fn test(&self) -> Result<RuleReport, Error> {
        let subjects = self.subjects()?;
        let advance = self.counter(&subjects, self.functions as usize);
        // Generated functions are to show what a false rule does, so it must be applied to them.
        let optimizer = &self.optimizer.credulous();
        let checker = Checker::new(optimizer).trials(TRIALS_PER_FUNCTION).seed(self.seed);
        let examine = |subject: &ClaimGroup, case: &Case, claim: &Claim, is_first| {
            // Until one instance has been seen to apply, there may be no other that does.
            let sharers = if is_first { 1 } else { subject.cases.len() as u32 };
            Ok(self.test_case(case, claim, self.cases / sharers))
        };
        let rules = self.run(&subjects, RuleOutcome::Passed, &advance, examine)?;
        let samples =
            subjects.iter().flat_map(|each| each.cases.iter().map(|case| (each.target, &case.key)));
        let samples = samples.filter(|&(target, _)| crate::targets::has_mir(target));
        let samples = samples.unique().take(self.functions as usize).collect_vec();
        let test = |(index, &(target, key)): (usize, &(_, &SubtargetKey))| {
            let cpu = key.cpu.as_deref().unwrap_or_default();
            let count = (self.functions as usize + index) / samples.len();
            let functions = Generator::new(optimizer, cpu, &key.features)?.strategy();
            let result =
                search(&functions, (count as u32, self.seed.wrapping_add(index as u64)), |each| {
                    advance();
                    each.check(&checker)
                });
            let outcome = result.map_or_else(RuleOutcome::Refuted, |()| RuleOutcome::Passed);
            let name = format!("{cpu} {}", key.features).trim_end().into();
            Ok(RuleVerdict {
                target,
                set: "generated functions".into(),
                name,
                instances: count,
                trusted_guards: Vec::new(),
                outcome,
            })
        };
        let functions = samples
            .par_iter()
            .enumerate()
            .with_max_len(1)
            .map(test)
            .collect::<Result<_, Error>>()?;
        Ok(RuleReport { rules, functions })
    }

    fn test_case(&self, case: &Case, claim: &Claim, cases: u32) -> Finding {
        let book = &*case.book;
        if let Some(name) = claim.undefined_opcode(book) {
            return Finding::Unknown(format!("`{name}` has no semantics"));
        }
        if crate::check::prove::inexact::is_permitted(book, claim) {
            return Finding::Holds;
        }
        let experiment = Experiment { book, claim, is_symmetry: case.is_symmetry(), facts: &[] };
        let seed = mix((self.seed, case.to_string()));
        match experiment.run(cases.max(MIN_CASES_PER_INSTANCE), seed) {
            Trial::Failed(example) => Finding::Fails(example),
            Trial::NoValues => Finding::Vacuous,
            Trial::Passed => Finding::Holds,
        }
    }
}
