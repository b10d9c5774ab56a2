//! The part of a target that is code.

use std::ops::Range;

use super::addressing::WideLoads;
use super::capabilities::{Exchanges, Lanes, LaterPasses, Pseudos, Scheduling};
use super::loops::LoopControl;
use super::{Bank, OpcodeInfo, OperandInfo, Shape};
use crate::mir::{Access, MachineFunction, Name, SymbolicKind};
use crate::support::bits::{Bits, mask};

/// How the engine follows a physical register.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Role {
    /// The mask of active lanes.
    Lanes,
    /// The floating-point mode.
    Mode,
    /// A condition flag, which is a value from its definition to its uses in the same block.
    Flag,
    /// A register that a new instruction may overwrite where it is dead.
    Scratch,
    /// A register that keeps its value, so that writing the same again is redundant.
    Sticky,
}

pub(crate) const OBSERVES_HIDDEN_STATE: &str = "observes-hidden-state";

/// An explicit operand, as far as legality and cost depend on it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Arg {
    /// Equal numbers mean the same register.
    Reg(Bank, u64),
    Imm(i64),
    /// Equal numbers mean the same symbol.
    Symbol(SymbolicKind, u64),
    /// A result, or an operand that no limit concerns.
    Other,
}

/// A constant as an operand.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Immediate {
    pub value: i64,
    /// Whether it takes no room and meets no limit.
    pub is_free: bool,
}

/// What an instruction takes up. The weights in `rules/` turn this into one number.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Size {
    pub instructions: f32,
    pub bytes: f32,
    /// `None` where the target has no model of issue, and each instruction counts the same.
    pub slots: Option<Slots>,
}

impl Size {
    pub const fn new(instructions: f32, bytes: f32) -> Self {
        Self { instructions, bytes, slots: None }
    }
}

/// Issue slots, by unit.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Slots {
    pub vector: f32,
    /// Scalar work, accesses, branches and wait states.
    pub other: f32,
    /// How many of the vector unit's slots could be shared with another instruction.
    pub pairable: f32,
}

/// Some 32-bit words of one file of physical registers.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct RegisterWords {
    pub file: &'static str,
    pub words: Range<u16>,
}

/// The choices in which targets differ, where either would be correct. By default, none is made.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Policy {
    /// A function is only changed where a rule gains, and keeps its order. LLVM's passes have done the
    /// rest, and any change may upset its register allocation.
    pub changes_only_by_rules: bool,
    /// A value that several branches compute may be computed once, above them.
    pub hoists_above_branches: bool,
    /// A new value that does not change in a loop is computed before it, since no later pass would
    /// move it there. This needs [`Scheduling`].
    pub hoists_out_of_loops: bool,
    /// The rules have inverses, which lead back to an instruction with fewer of its flags. Such a
    /// copy is no candidate.
    pub drops_weaker_copies: bool,
    /// A value that could not be built for want of another is tried again once that one exists.
    /// This takes time, which is worth it where the price of giving up is a stall.
    pub retries_failed_values: bool,
    /// Flags such as `nsw` end up in the final code, and so are worth more than known bits.
    pub keeps_poison_flags: bool,
    /// A copy of a part of a register counts as that part, since LLVM joins the two.
    pub trusts_coalescing: bool,
    /// A part of a register is copied before an instruction reads it, since LLVM's later passes may overlook the index.
    pub reads_whole_registers: bool,
    /// Under `optsize` and `minsize`, bytes come before time.
    pub minimizes_bytes_on_request: bool,
}

/// Legality, sizes, and the meaning of special registers. All else is a capability that a target
/// may lack, or part of its [`Policy`].
pub(crate) trait Target: Send + Sync {
    fn policy(&self) -> Policy;

    /// Completes a row of the tables: defaults, widths and the target's own notes.
    fn describe(&self, info: &mut OpcodeInfo);

    /// Each physical register that the engine follows. The first of each role is its usual name.
    fn roles(&self) -> &[(Name, Role)];

    /// The register that a new instruction names, where its description says `register`.
    fn implicit_register(&self, register: Name) -> Name {
        register
    }

    /// What is known of the mode register on entry to the function.
    fn entry_mode(&self, function: &MachineFunction) -> Bits;

    /// The greatest value that a per-lane physical register can have as the function starts.
    fn entry_bound(&self, _function: &MachineFunction, _register: Name) -> Option<u32> {
        None
    }

