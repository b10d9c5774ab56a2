use crate::common::{eqmir, files, path, run};
use crate::{CPUS, instructions, opencl};

#[test]
#[ignore = "needs LLVM 22"]
fn the_tables_are_current() {
    run(&path("plugin/tablegen/generate"), &["--check"], "").ok();
    let config =
        format!("LLVM_CONFIG={}", run(&path("scripts/install-llvm-23"), &[], "").ok().trim());
    run("env", &[&config, &path("plugin/tablegen/generate"), "--check"], "").ok();
}

#[test]
#[ignore = "needs LLVM 22"]
fn llc_resumes_from_our_output_and_makes_shorter_code() {
    for (cpu, debug) in CPUS.into_iter().zip(["-g0", "-g"].into_iter().cycle()) {
        let ir = opencl("benches/filters.cl", cpu, &[debug]);
        let mir = run("llc-22", &["-O3", "-stop-before=si-fold-operands"], &ir).ok();
        let ours = eqmir(&["opt", "-"], mir);
        assert_eq!(ours.stderr, "");
        let resume = [
            "-O3",
            "-x=mir",
            "-start-before=si-fold-operands",
            "-opt-disable=si-fold-operands",
            "-verify-machineinstrs",
        ];
        let (ours, stock) =
            (run("llc-22", &resume, ours.ok()).ok(), run("llc-22", &["-O3"], ir).ok());
        assert!(instructions(&ours).len() < instructions(&stock).len(), "{cpu}");
    }
}

#[test]
#[ignore = "needs LLVM 22"]
fn llvm_verifies_every_snapshot() {
    // One file holds an opcode that no LLVM has.
    let snapshots = files("tests/opt/engine", "snap");
    for file in snapshots.iter().filter(|file| !file.ends_with("verbatim.out.snap")) {
        let snapshot = std::fs::read_to_string(file).unwrap();
        let (_header, text) = snapshot.split_once("\n---\n").unwrap();
        let cpu = format!("-mcpu={}", text[2..].split('.').next().unwrap());
        // The debug instructions there are cut short, for want of metadata.
        let code: String =
            text.split_inclusive('\n').filter(|line| !line.contains("DBG_VALUE")).collect();
        let ran = run(
            "llc-22",
            &["-mtriple=amdgcn", &cpu, "-x=mir", "-run-pass=none", "-verify-machineinstrs"],
            code,
        );
        assert_eq!(ran.code, Some(0), "{}: {}", file.display(), ran.stderr);
    }
}

#[test]
#[ignore = "needs LLVM 22"]
fn llvm_verifies_the_output_of_every_example() {
    let optimizer = eqmir::Optimizer::builder().build().unwrap();
    for example in eqmir::check::RuleChecker::new(&optimizer).examples().unwrap() {
        let module = example.output().unwrap();
        let attribute = |key| module.functions()[0].attribute(key).unwrap();
        let cpu = attribute("target-cpu");
        let triple = if cpu.starts_with("gfx") { "amdgcn" } else { "thumbv7em" };
        let features = attribute("target-features");
        let flags = format!(
            "-mtriple={triple} -mcpu={cpu} -mattr={features} -x=mir -run-pass=none -verify-machineinstrs"
        );
        let ran = run("llc-22", &flags.split(' ').collect::<Vec<_>>(), module.to_string());
        assert_eq!(ran.code, Some(0), "{}: {}", example.rule(), ran.stderr);
    }
}
