//! The state in which the hardware starts a kernel, or a caller a function.

use std::ops::Range;

use itertools::Itertools;

use super::addresses::{PRIVATE_APERTURE, SHARED_APERTURE};
use super::arguments::{self, Layout, Scalar};
use super::grid::{self, Grid, GridLimits};
use super::registers::{EXEC, MODE, Register, RegisterFile};
use super::wave::{RETURN_ADDRESS, parts};
use crate::check::input::Input;
use crate::check::memory::SparseMemory;
use crate::check::run::Setting;
use crate::support::bits::{Bits, mask};
use crate::support::hash::{mix, noise};

/// The bits of the mode that decide what arithmetic does: the fields, and FP16_OVFL.
const ARITHMETIC_MODE: u128 = 0x80_03ff;
/// Where a function that is called finds its stack pointer, in each lane's bytes.
const STACK_POINTER: u64 = 1 << 20;
const MAX_FRAME: u64 = 1 << 24;
const KERNEL_ARGUMENTS: u64 = 0x7d00_0000_0000;
const DISPATCH_PACKET: u64 = 0x7c00_0000_0000;
/// A function takes at most this many VGPRs of arguments; the next has the work-item's number.
const ARGUMENT_VGPRS: u16 = 31;
const AXES: [&str; 3] = ["X", "Y", "Z"];

/// What is the same in every launch of a function.
pub(super) struct Launcher<'a> {
    code: Setting<'a>,
    width: u8,
    pub is_kernel: bool,
    is_entry: bool,
    limits: GridLimits,
    /// Each scalar among the arguments, with its register if it is passed in one that we set.
    scalars: Vec<(Scalar, Option<Register>)>,
    /// The address of the hidden arguments, which follow a kernel's own.
    hidden: u64,
}

pub(super) struct Launched {
    pub waves: Vec<RegisterFile>,
    /// What global memory holds: an address, a width in bits and a value.
    pub memory: Vec<(u64, u16, u128)>,
    /// The stack addresses that nothing reads once the function has returned.
    pub frame: Range<u64>,
}

/// The registers that either side expects a value in.
pub(super) fn live_ins<'a>(code: &Setting<'a>) -> impl Iterator<Item = (&'a str, Register)> {
    let entries =
        code.sides.into_iter().filter_map(|side| Some(&side.blocks[*side.layout.first()?]));
    let names = entries.flat_map(|entry| &entry.live_ins).map(|(name, _)| name.as_str()).unique();
    names.filter_map(|name| Some((name, Register::parse(name)?)))
}

/// A shader's `inreg` arguments start at the first SGPR. A function's keep their random values.
fn in_registers(code: &Setting, is_entry: bool) -> Vec<(Scalar, Option<Register>)> {
    let mut scalars = Vec::new();
    let mut halves = [0_u16; 2];
    for parameter in code.ir.parameters(code.function.name()) {
        let is_vector = !parameter.is_inreg;
        let used = &mut halves[usize::from(is_vector)];
        for scalar in Layout::of(&parameter, code.ir).scalars {
            if !scalar.is_packed {
                *used = used.next_multiple_of(2);
            }
            let bits = if scalar.is_packed { 16 } else { scalar.bits.next_multiple_of(32) };
            let shift = *used % 2 * 16;
            let register = Register { is_vector, shift, ..Register::scalar(*used / 2, bits) };
            *used = used.saturating_add(bits / 16).min(1024);
            let is_set = register.row + bits / 32 <= ARGUMENT_VGPRS && (is_entry || is_vector);
            scalars.push((scalar, if is_set { Some(register) } else { None }));
        }
        *used = used.next_multiple_of(2);
    }
    scalars
}

/// Three numbers side by side, each of `bits` bits.
fn packed(numbers: [u64; 3], bits: u16) -> u128 {
    numbers.iter().rev().fold(0, |all, &number| all << bits | u128::from(number))
}

impl<'a> Launcher<'a> {
    pub fn new(code: Setting<'a>) -> Self {
        let function = code.function;
        let mut this = Self {
            code,
            width: code.book.subtarget.lanes as u8,
            is_kernel: function.attribute("calling-convention") == Some("amdgpu_kernel"),
            is_entry: function.attribute("isEntryFunction") == Some("true"),
            limits: GridLimits::new(&code),
            scalars: Vec::new(),
            hidden: KERNEL_ARGUMENTS,
        };
        if this.is_kernel {
            let mut all = Layout::default();
            for parameter in code.ir.parameters(function.name()) {
                all.append(&Layout::of(&parameter, code.ir));
            }
            let size = this.number("explicitKernArgSize").map_or(all.size, u64::from);
            this.hidden += size.next_multiple_of(8);
            this.scalars = all.scalars.into_iter().map(|scalar| (scalar, None)).collect();
        } else {
            this.scalars = in_registers(&code, this.is_entry);
        }
        this
    }

