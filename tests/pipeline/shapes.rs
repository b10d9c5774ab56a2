//! Loops that must first become one block with an ordinary count.

use eqmir::Optimizer;
use eqmir::check::{Checker, Verdict};
use eqmir::pipeline::{Reason, Request};

use crate::traps::{counted, function};
use crate::{EXPANDERS, M7, assert_same, input, parse};

/// Stores the words of one array to the other, by a diamond inside one arm of another.
const CLIP: &str = "
    %x:rgpr = t2LDRi12 %p, 0, 14, $noreg :: (load (s32))
    t2CMPri %x, 0, 14, $noreg, implicit-def $cpsr
    t2Bcc %bb.4, 11, $cpsr
  bb.3:
    %high:rgpr = t2LSRri %x, 3, 14, $noreg, $noreg
    t2STRi12 %high, %q, 0, 14, $noreg :: (store (s32))
    t2B %bb.7, 14, $noreg
  bb.4:
    %turned:rgpr = t2LSLri %x, 1, 14, $noreg, $noreg
    t2CMPrr %turned, %x, 14, $noreg, implicit-def $cpsr
    t2Bcc %bb.6, 12, $cpsr
  bb.5:
    t2STRi12 %n, %q, 0, 14, $noreg :: (store (s32))
    t2B %bb.7, 14, $noreg
  bb.6:
    t2STRi12 %turned, %q, 0, 14, $noreg :: (store (s32))
  bb.7:
    %kept:rgpr = PHI %high, %bb.3, %x, %bb.5, %a, %bb.6";

fn clip() -> String {
    let end = "\n    %j:rgpr = t2SUBri %i, 1, 14, $noreg, def $cpsr\n    t2Bcc %bb.1, 1, $cpsr";
    let after = "\n    %last:rgpr = PHI %kept, %bb.7\n    t2STRi12 %last, %out, 0, 14, $noreg :: (store (s32))";
    function(CLIP, end, after).replace("2, %bb.1\n", "2, %bb.7\n").replace("%j, %bb.1", "%j, %bb.7")
}

#[test]
fn short_arms_become_selects() {
    let before = parse(&clip());
    for expander in EXPANDERS {
        let mut after = before.clone();
        let reports = M7.pipeline_function(&mut after, &Request::new().expander(expander)).unwrap();
        assert!(
            reports[0].outcome().is_ok() && after.to_string().contains("t2MOVCCr"),
            "{reports:?}"
        );
        for (count, gap) in (1..12).flat_map(|count| [0, 4, 0x400].map(|gap| (count, gap))) {
            assert_same(&before, &after, [0x1000, 0x1000 + gap, count, 0x100]);
        }
    }
}

#[test]
fn an_arm_that_may_not_run_in_vain_keeps_its_branch() {
    let (shift, store) =
        ("t2LSRri %x, 3, 14, $noreg, $noreg", "t2STRi12 %high, %q, 0, 14, $noreg :: (store (s32))");
    for (old, new) in [
        (shift, "t2LDRi12 %x, 0, 14, $noreg :: (load (s32))"),
        (shift, "t2SDIV %n, %x, 14, $noreg"),
        (store, ""),
        (store, "t2STRi12 %high, %q, 4, 14, $noreg :: (store (s32))"),
        (store, "t2STRHi12 %high, %q, 0, 14, $noreg :: (store (s16))"),
        (store, "t2STRi12 %high, %q, 0, 14, $noreg :: (store (s32), align 1)"),
        ("(store (s32))", "(volatile store (s32))"),
    ] {
        let before = parse(&clip().replace(old, new));
        let mut after = before.clone();
        let reports =
            M7.pipeline_function(&mut after, &Request::new().expander(EXPANDERS[0])).unwrap();
        assert_eq!(reports[0].outcome().err(), Some(&Reason::Shape), "{new}");
        assert_eq!(after, before);
    }
}

