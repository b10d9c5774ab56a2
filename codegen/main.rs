//! `eqmir-llc`: LLVM's code generator with the plugin built in. `eqmir compile` runs it, and `driver.cpp` has its `main`.

#![no_main]

#[path = "../plugin/src/lib.rs"]
mod plugin;
