//! Arguments that fit their types: pointers that lie far apart, and sizes with which loops end.

use crate::check::input::{BUFFER_BITS, Contents, Input};
use crate::lang::semantics::samples::{edge_value, ordinary_float};
use crate::mir::ir::{EmbeddedIr, IrType, MAX_DEPTH, Parameter};
use crate::support::bits::mask;
use crate::support::hash::mix;

/// The address spaces whose pointers have 32 bits, and the one whose pointers are descriptors.
const LOCAL: u32 = 3;
const PRIVATE: u32 = 5;
const NARROW_SPACES: [u32; 4] = [2, LOCAL, PRIVATE, 6];
const BUFFER_RESOURCE: u32 = 8;
/// Of a larger parameter, the rest is random.
const MAX_SCALARS: usize = 1024;
/// The number of the choice of a pointer that is null. Two null pointers would overlap.
pub(super) const NULL_POINTER: u64 = 0;

#[derive(Clone, Copy)]
enum ScalarKind {
    Integer,
    Float,
    Pointer(u32),
}

/// A number or a pointer within a parameter.
#[derive(Clone, Copy)]
pub(super) struct Scalar {
    kind: ScalarKind,
    /// In bytes.
    pub offset: u64,
    pub bits: u16,
    /// Whether it shares a register with its neighbours, as a half in a vector does.
    pub is_packed: bool,
}

#[derive(Default)]
pub(super) struct Layout {
    pub scalars: Vec<Scalar>,
    pub size: u64,
    pub alignment: u64,
}

impl Layout {
    pub fn of(parameter: &Parameter, ir: &EmbeddedIr) -> Self {
        let layout = Self::of_type(&parameter.ty, ir, 0, &mut MAX_SCALARS.clone());
        Self { alignment: parameter.alignment.unwrap_or(layout.alignment).max(1), ..layout }
    }

    /// `budget` bounds the work, which named structures could make exponential.
    fn of_type(ty: &IrType, ir: &EmbeddedIr, depth: usize, budget: &mut usize) -> Self {
        let scalar = |kind, bits: u32| {
            let size = u64::from(bits.div_ceil(8)).next_power_of_two();
            let scalar = Scalar { kind, offset: 0, bits: bits.min(128) as u16, is_packed: false };
            Self { scalars: vec![scalar], size, alignment: size }
        };
        let is_spent = depth > MAX_DEPTH || *budget == 0;
        *budget = budget.saturating_sub(1);
        let mut inner = |ty: &IrType| Self::of_type(ty, ir, depth + 1, budget);
        let mut all = Self { alignment: 1, ..Self::default() };
        match ty {
            _ if is_spent => {}
            &IrType::Integer(bits) => return scalar(ScalarKind::Integer, bits),
            &IrType::Float(bits) => return scalar(ScalarKind::Float, bits),
            IrType::BrainFloat => return scalar(ScalarKind::Float, 16),
            &IrType::Pointer(space, _) => {
                let bits = match space {
                    BUFFER_RESOURCE => 128,
                    _ if NARROW_SPACES.contains(&space) => 32,
                    _ => 64,
                };
                return scalar(ScalarKind::Pointer(space), bits);
            }
            IrType::Named(name) => return ir.named_struct(name).map_or(all, |ty| inner(&ty)),
            IrType::Vector(count, element) => {
                all.repeat(&inner(element), (*count).into());
                all.alignment = all.size.next_power_of_two();
                all.scalars.iter_mut().for_each(|each| each.is_packed = each.bits == 16);
            }
            IrType::Array(count, element) => all.repeat(&inner(element), *count),
            IrType::Struct { fields, is_packed } => {
                for field in fields {
                    let field = inner(field);
                    all.append(&if *is_packed { Self { alignment: 1, ..field } } else { field });
                }
            }
            IrType::Void | IrType::Target(..) => {}
        }
        Self { size: all.size.next_multiple_of(all.alignment), ..all }
    }

    fn repeat(&mut self, element: &Self, count: u64) {
        (0..count.min(MAX_SCALARS as u64)).for_each(|_| self.append(element));
        self.size = element.size.saturating_mul(count).min(u32::MAX.into());
    }

