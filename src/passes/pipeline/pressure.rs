//! The registers that stay live while a loop runs, though it may not read them.

use itertools::Itertools;
use rustc_hash::{FxHashMap, FxHashSet};

use super::context::LoopContext;
use crate::mir::{BlockId, Operand, VReg};

/// For each loop of one block, the registers from before it that are read after it. Constants are left
/// out, since the allocator makes those again.
pub(super) fn bystanders(context: &LoopContext) -> FxHashMap<BlockId, Vec<VReg>> {
    let (function, cfg) = (context.view.function, &context.view.cfg);
    // Each register with a block at whose end it is live, and the block that it goes on to.
    let mut pending: Vec<(VReg, BlockId, BlockId)> = Vec::new();
    let is_from_outside =
        |vreg, block| context.definition(vreg).is_some_and(|(home, _)| home != block);
    let before = |vreg, block| cfg.predecessors[block].iter().map(move |&from| (vreg, from, block));
    for block in function.blocks() {
        for instr in function.instrs(block).iter().filter(|instr| !instr.is_debug()) {
            if instr.is_phi() {
                let input = |(value, from): (&Operand, &Operand)| match *from {
                    Operand::Block(from) => Some((value.as_reg()?.vreg()?, from, block)),
                    _ => None,
                };
                pending.extend(instr.operands[1..].iter().tuples().filter_map(input));
            } else {
                pending.extend(
                    instr
                        .uses()
                        .filter(|&vreg| is_from_outside(vreg, block))
                        .flat_map(|vreg| before(vreg, block)),
                );
            }
        }
    }
    pending.retain(|&(vreg, ..)| context.root(vreg).0.is_some());
    let (mut seen, mut all) = (FxHashSet::default(), FxHashMap::<BlockId, Vec<VReg>>::default());
    while let Some((vreg, block, next)) = pending.pop() {
        if !is_from_outside(vreg, block) {
            continue;
        } else if next != block && cfg.predecessors[block].contains(&block) {
            all.entry(block).or_default().push(vreg);
        }
        if seen.insert((vreg, block)) {
            pending.extend(before(vreg, block));
        }
    }
    all
}
