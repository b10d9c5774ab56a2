//! The instructions that a search may use. All that it knows of them it learns by running their semantics.

use std::cmp::Reverse;
use std::sync::Arc;

use itertools::Itertools;
use smallvec::SmallVec;

use super::operation::{MASK_BITS, Operation};
use super::samples::Random;
use crate::lang::rules::Rulebook;
use crate::machine::OpcodeInfo;
use crate::support::bits::{Bits, mask};

const PROBES: usize = 48;
const MAX_SOURCES: usize = 3;
/// An operand of which no more bits matter has all its values tried.
const NARROW_BITS: u32 = 12;
const BYTE_BITS: u16 = 8;

/// Some bits of a constant, and the values worth trying in them.
#[derive(Clone, Debug)]
pub(super) struct Digit {
    pub mask: u128,
    pub values: Vec<u128>,
}

/// How to find the constant for an operand.
#[derive(Debug)]
pub(super) enum Solving {
    /// Few bits matter, as in the count of a shift.
    Narrow(Vec<Digit>),
    /// The result's low bits follow from the constant's, so a wrong digit shows before the next is chosen.
    Upwards(Vec<Digit>),
    /// By trying constants that the slice suggests.
    Guessing,
}

#[derive(Debug)]
pub(super) struct Word {
    pub operation: Arc<Operation>,
    /// For each source.
    pub solving: Vec<Solving>,
    /// The pairs of sources that can change places.
    pub commuting: Vec<(usize, usize)>,
}

type Sources = SmallVec<[Bits; 3]>;

/// One word for each different function that the subtarget can compute in one instruction.
/// Without a mode, those that depend on it are left out.
pub(super) fn vocabulary(book: &Rulebook, mode: Option<Bits>) -> Vec<Word> {
    let subtarget = &book.subtarget;
    let is_usable = |info: &&OpcodeInfo| {
        let is_twin = |other| subtarget.info(other).text.len() < info.text.len();
        book.has_definition(info)
            && info.operands.iter().all(|each| each.tied_to.is_none())
            && !book.symmetries(info.id).iter().any(|each| is_twin(each.opcode))
    };
    let infos = subtarget.tables().opcode_names().filter_map(|name| subtarget.opcode(name));
    let operations =
        infos.filter(is_usable).filter_map(|info| Operation::new(book, info, &[], mode));
    let operations = operations
        .filter(|each| (1..=MAX_SOURCES).contains(&each.sources.len()) && each.complexity() > 0);
    // Of two encodings, the later name is the one that takes more kinds of operand.
    let ranked = operations.sorted_by_key(|each| (each.cost.to_bits(), Reverse(each.opcode)));
    let behaviour = |each: &Operation| {
        let kinds =
            each.sources.iter().map(|source| (source.bits, source.takes_register)).collect_vec();
        (each.shape, kinds, probes(each).iter().map(|sources| each.eval(sources)).collect_vec())
    };
    ranked.unique_by(behaviour).map(Word::new).collect()
}

fn probes(operation: &Operation) -> Vec<Sources> {
    let mut random = Random::default();
    let sources = |_| {
        let mut values = Vec::new();
        for source in &operation.sources {
            values.push(random.operand(source.bits, &values, operation.mode.is_some()));
        }
        values.into_iter().map(Bits::exact).collect()
    };
    // One bit of result says little.
    let count = if operation.shape.bits == MASK_BITS { 8 * PROBES } else { PROBES };
    (0..count).map(sources).collect()
}

impl Word {
    fn new(operation: Operation) -> Self {
        let probes = probes(&operation);
        let commutes = |&(a, b): &(usize, usize)| {
            let (first, second) = (operation.sources[a], operation.sources[b]);
            (first.bits, first.takes_register) == (second.bits, second.takes_register)
                && probes.iter().all(|sources| {
                    let mut swapped = sources.clone();
                    swapped.swap(a, b);
                    operation.eval(&swapped) == operation.eval(sources)
                })
        };
        let positions = 0..operation.sources.len();
        Self {
            solving: positions
                .clone()
                .map(|position| solving(&operation, position, &probes))
                .collect(),
            commuting: positions.tuple_combinations().filter(commutes).collect(),
            operation: Arc::new(operation),
        }
    }
}

fn solving(operation: &Operation, position: usize, probes: &[Sources]) -> Solving {
    let bits = operation.sources[position].bits;
    let results = |change: &dyn Fn(u128) -> Bits| {
        let changed = |sources: &Sources| {
            let mut sources = sources.clone();
            sources[position] = change(sources[position].value);
            operation.eval(&sources)
        };
        probes.iter().map(changed).collect_vec()
    };
    let digit = |offset: u16, bits: u16, values: &[u128]| Digit {
        mask: mask(bits) << offset,
        values: values.iter().map(|value| value << offset).collect(),
    };
    let plain = results(&Bits::exact);
    let matter = (0..bits)
        .filter(|bit| results(&|value| Bits::exact(value ^ 1 << bit)) != plain)
        .collect_vec();
    if matter.len() as u32 <= NARROW_BITS {
        let runs = matter
            .chunk_by(|low, high| low + 1 == *high)
            .flat_map(|run| run.chunks(BYTE_BITS.into()));
        let all = |run: &[u16]| digit(run[0], run.len() as u16, &(0..1 << run.len()).collect_vec());
        return Solving::Narrow(runs.map(all).collect());
    }
    for grain in [1, BYTE_BITS] {
        let low =
            |value: u128| Bits { value: value & mask(grain), unknown: mask(bits) & !mask(grain) };
        if results(&low).iter().all(|result| result.unknown & 1 == 0) {
            let values = (0..=mask(grain))
                .unique_by(|&value| results(&|_| Bits::exact(value)))
                .collect_vec();
            let offsets = (0..bits).step_by(grain.into());
            return Solving::Upwards(offsets.map(|offset| digit(offset, grain, &values)).collect());
        }
    }
    Solving::Guessing
}
