//! Says why one rule did not lead to a change, at each place where it came close.

use itertools::Itertools;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::cost::{Cost, in_weights};
use crate::engine::choices::{Choices, ValueKind};
use crate::engine::egraph::{Id, Site, SiteId};
use crate::engine::extract::{Prices, Solution};
use crate::engine::lower::Lowered;
use crate::engine::saturate::{Evidence, Miss, RuleRefusal, Trace};
use crate::lang::rules::RuleId;
use crate::lang::semantics::{Known, Range};
use crate::mir::{InstrFlags, Reg};
use crate::support::bits::Bits;

fn in_words(refusal: RuleRefusal) -> String {
    match refusal {
        RuleRefusal::Pinned => {
            "the instruction must stay, so only another instruction can replace it".into()
        }
        RuleRefusal::OtherEffect => {
            "the instruction must stay, and the rule's result has another effect".into()
        }
        RuleRefusal::Untested => "it cannot be tested, so it is not applied".into(),
        RuleRefusal::NotConstant => "its result needs a constant that is not known here".into(),
        RuleRefusal::Bank(operand) => {
            format!("operand `{operand}` of its result needs the value in another bank")
        }
        RuleRefusal::NoCopy => {
            "its result is in another bank, with no copy from there that would help".into()
        }
        RuleRefusal::InexactOperand => {
            "an operand of its result only refines the value that was matched".into()
        }
        RuleRefusal::HiddenInput(register) => {
            format!("its result reads `${register}`, whose value is not followed")
        }
    }
}

/// What is known of a variable, as a line of its own.
fn describe(&Evidence { ref name, bits: width, known, floats }: &Evidence) -> String {
    let Known { bits, range } = known.sharpened(width);
    let digit = |bit: u16| match bits.slice(bit, 1).constant() {
        Some(0) => '0',
        Some(_) => '1',
        None => '?',
    };
    let digits: String = (0..width).rev().map(digit).collect();
    let facts = match bits.constant() {
        Some(value) => format!("is {value:#x}"),
        None if let Some(floats) = floats => floats.to_string(),
        None if known == Bits::unknown(width).into() => "may be anything".into(),
        None if range == Range::ALL => format!("has the bits {digits}"),
        None => format!("is from {} to {}, with the bits {digits}", range.low, range.high),
    };
    format!("\n    where {name} {facts}")
}

