//! What the checks know of AMDGPU beyond its semantics. No other part of `check` names a target.

mod final_code;
mod fused;
#[cfg(feature = "property-tests")]
mod generate;

pub(super) use self::final_code::{launch_selected, load_final};
pub(super) use self::fused::split_fused;
#[cfg(feature = "property-tests")]
use super::generate::Dialect;
use crate::machine::Architecture;

pub(super) fn knows(architecture: &Architecture) -> bool {
    architecture.name == "amdgpu"
}

/// What generated functions have on an architecture, beyond straight code.
#[cfg(feature = "property-tests")]
pub(super) fn dialect(architecture: &Architecture) -> Option<&'static Dialect> {
    if knows(architecture) { Some(&generate::DIALECT) } else { None }
}
