//! A program that uses the public API.

use std::time::Duration;

use eqmir::check::{
    Checker, Comparison, Generated, Generator, Input, RuleChecker, RuleOutcome, RuleReport,
    RuleVerdict, Summary, Verdict,
};
use eqmir::mir::{
    BlockId, Instr, InstrFlags, MachineFunction, Module, Name, Operand, Origin, Reg, RegFlags,
    RegOperand, Symbolic, SymbolicKind, VReg,
};
use eqmir::pipeline::{Expander, LoopReport, Memory, Object, Pipelined, Reason, Request};
use eqmir::prelegalize::{Prelegalizer, mask_odd_widths, simplify};
use eqmir::{
    Change, Diagnostic, Error, ErrorKind, Extraction, FunctionReport, Optimizer, OptimizerBuilder,
    Outcome, Report,
};
use proptest::strategy::{Strategy, ValueTree};
use proptest::test_runner::TestRunner;

use crate::file;

fn gpu() -> OptimizerBuilder {
    Optimizer::builder().triple("amdgcn-amd-amdhsa").cpu("gfx1100").features("+wavefrontsize64")
}

#[test]
fn optimizing() -> Result<(), Error> {
    fn is_shareable(_: &(impl Send + Sync + std::fmt::Debug)) {}
    for extraction in [Extraction::Fast, Extraction::Exact, Extraction::Greedy] {
        let builder = gpu().fp_mode("ieee", false).extraction(extraction).explain(true);
        let optimizer = builder.disable("packed").why_not("xor-self").clone().build()?;
        is_shareable(&optimizer);
        let mut module = Module::open(file("kernel.mir"))?;
        let report: Report = optimizer.optimize_module(&mut module)?;
        let function: &FunctionReport = &report.functions()[0];
        assert_eq!((report.fallbacks(), function.name()), (0, "f"));
        assert_eq!(*function.outcome(), Outcome::Improved);
        assert!(function.instructions_after() < function.instructions_before());
        assert!(function.cost_after() < function.cost_before());
        assert!(function.rules().any(|(name, count): (&str, usize)| !name.is_empty() && count > 0));
        let _: [Option<f64>; 2] = [function.cycles_before(), function.cycles_after()];
        let _: (Option<&str>, bool) = (function.stopped_rule(), function.is_optimal());
        let _: [&[String]; 2] = [function.warnings(), function.near_misses()];
        let change: &Change = &function.changes()[0];
        let _: (u32, f64, [&[String]; 3]) =
            (change.block(), change.saved(), [change.before(), change.after(), change.rules()]);
        assert!(format!("{report}{function}{change}{}", function.outcome()).contains("improved"));
        assert_eq!(report.functions().iter().cloned().collect::<Report>().functions().len(), 1);
        assert_eq!(Module::read("again.mir", module.to_string().as_bytes())?.functions().len(), 1);
    }
    let _ = [
        Outcome::Unchanged,
        Outcome::NotRequested,
        Outcome::NotSsa(String::new()),
        Outcome::FellBack(String::new()),
    ];
    Ok(())
}

