//! One function's way through the engine: lower, saturate, extract, materialize, verify.

mod timing;

use itertools::Itertools;

use self::timing::Timing;
use super::flatten::{Branch, Flattened, flatten};
use super::prepare::{prepare, rejoin};
use crate::engine::choices::{Choices, Cost, Form, ValueId, ValueKind};
use crate::engine::extract::{self, Solution};
use crate::engine::lower::{Lowered, lower};
use crate::engine::materialize::{Materialized, materialize};
use crate::engine::saturate::saturate;
use crate::engine::unfold::COST_SCALE;
use crate::engine::unfold::unfold;
use crate::index::IndexVec;
use crate::lang::rules::{RuleId, Rulebook};
use crate::machine::verify::{self, Fault};
use crate::machine::{Traits, View};
use crate::mir::{BlockId, Instr, MachineFunction, name};
use crate::optimizer::{Extraction, OptimizerBuilder};
use crate::report::picture::Picture;
use crate::report::why::why_not;
use crate::report::{Change, FunctionReport, Outcome};

pub(crate) fn run(
    function: &mut MachineFunction,
    book: &Rulebook,
    options: &OptimizerBuilder,
) -> FunctionReport {
    let view = View::new(function, &book.subtarget);
    let mut report = FunctionReport::new(function.name(), count(&view));
    if function.attribute("optnone").is_some() {
        return FunctionReport { outcome: Outcome::NotRequested, ..report };
    }
    if let Err(fault) = verify::ssa(&view) {
        report.warnings.push(format!("it is not in SSA form, and is left as it is: {fault}"));
        return FunctionReport { outcome: Outcome::NotSsa(fault.to_string()), ..report };
    }
    let flattened = flatten(&view, book);
    let flat_view = flattened.as_ref().map(|each| View::new(&each.function, &book.subtarget));
    let flat_view = flat_view.as_ref().unwrap_or(&view);
    let prepared = prepare(flat_view, book);
    let added = flat_view.function.registers.len()
        ..prepared.as_ref().map_or(0, |each| each.registers.len());
    let prepared_view = prepared.as_ref().map(|each| View::new(each, &book.subtarget));
    match rewrite(
        prepared_view.as_ref().unwrap_or(flat_view),
        book,
        options,
        flattened.is_some(),
        report.clone(),
    ) {
        Ok((result, mut report)) => {
            if let Some(Flattened { branches, .. }) = &flattened {
                tell_of_branches(&view, branches, options, &mut report);
            }
            if let Some(mut result) = result {
                if !added.is_empty() {
                    rejoin(&mut result, added);
                }
                *function = result;
            }
            report
        }
        Err(fault) => {
            report
                .warnings
                .push(format!("its result failed our checks, so it is left as it is: {fault}"));
            FunctionReport { outcome: Outcome::FellBack(fault.to_string()), ..report }
        }
    }
}

/// Adds what flattening saved to the report on the function that came of it.
fn tell_of_branches(
    input: &View,
    branches: &[Branch],
    options: &OptimizerBuilder,
    report: &mut FunctionReport,
) {
    let (function, weights) =
        (input.function, crate::engine::unfold::block_weights(&input.loops.frequencies(&input.cfg)));
    let saved =
        |branch: &Branch| in_weights((f64::from(branch.gain) * weights[branch.head]) as Cost);
    report.cost[0] += branches.iter().map(saved).sum::<f64>();
    let changes = branches.iter().filter(|_| options.explains).map(|branch| Change {
        before: branch.removed.iter().map(|instr| function.display(instr).to_string()).collect(),
        saved: saved(branch),
        is_flattening: true,
        ..Change::at(function.blocks[branch.head].number)
    });
    report.changes.splice(..0, changes);
}

/// The new function, if it is any better or the input `is_new` itself.
fn rewrite(
    view: &View,
    book: &Rulebook,
    options: &OptimizerBuilder,
    is_new: bool,
    mut report: FunctionReport,
) -> Result<(Option<MachineFunction>, FunctionReport), Fault> {
    let mut lowered = lower(view, book);
    let is_watched =
        |name: &String| book.library.rules.entries().rfind(|(_, rule)| rule.name == *name);
    let watched = options.watched.as_ref().and_then(is_watched).map(|(rule, _)| rule);
    let saturation = saturate(&mut lowered, options.limits, watched);
    let mut choices = unfold(&lowered);
    let mut solution = match options.extraction {
        Extraction::Greedy => extract::greedy(&choices),
        _ => extract::choose(&lowered, &mut choices),
    };
    report.is_optimal = options.extraction == Extraction::Exact
        && extract::exact::optimize(&choices, &mut solution);
    let timing = Timing::new(view, book);
    timing.iter().for_each(|timing| timing.refine(&lowered, &choices, &mut solution));
    let rule_name = |rule: RuleId| book.library.rules[rule].name.clone();
    report.nodes = saturation.nodes;
    if let Some(rule) = watched {
        report.near_misses = why_not(&lowered, &choices, &solution, rule, &saturation.trace);
    }
    report.cost = [choices.input_cost, solution.cost].map(in_weights);
    report.stopped_rule = saturation.stopped.map(rule_name);
    let stopped = report.stopped_rule.iter().map(|rule| {
        format!("rule `{rule}` used up its budget, so this is the best result found by then")
    });
    report.warnings.extend(stopped);
    let emit = |report| emit(&lowered, &choices, &solution, options, report);
    let (result, mut report) = match timing {
        // More instructions may take fewer cycles, which only their schedule can tell.
        Some(timing) if solution.is_input(&choices) => {
            timing.finish((None, report.clone()), report)
        }
        Some(timing) => timing.finish(emit(report.clone())?, report),
        None if solution.cost >= choices.input_cost && !is_new => Ok((None, report)),
        None => emit(report),
    }?;
    if options.draws {
        let kept = if result.is_some() { solution } else { Solution::of_input(&choices) };
        report.picture = Picture::new(&lowered, &choices, &kept);
    }
    Ok((result, report))
}

