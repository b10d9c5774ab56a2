//! `eqmir discover`, on small functions with a known best form.

use eqmir::discover::{Discoverer, Discovery};
use eqmir::mir::Module;
use eqmir::{ErrorKind, Optimizer};

use crate::common::{eqmir, shell};

const OR_LESS_AND: &str = "%o:vgpr_32 = V_OR_B32_e64 %a, %b, implicit $exec
    %n:vgpr_32 = V_AND_B32_e64 %a, %b, implicit $exec
    %r:vgpr_32 = V_SUB_U32_e64 %o, %n, 0, implicit $exec";

/// A function that computes `%r` from `%a` and `%b`.
fn text(body: &str) -> String {
    format!(
        "name: f\ntracksRegLiveness: true\nbody: |\n  bb.0:\n    liveins: $vgpr0, $vgpr1
    %a:vgpr_32 = COPY $vgpr0\n    %b:vgpr_32 = COPY $vgpr1\n    {body}\n    S_ENDPGM 0, implicit %r\n"
    )
}

fn optimizer(cpu: &str, disabled: &[&str], found: Option<&Discovery>) -> Optimizer {
    let builder =
        disabled.iter().fold(Optimizer::builder().cpu(cpu), |builder, name| builder.disable(*name));
    let rules = found.map(Discovery::to_string).into_iter();
    rules.fold(builder, |builder, text| builder.rules_text("found.rules", text)).build().unwrap()
}

fn optimized(optimizer: &Optimizer, text: &str) -> String {
    let mut module = Module::parse("f.mir", text).unwrap();
    optimizer.optimize_module(&mut module).unwrap();
    module.to_string()
}

/// What is found, and the function once it has been optimized with that.
fn discover(cpu: &str, disabled: &[&str], text: &str) -> (Discovery, String) {
    let (module, plain) = (Module::parse("f.mir", text).unwrap(), optimizer(cpu, disabled, None));
    let found = Discoverer::new(&plain).input("f.mir", &module).budget(100).run().unwrap();
    let after = optimized(&optimizer(cpu, disabled, Some(&found)), text);
    (found, after)
}

#[test]
#[ignore = "needs z3"]
fn an_identity_is_found_and_applied() {
    let (found, after) = discover("gfx1030", &[], &text(OR_LESS_AND));
    assert!(found.rules().len() == 1 && found.is_complete(), "{found}");
    assert!(after.contains("V_XOR_B32") && !after.contains("V_SUB"), "{after}");
}

#[test]
#[ignore = "needs z3"]
fn constants_become_variables_with_a_guard() {
    let field = |shift: u32, mask: u32| {
        text(&format!(
            "%s:vgpr_32 = V_LSHRREV_B32_e64 {shift}, %a, implicit $exec
    %r:vgpr_32 = V_AND_B32_e64 {mask}, %s, implicit $exec"
        ))
    };
    let disabled = ["bitwise", "fields"];
    let (found, _) = discover("gfx1030", &disabled, &field(5, 63));
    let better = optimizer("gfx1030", &disabled, Some(&found));
    for (shift, mask, is_field) in [(5, 63, true), (11, 7, true), (11, 5, false)] {
        let after = optimized(&better, &field(shift, mask));
        assert_eq!(after.contains("V_BFE_U32"), is_field, "{found}{after}");
    }
}

#[test]
#[ignore = "needs z3"]
fn counts_that_complete_a_word_become_variables_together() {
    let funnel = |left: u32, right: u32| {
        text(&format!(
            "%l:vgpr_32 = V_LSHLREV_B32_e64 {left}, %a, implicit $exec
    %s:vgpr_32 = V_LSHRREV_B32_e64 {right}, %b, implicit $exec
    %r:vgpr_32 = V_OR_B32_e64 %l, %s, implicit $exec"
        ))
    };
    // On the second, the count is 16 bits wide.
    for cpu in ["gfx900", "gfx1100"] {
        let (found, _) = discover(cpu, &["bitwise"], &funnel(18, 14));
        let better = optimizer(cpu, &["bitwise"], Some(&found));
        for (left, right, is_funnel) in [(5, 27, true), (5, 26, false)] {
            let after = optimized(&better, &funnel(left, right));
            assert_eq!(after.contains("V_ALIGNBIT"), is_funnel, "{found}{after}");
        }
    }
}

