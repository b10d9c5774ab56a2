//! The timing of Cortex-M3, M4 and M33, from the tables of instructions in Arm's technical reference manuals.
//!
//! These cores hide no latency: an instruction holds the core until it is done. A load takes two cycles, but only one
//! right after another load that does not give its address. LLVM's model has a latency instead, and so rewards
//! pulling loads apart.

use crate::machine::{Hazard, Relation};

pub(super) const CPUS: [&str; 6] =
    ["cortex-m3", "cortex-m4", "cortex-m33", "cortex-m35p", "sc300", "star-mc1"];

/// The sets of the hazards.
const LOADS: u32 = 1 << 0;
/// Loads, and the stores that have an address to work out first.
const HAS_ADDRESS_PHASE: u32 = 1 << 1;

pub(super) const HAZARDS: [Hazard; 2] = [
    Hazard { first: LOADS, second: HAS_ADDRESS_PHASE, relation: Relation::Lacks, cycles: 1 },
    Hazard { first: LOADS, second: LOADS, relation: Relation::Reads, cycles: 1 },
];

fn starts_with_any(opcode: &str, starts: &[&str]) -> bool {
    starts.iter().any(|start| opcode.starts_with(start))
}

/// Without the hazards. A division takes 2 to 12, and a loop's branch is taken.
pub(super) fn cycles(opcode: &str) -> u32 {
    let three = [
        "t2LDRD", "t2STRD", "t2Bcc", "VLDRD", "VSTRD", "VMLA", "VMLS", "VNMLA", "VNMLS", "VFM",
        "VFNM",
    ];
    match opcode {
        "t2SDIV" | "t2UDIV" => 7,
        "VDIVS" | "VSQRTS" => 14,
        // A select comes with its IT.
        _ if opcode.starts_with("t2MOVCC") || opcode == "t2MOVi32imm" => 2,
        _ if starts_with_any(opcode, &three) => 3,
        _ => 1,
    }
}

pub(super) fn sets(opcode: &str) -> u32 {
    match opcode {
        "t2STRs" | "t2STRHs" | "t2STRBs" | "VSTRS" => HAS_ADDRESS_PHASE,
        _ if starts_with_any(opcode, &["t2LDR", "VLDRS"]) && cycles(opcode) == 1 => {
            LOADS | HAS_ADDRESS_PHASE
        }
        _ => 0,
    }
}
