//! Physical registers: their names, and what a wave keeps in them.

use crate::check::columns::{Column, MAX_LANES};
use crate::support::bits::{Bits, mask};

const VGPRS: u16 = 256;
/// The AGPRs follow the VGPRs.
const VECTOR_ROWS: usize = 2 * VGPRS as usize;
const SGPRS: u16 = 106;
const TRAP_TEMPORARIES: u16 = 16;

/// The rows after the SGPRs and the trap temporaries. Each takes two, and has `_lo` and `_hi` halves.
const SPECIAL: [&str; 13] = [
    "vcc",
    "exec",
    "m0",
    "scc",
    "mode",
    "sgpr_null",
    "flat_scr",
    "xnack_mask",
    "src_shared_base",
    "src_shared_limit",
    "src_private_base",
    "src_private_limit",
    "src_pops_exiting_wave_id",
];
const SCALAR_ROWS: usize = (SGPRS + TRAP_TEMPORARIES) as usize + 2 * SPECIAL.len();
pub(super) const HALVES: usize = 2 * (SCALAR_ROWS + VECTOR_ROWS);

const fn special(index: u16, bits: u16) -> Register {
    Register::scalar(SGPRS + TRAP_TEMPORARIES + 2 * index, bits)
}

pub(super) const VCC: Register = special(0, 64);
pub(super) const EXEC: Register = special(1, 64);
pub(super) const M0: Register = special(2, 32);
pub(super) const MODE: Register = special(4, 32);
const NULL: Register = special(5, 64);

/// A run of bits in a register file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Register {
    pub is_vector: bool,
    /// The first row of 32 bits.
    pub row: u16,
    /// 16 for a high half, and otherwise 0.
    pub shift: u16,
    pub bits: u16,
    /// Whether M0 is added to the row.
    pub is_indexed: bool,
}

impl Register {
    pub const fn scalar(row: u16, bits: u16) -> Self {
        Self { is_vector: false, row, shift: 0, bits, is_indexed: false }
    }

    pub const fn vector(row: u16, bits: u16) -> Self {
        Self { is_vector: true, ..Self::scalar(row, bits) }
    }

    /// From a name such as `vgpr4_vgpr5`, `vgpr0_hi16` or `exec_lo`.
    pub fn parse(name: &str) -> Option<Self> {
        for (suffix, shift) in [("_lo16", 0), ("_hi16", 16)] {
            if let Some(whole) = name.strip_suffix(suffix) {
                return Some(Self { shift, bits: 16, ..Self::parse(whole)? });
            }
        }
        let files = [
            ("vgpr", Self::vector(0, 0), VGPRS),
            ("agpr", Self::vector(VGPRS, 0), VGPRS),
            ("sgpr", Self::scalar(0, 0), SGPRS),
            ("ttmp", Self::scalar(SGPRS, 0), TRAP_TEMPORARIES),
        ];
        let numbered = files.into_iter().find_map(|(prefix, file, size)| {
            let first: u16 = name.strip_prefix(prefix)?.split('_').next()?.parse().ok()?;
            let count = u16::try_from(name.split('_').count()).ok()?;
            let fits = first.checked_add(count)? <= size;
            fits.then(|| Self { row: file.row + first, bits: 32 * count, ..file })
        });
        numbered.or_else(|| {
            let name = if name == "src_scc" { "scc" } else { name };
            let (index, rest) = (0..)
                .zip(SPECIAL)
                .find_map(|(index, each)| Some((index, name.strip_prefix(each)?)))?;
            let whole = special(index, 64);
            match rest {
                "" | "64" => Some(whole),
                "_lo" => Some(whole.words(0, 1)),
                "_hi" => Some(whole.words(1, 1)),
                _ => None,
            }
        })
    }

    /// Numbers for its halves of 16 bits, which are all below [`HALVES`].
    pub fn halves(self) -> std::ops::Range<usize> {
        let row = usize::from(self.row) + if self.is_vector { SCALAR_ROWS } else { 0 };
        let first = 2 * row + usize::from(self.shift / 16);
        first..first + usize::from(self.bits / 16)
    }

    /// Whether it is an SGPR or a vector register, and not one with a job of its own.
    pub fn is_general(self) -> bool {
        self.is_vector || self.row < SGPRS
    }

    /// Some of a tuple's registers.
    pub fn words(self, first: u16, count: u16) -> Self {
        Self { row: self.row + first, bits: 32 * count, ..self }
    }
}

#[derive(Clone, Copy)]
struct Cell {
    value: u32,
    unknown: u32,
}

pub(super) struct RegisterFile {
    scalars: [Cell; SCALAR_ROWS],
    /// Up to the last row that has been written.
    vectors: Vec<[Cell; MAX_LANES]>,
    garbage: [Cell; MAX_LANES],
}

