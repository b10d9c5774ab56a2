//! LLVM's tools, and the kernels that they compile.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use crate::common;

pub fn run(program: &str, arguments: &[&str], input: &str) -> String {
    common::run(program, arguments, input).ok()
}

/// A file of OpenCL C or LLVM IR, as LLVM IR.
pub fn ir_of(path: &Path, level: &str) -> String {
    if path.extension().is_some_and(|extension| extension == "ll") {
        return fs::read_to_string(path).unwrap();
    }
    let flags = ["--target=spirv64", "-cl-std=CL1.2", "-w", "-S", "-emit-llvm", "-o", "-"];
    run("clang-22", &[&flags[..], &[level, path.to_str().unwrap()]].concat(), "")
}

/// Each function that a module defines, in a module of its own. llc crashes at random when it is
/// stopped early on several.
pub fn functions_of(ir: &str) -> impl Iterator<Item = (&str, String)> {
    let definitions = ir.lines().filter(|line| line.starts_with("define "));
    let names = definitions.map(|line| line.split_once('@').unwrap().1.split_once('(').unwrap().0);
    // Clang gives each kernel a twin for other kernels to call.
    names.filter(|name| !name.starts_with("__clang_ocl_kern_imp_")).map(move |name| {
        let globals = ir.lines().any(|line| line.starts_with('@')).then_some("--rglob=.*");
        let flags = ["-S", "--func", name].into_iter().chain(globals).collect::<Vec<_>>();
        (name, run("llvm-extract-22", &flags, ir))
    })
}

fn sources_in(folder: &Path) -> Vec<PathBuf> {
    let paths = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let is_source =
        |path: &PathBuf| path.extension().is_some_and(|each| each == "cl" || each == "ll");
    let mut paths: Vec<_> = paths.filter(is_source).collect();
    paths.sort();
    paths
}

/// Whether `EQMIR_THOROUGH` asks for the slower comparisons too.
pub fn is_thorough() -> bool {
    std::env::var_os("EQMIR_THOROUGH").is_some()
}

pub fn own_kernels() -> Vec<PathBuf> {
    sources_in(Path::new(&common::path("tests/spirv/kernels")))
}

/// darktable's OpenCL files, from Debian's package, which is fetched once and never installed.
pub fn darktable() -> &'static [PathBuf] {
    static FILES: LazyLock<Vec<PathBuf>> = LazyLock::new(|| {
        let home = || PathBuf::from(std::env::var_os("HOME").unwrap()).join(".cache");
        let cache =
            std::env::var_os("XDG_CACHE_HOME").map_or_else(home, PathBuf::from).join("eqmir/spirv");
        let root = cache.join("darktable");
        if !root.exists() {
            fs::create_dir_all(&cache).unwrap();
            let scratch = tempfile::tempdir_in(&cache).unwrap();
            let script = "apt-get download darktable && dpkg -x darktable_*.deb unpacked";
            let status = Command::new("sh").args(["-c", script]).current_dir(&scratch).status();
            assert!(status.unwrap().success(), "cannot fetch darktable; try `apt-get update`");
            fs::rename(scratch.path().join("unpacked/usr/share/darktable/kernels"), &root).unwrap();
        }
        sources_in(&root)
    });
    &FILES
}
