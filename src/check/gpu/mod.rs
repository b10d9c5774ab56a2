//! What the checks know of AMDGPU beyond its semantics. No other part of `check` names a target.

mod final_code;
#[cfg(feature = "property-tests")]
mod generate;

#[cfg(feature = "property-tests")]
use super::generate::Dialect;
use super::run::Loader;
use crate::machine::Architecture;

const NAME: &str = "amdgpu";

/// The interpreter for an architecture's code once its registers are allocated.
pub(super) fn final_code(architecture: &Architecture) -> Option<Loader> {
    if architecture.name == NAME { Some(final_code::load) } else { None }
}

/// What generated functions have on an architecture, beyond straight code.
#[cfg(feature = "property-tests")]
pub(super) fn dialect(architecture: &Architecture) -> Option<&'static Dialect> {
    if architecture.name == NAME { Some(&generate::DIALECT) } else { None }
}