    /// The parameter whose low bits arrive in a physical register, if the target can tell.
    fn argument_in(
        &self,
        _function: &MachineFunction,
        _register: Name,
    ) -> Option<crate::mir::Argument> {
        None
    }

    /// What a physical register always reads as, if it is such a one.
    fn constant_register(&self, _register: Name) -> Option<u64> {
        None
    }

    /// Whether the function may read state that some opcodes set on the side, and that few functions look at. Its subtarget
    /// then has the feature [`OBSERVES_HIDDEN_STATE`].
    fn observes_hidden_state(&self, _function: &MachineFunction) -> bool {
        false
    }

    /// Whether the opcode only gives the whole address of its first source, a symbol.
    fn gives_address(&self, _info: &OpcodeInfo) -> bool {
        false
    }

    /// The width of the register with [`Role::Flag`], as the semantics see it.
    fn flag_bits(&self) -> u16 {
        1
    }

    /// The banks that a register can be in, cheapest first.
    fn banks(&self) -> &[Bank];

    /// Whether neighbouring addresses of such an access are neighbouring bytes, so that it may be widened or merged.
    fn is_contiguous(&self, _info: &OpcodeInfo, _access: &Access) -> bool {
        true
    }

    /// Whether a register of this bank has one value for all lanes.
    fn is_uniform(&self, _bank: Bank) -> bool {
        true
    }

    /// The name of the class for a new register.
    fn class_for(&self, shape: Shape) -> Option<String>;

    /// Where a physical register is. Two that may overlap must share a word, so by default all do.
    fn locate(&self, _register: Name) -> RegisterWords {
        RegisterWords { file: "", words: 0..1 }
    }

    /// Whether a statement of inline assembly is known to touch nothing but its operands.
    fn only_computes(&self, _statement: &str) -> bool {
        false
    }

    /// The opcode that a statement of inline assembly is, if it has one result and then only registers as sources.
    fn opcode_of_assembly(&self, _statement: &str) -> Option<&'static str> {
        None
    }

    /// Whether accesses in two address spaces can touch the same bytes.
    fn spaces_overlap(&self, _first: u32, _second: u32) -> bool {
        true
    }

    /// The name of the smallest class that has this physical register, if the target can tell.
    fn class_of(&self, _register: Name) -> Option<String> {
        None
    }

    /// How `operand` encodes a constant whose width is that of its register, if it can.
    fn immediate(&self, operand: &OperandInfo, value: u128) -> Option<Immediate>;

    /// The bits that an immediate in `operand` stands for.
    fn immediate_bits(&self, operand: &OperandInfo, value: i64) -> u128 {
        value as u128 & mask(operand.bits)
    }

    /// Whether most operands of this width take the constant at no cost.
    fn is_free_constant(&self, _value: u128, _bits: u16) -> bool {
        false
    }

    /// Whether the operands fit the instruction together. Each register and constant among them
    /// is known to suit its position. A symbol is not, and fits only where the target says so.
    fn is_legal(&self, _info: &OpcodeInfo, args: &[Arg]) -> bool {
        !args.iter().any(|arg| matches!(arg, Arg::Symbol(..)))
    }

    fn size(&self, info: &OpcodeInfo, args: &[Arg]) -> Size;

    /// The opcodes that put a constant or a symbol, their one source, in a register of this shape.
    fn movers(&self, shape: Shape) -> &[&'static str];

    /// What a `COPY` comes to once registers are allocated, or `None` if there can be none.
    fn copy_size(&self, from: Bank, to: Shape) -> Option<Size>;

    /// Whether reading a register stalls if it was last written through a part of this width.
    fn stalls_on_part(&self, _whole: Shape, _part_bits: u16) -> bool {
        false
    }

    /// Tells the user what the text form loses of this function.
    fn lost_in_text(&self, _function: &MachineFunction) -> Vec<String> {
        Vec::new()
    }

    fn lanes(&self) -> Option<&dyn Lanes> {
        None
    }

    fn exchanges(&self) -> Option<&dyn Exchanges> {
        None
    }

    fn later_passes(&self) -> Option<&dyn LaterPasses> {
        None
    }

    fn scheduling(&self) -> Option<&dyn Scheduling> {
        None
    }

    fn loop_control(&self) -> Option<&dyn LoopControl> {
        None
    }

    fn wide_loads(&self) -> Option<&dyn WideLoads> {
        None
    }

    fn pseudos(&self) -> Option<&dyn Pseudos> {
        None
    }
}
