//! The optimizer, the library and the command on MIR text. Nothing here needs LLVM.

mod bad_input;
mod built_ins;
mod command;
#[path = "../common/mod.rs"]
mod common;
mod custom;
mod editor;
mod examples;
mod exercise;
mod facts;
mod false_rules;
mod features;
mod flatten;
mod hazards;
mod library;
mod limits;
mod names;
mod overwrite;
mod pages;
mod pairs;
mod properties;
mod registers;
mod reloads;
mod rule_files;
mod scheduling;
mod snapshots;
mod values;
