//! The pipeliner with LLVM's tools, and its code under qemu.

use eqmir::check::Checker;
use eqmir::pipeline::Request;
use itertools::Itertools;
use proptest::strategy::{Strategy, ValueTree};

use crate::common::{eqmir, path, plugin, run};
use crate::generate::recipes;
use crate::{EXPANDERS, M7, input, parse};

const TARGET: [&str; 3] = ["-O3", "-mtriple=thumbv7em-none-eabihf", "-mcpu=cortex-m7"];

fn llc(arguments: &[&str], text: &str) -> crate::common::Ran {
    run("llc-22", &[&TARGET, &["-verify-machineinstrs"][..], arguments].concat(), text)
}

fn ir(source: &str, flags: &[&str]) -> String {
    let (include, source) = (format!("-I{}", path("benches/corpus/arm")), path(source));
    let usual = [
        "--target=thumbv7em-none-eabihf",
        "-mcpu=cortex-m7",
        "-O2",
        "-fno-unroll-loops",
        "-ffp-contract=off",
        "-S",
        "-emit-llvm",
        "-o-",
    ];
    run("clang-22", &[&usual, flags, &[&include, &source]].concat(), "").ok()
}

/// One of the figures in the last line of a script from `benches/corpus`, which has succeeded.
fn figures(script: &str, arguments: &[&str], flags: &str) -> impl Fn(&str) -> f64 + use<> {
    let flags = format!("--flags=-load {} {flags}", plugin());
    let ran = run(&path(&format!("benches/corpus/{script}")), &[arguments, &[&flags]].concat(), "");
    assert!(ran.code == Some(0), "{}{}", ran.stdout, ran.stderr);
    move |name| {
        let mut words = ran.stdout.lines().last().unwrap().split(' ');
        words.find_map(|word| word.strip_prefix(name)?.strip_prefix('=')).unwrap().parse().unwrap()
    }
}

#[test]
#[ignore = "needs LLVM 22 and qemu"]
fn the_kernels_beat_llvm_and_are_right_with_each_expander() {
    let figure = figures("score-arm", &["loops"], "-eqmir-check");
    assert!(figure("cycles") <= 0.80 && figure("worst") <= 1.02 && figure("wrong") == 0.0);
    let control = path("tests/pipeline/files/control.c");
    for expander in EXPANDERS {
        for arguments in [&["loops"][..], &["loops", "--source", &control]] {
            let figure = figures("score-arm", arguments, &format!("-eqmir-expander={expander}"));
            assert!(figure("wrong") == 0.0 && figure("instructions") != 1.0);
        }
    }
}

#[test]
#[ignore = "needs LLVM 22 and qemu"]
fn ordinary_flags_gain_too_and_buffers_may_overlap() {
    let plain = path("benches/corpus/arm/plain.c");
    for arguments in
        [&["loops", "--cflags=-O3 -Drestrict="][..], &["loops", "--cflags=-O3", "--source", &plain]]
    {
        let figure = figures("score-arm", arguments, "-eqmir-check");
        assert!(figure("cycles") <= 0.92 && figure("worst") <= 1.02 && figure("bytes") <= 1.5);
        assert!(figure("second_cycles") < 1.0 && figure("wrong") == 0.0);
    }
}

#[test]
#[ignore = "needs LLVM 22 and qemu"]
fn cortex_m4_gains_by_the_timings_of_its_manual() {
    let plain = path("benches/corpus/arm/plain.c");
    let arguments = ["loops", "--cpu=cortex-m4", "--cflags=-O3", "--source", &plain];
    let figure = figures("score-arm", &arguments, "-eqmir-check");
    assert!(figure("cycles") <= 0.92 && figure("worst") <= 1.02 && figure("wrong") == 0.0);
}

#[test]
#[ignore = "needs LLVM 22 and qemu"]
fn loops_with_short_arms_gain_and_are_right_with_each_expander() {
    let source = path("tests/pipeline/files/arms.c");
    let arguments = ["loops", "--cflags=-O3 -Drestrict=", "--source", &source];
    let figure = figures("score-arm", &arguments, "-eqmir-check");
    assert!(figure("cycles") <= 0.92 && figure("worst") <= 1.02 && figure("wrong") == 0.0);
    for expander in EXPANDERS {
        let figure = figures("score-arm", &arguments, &format!("-eqmir-expander={expander}"));
        assert!(figure("wrong") == 0.0);
    }
}

