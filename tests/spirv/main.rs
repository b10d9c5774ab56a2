//! SPIR-V: pre-legalization on text, and rewriting in the plugin.

mod against_llvm;
mod canonical;
#[path = "../common/mod.rs"]
mod common;
mod plugin;
mod text;
mod tools;
mod values;
