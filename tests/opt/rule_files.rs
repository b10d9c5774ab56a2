//! What a rule's author works with: examples, the formatter, and plain answers.

use std::collections::BTreeSet;
use std::fs;

use eqmir::Optimizer;
use eqmir::check::RuleChecker;
use proptest::prelude::*;

use crate::common::{Ran, eqmir, path};

const TIMES_SEVEN: &str = "(eqmir-rules 1 amdgpu)
(rule times-seven (V_MUL_LO_U32_e64 ?x 7) => (V_SUB_U32_e64 (V_LSHLREV_B32_e64 3 ?x) ?x))
";

fn example(factor: u32, arrow: &str) -> String {
    format!(
        "(example times-seven gfx900
  | %0:vgpr_32 = COPY $vgpr0
  | %1:vgpr_32 = V_MUL_LO_U32_e64 %0, {factor}
  | S_ENDPGM 0, implicit %1
  {arrow})
"
    )
}

/// Runs a subcommand of `eqmir rules` on a file with this text. Also gives the text afterwards.
fn on_file(text: &str, command: &[&str]) -> (Ran, String) {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("mine.rules");
    fs::write(&file, text).unwrap();
    let ran = eqmir(&[&["rules"], command, &[file.to_str().unwrap()]].concat(), "");
    (ran, fs::read_to_string(file).unwrap())
}

#[test]
fn each_shipped_rule_for_a_gpu_or_a_microcontroller_has_an_example_that_passes() {
    let optimizer = Optimizer::builder().build().unwrap();
    let runs = RuleChecker::new(&optimizer).examples().unwrap();
    let faults: Vec<String> =
        runs.iter().filter_map(|run| run.fault()).map(|it| it.to_string()).collect();
    assert!(faults.is_empty(), "{}", faults.join("\n\n"));
    let shown: BTreeSet<&str> = runs.iter().map(|run| run.rule()).collect();
    let listed = eqmir(&["rules", "list"], "").ok();
    for line in listed.lines() {
        let [target, set, rule] = line.split_whitespace().collect::<Vec<_>>()[..] else {
            panic!("{line}")
        };
        // Those against stalls depend on the order of whole blocks, and have cases in tests/arm.
        let needs_one = target == "amdgpu" || target == "arm" && !["lanes", "mlx"].contains(&set);
        assert!(!needs_one || shown.contains(rule), "`{rule}` has no example");
    }
}

#[test]
fn an_example_fails_until_it_is_updated_and_again_when_its_rule_stops_firing() {
    let text = format!("{TIMES_SEVEN}{}; The end.\n", example(7, "=>"));
    let (ran, _) = on_file(&text, &["test", "--functions=0"]);
    assert_eq!(ran.code, Some(1));
    assert!(
        ran.stdout.contains("mine.rules:3:10") && ran.stdout.contains("--update"),
        "{}",
        ran.stdout
    );

    let (ran, updated) = on_file(&text, &["test", "--update"]);
    assert_eq!(ran.ok(), "examples: 0 passed, 1 updated\n");
    assert!(
        updated.contains("  | %1:vgpr_32 = V_SUB_U32_e64 %2, %0, 0\n  )\n; The end."),
        "{updated}"
    );
    for saved in [updated.clone(), format!("\u{feff}{}", updated.replace('\n', "\r\n"))] {
        assert_eq!(on_file(&saved, &["test", "--examples"]).0.ok(), "examples: 1 passed\n");
    }

    let stopped = updated.replace("?x 7) =>", "?x 7) (where (is-uniform ?x)) =>");
    let (ran, after) = on_file(&stopped, &["test", "--update"]);
    assert!(ran.code == Some(1) && ran.stdout.contains("the rule does not fire"), "{}", ran.stdout);
    assert_eq!(after, stopped);
}

#[test]
fn an_example_can_say_what_must_not_come_out() {
    for (example, complaint) in [
        (example(11, "=/>"), None),
        (example(7, "=/>"), Some("the rule fires")),
        (example(11, "=/>\n  | V_MUL_LO\n"), Some("`V_MUL_LO` comes out")),
        (
            example(7, "=>").replace("example times-seven", "example times-sevn"),
            Some("`times-seven`?"),
        ),
        (example(7, "=>").replace("gfx900", "gfx9"), Some("`gfx9` is not supported")),
        (example(7, "=>").replace("%0, 7", "%0,, 7"), Some("mine.rules:3:10")),
        (example(7, ""), Some("expected `(example RULE CPU")),
    ] {
        let (ran, _) = on_file(&format!("{TIMES_SEVEN}{example}"), &["test", "--examples"]);
        let said = ran.stdout + &ran.stderr;
        assert_eq!(ran.code == Some(0), complaint.is_none(), "{said}");
        assert!(said.contains(complaint.unwrap_or("1 passed")), "{said}");
    }
}

#[test]
fn the_shipped_files_are_laid_out() {
    eqmir(&["rules", "fmt", "--check", &path("rules"), &path("examples")], "").ok();
}

