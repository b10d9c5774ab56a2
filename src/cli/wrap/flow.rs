//! Reads the steps that clang lists under `-###`, to learn where a command makes machine code.

use std::path::{Path, PathBuf};

use itertools::Itertools;

use super::words::expand;
use crate::cli::toolchain::version;
use crate::targets::toolchain::is_device_cpu;

/// A plugin that is named when the steps are listed, to see which of them clang would give ours to.
const PROBE: &str = "eqmir-probe";

/// Where a command makes machine code for our targets, and what it writes.
#[derive(Default)]
pub(super) struct Flow {
    pub in_compiler: bool,
    pub in_linker: bool,
    pub in_offload_linker: bool,
    /// It does so in a linker that cannot load the plugin.
    pub in_other_linker: bool,
    /// The flag by which it does so in a step that no flag of ours reaches.
    pub out_of_reach: Option<&'static str>,
    pub only_emits_bitcode: bool,
    pub compiler_writes_dependencies: bool,
    /// The dependency files that a linker writes.
    pub link_dependencies: Vec<PathBuf>,
    pub outputs: Vec<PathBuf>,
    pub version: Option<String>,
}

/// A program and its arguments.
struct Step(Vec<String>);

impl Step {
    fn program(&self) -> &str {
        self.0.first().and_then(|path| Path::new(path).file_name()?.to_str()).unwrap_or_default()
    }

    fn has(&self, word: &str) -> bool {
        self.0.iter().any(|each| each == word)
    }

    fn has_start(&self, start: &str) -> bool {
        self.0.iter().any(|each| each.starts_with(start))
    }

    /// The last value of an option, whether it is the next word or comes after `=`.
    fn value(&self, option: &str) -> Option<&str> {
        let mut found = None;
        for (before, word) in self.0.iter().tuple_windows() {
            if before == option {
                found = Some(&**word);
            } else if let Some(value) =
                word.strip_prefix(option).and_then(|rest| rest.strip_prefix('='))
            {
                found = Some(value);
            }
        }
        found
    }

    /// Linkers take a long option with one dash or two.
    fn dependency_file(&self) -> Option<&str> {
        self.value("--dependency-file").or(self.value("-dependency-file"))
    }
}

impl Flow {
    /// With these, clang lists its steps and runs none.
    pub fn flags() -> [String; 3] {
        ["-###".into(), "-Qunused-arguments".into(), format!("-fplugin={PROBE}")]
    }

    /// `is_ours` tells the triples that we have rules for.
    pub fn new(listing: &str, is_ours: &dyn Fn(&str) -> bool) -> Self {
        let mut flow = Self { version: version(listing).map(String::from), ..Self::default() };
        let target = listing.lines().find_map(|line| line.strip_prefix("Target: "));
        for words in listing.lines().filter(|line| line.starts_with(" \"")).filter_map(shlex::split)
        {
            let step = Step(expand(words));
            flow.outputs.extend(step.value("-o").map(PathBuf::from));
            flow.outputs.extend(step.dependency_file().map(PathBuf::from));
            if step.has("-cc1") {
                flow.add_compiler(&step, step.value("-triple").is_some_and(is_ours));
            } else {
                flow.add_other(&step, target.is_some_and(is_ours));
            }
        }
        flow
    }

    pub fn acts(&self) -> bool {
        self.in_compiler || self.in_linker || self.in_offload_linker
    }

    fn add_compiler(&mut self, step: &Step, is_for_us: bool) {
        self.compiler_writes_dependencies |= step.dependency_file().is_some();
        if !is_for_us {
            return;
        }
        self.only_emits_bitcode |= step.has("-emit-llvm-bc") || step.has("-emit-llvm");
        if step.has("-emit-obj") || step.has("-S") {
            self.in_compiler = true;
            if !step.has(PROBE) {
                let embeds = step.has_start("-fembed-bitcode");
                self.out_of_reach = Some(if embeds { "-fembed-bitcode" } else { "these flags" });
            }
        }
    }

    fn add_other(&mut self, step: &Step, is_for_us: bool) {
        self.link_dependencies.extend(step.dependency_file().map(PathBuf::from));
        // lld compiles the bitcode among its inputs even if the link has no -flto.
        if is_for_us && step.program().contains("lld") {
            self.in_linker = true;
            if step.has_start("--thinlto-distributor=") {
                self.out_of_reach = Some("--thinlto-distributor");
            }
        } else if is_for_us && step.has_start("-plugin-opt=") {
            self.in_other_linker = true;
        } else {
            self.in_offload_linker |= step.program().starts_with("clang-linker-wrapper")
                || step.value("-plugin-opt=mcpu").is_some_and(is_device_cpu);
        }
    }
}
