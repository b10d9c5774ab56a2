//! What a caller can tell the pipeliner.

use rustc_hash::{FxHashMap, FxHashSet};

use super::{Expander, Memory};
use crate::mir::{BlockId, Instr};

/// Choices and facts for pipelining one function. An instruction is named by its block and its
/// position in [`MachineFunction::instrs`](crate::mir::MachineFunction::instrs).
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Request {
    pub(super) expander: Option<Expander>,
    pub(super) places: FxHashMap<(BlockId, usize), (u32, i32)>,
    pub(super) memory: FxHashMap<(BlockId, usize), Memory>,
    pub(super) apart: FxHashMap<(BlockId, usize), Vec<usize>>,
    pub(super) max_growth: Option<usize>,
    pub(super) excluded: FxHashSet<BlockId>,
}

impl Request {
    /// Leaves every choice to the cost model.
    pub fn new() -> Self {
        Self::default()
    }

    /// Uses this expander on every loop that it can take, whether or not that is a gain.
    pub fn expander(mut self, expander: Expander) -> Self {
        self.expander = Some(expander);
        self
    }

    /// Gives an instruction its stage, and its cycle within the kernel. A loop with any such
    /// instruction is expanded as given. PHIs, copies, steps of inductions and the exit test need none.
    pub fn place(mut self, block: BlockId, index: usize, stage: u32, cycle: i32) -> Self {
        self.places.insert((block, index), (stage, cycle));
        self
    }

    /// Says what is known about a load or a store, in place of its memory operand.
    pub fn memory(mut self, block: BlockId, index: usize, memory: Memory) -> Self {
        self.memory.insert((block, index), memory);
        self
    }

    /// Says that two accesses of a block never touch the same bytes, in whichever iterations they run.
    pub fn apart(mut self, block: BlockId, first: usize, second: usize) -> Self {
        self.apart.entry((block, first)).or_default().push(second);
        self
    }

    /// Lets no loop grow by more than so many instructions, unless its expander or schedule is given.
    pub fn max_growth(mut self, instructions: usize) -> Self {
        self.max_growth = Some(instructions);
        self
    }

    /// Leaves the loop with this block alone.
    pub fn exclude(mut self, block: BlockId) -> Self {
        self.excluded.insert(block);
        self
    }

    /// What the caller has said of an access, or else what its memory operand does.
    pub(super) fn memory_of(&self, place: (BlockId, usize), instr: &Instr) -> Memory {
        self.memory.get(&place).copied().unwrap_or_else(|| Memory::of(instr))
    }
}
