//! The text of memory operands, which follows an instruction's `::`.

use std::sync::Arc;

use itertools::Itertools;
use smallvec::SmallVec;

use crate::mir::ir::EmbeddedIr;
use crate::mir::ir::classes::{Metadata, classes};
use crate::mir::ir::objects::Pointers;
use crate::mir::ir::promises::Promised;
use crate::mir::scan::split_commas;
use crate::mir::{Access, AccessFlags, MachineFunction, Object};

const PREPOSITIONS: [&str; 3] = [" from ", " into ", " on "];
const CONSTANT_POOL: &str = "constant-pool";
const ORDERINGS: [&str; 6] = ["unordered", "monotonic", "acquire", "release", "acq_rel", "seq_cst"];
const KEYWORDS: [(&str, AccessFlags); 6] = [
    ("load", AccessFlags::LOAD),
    ("store", AccessFlags::STORE),
    ("volatile", AccessFlags::VOLATILE),
    ("non-temporal", AccessFlags::NON_TEMPORAL),
    ("dereferenceable", AccessFlags::DEREFERENCEABLE),
    ("invariant", AccessFlags::INVARIANT),
];

/// `(volatile load (s32) from %ir.p + 4, align 8, !tbaa !3)`
struct Spelling<'a> {
    /// `volatile load (s32)`
    kind: &'a str,
    /// ` from `
    preposition: &'a str,
    /// `%ir.p + 4`
    place: &'a str,
    /// `align 8` and `!tbaa !3`
    notes: Vec<&'a str>,
}

impl<'a> Spelling<'a> {
    fn parse(text: &'a str) -> Option<Self> {
        let mut parts = split_commas(text.strip_prefix('(')?.strip_suffix(')')?);
        let head = parts.next()?;
        let splits = PREPOSITIONS.iter().filter_map(|&word| Some((head.split_once(word)?, word)));
        let ((kind, place), preposition) =
            splits.min_by_key(|((kind, _), _)| kind.len()).unwrap_or(((head, ""), ""));
        Some(Self { kind, preposition, place, notes: parts.collect() })
    }

    fn all(text: &'a str) -> Option<Vec<Self>> {
        split_commas(text).map(Self::parse).collect()
    }

    fn flags(&self) -> AccessFlags {
        let mut flags = AccessFlags::empty();
        for word in self.kind.split(' ') {
            if let Some(&(_, flag)) = KEYWORDS.iter().find(|(keyword, _)| *keyword == word) {
                flags |= flag;
            } else if ORDERINGS.contains(&word) {
                flags |= AccessFlags::ATOMIC;
            }
        }
        flags
    }

    /// From `(s32)` or `(<4 x s16>)`.
    fn bytes(&self) -> Option<u32> {
        let ty = self.kind.rsplit_once('(')?.1.strip_suffix(')')?.trim_matches(['<', '>']);
        let (count, element) = ty.split_once(" x ").unwrap_or(("1", ty));
        let bits: u32 = element.strip_prefix('s')?.parse().ok()?;
        Some(bits.checked_mul(count.parse().ok()?)?.div_ceil(8))
    }

    fn note(&self, key: &str) -> Option<u32> {
        self.notes.iter().find_map(|note| note.strip_prefix(key)?.parse().ok())
    }

    fn metadata(&self) -> Metadata {
        let node =
            |key| self.notes.iter().find_map(|note| note.strip_prefix(key)).map(String::from);
        Metadata { tag: node("!tbaa "), scopes: node("!alias.scope "), avoided: node("!noalias ") }
    }

    /// The pointer, as the function's IR names it: `%p` or `@table`.
    fn pointer(&self) -> Option<String> {
        let base = self.place.split(' ').next()?;
        match base.strip_prefix("%ir.") {
            Some(name) => Some(format!("%{name}")),
            None => base.starts_with('@').then(|| base.into()),
        }
    }

