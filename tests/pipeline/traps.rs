//! One test for each kind of bug that pipeliners have had.

use eqmir::mir::{MachineFunction, Module};
use eqmir::pipeline::{Expander, Reason, Request};

use crate::{EXPANDERS, M7, assert_same, parse};

const COUNT_DOWN: &str = "
    %j:rgpr = t2SUBri %i, 1, 14, $noreg, def $cpsr
    t2Bcc %bb.1, 1, $cpsr";

/// A loop in which `%p` and `%q` walk along two arrays. `@S.C` after an instruction's operands
/// stands for the annotation of its stage and cycle.
pub fn function(body: &str, end: &str, after: &str) -> String {
    let annotate = |line: &str| match line.split_once(" @") {
        Some((instr, rest)) => {
            let (stage, cycle, memory) = (&rest[..1], &rest[2..3], &rest[3..]);
            format!("{instr}, post-instr-symbol <mcsymbol Stage-{stage}_Cycle-{cycle}>{memory}\n")
        }
        None => format!("{line}\n"),
    };
    let text = format!(
        "---
name: f
tracksRegLiveness: true
body: |
  bb.0:
    liveins: $r0, $r1, $r2, $r3
    %a:rgpr = COPY $r0
    %b:rgpr = COPY $r1
    %n:rgpr = COPY $r2
    %out:rgpr = COPY $r3
  bb.1:
    %p:rgpr = PHI %a, %bb.0, %p2, %bb.1
    %q:rgpr = PHI %b, %bb.0, %q2, %bb.1
    %i:rgpr = PHI %n, %bb.0, %j, %bb.1{body}
    %p2:rgpr = t2ADDri %p, 4, 14, $noreg, $noreg
    %q2:rgpr = t2ADDri %q, 4, 14, $noreg, $noreg{end}
  bb.2:{after}
    tBX_RET 14, $noreg
..."
    );
    text.lines().map(annotate).collect()
}

pub fn counted(body: &str) -> String {
    function(body, COUNT_DOWN, "")
}

fn expand(before: &MachineFunction, expander: Expander) -> MachineFunction {
    let mut after = before.clone();
    let reports = M7.pipeline_function(&mut after, &Request::new().expander(expander)).unwrap();
    assert!(reports.iter().all(|report| report.outcome().is_ok()), "{reports:?}");
    after
}

/// Runs the loop and its expansions for short counts, with the arrays this far apart.
fn check(text: &str, expanders: &[Expander], gap: u32) {
    let before = parse(text);
    for &expander in expanders {
        let after = expand(&before, expander);
        (1..20)
            .for_each(|count| assert_same(&before, &after, [0x1000, 0x1000 + gap, count, 0x100]));
    }
}

fn refusal(text: &str) -> String {
    let (mut function, before) = (parse(text), parse(text));
    let error = M7.pipeline_function(&mut function, &Request::new()).unwrap_err();
    assert_eq!(function, before);
    error.to_string()
}

#[test]
fn a_value_after_the_loop_is_the_last_iterations_even_if_the_kernel_never_ran() {
    let body = "
    %sum:rgpr = PHI %n, %bb.0, %sum2, %bb.1
    %old:rgpr = PHI %out, %bb.0, %x, %bb.1
    %older:rgpr = PHI %b, %bb.0, %old, %bb.1
    %x:rgpr = t2LDRi12 %p, 0, 14, $noreg @0.0 :: (load (s32))
    %y:rgpr = t2MLA %x, %p, %older, 14, $noreg @2.1
    %sum2:rgpr = t2ADDrr %sum, %y, 14, $noreg, $noreg @3.0";
    let values = ["sum", "sum2", "old", "older", "x", "y", "p", "j"].iter().enumerate();
    let after: String = values
        .map(|(index, value)| format!("\n    t2STRi12 %{value}, %out, {}, 14, $noreg", 4 * index))
        .collect();
    check(&function(body, COUNT_DOWN, &after), &EXPANDERS, 0x1000);
}

