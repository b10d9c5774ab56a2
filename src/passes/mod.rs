//! What eqmir does to a function: passes, and the one [`driver`] that runs them.
//!
//! The passes here suit any target. A target lists those that it wants, with its own.

pub(crate) mod assembly;
pub(crate) mod combine_loads;
pub(crate) mod driver;
pub(crate) mod fit_registers;
pub(crate) mod flatten;
pub(crate) mod for_llc;
mod measure;
pub(crate) mod phi_banks;
pub mod pipeline;
pub(crate) mod recompute;
pub(crate) mod rewrite;
pub(crate) mod schedule;
pub(crate) mod scratch_results;

use std::fmt::Display;

use self::pipeline::{LoopReport, Request};
use crate::engine::extract::Extraction;
use crate::engine::saturate::Limits;
use crate::lang::rules::Rulebook;
use crate::machine::View;
use crate::mir::verify::Fault;
use crate::mir::{MachineFunction, Place};
use crate::report::FunctionReport;
use crate::support::error::Error;

/// A place in LLVM's pipeline at which eqmir works on a function, in the order of that pipeline.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Stage {
    /// Straight after instruction selection, where a copy may still go from any bank to any other.
    Selected,
    /// In SSA form, after LLVM's first clean-ups.
    Ssa,
    /// Still in SSA form, once LLVM has moved values out of loops for the last time.
    Hoisted,
    /// Still in SSA form, where LLVM pipelines loops.
    Loops,
    /// Still in SSA form, once LLVM has marked the reads of words that nothing needs.
    Pruned,
    /// After LLVM's scheduler. A virtual register may now be written several times, and in parts.
    Scheduled,
    /// Each virtual register has been given a physical one, but the code still names the former.
    Assigned,
    /// The code has only physical registers, and no waits yet.
    Allocated,
    /// Fences have become waits, but LLVM has not added those for results.
    Fenced,
    /// The code has all its waits and wait states.
    Final,
}

/// What a pass's result is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Purpose {
    /// Better code.
    Gain,
    /// A form from which the rules may gain. It is dropped unless the next pass for gain changes it.
    Preparation,
    /// A form that LLVM's later passes get right. Such a pass cannot be switched off.
    Safety,
}

/// One change to a whole function.
pub(crate) trait Pass: Sync {
    /// What users call it, in `--disable`, `--stats` and `--why-not`.
    fn name(&self) -> &'static str;

    fn stage(&self) -> Stage {
        Stage::Ssa
    }

    fn purpose(&self) -> Purpose {
        Purpose::Gain
    }

    /// For a pass of a later stage: whether the function, as the first stage leaves it, is worth
    /// handing over then. That takes time, and most functions need most passes not at all.
    fn is_promising(&self, _view: &View, _book: &Rulebook) -> bool {
        true
    }

    /// For a pass of [`Stage::Assigned`]: with so many per-lane registers or fewer, it has nothing to do.
    /// A pass that reads the code, and not just the registers' places, leaves this at 0.
    fn free_registers(&self, _view: &View) -> u32 {
        0
    }

    /// The new function, if there is any change. The driver verifies it.
    fn run(&self, view: &View, run: &mut Run) -> Result<Option<MachineFunction>, Failure>;
}

/// Why a pass gave no result.
pub(crate) enum Failure {
    /// A bug of ours. The function stays as it came.
    Fault(Fault),
    /// A mistake in what the user gave us.
    Error(Error),
}

impl From<Fault> for Failure {
    fn from(fault: Fault) -> Self {
        Self::Fault(fault)
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self::Error(error)
    }
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Options {
    pub extraction: Extraction,
    pub limits: Limits,
    /// Whether reports list each change.
    pub explains: bool,
    /// Whether reports keep a picture of the e-graph.
    pub draws: bool,
    /// Whether reports go without cycles and registers.
    pub skips_figures: bool,
    /// The name of a rule or a pass whose refusals the report lists.
    pub watched: Option<String>,
    /// The names of the rules and passes that are switched off.
    pub disabled: Vec<String>,
    /// The name of a pass that is to fail, so that tests can see what a caller does then.
    pub failing: Option<String>,
}

/// What the passes of one stage share while they work on one function.
pub(crate) struct Run<'a> {
    pub book: &'a Rulebook,
    pub options: &'a Options,
    /// The caller's choices for the pipeliner.
    pub request: &'a Request,
    pub report: FunctionReport,
    pub loops: Vec<LoopReport>,
    /// How many virtual registers the function came with. Those beyond are our own.
    pub input_registers: usize,
    /// The name of the pass that is running.
    pass: &'static str,
}

impl Run<'_> {
    /// Records in how many places the pass has changed the function.
    pub fn count(&mut self, places: usize) {
        *self.report.rules.entry(self.pass.into()).or_default() += places;
    }

    /// Whether the user has asked why the pass does not act.
    pub fn is_watched(&self) -> bool {
        self.options.watched.as_deref() == Some(self.pass)
    }

    /// Records why the pass leaves the whole function alone.
    pub fn refuse(&mut self, reason: impl Display) {
        if self.is_watched() {
            self.report.near_misses.push(reason.to_string());
        }
    }

    /// Records why the pass leaves one instruction alone.
    pub fn refuse_at(&mut self, function: &MachineFunction, place: Place, reason: impl Display) {
        let block = function.blocks[place.block].number;
        let instr = function.display(function.instr(place));
        self.refuse(format_args!("bb.{block}: {reason}\n    {instr}"));
    }
}

/// An early return that says why.
pub(crate) fn require<Reason>(holds: bool, otherwise: Reason) -> Result<(), Reason> {
    if holds { Ok(()) } else { Err(otherwise) }
}
