//! The wait states that LLVM does not know to be needed.

use eqmir::Optimizer;
use eqmir::host::Stage;
use eqmir::mir::Module;
use eqmir::pipeline::Request;
use itertools::Itertools;

/// The lines that are added to final code.
fn added(cpu: &str, body: &[String]) -> Vec<String> {
    let text = format!("name: f\nisSSA: false\nbody: |\n  bb.0:\n    {}\n", body.join("\n    "));
    let mut module = Module::parse("f.mir", &text).unwrap();
    let optimizer = Optimizer::builder().cpu(cpu).build().unwrap();
    optimizer.run_stage(Stage::Final, &mut module.functions_mut()[0], &Request::new()).unwrap();
    let text = module.to_string();
    let waits = text.lines().map(str::trim).filter(|line| line.starts_with("S_"));
    waits.map(str::to_owned).collect()
}

fn tuple(file: &str, first: u32, words: u32) -> String {
    format!("${}", (first..first + words).map(|number| format!("{file}{number}")).join("_"))
}

fn write(to: u32, from: &str) -> String {
    format!("$vgpr{to} = V_MOV_B32_e32 {from}, implicit $exec")
}

#[test]
fn a_pair_waits_for_sources_of_one_parity() {
    let body = |other: u32| {
        let pair = format!(
            "$vgpr8, $vgpr9 = V_DUAL_MOV_B32_e32_X_MOV_B32_e32_gfx11 $vgpr0, $vgpr{other}, implicit $exec"
        );
        [write(0, "1"), pair]
    };
    for cpu in ["gfx1100", "gfx1151"] {
        assert_eq!(added(cpu, &body(2)), ["S_WAITCNT_DEPCTR 4095"], "{cpu}");
        assert_eq!(added(cpu, &body(1)), [""; 0], "{cpu}");
    }
    for (sources, waits) in
        [("$vgpr0, 7, $vgpr4, $vgpr1, $vgpr6", 1), ("$vgpr0, 7, $vgpr4, $vgpr1, $vgpr7", 0)]
    {
        let pair = format!(
            "$vgpr8, $vgpr9 = V_DUAL_FMAMK_F32_X_MUL_F32_e32_gfx11 {sources}, implicit $mode, implicit $exec"
        );
        assert_eq!(added("gfx1100", &[write(6, "1"), pair]).len(), waits, "{sources}");
    }
}

#[test]
fn the_longest_product_gets_its_last_wait_state() {
    let body = |between: usize| {
        let product = format!(
            "{} = V_MFMA_F32_32X32X4F16_vgprcd_e64 $vgpr40_vgpr41, $vgpr42_vgpr43, 0, 0, 0, 0, implicit $mode, implicit $exec",
            tuple("vgpr", 0, 32)
        );
        [vec![product], vec![write(50, "0"); between], vec![write(51, "$vgpr0")]].concat()
    };
    assert_eq!(added("gfx950", &body(19)), ["S_NOP 0"]);
    assert_eq!(added("gfx950", &body(20)), [""; 0]);
    assert_eq!(added("gfx942", &body(19)), [""; 0]);
}

#[test]
fn the_data_of_a_wide_store_is_not_overwritten_at_once() {
    let body = |opcode: &str, words: u32, overwritten: u32| {
        let (data, descriptor) = (tuple("vgpr", 0, words), tuple("sgpr", 0, 4));
        let store = format!(
            "BUFFER_STORE_{opcode}_OFFSET {data}, {descriptor}, $sgpr4, 0, 0, 0, implicit $exec"
        );
        [store, write(overwritten, "0")]
    };
    for cpu in ["gfx942", "gfx950"] {
        assert_eq!(added(cpu, &body("DWORDX4", 4, 3)), ["S_NOP 1"], "{cpu}");
        assert_eq!(added(cpu, &body("DWORDX4", 4, 4)), [""; 0], "{cpu}");
        assert_eq!(added(cpu, &body("DWORDX2", 2, 1)), [""; 0], "{cpu}");
    }
}
