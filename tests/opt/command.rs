//! The `eqmir` command.

use std::fs;
use std::process::{Command, Stdio};

use crate::common::{eqmir, path};

fn example() -> String {
    path("examples/shade.mir")
}

#[test]
fn output_can_replace_the_input_and_an_error_leaves_it_alone() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("kernel.mir");
    let name = file.to_str().unwrap();
    fs::copy(example(), &file).unwrap();
    assert_eq!(eqmir(&["opt", name, "-o", name, "--mcpu", "gfx1"], "").code, Some(2));
    assert_eq!(fs::read(&file).unwrap(), fs::read(example()).unwrap());
    assert_eq!(eqmir(&["opt", name, "-o", name], "").ok(), "");
    assert_eq!(
        fs::read_to_string(&file).unwrap(),
        eqmir(&["opt", "-"], fs::read(example()).unwrap()).ok()
    );
    assert_eq!(fs::read_dir(&folder).unwrap().count(), 1);
}

#[test]
fn a_closed_pipe_is_not_an_error() {
    let mut command = Command::new(env!("CARGO_BIN_EXE_eqmir"));
    let mut child = command.args(["opt", &example()]).stdout(Stdio::piped()).spawn().unwrap();
    drop(child.stdout.take());
    assert!(child.wait().unwrap().success());
}

#[test]
fn stats_and_explanations_name_the_rules() {
    let table = eqmir(&["opt", &example(), "--stats", "--check"], "");
    assert_eq!(table.code, Some(0));
    assert!(
        table.stderr.contains("fallbacks=0") && table.stderr.contains("clamp-literal-form"),
        "{}",
        table.stderr
    );
    let json: serde_json::Value =
        serde_json::from_str(&eqmir(&["opt", &example(), "--stats=json"], "").stderr).unwrap();
    let cost = |side: &str| -> f64 {
        json["functions"]
            .as_array()
            .unwrap()
            .iter()
            .map(|each| each["cost"][side].as_f64().unwrap())
            .sum()
    };
    let explained = eqmir(&["opt", &example(), "--explain"], "").stderr;
    let savings = explained
        .split("saves ")
        .skip(1)
        .map(|rest| rest.split(' ').next().unwrap().parse::<f64>().unwrap());
    assert!((savings.sum::<f64>() - (cost("before") - cost("after"))).abs() < 10.0, "{explained}");
}

#[test]
fn check_fails_on_what_an_inexact_rule_does() {
    let folder = tempfile::tempdir().unwrap();
    fs::write(
        folder.path().join("wrong.rules"),
        "(eqmir-rules 1 amdgpu) (rule wrong (V_FMAAK_F32 ?x ?y ?z :flags contract) => ?x)",
    )
    .unwrap();
    let text = fs::read_to_string(example()).unwrap();
    let text = text.replace("nofpexcept V_FMAAK", "contract nofpexcept V_FMAAK");
    let ran = eqmir(&["opt", "-", "--check", "--rules", folder.path().to_str().unwrap()], text);
    assert_eq!((ran.code, &*ran.stdout), (Some(1), ""));
}

#[test]
fn why_not_names_what_stopped_a_rule() {
    let case = path("tests/opt/cases/omod-then-clamp.mir");
    let why = |flags: &[&str]| {
        eqmir(&[&["opt", &case, "--mcpu", "gfx900", "--why-not", "omod-f32"], flags].concat(), "")
            .stderr
    };
    assert!(why(&[]).contains("it applied"));
    assert!(
        why(&["--fp-mode", "ieee=true"])
            .contains("the guard `(may-scale 32)` is not known to hold")
    );
    let strict = fs::read_to_string(&case).unwrap().replace("nsz ", "");
    assert!(
        eqmir(&["opt", "-", "--mcpu", "gfx900", "--why-not", "omod-f32"], strict)
            .stderr
            .contains("lacks the flags `nsz`")
    );
}

#[test]
fn why_not_sees_a_rule_for_a_second_result() {
    let case = path("tests/opt/samples/carries-gfx900.mir");
    let arguments = ["opt", &case, "--mcpu", "gfx900", "--why-not", "carry-of-multiply-add"];
    let why = eqmir(&arguments, "").stderr;
    assert!(why.contains("it applied"), "{why}");
}

#[test]
fn why_not_says_why_a_match_gave_no_result() {
    let folder = tempfile::tempdir().unwrap();
    let rules = folder.path().join("scalar.rules");
    let rule = "(rule scalar-and (V_AND_B32_e64 ?a ?b) => (S_AND_B32 ?a ?b))";
    fs::write(&rules, format!("(eqmir-rules 1 amdgpu) {rule}")).unwrap();
    let flags = ["--rules", rules.to_str().unwrap(), "--why-not", "scalar-and"];
    let why = eqmir(&[&["opt", &example()], &flags[..]].concat(), "").stderr;
    assert!(why.contains("operand `src0` of its result needs the value in another bank"), "{why}");
}

#[test]
fn exported_rules_do_what_the_shipped_ones_do() {
    let folder = tempfile::tempdir().unwrap();
    let name = folder.path().to_str().unwrap();
    eqmir(&["rules", "export", name], "").ok();
    assert_eq!(eqmir(&["rules", "export", name], "").code, Some(2));
    let shipped = eqmir(&["opt", &example()], "").ok();
    assert_eq!(
        eqmir(&["opt", &example(), "--no-default-rules", "--rules", name], "").ok(),
        shipped
    );
    assert_ne!(eqmir(&["opt", &example(), "--no-default-rules"], "").ok(), shipped);
}

#[test]
fn the_shipped_rules_have_no_errors() {
    eqmir(&["rules", "check"], "").ok();
}

#[test]
fn mine_describe_and_completions_say_something_true() {
    let mined = eqmir(&["mine", &example(), "--disable", "addresses"], "").ok();
    assert!(mined.contains("(V_ADDC_U32_e64 _ _ (V_ADD_CO_U32_e64 _ _))"), "{mined}");
    let described = eqmir(&["describe", "V_FMAC_F32_e64", "--mcpu", "gfx900"], "").ok();
    assert!(described.contains("not available on gfx900") && described.contains("tied to vdst"));
    assert!(eqmir(&["completions", "bash"], "").ok().contains("--no-default-rules"));
}
