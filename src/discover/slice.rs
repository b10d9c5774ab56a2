//! A piece of code that computes one value, and a sequence that could take its place.

use std::sync::Arc;

use smallvec::SmallVec;

use super::classes::Classes;
use super::operation::{MASK_BITS, Operation};
use crate::support::bits::Bits;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) enum Part {
    /// With the bits that are known of it, and the floats that it never is.
    Variable {
        known: Bits,
        never: Classes,
        bits: u16,
    },
    Constant {
        value: u128,
        bits: u16,
    },
    /// `args` are earlier parts. A shared instruction has readers elsewhere, and so stays.
    /// Only the last has `unread` bits, which none of its readers looks at.
    Instr {
        operation: Arc<Operation>,
        args: SmallVec<[usize; 3]>,
        is_shared: bool,
        unread: u128,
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

    /// `value`, changed to agree with what is known of a variable. For a constant, that.
    pub fn fitted(&self, value: u128) -> u128 {
        match *self {
            Self::Variable { known, never, bits } => {
                let within = |value| known.min() | value & known.unknown;
                within(never.avoided(within(value), bits))
            }
            _ => self.constant().unwrap_or_default(),
        }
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
        self.private_among(u128::MAX)
    }

    pub fn private_among(&self, parts: u128) -> impl Iterator<Item = &Operation> {
        let among = self.0.iter().enumerate().filter(move |each| parts >> each.0 & 1 == 1);
        among.filter_map(|(_, part)| match part {
            Part::Instr { operation, is_shared: false, .. } if !operation.is_structural() => {
                Some(&**operation)
            }
            _ => None,
        })
    }

    /// The floating-point mode, if one of its instructions depends on that.
    pub fn mode(&self) -> Option<Bits> {
        self.operations().find_map(|each| each.mode)
    }

    pub fn unread(&self) -> u128 {
        if let Some(&Part::Instr { unread, .. }) = self.0.last() { unread } else { 0 }
    }

    pub fn with_unread(mut self, bits: u128) -> Self {
        if let Some(Part::Instr { unread, .. }) = self.0.last_mut() {
            *unread = bits;
        }
        self
    }

    /// Whether its result is a lane mask.
    pub fn is_test(&self) -> bool {
        self.0[self.0.len() - 1].bits() == MASK_BITS
    }

    pub fn cost(&self) -> f32 {
        self.cost_of(u128::MAX)
    }

    /// How many of its operands are this part.
    pub fn reads(&self, index: usize) -> usize {
        let args = self.0.iter().flat_map(|part| match part {
            Part::Instr { args, .. } => &args[..],
            _ => &[],
        });
        args.filter(|&&arg| arg == index).count()
    }

    /// The parts that one is computed from, and itself, as a mask. Nothing is reached by way of `without`.
    pub fn behind(&self, index: usize, without: Option<usize>) -> u128 {
        let earlier = self.0[..=index].iter().enumerate().rev();
        earlier.fold(1 << index, |all, (each, part)| match part {
            Part::Instr { args, .. } if all >> each & 1 == 1 && without != Some(each) => {
                args.iter().fold(all, |all, arg| all | 1 << arg)
            }
            _ => all,
        })
    }

    /// What its private instructions cost, of those in a mask of parts.
    pub fn cost_of(&self, parts: u128) -> f32 {
        self.private_among(parts).map(|each| each.cost).sum()
    }

    /// The same for slices that differ only in their constants, facts, other readers and encodings.
    pub fn kind(&self) -> u64 {
        let outline = |part: &Part| match part {
            Part::Instr { operation, args, .. } => {
                (Some((operation.short_name(), args.clone())), false)
            }
            _ => (None, part.is_variable()),
        };
        super::fingerprint(self.0.iter().map(outline).collect::<Vec<_>>())
    }

    /// `leaf` gives each variable and constant, from its position and the values before it.
    pub fn eval(&self, mut leaf: impl FnMut(usize, &[Bits]) -> u128) -> Row {
        let mut row = Row::with_capacity(self.0.len());
        for (index, part) in self.0.iter().enumerate() {
            row.push(match part {
                Part::Instr { operation, args, unread, .. } => {
                    let sources: SmallVec<[Bits; 3]> = args.iter().map(|&arg| row[arg]).collect();
                    let Bits { value, unknown } = operation.eval(&sources);
                    Bits { value: value & !unread, unknown: unknown | unread }
                }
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

    /// The private instructions of the slice that it keeps, and then its own.
    pub fn instructions<'a>(&'a self, slice: &'a Slice) -> impl Iterator<Item = &'a Operation> {
        let kept = self.reads().fold(0, |all, read| match *read {
            Read::Part(index) => all | slice.behind(index, None),
            _ => all,
        });
        slice.private_among(kept).chain(self.steps.iter().map(|step| &*step.0))
    }

    pub fn eval(&self, row: &[Bits]) -> Bits {
        let mut values: SmallVec<[Bits; 3]> = SmallVec::new();
        let read = |values: &[Bits], read: Read| match read {
            Read::Part(index) => row[index],
            Read::Step(index) => values[index],
            Read::Constant(index) => self.constants[index].0,
        };
        let mut sources: SmallVec<[Bits; 3]> = SmallVec::new();
        for (operation, reads) in &self.steps {
            sources.clear();
            reads.iter().for_each(|&each| sources.push(read(&values, each)));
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
