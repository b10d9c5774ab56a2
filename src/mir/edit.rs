//! Changing a function, and finding its definitions and uses.

use std::sync::Arc;

use super::text::memory;
use super::{
    AccessFlags, BlockId, Instr, MachineFunction, Operand, Place, Reg, RegFlags, RegOperand, VReg,
    name,
};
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

/// The edits that passes share.
impl MachineFunction {
    pub(crate) fn instr_mut(&mut self, place: Place) -> &mut Instr {
        &mut self.blocks[place.block].instrs[place.index]
    }

    pub(crate) fn instrs_mut(&mut self) -> impl Iterator<Item = &mut Instr> {
        self.blocks.iter_mut().flat_map(|block| &mut block.instrs)
    }

    /// A new register of the same class.
    pub(crate) fn add_register_like(&mut self, vreg: VReg) -> VReg {
        self.add_register(self.register_class(vreg).unwrap_or(name!("_")))
    }

    /// Puts each instruction in front of the one that is now at its place. Those for one place keep
    /// their order.
    pub(crate) fn insert_all(&mut self, mut new: Vec<(Place, Instr)>) {
        new.sort_by_key(|(place, _)| *place);
        for in_block in new.chunk_by(|a, b| a.0.block == b.0.block) {
            let instrs = &mut self.blocks[in_block[0].0.block].instrs;
            let mut old = std::mem::take(instrs).into_iter();
            let mut taken = 0;
            for (place, instr) in in_block {
                instrs.extend(old.by_ref().take(place.index - taken));
                instrs.push(instr.clone());
                taken = place.index;
            }
            instrs.extend(old);
        }
    }

    /// Makes an instruction put its first result in a new register. Returns the copy from there to
    /// where the result went before, for the caller to insert.
    pub(crate) fn copy_result(&mut self, place: Place, class: impl Into<super::Name>) -> Instr {
        let new = self.add_register(class);
        let instr = self.instr_mut(place);
        let old = std::mem::replace(&mut instr.operands[0], Operand::def(new));
        Instr::new(name!("COPY"), [old, Operand::read(new)]).beside(instr)
    }

    /// Takes the `killed` flags off registers that may now be read later than before.
    pub(crate) fn clear_kills(&mut self, lives_longer: impl Fn(VReg) -> bool) {
        for instr in self.instrs_mut() {
            instr
                .clear_flags(RegFlags::KILLED, |operand| operand.vreg().is_some_and(&lives_longer));
        }
    }

    /// Has debug instructions name nothing in place of registers that are gone, or hold something else.
    pub(crate) fn forget_in_debug(&mut self, is_gone: impl Fn(VReg) -> bool) {
        for instr in self.instrs_mut().filter(|instr| instr.is_debug()) {
            for operand in instr.regs_mut().filter(|operand| operand.vreg().is_some_and(&is_gone)) {
                *operand = RegOperand::new(Reg::None, operand.flags);
            }
        }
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
        let annotations = Arc::make_mut(self.annotations.get_or_insert_default());
        annotations.memory = Some(operands.trim().into());
        annotations.accesses = memory::parse(operands.trim(), |_| None);
        let is_balanced = operands.matches('(').count() == operands.matches(')').count();
        let kinds = AccessFlags::LOAD | AccessFlags::STORE;
        let are_accesses = !self.accesses().is_empty()
            && self.accesses().iter().all(|access| access.flags.intersects(kinds));
        if is_balanced && are_accesses && !operands.contains(['\n', '\r']) {
            return Ok(self);
        }
        let message = format!("`{}` is no list of memory operands", operands.escape_debug());
        Err(Error::new(ErrorKind::Mir, message).with_hint("one is like `(load (s32), align 4)`"))
    }
}
