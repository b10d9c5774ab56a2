//! The syntax that rules and semantics share: s-expressions, and `for` to stamp out families.
//!
//! `build.rs` compiles this folder too, so it imports nothing of ours but errors.

mod catalogue;
mod clauses;
mod family;
mod sexp;

pub(crate) use catalogue::{Catalogue, CatalogueWriter, Entry, Topic};
pub(crate) use clauses::Clauses;
pub(crate) use family::{Bindings, Families};
pub(crate) use sexp::{Sexp, is_quoted_line, parse};