/// One line for each instruction at which the rule was traced. The solution `is_dropped` if it gained too little.
pub(crate) fn why_not(
    lowered: &Lowered,
    choices: &Choices,
    solution: &Solution,
    rule: RuleId,
    trace: &[(Id, Trace)],
    is_dropped: bool,
) -> Vec<String> {
    let (graph, function) = (&lowered.graph, lowered.view.function);
    let mut homes: FxHashMap<Id, SiteId> = FxHashMap::default();
    for (at, site) in lowered.sites.entries().rev() {
        let classes = site.results.iter().map(|result| result.class).chain(site.node);
        homes.extend(classes.map(|class| (graph.find(class), at)));
    }
    // For each site with a candidate that the rule led to: unless one was chosen, its cost and that of the choice.
    let mut led_to: FxHashMap<SiteId, Option<[Cost; 2]>> = FxHashMap::default();
    let prices = Prices::new(choices);
    for (value, candidate) in choices
        .values
        .ids()
        .flat_map(|value| choices.candidates_of(value).map(move |each| (value, each)))
    {
        let mut rules = Vec::new();
        graph.explain(choices.candidates[candidate].reason, &mut rules);
        if !rules.contains(&rule) {
            continue;
        }
        let site = choices.values[value].site;
        if solution.is_live(value) && solution.chosen[value] == candidate {
            led_to.insert(site, None);
        } else if solution.is_live(value) || choices.values[value].kind != ValueKind::Helper {
            let mut other = solution.clone();
            other.switch(&prices, value, candidate);
            let costs = solution.is_live(value).then_some([other.cost, solution.cost]);
            led_to.entry(site).and_modify(|best| *best = costs.min(*best)).or_insert(costs);
        }
    }
    let places =
        trace.iter().filter_map(|(class, event)| Some((*homes.get(&graph.find(*class))?, event)));
    // The attempt that got furthest is the one to tell of.
    let progress = |event: &Trace| match *event {
        Trace::Missed(_, Miss::Guard(index), _) => (1, index),
        Trace::Missed(..) => (0, 0),
        Trace::Refused(_) => (2, 0),
        Trace::Applied => (3, 0),
    };
    let furthest = places
        .sorted_by_key(|&(at, event)| (at, std::cmp::Reverse(progress(event))))
        .dedup_by(|a, b| a.0 == b.0);
    let line = |(at, event): (SiteId, &Trace)| {
        let why = match (event, led_to.get(&at)) {
            (Trace::Applied, Some(None)) if is_dropped => {
                "cost: all rules together save less of this function than the weight `least-gain`"
                    .into()
            }
            (Trace::Applied, Some(None)) => "it applied".into(),
            (Trace::Applied, Some(Some(costs))) => {
                let [with, without] = costs.map(in_weights);
                format!(
                    "cost: its result is legal, but no cheaper than what was chosen: \
                     the function would cost {with:.1} with it, and costs {without:.1}"
                )
            }
            (Trace::Applied, None) => {
                "legality: the target cannot encode its result with these operands here".into()
            }
            (&Trace::Refused(refusal), _) => format!("legality: {}", in_words(refusal)),
            (Trace::Missed(_, Miss::State, _), _) => {
                "its instructions run under different lane masks or modes, or see different memory".into()
            }
            (Trace::Missed(_, Miss::Ordered, _), _) => {
                "it needs an access that is neither volatile nor atomic, and an instruction that need not stay".into()
            }
            (Trace::Missed(_, Miss::Alignment(bytes), _), _) => {
                format!("an access is not known to be aligned to {bytes} bytes")
            }
            (Trace::Missed(_, Miss::Flags(lacking), _), _) => {
                let words = InstrFlags::KEYWORDS
                    .iter()
                    .filter(|(_, flag)| lacking.contains(*flag))
                    .map(|(word, _)| word);
                format!("the instruction lacks the flags `{}`", words.format(" "))
            }
            (Trace::Missed(instance, Miss::Guard(index), evidence), _) => {
                let guard = graph.book.library.guard_text(*instance, *index).unwrap_or_default();
                let facts = evidence.iter().map(describe);
                format!("the guard `{guard}` is not known to hold{}", facts.format(""))
            }
        };
        let site = &lowered.sites[at];
        format!(
            "bb.{}: {why}\n    {}",
            function.blocks[site.block].number,
            function.display(&function.instrs(site.block)[site.index])
        )
    };
    furthest.map(line).chain(unseen(lowered, rule)).collect()
}

/// One line for each instruction with an opcode of the rule's pattern that no rule can see, and why.
fn unseen(lowered: &Lowered, rule: RuleId) -> Vec<String> {
    let (view, book) = (lowered.view, lowered.graph.book);
    let instances = book.library.rule_instances().remove(&rule).unwrap_or_default();
    let rules = instances.into_iter().filter_map(|it| book.compile_rule(it).ok()?).collect_vec();
    let wanted = rules.iter().flat_map(|it| it.pattern.walk()).filter_map(|tree| tree.opcode());
    let wanted: FxHashSet<_> = wanted.collect();
    let line = |site: &Site| {
        let instr = &view.function.instrs(site.block)[site.index];
        let info = view.info(instr).filter(|info| wanted.contains(&info.id))?;
        let is_followed = |name| {
            view.subtarget.role(name).is_some()
                || view.subtarget.target.constant_register(name).is_some()
        };
        let physical = instr.operands.iter().enumerate().find_map(|(index, operand)| match operand
            .as_reg()?
            .reg
        {
            Reg::Physical(name) if !is_followed(name) => Some((index, name)),
            _ => None,
        });
        let why = match physical.map(|(index, name)| (info.operands.get(index), name)) {
            Some((Some(operand), name)) => {
                format!("operand `{}` is the physical register `${name}`", operand.name)
            }
            Some((None, name)) => format!("it names the physical register `${name}`"),
            None => "its operands are not those that its opcode usually has".into(),
        };
        let block = view.function.blocks[site.block].number;
        Some(format!(
            "bb.{block}: no rule sees this instruction: {why}\n    {}",
            view.function.display(instr)
        ))
    };
    lowered.sites.iter().filter(|site| site.node.is_none()).filter_map(line).collect()
}