#[test]
fn building_a_function() -> Result<(), Error> {
    let mut function = MachineFunction::new("built");
    function.set_attribute("target-cpu", "gfx900");
    let [entry, exit]: [BlockId; 2] = [function.add_block(), function.add_block()];
    function.add_successor(entry, exit, Some(1 << 31));
    function.clear_successors(exit);
    function.add_live_in(entry, "vgpr0");
    let [x, slot]: [VReg; 2] = [function.add_register("vgpr_32"), function.add_register("vgpr_32")];
    function
        .push(entry, Instr::new("COPY", [Operand::def(x), Operand::read("vgpr0")]).with_origin(7));
    let symbol = Operand::Symbolic(Symbolic::new(SymbolicKind::FrameIndex, "%stack.0"));
    let mover =
        Instr::new("V_MOV_B32_e32", [Operand::def(slot), symbol, Operand::implicit("exec")]);
    function.push(entry, mover.with_flags(InstrFlags::NOFPEXCEPT).fixed());
    function.push(
        exit,
        Instr::new("S_ENDPGM", [Operand::Imm(0), Operand::implicit(x), Operand::implicit(slot)]),
    );
    function.respell_symbols(|old| Some(Symbolic::new(old.kind(), &old.text().replace('0', "1"))));

    assert_eq!((function.name(), function.attribute("target-cpu")), ("built", Some("gfx900")));
    assert_eq!(function.blocks().map(BlockId::index).collect::<Vec<_>>(), [0, 1]);
    assert_eq!(function.registers().map(VReg::index).collect::<Vec<_>>(), [0, 1]);
    assert_eq!(function.successors(entry).collect::<Vec<_>>(), [(exit, Some(1 << 31))]);
    assert_eq!(function.register_class(x).map(Name::as_str), Some("vgpr_32"));
    let copy = &function.instrs(entry)[0];
    assert_eq!((copy.opcode(), copy.flags()), (Name::from("COPY"), InstrFlags::empty()));
    assert_eq!((copy.origin(), &copy.operands()[0]), (Some(Origin::Is(7)), &Operand::def(x)));
    let part = RegOperand::new(x, RegFlags::KILLED).with_subreg("sub0").tied_to(0);
    assert_eq!((part.reg(), part.flags()), (Reg::Virtual(x), RegFlags::KILLED));
    assert_eq!((part.subreg(), part.tied_def()), (Some("sub0".into()), Some(0)));
    let _ = [
        Operand::Reg(part),
        part.into(),
        Operand::Block(exit),
        Operand::SubRegIndex("sub0".into()),
    ];
    let _ = (Reg::None, Reg::Physical("exec".into()), Origin::Beside(0));
    let _ = [SymbolicKind::Address, SymbolicKind::RegisterMask, SymbolicKind::Other];

    let mut module = Module::new();
    module.push(function);
    let report = Optimizer::builder().build()?.optimize_function(&mut module.functions_mut()[0])?;
    assert!(matches!(report.outcome(), Outcome::Improved | Outcome::Unchanged));
    assert!(module.functions()[0].to_string().contains("%stack.1"));
    module.functions_mut()[0].set_register_type(x, "s32");
    assert_eq!(module.functions()[0].register_type(x), Some("s32"));
    Ok(())
}

#[test]
fn errors() {
    let text = "(eqmir-rules 1 amdgpu)\n(rule r (V_NOT_B23_e32 ?x) => ?x)";
    let error = gpu().rules_text("mine.rules", text).build().unwrap_err();
    let first: &Diagnostic = &error.diagnostics()[0];
    assert_eq!((error.kind(), first.place()), (ErrorKind::Rules, Some(("mine.rules", 2, 10))));
    assert!(first.hint().is_some() && first.to_string().contains(first.message()));
    assert!((&error as &dyn std::error::Error).to_string().contains("mine.rules"));
    assert_eq!(Module::open(file("missing.mir")).unwrap_err().kind(), ErrorKind::Io);
    assert_eq!(
        Module::parse("bad.mir", "name: f\nbody: |\n  bb.0:\n    %0 = ?").unwrap_err().kind(),
        ErrorKind::Mir
    );
    assert_eq!(gpu().disable("no-such-rule").build().unwrap_err().kind(), ErrorKind::Options);
    let no_cpu =
        Optimizer::builder().build().unwrap().optimize_function(&mut MachineFunction::new("f"));
    assert_eq!(no_cpu.unwrap_err().kind(), ErrorKind::Target);
}

