//! The optimizer's pass over one function: flatten, prepare, the engine, scheduling, and the verifier.

mod timing;

use self::timing::CycleJudge;
use super::flatten::{Flattened, RemovedBranch, flatten, refusals};
use super::measure::{count, is_crowded, measure, register_steps};
use super::pair_loads::pair_loads;
use super::prepare::{prepare, rejoin};
use crate::cost::{Tariff, in_weights};
use crate::engine::extract::{CostModel, Extracted, Extraction, Prices, Solution, extract};
use crate::engine::lower::Lowered;
use crate::engine::materialize::materialize;
use crate::engine::saturate::Limits;
use crate::engine::{Explored, Settings, explore};
use crate::lang::rules::{RuleId, Rulebook};
use crate::machine::{BuiltIns, View, verify};
use crate::mir::verify::{Fault, ssa};
use crate::mir::{BlockId, MachineFunction};
use crate::report::changes::{changes, rule_counts, rules_used};
use crate::report::graph::Graph;
use crate::report::why::why_not;
use crate::report::{Change, FunctionReport, Outcome};
use crate::support::index::IndexVec;

/// What to watch, in place of a rule's name, to learn why branches were kept.
pub(crate) const FLATTENING: &str = "flatten";

#[derive(Clone, Debug, Default)]
pub(crate) struct Options {
    pub extraction: Extraction,
    pub limits: Limits,
    /// Whether reports list each change.
    pub explains: bool,
    /// Whether reports keep a picture of the e-graph.
    pub draws: bool,
    /// Whether reports go without a GPU's cycles and registers.
    pub skips_figures: bool,
    /// The name of a rule to trace.
    pub watched: Option<String>,
}

