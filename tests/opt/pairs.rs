//! Joining the halves of register pairs after allocation.

use eqmir::Optimizer;
use eqmir::check::Checker;
use eqmir::mir::Module;
use itertools::Itertools;

/// The opcodes that are left of `body`, once it is known to store the same.
fn opcodes(cpu: &str, body: &[&str]) -> String {
    let text = format!(
        "name: f\nisSSA: false\nbody: |\n  bb.0:
    liveins: $sgpr0_sgpr1_sgpr2_sgpr3_sgpr4_sgpr5_sgpr6_sgpr7, $vgpr0_vgpr1_vgpr2_vgpr3
    {}
    S_ENDPGM 0, implicit $sgpr0, implicit $sgpr1, implicit $sgpr2, implicit $sgpr3, implicit $vgpr0, implicit $vgpr1, implicit $vgpr2\n",
        body.join("\n    ")
    );
    let input = Module::parse("f.mir", &text).unwrap();
    let (optimizer, mut result) = (Optimizer::builder().cpu(cpu).build().unwrap(), input.clone());
    optimizer.pair_registers(&mut result.functions_mut()[0]).unwrap();
    let comparison = &Checker::new(&optimizer).compare_modules(&input, &result).unwrap()[0];
    assert!(comparison.agrees(), "{comparison}\n{result}");
    result
        .to_string()
        .lines()
        .filter_map(|line| line.split(" = ").nth(1)?.split(' ').next())
        .join(" ")
}

#[test]
fn like_instructions_on_aligned_halves_become_one() {
    let xors = [
        "$sgpr1 = S_XOR_B32 $sgpr3, $sgpr5, implicit-def dead $scc",
        "$vgpr0 = V_NOT_B32_e32 $vgpr1, implicit $exec",
        "$sgpr0 = S_XOR_B32 $sgpr2, $sgpr4, implicit-def dead $scc",
    ];
    assert_eq!(opcodes("gfx900", &xors), "S_XOR_B64 V_NOT_B32_e32");
    assert_eq!(
        opcodes("gfx900", &["$sgpr2 = S_MOV_B32 -1", "$sgpr3 = S_MOV_B32 $sgpr2"]),
        "S_MOV_B64"
    );
    let moves = |low: u32, high: u32| {
        let each = |(to, from)| format!("$vgpr{to} = V_MOV_B32_e32 $vgpr{from}, implicit $exec");
        [(0, low), (1, high)].map(each)
    };
    for (cpu, [low, high], left) in [
        ("gfx942", moves(2, 3), "V_MOV_B64_e32"),
        ("gfx942", moves(3, 2), "V_PK_MOV_B32"),
        ("gfx90a", moves(2, 3), "V_PK_MOV_B32"),
        ("gfx900", moves(2, 3), "V_MOV_B32_e32 V_MOV_B32_e32"),
    ] {
        assert_eq!(opcodes(cpu, &[&low, &high]), left, "{cpu}");
    }
}

#[test]
fn halves_stay_apart_if_one_instruction_would_differ() {
    for body in [
        // Results or sources that are not aligned.
        &["$sgpr1 = S_MOV_B32 $sgpr4", "$sgpr2 = S_MOV_B32 $sgpr5"][..],
        &["$sgpr0 = S_MOV_B32 $sgpr5", "$sgpr1 = S_MOV_B32 $sgpr6"],
        // A literal that CPUs extend in different ways.
        &["$sgpr0 = S_MOV_B32 -1000", "$sgpr1 = S_MOV_B32 -1"],
        // What lies between reads the second's result, or writes its source.
        &[
            "$sgpr0 = S_MOV_B32 $sgpr4",
            "$vgpr0 = V_MOV_B32_e32 $sgpr1, implicit $exec",
            "$sgpr1 = S_MOV_B32 $sgpr5",
        ],
        &["$sgpr0 = S_MOV_B32 $sgpr4", "$sgpr4_sgpr5 = S_MOV_B64 7", "$sgpr1 = S_MOV_B32 $sgpr5"],
        // The second reads the first, or its flag is read.
        &[
            "$sgpr0 = S_NOT_B32 $sgpr0, implicit-def dead $scc",
            "$sgpr1 = S_NOT_B32 $sgpr0, implicit-def dead $scc",
        ],
        &[
            "$sgpr0 = S_AND_B32 $sgpr4, $sgpr6, implicit-def dead $scc",
            "$sgpr1 = S_AND_B32 $sgpr5, $sgpr7, implicit-def $scc",
            "$sgpr2 = S_CSELECT_B32 1, 2, implicit $scc",
        ],
        // The flag changes between two selects.
        &[
            "S_CMP_LT_U32 $sgpr2, $sgpr3, implicit-def $scc",
            "$sgpr0 = S_CSELECT_B32 $sgpr4, $sgpr6, implicit $scc",
            "S_CMP_GE_U32 $sgpr2, $sgpr3, implicit-def $scc",
            "$sgpr1 = S_CSELECT_B32 $sgpr5, $sgpr7, implicit $scc",
        ],
    ] {
        let results = body.iter().filter(|line| line.contains(" = ")).count();
        assert_eq!(opcodes("gfx942", body).split(' ').count(), results, "{body:?}");
    }
}

#[test]
fn constants_that_may_be_masks_of_32_lanes_stay_apart() {
    for (low, high, left) in
        [(0, 0, "S_MOV_B32 S_MOV_B32"), (-1, -1, "S_MOV_B32 S_MOV_B32"), (5, 0, "S_MOV_B64")]
    {
        let moves = [format!("$sgpr2 = S_MOV_B32 {low}"), format!("$sgpr3 = S_MOV_B32 {high}")];
        assert_eq!(opcodes("gfx1100", &[&moves[0], &moves[1]]), left);
    }
}

#[test]
fn a_packed_move_does_not_wait_for_a_load_that_it_does_not_need() {
    for (loaded, left) in [(5, "V_MOV_B32_e32 V_MOV_B32_e32"), (7, "V_PK_MOV_B32")] {
        let body = [
            "$vgpr4 = V_NOT_B32_e32 $vgpr0, implicit $exec",
            &format!("$vgpr{loaded} = GLOBAL_LOAD_DWORD $vgpr0_vgpr1, 0, 0, implicit $exec"),
            "$vgpr0 = V_MOV_B32_e32 $vgpr4, implicit $exec",
            "$vgpr1 = V_MOV_B32_e32 $vgpr2, implicit $exec",
        ];
        assert_eq!(opcodes("gfx942", &body), format!("V_NOT_B32_e32 GLOBAL_LOAD_DWORD {left}"));
    }
}
