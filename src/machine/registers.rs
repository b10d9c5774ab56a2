//! Register classes and subregisters.

use std::sync::OnceLock;

use super::Lines;
use super::records::{Record, Records, number, ranges};
use crate::support::index::{Idx, index_type};

/// A class must have this many registers for us to narrow a register to it.
const MIN_REGISTERS: u32 = 8;

index_type! {
    pub(crate) struct ClassId
}

/// A set of register files. Constants and symbols are in none.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Bank(pub u8);

impl Bank {
    pub const NONE: Self = Self(0);
    /// The condition flag, on any target.
    pub const FLAG: Self = Self(1 << 7);

    pub fn overlaps(self, other: Self) -> bool {
        self.0 & other.0 != 0
    }
}

/// Where a value lives and how wide it is.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Shape {
    pub bank: Bank,
    pub bits: u16,
}

pub(crate) struct SubReg {
    pub name: &'static str,
    pub offset: u16,
    pub bits: u16,
}

pub(crate) struct Class {
    pub name: &'static str,
    pub shape: Shape,
    /// Zero for a class that only describes operands.
    pub registers: u32,
    relations: &'static str,
    parsed: OnceLock<Relations>,
}

struct Relations {
    /// Ascending, which puts a class before its subclasses.
    subclasses: Vec<ClassId>,
    /// Each subregister that the whole class has, with the class of those subregisters.
    parts: Vec<(usize, ClassId)>,
}

impl Record for SubReg {
    fn parse(record: &'static str) -> Self {
        let mut words = record.split(' ');
        let name = words.next().unwrap_or_default();
        // LLVM gives an index that is not one run of bits an offset of all ones.
        let mut next = || number(words.next()).min(u16::MAX.into()) as u16;
        Self { name, offset: next(), bits: next() }
    }
}

impl Record for Class {
    fn parse(record: &'static str) -> Self {
        let mut words = record.splitn(5, ' ');
        let name = words.next().unwrap_or_default();
        let (bits, bank) = (number(words.next()) as u16, Bank(number(words.next()) as u8));
        let (registers, relations) =
            (number(words.next()) as u32, words.next().unwrap_or_default());
        Self { name, shape: Shape { bank, bits }, registers, relations, parsed: OnceLock::new() }
    }
}

pub(crate) struct RegisterClasses {
    pub classes: Records<ClassId, Class>,
    subregs: Records<usize, SubReg>,
}

impl RegisterClasses {
    pub(super) fn new(text: &'static str, lines: &Lines) -> Self {
        Self {
            classes: Records::new(text, lines.classes.clone()),
            subregs: Records::new(text, lines.subregs.clone()),
        }
    }

    pub fn class(&self, name: &str) -> Option<ClassId> {
        self.classes.find(name)
    }

    /// A subregister index that selects one run of bits.
    pub fn subreg(&self, name: &str) -> Option<&SubReg> {
        let subreg = &self.subregs[self.subregs.find(name)?];
        subreg.offset.checked_add(subreg.bits).map(|_| subreg)
    }

    fn relations(&self, class: ClassId) -> &Relations {
        let class = &self.classes[class];
        class.parsed.get_or_init(|| {
            let mut words = class.relations.split(' ');
            let subclasses = ranges(words.next().unwrap_or_default()).map(ClassId::new).collect();
            let parts =
                words.filter_map(|word| word.split_once(':')).flat_map(|(class, indices)| {
                    ranges(indices).map(|index| (index, ClassId::new(number(Some(class)))))
                });
            Relations { subclasses, parts: parts.collect() }
        })
    }

    /// Whether every register of `inner` is in `outer`.
    pub fn includes(&self, outer: ClassId, inner: ClassId) -> bool {
        outer == inner || self.relations(outer).subclasses.binary_search(&inner).is_ok()
    }

    /// `class` itself, then the subclasses that a register may be narrowed to, largest first.
    fn narrowings(&self, class: ClassId) -> impl Iterator<Item = ClassId> {
        let floor = MIN_REGISTERS.min(self.classes[class].registers / 2).max(1);
        let subclasses = self.relations(class).subclasses.iter().copied();
        subclasses.filter(move |&each| self.classes[each].registers >= floor)
    }

    /// The largest class that can be allocated from within both.
    pub fn common_subclass(&self, class: ClassId, other: ClassId) -> Option<ClassId> {
        self.narrowings(class).find(|&each| self.includes(other, each))
    }

    /// The index for these bits of each register in `class`, and the class of what it selects.
    pub fn part(&self, class: ClassId, offset: u16, bits: u16) -> Option<(&SubReg, ClassId)> {
        let parts =
            self.relations(class).parts.iter().map(|&(index, part)| (&self.subregs[index], part));
        parts.into_iter().find(|(subreg, _)| (subreg.offset, subreg.bits) == (offset, bits))
    }

    /// The largest subclass whose registers have this part, with the part in `wanted` if given.
    pub fn with_part(
        &self,
        class: ClassId,
        (offset, bits): (u16, u16),
        wanted: Option<ClassId>,
    ) -> Option<(ClassId, &SubReg)> {
        self.narrowings(class).find_map(|each| {
            let (subreg, part) = self.part(each, offset, bits)?;
            wanted.is_none_or(|wanted| self.includes(wanted, part)).then_some((each, subreg))
        })
    }
}
