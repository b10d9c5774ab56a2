//! The machine model, asked about instructions.

use super::context::{LoopContext, LoopRegisters};
use super::graph::{Reservation, Resources};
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
        self.named(self.context.counting().move_opcode(registers.shape(vreg)))
    }

    /// How much of a cycle's issue width an instruction takes.
    pub fn slots(&self, timing: &Timing) -> u32 {
        let width = self.model.issue_width;
        if timing.begins_group && timing.ends_group { width } else { timing.micro_ops.min(width) }
    }
}

/// The units, and then the issue slots.
impl Resources for LoopTimings<'_> {
    fn capacities(&self) -> Vec<u32> {
        self.model.units.iter().copied().chain([self.model.issue_width]).collect()
    }

    fn claims(&self, instr: &Instr) -> Vec<Reservation> {
        let timing = self.timing(instr);
        let issue =
            Reservation { resource: self.model.units.len(), delay: 0, amount: self.slots(timing) };
        let mut claims = vec![issue];
        for &(resource, cycles) in &timing.units {
            claims.extend((0..cycles.into()).map(|delay| Reservation {
                resource,
                delay,
                amount: 1,
            }));
        }
        claims
    }

    fn latency(
        &self,
        (writer, result): (&Instr, usize),
        (reader, operand): (&Instr, usize),
    ) -> u32 {
        self.timing(writer).latency_to(result, self.timing(reader), operand)
    }
}
