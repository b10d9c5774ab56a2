use std::fs;

use itertools::Itertools;

use crate::common::{Ran, files, path, plugin, run};
use crate::{CPUS, instructions, opencl};

fn llc(flags: &[&str], ir: &str) -> Ran {
    run("llc-22", &[&["-load", plugin(), "-verify-machineinstrs"], flags].concat(), ir)
}

fn clang(flags: &[&str]) -> Ran {
    run(
        "clang-22",
        &[&[&*format!("-fplugin={}", plugin()), "-nogpulib", "-O3", "-S", "-o-"], flags].concat(),
        "",
    )
}

#[test]
#[ignore = "needs LLVM 22"]
fn eqmir_takes_the_place_of_the_stock_pass() {
    let ir = opencl("examples/shade.cl", "gfx1100", &[]);
    let passes = llc(&["-debug-pass=Structure"], &ir).stderr;
    assert!(passes.contains("eqmir e-graph optimizer") && !passes.contains("SI Fold Operands"));
    assert!(llc(&["-eqmir-stats"], &ir).stderr.contains("eqmir: shade: improved"));
}

#[test]
#[ignore = "needs LLVM 22"]
fn llc_starts_and_stops_at_a_replaced_pass_as_in_stock() {
    let gpu = opencl("examples/shade.cl", "gfx1100", &[]);
    let arm = "target triple = \"thumbv7em-none-eabihf\"\ndefine i32 @f() { ret i32 7 }";
    for (ir, cpu, pass, [theirs, ours]) in [
        (&*gpu, "gfx1100", "si-fold-operands", ["-si-fold-operands", "-eqmir"]),
        (&*gpu, "gfx1100", "si-fold-operands,1", ["-si-fold-operands", "-eqmir"]),
        (arm, "cortex-m7", "pipeliner", ["-pipeliner", "-eqmir-pipeliner"]),
    ] {
        let cpu = format!("-mcpu={cpu}");
        for side in ["before", "after"] {
            let (stop, start) = (format!("-stop-{side}={pass}"), format!("-start-{side}={pass}"));
            let mir = llc(&["-O3", &cpu, &stop], ir).ok();
            for (flags, input) in [(&[&*stop][..], ir), (&[&start, "-x=mir"], &mir)] {
                let flags = [&["-O3", &cpu, "-debug-pass=Arguments"], flags].concat();
                let transforms = |ran: Ran, replaced: &str| {
                    assert_eq!(ran.code, Some(0), "{flags:?}: {}", ran.stderr);
                    let landmarks = [
                        replaced,
                        "-finalize-isel",
                        "-gcn-dpp-combine",
                        "-si-shrink-instructions",
                        "-arm-mve-vpt-opts",
                        "-greedy",
                    ];
                    let passes = ran.stderr.split_whitespace();
                    passes
                        .filter_map(|pass| landmarks.iter().position(|each| *each == pass))
                        .collect_vec()
                };
                let stock = transforms(run("llc-22", &flags, input), theirs);
                assert!(!stock.is_empty());
                assert_eq!(transforms(llc(&flags, input), ours), stock, "{flags:?}");
            }
        }
    }
}

#[test]
#[ignore = "needs LLVM 22"]
fn what_is_not_ours_gets_stock_code() {
    let ir = opencl("benches/filters.cl", "gfx1100", &[]);
    let stock = |flags: &[&str], ir: &str| run("llc-22", flags, ir).ok();
    assert_ne!(llc(&[], &ir).ok(), stock(&[], &ir));
    for flag in ["-eqmir-disable", "-eqmir-only=nothing"] {
        assert_eq!(llc(&[flag], &ir).ok(), stock(&[], &ir), "{flag}");
    }
    assert_eq!(llc(&["-O0"], &ir).ok(), stock(&["-O0"], &ir));
    let optnone = opencl("examples/shade.cl", "gfx1100", &["-O0"]);
    let older = opencl("benches/filters.cl", "gfx803", &[]);
    for ir in [&*optnone, &older, "target triple = \"x86_64\"\ndefine i32 @f() { ret i32 7 }"] {
        assert_eq!(llc(&[], ir).ok(), stock(&[], ir));
    }
    let only = llc(&["-eqmir-only=tone", "-eqmir-stats"], &ir).stderr;
    assert!(only.contains("tone") && !only.contains("blur"));
    let skipped = llc(&["-eqmir-skip=tone", "-eqmir-stats"], &ir).stderr;
    assert!(skipped.contains("eqmir: blur") && !skipped.contains("eqmir: tone"));
}

#[test]
#[ignore = "needs LLVM 22"]
fn calls_inline_asm_and_globalisel_verify_and_check() {
    for cpu in CPUS {
        let ir = opencl("tests/llvm/kernels/features.cl", cpu, &[]);
        for selector in ["-global-isel=0", "-global-isel=1"] {
            let ran = llc(&[selector, "-eqmir-stats", "-eqmir-check"], &ir);
            assert!(
                ran.stderr.contains("features: improved") && !ran.stderr.contains("warning"),
                "{cpu} {selector}: {}",
                ran.stderr
            );
            ran.ok();
        }
    }
}

#[test]
#[ignore = "needs LLVM 22"]
fn short_divergent_branches_leave_no_blocks_behind() {
    let mut weight = tempfile::NamedTempFile::new().unwrap();
    std::io::Write::write_all(&mut weight, b"(eqmir-rules 1 amdgpu) (weight branch 350)").unwrap();
    let rules = format!("-eqmir-rules={}", weight.path().display());
    for (cpu, debug) in CPUS.into_iter().cartesian_product(["-g0", "-g"]) {
        let ir = opencl("tests/llvm/kernels/branches.cl", cpu, &[debug]);
        assert!(run("llc-22", &[], &ir).ok().contains("saveexec"), "{cpu}");
        for flag in ["-eqmir-check", "-eqmir-twice"] {
            let ran = llc(&[flag, &rules], &ir);
            assert_eq!(ran.stderr, "");
            let assembly = ran.ok();
            assert!(!assembly.contains("saveexec") && !assembly.contains("%bb.1"), "{assembly}");
        }
    }
}

