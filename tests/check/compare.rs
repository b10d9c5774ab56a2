//! `eqmir check`: what counts as a difference, and what does not.

use eqmir::Optimizer;
use eqmir::check::{Checker, Verdict};
use eqmir::mir::Module;

use crate::common::{Ran, eqmir, files, path, run};

const MODE: &str = "implicit $mode, implicit $exec";

fn text(body: &str) -> String {
    let entry =
        "%0:vgpr_32 = COPY $vgpr0\n%1:vgpr_32 = COPY $vgpr1\n%p:vreg_64 = COPY $vgpr2_vgpr3";
    format!(
        "name: f\nbody: |\n  bb.0:\n    {}\n",
        format!("{entry}\n{body}").replace('\n', "\n    ")
    )
}

fn verdict(before: &str, after: &str) -> Verdict {
    let optimizer = Optimizer::builder().cpu("gfx900").build().unwrap();
    let [before, after] = [before, after].map(|body| Module::parse("f.mir", &text(body)).unwrap());
    let comparisons =
        Checker::new(&optimizer).trials(200).compare_modules(&before, &after).unwrap();
    comparisons[0].verdict().clone()
}

/// That `tight` may replace `loose`, and not the other way round.
#[track_caller]
fn assert_refines(loose: &str, tight: &str) {
    let [loose, tight] = [loose, tight].map(|body| format!("{body}\nS_ENDPGM 0, implicit %r"));
    assert_eq!(verdict(&loose, &tight), Verdict::Agree);
    assert!(matches!(verdict(&tight, &loose), Verdict::Differ(_)));
}

fn check(before: &str, after: &str) -> Ran {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("before.mir");
    std::fs::write(&file, before).unwrap();
    eqmir(&["check", "--mcpu=gfx900", file.to_str().unwrap(), "-"], after)
}

#[test]
fn an_offset_into_local_memory_is_unsigned_however_it_is_written() {
    for (opcode, operands, signed, unsigned) in
        [("WRITE", "%1", -31104, 34432), ("WRITE2", "%1, %1, 0", -96, 160)]
    {
        let store = |offset: i32| {
            format!("DS_{opcode}_B32_gfx9 %0, {operands}, {offset}, 0, implicit $exec\nS_ENDPGM 0")
        };
        assert_eq!(verdict(&store(signed), &store(unsigned)), Verdict::Agree);
        assert!(matches!(verdict(&store(signed), &store(unsigned + 4)), Verdict::Differ(_)));
    }
}

#[test]
fn flags_and_undefined_values_allow_more_results() {
    for flag in ["nsz", "nnan", "ninf"] {
        let product = |flag| {
            format!("%r:vgpr_32 = {flag} nofpexcept V_MUL_F32_e64 0, %0, 0, %1, 0, 0, {MODE}")
        };
        assert_refines(&product(flag), &product(""));
    }
    for (flag, operation) in [
        ("nuw", "V_ADD_U32_e32"),
        ("nsw", "V_SUB_U32_e32"),
        ("disjoint", "V_OR_B32_e32"),
        ("exact", "V_LSHRREV_B32_e32"),
    ] {
        let result = |flag| format!("%r:vgpr_32 = {flag} {operation} %0, %1, implicit $exec");
        assert_refines(&result(flag), &result(""));
    }
    assert_refines("%r:vgpr_32 = IMPLICIT_DEF", "%r:vgpr_32 = COPY %0");
}

#[test]
fn the_sign_of_a_nan_is_open_until_it_is_cleared() {
    let nan = format!("%n:vgpr_32 = nofpexcept V_MUL_F32_e64 0, 2139095040, 0, 0, 0, 0, {MODE}");
    let cleared = format!("{nan}\n%r:vgpr_32 = V_AND_B32_e32 2147483647, %n, implicit $exec");
    assert_refines(&format!("{nan}\n%r:vgpr_32 = COPY %n"), &cleared);
}

