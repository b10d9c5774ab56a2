//! The text form: YAML documents around a body of instructions.

mod body;
mod document;
mod ir;
pub(crate) mod ir_type;
mod operands;
mod print;
mod printer;
mod scan;

pub(crate) use document::parse_module;
pub(crate) use ir::{EmbeddedIr, Parameter};
pub(crate) use print::quote;
pub(crate) use scan::split_commas;
