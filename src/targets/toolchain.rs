//! What the commands that drive llc and clang need to know of each target.

use super::{ARCHITECTURES, amdgpu, arm};
use crate::machine::{Subtarget, SubtargetKey};
use crate::report::assembly::FinalFunction;
use crate::support::error::{Error, ErrorKind};

/// The triple of the one target that clang offloads to, and of a module that only names one of its CPUs.
pub(crate) const DEVICE_TRIPLE: &str = "amdgcn-amd-amdhsa";
/// What its code objects are called.
pub(crate) const CODE_OBJECT_EXTENSION: &str = "hsaco";

pub(crate) fn is_ours(triple: &str) -> bool {
    ARCHITECTURES.iter().flat_map(|each| each.triples).any(|start| triple.starts_with(start))
}

/// Whether the triple's objects are linked to be loaded, and its final code can be [modelled](model).
pub(crate) fn is_device(triple: &str) -> bool {
    amdgpu::VERSIONS[0].triples.iter().any(|start| triple.starts_with(start))
}

/// Whether a module's triple is spelt in the way that came with LLVM 23.
pub(crate) fn has_new_triple(ir: &str) -> bool {
    ir.contains("\ntarget triple = \"amdgpu")
}

/// Also true of those CPUs that LLVM knows and we do not.
pub(crate) fn is_device_cpu(cpu: &str) -> bool {
    cpu.starts_with("gfx")
}

/// The triple of a module of IR that names none. Shaders need their own.
pub(crate) fn implied_triple(cpu: &str, ir: &str) -> Option<&'static str> {
    let has_shader = ["ps", "vs", "gs", "hs", "cs"]
        .iter()
        .any(|stage| ir.contains(&format!(" amdgpu_{stage} ")));
    is_device_cpu(cpu).then_some(if has_shader { "amdgcn-amd-amdpal" } else { DEVICE_TRIPLE })
}

/// The flag with which llc stops where the plugin applies rules.
pub(crate) fn stop_flag(triple: &str) -> Result<&'static str, Error> {
    if is_device(triple) {
        Ok("-stop-before=si-fold-operands")
    } else if arm::VERSIONS[0].triples.iter().any(|start| triple.starts_with(start)) {
        Ok("-stop-after=arm-mve-vpt-opts")
    } else {
        Err(Error::new(ErrorKind::Target, format!("{triple} is neither AMDGPU nor 32-bit ARM")))
    }
}

/// The functions of a device's assembly, with their modelled time.
pub(crate) fn model(cpu: &str, assembly: &str) -> Result<Vec<FinalFunction>, Error> {
    let key = SubtargetKey {
        triple: Some(DEVICE_TRIPLE.into()),
        cpu: Some(cpu.into()),
        features: String::new(),
    };
    Ok(amdgpu::assembly::read(&Subtarget::new(&amdgpu::VERSIONS[1], &key)?, assembly))
}