#[test]
#[ignore = "needs z3"]
fn a_replacement_keeps_an_instruction_of_its_slice() {
    let majority = "%c:vgpr_32 = COPY $vgpr2
    %d:vgpr_32 = V_XOR_B32_e64 %a, %b, implicit $exec
    %n:vgpr_32 = V_AND_B32_e64 %a, %b, implicit $exec
    %r:vgpr_32 = V_AND_OR_B32_e64 %d, %c, %n, implicit $exec";
    let text = text(majority).replace("$vgpr0, $vgpr1", "$vgpr0, $vgpr1, $vgpr2");
    let (module, plain) =
        (Module::parse("f.mir", &text).unwrap(), optimizer("gfx1030", &["bitwise"], None));
    // Too little to search for two new instructions.
    let found = Discoverer::new(&plain).input("f.mir", &module).budget(1).run().unwrap();
    let rules = found.to_string();
    assert!(rules.contains("=> (V_BFI_B32_e64 ?t ") && rules.contains("3 -> 2"), "{rules}");
}

#[test]
#[ignore = "needs z3"]
fn a_rule_for_floats_asks_for_the_bits_of_the_mode_that_it_needs() {
    let widened =
        "%w:vreg_64 = nofpexcept V_CVT_F64_F32_e64 0, %a, 0, 0, implicit $mode, implicit $exec
    %r:vgpr_32 = nofpexcept V_FREXP_EXP_I32_F64_e64 0, %w, 0, 0, implicit $mode, implicit $exec";
    let (found, after) = discover("gfx1030", &["exponent-before-widening"], &text(widened));
    assert!(after.contains("V_FREXP_EXP_I32_F32") && !after.contains("F64"), "{found}{after}");
    assert!(found.to_string().contains("(where (eq (and mode 0xf0) 0xf0))"), "{found}");
}

#[test]
#[ignore = "needs z3"]
fn a_rule_may_differ_in_bits_that_no_reader_looks_at() {
    let body = "%s:vgpr_32 = V_ADD_U32_e64 %a, 64, 0, implicit $exec
    %r:vgpr_32 = V_BFM_B32_e64 %s, %b, implicit $exec
    %t:vgpr_32 = V_BFM_B32_e64 %b, %s, implicit $exec
    S_NOP 0, implicit %t";
    let (found, after) = discover("gfx1030", &["demanded"], &text(body));
    assert!(
        found.to_string().contains("(demanded ?read") && !after.contains("V_ADD"),
        "{found}{after}"
    );
}

#[test]
#[ignore = "needs z3"]
fn a_rule_may_ask_that_a_float_is_quiet() {
    let body = "%u:vgpr_32 = nofpexcept V_CVT_F32_I32_e64 %a, 0, 0, implicit $mode, implicit $exec
    S_NOP 0, implicit %u
    %m:vgpr_32 = nofpexcept V_LDEXP_F32_e64 0, %u, 0, 0, 0, 0, implicit $mode, implicit $exec
    %r:vgpr_32 = V_XOR_B32_e64 %m, %b, implicit $exec";
    let (found, after) = discover("gfx1030", &["classes"], &text(body));
    assert!(
        found.to_string().contains("(not (is-signalling ?a))") && !after.contains("V_LDEXP"),
        "{found}{after}"
    );
}

#[test]
#[ignore = "needs z3"]
fn a_pattern_leaves_out_what_does_not_matter() {
    let quieted = "%t:vgpr_32 = nofpexcept V_MUL_F32_e64 0, %a, 0, %b, 0, 0, implicit $mode, implicit $exec
    %other:vgpr_32 = V_BFREV_B32_e64 %t, implicit $exec
    %q:vgpr_32 = V_OR_B32_e64 4194304, %t, implicit $exec
    %c:sreg_32_xm0_xexec = nofpexcept V_CMP_U_F32_e64 0, %t, 0, %t, 0, implicit $mode, implicit $exec
    %r:vgpr_32 = V_CNDMASK_B32_e64 0, %other, 0, %q, %c, implicit $exec";
    let (found, after) = discover("gfx1030", &["already-quiet"], &text(quieted));
    assert!(!after.contains("V_OR_B32") && !found.to_string().contains("BFREV"), "{found}{after}");
}

