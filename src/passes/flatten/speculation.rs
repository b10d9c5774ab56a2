//! Which instructions may run in lanes that a branch had switched off.
//!
//! A pure instruction that works lane by lane may: the other lanes only get values that nothing reads.
//! A comparison's mask gets more bits, so it may go only where each lane reads its own bit, or through
//! bitwise operations to such places.

use std::cell::OnceCell;
use std::hash::{BuildHasher, Hash, Hasher};

use rustc_hash::{FxBuildHasher, FxHashMap, FxHasher};

use super::refusal::Obstacle;
use crate::analysis::{DefUse, effects};
use crate::lang::rules::Rulebook;
use crate::lang::semantics::{Definition, Output, Prim, TermId, TermInput};
use crate::machine::{OpcodeInfo, Role, Traits, View};
use crate::mir::{Instr, Operand, RegFlags, RegOperand, VReg, name};
use crate::passes::require;
use crate::support::index::IndexVec;

/// What a register holds, as far as moves and copies show.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) enum Holding {
    Undefined,
    Constant,
    #[default]
    Computed,
}

#[derive(Clone, Copy, Default)]
pub(super) struct Usage {
    pub content: Holding,
    pub readers: u32,
    /// How many instructions of the function are spelt like the one that computes it, and on equal values.
    pub twins: u32,
}

pub(super) struct Speculation<'a> {
    pub view: &'a View<'a>,
    pub book: &'a Rulebook,
    usage: OnceCell<IndexVec<VReg, Usage>>,
    /// The masks that get more bits, each with how many of its readers may still mind.
    masks: FxHashMap<VReg, u32>,
}

impl<'a> Speculation<'a> {
    pub fn new(view: &'a View<'a>, book: &'a Rulebook) -> Self {
        Self { view, book, usage: OnceCell::new(), masks: FxHashMap::default() }
    }

    /// Forgets the instructions that were admitted.
    pub fn restart(&mut self) {
        self.masks.clear();
    }

    /// Whether nothing can tell that the admitted instructions ran in more lanes.
    pub fn is_hidden(&self) -> bool {
        self.masks.values().all(|&readers| readers == 0)
    }

    pub fn usage(&self, vreg: VReg) -> Usage {
        self.usage.get_or_init(|| self.survey())[vreg]
    }

    fn survey(&self) -> IndexVec<VReg, Usage> {
        let function = self.view.function;
        let mut all = IndexVec::filled(Usage::default(), function.registers.len());
        let instrs =
            self.view.cfg.reverse_postorder.iter().flat_map(|&block| function.instrs(block));
        for instr in instrs {
            let content = match &instr.operands[..] {
                _ if instr.opcode == name!("IMPLICIT_DEF") => Holding::Undefined,
                [_, Operand::Imm(_), ..] if self.is_move(instr) => Holding::Constant,
                [_, Operand::Reg(from), ..] if instr.opcode == name!("COPY") => {
                    from.vreg().map_or(Holding::Computed, |from| all[from].content)
                }
                _ => continue,
            };
            instr.defs().for_each(|vreg| all[vreg].content = content);
        }
        let def_use = DefUse::new(function);
        function.registers().for_each(|vreg| all[vreg].readers = def_use.reads(vreg));
        self.count_twins(&mut all);
        all
    }

    /// Numbers the values by a hash. It only sets a price, so a collision does no harm.
    fn count_twins(&self, all: &mut IndexVec<VReg, Usage>) {
        let (view, mut counts) = (self.view, FxHashMap::<u64, u32>::default());
        let mut numbers: IndexVec<VReg, u64> =
            view.function.registers().map(|vreg| FxBuildHasher.hash_one(vreg)).collect();
        for instr in
            view.cfg.reverse_postorder.iter().flat_map(|&block| view.function.instrs(block))
        {
            let is_computed = !instr.is_phi() && !view.has_trait(instr, Traits::EFFECTS);
            let Some(result) = instr.defs().next().filter(|_| is_computed) else { continue };
            let mut hasher = FxHasher::default();
            instr.opcode.hash(&mut hasher);
            for operand in &instr.operands[1..] {
                match operand {
                    Operand::Reg(read) => read
                        .vreg()
                        .filter(|_| !read.is_def())
                        .map(|vreg| (numbers[vreg], read.subreg))
                        .hash(&mut hasher),
                    other => other.hash(&mut hasher),
                }
            }
            if instr.opcode != name!("COPY") || instr.uses().next().is_some() {
                numbers[result] = hasher.finish();
            }
            *counts.entry(numbers[result]).or_default() += 1;
        }
        numbers
            .entries()
            .for_each(|(vreg, number)| all[vreg].twins = counts.get(number).copied().unwrap_or(1));
    }

    fn is_move(&self, instr: &Instr) -> bool {
        let shape = instr.defs().next().map(|vreg| self.view.shape(vreg));
        shape.is_some_and(|shape| {
            self.view.subtarget.movers(shape).any(|info| info.name == instr.opcode)
        })
    }

    /// Notes a read of `mask` in which each lane takes only its own bit.
    pub fn read_by_lane(&mut self, mask: VReg) {
        self.masks.entry(mask).and_modify(|readers| *readers -= 1);
    }