#[test]
fn stores_that_may_alias_keep_their_order_across_stages() {
    let stores = |second: &str| {
        counted(&format!(
            "
    t2STRi12 %i, %p, 0, 14, $noreg @0.1 :: (store (s32))
    t2STRi12 %out, {second} :: (store (s32))"
        ))
    };
    check(&stores("%q, 0, 14, $noreg @1.0"), &EXPANDERS, 4);
    assert!(refusal(&stores("%q, 0, 14, $noreg @1.2")).contains("1 iteration(s) earlier"));
    // With one base, only iterations that are two apart meet.
    check(&stores("%p, 8, 14, $noreg @2.0"), &EXPANDERS, 0);
    assert!(refusal(&stores("%p, 8, 14, $noreg @2.2")).contains("2 iteration(s) earlier"));
    check(&stores("%p, 4000, 14, $noreg @4.2"), &EXPANDERS, 0);
}

/// Copies from `%ir.from` to `%ir.to`, with the loads far ahead of the stores.
fn copy_with_ir(parameters: &str) -> Module {
    let ir = format!(
        "--- |
  define void @f({parameters}) {{
  entry:
    br label %loop
  loop:
    %from = phi ptr [ %a, %entry ], [ %from2, %loop ]
    %to = phi ptr [ %b, %entry ], [ %to2, %loop ]
    %from2 = getelementptr i32, ptr %from, i32 1
    %to2 = getelementptr inbounds i32, ptr %to, i32 1
    br label %loop
  }}
...
"
    );
    let body = "
    %x:rgpr = t2LDRi12 %p, 0, 14, $noreg @0.0 :: (load (s32) from %ir.from, align 8, !alias.scope !0)
    t2STRi12 %x, %q, 0, 14, $noreg @2.1 :: (store (s32) into %ir.to, !noalias !0)";
    Module::parse("copy.mir", &(ir + &counted(body))).unwrap()
}

#[test]
fn alias_facts_of_one_iteration_are_not_used_across_iterations() {
    // The scopes only say that one iteration's load and store are apart.
    let error = M7.pipeline_module(&mut copy_with_ir("ptr %a, ptr %b"), None).unwrap_err();
    assert!(error.to_string().contains("1 iteration(s) earlier"), "{error}");
    for expander in EXPANDERS {
        let mut module = copy_with_ir("ptr captures(none) %a, ptr noalias %b");
        assert!(M7.pipeline_module(&mut module, Some(expander)).unwrap()[0].outcome().is_ok());
        // Nor may the passes after ours use them.
        let text = module.functions()[0].to_string();
        assert!(
            text.contains(":: (load (s32), align 8)\n")
                && !text.contains("%ir.")
                && !text.contains('!'),
            "{text}"
        );
    }
}

/// `q[i] = p[i] + p[i] * p[i]`, with one index for both arrays, as LLVM often has it.
const INDEXED: &str = "
    %k:rgpr = PHI %out, %bb.0, %k2, %bb.1
    %from:rgpr = t2ADDrr %a, %k, 14, $noreg, $noreg
    %x:rgpr = t2LDRi12 %from, 0, 14, $noreg :: (load (s32))
    %y:rgpr = t2MLA %x, %x, %x, 14, $noreg
    %z:rgpr = t2MUL %y, %y, 14, $noreg
    t2STRs %z, %b, %k, 0, 14, $noreg :: (store (s32))
    %k2:rgpr = t2ADDri %k, 4, 14, $noreg, $noreg";

#[test]
fn arrays_that_may_overlap_are_tested_at_run_time() {
    let before = parse(&counted(INDEXED));
    let requests = EXPANDERS.map(|expander| Request::new().expander(expander));
    for request in requests.into_iter().chain([Request::new()]) {
        let mut after = before.clone();
        let reports = M7.pipeline_function(&mut after, &request).unwrap();
        assert_eq!(reports[0].outcome().unwrap().overlap_tests(), 1, "{after}");
        for gap in -44..=44 {
            assert_same(&before, &after, [0x1000, 0x1000_u32.wrapping_add_signed(gap), 19, 8]);
        }
    }
}

