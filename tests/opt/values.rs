//! What instructions fold to at the edges of their semantics, and where they must not fold.

use eqmir::Optimizer;
use eqmir::mir::Module;
use regex::Regex;

/// Values of the MODE register.
const KERNEL: u32 = 0x3f0;
const SHADER: u32 = 0x1f0;
const F32_UP: u32 = 1;
const F64_UP: u32 = 4;
const F32_KEEPS_RESULTS: u32 = 0x20;
const FP16_OVFL: u32 = 1 << 23;

const FLOAT: &str = "implicit $mode, implicit $exec";
const SIGNALLING: u32 = 0x7f80_0001;

/// The constant that `%r` folds to under a mode, if it does.
fn folded(cpu: &str, mode: u32, body: &str) -> Option<u32> {
    let all_of_mode = 31 << 11 | 1;
    let body = format!(
        "S_SETREG_IMM32_B32_mode {mode}, {all_of_mode}, implicit-def $mode, implicit $mode\n\
         {body}\nS_ENDPGM 0, implicit %r"
    );
    let text = format!("name: f\nbody: |\n  bb.0:\n    {}\n", body.replace('\n', "\n    "));
    let mut module = Module::parse("f.mir", &text).unwrap();
    let optimizer = Optimizer::builder().cpu(cpu).build().unwrap();
    assert_eq!(optimizer.optimize_module(&mut module).unwrap().fallbacks(), 0);
    // The result may be the move of a source that has the same value.
    let output = module.to_string();
    let result = &Regex::new(r"S_ENDPGM 0, implicit (%\w+)").unwrap().captures(&output).unwrap()[1];
    let constant = format!(r"{result}:\w+ = \w_MOV_B(?:32\w*|16_t16_e64 0,) (-?\d+)");
    Some(Regex::new(&constant).unwrap().captures(&output)?[1].parse::<i64>().unwrap() as u32)
}

/// `%r = OPCODE` on constants, each in a register of its own.
fn on_floats(opcode: &str, sources: &[u32], rest: &str) -> String {
    let mut text = String::new();
    let mut operands = String::new();
    for (index, source) in sources.iter().enumerate() {
        text += &format!("%s{index}:vgpr_32 = V_MOV_B32_e32 {}, implicit $exec\n", *source as i32);
        operands += &format!("0, %s{index}, ");
    }
    format!("{text}%r:vgpr_32 = nofpexcept {opcode} {operands}{rest}, {FLOAT}")
}

#[test]
fn a_scalar_maximum_sets_scc_on_a_tie() {
    let scc = |cpu, opcode: &str, first: i32| {
        let body = format!(
            "%m:sreg_32 = {opcode} {first}, 5, implicit-def $scc\n\
             %r:sreg_32 = S_CSELECT_B32 1, 0, implicit $scc"
        );
        folded(cpu, KERNEL, &body)
    };
    for opcode in ["S_MAX_I32", "S_MAX_U32"] {
        for cpu in ["gfx942", "gfx1100", "gfx1201"] {
            assert_eq!([4, 5, 6].map(|first| scc(cpu, opcode, first)), [0, 1, 1].map(Some));
        }
        for cpu in ["gfx900", "gfx1030"] {
            assert_eq!([4, 5, 6].map(|first| scc(cpu, opcode, first)), [Some(0), None, Some(1)]);
        }
    }
    assert_eq!(scc("gfx1100", "S_MIN_I32", 5), Some(0));
}

#[test]
fn signalling_nans_are_handed_on() {
    let mantissa = on_floats("V_FREXP_MANT_F32_e64", &[SIGNALLING], "0, 0");
    assert_eq!(folded("gfx1100", KERNEL, &mantissa), Some(SIGNALLING));
    for (opcode, count) in [("MIN", 2), ("MAX", 2), ("MIN3", 3), ("MAX3", 3), ("MED3", 3)] {
        let quiet_bit = |mode, sources: &[u32]| {
            let extreme = on_floats(&format!("V_{opcode}_F32_e64"), sources, "0, 0");
            let test = "%r:vgpr_32 = V_BFE_U32_e64 %x, 22, 1, implicit $exec";
            folded("gfx900", mode, &format!("{}\n{test}", extreme.replace("%r:", "%x:")))
        };
        assert_eq!(quiet_bit(KERNEL, &[SIGNALLING; 3][..count]), Some(1), "{opcode}");
        assert_eq!(quiet_bit(SHADER, &[SIGNALLING; 3][..count]), Some(0), "{opcode}");
        assert_eq!(quiet_bit(SHADER, &[SIGNALLING, 0x7fc0_0000, SIGNALLING][..count]), None);
    }
}

