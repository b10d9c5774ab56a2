//! The state of the walk over the sites. The other files add its methods.

use rustc_hash::FxHashMap;
use smallvec::{SmallVec, smallvec};

use super::merged::Merged;
use super::ways::Ways;
use crate::cost::Tariff;
use crate::engine::choices::{Choices, Form, ValueId};
use crate::engine::egraph::{Clobbers, Derivation, Id, Node, Site, SiteId};
use crate::engine::lower::Lowered;
use crate::machine::Bank;
use crate::mir::VReg;
use crate::support::index::IndexVec;

pub(super) type InputList = SmallVec<[ValueId; 4]>;

/// A candidate before it is stored.
pub(super) struct Draft {
    pub form: Form,
    pub weight: f32,
    pub reason: Derivation,
    pub inputs: InputList,
}

impl Draft {
    pub fn same(value: ValueId, reason: Derivation) -> Self {
        Self { form: Form::Same, weight: 0.0, reason, inputs: smallvec![value] }
    }
}

/// Where in a site a candidate would run, which decides what it may do to the flag.
#[derive(Clone, Copy)]
pub(super) struct Slot {
    pub may_write: Clobbers,
    /// Whether this is the site's own instruction, which can read the flag as the input left it.
    pub is_main: bool,
}

/// What the builder remembers of a value.
pub(super) struct Notes {
    /// The value that this one hides, in the scope of its source and bank.
    pub hides: Option<ValueId>,
    /// The first value in dominator order that is known to equal this one.
    pub leader: ValueId,
    /// Whether it computes before a branch what the input computes only after it.
    pub is_speculative: bool,
}

pub(super) struct Unfolder<'b, 'a> {
    pub lowered: &'b Lowered<'a>,
    pub choices: Choices,
    pub tariff: &'b Tariff<'a>,
    pub at: SiteId,
    pub site: &'b Site,
    /// The site's own node.
    pub node: Option<&'b Node>,
    /// The value that holds the flag at this site in the input.
    pub flag: Option<ValueId>,
    pub notes: IndexVec<ValueId, Notes>,
    /// The newest value for each source class and bank.
    pub scope: FxHashMap<(Id, Bank), ValueId>,
    /// What is being built at this site, or could not be.
    pub unavailable: Vec<(Id, Bank)>,
    /// Empty lists that have room already.
    pub spare_drafts: Vec<Vec<Draft>>,
    pub spare_ways: Vec<Vec<Ways>>,
    pub depth: usize,
    /// What the site's instruction reads in the input.
    pub own_inputs: Vec<ValueId>,
    pub last_uses: IndexVec<VReg, SiteId>,
    pub feeds_phi: IndexVec<VReg, bool>,
    /// The registers that an instruction of their own must write.
    pub is_extended: rustc_hash::FxHashSet<VReg>,
    /// The helpers whose instruction has a second result, with its node.
    pub first_results: Vec<(ValueId, &'b Node)>,
    pub merged: Merged,
    pub optional_stores: super::accesses::OptionalStores,
    /// For each class that a move between lanes gives, the node of that move.
    pub lane_moves: FxHashMap<Id, &'b Node>,
}
