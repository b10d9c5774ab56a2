//! Prices instructions in Rust: here, for a chip on which the three-operand additions are slow.

use eqmir::mir::Module;
use eqmir::{Error, Optimizer, OptimizerBuilder};

const INDEX: &str = "
name: index
body: |
  bb.0:
    %i:vgpr_32 = COPY $vgpr0
    %base:vgpr_32 = COPY $vgpr1
    %two:sreg_32 = S_MOV_B32 2
    %offset:vgpr_32 = V_LSHLREV_B32_e64 %two, %i, implicit $exec
    %address:vgpr_32 = V_ADD_U32_e64 %offset, %base, 0, implicit $exec
    S_ENDPGM 0, implicit %address
";

fn optimize(builder: OptimizerBuilder) -> Result<String, Error> {
    let mut module = Module::parse("index.mir", INDEX)?;
    builder.cpu("gfx900").build()?.optimize_module(&mut module)?;
    Ok(module.to_string())
}

fn main() -> Result<(), Error> {
    let usual = optimize(Optimizer::builder())?;
    let ours = optimize(Optimizer::builder().cost(|instr| match instr.opcode() {
        "V_LSHL_ADD_U32_e64" | "V_ADD3_U32_e64" => instr.default_cost() * 4.0,
        _ => instr.default_cost(),
    }))?;
    assert!(usual.contains("V_LSHL_ADD_U32") && ours.contains("V_LSHLREV_B32_e64 2"));
    println!("With the usual costs:{usual}\nWith ours:{ours}");
    Ok(())
}
