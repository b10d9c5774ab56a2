//! What the loops of one function share.

use crate::analysis::DefUse;
use crate::machine::loops::LoopControl;
use crate::machine::{Shape, View};
use crate::mir::{BlockId, Instr, Name, RegOperand, VReg, name};
use crate::support::index::{Idx, IndexVec};

/// How many definitions are followed to find what a register is made from.
const MAX_CHAIN: usize = 16;

pub(crate) struct LoopContext<'a> {
    pub view: &'a View<'a>,
    pub control: &'a dyn LoopControl,
    def_use: DefUse<'a>,
    /// Each block's share of the instructions that a call of the function executes.
    pub shares: IndexVec<BlockId, f64>,
}

impl<'a> LoopContext<'a> {
    pub fn new(view: &'a View<'a>, control: &'a dyn LoopControl) -> Self {
        let function = view.function;
        let mut shares = view.loops.frequencies(&view.cfg);
        let is_real =
            |instr: &&Instr| !instr.is_debug() && !instr.is_phi() && whole_copy(instr).is_none();
        function.blocks().for_each(|block| {
            shares[block] *= function.instrs(block).iter().filter(is_real).count() as f64
        });
        let total = shares.iter().sum::<f64>().max(f64::EPSILON);
        shares.iter_mut().for_each(|share| *share /= total);
        Self { view, control, def_use: DefUse::new(function), shares }
    }

    pub fn definition(&self, vreg: VReg) -> Option<(BlockId, &'a Instr)> {
        Some((self.def_use.place(vreg)?.block, self.def_use.definition(vreg)?))
    }

    pub fn escapes(&self, vreg: VReg) -> bool {
        vreg.get() < self.view.function.registers.len() && self.def_use.escapes(vreg)
    }

    /// The integer in `vreg` as another register, unless it is a constant, plus an offset.
    pub fn root(&self, mut vreg: VReg) -> (Option<VReg>, i64) {
        let mut offset = 0;
        for _ in 0..MAX_CHAIN {
            let Some(instr) = self.def_use.definition(vreg) else { break };
            if let Some(value) = self.control.read_constant(instr) {
                return (None, offset + value);
            }
            match (whole_copy(instr), self.control.read_increment(instr)) {
                (Some((_, source)), _) => vreg = source,
                (_, Some(sum)) if sum.result == vreg => {
                    (vreg, offset) = (sum.source, offset + sum.amount)
                }
                _ => break,
            }
        }
        (Some(vreg), offset)
    }
}

/// The result and the source of a `COPY` between whole virtual registers.
pub(crate) fn whole_copy(instr: &Instr) -> Option<(VReg, VReg)> {
    let whole = |operand: &RegOperand| operand.vreg().filter(|_| operand.subreg.is_none());
    match &instr.operands[..] {
        [result, source] if instr.opcode == name!("COPY") => {
            Some((whole(result.as_reg()?)?, whole(source.as_reg().filter(|it| it.is_read())?)?))
        }
        _ => None,
    }
}

/// The function's registers, and after them those that would be added for one loop.
#[derive(Clone)]
pub(crate) struct LoopRegisters<'a> {
    view: &'a View<'a>,
    pub added: Vec<(Name, Shape)>,
}

impl<'a> LoopRegisters<'a> {
    pub fn new(view: &'a View<'a>) -> Self {
        Self { view, added: Vec::new() }
    }

    pub fn len(&self) -> usize {
        self.view.function.registers.len() + self.added.len()
    }

    pub fn add(&mut self, class: Name) -> VReg {
        let registers = self.view.subtarget.registers();
        let shape = registers.class(class.as_str()).map(|id| registers.classes[id].shape);
        self.added.push((class, shape.unwrap_or_default()));
        VReg::new(self.len() - 1)
    }

    fn addition(&self, vreg: VReg) -> Option<(Name, Shape)> {
        Some(self.added[vreg.get().checked_sub(self.view.function.registers.len())?])
    }

    /// `_` for a register without one.
    pub fn class(&self, vreg: VReg) -> Name {
        match self.addition(vreg) {
            Some((class, _)) => class,
            None => self.view.function.register_class(vreg).unwrap_or(name!("_")),
        }
    }

    pub fn shape(&self, vreg: VReg) -> Shape {
        self.addition(vreg).map_or_else(|| self.view.shape(vreg), |(_, shape)| shape)
    }

    /// Whether every register of class `inner` is in class `outer`.
    pub fn includes(&self, outer: Name, inner: Name) -> bool {
        let registers = self.view.subtarget.registers();
        let id = |class: Name| registers.class(class.as_str());
        outer == inner
            || id(outer)
                .zip(id(inner))
                .is_some_and(|(outer, inner)| registers.includes(outer, inner))
    }

    /// The result and the source of a copy that the register allocator can remove.
    pub fn renaming(&self, instr: &Instr) -> Option<(VReg, VReg)> {
        whole_copy(instr).filter(|&(result, source)| self.shape(result) == self.shape(source))
    }
}
