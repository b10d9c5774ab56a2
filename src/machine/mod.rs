//! What the engine knows about a machine. A target is the [`Target`] trait, its generated
//! [`Tables`] and a folder of rules; the engine itself names no opcode of any target.

pub(crate) mod loops;
mod model;
mod opcode;
mod registers;
mod subtarget;
mod tables;
pub(crate) mod verify;
mod view;

pub(crate) use model::{Hazard, Model, Relation, Timing};
pub(crate) use opcode::{FIELD_BITS, Opcode, OpcodeInfo, OperandInfo, Traits};
pub(crate) use registers::{Bank, ClassId, Shape};
pub(crate) use subtarget::{Features, Subtarget, SubtargetKey};
pub(crate) use tables::Tables;
pub(crate) use view::View;

use rustc_hash::FxHashMap;

use crate::bits::Bits;
use crate::mir::{Instr, MachineFunction, Name, SymbolicKind, VReg};

/// A family of CPUs.
pub(crate) struct Architecture {
    /// Also its folder under `rules/`.
    pub name: &'static str,
    /// How its triples begin.
    pub triples: &'static [&'static str],
    pub tables: std::sync::LazyLock<Tables>,
    /// Subtargets, as CPU and features, that between them meet every condition in our rules.
    /// Rules are checked, tested and proved on these.
    pub samples: &'static [(&'static str, &'static str)],
    /// The fields of the floating-point mode that a user can set.
    pub mode_fields: &'static [&'static str],
    /// Adds the features that follow from the others, and returns the target.
    pub instantiate: fn(&'static Tables, &mut Features) -> Box<dyn Target>,
}

impl Architecture {
    pub fn sample_keys(&self) -> impl Iterator<Item = SubtargetKey> {
        let triple = self.triples.first().map(|&triple| triple.into());
        self.samples.iter().map(move |&(cpu, features)| SubtargetKey {
            triple: triple.clone(),
            cpu: Some(cpu.into()),
            features: features.into(),
        })
    }
}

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
    Latch,
}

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
}

/// What a target has at hand while it expands its own opcodes.
pub(crate) struct Expansion<'a> {
    /// For new registers.
    pub function: &'a mut MachineFunction,
    /// The physical register that each of these is a copy of.
    pub arrivals: &'a FxHashMap<VReg, Name>,
}

/// The part of a target that is code: legality, sizes, and the meaning of special registers.
pub(crate) trait Target: Send + Sync {
    /// Completes a row of the tables: defaults, widths and the target's own notes.
    fn describe(&self, info: &mut OpcodeInfo);

    /// Each physical register that the engine follows. The first of each role is its usual name.
    fn roles(&self) -> &[(Name, Role)];

    /// The number of lanes that run each instruction.
    fn lanes(&self) -> u16 {
        1
    }

    /// Whether a register of this bank has one value for all lanes.
    fn is_uniform(&self, bank: Bank) -> bool;

    /// The banks that a register can be in, cheapest first.
    fn banks(&self) -> &[Bank];

    /// What is known of the mode register on entry to the function.
    fn entry_mode(&self, function: &MachineFunction) -> Bits;

    /// `writes_lanes` says whether the instruction has the lane mask among its definitions.
    fn lane_effect(&self, _instr: &Instr, _writes_lanes: bool) -> Option<LaneEffect> {
        None
    }

    /// How `operand` encodes a constant whose width is that of its register, if it can.
    fn immediate(&self, operand: &OperandInfo, value: u128) -> Option<Immediate>;

    /// Whether most operands of this width take the constant at no cost.
    fn is_free_constant(&self, _value: u128, _bits: u16) -> bool {
        false
    }

    /// The bits that an immediate in `operand` stands for.
    fn immediate_bits(&self, operand: &OperandInfo, value: i64) -> u128 {
        value as u128 & crate::bits::mask(operand.bits)
    }

    /// Whether the operands, each of which suits its position, also fit together.
    fn is_legal(&self, info: &OpcodeInfo, args: &[Arg]) -> bool;

    fn size(&self, info: &OpcodeInfo, args: &[Arg]) -> Size;

    /// The opcodes that put a constant or a symbol, their one source, in a register of this shape.
    fn movers(&self, shape: Shape) -> &[&'static str];

    /// What a `COPY` comes to once registers are allocated, or `None` if there can be none.
    fn copy_size(&self, from: Bank, to: Shape) -> Option<Size>;

    /// The name of the class for a new register.
    fn class_for(&self, shape: Shape) -> Option<String>;

    /// How many 32-bit per-lane registers a function that needs `needed` may have without fewer
    /// waves running at once. `None` if the target does not make that trade.
    fn register_budget(&self, _function: &MachineFunction, _needed: u32) -> Option<u32> {
        None
    }

    /// Whether a PHI of copies out of `from` is better made in that bank, and copied afterwards.
    fn keeps_phis_in(&self, _from: Bank) -> bool {
        false
    }

    /// Whether flags such as `nsw` end up in the final code, and so are worth more than known bits.
    fn emits_promises(&self) -> bool {
        false
    }

    /// The opcode whose sources are a word for the lanes outside a mask, one for those in it, and the mask.
    fn selector(&self) -> Option<Name> {
        None
    }

    /// The opcode that only jumps to a block. A target with a [`selector`](Self::selector) needs one.
    fn jump(&self) -> Option<Name> {
        None
    }

    /// The register that a new instruction names, where its description says `register`.
    fn implicit_register(&self, register: Name) -> Name {
        register
    }

    /// Whether reading a register stalls if it was last written through a part of this width.
    fn stalls_on_part(&self, _whole: Shape, _part_bits: u16) -> bool {
        false
    }

    /// The stalls between two instructions, beyond those in the machine model's tables.
    fn hazards(&self) -> &[Hazard] {
        &[]
    }

    /// The sets that hazards know an opcode by, as a mask. Scheduling moves only their members.
    fn hazard_sets(&self, _info: &OpcodeInfo) -> u32 {
        0
    }

    /// How much of its bank's registers a value takes, out of 1. Asked only with a machine model.
    fn register_share(&self, _shape: Shape) -> f32 {
        0.0
    }

    /// The opcodes that only eqmir has.
    fn pseudos(&self) -> &[Name] {
        &[]
    }

    /// The real instructions for one of the [`pseudos`](Self::pseudos). The last defines its result.
    fn expand(&self, _instr: &Instr, _context: &mut Expansion) -> Option<Vec<Instr>> {
        None
    }

    /// What the pipeliner needs, on a target that has one.
    fn loop_control(&self) -> Option<&dyn loops::LoopControl> {
        None
    }

    /// Takes out of a result any form that one of LLVM's later passes mishandles. Returns how many
    /// instructions that saved.
    fn suit_later_passes(&self, _function: &mut MachineFunction) -> usize {
        0
    }

    /// How to run this target's code once its registers are allocated.
    fn final_code(&self) -> Option<crate::check::run::Loader> {
        None
    }

    /// Tells the user what the text form loses of this function.
    fn text_warnings(&self, _function: &MachineFunction) -> Vec<String> {
        Vec::new()
    }
}
