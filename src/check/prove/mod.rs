//! Proves claims with an SMT solver. `docs/verification.md` says what a proof means.

mod encode;
mod formula;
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
use super::claim::{Case, Claim, Finding};
use crate::lang::semantics::float;
use crate::support::error::Error;

/// The queries to try, cheapest first: whether the pattern has its choices, whether arithmetic that
/// both sides share is forgotten, and whether the rest is exact.
const ATTEMPTS: [(bool, bool, bool); 5] = [
    (false, true, false),
    (true, true, false),
    (true, false, false),
    (true, true, true),
    (true, false, true),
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
        let obligation = match encode(&case.book, claim, case.is_symmetry()) {
            Ok(obligation) => obligation,
            Err(reason) => return Ok(Finding::Unknown(reason)),
        };
        let Obligation { formula, shared, .. } = &obligation;
        let mut doubt = String::new();
        for (has_choices, cuts, has_arithmetic) in ATTEMPTS {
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
        let precision = Precision { cut: None, has_arithmetic: true };
        let query = smt::write(&obligation.formula, obligation.premise, &[], precision);
        Ok(match self.answer(&query)? {
            Answer::Sat(_) => Finding::Holds,
            Answer::Unsat => Finding::Vacuous,
            Answer::Unknown(reason) => Finding::Unknown(format!("can its guards hold? {reason}")),
        })
    }

    fn counterexample(&self, obligation: &Obligation) -> Result<Finding, Error> {
        let Obligation { formula, shown, .. } = obligation;
        let terms = shown.iter().map(|each| each.1).collect_vec();
        let precision = Precision { cut: None, has_arithmetic: true };
        let query = smt::write(formula, obligation.fails, &terms, precision);
        let names = terms.iter().map(|term| &*query.names[term]).collect_vec();
        let Answer::Sat(values) = self.solvers.solve(&query.text, &names)? else {
            return Ok(Finding::Fails("the solver found no values to show in time".into()));
        };
        let has_floats = formula
            .terms
            .all
            .iter()
            .any(|term| float::gives_float(term.prim) || float::float_arguments(term.prim) > 0);
        let width = shown.iter().map(|each| each.0.len()).max().unwrap_or(0);
        let mut lines = shown.iter().zip(values).map(|((name, term), value)| {
            let number = u128::from_str_radix(value.trim_start_matches("0x"), 16).ok();
            let is_data = !name.starts_with('$')
                && number
                    .is_some_and(|n| n.checked_shr((formula.bits(*term) / 2).into()) > Some(0));
            let float = (number.filter(|_| has_floats && is_data))
                .and_then(|number| float::describe(number, formula.bits(*term)));
            format!(
                "{name:width$} = {value}{}",
                float.map_or(String::new(), |x| format!("  ({x})"))
            )
        });
        Ok(Finding::Fails(lines.join("\n")))
    }
}
