//! 32-bit ARM.

use super::Architecture;

pub(super) fn architecture() -> Option<&'static Architecture> {
    None
}
