//! What the commands that drive llc and clang need to know of each target.

use super::{ARCHITECTURES, amdgpu, subtarget};
use crate::error::Error;
use crate::machine::SubtargetKey;
use crate::report::assembly::FinalFunction;

/// The triple of the one target that clang offloads to, and of a module that only names one of its CPUs.
pub(crate) const DEVICE_TRIPLE: &str = "amdgcn-amd-amdhsa";
/// What its code objects are called.
pub(crate) const CODE_OBJECT_EXTENSION: &str = "hsaco";

pub(crate) fn is_ours(triple: &str) -> bool {
    ARCHITECTURES.iter().flat_map(|each| each.triples).any(|start| triple.starts_with(start))
}

/// Whether the triple's objects are linked to be loaded, and its final code can be [modelled](model).
pub(crate) fn is_device(triple: &str) -> bool {
    amdgpu::ARCHITECTURE.triples.iter().any(|start| triple.starts_with(start))
}

/// Also true of those CPUs that LLVM knows and we do not.
pub(crate) fn is_device_cpu(cpu: &str) -> bool {
    cpu.starts_with("gfx")
}

/// The functions of a device's assembly, with their modelled time.
pub(crate) fn model(cpu: &str, assembly: &str) -> Result<Vec<FinalFunction>, Error> {
    let key = SubtargetKey {
        triple: Some(DEVICE_TRIPLE.into()),
        cpu: Some(cpu.into()),
        features: String::new(),
    };
    Ok(amdgpu::assembly::read(&subtarget(&key)?, assembly))
}
