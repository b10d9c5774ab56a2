//! Small functions with their exact results. Each file's header names its CPU, and its `must` and
//! `never` lines are regular expressions that say why the result is right.

use eqmir::mir::Module;
use eqmir::{FunctionReport, Optimizer, Outcome};
use regex::Regex;

use crate::{TRIPLE, common};

fn header<'t>(text: &'t str, key: &'t str) -> impl Iterator<Item = &'t str> {
    text.lines()
        .filter_map(move |line| line.strip_prefix("# ")?.strip_prefix(key)?.strip_prefix(": "))
}

/// The CPU and the features that a case is for.
fn target(text: &str) -> (&str, String) {
    let features = ["+neon"].into_iter().chain(header(text, "features"));
    (header(text, "cpu").next().unwrap(), features.collect::<Vec<_>>().join(","))
}

/// The result without its header, and the report on its first function.
fn optimize(text: &str) -> (String, FunctionReport) {
    let (cpu, features) = target(text);
    let optimizer =
        Optimizer::builder().triple(TRIPLE).cpu(cpu).features(features).build().unwrap();
    let mut module = Module::parse("case.mir", &text[text.find("---").unwrap()..]).unwrap();
    let report = optimizer.optimize_module(&mut module).unwrap();
    assert_eq!(report.fallbacks(), 0, "{:?}", report.functions());
    (module.to_string(), report.functions()[0].clone())
}

fn case(name: &str) -> String {
    std::fs::read_to_string(common::path(&format!("tests/arm/cases/{name}.mir"))).unwrap()
}

#[test]
fn results_are_as_recorded() {
    for file in common::files("tests/arm/cases", "mir") {
        let text = std::fs::read_to_string(&file).unwrap();
        let (result, _) = optimize(&text);
        for (key, wanted) in [("must", true), ("never", false)] {
            for pattern in header(&text, key) {
                let is_found = Regex::new(pattern).unwrap().is_match(&result);
                assert!(is_found == wanted, "{}: {key}: {pattern}\n{result}", file.display());
            }
        }
        common::snapshot(&file.with_extension("out"), &result);
    }
}

#[test]
#[ignore = "needs LLVM 22"]
fn results_pass_llvms_verifier() {
    for file in common::files("tests/arm/cases", "mir") {
        let text = std::fs::read_to_string(&file).unwrap();
        let (cpu, features) = target(&text);
        let flags = format!(
            "-x mir -mtriple={TRIPLE} -mcpu={cpu} -mattr={features} -start-before=detect-dead-lanes -verify-machineinstrs"
        );
        common::run("llc-22", &flags.split(' ').collect::<Vec<_>>(), optimize(&text).0).ok();
    }
}

#[test]
fn halves_stay_apart_where_a_word_needs_alignment_or_has_them_the_other_way_round() {
    for (triple, features) in
        [("thumbv7em-none-eabi", "+strict-align"), ("thumbebv7em-none-eabi", "")]
    {
        let mut module = Module::parse("halves.mir", &case("paired-halves")).unwrap();
        let optimizer =
            Optimizer::builder().triple(triple).cpu("cortex-m7").features(features).build();
        optimizer.unwrap().optimize_module(&mut module).unwrap();
        assert_eq!(module.to_string().matches(" = t2LDRSH").count(), 8, "{triple}");
    }
}

#[test]
fn a_recurrence_is_timed_by_its_latency() {
    // 32 trips of a multiply-accumulate that takes 8 cycles, and waits for the one before.
    let (_, report) = optimize(&case("accumulator-in-loop"));
    let (before, after) = (report.cycles_before().unwrap(), report.cycles_after().unwrap());
    assert!((256.0..272.0).contains(&before) && after < before, "{report}");
    assert!(report.cost_after() < report.cost_before());
}

#[test]
fn stats_show_modelled_cycles_where_there_is_a_model() {
    let stats = |cpu| {
        let arguments = ["opt", "-", "--stats", "--mcpu", cpu, "--mattr", "+neon"];
        common::eqmir(&arguments, case("accumulator-in-loop")).stderr
    };
    assert!(stats("cortex-a9").contains("modelled cycles"));
    assert!(
        stats("cortex-a53").contains("modelled cost") && !stats("cortex-a53").contains("cycles")
    );
}

#[test]
fn a_function_for_size_is_not_made_longer() {
    let mut module = Module::parse("case.mir", &case("accumulator-in-loop")).unwrap();
    module.functions_mut()[0].set_attribute("minsize", "");
    let report = Optimizer::builder()
        .cpu("cortex-a9")
        .features("+neon")
        .build()
        .unwrap()
        .optimize_module(&mut module)
        .unwrap();
    assert_eq!(*report.functions()[0].outcome(), Outcome::Unchanged);
}

#[test]
fn a_small_gain_beside_a_loop_is_taken_only_for_size_or_on_request() {
    let stores = "    t2STRi12 %a, %p, 8, 14, $noreg :: (volatile store (s32))\n".repeat(80);
    let again = "    t2CMPri %b, 0, 14, $noreg, implicit-def $cpsr\n    t2Bcc %bb.1, 1, $cpsr\n";
    let looping = format!("  bb.1:\n    successors: %bb.1(31), %bb.2(1)\n{stores}{again}  bb.2:\n");
    let text = case("far-constant").replace("  bb.1:\n", &looping);
    let own = "(rule mine (t2SMLABB (t2ASRri ?a 16) ?b ?c) => (t2SMLATB ?a ?b ?c))";
    for (rules, attribute, applies) in [
        ("", "nounwind", false),
        ("", "optsize", true),
        ("(weight least-gain 0)", "nounwind", true),
        (own, "nounwind", true),
    ] {
        let mut module = Module::parse("case.mir", &text).unwrap();
        module.functions_mut()[0].set_attribute(attribute, "");
        let builder = Optimizer::builder().triple(TRIPLE).cpu("cortex-m4").why_not("read-half");
        let builder = builder.rules_text("mine.rules", format!("(eqmir-rules 1 arm) {rules}"));
        let builder =
            if rules == own { builder.disable("read-half").why_not("mine") } else { builder };
        let report = builder.build().unwrap().optimize_module(&mut module).unwrap();
        assert_eq!(module.to_string().contains("= t2SMLATB"), applies, "{rules} {attribute}");
        assert_eq!(report.functions()[0].near_misses()[0].contains("`least-gain`"), !applies);
    }
}

#[test]
fn each_report_on_cortex_m7_has_cycles() {
    let text = case("paired-halves");
    let (_, report) = optimize(&text);
    let before = report.cycles_before().unwrap();
    let after = report.cycles_after().unwrap();
    assert!(0.0 < after && after < before, "{report}");
    let arguments = ["opt", "-", "--stats=json", "--mcpu", "cortex-m7"];
    let json: serde_json::Value =
        serde_json::from_str(&common::eqmir(&arguments, &text).stderr).unwrap();
    assert_eq!(
        json["functions"][0]["cycles"],
        serde_json::json!({ "before": before, "after": after })
    );
}