#[test]
fn the_caller_can_rule_out_overlap_and_limit_growth() {
    let before = parse(&counted(INDEXED));
    let outcome =
        |request: Request| M7.pipeline_function(&mut before.clone(), &request).unwrap().remove(0);
    let apart = outcome(Request::new().apart(before.blocks().nth(1).unwrap(), 8, 5));
    assert!(
        apart.outcome().is_ok_and(|each| each.stages() > 1 && each.overlap_tests() == 0),
        "{apart}"
    );
    let rows = apart.outcome().unwrap().schedule();
    let stage = |index| rows.iter().find(|row| row.index() == index).unwrap().stage();
    assert!(rows.len() == 4 && stage(5) < stage(8), "{rows:?}");
    let module = Module::parse("loop.mir", &counted(INDEXED)).unwrap();
    assert!(
        eqmir::pipeline::html("loop", &module, &module, &[apart])
            .unwrap()
            .to_string()
            .contains("t2MLA")
    );
    assert_eq!(outcome(Request::new().max_growth(3)).outcome().err(), Some(&Reason::Growth));
}

#[test]
fn volatile_accesses_keep_their_order() {
    let loads = |kind: &str| {
        counted(&format!(
            "
    %x:rgpr = t2LDRi12 %p, 0, 14, $noreg @0.0 :: ({kind} (s32))
    %y:rgpr = t2LDRi12 %q, 0, 14, $noreg @2.0 :: ({kind} (s32))
    %z:rgpr = t2ADDrr %x, %y, 14, $noreg, $noreg @2.1"
        ))
        .replace("tBX_RET", "t2STRi12 %z, %out, 0, 14, $noreg\n    tBX_RET")
    };
    check(&loads("load"), &EXPANDERS, 64);
    assert!(refusal(&loads("volatile load")).contains("must follow"));
    assert!(refusal(&loads("load acquire")).contains("must follow"));
}

#[test]
fn loop_control_outside_stage_zero_is_repeated_there_or_refused() {
    let body = "
    %x:rgpr = t2LDRi12 %p, 0, 14, $noreg @0.0 :: (load (s32))
    t2STRi12 %x, %p, 0, 14, $noreg @2.1 :: (store (s32))";
    check(&function(body, &COUNT_DOWN.replace("def $cpsr", "def $cpsr @2.2"), ""), &EXPANDERS, 0);
    let computed = |stage| {
        format!(
            "
    %j:rgpr = t2SUBri %i, 1, 14, $noreg, $noreg
    %masked:rgpr = t2ANDri %j, 255, 14, $noreg, $noreg @{stage}.0
    t2CMPri %masked, 0, 14, $noreg, implicit-def $cpsr
    t2Bcc %bb.1, 1, $cpsr"
        )
    };
    check(&function(body, &computed(0), ""), &[Expander::Classic, Expander::Peel], 0);
    assert!(refusal(&function(body, &computed(1), "")).contains("the exit test runs in stage 0"));
}

#[test]
fn a_preheader_may_fall_through_and_branch_elsewhere_or_be_another_loop() {
    let body = "
    %x:rgpr = t2LDRi12 %p, 0, 14, $noreg @0.0 :: (load (s32))
    %y:rgpr = t2MUL %x, %i, 14, $noreg @1.0
    t2STRi12 %y, %p, 0, 14, $noreg @2.0 :: (store (s32))";
    let after = "
    %result:rgpr = PHI %n, %bb.0, %y, %bb.1
    t2STRi12 %result, %out, 0, 14, $noreg";
    let guard =
        "COPY $r3\n    t2CMPri %n, 7, 14, $noreg, implicit-def $cpsr\n    t2Bcc %bb.2, 0, $cpsr";
    check(&function(body, COUNT_DOWN, after).replace("COPY $r3", guard), &EXPANDERS, 0);
    let second = "
    %k:rgpr = PHI %n, %bb.1, %k2, %bb.2
    %z:rgpr = PHI %y, %bb.1, %z2, %bb.2
    %z2:rgpr = t2MLA %z, %x, %k, 14, $noreg @1.0
    %k2:rgpr = t2SUBri %k, 1, 14, $noreg, def $cpsr
    t2Bcc %bb.2, 1, $cpsr
  bb.3:
    t2STRi12 %z2, %out, 0, 14, $noreg";
    check(&function(body, COUNT_DOWN, second), &EXPANDERS, 0);
}

