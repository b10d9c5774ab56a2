//! A caller's own costs, limits, guards, edits and targets, and the views of a run.

use eqmir::check::{Checker, RuleChecker, RuleOutcome};
use eqmir::mir::{Instr, Module, Operand};
use eqmir::{ErrorKind, Objective, Optimizer, OptimizerBuilder, Report};

use crate::common::{eqmir, path};

const RISCV: &str = include_str!("../../examples/riscv.rules");
const SHIFT_AND_ADD: &str = "%s:vgpr_32 = V_LSHLREV_B32_e64 2, %a, implicit $exec
    %r:vgpr_32 = V_ADD_U32_e64 %s, %b, 0, implicit $exec";

fn gpu(body: &str) -> Module {
    let text = format!(
        "name: f\nbody: |\n  bb.0:\n    %a:vgpr_32 = COPY $vgpr0\n    %b:vgpr_32 = COPY $vgpr1\n    {body}\n    S_ENDPGM 0, implicit %r\n"
    );
    Module::parse("f.mir", &text).unwrap()
}

fn optimize(builder: OptimizerBuilder, mut module: Module) -> (String, Report) {
    let report = builder.build().unwrap().optimize_module(&mut module).unwrap();
    assert_eq!(report.fallbacks(), 0, "{report}");
    (module.to_string(), report)
}

fn gfx900() -> OptimizerBuilder {
    Optimizer::builder().cpu("gfx900")
}

#[test]
fn a_cost_sees_immediates_and_may_be_absurd() {
    let fuses = |builder| optimize(builder, gpu(SHIFT_AND_ADD)).0.contains("V_LSHL_ADD");
    let dear = |count| {
        gfx900().cost(move |each| {
            each.default_cost() + if each.immediate(2) == Some(count) { 900.0 } else { 0.0 }
        })
    };
    assert!(!fuses(dear(2)) && fuses(dear(3)));
    for price in [f32::NAN, f32::INFINITY, -1e30] {
        let fused = fuses(gfx900().cost(move |each| {
            if each.opcode().contains("LSHL_ADD") { price } else { each.default_cost() }
        }));
        assert_eq!(fused, price != f32::INFINITY);
    }
}

#[test]
fn the_objective_decides_between_time_size_and_registers() {
    let rules = "(eqmir-rules 1 amdgpu)
        (rule by-seven (V_MUL_LO_U32_e64 ?x 7) => (V_SUB_U32_e64 (V_LSHL_ADD_U32_e64 ?x 3 0) ?x))";
    let keeps_product = |objective| {
        let builder =
            gfx900().default_rules(false).rules_text("mine.rules", rules).objective(objective);
        optimize(builder, gpu("%r:vgpr_32 = V_MUL_LO_U32_e64 %a, 7, implicit $exec"))
            .0
            .contains("V_MUL_LO")
    };
    assert!(keeps_product(Objective::Size) && !keeps_product(Objective::Time));

    // Fusing keeps %a and %b alive in place of their sum.
    let far = format!(
        "%s:vgpr_32 = V_ADD_U32_e64 %a, %b, 0, implicit $exec\n    {}%c:vgpr_32 = COPY $vgpr2
    %r:vgpr_32 = V_ADD_U32_e64 %s, %c, 0, implicit $exec",
        "S_NOP 0\n    ".repeat(8)
    );
    let fuses = |objective| optimize(gfx900().objective(objective), gpu(&far)).0.contains("V_ADD3");
    assert!(fuses(Objective::Time) && !fuses(Objective::Registers));
}

#[test]
fn the_limits_of_the_search_can_be_set() {
    for builder in [gfx900().max_nodes(0), gfx900().max_depth(0)] {
        assert!(!optimize(builder, gpu(SHIFT_AND_ADD)).0.contains("V_LSHL_ADD"));
    }
    assert_eq!(gfx900().max_depth(1000).build().unwrap_err().kind(), ErrorKind::Options);
}

fn guarded(guard: &str, more: &str) -> OptimizerBuilder {
    let rule = format!("(rule drop-mask (V_AND_B32_e64 ?x ?m) (where {guard}) => ?x)");
    let builder = gfx900()
        .default_rules(false)
        .rules_text("mine.rules", format!("(eqmir-rules 1 amdgpu) {more} {rule}"));
    builder.guard("covers", |all| all[1].known_ones() | all[0].known_zeros() == u32::MAX.into())
}

