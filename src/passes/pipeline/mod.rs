//! Software pipelining of innermost loops: a modulo scheduler and three expanders.
//!
//! ```
//! use eqmir::{Optimizer, mir::Module, pipeline::Expander};
//!
//! let mut module = Module::parse("sum.mir", "
//! name: sum_of_squares
//! body: |
//!   bb.0:
//!     %0:rgpr = COPY $r0
//!     %1:rgpr = COPY $r1
//!     %2:spr = COPY $s0
//!   bb.1:
//!     %3:rgpr = PHI %0, %bb.0, %8, %bb.1
//!     %4:rgpr = PHI %1, %bb.0, %9, %bb.1
//!     %5:spr = PHI %2, %bb.0, %7, %bb.1
//!     %6:spr = VLDRS %3, 0, 14, $noreg :: (load (s32))
//!     %7:spr = nofpexcept VMLAS %5, %6, %6, 14, $noreg, implicit $fpscr_rm
//!     %8:rgpr = t2ADDri %3, 4, 14, $noreg, $noreg
//!     %9:rgpr = t2SUBri %4, 1, 14, $noreg, def $cpsr
//!     t2Bcc %bb.1, 1, $cpsr
//!   bb.2:
//!     $s0 = COPY %7
//!     tBX_RET 14, $noreg, implicit $s0
//! ")?;
//! let optimizer = Optimizer::builder().cpu("cortex-m7").build()?;
//! let loops = optimizer.pipeline_module(&mut module, Some(Expander::Mve))?;
//! let pipelined = loops[0].outcome().unwrap();
//! assert!(pipelined.stages() > 1 && pipelined.cycles_after() < pipelined.cycles_before());
//! # Ok::<(), eqmir::Error>(())
//! ```

mod alternatives;
mod arms;
mod code;
mod cost;
mod given;
mod plan;
mod pressure;
mod request;
mod simplify;

use std::collections::BTreeMap;

use itertools::Itertools;
use rustc_hash::FxHashSet;

use self::cost::{Handicap, Outlook, Surroundings};
use self::plan::{BodyForm, Planner};

pub use self::request::Request;
use self::simplify::simplify;
use super::{Failure, Pass, Run, Stage};
pub use crate::analysis::aliasing::Memory;
use crate::lang::rules::Rulebook;
use crate::machine::View;
pub use crate::mir::Object;
use crate::mir::{BlockId, MachineFunction};
use crate::report::Outcome;
pub use crate::report::loops::{Expander, LoopReport, Pipelined, Reason, ScheduleRow};
#[cfg(feature = "html")]
pub use crate::report::page::loops_html as html;
use crate::schedule::expand::{Replacement, splice};
use crate::schedule::loops::body::{self, Body};
use crate::schedule::loops::context::{LoopContext, LoopRegisters};
use crate::schedule::loops::graph::DependenceGraph;
use crate::schedule::loops::timings::LoopTimings;
use crate::support::error::Error;

type Planned = Result<(Replacement, Pipelined), Reason>;

pub(crate) struct Pipeline;

impl Pass for Pipeline {
    fn name(&self) -> &'static str {
        "pipelining"
    }

    fn stage(&self) -> Stage {
        Stage::Loops
    }

    fn run(&self, view: &View, run: &mut Run) -> Result<Option<MachineFunction>, Failure> {
        let (result, outcomes) = pipeline(view, run.book, run.request)?;
        for (block, outcome) in outcomes {
            match &outcome {
                Ok(_) => run.count(1),
                Err(reason) => {
                    run.refuse(format_args!("bb.{}: {reason}", view.function.blocks[block].number))
                }
            }
            run.loops.push(report(view, block, outcome));
        }
        Ok(result)
    }
}

fn report(view: &View, header: BlockId, outcome: Result<Pipelined, Reason>) -> LoopReport {
    let block = view.function.blocks[header].number;
    LoopReport { function: view.function.name().into(), block, outcome }
}

/// The headers of the innermost loops, in order.
fn innermost(view: &View) -> Vec<BlockId> {
    let outer: FxHashSet<_> = view.loops.loops.iter().filter_map(|each| each.parent).collect();
    let innermost = view.loops.loops.entries().filter(|(id, _)| !outer.contains(id));
    innermost.map(|(_, each)| each.header).sorted().collect()
}

/// A report for each innermost loop of a function on which the pass did not run.
pub(super) fn all_refused(view: &View, outcome: &Outcome) -> Vec<LoopReport> {
    let reason = match outcome {
        Outcome::NotSsa(_) => Reason::NotSsa,
        _ if view.subtarget.target.loop_control().is_none() => Reason::Target,
        _ => Reason::NotRequested,
    };
    innermost(view).into_iter().map(|header| report(view, header, Err(reason.clone()))).collect()
}

