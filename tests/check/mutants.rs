//! Breaks the shipped rules mechanically, to see that the proofs and the tests notice.
//!
//! A mutant that is proved is a correct rule after all, so the two checks can be held against each
//! other: the tests must refute nothing that the proofs accept.

use std::time::Duration;

use eqmir::Optimizer;
use eqmir::check::{RuleChecker, RuleOutcome, RuleVerdict};
use itertools::Itertools;

use crate::common::files;

/// The suite tries one mutant in so many. `EQMIR_ALL_MUTANTS=1` tries them all.
const STRIDE: usize = 16;

type Tokens = Vec<String>;

/// The position after the word or the list that starts at `start`.
fn end(tokens: &[String], start: usize) -> usize {
    let mut depth = 0;
    let closes = |token: &String| {
        depth += i32::from(token == "(") - i32::from(token == ")");
        depth == 0
    };
    start + 1 + tokens[start..].iter().position(closes).unwrap()
}

/// Where each item of the list that starts at `start` begins.
fn items(tokens: &[String], start: usize) -> Vec<usize> {
    let starts =
        std::iter::successors(Some(start + 1), |&at| (tokens[at] != ")").then(|| end(tokens, at)));
    starts.filter(|&at| tokens[at] != ")").collect()
}

fn shipped_rules(target: &str) -> Vec<Tokens> {
    let texts = files(&format!("rules/{target}"), "rules")
        .into_iter()
        .map(|path| std::fs::read_to_string(path).unwrap());
    let code = texts
        .flat_map(|text| {
            text.lines().map(|line| line.split(';').next().unwrap().to_owned()).collect_vec()
        })
        .join(" ");
    let tokens: Tokens = format!("({code})")
        .replace('(', " ( ")
        .replace(')', " ) ")
        .split_whitespace()
        .map_into()
        .collect();
    let forms = items(&tokens, 0).into_iter().map(|at| tokens[at..end(&tokens, at)].to_vec());
    forms.filter(|form| form[1] == "rule").collect()
}

/// Each with the kind of its change.
fn mutate(rule: &Tokens) -> Vec<(&'static str, Tokens)> {
    let changed = |range: std::ops::Range<usize>, new: &[String]| {
        [&rule[..range.start], new, &rule[range.end..]].concat()
    };
    let parts = items(rule, 0);
    let is_clause = |at: usize, head: &str| rule[at] == "(" && rule[at + 1] == head;
    let mut all = Vec::new();
    for &clause in parts.iter().filter(|&&at| is_clause(at, "where")) {
        all.extend(
            items(rule, clause)[1..].iter().map(|&at| ("guard", changed(at..end(rule, at), &[]))),
        );
    }
    let flags = rule.iter().positions(|token| token == ":flags");
    all.extend(flags.map(|at| ("flags", changed(at..end(rule, at + 1), &[]))));

    let result = *parts.last().unwrap();
    let variables =
        (result..rule.len()).filter(|&at| rule[at].starts_with('?')).unique_by(|&at| &rule[at]);
    if let [.., first, second] = variables.collect_vec()[..] {
        let mut swapped = rule.clone();
        swapped.swap(first, second);
        all.push(("swap", swapped));
    }
    let sides = parts[2..].iter().filter(|&&at| !is_clause(at, "for") && !is_clause(at, "when"));
    for &side in sides {
        let number =
            (side..end(rule, side)).rev().find_map(|at| Some((at, rule[at].parse::<i64>().ok()?)));
        all.extend(
            number
                .map(|(at, number)| ("constant", changed(at..at + 1, &[(number + 1).to_string()]))),
        );
    }
    all
}

/// An optimizer with those of the mutants that are well formed.
fn load(target: &str, mutants: &mut Vec<String>) -> Optimizer {
    loop {
        let text = format!("(eqmir-rules 1 {target})\n{}", mutants.join("\n"));
        let build = |text: &str| {
            Optimizer::builder().default_rules(false).rules_text("mutants.rules", text).build()
        };
        let error = match build(&text) {
            Ok(optimizer) => return optimizer,
            Err(error) => error,
        };
        let places = error.diagnostics().iter().filter_map(|each| each.place());
        let lines = places
            .filter(|place| place.0 == "mutants.rules")
            .map(|place| place.1 - 2)
            .sorted()
            .dedup()
            .collect_vec();
        if lines.is_empty() {
            // The faults show up inside shipped functions, which does not tell whose they are.
            mutants.retain(|mutant| build(&format!("(eqmir-rules 1 {target})\n{mutant}")).is_ok());
        }
        lines.into_iter().rev().for_each(|line| drop(mutants.remove(line)));
    }
}

#[test]
#[ignore = "needs Z3"]
fn mutants_are_caught_or_correct() {
    let stride = if std::env::var_os("EQMIR_ALL_MUTANTS").is_some() { 1 } else { STRIDE };
    let mut rows: Vec<(String, RuleVerdict, RuleVerdict)> = Vec::new();
    for target in ["amdgpu", "arm"] {
        let mutants = shipped_rules(target).iter().flat_map(mutate).collect_vec();
        let named =
            mutants.into_iter().enumerate().step_by(stride).map(|(number, (kind, mut tokens))| {
                tokens[2] = format!("{kind}/{}/{number}", tokens[2]);
                tokens.join(" ").replace("( ", "(").replace(" )", ")")
            });
        let mut mutants = named.collect_vec();
        let optimizer = load(target, &mut mutants);
        if !mutants.is_empty() {
            let checker = RuleChecker::new(&optimizer).timeout(Duration::from_secs(20));
            let (proofs, tests) = (checker.prove().unwrap(), checker.test().unwrap());
            rows.extend(itertools::izip!(mutants, proofs.rules().to_vec(), tests.rules().to_vec()));
        }
    }
    let is_refuted = |verdict: &RuleVerdict| matches!(verdict.outcome(), RuleOutcome::Refuted(_));
    for (mutant, proof, test) in &rows {
        assert!(!(proof.holds() && is_refuted(test)), "{mutant}\nis proved, but {test}");
        if !is_refuted(proof) || !is_refuted(test) {
            println!(
                "{} | {} | {mutant}",
                proof.to_string().split(':').next().unwrap(),
                test.to_string().split(':').next().unwrap()
            );
        }
    }
    for kind in ["guard", "flags", "swap", "constant", ""] {
        let rows = rows.iter().filter(|row| row.1.name().starts_with(kind)).collect_vec();
        // A solver that runs out of time has shown nothing, and nor has a rule that never applies.
        let undecided = rows.iter().filter(|row| !row.1.holds() && !is_refuted(&row.1)).count();
        let wrong = rows.iter().filter(|row| is_refuted(&row.1)).count();
        let caught = rows.iter().filter(|row| is_refuted(&row.1) && is_refuted(&row.2)).count();
        println!(
            "{kind:8} {} mutants, {undecided} undecided, {wrong} refuted by the proofs, {caught} of those by the tests",
            rows.len()
        );
        assert!(!kind.is_empty() || wrong * 3 > rows.len() && caught * 4 > wrong * 3);
    }
}