#[test]
fn a_physical_register_is_as_wide_as_what_was_written_to_it() {
    for (register, class, mover) in [
        ("$vgpr0", "vgpr_32", "V_MOV_B32_e32 #, implicit $exec"),
        ("$sgpr4", "sreg_32", "S_MOV_B32 #"),
    ] {
        let end = format!("SI_RETURN implicit {register}");
        let moved = |value| format!("{register} = {}\n{end}", mover.replace('#', value));
        let copied =
            format!("%r:{class} = {}\n{register} = COPY %r\n{end}", mover.replace('#', "7"));
        assert_eq!(verdict(&moved("7"), &copied), Verdict::Agree);
        assert_eq!(verdict(&copied, &moved("7")), Verdict::Agree);
        assert!(matches!(verdict(&moved("8"), &copied), Verdict::Differ(_)));
    }
}

#[test]
fn stores_are_compared_by_what_they_leave() {
    let store =
        |value, offset| format!("GLOBAL_STORE_DWORD %p, {value}, {offset}, 0, implicit $exec");
    let (first, far, near) = (store("%0", 0), store("%1", 0), store("%1", 2));
    let both = |a: &str, b: &str| format!("{a}\n{b}\nS_ENDPGM 0");
    assert_eq!(verdict(&both(&first, &far), &both("", &far)), Verdict::Agree);
    let Verdict::Differ(text) = verdict(&both(&first, &near), &both(&near, &first)) else {
        panic!()
    };
    assert!(text.contains("global memory") && text.contains("$vgpr0 = "), "{text}");
    assert!(matches!(
        verdict(&both(&first, "S_BARRIER"), &both("S_BARRIER", &first)),
        Verdict::Differ(_)
    ));
}

#[test]
fn an_instruction_without_semantics_depends_on_its_inputs_and_is_counted() {
    let with = |source| {
        text(&format!(
            "%r:vgpr_32 = V_CUBEID_F32_e64 0, %0, 0, {source}, 0, 0, 0, 0, implicit $mode, implicit $exec\nS_ENDPGM 0, implicit %r"
        ))
    };
    assert!(check(&with("%1"), &with("%1")).ok().contains("80.0% with real semantics"));
    let ran = check(&with("%1"), &with("%0"));
    assert!(ran.code == Some(1) && ran.stdout.contains("had no semantics"), "{ran:?}");
}

#[test]
fn what_cannot_be_run_never_agrees() {
    let endless = text("S_BRANCH %bb.0");
    let classless = text("%r:_(s32) = G_IMPLICIT_DEF\nS_ENDPGM 0");
    for (function, reason) in [(&endless, "did not end"), (&classless, "cannot run it")] {
        let ran = check(function, function);
        assert!(ran.code == Some(1) && ran.stdout.contains(reason), "{ran:?}");
    }
    let ends = text("S_ENDPGM 0");
    assert!(check(&ends, &endless).stdout.contains("runs on"));
    assert!(check(&ends, &ends.replace("name: f", "name: g")).stdout.contains("0 agree, 2 differ"));
    assert_eq!(check(&ends, "body: [").code, Some(2));
}

fn folded_by_llvm(before: &str) -> String {
    let flags =
        ["-mtriple=amdgcn", "-mcpu=gfx900", "-run-pass=si-fold-operands", "-x", "mir", "-o", "-"];
    run("llc-22", &flags, before).ok()
}

#[test]
#[ignore = "needs LLVM 22"]
fn the_folds_that_llvm_gets_wrong_are_found() {
    for file in files("tests/check/miscompiled", "mir") {
        let before = std::fs::read_to_string(&file).unwrap();
        let ran = check(&before, &folded_by_llvm(&before));
        assert!(ran.code == Some(1) && ran.stdout.contains("1 differ"), "{file:?}: {ran:?}");
        check(&before, &eqmir(&["opt", "--mcpu=gfx900", "-"], &before).ok()).ok();
    }
}

#[test]
#[ignore = "needs LLVM 22"]
fn the_folds_that_llvm_gets_right_are_accepted() {
    let flags =
        ["--target=amdgcn-amd-amdhsa", "-mcpu=gfx900", "-nogpulib", "-O2", "-S", "-emit-llvm"];
    let ir =
        run("clang-22", &[&flags[..], &[&path("tests/check/kernels.c"), "-o", "-"]].concat(), "")
            .ok();
    let [before, after] = ["-stop-before=si-fold-operands", "-stop-after=si-fold-operands"]
        .map(|stop| run("llc-22", &[stop, "-o", "-"], &ir).ok());
    assert!(before.lines().count() > after.lines().count());
    let ran = check(&before, &after);
    assert!(ran.code == Some(0), "{}", ran.stdout);
}