#[test]
fn a_loop_that_is_not_pipelined_keeps_its_branches_beside_one_that_is() {
    let second = "
    t2B %bb.8, 14, $noreg
  bb.8:
    %r:rgpr = PHI %out, %bb.2, %r2, %bb.8
    %k:rgpr = PHI %n, %bb.2, %k2, %bb.8
    %u:spr = VLDRS %r, 0, 14, $noreg :: (load (s32))
    %v:spr = nofpexcept VMLAS %u, %u, %u, 14, $noreg, implicit $fpscr_rm
    VSTRS %v, %r, 0, 14, $noreg :: (store (s32))
    %r2:rgpr = t2ADDri %r, 4, 14, $noreg, $noreg
    %k2:rgpr = t2SUBri %k, 1, 14, $noreg, def $cpsr
    t2Bcc %bb.8, 1, $cpsr
  bb.9:
    tBX_RET";
    let once = clip()
        .replace("PHI %n, %bb.0", "PHI %one, %bb.0")
        .replace("COPY $r3", "COPY $r3\n    %one:rgpr = t2MOVi 1, 14, $noreg, $noreg");
    let before = parse(&once.replace("\n    tBX_RET", second));
    let mut after = before.clone();
    let reports = M7.pipeline_function(&mut after, &Request::new()).unwrap();
    assert!(reports[0].outcome().is_err() && reports[1].outcome().is_ok(), "{reports:?}");
    assert!(!after.to_string().contains("t2MOVCCr"));
    assert_same(&before, &after, [0x1000, 0x2000, 9, 0x100]);
}

#[test]
fn a_low_overhead_loop_is_counted_in_software_only_if_it_is_pipelined() {
    let m55 = Optimizer::builder().cpu("cortex-m55").build().unwrap();
    let body = "
    %x:spr = VLDRS %p, 0, 14, $noreg :: (load (s32))
    %y:spr = nofpexcept VMLAS %x, %x, %x, 14, $noreg, implicit $fpscr_rm
    VSTRS %y, %p, 0, 14, $noreg :: (store (s32))";
    let plain = counted(body)
        .replace("%i:rgpr = PHI %n", "%i:gprlr = PHI %first")
        .replace("%j:rgpr = t2SUBri %i, 1, 14, $noreg, def $cpsr", "%j:gprlr = t2LoopDec %i, 1")
        .replace("t2Bcc %bb.1, 1, $cpsr", "t2LoopEnd %j, %bb.1, implicit-def dead $cpsr");
    let guarded =
        "t2WhileLoopSetup %n\n    t2WhileLoopStart %first, %bb.2, implicit-def dead $cpsr";
    for (start, least) in [("t2DoLoopStart %n", 1), (guarded, 0)] {
        let text = plain.replace("COPY $r3", &format!("COPY $r3\n    %first:gprlr = {start}"));
        let before = parse(&text);
        for expander in EXPANDERS {
            let mut after = before.clone();
            m55.pipeline_function(&mut after, &Request::new().expander(expander)).unwrap();
            assert!(!after.to_string().contains("Loop"), "{after}");
            for count in least..12 {
                let input = input(count.into(), [0x1000, 0x2000, count, 0x100]);
                let comparison = Checker::new(&m55).compare_on(&before, &after, &input).unwrap();
                assert!(*comparison.verdict() == Verdict::Agree, "{comparison}\n{after}");
            }
        }
        let vector = text.replace(
            "    VSTRS",
            "    %w:mqpr = MVE_VDUP32 %n, 0, $noreg, $noreg, undef %w\n    VSTRS",
        );
        for (text, request, reason) in [
            (text, Request::new().max_growth(0), Reason::Growth),
            (vector, Request::new(), Reason::Vector),
        ] {
            let mut after = parse(&text);
            let reports = m55.pipeline_function(&mut after, &request).unwrap();
            assert_eq!((reports[0].outcome().err(), &after), (Some(&reason), &parse(&text)));
        }
    }
}
