//! SPIR-V pre-legalization: the work of LLVM's `spirv-prelegalizer`, on generic Machine IR.
//!
//! ```
//! use eqmir::{mir::Module, prelegalize::Prelegalizer};
//!
//! let mut module = Module::parse("twice.mir", "
//! name: twice
//! body: |
//!   bb.0:
//!     %0:_(s32) = G_FCONSTANT float 2.0
//!     %1:_(s32) = G_FADD %0, %0
//!     G_INTRINSIC_W_SIDE_EFFECTS intrinsic(@llvm.spv.assign.type), %1(s32), !{float poison}
//!     OpReturnValue %1(s32)
//! ")?;
//! Prelegalizer::new().run(&mut module)?;
//! let text = module.to_string();
//! assert!(text.contains("%2:type(s64) = OpTypeFloat 32"));
//! assert!(text.contains("%1:fid(s32) = G_FADD %0, %0"));
//! # Ok::<(), eqmir::Error>(())
//! ```

use itertools::Itertools;
use rayon::prelude::*;

use super::Optimizer;
use crate::mir::ir::EmbeddedIr;
use crate::mir::{MachineFunction, Module};
use crate::report::FunctionReport;
use crate::support::error::Error;
use crate::targets::prelegalize::{pass, repair, simplify, widen};

/// Runs the whole pass on what `llc-22 -stop-before=spirv-prelegalizer` prints.
#[derive(Clone, Debug, Default)]
pub struct Prelegalizer {
    assigns_types: bool,
}

impl Prelegalizer {
    /// The steps of LLVM 22's pass.
    pub fn new() -> Self {
        Self::default()
    }

    /// Whether to go on and wrap type-folded instructions in `ASSIGN_TYPE`, which LLVM 22 does only
    /// after legalization. Off by default.
    pub fn assign_types(mut self, on: bool) -> Self {
        self.assigns_types = on;
        self
    }

    /// Pre-legalizes every function of a module.
    ///
    /// On an error, such as a type conflict or metadata that cannot be recovered, the module is as
    /// it was.
    pub fn run(&self, module: &mut Module) -> Result<(), Error> {
        self.run_all(module, None).map(drop)
    }

    /// Like [`run`](Self::run), but [`simplify`] comes first. Returns a report for each function.
    pub fn run_simplified(
        &self,
        optimizer: &Optimizer,
        module: &mut Module,
    ) -> Result<Vec<FunctionReport>, Error> {
        self.run_all(module, Some(optimizer))
    }

    fn run_all(
        &self,
        module: &mut Module,
        optimizer: Option<&Optimizer>,
    ) -> Result<Vec<FunctionReport>, Error> {
        let ir = EmbeddedIr::scan(&module.preamble);
        let mut functions = module.functions.clone();
        let run = |function: &mut MachineFunction| {
            pass::prepare(function, &ir)?;
            let report = optimizer.map(|optimizer| simplify(optimizer, function)).transpose()?;
            pass::run(function, &ir, self.assigns_types).map(|()| report)
        };
        let results: Vec<_> = functions.par_iter_mut().map(run).collect();
        let (reports, errors): (Vec<_>, Vec<_>) = results.into_iter().partition_result();
        Error::gather(errors)?;
        module.preamble = repair::opaque_pointers(&module.preamble).into();
        module.functions = functions;
        Ok(reports.into_iter().flatten().collect())
    }
}

/// Rewrites a function that has not been pre-legalized yet, by the optimizer's SPIR-V rules.
///
/// Integers are recognized by annotations whose metadata is spelt `!{i32 poison}`. Each new register
/// has a low-level type and an annotation. On an error the function is as it was.
pub fn simplify(
    optimizer: &Optimizer,
    function: &mut MachineFunction,
) -> Result<FunctionReport, Error> {
    simplify::run(function, |translated| optimizer.optimize_function(translated))
}

/// Adds the masks and sign extensions that keep integers such as `i5` right once they are widened,
/// by LLVM's pass for instance. Returns whether the function has any such integer.
///
/// An operation that cannot be widened is an error, and then the function is as it was.
pub fn mask_odd_widths(function: &mut MachineFunction) -> Result<bool, Error> {
    widen::mask(function)
}