    fn number(&self, key: &str) -> Option<u32> {
        self.code.function.attribute(key)?.parse().ok()
    }

    /// The register in which MIR says that the function gets a special argument.
    fn special(&self, name: &str) -> Option<Register> {
        let name = self.code.function.attribute(&format!("argumentInfo.{name}.reg"))?;
        Register::parse(name.strip_prefix('$')?)
    }

    /// A function whose arguments are not known has none.
    pub fn choices(&self) -> Vec<u64> {
        if self.scalars.is_empty() {
            return Vec::new();
        }
        let arguments = 1..=self.scalars.len() as u64;
        arguments.chain([arguments::NULL_POINTER]).chain(grid::CHOICES).collect()
    }

    /// If `is_shared`, a kernel gets several waves. Registers that nothing sets hold `garbage`.
    pub fn launch(&self, input: &Input, is_shared: bool, garbage: Bits) -> Launched {
        let grid = self.limits.choose(&input.choices, is_shared && self.is_kernel);
        let memory = self.memory(input, &grid);
        let mut waves = Vec::new();
        for &first_item in &grid.waves {
            let mut registers = RegisterFile::new(garbage);
            self.set_arguments(&mut registers, input, &memory);
            self.set_place(&mut registers, &grid, first_item);
            self.set_state(&mut registers, input, grid.items() - first_item);
            waves.push(registers);
        }
        let frame =
            if self.is_entry { 0..u64::MAX } else { STACK_POINTER..STACK_POINTER + MAX_FRAME };
        Launched { waves, memory, frame }
    }

    /// A kernel's arguments, and the packet and the hidden arguments that describe the grid.
    fn memory(&self, input: &Input, grid: &Grid) -> Vec<(u64, u16, u128)> {
        let items = [0, 1, 2].map(|axis| grid.groups[axis] * grid.shape[axis]);
        let mut memory = vec![
            (DISPATCH_PACKET + 4, 64, packed(grid.shape, 16)),
            (DISPATCH_PACKET + 12, 96, packed(items.map(|count| count.min(u32::MAX.into())), 32)),
            (self.hidden, 96, packed(grid.groups, 32)),
            // No group is partial, the grid starts at 0, and it has three dimensions.
            (self.hidden + 12, 96, packed(grid.shape, 16)),
            (self.hidden + 40, 128, 0),
            (self.hidden + 56, 80, 3 << 64),
        ];
        if self.is_kernel {
            for (number, (scalar, _)) in (0..).zip(&self.scalars) {
                let value = scalar.value(input, number, self.scalars.len(), None);
                memory.push((
                    KERNEL_ARGUMENTS + scalar.offset,
                    scalar.bits.next_multiple_of(8),
                    value,
                ));
            }
        }
        memory
    }

    fn set(&self, registers: &mut RegisterFile, register: Register, value: impl Fn(u8) -> u128) {
        for lane in 0..if register.is_vector { self.width } else { 1 } {
            registers.set(register, lane, 128, Bits::exact(value(lane)));
        }
    }

    fn set_named(&self, registers: &mut RegisterFile, name: &str, value: u128) {
        if let Some(register) = Register::parse(name) {
            self.set(registers, register, |_| value);
        }
    }

    fn set_arguments(
        &self,
        registers: &mut RegisterFile,
        input: &Input,
        memory: &[(u64, u16, u128)],
    ) {
        for part in live_ins(&self.code).flat_map(|(_, register)| parts(register)) {
            let holder = mix((part.is_vector, u64::from(part.row)));
            self.set(registers, part.words(0, 1), |lane| input.word(holder, lane.into()).into());
        }
        for (number, &(scalar, register)) in (0..).zip(&self.scalars) {
            let Some(register) = register else { continue };
            self.set(registers, register, |lane| {
                let lane = if register.is_vector { Some(lane) } else { None };
                scalar.value(input, number, self.scalars.len(), lane)
            });
        }
        let Some(first) = self.special("firstKernArgPreloadReg") else { return };
        let mut arguments = SparseMemory::new(input);
        for &(address, bits, value) in memory {
            arguments.preset(("global", None, address), bits, value);
        }
        for word in 0..self.number("numKernargPreloadSGPRs").unwrap_or(0).min(32) as u16 {
            let value =
                arguments.load(("global", None, KERNEL_ARGUMENTS + 4 * u64::from(word)), 32);
            self.set(registers, first.words(word, 1), |_| value.value);
        }
    }

