//! The software pipeliner: generated loops, known traps, the command, and the plugin.

#[path = "../common/mod.rs"]
mod common;

mod command;
mod generate;
mod llvm;
mod random;
mod shapes;
mod traps;

use std::sync::LazyLock;

use eqmir::Optimizer;
use eqmir::check::{Checker, Input, Verdict};
use eqmir::mir::{MachineFunction, Module};
use eqmir::pipeline::Expander;

const EXPANDERS: [Expander; 3] = [Expander::Classic, Expander::Peel, Expander::Mve];
static M7: LazyLock<Optimizer> =
    LazyLock::new(|| Optimizer::builder().cpu("cortex-m7").build().unwrap());

fn parse(text: &str) -> MachineFunction {
    Module::parse("loop.mir", text).unwrap_or_else(|error| panic!("{error}")).functions()[0].clone()
}

/// The test loops take two arrays, a count, and a place for results.
fn input(seed: u64, arguments: [u32; 4]) -> Input {
    let registers = ["r0", "r1", "r2", "r3"].into_iter().zip(arguments);
    registers.fold(Input::new(seed), |input, (name, value)| input.register(name, [value.into()]))
}

#[track_caller]
fn assert_same(before: &MachineFunction, after: &MachineFunction, arguments: [u32; 4]) {
    let comparison = Checker::new(&M7)
        .compare_on(before, after, &input(arguments[2].into(), arguments))
        .unwrap();
    assert!(
        *comparison.verdict() == Verdict::Agree,
        "with {arguments:x?}: {comparison}\n{before}{after}"
    );
}
