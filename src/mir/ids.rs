//! The numbers by which a function knows its registers and blocks.

use crate::support::index::{Idx, index_type};

index_type! {
    /// A virtual register of one function.
    pub struct VReg
}

index_type! {
    /// A basic block of one function. Blocks keep their ids when the layout changes.
    pub struct BlockId
}

impl VReg {
    /// Counts from 0, in the order in which the registers were added.
    pub fn index(self) -> usize {
        self.get()
    }
}

impl BlockId {
    /// Counts from 0, in the order in which the blocks were added.
    pub fn index(self) -> usize {
        self.get()
    }
}

/// Where an instruction is: its block, and its position there.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Place {
    pub block: BlockId,
    pub index: usize,
}

impl Place {
    pub fn next(self) -> Self {
        Self { index: self.index + 1, ..self }
    }
}
