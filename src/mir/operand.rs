use std::sync::Arc;

use super::{BlockId, Name, VReg};

/// One operand of an instruction.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Operand {
    /// A register that is read or written.
    Reg(RegOperand),
    /// An integer, or the bits of a floating-point number.
    Imm(i64),
    /// A basic block.
    Block(BlockId),
    /// A subregister index, as in `REG_SEQUENCE`.
    SubRegIndex(Name),
    /// Anything else. It is compared and moved, but not looked into.
    Symbolic(Symbolic),
}

/// A register.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Reg {
    /// `%5`
    Virtual(VReg),
    /// `$exec`, named without the `$`.
    Physical(Name),
    /// `$noreg`
    None,
}

bitflags::bitflags! {
    /// How an instruction uses a register. Each flag is the MIR keyword of the same name.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
    pub struct RegFlags: u16 {
        /// The register is written.
        const DEF = 1 << 0;
        /// The operand is not part of the assembly syntax.
        const IMPLICIT = 1 << 1;
        /// The value is read from within the same bundle.
        const INTERNAL = 1 << 2;
        /// What is written is never read.
        const DEAD = 1 << 3;
        /// This is the last read.
        const KILLED = 1 << 4;
        /// The value that is read does not matter.
        const UNDEF = 1 << 5;
        /// The register is written before the inputs are read.
        const EARLY_CLOBBER = 1 << 6;
        /// The physical register may be changed.
        const RENAMABLE = 1 << 7;
        /// The read is by a debug instruction.
        const DEBUG = 1 << 8;
    }
}

/// A register, with how it is used.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct RegOperand {
    pub(crate) reg: Reg,
    pub(crate) subreg: Option<Name>,
    pub(crate) flags: RegFlags,
    pub(crate) tied_def: Option<u16>,
    /// Whether the text gives the register's class here.
    pub(crate) shows_class: bool,
    /// Whether the text gives the register's low-level type here.
    pub(crate) shows_type: bool,
}

/// What a [`Symbolic`] operand stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum SymbolicKind {
    /// The address of a stack object.
    FrameIndex,
    /// The address of a global value or symbol, or a part of it.
    Address,
    /// The registers that a call preserves.
    RegisterMask,
    /// Metadata, a typed constant, a predicate and so on.
    Other,
}

/// An operand that is known only by its spelling. Two that are spelt alike are the same.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Symbolic {
    pub(crate) kind: SymbolicKind,
    pub(crate) text: Arc<str>,
}

impl Symbolic {
    /// An operand of this kind that prints as `text`.
    pub fn new(kind: SymbolicKind, text: &str) -> Self {
        Self { kind, text: text.into() }
    }

    /// What it stands for.
    pub fn kind(&self) -> SymbolicKind {
        self.kind
    }

    /// How it is spelt.
    pub fn text(&self) -> &str {
        &self.text
    }
}

impl RegOperand {
    /// The whole of `reg`, used as `flags` say.
    pub fn new(reg: impl Into<Reg>, flags: RegFlags) -> Self {
        let (reg, is_def) = (reg.into(), flags.contains(RegFlags::DEF));
        let shows = is_def && matches!(reg, Reg::Virtual(_));
        Self { reg, subreg: None, flags, tied_def: None, shows_class: shows, shows_type: shows }
    }

    /// The same, for one subregister.
    pub fn with_subreg(self, index: impl Into<Name>) -> Self {
        Self { subreg: Some(index.into()), ..self }
    }

    /// The same, tied to the definition at operand `index`.
    pub fn tied_to(self, index: u16) -> Self {
        Self { tied_def: Some(index), ..self }
    }

    /// The register.
    pub fn reg(&self) -> Reg {
        self.reg
    }

    /// The subregister index, unless the whole register is meant.
    pub fn subreg(&self) -> Option<Name> {
        self.subreg
    }

    /// How the register is used.
    pub fn flags(&self) -> RegFlags {
        self.flags
    }

    /// The definition that this use is tied to, where the operand says so itself.
    pub fn tied_def(&self) -> Option<u16> {
        self.tied_def
    }

    pub(crate) fn is_def(&self) -> bool {
        self.flags.contains(RegFlags::DEF)
    }

    pub(crate) fn is_implicit(&self) -> bool {
        self.flags.contains(RegFlags::IMPLICIT)
    }

    /// Whether the register's value matters to the instruction.
    pub(crate) fn is_read(&self) -> bool {
        !self.flags.intersects(RegFlags::DEF | RegFlags::UNDEF)
    }

    pub(crate) fn vreg(&self) -> Option<VReg> {
        match self.reg {
            Reg::Virtual(vreg) => Some(vreg),
            _ => None,
        }
    }
}

impl Operand {
    /// A write of `reg`.
    pub fn def(reg: impl Into<Reg>) -> Self {
        Self::Reg(RegOperand::new(reg, RegFlags::DEF))
    }

    /// A read of `reg`.
    pub fn read(reg: impl Into<Reg>) -> Self {
        Self::Reg(RegOperand::new(reg, RegFlags::empty()))
    }

    /// An implicit read of `reg`.
    pub fn implicit(reg: impl Into<Reg>) -> Self {
        Self::Reg(RegOperand::new(reg, RegFlags::IMPLICIT))
    }

    pub(crate) fn as_reg(&self) -> Option<&RegOperand> {
        match self {
            Self::Reg(operand) => Some(operand),
            _ => None,
        }
    }

    /// A read of a register whose contents do not matter, and that nothing need define.
    pub(crate) fn undefined(vreg: VReg) -> Self {
        Self::Reg(RegOperand { shows_class: true, ..RegOperand::new(vreg, RegFlags::UNDEF) })
    }

    pub(crate) fn vreg(&self) -> Option<VReg> {
        self.as_reg()?.vreg()
    }

    /// The virtual register, if the operand reads all of one.
    pub(crate) fn whole_read(&self) -> Option<VReg> {
        self.as_reg().filter(|operand| operand.is_read() && operand.subreg.is_none())?.vreg()
    }

    pub(crate) fn as_reg_mut(&mut self) -> Option<&mut RegOperand> {
        match self {
            Self::Reg(operand) => Some(operand),
            _ => None,
        }
    }

    pub(crate) fn is_implicit(&self) -> bool {
        self.as_reg().is_some_and(RegOperand::is_implicit)
    }
}

impl From<RegOperand> for Operand {
    fn from(operand: RegOperand) -> Self {
        Self::Reg(operand)
    }
}

impl From<VReg> for Reg {
    fn from(vreg: VReg) -> Self {
        Self::Virtual(vreg)
    }
}

impl From<&str> for Reg {
    /// The physical register of this name.
    fn from(name: &str) -> Self {
        if name == "noreg" { Self::None } else { Self::Physical(name.into()) }
    }
}
