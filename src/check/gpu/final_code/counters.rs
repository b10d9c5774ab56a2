//! The counters of unfinished memory accesses, and the instructions that wait for them.

use crate::machine::{Features, OpcodeInfo, Traits};
use crate::mir::{Instr, Operand};

/// A queue of accesses. Before gfx12, `Shared` and `Scalar` share one counter, `lgkmcnt`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Queue {
    /// Global, buffer and stack accesses, which finish in order.
    Vector,
    /// Accesses to the local data share, and permutes, which finish in order.
    Shared,
    /// Scalar loads, which finish in any order.
    Scalar,
}

pub(super) const QUEUES: [Queue; 3] = [Queue::Vector, Queue::Shared, Queue::Scalar];

/// How many accesses of each queue may still be unfinished after an instruction.
pub(super) type Wait = [Option<u8>; 3];

fn is_generic(info: &OpcodeInfo) -> bool {
    info.text.starts_with("FLAT_")
}

/// The queues in which the instruction takes a place.
pub(super) fn queues(info: &OpcodeInfo, features: &Features) -> &'static [Queue] {
    // From gfx10 on, what gives nothing back has a counter of its own.
    let is_apart = features.contains("gfx10-insts")
        && info.traits.contains(Traits::STORE)
        && info.defs == 0
        && !info.text.contains("_LDS");
    let is_vector = (info.has_tag("flat") || info.has_tag("buffer")) && !is_apart;
    match (is_vector, is_generic(info) || info.has_tag("ds")) {
        (true, true) => &[Queue::Vector, Queue::Shared],
        (true, false) => &[Queue::Vector],
        (false, true) => &[Queue::Shared],
        (false, false) if info.has_tag("smem") => &[Queue::Scalar],
        (false, false) => &[],
    }
}

/// What the instruction waits for, if it is a wait for memory.
pub(super) fn wait(instr: &Instr, features: &Features) -> Option<Wait> {
    let number = instr.operands.iter().find_map(|operand| match operand {
        &Operand::Imm(value) => Some(value as u16),
        _ => None,
    });
    let number = number.unwrap_or(0);
    let field = |offset: u16, bits: u16| Some((number >> offset & ((1 << bits) - 1)) as u8);
    Some(match instr.opcode.as_str().trim_end_matches("_soft") {
        "S_WAITCNT" if features.contains("gfx11-insts") => [field(10, 6), field(4, 6), field(4, 6)],
        "S_WAITCNT" => {
            let shared = field(8, if features.contains("gfx10-insts") { 6 } else { 4 });
            [Some(field(0, 4)? | field(14, 2)? << 4), shared, shared]
        }
        "S_WAITCNT_VMCNT" | "S_WAIT_LOADCNT" => [field(0, 6), None, None],
        "S_WAITCNT_LGKMCNT" => [None, field(0, 6), field(0, 6)],
        "S_WAIT_DSCNT" | "S_WAIT_STORECNT_DSCNT" => [None, field(0, 6), None],
        "S_WAIT_LOADCNT_DSCNT" => [field(8, 6), field(0, 6), None],
        "S_WAIT_KMCNT" => [None, None, field(0, 5)],
        "S_WAIT_IDLE" => [Some(0); 3],
        _ => return None,
    })
}
