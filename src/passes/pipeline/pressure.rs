//! The registers that stay live while a loop runs, though it may not read them.

use rustc_hash::FxHashMap;

use crate::analysis::{Copies, Footprint, Occupied};
use crate::mir::{BlockId, VReg};
use crate::schedule::loops::context::LoopContext;

/// For each loop of one block, the registers from before it that are read after it. Constants are left
/// out, since the allocator makes those again.
pub(super) fn bystanders(context: &LoopContext) -> FxHashMap<BlockId, Vec<VReg>> {
    let LoopContext { view, addresses, .. } = context;
    let footprint = |vreg| Footprint { words: addresses.root(vreg).0.is_some().into(), padding: 0 };
    let Occupied { mut liveness, registers, .. } = Occupied::new(view, Copies::Kept, footprint);
    let mut all: FxHashMap<BlockId, Vec<VReg>> = FxHashMap::default();
    let mut add = |vreg: VReg, from: BlockId, to: BlockId| {
        let is_left = from != to && view.cfg.predecessors[from].contains(&from);
        if is_left && addresses.def_use.place(vreg).is_some_and(|home| home.block != from) {
            all.entry(from).or_default().push(vreg);
        }
    };
    // In SSA form, a register that is live anywhere outside its own block is live from that block's start.
    liveness.visit(|run| {
        let vreg = registers[run.register];
        if addresses.def_use.place(vreg).is_some_and(|home| home.block != run.block) {
            view.cfg.predecessors[run.block].iter().for_each(|&from| add(vreg, from, run.block));
        }
    });
    for (place, instr) in view.function.code() {
        for (input, from) in instr.incoming() {
            if let Some(vreg) = input.vreg().filter(|&vreg| addresses.root(vreg).0.is_some()) {
                add(vreg, from, place.block);
            }
        }
    }
    all
}
