//! What a solution changes in the input, and which rules led there.

use itertools::Itertools;

use super::Change;
use crate::cost::in_weights;
use crate::engine::choices::{Choices, Form, ValueId, ValueKind};
use crate::engine::extract::{CostModel, Prices, Solution};
use crate::engine::lower::Lowered;
use crate::engine::materialize::Materialized;
use crate::lang::rules::RuleId;
use crate::machine::BuiltIns;
use crate::mir::Instr;
use crate::support::index::IndexVec;

fn name(lowered: &Lowered, rule: RuleId) -> String {
    lowered.graph.book.library.rules[rule].name.clone()
}

/// Appends the rules behind what became of a value.
fn list_rules(
    lowered: &Lowered,
    choices: &Choices,
    solution: &Solution,
    value: ValueId,
    rules: &mut Vec<RuleId>,
) {
    let (candidate, own) = (&choices.candidates[solution.chosen[value]], &choices.values[value]);
    if solution.is_live(value) {
        lowered.graph.explain(candidate.reason, rules);
    }
    // An instruction that was found to be another value is gone, whatever took its place.
    let is_gone =
        !solution.is_live(value) || !matches!(candidate.form, Form::Original | Form::Result);
    if let Some(class) = own.class.filter(|_| is_gone && own.kind != ValueKind::Helper) {
        lowered.graph.explain(lowered.graph.merge_reason(class), rules);
    }
}

/// Each rule that had a part in the solution, and in how many values.
pub(crate) fn rule_counts(
    lowered: &Lowered,
    choices: &Choices,
    solution: &Solution,
) -> Vec<(RuleId, usize)> {
    let mut counts: IndexVec<RuleId, usize> =
        IndexVec::filled(0, lowered.graph.book.library.rules.len());
    let mut rules = Vec::new();
    for value in choices.values.ids() {
        list_rules(lowered, choices, solution, value, &mut rules);
        rules.drain(..).for_each(|rule| counts[rule] += 1);
    }
    let used = counts.entries().filter(|&(_, &count)| count > 0);
    used.map(|(rule, &count)| (rule, count)).collect()
}

/// The same by name.
pub(crate) fn rules_used<C: FromIterator<(String, usize)>>(
    lowered: &Lowered,
    choices: &Choices,
    solution: &Solution,
) -> C {
    let used = rule_counts(lowered, choices, solution).into_iter();
    let fused =
        choices.values.ids().filter(|&value| is_fused(lowered, choices, solution, value)).count();
    let built_in =
        BuiltIns::LANE_OPERANDS.names().map(|(name, _)| (name, fused)).filter(|_| fused > 0);
    used.map(|(rule, count)| (name(lowered, rule), count)).chain(built_in).collect()
}

/// Whether the value comes from an instruction that has taken in a move between lanes.
fn is_fused(lowered: &Lowered, choices: &Choices, solution: &Solution, value: ValueId) -> bool {
    let subtarget = lowered.view.subtarget;
    let Form::Instr { opcode, .. } = choices.candidates[solution.chosen[value]].form else {
        return false;
    };
    solution.is_live(value)
        && subtarget.target.exchanges().is_some_and(|each| each.is_fused(subtarget.info(opcode)))
}

/// Groups the difference between input and result. An instruction that died goes with the last
/// changed one that had read it.
pub(crate) fn changes(
    lowered: &Lowered,
    prices: &Prices,
    solution: &Solution,
    result: &Materialized,
) -> Vec<Change> {
    let (function, choices) = (lowered.view.function, prices.choices());
    let original = |value| {
        choices.candidates_of(value).next().filter(|&first| {
            matches!(choices.candidates[first].form, Form::Original | Form::Result)
        })
    };
    let is_kept =
        |value| solution.is_live(value) && Some(solution.chosen[value]) == original(value);
    // The site whose change each value belongs to.
    let mut group = choices.values.iter().map(|value| value.site).collect::<IndexVec<ValueId, _>>();
    for value in choices.values.ids().rev().filter(|&value| !is_kept(value)) {
        for &input in original(value).map_or(&[][..], |first| choices.inputs(first)) {
            if !solution.is_live(input) && group[input] == choices.values[input].site {
                group[input] = group[value];
            }
        }
    }
    let placed: rustc_hash::FxHashMap<ValueId, &Instr> = result
        .blocks
        .iter()
        .flatten()
        .filter_map(|each| Some((each.rewrite?, &each.instr)))
        .collect();
    let changed = choices
        .values
        .ids()
        .filter(|&value| !is_kept(value) && (solution.is_live(value) || original(value).is_some()));
    let groups = changed.sorted_by_key(|&value| group[value]).chunk_by(|&value| group[value]);
    let describe = |(site, values): (_, itertools::Group<_, _, _>)| {
        let block = function.blocks[lowered.sites[site].block].number;
        let mut change = Change::at(block);
        for value in values {
            let home = &lowered.sites[choices.values[value].site];
            if choices.values[value].kind == ValueKind::Site {
                let instr = &function.instrs(home.block)[home.index];
                change.before.push(function.display(instr).to_string());
                change.removed.push(instr.clone());
            }
            change.saved += original(value).map_or(0.0, |first| in_weights(prices.price(first)));
            if solution.is_live(value) {
                change.saved -= in_weights(prices.price(solution.chosen[value]));
                change.added.extend(placed.get(&value).copied().cloned());
                change.after.extend(
                    placed.get(&value).map(|instr| result.function.display(instr).to_string()),
                );
            }
            let mut rules = Vec::new();
            list_rules(lowered, choices, solution, value, &mut rules);
            change.rules.extend(rules.into_iter().map(|rule| name(lowered, rule)));
            if is_fused(lowered, choices, solution, value) {
                change.rules.extend(BuiltIns::LANE_OPERANDS.names().map(|(name, _)| name));
            }
        }
        Change { rules: change.rules.into_iter().unique().collect(), ..change }
    };
    groups.into_iter().map(describe).collect()
}
