//! The floating-point primitives, exact in every rounding mode and on every host.

use rustc_apfloat::ieee::{Double, Half, Quad, Single};
use rustc_apfloat::{Float, FloatConvert, Round};
use smallvec::SmallVec;

use super::prim::Prim;
use crate::support::bits::{Bits, mask, sign_extend};

/// The widths that are floating-point formats.
pub(crate) const WIDTHS: [u16; 3] = [16, 32, 64];

/// The stored bits of a format's significand.
pub(crate) fn fraction_bits(bits: u16) -> u16 {
    match bits {
        16 => 10,
        32 => 23,
        _ => 52,
    }
}

pub(crate) fn infinity(bits: u16) -> u128 {
    mask(bits - 1) & !mask(fraction_bits(bits))
}

pub(crate) fn is_nan(value: u128, bits: u16) -> bool {
    value & mask(bits - 1) > infinity(bits)
}

/// A quiet NaN, whose sign and payload are left open.
pub(crate) fn nan(bits: u16) -> Bits {
    let value = infinity(bits) | 1 << (fraction_bits(bits) - 1);
    Bits { value, unknown: mask(bits) & !value }
}

/// `value` rounded to a float of this width.
pub(crate) fn from_f64(value: f64, bits: u16) -> u128 {
    convert(Double::from_bits(value.to_bits().into()), bits, Round::NearestTiesToEven)
}

/// `value` as a float of this width, rounded up or down.
pub(super) fn rounded(value: f64, bits: u16, is_up: bool) -> u128 {
    let round = if is_up { Round::TowardPositive } else { Round::TowardNegative };
    convert(Double::from_bits(value.to_bits().into()), bits, round)
}

pub(crate) fn to_f64(value: u128, bits: u16) -> f64 {
    match bits {
        16 => f64::from_bits(convert(Half::from_bits(value), 64, Round::TowardZero) as u64),
        32 => f32::from_bits(value as u32).into(),
        _ => f64::from_bits(value as u64),
    }
}

/// How many of a primitive's first arguments are floats.
pub(crate) fn float_arguments(prim: Prim) -> usize {
    match prim {
        Prim::Fma => 3,
        Prim::Fadd | Prim::Fmul | Prim::Fdiv | Prim::Flt | Prim::Feq => 2,
        Prim::Fsqrt | Prim::Fscale | Prim::Fround | Prim::Fconvert => 1,
        Prim::FloatToSigned | Prim::FloatToUnsigned => 1,
        _ => 0,
    }
}

pub(crate) fn gives_float(prim: Prim) -> bool {
    match prim {
        Prim::Flt | Prim::Feq | Prim::FloatToSigned | Prim::FloatToUnsigned => false,
        Prim::Nan | Prim::SignedToFloat | Prim::UnsignedToFloat => true,
        _ => float_arguments(prim) > 0,
    }
}

/// Whether the primitive computes with floats, and does more than compare them.
pub(crate) fn is_arithmetic(prim: Prim) -> bool {
    !matches!(prim, Prim::Nan | Prim::Flt | Prim::Feq)
        && (gives_float(prim) || float_arguments(prim) > 0)
}

/// The bits as a float, for a person to read, if they are as wide as one.
pub(crate) fn describe(value: u128, bits: u16) -> Option<String> {
    Some(match bits {
        16 => {
            let single = convert(Half::from_bits(value), 32, Round::TowardZero);
            format!("{:?}", f32::from_bits(single as u32))
        }
        32 => format!("{:?}", f32::from_bits(value as u32)),
        64 => format!("{:?}", f64::from_bits(value as u64)),
        _ => return None,
    })
}

pub(super) fn apply(prim: Prim, bits: u16, args: &[(Bits, u16)]) -> Bits {
    if prim == Prim::Nan {
        return nan(bits);
    }
    let gives_float = gives_float(prim);
    let floats = &args[..float_arguments(prim)];
    if floats.iter().any(|&(arg, width)| is_nan(arg.min(), width)) {
        return if gives_float { nan(bits) } else { Bits::exact(0) };
    }
    let run = |values: &[u128]| match concrete(prim, bits, args[0].1, values, args) {
        result if gives_float && is_nan(result, bits) => nan(bits),
        result => Bits::exact(result),
    };
    let mut values: SmallVec<[u128; 4]> = args.iter().map(|(arg, _)| arg.value).collect();
    let mut result = run(&values);
    // An unknown sign, as of a zero under `nsz`, is worth trying both ways.
    let open: SmallVec<[usize; 4]> =
        (0..args.len()).filter(|&index| args[index].0.unknown != 0).collect();
    if open.iter().any(|&index| args[index].0.unknown.count_ones() > 1) {
        return Bits { unknown: mask(bits), ..result };
    }
    for flips in 1..1_usize << open.len() {
        for (position, &index) in open.iter().enumerate() {
            let arg = args[index].0;
            values[index] = arg.value ^ if flips >> position & 1 == 1 { arg.unknown } else { 0 };
        }
        result = result.either(run(&values));
    }
    result
}

