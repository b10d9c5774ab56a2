use std::num::NonZeroU32;
use std::sync::{Arc, LazyLock};

use smallvec::SmallVec;

use super::shared::Shared;
use super::{Access, BlockId, Name, Operand, Reg, RegFlags, RegOperand, VReg, name};
use crate::support::aside::Aside;

bitflags::bitflags! {
    /// An instruction's flags. Each is the MIR keyword of the same name, at LLVM 22's position.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
    pub struct InstrFlags: u32 {
        /// Part of the prologue.
        const FRAME_SETUP = 1 << 0;
        /// Part of the epilogue.
        const FRAME_DESTROY = 1 << 1;
        /// In one bundle with the instruction before it.
        const BUNDLED = 1 << 2;
        /// No operand or result is a NaN.
        const NNAN = 1 << 4;
        /// No operand or result is infinite.
        const NINF = 1 << 5;
        /// The sign of a zero does not matter.
        const NSZ = 1 << 6;
        /// A reciprocal may replace a division.
        const ARCP = 1 << 7;
        /// A multiply may be fused with an add.
        const CONTRACT = 1 << 8;
        /// Functions may be approximated.
        const AFN = 1 << 9;
        /// Operations may be reassociated.
        const REASSOC = 1 << 10;
        /// No unsigned overflow.
        const NUW = 1 << 11;
        /// No signed overflow.
        const NSW = 1 << 12;
        /// No set bit is shifted or divided away.
        const EXACT = 1 << 13;
        /// Floating-point exceptions are not observed.
        const NOFPEXCEPT = 1 << 14;
        /// Never merged with a twin.
        const NOMERGE = 1 << 15;
        /// The condition cannot be predicted.
        const UNPREDICTABLE = 1 << 16;
        /// A call that needs no convergence.
        const NOCONVERGENT = 1 << 17;
        /// The operand is not negative.
        const NNEG = 1 << 18;
        /// The operands share no set bit.
        const DISJOINT = 1 << 19;
        /// No overflow of an unsigned base by a signed offset.
        const NUSW = 1 << 20;
        /// The operands have one sign.
        const SAMESIGN = 1 << 21;
        /// The address stays within its object.
        const INBOUNDS = 1 << 22;
        /// Added by live range splitting.
        const LR_SPLIT = 1 << 23;
    }
}

impl InstrFlags {
    pub(crate) const FAST_MATH: Self = Self::from_bits_retain(0x7f << 4);
    /// The flags that leave an integer result wholly open where they do not hold.
    pub(crate) const POISON: Self = Self::NUW
        .union(Self::NSW.union(Self::EXACT).union(Self::NNEG).union(Self::DISJOINT))
        .union(Self::NUSW.union(Self::SAMESIGN).union(Self::INBOUNDS));
    /// The flags that leave some results open.
    pub(crate) const PERMISSIONS: Self = Self::FAST_MATH.union(Self::POISON);

    /// Each flag's keyword, in the order that LLVM prints them.
    pub(crate) const KEYWORDS: [(&'static str, Self); 22] = [
        ("frame-setup", Self::FRAME_SETUP),
        ("frame-destroy", Self::FRAME_DESTROY),
        ("nnan", Self::NNAN),
        ("ninf", Self::NINF),
        ("nsz", Self::NSZ),
        ("arcp", Self::ARCP),
        ("contract", Self::CONTRACT),
        ("afn", Self::AFN),
        ("reassoc", Self::REASSOC),
        ("nuw", Self::NUW),
        ("nsw", Self::NSW),
        ("exact", Self::EXACT),
        ("nofpexcept", Self::NOFPEXCEPT),
        ("nomerge", Self::NOMERGE),
        ("unpredictable", Self::UNPREDICTABLE),
        ("noconvergent", Self::NOCONVERGENT),
        ("nneg", Self::NNEG),
        ("disjoint", Self::DISJOINT),
        ("nusw", Self::NUSW),
        ("samesign", Self::SAMESIGN),
        ("inbounds", Self::INBOUNDS),
        ("lr-split", Self::LR_SPLIT),
    ];

    pub(crate) fn from_keyword(word: &str) -> Option<Self> {
        Self::KEYWORDS.iter().find(|(keyword, _)| *keyword == word).map(|&(_, flag)| flag)
    }
}

/// Links an instruction to one in the caller's own representation, which keeps the
/// metadata and debug location that eqmir does not need to see.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Origin {
    /// This is the instruction with that number, perhaps changed.
    Is(u32),
    /// This is a new instruction that takes only its debug location from the one with that number.
    Beside(u32),
}

/// The text that follows an instruction's operands, and the comments around it.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Annotations {
    /// `pre-instr-symbol ...`, `pcsections ...` and the like.
    pub attributes: Vec<Box<str>>,
    pub debug_location: Option<Box<str>>,
    /// All that follows `::`.
    pub memory: Option<Box<str>>,
    /// What that says, or what the caller has said in its place.
    pub accesses: SmallVec<[Access; 1]>,
    /// The `/* ... */` after an operand, by the operand's index.
    pub operand_comments: Vec<(usize, Box<str>)>,
    pub comments_above: Vec<Box<str>>,
    pub comment_after: Option<Box<str>>,
}

/// A machine instruction. Its operands are in LLVM's order, definitions first.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Instr {
    pub(crate) opcode: Name,
    pub(crate) flags: InstrFlags,
    pub(crate) operands: Shared<Operand>,
    pub(crate) origin: Option<Origin>,
    pub(crate) annotations: Option<Arc<Annotations>>,
    /// Something outside the operands refers to this very instruction.
    pub(crate) fixed: bool,
    /// Where it starts in its function's source, or where the one that it was made for does.
    pub(crate) offset: Aside<Option<NonZeroU32>>,
}

