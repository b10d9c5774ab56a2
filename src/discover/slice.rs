//! A piece of code that computes one value, and a sequence that could take its place.

use std::sync::Arc;

use smallvec::SmallVec;

use super::operation::{MASK_BITS, Operation};
use crate::bits::Bits;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) enum Part {
    /// With the bits that are known of it.
    Variable {
        known: Bits,
        bits: u16,
    },
    Constant {
        value: u128,
        bits: u16,
    },
    /// `args` are earlier parts. A shared instruction has readers elsewhere, and so stays.
    Instr {
        operation: Arc<Operation>,
        args: SmallVec<[usize; 3]>,
        is_shared: bool,
    },
}

/// The last part is the result.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct Slice(pub Vec<Part>);

/// A value for each part of a slice.
pub(super) type Row = Vec<Bits>;

impl Part {
    pub fn bits(&self) -> u16 {
        match self {
            Self::Variable { bits, .. } | Self::Constant { bits, .. } => *bits,
            Self::Instr { operation, .. } => operation.shape.bits,
        }
    }

    pub fn is_variable(&self) -> bool {
        matches!(self, Self::Variable { .. })
    }

    pub fn constant(&self) -> Option<u128> {
        if let Self::Constant { value, .. } = *self { Some(value) } else { None }
    }
}

impl Slice {
    pub fn operations(&self) -> impl DoubleEndedIterator<Item = &Operation> {
        self.0.iter().filter_map(|part| match part {
            Part::Instr { operation, .. } => Some(&**operation),
            _ => None,
        })
    }

    /// Its operations without the parts and sequences.
    pub fn instructions(&self) -> impl DoubleEndedIterator<Item = &Operation> {
        self.operations().filter(|each| !each.is_structural())
    }

    /// The instructions that nothing else needs.
    pub fn private(&self) -> impl Iterator<Item = &Operation> {
        self.0.iter().filter_map(|part| match part {
            Part::Instr { operation, is_shared: false, .. } if !operation.is_structural() => {
                Some(&**operation)
            }
            _ => None,
        })
    }

    /// Whether its result is a lane mask.
    pub fn is_test(&self) -> bool {
        self.0[self.0.len() - 1].bits() == MASK_BITS
    }

    pub fn cost(&self) -> f32 {
        self.private().map(|each| each.cost).sum()
    }

    /// `leaf` gives each variable and constant, from its position and the values before it.
    pub fn eval(&self, mut leaf: impl FnMut(usize, &[Bits]) -> u128) -> Row {
        let mut row = Row::with_capacity(self.0.len());
        for (index, part) in self.0.iter().enumerate() {
            row.push(match part {
                Part::Instr { operation, args, .. } => operation
                    .eval(&args.iter().map(|&arg| row[arg]).collect::<SmallVec<[Bits; 3]>>()),
                _ => Bits::exact(leaf(index, &row)).slice(0, part.bits()),
            });
        }
        row
    }
}

/// What an instruction of a replacement reads.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Read {
    Part(usize),
    /// An earlier instruction of the replacement.
    Step(usize),
    Constant(usize),
}

#[derive(Clone, Debug)]
pub(super) struct Replacement {
    pub steps: Vec<(Arc<Operation>, SmallVec<[Read; 3]>)>,
    /// With their widths. While they are being solved for, some of their bits are unknown.
    pub constants: Vec<(Bits, u16)>,
    pub result: Read,
}

impl Replacement {
    pub fn reads(&self) -> impl Iterator<Item = &Read> {
        self.steps.iter().flat_map(|step| &step.1).chain([&self.result])
    }

    pub fn eval(&self, row: &[Bits]) -> Bits {
        let mut values: SmallVec<[Bits; 3]> = SmallVec::new();
        let read = |values: &[Bits], read: Read| match read {
            Read::Part(index) => row[index],
            Read::Step(index) => values[index],
            Read::Constant(index) => self.constants[index].0,
        };
        for (operation, reads) in &self.steps {
            let sources: SmallVec<[Bits; 3]> =
                reads.iter().map(|&each| read(&values, each)).collect();
            values.push(operation.eval(&sources));
        }
        read(&values, self.result)
    }

    /// Whether it gives every bit of the row's result that is defined.
    pub fn holds(&self, row: &[Bits]) -> bool {
        let (wanted, got) = (row[row.len() - 1], self.eval(row));
        (got.value ^ wanted.value | got.unknown) & !wanted.unknown == 0
    }
}
