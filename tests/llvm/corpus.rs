//! Holds samples of both corpora to their figures, by the judge that the benchmarks use.

use std::path::PathBuf;

use crate::common::{path, plugin, run};

/// The summary of `score-time` for a corpus: `cycles`, `slower`, `crowded` and `kernels`.
fn score(corpus: &str, cpus: &[&str]) -> [f64; 4] {
    let home = || PathBuf::from(std::env::var_os("HOME").unwrap()).join(".cache");
    let cache = std::env::var_os("XDG_CACHE_HOME").map_or_else(home, PathBuf::from);
    let folder = cache.join("eqmir").join(format!("{corpus}-sample"));
    let list = path(&format!("tests/llvm/sample/{corpus}.txt"));
    let mut build = vec![folder.to_str().unwrap(), "--list", &list];
    build.extend(cpus.iter().flat_map(|&cpu| ["--cpu", cpu]));
    run(&path(&format!("benches/corpus/build-{corpus}")), &build, "").ok();

    let files = cpus.iter().flat_map(|cpu| std::fs::read_dir(folder.join(cpu)).unwrap());
    let mut arguments: Vec<String> =
        files.map(|file| file.unwrap().path().display().to_string()).collect();
    arguments.retain(|file| file.ends_with(".ll"));
    arguments.extend([
        "--verify".into(),
        "--worst=5".into(),
        format!("--flags=-load '{}'", plugin()),
    ]);
    let arguments: Vec<&str> = arguments.iter().map(String::as_str).collect();
    let table = run(&path("benches/corpus/score-time"), &arguments, "").ok();
    println!("{table}");
    ["cycles=", "slower=", "crowded=", "kernels="].map(|key| {
        let mut words = table.lines().last().unwrap().split(' ');
        words.find_map(|word| word.strip_prefix(key)).unwrap().parse().unwrap()
    })
}

#[test]
#[ignore = "needs LLVM 22, and packages from Debian"]
fn the_first_corpus_is_quicker_and_no_more_crowded() {
    let [cycles, slower, crowded, kernels] = score("amdgpu", &["gfx900", "gfx1100"]);
    assert!(kernels > 80.0 && cycles <= 0.98 && slower <= 1.0 && crowded == 0.0);
}

#[test]
#[ignore = "needs LLVM 22, and packages from Debian and PyPI"]
fn machine_learning_kernels_are_quicker_and_no_more_crowded() {
    let [cycles, slower, crowded, kernels] = score("ml", &["gfx942", "gfx1100"]);
    assert!(kernels > 20.0 && cycles <= 0.90 && slower == 0.0 && crowded == 0.0);
}
