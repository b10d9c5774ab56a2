//! `eqmir rules prove` and `eqmir rules test`.

use eqmir::Optimizer;
use eqmir::check::{RuleChecker, RuleOutcome, RuleReport, RuleVerdict};

use crate::common::{Ran, eqmir};

/// Rules that are right only because of something that their twin below lacks.
const RIGHT: [&str; 11] = [
    "(V_LSHLREV_B32_e64 ?n (V_LSHRREV_B32_e64 ?n ?x :flags exact)) => ?x",
    "(V_OR_B32_e64 ?x -1) => -1",
    "(V_ADD_F32_e64 ?x 0 :flags (nsz nnan)) (where (keeps-input-denormals 32) (keeps-output-denormals 32)) => ?x",
    "(V_CMP_LT_U32_e64 (V_ADD_U32_e64 ?x ?y :flags nuw) ?x) => 0",
    "(V_READFIRSTLANE_B32 ?x) (where (is-uniform ?x)) => ?x",
    "(V_CMP_EQ_U32_e64 ?x ?x) => (S_MOV_B64 $exec) (when wavefrontsize64)",
    "(V_XOR_B32_e64 (V_MUL_F32_e64 ?a ?b) 0x80000000) (where (eq (rounding 32) 0) (is-zero ?b)) => (V_MUL_F32_e64 ?a ?b :src0_modifiers 1)",
    "(GLOBAL_STORE_DWORD ?p (V_OR_B32_e64 ?x 0) ?o) => (GLOBAL_STORE_DWORD ?p ?x ?o)",
    "(V_CNDMASK_B32_e64 ?x (V_OR_B32_e64 ?a ?b :flags disjoint) ?m) => (V_CNDMASK_B32_e64 ?x (V_XOR_B32_e64 ?a ?b) ?m)",
    "(V_MFMA_F32_32X32X2F32_mac_e64 ?a ?b ?c) => (V_MFMA_F32_32X32X2F32_e64 ?a ?b ?c)",
    "(bits 256 (part 256 (bits 512 (sequence (bits 256 ?a) ?b)))) => ?b",
];
const WRONG: [&str; 11] = [
    "(V_LSHLREV_B32_e64 ?n (V_LSHRREV_B32_e64 ?n ?x :flags nuw)) => ?x",
    "(V_OR_B32_e64 ?x -1) => ?x",
    "(V_ADD_F32_e64 ?x 0 :flags nnan) (where (keeps-input-denormals 32) (keeps-output-denormals 32)) => ?x",
    "(V_CMP_LT_U32_e64 (V_ADD_U32_e64 ?x ?y :flags nsw) ?x) => 0",
    "(V_READFIRSTLANE_B32 ?x) => ?x",
    "(V_CMP_EQ_U32_e64 ?x ?x) => -1",
    "(V_AND_B32_e64 (V_MUL_F32_e64 ?a ?b) 0x7fffffff) (where (eq (rounding 32) 0) (is-zero ?b)) => (V_MUL_F32_e64 ?a ?b :src0_modifiers 2 :src1_modifiers 2)",
    "(GLOBAL_STORE_DWORD ?p ?x ?o) => (GLOBAL_STORE_DWORD ?p ?x 0)",
    "(V_CNDMASK_B32_e64 ?a (V_OR_B32_e64 ?a ?b :flags disjoint) ?m) => (V_CNDMASK_B32_e64 (V_BFI_B32_e64 ?b 0 ?a) (V_XOR_B32_e64 ?a ?b) ?m)",
    "(V_MFMA_F32_32X32X2F32_mac_e64 ?a ?b ?c) => (V_MFMA_F32_32X32X2F32_e64 ?b ?a ?c)",
    "(bits 256 (part 256 (bits 512 (sequence (bits 256 ?a) ?b)))) => ?a",
];

fn file(forms: &str) -> String {
    format!("(eqmir-rules 1 amdgpu)\n{forms}\n")
}

fn optimizer(rules: &[&str]) -> Optimizer {
    let forms = rules.iter().enumerate().map(|(index, rule)| format!("(rule r{index} {rule})\n"));
    let builder = Optimizer::builder().default_rules(false);
    builder
        .rules_text("mine.rules", file(&forms.collect::<String>()))
        .build()
        .unwrap_or_else(|error| panic!("{error}"))
}

fn command(name: &str, forms: &str, flags: &[&str]) -> Ran {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("mine.rules");
    std::fs::write(&path, file(forms)).unwrap();
    eqmir(&[&["rules", name, path.to_str().unwrap()], flags].concat(), "")
}

#[track_caller]
fn assert_says(ran: Ran, code: i32, text: &str) {
    assert!(
        ran.code == Some(code) && (ran.stdout.contains(text) || ran.stderr.contains(text)),
        "{ran:#?}"
    );
}

#[test]
#[ignore = "needs Z3"]
fn every_shipped_rule_is_proved() {
    assert_all_proved(22);
}

