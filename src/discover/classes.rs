//! The classes of floats that an input of a slice is known not to be in.

use bitflags::bitflags;

use crate::lang::semantics::{Floats, float};
use crate::support::bits::mask;

bitflags! {
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
    pub(super) struct Classes: u8 {
        const QUIET = 1;
        const SIGNALLING = 2;
        const DENORMAL = 4;
    }
}

impl Classes {
    /// Those that none of the floats is in.
    pub fn lacking(floats: Floats) -> Self {
        let mut lacking = Self::empty();
        lacking.set(Self::QUIET, !floats.has_nan());
        lacking.set(Self::SIGNALLING, !floats.has_signalling());
        lacking.set(Self::DENORMAL, !floats.has_denormal());
        lacking
    }

    fn of(value: u128, bits: u16) -> Self {
        let digits = float::fraction_bits(bits);
        match (float::is_nan(value, bits), value >> (digits - 1) & 1) {
            (true, 1) => Self::QUIET,
            (true, _) => Self::SIGNALLING,
            _ if (1..=mask(digits)).contains(&(value & mask(bits - 1))) => Self::DENORMAL,
            _ => Self::empty(),
        }
    }

    /// `value`, or a normal number if it is in one of these.
    pub fn avoided(self, value: u128, bits: u16) -> u128 {
        let is_in = !self.is_empty() && self.intersects(Self::of(value, bits));
        // The highest bit of the exponent.
        if is_in { value ^ 1 << (bits - 2) } else { value }
    }

    /// What a rule must ask of a variable to shut these out.
    pub fn guards(self, variable: &str) -> impl Iterator<Item = String> {
        let tests = [
            ("is-nan", self.contains(Self::QUIET)),
            ("is-signalling", self.contains(Self::SIGNALLING) && !self.contains(Self::QUIET)),
            ("is-denormal", self.contains(Self::DENORMAL)),
        ];
        tests
            .into_iter()
            .filter(|test| test.1)
            .map(move |(test, _)| format!("(not ({test} {variable}))"))
    }
}
