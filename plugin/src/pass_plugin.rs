//! The entry that `-fpass-plugin` and `--load-pass-plugin` look for. Only Rust's symbols are exported.

use std::ffi::{c_char, c_void};

/// LLVM's `PassPluginLibraryInfo`.
#[repr(C)]
struct PluginInfo {
    api_version: u32,
    name: *const c_char,
    version: *const c_char,
    callbacks: [*const c_void; 2],
}

unsafe extern "C" {
    safe fn eqmir_plugin_info() -> PluginInfo;
}

#[unsafe(export_name = "llvmGetPassPluginInfo")]
extern "C" fn plugin_info() -> PluginInfo {
    eqmir_plugin_info()
}
