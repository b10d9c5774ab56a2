//! Bit patterns of which some bits may be unknown.

/// The widest value that the semantics compute with. Wider registers are only split and joined.
pub(crate) const MAX_BITS: u16 = 128;

/// The low `bits` bits set.
#[inline]
pub(crate) fn mask(bits: u16) -> u128 {
    if bits >= MAX_BITS { u128::MAX } else { (1 << bits) - 1 }
}

#[inline]
pub(crate) fn sign_extend(value: u128, bits: u16) -> i128 {
    let spare = MAX_BITS - bits.clamp(1, MAX_BITS);
    (value << spare) as i128 >> spare
}

/// A value, and the bits of it that could have been otherwise.
///
/// To an analysis those bits are not known. To the interpreter they are not defined, and `value`
/// holds one of the choices.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Bits {
    pub value: u128,
    pub unknown: u128,
}

impl Bits {
    #[inline]
    pub fn exact(value: u128) -> Self {
        Self { value, unknown: 0 }
    }

    pub fn unknown(bits: u16) -> Self {
        Self { value: 0, unknown: mask(bits) }
    }

    pub fn constant(self) -> Option<u128> {
        (self.unknown == 0).then_some(self.value)
    }

    /// The least unsigned value, which is also the bits known to be set.
    pub fn min(self) -> u128 {
        self.value & !self.unknown
    }

    /// The greatest unsigned value.
    pub fn max(self) -> u128 {
        self.value | self.unknown
    }

    #[inline]
    pub fn slice(self, offset: u16, bits: u16) -> Self {
        let cut = |word: u128| word.checked_shr(offset.into()).unwrap_or(0) & mask(bits);
        Self { value: cut(self.value), unknown: cut(self.unknown) }
    }

    /// This value with `bits` bits from `offset` on replaced by `part`.
    #[inline]
    pub fn insert(self, offset: u16, bits: u16, part: Self) -> Self {
        let place = |word: u128| (word & mask(bits)).checked_shl(offset.into()).unwrap_or(0);
        let keep = !place(u128::MAX);
        Self {
            value: self.value & keep | place(part.value),
            unknown: self.unknown & keep | place(part.unknown),
        }
    }

    /// What is known of a value that is one of the two. The choice kept is this one's.
    pub fn either(self, other: Self) -> Self {
        Self {
            value: self.value,
            unknown: self.unknown | other.unknown | (self.value ^ other.value),
        }
    }

    /// What is known of a value that both describe.
    pub fn both(self, other: Self) -> Self {
        Self { value: self.min() | other.min(), unknown: self.unknown & other.unknown }
    }
}
