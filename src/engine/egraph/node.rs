//! The nodes of the e-graph.

use egg::Id;
use smallvec::SmallVec;

use super::{Derivation, SiteId};
use crate::lang::rules::Head;
use crate::machine::Shape;
use crate::mir::{InstrFlags, VReg};
use crate::support::aside::Aside;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Op {
    Head(Head),
    Imm(u64),
    /// An operand that is only moved about, by its index among the graph's operands.
    Operand(u32),
    /// The mask of active lanes.
    Lanes,
    /// What this register holds, however it was computed.
    Register(VReg),
    /// The flag as this site left it, or as the site's block found it.
    Flag(SiteId),
}

/// The hidden inputs of a node: which lane mask and floating-point mode it runs under, and what memory holds. Equal
/// numbers mean equal contents, and 0 means that the node does not depend on it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Tokens {
    pub lanes: u32,
    pub mode: u32,
    pub memory: u32,
}

impl Tokens {
    pub fn of_lanes(lanes: u32) -> Self {
        Self { lanes, ..Self::default() }
    }

    /// The tokens of both, unless they disagree.
    pub fn join(self, other: Self) -> Option<Self> {
        let joined = self.or(other);
        if joined == other.or(self) { Some(joined) } else { None }
    }

    /// These, with the gaps filled from `other`.
    pub fn or(self, other: Self) -> Self {
        let lanes = if self.lanes == 0 { other.lanes } else { self.lanes };
        let mode = if self.mode == 0 { other.mode } else { self.mode };
        let memory = if self.memory == 0 { other.memory } else { self.memory };
        Self { lanes, mode, memory }
    }
}

/// What keeps a node from merging with others that look the same.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Owner {
    /// Nothing: the node is a pure function of its children.
    Shared,
    /// It may stand for this class, by a permission in the input, but need not equal it.
    Refines(Id),
    /// It runs at this site and nowhere else.
    Site(SiteId),
}

#[derive(Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Node {
    pub op: Op,
    pub shape: Shape,
    pub flags: InstrFlags,
    pub tokens: Tokens,
    pub owner: Owner,
    pub children: SmallVec<[Id; 8]>,
    pub reason: Aside<Derivation>,
}

/// egg clones each node three times, and `SmallVec` would copy its items one by one.
impl Clone for Node {
    fn clone(&self) -> Self {
        Self { children: SmallVec::from_slice(&self.children), ..*self }
    }
}

impl Node {
    pub fn new(op: Op, shape: Shape, children: &[Id]) -> Self {
        Self {
            op,
            shape,
            flags: InstrFlags::empty(),
            tokens: Tokens::default(),
            owner: Owner::Shared,
            children: SmallVec::from_slice(children),
            reason: Aside(Derivation::INPUT),
        }
    }

    pub fn head(&self) -> Option<Head> {
        match self.op {
            Op::Head(head) => Some(head),
            _ => None,
        }
    }

    /// Whether something other than the node's exact value may be right for its class.
    pub fn is_refinement(&self) -> bool {
        matches!(self.owner, Owner::Refines(_)) && self.op != Op::Head(Head::Table)
            || self.flags.intersects(InstrFlags::PERMISSIONS)
    }
}

impl egg::Language for Node {
    type Discriminant = Op;

    fn discriminant(&self) -> Op {
        self.op
    }

    fn matches(&self, other: &Self) -> bool {
        (self.op, self.shape, self.flags) == (other.op, other.shape, other.flags)
            && (self.tokens, self.owner) == (other.tokens, other.owner)
            && self.children.len() == other.children.len()
    }

    /// Adding a node calls this only to list it among its children's parents. Nothing but `rebuild`
    /// reads those lists, and [`Graph::refine`](super::Graph::refine) does that work without them.
    fn for_each<F: FnMut(Id)>(&self, _: F) {}

    fn children(&self) -> &[Id] {
        &self.children
    }

    fn children_mut(&mut self) -> &mut [Id] {
        &mut self.children
    }
}
