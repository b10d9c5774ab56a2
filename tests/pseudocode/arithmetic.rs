//! The pseudocode's operators and built-in functions, under a floating-point mode.

use std::cmp::Ordering;

use rustc_apfloat::ieee::{Float8E4M3FN, Float8E5M2, Quad};
use rustc_apfloat::{Float, FloatConvert, Round, Status, StatusAnd};

use crate::number::{Kind, Number, Type};

const DIRECTIONS: [Round; 4] =
    [Round::NearestTiesToEven, Round::TowardPositive, Round::TowardNegative, Round::TowardZero];

#[derive(Clone, Debug, Default)]
pub struct Unit {
    /// The MODE register.
    pub mode: u32,
    /// The rounding that the pseudocode has chosen in place of the mode's.
    pub rounding: Option<usize>,
    pub was_inexact: bool,
    pub met_denormal: bool,
}

impl Unit {
    fn field(&self, single: u32, ty: Type) -> u32 {
        self.mode >> (single + if ty.bits == 32 { 0 } else { 2 }) & 3
    }

    fn direction(&self, ty: Type) -> Round {
        DIRECTIONS[self.rounding.unwrap_or(self.field(0, ty) as usize)]
    }

    pub fn keeps_results(&self, ty: Type) -> bool {
        ty.kind == Kind::BrainFloat || self.field(4, ty) & 2 != 0
    }

    /// A float as an instruction reads it.
    pub fn source(&mut self, x: Number) -> Number {
        self.met_denormal |= x.is_denormal();
        if self.field(4, x.ty) & 1 != 0 { x } else { x.flushed() }
    }

    /// Rounds once: the exact format is rounded to odd, which a second rounding cannot tell.
    fn compute(
        &mut self,
        ty: Type,
        direction: Round,
        f: impl Fn(Round) -> StatusAnd<Quad>,
    ) -> Number {
        let StatusAnd { status, value } = f(Round::TowardZero);
        let exact = match status.contains(Status::INEXACT) {
            true => Quad::from_bits(value.to_bits() | 1),
            false => f(direction).value,
        };
        let (mut result, status) = ty.round(exact, direction);
        if ty == Type::float(16) && self.mode >> 23 & 1 == 1 && status.contains(Status::OVERFLOW) {
            result = ty.of(0x7bff).with_sign(result.sign());
        }
        self.was_inexact |= status.contains(Status::INEXACT);
        self.met_denormal |= result.is_denormal();
        if self.keeps_results(ty) { result } else { result.flushed() }
    }

    fn round(&mut self, ty: Type, exact: Quad) -> Number {
        self.compute(ty, self.direction(ty), |_| Status::OK.and(exact))
    }

    pub fn cast(&mut self, ty: Type, x: Number) -> Number {
        match (ty.is_float(), x.ty.is_float()) {
            (true, true) if x.ty == Type::EXACT => x,
            (true, true) if x.is_nan() => ty.nan(!x.is_signalling()),
            (true, true) => ty.round(x.exact(), Round::NearestTiesToEven).0,
            _ => ty.of(x.value as u128),
        }
    }

    pub fn binary(&mut self, operator: &str, x: Number, y: Number) -> Result<Number, String> {
        let is_float = x.ty.is_float() || y.ty.is_float();
        let order = || match is_float {
            true => x.exact().partial_cmp(&y.exact()),
            false => Some(x.value.cmp(&y.value)),
        };
        let truth = match operator {
            "==" => order() == Some(Ordering::Equal),
            "!=" => order() != Some(Ordering::Equal),
            "<>" => order().is_some_and(Ordering::is_ne),
            "<" => order().is_some_and(Ordering::is_lt),
            "<=" => order().is_some_and(Ordering::is_le),
            ">" => order().is_some_and(Ordering::is_gt),
            ">=" => order().is_some_and(Ordering::is_ge),
            "&&" => x.value != 0 && y.value != 0,
            "||" => x.value != 0 || y.value != 0,
            _ if is_float => return self.on_floats(operator, x, y),
            _ => return on_integers(operator, x, y),
        };
        Ok(truth.into())
    }