#[test]
fn narrowing_a_double_folds_only_where_both_rounding_fields_agree() {
    let body = format!(
        "%d:vreg_64 = V_MOV_B64_PSEUDO {}, implicit $exec\n\
         %r:vgpr_32 = nofpexcept V_CVT_F32_F64_e64 0, %d, 0, 0, {FLOAT}",
        (1.0 + 2f64.powi(-30)).to_bits()
    );
    let results =
        [0, F32_UP, F64_UP, F32_UP | F64_UP].map(|up| folded("gfx1100", KERNEL | up, &body));
    assert_eq!(results, [Some(0x3f80_0000), None, None, Some(0x3f80_0001)]);
}

#[test]
fn fp16_ovfl_bounds_an_overflow_but_not_an_infinity() {
    for (opcode, sources, unbounded, bounded) in [
        ("V_CVT_F16_F32_e64", &[1e6f32.to_bits()][..], 0x7c00, 0x7bff),
        ("V_CVT_F16_F32_e64", &[f32::INFINITY.to_bits()], 0x7c00, 0x7c00),
        ("V_ADD_F16_e64", &[0x7bff, 0x7bff], 0x7c00, 0x7bff),
        ("V_SUB_F16_e64", &[0xfbff, 0x7bff], 0xfc00, 0xfbff),
        ("V_MUL_F16_e64", &[0x7000, 0xf000], 0xfc00, 0xfbff),
        ("V_MUL_F16_e64", &[0x7c00, 0x4000], 0x7c00, 0x7c00),
    ] {
        let body = on_floats(opcode, sources, "0, 0");
        let results = [0, FP16_OVFL].map(|bit| folded("gfx900", KERNEL | bit, &body));
        assert_eq!(results, [Some(unbounded), Some(bounded)], "{body}");
    }
}

#[test]
fn a_denormal_source_is_open_where_the_denormal_modes_differ() {
    let modes = [KERNEL, KERNEL & !0x30, KERNEL & !F32_KEEPS_RESULTS, KERNEL & !0x10];
    let maximum = |source| on_floats("V_MAX_F32_e64", &[source, 0], "0, 0");
    assert_eq!(
        modes.map(|mode| folded("gfx900", mode, &maximum(1))),
        [Some(1), Some(0), None, None]
    );
    let scalar =
        "%a:sreg_32 = S_MOV_B32 1\n%r:sreg_32 = nofpexcept S_MAX_F32 %a, 0, implicit $mode";
    assert_eq!(modes.map(|mode| folded("gfx1201", mode, scalar)), [Some(1), Some(0), None, None]);
    assert_eq!(modes.map(|mode| folded("gfx900", mode, &maximum(1 << 23))), [Some(1 << 23); 4]);
}

#[test]
fn a_move_of_a_half_applies_its_modifiers() {
    let moved = |modifiers: u32| {
        let body = format!(
            "%a:vgpr_16 = V_MOV_B16_t16_e64 {modifiers}, 1234, 0, implicit $exec\n\
             %r:vgpr_16 = V_XOR_B16_t16_e64 0, %a, 0, 1, 0, implicit $exec"
        );
        folded("gfx1100", KERNEL, &body).map(|value| value as u16 ^ 1)
    };
    assert_eq!([0, 1, 2, 3].map(moved), [1234, 0x8000 | 1234, 1234, 0x8000 | 1234].map(Some));
}

#[test]
fn a_mixed_multiply_add_folds_only_where_one_rounding_and_two_agree() {
    let plus = |addend: f32| {
        // 1 + 2^-11 lies halfway between two halves.
        let sources = [1.0 + 2f32.powi(-11), 1.0, addend].map(f32::to_bits);
        folded(
            "gfx1100",
            KERNEL,
            &on_floats("V_FMA_MIXLO_F16", &sources, "0, %s1(tied-def 0), 0, 0"),
        )
    };
    assert_eq!(plus(2f32.powi(-12)), Some(0x3f80_3c01));
    assert_eq!(plus(2f32.powi(-40)), None);
}
