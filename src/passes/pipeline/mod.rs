//! Software pipelining of single-block loops: a modulo scheduler and three expanders.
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

mod alias;
mod alternatives;
mod annotation;
mod body;
pub(super) mod context;
mod cost;
mod expand;
mod given;
mod graph;
mod inductions;
mod machine;
mod memory;
mod modulo;
pub(crate) mod objects;
mod overlap;
mod plan;
mod pressure;
mod request;
mod schedule;
mod validate;

use itertools::Itertools;
use rustc_hash::FxHashSet;

pub use self::alias::{Memory, Object};
use self::body::Body;
use self::context::{LoopContext, LoopRegisters};
use self::cost::Outlook;
use self::expand::{Replacement, splice};
use self::graph::DependenceGraph;
use self::machine::LoopTimings;
use self::objects::Pointers;
use self::plan::{BodyForm, Planner};
pub use self::request::Request;
use crate::error::Error;
use crate::index::Idx;
use crate::lang::rules::Rulebook;
use crate::machine::{Traits, View, verify};
use crate::mir::verify::ssa;
use crate::mir::{BlockId, MachineFunction, VReg};
pub use crate::report::loops::{Expander, LoopReport, Pipelined, Reason, ScheduleRow};
#[cfg(feature = "html")]
pub use crate::report::page::loops_html as html;

type Planned = Result<(Replacement, Pipelined), Reason>;

/// The new function, if any loop has changed.
pub(crate) fn run(
    function: &MachineFunction,
    book: &Rulebook,
    request: &Request,
    pointers: &Pointers,
) -> Result<(Option<MachineFunction>, Vec<LoopReport>), Error> {
    let view = View::new(function, &book.subtarget);
    let outer: FxHashSet<_> = view.loops.loops.iter().filter_map(|each| each.parent).collect();
    let innermost = view.loops.loops.entries().filter(|(id, _)| !outer.contains(id));
    let headers = innermost.map(|(_, each)| each.header).sorted().collect_vec();
    let context = match book.subtarget.target.loop_control() {
        _ if headers.is_empty() => return Ok((None, Vec::new())),
        _ if function.attribute("optnone").is_some() => Err(Reason::NotRequested),
        _ if ssa(function, &view.cfg).is_err() => Err(Reason::NotSsa),
        control => control.map(|control| LoopContext::new(&view, control)).ok_or(Reason::Target),
    };
    let bystanders = context.as_ref().map(pressure::bystanders).unwrap_or_default();
    let (mut replacements, mut reports) = (Vec::new(), Vec::new());
    for block in headers {
        let planned = match &context {
            Ok(context) => plan(
                context,
                (block, bystanders.get(&block).map_or(&[], Vec::as_slice)),
                book,
                request,
                pointers,
            )?,
            Err(reason) => Err(reason.clone()),
        };
        let outcome = planned.map(|(replacement, pipelined)| {
            replacements.push(replacement);
            pipelined
        });
        reports.push(LoopReport {
            function: function.name().into(),
            block: function.blocks[block].number,
            outcome,
        });
    }
    if replacements.is_empty() {
        return Ok((None, reports));
    }
    let result = splice(function, replacements);
    let view = View::new(&result, &book.subtarget);
    let is_new = |block: BlockId, index: usize| {
        let instr = &result.instrs(block)[index];
        block.get() >= function.blocks.len()
            && !instr.is_phi()
            && !view.has_trait(instr, Traits::TERMINATOR)
    };
    if let Err(fault) = verify::result(&view, is_new) {
        reports
            .iter_mut()
            .filter(|report| report.outcome.is_ok())
            .for_each(|report| report.outcome = Err(fault.clone().into()));
        return Ok((None, reports));
    }
    Ok((Some(result), reports))
}

fn plan(
    context: &LoopContext,
    (block, bystanders): (BlockId, &[VReg]),
    book: &Rulebook,
    request: &Request,
    pointers: &Pointers,
) -> Result<Planned, Error> {
    let function = context.view.function;
    let is_given = given::exists(function, block, request);
    let is_for_size = ["optsize", "minsize"].iter().any(|key| function.attribute(key).is_some());
    let prepare = || {
        if request.excluded.contains(&block) {
            return Err(Reason::NotRequested);
        } else if is_for_size && !is_given && request.expander.is_none() {
            return Err(Reason::Size);
        } else if !context.view.cfg.predecessors[block].contains(&block) {
            return Err(Reason::Shape);
        }
        let memory = |index, instr: &_| {
            let given = request.memory.get(&(block, index)).copied();
            let apart = request.apart.get(&(block, index)).cloned().unwrap_or_default();
            (given.unwrap_or_else(|| pointers.memory(instr)), apart)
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
    let outlook = Outlook::new(&derived, bystanders, &book.library.weights);
    let planner = Planner::new(&body, &machine, outlook, request);
    let mut forms = vec![form(&body, false)];
    if is_given {
        let schedule = given::read(&body, &forms[0].graph, request)?;
        return Ok(planner.and_then(|planner| planner.expand_given(&forms[0], &schedule)));
    }
    let is_different = derived.inductions.len() > body.inductions.len()
        || derived.operations.len() < body.operations.len();
    let rewritten = alternatives::rewritten(&derived, book);
    forms.extend(
        is_different
            .then_some(&derived)
            .into_iter()
            .chain(&rewritten)
            .map(|body| form(body, false)),
    );
    let assuming = [&derived].into_iter().chain(&rewritten).map(|body| form(body, true));
    forms.extend(assuming.filter(|form| !form.graph.assumptions.is_empty()));
    Ok(planner.and_then(|planner| planner.search(&forms)))
}
