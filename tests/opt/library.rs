//! The library, as a program uses it.

use eqmir::mir::{Instr, MachineFunction, Module, Operand};
use eqmir::{ErrorKind, Extraction, Optimizer, Outcome};

use crate::common::{files, path};

fn one_block(body: &str) -> Module {
    Module::parse(
        "test.mir",
        &format!("name: f\nbody: |\n  bb.0:\n    %0:vgpr_32 = COPY $vgpr0\n{body}"),
    )
    .unwrap()
}

#[test]
fn a_function_built_in_code_is_optimized_on_another_thread() {
    let mut function = MachineFunction::new("built");
    function.set_attribute("target-cpu", "gfx900");
    let (entry, x, two, sum) = (
        function.add_block(),
        function.add_register("vgpr_32"),
        function.add_register("vgpr_32"),
        function.add_register("vgpr_32"),
    );
    let exec = Operand::implicit("exec");
    function.push(entry, Instr::new("COPY", [Operand::def(x), Operand::read("vgpr0")]));
    function.push(
        entry,
        Instr::new("V_MOV_B32_e32", [Operand::def(two), Operand::Imm(2), exec.clone()]),
    );
    function.push(
        entry,
        Instr::new(
            "V_XOR_B32_e64",
            [Operand::def(sum), Operand::read(x), Operand::read(two), exec],
        ),
    );
    function.push(entry, Instr::new("S_ENDPGM", [Operand::Imm(0), Operand::implicit(sum)]));
    let optimizer = Optimizer::builder().build().unwrap();
    let report = std::thread::scope(|scope| {
        scope.spawn(|| optimizer.optimize_function(&mut function)).join()
    })
    .unwrap()
    .unwrap();
    assert_eq!(report.rules().collect::<Vec<_>>(), [("fold-constant", 1)]);
    assert_eq!(function.instrs(entry)[1].operands()[2], Operand::Imm(2));
}

#[test]
fn a_function_that_is_not_in_ssa_form_passes_with_a_warning() {
    let mut module = one_block(
        "    %0:vgpr_32 = V_MOV_B32_e32 1, implicit $exec\n    S_ENDPGM 0, implicit %0\n",
    );
    let before = module.to_string();
    let report =
        Optimizer::builder().cpu("gfx900").build().unwrap().optimize_module(&mut module).unwrap();
    assert!(matches!(report.functions()[0].outcome(), Outcome::NotSsa(_)));
    assert!(report.functions()[0].warnings()[0].contains("%0 is defined more than once"));
    assert_eq!(module.to_string(), before);
}

#[test]
fn the_mode_comes_from_the_input_unless_it_is_overridden() {
    let has_multiply = |builder: eqmir::OptimizerBuilder| {
        let mut module = Module::open(path("tests/opt/cases/omod-then-clamp.mir")).unwrap();
        builder.cpu("gfx900").build().unwrap().optimize_module(&mut module).unwrap();
        module.functions()[0].to_string().contains("V_MUL_F32")
    };
    assert!(!has_multiply(Optimizer::builder()));
    assert!(has_multiply(Optimizer::builder().fp_mode("ieee", true)));
    assert!(has_multiply(Optimizer::builder().fp_mode("fp32-output-denormals", true)));
    assert!(has_multiply(Optimizer::builder().disable("omod-f32")));
    assert!(has_multiply(Optimizer::builder().disable("modifiers")));
    assert!(has_multiply(Optimizer::builder().default_rules(false)));
    assert_eq!(
        Optimizer::builder().disable("omod-f33").build().unwrap_err().kind(),
        ErrorKind::Options
    );
}

#[test]
fn a_rule_that_grows_without_end_stops_and_is_named() {
    let rules = "(eqmir-rules 1 amdgpu)
        (rule creep (V_SUB_U32_e64 ?x ?y) => (V_SUB_U32_e64 (V_ADD_U32_e64 ?x ?y) (V_ADD_U32_e64 ?y ?y)))";
    let optimizer = Optimizer::builder()
        .cpu("gfx900")
        .default_rules(false)
        .rules_text("creep.rules", rules)
        .build()
        .unwrap();
    let mut module = one_block(
        "    %1:vgpr_32 = V_SUB_U32_e64 %0, 1, 0, implicit $exec\n    S_ENDPGM 0, implicit %1\n",
    );
    let report = optimizer.optimize_module(&mut module).unwrap();
    assert_eq!(report.functions()[0].stopped_rule(), Some("creep"));
    assert_eq!(*report.functions()[0].outcome(), Outcome::Unchanged);
}