#[test]
fn debug_values_neither_change_the_code_nor_dangle() {
    let body = "
    %x:rgpr = t2LDRi12 %p, 0, 14, $noreg :: (load (s32))
    DBG_VALUE %x, $noreg, !1, !DIExpression()
    %y:rgpr = t2MUL %x, %x, 14, $noreg
    t2STRi12 %y, %p, 0, 14, $noreg :: (store (s32))";
    let text = function(body, COUNT_DOWN, "\n    DBG_VALUE %y, $noreg, !2, !DIExpression()");
    let without = |text: &str| {
        text.lines().filter(|line| !line.contains("DBG_VALUE")).collect::<Vec<_>>().join("\n")
    };
    for expander in EXPANDERS {
        let [with, plain] =
            [text.clone(), without(&text)].map(|text| expand(&parse(&text), expander).to_string());
        assert_eq!(without(&with), without(&plain));
        assert_eq!(with.matches("DBG_VALUE $noreg, $noreg").count(), 2, "{with}");
    }
}

#[test]
fn each_loop_that_is_left_alone_says_why() {
    let squares = counted(
        "
    %x:spr = VLDRS %p, 0, 14, $noreg :: (load (s32))
    %y:spr = nofpexcept VMLAS %x, %x, %x, 14, $noreg, implicit $fpscr_rm
    VSTRS %y, %p, 0, 14, $noreg :: (store (s32))",
    );
    let reason = |text: &str, attribute: &str| {
        let (mut function, mut before) = (parse(text), parse(text));
        [&mut function, &mut before].into_iter().for_each(|each| each.set_attribute(attribute, ""));
        let reason = M7.pipeline_function(&mut function, &Request::new()).unwrap()[0]
            .outcome()
            .err()
            .cloned();
        assert_eq!(reason.is_some(), function == before);
        reason
    };
    assert_eq!(reason(&squares, "nounwind"), None);
    let limited =
        M7.pipeline_function(&mut parse(&squares), &Request::new().max_growth(0)).unwrap();
    assert_eq!(limited[0].outcome().err(), Some(&Reason::Growth));
    let chained =
        squares.replace("VMLAS %x,", "VMULS").replace("VSTRS %y, %p, 0", "VSTRS %y, %p, 1");
    assert_eq!(reason(&chained, "nounwind"), Some(Reason::NoOverlap));
    assert_eq!(reason(&squares, "optsize"), Some(Reason::Size));
    assert_eq!(reason(&squares, "optnone"), Some(Reason::NotRequested));
    for (old, new, expected) in [
        ("nofpexcept ", "", Reason::Immovable("VMLAS".into())),
        ("%p2:rgpr =", "t2DMB 15, 14, $noreg\n    %p2:rgpr =", Reason::Immovable("t2DMB".into())),
        (
            "%p2:rgpr =",
            "%c:rgpr = t2MOVCCi %n, 1, 0, $cpsr\n    %p2:rgpr =",
            Reason::PhysicalRegister,
        ),
        (
            "%p2:rgpr =",
            "%c:gpr = tPICADD %n, 0\n    %p2:rgpr =",
            Reason::Immovable("tPICADD".into()),
        ),
        (
            "%p2:rgpr =",
            "%c:rgpr = t2LDRpci_pic %const.0, 0\n    %p2:rgpr =",
            Reason::Immovable("t2LDRpci_pic".into()),
        ),
        ("%n:rgpr = COPY $r2", "%n:rgpr = t2MOVi 1, 14, $noreg, $noreg", Reason::NoGain),
        ("t2Bcc %bb.1, 1, $cpsr", "tCBNZ %j, %bb.1", Reason::Control),
        ("%x:spr = VLDRS", "%y:spr = IMPLICIT_DEF\n    %x:spr = VLDRS", Reason::NotSsa),
        ("%p2:rgpr =", "tBL 14, $noreg, &g\n    %p2:rgpr =", Reason::Call),
    ] {
        assert_eq!(reason(&squares.replace(old, new), "nounwind"), Some(expected), "{new}");
    }
}
