//! SPIR-V.

use super::Architecture;

pub(super) fn architecture() -> Option<&'static Architecture> {
    None
}
