//! Compiles the C++ shim, for the build scripts of the plugin and of the code generator.

use std::error::Error;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};
use std::{env, fs};

pub type Result<T> = std::result::Result<T, Box<dyn Error>>;

pub fn output(command: &mut Command) -> Result<String> {
    let done = command.output().map_err(|error| format!("cannot run {command:?}: {error}"))?;
    if !done.status.success() {
        return Err(format!("{command:?} failed: {}", String::from_utf8_lossy(&done.stderr)).into());
    }
    Ok(String::from_utf8(done.stdout)?.trim().into())
}

/// The C++ files of a folder, but for those named.
pub fn sources(folder: &Path, but: &[&str]) -> Result<Vec<PathBuf>> {
    println!("cargo::rerun-if-changed={}", folder.display());
    let mut all = Vec::new();
    for entry in fs::read_dir(folder)? {
        let path = entry?.path();
        if path.extension().is_some_and(|it| it == "cpp")
            && !but.iter().any(|it| path.ends_with(it))
        {
            all.push(path);
        }
    }
    all.sort();
    Ok(all)
}

/// A compiler for the shim in the folder `plugin`, against the LLVM of this llvm-config.
pub fn compiler(plugin: &Path, config: &str) -> Result<cc::Build> {
    let [interface, settings] = ["src/raw.rs", "cbindgen.toml"].map(|name| plugin.join(name));
    println!("cargo::rerun-if-changed={}", interface.display());
    println!("cargo::rerun-if-changed={}", settings.display());
    let generated = PathBuf::from(env::var("OUT_DIR")?);
    cbindgen::Builder::new()
        .with_config(cbindgen::Config::from_file(settings)?)
        .with_src(interface)
        .generate()?
        .write_to_file(generated.join("interface.h"));
    let mut compiler = cc::Build::new();
    compiler
        .include(generated)
        .cpp(true)
        .warnings(false)
        .define("NDEBUG", None)
        .define("EQMIR_VERSION", &*format!("{:?}", env::var("CARGO_PKG_VERSION")?))
        .flags(output(Command::new(config).arg("--cxxflags"))?.split_whitespace())
        .flags(["-fvisibility-inlines-hidden", "-fno-semantic-interposition"]);
    Ok(compiler)
}

pub fn run(build: fn() -> Result<()>) -> ExitCode {
    // clippy links nothing, and has a build of its own.
    if !cfg!(clippy)
        && let Err(error) = build()
    {
        eprintln!("error: {error}");
        return ExitCode::FAILURE;
    }
    ExitCode::SUCCESS
}
