//! Each pass of each target answers to its name.

use super::{Optimizer, OptimizerBuilder};
use crate::mir::Module;
use crate::passes::pipeline::Request;
use crate::passes::{Pass, Purpose};
use crate::report::{FunctionReport, Outcome};
use crate::targets::{ARCHITECTURES, has_mir, passes};

/// Each with a builder for a CPU that runs it.
fn all_passes() -> Vec<(&'static dyn Pass, OptimizerBuilder)> {
    let mut all = Vec::new();
    for architecture in ARCHITECTURES.into_iter().filter(|each| has_mir(each.name)) {
        let builder = Optimizer::builder().cpu(architecture.example_cpu);
        all.extend(passes(architecture).iter().map(|&pass| (pass, builder.clone())));
    }
    assert!(all.len() > 20);
    all
}

/// Runs the pass's stage on an empty function.
fn report(pass: &dyn Pass, builder: OptimizerBuilder) -> FunctionReport {
    let mut module = Module::parse("f.mir", "name: f\nbody: |\n  bb.0:\n").unwrap();
    let function = &mut module.functions_mut()[0];
    builder.build().unwrap().run_stage(pass.stage(), function, &Request::new()).unwrap().report
}

#[test]
fn a_pass_can_be_switched_off_unless_safety_needs_it() {
    for (pass, builder) in all_passes() {
        let name = pass.name();
        let failing = builder.fail(name);
        assert!(matches!(report(pass, failing.clone()).outcome, Outcome::FellBack(_)), "{name}");
        if pass.purpose() == Purpose::Safety {
            let error = failing.disable(name).build().unwrap_err().to_string();
            assert!(error.contains(&format!("`{name}` cannot be switched off")), "{error}");
        } else {
            assert_eq!(report(pass, failing.disable(name)).outcome, Outcome::Unchanged, "{name}");
        }
    }
}

#[test]
fn a_pass_that_does_nothing_says_why_if_asked() {
    for (pass, builder) in all_passes() {
        let name = pass.name();
        assert!(report(pass, builder.clone()).near_misses.is_empty(), "{name}");
        assert!(!report(pass, builder.why_not(name)).near_misses.is_empty(), "{name}");
    }
}
