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
//! op      NAME SHAPE SET [FEATURES]       SET says where it is available,
//!                                         unless one of FEATURES is switched off
//! ```
//!
//! [`Lines`] says where the records are. A class or an opcode is parsed when it is first used.

use std::collections::BTreeSet;
use std::sync::OnceLock;

use rustc_hash::FxHashMap;

use super::lines::{Lines, first_word, rest_of_line};
use super::records::{list, number};
use super::registers::RegisterClasses;
use crate::support::index::{Idx, index_type};

index_type! {
    /// A row of a target's tables.
    pub(crate) struct Opcode
}

/// The opcodes that LLVM has renamed since 22. A rule that has the old name serves every version.
const RENAMED: &str = include_str!("../targets/renamed.txt");

/// The names of the features that are on.
pub(crate) type Features = BTreeSet<&'static str>;

pub(crate) struct Variant {
    pub cpu: &'static str,
    pub feature: &'static str,
    pub mode: usize,
}

pub(crate) struct Tables {
    /// Each feature, with the list of those that it implies.
    pub features: FxHashMap<&'static str, &'static str>,
    /// Each CPU, with the list of its features.
    pub cpus: FxHashMap<&'static str, &'static str>,
    pub variants: Vec<Variant>,
    pub registers: RegisterClasses,
    pub(super) sets: Vec<&'static str>,
    text: &'static str,
    lines: Lines,
    /// The records that only the target understands, by keyword.
    pub extra: FxHashMap<&'static str, Vec<&'static str>>,
}

impl Tables {
    pub fn parse(text: &'static str) -> Self {
        Self::with_lines(text, Lines::new(text))
    }

    pub fn with_lines(text: &'static str, lines: Lines) -> Self {
        let (features, cpus, variants, sets, extra) = Default::default();
        let registers = RegisterClasses::new(text, &lines);
        let mut tables = Self { features, cpus, variants, registers, sets, text, lines, extra };
        for line in tables.lines.others.iter().map(|&start| rest_of_line(text, start)) {
            let Some((keyword, record)) = line.split_once(' ') else { continue };
            let pair = || record.split_once(' ').unwrap_or((record, "-"));
            match keyword {
                "set" => tables.sets.push(record),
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
        let find = |name| self.lines.opcodes.find(self.text, name).map(Opcode::new);
        let renamed =
            || RENAMED.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(' '));
        find(name).or_else(|| find(renamed()?))
    }

    /// It starts with the opcode's name.
    pub(super) fn record(&self, opcode: Opcode) -> &'static str {
        rest_of_line(self.text, self.lines.opcodes.starts[opcode.get()])
    }

    pub(super) fn shape(&self, shape: usize) -> &'static str {
        rest_of_line(self.text, self.lines.shapes[shape])
    }

    /// The tags of an opcode, before any subtarget has described it.
    pub fn tags(&self, name: &str) -> impl Iterator<Item = &'static str> + use<> {
        let record = self.opcode(name).map(|opcode| self.record(opcode));
        let shape = record.map(|record| self.shape(number(record.split(' ').nth(1))));
        list(shape.map_or("-", first_word))
    }

    pub fn opcode_count(&self) -> usize {
        self.lines.opcodes.starts.len()
    }

    pub fn opcode_names(&self) -> impl Iterator<Item = &'static str> {
        self.lines.opcodes.starts.iter().map(|&start| first_word(&self.text[start as usize..]))
    }
}

/// Tables that are read when they are first needed.
pub(crate) struct LazyTables {
    tables: OnceLock<Tables>,
    read: fn() -> Tables,
}

impl LazyTables {
    pub const fn new(read: fn() -> Tables) -> Self {
        Self { tables: OnceLock::new(), read }
    }
}

impl From<Tables> for LazyTables {
    fn from(tables: Tables) -> Self {
        Self { tables: tables.into(), read: || Tables::parse("") }
    }
}

impl std::ops::Deref for LazyTables {
    type Target = Tables;

    fn deref(&self) -> &Tables {
        self.tables.get_or_init(self.read)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::targets::ARCHITECTURES;

    #[test]
    fn each_opcode_is_found_by_its_whole_name_alone() {
        for tables in ARCHITECTURES.map(|each| &*each.tables) {
            assert!(tables.lines == Lines::new(tables.text));
            for (row, name) in tables.opcode_names().enumerate() {
                assert_eq!(tables.opcode(name), Some(Opcode::new(row)));
                for other in [&name[..name.len() - 1], &format!("{name}_")] {
                    let found = tables.opcode(other).map(|each| first_word(tables.record(each)));
                    assert!(found.is_none_or(|found| found == other), "{other}");
                }
            }
        }
    }
}
