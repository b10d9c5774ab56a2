//! What only some targets can do. [`addressing`](super::addressing) and [`loops`](super::loops) have files of their own.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::{Arg, Bank, Chip, Hazard, Model, Occupancy, OpcodeInfo, Shape, Subtarget};
use crate::mir::{Instr, MachineFunction, Name, VReg};

/// What an instruction does to the active lanes, and so to the values computed in them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum LaneEffect {
    /// Switches lanes off, and defines the mask that restores them.
    Split,
    /// Switches to the lanes that wait in this mask, and defines the mask that restores both sets.
    Switch(VReg),
    /// Switches lanes off for good.
    Discard,
    /// Ends a trip of a loop that lanes leave at different times, and saves them in this mask.
    Repeat(VReg),
    /// Switches the lanes in this mask back on.
    Rejoin(VReg),
    /// Makes all that its operands depend on run in other lanes too.
    WidenInputs,
    /// May switch any lane on.
    Unknown,
}

/// Where the registers of one class can be in their file.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Placement {
    /// They start at multiples of this.
    pub alignment: u32,
    /// They have no word from this number on.
    pub ceiling: u32,
}

/// Each instruction runs in many lanes, of which a mask makes some active.
pub(crate) trait Lanes {
    fn count(&self) -> u16;

    /// `writes_lanes` says whether the instruction has the lane mask among its definitions.
    fn effect(&self, instr: &Instr, writes_lanes: bool) -> Option<LaneEffect>;

    /// The banks that share each file of registers, the per-lane one first.
    fn register_files(&self) -> &[Bank];

    /// How many words after a register of this shape are lost to its alignment.
    fn padding(&self, shape: Shape) -> u16;

    /// For a class of the per-lane file.
    fn placement(&self, class: Name) -> Placement;

    /// Whether the hardware starts the function, so that it has no caller's registers to save.
    fn is_entry(&self, function: &MachineFunction) -> bool;

    /// How many 32-bit registers of a file a function that needs `needed` may have without fewer
    /// waves running at once, and without spilling.
    fn register_budget(&self, function: &MachineFunction, file: Bank, needed: u32) -> u32;

    /// The bank of ordinary per-lane arithmetic.
    fn main_bank(&self) -> Bank;

    /// The choices of a kernel with so many accumulators, the most waves first.
    fn occupancies(&self, function: &MachineFunction, accumulators: u32) -> Vec<Occupancy>;

    fn chip(&self) -> &Chip;

    /// An instruction that makes no code, and across which LLVM's schedulers move nothing.
    fn scheduling_boundary(&self) -> Instr;

    /// The opcode whose sources are a word for the lanes outside a mask, one for those in it, and the mask.
    fn select_opcode(&self) -> Name;

    /// The opcode that only jumps to a block.
    fn jump_opcode(&self) -> Name;
}

/// An opcode with its explicit operands.
#[derive(Clone, Copy)]
pub(crate) struct Operation<'a> {
    pub info: &'a OpcodeInfo,
    pub args: &'a [Arg],
}

/// Where a [`Fused`] instruction gets one of its sources.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum FusedSource {
    /// The reader's source at this position.
    Reader(usize),
    /// The move's source at this position.
    Move(usize),
    Field(i64),
    /// A register whose contents do not matter.
    Undefined,
    /// What the reader gives for the move's kept source, in place of the move.
    Unmoved,
}

/// One instruction that does the work of a move between lanes and of its reader.
pub(crate) struct Fused<'s> {
    pub info: &'s OpcodeInfo,
    pub sources: SmallVec<[FusedSource; 16]>,
}

/// Instructions have forms that take their first register source from another lane.
pub(crate) trait Exchanges {
    /// Whether the opcode is a move between lanes that such a form could replace.
    fn is_move(&self, info: &OpcodeInfo) -> bool;

    /// The position among a move's sources of the one that a lane keeps if it takes nothing.
    fn kept_source(&self) -> usize;

    /// Whether any lane of this move may keep that source.
    fn may_keep(&self, mover: Operation) -> bool;

    /// Whether the opcode is such a form.
    fn is_fused(&self, info: &OpcodeInfo) -> bool;

    /// The forms that give the reader's results, in the same order, where its first register source
    /// is the result of the move, and the same lanes are active for both.
    fn fuse<'s>(
        &self,
        subtarget: &'s Subtarget,
        reader: Operation,
        mover: Operation,
    ) -> Vec<Fused<'s>>;
}

/// How an instruction becomes part of its neighbours.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Merge {
    /// It joins the instruction that computes its source.
    IntoProducer,
    /// It joins each of its readers.
    IntoReaders,
}

/// LLVM has peephole passes after ours, so some instructions cost less than they seem to.
pub(crate) trait LaterPasses {
    /// Whether the opcode has a [`merge`](Self::merge) with any operands.
    fn may_merge(&self, info: &OpcodeInfo) -> bool;

    /// How the instruction goes, if its neighbours take it.
    fn merge(&self, info: &OpcodeInfo, args: &[Arg]) -> Option<Merge>;

    /// Whether an instruction with this opcode can take in such a neighbour.
    fn takes(&self, host: &OpcodeInfo) -> bool;

    /// Whether a later pass gains more from this very instruction than any rewrite would.
    fn needs_form(&self, info: &OpcodeInfo, args: &[Arg]) -> bool;
}

/// The CPU has a machine model, so cycles can be counted and instructions put in a better order.
pub(crate) trait Scheduling {
    fn model(&self) -> &Model;

    /// The stalls between two instructions, beyond those in the model's tables.
    fn hazards(&self) -> &[Hazard];

    /// The sets that hazards know an opcode by, as a mask.
    fn hazard_sets(&self, info: &OpcodeInfo) -> u32;

    /// Whether the model is near enough to the CPU to decide that pipelining a loop pays.
    fn is_trusted(&self) -> bool {
        false
    }

    /// Whether we schedule such instructions. LLVM is left to place the others.
    fn may_move(&self, info: &OpcodeInfo) -> bool;

    /// Whether we choose among such instructions by their cycles.
    fn may_choose(&self, info: &OpcodeInfo) -> bool {
        self.may_move(info)
    }

    /// How many bits of registers can hold values of this shape, if it is of a bank.
    fn file_bits(&self, shape: Shape) -> Option<u32>;
}

/// What a target has at hand while it expands its own opcodes.
pub(crate) struct PseudoContext<'a> {
    /// For new registers.
    pub function: &'a mut MachineFunction,
    /// The physical register that each of these is a copy of.
    pub arrivals: &'a FxHashMap<VReg, Name>,
}

/// The target has opcodes that only eqmir knows, which rules use in place of a few real ones.
pub(crate) trait Pseudos {
    fn has(&self, opcode: Name) -> bool;

    /// The real instructions for one of them. The last defines its result.
    fn expand(&self, instr: &Instr, context: &mut PseudoContext) -> Option<Vec<Instr>>;
}
