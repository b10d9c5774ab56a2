//! Which lane a lane reads from, in the instructions that move values between lanes.

use super::registers::{Register, RegisterFile};
use super::source::Fetch;

#[derive(Clone, Debug)]
pub(super) enum Exchange {
    Dpp {
        control: u16,
        rows: u8,
        banks: u8,
        bounds: Bounds,
    },
    /// Three bits for each lane of eight.
    Dpp8 {
        selectors: u32,
        bounds: Bounds,
    },
    /// Four bits for each lane of a row, from two words or from the lane's own register.
    Row {
        selectors: Selectors,
        is_crossed: bool,
        bounds: Bounds,
    },
    /// The lanes whose number has `distance` set, or clear, read across that distance.
    Across {
        distance: u8,
        where_set: Option<bool>,
    },
    /// `ds_bpermute`: the byte address of the lane to read, among so many.
    Gather {
        address: Register,
        offset: u32,
        among: u8,
    },
    /// `ds_permute`: the byte address of the lane to write.
    Scatter {
        address: Register,
        offset: u32,
        among: u8,
    },
    Swizzle(u16),
    Lane(Fetch),
    FirstLane,
}

#[derive(Clone, Debug)]
pub(super) enum Selectors {
    Words(Fetch, Fetch),
    Own(Register),
}

/// What happens where the lane to read is missing or inactive.
#[derive(Clone, Copy, Debug)]
pub(super) struct Bounds {
    pub reads_inactive: bool,
    /// Otherwise the reader keeps its old value.
    pub reads_zero: bool,
}

const ZERO_IF_INACTIVE: Bounds = Bounds { reads_inactive: false, reads_zero: true };

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Pick {
    Lane(u8),
    Zero,
    /// The lane does not run.
    Skip,
}

/// The lane that a DPP control names, unless it lies outside the row or the wave.
fn dpp_lane(control: u16, lane: u8) -> Option<u8> {
    let (row, place, n) = (lane & !15, lane & 15, control as u8 & 15);
    match control {
        0..=0xff => Some(lane & !3 | (control >> (lane % 4 * 2)) as u8 & 3),
        0x101..=0x10f => (place + n < 16).then_some(lane + n),
        0x111..=0x11f => (place >= n).then(|| lane - n),
        0x121..=0x12f => Some(row | place.wrapping_sub(n) & 15),
        0x130 => (lane < 63).then_some(lane + 1),
        0x134 => Some((lane + 1) % 64),
        0x138 => lane.checked_sub(1),
        0x13c => Some((lane + 63) % 64),
        0x140 => Some(lane ^ 15),
        0x141 => Some(lane ^ 7),
        0x142 => row.checked_sub(1),
        0x143 => (lane >= 32).then_some(31),
        0x150..=0x15f => Some(row | n),
        0x160..=0x16f => Some(lane ^ n),
        _ => None,
    }
}

/// The lane that `ds_swizzle` reads, within each 32.
fn swizzled_lane(pattern: u16, lane: u8) -> u8 {
    let (field, own) = (|shift: u16| (pattern >> shift) as u8 & 31, lane & 31);
    let other = match pattern {
        0xe000.. => {
            let kept = field(0);
            (own.reverse_bits() >> 3) >> kept.count_ones() | own & kept
        }
        0xc000.. => {
            let by = if pattern & 0x400 == 0 { field(5) } else { field(5).wrapping_neg() };
            own & field(0) | own.wrapping_add(by) & !field(0)
        }
        0x8000.. => own & !3 | (pattern >> (own % 4 * 2)) as u8 & 3,
        _ => (own & field(0) | field(5)) ^ field(10),
    };
    lane & 32 | other & 31
}

