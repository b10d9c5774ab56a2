//! Whether two accesses can touch the same bytes, judged by their memory operands alone.
//!
//! Every fact used here holds of an access on all trips of any loop around it: its address space,
//! the allocation that it stays within, its type-based or scoped class, and that its bytes never
//! change. So the answers hold between different iterations too. Whatever is not known to be apart
//! may meet, and an access without exactly one memory operand counts as volatile.

use crate::machine::Subtarget;
use crate::mir::{Access, Instr, Object};

/// What is known about a load or a store.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Memory {
    /// It is volatile or atomic, or might be, and keeps its order with all other accesses.
    #[default]
    Ordered,
    /// It may touch any bytes.
    Anywhere,
    /// It stays within one object.
    Within(Object),
    /// It reads bytes that nothing writes.
    Constant,
}

impl Memory {
    pub(crate) fn of(instr: &Instr) -> Self {
        match instr.plain_access() {
            None => Self::Ordered,
            Some(access) if access.is_constant_load() => Self::Constant,
            Some(access) => access.object.map_or(Self::Anywhere, Self::Within),
        }
    }

    pub(crate) fn is_ordered(self) -> bool {
        self == Self::Ordered
    }

    fn is_apart_from(self, other: Self) -> bool {
        use Object::{Global, Private};
        match (self, other) {
            (Self::Constant, _) | (_, Self::Constant) => true,
            (Self::Within(a), Self::Within(b)) => {
                a != b
                    && matches!((a, b), (Private(_), _) | (_, Private(_)) | (Global(_), Global(_)))
            }
            _ => false,
        }
    }
}

/// An access, with what is taken to be known of it.
#[derive(Clone, Copy)]
pub(crate) struct Accessor<'a> {
    pub instr: &'a Instr,
    /// If a caller has said other than the memory operand does, that operand is not believed at all.
    pub memory: Memory,
}

impl<'a> From<&'a Instr> for Accessor<'a> {
    fn from(instr: &'a Instr) -> Self {
        Self { instr, memory: Memory::of(instr) }
    }
}

impl<'a> Accessor<'a> {
    fn believed_access(self) -> Option<&'a Access> {
        self.instr.plain_access().filter(|_| self.memory == Memory::of(self.instr))
    }
}

/// Whether two accesses are known never to touch the same bytes, and neither is volatile or atomic.
pub(crate) fn are_apart<'a>(
    subtarget: &Subtarget,
    first: impl Into<Accessor<'a>>,
    second: impl Into<Accessor<'a>>,
) -> bool {
    let first = first.into();
    let second = second.into();
    if first.memory.is_apart_from(second.memory) {
        return true;
    }
    let Some((a, b)) = first.believed_access().zip(second.believed_access()) else { return false };
    a.classes.apart & b.classes.own != 0
        || b.classes.apart & a.classes.own != 0
        || !subtarget.target.spaces_overlap(a.address_space, b.address_space)
}
