//! The machines that eqmir knows. Only this folder and `check/gpu` name one, or its opcodes.

mod amdgpu;
mod arm;
pub(crate) mod described;
mod spirv;
#[cfg(feature = "cli")]
pub(crate) mod toolchain;

pub use spirv::prelegalize;

use crate::machine::Architecture;

pub(crate) static ARCHITECTURES: [&Architecture; 3] =
    [&amdgpu::ARCHITECTURE, &arm::ARCHITECTURE, &spirv::ARCHITECTURE];

/// Whether MIR files have the architecture's opcodes. SPIR-V's exist only within the pre-legalizer.
pub(crate) fn has_mir(architecture: &str) -> bool {
    architecture != spirv::ARCHITECTURE.name
}
