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
