//! Says why one rule did not lead to a change, at each place where it came close.

use itertools::Itertools;
use rustc_hash::FxHashMap;

use crate::engine::choices::Choices;
use crate::engine::egraph::{Id, SiteId};
use crate::engine::extract::Solution;
use crate::engine::lower::Lowered;
use crate::engine::saturate::{Evidence, Miss, RuleRefusal, Trace};
use crate::lang::rules::RuleId;
use crate::lang::semantics::{Known, Range};
use crate::mir::InstrFlags;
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
    // Whether each site has a candidate that the rule led to, and whether that was chosen.
    let mut led_to: FxHashMap<SiteId, bool> = FxHashMap::default();
    for (value, candidate) in choices
        .values
        .ids()
        .flat_map(|value| choices.candidates_of(value).map(move |each| (value, each)))
    {
        let mut rules = Vec::new();
        graph.explain(choices.candidates[candidate].reason, &mut rules);
        if rules.contains(&rule) {
            *led_to.entry(choices.values[value].site).or_default() |=
                !solution.is_live(value) || solution.chosen[value] == candidate;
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
            (Trace::Applied, Some(true)) if is_dropped => {
                "cost: all rules together save less of this function than the weight `least-gain`"
                    .into()
            }
            (Trace::Applied, Some(true)) => "it applied".into(),
            (Trace::Applied, Some(false)) => {
                "cost: its result is legal, but no cheaper than what was chosen".into()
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
    furthest.map(line).collect()
}