fn concrete(prim: Prim, bits: u16, width: u16, values: &[u128], args: &[(Bits, u16)]) -> u128 {
    let modes =
        [Round::NearestTiesToEven, Round::TowardPositive, Round::TowardNegative, Round::TowardZero];
    let round = modes[values[values.len() - 1] as usize & 3];
    if let (32, Round::NearestTiesToEven, Prim::Fadd | Prim::Fmul) = (bits, round, prim) {
        // Rust promises IEEE 754 for these, and they are most of what the interpreter runs.
        let [a, b] = [0, 1].map(|index| f32::from_bits(values[index] as u32));
        return (if prim == Prim::Fadd { a + b } else { a * b }).to_bits().into();
    }
    let exponent = args.get(1).map_or(0, |&(_, width)| sign_extend(values[1], width));
    let exponent = exponent.clamp(-5000, 5000) as i32;
    match if float_arguments(prim) == 0 { bits } else { width } {
        16 => in_format::<Half>(prim, bits, width, values, exponent, round),
        32 => in_format::<Single>(prim, bits, width, values, exponent, round),
        _ => in_format::<Double>(prim, bits, width, values, exponent, round),
    }
}

fn convert<F>(value: F, bits: u16, round: Round) -> u128
where
    F: FloatConvert<Half> + FloatConvert<Single> + FloatConvert<Double>,
{
    match bits {
        16 => FloatConvert::<Half>::convert_r(value, round, &mut false).value.to_bits(),
        32 => FloatConvert::<Single>::convert_r(value, round, &mut false).value.to_bits(),
        _ => FloatConvert::<Double>::convert_r(value, round, &mut false).value.to_bits(),
    }
}

fn in_format<F>(
    prim: Prim,
    bits: u16,
    width: u16,
    values: &[u128],
    exponent: i32,
    round: Round,
) -> u128
where
    F: FloatConvert<Half> + FloatConvert<Single> + FloatConvert<Double> + FloatConvert<Quad>,
{
    let float = |index: usize| F::from_bits(values[index]);
    let wide = || FloatConvert::<Quad>::convert(float(0), &mut false).value;
    let result = match prim {
        Prim::Fadd => float(0).add_r(float(1), round),
        Prim::Fmul => float(0).mul_r(float(1), round),
        Prim::Fma => float(0).mul_add_r(float(1), float(2), round),
        Prim::Fdiv => float(0).div_r(float(1), round),
        Prim::Fround => float(0).round_to_integral(round),
        Prim::SignedToFloat => F::from_i128_r(sign_extend(values[0], width), round),
        Prim::UnsignedToFloat => F::from_u128_r(values[0], round),
        Prim::Fscale => return convert(wide().scalbn(exponent), bits, round),
        Prim::Fsqrt => return convert(square_root(wide()), bits, round),
        Prim::Fconvert => return convert(float(0), bits, round),
        Prim::FloatToSigned => return float(0).to_i128(bits.into()).value as u128 & mask(bits),
        Prim::FloatToUnsigned => return float(0).to_u128(bits.into()).value,
        Prim::Flt => return u128::from(float(0) < float(1)),
        _ => return u128::from(float(0) == float(1)),
    };
    result.value.to_bits()
}

/// The root to about 60 bits, with the last set if it is inexact, so that it rounds as the true one.
fn square_root(value: Quad) -> Quad {
    if value.is_zero() || value.is_pos_infinity() {
        return value;
    }
    if value.is_negative() || value.is_nan() {
        return Quad::NAN;
    }
    let scale = (120 - value.ilogb()) & !1;
    let square = value.scalbn(scale).to_u128(128).value;
    let root = square.isqrt();
    Quad::from_u128(root | u128::from(root * root != square)).value.scalbn(-scale / 2)
}
