//! How time and memory grow from 10,000 to 100,000 instructions in one function. Linux only.

use std::process::Command;
use std::time::Instant;

use eqmir::mir::Module;
use eqmir::{Optimizer, Outcome};

const SHAPES: [&str; 5] = ["chain", "blocks", "constant", "branches", "loads"];

fn function(shape: &str, size: usize) -> String {
    if shape == "loads" {
        return kernel_of_loads(size);
    }
    let mut text = "name: f\nbody: |\n  bb.0:\n    %0:vgpr_32 = COPY $vgpr0\n    %k:sreg_32 = S_MOV_B32 12345\n".to_owned();
    let steps = if shape == "branches" { size / 5 } else { size };
    for n in 0..steps {
        let (op, other) = (
            ["XOR_B32", "MIN_U32", "MUL_LO_U32"][n % 3],
            if shape == "constant" { "%k" } else { "%0" },
        );
        let value = format!("V_{op}_e64 %{n}, {other}, implicit $exec");
        text.extend((shape == "blocks" && n % 2 == 0).then(|| format!("  bb.{}:\n", n + 1)));
        text += &match shape {
            "branches" => in_branch(n, &value),
            _ => format!("    %{}:vgpr_32 = {value}\n", n + 1),
        };
    }
    text + &format!("    S_ENDPGM 0, implicit %{steps}\n")
}

/// One block in which each load is used at once, and some sums are stored.
fn kernel_of_loads(size: usize) -> String {
    let mut text =
        "--- |\n  define amdgpu_kernel void @f() { ret void }\n...\n---\nname: f\nbody: |\n  bb.0:
    %0:vgpr_32 = COPY $vgpr0\n    %base:sreg_64_xexec_xnull = COPY $sgpr0_sgpr1\n"
            .to_owned();
    for n in 0..size / 2 {
        let (next, rest) = (n + 1, format!("{}, 0, implicit $exec", n % 1000 * 4));
        text += &format!(
            "    %x{n}:vgpr_32 = GLOBAL_LOAD_DWORD_SADDR %base, %0, {rest} :: (load (s32), addrspace 1)
    %{next}:vgpr_32 = V_MUL_LO_U32_e64 %{n}, %x{n}, implicit $exec\n"
        );
        if n % 64 == 63 {
            text += &format!(
                "    GLOBAL_STORE_DWORD_SADDR %0, %{next}, %base, {rest} :: (store (s32), addrspace 1)\n"
            );
        }
    }
    text + &format!("    S_ENDPGM 0, implicit %{}\n...\n", size / 2)
}

/// Five instructions, after which register `n + 1` has the value in some lanes and register `n` in the rest.
fn in_branch(n: usize, value: &str) -> String {
    let (head, arm, join, next) = (2 * n, 2 * n + 1, 2 * n + 2, n + 1);
    let lanes = "implicit-def dead $exec, implicit-def dead $scc, implicit $exec";
    format!(
        "    %if{n}:sreg_32 = V_CMP_LT_U32_e64 %{n}, %0, implicit $exec
    %saved{n}:sreg_32 = SI_IF %if{n}, %bb.{join}, {lanes}
  bb.{arm}:
    %arm{n}:vgpr_32 = {value}
  bb.{join}:
    %{next}:vgpr_32 = PHI %{n}, %bb.{head}, %arm{n}, %bb.{arm}
    SI_END_CF %saved{n}, {lanes}\n"
    )
}

/// Prints the seconds that one function takes, with scheduling if it has loads, and the peak memory of this process in MB.
fn measure(shape: &str, size: usize) {
    let mut module = Module::parse("generated.mir", &function(shape, size)).unwrap();
    let optimizer = Optimizer::builder().cpu("gfx1100").build().unwrap();
    optimizer
        .optimize_module(&mut Module::parse("warm.mir", &function(shape, 10)).unwrap())
        .unwrap();
    let start = Instant::now();
    assert_eq!(optimizer.optimize_module(&mut module).unwrap().fallbacks(), 0);
    if shape == "loads" {
        let report = optimizer.reorder_function(&mut module.functions_mut()[0]).unwrap();
        assert_eq!(*report.outcome(), Outcome::Improved);
    }
    let status = std::fs::read_to_string("/proc/self/status").unwrap();
    let peak =
        status.split("VmHWM:").nth(1).and_then(|rest| rest.split_whitespace().next()).unwrap();
    println!("{} {}", start.elapsed().as_secs_f64(), peak.parse::<f64>().unwrap() / 1024.0);
}

fn main() {
    if let [_, flag, shape, size] = &std::env::args().collect::<Vec<_>>()[..]
        && flag == "--measure"
    {
        return measure(shape, size.parse().unwrap());
    }
    for shape in SHAPES {
        let [small, large] = ["10000", "100000"].map(|size| {
            let runs = (0..3).map(|_| {
                let output = Command::new(std::env::current_exe().unwrap())
                    .args(["--measure", shape, size])
                    .output()
                    .unwrap();
                assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
                String::from_utf8_lossy(&output.stdout)
                    .split_whitespace()
                    .map(|word| word.parse().unwrap())
                    .collect::<Vec<f64>>()
            });
            runs.min_by(|a, b| a[0].total_cmp(&b[0])).unwrap()
        });
        let (time, memory) = (large[0] / small[0], large[1] / small[1]);
        println!(
            "{shape:8} time x{time:.1} ({:.2} s)  memory x{memory:.1} ({:.0} MB)",
            large[0], large[1]
        );
    }
}
