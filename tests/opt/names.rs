//! What a user's rule file can change of the shipped ones, and what it is warned of.

use eqmir::Optimizer;
use eqmir::mir::Module;

use crate::common::eqmir;

fn with(forms: &str) -> Optimizer {
    let builder = Optimizer::builder().cpu("gfx1100");
    let text = format!("(eqmir-rules 1 amdgpu)\n{forms}");
    builder.rules_text("mine.rules", text).build().unwrap_or_else(|error| panic!("{error}"))
}

/// Whether `instr`, which reads `%0`, is still there after optimizing.
fn keeps(optimizer: &Optimizer, instr: &str) -> bool {
    let text = format!(
        "name: f\nbody: |\n  bb.0:\n    %0:vgpr_32 = COPY $vgpr0\n    %1:vgpr_32 = {instr}, implicit $exec\n    S_ENDPGM 0, implicit %1\n"
    );
    let mut module = Module::parse("f.mir", &text).unwrap();
    assert_eq!(optimizer.optimize_module(&mut module).unwrap().fallbacks(), 0);
    module.to_string().contains(instr)
}

fn warnings(optimizer: &Optimizer) -> Vec<&str> {
    optimizer.warnings().iter().map(|warning| warning.message()).collect()
}

#[test]
fn a_function_means_to_each_file_what_its_author_wrote() {
    // Shipped shifts take their count from `count`, and shipped guards call `eq`.
    let optimizer = with(
        "(define (count x n) (bits 32 0)) (define (eq a b) (ule a b))
         (rule mine (V_MAX_U32_e64 ?x ?k) (where (eq ?k (count ?x ?k))) => ?x)",
    );
    assert!(keeps(&optimizer, "V_LSHLREV_B32_e64 3, %0"));
    assert!(keeps(&optimizer, "V_AND_B32_e64 %0, 5"));
    assert!(!keeps(&optimizer, "V_MAX_U32_e64 %0, 0"));
    assert!(keeps(&optimizer, "V_MAX_U32_e64 %0, 1"));
}

#[test]
fn a_family_adds_to_a_shipped_one_only_on_purpose() {
    const SAME: &str = "V_MIN_U32_e64 %0, %0";
    assert!(keeps(&with(""), SAME));
    let optimizer = with("(extend-family ands V_MIN_U32_e64)");
    assert!(!keeps(&optimizer, SAME) && optimizer.warnings().is_empty());
    let optimizer = with("(family ands V_MIN_U32_e64)");
    assert!(keeps(&optimizer, SAME));
    assert!(optimizer.warnings()[0].hint().unwrap().contains("extend-family"));
    // `and-self` would be wrong for these rows, which are for the user's own rule.
    let optimizer =
        with("(family ands V_MUL_LO_U32_e64) (rule mine (for op in ands) (op ?x 0) => 0)");
    assert!(keeps(&optimizer, "V_MUL_LO_U32_e64 %0, %0"));
    assert!(warnings(&optimizer)[0].contains("shipped family is also called `ands`"));
    // Nor does the user's rule get our rows.
    let optimizer = with(
        "(family ands (V_MAX_U32_e64 0)) (rule mine (for (op unit) in ands) (op ?x unit) => ?x)",
    );
    assert!(!keeps(&optimizer, "V_MAX_U32_e64 %0, 0") && keeps(&optimizer, "V_MAX_U32_e64 %0, %0"));
    let unknown = "(eqmir-rules 1 amdgpu) (extend-family andz V_MIN_U32_e64)";
    let error = Optimizer::builder().rules_text("mine.rules", unknown).build().unwrap_err();
    assert!(error.to_string().contains("did you mean `ands`"), "{error}");
}

#[test]
fn shipped_semantics_win_and_a_difference_is_a_warning() {
    let same = with("(instruction V_AND_B32_e64 (vdst (not (or (not src0) (not src1)))))");
    assert_eq!(warnings(&same), [""; 0]);
    for forms in [
        "(instruction V_AND_B32_e64 (vdst (bits 32 0)))",
        "(instruction V_AND_B32_e64 (vdst (umin src0 src1)))",
    ] {
        let optimizer = with(forms);
        assert!(keeps(&optimizer, "V_AND_B32_e64 %0, 5"));
        assert!(matches!(warnings(&optimizer)[..], [only] if only.contains("disagrees")));
    }
}

#[test]
fn exported_sets_load_without_a_warning() {
    let folder = tempfile::tempdir().unwrap();
    let folder = folder.path().to_str().unwrap();
    eqmir(&["rules", "export", folder], "").ok();
    let file = format!("{folder}/amdgpu/identities.rules");
    let text = std::fs::read_to_string(&file).unwrap();
    std::fs::write(&file, text.replace("(family ands ", "(family ands V_MIN_U32_e64 ")).unwrap();
    let builder = Optimizer::builder().cpu("gfx1100").default_rules(false);
    let optimizer = builder.rules(folder).build().unwrap();
    assert_eq!(warnings(&optimizer), [""; 0]);
    assert!(!keeps(&optimizer, "V_MIN_U32_e64 %0, %0"));
}

#[test]
fn check_tells_of_a_rule_that_can_never_fire() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("mine.rules");
    for (rule, words) in [
        ("(SI_LOOP ?m ?to) => (SI_LOOP ?m ?to)", "can never fire: `SI_LOOP` ends its block"),
        ("(V_CUBEID_F32_e64 0 0 ?x) => ?x", "can never fire: `V_CUBEID_F32_e64` has no semantics"),
        ("(V_NOT_B32_e32 (V_CUBEID_F32_e64 0 0 ?x)) => (V_NOT_B32_e32 ?x)", "can never fire"),
        ("(V_NOT_B32_e32 ?x) => (V_CUBEID_F32_e64 0 0 ?x)", "cannot be proved or tested"),
    ] {
        std::fs::write(&file, format!("(eqmir-rules 1 amdgpu)\n(rule idle {rule})")).unwrap();
        let ran = eqmir(&["rules", "check", file.to_str().unwrap()], "");
        assert!(ran.stderr.contains(words) && ran.stderr.contains("mine.rules:2:7"), "{ran:#?}");
        assert_eq!(ran.ok(), "no errors, 1 warning\n");
    }
}
