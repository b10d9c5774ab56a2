//! Compiles the C++ shim against the headers of the LLVM that `LLVM_CONFIG` names. It is not linked to
//! LLVM: the compiler that loads the plugin supplies those symbols.

mod shim_build;

use std::env;
use std::path::Path;
use std::process::{Command, ExitCode};

use self::shim_build::{Result, output};

const LLVM_VERSIONS: [&str; 2] = ["22", "23"];

fn find_llvm_config() -> Result<String> {
    let numbered = LLVM_VERSIONS.iter().map(|major| format!("llvm-config-{major}"));
    let usual = numbered.chain(["llvm-config".into()]).collect();
    let mut found = String::new();
    for name in env::var("LLVM_CONFIG").map_or(usual, |path| vec![path]) {
        match output(Command::new(&name).arg("--version")) {
            Ok(version) if LLVM_VERSIONS.iter().any(|it| version.starts_with(it)) => {
                return Ok(name);
            }
            Ok(version) => found += &format!("; {name} is LLVM {version}"),
            Err(_) => found += &format!("; {name} does not run"),
        }
    }
    Err(format!("the plugin needs LLVM 22 or 23{found}. Install llvm-22-dev, or set LLVM_CONFIG")
        .into())
}

fn build() -> Result<()> {
    println!("cargo::rerun-if-env-changed=LLVM_CONFIG");
    let config = find_llvm_config()?;
    let has_clang =
        Path::new(&output(Command::new(&config).arg("--includedir"))?).join("clang").is_dir();
    if !has_clang {
        println!(
            "cargo::warning=without clang's headers, the plugin cannot warn of steps that only emit bitcode"
        );
    }
    let sources =
        shim_build::sources(Path::new("shim"), if has_clang { &[] } else { &["frontend.cpp"] })?;
    let mut compiler = shim_build::compiler(Path::new("."), &config)?;
    let objects = compiler.clone().files(sources).try_compile_intermediates()?;
    // With weak references another LLVM can still load the plugin, which then says what is wrong.
    let weaken = ["--wildcard", "--weaken-symbol=*4llvm*", "--weaken-symbol=*5clang*"];
    for object in &objects {
        output(Command::new("objcopy").args(weaken).arg(object))?;
    }
    // Nothing refers to the shim: its constructors register it.
    Ok(compiler.objects(objects).link_lib_modifier("+whole-archive").try_compile("shim")?)
}

fn main() -> ExitCode {
    shim_build::run(build)
}