    fn access(&self, object_of: &impl Fn(&str) -> Option<Object>) -> Access {
        // LLVM leaves out an alignment that is the size.
        let alignment =
            self.note("align ").or(self.bytes()).filter(|bytes| bytes.is_power_of_two());
        Access {
            flags: self.flags(),
            address_space: self.note("addrspace ").unwrap_or(0),
            bytes: self.bytes(),
            alignment_log2: alignment.map_or(0, |bytes| bytes.ilog2() as u8),
            names_pointer: !self.place.is_empty(),
            object: match self.place {
                CONSTANT_POOL => Some(Object::ConstantPool),
                _ => self.pointer().and_then(|name| object_of(&name)),
            },
            ..Access::default()
        }
    }

    /// The text for `access`, which this one was before some change.
    fn respell(&self, access: &Access) -> String {
        let mut text = match access.bytes.filter(|_| access.bytes != self.bytes()) {
            Some(bytes) => {
                let before_size = self.kind.rsplit_once('(').map_or(self.kind, |(words, _)| words);
                format!("{} (s{})", before_size.trim_end(), bytes * 8)
            }
            None => self.kind.into(),
        };
        if access.names_pointer || self.place == CONSTANT_POOL {
            text += self.preposition;
            text += self.place;
        }
        let alignment = 1 << access.alignment_log2;
        if access.bytes.map_or(self.note("align ").is_some(), |bytes| bytes != alignment) {
            text += &format!(", align {alignment}");
        }
        if access.address_space != 0 {
            text += &format!(", addrspace {}", access.address_space);
        }
        format!("({text})")
    }
}

/// The accesses in the text, or none if any is malformed. `object_of` is given each pointer's name in the IR.
pub(in crate::mir) fn parse(
    text: &str,
    object_of: impl Fn(&str) -> Option<Object>,
) -> SmallVec<[Access; 1]> {
    Spelling::all(text).into_iter().flatten().map(|each| each.access(&object_of)).collect()
}

/// The text for `accesses`, which `old` spelt before some change to them.
pub(in crate::mir) fn respell(old: &str, accesses: &[Access]) -> Option<Box<str>> {
    let old = Spelling::all(old)?;
    Some(old.iter().zip(accesses).map(|(old, new)| old.respell(new)).join(", ").into())
}

impl MachineFunction {
    /// Fills in each instruction's accesses from their text, and all that the function's IR says of them and of its inputs.
    pub(in crate::mir) fn read_accesses(&mut self, ir: &EmbeddedIr) {
        let pointers = Pointers::new(ir, &self.name);
        let promised = Promised::new(ir, &self.name);
        let mut known: Vec<Metadata> = Vec::new();
        for annotations in self.instrs_mut().filter_map(|instr| instr.annotations.as_mut()) {
            let Some(text) = &annotations.memory else { continue };
            let accesses = Spelling::all(text).into_iter().flatten().map(|spelling| {
                let mut access = spelling.access(&|name| pointers.object(name));
                access.classes.own = class_bit(&mut known, spelling.metadata());
                let pointer = spelling.pointer().filter(|_| !spelling.place.contains(' '));
                let promise = pointer.zip(promised.as_ref()).and_then(|(it, all)| all.load(&it));
                Access { promise: promise.unwrap_or_default(), ..access }
            });
            let accesses = accesses.collect();
            Arc::make_mut(annotations).accesses = accesses;
        }
        let classes = classes(ir, &self.name, &known);
        for annotations in self.instrs_mut().filter_map(|instr| instr.annotations.as_mut()) {
            if annotations.accesses.iter().any(|access| access.classes.own != 0) {
                for access in &mut Arc::make_mut(annotations).accesses {
                    let number = access.classes.own.trailing_zeros() as usize;
                    access.classes = classes.get(number).copied().unwrap_or_default();
                }
            }
        }
        self.set_arguments(promised.map(|it| it.arguments()).unwrap_or_default());
        for (name, contents) in &ir.tables {
            self.add_table(&format!("@{name}"), *contents);
        }
    }
}

/// The bit of the metadata's class, which is added if there is room. Empty metadata has none.
fn class_bit(known: &mut Vec<Metadata>, metadata: Metadata) -> u64 {
    if metadata != Metadata::default()
        && !known.contains(&metadata)
        && known.len() < u64::BITS as usize
    {
        known.push(metadata.clone());
    }
    known.iter().position(|each| *each == metadata).map_or(0, |number| 1 << number)
}
