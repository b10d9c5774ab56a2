//! Memories, of which only the written words are stored.

use rustc_hash::FxHashMap;

use super::input::Input;
use crate::mir::{Instr, TABLE_BYTES};
use crate::support::bits::Bits;
use crate::support::hash::mix;

/// The memory of which each lane has its own.
pub(crate) const PRIVATE: &str = "private";

/// The memories that hold a program's constants: on AMDGPU, and on a target with only one.
const CONSTANT_SPACES: [&str; 2] = ["global", "memory"];

/// A byte's memory, its lane if the memory is private, and its address.
pub(crate) type Address<'a> = (&'a str, Option<u8>, u64);

#[derive(Clone, Copy)]
pub(crate) struct Byte<'a> {
    pub value: u8,
    pub unknown: u8,
    pub writer: &'a Instr,
}

/// An aligned word: the hash of its memory and lane, and its address.
type WordKey = (u64, u64);

#[derive(Clone, Copy)]
struct StoredWord<'a> {
    value: u32,
    unknown: u32,
    /// The last writer of each byte that has changed since [`SparseMemory::take_changes`].
    writers: [Option<&'a Instr>; 4],
}

pub(crate) struct SparseMemory<'a> {
    input: Input,
    words: FxHashMap<WordKey, StoredWord<'a>>,
    /// The words that have a writer.
    changed: Vec<Address<'a>>,
    /// The hash of each memory's name, which is slow to make for every lane.
    holders: Vec<(Box<str>, u64)>,
}

pub(crate) fn locate(space: &str, lane: u8, address: u64) -> Address<'_> {
    (space, (space == PRIVATE).then_some(lane), address)
}

/// Cuts an access at the edges of words. A piece is its word's address, its offset in that word and
/// in the access, and its width.
fn pieces(start: u64, bits: u16) -> impl Iterator<Item = (u64, u16, u16, u16)> {
    let mut done = 0;
    std::iter::from_fn(move || {
        let address = start.wrapping_add(u64::from(done / 8));
        let offset = (address % 4 * 8) as u16;
        let count = (32 - offset).min(bits - done);
        done += count;
        (count > 0).then_some((address & !3, offset, done - count, count))
    })
}

impl StoredWord<'_> {
    fn bits(&self) -> Bits {
        Bits { value: self.value.into(), unknown: self.unknown.into() }
    }
}

impl<'a> SparseMemory<'a> {
    pub fn new(input: &Input) -> Self {
        let mut memory = Self {
            input: input.background(),
            words: FxHashMap::default(),
            changed: Vec::new(),
            holders: Vec::new(),
        };
        memory.preset_given(input);
        memory
    }

    /// The same contents, without a record of who wrote them.
    pub fn detached(self) -> SparseMemory<'static> {
        let word = |(key, StoredWord { value, unknown, .. })| {
            (key, StoredWord { value, unknown, writers: [None; 4] })
        };
        let words = self.words.into_iter().map(word).collect();
        SparseMemory { input: self.input, words, changed: Vec::new(), holders: self.holders }
    }

    /// Sets the bytes that the input spells out.
    pub fn preset_given(&mut self, input: &Input) {
        for ((space, address), &byte) in &input.memory {
            for lane in 0..if space == PRIVATE { 64 } else { 1 } {
                self.preset(locate(space, lane, *address), 8, byte.into());
            }
        }
    }

    fn holder(&mut self, space: &str, lane: Option<u8>) -> u64 {
        let known = self.holders.iter().find(|(name, _)| **name == *space).map(|each| each.1);
        let holder = known.unwrap_or_else(|| {
            let holder = mix((space, None::<u64>));
            self.holders.push((space.into(), holder));
            holder
        });
        holder.wrapping_add(lane.map_or(0, u64::from))
    }

    pub fn load(&mut self, (space, lane, start): Address, bits: u16) -> Bits {
        let holder = self.holder(space, lane);
        let mut all = Bits::default();
        for (address, offset, at, count) in pieces(start, bits) {
            let (value, unknown) = match self.words.get(&(holder, address)) {
                Some(word) => (word.value, word.unknown),
                None => (self.input.word(holder, address), 0),
            };
            let kept = u32::MAX >> (32 - count);
            all.value |= u128::from(value >> offset & kept).unbounded_shl(at.into());
            all.unknown |= u128::from(unknown >> offset & kept).unbounded_shl(at.into());
        }
        all
    }

    fn write(
        &mut self,
        key: WordKey,
        (offset, count): (u16, u16),
        data: Bits,
    ) -> &mut StoredWord<'a> {
        let word = self.words.entry(key).or_insert_with(|| {
            let value = if count == 32 { 0 } else { self.input.word(key.0, key.1) };
            StoredWord { value, unknown: 0, writers: [None; 4] }
        });
        let new = word.bits().insert(offset, count, data);
        (word.value, word.unknown) = (new.value as u32, new.unknown as u32);
        word
    }

    /// Sets what the function finds in memory.
    pub fn preset(&mut self, (space, lane, start): Address, bits: u16, value: u128) {
        let holder = self.holder(space, lane);
        for (address, offset, at, count) in pieces(start, bits) {
            self.write((holder, address), (offset, count), Bits::exact(value).slice(at, count));
        }
    }

    /// Sets the contents of a constant table.
    pub fn preset_table(&mut self, address: u64, contents: [u8; TABLE_BYTES]) {
        for space in CONSTANT_SPACES {
            self.preset((space, None, address), u128::BITS as u16, u128::from_le_bytes(contents));
        }
    }

    /// A store without a writer is not observed.
    pub fn store(
        &mut self,
        (space, lane, start): Address<'a>,
        bits: u16,
        data: Bits,
        writer: Option<&'a Instr>,
    ) {
        let holder = self.holder(space, lane);
        for (address, offset, at, count) in pieces(start, bits) {
            let word = self.write((holder, address), (offset, count), data.slice(at, count));
            if writer.is_some() {
                let is_first = word.writers.iter().all(Option::is_none);
                word.writers[usize::from(offset / 8)..][..usize::from(count / 8)].fill(writer);
                self.changed.extend(is_first.then_some((space, lane, address)));
            }
        }
    }

    /// The bytes written since the last call, by address. Their order in time is not observed.
    pub fn take_changes(&mut self) -> Vec<(Address<'a>, Byte<'a>)> {
        let (mut changed, mut bytes) = (std::mem::take(&mut self.changed), Vec::new());
        changed.sort_unstable();
        for (space, lane, address) in changed {
            let holder = self.holder(space, lane);
            let Some(word) = self.words.get_mut(&(holder, address)) else { continue };
            let (values, unknown) = (word.value.to_le_bytes(), word.unknown.to_le_bytes());
            for (index, writer) in std::mem::take(&mut word.writers).into_iter().enumerate() {
                let byte = |writer| Byte { value: values[index], unknown: unknown[index], writer };
                let at = (space, lane, address + index as u64);
                bytes.extend(writer.map(|writer| (at, byte(writer))));
            }
        }
        bytes
    }
}
