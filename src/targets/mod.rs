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

/// The versions of LLVM that we have tables for. The first is the default.
pub(crate) const LLVM_VERSIONS: [u32; 2] = [22, 23];

/// Our architectures, as each of [`LLVM_VERSIONS`] has them.
pub(crate) static VERSIONS: [[&Architecture; 3]; 2] = [
    [&amdgpu::VERSIONS[0], &arm::VERSIONS[0], &spirv::ARCHITECTURE],
    [&amdgpu::VERSIONS[1], &arm::VERSIONS[1], &spirv::ARCHITECTURE],
];
pub(crate) static ARCHITECTURES: [&Architecture; 3] = VERSIONS[0];

/// The tables that `plugin/tablegen` has written for a target and a version, with their index from `build.rs`.
macro_rules! generated_tables {
    ($target:literal, $version:literal) => {
        LazyTables::new(|| {
            Tables::with_lines(
                include_str!(concat!("tables-", $version, ".txt")),
                include!(concat!(env!("OUT_DIR"), "/", $target, "-tables-", $version, ".rs")),
            )
        })
    };
}
use generated_tables;

/// The weights of two strategies of `--best`, which is only for GPUs.
pub(crate) const SPARING_WEIGHTS: &str = include_str!("../../rules/amdgpu/sparing.weights");
pub(crate) const EAGER_WEIGHTS: &str = include_str!("../../rules/amdgpu/eager.weights");

/// The architecture's passes for all stages, in order.
pub(crate) fn passes(architecture: &Architecture) -> &'static [&'static dyn Pass] {
    match architecture.name {
        "amdgpu" if !architecture.is_described => amdgpu::passes::PASSES,
        "arm" if !architecture.is_described => arm::PASSES,
        _ => &[&Rewrite],
    }
}

/// Whether MIR files have the architecture's opcodes. SPIR-V's exist only within the pre-legalizer.
pub(crate) fn has_mir(architecture: &str) -> bool {
    architecture != spirv::ARCHITECTURE.name
}