#[test]
#[ignore = "needs Z3"]
fn every_shipped_rule_is_proved_under_llvm_23() {
    assert_all_proved(23);
}

fn assert_all_proved(llvm: u32) {
    let optimizer = Optimizer::builder().llvm(llvm).build().unwrap();
    // The limit is only there to end a run that is stuck.
    let report =
        RuleChecker::new(&optimizer).timeout(std::time::Duration::from_secs(600)).prove().unwrap();
    assert!(report.all_hold(), "{report}");
    let listed = eqmir(&["rules", "list"], "").ok();
    assert!(listed.lines().count() > 100, "{listed}");
    for name in listed.lines().map(|line| line.split_whitespace().last().unwrap()) {
        let is_proved = |rule: &RuleVerdict| {
            rule.name() == name && *rule.outcome() == RuleOutcome::Proved && rule.instances() > 0
        };
        assert!(report.rules().iter().any(is_proved), "`{name}` was not proved");
    }
}

#[test]
fn every_shipped_rule_and_generated_function_passes() {
    let optimizer = Optimizer::builder().build().unwrap();
    let report = RuleChecker::new(&optimizer).functions(2_000).test().unwrap();
    assert!(report.all_hold() && report.to_string().contains("no difference in 2000"), "{report}");
}

fn assert_tells_right_from_wrong(examine: impl Fn(&RuleChecker) -> RuleReport) {
    let report = examine(&RuleChecker::new(&optimizer(&RIGHT)));
    assert!(report.all_hold(), "{report}");
    assert_eq!(report.rules().len(), RIGHT.len());
    let report = examine(&RuleChecker::new(&optimizer(&WRONG)));
    assert_eq!(report.rules().len(), WRONG.len());
    for rule in report.rules() {
        assert!(matches!(rule.outcome(), RuleOutcome::Refuted(_)), "{rule}");
    }
}

#[test]
#[ignore = "needs Z3"]
fn proofs_tell_right_rules_from_wrong() {
    assert_tells_right_from_wrong(|checker| checker.prove().unwrap());
}

#[test]
fn tests_tell_right_rules_from_wrong() {
    assert_tells_right_from_wrong(|checker| checker.test().unwrap());
}

#[test]
#[ignore = "needs Z3"]
fn prove_says_what_became_of_each_rule() {
    let prove = |forms: &str| command("prove", forms, &[]);
    assert_says(prove("(rule good (V_OR_B32_e64 ?x 0) => ?x)"), 0, "1 proved");
    let wrong = "(rule bad (V_OR_B32_e64 ?x 8) (where (ult ?x 9) (ne ?x 8) (ugt ?x 6)) => ?x)";
    assert_says(prove(wrong), 1, "?x          = 0x00000007");
    assert_says(
        prove("(rule idle (V_OR_B32_e64 ?x 8) (where (ult ?x 0)) => ?x)"),
        1,
        "never applies",
    );
    assert_says(
        prove("(rule branch (SI_LOOP ?mask ?to) => (SI_LOOP ?mask ?to))"),
        1,
        "never applies",
    );
    assert_says(
        prove("(rule odd (V_CUBEID_F32_e64 0 0 ?x) => ?x)"),
        1,
        "`V_CUBEID_F32_e64` has no semantics",
    );
    assert_says(
        prove("(commutative V_BFI_B32_e64 src0 src1)"),
        1,
        "refuted: amdgpu/mine: `commutative`",
    );
}

#[test]
fn a_solver_that_fails_proves_nothing() {
    let with = |solver| {
        command(
            "prove",
            "(rule r (V_OR_B32_e64 ?x ?y) => ?x)",
            &["--solver", solver, "--timeout=1"],
        )
    };
    assert_says(with("no-such-solver"), 2, "cannot run the solver");
    assert_says(with("true"), 1, "1 unknown");
    assert_says(with("echo unsat"), 1, "1 unknown");
    assert_says(with("sleep 60"), 1, "no answer in 1s");
}

#[test]
fn names_are_checked() {
    assert_says(eqmir(&["rules", "test", "--only", "xor-slef"], ""), 2, "did you mean `xor-self`");
    assert_says(eqmir(&["rules", "test", "--target", "x86"], ""), 2, "there is no target");
    assert_says(command("test", "", &[]), 2, "no rules to check");
}

#[test]
fn a_failing_function_shrinks_to_a_file_that_shows_the_fault() {
    let optimizer = optimizer(&["(V_OR_B32_e64 ?x ?y) => ?x"]);
    let report = RuleChecker::new(&optimizer).functions(900).test().unwrap().to_string();
    let (_, file) = report.split_once("  # eqmir opt --check").unwrap();
    let file = file.split_once("  ...\n").unwrap().0.split_once('\n').unwrap().1;
    assert!(file.contains("V_OR_B32_e64") && file.lines().count() < 30, "{file}");
    let file: String = file.lines().map(|line| format!("{}\n", &line[2..])).collect();
    assert_eq!(eqmir::mir::Module::parse("shrunk.mir", &file).unwrap().functions().len(), 1);
}
