//! The kinds of case in which LLVM leaves fewer instructions than we do.

pub struct Loss {
    /// A regular expression over `CPU FEATURES OPCODE SOURCE:TYPE VALUE PATH FROM>TO BITS`.
    pub cases: &'static str,
    pub reason: &'static str,
}

/// A case counts for the first entry that it matches.
pub const LOSSES: &[Loss] = &[
    // Ours counts as longer, and is no slower.
    Loss {
        cases: r"V_(CVT_F64|CVT_PK_F32_[BF][FP]8|(CEIL|FLOOR|TRUNC|RNDNE|FRACT|FREXP_MANT)_F64|\w+REV_[BI]64)_\w*e(32|64) src.:[fi]\d+ (zero|ones|inline|packed|\S*literal)",
        reason: "We work the 64-bit result out, and two moves are quicker than the instruction.",
    },
    Loss {
        cases: r"V_MUL_LO_U32_e64 \S+ (inline-integer|short-literal)|V_CMP_\w+_F64_e64 \S+ high-literal",
        reason: "A slow instruction gives way to two quick ones.",
    },
    Loss {
        cases: r"^gfx1[12].* (inline-integer|short-literal) Copy Sgpr>Vgpr 64:",
        reason: "A pair's constant stays in SGPRs: its copy can issue as one dual move, and `V_MOV_B64_PSEUDO` cannot.",
    },
    Loss {
        cases: r"^gfx908 +V_MFMA\w+ src[01]:- register \w+ Agpr>Vgpr",
        reason: "The copy stays where one more live AGPR would cost a wave.",
    },
    // LLVM's fold can be wrong, or we cannot show that it is right.
    Loss {
        cases: r" S_\w+ \S+ stack-slot ",
        reason: "LLVM works a stack address out just before its reader, and may then overwrite a live SCC.",
    },
    Loss {
        cases: r"V_ADD_CO_U32_e\d+ \S+ stack-slot ",
        reason: "LLVM adds a frame's base and an offset one after the other, which changes the carry.",
    },
    Loss {
        cases: r"_MIX\w+ src.:b?f16 (inline|ones)",
        reason: "A mixed source is an f32 here, but LLVM encodes its constant as an f16.",
    },
    Loss {
        cases: r" src.:v2[fi]32 ",
        reason: "We do not know what an inline constant gives the high word of a pair, so we fold only where that is unread.",
    },
    Loss {
        cases: r"V_(DOT2|CVT_SCALEF32)\w+ src[01]:v2\w+ (inline|ones|packed)",
        reason: "We do not rely on the high half that an inline constant gives a dot product or a conversion.",
    },
    Loss {
        cases: r"V_PK_\w+ src.:v2(i|bf)16 inline-(f32|bf16) |:bf16 inline-bf16 ",
        reason: "We take no float for an inline constant of bf16 or of packed integers, since CPUs differ there.",
    },
    Loss {
        cases: r"^gfx11.* V_WMMA\w+ src2:",
        reason: "Before gfx12, the tables do not give the width of an accumulator's elements, so only zero is safe.",
    },
    Loss {
        cases: r"V_S_\w+_F16_e64 \S+ (zero|ones|inline)",
        reason: "These misread an inline constant.",
    },
    Loss { cases: r"SI_DEMOTE_I1 ", reason: "LLVM reads any constant here as all lanes or none." },
    // Instruction selection does not write such code.
    Loss { cases: r"_dpp ", reason: "DPP forms of operations are only made after folding." },
    Loss {
        cases: r"(_e32|AK_F16\w*) src1:- ",
        reason: "We swap the sources of few short forms, since the selector nearly always gives the long ones.",
    },
    Loss {
        cases: r"(:b?[fi]16|V_FMAC_F16\w+ src2:-) (literal|inline-f32|packed-\w+|global|stack-slot) ",
        reason: "A 16-bit source is given a value of more than 16 bits, of which LLVM drops the rest.",
    },
    Loss {
        cases: r" Copy Sgpr>Vgpr 16:",
        reason: "The selector gives a 16-bit source an SGPR itself, and no copy of one.",
    },
    Loss {
        cases: r"^gfx12.* V_WMMA\w+ src2:b?[fi]16 ",
        reason: "The selector itself makes a splat of halves inline.",
    },
    Loss {
        cases: r"GPR_IDX\w* (op3|src0):|SI_INIT_EXEC_FROM_INPUT ",
        reason: "The selector needs neither an index nor an input register for a constant.",
    },
    Loss {
        cases: r"AV_MOV_B32_IMM_PSEUDO |V_PK_FMAC_F16_e\d+ |_gfx1250_|BF16_PSEUDO",
        reason: "No CPU of ours is given this opcode with such a source.",
    },
    // These could be mended, and are rare.
    Loss {
        cases: r" inline-integer Part .gpr>Agpr 64:",
        reason: "A pair of constants that is a subregister is not taken apart, and we have no move of 64 bits into AGPRs.",
    },
    Loss {
        cases: r"V_SET_INACTIVE_B32 \S+ register Move",
        reason: "Whole-wave code keeps its moves of registers.",
    },
    Loss {
        cases: r"V_PK_M(IN|AX)IMUM3?_F16 \S+ (packed|inline-f32)|V_MAC_F16_e64 src2:",
        reason: "No rule yet picks other halves for these minima and maxima, or unties the unfused f16 accumulate.",
    },
    Loss {
        cases: r"V_PK_\w+_F16 \S+ packed-negatives",
        reason: "We do not look for a NaN that is an inline integer.",
    },
    Loss {
        cases: r" register Sequence Agpr>Vgpr (160|512|1024):",
        reason: "AGPRs are joined as AGPRs only at the widths of loads and of matrix factors.",
    },
    Loss {
        cases: r"(V_PK_|V_DOT|V_DIV_SCALE|V_S_|V_PERMLANE|._INDIRECT|V_SET_INACTIVE|SCRATCH_\w+_(LDS|BLOCK))\w* \S+ (global|stack-slot) ",
        reason: "An address stays in a register for floating-point and packed arithmetic, exchanges, indexing and rare accesses.",
    },
];
