//! Compiles the C++ shim against LLVM 22's headers. It is not linked to LLVM: the compiler that
//! loads the plugin supplies those symbols.

use std::error::Error;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};
use std::{env, fs};

const LLVM_MAJOR: &str = "22";

fn output(command: &mut Command) -> Result<String, Box<dyn Error>> {
    let done = command.output().map_err(|error| format!("cannot run {command:?}: {error}"))?;
    if !done.status.success() {
        return Err(format!("{command:?} failed: {}", String::from_utf8_lossy(&done.stderr)).into());
    }
    Ok(String::from_utf8(done.stdout)?.trim().into())
}

fn find_llvm_config() -> Result<String, Box<dyn Error>> {
    let given = env::var("LLVM_CONFIG").map(|path| vec![path]);
    let names =
        given.unwrap_or_else(|_| vec![format!("llvm-config-{LLVM_MAJOR}"), "llvm-config".into()]);
    let mut found = String::new();
    for name in names {
        match output(Command::new(&name).arg("--version")) {
            Ok(version) if version.split('.').next() == Some(LLVM_MAJOR) => return Ok(name),
            Ok(version) => found += &format!("; {name} is LLVM {version}"),
            Err(_) => found += &format!("; {name} does not run"),
        }
    }
    Err(format!("the plugin needs LLVM {LLVM_MAJOR}{found}. Install llvm-{LLVM_MAJOR}-dev, or set LLVM_CONFIG").into())
}

fn build() -> Result<(), Box<dyn Error>> {
    for input in ["shim", "src/raw.rs", "cbindgen.toml"] {
        println!("cargo::rerun-if-changed={input}");
    }
    println!("cargo::rerun-if-env-changed=LLVM_CONFIG");
    // clippy links nothing, and has a build of its own.
    if cfg!(clippy) {
        return Ok(());
    }
    let config = find_llvm_config()?;
    let ask = |flag: &str| output(Command::new(&config).arg(flag));
    let mut sources: Vec<PathBuf> =
        fs::read_dir("shim")?.map(|entry| Ok(entry?.path())).collect::<std::io::Result<_>>()?;
    sources.retain(|path| path.extension().is_some_and(|extension| extension == "cpp"));
    sources.sort();

    if !Path::new(&ask("--includedir")?).join("clang/Frontend").is_dir() {
        return Err(
            format!("the plugin needs clang's headers. Install libclang-{LLVM_MAJOR}-dev").into()
        );
    }

    let generated = PathBuf::from(env::var("OUT_DIR")?);
    cbindgen::Builder::new()
        .with_config(cbindgen::Config::from_file("cbindgen.toml")?)
        .with_src("src/raw.rs")
        .generate()?
        .write_to_file(generated.join("interface.h"));

    let mut compiler = cc::Build::new();
    compiler
        .include(generated)
        .cpp(true)
        .warnings(false)
        .define("NDEBUG", None)
        .define("EQMIR_VERSION", &*format!("{:?}", env::var("CARGO_PKG_VERSION")?))
        .flags(ask("--cxxflags")?.split_whitespace());
    compiler.flags(["-fvisibility-inlines-hidden", "-fno-semantic-interposition"]);
    let objects = compiler.clone().files(sources).try_compile_intermediates()?;
    // With weak references another LLVM can still load the plugin, which then says what is wrong.
    let objcopy = Path::new(&ask("--bindir")?).join("llvm-objcopy");
    for object in &objects {
        output(
            Command::new(&objcopy)
                .args(["--wildcard", "--weaken-symbol=*4llvm*", "--weaken-symbol=*5clang*"])
                .arg(object),
        )?;
    }
    // Nothing refers to the shim: its constructors register it.
    Ok(compiler.objects(objects).link_lib_modifier("+whole-archive").try_compile("shim")?)
}

fn main() -> ExitCode {
    build().map_or_else(
        |error| {
            eprintln!("error: {error}");
            ExitCode::FAILURE
        },
        |()| ExitCode::SUCCESS,
    )
}
