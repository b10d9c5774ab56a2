//! Each kind of fact against execution. A function ends in a test that only a fact can remove, so a false fact changes its result.

use std::sync::LazyLock;
use std::sync::atomic::{AtomicUsize, Ordering};

use eqmir::Optimizer;
use eqmir::check::Checker;
use eqmir::mir::Module;
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::{Config, RngSeed, TestRunner};

const UNIFORM: &str = "(eqmir-rules 1 amdgpu)
    (rule same-in-all-lanes (V_XOR_B32_e64 ?x (V_READFIRSTLANE_B32 ?x)) (where (is-wave-uniform ?x)) => 0)";

fn optimizer(disabled: Option<&str>) -> Optimizer {
    let builder = Optimizer::builder().cpu("gfx1030").rules_text("uniform.rules", UNIFORM);
    disabled.into_iter().fold(builder, |builder, name| builder.disable(name)).build().unwrap()
}

/// Every body must keep its results, and some must come out otherwise without the built-in or the set `fact`.
fn holds(fact: &str, bodies: impl Strategy<Value = String>) {
    static ALL: LazyLock<Optimizer> = LazyLock::new(|| optimizer(None));
    let (without, used) = (optimizer(Some(fact)), AtomicUsize::new(0));
    let config = Config {
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Config::with_cases(400)
    };
    let result = TestRunner::new(config).run(&bodies, |body| {
        let start = "%a:vgpr_32 = COPY $vgpr0\n%b:vgpr_32 = COPY $vgpr1\n%s:sreg_32 = COPY $sgpr0\n%p:vreg_64 = COPY $vgpr2_vgpr3";
        let line = |line: &str| match line.trim() {
            label if label.starts_with("bb.") => format!("  {label}\n"),
            vector if vector.contains(" V_") && vector.contains("F32_e64") && !vector.contains("UBYTE") => {
                format!("    {}, implicit $mode, implicit $exec\n", vector.replace("= V_", "= nofpexcept V_"))
            }
            vector if vector.contains(" V_") => format!("    {vector}, implicit $exec\n"),
            other => format!("    {other}\n"),
        };
        let lines: String = start.lines().chain(body.lines()).map(line).collect();
        let input = Module::parse("f.mir", &format!("name: f\nbody: |\n  bb.0:\n{lines}")).unwrap();
        let [with, without] = [&*ALL, &without].map(|optimizer| {
            let mut module = input.clone();
            assert_eq!(optimizer.optimize_module(&mut module).unwrap().fallbacks(), 0);
            module
        });
        used.fetch_add(usize::from(with.to_string() != without.to_string()), Ordering::Relaxed);
        let comparison = Checker::new(&ALL).compare(&input.functions()[0], &with.functions()[0]).unwrap();
        prop_assert!(comparison.agrees(), "{comparison}\n{input}\n{with}");
        Ok(())
    });
    result.unwrap_or_else(|error| panic!("{error}"));
    assert!(used.into_inner() >= 10, "`{fact}` hardly mattered");
}

fn constant() -> impl Strategy<Value = i32> {
    select(vec![0, 1, 2, 3, 4, 7, 8, 12, 15, 16, 24, 31, 63, 255, 0xffff, -1, -4, -16])
}

fn integer_opcode() -> impl Strategy<Value = &'static str> {
    select(vec![
        "AND_B32",
        "OR_B32",
        "XOR_B32",
        "LSHLREV_B32",
        "LSHRREV_B32",
        "ASHRREV_I32",
        "MIN_U32",
        "MAX_I32",
        "MUL_U32_U24",
    ])
}

/// `result = OPCODE k, source`, with any clamp off.
fn step(result: &str, source: &str) -> impl Strategy<Value = String> + use<> {
    let (result, source) = (result.to_owned(), source.to_owned());
    (prop_oneof![3 => integer_opcode(), 1 => Just("ADD_U32")], constant()).prop_map(
        move |(opcode, k)| {
            let clamp =
                if opcode.starts_with("ADD") || opcode.starts_with("MUL") { ", 0" } else { "" };
            format!("%{result}:vgpr_32 = V_{opcode}_e64 {k}, %{source}{clamp}")
        },
    )
}

