//! Which per-lane registers hold the same value in all active lanes.
//!
//! An instruction's result does if its semantics do not read the lane's number or its own memory, and all
//! its operands do. A lane mask counts as such an operand only if all its lanes agree. A PHI passes that on
//! unless lanes meet again at its block, since otherwise the whole wave came by one edge. Values are
//! taken to be uniform until shown otherwise, which is right by induction over the trips of a loop.
//!
//! Lanes that leave a loop at different times keep the values of different trips. So nothing that such a
//! loop computes counts as uniform, and neither does anything in a function whose lanes we cannot follow.

use smallvec::SmallVec;

use crate::lang::rules::Rulebook;
use crate::lang::semantics::{Prim, TermInput};
use crate::machine::{LaneEffect, OpcodeInfo, Traits, View};
use crate::mir::{BlockId, Instr, Operand, Reg, VReg, name};
use crate::support::index::IndexVec;

pub(crate) struct Uniformity {
    /// For a scalar register, whether its bits may differ among the active lanes, if it is read as a mask.
    differs: IndexVec<VReg, bool>,
}

impl Uniformity {
    /// `effects` are all the changes to the lanes, with their blocks.
    pub fn new(view: &View, book: &Rulebook, effects: &[(BlockId, LaneEffect)]) -> Self {
        let function = view.function;
        let is_wild = |effect| matches!(effect, LaneEffect::Unknown | LaneEffect::WidenInputs);
        if view.subtarget.lanes == 1
            || view.loops.irreducible
            || effects.iter().any(|it| is_wild(it.1))
        {
            return Self::none(view);
        }
        let mut meets = IndexVec::filled(false, function.blocks.len());
        let mut divergent_loops = Vec::new();
        for &(block, effect) in effects {
            meets[block] |= matches!(effect, LaneEffect::Rejoin(_) | LaneEffect::Switch(_));
            if let LaneEffect::Repeat(_) = effect {
                divergent_loops.extend(view.loops.innermost[block]);
            }
        }
        let mut this = Self { differs: IndexVec::filled(false, function.registers.len()) };
        let mut open: Vec<&Instr> = Vec::new();
        for &block in &view.cfg.reverse_postorder {
            let diverges = view.loops.around(block).any(|id| divergent_loops.contains(&id));
            for instr in function.instrs(block) {
                if diverges || instr.is_phi() && meets[block] || !this.keeps(view, book, instr) {
                    instr.defs().for_each(|vreg| this.differs[vreg] = true);
                } else if view.loops.loops.len() > 0 {
                    open.push(instr);
                }
            }
        }
        loop {
            let before = open.len();
            open.retain(|instr| {
                let keeps = this.keeps(view, book, instr);
                instr.defs().for_each(|vreg| this.differs[vreg] = !keeps);
                keeps
            });
            if open.len() == before {
                return this;
            }
        }
    }

    pub fn none(view: &View) -> Self {
        Self { differs: IndexVec::filled(true, view.function.registers.len()) }
    }

    pub fn holds(&self, view: &View, vreg: VReg) -> bool {
        !self.differs[vreg] || view.is_uniform(vreg)
    }

    /// Whether the instruction's results are uniform, by what is known of its operands so far.
    fn keeps(&self, view: &View, book: &Rulebook, instr: &Instr) -> bool {
        let Some(result) = instr.defs().next() else { return false };
        let is_same = |operand: &Operand| match operand.as_reg().filter(|it| !it.is_def()) {
            Some(read) if let Reg::Virtual(vreg) = read.reg => {
                read.is_read() && self.holds(view, vreg)
            }
            Some(read) => read.is_implicit(),
            None => true,
        };
        if !instr.operands.iter().all(is_same) {
            return false;
        }
        if instr.is_phi() || [name!("COPY"), name!("REG_SEQUENCE")].contains(&instr.opcode) {
            return !view.is_uniform(result) || instr.uses().all(|vreg| !self.differs[vreg]);
        }
        let is_per_lane = |info: &&OpcodeInfo| {
            view.subtarget.has_role(&info.implicit_uses, crate::machine::Role::Lanes)
                && !info.traits.intersects(Traits::EFFECTS | Traits::CONVERGENT)
        };
        let masks = view.info(instr).filter(is_per_lane).and_then(|info| masks_of(book, info));
        let agrees = |&index: &usize| {
            instr
                .operands
                .get(index)
                .and_then(Operand::whole_read)
                .is_some_and(|it| !self.differs[it])
        };
        masks.is_some_and(|masks| masks.iter().all(agrees))
    }
}

/// The operands of which each lane reads its own bit. `None` if lanes can differ in any other way.
fn masks_of(book: &Rulebook, info: &OpcodeInfo) -> Option<SmallVec<[usize; 1]>> {
    let terms = &book.definition(info.id)?.terms;
    let mut masks = SmallVec::new();
    for term in terms.all.iter().filter(|term| term.prim == Prim::LaneBit) {
        let Prim::Input(TermInput::Operand(index)) = terms[term.args[0]].prim else { return None };
        masks.push(index.into());
    }
    (!book.varies_by_lane(info.id)).then_some(masks)
}
