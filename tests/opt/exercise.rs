//! What the fuzzers in `fuzz/` do with an input. Each function may refuse it, but must not panic or
//! hang. It returns whether the input was accepted.

use std::sync::LazyLock;

use eqmir::Optimizer;
use eqmir::mir::Module;
use eqmir::pipeline::Expander;
use eqmir::prelegalize::Prelegalizer;

const CPUS: [&str; 11] = [
    "gfx1100",
    "gfx900",
    "gfx90a",
    "gfx942",
    "gfx1030",
    "gfx1201",
    "cortex-a8",
    "cortex-a9",
    "cortex-a15",
    "cortex-m7",
    "swift",
];

/// A CPU and a function for each target whose rules are tried out.
const SAMPLES: [(&str, &str, &str); 3] = [
    ("amdgpu", "gfx1030", include_str!("rules/modifiers-gfx1030.mir")),
    ("amdgpu", "gfx900", include_str!("rules/identities-gfx900.mir")),
    ("arm", "cortex-a9", include_str!("../arm/cases/negated-chain.mir")),
];

fn accepted<T>(result: Result<T, eqmir::Error>) -> Option<T> {
    result.inspect_err(|error| assert!(error.to_string().starts_with("error: "))).ok()
}

/// Whatever parses can be printed and parsed again.
pub fn mir(bytes: &[u8]) -> bool {
    let Some(module) = accepted(Module::read("input.mir", bytes)) else { return false };
    if let Err(error) = Module::parse("printed.mir", &module.to_string()) {
        panic!("what was printed does not parse: {error}");
    }
    true
}

/// Loads rules, and optimizes with them.
pub fn rules(bytes: &[u8]) -> bool {
    let text = String::from_utf8_lossy(bytes);
    let builder = Optimizer::builder().rules_text("input.rules", &*text);
    let Some(optimizer) = accepted(builder.build()) else { return false };
    for (_, cpu, sample) in SAMPLES.iter().filter(|(target, ..)| text.contains(target)) {
        let mut module = Module::parse("sample.mir", sample).unwrap();
        let functions = module.functions_mut().iter_mut();
        functions.for_each(|function| function.set_attribute("target-cpu", cpu));
        accepted(optimizer.optimize_module(&mut module));
    }
    true
}

/// Runs the passes of the CPU that the first line names, or those for SPIR-V if it names none.
pub fn optimizer(bytes: &[u8]) -> bool {
    static OPTIMIZERS: LazyLock<[Optimizer; CPUS.len()]> = LazyLock::new(|| {
        CPUS.map(|cpu| Optimizer::builder().cpu(cpu).explain(true).build().unwrap())
    });
    static ANY: LazyLock<Optimizer> = LazyLock::new(|| Optimizer::builder().build().unwrap());

    let Some(input) = accepted(Module::read("input.mir", bytes)) else { return false };
    let run = |pass: &dyn Fn(&mut Module) -> Result<(), eqmir::Error>| {
        let mut module = input.clone();
        accepted(pass(&mut module)).inspect(|()| assert!(!module.to_string().is_empty())).is_some()
    };
    let text = String::from_utf8_lossy(bytes);
    let first_line = text.lines().next().unwrap_or_default();
    let Some(cpu) = CPUS.iter().position(|cpu| first_line.contains(cpu)) else {
        let pass = Prelegalizer::new().assign_types(true);
        return run(&|module| pass.run(module))
            | run(&|module| pass.run_simplified(&ANY, module).map(drop));
    };
    let optimizer = &OPTIMIZERS[cpu];
    if CPUS[cpu] == "cortex-m7" {
        for expander in [None, Some(Expander::Classic), Some(Expander::Peel), Some(Expander::Mve)] {
            run(&|module| optimizer.pipeline_module(module, expander).map(drop));
        }
    }
    run(&|module| optimizer.optimize_module(module).map(drop))
}
