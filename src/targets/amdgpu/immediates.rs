//! Which constants an operand can hold: inline ones are part of the operand's encoding, and a
//! literal is an extra 32-bit word.

use super::Amdgpu;
use super::format::Format;
use crate::machine::{Immediate, OperandInfo};
use crate::support::bits::{mask, sign_extend};

/// 0.5, 1, 2 and 4, which are inline with either sign, and then 1/(2π).
const INLINE_F16: [u64; 5] = [0x3800, 0x3c00, 0x4000, 0x4400, 0x3118];
const INLINE_F32: [u64; 5] = [0x3f00_0000, 0x3f80_0000, 0x4000_0000, 0x4080_0000, 0x3e22_f983];
const INLINE_F64: [u64; 5] =
    [0x3fe << 52, 0x3ff << 52, 0x400 << 52, 0x401 << 52, 0x3fc4_5f30_6dc9_c882];

/// How an operand reads a constant.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Reading {
    /// Only a register will do.
    Never,
    /// Not a source, but a field of the instruction.
    Field,
    /// A field that is on or off. LLVM writes "on" as 1 or -1.
    Switch,
    /// Also bf16, whose inline floats differ between CPUs.
    Int16,
    Float16,
    PackedInt16,
    PackedFloat16,
    Bits32,
    Int64,
    Float64,
    /// Two 32-bit halves, of which a constant gives the low one.
    Packed32,
}

const READINGS: [Reading; 11] = {
    use Reading::*;
    [
        Never,
        Field,
        Switch,
        Int16,
        Float16,
        PackedInt16,
        PackedFloat16,
        Bits32,
        Int64,
        Float64,
        Packed32,
    ]
};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Literals {
    No,
    Allowed,
    /// The operand is the literal word itself.
    Always,
    /// A pseudo-instruction that later becomes as many moves as the constant needs.
    AnyWidth,
}

#[derive(Clone, Copy)]
pub(super) struct OperandKind {
    reading: Reading,
    pub literals: Literals,
}

impl OperandKind {
    /// The most usual operand of this width.
    pub fn of_width(bits: u16) -> Self {
        let reading = match bits {
            16 => Reading::Float16,
            64 => Reading::Int64,
            _ => Reading::Bits32,
        };
        Self { reading, literals: Literals::No }
    }

    pub fn of(operand: &OperandInfo, format: Format, target: &Amdgpu) -> Self {
        let reading = match operand.kind.trim_end_matches(['+', '=']) {
            _ if operand.name == "clamp" => Reading::Switch,
            "-" if operand.class.is_none() => Reading::Field,
            _ if format.intersects(Format::LANE_SELECTING) || operand.tied_to.is_some() => {
                Reading::Never
            }
            // gfx908 misreads an inline accumulator, and later matrix cores are not modelled.
            _ if format.contains(Format::MATRIX)
                && operand.name == "src2"
                && target.has("mfma-inline-literal-bug") =>
            {
                Reading::Never
            }
            _ if format.contains(Format::MATRIX)
                && operand.name != "src2"
                && !format.contains(Format::MOVE) =>
            {
                Reading::Never
            }
            "i16" | "bf16" => Reading::Int16,
            "f16" => Reading::Float16,
            "v2i16" | "v2bf16" if operand.bits == 32 => Reading::PackedInt16,
            "v2f16" if operand.bits == 32 => Reading::PackedFloat16,
            "i32" | "f32" if operand.bits == 32 || format.contains(Format::MATRIX) => {
                Reading::Bits32
            }
            "i64" => Reading::Int64,
            "f64" => Reading::Float64,
            "v2f32" | "v2i32" if operand.bits == 64 => Reading::Packed32,
            _ => Reading::Never,
        };
        let has_room = target.gfx10 || !format.contains(Format::VOP3);
        let literals = match operand.kind.as_bytes().last() {
            _ if format.contains(Format::WIDE_MOVE) => Literals::AnyWidth,
            Some(b'=') => Literals::Always,
            Some(b'+') if has_room && reading != Reading::Packed32 => Literals::Allowed,
            _ => Literals::No,
        };
        Self { reading, literals }
    }

