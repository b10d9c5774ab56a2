//! In final code, a read of what nothing wrote, or of a load without its wait, is a fault.

use eqmir::Optimizer;
use eqmir::check::{Checker, Verdict};
use eqmir::mir::Module;
use itertools::Itertools;

const GLOBAL: &str = "$vgpr4 = GLOBAL_LOAD_DWORD $vgpr0_vgpr1, 0, 0, implicit $exec";
const OTHER_GLOBAL: &str = "$vgpr5 = GLOBAL_LOAD_DWORD $vgpr0_vgpr1, 4, 0, implicit $exec";
const STORE: &str = "GLOBAL_STORE_DWORD $vgpr0_vgpr1, $vgpr2, 64, 0, implicit $exec";
const SHARED: &str = "$vgpr4 = DS_READ_B32_gfx9 $vgpr2, 0, 0, implicit $exec";
const OTHER_SHARED: &str = "$vgpr5 = DS_BPERMUTE_B32 $vgpr2, $vgpr2, 0, implicit $exec";
const FLAT: &str =
    "$vgpr4 = FLAT_LOAD_DWORD $vgpr0_vgpr1, 0, 0, implicit $exec, implicit $flat_scr";
const SCALAR: &str = "$sgpr4 = S_LOAD_DWORD_IMM $sgpr0_sgpr1, 0, 0";
const OTHER_SCALAR: &str = "$sgpr5 = S_LOAD_DWORD_IMM $sgpr0_sgpr1, 4, 0";
const READ: &str = "$vgpr6 = V_NOT_B32_e32 $vgpr4, implicit $exec";
const READ_SCALAR: &str = "$sgpr6 = S_MOV_B32 $sgpr4";
const OVERWRITE: &str = "$vgpr4 = V_MOV_B32_e32 0, implicit $exec";

fn module(lines: &[&str]) -> Module {
    let indented =
        |line: &&str| format!("{}{line}", if line.starts_with("bb.") { "  " } else { "    " });
    let text = format!(
        "name: f\nisSSA: false\nbody: |\n  bb.0:\n    liveins: $vgpr0_vgpr1, $vgpr2, $sgpr0_sgpr1\n{}
    S_WAITCNT 0\n    S_ENDPGM 0\n",
        lines.iter().map(indented).join("\n")
    );
    Module::parse("f.mir", &text).unwrap()
}

fn verdict(cpu: &str, before: &[&str], after: &[&str]) -> Verdict {
    let optimizer = Optimizer::builder().cpu(cpu).build().unwrap();
    let found = Checker::new(&optimizer).trials(1).compare_modules(&module(before), &module(after));
    found.unwrap()[0].verdict().clone()
}

/// The fault in code whose results nothing stores, so that no run could show it.
fn fault(cpu: &str, lines: &[&str]) -> Option<String> {
    let stores = lines.iter().copied().filter(|&line| line == STORE).collect_vec();
    match verdict(cpu, &stores, lines) {
        Verdict::Agree => None,
        Verdict::Differ(text) => Some(text),
        other => panic!("{other:?}"),
    }
}

