//! What an interpreter is to the comparison: something that runs, and a record of the run.

use rustc_hash::FxHashSet;

use super::columns::Specializations;
use super::input::Input;
use super::memory::{Address, Byte, SparseMemory};
use crate::lang::rules::Rulebook;
use crate::mir::ir::EmbeddedIr;
use crate::mir::{BlockId, Instr, MachineFunction, Name};
use crate::support::bits::{Bits, mask};
use crate::support::index::IndexVec;

/// A function that is ready to run many times.
pub(crate) trait Runnable<'a> {
    /// How many instructions the chosen blocks have.
    fn size(&self, is_chosen: &dyn Fn(BlockId) -> bool) -> u64;

    /// The numbers of the [`Choices`](super::input::Choices) that steer it.
    fn choices(&self) -> Vec<u64> {
        Vec::new()
    }

    /// What is wrong with it whatever the input, if anything is.
    fn fault(&self) -> Option<String> {
        None
    }

    /// Runs each wave for at most `limit` instructions.
    fn run(&self, input: &Input, limit: u64) -> Run<'a> {
        self.run_spoiling(input, limit, None)
    }

    /// The same, but whatever `spoiled` computes comes out wrong.
    fn run_spoiling(&self, input: &Input, limit: u64, spoiled: Option<&Instr>) -> Run<'a>;

    /// Whether [`run`](Self::run) saves time by taking every bit as defined. Open bits only ever
    /// excuse a difference, so two runs that agree without them need no more.
    fn ignores_open_bits(&self) -> bool {
        false
    }

    /// The same run, with the bits that could have been otherwise marked so.
    fn run_exactly(&self, input: &Input, limit: u64) -> Run<'a> {
        self.run(input, limit)
    }

    /// What the function starts with, for a person to read.
    fn describe_start(&self, input: &Input) -> String;
}

/// A function, with what lies around it.
#[derive(Clone, Copy)]
pub(crate) struct Setting<'a> {
    pub book: &'a Rulebook,
    pub function: &'a MachineFunction,
    /// Both functions of the comparison, which must start in one state.
    pub sides: [&'a MachineFunction; 2],
    pub callees: &'a [MachineFunction],
    pub ir: &'a EmbeddedIr<'a>,
    pub specializations: &'a Specializations,
}

/// Something that the world outside the function can see, after the stores that came before it.
pub(crate) struct Event<'a> {
    pub stores: Vec<(Address<'a>, Byte<'a>)>,
    /// `None` where control runs off the end of the function.
    pub instr: Option<&'a Instr>,
    pub lanes: u64,
    pub words: Vec<Word>,
}

/// At most 128 bits of what an event reads.
#[derive(Clone, Copy)]
pub(crate) struct Word {
    /// `None` for the mode register.
    pub operand: Option<usize>,
    pub lane: u8,
    pub bits: u16,
    pub value: Bits,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Ending {
    Returned,
    OutOfSteps,
}

pub(crate) struct Run<'a> {
    pub events: Vec<Event<'a>>,
    /// How many events came before control, or the address of a store, first depended on bits that
    /// are left open. What follows is only one of the things that may happen.
    pub defined_events: Option<usize>,
    pub ending: Ending,
    pub executed: u64,
    /// How many of those had semantics that say what they compute.
    pub modelled: u64,
    /// The opcodes of the others.
    pub unmodelled: FxHashSet<Name>,
    /// How many were more than PHIs, waits, and copies and joins within one kind of register.
    pub issued: u64,
    /// The issue slots that those took, in final code.
    pub slots: u64,
    /// The modelled time of each wave in final code, with its waits, added up.
    pub cycles: u64,
    pub memory: SparseMemory<'a>,
    pub entered: IndexVec<BlockId, bool>,
    /// For each instruction, by its number, a bit for each [`kind_of_value`] that it has given.
    pub results: Vec<u8>,
}

/// One of eight bits. A search for inputs tries to make each instruction give each kind, which
/// takes each comparison both ways, and negative and large numbers through the arithmetic.
pub(crate) fn kind_of_value(value: u128, bits: u16) -> u8 {
    let bits = bits.clamp(2, 64);
    let top = (value >> (bits - 2)) & 3;
    1 << match (top, value & mask(bits)) {
        (_, 0) => 0,
        (0, 1) => 1,
        (0, 2..0x1_0000) => 2,
        (0, 0x1_0000..0x1_0000_0000) => 3,
        _ => 4 + top,
    }
}

impl Run<'_> {
    pub fn new(input: &Input, blocks: usize) -> Self {
        Self {
            events: Vec::new(),
            defined_events: None,
            ending: Ending::OutOfSteps,
            executed: 0,
            modelled: 0,
            unmodelled: FxHashSet::default(),
            issued: 0,
            slots: 0,
            cycles: 0,
            memory: SparseMemory::new(input),
            entered: IndexVec::filled(false, blocks),
            results: Vec::new(),
        }
    }

    /// Notes the kinds of value that the instruction of this number has given.
    pub fn note(&mut self, number: usize, kinds: u8) {
        if self.results.len() <= number {
            self.results.resize(number + 1, 0);
        }
        self.results[number] |= kinds;
    }

    /// How many bytes and words the outside has seen.
    pub fn seen(&self) -> usize {
        self.events.iter().map(|event| event.stores.len() + event.words.len()).sum()
    }

    /// Counts an instruction, which had semantics that say what it computes or did not.
    pub fn count(&mut self, instr: &Instr, is_modelled: bool) {
        self.executed += 1;
        self.modelled += u64::from(is_modelled);
        if !is_modelled {
            self.unmodelled.insert(instr.opcode);
        }
    }

    /// Notes that the run has taken one of several ways that the function allows.
    pub fn guess(&mut self) {
        self.defined_events.get_or_insert(self.events.len());
    }
}