    pub fn pack(self) -> u32 {
        self.reading as u32 | (self.literals as u32) << 8
    }

    pub fn unpack(notes: u32) -> Self {
        let literals = [Literals::No, Literals::Allowed, Literals::Always, Literals::AnyWidth];
        Self { reading: READINGS[notes as usize & 0xff], literals: literals[notes as usize >> 8] }
    }

    pub fn element_bits(self) -> u16 {
        match self.reading {
            Reading::Never | Reading::Field | Reading::Switch => 0,
            Reading::Int16 | Reading::Float16 => 16,
            Reading::Int64 | Reading::Float64 => 64,
            _ => 32,
        }
    }

    /// Whether the operand is a value that the instruction computes with.
    pub fn is_source(self) -> bool {
        !matches!(self.reading, Reading::Field | Reading::Switch)
    }

    pub fn is_packed_32(self) -> bool {
        self.reading == Reading::Packed32
    }

    /// Whether a relocation or a stack offset, which fills the literal word, can stand here.
    pub fn takes_symbol(self) -> bool {
        self.reading == Reading::Bits32 && self.literals == Literals::Allowed
    }

    /// Whether an immediate, as MIR writes it, needs no literal word.
    pub fn is_inline(self, value: i64) -> bool {
        let is_small = |bits| (-16..=64).contains(&sign_extend(value as u128, bits));
        let is_float = |table: [u64; 5], bits: u16| {
            let value = value as u64 & mask(bits) as u64;
            value == table[4] || table[..4].contains(&(value & mask(bits - 1) as u64))
        };
        let fits = |bits: u16| (-(1 << (bits - 1))..1 << bits).contains(&value);
        self.literals != Literals::Always
            && match self.reading {
                Reading::Never => false,
                Reading::Field | Reading::Switch => true,
                Reading::Int16 => (-16..=64).contains(&value),
                Reading::Float16 => fits(16) && (is_small(16) || is_float(INLINE_F16, 16)),
                Reading::PackedInt16 => is_small(32),
                Reading::PackedFloat16 => {
                    is_small(32) || value >> 16 == 0 && is_float(INLINE_F16, 16)
                }
                Reading::Bits32 | Reading::Packed32 => {
                    fits(32) && (is_small(32) || is_float(INLINE_F32, 32))
                }
                Reading::Int64 | Reading::Float64 => is_small(64) || is_float(INLINE_F64, 64),
            }
    }

    /// `bits` is the width of the register that the constant replaces.
    pub fn encode(self, constant: u128, bits: u16) -> Option<Immediate> {
        let mut value = sign_extend(constant, bits) as i64;
        let fits_literal = match self.reading {
            Reading::Never => return None,
            // The semantics read the low bit, and LLVM asks whether any is set.
            Reading::Switch if constant > 1 => return None,
            Reading::Field | Reading::Switch => true,
            // The high half of a 32-bit register could be selected, so it must hold nothing.
            Reading::Int16 | Reading::Float16 if !(-0x8000..0x1_0000).contains(&value) => {
                return None;
            }
            Reading::Int16 | Reading::Float16 => {
                let signed = i64::from(value as i16);
                value = if (-16..0).contains(&signed) { signed } else { value & 0xffff };
                true
            }
            Reading::Packed32 if constant >> 32 != 0 => return None,
            Reading::Packed32 => {
                value = i64::from(value as i32);
                false
            }
            Reading::PackedInt16 | Reading::PackedFloat16 | Reading::Bits32 => true,
            // Some instructions extend the word with zeros and some with its sign.
            Reading::Int64 => (0..1 << 31).contains(&value),
            Reading::Float64 => value as u32 == 0,
        };
        let is_free = self.is_inline(value);
        let is_literal =
            self.literals == Literals::AnyWidth || fits_literal && self.literals != Literals::No;
        (is_free || is_literal).then_some(Immediate { value, is_free })
    }

    pub fn decode(self, value: i64, operand: &OperandInfo) -> u128 {
        match self.reading {
            Reading::Switch => u128::from(value != 0),
            Reading::Packed32 => value as u128 & mask(32),
            _ => value as u128 & mask(operand.splat_bits.unwrap_or(operand.bits)),
        }
    }
}
