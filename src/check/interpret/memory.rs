//! Memories, of which only the written bytes are stored.

use rustc_hash::FxHashMap;

use crate::bits::Bits;
use crate::check::input::{Input, mix};
use crate::mir::Instr;

/// The memory of which each lane has its own.
const PRIVATE: &str = "private";

/// A byte's memory, its lane if the memory is private, and its address.
pub(crate) type Address<'a> = (&'a str, Option<u8>, u64);

#[derive(Clone, Copy)]
pub(crate) struct Byte<'a> {
    pub value: u8,
    pub unknown: u8,
    pub writer: &'a Instr,
}

#[derive(Default)]
pub(crate) struct Memory<'a> {
    written: FxHashMap<Address<'a>, Byte<'a>>,
    /// The addresses written since [`Memory::take_changes`].
    changed: Vec<Address<'a>>,
}

pub(super) fn locate(space: &str, lane: u8, address: u64) -> Address<'_> {
    (space, (space == PRIVATE).then_some(lane), address)
}

impl<'a> Memory<'a> {
    pub fn load(&self, input: &Input, (space, lane, start): Address, bits: u16) -> Bits {
        let (holder, mut all) = (mix((space, lane.map(u64::from))), Bits::default());
        let mut word = None;
        for offset in 0..bits / 8 {
            let address = start.wrapping_add(offset.into());
            word = word.filter(|_| address % 4 != 0);
            let (value, unknown) = match self.written.get(&(space, lane, address)) {
                Some(byte) => (byte.value, byte.unknown),
                None if !input.memory.is_empty()
                    && let Some(&byte) = input.memory.get(&(space.into(), address)) =>
                {
                    (byte, 0)
                }
                None => {
                    let word = word.get_or_insert_with(|| input.word(holder, address & !3));
                    (word.to_le_bytes()[address as usize % 4], 0)
                }
            };
            all = all.insert(offset * 8, 8, Bits { value: value.into(), unknown: unknown.into() });
        }
        all
    }

    pub fn store(
        &mut self,
        (space, lane, start): Address<'a>,
        bits: u16,
        data: Bits,
        writer: &'a Instr,
    ) {
        for offset in 0..bits / 8 {
            let (address, byte) =
                ((space, lane, start.wrapping_add(offset.into())), data.slice(offset * 8, 8));
            let byte = Byte { value: byte.value as u8, unknown: byte.unknown as u8, writer };
            self.written.insert(address, byte);
            self.changed.push(address);
        }
    }

    /// The bytes written since the last call, by address. Their order in time is not observed.
    pub fn take_changes(&mut self) -> Vec<(Address<'a>, Byte<'a>)> {
        self.changed.sort_unstable();
        self.changed.dedup();
        self.changed.drain(..).map(|address| (address, self.written[&address])).collect()
    }
}
