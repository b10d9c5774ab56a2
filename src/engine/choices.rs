//! The extraction problem: a DAG of values, each with candidates.

use std::ops::Range;

use super::egraph::{Derivation, Id, SiteId};
use crate::cost::Cost;
use crate::machine::{Opcode, Shape};
use crate::mir::{BlockId, InstrFlags, VReg};
use crate::support::index::{Idx, IndexVec, index_type};

index_type! {
    /// Values are numbered in the order of their sites, each after those that it can read.
    pub(crate) struct ValueId
}

index_type! {
    pub(crate) struct CandidateId
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum ValueKind {
    /// The site's own instruction, with its result if only one is read.
    Site,
    /// One of several results of the site's instruction.
    Result,
    /// A new value, computed just before the site's instruction.
    Helper,
    /// A new flag, computed just before the one instruction that reads it.
    Flag,
}

#[derive(Clone, Debug)]
pub(crate) struct Value {
    pub kind: ValueKind,
    pub site: SiteId,
    /// The block at whose end it is computed instead, before the site's loop.
    pub hoisted_to: Option<BlockId>,
    pub shape: Shape,
    /// The last site that reads it in the input, or else its own.
    pub(super) last_use: SiteId,
    /// The register that holds it in the input.
    pub vreg: Option<VReg>,
    /// Its class, unless it is only an instruction.
    pub class: Option<Id>,
    /// The first is the input's own, except for a new value.
    pub(super) candidates: Range<u32>,
}

/// A source of a new instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum NewOperand {
    Value(ValueId),
    Imm(i64),
    /// By its index among the graph's operands.
    Other(u32),
    Lanes,
    /// The register of the flag, whose value is the candidate's last input.
    Flag,
    /// A register whose contents do not matter.
    Undefined,
    /// What the site's instruction has there.
    Kept,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Form {
    /// The site's instruction as it is in the input.
    Original,
    /// The site's instruction, with these sources.
    Patched(Range<u32>),
    /// The result that its one input, the site's instruction, defines.
    Result,
    /// The second result of the new instruction whose first is its one input.
    Sibling,
    /// Its one input, under another name.
    Same,
    /// A subregister of its one input, from this offset.
    Part(u16),
    /// A `COPY` of its one input.
    Copy,
    /// A `REG_SEQUENCE` of its inputs.
    Sequence,
    /// An `INSERT_SUBREG` at this offset.
    Insert(u16),
    /// A new instruction, of which this value is one result.
    Instr { opcode: Opcode, result: u8, flags: InstrFlags, operands: Range<u32> },
}

#[derive(Clone, Debug)]
pub(crate) struct Candidate {
    pub form: Form,
    /// Its own cost by the tariff, without that of its inputs. A cost model starts from this.
    pub(super) cost: Cost,
    pub reason: Derivation,
    pub(super) inputs: Range<u32>,
}

pub(crate) struct Choices {
    pub values: IndexVec<ValueId, Value>,
    pub candidates: IndexVec<CandidateId, Candidate>,
    /// The values that are needed whatever is chosen.
    pub roots: Vec<ValueId>,
    /// The value that each register of the input holds.
    pub registers: IndexVec<VReg, Option<ValueId>>,
    /// The cost of the input, dead code included.
    pub input_cost: Cost,
    pub(super) inputs: Vec<ValueId>,
    pub(super) operands: Vec<NewOperand>,
}

impl Choices {
    /// With the room that a function of so many registers and sites mostly needs.
    pub(super) fn new(registers: usize, sites: usize) -> Self {
        Self {
            values: IndexVec::with_capacity(sites * 3 / 2),
            candidates: IndexVec::with_capacity(sites * 3),
            roots: Vec::new(),
            registers: IndexVec::filled(None, registers),
            input_cost: 0,
            inputs: Vec::with_capacity(sites * 5),
            operands: Vec::with_capacity(sites * 5),
        }
    }

    pub fn candidates_of(
        &self,
        value: ValueId,
    ) -> impl ExactSizeIterator<Item = CandidateId> + Clone + use<> {
        self.values[value].candidates.clone().map(|index| CandidateId::new(index as usize))
    }

    /// The values that a candidate reads, once for each operand.
    pub fn inputs(&self, candidate: CandidateId) -> &[ValueId] {
        let range = &self.candidates[candidate].inputs;
        &self.inputs[range.start as usize..range.end as usize]
    }

    /// The inputs of all of a value's candidates, which are stored side by side.
    pub(super) fn all_inputs(&self, value: ValueId) -> &[ValueId] {
        let Range { start, end } = self.values[value].candidates;
        let inputs = |index: u32| &self.candidates[CandidateId::new(index as usize)].inputs;
        &self.inputs[inputs(start).start as usize..inputs(end - 1).end as usize]
    }

    pub fn operands(&self, range: &Range<u32>) -> &[NewOperand] {
        &self.operands[range.start as usize..range.end as usize]
    }
}
