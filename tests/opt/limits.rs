//! Input that is too large or too deep is refused, or handled, without long work.

use eqmir::mir::Module;
use eqmir::{Optimizer, Outcome};

use crate::common::eqmir;

fn repeated(count: usize, piece: impl Fn(usize) -> String) -> String {
    (0..count).map(piece).collect()
}

fn refusal(forms: &str) -> eqmir::Error {
    let text = format!("(eqmir-rules 1 amdgpu)\n{forms}");
    Optimizer::builder().rules_text("large.rules", text).build().unwrap_err()
}

#[test]
fn deep_nesting_is_refused() {
    let error =
        Optimizer::builder().rules_text("deep.rules", "(".repeat(100_000)).build().unwrap_err();
    assert!(error.to_string().contains("deeper than"));
    let error = Module::parse(
        "deep.mir",
        &format!("name: f\nmachineFunctionInfo: {}", "[".repeat(100_000)),
    )
    .unwrap_err();
    assert_eq!(error.diagnostics()[0].place().unwrap().1, 2);
}

#[test]
fn a_huge_file_is_refused_unread() {
    let file = tempfile::NamedTempFile::new().unwrap();
    file.as_file().set_len((1 << 30) + 1).unwrap();
    let ran = eqmir(&["opt", file.path().to_str().unwrap()], "");
    assert!(ran.code == Some(2) && ran.stderr.contains("limit of 1 GiB"), "{ran:?}");
}

#[test]
fn families_cannot_grow_without_end() {
    let doubling = repeated(15, |n| format!("(for a{} {{a{n}}}{{a{n}}})", n + 1));
    let deepening = repeated(500, |n| format!("(family f{} (for r in f{n}) ((((r)))))", n + 1));
    for (forms, message) in [
        (format!("(family f (for a0 word) {doubling} a15)"), "longer than 1024 bytes"),
        (format!("(family f0 a) {deepening}"), "longer than 1024 bytes"),
        (format!("(family f {} a)", "(for a b)".repeat(1000)), "at most 16 `for` clauses"),
        (format!("(family f {} a)", "(for a 0 1 2)".repeat(9)), "more than 10000 instances"),
    ] {
        let error = refusal(&forms);
        assert!(error.diagnostics()[0].message().contains(message), "{}", error.diagnostics()[0]);
    }
}

#[test]
fn a_misspelling_in_a_large_family_is_reported_for_a_few_rows() {
    let rows = repeated(4, |n| format!("(for d{n} 0 1 2 3 4 5 6 7 8 9)"));
    let opcode = "V_ADD_U32_e{d0}{d1}{d2}{d3}";
    for form in
        [format!("(rule r {rows} ({opcode} ?x 0) => ?x)"), format!("(commutative {rows} {opcode})")]
    {
        let error = refusal(&form);
        assert_eq!(error.diagnostics().len(), 10);
        assert!(error.diagnostics()[0].hint().unwrap().contains("V_ADD_U32_e"), "{error}");
    }
}

#[test]
fn each_of_many_errors_has_its_line() {
    let error = refusal(&"bad\n".repeat(20_000));
    assert_eq!(error.diagnostics().len(), 20_000);
    assert_eq!(error.diagnostics()[19_999].place(), Some(("large.rules", 20_001, 1)));
}

#[test]
fn a_function_with_loops_too_deep_to_follow_is_still_optimized() {
    let depth = 1000;
    let headers = repeated(depth, |n| format!("  bb.{}:\n    S_NOP 0\n", n + 1));
    let latches = repeated(depth, |n| {
        format!(
            "  bb.{}:\n    S_CBRANCH_SCC1 %bb.{}, implicit undef $scc\n",
            depth + n + 1,
            depth - n
        )
    });
    let text = format!(
        "name: f\nbody: |\n  bb.0:\n    %0:sreg_32 = S_MOV_B32 7\n{headers}{latches}  bb.9999:\n    S_ENDPGM 0\n"
    );
    let mut module = Module::parse("deep.mir", &text).unwrap();
    let report = Optimizer::builder().cpu("gfx900").build().unwrap().optimize_module(&mut module);
    assert_eq!(*report.unwrap().functions()[0].outcome(), Outcome::Improved);
}
