//! Inputs with their exact outputs. A regression test is one more file in `engine/`.

use std::fs;
use std::path::Path;

use eqmir::check::Checker;
use eqmir::mir::Module;
use eqmir::{Optimizer, Outcome, Report};
use regex::Regex;

use crate::common::{files, snapshot};

/// Optimizes a file for the CPU that its first line names, as in `# gfx900. ...`.
fn optimize(file: &Path) -> (Module, Report) {
    let text = fs::read_to_string(file).unwrap();
    let optimizer = Optimizer::builder().cpu(text[2..].split('.').next().unwrap()).build().unwrap();
    let input = Module::open(file).unwrap();
    let mut output = input.clone();
    let report = optimizer.optimize_module(&mut output).unwrap();
    assert_eq!(report.fallbacks(), 0, "{}: {report:?}", file.display());
    for comparison in Checker::new(&optimizer).compare_modules(&input, &output).unwrap() {
        assert!(comparison.agrees(), "{}: {comparison}", file.display());
    }
    (output, report)
}

#[test]
fn engine() {
    for file in files("tests/opt/engine", "mir") {
        snapshot(&file.with_extension("out"), &optimize(&file).0.to_string());
    }
}

/// LLVM's own pass gets each of these wrong, or misses it.
#[test]
fn cases_give_what_their_headers_say() {
    for file in files("tests/opt/cases", "mir") {
        let (output, report) = optimize(&file);
        assert!(matches!(report.functions()[0].outcome(), Outcome::Improved | Outcome::Unchanged));
        let output = output.to_string();
        let (header, body) = output.split_once("body:").unwrap();
        let demands = header.lines().filter_map(|line| line.strip_prefix("# ")?.split_once(": "));
        let demands: Vec<_> =
            demands.filter(|(kind, _)| matches!(*kind, "must" | "never")).collect();
        assert!(!demands.is_empty());
        for (kind, pattern) in demands {
            assert_eq!(
                Regex::new(pattern).unwrap().is_match(body),
                kind == "must",
                "{kind}: {pattern}\n{body}"
            );
        }
    }
}
