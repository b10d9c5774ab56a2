//! The state in which the hardware starts a kernel, or a caller a function.

use itertools::Itertools;

use super::addresses::{PRIVATE_APERTURE, SHARED_APERTURE};
use super::arguments::Layout;
use super::registers::{EXEC, MODE, Register, RegisterFile};
use super::wave::{RETURN_ADDRESS, Wave, parts};
use crate::check::input::{Input, mix, noise};
use crate::check::races::Races;
use crate::check::run::{FinalCode, Run};
use crate::mir::MachineFunction;
use crate::support::bits::{Bits, mask};

/// The bits of the mode that decide what arithmetic does: the fields, and FP16_OVFL.
const ARITHMETIC_MODE: u128 = 0x80_03ff;
/// Where a function that is called finds its stack pointer, in each lane's bytes.
const STACK_POINTER: u64 = 1 << 20;
const MAX_FRAME: u64 = 1 << 24;
const KERNEL_ARGUMENTS: u64 = 0x7d00_0000_0000;
const DISPATCH_PACKET: u64 = 0x7c00_0000_0000;
/// A function takes at most this many VGPRs of arguments; the next has the work-item's number.
const ARGUMENT_VGPRS: u16 = 31;

struct Launch<'w, 'p, 'a> {
    wave: &'w mut Wave<'p, 'a>,
    function: &'a MachineFunction,
    input: &'w Input,
}

pub(super) fn start<'p, 'a>(
    code: &'p FinalCode<'a>,
    input: &Input,
    races: Option<Races<'a>>,
) -> Wave<'p, 'a> {
    let word = u128::from(noise((input.seed, "undefined")) as u32);
    let unknown = if races.is_some() { u128::MAX } else { 0 };
    let garbage = Bits { value: word * (u128::MAX / mask(32)), unknown };
    let mut wave = Wave {
        code,
        width: code.book.subtarget.lanes as u8,
        registers: RegisterFile::new(garbage),
        run: Run::new(input, code.function.blocks.len()),
        races,
        garbage,
        frame: 0..u64::MAX,
        scratchpad: Default::default(),
    };
    Launch { wave: &mut wave, function: code.function, input }.all();
    wave
}

/// The registers that either side expects a value in.
fn live_ins<'a>(code: &FinalCode<'a>) -> impl Iterator<Item = (&'a str, Register)> {
    let entries =
        code.sides.into_iter().filter_map(|side| Some(&side.blocks[*side.layout.first()?]));
    let names = entries.flat_map(|entry| &entry.live_ins).map(|(name, _)| name.as_str()).unique();
    names.filter_map(|name| Some((name, Register::parse(name)?)))
}

/// The lanes, the mode and the first values in each register, for a person to read.
pub(super) fn describe(code: &FinalCode, input: &Input) -> String {
    const LANES_SHOWN: usize = 4;
    let mut wave = start(code, input, None);
    let (exec, mode) = (wave.exec(), wave.registers.get(MODE, 0, 32).value);
    let register = |(name, register): (&str, Register)| {
        let lanes = (0..wave.width).filter(|lane| exec >> lane & 1 == 1);
        let lanes = lanes.take(if register.is_vector { LANES_SHOWN } else { 1 });
        let mut values =
            lanes.map(|lane| format!("{:#x}", wave.registers.get(register, lane, 128).value));
        format!(
            "\n${name} = {}{}",
            values.join(", "),
            if register.is_vector { ", ..." } else { "" }
        )
    };
    format!("$exec = {exec:#x}\n$mode = {mode:#x}{}", live_ins(code).map(register).join(""))
}

