//! What an opcode's encoding and name say about its limits.

use crate::machine::{OpcodeInfo, Traits, flags_named};
use crate::mir::name;

bitflags::bitflags! {
    #[derive(Clone, Copy)]
    pub(super) struct Format: u32 {
        const SALU = 1 << 0;
        const VALU = 1 << 1;
        const VOP1 = 1 << 2;
        const VOP2 = 1 << 3;
        const VOPC = 1 << 4;
        const VOP3 = 1 << 5;
        const VOP3P = 1 << 6;
        const SHRINKABLE = 1 << 7;
        const SOPK = 1 << 8;
        const SCRATCH = 1 << 9;
        const BUFFER = 1 << 10;
        const FLAT = 1 << 11;
        const DOT = 1 << 12;
        const MATRIX = 1 << 13;
        /// Its sources are picked by byte or interpolated, and must stay the registers that they are.
        const LANE_SELECTING = 1 << 14;
        const MOVE = 1 << 15;
        /// A pseudo-instruction that moves 64 bits, in one move or two.
        const WIDE_MOVE = 1 << 16;
        const WIDE_SHIFT = 1 << 17;
        const MIXED = 1 << 18;
        /// Its operands follow rules of their own, so we leave them alone.
        const SPECIAL = 1 << 19;
        const READS_VCC = 1 << 20;
        /// A select or a reversed shift, which has no twin with its sources swapped.
        const ORDERED = 1 << 21;
        /// It has a form with 16 bits of constant in its one word.
        const SHORT_CONSTANT = 1 << 22;
        const DIVISION_SCALE = 1 << 23;
        const WMMA = 1 << 24;
        /// It switches off the lanes in a mask for good.
        const KILL = 1 << 25;
        /// It takes constants, but LLVM cannot put an address there.
        const NO_SYMBOL = 1 << 26;
        /// LLVM can join its constant to a stack address.
        const STACK_SUM = 1 << 27;
        const INDIRECT_WRITE = 1 << 28;
        /// LLVM can give it an SDWA form, and so take in a neighbour.
        const TAKES_SELECTION = 1 << 29;
        /// With some operands, it only moves a byte or a half, as such a form can.
        const MAY_SELECT = 1 << 30;
        /// It takes src0 from another lane.
        const DPP = 1 << 31;
    }
}

impl Format {
    /// The formats of the arithmetic and the accesses that the hardware has.
    pub const REAL: Self = Self::SALU.union(Self::VALU).union(Self::FLAT).union(Self::BUFFER);

    pub fn of(info: &OpcodeInfo) -> Self {
        let mut format: Self = flags_named(info.tags());
        let starts =
            |prefixes: &[&str]| prefixes.iter().any(|prefix| info.text.starts_with(prefix));
        format.set(Self::MATRIX, info.has_tag("mai") || info.has_tag("wmma"));
        format.set(Self::LANE_SELECTING, ["sdwa", "interp"].iter().any(|tag| info.has_tag(tag)));
        format.set(Self::MOVE, starts(&["V_ACCVGPR", "V_MOV_B", "S_MOV_B"]));
        format.set(Self::WIDE_MOVE, starts(&["V_MOV_B64_PSEUDO", "S_MOV_B64_IMM_PSEUDO"]));
        format.set(Self::WIDE_SHIFT, starts(&["V_LSHLREV_B64", "V_LSHRREV_B64", "V_ASHRREV_I64"]));
        format.set(Self::ORDERED, starts(&["V_CNDMASK"]) || info.text.contains("REV_"));
        format.set(
            Self::SHORT_CONSTANT,
            matches!(info.text, "S_MOV_B32" | "S_ADD_I32" | "S_MUL_I32")
                || starts(&["S_CMP_"]) && info.text.ends_with("32") && !info.text.contains("_F"),
        );
        format.set(Self::DIVISION_SCALE, starts(&["V_DIV_SCALE"]));
        format.set(Self::MIXED, info.text.contains("_MIX"));
        format.set(
            Self::READS_VCC,
            info.implicit_uses.iter().any(|r| [name!("vcc"), name!("m0")].contains(r)),
        );
        format.set(Self::KILL, starts(&["SI_KILL_I1_TERMINATOR", "SI_DEMOTE_I1"]));
        format.set(Self::NO_SYMBOL, starts(&["V_PERMLANE", "V_S_", "V_INDIRECT", "S_INDIRECT"]));
        format.set(Self::STACK_SUM, starts(&["V_ADD_U32_e", "V_OR_B32_e", "V_AND_B32_e"]));
        format.set(Self::INDIRECT_WRITE, starts(&["V_INDIRECT_REG_WRITE"]));
        // SDWA has no accumulating form, and a select's mask would have to be in VCC.
        let is_unfit =
            || ["MAC_", "CNDMASK", "V_ADDC", "V_SUBB"].iter().any(|word| info.text.contains(word));
        format.set(Self::TAKES_SELECTION, info.has_tag("to-sdwa") && !is_unfit());
        format.set(Self::MAY_SELECT, starts(&["V_AND_B32", "V_LSH", "V_ASH", "V_BFE"]));
        let is_pseudo = starts(&["SI_", "AV_MOV", "V_CNDMASK_B64"]);
        let is_odd = starts(&["V_MOVREL", "S_MOVREL", "V_SWAP", "S_SET_GPR", "S_CBRANCH_G"]);
        let is_term = info.traits.contains(Traits::TERMINATOR);
        format.set(
            Self::SPECIAL,
            (is_pseudo
                || is_odd
                || is_term
                || info.text.contains("_SCALE_F32_") && starts(&["V_MFMA", "V_WMMA"]))
                && !format.contains(Self::KILL),
        );
        format
    }
}
