//! The source keeps to the layers of `docs/architecture.md`.

use std::fs;
use std::path::{Path, PathBuf};

use regex::Regex;

/// Each folder may import those before it.
const LAYERS: [&str; 7] = ["mir", "machine", "cost", "lang", "engine", "report", "passes"];
/// These import any of the layers, and no layer imports them.
const ABOVE: [&str; 5] = ["optimizer", "check", "discover", "targets", "cli"];

/// Each Rust file's path, with its code: no comments, and no unit tests.
fn sources(folder: &Path) -> Vec<(PathBuf, String)> {
    let mut all = Vec::new();
    for path in fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()) {
        if path.is_dir() {
            all.extend(sources(&path));
        } else if path.extension().is_some_and(|each| each == "rs") && !path.ends_with("tests.rs") {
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

#[test]
fn imports_run_one_way() {
    for (index, layer) in LAYERS.iter().enumerate() {
        let higher = [&LAYERS[index + 1..], &ABOVE].concat().join("|");
        let import = Regex::new(&format!(r"crate::({higher}|Optimizer)\b")).unwrap();
        for (path, code) in sources(&src().join(layer)) {
            assert_eq!(import.find(&code).map(|found| found.as_str()), None, "{}", path.display());
        }
    }
}

#[test]
fn the_targets_do_not_import_the_checks() {
    for (path, code) in sources(&src().join("targets")) {
        assert!(!code.contains("crate::check"), "{}", path.display());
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
