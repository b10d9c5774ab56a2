//! What the pipeliner must know of a target: how loops are controlled, and how to build their instructions.

use super::addressing::{Addressing, Sum, Summand};
use super::{Bank, Shape};
use crate::mir::{BlockId, Instr, MachineFunction, Name, VReg};

/// What a branch asks of the flags that `left - right` has set.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Condition {
    Equal,
    NotEqual,
    Less { signed: bool },
    AtLeast { signed: bool },
    Greater { signed: bool },
    AtMost { signed: bool },
    Negative,
    NotNegative,
    Overflow,
    NoOverflow,
}

impl Condition {
    pub fn negated(self) -> Self {
        match self {
            Self::Equal => Self::NotEqual,
            Self::NotEqual => Self::Equal,
            Self::Less { signed } => Self::AtLeast { signed },
            Self::AtLeast { signed } => Self::Less { signed },
            Self::Greater { signed } => Self::AtMost { signed },
            Self::AtMost { signed } => Self::Greater { signed },
            Self::Negative => Self::NotNegative,
            Self::NotNegative => Self::Negative,
            Self::Overflow => Self::NoOverflow,
            Self::NoOverflow => Self::Overflow,
        }
    }
}

/// The terminators of a block with two successors.
pub(crate) struct LoopBranch {
    pub condition: Condition,
    pub taken: BlockId,
}

/// An instruction that sets the flags as `left - right` does.
pub(crate) struct LoopTest {
    pub left: VReg,
    pub right: Summand,
    /// Whether the flags only tell if the two are equal.
    pub is_equality: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Arithmetic {
    Add,
    Subtract,
    /// Also sets the flags.
    Compare,
}

/// The 32-bit registers of a bank that a loop can use.
#[derive(Clone, Copy)]
pub(crate) struct Budget {
    /// Those that a function need not save.
    pub scratch: usize,
    pub all: usize,
}

/// Recognizes and builds the instructions that control a loop.
pub(crate) trait LoopControl: Addressing {
    fn read_branch(&self, terminators: &[Instr]) -> Option<LoopBranch>;

    /// Whether this physical register only carries a condition from one instruction to another.
    fn is_flag(&self, register: Name) -> bool;

    fn jump(&self, to: BlockId) -> Instr;

    fn branch(&self, condition: Condition, to: BlockId) -> Instr;

    /// Without this, a loop has no inductions: its counters are scheduled like all else, and it cannot be unrolled.
    fn counting(&self) -> Option<&dyn Counting> {
        None
    }
}

/// Recognizes and builds the instructions that count trips and walk through memory. Integers
/// and addresses have 32 bits. Only [`Arithmetic::Compare`] builds one that writes the flags.
pub(crate) trait Counting {
    fn read_comparison(&self, instr: &Instr) -> Option<LoopTest>;

    /// Whether the block ends a loop that the CPU counts at no cost.
    fn is_counted_by_hardware(&self, block: &[Instr]) -> bool;

    /// Makes such a loop of one block an ordinary one, with its accesses in their old positions.
    /// `None`, and no change, if it needs that count.
    fn count_in_software(&self, function: &mut MachineFunction, block: BlockId) -> Option<()>;

    /// A class that suits every integer operand of the instructions that are built here.
    fn integer_class(&self) -> Name;

    fn budget(&self, bank: Bank) -> Budget;

    /// The opcode that copies a register of this shape, for its timing.
    fn move_opcode(&self, shape: Shape) -> &'static str;

    fn constant(&self, result: VReg, value: i64) -> Instr;

    fn sum(&self, result: VReg, sum: Sum) -> Instr;

    /// Gives the second integer if the flags meet the condition, and otherwise the first.
    fn select(&self, result: VReg, condition: Condition, inputs: [VReg; 2]) -> Instr;

    /// `None` only for an immediate that cannot be encoded.
    fn arithmetic(
        &self,
        kind: Arithmetic,
        result: VReg,
        left: VReg,
        right: Summand,
    ) -> Option<Instr>;

    /// `access` at `base + offset`, with no index. It leaves that address in `updated` if
    /// there is one, and otherwise changes no base. With an offset of 0 and no update, it exists.
    fn rebase(
        &self,
        access: &Instr,
        base: VReg,
        offset: i64,
        updated: Option<VReg>,
    ) -> Option<Instr>;
}
