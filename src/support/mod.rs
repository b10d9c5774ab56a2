//! Small general tools, which know nothing of compilers: indexes, bit patterns, hashes, errors, spelling and other programs.

pub(crate) mod aside;
pub(crate) mod bits;
pub(crate) mod error;
pub(crate) mod hash;
pub(crate) mod index;
pub(crate) mod program;
pub(crate) mod spelling;
