//! What one run of a function leaves behind.

use std::cell::RefCell;
use std::fmt;

use super::memory::SparseMemory;
use super::run::Run;
use crate::mir::{MachineFunction, Operand};
use crate::support::bits::mask;

/// A function that has run to its end, from [`Checker::run`](super::Checker::run).
///
/// A value is `None` if the function leaves any bit of it open.
pub struct Execution {
    /// What the last instruction reads: each register's name, a lane and the value.
    registers: Vec<(String, u8, Option<u128>)>,
    memory: RefCell<SparseMemory<'static>>,
    instructions: u64,
}

impl Execution {
    pub(super) fn new(run: Run, function: &MachineFunction) -> Self {
        let mut registers = Vec::new();
        if let Some((event, instr)) = run.events.last().and_then(|it| Some((it, it.instr?))) {
            for word in &event.words {
                let operand = word.operand.and_then(|index| instr.operands[index].as_reg());
                let Some(register) = operand.map(|it| Operand::read(it.reg)) else { continue };
                let name = function.display_operand(&register).to_string().replace('$', "");
                let mut bits = word.bits;
                if register.vreg().is_none() {
                    // A physical register's width is not known, so it ends with the last word that has a value.
                    let open_words = (word.value.unknown | !mask(bits)).leading_ones() / 32;
                    bits = bits.min((128 - 32 * open_words as u16).max(32));
                }
                registers.push((name, word.lane, word.value.slice(0, bits).constant()));
            }
        }
        Self { registers, memory: run.memory.detached().into(), instructions: run.executed }
    }

    /// The low 128 bits of a register that the function returns, such as `r0` or `%4`, in the first active lane.
    pub fn register(&self, name: &str) -> Option<u128> {
        let name = name.trim_start_matches('$');
        self.registers.iter().find(|each| each.0 == name)?.2
    }

    /// The same, in one lane.
    pub fn register_in_lane(&self, name: &str, lane: u8) -> Option<u128> {
        let name = name.trim_start_matches('$');
        self.registers.iter().find(|each| each.0 == name && each.1 == lane)?.2
    }

    /// Bytes of a memory, by its name in the semantics, such as `global`.
    pub fn memory(&self, space: &str, address: u64, length: usize) -> Vec<Option<u8>> {
        let mut memory = self.memory.borrow_mut();
        let mut byte = |offset| memory.load((space, None, address.wrapping_add(offset)), 8);
        (0..length as u64).map(|offset| byte(offset).constant().map(|it| it as u8)).collect()
    }

    /// How many instructions ran.
    pub fn instructions(&self) -> u64 {
        self.instructions
    }
}

impl fmt::Debug for Execution {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Execution").field("registers", &self.registers).finish_non_exhaustive()
    }
}