    /// Tells a wave where in the grid it is.
    fn set_place(&self, registers: &mut RegisterFile, grid: &Grid, first_item: u64) {
        let [x, y, z] = grid.group;
        let specials = [
            ("kernargSegmentPtr", KERNEL_ARGUMENTS),
            ("implicitArgPtr", self.hidden),
            ("dispatchPtr", DISPATCH_PACKET),
            ("privateSegmentWaveByteOffset", 0),
            ("workGroupIDX", x),
            ("workGroupIDY", y),
            ("workGroupIDZ", z),
        ];
        for (name, value) in specials {
            if let Some(register) = self.special(name) {
                self.set(registers, register, |_| value.into());
            }
        }
        // gfx12 has the workgroup's numbers here.
        self.set_named(registers, "ttmp9", x.into());
        self.set_named(registers, "ttmp7", (y | z << 16).into());
        // Where the work-item's three numbers share a register, each has ten bits.
        let holders = AXES.map(|axis| self.special(&format!("workItemID{axis}")));
        let is_packed = !self.is_entry || self.code.book.subtarget.features.contains("packed-tid");
        for (axis, holder) in holders.into_iter().enumerate() {
            let Some(register) = holder else { continue };
            self.set(registers, register, |lane| {
                let item = grid.work_item(first_item + u64::from(lane));
                if is_packed { packed(item, 10) } else { item[axis].into() }
            });
        }
    }

    /// The mode, the lanes and the stack, and last whatever the input spells out.
    fn set_state(&self, registers: &mut RegisterFile, input: &Input, items_left: u64) {
        let mode = self.code.book.subtarget.target.entry_mode(self.code.sides[0]);
        let mode = mode.min() | noise((input.seed, "mode")) & mode.unknown & ARITHMETIC_MODE;
        self.set(registers, MODE, |_| mode);
        self.set_named(registers, "src_shared_base", u128::from(SHARED_APERTURE) << 32);
        self.set_named(registers, "src_private_base", u128::from(PRIVATE_APERTURE) << 32);
        let exec = input.lanes.unwrap_or_else(|| self.active_lanes(input, items_left));
        self.set(registers, EXEC, |_| exec.into());
        if !self.is_entry {
            self.set_named(registers, "sgpr30_sgpr31", RETURN_ADDRESS);
            // Through a buffer descriptor, the stack pointer counts the bytes of all lanes.
            let descriptor = self.code.function.attribute("scratchRSrcReg");
            let is_scaled = descriptor.is_some_and(|name| name.starts_with("$sgpr"));
            let scale = if is_scaled { self.width } else { 1 };
            self.set_named(registers, "sgpr32", u128::from(STACK_POINTER) * u128::from(scale));
        }
        for (name, values) in input.registers.iter().filter(|(_, values)| !values.is_empty()) {
            if let Some(register) = Register::parse(name) {
                self.set(registers, register, |lane| {
                    values[usize::from(lane).min(values.len() - 1)]
                });
            }
        }
    }

    fn active_lanes(&self, input: &Input, items_left: u64) -> u64 {
        let random = mix((input.seed, "lanes"));
        let width = u64::from(self.width);
        let all = mask(self.width.into()) as u64;
        match input.seed % 4 {
            // Only the last wave of a workgroup has lanes missing.
            _ if self.is_kernel => mask(items_left.min(width) as u16) as u64,
            0 => all,
            1 => random & all | 1 << (random % width),
            _ => input.lane_mask(self.width.into()),
        }
    }

    /// The first wave's lanes, its mode and its first values in each register, for a person to read.
    pub fn describe(&self, input: &Input, is_shared: bool) -> String {
        const LANES_SHOWN: usize = 4;
        let launched = self.launch(input, is_shared, Bits::default());
        let registers = &launched.waves[0];
        let exec = registers.get(EXEC, 0, self.width.into()).value;
        let mode = registers.get(MODE, 0, 32).value;
        let mut text = format!("$exec = {exec:#x}\n$mode = {mode:#x}");
        for (name, register) in live_ins(&self.code) {
            let lanes = (0..self.width).filter(|lane| exec >> lane & 1 == 1);
            let lanes = lanes.take(if register.is_vector { LANES_SHOWN } else { 1 });
            let mut values =
                lanes.map(|lane| format!("{:#x}", registers.get(register, lane, 128).value));
            let rest = if register.is_vector { ", ..." } else { "" };
            text += &format!("\n${name} = {}{rest}", values.join(", "));
        }
        text + &self.describe_arguments(input)
    }

    /// A kernel's workgroup and its arguments, each on a new line.
    pub fn describe_arguments(&self, input: &Input) -> String {
        if !self.is_kernel {
            return String::new();
        }
        let Grid { shape, group, .. } = self.limits.choose(&input.choices, false);
        let mut values = (0..).zip(&self.scalars).map(|(number, (scalar, _))| {
            format!("{:#x}", scalar.value(input, number, self.scalars.len(), None))
        });
        format!("\nworkgroup {group:?} of size {shape:?}\narguments: {}", values.join(", "))
    }
}