#[test]
fn a_guard_in_rust_decides_and_can_be_negated() {
    let drops = |guard, mask: u32| {
        let body = format!(
            "%s:vgpr_32 = V_LSHRREV_B32_e64 28, %a, implicit $exec\n    %r:vgpr_32 = V_AND_B32_e64 {mask}, %s, implicit $exec"
        );
        !optimize(guarded(guard, ""), gpu(&body)).0.contains("V_AND")
    };
    assert!(drops("(covers ?x ?m)", 15) && !drops("(covers ?x ?m)", 7));
    assert!(drops("(not (covers ?m ?x)) (eq ?m 15) (ult ?x 16)", 15));
    // A test asks the guard too, unless the file says what it promises. A match tests that promise.
    let body = "%r:vgpr_32 = V_AND_B32_e64 7, %a, implicit $exec";
    let promise = "(define (covers x m) (eq (and x m) x))";
    for builder in [
        guarded("(not (covers ?x ?m))", ""),
        guarded("(covers ?x ?m)", promise).guard("covers", |_| true),
    ] {
        let error = builder.build().unwrap().optimize_module(&mut gpu(body)).unwrap_err();
        assert!(error.to_string().contains("`drop-mask` is false"), "{error}");
    }
    for (guard, words) in [
        ("(cover ?x ?m)", "`covers`"),
        ("(covers ?x 3)", "a variable"),
        ("(covers ?x ?y)", "not bound"),
    ] {
        let error = guarded(guard, "").build().unwrap_err().to_string();
        assert!(error.contains(words) && error.contains("mine.rules:1:"), "{error}");
    }
}

#[test]
#[ignore = "needs z3"]
fn a_proof_assumes_only_what_a_guard_promises_and_says_so() {
    let prove = |guard, promise| {
        RuleChecker::new(&guarded(guard, promise).build().unwrap()).prove().unwrap()
    };
    let promise = "(define (covers x m) (eq (and x m) x))";
    let trusting = prove("(covers ?x ?m)", promise);
    assert!(trusting.all_hold() && trusting.to_string().contains("on trust"), "{trusting}");
    for report in [prove("(covers ?x ?m)", ""), prove("(not (covers ?x ?m))", promise)] {
        assert!(matches!(report.rules()[0].outcome(), RuleOutcome::Refuted(_)), "{report}");
    }
    let plain = prove("(covers ?x ?m) (eq ?m -1)", "");
    assert!(plain.all_hold() && plain.rules()[0].trusted_guards().is_empty(), "{plain}");
}

#[test]
fn edits_keep_flags_true_and_reject_bad_memory_operands() {
    let mut function =
        gpu("%r:vgpr_32 = V_NOT_B32_e32 killed %a, implicit $exec").functions()[0].clone();
    let [a, b, r] = function.registers().collect::<Vec<_>>()[..] else { panic!() };
    let (block, at) = function.definition(r).unwrap();
    function.insert(block, at + 1, Instr::new("S_NOP", [Operand::Imm(0), Operand::implicit(a)]));
    assert!(!function.to_string().contains("killed") && function.uses(a).count() == 2);
    let mut other = function.instrs(block)[at].clone();
    other.operands_mut()[1] = Operand::read(b);
    assert!(function.replace(block, at, other).uses().eq([a]));
    assert_eq!(function.remove(block, at + 1).opcode().as_str(), "S_NOP");
    assert_eq!((function.uses(a).next(), function.uses(b).next()), (None, Some((block, at))));
    for text in ["", "load", "(load (s32)", "(s32)", "(load (s32))\n(store (s32))"] {
        assert!(Instr::new("X", []).with_memory(text).is_err(), "{text}");
    }
    assert_eq!(
        Instr::new("X", []).with_memory("(load (s8)), (store (s8))").unwrap().memory(),
        Some("(load (s8)), (store (s8))")
    );
}

#[test]
fn a_run_can_be_looked_at_as_data_and_as_pictures() {
    let (before, mut after) = (gpu(SHIFT_AND_ADD), gpu(SHIFT_AND_ADD));
    let report = gfx900()
        .explain(true)
        .keep_graphs(true)
        .build()
        .unwrap()
        .optimize_module(&mut after)
        .unwrap();
    let (graph, change) = (report.functions()[0].graph(), &report.functions()[0].changes()[0]);
    let class = |name| &graph.classes()[graph.position(name).unwrap()];
    let node = class("%r").extracted().unwrap();
    assert_eq!(
        (node.opcode(), node.rules()),
        (Some(change.added()[0].opcode()), &["fuse-shift".to_owned()][..])
    );
    assert!(node.inputs().iter().map(|&input| graph.classes()[input].name()).eq(["%a", "%b"]));
    assert!(
        class("%s").extracted().is_none()
            && class("%s").nodes()[0].is_input()
            && change.removed().len() == 2
    );
    assert!(report.dot().to_string().contains("class=extracted"));
    assert!(
        report.html("f.mir", &before, &after).unwrap().to_string().contains("V_LSHL_ADD_U32_e64")
    );
    assert!(report.html("f.mir", &before, &Module::new()).is_err());
}

