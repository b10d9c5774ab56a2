//! The numbers in a target's `weights.rules`.

use rustc_hash::FxHashMap;

use crate::machine::{Opcode, Size};

/// What extraction minimizes, from `(weight NAME NUMBER)` forms.
#[derive(Clone, Debug, Default)]
pub(crate) struct Weights {
    pub instruction: f32,
    pub byte: f32,
    /// For each operand that is a register.
    pub register_read: f32,
    /// For a `COPY` or a `REG_SEQUENCE` that the register allocator should remove.
    pub bookkeeping: f32,
    /// For a constant that is joined into a wider register, and so may be moved again.
    pub joined_constant: f32,
    /// For a half of a pair of registers that must be moved there, since it is in use elsewhere.
    pub misplaced_half: f32,
    /// For keeping 32 bits of a register alive for long beyond its last use in the input.
    pub pressure: f32,
    /// For switching lanes off for one arm of a branch, and on again.
    pub branch: f32,
    /// For writing a part of a register, where the target stalls when it then reads the whole.
    pub partial_write: f32,
    /// For each cycle of a block, on a CPU with a machine model.
    pub cycle: f32,
    /// Added for each use of an opcode.
    pub opcodes: FxHashMap<Opcode, f32>,
}

impl Weights {
    pub fn of(&self, size: Size) -> f32 {
        size.instructions * self.instruction + size.bytes * self.byte
    }

    /// What is added for this opcode.
    pub fn extra(&self, opcode: Opcode) -> f32 {
        self.opcodes.get(&opcode).copied().unwrap_or(0.0)
    }

    /// An instruction with this opcode, before its operands are settled.
    pub fn of_opcode(&self, opcode: Opcode) -> f32 {
        self.instruction + self.extra(opcode)
    }

    /// Each weight, by its name in a rule file.
    pub fn named(&mut self) -> [(&'static str, &mut f32); 10] {
        [
            ("instruction", &mut self.instruction),
            ("byte", &mut self.byte),
            ("register-read", &mut self.register_read),
            ("bookkeeping", &mut self.bookkeeping),
            ("joined-constant", &mut self.joined_constant),
            ("misplaced-half", &mut self.misplaced_half),
            ("pressure", &mut self.pressure),
            ("branch", &mut self.branch),
            ("partial-write", &mut self.partial_write),
            ("cycle", &mut self.cycle),
        ]
    }
}
