//! The choice of registers' banks. `tests/cases/schedule/` holds what it must achieve.

use crate::common::{path, plugin, run};

/// What the plugin says of a loop of matrix products, with these weights.
fn said(weights: &str) -> String {
    let folder = tempfile::tempdir().unwrap();
    let rules = folder.path().join("mine.rules");
    std::fs::write(&rules, format!("(eqmir-rules 1 amdgpu) {weights}")).unwrap();
    let rules = format!("-eqmir-rules={}", rules.display());
    let case = path("tests/cases/schedule/wmma-operand-banks.ll");
    let target = ["-mtriple=amdgcn", "-mcpu=gfx1100", &case, "-o", "-"];
    let ours = ["-load", plugin(), &rules, "-eqmir-stats", "-eqmir-why-not=operand-banks"];
    run("llc-22", &[target, ours].concat(), "").stderr
}

#[test]
#[ignore = "needs LLVM 22"]
fn registers_move_only_for_enough_gain() {
    assert!(said("").contains("operand-banks x"));
    let refused = said("(weight scheduling-gain 0.5)");
    assert!(
        !refused.contains("operand-banks x") && refused.contains("no other banks"),
        "{refused}"
    );
}
