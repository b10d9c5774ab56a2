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
    ("amdgpu", "gfx1030", include_str!("samples/modifiers-gfx1030.mir")),
    ("amdgpu", "gfx900", include_str!("samples/identities-gfx900.mir")),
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

/// Runs `pass` on a fresh parse of the input, and prints the result.
fn transform<T>(bytes: &[u8], pass: impl FnOnce(&mut Module) -> Result<T, eqmir::Error>) -> bool {
    let Some(mut module) = accepted(Module::read("input.mir", bytes)) else { return false };
    accepted(pass(&mut module)).inspect(|_| assert!(!module.to_string().is_empty())).is_some()
}

fn optimizer_for(cpu: &str) -> &'static Optimizer {
    static OPTIMIZERS: LazyLock<[Optimizer; CPUS.len()]> = LazyLock::new(|| {
        CPUS.map(|cpu| Optimizer::builder().cpu(cpu).explain(true).build().unwrap())
    });
    &OPTIMIZERS[CPUS.iter().position(|each| cpu.contains(each)).unwrap_or(0)]
}

/// Optimizes for the CPU that the first line names.
pub fn optimizer(bytes: &[u8]) -> bool {
    let text = String::from_utf8_lossy(bytes);
    let optimizer = optimizer_for(text.lines().next().unwrap_or_default());
    transform(bytes, |module| optimizer.optimize_module(module))
}

/// Pipelines for Cortex-M7, by the cost model and then with each expander.
pub fn pipeliner(bytes: &[u8]) -> bool {
    let optimizer = optimizer_for("cortex-m7");
    let expanders = [None, Some(Expander::Classic), Some(Expander::Peel), Some(Expander::Mve)];
    expanders
        .into_iter()
        .all(|each| transform(bytes, |module| optimizer.pipeline_module(module, each)))
}

/// Pre-legalizes SPIR-V, without and with its rules.
pub fn prelegalizer(bytes: &[u8]) -> bool {
    static OPTIMIZER: LazyLock<Optimizer> = LazyLock::new(|| Optimizer::builder().build().unwrap());
    let pass = Prelegalizer::new().assign_types(true);
    transform(bytes, |module| pass.run(module))
        & transform(bytes, |module| pass.run_simplified(&OPTIMIZER, module))
}
