//! Loads eqmir into stock clang and llc. The C++ shim in `shim/` registers the passes and copies each
//! function into flat arrays, and this crate makes the library's types of those. Neither decides anything.

mod call;
mod convert;
mod pass_plugin;
mod raw;
mod spirv;
mod stage;
mod words;
