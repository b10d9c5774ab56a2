//! The scheduler for GPUs, on functions as LLVM's scheduler leaves them.

use eqmir::check::Checker;
use eqmir::mir::{MachineFunction, Module};
use eqmir::{Optimizer, Outcome};
use proptest::prelude::*;

const CPUS: [&str; 4] = ["gfx900", "gfx942", "gfx1100", "gfx1201"];
const PLAIN: &str = "load (s32), addrspace 1";

fn kernel(lines: &[String], attributes: &str) -> MachineFunction {
    let text = format!(
        "--- |
  define amdgpu_kernel void @f() {attributes} {{ ret void }}
  !0 = !{{!\"root\"}}
  !1 = !{{!\"int\", !0, i64 0}}
  !2 = !{{!\"float\", !0, i64 0}}
  !3 = !{{!1, !1, i64 0}}
  !4 = !{{!2, !2, i64 0}}
...
---
name: f
body: |
  bb.0:
    liveins: $vgpr0, $sgpr0_sgpr1
    %0:vgpr_32 = COPY $vgpr0
    %1:sreg_64_xexec_xnull = COPY $sgpr0_sgpr1
    {}
    S_ENDPGM 0
...
",
        lines.join("\n    ")
    );
    Module::parse("f.mir", &text).unwrap().functions()[0].clone()
}

fn load(to: usize, offset: usize, access: &str) -> String {
    format!(
        "%{to}:vgpr_32 = GLOBAL_LOAD_DWORD_SADDR %1, %0, {offset}, 0, implicit $exec :: ({access})"
    )
}

fn store(from: impl std::fmt::Display, offset: usize) -> String {
    let access = "store (s32), addrspace 1";
    format!("GLOBAL_STORE_DWORD_SADDR %0, %{from}, %1, {offset}, 0, implicit $exec :: ({access})")
}

/// Loads that are each used at once, with `between` after each use. That may store `%SUM`.
fn chain(count: usize, access: &str, between: &str) -> Vec<String> {
    let mut lines = Vec::new();
    let mut sum = 0;
    for index in 0..count {
        let loaded = 10 + 2 * index;
        lines.push(load(loaded, 4 * index, access));
        lines.push(format!(
            "%{}:vgpr_32 = V_XOR_B32_e64 %{sum}, %{loaded}, implicit $exec",
            loaded + 1
        ));
        sum = loaded + 1;
        lines.push(between.replace("SUM", &sum.to_string()));
    }
    lines.push(store(sum, 0));
    lines
}

/// How many loads come before the first line with this word, after scheduling.
fn loads_before(word: &str, cpu: &str, lines: &[String], attributes: &str) -> usize {
    let mut function = kernel(lines, attributes);
    let optimizer = Optimizer::builder().cpu(cpu).build().unwrap();
    assert!(optimizer.reorder_function(&mut function).unwrap().warnings().is_empty());
    let text = function.to_string();
    text[..text.find(word).expect(&text)].matches("GLOBAL_LOAD").count()
}

#[test]
fn independent_loads_share_one_wait() {
    for cpu in CPUS {
        assert_eq!(loads_before("V_XOR", cpu, &chain(8, PLAIN, ""), ""), 8, "{cpu}");
    }
}

#[test]
fn loads_in_flight_keep_within_the_registers_of_the_waves_asked_for() {
    let count =
        loads_before("V_XOR", "gfx900", &chain(60, PLAIN, ""), r#""amdgpu-waves-per-eu"="10,10""#);
    assert!((12..24).contains(&count), "{count}");
}

#[test]
fn loads_in_flight_keep_within_the_registers_asked_for() {
    for (cpu, most) in [("gfx900", 14), ("gfx942", 20), ("gfx1100", 30)] {
        let attribute = format!(r#""amdgpu-num-vgpr"="{most}""#);
        let count = loads_before("V_XOR", cpu, &chain(60, PLAIN, ""), &attribute);
        assert!((most / 2..most).contains(&count), "{cpu}: {count}");
    }
}

#[test]
fn the_unread_half_of_a_load_stays_live_until_its_reader() {
    let widen = |line: &String| {
        let line = line.replace("vgpr_32 = GLOBAL_LOAD_DWORD_", "vreg_64 = GLOBAL_LOAD_DWORDX2_");
        if line.contains("V_XOR") { line.replace(", implicit", ".sub0, implicit") } else { line }
    };
    let lines: Vec<String> = chain(4, "load (s64), addrspace 1", "").iter().map(widen).collect();
    assert_eq!(loads_before("KILL %10:vreg_64\n    %11", "gfx900", &lines, ""), 4);
}

#[test]
fn a_load_passes_nothing_that_orders_it() {
    let obstacles = [
        &store(0, 64),
        "ATOMIC_FENCE 4, 2",
        "INLINEASM &\"\", 1",
        "SCHED_BARRIER 0",
        "IGLP_OPT 0",
        "$exec = S_MOV_B64 -1",
    ];
    for obstacle in obstacles {
        let word = obstacle.split(' ').next().unwrap();
        assert_eq!(loads_before(word, "gfx942", &chain(8, PLAIN, obstacle), ""), 1, "{obstacle}");
    }
}

#[test]
fn a_load_passes_a_store_to_other_memory() {
    let local = "DS_WRITE_B32_gfx9 %0, %SUM, 0, 0, implicit $exec :: (store (s32), addrspace 3)";
    assert_eq!(loads_before("DS_WRITE", "gfx942", &chain(8, PLAIN, local), ""), 8);
    let invariant = format!("invariant {PLAIN}");
    assert_eq!(
        loads_before("GLOBAL_STORE", "gfx942", &chain(8, &invariant, &store("SUM", 64)), ""),
        8
    );
}

#[test]
fn a_load_passes_a_store_of_another_type() {
    let [same, other] = ["!3", "!4"].map(|tag| {
        let store = store("SUM", 64).replace("(store (s32)", &format!("(store (s32), !tbaa {tag}"));
        let lines = chain(4, "load (s32), !tbaa !3, addrspace 1", &store);
        loads_before("GLOBAL_STORE", "gfx942", &lines, "")
    });
    assert_eq!([same, other], [1, 4]);
}

#[test]
fn an_order_that_is_good_stays_and_why_not_says_so() {
    let mut function = kernel(&chain(1, PLAIN, ""), "");
    let optimizer = Optimizer::builder().cpu("gfx942").why_not("scheduling").build().unwrap();
    let report = optimizer.reorder_function(&mut function).unwrap();
    assert_eq!(*report.outcome(), Outcome::Unchanged);
    assert!(report.near_misses().iter().any(|miss| miss.contains("much less time than LLVM's")));
}

/// An instruction for each triple, of which the last two choose its operands.
fn random_code(choices: &[(u8, usize, usize)]) -> Vec<String> {
    let mut values = vec![0];
    let mut lines = Vec::new();
    for (to, &(kind, first, second)) in (10..).step_by(2).zip(choices) {
        let [a, b] = [first, second].map(|choice| values[values.len() - 1 - choice % values.len()]);
        let offset = 4 * (second % 4);
        let local = "(s32), addrspace 3";
        lines.push(match kind {
            0..3 => load(to, offset, PLAIN),
            3 => store(a, offset),
            4 => format!(
                "%{to}:vgpr_32 = DS_READ_B32_gfx9 %0, {offset}, 0, implicit $exec :: (load {local})"
            ),
            5 => format!(
                "DS_WRITE_B32_gfx9 %0, %{a}, {offset}, 0, implicit $exec :: (store {local})"
            ),
            6 => format!(
                "V_CMP_LT_U32_e32 %{a}, %{b}, implicit-def $vcc, implicit $exec
    %{to}:vgpr_32 = V_CNDMASK_B32_e32 %{a}, %{b}, implicit $vcc, implicit $exec"
            ),
            _ => format!("%{to}:vgpr_32 = V_SUB_U32_e64 %{a}, %{b}, 0, implicit $exec"),
        });
        if ![3, 5].contains(&kind) {
            values.push(to);
        }
    }
    lines.extend(values.iter().enumerate().map(|(index, &value)| store(value, 64 + 4 * index)));
    lines
}

proptest! {
    #![proptest_config(ProptestConfig::with_cases(64))]

    #[test]
    fn a_schedule_computes_what_its_input_does(
        choices in prop::collection::vec((0..10_u8, 0..4_usize, 0..8_usize), 4..40),
    ) {
        let optimizer = Optimizer::builder().cpu("gfx942").build().unwrap();
        let input = kernel(&random_code(&choices), "");
        let mut result = input.clone();
        prop_assert!(optimizer.reorder_function(&mut result).unwrap().warnings().is_empty());
        let comparison = Checker::new(&optimizer).trials(2).compare(&input, &result).unwrap();
        prop_assert!(comparison.agrees(), "{comparison}");
    }
}
