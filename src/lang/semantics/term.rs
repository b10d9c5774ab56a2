//! Expressions over bit vectors, as a graph in which equal terms are one.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::bits::{Bits, MAX_BITS, mask};
use crate::index::{IndexVec, index_type};
use crate::mir::Name;

/// `fma` has the most arguments.
pub(super) const MAX_ARGS: usize = 4;

index_type! {
    pub(crate) struct TermId
}

/// What an expression can read.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Input {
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
    Input(Input),
    Not,
    And,
    Or,
    Xor,
    Add,
    Sub,
    Mul,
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
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Term {
    pub prim: Prim,
    pub bits: u16,
    pub args: SmallVec<[TermId; MAX_ARGS]>,
}

/// Terms, each after its arguments.
#[derive(Clone, Debug, Default)]
pub(crate) struct Terms {
    pub all: IndexVec<TermId, Term>,
    known: FxHashMap<Term, TermId>,
}

impl std::ops::Index<TermId> for Terms {
    type Output = Term;
    fn index(&self, id: TermId) -> &Term {
        &self.all[id]
    }
}

impl Terms {
    pub fn constant(&mut self, value: u128, bits: u16) -> TermId {
        self.add(Prim::Const(value & mask(bits)), bits, &[])
    }

    /// The same terms, without the room that only adding more needs.
    pub fn finished(self) -> Self {
        Self { all: self.all, known: FxHashMap::default() }
    }

    pub fn value_of(&self, id: TermId) -> Option<u128> {
        match self[id].prim {
            Prim::Const(value) => Some(value),
            _ => None,
        }
    }

    /// Adds a term, or finds a simpler one with the same value.
    pub fn add(&mut self, prim: Prim, bits: u16, args: &[TermId]) -> TermId {
        let constants: SmallVec<[Option<u128>; 4]> =
            args.iter().map(|&arg| self.value_of(arg)).collect();
        match (prim, &*constants) {
            (Prim::If, [Some(condition), ..]) => return args[if *condition == 1 { 1 } else { 2 }],
            (Prim::If, _) if args[1] == args[2] => return args[1],
            (Prim::Slice(0) | Prim::Sext, _) if self[args[0]].bits == bits => return args[0],
            (Prim::Or | Prim::Xor | Prim::Add, [Some(0), _]) => return args[1],
            (Prim::Or | Prim::Xor | Prim::Add | Prim::Sub, [_, Some(0)]) => return args[0],
            (Prim::Ballot | Prim::Approximate | Prim::Opaque(_), _) => {}
            // Only proofs build terms that are too wide to evaluate.
            _ if bits > MAX_BITS => {}
            _ if constants.iter().any(Option::is_some) => {
                let inputs = args.iter().zip(&constants).map(|(&arg, constant)| {
                    (constant.map_or(Bits::unknown(self[arg].bits), Bits::exact), self[arg].bits)
                });
                let inputs: SmallVec<[(Bits, u16); 4]> = inputs.collect();
                if let Some(value) = super::eval::apply(prim, bits, &inputs).constant() {
                    return self.constant(value, bits);
                }
            }
            _ => {}
        }
        let term = Term { prim, bits, args: SmallVec::from_slice(args) };
        *self.known.entry(term).or_insert_with_key(|term| self.all.push(term.clone()))
    }
}