impl Instr {
    /// An instruction without flags.
    pub fn new(opcode: impl Into<Name>, operands: impl IntoIterator<Item = Operand>) -> Self {
        Self {
            opcode: opcode.into(),
            flags: InstrFlags::empty(),
            operands: operands.into_iter().collect(),
            origin: None,
            annotations: None,
            fixed: false,
            offset: Aside(None),
        }
    }

    /// The same, with these flags.
    pub fn with_flags(self, flags: InstrFlags) -> Self {
        Self { flags, ..self }
    }

    /// The same, marked as the caller's instruction `number`. See [`Origin`].
    pub fn with_origin(self, number: u32) -> Self {
        Self { origin: Some(Origin::Is(number)), ..self }
    }

    /// The same, to be kept as it is because a label or a debug record refers to it.
    pub fn fixed(self) -> Self {
        Self { fixed: true, ..self }
    }

    /// The opcode.
    pub fn opcode(&self) -> Name {
        self.opcode
    }

    /// The flags.
    pub fn flags(&self) -> InstrFlags {
        self.flags
    }

    /// Every operand, explicit and implicit.
    pub fn operands(&self) -> &[Operand] {
        &self.operands
    }

    /// The caller's instruction that this one comes from.
    pub fn origin(&self) -> Option<Origin> {
        self.origin
    }

    /// Gives this new instruction the debug location of `other`, and nothing else of it.
    pub(crate) fn beside(self, other: &Self) -> Self {
        let debug_location = other.annotations.as_ref().and_then(|all| all.debug_location.clone());
        Self {
            origin: other.origin.map(|(Origin::Is(n) | Origin::Beside(n))| Origin::Beside(n)),
            annotations: debug_location
                .map(|at| Arc::new(Annotations { debug_location: Some(at), ..<_>::default() })),
            offset: other.offset,
            ..self
        }
    }

    /// Makes this new instruction the successor of `other`, with its memory operands and metadata.
    pub(crate) fn in_place_of(self, other: &Self) -> Self {
        let mut annotations = other.annotations.clone();
        if let Some(all) = &mut annotations
            && self.opcode != other.opcode
            && !all.operand_comments.is_empty()
        {
            Arc::make_mut(all).operand_comments.clear();
        }
        Self { origin: other.origin, annotations, fixed: other.fixed, offset: other.offset, ..self }
    }

    pub(crate) fn is_phi(&self) -> bool {
        self.opcode == name!("PHI") || self.opcode == name!("G_PHI")
    }

    /// Each input of a PHI, with the block that it comes from. Any other instruction has none.
    pub(crate) fn incoming(&self) -> impl Iterator<Item = (&Operand, BlockId)> {
        let edges = self.operands.get(1..).filter(|_| self.is_phi()).unwrap_or_default();
        edges.chunks_exact(2).filter_map(|edge| match edge[1] {
            Operand::Block(from) => Some((&edge[0], from)),
            _ => None,
        })
    }

    /// What a PHI takes from one block.
    pub(crate) fn input_from(&self, block: BlockId) -> Option<&Operand> {
        self.incoming().find(|&(_, from)| from == block).map(|(input, _)| input)
    }

    /// Whether it must stay as and where it is, because of a label, a debug record or a bundle.
    pub(crate) fn is_held(&self) -> bool {
        self.fixed || self.flags.contains(InstrFlags::BUNDLED)
    }

    pub(crate) fn is_debug(&self) -> bool {
        static DEBUG: LazyLock<[Name; 5]> = LazyLock::new(|| {
            ["DBG_VALUE", "DBG_VALUE_LIST", "DBG_INSTR_REF", "DBG_PHI", "DBG_LABEL"].map(Name::from)
        });
        DEBUG.contains(&self.opcode)
    }

    pub(crate) fn regs(&self) -> impl Iterator<Item = &RegOperand> {
        self.operands.iter().filter_map(Operand::as_reg)
    }

    pub(crate) fn regs_mut(&mut self) -> impl Iterator<Item = &mut RegOperand> {
        self.operands.iter_mut().filter_map(Operand::as_reg_mut)
    }

    /// Takes `flags` off the chosen operands. They stay shared with any clone's if none has them.
    pub(crate) fn clear_flags(&mut self, flags: RegFlags, is_chosen: impl Fn(&RegOperand) -> bool) {
        if self.regs().any(|operand| operand.flags.intersects(flags) && is_chosen(operand)) {
            self.regs_mut()
                .filter(|operand| is_chosen(operand))
                .for_each(|each| each.flags -= flags);
        }
    }

    /// The virtual registers that it writes.
    pub fn defs(&self) -> impl Iterator<Item = VReg> {
        self.regs().filter(|operand| operand.is_def()).filter_map(RegOperand::vreg)
    }

    /// The virtual registers that it reads.
    pub fn uses(&self) -> impl Iterator<Item = VReg> {
        self.regs().filter(|operand| operand.is_read()).filter_map(RegOperand::vreg)
    }

    pub(crate) fn physical_regs(&self) -> impl Iterator<Item = (Name, &RegOperand)> {
        self.regs().filter_map(|operand| match operand.reg {
            Reg::Physical(name) => Some((name, operand)),
            _ => None,
        })
    }
}
