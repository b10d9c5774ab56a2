//! The library's way into the pipeliner.

use itertools::Itertools;
use rayon::prelude::*;

use super::Optimizer;
use crate::mir::ir::EmbeddedIr;
use crate::mir::{MachineFunction, Module};
use crate::passes::pipeline::objects::{Globals, Pointers, globals};
use crate::passes::pipeline::{Expander, LoopReport, Request, run};
use crate::support::error::Error;

impl Optimizer {
    /// Pipelines the loops of a module, with alias facts from its IR, and reports on each innermost
    /// loop. An `expander` is used wherever it can be; without one, the cost model decides.
    ///
    /// On an error, which is an unsupported target, an invalid schedule in the input's annotations
    /// or a function that llc would not resume rightly from text, the module is as it was.
    pub fn pipeline_module(
        &self,
        module: &mut Module,
        expander: Option<Expander>,
    ) -> Result<Vec<LoopReport>, Error> {
        self.check_resumable(module)?;
        self.pipeline_all(module, &expander.into_iter().fold(Request::new(), Request::expander))
    }

    /// The same, with a request that names no block.
    pub(crate) fn pipeline_all(
        &self,
        module: &mut Module,
        request: &Request,
    ) -> Result<Vec<LoopReport>, Error> {
        let ir = EmbeddedIr::scan(&module.preamble);
        let globals = globals(&ir);
        let run = |function: &MachineFunction| {
            run(
                function,
                &*self.rulebook(function)?,
                request,
                &Pointers::new(&ir, &globals, function.name()),
            )
        };
        let results: Vec<Result<_, Error>> = module.functions.par_iter().map(run).collect();
        let results: Vec<_> = results.into_iter().try_collect()?;
        for function in &module.functions {
            self.rulebook(function)?.refuted()?;
        }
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
        let globals = Globals::default();
        let pointers = Pointers::new(&EmbeddedIr::default(), &globals, function.name());
        let book = self.rulebook(function)?;
        let (result, reports) = run(function, &book, request, &pointers)?;
        book.refuted()?;
        result.into_iter().for_each(|result| *function = result);
        Ok(reports)
    }
}
