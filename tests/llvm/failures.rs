//! Whatever goes wrong in the plugin, the compiler still gives right code.

use crate::common::{plugin, run};
use crate::opencl;

fn llc(cpu: &str, flags: &[&str], ir: &str) -> crate::common::Ran {
    run("llc-22", &[&["-O3", "-verify-machineinstrs", &format!("-mcpu={cpu}")], flags].concat(), ir)
}

#[test]
#[ignore = "needs LLVM 22"]
fn after_a_failed_check_or_a_panic_the_code_is_llvms() {
    for cpu in ["gfx942", "gfx1201"] {
        let ir = opencl("benches/filters.cl", cpu, &[]);
        let stock = llc(cpu, &[], &ir).ok();
        for (failing, said) in [
            ("flatten", "failed our checks"),
            ("dpp-shielding", "failed our checks"),
            ("ssa-panic", "internal error"),
        ] {
            let ran = llc(cpu, &["-load", plugin(), &format!("-eqmir-fail={failing}")], &ir);
            assert!(ran.stderr.contains(said), "{failing}: {}", ran.stderr);
            assert!(ran.ok() == stock, "{failing} on {cpu}");
        }
    }
}

#[test]
#[ignore = "needs LLVM 22"]
fn on_arm_llvms_passes_run_in_the_place_of_one_that_fails() {
    let chain = "define float @f(float %a, float %b, float %c, float %d) {
  %p = fmul float %a, %b
  %s = fadd float %p, %c
  %q = fmul float %s, %d
  %t = fadd float %q, %s
  %u = fadd float %t, %a
  ret float %u
}";
    let target = "-mtriple=armv7a-linux-gnueabihf";
    for cpu in ["cortex-a9", "cortex-a15"] {
        let stock = llc(cpu, &[target], chain).ok();
        for failing in ["-eqmir-fail=rewriting", "-eqmir-fail=ssa-panic"] {
            let ran = llc(cpu, &[target, "-load", plugin(), failing], chain);
            assert!(ran.stderr.contains("warning"), "{}", ran.stderr);
            assert_eq!(ran.ok(), stock);
        }
    }
}

/// A kernel that keeps 200 values live in one long block, and so comes to every later stage.
fn crowded_kernel() -> String {
    let mut body = String::new();
    for each in 0..200 {
        body += &format!("  %v{each} = load volatile i32, ptr addrspace(1) %q\n");
    }
    for each in 0..200 {
        body += &format!("  store volatile i32 %v{each}, ptr addrspace(1) %q\n");
    }
    format!(
        "target triple = \"amdgcn-amd-amdhsa\"
define amdgpu_kernel void @f(ptr addrspace(1) %p) \"amdgpu-flat-work-group-size\"=\"1,64\" {{
  %lane = call i32 @llvm.amdgcn.workitem.id.x()
  %q = getelementptr i32, ptr addrspace(1) %p, i32 %lane
{body}  ret void
}}"
    )
}

#[test]
#[ignore = "needs LLVM 22"]
fn a_panic_after_scheduling_or_allocation_leaves_the_function_as_it_is() {
    let ir = crowded_kernel();
    for (stage, passes) in [("scheduled", "scheduling"), ("assigned", "operand-banks")] {
        let disabled = format!("-eqmir-disable-rule=register-fitting,{passes}");
        let without = llc("gfx1100", &["-load", plugin(), &disabled], &ir).ok();
        let ran = llc("gfx1100", &["-load", plugin(), &format!("-eqmir-fail={stage}-panic")], &ir);
        assert!(ran.stderr.contains("internal error"), "{stage}: {}", ran.stderr);
        assert!(ran.ok() == without, "{stage}");
    }
}
