//! The machines that eqmir knows. Nothing outside this folder names one, or any of its opcodes.

mod amdgpu;
pub(crate) mod arm;
pub(crate) mod spirv;

use crate::machine::Architecture;

/// Every architecture that eqmir supports.
pub(crate) fn architectures() -> impl Iterator<Item = &'static Architecture> + Clone {
    [&amdgpu::ARCHITECTURE, &arm::ARCHITECTURE, &spirv::ARCHITECTURE].into_iter()
}
