//! Where an access lands: the apertures of flat addresses, and buffer descriptors.

use super::source::{Buffer, Fetch};
use super::wave::Wave;
use crate::check::memory::{Address, PRIVATE, locate};
use crate::mir::Instr;
use crate::support::bits::{Bits, mask};

/// The high words of the flat addresses that stand for the local data share and for the stack.
pub(super) const SHARED_APERTURE: u64 = 0x1_0000;
pub(super) const PRIVATE_APERTURE: u64 = 0x2_0000;
/// Where an access beyond a buffer's end goes: loads give 0, and stores do nothing.
const OUT_OF_BOUNDS: u64 = 0x3_0000;

/// The memory in which the semantics of `S_SETREG` keep the registers that they do not describe.
const HARDWARE_REGISTERS: &str = "hardware-registers";

fn resolve(space: &str, lane: u8, address: u64) -> Option<Address<'_>> {
    let low = address & mask(32) as u64;
    match (space, address >> 32) {
        ("global" | "flat", SHARED_APERTURE) => Some(locate("local", lane, low)),
        ("global" | "flat", PRIVATE_APERTURE) => Some(locate(PRIVATE, lane, low)),
        ("global" | "flat", OUT_OF_BOUNDS) => None,
        ("flat", _) => Some(locate("global", lane, address)),
        _ => Some(locate(space, lane, address)),
    }
}

impl<'a> Wave<'_, 'a> {
    pub fn buffer_address(&self, buffer: &Buffer, lane: u8) -> Bits {
        let mut unknown = 0;
        let mut read = |source: Option<Fetch>, bits| {
            let value = source.map_or(Bits::default(), |source| self.value(&source, lane, bits));
            unknown |= value.unknown;
            value.value
        };
        let index = read(buffer.index.map(Fetch::Register), 32) as u64;
        let offset = read(buffer.lane_offset.map(Fetch::Register), 32) as u64;
        let offset = offset.wrapping_add(buffer.offset) & mask(32) as u64;
        let wave_offset = read(Some(buffer.wave_offset.clone()), 32) as u64;
        let address = if buffer.is_stack {
            // The stack pointer counts the bytes of all lanes.
            PRIVATE_APERTURE << 32
                | (wave_offset / u64::from(self.width) + offset) & mask(32) as u64
        } else {
            let descriptor = read(Some(Fetch::Register(buffer.descriptor)), 96);
            let field = |offset: u16, bits| (descriptor >> offset & mask(bits)) as u64;
            let (base, stride, records) = (field(0, 48), field(48, 14), field(64, 32));
            let is_inside = match buffer.index {
                Some(_) if stride > 0 => index < records,
                _ => offset + wave_offset < records * stride.max(1),
            };
            if is_inside {
                base + wave_offset + index * stride + offset
            } else {
                OUT_OF_BOUNDS << 32
            }
        };
        Bits { value: address.into(), unknown: if unknown == 0 { 0 } else { mask(64) } }
    }

    /// Tells the lanes of all the waves apart, since each has a stack of its own.
    fn work_item(&self, lane: u8) -> u8 {
        self.number * 64 + lane
    }

    /// The bits of an access on which lanes race.
    fn raced(&mut self, at: Address<'a>, bits: u16, lane: u8, is_store: bool) -> u128 {
        let races = self.races.as_mut().filter(|_| at.0 != PRIVATE);
        races.map_or(0, |races| races.access(at, bits, lane, is_store))
    }

    pub fn load(
        &mut self,
        space: &'a str,
        lane: u8,
        address: Bits,
        bits: u16,
        is_atomic: bool,
    ) -> Bits {
        let mut value = Bits::default();
        if let Some(at) = resolve(space, self.work_item(lane), address.value as u64) {
            value = self.run.memory.load(at, bits);
            value.unknown |= if is_atomic { 0 } else { self.raced(at, bits, lane, false) };
        }
        if address.unknown == 0 { value } else { Bits { unknown: mask(bits), ..value } }
    }

    pub fn store(
        &mut self,
        (space, lane, address): (&'a str, u8, Bits),
        (bits, mut data): (u16, Bits),
        writer: &'a Instr,
        is_atomic: bool,
    ) {
        if address.unknown != 0 {
            self.run.guess();
        }
        let Some(at) = resolve(space, self.work_item(lane), address.value as u64) else { return };
        data.unknown |= if is_atomic { 0 } else { self.raced(at, bits, lane, true) };
        // The two sides lay their frames out differently, and set the mode in different ways.
        let is_hidden = at.0 == PRIVATE && self.frame.contains(&at.2)
            || at.0 == HARDWARE_REGISTERS && at.2 % 64 == 1;
        self.run.memory.store(at, bits, data, (!is_hidden).then_some(writer));
    }
}
