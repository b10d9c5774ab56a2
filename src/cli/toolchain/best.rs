//! Which candidate of `--best` wins for each function. This only compares; it runs no compiler.

use std::ffi::OsString;
use std::fmt;

use itertools::Itertools;
use rayon::prelude::*;

use crate::Error;
use crate::optimizer::Strategy;
use crate::report::assembly::{FinalComparison, FinalFunction};

#[derive(Clone, Debug, PartialEq)]
pub(in crate::cli) enum Plan {
    /// One strategy for the whole module.
    Uniform(Strategy),
    /// One for each function, by its name.
    Mixed(Vec<(String, Strategy)>),
}

impl Plan {
    /// The plugin's options for it.
    pub fn options(&self) -> Vec<OsString> {
        match self {
            Self::Uniform(strategy) => vec![format!("-eqmir-strategy={strategy}").into()],
            Self::Mixed(choices) => choices
                .iter()
                .map(|(name, strategy)| format!("-eqmir-strategy={strategy}={name}").into())
                .collect(),
        }
    }
}

impl fmt::Display for Plan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Uniform(strategy) => write!(f, "the candidate `{strategy}`"),
            Self::Mixed(_) => write!(f, "the candidate that mixes the others"),
        }
    }
}

/// Assembly, with the model of each function in it.
#[derive(Clone, Default)]
pub(in crate::cli) struct Built {
    pub assembly: Vec<u8>,
    pub functions: Vec<FinalFunction>,
    /// The compiler's warnings.
    pub said: String,
}

impl Built {
    fn function(&self, name: &str) -> Option<&FinalFunction> {
        self.functions.iter().find(|each| each.name == name)
    }

    /// The functions that lose to their namesakes in `other` in some way.
    fn losses(&self, other: &Self) -> Vec<&str> {
        let mut lost = Vec::new();
        for own in &self.functions {
            if other.function(&own.name).is_some_and(|old| !own.is_no_worse_than(old)) {
                lost.push(&*own.name);
            }
        }
        lost
    }

    /// Our time as a share of `other`'s.
    fn ratio(&self, other: &Self) -> f64 {
        FinalComparison::new(&other.functions, &self.functions).mean()
    }

    /// Whether this takes less time than `other`, and loses nothing for it.
    pub fn beats(&self, other: &Self) -> bool {
        self.losses(other).is_empty() && self.ratio(other) < 1.0
    }
}

/// A plan by which no function is worse than in `stock`, and what it gives.
///
/// `build` gives `None` for a candidate that has failed, and the choice is then among the rest.
pub(super) fn choose(
    stock: &Built,
    build: impl Fn(&Plan) -> Result<Option<Built>, Error> + Sync,
) -> Result<(Plan, Built), Error> {
    let strategies =
        Strategy::ALL.into_iter().filter(|&each| each != Strategy::Stock).collect_vec();
    let results: Vec<_> = strategies.par_iter().map(|&each| build(&Plan::Uniform(each))).collect();
    let mut trials = Vec::new();
    for (&strategy, result) in strategies.iter().zip(results) {
        if let Some(built) = result? {
            trials.push((strategy, built));
        }
    }
    let mut choices: Vec<(String, Strategy)> =
        stock.functions.iter().map(|old| (old.name.clone(), winner(old, &trials))).collect();
    // A caller's registers depend on its callees', so a mixture may lose where no part of it did.
    while !choices.iter().map(|(_, strategy)| strategy).all_equal() {
        let plan = Plan::Mixed(choices.clone());
        let Some(built) = build(&plan)? else { break };
        let losses = built.losses(stock);
        if losses.is_empty() {
            return Ok((plan, built));
        }
        retreat(&mut choices, &losses);
    }
    let unbeaten = trials.into_iter().filter(|(_, built)| built.losses(stock).is_empty());
    let fastest = unbeaten.min_by(|(_, a), (_, b)| a.ratio(stock).total_cmp(&b.ratio(stock)));
    let (strategy, built) = fastest.unwrap_or_else(|| (Strategy::Stock, stock.clone()));
    Ok((Plan::Uniform(strategy), built))
}

/// The fastest strategy for a function, among those by which it loses nothing. The first wins a tie.
fn winner(old: &FinalFunction, trials: &[(Strategy, Built)]) -> Strategy {
    let tried =
        trials.iter().filter_map(|(strategy, built)| Some((*strategy, built.function(&old.name)?)));
    let unbeaten = tried.filter(|(_, new)| new.is_no_worse_than(old));
    let fastest = unbeaten.min_by(|(_, a), (_, b)| a.time.cycles.total_cmp(&b.time.cycles));
    fastest.map_or(Strategy::Stock, |(strategy, _)| strategy)
}

/// Leaves the functions that lost to LLVM. If it has them already, their callees are to blame, and it gets all.
fn retreat(choices: &mut [(String, Strategy)], losses: &[&str]) {
    let blames_callees = choices
        .iter()
        .all(|(name, strategy)| *strategy == Strategy::Stock || !losses.contains(&&**name));
    for (name, strategy) in choices {
        if blames_callees || losses.contains(&&**name) {
            *strategy = Strategy::Stock;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::Strategy::{Eager, Sparing, Stock, Twice};
    use super::*;

    /// A module in which `f` and `g` take these cycles.
    fn module(cycles: [f64; 2]) -> Built {
        let mut built = Built::default();
        for (name, cycles) in ["f", "g"].into_iter().zip(cycles) {
            let mut function = FinalFunction { name: name.into(), ..FinalFunction::default() };
            function.time.cycles = cycles;
            built.functions.push(function);
        }
        built
    }

    /// Stock takes 10 and 10. `Twice` is best for `f`, `Sparing` for `g`, and `Eager` on the whole.
    /// The usual strategy always fails.
    fn chosen(failing: &[Strategy], mixture: Option<[f64; 2]>) -> Plan {
        let result = choose(&module([10.0, 10.0]), |plan| {
            let cycles = match plan {
                Plan::Uniform(strategy) if failing.contains(strategy) => None,
                Plan::Uniform(Twice) => Some([5.0, 11.0]),
                Plan::Uniform(Sparing) => Some([10.0, 7.0]),
                Plan::Uniform(Eager) => Some([6.0, 8.0]),
                Plan::Uniform(_) => None,
                Plan::Mixed(_) => mixture,
            };
            Ok(cycles.map(module))
        });
        result.unwrap().0
    }

    fn mixed(for_f: Strategy, for_g: Strategy) -> Plan {
        Plan::Mixed(vec![("f".into(), for_f), ("g".into(), for_g)])
    }

    #[test]
    fn each_function_gets_the_best_of_the_candidates_that_did_not_fail() {
        let good = Some([9.0, 9.0]);
        assert_eq!(chosen(&[], good), mixed(Twice, Sparing));
        assert_eq!(chosen(&[Twice], good), mixed(Eager, Sparing));
        assert_eq!(chosen(&[Sparing, Eager], good), mixed(Twice, Stock));
        assert_eq!(chosen(&[Twice, Eager], good), Plan::Uniform(Sparing));
        assert_eq!(chosen(&[Twice, Sparing, Eager], good), Plan::Uniform(Stock));
    }

    #[test]
    fn a_mixture_that_fails_or_loses_gives_way_to_the_best_whole_candidate() {
        assert_eq!(chosen(&[], None), Plan::Uniform(Eager));
        assert_eq!(chosen(&[], Some([5.0, 12.0])), Plan::Uniform(Eager));
        assert_eq!(chosen(&[Sparing, Eager], None), Plan::Uniform(Stock));
    }
}
