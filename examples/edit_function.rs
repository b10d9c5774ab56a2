//! Edits a function, optimizes it, and looks at what the optimizer saw and did.

use eqmir::mir::{Instr, Module, Operand};
use eqmir::{Error, Optimizer};

const SUM: &str = "
name: sum
tracksRegLiveness: true
body: |
  bb.0:
    liveins: $vgpr0_vgpr1, $vgpr2, $vgpr3
    %address:vreg_64 = COPY $vgpr0_vgpr1
    %a:vgpr_32 = COPY $vgpr2
    %b:vgpr_32 = COPY $vgpr3
    %sum:vgpr_32 = V_ADD_U32_e64 %a, %b, 0, implicit $exec
    S_ENDPGM 0, implicit %sum
";

fn main() -> Result<(), Error> {
    let mut function = Module::parse("sum.mir", SUM)?.functions()[0].clone();
    let [address, a, b, sum] = function.registers().collect::<Vec<_>>()[..] else { unreachable!() };

    // Add 4 * a in place of a, and store the sum.
    let (block, at) = function.definition(sum).expect("it is defined");
    let (scaled, exec) = (function.add_register("vgpr_32"), Operand::implicit("exec"));
    function.replace_uses(a, scaled);
    let shift = [Operand::def(scaled), Operand::Imm(2), Operand::read(a), exec.clone()];
    function.insert(block, at, Instr::new("V_LSHLREV_B32_e64", shift));
    let store =
        [Operand::read(address), Operand::read(sum), Operand::Imm(0), Operand::Imm(0), exec];
    let store =
        Instr::new("GLOBAL_STORE_DWORD", store).with_memory("(store (s32), addrspace 1)")?;
    function.insert(block, at + 2, store);

    let optimizer = Optimizer::builder().cpu("gfx900").explain(true).keep_graphs(true).build()?;
    let report = optimizer.optimize_function(&mut function)?;
    let graph = report.graph();
    for node in graph.classes()[graph.position("%sum").expect("it is read")].nodes() {
        println!("{} {node}", if node.is_extracted() { "extracted:" } else { "          " });
    }
    let added = &report.changes()[0].added()[0];
    assert!(added.opcode().as_str() == "V_LSHL_ADD_U32_e64" && added.uses().eq([a, b]));
    for (block, index) in function.uses(sum) {
        println!("read by: {}", function.display(&function.instrs(block)[index]));
    }
    Ok(())
}
