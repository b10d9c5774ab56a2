//! The syntax that rules and semantics share: s-expressions, and `for` to stamp out families.

mod family;
mod sexp;

pub(crate) use family::{Bindings, Families};
pub(crate) use sexp::{Sexp, parse};
