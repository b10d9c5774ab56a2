//! Rewrites generic instructions by the rules in `rules/spirv`, before types are assigned.
//!
//! The function is translated into the opcodes of the SPIR-V target, optimized like any other, and
//! translated back. Type annotations stay behind, and each result that survives gets its own again.

mod inward;
mod outward;

use crate::mir::{Instr, MachineFunction, Operand, VReg};
use crate::report::{FunctionReport, Outcome};
use crate::support::error::Error;
use crate::support::index::IndexVec;

/// What the translation leaves behind.
struct Key<'a> {
    /// The input's instructions, by the origins in the translated function.
    instrs: Vec<&'a Instr>,
    /// The annotation of each register that is [`is_managed`](Self::is_managed), if it has one.
    annotations: IndexVec<VReg, Option<&'a Instr>>,
    /// Whether the engine may replace or remove the register's definition.
    is_managed: IndexVec<VReg, bool>,
    /// By the number in a `type` or `operation` operand.
    models: Vec<Translation<'a>>,
}

/// An instruction that stands for all those that differ from it only in some registers.
struct Translation<'a> {
    instr: &'a Instr,
    /// What follows the result, with `None` for each of those registers.
    operands: Vec<Option<Operand>>,
}

pub(crate) fn run(
    function: &mut MachineFunction,
    optimize: impl FnOnce(&mut MachineFunction) -> Result<FunctionReport, Error>,
) -> Result<FunctionReport, Error> {
    let (mut translated, key) = inward::translate(function);
    let report = optimize(&mut translated)?;
    if *report.outcome() == Outcome::Improved {
        *function = outward::translate(function, &translated, &key)?;
    }
    Ok(report)
}
