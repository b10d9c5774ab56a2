//! Reorders a block that LLVM has scheduled into a spill, as little as it takes to fit.
//!
//! This is list scheduling from the bottom. It follows LLVM's order until registers run short, and then
//! takes the nearest instruction that needs no more of them. So a load sinks towards its first reader.
//! The dependences are LLVM's own, and the shim checks the result against them.

use std::collections::BTreeSet;

use crate::raw::{NONE, Slice};

/// How far below the most that fit to start saving, in halves of registers. The first that is enough is taken.
const MARGINS: [i32; 6] = [0, 16, 32, 64, 128, 256];
/// How many ready instructions are tried for each place.
const MAX_TRIED: usize = 1024;

/// Two positions in the block, or a position and a value.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Pair(pub u32, pub u32);

/// What half of a VGPR holds, from one write to the next.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Half {
    /// `NONE` if the block finds it there.
    pub writer: u32,
    pub is_live_out: bool,
}

#[repr(C)]
pub struct Block<'a> {
    pub instrs: u32,
    /// The most halves that are live now, with those that the block does not touch.
    pub peak: u32,
    /// The most that are likely to be allocated without a spill.
    pub limit: u32,
    /// The first of each must come before the second.
    pub dependences: Slice<'a, Pair>,
    pub values: Slice<'a, Half>,
    pub reads: Slice<'a, Pair>,
}

#[derive(Clone, Default)]
struct Node {
    before: Vec<usize>,
    /// How many dependences lead to later instructions.
    after: usize,
    reads: Vec<usize>,
    writes: Vec<usize>,
}

/// The instructions by their old positions, and the most that are then live. `None` if no order needs fewer.
pub fn reorder(block: &Block) -> Option<(Vec<u32>, u32)> {
    let (nodes, values) = (nodes(block), block.values.get());
    let untouched = block.peak as i32 - schedule(&nodes, values, i32::MAX).1;
    let (limit, mut best) = (block.limit as i32 - untouched, None);
    let mut least = block.peak as i32 - untouched;
    for margin in MARGINS {
        let (order, peak) = schedule(&nodes, values, limit - margin);
        if peak < least {
            (least, best) = (peak, Some((order, (peak + untouched).max(0) as u32)));
        }
        if peak <= limit {
            break;
        }
    }
    best
}

fn nodes(block: &Block) -> Vec<Node> {
    let mut nodes = vec![Node::default(); block.instrs as usize];
    for &Pair(first, second) in block.dependences.get() {
        nodes[first as usize].after += 1;
        nodes[second as usize].before.push(first as usize);
    }
    for &Pair(reader, value) in block.reads.get() {
        let reads = &mut nodes[reader as usize].reads;
        reads.extend(Some(value as usize).filter(|value| !reads.contains(value)));
    }
    for (value, half) in block.values.get().iter().enumerate().filter(|each| each.1.writer != NONE)
    {
        nodes[half.writer as usize].writes.push(value);
    }
    nodes
}

/// An order that tries to keep at most `limit` of the values live, and the most that it does.
fn schedule(nodes: &[Node], values: &[Half], limit: i32) -> (Vec<u32>, i32) {
    let mut is_live: Vec<bool> = values.iter().map(|each| each.is_live_out).collect();
    let mut live = is_live.iter().filter(|&&each| each).count() as i32;
    let mut waiting: Vec<usize> = nodes.iter().map(|node| node.after).collect();
    let mut ready: BTreeSet<usize> = (0..nodes.len()).filter(|&each| waiting[each] == 0).collect();
    let (mut order, mut peak) = (Vec::with_capacity(nodes.len()), live);
    loop {
        let count = |values: &[usize], wanted: bool| {
            values.iter().filter(|&&each| is_live[each] == wanted).count() as i32
        };
        let tried = ready.iter().rev().take(MAX_TRIED);
        let tried = tried.map(|&each| {
            (each, count(&nodes[each].reads, false) - count(&nodes[each].writes, true))
        });
        let fitting = tried.clone().find(|&(_, more)| more <= 0 || live + more <= limit);
        let Some((next, more)) = fitting.or_else(|| tried.min_by_key(|&(_, more)| more)) else {
            break;
        };
        nodes[next].writes.iter().for_each(|&value| is_live[value] = false);
        nodes[next].reads.iter().for_each(|&value| is_live[value] = true);
        live += more;
        peak = peak.max(live);
        order.push(next as u32);
        ready.remove(&next);
        for &earlier in &nodes[next].before {
            waiting[earlier] -= 1;
            ready.extend((waiting[earlier] == 0).then_some(earlier));
        }
    }
    order.reverse();
    (order, peak)
}