    fn on_floats(&mut self, operator: &str, x: Number, y: Number) -> Result<Number, String> {
        let (a, b) = (x.exact(), y.exact());
        let ty = if y.ty.bits > x.ty.bits && y.ty != Type::EXACT { y.ty } else { x.ty };
        let direction = self.direction(ty);
        Ok(match operator {
            "+" => self.compute(ty, direction, |round| a.add_r(b, round)),
            "-" => self.compute(ty, direction, |round| a.sub_r(b, round)),
            "*" => self.compute(ty, direction, |round| a.mul_r(b, round)),
            // Only the estimates divide, and they follow no rounding mode.
            "/" => self.compute(ty, DIRECTIONS[0], |round| a.div_r(b, round)),
            "**" if a == Quad::from_u128(2).value && !y.ty.is_float() => {
                Type::EXACT.of(a.scalbn(y.value.clamp(-4000, 4000) as i32 - 1).to_bits())
            }
            _ => return Err(format!("`{operator}` on floats")),
        })
    }

    /// `None` if the function is not one that the manuals take for granted.
    pub fn call(&mut self, name: &str, arguments: &[Number]) -> Option<Number> {
        let integral = |x: Number, round| x.exact().round_to_integral(round).value;
        Some(match (name, arguments) {
            ("signext", &[x]) => Type { kind: Kind::Signed, ..x.ty }.of(x.bits()),
            ("signext_from_bit", &[x, Number { value: bits, .. }]) => match bits {
                0 => x.ty.of(0),
                _ => Type { kind: Kind::Signed, bits: x.ty.bits.min(bits as u32) }.of(x.bits()),
            },
            ("sign", &[x]) => x.sign().into(),
            ("abs", &[x]) if x.ty.is_float() => x.with_sign(false),
            ("isNAN", &[x]) => x.is_nan().into(),
            ("isSignalNAN", &[x]) => x.is_signalling().into(),
            ("isQuietNAN", &[x]) => (x.is_nan() && !x.is_signalling()).into(),
            ("cvtToQuietNAN", &[x]) => x.ty.nan(true),
            ("isEven", &[x]) => x.exact().c_fmod(Quad::from_u128(2).value).value.is_zero().into(),
            ("exponent", &[x]) => Number::integer(x.exponent() as i128),
            ("mantissa", &[x]) => self.round(x.ty, x.exact().frexp(&mut 0)),
            ("trunc", &[x]) => self.round(x.ty, integral(x, Round::TowardZero)),
            ("floor", &[x]) => self.round(x.ty, integral(x, Round::TowardNegative)),
            ("fract", &[x]) => {
                self.round(x.ty, (x.exact() - integral(x, Round::TowardNegative)).value)
            }
            ("sqrt", &[x]) => {
                let wide = self.cast(Type::float(64), x);
                x.ty.nearest(f64::from_bits(wide.bits() as u64).sqrt())
            }
            ("fma", &[x, y, z]) => self.compute(x.ty, self.direction(x.ty), |round| {
                x.exact().mul_add_r(y.exact(), z.exact(), round)
            }),
            ("fp8_to_f32", &[x]) => widened(Float8E4M3FN::from_bits(x.bits())),
            ("bf8_to_f32", &[x]) => widened(Float8E5M2::from_bits(x.bits())),
            (_, &[x]) => {
                let (from, to) = name.split_once("_to_")?;
                let (x, to) = (Type::named(from)?.of(x.value as u128), Type::named(to)?);
                match (x.ty.is_float(), to.is_float()) {
                    (_, true) => self.round(to, x.exact()),
                    (true, false) => to.saturate(x.exact().to_i128(100).value),
                    (false, false) => to.saturate(x.value),
                }
            }
            _ => return None,
        })
    }
}

fn widened(small: impl FloatConvert<Quad>) -> Number {
    Type::float(32).round(small.convert(&mut false).value, Round::NearestTiesToEven).0
}

fn on_integers(operator: &str, x: Number, y: Number) -> Result<Number, String> {
    let (a, b) = (x.value, y.value);
    let value = match operator {
        "+" => a.wrapping_add(b),
        "-" => a.wrapping_sub(b),
        "*" => a.wrapping_mul(b),
        "&" => a & b,
        "|" => a | b,
        "^" => a ^ b,
        "<<" => a.checked_shl(b as u32).unwrap_or(0),
        ">>" => a >> b.clamp(0, 127),
        "/" | "%" if b > 0 => {
            if operator == "/" {
                a / b
            } else {
                a % b
            }
        }
        _ => return Err(format!("`{operator}` on integers")),
    };
    let is_wider = y.ty.bits > x.ty.bits && !matches!(operator, "<<" | ">>");
    Ok(Number { value, ty: if is_wider { y.ty } else { x.ty } })
}