#[test]
fn weights_can_be_overridden() {
    let body =
        "    %1:vgpr_32 = V_MUL_LO_U32_e64 %0, 5, implicit $exec\n    S_ENDPGM 0, implicit %1\n";
    for (weight, keeps_multiply) in [(0, false), (500, true)] {
        let rules = format!("(eqmir-rules 1 amdgpu) (weight V_LSHL_ADD_U32_e64 {weight})");
        let mut module = one_block(body);
        Optimizer::builder()
            .cpu("gfx900")
            .rules_text("w.rules", rules)
            .build()
            .unwrap()
            .optimize_module(&mut module)
            .unwrap();
        assert_eq!(module.to_string().contains("V_MUL_LO"), keeps_multiply);
    }
}

#[test]
fn exact_extraction_is_optimal_and_never_worse() {
    for file in files("examples", "mir") {
        let [fast, exact] = [Extraction::Fast, Extraction::Exact].map(|how| {
            Optimizer::builder()
                .extraction(how)
                .build()
                .unwrap()
                .optimize_module(&mut Module::open(&file).unwrap())
                .unwrap()
        });
        for (fast, exact) in fast.functions().iter().zip(exact.functions()) {
            assert!(exact.is_optimal() && !fast.is_optimal());
            assert!(
                exact.cost_after() <= fast.cost_after() && fast.cost_after() < fast.cost_before()
            );
        }
    }
}

/// Test threads have 2 MiB of stack, which a walk that recursed on these would overflow.
#[test]
fn long_chains_and_many_blocks_do_not_overflow_the_stack() {
    let step =
        |n: usize| format!("    %{}:vgpr_32 = V_XOR_B32_e64 %{n}, %0, implicit $exec\n", n + 1);
    let chain: String = (0..20_000).map(step).collect();
    let blocks: String = (0..20_000).map(|n| format!("  bb.{}:\n{}", n + 1, step(n))).collect();
    for body in [chain, blocks] {
        let mut module = one_block(&format!("{body}    S_ENDPGM 0, implicit %20000\n"));
        let report = Optimizer::builder()
            .cpu("gfx1100")
            .build()
            .unwrap()
            .optimize_module(&mut module)
            .unwrap();
        assert_eq!(*report.functions()[0].outcome(), Outcome::Improved);
    }
}

/// Both arms compute `count` sums, which would all be live at once before the branch.
fn arms_with_sums(count: usize) -> String {
    let arm = |name: &str| -> String {
        let sum = |n| {
            let sum = format!("%{name}{n}:vgpr_32 = V_ADD_U32_e64 %0, {n}, 0, implicit $exec");
            format!("    {sum}\n    S_NOP 0, implicit %{name}{n}\n")
        };
        (1..=count).map(sum).collect()
    };
    format!(
        "name: f\nbody: |\n  bb.0:\n    %0:vgpr_32 = COPY $vgpr0\n    S_CBRANCH_EXECZ %bb.2, implicit $exec\n  \
         bb.1:\n{}    S_ENDPGM 0\n  bb.2:\n{}    S_ENDPGM 0\n",
        arm("a"),
        arm("b")
    )
}

#[test]
fn sharing_stops_where_it_would_cost_waves() {
    let moved_up = |cpu, end| {
        let text = arms_with_sums(44).replace("S_ENDPGM 0", end);
        let mut module = Module::parse("arms.mir", &text).unwrap();
        // With this, only the number of waves stands against sharing.
        let free = "(eqmir-rules 1 amdgpu) (weight pressure 0)";
        let optimizer =
            Optimizer::builder().cpu(cpu).rules_text("free.rules", free).build().unwrap();
        optimizer.optimize_module(&mut module).unwrap();
        module.to_string().split("bb.1:").next().unwrap().matches("V_ADD_U32").count()
    };
    // These run as many waves as they can with up to 96, 64 and 24 registers.
    assert_eq!(moved_up("gfx1100", "S_ENDPGM 0"), 44);
    assert_eq!(moved_up("gfx942", "S_ENDPGM 0"), 44);
    assert!(moved_up("gfx900", "S_ENDPGM 0") < 24);
    // Of those 64, a function that is called leaves 16 to its caller.
    assert!(moved_up("gfx942", "SI_RETURN") < 44);
}

