//! Counting registers, and recomputing values to spare some.

use std::fmt::Write;

use eqmir::check::Checker;
use eqmir::mir::{MachineFunction, Module};
use eqmir::{Optimizer, Outcome};

const SUMS: usize = 30;

/// Sums of one base, which are computed before a long loop and each given to `reader` after it.
fn sums_around_a_loop(reader: impl Fn(usize) -> String) -> MachineFunction {
    let mut text = String::from("name: f\nbody: |\n  bb.0:\n    successors: %bb.1\n");
    let mut line = |line: &str| writeln!(text, "    {line}").unwrap();
    line("%0:vgpr_32 = COPY $vgpr0");
    line("%1:sreg_32 = S_MOV_B32 0");
    for sum in 10..10 + SUMS {
        line(&format!("%{sum}:vgpr_32 = V_ADD_U32_e64 {sum}, %0, 0, implicit $exec"));
    }
    text += "  bb.1:
    successors: %bb.1, %bb.2
    %2:sreg_32 = PHI %1, %bb.0, %3, %bb.1
    %4:vgpr_32 = V_XOR_B32_e64 %2, %0, implicit $exec
    %5:vgpr_32 = V_NOT_B32_e32 %4, implicit $exec
    DS_WRITE_B32_gfx9 %4, %5, 0, 0, implicit $exec
    %3:sreg_32 = S_ADD_I32 %2, 1, implicit-def dead $scc
    S_CMP_LT_U32 %3, 3, implicit-def $scc
    S_CBRANCH_SCC1 %bb.1, implicit $scc
  bb.2:\n";
    (10..10 + SUMS).for_each(|sum| writeln!(text, "    {}", reader(sum)).unwrap());
    text += "    S_ENDPGM 0\n";
    Module::parse("sums.mir", &text).unwrap().functions()[0].clone()
}

fn store(sum: usize) -> String {
    format!("DS_WRITE_B32_gfx9 %{sum}, %0, 0, 0, implicit $exec")
}

fn gfx900() -> Optimizer {
    Optimizer::builder().cpu("gfx900").build().unwrap()
}

#[test]
fn values_that_only_pass_through_a_crowded_loop_are_recomputed() {
    let (optimizer, input) = (gfx900(), sums_around_a_loop(store));
    let mut result = input.clone();
    let report = optimizer.recompute_function(&mut result).unwrap();
    assert_eq!((report.registers_before(), report.registers_after()), (Some(SUMS + 3), Some(3)));
    assert_eq!(report.cycles_before(), report.cycles_after());
    assert!(Checker::new(&optimizer).compare(&input, &result).unwrap().agrees());
}

#[test]
fn a_value_stays_if_its_reader_may_see_other_lanes() {
    let lane = |sum| format!("%{}:sreg_32 = V_READLANE_B32 %{sum}, 5", sum + 100);
    let report = gfx900().recompute_function(&mut sums_around_a_loop(lane)).unwrap();
    assert_eq!(*report.outcome(), Outcome::Unchanged);
}

#[test]
fn nothing_is_recomputed_where_registers_cost_no_wave() {
    for (key, value, outcome) in [
        ("amdgpu-waves-per-eu", "1,4", Outcome::Unchanged),
        ("amdgpu-waves-per-eu", "1,10", Outcome::Improved),
        // One workgroup of 16 waves fills the local data share.
        ("amdgpu-lds-size", "65536", Outcome::Unchanged),
        ("amdgpu-lds-size", "1024", Outcome::Improved),
    ] {
        let mut function = sums_around_a_loop(store);
        function.set_attribute(key, value);
        assert_eq!(
            *gfx900().recompute_function(&mut function).unwrap().outcome(),
            outcome,
            "{key}={value}"
        );
    }
}

#[test]
fn a_report_counts_slots_and_aligned_tuples() {
    let text = "name: f\nbody: |\n  bb.0:
    %0:vgpr_32 = COPY $vgpr0
    %1:vgpr_32 = V_MUL_LO_U32_e64 %0, %0, implicit $exec
    %2:vreg_96_align2 = DS_READ_B96_gfx9 %1, 0, 0, implicit $exec
    S_ENDPGM 0, implicit %2\n";
    for (cpu, cycles, registers) in [("gfx900", 6.0, 3), ("gfx942", 3.0, 4)] {
        let mut module = Module::parse("f.mir", text).unwrap();
        let report =
            Optimizer::builder().cpu(cpu).build().unwrap().optimize_module(&mut module).unwrap();
        let report = &report.functions()[0];
        assert_eq!(
            (report.cycles_after(), report.registers_after()),
            (Some(cycles), Some(registers)),
            "{cpu}"
        );
    }
}
