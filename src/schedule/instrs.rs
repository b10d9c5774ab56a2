//! Times a function's instructions, and puts them in a better order.

use rustc_hash::FxHashMap;

use super::block::{TimedBlock, TimedInput, TimedOp};
use super::clock::BlockClock;
use super::list::schedule;
use crate::analysis::DefUse;
use crate::cost::Weights;
use crate::machine::{Scheduling, View};
use crate::mir::{BlockId, Instr, InstrFlags, MachineFunction, RegFlags, VReg};
use crate::support::index::IndexVec;

/// The operation and the result that make each register, and how many reads are in other blocks.
type Homes = FxHashMap<VReg, (Option<(usize, usize)>, u32)>;

/// The registers that an instruction reads, each with its operand's position and whether it is tied.
pub(super) fn reads<'i>(
    view: &'i View,
    instr: &'i Instr,
) -> impl Iterator<Item = (VReg, usize, bool)> + 'i {
    let described = view.info(instr).map_or(&[][..], |info| &info.operands);
    instr.operands.iter().enumerate().filter_map(move |(position, operand)| {
        let vreg = operand.as_reg().filter(|each| each.is_read() && !instr.is_phi())?.vreg()?;
        Some((vreg, position, described.get(position).is_some_and(|each| each.tied_to.is_some())))
    })
}

/// What a PHI takes from its own block.
pub(super) fn carried(instr: &Instr, block: BlockId) -> Option<VReg> {
    instr.input_from(block)?.vreg()
}

pub(super) fn empty_block<'m>(
    view: &View<'m>,
    scheduling: &'m dyn Scheduling,
    id: BlockId,
) -> TimedBlock<'m> {
    let repeats = view.cfg.predecessors[id].contains(&id);
    TimedBlock { subtarget: view.subtarget, scheduling, ops: Vec::new(), repeats }
}

/// The block, and for each of its operations the instruction's index, unless it is from outside.
fn block_of<'m>(
    view: &View<'m>,
    scheduling: &'m dyn Scheduling,
    id: BlockId,
    def_use: &DefUse,
) -> (TimedBlock<'m>, Vec<Option<usize>>) {
    let mut block = empty_block(view, scheduling, id);
    let mut indices = Vec::new();
    let instrs =
        || view.function.instrs(id).iter().enumerate().filter(|(_, each)| !each.is_debug());
    let mut homes: Homes = FxHashMap::default();
    for (_, instr) in instrs() {
        for (vreg, ..) in reads(view, instr) {
            let outside = || {
                indices.push(None);
                let op = block.passing(view.shape(vreg));
                block.ops.push(TimedOp { is_live_out: view.loops.innermost[id].is_some(), ..op });
                (Some((block.ops.len() - 1, 0)), def_use.reads(vreg))
            };
            homes.entry(vreg).or_insert_with(outside).1 -= 1;
        }
        homes.extend(instr.defs().map(|vreg| (vreg, (None, def_use.reads(vreg)))));
    }
    let input = |homes: &Homes, (vreg, operand, is_tied)| {
        let (from, result) = homes.get(&vreg)?.0?;
        Some(TimedInput { from, result, operand, is_tied })
    };
    for (index, instr) in instrs() {
        let mut op = block.instruction(view, instr);
        op.inputs = reads(view, instr).filter_map(|read| input(&homes, read)).collect();
        for (result, vreg) in instr.defs().enumerate() {
            homes.entry(vreg).or_default().0 = Some((block.ops.len(), result));
        }
        block.ops.push(op);
        indices.push(Some(index));
    }
    for &(home, elsewhere) in homes.values() {
        home.into_iter().for_each(|(position, _)| block.ops[position].is_live_out |= elsewhere > 0);
    }
    for (op, index) in block.ops.iter_mut().zip(&indices) {
        let next = index.and_then(|index| carried(&view.function.instrs(id)[index], id));
        op.carried = next.and_then(|vreg| input(&homes, (vreg, 0, false)));
    }
    block.finish();
    (block, indices)
}

fn blocks<'v, 'm>(
    view: &'v View<'m>,
    scheduling: &'m dyn Scheduling,
) -> impl Iterator<Item = (BlockId, TimedBlock<'m>, Vec<Option<usize>>)> + 'v {
    let def_use = DefUse::new(view.function);
    view.cfg.reverse_postorder.iter().map(move |&id| {
        let (block, indices) = block_of(view, scheduling, id, &def_use);
        (id, block, indices)
    })
}

/// The modelled cycles of each block, in the order that its instructions have.
pub(crate) fn cycles<'m>(
    view: &View<'m>,
    scheduling: &'m dyn Scheduling,
) -> IndexVec<BlockId, f64> {
    let mut cycles = IndexVec::filled(0.0, view.function.blocks.len());
    for (id, block, _) in blocks(view, scheduling) {
        cycles[id] = BlockClock::cycles(&block, &(0..block.ops.len()).collect::<Vec<_>>());
    }
    cycles
}

/// The function with each block in the best order found, if any is better, and the cycles then.
pub(crate) fn reorder<'m>(
    view: &View<'m>,
    scheduling: &'m dyn Scheduling,
    weights: &Weights,
) -> (Option<MachineFunction>, IndexVec<BlockId, f64>) {
    let mut result = None;
    let mut cycles = IndexVec::filled(0.0, view.function.blocks.len());
    for (id, block, indices) in blocks(view, scheduling) {
        let instrs = view.function.instrs(id);
        if instrs.iter().any(|instr| instr.flags.contains(InstrFlags::BUNDLED)) {
            cycles[id] = BlockClock::cycles(&block, &(0..block.ops.len()).collect::<Vec<_>>());
            continue;
        }
        let best = schedule(&block, weights);
        cycles[id] = best.cycles;
        if let Some(order) = best.order {
            let order: Vec<usize> = order.into_iter().filter_map(|each| indices[each]).collect();
            result.get_or_insert_with(|| view.function.clone()).blocks[id].instrs =
                permuted(instrs, &order);
        }
    }
    (result, cycles)
}

/// `order` leaves out debug instructions. They keep their order, and each stays after the
/// instruction in front of it and after the values that it names.
pub(crate) fn permuted(instrs: &[Instr], order: &[usize]) -> Vec<Instr> {
    let mut ranks = vec![0; instrs.len()];
    order.iter().enumerate().for_each(|(rank, &index)| ranks[index] = 2 * rank + 1);
    let mut defined_at: FxHashMap<VReg, usize> = FxHashMap::default();
    let mut in_front = 0;
    let mut last_debug = 0;
    for (instr, rank) in instrs.iter().zip(&mut ranks) {
        if instr.is_debug() {
            let named = instr.regs().filter_map(|operand| defined_at.get(&operand.vreg()?));
            last_debug = named.copied().fold(in_front.max(last_debug), usize::max);
            *rank = last_debug;
        } else {
            in_front = *rank + 1;
            defined_at.extend(instr.defs().map(|vreg| (vreg, in_front)));
        }
    }
    let mut ranked: Vec<(usize, Instr)> = ranks.into_iter().zip(instrs.iter().cloned()).collect();
    ranked.sort_by_key(|&(rank, _)| rank);
    let mut instrs: Vec<Instr> = ranked.into_iter().map(|(_, instr)| instr).collect();
    // The last read of a register may now be another, and a part of one may be written after it was dead.
    for instr in &mut instrs {
        instr.clear_flags(RegFlags::KILLED, |operand| !operand.is_def());
        instr.clear_flags(RegFlags::DEAD, |operand| operand.subreg.is_some());
    }
    instrs
}
