//! What the plugin says where it cannot act.

use crate::{Project, assert_has};

#[test]
#[ignore = "needs LLVM 22"]
fn the_reason_is_given_in_statistics_and_as_a_missed_remark() {
    let project = Project::new();
    for (command, reason) in [
        ("$CL -flto shade.cl", "only emits bitcode"),
        ("$CL -O0 shade.cl", "-O0"),
        ("$CL -mcpu=gfx1250 shade.cl", "gfx1250"),
        ("clang-22 --target=x86_64 -O2 scale.c", "no rules for x86_64"),
    ] {
        for (flag, mark) in
            [("-mllvm -eqmir-stats", "eqmir: "), ("-Rpass-missed=eqmir", "remark: ")]
        {
            let said = project.run(&format!("{command} -c -fplugin=$LIB {flag} 2>&1")).ok();
            let tells = |line: &&str| line.contains(mark) && line.contains("left to LLVM");
            assert_has(said.lines().find(tells).unwrap_or(&said), reason);
        }
    }
}

#[test]
#[ignore = "needs LLVM 22"]
fn a_flag_that_would_mend_it_is_named_once() {
    let project = Project::new();
    for (command, flag) in [
        ("$CL -Werror -fplugin=$LIB -flto -c shade.cl", "-Wl,-mllvm,-load="),
        ("$HIP -fplugin=$LIB -fgpu-rdc -c centre.hip", "-Xoffload-linker -mllvm=-load="),
        ("$OMP -fplugin=$LIB -c offload.c", "-Xoffload-linker -mllvm=-load="),
        (
            "llc-22 -load $LIB -enable-new-pm -stop-after=amdgpu-isel quantized.ll",
            "drop -enable-new-pm",
        ),
    ] {
        let said = project.run(&format!("{command} 2>&1")).ok();
        assert_eq!(said.matches(flag).count(), 1, "{command}: {said}");
    }
}

#[test]
#[ignore = "needs LLVM 22"]
fn remarks_point_into_the_loop() {
    let project = Project::new();
    let remarks =
        |command| project.run(&format!("{command} -c -fplugin=$LIB -Rpass=eqmir 2>&1")).ok();
    assert_has(&remarks("$M7 scale.c"), "scale.c:2:");
    // The loop's lines, or those of a function that it calls.
    let said = remarks("$CL quantized.cl");
    let line = said.split(':').nth(1).unwrap().parse().unwrap();
    assert!(matches!(line, 7..=9 | 22..=26), "{said}");
}
