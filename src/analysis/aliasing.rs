//! Whether two accesses can touch the same bytes, judged by their memory operands alone.
//!
//! Every fact used here holds of an access on all trips of any loop around it: its address space,
//! the allocation that it stays within, its type-based or scoped class, and that its bytes never
//! change. So the answers hold between different iterations too. Whatever is not known to be apart
//! may meet, and an access without exactly one memory operand counts as volatile.

use crate::machine::{Subtarget, Traits, View};
use crate::mir::{Access, Instr, Object, name};
use crate::support::index::IndexVec;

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

/// What the waves of a kernel can hand each other through its fences and barriers.
///
/// A wave is only sure to see another's store if that came before a fence in the other wave, which
/// runs the same code. Anything from outside the workgroup needs an atomic access before a fence too.
/// So if no store that can reach a fence may touch a load's bytes, and no atomic or unknown access can
/// reach one, then a fence means nothing to that load. This does not hold in a function that is called.
pub(crate) struct Published<'a> {
    /// One for each different memory operand.
    writes: Vec<&'a Instr>,
}

impl<'a> Published<'a> {
    pub fn new(view: &View<'a>) -> Self {
        let is_unknown = |instr: &Instr| {
            view.info(instr).is_none_or(|info| info.traits.contains(Traits::CALL))
                || instr.opcode == name!("INLINEASM") && !view.is_arithmetic_assembly(instr)
        };
        let is_fence = |instr: &Instr| view.has_trait(instr, Traits::FENCE) || is_unknown(instr);
        let function = view.function;
        let mut precedes_fence = IndexVec::filled(false, function.blocks.len());
        let fenced = function.blocks().filter(|&block| function.instrs(block).iter().any(is_fence));
        let mut pending: Vec<_> = fenced.collect();
        while let Some(block) = pending.pop() {
            for &from in &view.cfg.predecessors[block] {
                if !std::mem::replace(&mut precedes_fence[from], true) {
                    pending.push(from);
                }
            }
        }
        let mut writes: Vec<&Instr> = Vec::new();
        for block in function.blocks() {
            let code = function.instrs(block).iter().rev();
            for instr in code.skip_while(|instr| !precedes_fence[block] && !is_fence(instr)) {
                let is_access = view.has_trait(instr, Traits::LOAD | Traits::STORE)
                    && !view.has_trait(instr, Traits::FENCE);
                let writes_or_orders = is_access
                    && (view.has_trait(instr, Traits::STORE) || instr.plain_access().is_none());
                if (writes_or_orders || is_unknown(instr))
                    && writes.iter().all(|known| known.accesses() != instr.accesses())
                {
                    writes.push(instr);
                }
            }
        }
        Self { writes }
    }

    /// Whether the load reads the same before a fence as after it.
    pub fn spares(&self, view: &View, load: &Instr) -> bool {
        self.writes.iter().all(|&write| are_apart(view.subtarget, load, write))
    }
}
