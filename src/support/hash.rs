//! Numbers that look random, and follow from a seed.

use std::hash::{Hash, Hasher};

/// A hash that is the same on every host and in every release.
#[derive(Default)]
pub(crate) struct Mixer(u64);

impl Hasher for Mixer {
    #[inline]
    fn finish(&self) -> u64 {
        self.0
    }

    fn write(&mut self, bytes: &[u8]) {
        bytes.iter().for_each(|&byte| self.write_u64(byte.into()));
    }

    #[inline]
    fn write_u64(&mut self, word: u64) {
        let mut x = (self.0 ^ word).wrapping_add(0x9e37_79b9_7f4a_7c15);
        for _ in 0..2 {
            x = (x ^ x >> 31).wrapping_mul(0xd6e8_feb8_6659_fd93);
        }
        self.0 = x ^ x >> 32;
    }

    fn write_u128(&mut self, word: u128) {
        self.write_u64(word as u64);
        self.write_u64((word >> 64) as u64);
    }

    fn write_usize(&mut self, word: usize) {
        self.write_u64(word as u64);
    }
}

#[inline]
pub(crate) fn mix(value: impl Hash) -> u64 {
    let mut mixer = Mixer::default();
    value.hash(&mut mixer);
    mixer.finish()
}

/// 128 bits that follow from `value`.
pub(crate) fn noise(value: impl Hash) -> u128 {
    let low = mix(value);
    u128::from(mix(low)) << 64 | u128::from(low)
}
