//! The rule language, which `docs/rules.md` describes.
//!
//! A [`RuleFile`] is text that has been parsed. A [`Library`] holds all the files for one
//! architecture. A [`Rulebook`] is a library compiled for one subtarget, an opcode at a time.

mod clauses;
mod compile;
mod families;
mod file;
mod library;
mod lint;
mod listing;
mod program;
mod rule;
mod rulebook;

pub(crate) use file::{RuleFile, SHIPPED};
pub(crate) use library::{Library, RuleId, Selection, Weights};
pub(crate) use program::{Step, head_bit};
pub(crate) use rule::{Guard, Head, Kind, Rule, Tree, TreeNode};
pub(crate) use rulebook::{Rulebook, Symmetry};
