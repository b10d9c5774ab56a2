//! Puts a GPU's block into a new order, once that has been checked.

use super::region::{Clock, Node, Region};
use super::{instrs::permuted, verify};
use crate::machine::{Chip, Traits, Unit, View};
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

/// So many instructions between a load and its reader hide much of its latency.
const LONG_COVER: usize = 48;

/// The nodes that wait at least so many cycles in this order, while other work has followed a load from the device's memory.
/// With them are those that would wait so if they came much earlier.
pub(crate) fn long_waits(region: &Region, order: &[u32], chip: &Chip, least: u32) -> Vec<u32> {
    let mut clock = Clock::new(region, chip);
    let mut first_load = None;
    let mut waits = Vec::new();
    for (index, &position) in order.iter().enumerate() {
        let node = &region.nodes[position as usize];
        let ends_long_cover = first_load.is_some_and(|first: usize| {
            let load = &region.nodes[order[first] as usize];
            index > first + LONG_COVER && load.writes.iter().any(|value| node.reads.contains(value))
        });
        if (ends_long_cover || clock.start(node) >= clock.wave.now + least)
            && first_load.take().is_some_and(|first| index > first + 1)
        {
            waits.push(position);
        }
        if node.work.unit == Unit::Memory && !node.writes.is_empty() {
            first_load.get_or_insert(index);
        }
        clock.issue(node);
    }
    waits
}

/// Adds what keeps LLVM's later passes from undoing an order. `instrs` is the region in that order.
/// Neither addition makes any code.
///
/// - LLVM schedules again after allocation, and takes loads to be quick. So a `boundary` goes before each of the `waits`.
/// - The allocator would give the unused words of a load to the next value, whose writer must then wait
///   for the load. So a `KILL` reads them before the load's first reader.
pub(crate) fn secured(
    view: &View,
    instrs: Vec<Instr>,
    (region, order): (&Region, &[u32]),
    waits: &[u32],
    boundary: &Instr,
) -> Vec<Instr> {
    let mut result = Vec::with_capacity(instrs.len());
    let mut positions = order.iter().copied();
    let mut waits = waits.iter().copied().peekable();
    let mut in_flight: Vec<(&Node, RegOperand)> = Vec::new();
    for instr in instrs {
        if !instr.is_debug()
            && !view.has_trait(&instr, Traits::TERMINATOR)
            && let Some(position) = positions.next()
        {
            let node = &region.nodes[position as usize];
            result.extend(waits.next_if_eq(&position).map(|_| boundary.clone()));
            let is_read = |load: &mut (&Node, _)| {
                load.0.writes.iter().any(|value| node.reads.contains(value))
            };
            for (_, loaded) in in_flight.extract_if(.., is_read) {
                result.push(Instr::new(name!("KILL"), [Operand::Reg(loaded)]));
            }
            if let Some(loaded) = instr.regs().find(|each| each.is_def() && node.has_unread_words) {
                in_flight.push((node, RegOperand { flags: RegFlags::empty(), ..*loaded }));
            }
        }
        result.push(instr);
    }
    result
}
