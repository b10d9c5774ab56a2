//! Holds samples of both corpora to their figures, by the judge that the benchmarks use.

use std::cmp::Ordering;
use std::path::PathBuf;

use eqmir::Optimizer;
use eqmir::check::Checker;
use eqmir::mir::Module;

use crate::common::{path, plugin, run};

/// The modules of a corpus's sample, which is built if need be.
fn sample(corpus: &str, cpus: &[&str]) -> Vec<String> {
    let home = || PathBuf::from(std::env::var_os("HOME").unwrap()).join(".cache");
    let cache = std::env::var_os("XDG_CACHE_HOME").map_or_else(home, PathBuf::from);
    let folder = cache.join("eqmir").join(format!("{corpus}-sample"));
    let list = path(&format!("tests/llvm/sample/{corpus}.txt"));
    let mut build = vec![folder.to_str().unwrap(), "--list", &list];
    build.extend(cpus.iter().flat_map(|&cpu| ["--cpu", cpu]));
    run(&path(&format!("benches/corpus/build-{corpus}")), &build, "").ok();

    let files = cpus.iter().flat_map(|cpu| std::fs::read_dir(folder.join(cpu)).unwrap());
    let files = files.map(|file| file.unwrap().path().display().to_string());
    files.filter(|file| file.ends_with(".ll")).collect()
}

/// Some figures from a judge's summary of the plugin with these options.
fn score<const N: usize>(
    judge: &str,
    modules: &[String],
    options: &str,
    keys: [&str; N],
) -> [f64; N] {
    let flags = format!("--flags=-load '{}' {options}", plugin());
    let mut arguments = vec!["--verify", "--worst=5", &flags];
    arguments.extend(modules.iter().map(String::as_str));
    let table = run(&path(&format!("benches/corpus/{judge}")), &arguments, "").ok();
    println!("{table}");
    keys.map(|key| {
        let mut words = table.lines().last().unwrap().split(' ');
        words.find_map(|word| word.strip_prefix(key)).unwrap().parse().unwrap()
    })
}

/// Without scheduling, which gives up waves on purpose and is judged by [`launch`].
fn slots(modules: &[String]) -> [f64; 4] {
    let keys = ["cycles=", "slower=", "crowded=", "kernels="];
    score("score-time", modules, "-eqmir-disable-rule=scheduling", keys)
}

fn launch(modules: &[String]) -> [f64; 2] {
    score("score-latency", modules, "", ["launch=", "slower="])
}

/// In one module, `register-fitting` tells of a step, and that moves the sum of a figure in the right direction.
fn assert_fitting_gains(
    modules: &[String],
    name: &str,
    step: &str,
    figure: &str,
    better: Ordering,
) {
    let module = modules.iter().find(|module| module.contains(name)).unwrap();
    let cpu = format!("-mcpu={}", name.split('/').next().unwrap());
    let [with, without] = ["-eqmir-stats", "-eqmir-disable-rule=register-fitting"]
        .map(|flag| run("llc-22", &["-O3", &cpu, "-load", plugin(), flag, module, "-o", "-"], ""));
    assert!(with.stderr.contains(step), "{}", with.stderr);
    let sum = |assembly: String| -> u32 {
        assembly.lines().filter_map(|line| line.strip_prefix(figure)?.parse::<u32>().ok()).sum()
    };
    assert_eq!(sum(with.ok()).cmp(&sum(without.ok())), better);
}

#[test]
#[ignore = "needs LLVM 22, and packages from Debian"]
fn the_first_corpus_is_quicker_and_no_more_crowded() {
    let modules = sample("amdgpu", &["gfx900", "gfx1100"]);
    let [cycles, slower, crowded, kernels] = slots(&modules);
    assert!(kernels > 80.0 && cycles <= 0.97 && slower <= 1.0 && crowded == 0.0);
    let [time, slower] = launch(&modules);
    assert!(time <= 0.99 && slower <= 1.0);
    assert_fitting_gains(
        &modules,
        "gfx900/image-lut3d",
        "register-fitting x1, VGPRs ",
        "; Occupancy: ",
        Ordering::Greater,
    );
}

#[test]
#[ignore = "needs LLVM 22, and packages from Debian and PyPI"]
fn machine_learning_kernels_are_quicker_and_no_more_crowded() {
    let modules = sample("ml", &["gfx942", "gfx1100"]);
    let [cycles, slower, crowded, kernels] = slots(&modules);
    assert!(kernels > 20.0 && cycles <= 0.85 && slower == 0.0 && crowded == 0.0);
    let [time, slower] = launch(&modules);
    assert!(time <= 0.8 && slower == 0.0);
    assert_fitting_gains(
        &modules,
        "gfx1100/quant-q6_k",
        "register-fitting",
        "; ScratchSize: ",
        Ordering::Less,
    );
    assert_reordering_keeps_results(&modules, "gfx1100/quant-q6_k");
}

/// Final code agrees with stock's, also with a debug record behind each instruction.
fn assert_reordering_keeps_results(modules: &[String], name: &str) {
    let module = modules.iter().find(|module| module.contains(name)).unwrap();
    let ir = run("opt-22", &["-S", "-passes=debugify", module], "").ok();
    let flags = ["-O3", "-verify-machineinstrs", "-stop-after=branch-relaxation"];
    let ours = run("llc-22", &[&flags[..], &["-load", plugin(), "-eqmir-stats"]].concat(), &ir);
    assert!(
        ours.stderr.contains("register-fitting") && !ours.stderr.contains("warning"),
        "{}",
        ours.stderr
    );
    let [stock, ours] =
        [run("llc-22", &flags, &ir), ours].map(|ran| Module::parse(name, &ran.ok()).unwrap());
    let optimizer = Optimizer::builder().build().unwrap();
    let comparisons = Checker::new(&optimizer).trials(6).compare_modules(&stock, &ours).unwrap();
    assert!(matches!(&comparisons[..], [only] if only.agrees()), "{comparisons:?}");
}