#[test]
#[ignore = "needs LLVM 22 and qemu"]
fn low_overhead_loops_gain_and_give_the_same_bits() {
    let figure = figures("score-arm", &["loops", "--cpu=cortex-m55"], "-eqmir-check");
    assert!(figure("cycles") < 1.0 && figure("worst") <= 1.02 && figure("wrong") == 0.0);
}

#[test]
#[ignore = "needs LLVM 22"]
fn types_and_scopes_keep_accesses_apart_only_where_they_hold_across_iterations() {
    let (text, load) = (ir("tests/pipeline/files/aliases.c", &[]), format!("-load={}", plugin()));
    let said =
        llc(&[&load, "-eqmir-stats", "-eqmir-check", "-eqmir-expander=classic"], &text).stderr;
    assert!(!said.contains("error"), "{said}");
    for (function, is_apart) in
        [("by_type", true), ("by_scope", true), ("by_scope_of_one_iteration", false)]
    {
        let line =
            said.lines().find(|line| line.starts_with(&format!("eqmir: {function}, "))).unwrap();
        assert_eq!(!line.contains("stages 1") && !line.contains("overlap"), is_apart, "{said}");
    }
}

#[test]
#[ignore = "needs LLVM 22"]
fn declined_loops_get_llvms_pipeliner_and_other_levels_and_cpus_get_ours() {
    let (kernels, load) = (ir("benches/corpus/arm/loops.c", &[]), format!("-load={}", plugin()));
    let declined = llc(&[&load, "-eqmir-max-growth=0", "-eqmir-no-default-rules"], &kernels).ok();
    assert!(
        declined == llc(&[], &kernels).ok()
            && declined != llc(&["-enable-pipeliner=0"], &kernels).ok()
    );
    for cpu in ["cortex-m4", "cortex-m7", "cortex-m33"] {
        let (cpu, source) = (format!("-mcpu={cpu}"), path("benches/corpus/arm/plain.c"));
        let plugin = format!("-fplugin={}", plugin());
        let flags = [
            "--target=thumbv7em-none-eabihf",
            &cpu,
            "-O2",
            &plugin,
            "-Rpass=eqmir",
            "-S",
            "-o-",
            &source,
        ];
        let ran = run("clang-22", &flags, "");
        assert!(
            ran.stderr.contains("pipelined by") && ran.stdout.contains("smlad"),
            "{cpu}: {}",
            ran.stderr
        );
    }
}

#[test]
#[ignore = "needs LLVM 22, qemu and a download"]
fn cmsis_dsp_verifies_and_gives_the_same_bits() {
    let figure = figures("score-cmsis", &["--rolled", "--no-cycles"], "");
    assert!(
        figure("wrong") == 0.0
            && figure("pipelined") >= 150.0
            && figure("changed_and_ran") >= 140.0
    );
}

#[test]
#[ignore = "needs LLVM 22"]
fn the_plugin_pipelines_where_llvm_would_and_leaves_the_rest_to_it() {
    let (kernels, load) = (ir("benches/corpus/arm/loops.c", &[]), format!("-load={}", plugin()));
    let stats = |flags: &[&str], text: &str| {
        let ran = llc(&[&[&load, "-eqmir-stats"], flags].concat(), text);
        assert!(ran.code == Some(0) && !ran.stderr.contains("warning"), "{}", ran.stderr);
        ran.stderr
    };
    for expander in EXPANDERS {
        let said = stats(&[&format!("-eqmir-expander={expander}")], &kernels);
        assert_eq!(said.matches(&format!("pipelined by {expander}")).count(), 10, "{said}");
    }
    assert!(!stats(&["-enable-pipeliner=0"], &kernels).contains(", bb."));
    let with_debug_info = stats(&[], &ir("benches/corpus/arm/loops.c", &["-g"]));
    let summaries = |said: &str| said.lines().filter(|line| line.contains(", bb.")).join("\n");
    assert_eq!(summaries(&with_debug_info), summaries(&stats(&[], &kernels)));
    let said = stats(&[], &ir("tests/pipeline/files/control.c", &[]));
    assert!(
        said.lines()
            .any(|line| line.contains("excluded") && line.ends_with("it is not to be optimized")),
        "{said}"
    );
    assert_eq!(llc(&[&load, "-eqmir-only=nothing"], &kernels).ok(), llc(&[], &kernels).ok());
    // No later pass may take the pointers of one iteration for those of another.
    let mir = llc(&[&load, "-eqmir-expander=peel", "-stop-after=arm-mve-vpt-opts"], &kernels).ok();
    assert!(mir.contains(":: (store (s32))") && !mir.contains("%ir.scevgep"), "{mir}");
}

