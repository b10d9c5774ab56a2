//! Reads the tables that `plugin/tablegen` generates from LLVM.
//!
//! Each line is one record, and ends with a newline. Lists are joined by commas, `-` is an empty one, and classes, subregister
//! indices, variants, shapes and sets are numbered from 0 in the order of their records.
//!
//! ```text
//! feature NAME IMPLIED-FEATURES
//! cpu     NAME FEATURES
//! variant CPU FEATURE MODE                a CPU and wave size; MODE picks among operand classes
//! subreg  NAME OFFSET BITS
//! class   NAME BITS BANK REGISTERS SUBCLASSES PART-CLASS:SUBREGS...
//! shape   TAGS IMPLICIT-DEFS IMPLICIT-USES DEFS NAME:CLASS-BY-MODE:KIND[:TIE|:early]...
//! set     VARIANTS
//! op      NAME SHAPE SET [FEATURES]       sorted by name; SET says where it is available,
//!                                         unless one of FEATURES is switched off
//! ```
//!
//! Loading only finds the lines. A class or an opcode is parsed when it is first used.

use std::collections::BTreeSet;
use std::sync::OnceLock;

use rustc_hash::FxHashMap;

use super::records::{list, number};
use super::registers::RegisterClasses;
use crate::index::{Idx, index_type};

index_type! {
    /// A row of a target's tables.
    pub(crate) struct Opcode
}

/// The names of the features that are on.
pub(crate) type Features = BTreeSet<&'static str>;

/// The tables have more text than this for each opcode.
const BYTES_PER_OPCODE: usize = 32;

pub(crate) struct Variant {
    pub cpu: &'static str,
    pub feature: &'static str,
    pub mode: usize,
}

#[derive(Default)]
pub(crate) struct Tables {
    /// Each feature, with the list of those that it implies.
    pub features: FxHashMap<&'static str, &'static str>,
    /// Each CPU, with the list of its features.
    pub cpus: FxHashMap<&'static str, &'static str>,
    pub variants: Vec<Variant>,
    pub registers: RegisterClasses,
    pub(super) shapes: Vec<&'static str>,
    pub(super) sets: Vec<&'static str>,
    /// Each opcode's record, which starts with its name.
    pub(super) opcodes: Vec<&'static str>,
    /// The records that only the target understands, by keyword.
    pub extra: FxHashMap<&'static str, Vec<&'static str>>,
}

impl Tables {
    pub fn parse(text: &'static str) -> Self {
        // Room that is never touched costs nothing, and growing would.
        let opcodes = Vec::with_capacity(text.len() / BYTES_PER_OPCODE);
        let mut tables = Self { opcodes, ..Self::default() };
        let ends = memchr::memchr_iter(b'\n', text.as_bytes());
        for line in ends.scan(0, |start, end| Some(&text[std::mem::replace(start, end + 1)..end])) {
            // Nearly all lines are of these two kinds.
            if let Some(record) = line.strip_prefix("op ") {
                tables.opcodes.push(record);
                continue;
            } else if let Some(record) = line.strip_prefix("shape ") {
                tables.shapes.push(record);
                continue;
            }
            let Some((keyword, record)) = line.split_once(' ') else { continue };
            let pair = || record.split_once(' ').unwrap_or((record, "-"));
            match keyword {
                "set" => tables.sets.push(record),
                "class" => tables.registers.add_class(record),
                "subreg" => tables.registers.add_subreg(record),
                "feature" => tables.features.extend([pair()]),
                "cpu" => tables.cpus.extend([pair()]),
                "variant" => {
                    let (cpu, rest) = pair();
                    let (feature, mode) = rest.split_once(' ').unwrap_or_default();
                    tables.variants.push(Variant { cpu, feature, mode: number(Some(mode)) });
                }
                _ => tables.extra.entry(keyword).or_default().push(record),
            }
        }
        tables
    }

    pub fn opcode(&self, name: &str) -> Option<Opcode> {
        // A space sorts before anything in a name, so whole records are in order too.
        let row = self.opcodes.partition_point(|&record| record < name);
        self.opcodes.get(row)?.strip_prefix(name)?.starts_with(' ').then(|| Opcode::new(row))
    }

    /// The tags of an opcode, before any subtarget has described it.
    pub fn tags(&self, name: &str) -> impl Iterator<Item = &'static str> + use<> {
        let record = self.opcode(name).map(|opcode| self.opcodes[opcode.get()]);
        let shape = record.map(|record| self.shapes[number(record.split(' ').nth(1))]);
        list(shape.map_or("-", first_word))
    }

    pub fn opcode_count(&self) -> usize {
        self.opcodes.len()
    }

    pub fn opcode_names(&self) -> impl Iterator<Item = &'static str> {
        self.opcodes.iter().map(|record| first_word(record))
    }
}

fn first_word(record: &str) -> &str {
    record.split_once(' ').map_or(record, |(word, _)| word)
}

/// Tables that are read when they are first needed.
pub(crate) struct LazyTables {
    tables: OnceLock<Tables>,
    text: fn() -> &'static str,
}

impl LazyTables {
    pub const fn new(text: fn() -> &'static str) -> Self {
        Self { tables: OnceLock::new(), text }
    }
}

impl From<Tables> for LazyTables {
    fn from(tables: Tables) -> Self {
        Self { tables: tables.into(), text: || "" }
    }
}

impl std::ops::Deref for LazyTables {
    type Target = Tables;

    fn deref(&self) -> &Tables {
        self.tables.get_or_init(|| Tables::parse((self.text)()))
    }
}
