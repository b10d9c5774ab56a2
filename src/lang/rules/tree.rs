//! The parts of a compiled rule: its two sides, and its guards.

use std::sync::Arc;

use smallvec::{SmallVec, smallvec};

use crate::cost::custom::GuardHook;
use crate::lang::semantics::TermId;
use crate::machine::Opcode;
use crate::mir::InstrFlags;
use crate::support::index::Idx;

/// The operation of a node, in a rule or in the e-graph.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Head {
    /// One result of an instruction: an explicit definition, or after those the flag. The children
    /// are its explicit sources, and then the flag if it reads that.
    Instr { opcode: Opcode, result: u8 },
    /// A copy from another bank.
    Copy,
    /// Registers joined into one, lowest first.
    Sequence,
    /// The bits of a register from this offset.
    Part(u16),
    /// The first child, with the second put in at this offset.
    Insert(u16),
    /// The second child, of which only the bits in the first are read. Only the root of a rule.
    Demanded,
    /// Two stores, one after the other. Only the root of a pattern.
    After,
    /// The address of constant memory that starts with these four words.
    Table,
}

/// One bit that stands for the head, so that a class can list its heads in a word.
pub(crate) fn head_bit(head: Head) -> u64 {
    1 << match head {
        Head::Instr { opcode, .. } => 4 + (opcode.get() as u32).wrapping_mul(0x9e37_79b9) % 60,
        Head::Copy => 0,
        Head::Sequence => 1,
        Head::Part(_) => 2,
        Head::Insert(_) | Head::Demanded | Head::After | Head::Table => 3,
    }
}

/// Another way to write an instruction: child `i` of that one is child `order[i]` of this one.
/// Every order is its own inverse, or is listed together with it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Symmetry {
    pub opcode: Opcode,
    pub order: Vec<usize>,
}

/// A side of a rule, or a part of one.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Tree {
    /// By its slot in the rule's variables.
    Variable(usize),
    /// A constant. In a result it may be computed from the variables.
    Value(TermId),
    /// The mask of active lanes.
    Lanes,
    Node(TreeNode),
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct TreeNode {
    pub head: Head,
    /// Zero for an effect without a result, and for a copy of any width.
    pub bits: u16,
    pub children: Vec<Tree>,
    /// The flags that a matching instruction must have.
    pub flags: InstrFlags,
    /// For an access, the number of bytes that its address must be known to be a multiple of.
    pub alignment: u16,
    /// The variable that `as` binds to this node's value.
    pub bound: Option<usize>,
}

impl TreeNode {
    pub fn new(head: Head, bits: u16, children: Vec<Tree>) -> Self {
        Self { head, bits, children, flags: InstrFlags::empty(), alignment: 1, bound: None }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Variable {
    pub name: String,
    /// Zero for any width.
    pub bits: u16,
}

/// What a variable is bound to, as opposed to its value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum VariableKind {
    /// Every bit is known.
    Constant,
    /// A constant that costs an extra word as an operand.
    Literal,
    /// The same in every lane: a constant, a symbol, or a register of a uniform bank.
    Uniform,
    /// The address of a global value or of a stack object.
    Symbol,
    FrameIndex,
    /// Read by only one instruction of the input.
    SingleUse,
    /// Read by some instruction of the input, and so not only the result of a rule.
    Original,
    /// The same in every active lane, though it may be in a per-lane register.
    WaveUniform,
    /// A wide register, of which the input leaves some word unread.
    PartlyRead,
}

impl VariableKind {
    pub const NAMES: [(&'static str, Self); 9] = [
        ("is-constant", Self::Constant),
        ("is-literal", Self::Literal),
        ("is-uniform", Self::Uniform),
        ("is-symbol", Self::Symbol),
        ("is-frame-index", Self::FrameIndex),
        ("is-single-use", Self::SingleUse),
        ("is-original", Self::Original),
        ("is-wave-uniform", Self::WaveUniform),
        ("is-partly-read", Self::PartlyRead),
    ];
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Guard {
    Is {
        kind: VariableKind,
        variable: usize,
        negated: bool,
    },
    /// Passes only if what is known of the variables makes this term 1.
    Holds(TermId),
    /// One of the caller's, in Rust.
    Own {
        name: String,
        test: GuardHook,
        variables: Vec<usize>,
        negated: bool,
        /// What the rule file says is true wherever it passes.
        promise: Option<TermId>,
    },
}

impl PartialEq for GuardHook {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl Guard {
    /// The term that is 1 wherever it passes.
    pub fn premise(&self) -> Option<TermId> {
        match *self {
            Self::Is { .. } => None,
            Self::Holds(term) => Some(term),
            Self::Own { promise, .. } => promise,
        }
    }
}

impl Tree {
    /// This tree and all below it, parents first.
    pub fn walk(&self) -> SmallVec<[&Self; 32]> {
        let mut all: SmallVec<[_; 32]> = smallvec![self];
        let mut next = 0;
        while let Some(&tree) = all.get(next) {
            if let Self::Node(node) = tree {
                all.extend(&node.children);
            }
            next += 1;
        }
        all
    }

    /// All that any of its nodes asks for.
    pub fn flags(&self) -> InstrFlags {
        self.walk().into_iter().filter_map(Self::as_node).map(|node| node.flags).collect()
    }

    /// That of the root, if it is an instruction.
    pub fn opcode(&self) -> Option<Opcode> {
        match self.as_node()?.head {
            Head::Instr { opcode, .. } => Some(opcode),
            _ => None,
        }
    }

    /// Whether its root has this head.
    pub fn is(&self, head: Head) -> bool {
        self.as_node().is_some_and(|node| node.head == head)
    }

    pub fn as_node(&self) -> Option<&TreeNode> {
        match self {
            Self::Node(node) => Some(node),
            _ => None,
        }
    }
}