#[test]
fn checking() -> Result<(), Error> {
    let optimizer = gpu().rules(file("forms.rules")).build()?;
    let (checker, module) =
        (Checker::new(&optimizer).trials(2).seed(1), Module::open(file("kernel.mir"))?);
    let function = &module.functions()[0];
    let same: Comparison = checker.compare(function, function)?;
    assert!(same.agrees() && same.name() == "f" && same.trials() > 0);
    assert!(same.modelled() <= same.executed() && same.to_string().contains("agrees"));
    assert!(Summary(&checker.compare_modules(&module, &module)?).to_string().contains("1 agree"));
    let input = Input::new(0)
        .lanes(1)
        .register("vgpr0", [21])
        .register("vgpr2_vgpr3", [64])
        .memory("global", 64, &[0]);
    assert_eq!(*checker.compare_on(function, function, &input)?.verdict(), Verdict::Agree);
    assert_eq!(checker.run(function, &input, ("global", 64, 1))?, Some(vec![Some(42)]));
    let _ = [Verdict::Differ(String::new()), Verdict::Inconclusive(String::new())];

    let rules = RuleChecker::new(&optimizer)
        .only("my-rows")
        .target("amdgpu")
        .cases(20)
        .functions(0)
        .seed(1);
    let rules = rules
        .solver("no-such-solver")
        .timeout(Duration::from_secs(1))
        .progress(|_: usize, _: usize| {});
    let report: RuleReport = rules.test()?;
    let rule: &RuleVerdict = &report.rules()[0];
    assert!(report.all_hold() && rule.holds() && rule.instances() > 0, "{report}{rule}");
    assert_eq!((rule.name(), rule.outcome()), ("my-rows", &RuleOutcome::Passed));
    assert!(rules.prove().is_err());
    let _ = [
        RuleOutcome::Proved,
        RuleOutcome::NeverApplies,
        RuleOutcome::Refuted(String::new()),
        RuleOutcome::Unknown(String::new()),
    ];

    let optimizer = Optimizer::builder().build()?;
    let functions = Generator::new(&optimizer, "gfx1100", "")?.strategy();
    let generated: Generated =
        functions.new_tree(&mut TestRunner::deterministic()).unwrap().current();
    assert_eq!(generated.function()?.attribute("target-cpu"), Some("gfx1100"));
    assert_eq!(generated.check(&Checker::new(&optimizer)), Ok(()));
    Ok(())
}

#[test]
fn pipelining() -> Result<(), Error> {
    let (optimizer, module) =
        (Optimizer::builder().cpu("cortex-m7").build()?, Module::open(file("loop.mir"))?);
    for expander in [Expander::Classic, Expander::Peel, Expander::Mve] {
        assert_eq!(expander.to_string().parse::<Expander>().ok(), Some(expander));
        let reports: Vec<LoopReport> =
            optimizer.pipeline_module(&mut module.clone(), Some(expander))?;
        let done: &Pipelined = reports[0].outcome().unwrap();
        assert!(done.expander() == expander && done.stages() > 0 && done.unroll() > 0);
        let _: (Option<u32>, f64, f64, u32) =
            (done.interval(), done.cycles_before(), done.cycles_after(), reports[0].block());
        assert!(reports[0].to_string().contains(reports[0].function()));
    }
    let mut function = module.functions()[0].clone();
    let request = function.blocks().fold(Request::new(), Request::exclude);
    let reports = optimizer.pipeline_function(&mut function, &request)?;
    assert_eq!(reports[0].outcome().err(), Some(&Reason::NotRequested));
    let block = function.blocks().next().unwrap();
    let _ = Request::new().expander(Expander::Peel).place(block, 0, 0, 0).memory(
        block,
        0,
        Memory::Ordered,
    );
    let _ = [Memory::Anywhere, Memory::Constant, Memory::Within(Object::Private(0))];
    let _ = [Object::Global(0), Object::Argument(0)];
    let reasons = [
        Reason::Size,
        Reason::NotSsa,
        Reason::Target,
        Reason::Shape,
        Reason::Control,
        Reason::TooLong,
        Reason::Immovable("t2DMB".into()),
        Reason::PhysicalRegister,
        Reason::NotCounted,
        Reason::NoOverlap,
        Reason::Registers,
        Reason::NoGain,
        Reason::FellBack(String::new()),
    ];
    assert!(reasons.iter().all(|reason| !reason.to_string().is_empty()));
    Ok(())
}

#[test]
fn prelegalizing() -> Result<(), Error> {
    let (optimizer, module) = (Optimizer::builder().build()?, Module::open(file("spirv.mir"))?);
    let prelegalizer = Prelegalizer::new().assign_types(true);
    prelegalizer.run(&mut module.clone())?;
    assert_eq!(
        prelegalizer.run_simplified(&optimizer, &mut module.clone())?.len(),
        module.functions().len()
    );
    let mut function = module.functions()[0].clone();
    let _: bool = mask_odd_widths(&mut function)?;
    assert_eq!(simplify(&optimizer, &mut function)?.name(), function.name());
    Ok(())
}
