//! Format 1, and the names in the shipped files.

use eqmir::Optimizer;

use crate::file;

fn names(kind: &str) -> Vec<(&'static str, &'static str)> {
    let lines = include_str!("files/names.txt").lines();
    let names: Vec<_> =
        lines.filter_map(|line| line.strip_prefix(kind)?.trim().split_once(' ')).collect();
    assert!(names.len() > 50, "{kind}");
    names
}

fn load(target: &str, forms: &str) -> Result<Optimizer, eqmir::Error> {
    let text = format!("(eqmir-rules 1 {target})\n{forms}");
    Optimizer::builder().rules_text("mine.rules", text).build()
}

#[test]
fn every_form_loads() {
    for shipped_too in [true, false] {
        let builder = Optimizer::builder().default_rules(shipped_too).rules(file(""));
        builder.build().unwrap_or_else(|error| panic!("{error}"));
    }
}

#[test]
fn every_rule_and_set_can_be_disabled() {
    let builder = names("rule")
        .into_iter()
        .fold(Optimizer::builder(), |builder, (_, name)| builder.disable(name));
    builder.build().unwrap_or_else(|error| panic!("{error}"));
}

#[test]
fn every_family_and_function_is_known() {
    for target in ["amdgpu", "arm", "spirv"] {
        let of_target = |kind| names(kind).into_iter().filter(|each| each.0 == target);
        let forms: String = of_target("family")
            .map(|(_, name)| format!("(family my-{name} (for row in {name}) x)\n"))
            .collect();
        load(target, &forms).unwrap_or_else(|error| panic!("{error}"));
        // No function takes so many arguments, so each call is an error that says which.
        let calls = of_target("function").map(|(_, name)| name).chain(["no-such-function"]);
        let rules: String = calls
            .map(|name| {
                format!(
                    "(rule my-{name} (bits 32 ?x) (where ({name} {})) => ?x)\n",
                    "0 ".repeat(20)
                )
            })
            .collect();
        let error = load(target, &rules).unwrap_err();
        let messages = error.diagnostics().iter().map(|each| each.message());
        let unknown: Vec<_> = messages.filter(|message| message.contains("unknown")).collect();
        assert!(matches!(unknown[..], [only] if only.contains("no-such-function")), "{unknown:?}");
    }
}
