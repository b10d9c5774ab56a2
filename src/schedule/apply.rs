//! Puts a GPU's block into a new order, once that has been checked.

use super::{instrs::permuted, verify};
use crate::machine::{Traits, View};
use crate::mir::verify::Fault;
use crate::mir::{BlockId, Instr, InstrFlags};

/// Why a block must keep its order.
pub(crate) fn obstacle(view: &View, block: BlockId) -> Option<&'static str> {
    let instrs = view.function.instrs(block);
    if instrs.iter().any(|instr| view.has_trait(instr, Traits::HINT)) {
        Some("the block has scheduling hints, and so the order that its author wants")
    } else if instrs.iter().any(|instr| instr.flags.contains(InstrFlags::BUNDLED)) {
        Some("the block has a bundle")
    } else {
        None
    }
}

/// `order` has the positions of the instructions that are not for debugging, counted among those.
pub(crate) fn reordered(view: &View, block: BlockId, order: &[u32]) -> Result<Vec<Instr>, Fault> {
    let instrs = view.function.instrs(block);
    let (indices, code): (Vec<usize>, Vec<&Instr>) =
        instrs.iter().enumerate().filter(|(_, instr)| !instr.is_debug()).unzip();
    verify::check(view, &code, order)?;
    let order: Vec<usize> = order.iter().map(|&position| indices[position as usize]).collect();
    Ok(permuted(instrs, &order))
}