#[test]
fn a_rule_that_asks_for_a_promise_keeps_it_from_giving_known_bits() {
    let text = "name: f\nbody: |\n  bb.0:\n    %0:vgpr_32 = COPY $vgpr0
    %1:vgpr_32 = exact V_LSHRREV_B32_e64 24, %0, implicit $exec
    %2:vgpr_32 = V_LSHLREV_B32_e64 24, %1, implicit $exec
    %3:vgpr_32 = V_MIN_U32_e64 %1, 256, implicit $exec
    S_ENDPGM 0, implicit %2, implicit %3\n";
    let rule = "(eqmir-rules 1 amdgpu)
        (rule undo-exact-shift (V_LSHLREV_B32_e64 ?n (V_LSHRREV_B32_e64 ?n ?x :flags exact)) => ?x)";
    let optimized = |builder: eqmir::OptimizerBuilder| {
        let mut module = Module::parse("exact.mir", text).unwrap();
        builder.cpu("gfx1100").build().unwrap().optimize_module(&mut module).unwrap();
        module.to_string()
    };
    let plain = optimized(Optimizer::builder());
    assert!(!plain.contains("exact") && !plain.contains("V_MIN_U32"), "{plain}");
    let asked = optimized(Optimizer::builder().rules_text("exact.rules", rule));
    assert!(asked.contains("V_MIN_U32") && asked.contains("S_ENDPGM 0, implicit %0,"), "{asked}");
}

#[test]
fn a_switch_is_never_written_as_another_number() {
    let text = "name: f\nbody: |\n  bb.0:\n    %0:vgpr_32 = COPY $vgpr0
    %1:vgpr_32 = V_MUL_LO_U32_e64 %0, 2, implicit $exec\n    S_ENDPGM 0, implicit %1\n";
    for (clamp, applies) in [(0, true), (2, false)] {
        let rule = format!(
            "(eqmir-rules 1 amdgpu) (rule double (V_MUL_LO_U32_e64 ?x 2) => (V_ADD_U32_e64 (V_ADD_U32_e64 ?x 0 :clamp {clamp}) ?x))"
        );
        let mut module = Module::parse("double.mir", text).unwrap();
        let builder = Optimizer::builder().cpu("gfx900").rules_text("double.rules", &rule);
        builder.build().unwrap().optimize_module(&mut module).unwrap();
        assert_eq!(module.to_string().contains("V_ADD_U32"), applies, "{module}");
    }
}

#[test]
fn an_execution_has_registers_and_memories_by_name() {
    let text = "name: f\nbody: |\n  bb.0:
    %0:vgpr_32 = COPY $vgpr0
    %1:vreg_64 = COPY $vgpr2_vgpr3
    %2:vgpr_32 = V_NOT_B32_e32 %0, implicit $exec
    %3:vgpr_32 = IMPLICIT_DEF
    GLOBAL_STORE_BYTE %1, %2, 1, 0, implicit $exec
    $vgpr0 = COPY %2
    $vgpr1 = COPY %3
    SI_RETURN implicit $vgpr0, implicit $vgpr1, implicit %1\n";
    let module = Module::parse("f.mir", text).unwrap();
    let optimizer = Optimizer::builder().cpu("gfx1030").build().unwrap();
    let input = eqmir::check::Input::new(0)
        .lanes(0b11)
        .register("vgpr0", [5, 6])
        .register("vgpr2_vgpr3", [0x1000, 0x2000]);
    let ran = eqmir::check::Checker::new(&optimizer).run(&module.functions()[0], &input).unwrap();
    assert_eq!(ran.register("$vgpr0"), Some(0xffff_fffa));
    assert_eq!(ran.register("%1"), Some(0x1000));
    assert_eq!((ran.register("vgpr1"), ran.register("vgpr9")), (None, None));
    assert_eq!(ran.memory("global", 0x2001, 1), [Some(0xf9)]);
}
