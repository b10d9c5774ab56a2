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

mod alternatives;
mod body;
mod context;
mod cost;
mod expand;
mod given;
mod graph;
mod machine;
mod memory;
mod modulo;
mod objects;
mod plan;
mod report;
mod request;
mod schedule;
mod validate;

use itertools::Itertools;
use rayon::prelude::*;
use rustc_hash::FxHashSet;

use self::body::Body;
use self::context::{Context, Registers};
use self::expand::{Replacement, splice};
use self::graph::Graph;
use self::machine::Machine;
pub use self::memory::{Memory, Object};
use self::objects::{Pointers, Scope};
use self::plan::{Form, Planner};
pub use self::report::{LoopReport, Pipelined, Reason};
pub use self::request::{Expander, Request};
use crate::index::Idx;
use crate::lang::rules::Rulebook;
use crate::machine::{Traits, View, verify};
use crate::mir::{BlockId, MachineFunction, Module};
use crate::{Error, Optimizer};

type Planned = Result<(Replacement, Pipelined), Reason>;

impl Optimizer {
    /// Pipelines the loops of a module, with alias facts from its IR, and reports on each innermost
    /// loop. An `expander` is used wherever it can be; without one, the cost model decides.
    ///
    /// On an error, which is an unsupported target or an invalid schedule in the input's
    /// annotations, the module is as it was.
    pub fn pipeline_module(
        &self,
        module: &mut Module,
        expander: Option<Expander>,
    ) -> Result<Vec<LoopReport>, Error> {
        let (request, pointers) =
            (Request { expander, ..Request::default() }, Pointers::scan(&module.preamble));
        let run = |function: &MachineFunction| {
            run(function, &*self.rulebook(function)?, &request, &pointers.scope(function.name()))
        };
        let results: Vec<Result<_, Error>> = module.functions.par_iter().map(run).collect();
        let results: Vec<_> = results.into_iter().try_collect()?;
        let mut all = Vec::new();
        for (function, (result, reports)) in module.functions.iter_mut().zip(results) {
            result.into_iter().for_each(|result| *function = result);
            all.extend(reports);
        }
        Ok(all)
    }

    /// Pipelines the loops of one function, and reports on each innermost loop.
    ///
    /// On an error, which is an unsupported target or an invalid given schedule, it is as it was.
    pub fn pipeline_function(
        &self,
        function: &mut MachineFunction,
        request: &Request,
    ) -> Result<Vec<LoopReport>, Error> {
        let (result, reports) =
            run(function, &*self.rulebook(function)?, request, &Pointers::default().scope(""))?;
        result.into_iter().for_each(|result| *function = result);
        Ok(reports)
    }
}

/// The new function, if any loop has changed.
fn run(
    function: &MachineFunction,
    book: &Rulebook,
    request: &Request,
    scope: &Scope,
) -> Result<(Option<MachineFunction>, Vec<LoopReport>), Error> {
    let view = View::new(function, &book.subtarget);
    let outer: FxHashSet<_> = view.loops.loops.iter().filter_map(|each| each.parent).collect();
    let innermost = view.loops.loops.entries().filter(|(id, _)| !outer.contains(id));
    let headers = innermost.map(|(_, each)| each.header).sorted().collect_vec();
    let context = match book.subtarget.target.loop_control() {
        _ if headers.is_empty() => return Ok((None, Vec::new())),
        _ if function.attribute("optnone").is_some() => Err(Reason::NotRequested),
        _ if verify::ssa(&view).is_err() => Err(Reason::NotSsa),
        control => control.map(|control| Context::new(&view, control)).ok_or(Reason::Target),
    };
    let (mut replacements, mut reports) = (Vec::new(), Vec::new());
    for block in headers {
        let planned = match &context {
            Ok(context) => plan(context, block, book, request, scope)?,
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
    context: &Context,
    block: BlockId,
    book: &Rulebook,
    request: &Request,
    scope: &Scope,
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
            request.memory.get(&(block, index)).copied().unwrap_or_else(|| scope.memory(instr))
        };
        let body = Body::new(
            context,
            block,
            body::members(context, block, memory)?,
            Registers::new(context.view),
        )?;
        Ok((Machine::new(context).ok_or(Reason::Target)?, body))
    };
    let (machine, body) = match prepare() {
        Ok(prepared) => prepared,
        Err(reason) => return Ok(Err(reason)),
    };
    let rewritten = if is_given { None } else { alternatives::rewritten(&body, book) };
    let forms = [&body]
        .into_iter()
        .chain(&rewritten)
        .map(|body| Form { body, graph: Graph::new(body, &machine) })
        .collect_vec();
    let schedule = is_given.then(|| given::read(&body, &forms[0].graph, request)).transpose()?;
    Ok(Planner::new(&body, &machine, request.expander).and_then(|planner| match &schedule {
        Some(schedule) => planner.expand_given(&forms[0], schedule),
        None => planner.search(&forms),
    }))
}
