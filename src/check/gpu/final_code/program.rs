//! Final code with its names looked up and its encodings taken apart.

use std::cell::RefCell;
use std::sync::Arc;

use super::clock::Timing;
use super::exchange::Exchange;
use super::registers::Register;
use super::source::Fetch;
use crate::check::columns::Specialized;
use crate::lang::semantics::Definition;
use crate::machine::OpcodeInfo;
use crate::mir::{BlockId, Instr, InstrFlags, MachineFunction, Name};
use crate::support::index::IndexVec;

/// The part of a register that SDWA reads or writes.
#[derive(Clone, Copy, Debug)]
pub(super) struct SdwaPart {
    pub offset: u16,
    pub bits: u16,
    pub rest: Rest,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Rest {
    Zeros,
    Sign,
    Kept,
}

#[derive(Clone, Debug)]
pub(super) struct BoundOperand {
    pub source: Fetch,
    pub selection: Option<SdwaPart>,
}

/// The lanes in which an operation runs.
#[derive(Clone, Debug)]
pub(super) enum RunsIn {
    /// Once, for the whole wave.
    Wave,
    Active,
    /// The lane of this number, active or not.
    One(Fetch),
}

/// An operation in its most general encoding, with its operands bound.
pub(super) struct Operation<'a> {
    pub info: &'a OpcodeInfo,
    pub definition: Option<&'a Definition>,
    pub flags: InstrFlags,
    /// One for each operand of `info`.
    pub slots: Vec<BoundOperand>,
    /// The registers that `info` reads or writes implicitly.
    pub implicit: Vec<(Name, Register)>,
    pub lanes: RunsIn,
    /// The operand that comes from another lane, and from which.
    pub exchange: Option<(usize, Exchange)>,
    /// Whether the first result also goes to EXEC.
    pub sets_exec: bool,
    /// The same for all the encodings of an operation that has no definition.
    pub name_hash: u64,
    /// The definition under the last mode, without and with what the flags leave open.
    pub specialized: [RefCell<Option<InMode>>; 2],
}

type InMode = (u128, Arc<Specialized>);

pub(super) enum Action<'a> {
    Nothing,
    /// All of these read before any writes.
    Compute(Vec<Operation<'a>>),
    /// `IMPLICIT_DEF`
    Forget(Register),
    Jump,
    /// Orders the memory accesses of a wave's lanes. Other waves see those before a real barrier.
    Barrier {
        is_seen: bool,
        /// Whether the wave waits for the others here.
        waits: bool,
    },
    /// The callee, if it is one of the program's functions. Its return address goes in `link`.
    Call {
        callee: Option<usize>,
        link: Option<Register>,
    },
    /// To the address in this register.
    Return(Option<Register>),
    /// The wave stops.
    End,
    /// Only seen from outside, with its operands.
    Effect,
}

pub(super) struct Step<'a> {
    pub instr: &'a Instr,
    /// Its place among all the program's steps.
    pub number: usize,
    pub action: Action<'a>,
    pub target: Option<BlockId>,
    pub slots: u64,
    pub timing: Timing,
}

#[derive(Default)]
pub(super) struct DecodedBlock<'a> {
    pub steps: Vec<Step<'a>>,
    pub next: Option<BlockId>,
}

pub(super) struct Function<'a> {
    pub source: &'a MachineFunction,
    pub blocks: IndexVec<BlockId, DecodedBlock<'a>>,
}
