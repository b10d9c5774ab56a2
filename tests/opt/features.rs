//! An opcode is there only while its features are.

use eqmir::Optimizer;
use eqmir::mir::Module;

use crate::common::eqmir;

#[test]
fn an_opcode_goes_with_its_feature() {
    for (cpu, feature, opcode) in [
        ("gfx942", "packed-fp32-ops", "V_PK_ADD_F32"),
        ("gfx942", "lshl-add-u64-inst", "V_LSHL_ADD_U64_e64"),
        ("gfx900", "mad-mac-f32-insts", "V_MADAK_F32"),
        ("gfx900", "mad-mix-insts", "V_MAD_MIX_F32"),
        ("gfx906", "dl-insts", "V_XNOR_B32_e64"),
        ("gfx1030", "fma-mix-insts", "V_FMA_MIX_F32"),
        ("gfx1150", "salu-float", "S_FMAAK_F32"),
        ("gfx1100", "vop3p", "V_PK_ADD_F16"),
        ("cortex-a15", "neon", "VEXTd32"),
        ("cortex-m7", "fp64", "VMLAD"),
        ("cortex-m7", "dsp", "t2SMLABB"),
        ("cortex-m7", "hwdiv", "t2UDIV"),
        ("cortex-a55", "fullfp16", "VADDH"),
    ] {
        let is_there = |sign: &str| {
            let features = format!("--mattr={sign}{feature}");
            !eqmir(&["describe", opcode, "--mcpu", cpu, &features], "").ok().contains("not ")
        };
        assert!(is_there("+") && !is_there("-"), "{opcode} on {cpu}");
    }
}

#[test]
fn an_instruction_that_the_features_lack_is_left_as_it_is() {
    let text = "name: f
body: |
  bb.0:
    %0:vgpr_32 = COPY $vgpr0
    %1:vgpr_32 = V_MOV_B32_e32 1, implicit $exec
    %2:vgpr_32 = V_XNOR_B32_e64 %0, %1, implicit $exec
    S_ENDPGM 0, implicit %2
";
    for (features, expected) in [("", "%0, 1,"), ("-dl-insts", "%0, %1,")] {
        let optimizer = Optimizer::builder().cpu("gfx906").features(features).build().unwrap();
        let mut module = Module::parse("f.mir", text).unwrap();
        assert_eq!(optimizer.optimize_module(&mut module).unwrap().fallbacks(), 0);
        assert!(module.to_string().contains(expected), "{module}");
    }
}
