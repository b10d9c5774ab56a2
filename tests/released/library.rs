//! A program that uses the library as its docs do.

use eqmir::check::{Checker, Generator, Input, RuleChecker};
use eqmir::mir::{Instr, MachineFunction, Module, Operand};
use eqmir::prelegalize::Prelegalizer;
use eqmir::{Error, Extraction, Optimizer, OptimizerBuilder};

use crate::file;

fn gpu() -> OptimizerBuilder {
    Optimizer::builder().triple("amdgcn-amd-amdhsa").cpu("gfx1100").features("+wavefrontsize64")
}

#[test]
fn optimizing() -> Result<(), Error> {
    fn is_shareable(_: &(impl Send + Sync)) {}
    let optimizer = gpu().extraction(Extraction::Exact).explain(true).build()?;
    is_shareable(&optimizer);
    let mut module = Module::open(file("kernel.mir"))?;
    let report = optimizer.optimize_module(&mut module)?;
    let function = &report.functions()[0];
    assert!(function.cost_after() < function.cost_before() && !function.changes().is_empty());
    assert!(report.to_string().contains("improved"));
    assert_eq!(Module::parse("again.mir", &module.to_string())?.functions().len(), 1);
    Ok(())
}

#[test]
fn building_a_function() {
    let mut function = MachineFunction::new("built");
    let block = function.add_block();
    let x = function.add_register("vgpr_32");
    function.push(block, Instr::new("COPY", [Operand::def(x), Operand::read("vgpr0")]));
    function.insert(block, 1, Instr::new("S_ENDPGM", [Operand::Imm(0), Operand::implicit(x)]));
    assert_eq!(function.definition(x), Some((block, 0)));
    assert!(function.uses(x).eq([(block, 1)]));
}

#[test]
fn an_error_has_its_place() {
    let text = "(eqmir-rules 1 amdgpu)\n(rule r (V_NOT_B23_e32 ?x) => ?x)";
    let error = gpu().rules_text("mine.rules", text).build().unwrap_err();
    assert!((&error as &dyn std::error::Error).to_string().contains("mine.rules:2:10"));
}

#[test]
fn checking() -> Result<(), Error> {
    let optimizer = gpu().rules(file("forms.rules")).build()?;
    let checker = Checker::new(&optimizer);
    let module = Module::open(file("kernel.mir"))?;
    assert!(checker.compare_modules(&module, &module)?[0].agrees());
    let function = &module.functions()[0];
    assert!(checker.compare_on(function, function, &Input::new(0))?.agrees());
    let report = RuleChecker::new(&optimizer).only("my-rows").test()?;
    assert!(report.all_hold(), "{report}");
    Generator::new(&optimizer, "gfx1100", "").map(drop)
}

#[test]
fn pipelining() -> Result<(), Error> {
    let optimizer = Optimizer::builder().cpu("cortex-m7").build()?;
    let reports = optimizer.pipeline_module(&mut Module::open(file("loop.mir"))?, None)?;
    assert!(reports[0].to_string().contains(reports[0].function()));
    Ok(())
}

#[test]
fn prelegalizing() -> Result<(), Error> {
    let mut module = Module::open(file("spirv.mir"))?;
    Prelegalizer::new().run(&mut module)?;
    assert!(module.to_string().contains("OpTypeInt"));
    Ok(())
}