    pub fn append(&mut self, part: &Self) {
        let start = self.size.next_multiple_of(part.alignment);
        let moved = part.scalars.iter().map(|each| Scalar { offset: start + each.offset, ..*each });
        self.scalars.extend(moved.take(MAX_SCALARS.saturating_sub(self.scalars.len())));
        (self.size, self.alignment) = (start + part.size, self.alignment.max(part.alignment));
    }
}

impl Scalar {
    /// The value of the function's `number`th scalar of `count`: in a lane, or for `None` in all.
    pub fn value(self, input: &Input, number: u64, count: usize, lane: Option<u8>) -> u128 {
        let choices = &input.choices;
        let random = mix((choices.get(number + 1), lane));
        let is_redrawn = choices.is_redrawn(number + 1);
        // The optional pointers are mostly among the first few.
        let null = choices.get(NULL_POINTER) % count.min(8) as u64;
        let is_null = choices.is_redrawn(NULL_POINTER) && null == number;
        let favourite =
            input.favourite.filter(|_| mix((input.seed, number, lane)).is_multiple_of(4));
        let value = match self.kind {
            ScalarKind::Pointer(space) if is_null && !NARROW_SPACES.contains(&space) => 0,
            ScalarKind::Pointer(space) => {
                self.pointer(space, input, number, lane.unwrap_or(0).into())
            }
            _ if let Some(favourite) = favourite => favourite.into(),
            // Added to tiny numbers, an ordinary one would hide them.
            ScalarKind::Float if input.contents == Contents::Tiny => (random % 1024).into(),
            ScalarKind::Float if is_redrawn && random >> 62 == 0 => edge_value(random, self.bits),
            ScalarKind::Float => ordinary_float(random, self.bits),
            ScalarKind::Integer if is_redrawn => any_integer(random, self.bits),
            ScalarKind::Integer => first_integer(choices.origin, random),
        };
        value & mask(self.bits)
    }

    fn pointer(self, space: u32, input: &Input, number: u64, lane: u64) -> u128 {
        match space {
            LOCAL => (number << 16 | lane << 8).into(),
            PRIVATE => ((number + 1) << 12).into(),
            _ if self.bits == 32 => ((number + 1) << 24 | lane << 16).into(),
            _ => {
                // From the middle of its addresses, no round stride leads into another buffer.
                let middle = (0x60 + mix(number) % 0x40) << 32;
                let start = ((number % 120 + 1) << BUFFER_BITS) + middle;
                // Sums must sometimes carry out of the low word.
                let random = mix((input.seed, number));
                let low = if random.is_multiple_of(2) { random >> 44 << 12 } else { 0xffff_ff00 };
                // The third word is a buffer's size.
                u128::from(start + (lane << 16) + low) | 1 << 84
            }
        }
    }
}

/// A number with which loops are likely to run, and to end. `style` is the same for all arguments.
fn size(style: u64, random: u64) -> u64 {
    match style % 8 {
        0 => 1 + random % 12,
        1 | 2 => 64 << (random % 4),
        3 => 256 * (1 + random % 8),
        4 | 5 => 33 + random % 1500,
        _ => [1 + random % 4, random % 300, 1 << (random % 12)][(random >> 40) as usize % 3],
    }
}

/// An argument that the search has not changed. From some origins, a few are negative or large.
fn first_integer(origin: u64, random: u64) -> u128 {
    let other = mix(random);
    match (mix((origin, "strays")) % 5, other >> 60) {
        (0 | 1, 0..6) => u128::from(1 + other % 9).wrapping_neg(),
        (2, 0..6) => mix(other).into(),
        _ => size(mix((origin, "sizes")), random).into(),
    }
}

fn any_integer(random: u64, bits: u16) -> u128 {
    let other = mix(random);
    let bits = bits.clamp(2, 64);
    match random % 16 {
        0 | 1 => (other % 4).into(),
        2 | 3 => (2 + other % 14).into(),
        4..=6 => size(random >> 8, other).into(),
        7 => (1024 + other % 5000).into(),
        8 => u128::from(1 + other % 40).wrapping_neg(),
        9 => u128::from(size(random >> 8, other)).wrapping_neg(),
        10 | 11 => (other >> (64 - bits) >> 1).into(),
        12 => other.into(),
        13 | 14 => (other >> (64 - bits) >> ((random >> 8) % u64::from(bits))).into(),
        _ => edge_value(other, bits),
    }
}