fn riscv(body: &str) -> Module {
    let text = format!(
        "name: f\nbody: |\n  bb.0:\n    %a:gpr = COPY $x10\n    %b:gpr = COPY $x11\n    {body}\n    PseudoRET implicit %r\n"
    );
    Module::parse("f.mir", &text).unwrap()
}

fn described(features: &str, more: &str) -> OptimizerBuilder {
    let builder =
        Optimizer::builder().rules_text("more.rules", format!("(eqmir-rules 1 riscv) {more}"));
    builder.rules_text("riscv.rules", RISCV).cpu("generic-rv64").features(features)
}

#[test]
fn a_described_target_keeps_to_its_features_immediates_and_latencies() {
    let shifted = || riscv("%s:gpr = SLLI %a, 2\n    %r:gpr = ADD %b, %s");
    assert!(optimize(described("+zba", ""), shifted()).0.contains("SH2ADD %a, %b"));
    assert!(!optimize(described("+zbb", ""), shifted()).0.contains("SH2ADD"));
    for (first, count) in [(-2000, 2), (-1000, 1)] {
        let text = optimize(
            described("", ""),
            riscv(&format!("%s:gpr = ADDI %a, {first}\n    %r:gpr = ADDI %s, -100")),
        )
        .0;
        assert_eq!(text.matches("ADDI").count(), count, "{text}");
    }
    // Two instructions take fewer cycles than the product.
    let rule =
        "(rule by-bit (MUL ?x ?y) (where (ult ?y 2)) => (AND ?x (SUB (XORI ?y 1) (ORI ?y 1))))";
    let slow = Optimizer::builder()
        .rules_text("riscv.rules", RISCV.replace("(latency 3)", "(latency 30)") + rule);
    let product = || riscv("%y:gpr = ANDI %b, 1\n    %p:gpr = MUL %a, %y\n    %r:gpr = ADD %p, %a");
    assert!(!optimize(slow.cpu("generic-rv64").features("+m"), product()).0.contains("MUL"));
    assert!(optimize(described("+m", rule), product()).0.contains("MUL"));
}

#[test]
fn a_described_target_is_checked_and_tested() {
    let optimizer = described("+zbb", "(rule wrong (XORI ?x -1) => (ADDI ?x -1))").build().unwrap();
    let [a, b] = ["ANDN", "AND"].map(|opcode| riscv(&format!("%r:gpr = {opcode} %a, %b")));
    assert!(!Checker::new(&optimizer).compare_modules(&a, &b).unwrap()[0].agrees());
    let report = RuleChecker::new(&optimizer).target("riscv").test().unwrap();
    assert!(report.rules().iter().all(|rule| rule.holds() == (rule.name() != "wrong")), "{report}");
    let file = path("examples/riscv.rules");
    assert!(
        eqmir(&["rules", "test", &file, "--functions", "20"], "")
            .ok()
            .contains("no difference in 20")
    );
    assert!(eqmir(&["rules", "list", &file], "").ok().contains("shift-and-add"));
}

#[test]
fn a_fault_in_a_description_is_an_error_at_its_place() {
    for (old, new, words) in [
        ("(triples riscv64)", "", "needs `(triples ...)`"),
        ("(registers gpr", "(register gpr", "`registers`"),
        ("gpr 64 31", "gpr 0 31", "from 1 to 128"),
        ("count 64 0 63", "count 4 0 63", "from 0 to 15"),
        ("count 64 0 63", "count 64 0 63 0", "from 1 to"),
        ("(when m)", "(when n)", "unknown feature `n`"),
        ("(is load)", "(is loads)", "`load`"),
        ("opcode RORI", "opcode ADD", "`ADD` is defined twice"),
        ("opcode RORI", "opcode RO,RI", "expected a name"),
        ("(results (rd gpr))", "(results (rd count))", "unknown kind of operand"),
        ("(rs2 gpr)", "(rs2 gpr rs1)", "unknown result"),
        (";; What the", "(target (triples x) (cpus y) (registers z 8 8)) ;", "described twice"),
    ] {
        let error = Optimizer::builder()
            .rules_text("riscv.rules", RISCV.replacen(old, new, 1))
            .build()
            .unwrap_err();
        assert!(
            error.to_string().contains(words) && error.diagnostics()[0].place().is_some(),
            "{new}: {error}"
        );
    }
}