#[test]
#[ignore = "needs LLVM 22"]
fn llc_resumes_from_our_text_and_we_expand_its_schedules() {
    let kernels = ir("benches/corpus/arm/loops.c", &[]);
    let plain = llc(&["-stop-before=pipeliner"], &kernels).ok();
    let annotated =
        llc(&["-stop-after=pipeliner", "-pipeliner-annotate-for-testing"], &kernels).ok();
    for (text, expander) in [&plain, &annotated].into_iter().cartesian_product(EXPANDERS) {
        let ran = eqmir(&["pipeline", "-", "--stats", &format!("--expander={expander}")], text);
        assert!(ran.stderr.ends_with("loops: 10 seen, 10 pipelined\n"), "{}", ran.stderr);
        assert_eq!(ran.stderr.contains("interval as given"), text == &annotated);
        llc(&["-x=mir", "-start-after=pipeliner"], &ran.ok()).ok();
    }
}

/// This holds our semantics to a machine that we did not write, and our output to LLVM's verifier.
#[test]
#[ignore = "needs LLVM 22 and qemu"]
fn qemu_runs_generated_expansions_as_the_interpreter_runs_their_loops() {
    const BASE: u32 = 0x2000_0000;
    const SIZE: u32 = 0x8000;
    const MAX_COUNT: u32 = 7;
    let bytes: Vec<u8> =
        (0..SIZE).map(|index| (index.wrapping_mul(2_654_435_761) >> 24) as u8).collect();
    let (mut runner, mut text, mut expected, mut names) =
        (crate::random::runner(1), String::new(), Vec::new(), Vec::new());
    for (index, expander) in EXPANDERS.into_iter().cycle().take(60).enumerate() {
        names.push(format!("loop{index}"));
        let mut function = parse(
            &recipes(false).new_tree(&mut runner).unwrap().current().build(&names[index]).text,
        );
        for count in 1..=MAX_COUNT {
            let start = input(0, [BASE + SIZE / 2, BASE + SIZE / 2 + 8, count, BASE]).memory(
                "memory",
                BASE.into(),
                &bytes,
            );
            let memory = Checker::new(&M7).run(&function, &start).unwrap().memory(
                "memory",
                BASE.into(),
                SIZE as usize,
            );
            expected.push(memory.iter().fold(0_u32, |hash, byte| {
                hash.wrapping_mul(31).wrapping_add(byte.unwrap().into())
            }));
        }
        M7.pipeline_function(&mut function, &Request::new().expander(expander)).unwrap();
        text += &function.to_string();
    }
    let scratch = tempfile::tempdir().unwrap();
    let [code, program] =
        ["loops.o", "program"].map(|name| scratch.path().join(name).display().to_string());
    llc(&["-x=mir", "-start-after=pipeliner", "-filetype=obj", "-o", &code], &text).ok();
    let macros =
        format!("-DLOOPS={} -DBASE={BASE} -DSIZE={SIZE} -DMAX_COUNT={MAX_COUNT}", names.join(","));
    let (driver, usual) = (
        path("tests/pipeline/files/dump.c"),
        "--target=armv7a-linux-gnueabihf -O1 -static -fuse-ld=lld",
    );
    run(
        "clang-22",
        &usual
            .split(' ')
            .chain(macros.split(' '))
            .chain([&*driver, &code, "-o", &program])
            .collect_vec(),
        "",
    )
    .ok();
    let found = run("qemu-arm", &["-cpu", "max", &program], "").ok();
    assert_eq!(found.lines().map(|line| line.parse().unwrap()).collect::<Vec<u32>>(), expected);
}
