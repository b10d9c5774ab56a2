//! Holds each case in the folders here to its header, through the same script that a user would run.
//!
//! A header names the CPU first. `must` and `never` are Python's regular expressions over the final
//! assembly, or for `.mir` over what `eqmir opt` writes. `at most` counts final instructions, and
//! `needs` gives flags. A `.sh` case holds if it exits with 0. A regression test is one more file.

#[path = "../common/mod.rs"]
mod common;

use std::fs;

use common::{code_generator, files, path, plugin, run};
use regex::Regex;

#[test]
#[ignore = "needs LLVM 22"]
fn every_case_holds() {
    let list = |folder| fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let folders = list(path("tests/cases").into()).filter(|each| each.is_dir());
    let files = folders.flat_map(list).map(|file: std::path::PathBuf| file.display().to_string());
    let cases: Vec<String> = files.filter(|file| !file.ends_with(".rules")).collect();
    assert!(!cases.is_empty());
    let demand = Regex::new("(?m)^([#;]|//) (must|never|at most): ").unwrap();
    for case in &cases {
        let demands = case.ends_with(".sh") || demand.is_match(&fs::read_to_string(case).unwrap());
        assert!(demands, "{case} demands nothing");
    }
    assert_hold(&[format!("LOAD=-load '{}'", plugin())], &cases);
}

#[test]
#[ignore = "needs LLVM 23"]
fn no_wrong_code_comes_back_under_llvm_23() {
    let cases = ["ll", "mir"].into_iter().flat_map(|kind| files("tests/cases/wrong", kind));
    let cases: Vec<String> = cases.map(|file| file.display().to_string()).collect();
    assert_hold(&[format!("LLC={}", code_generator()), "LOAD=-eqmir".into()], &cases);
}

fn assert_hold(variables: &[String], cases: &[String]) {
    let command =
        [format!("EQMIR={}", env!("CARGO_BIN_EXE_eqmir")), path("benches/corpus/check-cases")];
    let arguments: Vec<&str> =
        variables.iter().chain(&command).chain(cases).map(String::as_str).collect();
    let ran = run("env", &arguments, "");
    assert_eq!(ran.stdout, format!("{0} of {0} cases hold\n", cases.len()), "{}", ran.stderr);
}
