//! Changing a function, and finding its definitions and uses.

use std::sync::Arc;

use super::{BlockId, Instr, MachineFunction, Operand, Reg, RegFlags, RegOperand, VReg};
use crate::support::error::{Error, ErrorKind};

/// An instruction is named by its block and its position in [`instrs`](Self::instrs). As with a `Vec`,
/// a position beyond the end panics. An edit is not checked: the optimizer leaves a function alone,
/// and says why, if it is not in SSA form.
impl MachineFunction {
    /// Puts `instr` in front of the one at `index`, or at the end if that is the block's length.
    pub fn insert(&mut self, block: BlockId, index: usize, instr: Instr) {
        self.revive(&instr);
        self.blocks[block].instrs.insert(index, instr);
    }

    /// Puts `instr` in the place of another, which it returns.
    pub fn replace(&mut self, block: BlockId, index: usize, instr: Instr) -> Instr {
        self.revive(&instr);
        std::mem::replace(&mut self.blocks[block].instrs[index], instr)
    }

    /// Takes an instruction out.
    pub fn remove(&mut self, block: BlockId, index: usize) -> Instr {
        self.blocks[block].instrs.remove(index)
    }

    /// Where `register` is first defined. This walks the function.
    pub fn definition(&self, register: VReg) -> Option<(BlockId, usize)> {
        self.places(move |instr| instr.defs().any(|each| each == register)).next()
    }

    /// Each instruction that reads `register`, in the order of the code. This walks the function.
    pub fn uses(&self, register: VReg) -> impl Iterator<Item = (BlockId, usize)> {
        self.places(move |instr| instr.uses().any(|each| each == register))
    }

    /// Makes all that read `old` read `new`.
    pub fn replace_uses(&mut self, old: VReg, new: VReg) {
        let operands =
            self.blocks.iter_mut().flat_map(|block| &mut block.instrs).flat_map(Instr::regs_mut);
        operands
            .filter(|each| !each.is_def() && each.vreg() == Some(old))
            .for_each(|each| each.reg = Reg::Virtual(new));
        self.forget_ends(&[new]);
    }

    fn places(&self, is_wanted: impl Fn(&Instr) -> bool) -> impl Iterator<Item = (BlockId, usize)> {
        let all = self
            .blocks()
            .flat_map(|block| (0..self.instrs(block).len()).map(move |index| (block, index)));
        all.filter(move |&(block, index)| is_wanted(&self.instrs(block)[index]))
    }

    /// What a new instruction reads may now live longer than the `killed` and `dead` flags say.
    fn revive(&mut self, instr: &Instr) {
        self.forget_ends(&instr.uses().collect::<Vec<_>>());
    }

    fn forget_ends(&mut self, registers: &[VReg]) {
        let is_theirs =
            |each: &RegOperand| each.vreg().is_some_and(|vreg| registers.contains(&vreg));
        let instrs = self.blocks.iter_mut().flat_map(|block| &mut block.instrs);
        instrs.for_each(|instr| instr.clear_flags(RegFlags::KILLED | RegFlags::DEAD, is_theirs));
    }
}

impl Instr {
    /// Its operands, to change.
    pub fn operands_mut(&mut self) -> &mut [Operand] {
        &mut self.operands
    }

    /// Its memory operands, as MIR has them after `::`.
    pub fn memory(&self) -> Option<&str> {
        self.annotations.as_ref()?.memory.as_deref()
    }

    /// Gives it memory operands, such as `(load (s32) from %ir.p, align 8)`. Without any, an access
    /// counts as volatile. The error is text of another form.
    pub fn with_memory(mut self, operands: &str) -> Result<Self, Error> {
        Arc::make_mut(self.annotations.get_or_insert_default()).memory =
            Some(operands.trim().into());
        let is_balanced = operands.matches('(').count() == operands.matches(')').count();
        let are_accesses = self
            .memory_operands()
            .is_some_and(|all| !all.is_empty() && all.iter().all(|each| each.is_access()));
        if is_balanced && are_accesses && !operands.contains(['\n', '\r']) {
            return Ok(self);
        }
        let message = format!("`{}` is no list of memory operands", operands.escape_debug());
        Err(Error::new(ErrorKind::Mir, message).with_hint("one is like `(load (s32), align 4)`"))
    }
}
