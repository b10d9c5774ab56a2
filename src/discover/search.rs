//! Looks for a cheaper sequence that agrees with a slice on its rows.
//!
//! Sequences of opcodes are tried from the simplest on, each with every way to wire its operands.

use itertools::Itertools;
use smallvec::SmallVec;

use super::constants::solve;
use super::operation::{MASK_BITS, Operation};
use super::samples::{landmarks, one};
use super::slice::{Part, Read, Replacement, Row, Slice};
use super::vocabulary::{Digit, Solving, Word};
use crate::support::bits::{Bits, mask};

const MAX_CONSTANTS: usize = 3;
/// Sequences of three draw on this many of the simplest words.
const COMMON_WORDS: usize = 16;
/// Smaller differences in cost only break ties.
const COST_GRAIN: f32 = 10.0;
/// On how many rows a variable is changed, to see whether it matters.
const RELEVANCE_ROWS: usize = 64;

#[derive(Clone, Copy, Debug, Hash)]
pub(super) struct Effort {
    pub instructions: usize,
    /// In evaluated instructions.
    pub work: u64,
}

/// A part that a replacement may read.
struct Input {
    index: usize,
    bits: u16,
    /// The parts that it is computed from, and itself, as a mask.
    behind: u128,
}

struct Search<'a> {
    slice: &'a Slice,
    rows: &'a [Row],
    inputs: &'a [Input],
    /// What the slice's own instructions may cost, of those that the candidate keeps by reading them.
    spare: f32,
    /// The variables that the result depends on, as a mask of parts.
    needed: u128,
    guesses: &'a [u128],
    words: &'a [&'a Word],
    candidate: Replacement,
    work: u64,
    limit: u64,
}

/// A replacement that costs at most `ceiling`, and the work that was done.
pub(super) fn search(
    slice: &Slice,
    rows: &[Row],
    vocabulary: &[Word],
    ceiling: f32,
    effort: Effort,
) -> (Option<Replacement>, u64) {
    let (inputs, needed) = (inputs(slice), needed(slice, rows));
    let mut work = ((rows.len() + RELEVANCE_ROWS) * slice.0.len()) as u64;
    let result = (rows[0][slice.0.len() - 1].min(), slice.0[slice.0.len() - 1].bits());
    let bare = |result_read| Replacement {
        steps: Vec::new(),
        constants: vec![(Bits::exact(result.0), result.1)],
        result: result_read,
    };
    let reads = inputs.iter().filter(|each| each.bits == result.1);
    if let Some(found) = reads
        .filter(|each| slice.cost_of(each.behind) <= ceiling)
        .map(|each| Read::Part(each.index))
        .chain([Read::Constant(0)])
        .map(bare)
        .find(|each| rows.iter().all(|row| each.holds(row)))
    {
        return (Some(found), work);
    }
    let guesses = guesses(slice);
    for words in sequences(slice, vocabulary, ceiling, effort.instructions) {
        let steps = words.iter().map(|word| (word.operation.clone(), SmallVec::new())).collect();
        let candidate =
            Replacement { steps, constants: Vec::new(), result: Read::Step(words.len() - 1) };
        let mut search = Search {
            slice,
            rows,
            inputs: &inputs,
            spare: ceiling - words.iter().map(|word| word.operation.cost).sum::<f32>(),
            needed,
            guesses: &guesses,
            words: &words,
            candidate,
            work,
            limit: effort.work,
        };
        let is_found = search.wire(0, 0);
        work = search.work;
        if is_found || work >= effort.work {
            return (is_found.then_some(search.candidate), work);
        }
    }
    (None, work)
}

/// The variables, the instructions that stay anyway, and those that have something in common with the rest.
/// To read any other is to search a shorter slice again.
fn inputs(slice: &Slice) -> Vec<Input> {
    let root = slice.0.len() - 1;
    let is_entangled = |index: usize| {
        let inside = slice.behind(index, None) & !(1 << index);
        slice.reads(index) > 1 || inside & slice.behind(root, Some(index)) != 0
    };
    let may_read = |&index: &usize| match slice.0[index] {
        Part::Constant { .. } => false,
        Part::Variable { .. } | Part::Instr { is_shared: true, .. } => true,
        Part::Instr { .. } => is_entangled(index),
    };
    let input =
        |index| Input { index, bits: slice.0[index].bits(), behind: slice.behind(index, None) };
    (0..root).filter(may_read).map(input).collect()
}

fn needed(slice: &Slice, rows: &[Row]) -> u128 {
    let matters = |&changed: &usize| {
        rows.iter().tuple_windows().take(RELEVANCE_ROWS).any(|(row, other)| {
            slice.eval(|index, _| if index == changed { other } else { row }[index].value).last()
                != row.last()
        })
    };
    slice
        .0
        .iter()
        .positions(Part::is_variable)
        .filter(matters)
        .fold(0, |all, index| all | 1 << index)
}

/// The slice's constants, and its results at the extremes, which give away factors and bounds.
fn guesses(slice: &Slice) -> Vec<u128> {
    let result = |extreme: fn(u16) -> u128| {
        let row = slice.eval(|index, _| slice.0[index].fitted(extreme(slice.0[index].bits())));
        row[row.len() - 1].min()
    };
    let extremes: [fn(u16) -> u128; 5] =
        [|_| 0, |_| 1, mask, |bits| mask(bits - 1), |bits| 1 << (bits - 1)];
    let inputs = extremes.into_iter().chain(slice.mode().map(|_| one as fn(u16) -> u128));
    let results = inputs.map(result).filter(|_| !slice.is_test());
    landmarks(slice).into_iter().chain([0]).chain(results).unique().collect()
}

