//! Tests one claim: writes each side as a function, and runs both on values that pass its guards.

use std::cell::Cell;

use itertools::Itertools;
use proptest::prelude::any;
use proptest::strategy::Strategy;

use super::sample::Sampler;
use super::writer::{Leaves, Writer, Written};
use super::{Dice, search};
use crate::check::claim::{Case, Claim, Finding};
use crate::check::input::{Input, mix};
use crate::check::{Checker, Verdict};
use crate::lang::rules::Tree;
use crate::machine::Role;
use crate::mir::{InstrFlags, Module};
use crate::support::bits::MAX_BITS;

/// How many lanes have values of their own.
const LANES: usize = 3;

struct Test<'a> {
    case: &'a Case,
    claim: &'a Claim,
    sampler: Sampler<'a>,
    is_uniform: Vec<bool>,
}

pub(crate) fn test_claim(
    checker: &Checker,
    case: &Case,
    claim: &Claim,
    budget: (u32, u64),
) -> Finding {
    if let Some(name) = claim.undefined_opcode(&case.book) {
        return Finding::Unknown(format!("`{name}` has no semantics"));
    }
    let sampler = Sampler::new(&case.book, claim);
    let mut is_uniform = claim.uniform_variables(&case.book.subtarget, case.is_symmetry());
    // The result's values must come out constant, or the rule does not apply.
    for tree in claim.result.walk() {
        if let Tree::Value(term) = *tree {
            let slots =
                sampler.slots_read(term).into_iter().filter(|&slot| slot < claim.variables.len());
            slots.for_each(|slot| is_uniform[slot] = true);
        }
    }
    let (test, has_run) = (Test { case, claim, sampler, is_uniform }, Cell::new(false));
    // A rule's instance is as small as it gets.
    let result =
        search(&any::<u64>().no_shrink(), (budget.0, mix((budget.1, case.to_string()))), |seed| {
            let Some((texts, input)) = test.instance(seed) else { return Ok(()) };
            let [before, after] = [0, 1].map(|side| Module::parse("generated.mir", &texts[side]));
            let compare = || {
                let [before, after] =
                    [before?, after?].map(|mut module| module.functions.remove(0));
                checker.compare_in(&case.book, &before, &after, &input)
            };
            match compare().map_err(|error| error.to_string())?.verdict() {
                Verdict::Agree => has_run.set(true),
                Verdict::Inconclusive(_) => {}
                Verdict::Differ(text) => {
                    return Err(format!(
                        "{text}\n# The pattern\n{}# The result\n{}",
                        texts[0], texts[1]
                    ));
                }
            }
            Ok(())
        });
    match result {
        Err(text) => Finding::Fails(text),
        Ok(()) if has_run.get() => Finding::Holds,
        Ok(()) => Finding::Vacuous,
    }
}

impl Test<'_> {
    /// The two functions and their input, if values were found and both sides can be written.
    fn instance(&self, seed: u64) -> Option<([String; 2], Input)> {
        let (claim, subtarget, dice) = (self.claim, &self.case.book.subtarget, &mut Dice(seed));
        let first = self.sampler.sample(&[], dice)?;
        let is_shared = |slot: usize| self.is_uniform.get(slot).is_none_or(|&is| is);
        let kept = first.iter().enumerate().map(|(slot, &value)| is_shared(slot).then_some(value));
        let kept = kept.collect_vec();
        let mut lanes = vec![first.clone()];
        if self.is_uniform.contains(&false) {
            lanes.extend((1..LANES).filter_map(|_| self.sampler.sample(&kept, dice)));
        }

        let mut writer = Writer::new(subtarget, false);
        let mut variables = Vec::new();
        for (slot, &(_, bits)) in claim.variables.iter().enumerate() {
            let class = writer.any_class(bits, !self.is_uniform[slot]);
            let is_field =
                self.sampler.fields[slot].is_some() || self.is_uniform[slot] && bits <= 64;
            variables.push(match class.filter(|_| !is_field) {
                _ if self.sampler.bound[slot].is_some() => None,
                Some(class) => {
                    Some(writer.wide_input(class, lanes.iter().map(|lane| lane[slot]).collect())?)
                }
                None => Some(Written::Constant(first[slot], bits.min(MAX_BITS))),
            });
        }
        let value = |term| {
            let value = self.sampler.value(term, &first).constant()?;
            Some(Written::Constant(value, claim.terms[term].bits))
        };
        let leaves = &mut Leaves { variables, value: &value, flags: InstrFlags::empty() };
        let is_flag = claim.pattern.as_node().is_some_and(|node| writer.is_flag(node.bits));
        let mut before = writer.clone();
        let root = before.root(&claim.pattern, leaves, is_flag)?;
        // A result that can read what the pattern computes comes after it.
        let mut after =
            if self.sampler.bound.iter().any(Option::is_some) { before.clone() } else { writer };
        before.observe(&[root])?;
        after.inputs.clone_from(&before.inputs);
        let root = after.root(&claim.result, leaves, is_flag)?;
        after.observe(&[root])?;

        // Lanes beyond the last that has values of its own share those.
        let count = subtarget.lanes;
        let mask = [0b111, 0b110, 0b101, 1][dice.below(4)]
            | u64::from(dice.one_in(2)) << dice.below(count.into());
        let mut input = Input::new(seed).lanes(mask);
        for (number, values) in after.inputs.iter().enumerate() {
            input = input.register(&format!("in{number}"), values.iter().copied());
        }
        if let Some(mode) = subtarget.register_for(Role::Mode) {
            input = input.register(mode.as_str(), first.last().copied());
        }
        Some(([before.finish(""), after.finish("")], input))
    }
}