pub(crate) fn run(
    function: &mut MachineFunction,
    book: &Rulebook,
    options: &Options,
) -> FunctionReport {
    let view = View::new(function, &book.subtarget);
    let mut report = FunctionReport::new(function.name(), count(&view));
    if function.attribute("optnone").is_some() {
        return FunctionReport { outcome: Outcome::NotRequested, ..report };
    }
    if let Err(fault) = ssa(function, &view.cfg) {
        report.warnings.push(format!("it is not in SSA form, and is left as it is: {fault}"));
        return FunctionReport { outcome: Outcome::NotSsa(fault.to_string()), ..report };
    }
    if !options.skips_figures {
        measure(&view, book, &mut report, 0);
    }
    if book.library.built_ins.contains(BuiltIns::REGISTER_FITTING) {
        report.register_steps = register_steps(&view);
    }
    if options.watched.as_deref() == Some(FLATTENING) {
        report.near_misses = refusals(&view, book);
    }
    let flattened = flatten(&view, book);
    let flat_view = flattened.as_ref().map(|each| View::new(&each.function, &book.subtarget));
    let flat_view = flat_view.as_ref().unwrap_or(&view);
    let mut built_ins = Vec::new();
    let merged = reshape(flat_view, book, BuiltIns::LOAD_MERGING, &mut built_ins);
    let merged_view = merged.as_ref().map(|each| View::new(each, &book.subtarget));
    let flat_view = merged_view.as_ref().unwrap_or(flat_view);
    let turned = reshape(flat_view, book, BuiltIns::BRANCH_CONDITIONS, &mut built_ins);
    let turned_view = turned.as_ref().map(|each| View::new(each, &book.subtarget));
    let flat_view = turned_view.as_ref().unwrap_or(flat_view);
    let prepared = prepare(flat_view, book);
    let added = flat_view.function.registers.len()
        ..prepared.as_ref().map_or(0, |each| each.registers.len());
    let prepared = prepared.or_else(|| pair_loads(flat_view));
    let prepared_view = prepared.as_ref().map(|each| View::new(each, &book.subtarget));
    match rewrite(
        prepared_view.as_ref().unwrap_or(flat_view),
        book,
        options,
        flattened.is_some() || !built_ins.is_empty(),
        report.clone(),
    ) {
        Ok((result, mut report)) => {
            if let Some(Flattened { branches, .. }) = &flattened {
                tell_of_branches(&view, book, branches, options, &mut report);
            }
            let Some(mut result) = result else {
                return FunctionReport { is_crowded: is_crowded(&view), ..report };
            };
            if !added.is_empty() {
                rejoin(&mut result, added);
            }
            report.rules.extend(built_ins);
            *function = result;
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

/// The function after one of the target's own rewrites, if that applies. `counts` is told in how many places.
fn reshape(
    view: &View,
    book: &Rulebook,
    which: BuiltIns,
    counts: &mut Vec<(String, usize)>,
) -> Option<MachineFunction> {
    let (name, _) = (book.library.built_ins & which).names().next()?;
    let (function, count) = book.subtarget.target.reshape(view, which)?;
    counts.push((name, count));
    Some(function)
}

/// Adds what flattening saved to the report on the function that came of it.
fn tell_of_branches(
    input: &View,
    book: &Rulebook,
    branches: &[RemovedBranch],
    options: &Options,
    report: &mut FunctionReport,
) {
    let (function, tariff) = (input.function, Tariff::new(input, &book.library.weights));
    let saved = |branch: &RemovedBranch| in_weights(tariff.cost(branch.head, branch.gain));
    report.cost[0] += branches.iter().map(saved).sum::<f64>();
    let changes = branches.iter().filter(|_| options.explains).map(|branch| Change {
        before: branch.removed.iter().map(|instr| function.display(instr).to_string()).collect(),
        removed: branch.removed.iter().copied().cloned().collect(),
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
    options: &Options,
    is_new: bool,
    mut report: FunctionReport,
) -> Result<(Option<MachineFunction>, FunctionReport), Fault> {
    let is_watched =
        |name: &String| book.library.rules.entries().rfind(|(_, rule)| rule.name == *name);
    let watched = options.watched.as_ref().and_then(is_watched).map(|(rule, _)| rule);
    let Explored { lowered, saturation, choices } =
        explore(view, book, Settings { watched, limits: options.limits, ..Settings::default() });
    let Extracted { prices, mut solution, is_optimal } =
        extract(&lowered, &choices, options.extraction);
    report.is_optimal = is_optimal;
    let timing = CycleJudge::new(&lowered);
    timing.iter().for_each(|timing| timing.refine(&prices, &mut solution));
    let rule_name = |rule: RuleId| book.library.rules[rule].name.clone();
    report.nodes = saturation.nodes;
    report.cost = [choices.input_cost, solution.cost].map(in_weights);
    let is_dropped = book.subtarget.policy.changes_only_by_rules
        && !rules_gain_enough(view, book, report.cost, &rule_counts(&lowered, &choices, &solution));
    if let Some(rule) = watched {
        let trace = &saturation.trace;
        report.near_misses.extend(why_not(&lowered, &choices, &solution, rule, trace, is_dropped));
    }
    report.stopped_rule = saturation.stopped.map(rule_name);
    // Ours end by themselves, and meet a limit only on a long chain of like instructions.
    let stopped = saturation.stopped.filter(|&rule| !book.library.rules[rule].is_shipped);
    let stopped = stopped.map(rule_name).map(|rule| {
        format!("rule `{rule}` used up its budget, so this is the best result found by then")
    });
    report.warnings.extend(stopped);
    let emit = |report| emit(&lowered, &prices, &solution, options, report);
    let (result, mut report) = match timing {
        // More instructions may take fewer cycles, which only their schedule can tell.
        Some(timing) if solution.is_input(&choices) => {
            timing.finish((None, report.clone()), report)
        }
        Some(timing) => timing.finish(emit(report.clone())?, report),
        None if solution.cost >= choices.input_cost && !is_new => Ok((None, report)),
        None if is_dropped => Ok((None, FunctionReport { cost: [report.cost[0]; 2], ..report })),
        None => emit(report),
    }?;
    if options.draws {
        let kept = if result.is_some() { solution } else { Solution::of_input(&prices) };
        report.graph = Graph::new(&lowered, &prices, &kept);
    }
    Ok((result, report))
}

/// Whether these rules, with the costs before and after them, are worth upsetting LLVM's register allocation.
fn rules_gain_enough(
    view: &View,
    book: &Rulebook,
    cost: [f64; 2],
    used: &[(RuleId, usize)],
) -> bool {
    let is_enough = view.loops.innermost.iter().all(Option::is_none)
        || view.function.asks_for_size()
        || cost[1] <= cost[0] * (1.0 - f64::from(book.library.weights.least_gain));
    used.iter().any(|&(rule, _)| is_enough || !book.library.rules[rule].is_shipped)
}

/// The function that the solution stands for.
fn emit(
    lowered: &Lowered,
    prices: &Prices,
    solution: &Solution,
    options: &Options,
    mut report: FunctionReport,
) -> Result<(Option<MachineFunction>, FunctionReport), Fault> {
    let book = lowered.graph.book;
    let result = materialize(lowered, prices.choices(), solution)?;
    report.rules = rules_used(lowered, prices.choices(), solution);
    if options.explains {
        report.changes = changes(lowered, prices, solution, &result);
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
    report.is_crowded = is_crowded(&view);
    if !options.skips_figures {
        measure(&view, book, &mut report, 1);
    }
    report.instructions[1] -= book.subtarget.target.suit_later_passes(&mut result);
    Ok((Some(result), FunctionReport { outcome: Outcome::Improved, ..report }))
}