#[test]
fn bits_and_ranges_round_a_loop() {
    let parts = (
        constant(),
        step("t", "x"),
        step("y", "t"),
        constant(),
        select(vec!["AND_B32", "MIN_U32"]),
    );
    holds(
        "loop-facts",
        parts.prop_map(|(bound, first, second, k, test)| {
            format!(
                "%start:vgpr_32 = V_AND_B32_e64 {bound}, %a
        %trips:sreg_32 = S_AND_B32 %s, 15, implicit-def dead $scc
        bb.1:
        %x:vgpr_32 = PHI %start, %bb.0, %y, %bb.1
        %n:sreg_32 = PHI %trips, %bb.0, %m, %bb.1
        {first}\n{second}
        %r:vgpr_32 = V_{test}_e64 {k}, %x
        %m:sreg_32 = S_ADD_I32 %n, -1, implicit-def dead $scc
        S_CMP_GT_I32 %m, 0, implicit-def $scc
        S_CBRANCH_SCC1 %bb.1, implicit $scc
        bb.2:
        S_ENDPGM 0, implicit %r"
            )
        }),
    );
}

/// A counter from a constant takes all bits above its step's, unless the loop's test or a mask stops it.
#[test]
fn counters_from_constants() {
    let parts = (constant(), constant(), select(vec![-1, 255]), select(vec![16, 100]), constant());
    holds(
        "loop-facts",
        parts.prop_map(|(start, stride, mask, trips, k)| {
            format!(
                "%start:sreg_32 = S_MOV_B32 {start}
        %zero:sreg_32 = S_MOV_B32 0
        bb.1:
        %x:sreg_32 = PHI %start, %bb.0, %y, %bb.1
        %n:sreg_32 = PHI %zero, %bb.0, %m, %bb.1
        %t:sreg_32 = S_ADD_I32 %x, {stride}, implicit-def dead $scc
        %y:sreg_32 = S_AND_B32 %t, {mask}, implicit-def dead $scc
        %r:sreg_32 = S_AND_B32 %x, {k}, implicit-def dead $scc
        %q:sreg_32 = S_AND_B32 %n, {k}, implicit-def dead $scc
        %m:sreg_32 = S_ADD_I32 %n, 4, implicit-def dead $scc
        S_CMP_LT_U32 %m, {trips}, implicit-def $scc
        S_CBRANCH_SCC1 %bb.1, implicit $scc
        bb.2:
        S_ENDPGM 0, implicit %r, implicit %q"
            )
        }),
    );
}

#[test]
fn demanded_bits() {
    let constants = select(vec![0xff, 0x100, 0xfff, 0xffff, 0x1_0000, 0x100_0000]);
    let first = (select(vec!["AND", "OR", "XOR"]), constants)
        .prop_map(|(opcode, k)| format!("%x:vgpr_32 = V_{opcode}_B32_e64 {k}, %a"));
    let parts = (
        first,
        select(vec!["ADD_U32", "MUL_U32_U24"]),
        step("z", "y"),
        select(vec!["BYTE", "SHORT", "DWORD"]),
    );
    holds(
        "demanded",
        parts.prop_map(|(first, opcode, last, size)| {
            format!(
                "{first}\n%y:vgpr_32 = V_{opcode}_e64 %x, %b, 0\n{last}
        GLOBAL_STORE_{size} %p, %z, 0, 0, implicit $exec\nS_ENDPGM 0"
            )
        }),
    );
}

#[test]
fn classes_and_bounds_of_floats() {
    let real = || {
        select(vec![0.0, 1.0, -1.0, 0.5, -126.0, 300.0, 1e38, 1e-38, f32::INFINITY])
            .prop_map(|it: f32| it.to_bits() as i32)
    };
    let start =
        select(vec!["V_CVT_F32_UBYTE0_e64 %a, 0, 0", "V_AND_B32_e64 %a, 1073741823", "COPY %a"]);
    let opcode = || select(vec!["ADD", "SUB", "MUL", "MAX", "MIN"]);
    let test = select(vec!["O", "U", "LT"]);
    holds(
        "float-facts",
        (start, opcode(), real(), opcode(), 0..4, test, real()).prop_map(
            |(start, first, k, second, modifiers, test, bound)| {
                let other = if test == "LT" { bound.to_string() } else { "%y".into() };
                format!(
                    "%w:vgpr_32 = {start}
                %x:vgpr_32 = V_{first}_F32_e64 0, %w, 0, {k}, 0, 0
                %y:vgpr_32 = V_{second}_F32_e64 {modifiers}, %x, 0, %w, 0, 0
                %quiet:vgpr_32 = V_MAX_F32_e64 0, %y, 0, %y, 0, 0
                %c:sreg_32_xm0_xexec = V_CMP_{test}_F32_e64 0, %y, 0, {other}, 0
                %r:vgpr_32 = V_CNDMASK_B32_e64 0, %a, 0, %b, %c
                S_ENDPGM 0, implicit %r, implicit %quiet"
                )
            },
        ),
    );
}

