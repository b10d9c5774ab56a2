//! Merges the equal slices of all inputs, and ranks them by the time that they take.

use std::sync::Arc;

use itertools::Itertools;
use rayon::prelude::*;
use rustc_hash::FxHashMap;

use super::Input;
use super::harvest::harvest;
use super::slice::Slice;
use crate::lang::rules::Rulebook;
use crate::support::error::Error;
use crate::{Optimizer, Outcome};

/// How many functions' slices are in memory at once, before equal ones are merged.
const FUNCTIONS_AT_ONCE: usize = 64;
/// Beyond this many instructions, more do not make a slice more promising.
const TELLING_INSTRUCTIONS: usize = 4;

pub(super) struct Ranked<'a> {
    pub slice: Slice,
    pub book: Arc<Rulebook>,
    /// Summed over its sightings: the share of its function's cost that one of its instructions has, on average.
    pub weight: f64,
    pub sightings: usize,
    /// The smallest function that has it, and the one in which a sighting weighs most.
    pub examples: [&'a Input<'a>; 2],
    heaviest: f64,
}

/// The slices that `optimizer` leaves, the most promising first.
pub(super) fn ranking<'a>(
    optimizer: &Optimizer,
    inputs: &'a [Input<'a>],
) -> Result<Vec<Ranked<'a>>, Error> {
    let slices_of = |example: &'a Input<'a>| {
        let (mut function, book) =
            (example.function.clone(), optimizer.rulebook(example.function)?);
        let report = optimizer.optimize_function(&mut function)?;
        if matches!(report.outcome(), Outcome::NotSsa(_) | Outcome::NotRequested) {
            return Ok(Vec::new());
        }
        let ranked = |(slice, frequency): (Slice, f64)| {
            let mean = f64::from(slice.cost()) / slice.instructions().count() as f64;
            let weight = frequency * mean / report.cost_after().max(1.0);
            Ranked {
                weight,
                heaviest: weight,
                slice,
                book: book.clone(),
                sightings: 1,
                examples: [example; 2],
            }
        };
        Ok(harvest(&function, &book).into_iter().map(ranked).collect_vec())
    };
    let (mut all, mut places): (Vec<Ranked>, FxHashMap<(&str, u64), usize>) = Default::default();
    for some in inputs.chunks(FUNCTIONS_AT_ONCE) {
        for new in
            some.par_iter().map(slices_of).collect::<Result<Vec<_>, Error>>()?.into_iter().flatten()
        {
            let place = *places
                .entry((new.book.subtarget.cpu, super::fingerprint(&new.slice)))
                .or_insert(all.len());
            match all.get_mut(place) {
                Some(old) => {
                    (old.weight, old.sightings) = (old.weight + new.weight, old.sightings + 1);
                    old.examples[0] =
                        std::cmp::min_by_key(old.examples[0], new.examples[0], |each| each.size());
                    if new.weight > old.heaviest {
                        (old.examples[1], old.heaviest) = (new.examples[1], new.weight);
                    }
                }
                None => all.push(new),
            }
        }
    }
    Ok(by_promise(all))
}

/// A general rule serves every slice of its kind. So the weightiest of a kind stands for them all, and each
/// further one is less likely to show anything new.
fn by_promise(mut all: Vec<Ranked>) -> Vec<Ranked> {
    all.sort_by(|a, b| b.weight.total_cmp(&a.weight));
    let kinds: Vec<u64> = all.par_iter().map(|each| each.slice.kind()).collect();
    let mut left: FxHashMap<u64, (f64, f64)> = FxHashMap::default();
    all.iter().zip(&kinds).for_each(|(each, &kind)| left.entry(kind).or_default().0 += each.weight);
    let promised = all.into_iter().zip(kinds).map(|(each, kind)| {
        let (weight, taken) = left.entry(kind).or_default();
        *taken += 1.0;
        let promise = *weight / *taken * slack(&each.slice);
        *weight -= each.weight;
        (promise, each)
    });
    promised.sorted_by(|a, b| b.0.total_cmp(&a.0)).map(|each| each.1).collect()
}

/// Many instructions on few variables are the likeliest to have a shorter form.
fn slack(slice: &Slice) -> f64 {
    let variables = slice.0.iter().filter(|part| part.is_variable()).count();
    (slice.private().count().min(TELLING_INSTRUCTIONS) as f64 / variables as f64).powi(2)
}
