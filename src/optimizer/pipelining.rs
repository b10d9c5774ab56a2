//! The library's way into the pipeliner.

use itertools::Itertools;
use rayon::prelude::*;

use super::Optimizer;
use crate::mir::{MachineFunction, Module};
use crate::passes::Stage;
use crate::passes::pipeline::{Expander, LoopReport, Request};
use crate::support::error::Error;

impl Optimizer {
    /// Pipelines the loops of a module, and reports on each innermost loop. An `expander` is used
    /// wherever it can be; without one, the cost model decides.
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
        let mut functions = module.functions.clone();
        let results: Vec<_> = functions
            .par_iter_mut()
            .map(|function| self.pipeline_function(function, request))
            .collect();
        let loops = results.into_iter().flatten_ok().try_collect()?;
        module.functions = functions;
        Ok(loops)
    }

    /// Pipelines the loops of one function, and reports on each innermost loop.
    ///
    /// On an error, which is an unsupported target or an invalid given schedule, it is as it was.
    pub fn pipeline_function(
        &self,
        function: &mut MachineFunction,
        request: &Request,
    ) -> Result<Vec<LoopReport>, Error> {
        Ok(self.run_stage(Stage::Loops, function, request)?.loops)
    }
}
