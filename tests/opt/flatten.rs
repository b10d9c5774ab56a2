//! Which divergent branches become straight code.

use eqmir::Optimizer;
use eqmir::check::{Checker, Generator};
use eqmir::mir::Module;
use proptest::strategy::{Strategy, ValueTree};
use proptest::test_runner::TestRunner;

const CASES: &str = "tests/opt/engine/flatten.mir";

fn with_branch_weight(cpu: &str, weight: u32) -> Optimizer {
    let rules = format!("(eqmir-rules 1 amdgpu) (weight branch {weight})");
    Optimizer::builder().cpu(cpu).rules_text("branch.rules", rules).build().unwrap()
}

fn flattened(optimizer: &Optimizer) -> Vec<String> {
    let mut module = Module::open(CASES).unwrap();
    assert_eq!(optimizer.optimize_module(&mut module).unwrap().fallbacks(), 0);
    let flat = module.functions().iter().filter(|function| !function.to_string().contains("SI_IF"));
    flat.map(|function| function.name().to_owned()).collect()
}

#[test]
fn only_harmless_branches_go_and_only_where_it_pays() {
    let input = Module::open(CASES).unwrap();
    let named = |is_wanted: fn(&&str) -> bool| -> Vec<&str> {
        input.functions().iter().map(|function| function.name()).filter(is_wanted).collect()
    };
    let default = Optimizer::builder().cpu("gfx900").build().unwrap();
    assert_eq!(flattened(&default), named(|name| name.starts_with("flat_")));
    assert_eq!(
        flattened(&with_branch_weight("gfx900", 10_000)),
        named(|name| name.starts_with("flat_") || *name == "long_arm")
    );
    assert_eq!(flattened(&with_branch_weight("gfx900", 0)), [""; 0]);
}

#[test]
fn a_removed_branch_is_explained() {
    let optimizer = Optimizer::builder().cpu("gfx900").explain(true).build().unwrap();
    let report = optimizer.optimize_module(&mut Module::open(CASES).unwrap()).unwrap();
    let function = &report.functions()[0];
    let change = function.changes()[0].to_string();
    for part in ["straight code", "SI_IF", "SI_END_CF", "PHI"] {
        assert!(change.contains(part), "{change}");
    }
    let saved: f64 = function.changes().iter().map(|change| change.saved()).sum();
    assert!(saved > 0.0 && (function.cost_before() - function.cost_after() - saved).abs() < 0.1);
}

#[test]
fn generated_functions_agree_with_every_branch_removed_that_can_be() {
    for cpu in ["gfx900", "gfx1100"] {
        let optimizer = with_branch_weight(cpu, 10_000);
        let strategy = Generator::new(&optimizer, cpu, "").unwrap().strategy();
        let (mut runner, mut flattened) = (TestRunner::deterministic(), 0);
        for _ in 0..1500 {
            let generated = strategy.new_tree(&mut runner).unwrap().current();
            let input = generated.function().unwrap();
            let mut output = input.clone();
            optimizer.optimize_function(&mut output).unwrap();
            if output.blocks().count() < input.blocks().count() {
                flattened += 1;
                generated.check(&Checker::new(&optimizer)).unwrap();
            }
        }
        assert!(flattened >= 50, "only {flattened} functions lost a branch");
    }
}

/// Flattening makes such chains, and the rules that join selects must not feed on their own results.
#[test]
fn a_chain_of_selects_stays_within_the_budget() {
    let link = |n: usize| {
        format!(
            "    %m{n}:sreg_64_xexec = V_CMP_EQ_U32_e64 %x, {n}, implicit $exec
    %s{n}:vgpr_32 = V_CNDMASK_B32_e64 0, %s{}, 0, %y, %m{n}, implicit $exec\n",
            n - 1
        )
    };
    let text = format!(
        "name: f\nbody: |\n  bb.0:
    %x:vgpr_32 = COPY $vgpr0
    %y:vgpr_32 = COPY $vgpr1
    %s0:vgpr_32 = COPY $vgpr2\n{}    S_ENDPGM 0, implicit %s40\n",
        (1..=40).map(link).collect::<String>()
    );
    let optimizer = Optimizer::builder().cpu("gfx900").build().unwrap();
    let report =
        optimizer.optimize_module(&mut Module::parse("chain.mir", &text).unwrap()).unwrap();
    assert_eq!(report.functions()[0].stopped_rule(), None);
}

#[test]
fn a_branch_that_stays_says_why() {
    let optimizer = Optimizer::builder().cpu("gfx900").why_not("flatten").build().unwrap();
    let report = optimizer.optimize_module(&mut Module::open(CASES).unwrap()).unwrap();
    for function in report.functions() {
        let (name, why) = (function.name(), function.near_misses().join("\n"));
        let expected = match name {
            "load" => "its DS_READ_B32_gfx9 does more than compute a value",
            "mask_tested" => "the mask of a comparison in it is read as a whole",
            "uniform_phi" => "no select can stand for one of its PHIs",
            "long_arm" => "straight code would be dearer",
            _ => "",
        };
        assert!(why.contains(expected), "{name}: {why}");
        assert_eq!(why.contains("SI_IF"), !name.starts_with("flat_"), "{name}: {why}");
    }
}

#[test]
fn arms_that_repeat_each_other_go_though_each_alone_would_stay() {
    let branches_left = |constants: [u32; 2]| {
        let mut text = String::from("name: f\nbody: |\n  bb.0:\n    %0:vgpr_32 = COPY $vgpr0\n");
        let exec = "implicit-def dead $exec, implicit-def dead $scc, implicit $exec";
        for (n, constant) in (1..).zip(constants) {
            let (arm, join) = (2 * n - 1, 2 * n);
            text += &format!(
                "    %m{n}:sreg_64 = V_CMP_LT_U32_e64 {n}, %0, implicit $exec
    %s{n}:sreg_64 = SI_IF %m{n}, %bb.{join}, {exec}
    S_BRANCH %bb.{arm}
  bb.{arm}:
    %a{n}:vgpr_32 = V_MUL_HI_U32_e64 {constant}, %0, implicit $exec
    %b{n}:vgpr_32 = V_MUL_HI_U32_e64 %a{n}, %0, implicit $exec
  bb.{join}:
    %p{n}:vgpr_32 = PHI %0, %bb.{}, %b{n}, %bb.{arm}
    SI_END_CF %s{n}, {exec}\n",
                arm - 1
            );
        }
        text += "    S_ENDPGM 0, implicit %p1, implicit %p2\n";
        let mut module = Module::parse("arms.mir", &text).unwrap();
        Optimizer::builder().cpu("gfx900").build().unwrap().optimize_module(&mut module).unwrap();
        module.to_string().matches("SI_IF").count()
    };
    assert_eq!((branches_left([7, 7]), branches_left([7, 9])), (0, 2));
}
