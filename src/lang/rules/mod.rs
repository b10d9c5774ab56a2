//! The rule language, which `docs/rules.md` describes.
//!
//! A [`RuleFile`] is text that has been parsed. A [`Library`] holds all the files for one
//! architecture. A [`Rulebook`] is a library compiled for one subtarget, an opcode at a time.

mod accesses;
mod claim;
mod compile;
mod example;
mod families;
mod file;
mod instances;
mod library;
mod lint;
mod listing;
mod program;
mod rule;
mod rulebook;
mod symmetries;
mod tree;
pub(crate) mod trial;
mod trust;
mod words;

pub(crate) use accesses::WORD_BYTES;
pub(crate) use claim::Claim;
pub(crate) use example::Example;
pub(crate) use file::{RuleFile, SHIPPED};
pub(crate) use library::{FORMS, Library, RuleId, Selection};
pub(crate) use program::MatchStep;
pub(crate) use rule::Rule;
pub(crate) use rulebook::Rulebook;
pub(crate) use tree::{Guard, Head, Symmetry, Tree, TreeNode, VariableKind, head_bit};
pub(crate) use trust::{INEXACT, Trial};

/// The set of the shipped rules that may round differently. Switch it off for a result that is to be compared bit by bit.
pub const INEXACT_RULES: &str = "fast-math";
