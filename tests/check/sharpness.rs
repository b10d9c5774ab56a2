//! `eqmir check` chooses inputs that bring a fault to a store, and says how well it did.

use eqmir::Optimizer;
use eqmir::check::{Checker, Comparison, Summary, Verdict};
use eqmir::mir::Module;
use itertools::Itertools;

use crate::common::{path, run};

const SELECTED: &str = "-stop-before=si-fold-operands";
const FINAL: &str = "-stop-after=branch-relaxation";

fn compiled(cpu: &str, stop: &str, define: &str) -> Module {
    let source = path("tests/check/sharpness.cl");
    let flags =
        format!("--target=amdgcn-amd-amdhsa -mcpu={cpu} -nogpulib -O3 {define} -S -emit-llvm -o -");
    let ir = run("clang-22", &flags.split(' ').chain([source.as_str()]).collect_vec(), "").ok();
    let kernels =
        ir.lines().filter(|line| line.starts_with("define") && line.contains("amdgpu_kernel"));
    let names = kernels.filter_map(|line| line.split(['@', '(']).nth(1)).join(",");
    let public = format!("-internalize-public-api-list={names}");
    let ir = run("opt-22", &["-S", "-passes=internalize,globaldce", &public], &ir).ok();
    Module::parse("sharpness.mir", &run("llc-22", &["-O3", stop, "-o", "-"], ir).ok()).unwrap()
}

fn assert_every_fault_is_seen(stop: &str) {
    let optimizer = Optimizer::builder().build().unwrap();
    for cpu in ["gfx942", "gfx1201"] {
        let right = compiled(cpu, stop, "-DRIGHT");
        let wrong = compiled(cpu, stop, "-DWRONG");
        let same = Checker::new(&optimizer).trials(2).compare_modules(&right, &right).unwrap();
        assert!(same.len() == 9 && same.iter().all(Comparison::agrees), "{}", Summary(&same));
        for seed in 0..10 {
            let checker = Checker::new(&optimizer).seed(seed);
            for comparison in checker.compare_modules(&right, &wrong).unwrap() {
                let is_seen = matches!(comparison.verdict(), Verdict::Differ(_));
                assert!(is_seen, "on {cpu} with seed {seed}, {comparison}");
            }
        }
    }
}

#[test]
#[ignore = "needs LLVM 22"]
fn faults_in_final_code_are_seen_on_every_seed() {
    assert_every_fault_is_seen(FINAL);
}

#[test]
#[ignore = "needs LLVM 22"]
fn faults_in_ssa_form_are_seen_on_every_seed() {
    assert_every_fault_is_seen(SELECTED);
}

#[test]
fn a_result_that_is_reached_but_masked_does_not_matter() {
    let selected = "name: f\nbody: |\n  bb.0:
    %0:vgpr_32 = COPY $vgpr0
    %1:vgpr_32 = V_NOT_B32_e32 %0, implicit $exec
    %2:vgpr_32 = V_AND_B32_e32 MASK, %1, implicit $exec
    S_ENDPGM 0, implicit %2\n";
    let allocated = "name: f\nisSSA: false\nbody: |\n  bb.0:\n    liveins: $vgpr0
    $vgpr1 = V_MOV_B32_e32 $vgpr0, implicit $exec
    $vgpr1 = V_NOT_B32_e32 $vgpr1, implicit $exec
    $vgpr1 = V_AND_B32_e32 MASK, $vgpr1, implicit $exec
    SI_RETURN_TO_EPILOG implicit $vgpr1\n";
    let optimizer = Optimizer::builder().cpu("gfx900").build().unwrap();
    for text in [selected, allocated] {
        for (mask, mattered, share) in [("255", 3, "100.0%"), ("0", 1, "33.3%")] {
            let module = Module::parse("f.mir", &text.replace("MASK", mask)).unwrap();
            let found =
                Checker::new(&optimizer).probes(9).compare_modules(&module, &module).unwrap();
            assert_eq!(found[0].mattered(), (mattered, 3));
            let summary = Summary(&found).to_string();
            assert!(summary.contains("100.0% of the code reached"), "{summary}");
            assert!(summary.contains(&format!("seen to matter: {share} of 3")), "{summary}");
        }
    }
}
