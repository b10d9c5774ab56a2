//! Follows writes of the flag, the mode and the sticky register.

use super::Lowering;
use super::state::Touches;
use crate::engine::egraph::{Clobbers, Id, Site, SiteKind};
use crate::lang::rules::Head;
use crate::lang::semantics::{MODE_BITS, Output, TermInput};
use crate::machine::{Opcode, Role, Shape};
use crate::mir::{Instr, Operand, Reg, RegFlags, RegOperand, name};
use crate::support::bits::Bits;

impl Lowering<'_> {
    /// Updates the mode, the flag and the sticky register for what follows the instruction.
    pub(super) fn follow_registers(&mut self, instr: &Instr, site: &mut Site, touches: Touches) {
        if touches.writes.contains(Clobbers::FLAG) {
            self.flag =
                site.results.iter().find(|result| result.vreg.is_none()).map(|result| result.class);
        }
        if touches.writes_mode {
            let written = self.out.node(site).and_then(|node| match node.head()? {
                Head::Instr { opcode, .. } => self.mode_after(opcode, &node.children),
                _ => None,
            });
            let (mode, is_constant) = written.unwrap_or((Bits::unknown(MODE_BITS), false));
            self.tokens.mode =
                self.states.new_mode(&mut self.out.graph, self.tokens.mode, mode, is_constant);
        }
        if touches.writes_sticky && self.repeats_sticky(instr) {
            site.kind = SiteKind::Redundant;
        }
    }

    /// The mode after a write to it, and whether all that was written is constant.
    fn mode_after(&self, opcode: Opcode, children: &[Id]) -> Option<(Bits, bool)> {
        let (graph, subtarget) = (&self.out.graph, self.out.view.subtarget);
        let (definition, mode) =
            (graph.book.definition(opcode)?, subtarget.register_for(Role::Mode)?);
        let mut evaluator = crate::lang::semantics::Evaluator::default();
        evaluator.reset(&definition.terms);
        let mut is_constant = true;
        let known = evaluator.eval(
            &definition.terms,
            definition.output(Output::Register(mode))?,
            &mut |input, bits| {
                let known = match input {
                    TermInput::Register(register) if register == mode => {
                        return graph.mode(self.tokens.mode);
                    }
                    TermInput::Operand(index) => {
                        graph[children[usize::from(index) - subtarget.info(opcode).defs]].known
                    }
                    _ => Bits::unknown(bits),
                };
                is_constant &= known.unknown == 0;
                known
            },
        );
        Some((known, is_constant))
    }

    /// Whether the instruction only writes the sticky register, with what it already holds.
    fn repeats_sticky(&mut self, instr: &Instr) -> bool {
        let view = self.out.view;
        let is_move = instr.opcode == name!("COPY")
            || view.subtarget.target.banks().iter().any(|&bank| {
                view.subtarget
                    .target
                    .movers(Shape { bank, bits: MODE_BITS })
                    .contains(&instr.opcode.as_str())
            });
        let written = match &*instr.operands {
            [Operand::Reg(RegOperand { reg: Reg::Physical(register), flags, .. }), source]
                if is_move && !flags.contains(RegFlags::DEAD) =>
            {
                let class = match source {
                    Operand::Reg(source) => self.read(source),
                    Operand::Imm(value) => Some(self.out.graph.constant(*value as u128, MODE_BITS)),
                    _ => None,
                };
                let constant = class.and_then(|class| self.out.graph[class].constant());
                constant
                    .map(|value| self.out.graph.constant(value, MODE_BITS))
                    .or(class)
                    .map(|class| (*register, class))
            }
            _ => None,
        };
        std::mem::replace(&mut self.sticky, written) == written && written.is_some() && !instr.fixed
    }
}
