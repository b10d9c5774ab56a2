//! Arguments that fit their types: pointers that lie far apart, and sizes with which loops end.

use crate::check::input::{Input, edge_value, mix, ordinary_float};
use crate::mir::ir::{EmbeddedIr, IrType, MAX_DEPTH, Parameter};

/// The address spaces whose pointers have 32 bits, and the one whose pointers are descriptors.
const LOCAL: u32 = 3;
const PRIVATE: u32 = 5;
const NARROW_SPACES: [u32; 4] = [2, LOCAL, PRIVATE, 6];
const BUFFER_RESOURCE: u32 = 8;
/// Of a larger parameter, the rest is random.
const MAX_SCALARS: usize = 1024;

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
    /// The value of the function's `number`th scalar in a lane, or for `None` in all of them.
    pub fn value(self, input: &Input, number: u64, lane: Option<u8>) -> u128 {
        let (random, lane) =
            (mix((input.seed, "argument", number, lane)), u64::from(lane.unwrap_or(0)));
        let (style, is_usual) = (mix((input.seed, "arguments")) % 8, random >> 60 != 0);
        let favourite = input.favourite.filter(|_| random >> 32 & 1 == 1);
        match self.kind {
            ScalarKind::Pointer(LOCAL) => (number << 16 | lane << 8).into(),
            ScalarKind::Pointer(PRIVATE) => ((number + 1) << 12).into(),
            ScalarKind::Pointer(_) if self.bits == 32 => ((number + 1) << 24 | lane << 16).into(),
            ScalarKind::Pointer(_) => {
                // Sums must sometimes carry out of the low word. The third word is a buffer's size.
                let low = if style % 2 == 0 { 0 } else { 0xffff_f000 };
                u128::from(((number % 120 + 1) << 40) + (lane << 16) + low) | 1 << 84
            }
            _ if let Some(favourite) = favourite => favourite.into(),
            ScalarKind::Float if style < 7 || is_usual => ordinary_float(random, self.bits),
            ScalarKind::Integer if style < 2 => (1 + random % 12).into(),
            ScalarKind::Integer if style < 4 => 64 << (random % 3),
            ScalarKind::Integer if style < 5 => 256,
            ScalarKind::Integer if style < 7 || is_usual => {
                [random % 4, random % 300, 1 << (random % 10)][(random >> 40) as usize % 3].into()
            }
            _ => edge_value(random, self.bits),
        }
    }
}
