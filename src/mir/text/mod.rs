//! The text form: YAML documents around a body of instructions.

mod attributes;
mod body;
mod document;
pub(super) mod memory;
mod operands;
mod print;
mod printer;
