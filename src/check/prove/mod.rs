//! Proves claims with an SMT solver. `docs/verification.md` says what a proof means.
//!
//! [`encode`] gives a formula that is true just where the claim fails, so `unsat` is a proof. Floating-point
//! arithmetic and products are slow to solve, so the first queries forget what they mean, or ask for more than the
//! claim needs. Either can only add models, so `unsat` is a proof all the same, while `sat` counts as a counterexample
//! only from a query that did neither. Any other reply, a time-out included, shows nothing.
//!
//! A claim whose guards cannot hold is true of nothing, so a rule also needs one instance with an example.

mod encode;
mod formula;
pub(super) mod inexact;
mod smt;
mod solver;
#[cfg(test)]
mod tests;

use std::sync::{Arc, Mutex, OnceLock, PoisonError};
use std::time::Duration;

use itertools::Itertools;
use rustc_hash::FxHashMap;

use self::encode::{Obligation, encode};
use self::smt::{Precision, Query};
use self::solver::{Answer, Solvers};
use super::claim::{Case, Finding};
use crate::lang::rules::Claim;
use crate::lang::semantics::float;
use crate::support::error::Error;

/// One way to put a claim to the solver.
struct Attempt {
    /// Whether the result may match any of the pattern's right answers, and not only the first.
    has_choices: bool,
    /// Whether arithmetic that both sides share is forgotten.
    cuts: bool,
    /// Whether the rest of the arithmetic is exact.
    has_arithmetic: bool,
}

/// The cheapest first.
const ATTEMPTS: [Attempt; 5] = [
    Attempt { has_choices: false, cuts: true, has_arithmetic: false },
    Attempt { has_choices: true, cuts: true, has_arithmetic: false },
    Attempt { has_choices: true, cuts: false, has_arithmetic: false },
    Attempt { has_choices: true, cuts: true, has_arithmetic: true },
    Attempt { has_choices: true, cuts: false, has_arithmetic: true },
];

type Pending = Arc<OnceLock<Result<Answer, Error>>>;

pub(super) struct Prover<'a> {
    solvers: Solvers<'a>,
    /// By the query's text, which most instances and subtargets share with others.
    answers: Mutex<FxHashMap<String, Pending>>,
}

impl<'a> Prover<'a> {
    pub fn new(command: &'a str, timeout: Duration) -> Self {
        Self { solvers: Solvers::new(command, timeout), answers: Mutex::default() }
    }

    fn answer(&self, query: &Query) -> Result<Answer, Error> {
        let mut answers = self.answers.lock().unwrap_or_else(PoisonError::into_inner);
        let answer = answers.entry(query.text.clone()).or_default().clone();
        drop(answers);
        answer.get_or_init(|| self.solvers.solve(&query.text, &[])).clone()
    }

    /// `wants_example` says whether it is still an open question if the rule's guards can hold.
    pub fn prove(&self, case: &Case, claim: &Claim, wants_example: bool) -> Result<Finding, Error> {
        if inexact::is_permitted(&case.book, claim) {
            return Ok(Finding::Holds);
        }
        let obligation = match encode(&case.book, claim, case.is_symmetry()) {
            Ok(obligation) => obligation,
            Err(reason) => return Ok(Finding::Unknown(reason)),
        };
        let Obligation { formula, shared, .. } = &obligation;
        let mut doubt = String::new();
        for Attempt { has_choices, cuts, has_arithmetic } in ATTEMPTS {
            let goal = if has_choices { obligation.fails } else { obligation.differs };
            let precision = Precision { cut: cuts.then_some(shared), has_arithmetic };
            let query = smt::write(formula, goal, &[], precision);
            let is_trivial = formula.terms.value_of(goal) == Some(0);
            match if is_trivial { Answer::Unsat } else { self.answer(&query)? } {
                Answer::Unsat if wants_example => return self.example(&obligation),
                Answer::Unsat => return Ok(Finding::Holds),
                Answer::Sat(_) if query.is_exact && has_choices => {
                    return self.counterexample(&obligation);
                }
                Answer::Sat(_) => {}
                Answer::Unknown(reason) => doubt = reason,
            }
        }
        Ok(Finding::Unknown(doubt))
    }

    fn example(&self, obligation: &Obligation) -> Result<Finding, Error> {
        let query = smt::write(&obligation.formula, obligation.premise, &[], Precision::EXACT);
        Ok(match self.answer(&query)? {
            Answer::Sat(_) => Finding::Holds,
            Answer::Unsat => Finding::Vacuous,
            Answer::Unknown(reason) => Finding::Unknown(format!("can its guards hold? {reason}")),
        })
    }

    fn counterexample(&self, obligation: &Obligation) -> Result<Finding, Error> {
        let Obligation { formula, shown, .. } = obligation;
        let terms = shown.iter().map(|each| each.1).collect_vec();
        let query = smt::write(formula, obligation.fails, &terms, Precision::EXACT);
        let names = terms.iter().map(|term| &*query.names[term]).collect_vec();
        let values = match self.solvers.solve(&query.text, &names)? {
            Answer::Sat(values) => values,
            Answer::Unknown(reason) => return Ok(Finding::Unknown(reason)),
            Answer::Unsat => return Ok(Finding::Unknown("the solver contradicts itself".into())),
        };
        let mut prims = formula.terms.all.iter().map(|term| term.prim);
        let has_floats =
            prims.any(|prim| float::gives_float(prim) || float::float_arguments(prim) > 0);
        let width = shown.iter().map(|each| each.0.len()).max().unwrap_or(0);
        let mut lines = shown.iter().zip(values).map(|((name, term), value)| {
            match as_float(&value, formula.bits(*term)) {
                Some(float) if has_floats && !name.starts_with('$') => {
                    format!("{name:width$} = {value}  ({float})")
                }
                _ => format!("{name:width$} = {value}"),
            }
        });
        Ok(Finding::Fails(lines.join("\n")))
    }
}

/// A hexadecimal value as a float, unless it is so small that it is more likely an integer.
fn as_float(value: &str, bits: u16) -> Option<String> {
    let number = u128::from_str_radix(value.trim_start_matches("0x"), 16).ok()?;
    float::describe(number, bits).filter(|_| number >> (bits / 2) > 0)
}
