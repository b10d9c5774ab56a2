//! Spends the budget: each round harvests with the rules found so far, searches, and reviews.

use itertools::Itertools;
use rayon::prelude::*;
use rustc_hash::{FxHashMap, FxHashSet};

use super::cache::{Cache, Searched, Wording};
use super::found::Discovery;
use super::generalize::{generalize, particular};
use super::operation::Operation;
use super::ranking::{Ranked, ranking};
use super::review::Proposal;
use super::samples::{are_telling, rows};
use super::search::{Effort, search};
use super::slice::{Replacement, Slice};
use super::trim::trimmed;
use super::vocabulary::{Word, vocabulary};
use super::{Discoverer, fingerprint};
use crate::lang::rules::Rulebook;
use crate::support::bits::Bits;
use crate::support::error::Error;

const MILLION: u64 = 1_000_000;
const QUICK: Effort = Effort { instructions: 1, work: MILLION / 10 };
const PAIRS: Effort = Effort { instructions: 2, work: 3 * MILLION / 10 };
const THOROUGH: Effort = Effort { instructions: 3, work: 3 * MILLION };
/// Each with the percentage of the budget that may be gone at its end.
const ROUNDS: [(Effort, u64); 4] = [(QUICK, 20), (QUICK, 45), (PAIRS, 80), (THOROUGH, 100)];
const MAX_BATCH: u64 = 256;
/// What generalizing a replacement is charged.
const WORK_PER_FINDING: u64 = MILLION / 4;
/// A replacement must save this share of an instruction.
const MARGIN: f32 = 0.2;

/// A CPU, and the mode of a slice that has one.
type Dialect = (&'static str, Option<Bits>);

#[derive(Default)]
struct Run {
    cache: Cache,
    /// Each with its fingerprint.
    vocabularies: FxHashMap<Dialect, (Vec<Word>, u64)>,
    searched: FxHashSet<u64>,
    proposed: FxHashSet<(String, String)>,
    names: FxHashSet<String>,
    spent: u64,
}

impl Discoverer<'_> {
    pub(super) fn rounds(&self, target: &'static str) -> Result<Discovery, Error> {
        let mut found = Discovery {
            target,
            rules: Vec::new(),
            warnings: Vec::new(),
            searched: 0,
            is_complete: true,
        };
        let cache = self.cache.as_deref().map(Cache::open).transpose()?.unwrap_or_default();
        let (mut run, mut ranked, mut ranked_with) =
            (Run { cache, ..Run::default() }, Vec::new(), None);
        let budget = self.budget.saturating_mul(MILLION);
        for (effort, percent) in ROUNDS {
            if ranked_with.replace(found.rules.len()) != Some(found.rules.len()) {
                ranked = ranking(&self.optimizer_with(target, found.wordings())?, &self.inputs)?;
                ranked.iter().for_each(|each| run.learn_words(each));
            }
            let mut waiting = ranked
                .iter()
                .filter(|each| run.is_worth_searching(each, effort))
                .collect_vec()
                .into_iter();
            let (end, mut findings) = (budget / 100 * percent, Vec::new());
            while run.spent < end && waiting.len() > 0 {
                let size = (end - run.spent).div_ceil(effort.work).min(MAX_BATCH);
                let batch = waiting.by_ref().take(size as usize).collect_vec();
                let results = batch.par_iter().with_max_len(1).map(|each| run.search(each, effort));
                for (each, searched) in
                    batch.iter().zip(results.collect::<Result<Vec<Searched>, Error>>()?)
                {
                    run.searched.insert(run.key(each, effort));
                    run.spent += searched.work;
                    findings.extend((!searched.wordings.is_empty()).then_some((*each, searched)));
                }
                (self.progress)(run.spent.min(budget) / MILLION, self.budget);
            }
            found.is_complete &= waiting.len() == 0;
            self.review(&run.proposals(findings), &mut found)?;
        }
        Ok(Discovery { searched: run.searched.len(), ..found })
    }
}

/// The most that a replacement may cost.
fn ceiling(ranked: &Ranked) -> f32 {
    ranked.slice.cost() - MARGIN * ranked.book.library.weights.instruction
}

