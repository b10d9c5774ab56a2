//! The AMDGPU target against LLVM 22: through MIR text, and with the plugin in llc and clang.

mod banks;
#[path = "../common/mod.rs"]
mod common;
mod corpus;
mod failures;
mod folding;
mod help;
mod loads;
mod own_target;
mod plugin;
mod text;
mod tutorial;

use common::{path, run};

const CPUS: [&str; 5] = ["gfx900", "gfx942", "gfx1030", "gfx1100", "gfx1201"];

/// An OpenCL file of the repository as LLVM IR.
fn opencl(file: &str, cpu: &str, flags: &[&str]) -> String {
    let (cpu, file) = (format!("-mcpu={cpu}"), path(file));
    let common =
        ["--target=amdgcn-amd-amdhsa", &cpu, "-nogpulib", "-O3", "-S", "-emit-llvm", "-o-", &file];
    run("clang-22", &[&common, flags].concat(), "").ok()
}

/// The instructions of an assembly listing, without waits and hints.
fn instructions(assembly: &str) -> Vec<&str> {
    let lines = assembly
        .lines()
        .filter_map(|line| line.strip_prefix('\t')?.split(';').next())
        .map(str::trim);
    let starts =
        |line: &str, prefixes: &[&str]| prefixes.iter().any(|prefix| line.starts_with(prefix));
    let real = lines.filter(|line| {
        starts(line, &["s_", "v_", "global_", "flat_", "ds_", "buffer_", "scratch_"])
    });
    real.filter(|line| !starts(line, &["s_delay_alu", "s_clause", "s_wait", "s_code_end"]))
        .collect()
}
