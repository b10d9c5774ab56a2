//! The primitive operations that expressions are made of.

use crate::mir::Name;

/// What an expression can read.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum TermInput {
    /// An instruction's operand by its index, or a rule's variable by its slot.
    Operand(u16),
    /// A physical register that the instruction reads implicitly.
    Register(Name),
    /// The number of the lane that is being computed.
    Lane,
    /// What the instruction's memory access with this index read.
    Loaded(u16),
    /// Bits that the hardware may set to anything.
    Undefined,
    /// A result that is fixed by the opcode and its operands, but that we do not describe.
    Unspecified,
}

/// A primitive operation. Floating-point ones are IEEE 754's, with denormals; those that round take
/// the mode as a last argument: 0 to nearest even, 1 up, 2 down, 3 towards zero.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Prim {
    Const(u128),
    Input(TermInput),
    Not,
    And,
    Or,
    Xor,
    Add,
    Sub,
    Mul,
    /// A division by zero gives all ones.
    Udiv,
    /// Shifting by the width or more leaves only zeros, or sign bits.
    Shl,
    Lshr,
    Ashr,
    Eq,
    Ult,
    Slt,
    Umin,
    Umax,
    Smin,
    Smax,
    If,
    /// The term's width in bits, from this offset.
    Slice(u16),
    /// The high part, then the low part.
    Concat,
    Sext,
    LeadingZeros,
    CountOnes,
    ReverseBits,
    /// A quiet NaN of any sign and payload. Every operation that makes a NaN gives this.
    Nan,
    Fadd,
    Fmul,
    Fma,
    Fdiv,
    Fsqrt,
    /// A float times two to the power of a signed integer.
    Fscale,
    /// To an integral value.
    Fround,
    /// To the term's width.
    Fconvert,
    SignedToFloat,
    UnsignedToFloat,
    /// Towards zero and saturating, with 0 for a NaN.
    FloatToSigned,
    FloatToUnsigned,
    Flt,
    Feq,
    /// The hardware's approximation of the argument: the same each time, but not known exactly.
    Approximate,
    /// A function of the argument that we name but do not describe.
    Opaque(Name),
    /// The bit of a mask that belongs to the lane being computed.
    LaneBit,
    /// The mask of the active lanes in which the argument is 1. Only as a whole result.
    Ballot,
    /// The first argument in the lane that the second numbers. Only as a whole result.
    ReadLane,
    /// The argument in the lowest active lane. Only as a whole result.
    FirstLane,
    /// The first argument in the lane that the third numbers, if there is one and it is active, and
    /// otherwise the second. Only as a whole result.
    Exchange,
}