impl Launch<'_, '_, '_> {
    fn all(&mut self) {
        let (code, input) = (self.wave.code, self.input);
        for part in live_ins(code).flat_map(|(_, register)| parts(register)) {
            let holder = mix((part.is_vector, u64::from(part.row)));
            self.set(part.words(0, 1), |lane| input.word(holder, lane.into()).into());
        }
        let mode = code.book.subtarget.target.entry_mode(code.sides[0]);
        self.set(MODE, |_| {
            mode.min() | noise((input.seed, "mode")) & mode.unknown & ARITHMETIC_MODE
        });
        for (name, aperture) in [("shared", SHARED_APERTURE), ("private", PRIVATE_APERTURE)] {
            self.set_named(&format!("src_{name}_base"), u128::from(aperture) << 32);
        }
        let is_entry = self.function.attribute("isEntryFunction") == Some("true");
        let is_kernel = self.function.attribute("calling-convention") == Some("amdgpu_kernel");
        let exec = input.lanes.unwrap_or_else(|| self.active_lanes(is_kernel));
        self.set(EXEC, |_| exec.into());
        let parameters = code.ir.parameters(self.function.name());
        let layouts = parameters.iter().map(|each| (Layout::of(each, code.ir), each.is_inreg));
        let hidden = if is_kernel {
            self.kernel_arguments(layouts.map(|(layout, _)| layout))
        } else {
            self.register_arguments(layouts, is_entry);
            KERNEL_ARGUMENTS
        };
        self.dispatch(hidden);
        if !is_entry {
            self.caller();
        }
        for (name, values) in input.registers.iter().filter(|(_, values)| !values.is_empty()) {
            let value = |lane| values[usize::from(lane).min(values.len() - 1)];
            Register::parse(name).into_iter().for_each(|register| self.set(register, value));
        }
        self.wave.run.memory.preset_given(input);
    }

    fn set(&mut self, register: Register, value: impl Fn(u8) -> u128) {
        for lane in 0..if register.is_vector { self.wave.width } else { 1 } {
            self.wave.registers.set(register, lane, 128, Bits::exact(value(lane)));
        }
    }

    fn set_named(&mut self, name: &str, value: u128) {
        let register = Register::parse(name.trim_start_matches('$'));
        register.into_iter().for_each(|register| self.set(register, |_| value));
    }

    /// The register in which MIR says that the function gets a special argument.
    fn special(&self, name: &str) -> Option<Register> {
        Register::parse(
            self.function.attribute(&format!("argumentInfo.{name}.reg"))?.strip_prefix('$')?,
        )
    }

    fn group_size(&self) -> u64 {
        let limits = self.wave.code.sides[0].attribute("amdgpu-flat-work-group-size");
        let most = limits.and_then(|limits| limits.split(',').next_back()?.parse().ok());
        most.unwrap_or(256_u64).clamp(1, 1024)
    }

    fn active_lanes(&self, is_kernel: bool) -> u64 {
        let (random, width) = (mix((self.input.seed, "lanes")), u64::from(self.wave.width));
        let first = |count: u64| mask(count.min(width) as u16) as u64;
        match self.input.seed % 4 {
            // Only the last wave of a work-group has lanes missing.
            3 if is_kernel => first((1 + random % width).min(self.group_size())),
            _ if is_kernel => first(self.group_size()),
            0 => first(width),
            1 => random & first(width) | 1 << (random % width),
            _ => self.input.lane_mask(self.wave.width.into()),
        }
    }

    /// Returns the address of the hidden arguments, which follow the others.
    fn kernel_arguments(&mut self, parameters: impl Iterator<Item = Layout>) -> u64 {
        let mut all = Layout::default();
        parameters.for_each(|parameter| all.append(&parameter));
        for (number, scalar) in (0..).zip(&all.scalars) {
            let (at, value) =
                (KERNEL_ARGUMENTS + scalar.offset, scalar.value(self.input, number, None));
            self.wave.run.memory.preset(
                ("global", None, at),
                scalar.bits.next_multiple_of(8),
                value & mask(scalar.bits),
            );
        }
        let number = |key| self.function.attribute(key).and_then(|text| text.parse::<u16>().ok());
        let (size, preloaded) = (number("explicitKernArgSize"), number("numKernargPreloadSGPRs"));
        if let Some(first) = self.special("firstKernArgPreloadReg") {
            for word in 0..preloaded.unwrap_or(0).min(32) {
                let at = ("global", None, KERNEL_ARGUMENTS + 4 * u64::from(word));
                let value = self.wave.run.memory.load(at, 32).value;
                self.set(first.words(word, 1), |_| value);
            }
        }
        KERNEL_ARGUMENTS + size.map_or(all.size, u64::from).next_multiple_of(8)
    }

    /// A shader's `inreg` arguments start at the first SGPR. A function's keep their random values.
    fn register_arguments(
        &mut self,
        parameters: impl Iterator<Item = (Layout, bool)>,
        is_entry: bool,
    ) {
        let (mut halves, mut number) = ([0_u16; 2], 0);
        for (layout, is_inreg) in parameters {
            let used = &mut halves[usize::from(is_inreg)];
            for scalar in layout.scalars {
                if !scalar.is_packed {
                    *used = used.next_multiple_of(2);
                }
                let (row, shift) = (*used / 2, *used % 2 * 16);
                let bits = if scalar.is_packed { 16 } else { scalar.bits.next_multiple_of(32) };
                let register =
                    Register { is_vector: !is_inreg, shift, ..Register::scalar(row, bits) };
                (*used, number) = (used.saturating_add(bits / 16).min(1024), number + 1);
                if row + bits / 32 <= ARGUMENT_VGPRS && (is_entry || !is_inreg) {
                    let input = self.input;
                    let value = |lane| scalar.value(input, number, (!is_inreg).then_some(lane));
                    self.set(register, |lane| value(lane) & mask(scalar.bits));
                }
            }
            *used = used.next_multiple_of(2);
        }
    }

    /// One wave of a small grid, and the packet and hidden arguments that describe the grid.
    fn dispatch(&mut self, hidden: u64) {
        const GROUPS: u128 = 2;
        let (size, width, seed) = (self.group_size(), u64::from(self.wave.width), self.input.seed);
        // Most runs take the first wave, which the fewest bounds checks turn away.
        let some =
            |what: &str, count: u64| if seed % 4 == 1 { mix((seed, what)) % count } else { 0 };
        let first_item = some("wave", (size / width).max(1)) * width;
        let specials = [
            ("kernargSegmentPtr", KERNEL_ARGUMENTS),
            ("implicitArgPtr", hidden),
            ("dispatchPtr", DISPATCH_PACKET),
            ("privateSegmentWaveByteOffset", 0),
            ("workGroupIDX", some("x", GROUPS as u64)),
            ("workGroupIDY", 0),
            ("workGroupIDZ", 0),
            ("workItemIDY", 0),
            ("workItemIDZ", 0),
        ];
        for (name, value) in specials {
            self.special(name).into_iter().for_each(|each| self.set(each, |_| value.into()));
        }
        // Where the three numbers share a register, X has its low bits.
        if let Some(register) = self.special("workItemIDX") {
            self.set(register, |lane| (first_item + u64::from(lane)).into());
        }
        // gfx12 has the work-group's numbers here.
        self.set_named("ttmp9", some("x", GROUPS as u64).into());
        self.set_named("ttmp7", 0);
        let (size, memory) = (u128::from(size), &mut self.wave.run.memory);
        let (sizes, ones) = (size | 1 << 16 | 1 << 32, 1 << 32 | 1 << 64);
        let fields = [
            (DISPATCH_PACKET + 4, 64, sizes),
            (DISPATCH_PACKET + 12, 96, (GROUPS * size) | ones),
            (hidden, 96, GROUPS | ones),
            (hidden + 12, 96, sizes),
            (hidden + 40, 128, 0),
            (hidden + 56, 80, 1 << 64),
        ];
        for (address, bits, value) in fields {
            memory.preset(("global", None, address), bits, value);
        }
    }

    fn caller(&mut self) {
        self.wave.frame = STACK_POINTER..STACK_POINTER + MAX_FRAME;
        self.set_named("sgpr30_sgpr31", RETURN_ADDRESS);
        // Through a buffer descriptor, the stack pointer counts the bytes of all lanes.
        let is_scaled =
            self.function.attribute("scratchRSrcReg").is_some_and(|name| name.starts_with("$sgpr"));
        let scale = if is_scaled { self.wave.width } else { 1 };
        self.set_named("sgpr32", u128::from(STACK_POINTER) * u128::from(scale));
    }
}
