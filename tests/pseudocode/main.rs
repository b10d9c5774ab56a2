//! Holds every AMDGPU definition against the pseudocode in AMD's manuals. See `docs/pseudocode.md`.

mod arithmetic;
mod binding;
mod case;
mod differences;
mod judge;
mod machine;
mod manual;
mod number;
mod syntax;

use std::collections::{BTreeMap, BTreeSet};

use eqmir::Optimizer;
use eqmir::host::probe::{Definitions, samples};
use itertools::Itertools;
use rayon::prelude::*;

use crate::differences::{DIFFERENCES, matches};
use crate::judge::{Verdict, judge};
use crate::manual::{Generation, Manual};

const DOCS: &str = include_str!("../../docs/pseudocode.md");
/// For each definition on each CPU, unless `EQMIR_PSEUDOCODE_CASES` says otherwise.
const CASES: usize = 300;

/// The verdicts on one CPU for the opcodes that fit a pattern.
fn verdicts(
    optimizer: &Optimizer,
    (cpu, features): (&str, &str),
    opcodes: &str,
) -> Vec<(&'static str, Verdict)> {
    let definitions = Definitions::new(optimizer, cpu, features).unwrap();
    let manual = Manual::new(
        match ["gfx12-insts", "gfx10-insts"].map(|each| definitions.has_feature(each)) {
            [true, _] => Generation::Rdna4,
            [_, true] => Generation::Rdna3,
            _ => Generation::Cdna,
        },
    );
    let cases = std::env::var("EQMIR_PSEUDOCODE_CASES").map_or(CASES, |text| text.parse().unwrap());
    let (seed, lanes) = (format!("{cpu}{features}"), definitions.lanes());
    // The pseudocode has gfx950's floats of 8 bits.
    let has_older_floats = cpu == "gfx942";
    let is_described = |name: &str| !has_older_floats || !matches("V_CVT_*F32_*8_*", name);
    let chosen = definitions
        .all()
        .filter(|each| matches(opcodes, each.name()) && is_described(each.name()))
        .collect_vec();
    chosen
        .par_iter()
        .map(|each| (each.name(), judge(each, &manual, lanes, (&seed, cases))))
        .collect()
}

/// The patterns in the first column of the table under a heading of the docs.
fn documented(heading: &str) -> BTreeSet<&'static str> {
    let section = DOCS.split("\n## ").find(|section| section.starts_with(heading)).unwrap();
    let rows = section.lines().filter(|line| line.starts_with("| `"));
    let opcodes = |row: &'static str| {
        let (opcodes, reason) = row.trim_matches('|').split_once('|').unwrap();
        assert!(!reason.trim().is_empty(), "{opcodes} needs a reason");
        opcodes.split('`').skip(1).step_by(2)
    };
    rows.flat_map(opcodes).collect()
}

#[test]
fn every_definition_agrees_or_is_listed() {
    let optimizer = Optimizer::builder().build().unwrap();
    let listed = documented("Not judged");
    let (mut faults, mut needed, mut met) = (BTreeMap::new(), BTreeSet::new(), BTreeSet::new());
    let mut agreed = BTreeSet::new();
    for &cpu in samples("amdgpu").iter().chain(&[("gfx942", ""), ("gfx1150", "")]) {
        let verdicts = verdicts(&optimizer, cpu, "*");
        assert!(verdicts.len() > 400, "{cpu:?} has only {} definitions", verdicts.len());
        for (name, verdict) in verdicts {
            let fault = match (verdict, listed.iter().find(|pattern| matches(pattern, name))) {
                (Verdict::Agrees(differences), None) => {
                    met.extend(differences);
                    agreed.insert(name);
                    continue;
                }
                (Verdict::NotJudged(_), Some(&pattern)) => {
                    needed.insert(pattern);
                    continue;
                }
                (Verdict::Agrees(_), Some(pattern)) => {
                    format!("is judged, but listed as `{pattern}`")
                }
                (Verdict::NotJudged(why), None) => format!("is not judged, and not listed: {why}"),
                (Verdict::Differs(how), _) => format!("differs: {how}"),
            };
            faults.entry(name).or_insert(format!("{name} on {} {fault}", cpu.0));
        }
    }
    println!("{} opcodes agree", agreed.len());
    assert!(faults.is_empty(), "see docs/pseudocode.md\n{}", faults.values().join("\n"));
    assert_eq!(needed, listed, "the docs list an opcode that has no definition");
    assert_eq!(met, DIFFERENCES.map(|each| each.0).into(), "a difference is never met");
    assert_eq!(met, documented("Deliberate differences"));
}

/// The verdict on a definition of an opcode that we do not ship.
fn verdict_on(opcode: &str, clauses: &str) -> Verdict {
    let text = format!("(eqmir-rules 1 amdgpu) (instruction {opcode} {clauses})");
    let optimizer = Optimizer::builder().rules_text("mine.rules", text).build().unwrap();
    verdicts(&optimizer, ("gfx1100", ""), opcode).pop().unwrap().1
}

#[test]
fn a_wrong_definition_is_caught() {
    let quad = |n| format!("(shl (zext 32 (ne (slice {} 4 src0) 0)) {n})", 4 * n);
    let quads = |scc| format!("(sdst (or {})) (scc {scc})", (0..8).map(quad).join(" "));
    let product = |is_zero| format!("(vdst (finish (if {is_zero} 0 (times (a 32) (b 32)))))");
    let (right, either) =
        (product("(or (is-zero (a 32)) (is-zero (b 32)))"), "V_MUL_LEGACY_F32_e64");
    for (opcode, clauses) in [("S_QUADMASK_B32", &quads("(ne src0 0)")), (either, &right)] {
        let verdict = verdict_on(opcode, clauses);
        assert!(matches!(verdict, Verdict::Agrees(_)), "{clauses}: {verdict:?}");
    }
    for (opcode, clauses) in [
        // Wrong only for zero.
        ("S_QUADMASK_B32", quads("1")),
        (either, product("(is-zero (a 32))")),
        (either, right.replace("finish", "flush-output")),
        (either, right.replace("finish", "modified")),
        (either, right.replace("(a 32)", "(flush-input src0)")),
        (either, right.replace("(times (a 32) (b 32))", "(fmul (a 32) (b 32) 0)")),
    ] {
        let verdict = verdict_on(opcode, &clauses);
        assert!(matches!(verdict, Verdict::Differs(_)), "{clauses}: {verdict:?}");
    }
}

#[test]
fn a_definition_that_says_nothing_does_not_pass() {
    let verdict = verdict_on("S_QUADMASK_B32", "(sdst (unspecified 32)) (scc (ne src0 0))");
    assert!(matches!(verdict, Verdict::NotJudged(_)), "{verdict:?}");
}
