//! What one line of assembly asks of the chip.

use itertools::Itertools;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::cost::gpu::Work;
use crate::machine::{Chip, OpcodeInfo, Subtarget, Unit};

/// The assembler's words that the tables' names lack.
const RENAMED: [(&str, &str); 3] = [("_mad_co_", "_mad_"), ("_num_", "_"), ("_dual_", "_")];
const ENCODINGS: [&str; 4] = ["_e32", "_sdwa", "_dpp", "_e64"];

/// A count of accesses in flight, which a wait can name.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Counter {
    Load,
    Store,
    Sample,
    Local,
    Scalar,
}

/// A register by the letter of its file and its number.
pub(super) type Register = (char, u16);

#[derive(Default)]
pub(super) struct Line<'a> {
    pub text: &'a str,
    pub work: Work,
    pub reads: SmallVec<[Register; 8]>,
    pub writes: SmallVec<[Register; 4]>,
    pub counter: Option<Counter>,
    /// It waits until each of these counters is down to its number.
    pub waits: SmallVec<[(Counter, usize); 2]>,
}

pub(super) struct Decoder<'a> {
    subtarget: &'a Subtarget,
    chip: &'a Chip,
    /// The opcodes by their names in lower case without underscores, in order.
    opcodes: Vec<(String, &'static str)>,
    known: FxHashMap<&'a str, Option<&'a OpcodeInfo>>,
}

impl<'a> Decoder<'a> {
    pub fn new(subtarget: &'a Subtarget, chip: &'a Chip) -> Self {
        let names = subtarget.tables().opcode_names().filter(|name| name.starts_with(['V', 'S']));
        let opcodes = names.map(|name| (name.to_lowercase().replace('_', ""), name));
        Self { subtarget, chip, opcodes: opcodes.sorted().collect(), known: FxHashMap::default() }
    }

    pub fn decode(&mut self, text: &'a str) -> Line<'a> {
        let (mnemonic, operands) = text.split_once(' ').unwrap_or((text, ""));
        let mut line = Line { text, ..Line::default() };
        for half in operands.split(" :: ") {
            let (first, rest) = half.split_once(',').unwrap_or((half, ""));
            if has_result(mnemonic) {
                line.writes.extend(registers(first))
            } else {
                line.reads.extend(registers(first))
            }
            line.reads.extend(registers(rest));
        }
        if let Some((unit, counter)) = self.access(mnemonic) {
            // The data is the widest operand, but for an address.
            let data =
                operands.split(',').skip(1).flat_map(registers).filter(|it| it.0 != 's').count();
            let words = if line.writes.is_empty() { data } else { line.writes.len() };
            line.work = Work::access(self.chip, unit, 4 * words as u32);
            line.work.is_counted = counter != Counter::Store;
            line.counter = Some(counter);
            // Its results are there after a wait.
            line.writes.clear();
        } else if mnemonic.starts_with("s_wait") {
            line.work = Work::scalar(self.chip, 0);
            line.waits = waits(mnemonic, operands);
        } else {
            line.work = match self.opcode(mnemonic) {
                None if !mnemonic.starts_with("v_") => Work::scalar(self.chip, 1),
                info => Work::of(self.chip, info, operands.parse().ok()),
            };
            line.work.is_fence = false;
        }
        line
    }

    fn access(&self, mnemonic: &str) -> Option<(Unit, Counter)> {
        let chip = self.chip;
        let starts = |prefixes: &[&str]| prefixes.iter().any(|each| mnemonic.starts_with(each));
        if starts(&["ds_"]) {
            Some((Unit::Local, Counter::Local))
        } else if starts(&["s_load", "s_buffer_load"]) {
            Some((
                Unit::ScalarMemory,
                if chip.shares_counter { Counter::Local } else { Counter::Scalar },
            ))
        } else if starts(&["s_", "v_"]) || mnemonic.contains("_inv") || mnemonic.contains("_wb") {
            None
        } else if mnemonic.contains("sample") && !chip.shares_counter {
            Some((Unit::Memory, Counter::Sample))
        } else if has_result(mnemonic) || chip.counts_stores {
            Some((Unit::Memory, Counter::Load))
        } else {
            Some((Unit::Memory, Counter::Store))
        }
    }

    fn opcode(&mut self, mnemonic: &'a str) -> Option<&'a OpcodeInfo> {
        *self.known.entry(mnemonic).or_insert_with(|| {
            let stem = ENCODINGS.iter().fold(mnemonic, |name, end| name.trim_end_matches(end));
            let stem =
                RENAMED.iter().fold(stem.to_owned(), |name, (from, to)| name.replace(from, to));
            let stem = stem.replace('_', "");
            let alike = self.opcodes[self.opcodes.partition_point(|each| each.0 < stem)..].iter();
            let alike = alike.take_while(|each| each.0.starts_with(&stem));
            let mut infos = alike.filter_map(|each| self.subtarget.opcode(each.1));
            infos.find(|info| info.is_available && info.issue.is_some())
        })
    }
}

fn has_result(mnemonic: &str) -> bool {
    let without = ["store", "ds_write", "atomic", "s_cmp", "s_bitcmp", "branch", "v_cmpx"];
    !without.iter().any(|word| mnemonic.contains(word))
}

/// The numbered registers in some operands, such as `-v3, s[4:5]`.
fn registers(operands: &str) -> impl Iterator<Item = Register> {
    let words = operands.split([' ', ',', '|', '-', '(', ')']);
    let ranges = words.filter_map(|word| {
        let file = word.chars().next().filter(|first| "vsa".contains(*first))?;
        let numbers = word[1..].trim_matches(['[', ']']).split('.').next()?;
        let (first, last) = numbers.split_once(':').unwrap_or((numbers, numbers));
        Some((first.parse::<u16>().ok()?..=last.parse().ok()?).map(move |number| (file, number)))
    });
    ranges.flatten()
}

/// From `s_waitcnt vmcnt(1) lgkmcnt(0)`, or from `s_wait_loadcnt_dscnt 0x100`, which has a byte for each.
fn waits(mnemonic: &str, operands: &str) -> SmallVec<[(Counter, usize); 2]> {
    let named = operands.split(' ').filter_map(|word| {
        let (name, count) = word.strip_suffix(')')?.split_once('(')?;
        Some((counter(name)?, count.parse().ok()?))
    });
    let packed =
        operands.rsplit_once("0x").and_then(|(_, hex)| usize::from_str_radix(hex, 16).ok());
    let counts = packed.into_iter().flat_map(|packed| [packed & 0xff, packed >> 8]);
    named.chain(mnemonic.rsplit('_').filter_map(counter).zip(counts)).collect()
}

fn counter(name: &str) -> Option<Counter> {
    match name {
        "vmcnt" | "loadcnt" => Some(Counter::Load),
        "vscnt" | "storecnt" => Some(Counter::Store),
        "samplecnt" => Some(Counter::Sample),
        "lgkmcnt" | "dscnt" => Some(Counter::Local),
        "kmcnt" => Some(Counter::Scalar),
        _ => None,
    }
}
