//! Where an operand's value comes from.

use super::registers::Register;

#[derive(Clone, Debug)]
pub(super) enum Fetch {
    Register(Register),
    Constant(u128),
    /// A VGPR that LLVM marks `undef`, whose stale contents may be anything.
    Stale(Register),
    /// The flat address that a buffer access comes to.
    Buffer(Box<Buffer>),
}

#[derive(Clone, Debug)]
pub(super) struct Buffer {
    pub descriptor: Register,
    pub index: Option<Register>,
    pub lane_offset: Option<Register>,
    pub wave_offset: Fetch,
    pub offset: u64,
    /// Whether the descriptor is the stack's, in which each lane has a memory of its own.
    pub is_stack: bool,
}
