//! Compiles the driver and the plugin's shim, and links them with LLVM's static libraries.

#[path = "../plugin/shim_build.rs"]
mod shim_build;

use std::env;
use std::path::Path;
use std::process::{Command, ExitCode};

use self::shim_build::{Result, output};

const COMPONENTS: [&str; 6] = ["amdgpu", "arm", "spirv", "irreader", "mirparser", "passes"];

fn build() -> Result<()> {
    println!("cargo::rerun-if-env-changed=EQMIR_STATIC_LLVM_CONFIG");
    if env::var_os("CARGO_FEATURE_STATIC_LLVM").is_none() {
        return Ok(());
    }
    let config = match env::var("EQMIR_STATIC_LLVM_CONFIG") {
        Ok(path) => path,
        Err(_) => output(&mut Command::new("../scripts/install-llvm-23"))?,
    };
    let ask = |flags: &[&str]| output(Command::new(&config).arg("--link-static").args(flags));
    shim_build::compiler(Path::new("../plugin"), &config)?
        .files(shim_build::sources(
            Path::new("../plugin/shim"),
            &["described.cpp", "encodings.cpp", "frontend.cpp", "loaded.cpp", "target.cpp"],
        )?)
        .files(shim_build::sources(Path::new("."), &[])?)
        .cpp_link_stdlib(None)
        .link_lib_modifier("+whole-archive")
        .try_compile("driver")?;
    let libraries = ask(&[&["--libs"][..], &COMPONENTS].concat())?;
    let flags = format!("{} {libraries} {}", ask(&["--ldflags"])?, ask(&["--system-libs"])?);
    // `eqmir` tells one build from another by its ID.
    for flag in
        flags.split_whitespace().chain(["-lstdc++", "-lc", "-Wl,--build-id", "-Wl,--strip-all"])
    {
        println!("cargo::rustc-link-arg={flag}");
    }
    Ok(())
}

fn main() -> ExitCode {
    shim_build::run(build)
}
