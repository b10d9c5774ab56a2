//! A user's rule is tested before it is applied, and a false one stops the run.

use eqmir::mir::Module;
use eqmir::prelegalize::Prelegalizer;
use eqmir::{Error, ErrorKind, Optimizer, OptimizerBuilder};

use crate::common::{eqmir, path};

const TIMES_SEVEN: &str = "(rule mine (V_MUL_LO_U32_e64 ?x 7) => (V_LSHLREV_B32_e64 3 ?x))";

fn with(target: &str, forms: &str) -> OptimizerBuilder {
    Optimizer::builder().rules_text("mine.rules", format!("(eqmir-rules 1 {target})\n{forms}"))
}

fn gpu(forms: &str) -> OptimizerBuilder {
    with("amdgpu", forms).cpu("gfx1100")
}

/// `%r` is computed from the vector registers `%a` and `%b`.
fn kernel(instr: &str) -> String {
    let inputs = "%a:vgpr_32 = COPY $vgpr0\n    %b:vgpr_32 = COPY $vgpr1";
    let body = format!("{inputs}\n    {instr}, implicit $exec\n    S_ENDPGM 0, implicit %r");
    format!("name: f\nbody: |\n  bb.0:\n    {body}\n")
}

/// The optimized text. After an error the module must be as it was.
fn optimize(builder: OptimizerBuilder, text: &str) -> Result<String, Error> {
    let mut module = Module::parse("f.mir", text).unwrap();
    let before = module.to_string();
    let result = builder.build().unwrap().optimize_module(&mut module);
    assert!(result.is_ok() || module.to_string() == before, "{module}");
    result.map(|_| module.to_string())
}

#[track_caller]
fn assert_is_false(error: &Error) {
    let first = &error.diagnostics()[0];
    assert_eq!(error.kind(), ErrorKind::Rules, "{error}");
    assert!(matches!(first.place(), Some(("mine.rules", 2, _))), "{error}");
    assert!(first.message().contains("is false"), "{error}");
    assert!(error.to_string().contains("the result"), "{error}");
}

#[test]
fn each_kind_of_false_form_is_an_error_at_its_place() {
    let float = |opcode: &str, sources: &str| {
        format!("%r:vgpr_32 = nofpexcept {opcode} {sources}, 0, 0, implicit $mode")
    };
    let cases: [(&str, &str); 15] = [
        (TIMES_SEVEN, "%r:vgpr_32 = V_MUL_LO_U32_e64 %a, 7"),
        // Only for the sign of a zero, and only for a NaN or an infinity.
        ("(rule mine (V_ADD_F32_e64 ?x 0) => ?x)", &float("V_ADD_F32_e64", "0, %a, 0, 0")),
        ("(rule mine (V_SUB_F32_e64 ?x ?x) => 0)", &float("V_SUB_F32_e64", "0, %a, 0, %a")),
        // Only for one value of a register.
        (
            "(rule mine (V_MAX_I32_e64 ?x -2147483647) => ?x)",
            "%r:vgpr_32 = V_MAX_I32_e64 %a, -2147483647",
        ),
        // Under guards that no value passes by chance.
        (
            "(rule mine (V_XOR_B32_e64 ?x ?k) (where (eq (mul ?k ?k) 152399025)) => ?x)",
            "%r:vgpr_32 = V_XOR_B32_e64 %a, 12345",
        ),
        // Only for the constant that this program has.
        (
            "(rule mine (V_MUL_LO_U32_e64 ?x ?k) (where (is-constant ?k))
               => (V_MUL_LO_U32_e64 ?x (if (eq (mul ?k ?k) 152399025) 1 ?k)))",
            "%r:vgpr_32 = V_MUL_LO_U32_e64 %a, 12345",
        ),
        (
            "(rule mine (V_OR_B32_e64 ?x ?y) <=> (V_XOR_B32_e64 ?x ?y))",
            "%r:vgpr_32 = V_XOR_B32_e64 %a, %b",
        ),
        ("(rule mine (V_READFIRSTLANE_B32 ?x) => ?x)", "%r:sreg_32_xm0 = V_READFIRSTLANE_B32 %a"),
        ("(rule mine (V_CMP_EQ_U32_e64 ?x ?x) => -1)", "%r:sreg_32 = V_CMP_EQ_U32_e64 %a, %a"),
        (
            "(rule mine (DS_SWIZZLE_B32 ?x 1055) => (DS_SWIZZLE_B32 ?x 2079))",
            "%r:vgpr_32 = DS_SWIZZLE_B32 %a, 1055, 0",
        ),
        (
            "(rule mine (GLOBAL_LOAD_DWORD ?p ?o) => (GLOBAL_LOAD_DWORD ?p 0))",
            "%p:vreg_64 = COPY $vgpr2_vgpr3\n    %r:vgpr_32 = GLOBAL_LOAD_DWORD %p, 4, 0",
        ),
        ("(extend-family ands V_MUL_LO_U32_e64)", "%r:vgpr_32 = V_MUL_LO_U32_e64 %a, %a"),
        ("(extend-family ands (for op in xors) op)", "%r:vgpr_32 = V_XOR_B32_e64 %a, %a"),
        ("(commutative V_LSHLREV_B32_e64 src0 src1)", "%r:vgpr_32 = V_LSHLREV_B32_e64 %a, %b"),
        ("(swapped V_MIN_U32_e64 V_MAX_U32_e64 src0 src1)", "%r:vgpr_32 = V_MAX_U32_e64 %a, %b"),
    ];
    for (forms, instr) in cases {
        match optimize(gpu(forms), &kernel(instr)) {
            Ok(text) => panic!("{forms} was let through:\n{text}"),
            Err(error) => assert_is_false(&error),
        }
    }
}

