//! The skeleton: one site for each instruction of the input, in dominator order.

use smallvec::SmallVec;

use super::{Id, Tokens};
use crate::mir::{BlockId, VReg};

bitflags::bitflags! {
    /// The physical registers that a new instruction could overwrite.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    pub(crate) struct Clobbers: u8 {
        const FLAG = 1;
        const SCRATCH = 2;
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum SiteKind {
    /// Its results are values that anything equal may replace.
    Pure,
    /// It stays here for as long as a result is used.
    Pinned,
    /// A plain load. It is pinned, but its result is a value that an equal one may replace.
    Load,
    /// It stays here.
    Effect,
    /// It writes a register with what is already there.
    Redundant,
}

impl SiteKind {
    pub fn has_effect(self) -> bool {
        matches!(self, Self::Load | Self::Effect)
    }
}

/// One result that something reads.
#[derive(Clone, Copy, Debug)]
pub(crate) struct SiteResult {
    /// `None` for the flag.
    pub vreg: Option<VReg>,
    pub class: Id,
}

#[derive(Clone, Debug)]
pub(crate) struct Site {
    pub block: BlockId,
    /// The instruction's position in its block.
    pub index: usize,
    pub kind: SiteKind,
    /// The id of the instruction's node, unless we only know which registers it touches.
    pub node: Option<Id>,
    pub results: SmallVec<[SiteResult; 1]>,
    /// The class of the flag, if the instruction reads it.
    pub flag: Option<Id>,
    pub tokens: Tokens,
    pub live_before: Clobbers,
    pub live_after: Clobbers,
    /// What the instruction overwrites.
    pub writes: Clobbers,
    /// Whether it may come to run in more lanes than are active.
    pub is_widened: bool,
}
