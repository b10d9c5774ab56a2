//! What is known of a register that has no node of an instruction.

use super::Lowering;
use crate::lang::semantics::{Known, Range};
use crate::mir::{BlockId, Instr, Operand, Reg, RegOperand, name};
use crate::support::bits::Bits;

impl Lowering<'_> {
    /// What all of a PHI's inputs have in common, if none comes round a loop.
    pub(super) fn incoming(&self, phi: &Instr) -> Option<Known> {
        let known = |operand: &RegOperand| {
            let (class, _) = self.out.values
                [operand.vreg().filter(|_| operand.is_read() && operand.subreg.is_none())?]?;
            Some(self.out.graph[class].all())
        };
        let all: Option<Vec<Known>> =
            phi.regs().filter(|operand| !operand.is_def()).map(known).collect();
        let width = self.out.view.shape(phi.defs().next()?).bits;
        all?.into_iter().reduce(|a, b| a.either(b, width))
    }

    /// What one of the copies that open the function takes from a physical register.
    pub(super) fn arriving(&self, block: BlockId, index: usize) -> Option<Known> {
        let view = self.out.view;
        let instrs = view.function.instrs(block);
        let [Operand::Reg(to), Operand::Reg(from), ..] = &instrs[index].operands[..] else {
            return None;
        };
        let (Reg::Physical(register), true) = (from.reg, view.cfg.predecessors[block].is_empty())
        else {
            return None;
        };
        let greatest = view.subtarget.target.entry_bound(view.function, register)?;
        let only_reads = |instr: &Instr| {
            instr.is_debug() || instr.opcode == name!("COPY") && instr.defs().count() == 1
        };
        let (range, width) = (Range { low: 0, high: greatest.into() }, view.shape(to.vreg()?).bits);
        (from.is_read() && instrs[..=index].iter().all(only_reads))
            .then(|| Known { bits: Bits::unknown(width), range }.reduced(width))
    }

    /// What a copy between registers of different widths passes on, which is the low bits.
    pub(super) fn copied_bits(&mut self, instr: &Instr) -> Option<Bits> {
        let [Operand::Reg(to), Operand::Reg(from), ..] = &instr.operands[..] else { return None };
        if instr.opcode != name!("COPY") || instr.defs().count() != 1 {
            return None;
        }
        let (bits, source) = (self.out.view.shape(to.vreg()?).bits, self.read(from)?);
        let source = &self.out.graph[source];
        Some(Bits::unknown(bits).insert(0, source.shape.bits.min(bits), source.known))
    }
}
