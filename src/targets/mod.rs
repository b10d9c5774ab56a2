//! The machines that eqmir knows. Only this folder and `check/gpu` name one, or its opcodes.

mod amdgpu;
mod arm;
pub(crate) mod described;
mod spirv;
#[cfg(feature = "cli")]
pub(crate) mod toolchain;

pub(crate) use spirv::prelegalize;

use crate::machine::Architecture;
use crate::passes::Pass;
use crate::passes::rewrite::Rewrite;

pub(crate) static ARCHITECTURES: [&Architecture; 3] =
    [&amdgpu::ARCHITECTURE, &arm::ARCHITECTURE, &spirv::ARCHITECTURE];

/// The weights of two strategies of `--best`, which is only for GPUs.
pub(crate) const SPARING_WEIGHTS: &str = include_str!("../../rules/amdgpu/sparing.weights");
pub(crate) const EAGER_WEIGHTS: &str = include_str!("../../rules/amdgpu/eager.weights");

/// The architecture's passes for all stages, in order.
pub(crate) fn passes(architecture: &Architecture) -> &'static [&'static dyn Pass] {
    if std::ptr::eq(architecture, &amdgpu::ARCHITECTURE) {
        amdgpu::passes::PASSES
    } else if std::ptr::eq(architecture, &arm::ARCHITECTURE) {
        arm::PASSES
    } else {
        &[&Rewrite]
    }
}

/// Whether MIR files have the architecture's opcodes. SPIR-V's exist only within the pre-legalizer.
pub(crate) fn has_mir(architecture: &str) -> bool {
    architecture != spirv::ARCHITECTURE.name
}
