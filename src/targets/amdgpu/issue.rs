//! How many issue slots an instruction takes, for the interpreter to count.

use crate::machine::Features;

/// Hints and waits, which the sequencer takes in passing.
const FREE: [&str; 4] = ["S_DELAY_ALU", "S_CLAUSE", "S_WAIT", "S_INST_PREFETCH"];
const TRANSCENDENTAL: [&str; 7] = ["RCP", "RSQ", "SQRT", "EXP", "LOG", "SIN", "COS"];
const WIDE_PRODUCTS: [&str; 5] =
    ["MUL_LO_U32", "MUL_HI_U32_e", "MUL_HI_I32_e", "MAD_U64", "MAD_I64"];

pub(super) fn slots(features: &Features, opcode: &str) -> u64 {
    let Some(name) = opcode.strip_prefix("V_") else {
        return u64::from(!FREE.iter().any(|start| opcode.starts_with(start)));
    };
    let starts = |starts: &[&str]| starts.iter().any(|start| name.starts_with(start));
    let [cdna, gcn, rdna] = match () {
        () if starts(&["MFMA", "SMFMAC"]) => [if name.contains("32X32") { 8 } else { 4 }; 3],
        () if starts(&["WMMA", "SWMMAC"]) => [16; 3],
        () if starts(&TRANSCENDENTAL) => [if name.contains("F64") { 16 } else { 4 }; 3],
        () if name.contains("F64") => [1, 8, 16],
        () if starts(&WIDE_PRODUCTS) => [1, 4, 4],
        () if starts(&["LSHLREV_B64", "LSHRREV_B64", "ASHRREV_I64"]) => [1, 2, 2],
        () if starts(&["CMP"]) && (name.contains("_I64") || name.contains("_U64")) => [1, 2, 2],
        () => [1; 3],
    };
    match () {
        () if features.contains("gfx90a-insts") => cdna,
        () if features.contains("gfx10-insts") => rdna,
        () => gcn,
    }
}