#[test]
#[ignore = "needs LLVM 22"]
fn debug_information_changes_nothing_that_eqmir_does() {
    for (file, cpu) in [
        ("benches/filters.cl", "gfx900"),
        ("tests/llvm/kernels/features.cl", "gfx1100"),
        ("tests/llvm/kernels/branches.cl", "gfx942"),
    ] {
        let with = opencl(file, cpu, &["-g"]);
        let without = run("opt-22", &["-S", "-strip-debug"], &with).ok();
        let [with, without] =
            [with, without].map(|ir| llc(&["-eqmir-stats", "-stop-after=gcn-dpp-combine"], &ir));
        assert_eq!(with.stderr, without.stderr);
        let code = |mir: &str| -> Vec<String> {
            let lines = mir.lines().filter(|line| {
                line.starts_with("    %")
                    && line.contains(":")
                    && line.contains(" = ")
                    && !line.contains('!')
                    || line.contains(", debug-location") && line.starts_with("    %")
            });
            lines
                .filter_map(|line| {
                    Some(line.split(" :: ").next()?.split(", debug-location").next()?.to_owned())
                })
                .filter(|line| line.contains(" V_") || line.contains(" = S_A"))
                .collect()
        };
        let (with, without) = (with.ok(), without.ok());
        assert!(with.contains("DBG_VALUE") && code(&with).len() > 20, "{file}");
        assert_eq!(code(&with), code(&without));
    }
}

#[test]
#[ignore = "needs LLVM 22"]
fn clang_compiles_opencl_and_hip_with_remarks() {
    let opencl = clang(&[
        "--target=amdgcn-amd-amdhsa",
        "-mcpu=gfx900",
        "-Rpass=eqmir",
        &path("examples/shade.cl"),
    ]);
    assert!(opencl.stderr.contains("remark: shade: improved"), "{}", opencl.stderr);
    assert!(opencl.ok().contains("v_mad_i64_i32"));
    let source = path("tests/llvm/kernels/saxpy.hip");
    let hip = clang(&[
        "-xhip",
        "--offload-arch=gfx942",
        "--cuda-device-only",
        "-nogpuinc",
        "-mllvm",
        "-eqmir-stats",
        &source,
    ]);
    assert!(hip.stderr.contains("improved"), "{}", hip.stderr);
    assert!(hip.ok().contains("v_mad_i64_i32"));
}

#[test]
#[ignore = "needs LLVM 22"]
fn rule_files_load_and_bad_ones_are_compile_errors() {
    let folder = tempfile::tempdir().unwrap();
    let (file, ir) = (folder.path().join("mine.rules"), opencl("examples/shade.cl", "gfx900", &[]));
    let flag = format!("-eqmir-rules={}", file.display());
    fs::write(&file, "(eqmir-rules 1 amdgpu) (rule wrong (V_LSHLREV_B32_e64 ?n ?x) => ?x)")
        .unwrap();
    let ran = llc(&[&flag], &ir);
    let mentions = ran.stderr.matches("rule `wrong` is false").count();
    assert_eq!((ran.code, mentions), (Some(1), 1), "{ran:#?}");
    // The flag excuses this one from its test, but not from the check.
    let rule = "(rule loose (V_FMA_F32_e64 ?x ?y ?z :flags contract) => ?x)";
    fs::write(&file, format!("(eqmir-rules 1 amdgpu) {rule}")).unwrap();
    let loose = ir.replace("call float", "call contract float");
    assert!(llc(&[&flag, "-eqmir-stats"], &loose).stderr.contains("loose x"));
    assert_eq!(llc(&[&flag, "-eqmir-check"], &loose).code, Some(1));
    fs::write(&file, "(eqmir-rules 1 amdgpu)\n(rule typo (V_NOT_B23_e32 ?x) => ?x)").unwrap();
    for ran in [
        llc(&[&flag], &ir),
        clang(&[
            "--target=amdgcn-amd-amdhsa",
            "-mcpu=gfx900",
            "-mllvm",
            &flag,
            &path("examples/shade.cl"),
        ]),
    ] {
        assert_eq!(ran.code, Some(1));
        assert!(
            ran.stderr.contains("mine.rules:2:13") && ran.stderr.contains("V_NOT_B32_e32"),
            "{}",
            ran.stderr
        );
    }
}

#[test]
#[ignore = "needs LLVM 22 and llvm-14"]
fn another_llvm_is_told_what_is_wrong() {
    let ran = run("llc-14", &["-load", plugin()], "");
    assert_eq!(ran.code, Some(1));
    assert!(ran.stderr.contains("this plugin was built for LLVM 22"), "{}", ran.stderr);
}

/// These use graphics calling conventions. Each header names a CPU and a count.
#[test]
#[ignore = "needs LLVM 22"]
fn reported_misses_meet_their_counts() {
    for file in files("tests/llvm/kernels", "ll") {
        let ir = fs::read_to_string(&file).unwrap();
        let cpu = format!("-mcpu={}", ir[2..].split('.').next().unwrap());
        let most: usize =
            ir.lines().find_map(|line| line.strip_prefix("; at most: ")).unwrap().parse().unwrap();
        let assembly = llc(&["-O3", "-mtriple=amdgcn", &cpu], &ir).ok();
        assert!(
            instructions(&assembly).len() <= most,
            "{}: {:#?}",
            file.display(),
            instructions(&assembly)
        );
    }
}