    /// Takes the instruction into the code that will run in more lanes, and returns its weight.
    pub fn admit(&mut self, instr: &Instr) -> Result<f32, Obstacle> {
        let (view, info) =
            (self.view, self.view.info(instr).ok_or(Obstacle::NoSemantics(instr.opcode))?);
        require(self.is_pure(instr, info), Obstacle::Effect(instr.opcode))?;
        if instr.opcode == name!("COPY") {
            if instr.defs().all(|vreg| view.is_uniform(vreg)) {
                self.pass_on_masks(instr);
            }
            return Ok(view.size(instr).map_or(0.0, |size| self.book.library.weights.of(size)));
        }
        if [name!("REG_SEQUENCE"), name!("INSERT_SUBREG"), name!("IMPLICIT_DEF")]
            .contains(&instr.opcode)
        {
            return Ok(0.0);
        }
        require(self.book.has_definition(info), Obstacle::NoSemantics(instr.opcode))?;
        let is_gathered = |vreg: VReg| {
            view.is_uniform(vreg) && view.subtarget.has_role(&info.implicit_uses, Role::Lanes)
        };
        if info.traits.contains(Traits::CONVERGENT)
            || instr.defs().any(is_gathered)
            || instr.uses().any(|vreg| self.masks.contains_key(&vreg))
        {
            let definition =
                self.book.definition(info.id).ok_or(Obstacle::NoSemantics(instr.opcode))?;
            self.follow_masks(instr, info, definition)?;
        }
        // Most moves end up as operands.
        let weight = self.book.library.weights.of_opcode(info);
        Ok(if self.is_move(instr) { 0.0 } else { weight })
    }

    fn is_pure(&self, instr: &Instr, info: &OpcodeInfo) -> bool {
        let is_harmless =
            |(register, operand): (_, &RegOperand)| match self.view.subtarget.role(register) {
                Some(Role::Flag) => true,
                Some(Role::Lanes | Role::Mode) => operand.is_implicit() && !operand.is_def(),
                Some(Role::Scratch) => operand.flags.contains(RegFlags::DEAD),
                _ => false,
            };
        effects::may_speculate(info, instr) && instr.physical_regs().all(is_harmless)
    }

    /// For an instruction that makes each bit of its result from the same bit of its operands.
    fn pass_on_masks(&mut self, instr: &Instr) {
        let is_dead = |(_, operand): (_, &RegOperand)| {
            !operand.is_def() || operand.flags.contains(RegFlags::DEAD)
        };
        let bits = |vreg: VReg| self.view.shape(vreg).bits;
        let is_whole = instr.defs().all(|to| instr.uses().all(|from| bits(from) == bits(to)))
            && instr.regs().all(|operand| operand.subreg.is_none());
        if is_whole
            && instr.physical_regs().all(is_dead)
            && instr.uses().any(|vreg| self.masks.contains_key(&vreg))
        {
            instr.uses().for_each(|vreg| self.read_by_lane(vreg));
            instr.defs().for_each(|vreg| self.widen(vreg));
        }
    }

    fn widen(&mut self, mask: VReg) {
        self.masks.insert(mask, self.usage(mask).readers);
    }

    /// Refuses an instruction that sees other lanes in any way but by making a mask.
    fn follow_masks(
        &mut self,
        instr: &Instr,
        info: &OpcodeInfo,
        definition: &Definition,
    ) -> Result<(), Obstacle> {
        let (terms, refusal) = (&definition.terms, Obstacle::CrossLane(instr.opcode));
        let crosses = |prim| matches!(prim, Prim::ReadLane | Prim::FirstLane | Prim::Exchange);
        require(terms.all.iter().all(|term| !crosses(term.prim)), refusal)?;
        if !self.view.subtarget.has_role(&info.implicit_uses, Role::Lanes) {
            require(!info.traits.contains(Traits::CONVERGENT), refusal)?;
            if info.defs == 1
                && is_bitwise(definition, definition.output(Output::Operand(0)).ok_or(refusal)?)
            {
                self.pass_on_masks(instr);
            }
            return Ok(());
        }
        let mut makes_mask = false;
        for (index, operand) in instr.operands.iter().enumerate() {
            let Some(vreg) = operand.as_reg().and_then(|operand| operand.vreg()) else { continue };
            if index < info.defs && self.view.is_uniform(vreg) {
                let result = definition.output(Output::Operand(index));
                require(result.is_some_and(|term| terms[term].prim == Prim::Ballot), refusal)?;
                self.widen(vreg);
                makes_mask = true;
            } else if (info.defs..info.operands.len()).contains(&index)
                && operand.as_reg().is_some_and(|each| each.is_read() && each.subreg.is_none())
                && is_read_by_lane(definition, index)
            {
                self.read_by_lane(vreg);
            }
        }
        require(makes_mask || !info.traits.contains(Traits::CONVERGENT), refusal)
    }
}

/// Whether each lane reads only its own bit of this operand.
fn is_read_by_lane(definition: &Definition, operand: usize) -> bool {
    let terms = &definition.terms;
    let is_it =
        |&term: &TermId| terms[term].prim == Prim::Input(TermInput::Operand(operand as u16));
    terms.all.iter().all(|term| term.prim == Prim::LaneBit || !term.args.iter().any(is_it))
        && !definition.outputs.iter().any(|(_, term)| is_it(term))
}

/// Whether each bit of the term depends only on the same bit of the operands.
fn is_bitwise(definition: &Definition, term: TermId) -> bool {
    let mut is_bitwise: IndexVec<TermId, bool> = IndexVec::default();
    for each in definition.terms.all.iter() {
        let joins = matches!(each.prim, Prim::And | Prim::Or | Prim::Xor | Prim::Not);
        let is_leaf = matches!(each.prim, Prim::Const(_) | Prim::Input(TermInput::Operand(_)));
        is_bitwise.push(is_leaf || joins && each.args.iter().all(|&arg| is_bitwise[arg]));
    }
    is_bitwise[term]
}
