//! Where each virtual register of a function in SSA form is defined, and how often it is read.

use crate::mir::{BlockId, Instr, MachineFunction, Place, VReg};
use crate::support::index::IndexVec;

/// Debug instructions do not count as readers, so they never change what a pass does.
pub(crate) struct DefUse<'f> {
    function: &'f MachineFunction,
    registers: IndexVec<VReg, Register>,
}

#[derive(Clone, Copy, Default)]
struct Register {
    definition: Option<Place>,
    reads: u32,
    /// The block of the first read, and whether another block reads it too.
    reader: Option<BlockId>,
    has_other_reader: bool,
}

impl<'f> DefUse<'f> {
    pub fn new(function: &'f MachineFunction) -> Self {
        let mut registers = IndexVec::filled(Register::default(), function.registers.len());
        for (place, instr) in function.code() {
            for operand in instr.regs() {
                let Some(vreg) = operand.vreg() else { continue };
                let register: &mut Register = &mut registers[vreg];
                if operand.is_def() {
                    register.definition = Some(place);
                } else if operand.is_read() {
                    register.reads += 1;
                    let first = *register.reader.get_or_insert(place.block);
                    register.has_other_reader |= first != place.block;
                }
            }
        }
        Self { function, registers }
    }

    pub fn place(&self, vreg: VReg) -> Option<Place> {
        self.registers[vreg].definition
    }

    pub fn definition(&self, vreg: VReg) -> Option<&'f Instr> {
        Some(self.function.instr(self.place(vreg)?))
    }

    /// How many operands read the register.
    pub fn reads(&self, vreg: VReg) -> u32 {
        self.registers[vreg].reads
    }

    /// Whether a block other than the one that defines the register reads it.
    pub fn escapes(&self, vreg: VReg) -> bool {
        let register = &self.registers[vreg];
        match (register.definition, register.reader) {
            (Some(place), Some(reader)) => register.has_other_reader || reader != place.block,
            _ => false,
        }
    }
}
