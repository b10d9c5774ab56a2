//! The inputs of one comparison: edge values and random ones.

use std::fmt;

use eqmir::host::probe::{Operand, State};

use crate::machine::memory;
use crate::number::{Type, mask};

/// SplitMix64.
pub struct Random(pub u64);

impl Random {
    fn word(&mut self) -> u64 {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let z = (self.0 ^ self.0 >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let z = (z ^ z >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
        z ^ z >> 31
    }

    pub fn below(&mut self, end: u64) -> u128 {
        (self.word() % end).into()
    }

    pub fn one_in(&mut self, count: u64) -> bool {
        self.below(count) == 0
    }

    fn bits(&mut self, bits: u32) -> u128 {
        (u128::from(self.word()) << 64 | u128::from(self.word())) & mask(bits)
    }

    fn pick<T: Copy>(&mut self, items: &[T]) -> T {
        items[self.below(items.len() as u64) as usize]
    }

    fn integer(&mut self, bits: u32) -> u128 {
        let (power, near) = (1u128 << self.below(bits.into()), self.below(3));
        mask(bits)
            & match self.below(8) {
                0 => self.pick(&[0, 1, u128::MAX]),
                1 => (1 << (bits - 1)) + near - 1,
                2 => power + near - 1,
                3 => (power + near - 1).wrapping_neg(),
                4 => self.below(if near == 0 { 70 } else { 5 }),
                // Bytes that select, and fields that count.
                5 => self.bits(bits) & self.pick(&[0x0f0f_0f0f, 0x003f_003f]),
                _ => self.bits(bits),
            }
    }

    fn float(&mut self, ty: Type) -> u128 {
        let (fraction, infinity) = (ty.fraction_bits(), ty.nearest(f64::INFINITY).bits());
        let edges = [
            0.5,
            1.0,
            1.5,
            2.0,
            2.5,
            6e-8,
            6.1e-5,
            32768.0,
            65504.0,
            65520.0,
            2147483648.0,
            4294967296.0,
            1.17549435e-38,
        ];
        let magnitude = match self.below(12) {
            0 => 0,
            1 => self.pick(&[infinity, infinity - 1, 1, mask(fraction), 1 << fraction]),
            2 => ty.nan(true).bits() | self.bits(fraction),
            3 => ty.nan(false).bits() | self.bits(fraction - 1),
            4 => self.bits(fraction),
            5 | 6 => ty.nearest(self.pick(&edges)).bits().max(1) + self.pick(&[0, 1, 1, 2]) - 1,
            7 => ty.nearest(self.below(64) as f64 / 4.0).bits(),
            8 | 9 => ty.nearest(0.125).bits() + self.bits(fraction + 3),
            _ => self.bits(ty.bits - 1),
        };
        magnitude | self.bits(1) << (ty.bits - 1)
    }

    /// A register full of elements of a type.
    pub fn register(&mut self, bits: u32, element: Type) -> u128 {
        let step = element.bits.clamp(8, bits.max(8));
        let mut each = |offset| match element.is_float() && step == element.bits {
            true => self.float(element) << offset,
            false => self.integer(step) << offset,
        };
        (0..bits.min(128)).step_by(step as usize).map(&mut each).fold(0, |all, each| all | each)
            & mask(bits)
    }

    pub fn mask(&mut self, lanes: u32) -> u128 {
        self.integer(lanes)
    }

    /// Half of the time, the mode of an ordinary kernel or shader.
    pub fn mode(&mut self) -> u32 {
        if self.one_in(2) { self.pick(&[0x3f0, 0x1f0, 0x3c0, 0x1c0]) } else { self.word() as u32 }
    }
}

pub struct Case<'a> {
    pub operands: &'a [Operand],
    pub values: Vec<u128>,
    pub lane: u32,
    pub mode: u32,
    pub scc: bool,
    pub vcc: u128,
    pub exec: u128,
}

impl Case<'_> {
    /// An operand by its name, or 0 if the instruction lacks it.
    pub fn get(&self, name: &str) -> u128 {
        self.operands
            .iter()
            .position(|each| each.name == name)
            .map_or(0, |index| self.values[index])
    }
}

impl State for Case<'_> {
    fn operand(&self, index: usize) -> u128 {
        self.values[index]
    }

    fn register(&self, name: &str) -> u128 {
        match name {
            "mode" => self.mode.into(),
            "scc" => self.scc.into(),
            "vcc" | "vcc_lo" => self.vcc,
            "exec" | "exec_lo" => self.exec,
            _ => 0,
        }
    }

    fn lane(&self) -> u32 {
        self.lane
    }

    fn load(&self, address: u128, bits: u16) -> u128 {
        memory(address, bits.into())
    }
}

impl fmt::Display for Case<'_> {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        for (operand, value) in
            self.operands.iter().zip(&self.values).filter(|each| !each.0.is_result)
        {
            write!(out, "{}={value:#x} ", operand.name)?;
        }
        let Self { lane, mode, scc, vcc, exec, .. } = self;
        write!(out, "lane={lane} mode={mode:#x} scc={scc} vcc={vcc:#x} exec={exec:#x}")
    }
}