/// A value passes a branch and then a loop, each of which the lanes take together or apart.
#[test]
fn uniformity_through_branches_and_loops() {
    const MASKS: &str = "implicit-def dead $exec, implicit-def dead $scc, implicit $exec";
    let together = || prop::bool::weighted(0.7);
    let source = || select(vec!["u", "u", "u", "a"]);
    let parts = (source(), source(), together(), together(), step("then", "first"), step("y", "x"));
    holds("uniformity", parts.prop_map(|(value, other, branches_together, loops_together, then, next)| {
        let [branch, join] = match branches_together {
            true => ["S_CMP_LT_I32 %s, 0, implicit-def $scc\nS_CBRANCH_SCC1 %bb.2, implicit $scc".into(), String::new()],
            false => [
                format!("%c:sreg_32 = V_CMP_LT_I32_e64 %b, 0\n%saved:sreg_32 = SI_IF %c, %bb.2, {MASKS}"),
                format!("SI_END_CF %saved, {MASKS}"),
            ],
        };
        let [phi, repeat, leave] = match loops_together {
            true => [
                "%n:sreg_32 = PHI %trips, %bb.2, %m, %bb.3".into(),
                "%m:sreg_32 = S_ADD_I32 %n, -1, implicit-def dead $scc
                S_CMP_GT_I32 %m, 0, implicit-def $scc\nS_CBRANCH_SCC1 %bb.3, implicit $scc".into(),
                String::new(),
            ],
            false => [
                "%n:vgpr_32 = PHI %count, %bb.2, %m, %bb.3\n%left:sreg_32 = PHI %none, %bb.2, %leaving, %bb.3".into(),
                format!(
                    "%m:vgpr_32 = V_ADD_U32_e64 -1, %n, 0\n%done:sreg_32 = V_CMP_LT_I32_e64 %m, 0
                    %leaving:sreg_32 = SI_IF_BREAK %done, %left, implicit-def dead $scc\nSI_LOOP %leaving, %bb.3, {MASKS}"
                ),
                format!("SI_END_CF %leaving, {MASKS}"),
            ],
        };
        format!(
            "%u:vgpr_32 = V_CVT_F32_UBYTE0_e64 %s, 0, 0
            %first:vgpr_32 = V_LSHRREV_B32_e64 18, %{value}
            %count:vgpr_32 = V_AND_B32_e64 3, %b
            %trips:sreg_32 = S_AND_B32 %s, 3, implicit-def dead $scc
            %none:sreg_32 = S_MOV_B32 0
            {branch}\nS_BRANCH %bb.1
            bb.1:\n{then}
            bb.2:\n%joined:vgpr_32 = PHI %{other}, %bb.0, %then, %bb.1\n{join}
            bb.3:\n%x:vgpr_32 = PHI %joined, %bb.2, %z, %bb.3\n{phi}\n{next}
            %z:vgpr_32 = V_ADD_U32_e64 5, %y, 0\n{repeat}\nS_BRANCH %bb.4
            bb.4:\n{leave}
            %one:sreg_32_xm0 = V_READFIRSTLANE_B32 %z
            %r:vgpr_32 = V_XOR_B32_e64 %z, %one
            S_ENDPGM 0, implicit %r"
        )
    }));
}

/// Loads of overlapping bytes, with stores that may or may not come between them.
#[test]
fn loads_as_values() {
    let size = || select(vec![("UBYTE", 8), ("USHORT", 16), ("DWORD", 32)]);
    let between = select(vec!["", "", "%p", "%q"]);
    holds("memory-values", (size(), size(), 0..2, between, select(vec!["", "", "volatile "])).prop_map(
        |(first, second, offset, stored, kind)| {
            let load = |(size, bits), offset| {
                format!("GLOBAL_LOAD_{size} %p, {offset}, 0, implicit $exec :: ({kind}load (s{bits}), addrspace 1)")
            };
            let store = format!("GLOBAL_STORE_BYTE {stored}, %b, 0, 0, implicit $exec :: (store (s8), addrspace 1)");
            format!(
                "%q:vreg_64 = COPY $vgpr4_vgpr5\n%x:vgpr_32 = {}\n{}\n%y:vgpr_32 = {}
                %r:vgpr_32 = V_BFE_I32_e64 %y, 0, 8\nS_ENDPGM 0, implicit %x, implicit %r",
                load(first, 0), if stored.is_empty() { "" } else { &store }, load(second, offset),
            )
        },
    ));
}