/// Those that are cheap enough. Single instructions come first, by cost, and then the others, by how plain they are.
fn sequences<'a>(
    slice: &Slice,
    vocabulary: &'a [Word],
    ceiling: f32,
    length: usize,
) -> Vec<SmallVec<[&'a Word; 3]>> {
    let shapes = || slice.operations().rev().map(|each| each.shape);
    let words = |shape| {
        let fits = move |word: &&Word| Some(word.operation.shape) == shape;
        vocabulary.iter().filter(fits).filter(|word| word.operation.cost <= ceiling)
    };
    let (last, earlier) =
        (words(shapes().next()), words(shapes().find(|shape| shape.bits != MASK_BITS)));
    let oddity = |word: &Word| {
        let plain =
            word.operation.complexity().min(8) + 3 * usize::from(word.operation.sources.len() > 2);
        let is_used = slice.operations().any(|each| each.opcode == word.operation.opcode);
        2 + if is_used { plain.min(2) } else { plain }
    };
    // A plain instruction is the likeliest to hold without the facts, and for other constants.
    let order = |word: &&Word| {
        let Operation { cost, sources, .. } = &*word.operation;
        ((cost / COST_GRAIN) as u32, word.operation.complexity() + sources.len())
    };
    let singles = last.clone().sorted_by_key(order);
    let singles = singles.map(|word| SmallVec::from_slice(&[word]));
    let [last, earlier] = [last, earlier].map(|words| {
        words.map(|word| (oddity(word), word)).sorted_by_key(|each| each.0).collect_vec()
    });
    let longer = (2..=length).flat_map(|length| {
        let count = if length > 2 { COMMON_WORDS } else { usize::MAX };
        let earlier = std::iter::repeat_n(earlier.iter().take(count), length - 1);
        earlier.chain([last.iter().take(count)]).multi_cartesian_product()
    });
    let longer =
        longer.filter(|all| all.iter().map(|each| each.1.operation.cost).sum::<f32>() <= ceiling);
    let longer = longer.sorted_by_cached_key(|all| all.iter().map(|each| each.0).sum::<usize>());
    singles.chain(longer.map(|all| all.iter().map(|each| each.1).collect())).collect()
}

impl Search<'_> {
    /// Fills the next operand of this step in every way. `covered` are the parts behind the earlier ones.
    fn wire(&mut self, step: usize, covered: u128) -> bool {
        self.work += 1;
        let Some(word) = self.words.get(step) else {
            return self.needed & !covered == 0 && self.finish();
        };
        let reads = &self.candidate.steps[step].1;
        let Some(&source) = word.operation.sources.get(reads.len()) else {
            let is_ordered = word.commuting.iter().all(|&(a, b)| reads[a] <= reads[b]);
            let is_constant = reads.iter().all(|read| matches!(read, Read::Constant(_)));
            return is_ordered && !is_constant && self.wire(step + 1, covered);
        };
        let is_affordable = |each: &&Input| {
            each.behind.is_power_of_two() || self.slice.cost_of(covered | each.behind) <= self.spare
        };
        let parts = self.inputs.iter().filter(is_affordable);
        let parts = parts.map(|each| (Read::Part(each.index), each.bits, each.behind));
        let steps =
            (0..step).map(|index| (Read::Step(index), self.words[index].operation.shape.bits, 0));
        let registers =
            parts.chain(steps).filter(|each| source.takes_register && each.1 == source.bits);
        let count = self.candidate.constants.len();
        let constant = (count < MAX_CONSTANTS && source.bits != MASK_BITS).then_some((
            Read::Constant(count),
            source.bits,
            0,
        ));
        for (read, bits, behind) in registers.chain(constant).collect::<SmallVec<[_; 8]>>() {
            self.candidate
                .constants
                .extend((read == Read::Constant(count)).then_some((Bits::default(), bits)));
            self.candidate.steps[step].1.push(read);
            if self.work < self.limit && self.wire(step, covered | behind) {
                return true;
            }
            self.candidate.steps[step].1.pop();
            self.candidate.constants.truncate(count);
        }
        false
    }

    fn finish(&mut self) -> bool {
        let steps = &self.candidate.steps;
        let is_read = |index| steps.iter().any(|step| step.1.contains(&Read::Step(index)));
        if !(0..steps.len() - 1).all(is_read) {
            return false;
        }
        let operands =
            self.words.iter().zip(steps).flat_map(|(word, step)| word.solving.iter().zip(&step.1));
        let ways: SmallVec<[&Solving; MAX_CONSTANTS]> = operands
            .filter(|each| matches!(each.1, Read::Constant(_)))
            .map(|each| each.0)
            .collect();
        let guess = |(way, &(_, bits)): (&&Solving, &(Bits, u16))| {
            let guesses = self.guesses.iter().filter(|_| matches!(way, Solving::Guessing));
            Digit { mask: mask(bits), values: guesses.map(|value| value & mask(bits)).collect() }
        };
        let guessed = ways.iter().zip(&self.candidate.constants).map(guess).collect_vec();
        let digits = ways.iter().enumerate().flat_map(|(constant, way)| {
            let (is_last, digits) = match way {
                Solving::Narrow(digits) => (false, &digits[..]),
                Solving::Guessing => (false, &guessed[constant..=constant]),
                Solving::Upwards(digits) => (true, &digits[..]),
            };
            digits
                .iter()
                .map(move |digit| (is_last.then(|| digit.mask.trailing_zeros()), (constant, digit)))
        });
        let digits = digits.sorted_by_key(|each| each.0).map(|each| each.1).collect_vec();
        solve(&mut self.candidate, &digits, self.rows, &mut self.work)
    }
}