impl RegisterFile {
    /// Every register holds `garbage`.
    pub fn new(garbage: Bits) -> Self {
        let cell = Cell { value: garbage.value as u32, unknown: garbage.unknown as u32 };
        let mut scalars = [cell; SCALAR_ROWS];
        scalars[NULL.row.into()..][..2].fill(Cell { value: 0, unknown: 0 });
        Self { scalars, vectors: Vec::new(), garbage: [cell; MAX_LANES] }
    }

    #[inline]
    fn row(&self, row: usize) -> &[Cell; MAX_LANES] {
        self.vectors.get(row).unwrap_or(&self.garbage)
    }

    #[inline]
    fn row_mut(&mut self, row: usize) -> &mut [Cell; MAX_LANES] {
        if row >= self.vectors.len() {
            self.vectors.resize(row + 1, self.garbage);
        }
        &mut self.vectors[row]
    }

    /// The rows that hold the register's first `bits` bits. An index beyond the file has none.
    fn rows(&self, register: Register, bits: u16) -> std::ops::Range<usize> {
        let index = if register.is_indexed { self.scalars[usize::from(M0.row)].value } else { 0 };
        let first = usize::from(register.row).saturating_add(index as usize);
        let size = if register.is_vector { VECTOR_ROWS } else { SCALAR_ROWS };
        first.min(size)..first.saturating_add(bits.div_ceil(32).into()).min(size)
    }

    /// At most 128 bits. Those beyond the register are 0.
    #[inline]
    pub fn get(&self, register: Register, lane: u8, bits: u16) -> Bits {
        let bits = bits.min(register.bits);
        let (mut all, mut at) = (Bits::default(), 0);
        for row in self.rows(register, bits) {
            let cell = match register.is_vector {
                true => self.row(row)[usize::from(lane) % MAX_LANES],
                false => self.scalars[row],
            };
            all.value |= u128::from(cell.value) << at;
            all.unknown |= u128::from(cell.unknown) << at;
            at += 32;
        }
        all.slice(register.shift, bits)
    }

    #[inline]
    pub fn set(&mut self, register: Register, lane: u8, bits: u16, mut value: Bits) {
        let mut left = bits.min(register.bits);
        for row in self.rows(register, left) {
            let cell = match register.is_vector {
                true => &mut self.row_mut(row)[usize::from(lane) % MAX_LANES],
                false if register.row == NULL.row => return,
                false => &mut self.scalars[row],
            };
            let written = (mask(left.min(32)) as u32) << register.shift;
            let merge =
                |old: u32, new: u128| old & !written | (new as u32) << register.shift & written;
            *cell = Cell {
                value: merge(cell.value, value.value),
                unknown: merge(cell.unknown, value.unknown),
            };
            (value, left) = (value.slice(32, 96), left.saturating_sub(32));
        }
    }

    pub fn read(&self, register: Register, lanes: &[u8], bits: u16, out: &mut Column) {
        let bits = bits.min(register.bits);
        if !register.is_vector {
            return out.splat(lanes.len(), self.get(register, 0, bits));
        }
        if register.is_indexed || bits > 64 {
            return out.fill(lanes.len(), |index| self.get(register, lanes[index], bits));
        }
        let low = self.row(register.row.into());
        let high = self.row(usize::from(register.row) + usize::from(bits > 32));
        let kept = mask(bits) as u64;
        let join =
            |low: u32, high: u32| (u64::from(high) << 32 | u64::from(low)) >> register.shift & kept;
        let mut unknown = 0;
        for lane in lanes.iter().map(|&lane| usize::from(lane) % MAX_LANES) {
            unknown |= low[lane].unknown | high[lane].unknown;
        }
        if unknown != 0 {
            return out.fill(lanes.len(), |index| self.get(register, lanes[index], bits));
        }
        out.fill_exactly(lanes.len(), 64, |index| {
            let lane = usize::from(lanes[index]) % MAX_LANES;
            join(low[lane].value, high[lane].value).into()
        });
    }

    pub fn write(&mut self, register: Register, lanes: &[u8], bits: u16, values: &Column) {
        let bits = bits.min(register.bits);
        if !register.is_vector || register.is_indexed || !bits.is_multiple_of(32) || bits > 128 {
            for (index, &lane) in lanes.iter().enumerate() {
                self.set(register, lane, bits, values.get(index));
            }
            return;
        }
        for (word, row) in self.rows(register, bits).enumerate() {
            let row = self.row_mut(row);
            for (index, &lane) in lanes.iter().enumerate() {
                let Bits { value, unknown } = values.get(index);
                row[usize::from(lane) % MAX_LANES] = Cell {
                    value: (value >> (32 * word)) as u32,
                    unknown: (unknown >> (32 * word)) as u32,
                };
            }
        }
    }
}
