//! Small general tools, which know nothing of compilers: indexes, bit patterns, errors and spelling.

pub(crate) mod aside;
pub(crate) mod bits;
pub(crate) mod error;
pub(crate) mod index;
pub(crate) mod spelling;
