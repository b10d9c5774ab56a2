//! One instance of a rule, compiled for one subtarget.

use super::RuleId;
use super::program::Program;
use crate::lang::semantics::{TermId, Terms};
use crate::machine::Opcode;
use crate::mir::InstrFlags;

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
}

/// A side of a rule, or a part of one.
#[derive(Clone, Debug)]
pub(crate) enum Tree {
    /// By its slot in [`Rule::variables`].
    Variable(usize),
    /// A constant. In a result it may be computed from the variables.
    Value(TermId),
    /// The mask of active lanes.
    Lanes,
    Node(TreeNode),
}

#[derive(Clone, Debug)]
pub(crate) struct TreeNode {
    pub head: Head,
    /// Zero for an effect without a result, and for a copy of any width.
    pub bits: u16,
    pub children: Vec<Tree>,
    /// The flags that a matching instruction must have.
    pub flags: InstrFlags,
    /// The variable that `as` binds to this node's value.
    pub bound: Option<usize>,
}

#[derive(Clone, Debug)]
pub(crate) struct Variable {
    pub name: String,
    /// Zero for any width.
    pub bits: u16,
}

/// What a variable is bound to, as opposed to its value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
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
}

impl Kind {
    pub const NAMES: [(&'static str, Self); 7] = [
        ("is-constant", Self::Constant),
        ("is-literal", Self::Literal),
        ("is-uniform", Self::Uniform),
        ("is-symbol", Self::Symbol),
        ("is-frame-index", Self::FrameIndex),
        ("is-single-use", Self::SingleUse),
        ("is-original", Self::Original),
    ];
}

#[derive(Clone, Debug)]
pub(crate) enum Guard {
    Is {
        kind: Kind,
        variable: usize,
        negated: bool,
    },
    /// Passes only if what is known of the variables makes this term 1.
    Holds(TermId),
}

pub(crate) struct Rule {
    pub id: RuleId,
    /// Its position in the library's instances.
    pub instance: usize,
    pub pattern: Tree,
    pub guards: Vec<Guard>,
    pub result: Tree,
    pub variables: Vec<Variable>,
    /// Guards and values. `Input::Operand` is a variable's slot.
    pub terms: Terms,
    pub program: Program,
}

impl Tree {
    /// This tree and all below it, parents first.
    pub fn walk(&self) -> Vec<&Self> {
        let mut all = vec![self];
        let mut next = 0;
        while let Some(&tree) = all.get(next) {
            if let Self::Node(node) = tree {
                all.extend(&node.children);
            }
            next += 1;
        }
        all
    }

    pub fn as_node(&self) -> Option<&TreeNode> {
        match self {
            Self::Node(node) => Some(node),
            _ => None,
        }
    }
}
