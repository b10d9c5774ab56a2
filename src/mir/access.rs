//! Memory operands: what is known of each access that an instruction makes.
//!
//! MIR text and the plugin both fill in the same [`Access`], so no pass knows where a function came from.

use std::sync::Arc;

use super::Instr;
use super::text::memory::respell;

bitflags::bitflags! {
    /// What kind of access it is. Each flag but `ATOMIC` is the MIR keyword of the same name.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    pub struct AccessFlags: u16 {
        /// It reads.
        const LOAD = 1 << 0;
        /// It writes.
        const STORE = 1 << 1;
        /// It must happen as written.
        const VOLATILE = 1 << 2;
        /// Its bytes are not worth caching.
        const NON_TEMPORAL = 1 << 3;
        /// It is safe even where the function would not have come to it.
        const DEREFERENCEABLE = 1 << 4;
        /// Its bytes do not change while the function runs.
        const INVARIANT = 1 << 5;
        /// It has an atomic ordering, of any strength.
        const ATOMIC = 1 << 6;
    }
}

/// The one allocation that an access stays within, in every iteration of its loop. Within a
/// function, equal numbers mean the same allocation.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Object {
    /// What a `noalias` argument points to, or a variable on the stack.
    Private(u32),
    /// A global variable.
    Global(u32),
    /// What any other argument points to.
    Argument(u32),
    /// The function's constants, which nothing writes.
    ConstantPool,
}

/// Type-based and scoped alias facts. A function's accesses fall into up to 64 numbered classes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct AliasClasses {
    /// A bit for the class of this access, or none if it has no class.
    pub own: u64,
    /// A bit for each class whose accesses never touch the bytes of this one.
    pub apart: u64,
}

/// One memory operand. Start from `Access::default()`, which promises nothing.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Access {
    /// What kind of access it is.
    pub flags: AccessFlags,
    /// LLVM's number for the memory that it is in.
    pub address_space: u32,
    /// How many bytes it touches, if that is known.
    pub bytes: Option<u32>,
    /// Its address is a multiple of 2 to this power.
    pub alignment_log2: u8,
    /// Whether it still names a pointer of the function's IR, with any metadata. That describes one
    /// trip of a loop, so code that mixes trips must not keep it.
    pub names_pointer: bool,
    /// What it stays within, if that is known.
    pub object: Option<Object>,
    /// What it is known not to meet.
    pub classes: AliasClasses,
    /// What is promised of the value that it loads.
    pub promise: super::Promise,
}

impl Access {
    /// Whether it is volatile or atomic, and so keeps its order with all other accesses.
    pub fn is_ordered(&self) -> bool {
        self.flags.intersects(AccessFlags::VOLATILE | AccessFlags::ATOMIC)
    }

    /// Whether it only reads bytes that do not change while the function runs.
    pub fn is_constant_load(&self) -> bool {
        let is_constant = self.flags.contains(AccessFlags::INVARIANT)
            || self.object == Some(Object::ConstantPool);
        is_constant && !self.flags.contains(AccessFlags::STORE) && !self.is_ordered()
    }
}

impl Instr {
    /// Its memory operands. A load or a store without any counts as volatile.
    pub fn accesses(&self) -> &[Access] {
        self.annotations.as_ref().map_or(&[], |all| &all.accesses)
    }

    /// The same instruction with these memory operands, which are not printed. This is for a caller
    /// that keeps its own representation; [`with_memory`](Self::with_memory) is for text.
    pub fn with_accesses(mut self, accesses: impl IntoIterator<Item = Access>) -> Self {
        let annotations = Arc::make_mut(self.annotations.get_or_insert_default());
        annotations.accesses = accesses.into_iter().collect();
        annotations.memory = None;
        self
    }

    /// Its one access, if that is neither volatile nor atomic.
    pub(crate) fn plain_access(&self) -> Option<&Access> {
        match self.accesses() {
            [only] if !only.is_ordered() => Some(only),
            _ => None,
        }
    }

    /// Changes each memory operand, and its text if it has any. It loses its alias metadata.
    pub(crate) fn change_accesses(&mut self, change: impl Fn(&mut Access)) {
        let Some(annotations) = &mut self.annotations else { return };
        let annotations = Arc::make_mut(annotations);
        annotations.accesses.iter_mut().for_each(change);
        annotations.memory =
            annotations.memory.take().and_then(|text| respell(&text, &annotations.accesses));
    }
}
