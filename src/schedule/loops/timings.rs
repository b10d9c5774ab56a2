//! The machine model, asked about instructions.

use super::context::{LoopContext, LoopRegisters};
use crate::machine::{Model, Scheduling, Subtarget, Timing};
use crate::mir::{Instr, VReg};

#[derive(Clone, Copy)]
pub(crate) struct LoopTimings<'a> {
    pub scheduling: &'a dyn Scheduling,
    pub model: &'a Model,
    subtarget: &'a Subtarget,
    context: &'a LoopContext<'a>,
    /// Stands in for an opcode that the tables lack.
    plain: &'a Timing,
}

impl<'a> LoopTimings<'a> {
    pub fn new(context: &'a LoopContext<'a>) -> Option<Self> {
        let subtarget = context.view.subtarget;
        let scheduling = subtarget.target.scheduling()?;
        let model = scheduling.model();
        Some(Self {
            scheduling,
            model,
            subtarget,
            context,
            plain: model.timing(subtarget.opcode("COPY")?.id),
        })
    }

    fn named(&self, opcode: &str) -> &'a Timing {
        self.subtarget.opcode(opcode).map_or(self.plain, |info| self.model.timing(info.id))
    }

    pub fn timing(&self, instr: &Instr) -> &'a Timing {
        self.context
            .view
            .info(instr)
            .map_or_else(|| self.named(instr.opcode.as_str()), |info| self.model.timing(info.id))
    }

    /// The timing of a copy of `vreg` that the register allocator has to keep.
    pub fn copy(&self, registers: &LoopRegisters, vreg: VReg) -> &'a Timing {
        self.named(self.context.control.move_opcode(registers.shape(vreg)))
    }

    /// How much of a cycle's issue width an instruction takes.
    pub fn slots(&self, timing: &Timing) -> u32 {
        let width = self.model.issue_width;
        if timing.begins_group && timing.ends_group { width } else { timing.micro_ops.min(width) }
    }
}