#[test]
fn a_false_rule_that_does_not_match_stops_nothing() {
    let text = optimize(gpu(TIMES_SEVEN), &kernel("%r:vgpr_32 = V_MUL_LO_U32_e64 %a, 99")).unwrap();
    assert!(text.contains("V_MUL_LO_U32_e64"), "{text}");
}

#[test]
fn a_true_rule_with_a_narrow_guard_is_applied() {
    let rule = "(rule mine (V_MUL_LO_U32_e64 ?x ?k)
        (where (fits-unsigned 8 ?x) (eq (mul ?k 12345) 808017285)) => (V_MUL_I32_I24_e64 ?x 65453))";
    let body = "%s:vgpr_32 = V_LSHRREV_B32_e64 24, %a, implicit $exec
    %r:vgpr_32 = V_MUL_LO_U32_e64 %s, 65453";
    let text = optimize(gpu(rule).default_rules(false), &kernel(body)).unwrap();
    assert!(text.contains("V_MUL_I32_I24_e64"), "{text}");
}

#[test]
fn only_an_inexact_flag_excuses_a_rule() {
    for (flag, is_excused) in
        [("contract", true), ("reassoc", true), ("nsz", false), ("nnan", false)]
    {
        let rule = format!(
            "(rule mine (V_ADD_F32_e64 (V_MUL_F32_e64 ?a ?b :flags {flag}) ?c :flags {flag})
               => (V_FMA_F32_e64 ?a ?b ?c))"
        );
        let body = format!(
            "%m:vgpr_32 = {flag} nofpexcept V_MUL_F32_e64 0, %a, 0, %b, 0, 0, implicit $mode, implicit $exec
    %r:vgpr_32 = {flag} nofpexcept V_ADD_F32_e64 0, %m, 0, %a, 0, 0, implicit $mode"
        );
        match optimize(gpu(&rule), &kernel(&body)) {
            Ok(text) => assert!(is_excused && text.contains("V_FMA"), "{flag}: {text}"),
            Err(error) => assert!(!is_excused, "{error}"),
        }
    }
}

#[test]
fn what_cannot_be_tested_is_a_warning_and_is_not_applied() {
    let body = "%s:vgpr_32 = V_MUL_LO_U32_e64 %a, %b, implicit $exec
    %r:vgpr_32 = V_MUL_LO_U32_e64 %s, %b";
    for forms in [
        "(rule mine (V_MUL_LO_U32_e64 (V_MUL_LO_U32_e64 ?x ?y) ?y) => (V_CUBEID_F32_e64 ?x ?y ?y))",
        "(commutative V_CUBEID_F32_e64 src0 src1)",
    ] {
        let optimizer = gpu(forms).build().unwrap();
        assert!(optimizer.warnings()[0].message().contains("so it is not applied"), "{forms}");
        assert!(!optimize(gpu(forms), &kernel(body)).unwrap().contains("V_CUBEID"));
    }
}

