//! Rule files as users have stored them.

use eqmir::Optimizer;

use crate::common::eqmir;
use crate::file;

#[test]
fn every_form_loads() {
    for shipped_too in [true, false] {
        let builder = Optimizer::builder().default_rules(shipped_too).rules(file(""));
        builder.build().unwrap_or_else(|error| panic!("{error}"));
    }
}

#[test]
fn a_file_that_added_to_shipped_families_keeps_its_rules_and_is_told() {
    let ran = eqmir(&["rules", "test", &file("families.rules"), "--functions=0", "--verbose"], "");
    assert!(ran.stderr.contains("`ors`") && ran.stderr.contains("extend-family"), "{ran:#?}");
    let passed = ran.ok();
    for name in ["my-xor", "my-not", "my-and"] {
        assert!(passed.contains(&format!("passed: amdgpu/families: `{name}`")), "{passed}");
    }
}

#[test]
fn files_that_need_a_removed_set_still_do_their_work() {
    let keeps_mask = |flags: &[&str]| {
        let arguments = ["opt", &file("signs.mir"), "--mcpu=gfx1030"];
        eqmir(&[&arguments[..], flags].concat(), "").ok().contains("V_AND_B32")
    };
    assert!(keeps_mask(&[]));
    for rules in ["leaning.rules", "signs.rules"] {
        assert!(!keeps_mask(&["--rules", &file(rules)]), "{rules}");
    }
}
