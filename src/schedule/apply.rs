//! Puts a GPU's block into a new order, once that has been checked.

use super::region::{Node, Region};
use super::{instrs::permuted, verify};
use crate::machine::{Traits, View};
use crate::mir::verify::Fault;
use crate::mir::{BlockId, Instr, InstrFlags, Operand, RegFlags, RegOperand, name};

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

/// Keeps all of a partly used load's register live until the load's first reader.
///
/// The allocator would otherwise give the unused words to the next value, whose writer must then wait
/// for the load. A `KILL` reads them, and makes no code. `instrs` is the region in the new `order`.
pub(crate) fn hold_loads(instrs: Vec<Instr>, region: &Region, order: &[u32]) -> Vec<Instr> {
    let mut held = Vec::with_capacity(instrs.len());
    let mut nodes = order.iter().map(|&position| &region.nodes[position as usize]);
    let mut in_flight: Vec<(&Node, RegOperand)> = Vec::new();
    for instr in instrs {
        if !instr.is_debug()
            && let Some(node) = nodes.next()
        {
            let is_read = |load: &mut (&Node, _)| {
                load.0.writes.iter().any(|value| node.reads.contains(value))
            };
            for (_, result) in in_flight.extract_if(.., is_read) {
                held.push(Instr::new(name!("KILL"), [Operand::Reg(result)]));
            }
            if let Some(result) = instr.regs().find(|each| each.is_def() && node.has_unread_words) {
                let mut read = *result;
                read.flags = RegFlags::empty();
                in_flight.push((node, read));
            }
        }
        held.push(instr);
    }
    held
}
