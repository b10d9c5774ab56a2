//! The values of the pseudocode. An integer is exact until it is stored or cast.

use rustc_apfloat::ieee::{BFloat, Double, Half, Quad, Single};
use rustc_apfloat::{Float, FloatConvert, Round, Status, StatusAnd};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Bits,
    Unsigned,
    Signed,
    Float,
    BrainFloat,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Type {
    pub kind: Kind,
    pub bits: u32,
}

pub fn mask(bits: u32) -> u128 {
    u128::MAX.checked_shr(128 - bits.min(128)).unwrap_or(0)
}

impl Type {
    /// Holds any product of two other floats exactly.
    pub const EXACT: Self = Self::float(128);

    pub const fn float(bits: u32) -> Self {
        Self { kind: Kind::Float, bits }
    }

    /// `u32`, `f16` and so on.
    pub fn named(name: &str) -> Option<Self> {
        // The two formats of 8 bits are only ever handed to their conversions.
        let name = if ["fp8", "bf8"].contains(&name) { "b8" } else { name };
        let (letters, digits) = name.split_at(name.find(|c: char| c.is_ascii_digit())?);
        let kind = match letters {
            "b" => Kind::Bits,
            "u" => Kind::Unsigned,
            "i" => Kind::Signed,
            "f" => Kind::Float,
            "bf" => Kind::BrainFloat,
            _ => return None,
        };
        Some(Self { kind, bits: digits.parse().ok()? })
    }

    pub fn is_float(self) -> bool {
        matches!(self.kind, Kind::Float | Kind::BrainFloat)
    }

    pub fn fraction_bits(self) -> u32 {
        match (self.kind, self.bits) {
            (Kind::BrainFloat, _) => 7,
            (_, 16) => 10,
            (_, 32) => 23,
            (_, 64) => 52,
            _ => 112,
        }
    }

    fn infinity(self) -> u128 {
        mask(self.bits - 1) & !mask(self.fraction_bits())
    }

    /// The low bits, as a number of this type.
    pub fn of(self, bits: u128) -> Number {
        let spare = 128 - self.bits;
        let value = match self.kind {
            Kind::Signed => (bits << spare) as i128 >> spare,
            _ => (bits & mask(self.bits)) as i128,
        };
        Number { value, ty: self }
    }

    /// The nearest integer of this type.
    pub fn saturate(self, value: i128) -> Number {
        let top = mask(self.bits - u32::from(self.kind == Kind::Signed)) as i128;
        Number {
            value: value.clamp(if self.kind == Kind::Signed { !top } else { 0 }, top),
            ty: self,
        }
    }

    pub fn nan(self, is_quiet: bool) -> Number {
        self.of(self.infinity() | if is_quiet { 1 << (self.fraction_bits() - 1) } else { 1 })
    }

    pub fn round(self, exact: Quad, direction: Round) -> (Number, Status) {
        fn to<F: Float>(exact: Quad, direction: Round) -> StatusAnd<u128>
        where
            Quad: FloatConvert<F>,
        {
            exact.convert_r(direction, &mut false).map(F::to_bits)
        }
        let rounded = match (self.kind, self.bits) {
            _ if exact.is_nan() => return (self.nan(true), Status::OK),
            (Kind::BrainFloat, _) => to::<BFloat>(exact, direction),
            (_, 16) => to::<Half>(exact, direction),
            (_, 32) => to::<Single>(exact, direction),
            (_, 64) => to::<Double>(exact, direction),
            _ => Status::OK.and(exact.to_bits()),
        };
        (self.of(rounded.value), rounded.status)
    }

    pub fn nearest(self, value: f64) -> Number {
        self.round(Self::float(64).of(value.to_bits().into()).exact(), Round::NearestTiesToEven).0
    }
}

/// An integer, or the bits of a float.
#[derive(Clone, Copy, Debug)]
pub struct Number {
    pub value: i128,
    pub ty: Type,
}

impl From<bool> for Number {
    fn from(truth: bool) -> Self {
        Self::raw(truth.into(), 1)
    }
}

impl Number {
    pub fn raw(value: u128, bits: u32) -> Self {
        Type { kind: Kind::Bits, bits }.of(value)
    }

    pub fn integer(value: i128) -> Self {
        Self { value, ty: Type { kind: Kind::Signed, bits: 32 } }
    }

    pub fn literal(text: &str, bits: Option<u32>) -> Result<Self, String> {
        let bad = || format!("`{text}` is no number");
        if text.contains('.') {
            let ty = Type::float(bits.unwrap_or(if text.ends_with('F') { 32 } else { 64 }));
            return Ok(ty.nearest(text.trim_end_matches('F').parse().map_err(|_| bad())?));
        }
        let digits = text.trim_end_matches(['U', 'L']);
        let value = match digits.strip_prefix("0x") {
            Some(digits) => i128::from_str_radix(digits, 16),
            None => digits.parse(),
        };
        let bits = bits.unwrap_or(if text.ends_with('L') { 64 } else { 32 });
        Ok(Self { value: value.map_err(|_| bad())?, ty: Type { kind: Kind::Bits, bits } })
    }

    pub fn bits(self) -> u128 {
        self.value as u128 & mask(self.ty.bits)
    }

    pub fn sign(self) -> bool {
        self.bits() >> (self.ty.bits - 1) == 1
    }

    pub fn with_sign(self, sign: bool) -> Self {
        self.ty.of(self.magnitude() | u128::from(sign) << (self.ty.bits - 1))
    }

    pub fn magnitude(self) -> u128 {
        self.bits() & mask(self.ty.bits - 1)
    }

    /// The field, with its bias.
    pub fn exponent(self) -> u128 {
        self.magnitude() >> self.ty.fraction_bits()
    }

    pub fn is_nan(self) -> bool {
        self.magnitude() > self.ty.infinity()
    }

    pub fn is_signalling(self) -> bool {
        self.is_nan() && self.bits() >> (self.ty.fraction_bits() - 1) & 1 == 0
    }

    pub fn is_denormal(self) -> bool {
        self.exponent() == 0 && self.magnitude() != 0
    }

    pub fn flushed(self) -> Self {
        if self.is_denormal() { self.ty.of(0).with_sign(self.sign()) } else { self }
    }

    pub fn exact(self) -> Quad {
        fn from<F: FloatConvert<Quad>>(bits: u128) -> Quad {
            F::from_bits(bits).convert(&mut false).value
        }
        match (self.ty.kind, self.ty.bits) {
            (Kind::BrainFloat, _) => from::<BFloat>(self.bits()),
            (Kind::Float, 16) => from::<Half>(self.bits()),
            (Kind::Float, 32) => from::<Single>(self.bits()),
            (Kind::Float, 64) => from::<Double>(self.bits()),
            (Kind::Float, _) => Quad::from_bits(self.bits()),
            _ => Quad::from_i128(self.value).value,
        }
    }
}
