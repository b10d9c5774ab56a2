//! Loads that leave their block or their trip: where they do, where they must not, and that the code does the same.

use std::fs;

use proptest::collection::vec;
use proptest::prelude::*;

use crate::common::{eqmir, path, plugin, run};
use crate::opencl;

const FILE: &str = "tests/llvm/kernels/loads.cl";

/// What the plugin says of one kernel, with `--stats` and `--why-not`.
fn said(ir: &str, kernel: &str, pass: &str) -> String {
    let flags = [format!("-eqmir-only={kernel}"), format!("-eqmir-why-not={pass}")];
    let fixed = ["-O3", "-load", plugin(), "-eqmir-stats", "-verify-machineinstrs", "-o", "-"];
    // The pipeliner would take some of the loops first.
    let own = [&flags[0], &flags[1], "-eqmir-disable-rule=pipelining"];
    let ran = run("llc-22", &[&fixed[..], &own].concat(), ir);
    assert!(ran.code == Some(0) && !ran.stderr.contains("eqmir: function"), "{}", ran.stderr);
    ran.stderr
}

/// What `eqmir check` says of stock's final code and ours, which must agree.
fn checked(ir: &str, cpu: &str) -> String {
    let folder = tempfile::tempdir().unwrap();
    let files = [&[][..], &["-load", plugin()]].map(|flags| {
        let fixed = ["-O3", "-verify-machineinstrs", "-stop-after=branch-relaxation"];
        let ran = run("llc-22", &[&fixed, flags].concat(), ir);
        assert!(!ran.stderr.contains("eqmir: function"), "{}", ran.stderr);
        let file = folder.path().join(format!("{}.mir", flags.len()));
        fs::write(&file, ran.ok()).unwrap();
        file.display().to_string()
    });
    eqmir(&["check", "--mcpu", cpu, "--trials=6", "--probes=0", &files[0], &files[1]], "").ok()
}

#[test]
#[ignore = "needs LLVM 22"]
fn loads_move_where_that_is_safe() {
    let moving = [
        ("small_branches", "early-loads"),
        ("uniform_branches", "early-loads"),
        ("both_arms", "early-loads"),
        ("past_barrier", "early-loads"),
        ("after_store_elsewhere", "early-loads"),
        ("past_arithmetic_assembly", "early-loads"),
        ("uniform_loop", "loop-prefetch"),
        ("divergent_loop", "loop-prefetch"),
        ("stepped_pointer", "loop-prefetch"),
    ];
    for cpu in ["gfx942", "gfx950"] {
        let ir = opencl(FILE, cpu, &[]);
        for (kernel, pass) in moving {
            let said = said(&ir, kernel, pass);
            assert!(said.contains(&format!("{pass} x")), "{cpu}: {said}");
        }
    }
}

#[test]
#[ignore = "needs LLVM 22"]
fn loads_stay_and_why_not_says_why() {
    let staying = [
        ("after_published_store", "early-loads", "must stay after"),
        ("after_store", "early-loads", "must stay after"),
        ("after_other_assembly", "early-loads", "must stay after"),
        ("volatile_load", "early-loads", "volatile or atomic"),
        ("loaded_condition", "early-loads", "not known any sooner"),
        ("loop_with_store", "loop-prefetch", "may change what it reads"),
        ("loop_that_searches", "loop-prefetch", "saves much time"),
    ];
    let ir = opencl(FILE, "gfx942", &[]);
    for (kernel, pass, reason) in staying {
        let said = said(&ir, kernel, pass);
        assert!(!said.contains(&format!("{pass} x")) && said.contains(reason), "{said}");
    }
}

#[test]
#[ignore = "needs LLVM 22"]
fn the_final_code_agrees_and_its_executed_path_waits_less() {
    for (cpu, flags) in
        [("gfx942", &[][..]), ("gfx1100", &["-g"]), ("gfx1201", &["-mwavefrontsize64"])]
    {
        let report = checked(&opencl(FILE, cpu, flags), cpu);
        assert!(report.contains("32 agree, 0 differ, 0 not checked"), "{report}");
        let (_, line) = report.split_once("with waits: ").unwrap();
        let cycles: Vec<u64> = line.split(' ').filter_map(|word| word.parse().ok()).collect();
        assert!(cycles[1] < cycles[0], "{cpu}: {report}");
    }
}

/// One statement of a kernel that has `x`, and `i` for the trip of any loop around it.
fn statement() -> impl Strategy<Value = String> {
    let simple = (0..9, 1..4_u32, 0..3_u32).prop_map(|(kind, stride, row)| {
        let at = format!("LANE * {stride} + {row} * 1024 + i");
        match kind {
            0..3 => format!("x = mix(x + a[{at}]);"),
            3 => format!("x += b[a[{at}] & 1023];"),
            4 => format!("x ^= b[{at}] + (x & 8 ? a[{at}] : 3);"),
            5 => format!("apart[LANE + {row} * 256] = x;"),
            6 => "a[LANE + 8192] = x; x += a[LANE + 8192 + (n & 256)];".into(),
            7 => "shared[LANE] = x;".into(),
            _ => format!("x += b[{row} * n + LANE];"),
        }
    });
    simple.prop_recursive(2, 12, 4, |inner| {
        (0..6, vec(inner.clone(), 1..4), inner).prop_map(|(kind, body, other)| {
            let body = body.concat();
            match kind {
                0 => format!("if (LANE < (n & 255)) {{ {body} }}"),
                1 => format!("if (n & 4) {{ {body} }}"),
                2 => format!("if (LANE & 5) {{ {body} }} else {{ {other} }}"),
                3 => format!("if (n & 2) {{ {body} }} else {{ {other} }}"),
                4 => format!("ROLLED for (uint i = 0; i < (n & 3); i++) {{ {body} }}"),
                _ => format!("ROLLED for (uint i = LANE; i < (n & 255); i += 99) {{ {body} }}"),
            }
        })
    })
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 4, max_shrink_iters: 40, ..ProptestConfig::default() })]

    #[test]
    #[ignore = "needs LLVM 22"]
    fn random_kernels_agree(kernels in vec(vec((statement(), any::<bool>()), 2..7), 8), cpu in 0..5_usize) {
        let sample = fs::read_to_string(path(FILE)).unwrap();
        let mut source = sample[..sample.find("\nKERNEL").unwrap()].to_owned();
        for (number, statements) in kernels.iter().enumerate() {
            source += &format!("KERNEL k{number}(words restrict apart, words a, words restrict b, uint n) {{");
            source += "__local uint shared[256]; uint x = n, i = 0; shared[LANE] = 0;\n";
            for (statement, has_barrier) in statements {
                source += statement;
                source += if *has_barrier { "BARRIER; x += shared[LANE ^ 1]; BARRIER;\n" } else { "\n" };
            }
            source += "apart[LANE + 1024] = x; }\n";
        }
        let cpu = crate::CPUS[cpu];
        let flags = ["-xcl", "--target=amdgcn-amd-amdhsa", "-nogpulib", "-O3", "-S", "-emit-llvm", "-o-", "-"];
        let ir = run("clang-22", &[&flags[..], &[&format!("-mcpu={cpu}")]].concat(), &source).ok();
        // Clang also makes a function of each kernel.
        let report = checked(&ir, cpu);
        prop_assert!(report.contains("16 agree"), "{report}");
    }
}
