//! The source keeps to the layers of `docs/architecture.md`.

use std::fs;
use std::path::{Path, PathBuf};

use regex::Regex;

/// The folders of `src/`. Each may import those before it.
const LAYERS: [&str; 16] = [
    "support",
    "mir",
    "machine",
    "analysis",
    "cost",
    "lang",
    "engine",
    "report",
    "schedule",
    "passes",
    "targets",
    "optimizer",
    "check",
    "discover",
    "host",
    "cli",
];

fn is_source(path: &Path) -> bool {
    let name = path.to_string_lossy();
    name.ends_with(".rs") && !name.ends_with("tests.rs")
}

/// Each Rust file's path, with its code: no comments, and no unit tests.
fn sources(folder: &Path) -> Vec<(PathBuf, String)> {
    let mut all = Vec::new();
    for path in fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()) {
        if path.is_dir() {
            all.extend(sources(&path));
        } else if is_source(&path) {
            let text = fs::read_to_string(&path).unwrap();
            let code = text.split("#[cfg(test)]\nmod tests {").next().unwrap().lines();
            let code: Vec<&str> =
                code.filter(|line| !line.trim_start().starts_with("//")).collect();
            all.push((path, code.join("\n")));
        }
    }
    assert!(!all.is_empty(), "{} has no source", folder.display());
    all
}

fn src() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("src")
}

/// A name that is no folder's is one that `lib.rs` exports, and may be the optimizer's.
fn rank(name: &str) -> usize {
    LAYERS.iter().position(|&layer| layer == name).unwrap_or_else(|| rank("optimizer"))
}

/// The first name in each path that starts at the crate's root, in a module so deep below it.
fn imports(code: &str, depth: usize) -> Vec<&str> {
    let path =
        Regex::new(&format!(r"(?:\bcrate::|(?:super::){{{depth}}})(\w+|\*|\{{[^;]*\}})")).unwrap();
    let first = Regex::new(r"(?:^|[{,]\s*)(\w+|\*)").unwrap();
    let paths = path.captures_iter(code).map(|found| found.get(1).unwrap().as_str());
    paths
        .flat_map(|rest| first.captures_iter(rest))
        .map(|found| found.get(1).unwrap().as_str())
        .collect()
}

#[test]
fn each_spelling_of_an_import_is_seen() {
    let code = "use crate::cli::io; use crate::{Error, check::Input}; super::super::host::f(); super::own()";
    assert_eq!(imports(code, 2), ["cli", "Error", "check", "host"]);
}

#[test]
fn imports_run_one_way() {
    for layer in LAYERS {
        for (path, code) in sources(&src().join(layer)) {
            let parts = path.strip_prefix(src()).unwrap().components().count();
            let depth = parts - usize::from(path.ends_with("mod.rs"));
            for name in imports(&code, depth) {
                assert!(rank(name) <= rank(layer), "{} imports `{name}`", path.display());
            }
        }
    }
}

#[test]
fn nothing_lies_outside_the_layers() {
    for entry in fs::read_dir(src()).unwrap() {
        let name = entry.unwrap().file_name().into_string().unwrap();
        assert!(LAYERS.contains(&&*name) || name == "lib.rs" || name == "main.rs", "src/{name}");
    }
}

#[test]
fn only_the_targets_name_a_target_or_its_opcodes() {
    let name = r#"(?i:amdgpu|amdgcn|gfx\d|cortex|spirv)|"arm"|\b(V|S|SI|DS)_[A-Z]{2}|"(t2|V)[A-Z]{3}|\$(exec|vcc|scc|cpsr)|[vs]gpr"#;
    let name = Regex::new(name).unwrap();
    // The examples in `--help` are for users, who have a real CPU in mind.
    let exempt = ["targets", "check/gpu", "cli/examples.rs"].map(|path| src().join(path));
    for (path, code) in sources(&src()) {
        if exempt.iter().any(|each| path.starts_with(each)) {
            continue;
        }
        assert_eq!(name.find(&code).map(|found| found.as_str()), None, "{}", path.display());
    }
}