/// The function that the solution stands for.
fn emit(
    lowered: &Lowered,
    choices: &Choices,
    solution: &Solution,
    options: &OptimizerBuilder,
    mut report: FunctionReport,
) -> Result<(Option<MachineFunction>, FunctionReport), Fault> {
    let book = lowered.graph.book;
    let rule_name = |rule: RuleId| book.library.rules[rule].name.clone();
    let result = materialize(lowered, choices, solution)?;
    let list_rules = |value: ValueId, rules: &mut Vec<RuleId>| {
        let (candidate, own) =
            (&choices.candidates[solution.chosen[value]], &choices.values[value]);
        if solution.is_live(value) {
            lowered.graph.explain(candidate.reason, rules);
        }
        // An instruction that was found to be another value is gone, whatever took its place.
        let is_gone =
            !solution.is_live(value) || !matches!(candidate.form, Form::Original | Form::Result);
        if let Some(class) = own.class.filter(|_| is_gone && own.kind != ValueKind::Helper) {
            lowered.graph.explain(lowered.graph.merge_reason(class), rules);
        }
    };
    let mut counts: IndexVec<RuleId, usize> = IndexVec::filled(0, book.library.rules.len());
    let mut rules = Vec::new();
    for value in choices.values.ids() {
        list_rules(value, &mut rules);
        rules.drain(..).for_each(|rule| counts[rule] += 1);
    }
    let used = counts.entries().filter(|&(_, &count)| count > 0);
    report.rules = used.map(|(rule, &count)| (rule_name(rule), count)).collect();
    if options.explains {
        report.changes = changes(lowered, choices, solution, &result, |value| {
            let mut rules = Vec::new();
            list_rules(value, &mut rules);
            rules.into_iter().map(rule_name).collect()
        });
    }
    let is_new: IndexVec<BlockId, Vec<bool>> = result
        .blocks
        .iter()
        .map(|block| block.iter().map(|each| each.rewrite.is_some()).collect())
        .collect();
    let mut result = result.into_function();
    let view = View::new(&result, &book.subtarget);
    verify::result(&view, |block, index| is_new[block][index])?;
    report.instructions[1] = count(&view);
    report.instructions[1] -= book.subtarget.target.suit_later_passes(&mut result);
    Ok((Some(result), FunctionReport { outcome: Outcome::Improved, ..report }))
}

fn in_weights(cost: Cost) -> f64 {
    cost as f64 / COST_SCALE
}

/// The instructions that will take room in the final code.
fn count(view: &View) -> usize {
    let is_free = |instr: &&Instr| {
        let stays_in_bank = || {
            let bank = |vreg| view.shape(vreg).bank;
            instr.defs().all(|to| instr.uses().all(|from| bank(to).overlaps(bank(from))))
        };
        let is_bookkeeping =
            [name!("COPY"), name!("REG_SEQUENCE"), name!("INSERT_SUBREG")].contains(&instr.opcode);
        instr.is_phi()
            || instr.is_debug()
            || view.has_trait(instr, Traits::META)
            || is_bookkeeping && stays_in_bank()
    };
    view.function.all_instrs().filter(|instr| !is_free(instr)).count()
}

/// Groups the difference between input and result. An instruction that died goes with the last
/// changed one that had read it.
fn changes(
    lowered: &Lowered,
    choices: &Choices,
    solution: &Solution,
    result: &Materialized,
    rules_of: impl Fn(ValueId) -> Vec<String>,
) -> Vec<Change> {
    let function = lowered.view.function;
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
                change
                    .before
                    .push(function.display(&function.instrs(home.block)[home.index]).to_string());
            }
            change.saved +=
                original(value).map_or(0.0, |first| in_weights(choices.candidates[first].cost));
            if solution.is_live(value) {
                change.saved -= in_weights(choices.candidates[solution.chosen[value]].cost);
                change.after.extend(
                    placed.get(&value).map(|instr| result.function.display(instr).to_string()),
                );
            }
            change.rules.extend(rules_of(value));
        }
        Change { rules: change.rules.into_iter().unique().collect(), ..change }
    };
    groups.into_iter().map(describe).collect()
}
