//! Memory operands: what the text after an instruction's `::` says of each access.

use std::sync::Arc;

use itertools::Itertools;

use super::scan::split_commas;
use super::{Instr, MachineFunction, Origin};

const PREPOSITIONS: [&str; 3] = [" from ", " into ", " on "];
const ORDERINGS: [&str; 7] =
    ["volatile", "unordered", "monotonic", "acquire", "release", "acq_rel", "seq_cst"];

/// `(volatile load (s32) from %ir.p + 4, align 8, !tbaa !3)`
pub(crate) struct MemoryOperand<'a> {
    /// `volatile load (s32)`
    kind: &'a str,
    /// `%ir.p + 4`
    place: &'a str,
    /// `align 8` and `!tbaa !3`
    notes: Vec<&'a str>,
}

/// What an access is known to point into.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Pointee<'a> {
    /// Wherever a value of the function's IR points, by its name without the `%`.
    Local(&'a str),
    /// By its name without the `@`.
    Global(&'a str),
    ConstantPool,
    Unknown,
}

/// A load from memory that does not change while the function runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct ConstantLoad {
    /// Whether it is safe even where the function would not have come to it.
    pub is_dereferenceable: bool,
    /// Of its address, in bytes.
    pub alignment: i64,
}

impl<'a> MemoryOperand<'a> {
    fn parse(text: &'a str) -> Option<Self> {
        let mut parts = split_commas(text.strip_prefix('(')?.strip_suffix(')')?);
        let head = parts.next()?;
        let splits = PREPOSITIONS.iter().filter_map(|word| head.split_once(word));
        let (kind, place) = splits.min_by_key(|(kind, _)| kind.len()).unwrap_or((head, ""));
        Some(Self { kind, place, notes: parts.collect() })
    }

    pub fn is_access(&self) -> bool {
        self.kind.split(' ').any(|word| word == "load" || word == "store")
    }

    /// Whether the access is volatile or atomic.
    pub fn is_ordered(&self) -> bool {
        self.kind.split(' ').any(|word| ORDERINGS.contains(&word))
    }

    pub fn pointee(&self) -> Pointee<'a> {
        let base = self.place.split(' ').next().unwrap_or_default();
        match (base.strip_prefix("%ir."), base.strip_prefix('@')) {
            (Some(name), _) => Pointee::Local(name),
            (_, Some(name)) => Pointee::Global(name),
            _ if self.place == "constant-pool" => Pointee::ConstantPool,
            _ => Pointee::Unknown,
        }
    }

    fn as_constant_load(&self) -> Option<ConstantLoad> {
        let has = |wanted: &str| self.kind.split(' ').any(|word| word == wanted);
        // LLVM leaves out an alignment that is the size.
        let size =
            || Some(self.kind.rsplit_once("(s")?.1.strip_suffix(')')?.parse::<i64>().ok()? / 8);
        let given = self.notes.iter().find_map(|note| note.strip_prefix("align ")?.parse().ok());
        let alignment =
            given.or_else(size).filter(|bytes| bytes.count_ones() == 1 && *bytes > 0).unwrap_or(1);
        (has("invariant") && !has("store") && !self.is_ordered())
            .then(|| ConstantLoad { is_dereferenceable: has("dereferenceable"), alignment })
    }

    /// The text of the operand with only its kind, size, alignment and address space.
    fn without_pointer(&self) -> String {
        let pool = if self.pointee() == Pointee::ConstantPool { " from constant-pool" } else { "" };
        let kept = self
            .notes
            .iter()
            .filter(|note| note.starts_with("align ") || note.starts_with("addrspace "));
        format!(
            "({}{pool}{})",
            self.kind,
            kept.format_with("", |note, f| f(&format_args!(", {note}")))
        )
    }
}

impl MachineFunction {
    /// Whether the access is known to be neither volatile nor atomic. Where the caller keeps the memory
    /// operands, the attribute `unordered-accesses` has a digit for each origin.
    pub(crate) fn is_unordered(&self, access: &Instr) -> bool {
        match (access.origin, self.attribute("unordered-accesses")) {
            (Some(Origin::Is(number)), Some(digits)) => {
                digits.as_bytes().get(number as usize) == Some(&b'1')
            }
            _ => matches!(access.memory_operands().as_deref(), Some([only]) if !only.is_ordered()),
        }
    }

    /// Where the caller keeps the memory operands, the attribute `constant-loads` has a character for each
    /// origin. A letter stands for an alignment, from `a` for one byte on, and is a capital if dereferenceable.
    pub(crate) fn constant_load(&self, access: &Instr) -> Option<ConstantLoad> {
        match (access.origin, self.attribute("constant-loads")) {
            (Some(Origin::Is(number)), Some(letters)) => {
                let letter = letters
                    .as_bytes()
                    .get(number as usize)
                    .filter(|each| each.is_ascii_alphabetic())?;
                let alignment = 1 << (letter.to_ascii_lowercase() - b'a');
                Some(ConstantLoad { is_dereferenceable: letter.is_ascii_uppercase(), alignment })
            }
            _ => access.memory_operands()?.iter().exactly_one().ok()?.as_constant_load(),
        }
    }
}

impl Instr {
    /// Makes the memory operand of a load of 16 bits one of 32, without its alias metadata.
    pub(crate) fn double_access(&mut self) {
        let text = self.memory_operands().and_then(|all| {
            let MemoryOperand { place, notes, .. } = all.first()?;
            let from = if place.is_empty() { "" } else { " from " };
            let align = notes.iter().find(|note| note.starts_with("align ")).unwrap_or(&"align 2");
            Some(format!("(load (s32){from}{place}, {align})"))
        });
        self.set_memory_text(text);
    }

    /// Makes the memory operand of a constant load one of so many bits, from any word of its address space.
    pub(crate) fn widen_constant_load(&mut self, bits: u16) {
        let text = self.memory_operands().and_then(|all| {
            let space = all.first()?.notes.iter().filter(|note| note.starts_with("addrspace "));
            let notes = [&"align 4"].into_iter().chain(space).join(", ");
            Some(format!("(dereferenceable invariant load (s{bits}), {notes})"))
        });
        self.set_memory_text(text);
    }

    fn set_memory_text(&mut self, text: Option<String>) {
        if let Some(annotations) = self.annotations.as_mut().filter(|all| all.memory.is_some()) {
            Arc::make_mut(annotations).memory = text.map(String::into_boxed_str);
        }
    }

    /// `None` if the instruction has none, or one that is malformed.
    pub(crate) fn memory_operands(&self) -> Option<Vec<MemoryOperand<'_>>> {
        split_commas(self.annotations.as_ref()?.memory.as_deref()?)
            .map(MemoryOperand::parse)
            .collect()
    }

    /// The alignment of its one access, where the text gives one that is not the size.
    pub(crate) fn stated_alignment(&self) -> Option<&str> {
        let notes = self.memory_operands()?.pop()?.notes;
        notes.into_iter().find_map(|note| note.strip_prefix("align "))
    }

    /// Drops the IR pointers and the alias metadata from the memory operands.
    pub(crate) fn forget_pointers(&mut self) {
        let text = self
            .memory_operands()
            .map(|all| all.iter().map(MemoryOperand::without_pointer).join(", "));
        self.set_memory_text(text);
    }
}
