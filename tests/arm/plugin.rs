//! Whole programs through stock clang and llc, run under qemu.

use std::collections::HashMap;

use crate::TRIPLE;
use crate::common::{self, path, run};

/// The figures on the last line that a script prints.
fn summary(script: &str, arguments: &[&str]) -> HashMap<String, f64> {
    let flags = format!("--flags=-load {}", common::plugin());
    let output =
        run(&path(&format!("benches/corpus/{script}")), &[arguments, &[&flags]].concat(), "").ok();
    println!("{output}");
    let pairs = output.lines().last().unwrap().split(' ').filter_map(|word| word.split_once('='));
    pairs.map(|(name, figure)| (name.into(), figure.parse().unwrap())).collect()
}

#[test]
#[ignore = "needs LLVM 22 and qemu-arm"]
fn multiply_accumulates_beat_llvm() {
    let score = summary("score-arm", &["mlx"]);
    assert!(score["cycles"] <= 0.97 && score["worst"] <= 1.02 && score["wrong"] == 0.0);
}

#[test]
#[ignore = "needs LLVM 22 and qemu-arm"]
fn lane_repairs_beat_llvm() {
    let score = summary("score-arm", &["lanes"]);
    assert!(score["instructions"] <= 0.93 && score["hazards"] == 0.0 && score["wrong"] == 0.0);
}

fn check_cmsis(cpu: &str, cflags: &str) {
    let found = summary("check-cmsis", &[cpu, &format!("--cflags={cflags}")]);
    assert!(found["changed"] >= 3.0 && found["functions"] >= 80.0 && found["wrong"] == 0.0);
}

#[test]
#[ignore = "needs LLVM 22, qemu-arm and a download"]
fn cmsis_dsp_unrolled_on_cortex_a9() {
    check_cmsis("cortex-a9", "-O2 -DARM_MATH_LOOPUNROLL");
}

#[test]
#[ignore = "needs LLVM 22, qemu-arm and a download"]
fn cmsis_dsp_with_neon_on_cortex_a15() {
    check_cmsis("cortex-a15", "-O2 -DARM_MATH_NEON");
}

fn clang(cpu: &str, source: &str, flags: &[&str]) -> common::Ran {
    let (target, cpu, source) =
        (format!("--target={TRIPLE}"), format!("-mcpu={cpu}"), path(source));
    let fixed = [&*target, &cpu, "-mfpu=neon", "-O2", "-ffp-contract=off", &source];
    run("clang-22", &[&fixed, flags].concat(), "")
}

const CONVENTIONS: &str = "tests/arm/programs/conventions.c";

#[test]
#[ignore = "needs LLVM 22 and qemu-arm"]
fn varargs_structs_by_value_and_thread_locals_are_right() {
    let folder = tempfile::tempdir().unwrap();
    let program = folder.path().join("program");
    let (program, load) = (program.to_str().unwrap(), format!("-fplugin={}", common::plugin()));
    for (cpu, mode) in [
        ("cortex-a9", "-marm"),
        ("cortex-a9", "-mthumb"),
        ("cortex-a15", "-marm"),
        ("cortex-a15", "-mthumb"),
    ] {
        let build = |flags: &[&str]| {
            let fixed = [mode, "-g", "-fPIC", "-static", "-fuse-ld=lld", "-o", program];
            let built = clang(cpu, CONVENTIONS, &[&fixed, flags].concat());
            assert_eq!(built.code, Some(0), "{}", built.stderr);
            (built.stderr, run("qemu-arm", &[program], "").ok())
        };
        let (stats, ours) =
            build(&[&load, "-mllvm", "-eqmir-stats", "-mllvm", "-verify-machineinstrs"]);
        assert_eq!(ours, build(&[]).1);
        assert!(!ours.contains("nan") && !ours.contains("inf"), "{ours}");
        for name in ["variadic", "by_value", "per_thread"] {
            assert!(stats.contains(&format!("{name}: improved")), "{cpu} {mode}: {stats}");
        }
    }
}

#[test]
#[ignore = "needs LLVM 22"]
fn the_text_route_warns_of_what_it_loses() {
    let module = clang("cortex-a9", CONVENTIONS, &["-fPIC", "-S", "-emit-llvm", "-o", "-"]).ok();
    let mir =
        run("llc-22", &["-relocation-model=pic", "-stop-after=arm-mve-vpt-opts"], module).ok();
    let warnings = common::eqmir(&["opt", "-"], mir).stderr;
    for (name, loss) in [
        ("variadic", "variable arguments"),
        ("by_value", "by value"),
        ("per_thread", "thread-local"),
    ] {
        let is_it = |line: &str| line.contains(&format!("`{name}`")) && line.contains(loss);
        assert!(warnings.lines().any(is_it), "{name}: {warnings}");
    }
}

/// With no rules and no weight on cycles we change nothing, so all that shows is LLVM's own passes.
#[test]
#[ignore = "needs LLVM 22"]
fn llvms_passes_run_only_where_ours_does_not() {
    let folder = tempfile::tempdir().unwrap();
    let rules = folder.path().join("idle.rules");
    std::fs::write(&rules, "(eqmir-rules 1 arm) (weight cycle 0)").unwrap();
    let (load, rules) =
        (format!("-load={}", common::plugin()), format!("-eqmir-rules={}", rules.display()));
    for (cpu, suite, off) in [
        ("cortex-a9", "mlx", "-expand-limit=0"),
        ("cortex-a15", "lanes", "-disable-a15-sd-optimization"),
    ] {
        let module =
            clang(cpu, &format!("benches/corpus/arm/{suite}.c"), &["-S", "-emit-llvm", "-o", "-"])
                .ok();
        let llc = |flags: &[&str]| run("llc-22", flags, &module).ok();
        assert_ne!(llc(&[]), llc(&[off]));
        assert_eq!(llc(&[&load, &rules, "-eqmir-no-default-rules"]), llc(&[off]));
        assert_eq!(llc(&[&load, "-eqmir-only=no_such_function"]), llc(&[]));
    }
}
