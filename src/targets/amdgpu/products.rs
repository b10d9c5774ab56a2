//! Lets a wide multiply-add overwrite its sources, on a CPU where it may.
//!
//! GlobalISel forbids that on every CPU, though only gfx11 needs it. It also puts the products of the other
//! halves afterwards, which keeps the sources alive. Either way, allocation adds moves.

use crate::mir::{Instr, MachineFunction, Operand, Reg, RegFlags, name};

/// How far such an instruction moves down.
const MAX_DISTANCE: usize = 8;

/// Takes the mark off each, and moves it below the narrow products that share its sources.
pub(super) fn free_products(function: &mut MachineFunction) {
    let products = [name!("V_MAD_U64_U32_e64"), name!("V_MAD_I64_I32_e64")];
    for instrs in function.blocks.iter_mut().map(|block| &mut block.instrs) {
        for index in (0..instrs.len()).rev() {
            let instr = &mut instrs[index];
            if !products.contains(&instr.opcode) || instr.fixed {
                continue;
            }
            instr.regs_mut().for_each(|result| result.flags -= RegFlags::EARLY_CLOBBER);
            let (product, later) = (&instrs[index], instrs[index + 1..].iter().enumerate());
            let passed = later
                .filter(|(_, other)| !other.is_debug())
                .take(MAX_DISTANCE)
                .take_while(|(_, other)| may_pass(product, other));
            let end = index + passed.last().map_or(0, |(distance, _)| distance + 1);
            let results: Vec<_> = product.defs().map(Reg::Virtual).collect();
            instrs[index..=end].rotate_left(1);
            for operand in instrs[index..end].iter_mut().flat_map(Instr::regs_mut) {
                operand.flags -= RegFlags::KILLED;
                // Only a debug instruction can name a result there.
                if results.contains(&operand.reg) {
                    (operand.reg, operand.subreg) = (Reg::None, None);
                }
            }
        }
    }
}

/// Whether `other` is a narrow product that shares a source with this one, and does not read it.
fn may_pass(product: &Instr, other: &Instr) -> bool {
    let reads_result = |operand: &Operand| {
        operand.as_reg().is_some_and(|each| product.defs().any(|vreg| each.vreg() == Some(vreg)))
    };
    other.opcode == name!("V_MUL_LO_U32_e64")
        && other.flags.is_empty()
        && other.uses().any(|source| product.uses().any(|own| own == source))
        && !other.operands.iter().any(reads_result)
}
