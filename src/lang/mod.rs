//! The rule language: its syntax, the semantics of instructions, and rewrites.

pub(crate) mod format;
pub(crate) mod rules;
pub(crate) mod semantics;
pub(crate) mod syntax;
pub(crate) mod tokens;
