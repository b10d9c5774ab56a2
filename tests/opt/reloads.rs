//! Reloads of spilled values, after allocation.

use eqmir::Optimizer;
use eqmir::mir::Module;

/// The register that a reload writes once the pass has run, given the next instruction.
fn reloaded_into(reader: &str) -> String {
    let text = format!(
        "name: f
body: |
  bb.0:
    liveins: $vgpr1, $vgpr2, $sgpr32
    $vgpr9 = SCRATCH_LOAD_DWORD_SADDR $sgpr32, 4, 0, implicit $exec, implicit $flat_scr :: (load (s32), addrspace 5)
    {reader}, implicit $exec
    S_ENDPGM 0, implicit $vgpr2
"
    );
    let mut module = Module::parse("f.mir", &text).unwrap();
    let optimizer = Optimizer::builder().cpu("gfx942").build().unwrap();
    let report = optimizer.pair_registers(&mut module.functions_mut()[0]).unwrap();
    assert!(report.warnings().is_empty(), "{report}");
    let printed = module.to_string();
    let reload = printed.lines().find(|line| line.contains("SCRATCH_LOAD")).unwrap();
    reload.split_whitespace().next().unwrap().into()
}

#[test]
fn a_reload_goes_into_its_readers_result() {
    assert_eq!(reloaded_into("$vgpr2 = V_XOR_B32_e32 killed $vgpr9, $vgpr1"), "$vgpr2");
}

#[test]
fn a_reload_stays_if_either_register_is_still_needed() {
    for reader in [
        "$vgpr2 = V_XOR_B32_e32 $vgpr9, $vgpr1",
        "$vgpr2 = V_XOR_B32_e32 killed $vgpr9, $vgpr2",
        "$vgpr2 = V_FMAC_F32_e32 killed $vgpr9, $vgpr1, $vgpr2, implicit $mode",
        "$vgpr2 = V_MOV_B32_dpp undef $vgpr2, killed $vgpr9, 273, 15, 15, 0",
    ] {
        assert_eq!(reloaded_into(reader), "$vgpr9", "{reader}");
    }
}
