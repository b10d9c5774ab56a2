//! Finds the bytes on which the lanes of a wave race.
//!
//! A compiler orders only each lane's own accesses. Random inputs often make one lane's addresses
//! meet another's, and then two correct schedules give different results. So a byte that one lane
//! writes and another touches, in different instructions with no barrier between them, is open.
//! A race only ever excuses a difference: one that is found in error makes the check less sharp,
//! and one that is missed gives a false alarm.

use rustc_hash::{FxHashMap, FxHashSet};

use super::memory::Address;

/// The lanes that have touched a byte since the last barrier, as masks.
#[derive(Clone, Copy, Default)]
struct Visitors {
    readers: u64,
    writers: u64,
}

#[derive(Default)]
pub(crate) struct Races<'a> {
    earlier: FxHashMap<Address<'a>, Visitors>,
    /// The accesses of the present instruction, which the hardware puts in a fixed order.
    present: FxHashMap<Address<'a>, Visitors>,
    barriers: u32,
    /// Each byte that was raced on, with the number of barriers before the race.
    found: FxHashSet<(u32, Address<'a>)>,
}

impl<'a> Races<'a> {
    /// Notes a plain access, and returns the mask of its bits that are known to be raced on.
    pub fn access(&mut self, at: Address<'a>, bits: u16, lane: u8, is_store: bool) -> u128 {
        let mut open = 0;
        for offset in 0..bits / 8 {
            let byte = (at.0, at.1, at.2.wrapping_add(offset.into()));
            let visitors = self.present.entry(byte).or_default();
            *if is_store { &mut visitors.writers } else { &mut visitors.readers } |= 1 << lane;
            if self.found.contains(&(self.barriers, byte)) {
                open |= 0xff << (offset * 8);
            }
        }
        open
    }

    pub fn end_instruction(&mut self) {
        for (byte, now) in self.present.drain() {
            let before = self.earlier.entry(byte).or_default();
            let overwrites =
                now.writers != 0 && (before.readers | before.writers) & !now.writers != 0;
            if overwrites || before.writers != 0 && now.readers & !before.writers != 0 {
                self.found.insert((self.barriers, byte));
            }
            before.readers |= now.readers;
            before.writers |= now.writers;
        }
    }

    pub fn barrier(&mut self) {
        self.earlier.clear();
        self.barriers += 1;
    }

    /// The start of a second run, which knows of each race before it comes to it, if there was any.
    pub fn foreseen(self) -> Option<Self> {
        (!self.found.is_empty()).then(|| Self { found: self.found, ..Self::default() })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each instruction is whether it stores, and the lanes that touch one byte; `None` is a barrier.
    fn races(instructions: &[Option<(bool, &[u8])>]) -> bool {
        let mut races = Races::default();
        for instruction in instructions {
            let Some((is_store, lanes)) = *instruction else {
                races.barrier();
                continue;
            };
            lanes.iter().for_each(|&lane| _ = races.access(("local", None, 0), 8, lane, is_store));
            races.end_instruction();
        }
        races.foreseen().is_some()
    }

    #[test]
    fn only_unordered_accesses_of_different_lanes_race() {
        assert!(races(&[Some((true, &[0])), Some((false, &[1]))]));
        assert!(races(&[Some((false, &[1])), Some((true, &[0]))]));
        assert!(races(&[Some((true, &[0])), Some((true, &[1]))]));
        assert!(!races(&[Some((true, &[0])), None, Some((false, &[1]))]));
        assert!(!races(&[Some((true, &[0, 1])), Some((false, &[1])), Some((true, &[0, 1]))]));
        assert!(!races(&[Some((false, &[0])), Some((false, &[1]))]));
    }
}
