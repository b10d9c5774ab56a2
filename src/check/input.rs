//! The state in which a run starts: all that is not given follows from a seed.
//!
//! A fault shows only if its value reaches a store. Random bits seldom do that: one NaN among a
//! thousand terms hides the rest of a sum, and a random size ends a kernel at its first test. So
//! memory comes in several kinds of [`Contents`], and what steers a kernel is a list of
//! [`Choices`] that a search can change one at a time.

use std::collections::BTreeMap;

use crate::lang::semantics::samples::{edge_value, ordinary_float};
use crate::support::bits::mask;
use crate::support::hash::mix;

/// Addresses that agree above these bits hold one kind of value, as an array would.
const REGION_BITS: u32 = 12;

/// Each buffer that an argument points to has the addresses that agree above these bits.
pub(crate) const BUFFER_BITS: u32 = 40;

/// The registers, memory and active lanes that a function starts with.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Input {
    pub(crate) seed: u64,
    pub(crate) lanes: Option<u64>,
    pub(crate) registers: BTreeMap<String, Vec<u128>>,
    pub(crate) memory: BTreeMap<(String, u64), u8>,
    /// A number from the program itself, which many words then equal or just miss.
    pub(crate) favourite: Option<u64>,
    pub(crate) contents: Contents,
    pub(crate) choices: Choices,
}

/// What registers and memory hold before anything writes them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Contents {
    /// Small integers, ordinary floats, random bits and edge cases.
    #[default]
    Mixed,
    /// Numbers near 1 or -1, whether they are read as f32, f16 or bf16.
    Tame,
    /// Each byte keeps a float of any width positive and moderate, as an exponent of 8 bits too.
    TameBytes,
    /// Random bits, except that no f16, and so no wider float, is infinite or a NaN.
    Finite,
    /// Integers below 12, as in a table of indexes or lengths.
    Small,
    /// Positive f32 that are denormal, or whose squares are.
    Tiny,
}

/// Numbered random choices, such as each argument of a kernel. Choice `n + 1` belongs to the `n`th
/// scalar among the arguments; for a pointer, it is about the buffer.
#[derive(Clone, Debug, Default)]
pub(crate) struct Choices {
    /// What the choices follow from, until they are drawn again.
    pub origin: u64,
    pub redrawn: BTreeMap<u64, u64>,
}

impl Choices {
    /// Random bits that stay the same while other choices change.
    pub fn get(&self, number: u64) -> u64 {
        self.redrawn.get(&number).copied().unwrap_or_else(|| mix((self.origin, number)))
    }

    pub fn is_redrawn(&self, number: u64) -> bool {
        self.redrawn.contains_key(&number)
    }
}

impl Input {
    /// Random values that favour the edge cases of integers and floats.
    pub fn new(seed: u64) -> Self {
        let choices = Choices { origin: seed, ..Choices::default() };
        Self { seed, choices, ..Self::default() }
    }

    /// Starts with the lanes in this mask active. No others ever run.
    pub fn lanes(self, mask: u64) -> Self {
        Self { lanes: Some(mask), ..self }
    }

    /// Sets a physical register, named without its `$`. Lane `n` gets value `n`, or else the last.
    pub fn register(mut self, name: &str, values: impl IntoIterator<Item = u128>) -> Self {
        self.registers.insert(name.into(), values.into_iter().collect());
        self
    }

    /// Sets bytes of a memory, named as in the semantics: `global`, for example.
    pub fn memory(mut self, space: &str, address: u64, bytes: &[u8]) -> Self {
        let at = |offset: usize| (space.into(), address.wrapping_add(offset as u64));
        self.memory.extend(bytes.iter().enumerate().map(|(offset, &byte)| (at(offset), byte)));
        self
    }

    /// The active lanes, out of `count`. A few are enough to diverge, and keep a run short.
    pub(crate) fn lane_mask(&self, count: u16) -> u64 {
        let pick = |index: u64| 1 << (mix((self.seed, "lane", index)) % u64::from(count));
        let chosen = pick(0) | pick(1) | pick(2) | self.seed >> 1 & 1;
        self.lanes.unwrap_or(chosen) & mask(count) as u64
    }

    /// Whether bits that may be anything get other values than the obvious ones.
    pub(crate) fn is_contrary(&self) -> bool {
        self.seed % 2 == 1
    }

    /// The same, without the registers and the bytes that are spelt out.
    pub(crate) fn background(&self) -> Self {
        Self {
            favourite: self.favourite,
            contents: self.contents,
            choices: self.choices.clone(),
            ..Self::new(self.seed)
        }
    }

    /// A word of a register or a memory that nothing has written.
    pub(crate) fn word(&self, holder: u64, address: u64) -> u32 {
        use Contents::{Finite, Mixed, Small, Tame, TameBytes, Tiny};
        let random = mix((self.seed, holder, address));
        let contents = match self.choices.redrawn.get(&(address >> BUFFER_BITS)) {
            Some(choice) if address >> BUFFER_BITS != 0 => {
                [Small, Small, Mixed, Tame, TameBytes, Finite][(choice % 6) as usize]
            }
            _ => self.contents,
        };
        let low = random as u32;
        let high = (random >> 32) as u32;
        match contents {
            Mixed => self.mixed_word(holder, address, random),
            Tame => tame_half(high) << 16 | tame_half(low),
            TameBytes => (low & 0x0707_0707) + 0x3c3c_3c3c,
            Finite => finite_half(high) << 16 | finite_half(low),
            Small => low % 12,
            Tiny if self.seed.is_multiple_of(2) => low >> 9,
            Tiny => 0x1c00_0000 + (low >> 7),
        }
    }

    fn mixed_word(&self, holder: u64, address: u64, random: u64) -> u32 {
        if let Some(favourite) = self.favourite.filter(|_| random >> 32 & 1 == 1) {
            let near =
                favourite.wrapping_add_signed([0, 0, 0, 0, 0, 0, 1, -1][random as usize % 8]);
            let is_high_half = favourite >> 32 != 0 && random >> 33 & 1 == 1;
            return (near >> if is_high_half { 32 } else { 0 }) as u32;
        }
        let region = mix((self.seed, holder, address >> REGION_BITS));
        // Some runs are calm, so that loops end and floats stay finite.
        let style = match (mix(self.seed) % 4, random >> 56) {
            (0, 0..200) => 0,
            (0 | 1, 0..224) => region % 2,
            (0 | 1, _) => 1 - region % 2,
            (_, 0..128) => region % 6,
            _ => (random >> 48) % 6,
        };
        (match style {
            0 => u128::from(random % 12),
            1 => ordinary_float(random, 32),
            2 => u128::from(random),
            // Either half of a double.
            3 => edge_value(random, 64) >> (random >> 40 & 32),
            _ => edge_value(random, 32),
        }) as u32
    }
}

/// From 1 to 3 as an f16, and from 2^-7 to 32 as a bf16 or the top of an f32, with either sign.
fn tame_half(random: u32) -> u32 {
    random & 0x80ff | (0x3c + (random >> 16) % 6) << 8
}

fn finite_half(random: u32) -> u32 {
    const EXPONENT: u32 = 0x7c00;
    if random & EXPONENT == EXPONENT { random & 0xbfff } else { random & 0xffff }
}