impl Exchange {
    /// Also returns whether the choice rests on open bits.
    pub fn pick(&self, lane: u8, registers: &RegisterFile, exec: u64, width: u8) -> (Pick, bool) {
        let is_open = std::cell::Cell::new(false);
        let word = |register: Register, lane: u8| {
            let word = registers.get(register, lane, 32);
            is_open.set(is_open.get() || word.unknown != 0);
            word.value as u32
        };
        let scalar = |source: &Fetch| match *source {
            Fetch::Register(register) | Fetch::Stale(register) => word(register, 0),
            Fetch::Constant(value) => value as u32,
            Fetch::Buffer(_) => 0,
        };
        let bounded = |other: Option<u8>, bounds: Bounds| match other
            .filter(|other| bounds.reads_inactive || exec >> other & 1 == 1)
        {
            Some(other) => Pick::Lane(other),
            None if bounds.reads_zero => Pick::Zero,
            None => Pick::Skip,
        };
        let addressed = |address, offset: u32, among: u8, lane: u8| {
            (lane & !(among - 1)) | ((word(address, lane).wrapping_add(offset) / 4) as u8 % among)
        };
        let pick = match *self {
            Self::Dpp { rows, banks, .. }
                if rows >> (lane / 16) & banks >> (lane / 4 % 4) & 1 == 0 =>
            {
                Pick::Skip
            }
            Self::Dpp { control, bounds, .. } => bounded(dpp_lane(control, lane), bounds),
            Self::Dpp8 { selectors, bounds } => {
                bounded(Some(lane & !7 | (selectors >> (lane % 8 * 3)) as u8 & 7), bounds)
            }
            Self::Row { ref selectors, is_crossed, bounds } => {
                let place = match selectors {
                    Selectors::Words(low, high) => {
                        scalar(if lane & 8 == 0 { low } else { high }) >> (lane % 8 * 4)
                    }
                    Selectors::Own(register) => word(*register, lane),
                };
                bounded(Some((lane & !15 ^ u8::from(is_crossed) << 4) | place as u8 & 15), bounds)
            }
            Self::Across { distance, where_set } => match where_set {
                _ if distance >= width => Pick::Skip,
                Some(is_set) if is_set != (lane & distance != 0) => Pick::Skip,
                _ => Pick::Lane(lane ^ distance),
            },
            Self::Gather { address, offset, among } => {
                bounded(Some(addressed(address, offset, among, lane)), ZERO_IF_INACTIVE)
            }
            Self::Scatter { address, offset, among } => {
                let mut active = (0..width).rev().filter(|other| exec >> other & 1 == 1);
                let sender = active.find(|&other| addressed(address, offset, among, other) == lane);
                bounded(sender, ZERO_IF_INACTIVE)
            }
            Self::Swizzle(pattern) => bounded(Some(swizzled_lane(pattern, lane)), ZERO_IF_INACTIVE),
            Self::Lane(ref number) => Pick::Lane(scalar(number) as u8 % width),
            Self::FirstLane => Pick::Lane(exec.trailing_zeros() as u8 % 64),
        };
        (pick, is_open.get())
    }
}

#[cfg(test)]
mod tests {
    use itertools::iproduct;

    use super::{dpp_lane, swizzled_lane};
    use crate::Optimizer;
    use crate::lang::semantics::{Evaluator, Output, TermInput};
    use crate::machine::SubtargetKey;
    use crate::support::bits::Bits;

    /// For each value of a field and each lane, the lane that the opcode's definition reads.
    fn lanes_read(opcode: &str, field: &str, values: Vec<u16>) -> Vec<(u16, u8, Option<u8>)> {
        let key =
            SubtargetKey { triple: None, cpu: Some("gfx900".into()), features: String::new() };
        let book = Optimizer::builder().build().unwrap().rulebook_for(&key).unwrap();
        let info = book.subtarget.opcode(opcode).unwrap();
        let definition = book.definition(info.id).unwrap();
        let number = definition.terms[definition.output(Output::Operand(0)).unwrap()].args[2];
        let mut evaluator = Evaluator::default();
        let read = |(value, lane): (u16, u8)| {
            evaluator.reset(&definition.terms);
            let found = evaluator.eval(&definition.terms, number, &mut |input, _| match input {
                TermInput::Operand(at) if info.operands[usize::from(at)].name == field => {
                    Bits::exact(value.into())
                }
                TermInput::Lane => Bits::exact(lane.into()),
                // Every row and bank is enabled.
                _ => Bits::exact(15),
            });
            (value, lane, found.constant().filter(|&lane| lane < 64).map(|lane| lane as u8))
        };
        iproduct!(values, 0..64).map(read).collect()
    }

    #[test]
    fn the_semantics_read_the_same_lanes() {
        // A shift or a rotation by nothing is reserved.
        let controls = (0..0x180).filter(|control| ![0x100, 0x110, 0x120].contains(control));
        for (control, lane, found) in lanes_read("V_MOV_B32_dpp", "dpp_ctrl", controls.collect()) {
            assert_eq!(found, dpp_lane(control, lane), "{control:#x} in lane {lane}");
        }
        let patterns = (0..=u16::MAX).step_by(7).collect();
        for (pattern, lane, found) in lanes_read("DS_SWIZZLE_B32", "offset", patterns) {
            assert_eq!(found, Some(swizzled_lane(pattern, lane)), "{pattern:#x} in lane {lane}");
        }
    }
}
