//! Loads eqmir into stock clang and llc. The C++ shim in `shim/` registers the passes and hands
//! over each function; every decision is made here and in the `eqmir` crate.

mod call;
mod convert;
mod optimize;
mod pass_plugin;
mod pipeline;
mod raw;
mod recolour;
mod reorder;
mod spirv;
mod words;
