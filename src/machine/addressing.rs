//! How a target computes addresses, and which wider loads it has.

use std::ops::Range;

use super::{OpcodeInfo, Subtarget};
use crate::mir::{Instr, MachineFunction, Name, VReg};

/// The second source of an integer instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Summand {
    Reg(VReg),
    Imm(i64),
}

/// `result = source + amount`, which may be one of several things that an instruction does.
pub(crate) struct Increment<Amount = i64> {
    pub result: VReg,
    pub source: VReg,
    pub amount: Amount,
}

/// `left + (right << shift)`
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct Sum {
    pub left: Option<VReg>,
    pub right: VReg,
    pub shift: u32,
}

/// A load or store of `bytes` at `base + (index << shift) + offset`.
pub(crate) struct MemoryAccess {
    /// The position of the base among the operands.
    pub base: usize,
    pub index: Option<(VReg, u32)>,
    pub offset: i64,
    pub bytes: i64,
}

impl MemoryAccess {
    /// The address without its offset, if the base is a whole virtual register. `instr` is the access.
    pub fn sum(&self, instr: &Instr) -> Option<Sum> {
        let base = instr.operands[self.base].whole_read()?;
        Some(match self.index {
            Some((index, shift)) => Sum { left: Some(base), right: index, shift },
            None => Sum { left: None, right: base, shift: 0 },
        })
    }
}

/// Recognizes accesses, and the instructions that compute with uniform 32-bit integers.
pub(crate) trait Addressing: Sync {
    fn read_constant(&self, instr: &Instr) -> Option<i64>;

    /// An amount in a register only counts if that holds a constant.
    fn read_increment(&self, instr: &Instr) -> Option<Increment<Summand>>;

    /// The result and the operands of an instruction that does nothing else.
    fn read_sum(&self, _instr: &Instr) -> Option<(VReg, Sum)> {
        None
    }

    fn read_access(&self, instr: &Instr) -> Option<MemoryAccess>;
}

/// Which loads one wide load is worth making of.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Reach {
    /// Loads of constants from anywhere in the function, even with gaps between them. Memory must
    /// come in pages of at least 4,096 bytes, and a part of a register must cost nothing to read.
    Function,
    /// Loads in one block that touch, and whose readers can all [take their parts](WideLoads::reading_part)
    /// from the wide register.
    Block,
}

/// A load that is to take the place of several.
pub(crate) struct WideLoad<'a> {
    /// The one that runs first, which has the operands of the address.
    pub first: &'a Instr,
    /// The one with the lowest address.
    pub lowest: &'a Instr,
    /// From the address of `first`.
    pub offset: i64,
    pub bytes: i64,
}

/// The target has loads that do the work of several narrower ones.
pub(crate) trait WideLoads: Addressing {
    fn reach(&self) -> Reach;

    /// In bytes, from the narrowest.
    fn widths(&self) -> &[i64];

    /// Whether a load with this opcode can be a part of a wider one.
    fn is_part(&self, info: &OpcodeInfo) -> bool;

    /// Whether a wide load from `start` can give these bytes. Both count from one base.
    fn can_give(&self, start: i64, part: Range<i64>) -> bool;

    /// The load into a new register, if it can be encoded.
    fn load(
        &self,
        subtarget: &Subtarget,
        function: &mut MachineFunction,
        wide: &WideLoad,
    ) -> Option<Instr>;

    /// Gives `part` what its own load would have, from these bytes of `wide`.
    fn take(
        &self,
        subtarget: &Subtarget,
        part: VReg,
        wide: VReg,
        bytes: Range<i64>,
    ) -> Option<Instr>;

    /// The opcode with which `reader` takes one operand straight from a wide register, from this byte on.
    fn reading_part(&self, _reader: &Instr, _operand: usize, _byte: i64) -> Option<Name> {
        None
    }
}
