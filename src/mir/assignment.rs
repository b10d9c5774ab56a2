//! Where a register allocator has put a function's per-lane registers, before the code names them.

use super::{MachineFunction, VReg};

/// A time in which one 32-bit word of a register is live. Times only have an order.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct LiveSegment {
    /// From the register's first.
    pub word: u16,
    /// A bit for the low half, and one for the high half.
    pub halves: u16,
    /// The first time at which it is live.
    pub start: u32,
    /// The first at which it no longer is.
    pub end: u32,
}

/// The place of one register.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Assignment {
    /// `None` for a physical register that the code names itself, or that is reserved.
    pub register: Option<VReg>,
    /// The number of the physical register that holds its first word.
    pub first: u32,
    /// When its words are live.
    pub live: Vec<LiveSegment>,
    /// The registers that it is copied from, where the two have one place and so the copy is empty.
    /// `None` stands for a physical one.
    pub copy_partners: Vec<Option<VReg>>,
}

impl MachineFunction {
    /// The places of its per-lane registers, if it has been given any.
    #[doc(hidden)]
    pub fn assignments(&self) -> &[Assignment] {
        &self.assignments
    }

    /// Says where an allocator has put all of its per-lane registers.
    #[doc(hidden)]
    pub fn set_assignments(&mut self, assignments: Vec<Assignment>) {
        self.assignments = assignments;
    }
}