#[test]
fn a_copy_of_a_shipped_rule_is_tested_once_its_meaning_changes() {
    let shipped = std::fs::read_to_string(path("rules/amdgpu/identities.rules")).unwrap();
    let run = |text: &str, instr: &str| {
        let builder = Optimizer::builder().cpu("gfx1100").default_rules(false);
        optimize(builder.rules_text("identities.rules", text), &kernel(instr))
    };
    let square = "%r:vgpr_32 = V_MUL_LO_U32_e64 %a, %a";
    assert!(run(&shipped, square).is_ok());
    assert!(
        run(&shipped.replace("(family ands ", "(family ands V_MUL_LO_U32_e64 "), square).is_err()
    );
    let shift = "%r:vgpr_32 = V_LSHLREV_B32_e64 3, %a";
    assert!(run(&shipped, shift).is_ok());
    assert!(run(&format!("{shipped} (define (eq a b) (uge a b))"), shift).is_err());
}

#[test]
fn every_target_and_pass_stops() {
    let rule = "(rule mine (VMULS ?a ?b) => (VADDS ?a ?b))";
    let arm = with("arm", rule).cpu("cortex-m7").build().unwrap();
    let text = std::fs::read_to_string(path("tests/pipeline/files/scale.mir")).unwrap();
    let text = regex::Regex::new(", post-instr-symbol <.*>").unwrap().replace_all(&text, "");
    let mut module = Module::parse("scale.mir", &text).unwrap();
    assert_is_false(&arm.pipeline_module(&mut module, None).unwrap_err());
    let arm = with("arm", rule).cpu("cortex-a9").build().unwrap();
    assert_is_false(&arm.optimize_function(&mut module.functions_mut()[0]).unwrap_err());

    let spirv = with("spirv", "(rule mine (ADD_32 ?x ?x) => ?x)").build().unwrap();
    let text = "name: f\nbody: |\n  bb.0:
    %0:_(s32) = OpFunctionParameter
    G_INTRINSIC_W_SIDE_EFFECTS intrinsic(@llvm.spv.assign.type), %0, !{i32 poison}
    %1:_(s32) = G_ADD %0, %0
    G_INTRINSIC_W_SIDE_EFFECTS intrinsic(@llvm.spv.assign.type), %1, !{i32 poison}
    OpReturnValue %1\n";
    let mut module = Module::parse("f.mir", text).unwrap();
    assert_is_false(&Prelegalizer::new().run_simplified(&spirv, &mut module).unwrap_err());

    let riscv = with("riscv", "(rule mine (XORI ?x -1) => (ADDI ?x -1))");
    let riscv = riscv.rules(path("examples/riscv.rules")).cpu("generic-rv64");
    let text = "name: f\nbody: |\n  bb.0:
    %a:gpr = COPY $x10\n    %r:gpr = XORI %a, -1\n    PseudoRET implicit %r\n";
    assert_is_false(&optimize(riscv, text).unwrap_err());
}

#[test]
fn the_command_writes_nothing_and_says_the_same_each_time() {
    let folder = tempfile::tempdir().unwrap();
    let rules = folder.path().join("mine.rules");
    std::fs::write(&rules, format!("(eqmir-rules 1 amdgpu)\n{TIMES_SEVEN}")).unwrap();
    let arguments = ["opt", "-", "--mcpu", "gfx900", "--rules", rules.to_str().unwrap()];
    let [first, second] =
        [(); 2].map(|()| eqmir(&arguments, kernel("%r:vgpr_32 = V_MUL_LO_U32_e64 %a, 7")));
    assert_eq!((first.code, &*first.stdout), (Some(2), ""));
    assert!(first.stderr.contains("mine.rules:2:7") && first.stderr.contains("?x "), "{first:#?}");
    assert_eq!(first.stderr, second.stderr);
}
