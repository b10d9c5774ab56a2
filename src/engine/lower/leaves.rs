//! What is known of a register that has no node of an instruction.

use itertools::Itertools;

use super::Lowering;
use super::loops::Carried;
use crate::engine::egraph::{Id, Phi};
use crate::lang::semantics::Known;
use crate::machine::BuiltIns;
use crate::mir::{BlockId, Instr, Operand, Promise, Reg, RegOperand, VReg, name};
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

    /// What is promised of the physical register that one of the copies which open the function reads.
    pub(super) fn arriving(&self, block: BlockId, index: usize) -> Option<Promise> {
        let view = self.out.view;
        let instrs = view.function.instrs(block);
        let [Operand::Reg(to), Operand::Reg(from), ..] = &instrs[index].operands[..] else {
            return None;
        };
        let (Reg::Physical(register), true) = (from.reg, view.cfg.predecessors[block].is_empty())
        else {
            return None;
        };
        let only_reads = |instr: &Instr| {
            instr.is_debug() || instr.opcode == name!("COPY") && instr.defs().count() == 1
        };
        if !from.is_read() || !instrs[..=index].iter().all(only_reads) {
            return None;
        }
        let target = &view.subtarget.target;
        let built_ins = self.out.graph.book.library.built_ins;
        let bound = target
            .entry_bound(view.function, register)
            .filter(|_| built_ins.contains(BuiltIns::ENTRY_FACTS));
        let bits = view.shape(to.vreg()?).bits;
        let bounded =
            bound.map(|it| Promise { bits, range: Some((0, it.into())), ..Promise::default() });
        let argument =
            || target.argument_in(view.function, register).map(|argument| argument.promise);
        bounded.or_else(|| argument().filter(|_| built_ins.contains(BuiltIns::INPUT_PROMISES)))
    }

    /// Tells the graph of each PHI's inputs, and returns those that head a loop and may have known bits.
    pub(super) fn link_phis(&mut self) -> Vec<Carried> {
        let view = self.out.view;
        let built_ins = self.out.graph.book.library.built_ins;
        let mut carried = Vec::new();
        for &block in &view.cfg.reverse_postorder {
            for instr in view.function.instrs(block).iter().take_while(|instr| instr.is_phi()) {
                let Some((class, phi)) = self.inputs_of_phi(block, instr) else { continue };
                let needs =
                    if phi.carried.is_empty() { BuiltIns::PHI_FACTS } else { BuiltIns::LOOP_FACTS };
                if !built_ins.contains(needs) {
                    continue;
                }
                if !phi.carried.is_empty() && self.out.graph[class].shape.bits <= 64 {
                    let sources = instr.incoming().map(|(_, from)| from);
                    let latch =
                        sources.filter(|&from| view.cfg.is_retreating(from, block)).exactly_one();
                    carried.push(Carried { class, edge: latch.ok().map(|latch| (latch, block)) });
                }
                self.out.graph.phis.insert(class, phi);
            }
        }
        carried
    }

    fn inputs_of_phi(&self, block: BlockId, instr: &Instr) -> Option<(Id, Phi)> {
        let class_of = |vreg: VReg| Some(self.out.graph.find(self.out.values[vreg]?.0));
        let class = class_of(instr.defs().next()?)?;
        let mut phi = Phi::default();
        for (operand, from) in instr.incoming() {
            let input = class_of(operand.whole_read()?)?;
            if self.out.graph[input].shape.bits != self.out.graph[class].shape.bits {
                return None;
            } else if self.out.view.cfg.is_retreating(from, block) {
                phi.carried.push(input);
            } else {
                phi.entering.push(input);
            }
        }
        (!phi.entering.is_empty()).then_some((class, phi))
    }

    /// What a copy between registers of different widths passes on, which is the low bits.
    pub(super) fn copied_bits(&mut self, instr: &Instr) -> Option<Bits> {
        let [Operand::Reg(to), Operand::Reg(from), ..] = &instr.operands[..] else { return None };
        if instr.opcode != name!("COPY") || instr.defs().count() != 1 {
            return None;
        }
        let (view, bits) = (self.out.view, self.out.view.shape(to.vreg()?).bits);
        if let Reg::Physical(name) = from.reg {
            let value = view
                .subtarget
                .target
                .constant_register(name)
                .filter(|_| (1..=64).contains(&bits))?;
            return Some(Bits::exact(value.into()).slice(0, bits));
        }
        let source = self.read(from)?;
        let source = &self.out.graph[source];
        Some(Bits::unknown(bits).insert(0, source.shape.bits.min(bits), source.known))
    }
}
