//! Lets a wide multiply-add overwrite its sources, on a CPU where it may.
//!
//! GlobalISel forbids that on every CPU, though only gfx11 needs it, and has opcodes of its own. It also puts
//! the products of the other halves afterwards, which keeps the sources alive. Either way, allocation adds moves.

use itertools::Itertools;

use crate::analysis::dependences::may_swap;
use crate::machine::View;
use crate::mir::{Instr, MachineFunction, Place, RegFlags, name};
use crate::passes::{Failure, Pass, Run};
use crate::schedule::permuted;

/// How far such an instruction moves down.
const MAX_DISTANCE: usize = 8;

/// Takes the mark off each, and moves it below the narrow products that share its sources.
pub(super) struct FreeProducts;

impl Pass for FreeProducts {
    fn name(&self) -> &'static str {
        "wide-products"
    }

    fn run(&self, view: &View, run: &mut Run) -> Result<Option<MachineFunction>, Failure> {
        let input = view.function;
        let products =
            view.places_of(&[name!("V_MAD_U64_U32_e64"), name!("V_MAD_I64_I32_e64")]).collect_vec();
        let mut result = None;
        for in_block in products.chunk_by(|a, b| a.0.block == b.0.block) {
            let block = in_block[0].0.block;
            let instrs = input.instrs(block);
            let mut order =
                (0..instrs.len()).filter(|&index| !instrs[index].is_debug()).collect_vec();
            let mut has_moved = false;
            for &(place, product) in in_block.iter().rev() {
                let position = order.partition_point(|&index| index < place.index);
                let later = order[position + 1..].iter().take(MAX_DISTANCE);
                let passed =
                    later.take_while(|&&other| should_pass(view, product, &instrs[other])).count();
                let is_marked =
                    product.regs().any(|each| each.flags.contains(RegFlags::EARLY_CLOBBER));
                if product.is_held() || passed == 0 && !is_marked {
                    run.refuse_at(
                        input,
                        place,
                        "it may overwrite its sources already, or must stay as it is",
                    );
                    continue;
                }
                order[position..=position + passed].rotate_left(1);
                has_moved |= passed > 0;
                unmark(result.get_or_insert_with(|| input.clone()), place);
                run.count(1);
            }
            if let Some(function) = result.as_mut().filter(|_| has_moved) {
                function.blocks[block].instrs = permuted(function.instrs(block), &order);
            }
        }
        Ok(result)
    }
}

fn unmark(function: &mut MachineFunction, place: Place) {
    function.instr_mut(place).clear_flags(RegFlags::EARLY_CLOBBER, |_| true);
}

/// Whether `other` is a narrow product that shares a source with this one, and may come first.
fn should_pass(view: &View, product: &Instr, other: &Instr) -> bool {
    other.opcode == name!("V_MUL_LO_U32_e64")
        && other.uses().any(|source| product.uses().contains(&source))
        && may_swap(view, product, other)
}
