//! The pass that applies the rules: it takes a function through the engine, and keeps the cheapest result.

mod timing;

use super::{Failure, Pass, Run};
use crate::cost::in_weights;
use crate::engine::extract::{CostModel, Extracted, Prices, Solution, extract};
use crate::engine::lower::Lowered;
use crate::engine::materialize::materialize;
use crate::engine::{Explored, Settings, explore};
use crate::lang::rules::{RuleId, Rulebook};
use crate::machine::View;
use crate::mir::verify::Fault;
use crate::mir::{Instr, MachineFunction, name};
use crate::report::Change;
use crate::report::changes::{changes, rule_counts, rules_used};
use crate::report::graph::Graph;
use crate::report::why::why_not;
use crate::schedule;

pub(crate) struct Rewrite;

/// A function that may take the input's place, and what the report would then say of it.
struct Proposal {
    function: MachineFunction,
    rules: Vec<(String, usize)>,
    changes: Vec<Change>,
}

impl Pass for Rewrite {
    fn name(&self) -> &'static str {
        "rewriting"
    }

    fn run(&self, view: &View, run: &mut Run) -> Result<Option<MachineFunction>, Failure> {
        let book = run.book;
        let watched = watched_rule(run);
        let settings = Settings { watched, limits: run.options.limits, ..Settings::default() };
        let Explored { lowered, saturation, choices } = explore(view, book, settings);
        let Extracted { prices, mut solution, is_optimal } =
            extract(&lowered, &choices, run.options.extraction);
        // More instructions may take fewer cycles, which only their schedule can tell.
        let scheduling = timing::scheduling(view);
        if let Some(scheduling) = scheduling {
            schedule::refine(&lowered, &prices, &mut solution, scheduling);
        }
        run.report.is_optimal = is_optimal;
        run.report.nodes = saturation.nodes;
        if let Some(rule) = saturation.stopped {
            tell_of_budget(rule, run);
        }

        let mut cost = [choices.input_cost, solution.cost].map(in_weights);
        let is_too_little = book.subtarget.policy.changes_only_by_rules
            && !rules_gain_enough(view, book, cost, &rule_counts(&lowered, &choices, &solution));
        if let Some(rule) = watched {
            let misses =
                why_not(&lowered, &choices, &solution, rule, &saturation.trace, is_too_little);
            run.report.near_misses.extend(misses);
        }
        let is_worth_building = match scheduling {
            Some(_) => !solution.is_input(&choices),
            None => cost[1] < cost[0] && !is_too_little,
        };
        let mut proposal = None;
        if is_worth_building {
            proposal = Some(propose(&lowered, &prices, &solution, run.options.explains)?);
        }
        // Costs do not know which encodings are short, so where size counts, ours must save a whole instruction.
        if book.subtarget.policy.changes_only_by_rules && view.function.asks_for_size() {
            let is_own = |name: &String| {
                book.library.rules.iter().any(|it| it.name == *name && !it.is_shipped)
            };
            proposal = proposal.filter(|it| {
                length(&it.function) < length(view.function)
                    || it.rules.iter().any(|rule| is_own(&rule.0))
            });
        }
        if let Some(scheduling) = scheduling {
            proposal = timing::scheduled(&lowered, scheduling, proposal, &mut cost);
        }

        if run.options.draws {
            let kept = if proposal.is_some() { solution } else { Solution::of_input(&prices) };
            run.report.graph = Graph::new(&lowered, &prices, &kept);
        }
        run.report.cost[0] += cost[0];
        let Some(proposal) = proposal else {
            run.report.cost[1] += cost[0];
            run.refuse(if is_too_little {
                "the rules gain too little"
            } else {
                "nothing is cheaper"
            });
            return Ok(None);
        };
        run.report.cost[1] += cost[1];
        run.report.rules.extend(proposal.rules);
        run.report.changes.extend(proposal.changes);
        Ok(Some(proposal.function))
    }
}

/// How many instructions will be left once registers are allocated.
fn length(function: &MachineFunction) -> usize {
    let is_free =
        |instr: &&Instr| instr.is_debug() || instr.is_phi() || instr.opcode == name!("COPY");
    function.all_instrs().filter(|instr| !is_free(instr)).count()
}

fn watched_rule(run: &Run) -> Option<RuleId> {
    let name = run.options.watched.as_ref()?;
    let (id, _) = run.book.library.rules.entries().rfind(|(_, rule)| rule.name == *name)?;
    Some(id)
}

fn tell_of_budget(rule: RuleId, run: &mut Run) {
    let rule = &run.book.library.rules[rule];
    run.report.stopped_rule = Some(rule.name.clone());
    // Ours end by themselves, and meet a limit only on a long chain of like instructions.
    if !rule.is_shipped {
        run.report.warnings.push(format!(
            "rule `{}` used up its budget, so this is the best result found by then",
            rule.name
        ));
    }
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
fn propose(
    lowered: &Lowered,
    prices: &Prices,
    solution: &Solution,
    explains: bool,
) -> Result<Proposal, Fault> {
    let result = materialize(lowered, prices.choices(), solution)?;
    Ok(Proposal {
        rules: rules_used(lowered, prices.choices(), solution),
        changes: if explains { changes(lowered, prices, solution, &result) } else { Vec::new() },
        function: result.into_function(),
    })
}