/// By the header of each innermost loop.
type Outcomes = BTreeMap<BlockId, Result<Pipelined, Reason>>;

/// The new function, if any loop has changed.
fn pipeline(
    view: &View,
    book: &Rulebook,
    request: &Request,
) -> Result<(Option<MachineFunction>, Outcomes), Error> {
    let function = view.function;
    let headers = innermost(view);
    let control = book.subtarget.target.loop_control().ok_or(Reason::Target);
    let refusal = |block: BlockId| match &control {
        Err(reason) => Some(reason.clone()),
        _ if request.excluded.contains(&block) => Some(Reason::NotRequested),
        _ if request.expander.is_some() || given::exists(function, block, request) => None,
        _ if !book.subtarget.target.scheduling().is_some_and(|it| it.is_trusted()) => {
            Some(Reason::Target)
        }
        _ => function.asks_for_size().then_some(Reason::Size),
    };
    let mut outcomes: Outcomes =
        headers.iter().filter_map(|&block| Some((block, Err(refusal(block)?)))).collect();
    let mut open = headers.into_iter().filter(|block| !outcomes.contains_key(block)).collect_vec();
    let mut result = None;
    // A loop that was simplified in vain must stay as it came, so the others are then planned again without it.
    while let Ok(control) = control
        && !open.is_empty()
        && result.is_none()
    {
        let simplified = simplify(view, &open, request, &book.library.weights);
        let own_view = simplified.as_ref().map(|each| View::new(&each.function, &book.subtarget));
        let request = simplified.as_ref().map_or(request, |each| &each.request);
        let context = LoopContext::new(own_view.as_ref().unwrap_or(view), control);
        let shares = cost::shares(context.view);
        let bystanders = pressure::bystanders(&context);
        let mut replacements = Vec::new();
        let mut is_settled = true;
        for block in std::mem::take(&mut open) {
            let change = simplified.as_ref().and_then(|each| each.loops.get(&block));
            let planned = match change.cloned().unwrap_or(Ok(Handicap::default())) {
                Ok(handicap) => {
                    let bystanders = bystanders.get(&block).map_or(&[][..], Vec::as_slice);
                    let surroundings = Surroundings { share: shares[block], bystanders, handicap };
                    plan(&context, block, surroundings, book, request)?
                }
                Err(reason) => Err(reason),
            };
            is_settled &=
                planned.is_ok() || change.is_none_or(|change| *change == Err(Reason::Shape));
            let outcome = planned.map(|(replacement, pipelined)| {
                open.push(block);
                replacements.push(replacement);
                pipelined
            });
            outcomes.insert(block, outcome);
        }
        if is_settled && !replacements.is_empty() {
            result = Some(splice(context.view.function, replacements));
        }
    }
    Ok((result, outcomes))
}

fn plan(
    context: &LoopContext,
    block: BlockId,
    surroundings: Surroundings,
    book: &Rulebook,
    request: &Request,
) -> Result<Planned, Error> {
    let function = context.view.function;
    let is_given = given::exists(function, block, request);
    let prepare = || {
        let memory = |index, instr: &_| {
            let apart = request.apart.get(&(block, index)).cloned().unwrap_or_default();
            (request.memory_of((block, index), instr), apart)
        };
        let members = body::members(context, block, memory)?;
        let body = |derives| {
            Body::new(context, block, members.clone(), LoopRegisters::new(context.view), derives)
        };
        Ok((LoopTimings::new(context).ok_or(Reason::Target)?, body(false)?, body(true)?))
    };
    let (machine, body, derived) = match prepare() {
        Ok(prepared) => prepared,
        Err(reason) => return Ok(Err(reason)),
    };
    let form = |body, may_assume| BodyForm {
        body,
        graph: DependenceGraph::new(body, &machine, may_assume),
    };
    let outlook = Outlook::new(&derived, surroundings, &book.library.weights);
    let planner = Planner::new(&body, &machine, outlook, request);
    let mut forms = vec![form(&body, false)];
    if is_given {
        let schedule = given::read(&body, &forms[0].graph, request)?;
        return Ok(planner.and_then(|planner| planner.expand_given(&forms[0], &schedule)));
    }
    let is_different = derived.inductions.len() > body.inductions.len()
        || derived.operations.len() < body.operations.len();
    let rewritten = alternatives::rewritten(&derived, book);
    if is_different {
        forms.push(form(&derived, false));
    }
    forms.extend(rewritten.iter().map(|body| form(body, false)));
    let assuming = [&derived].into_iter().chain(&rewritten).map(|body| form(body, true));
    forms.extend(assuming.filter(|form| !form.graph.assumptions.is_empty()));
    Ok(planner.and_then(|planner| planner.search(&forms)))
}
