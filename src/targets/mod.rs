//! The machines that eqmir knows. Nothing outside this folder names one, or any of its opcodes.

mod amdgpu;
mod arm;
pub(crate) mod described;
mod spirv;
#[cfg(feature = "cli")]
pub(crate) mod toolchain;

pub use spirv::prelegalize;

#[cfg(feature = "property-tests")]
use crate::check::generate::Dialect;
use crate::check::run::Loader;
use crate::machine::Architecture;

pub(crate) static ARCHITECTURES: [&Architecture; 3] =
    [&amdgpu::ARCHITECTURE, &arm::ARCHITECTURE, &spirv::ARCHITECTURE];

/// The interpreter for an architecture's code once its registers are allocated.
pub(crate) fn final_code(architecture: &Architecture) -> Option<Loader> {
    std::ptr::eq(architecture, &amdgpu::ARCHITECTURE).then_some(amdgpu::final_code::load)
}

/// What generated functions have on an architecture, beyond straight code.
#[cfg(feature = "property-tests")]
pub(crate) fn dialect(architecture: &Architecture) -> Option<&'static Dialect> {
    std::ptr::eq(architecture, &amdgpu::ARCHITECTURE).then_some(&amdgpu::generate::DIALECT)
}

/// Whether MIR files have the architecture's opcodes. SPIR-V's exist only within the pre-legalizer.
pub(crate) fn has_mir(architecture: &str) -> bool {
    architecture != spirv::ARCHITECTURE.name
}