#[test]
#[ignore = "needs z3"]
fn an_instruction_whose_carry_is_not_read_is_searched() {
    let borrow = "%c:sreg_32_xm0_xexec = V_CMP_LT_U32_e64 %a, %b, implicit $exec
    %s:vgpr_32, dead %d:sreg_32_xm0_xexec = V_SUBB_U32_e64 0, 0, %c, 0, implicit $exec
    %r:vgpr_32 = V_AND_B32_e64 %s, %b, implicit $exec";
    let (found, after) = discover("gfx1030", &[], &text(borrow));
    assert!(found.to_string().contains("V_SUBB") && !after.contains("V_AND"), "{found}{after}");
}

#[test]
#[ignore = "needs z3"]
fn what_holds_for_all_but_one_input_is_not_written() {
    let rare = "%k:vgpr_32 = V_MUL_LO_U32_e64 %a, 625341585, implicit $exec
    %d:vgpr_32 = V_XOR_B32_e64 19088743, %k, implicit $exec
    %m:vgpr_32 = V_MIN_U32_e64 1, %d, implicit $exec
    %r:vgpr_32 = V_MUL_LO_U32_e64 %m, %b, implicit $exec";
    let (found, after) = discover("gfx1030", &[], &text(rare));
    assert!(after.contains("19088743") && after.contains("625341585"), "{found}{after}");
}

#[test]
#[ignore = "needs z3"]
fn arm_code_is_searched_too() {
    let text = "name: f\ntracksRegLiveness: true\nbody: |\n  bb.0:\n    liveins: $r0, $r1
    %a:rgpr = COPY $r0\n    %b:rgpr = COPY $r1
    %o:rgpr = t2ORRrr %a, %b, 14, $noreg, $noreg\n    %n:rgpr = t2ANDrr %a, %b, 14, $noreg, $noreg
    %r:rgpr = t2SUBrr %o, %n, 14, $noreg, $noreg\n    $r0 = COPY %r\n    tBX_RET 14, $noreg, implicit $r0\n";
    let (found, after) = discover("cortex-m7", &[], text);
    assert!(after.contains("t2EORrr") && !after.contains("t2SUB"), "{found}{after}");
}

#[test]
fn with_nothing_found_the_file_is_valid_and_empty() {
    let (found, _) =
        discover("gfx1030", &[], &text("%r:vgpr_32 = V_XOR_B32_e64 %a, %b, implicit $exec"));
    assert!(
        found.rules().is_empty() && found.to_string().ends_with("(eqmir-rules 1 amdgpu)\n"),
        "{found}"
    );
    let optimizer = Optimizer::builder().build().unwrap();
    assert_eq!(Discoverer::new(&optimizer).run().unwrap_err().kind(), ErrorKind::Options);
}

#[test]
fn without_an_answer_from_the_solver_there_is_no_rule() {
    let with = |solver| {
        eqmir(
            &["discover", "-", "--mcpu=gfx1030", "--no-cache", "--timeout=1", solver],
            text(OR_LESS_AND),
        )
    };
    let missing = with("--solver=no-such-solver");
    assert!(
        missing.code == Some(2)
            && missing.stderr.contains("no-such-solver")
            && missing.stdout.is_empty(),
        "{missing:?}"
    );
    let silent = with("--solver=sleep 30");
    assert!(
        silent.stderr.contains("warning: left out") && !silent.stdout.contains("(rule"),
        "{silent:?}"
    );
}

#[test]
#[ignore = "needs z3"]
fn threads_and_a_cache_that_was_cut_short_change_nothing() {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("f.mir"), text(OR_LESS_AND)).unwrap();
    let script = "run() { eqmir discover f.mir --mcpu gfx1030 --budget 20 \"$@\"; }
        RAYON_NUM_THREADS=1 run --no-cache -o one.rules
        RAYON_NUM_THREADS=4 run --cache kept -o four.rules
        cp kept/* whole; run --cache kept -o again.rules; cmp whole kept/*
        truncate -s -9 kept/*; run --cache kept -o cut.rules
        for other in four again cut; do cmp one.rules $other.rules; done
        grep V_XOR_B32 one.rules";
    shell(folder.path(), script).ok();
}
