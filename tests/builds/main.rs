//! The builds that people run: `eqmir wrap`, `eqmir compile`, the plugin by hand, and an installation.

mod best;
#[path = "../common/mod.rs"]
mod common;
mod compile;
mod idle;
mod install;
mod new_llvm;
mod processes;
mod recipes;
mod stale;
mod wrap;

use std::fs;
use std::path::PathBuf;

use common::{Ran, path, plugin, shell};

/// A folder with a space in its name, and the sources in it.
struct Project(tempfile::TempDir);

impl Project {
    fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let copy = format!(
            "mkdir 'a project'; cp '{}'/* '{}'/* 'a project'",
            path("tests/builds/sources"),
            path("examples")
        );
        shell(folder.path(), &copy).ok();
        Self(folder)
    }

    /// Runs bash there, with `$LIB` the plugin, and the start of a command for each kind of source.
    fn run(&self, script: &str) -> Ran {
        let start = format!(
            "LIB='{}'
             CL='clang-22 --target=amdgcn-amd-amdhsa -mcpu=gfx1100 -nogpulib -O3'
             HIP='clang-22 --offload-arch=gfx1100 -nogpulib -nogpuinc -O3 -fPIC'
             OMP='clang-22 -fopenmp --offload-arch=gfx1100 -nogpulib -nogpuinc -O3 -fPIC'
             M7='clang-22 --target=thumbv7em-none-eabihf -mcpu=cortex-m7 -O3 -fno-unroll-loops'",
            plugin()
        );
        shell(&self.folder(), &format!("{start}\n{script}"))
    }

    fn folder(&self) -> PathBuf {
        self.0.path().join("a project")
    }

    fn read(&self, name: &str) -> Option<Vec<u8>> {
        fs::read(self.folder().join(name)).ok()
    }
}

#[track_caller]
fn assert_has(text: &str, part: &str) {
    assert!(text.contains(part), "no `{part}` in:\n{text}");
}
