//! Scheduling, with the stalls around a floating-point multiply-accumulate that LLVM's models leave out.

use super::blocking;
use crate::machine::{Features, Hazard, Model, OpcodeInfo, Relation, Scheduling, Shape, Traits};

/// Anything that the VFP or NEON unit runs.
const FLOAT_UNIT: u32 = 1 << 0;
/// The same, but for loads, stores and moves to core registers.
const COMPUTES: u32 = 1 << 1;
const ADDS: u32 = 1 << 2;
const MULTIPLIES: u32 = 1 << 3;
const ACCUMULATES: u32 = 1 << 4;
const FUSES: u32 = 1 << 5;
const ACCESSES: u32 = 1 << 6;

/// LLVM's figure, for the CPUs that it knows to stall.
const STALL: u32 = 4;
/// The in-order CPUs for which Arm has written LLVM's model. The others borrow one, or run out of order.
const OWN_MODELS: [&str; 4] = ["cortex-m7", "cortex-m55", "cortex-m85", "cortex-r52"];
/// From published measurements of an STM32H743: a multiply-accumulate pairs with no VLDR or VSTR,
/// and keeps an addition waiting.
const CORTEX_M7: [(u32, u32, u32); 3] = [
    (ACCUMULATES | FUSES, ACCESSES, 1),
    (ACCESSES, ACCUMULATES | FUSES, 1),
    (ACCUMULATES | FUSES, ADDS, 4),
];

pub(super) fn sets(info: &OpcodeInfo) -> u32 {
    if !info.has_tag("vfp") && !info.has_tag("neon") {
        return 0;
    }
    let mut types = ["slfd", "slfq", "fd", "fq", "S", "D"].into_iter();
    let arithmetic = match types.find_map(|suffix| info.text.strip_suffix(suffix)) {
        Some("VADD" | "VSUB") => ADDS,
        Some("VMUL" | "VNMUL") => MULTIPLIES,
        Some("VMLA" | "VMLS" | "VNMLA" | "VNMLS") => ACCUMULATES,
        Some("VFMA" | "VFMS" | "VFNMA" | "VFNMS") => FUSES,
        Some("VLDR" | "VSTR") => ACCESSES,
        _ => 0,
    };
    let transfers = info.traits.intersects(Traits::LOAD | Traits::STORE)
        || info.defs > 0 && info.operands[0].bank == super::CORE;
    FLOAT_UNIT | arithmetic | if transfers { 0 } else { COMPUTES }
}

fn of(features: &Features) -> Vec<Hazard> {
    let stalls = features.contains("vmlx-hazards");
    let all = [
        // The adder is still to be used by the instruction in front.
        (stalls, ACCUMULATES, Relation::Follows, ADDS | MULTIPLIES),
        // Cortex-A9's latencies include this wait. The other models give only the multiplier's.
        (stalls && !features.contains("a9"), ACCUMULATES, Relation::Reads, COMPUTES),
        // Swift cannot start the product until it has the accumulator too.
        (features.contains("swift"), MULTIPLIES, Relation::Updates, ACCUMULATES),
    ];
    let present = all.into_iter().filter(|row| row.0);
    let measured = CORTEX_M7.into_iter().filter(|_| features.contains("m7"));
    present
        .map(|(_, first, relation, second)| Hazard { first, second, relation, cycles: STALL })
        .chain(measured.map(|(first, second, cycles)| Hazard {
            first,
            second,
            relation: Relation::Within,
            cycles,
        }))
        .collect()
}

pub(super) struct Timed {
    model: Model,
    hazards: Vec<Hazard>,
    has_32_doubles: bool,
    is_trusted: bool,
}

impl Timed {
    pub fn new(model: Model, cpu: &str, features: &Features) -> Self {
        let has_32_doubles = features.contains("d32");
        if blocking::CPUS.contains(&cpu) {
            let (model, hazards) = (model.blocking(blocking::cycles), blocking::HAZARDS.into());
            return Self { model, hazards, has_32_doubles, is_trusted: true };
        }
        Self { model, hazards: of(features), has_32_doubles, is_trusted: OWN_MODELS.contains(&cpu) }
    }
}

impl Scheduling for Timed {
    fn model(&self) -> &Model {
        &self.model
    }

    fn hazards(&self) -> &[Hazard] {
        &self.hazards
    }

    fn hazard_sets(&self, info: &OpcodeInfo) -> u32 {
        if self.model.is_blocking() { blocking::sets(info.text) } else { info.notes }
    }

    fn is_trusted(&self) -> bool {
        self.is_trusted
    }

    fn may_move(&self, info: &OpcodeInfo) -> bool {
        info.notes & FLOAT_UNIT != 0
    }

    fn file_bits(&self, shape: Shape) -> Option<u32> {
        match (shape.bank, shape.bits) {
            (super::CORE, _) => Some(13 * 32),
            // Only half of 32 D registers can be named as S registers.
            (super::FLOAT, 64..) if self.has_32_doubles => Some(32 * 64),
            (super::FLOAT, _) => Some(32 * 32),
            _ => None,
        }
    }
}
