//! Keeps a rule only if the real optimizer gains by it, and the solver proves it.

use std::cell::LazyCell;

use itertools::Itertools;
use rayon::prelude::*;

use super::cache::Wording;
use super::found::{Discovery, FoundRule};
use super::text::form;
use super::{Discoverer, Input};
use crate::Optimizer;
use crate::check::{RuleChecker, RuleOutcome};
use crate::support::error::Error;

/// How many proposals are judged at once, against the same earlier rules.
const BATCH: usize = 32;
/// A smaller gain, in the unit of the weights, only breaks a tie.
const MIN_GAIN: f64 = 2.0;

/// What a search found, with all the places that led to it.
pub(super) struct Proposal<'a> {
    pub name: String,
    pub wordings: Vec<Wording>,
    pub examples: [&'a Input<'a>; 2],
    pub sightings: usize,
    pub instructions: [usize; 2],
}

impl Discoverer<'_> {
    /// The user's optimizer, with these rules too.
    pub(super) fn optimizer_with<'r>(
        &self,
        target: &str,
        rules: impl Iterator<Item = (&'r str, &'r Wording)>,
    ) -> Result<Optimizer, Error> {
        let forms = rules.map(|(name, wording)| form(name, &wording.rule));
        let text = format!("(eqmir-rules 1 {target})\n{}", forms.format(""));
        self.optimizer.options.clone().rules_text("discovered.rules", text).build()
    }

    pub(super) fn review(
        &self,
        proposals: &[Proposal],
        found: &mut Discovery,
    ) -> Result<(), Error> {
        for batch in proposals.chunks(BATCH) {
            let gains = |each: &&Proposal| {
                each.wordings.iter().any(|wording| self.saving(each, wording, found).is_some())
            };
            let gaining: Vec<&Proposal> = batch.par_iter().filter(gains).collect();
            let proofs =
                gaining.par_iter().with_max_len(1).map(|each| self.proved(each, found.target));
            let proofs: Vec<Result<&Wording, Option<String>>> =
                proofs.collect::<Result<_, Error>>()?;
            for (proposal, proof) in gaining.into_iter().zip(proofs) {
                match proof {
                    // One of this batch may have made it needless.
                    Ok(wording) => found.rules.extend(self.saving(proposal, wording, found).map(
                        |(example, saving)| FoundRule {
                            name: proposal.name.clone(),
                            wording: wording.clone(),
                            place: example.to_string(),
                            sightings: proposal.sightings,
                            instructions: proposal.instructions,
                            saving,
                        },
                    )),
                    Err(doubt) => found.warnings.extend(doubt),
                }
            }
        }
        Ok(())
    }

    /// The first example in which the rule gains beyond those found before, and the share of its cost that it saves.
    fn saving<'p>(
        &self,
        proposal: &Proposal<'p>,
        wording: &Wording,
        found: &Discovery,
    ) -> Option<(&'p Input<'p>, f64)> {
        // A rule does not load if one of its opcodes has other operands on another CPU.
        let build = |more| self.optimizer_with(found.target, found.wordings().chain(more)).ok();
        let (with, without) =
            (build(Some((&*proposal.name, wording)))?, LazyCell::new(|| build(None)));
        proposal.examples.into_iter().dedup_by(|a, b| std::ptr::eq(*a, *b)).find_map(|example| {
            let run = |optimizer: &Optimizer| {
                optimizer.optimize_function(&mut example.function.clone()).ok()
            };
            let after = run(&with)?;
            if after.stopped_rule() == Some(&proposal.name)
                || !after.rules().any(|rule| rule.0 == proposal.name)
            {
                return None;
            }
            let before = run(without.as_ref()?)?.cost_after();
            (before - after.cost_after() >= MIN_GAIN)
                .then(|| (example, 1.0 - after.cost_after() / before))
        })
    }

    /// The most general wording that is proved. Otherwise what to tell the user, unless all are wrong.
    fn proved<'p>(
        &self,
        proposal: &'p Proposal,
        target: &str,
    ) -> Result<Result<&'p Wording, Option<String>>, Error> {
        let mut doubt = None;
        for wording in &proposal.wordings {
            let Ok(optimizer) =
                self.optimizer_with(target, [(&*proposal.name, wording)].into_iter())
            else {
                continue;
            };
            let checker = RuleChecker::new(&optimizer)
                .target(target)
                .only(&proposal.name)
                .timeout(self.timeout);
            let report = self.solver.iter().fold(checker, RuleChecker::solver).prove()?;
            match report.rules().iter().map(|rule| rule.outcome()).exactly_one() {
                Ok(RuleOutcome::Proved) => return Ok(Ok(wording)),
                Ok(RuleOutcome::Unknown(why)) => {
                    let why = why.lines().last().unwrap_or_default().trim();
                    doubt = Some(format!("left out, since {why}: {}", wording.identity));
                }
                _ => {}
            }
        }
        Ok(Err(doubt))
    }
}

impl Discovery {
    pub(super) fn wordings(&self) -> impl Iterator<Item = (&str, &Wording)> {
        self.rules.iter().map(|rule| (&*rule.name, &rule.wording))
    }
}