#[test]
fn a_wait_must_cover_the_load() {
    // The accesses, the reader, a wait that just covers the first access, and one that just does not.
    let cases: [(&str, &[&str], &str, &str, &str); 15] = [
        ("gfx900", &[GLOBAL], READ, "S_WAITCNT 3952", "S_WAITCNT 49279"),
        ("gfx900", &[GLOBAL], OVERWRITE, "S_WAITCNT 3952", "S_NOP 0"),
        ("gfx900", &[GLOBAL, OTHER_GLOBAL], READ, "S_WAITCNT 3953", "S_WAITCNT 3954"),
        ("gfx900", &[GLOBAL, STORE], READ, "S_WAITCNT 3953", "S_WAITCNT 3954"),
        ("gfx900", &[SHARED, OTHER_SHARED], READ, "S_WAITCNT -16001", "S_WAITCNT 49791"),
        ("gfx900", &[SHARED, SCALAR], READ, "S_WAITCNT 49279", "S_WAITCNT 49535"),
        ("gfx900", &[SCALAR, OTHER_SCALAR], READ_SCALAR, "S_WAITCNT 49279", "S_WAITCNT 49535"),
        ("gfx900", &[FLAT], READ, "S_WAITCNT 112", "S_WAITCNT 3952"),
        ("gfx1030", &[GLOBAL, STORE], READ, "S_WAITCNT 16240", "S_WAITCNT 16241"),
        ("gfx1100", &[GLOBAL, OTHER_GLOBAL], READ, "S_WAITCNT 2039", "S_WAITCNT 3063"),
        ("gfx1100", &[SHARED, OTHER_SHARED], READ, "S_WAITCNT 64535", "S_WAITCNT 64551"),
        ("gfx1201", &[GLOBAL, OTHER_GLOBAL], READ, "S_WAIT_LOADCNT 1", "S_WAIT_LOADCNT 2"),
        ("gfx1201", &[SHARED, OTHER_SHARED], READ, "S_WAIT_DSCNT 1", "S_WAIT_KMCNT 0"),
        ("gfx1201", &[SHARED], READ, "S_WAIT_LOADCNT_DSCNT 256", "S_WAIT_LOADCNT_DSCNT 1"),
        ("gfx1201", &[SCALAR], READ_SCALAR, "S_WAIT_KMCNT 0", "S_WAIT_DSCNT 0"),
    ];
    for (cpu, accesses, reader, enough, too_little) in cases {
        assert_eq!(fault(cpu, &[accesses, &[enough, reader]].concat()), None, "{cpu}: {enough}");
        let found = fault(cpu, &[accesses, &[too_little, reader]].concat()).unwrap_or_default();
        assert!(found.contains("before a wait has covered its load"), "{cpu}: {too_little}");
    }
}

#[test]
fn a_wait_must_cover_the_load_on_every_path() {
    let skipping = |wait| {
        let lines = [
            GLOBAL,
            "S_CBRANCH_EXECZ %bb.2, implicit $exec",
            "bb.1:",
            OTHER_GLOBAL,
            "bb.2:",
            wait,
            READ,
        ];
        fault("gfx1201", &lines)
    };
    assert_eq!(skipping("S_WAIT_LOADCNT 0"), None);
    assert!(skipping("S_WAIT_LOADCNT 1").is_some());
    let around =
        [OVERWRITE, "bb.1:", READ, GLOBAL, "S_CBRANCH_EXECZ %bb.1, implicit $exec", "bb.2:"];
    assert!(fault("gfx1201", &around).unwrap().contains("$vgpr4 is read before"));
}

#[test]
fn a_source_must_have_been_written() {
    let copy = "$vgpr4 = V_MOV_B32_e32 $vgpr9, implicit $exec";
    let sum = "$sgpr6 = S_ADD_I32 $sgpr0, $sgpr9, implicit-def $scc";
    for lines in [&[READ][..], &[READ, OVERWRITE], &[copy, READ], &[sum]] {
        let found = fault("gfx900", lines).unwrap_or_default();
        assert!(found.contains("is read, but nothing has written it"), "{lines:?}");
    }
    let marked = READ.replace("$vgpr4", "undef $vgpr4");
    let spill = "SCRATCH_STORE_DWORD_SADDR $vgpr9, $sgpr32, 0, 0, implicit $exec :: (store (s32) into %stack.0, addrspace 5)";
    let partly = "$vgpr6_vgpr7 = V_LSHLREV_B64_e64 32, $vgpr2_vgpr3, implicit $exec";
    let sometimes = ["S_CBRANCH_EXECZ %bb.2, implicit $exec", "bb.1:", OVERWRITE, "bb.2:", READ];
    for lines in [
        &[&*marked][..],
        &["$vgpr4 = IMPLICIT_DEF", READ],
        &[copy],
        &[spill],
        &[partly],
        &sometimes,
    ] {
        assert_eq!(fault("gfx900", lines), None, "{lines:?}");
    }
}

#[test]
fn faulty_code_does_not_even_agree_with_itself() {
    for lines in [&[GLOBAL, READ][..], &[READ]] {
        let found = verdict("gfx900", lines, lines);
        assert!(
            matches!(&found, Verdict::Inconclusive(why) if why.contains("a fault")),
            "{found:?}"
        );
    }
}
