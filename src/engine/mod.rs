//! The engine: a function goes in, and the ways to compute its values come out.
//!
//! [`explore`] lowers the function into an acyclic e-graph, saturates that with the rules, and
//! unfolds it into [`Choices`]. Those never change again. [`extract`] then picks among them by a
//! cost model, and [`materialize`] turns the pick into instructions.

pub(crate) mod choices;
pub(crate) mod egraph;
pub(crate) mod extract;
pub(crate) mod lower;
pub(crate) mod materialize;
pub(crate) mod saturate;
#[cfg(test)]
mod tests;
mod unfold;
pub(crate) mod uniformity;

use self::choices::Choices;
use self::lower::{Lowered, lower};
use self::saturate::{Limits, Saturation, saturate};
use self::unfold::unfold;
use crate::lang::rules::{RuleId, Rulebook};
use crate::machine::View;

#[derive(Clone, Copy, Default)]
pub(crate) struct Settings<'s> {
    pub limits: Limits,
    /// A rule to trace.
    pub watched: Option<RuleId>,
    /// Called after each of the three phases, for the benchmarks to time them.
    pub after_phase: Option<&'s dyn Fn(&Lowered)>,
}

pub(crate) struct Explored<'a> {
    pub lowered: Lowered<'a>,
    pub saturation: Saturation,
    pub choices: Choices,
}

/// The function must be in SSA form.
pub(crate) fn explore<'a>(
    view: &'a View<'a>,
    book: &'a Rulebook,
    settings: Settings,
) -> Explored<'a> {
    let tell = |lowered: &Lowered| settings.after_phase.iter().for_each(|tell| tell(lowered));
    let mut lowered = lower(view, book);
    tell(&lowered);
    let saturation = saturate(&mut lowered, settings.limits, settings.watched);
    tell(&lowered);
    let choices = unfold(&lowered);
    tell(&lowered);
    Explored { lowered, saturation, choices }
}
