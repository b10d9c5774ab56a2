//! Testing rules on random values, and the whole optimizer on generated functions.

use itertools::Itertools;
use rayon::prelude::*;

use super::{RuleChecker, RuleOutcome, RuleReport, RuleVerdict};
use crate::check::compare::Checker;
use crate::check::generate::{Generator, search, test_claim};
use crate::machine::SubtargetKey;
use crate::support::error::Error;

/// A rule's cases are spread over its instances, but each gets at least this many.
const MIN_CASES_PER_INSTANCE: u32 = 2;
/// On how many inputs a generated function is compared.
const TRIALS_PER_FUNCTION: u32 = 4;

impl RuleChecker<'_> {
    /// Tests the rules by running both sides on random values, which needs no solver. The error is
    /// a fault in them or in the options.
    pub fn test(&self) -> Result<RuleReport, Error> {
        let checker = Checker::new(self.optimizer).trials(TRIALS_PER_FUNCTION).seed(self.seed);
        let subjects = self.subjects()?;
        let advance = self.counter(&subjects, self.functions as usize);
        let rules = self.run(
            &subjects,
            RuleOutcome::Passed,
            &advance,
            |subject, case, claim, is_first| {
                // Until one instance has been seen to apply, there may be no other that does.
                let share =
                    if is_first { self.cases / 4 } else { self.cases / subject.cases.len() as u32 };
                Ok(test_claim(
                    &checker,
                    case,
                    claim,
                    (share.max(MIN_CASES_PER_INSTANCE), self.seed),
                ))
            },
        )?;
        let samples =
            subjects.iter().flat_map(|each| each.cases.iter().map(|case| (each.target, &case.key)));
        let samples = samples.filter(|&(target, _)| crate::targets::has_mir(target));
        let samples = samples.unique().take(self.functions as usize).collect_vec();
        let test = |(index, &(target, key)): (usize, &(_, &SubtargetKey))| {
            let cpu = key.cpu.as_deref().unwrap_or_default();
            let count = (self.functions as usize + index) / samples.len();
            let functions = Generator::new(self.optimizer, cpu, &key.features)?.strategy();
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
}
