//! The steps of SPIR-V pre-legalization. The library's way in is [`crate::prelegalize`].

mod analysis;
mod control;
mod generic;
mod intrinsics;
mod ir;
pub(crate) mod pass;
pub(crate) mod repair;
pub(crate) mod simplify;
mod types;
mod values;
pub(crate) mod widen;
mod wrap;

use crate::mir::MachineFunction;

/// Whether the function is SPIR-V: its triple says so, or without one, an instruction that only SPIR-V has.
pub(crate) fn is_its_input(function: &MachineFunction) -> bool {
    match function.attribute("target-triple") {
        Some(triple) => triple.starts_with("spirv"),
        None => function.all_instrs().any(generic::is_spirv),
    }
}