#[test]
fn the_formatter_keeps_comments_and_line_breaks() {
    let untidy = "\n;; Title.  \n( eqmir-rules 1   any ) (define (f x)  ; Why.\n\t\t(if x\n 1\n 2\n)\n)\n\n\n\n(a\n|  b ; (c\n)";
    let tidy = ";; Title.\n(eqmir-rules 1 any)\n(define (f x) ; Why.\n  (if x\n      1\n      2))\n\n(a\n  |  b ; (c\n  )\n";
    let (ran, kept) = on_file(untidy, &["fmt", "--check"]);
    assert!(ran.code == Some(1) && ran.stdout.contains("mine.rules") && kept == untidy);
    assert_eq!(on_file(untidy, &["fmt"]).1, tidy);
    assert_eq!(on_file(&untidy.replace('\n', "\r\n"), &["fmt"]).1, tidy);
    let (ran, kept) = on_file("(a\n    (b)", &["fmt"]);
    assert!(ran.code == Some(2) && ran.stderr.contains("never closed") && kept == "(a\n    (b)");
}

fn any_layout() -> impl Strategy<Value = String> {
    let word = prop::sample::select(vec![
        "a",
        "let",
        "?é",
        "; note (\n",
        "\n| x) y\n",
        "\n",
        "\n\n\n",
        "\t",
    ]);
    word.prop_map(String::from).prop_recursive(4, 40, 6, |inner| {
        prop::collection::vec(inner, 0..6).prop_map(|items| format!("({})", items.join(" ")))
    })
}

proptest! {
    #![proptest_config(ProptestConfig::with_cases(60))]
    #[test]
    fn formatting_changes_only_space_and_settles_at_once(text in any_layout()) {
        let text = format!("\n{text}").replace("\n| x", "w\n| x");
        let (ran, once) = on_file(&text, &["fmt"]);
        prop_assert_eq!(ran.code, Some(0));
        let letters = |text: &str| text.split_whitespace().collect::<String>();
        prop_assert_eq!(letters(&once), letters(&text));
        prop_assert_eq!(on_file(&once, &["fmt", "--check"]).0.code, Some(0));
    }
}

#[test]
fn a_mistyped_thumb_opcode_gets_a_suggestion() {
    for rule in [
        "(t2ADDrx ?a ?b) => ?a",
        "(t2SUBrr ?a ?b) => (t2ADDrx ?a ?b)",
        "(t2SUBrr (t2ADDrx ?a ?b) ?b) => ?a",
    ] {
        let said = on_file(&format!("(eqmir-rules 1 arm) (rule r {rule})"), &["check"]).0.stderr;
        assert!(
            said.contains("unknown opcode `t2ADDrx`") && said.contains("did you mean `t2ADDr"),
            "{said}"
        );
    }
}

fn why_not(rules: &str, source: &str) -> String {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("mine.rules");
    fs::write(&file, rules).unwrap();
    let function = format!(
        "name: f\nbody: |\n  bb.0:\n    %0:vgpr_32 = COPY $vgpr0
    %1:vgpr_32 = V_MUL_LO_U32_e64 {source}, 7, implicit $exec\n    S_ENDPGM 0, implicit %1\n"
    );
    let flags = ["--mcpu=gfx900", "--why-not=times-seven", "--rules", file.to_str().unwrap()];
    eqmir(&[&["opt", "-"], &flags[..]].concat(), function).stderr
}

#[test]
fn why_not_names_a_physical_register_and_gives_both_costs() {
    let said = why_not(TIMES_SEVEN, "$vgpr1");
    assert!(said.contains("operand `src0` is the physical register `$vgpr1`"), "{said}");
    let said = why_not(&format!("{TIMES_SEVEN}(weight V_SUB_U32_e64 1000)"), "%0");
    let costs = regex::Regex::new(r"would cost ([\d.]+) with it, and costs ([\d.]+)").unwrap();
    let costs = costs.captures(&said).unwrap_or_else(|| panic!("{said}"));
    assert!(costs[1].parse::<f64>().unwrap() > costs[2].parse().unwrap(), "{said}");
}

#[test]
fn a_solver_that_crashes_or_runs_out_of_time_refutes_nothing() {
    let folder = tempfile::tempdir().unwrap();
    // The last one says `sat` to all, but never gives the values.
    let answers =
        "while read -r line; do case $line in *check-sat*) echo sat;; *get-value*) exec sleep 9;;
        '(echo '*) echo \"${line:6:-1}\";; esac; done";
    for (script, complaint) in [
        ("kill -SEGV $$", "the solver crashed (signal: 11"),
        ("exit 3", "the solver crashed (exit status: 3)"),
        (answers, "the solver gave no answer in 1s"),
    ] {
        let solver = folder.path().join("solver");
        fs::write(&solver, script).unwrap();
        let solver = format!("--solver=bash {}", solver.display());
        let (ran, _) = on_file(TIMES_SEVEN, &["prove", &solver, "--timeout=1"]);
        assert_eq!(ran.code, Some(1));
        assert!(
            ran.stdout.contains(complaint) && !ran.stdout.contains("refuted"),
            "{}",
            ran.stdout
        );
    }
}

/// Each block of `docs/rules.md` that starts as a file does is one, and its examples pass.
#[test]
fn the_examples_in_the_manual_pass() {
    let manual = fs::read_to_string(path("docs/rules.md")).unwrap();
    let blocks = manual.split("```lisp\n").skip(1).filter_map(|rest| rest.split("```").next());
    let blocks: Vec<&str> = blocks.filter(|block| block.contains("(example ")).collect();
    assert!(blocks.len() >= 9, "{}", blocks.len());
    for block in blocks {
        let (ran, _) = on_file(block, &["test", "--functions=0"]);
        assert!(
            ran.code == Some(0) && ran.stdout.contains("examples: 1 passed"),
            "{block}{}{}",
            ran.stdout,
            ran.stderr
        );
    }
}