/// The most general first. A slice that was trimmed too far still has its most particular one.
fn wordings(book: &Rulebook, slice: &Slice, replacement: &Replacement) -> Vec<Wording> {
    let trimmed = trimmed(slice, replacement);
    let least =
        trimmed.as_ref().map_or((slice, replacement), |(slice, replacement)| (slice, replacement));
    let rows = rows(least.0);
    let whole = trimmed.is_some().then(|| particular(slice, replacement));
    let drafts = generalize(book, least, &rows).into_iter().chain(whole);
    drafts.map(|draft| Wording { identity: draft.identity(), rule: draft.rule() }).collect()
}

fn dialect(ranked: &Ranked) -> Dialect {
    (ranked.book.subtarget.cpu, ranked.slice.mode())
}

impl Run {
    fn learn_words(&mut self, ranked @ Ranked { book, slice, .. }: &Ranked) {
        self.vocabularies.entry(dialect(ranked)).or_insert_with(|| {
            self.names.extend(book.library.rules.iter().map(|rule| rule.name.clone()));
            let words = vocabulary(book, slice.mode());
            let print = fingerprint(words.iter().map(|word| &word.operation).collect_vec());
            (words, print)
        });
    }

    fn key(&self, ranked: &Ranked, effort: Effort) -> u64 {
        fingerprint((self.vocabularies[&dialect(ranked)].1, &ranked.slice, effort))
    }

    fn is_worth_searching(&self, ranked: &Ranked, effort: Effort) -> bool {
        let has_room = effort.instructions == 1
            || ceiling(ranked) >= 1.5 * ranked.book.library.weights.instruction;
        has_room && !self.searched.contains(&self.key(ranked, effort))
    }

    fn search(&self, ranked: &Ranked, effort: Effort) -> Result<Searched, Error> {
        let (Ranked { slice, book, .. }, key) = (ranked, self.key(ranked, effort));
        if let Some(known) = self.cache.get(key) {
            return Ok(known);
        }
        let (rows, words) = (rows(slice), &self.vocabularies[&dialect(ranked)].0);
        let (replacement, work) = match are_telling(slice, &rows) {
            true => search(slice, &rows, words, ceiling(ranked), effort),
            false => (None, (rows.len() * slice.0.len()) as u64),
        };
        let searched =
            replacement.map_or(Searched { work, ..Searched::default() }, |replacement| Searched {
                work: work + WORK_PER_FINDING,
                instructions: replacement.instructions(slice).map(Operation::short_name).collect(),
                wordings: wordings(book, slice, &replacement),
            });
        self.cache.put(key, &searched).map(|()| searched)
    }

    /// One for each different rule. Short patterns come first, since they often make longer ones needless.
    fn proposals<'a>(&mut self, findings: Vec<(&Ranked<'a>, Searched)>) -> Vec<Proposal<'a>> {
        let rule = |finding: &(&Ranked, Searched)| finding.1.wordings[0].rule.clone();
        let mut sightings: FxHashMap<String, usize> = FxHashMap::default();
        findings
            .iter()
            .for_each(|each| *sightings.entry(rule(each)).or_default() += each.0.sightings);
        let firsts = findings.iter().unique_by(|each| rule(each));
        let mut proposals = Vec::new();
        for finding @ (ranked, searched) in
            firsts.sorted_by_key(|each| each.0.slice.instructions().count())
        {
            if self.proposed.insert((rule(finding), ranked.examples[0].to_string())) {
                proposals.push(Proposal {
                    name: self.name(ranked, searched),
                    wordings: searched.wordings.clone(),
                    examples: ranked.examples,
                    sightings: sightings[&rule(finding)],
                    instructions: [ranked.slice.private().count(), searched.instructions.len()],
                });
            }
        }
        proposals
    }

    /// Such as `sub-u32-of-and-as-xor`.
    fn name(&mut self, ranked: &Ranked, searched: &Searched) -> String {
        let pattern =
            ranked.slice.instructions().rev().take(2).map(|each| each.short_name()).join("-of-");
        let stem = match searched.instructions.last() {
            Some(result) => format!("{pattern}-as-{result}"),
            None => format!("needless-{pattern}"),
        };
        let mut names =
            [stem.clone()].into_iter().chain((2..).map(|number| format!("{stem}-{number}")));
        names.find(|name| self.names.insert(name.clone())).unwrap_or(stem)
    }
}
