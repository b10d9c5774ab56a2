//! Finds the divergent branches that cost more than running their arms in all lanes.

use itertools::Itertools;

use super::refusal::Obstacle;
use super::speculation::{Holding, Speculation};
use crate::analysis::branches::{Branch, BranchFinder, Irregularity, Step};
use crate::machine::{LaneEffect, Shape, Traits};
use crate::mir::{BlockId, Instr, Operand, VReg};
use crate::passes::require;

/// How deeply the branches of one region may nest.
const MAX_NESTING: usize = 4;
/// How many instructions and blocks one region may have, moves and copies included.
const MAX_SIZE: usize = 200;

/// A branch with all that lies between it and the block where its lanes meet again.
pub(super) struct Region<'a> {
    pub head: BlockId,
    pub join: BlockId,
    /// What takes the branch's place.
    pub steps: Vec<RegionStep<'a>>,
    /// The instructions that switch lanes off and on.
    pub control: Vec<&'a Instr>,
    /// The weight that is saved each time that the head runs.
    pub gain: f32,
}

pub(super) enum RegionStep<'a> {
    /// A block's instructions, without its PHIs and its control.
    Code(BlockId),
    /// The PHI's result is this register. Any other input is undefined.
    Copy(&'a Instr, VReg),
    /// The PHI's result is `yes` in the lanes of `mask`, and `no` in the others.
    Select { phi: &'a Instr, mask: VReg, no: VReg, yes: VReg },
}

/// A block's last instructions: one that leaves only some lanes active for an arm, and a jump.
struct Fork<'a> {
    instr: &'a Instr,
    /// Where the other lanes wait.
    skip: BlockId,
    /// The share of the waves that take the arm.
    share: f32,
}

struct Finder<'s, 'a> {
    speculation: &'s mut Speculation<'a>,
    region: Region<'a>,
    word: Shape,
    size: usize,
}

/// The region that starts with the branch at the end of `head`, if it can go and that pays. `word` is
/// what one select makes.
pub(super) fn find<'a>(
    speculation: &mut Speculation<'a>,
    head: BlockId,
    word: Shape,
) -> Result<Region<'a>, Obstacle> {
    speculation.restart();
    let region = Region { head, join: head, steps: Vec::new(), control: Vec::new(), gain: 0.0 };
    let mut finder = Finder { speculation, region, word, size: 0 };
    let join = finder.outermost(head)?;
    let Finder { speculation, region, .. } = finder;
    require(speculation.is_hidden(), Obstacle::MaskEscapes)?;
    require(region.gain > 0.0, Obstacle::Dearer(-region.gain))?;
    Ok(Region { join, ..region })
}

impl<'a> Finder<'_, 'a> {
    /// Takes in the branch at the end of `head`, and its `else`. Returns the block where the lanes meet
    /// again, of which only the PHIs are taken in.
    fn outermost(&mut self, head: BlockId) -> Result<BlockId, Obstacle> {
        let first = self.branch_at(head)?;
        let Some(mask) = self.branch(&first, None, 1.0)? else { return Ok(first.join) };
        self.code(first.join, 1.0)?;
        let second = self.branch_at(first.join)?;
        self.branch(&second, Some(mask), 1.0)?;
        Ok(second.join)
    }

    fn branch_at(&self, head: BlockId) -> Result<Branch, Obstacle> {
        let view = self.speculation.view;
        self.fork(head).and_then(|fork| view.lane_effect(fork.instr)).ok_or(Obstacle::Shape)?;
        let finder = BranchFinder { cfg: &view.cfg, blocks: MAX_SIZE, nesting: MAX_NESTING };
        finder.branch_at(head).map_err(|irregularity| match irregularity {
            Irregularity::Shape => Obstacle::Shape,
            Irregularity::TooBig => Obstacle::TooBig,
        })
    }

    /// Takes in a branch that this share of the waves reach, with the PHIs of its join.
    ///
    /// An `if`-`else` is two branches in a row, each of which skips one arm. The first returns its
    /// mask, and the second must be given that as `otherwise`.
    fn branch(
        &mut self,
        branch: &Branch,
        otherwise: Option<VReg>,
        share: f32,
    ) -> Result<Option<VReg>, Obstacle> {
        let fork = self.fork(branch.head).ok_or(Obstacle::Shape)?;
        let effect = self.speculation.view.lane_effect(fork.instr);
        if let Some(mask) = otherwise {
            require(matches!(effect, Some(LaneEffect::Switch(_))), Obstacle::Shape)?;
            self.arm(branch, &fork, share)?;
            self.phis(branch.join, mask, branch.head)?;
            require(matches!(self.close(&fork)?, LaneEffect::Rejoin(_)), Obstacle::Shape)?;
            return Ok(None);
        }
        require(effect == Some(LaneEffect::Split), Obstacle::Shape)?;
        let mask = fork.instr.uses().exactly_one().or(Err(Obstacle::Shape))?;
        require(fork.instr.regs().all(|operand| operand.subreg.is_none()), Obstacle::Shape)?;
        self.speculation.read_by_lane(mask);
        let last = self.arm(branch, &fork, share)?;
        self.phis(branch.join, mask, last)?;
        Ok(matches!(self.close(&fork)?, LaneEffect::Switch(_)).then_some(mask))
    }

    fn fork(&self, block: BlockId) -> Option<Fork<'a>> {
        let view = self.speculation.view;
        let [(first, first_share), (second, second_share)] = view.cfg.successors[block][..] else {
            return None;
        };
        let instr = self.branches(block).exactly_one().ok()?;
        let skip = instr.operands.iter().find_map(|operand| match *operand {
            Operand::Block(skip) if [first, second].contains(&skip) => Some(skip),
            _ => None,
        })?;
        let share = if skip == first { second_share } else { first_share };
        // Nothing may branch before it does.
        let mut code = view.function.instrs(block).iter();
        let earliest = code.find(|each| view.has_trait(each, Traits::TERMINATOR))?;
        (std::ptr::eq(earliest, instr) && !instr.fixed && view.cfg.predecessors[skip].len() == 2)
            .then_some(Fork { instr, skip, share: share as f32 })
    }

    /// The block's terminators, but for plain jumps.
    fn branches(&self, block: BlockId) -> impl Iterator<Item = &'a Instr> + use<'a> {
        let view = self.speculation.view;
        let code = view.function.instrs(block).iter().rev().filter(|instr| !instr.is_debug());
        let ends = code.take_while(|instr| view.has_trait(instr, Traits::TERMINATOR));
        ends.filter(|instr| {
            !(view.has_trait(instr, Traits::BARRIER)
                && matches!(instr.operands[..], [Operand::Block(_)]))
        })
    }

    /// Takes in the blocks from the fork to where the other lanes wait, and returns the last.
    fn arm(&mut self, branch: &Branch, fork: &Fork<'a>, share: f32) -> Result<BlockId, Obstacle> {
        let view = self.speculation.view;
        let [_, arm] = branch.arms_from(fork.skip).ok_or(Obstacle::Shape)?;
        let runs = if view.is_for_size() { 1.0 } else { share };
        self.region.gain += runs * self.speculation.book.library.weights.branch;
        self.region.control.push(fork.instr);
        let share = share * fork.share;
        let mut otherwise = None;
        for step in &arm.steps {
            match *step {
                Step::Branch(ref inner) => otherwise = self.branch(inner, otherwise, share)?,
                Step::Block(block) => {
                    require(self.is_plain(block, otherwise.is_some()), Obstacle::Shape)?;
                    self.code(block, share)?;
                }
            }
        }
        match arm.steps.last() {
            Some(&Step::Block(last)) => Ok(last),
            _ => Err(Obstacle::Shape),
        }
    }

    /// Whether a block of an arm has no PHI and no control but those of the branches before and after it.
    fn is_plain(&self, block: BlockId, must_branch: bool) -> bool {
        let view = self.speculation.view;
        let is_join = view.cfg.predecessors[block].len() > 1;
        let is_head = view.cfg.successors[block].len() > 1;
        let has_phi = view.function.instrs(block).first().is_some_and(Instr::is_phi);
        (is_join || !has_phi && self.rejoins(block).next().is_none())
            && (is_head || !must_branch && self.branches(block).next().is_none())
    }

    /// The instructions that bring lanes back at the top of the block.
    fn rejoins(&self, block: BlockId) -> impl Iterator<Item = (&'a Instr, LaneEffect)> + use<'a> {
        let view = self.speculation.view;
        let effects = view.function.instrs(block).iter();
        let effects = effects.filter_map(|instr| Some((instr, view.lane_effect(instr)?)));
        effects
            .filter(|(_, effect)| matches!(effect, LaneEffect::Rejoin(_) | LaneEffect::Switch(_)))
    }

    /// What the block where the fork's lanes wait does with them. Nothing else may read their mask.
    fn close(&mut self, fork: &Fork<'a>) -> Result<LaneEffect, Obstacle> {
        let view = self.speculation.view;
        let saved = fork.instr.defs().exactly_one().or(Err(Obstacle::Shape))?;
        let (instr, effect) = self.rejoins(fork.skip).exactly_one().or(Err(Obstacle::Shape))?;
        let earliest =
            view.function.instrs(fork.skip).iter().find(|each| view.lane_effect(each).is_some());
        let is_own = instr.uses().eq([saved]) && self.speculation.usage(saved).readers == 1;
        require(earliest.is_some_and(|earliest| std::ptr::eq(earliest, instr)), Obstacle::Shape)?;
        require(is_own && !instr.fixed && self.can_vanish(fork.skip), Obstacle::Shared)?;
        if effect == LaneEffect::Rejoin(saved) {
            self.region.control.push(instr);
        }
        Ok(effect)
    }

    fn can_vanish(&self, block: BlockId) -> bool {
        let block = &self.speculation.view.function.blocks[block];
        block.live_ins.is_empty() && !block.title.contains("address-taken")
    }

    /// Takes in a block that only this share of the waves need.
    fn code(&mut self, block: BlockId, share: f32) -> Result<(), Obstacle> {
        let view = self.speculation.view;
        let code = view.function.instrs(block).iter().filter(|instr| !instr.is_debug());
        self.size += 1 + code.clone().take(MAX_SIZE).count();
        require(self.size <= MAX_SIZE, Obstacle::TooBig)?;
        require(self.can_vanish(block), Obstacle::Shared)?;
        let share = if view.is_for_size() { 1.0 } else { share };
        // Most arms are refused here, before the whole function is surveyed for twins.
        let code = code.filter(|instr| !super::is_control(view, instr));
        let weights: Vec<f32> =
            code.clone().map(|instr| self.speculation.admit(instr)).try_collect()?;
        for (instr, weight) in code.zip(weights) {
            // Outside their branches, equal instructions become one.
            let twins = instr.defs().next().map_or(1, |vreg| self.speculation.usage(vreg).twins);
            let added = (1.0 / twins as f32 - share).max(0.0);
            self.region.gain -= added * weight;
        }
        self.region.steps.push(RegionStep::Code(block));
        Ok(())
    }

    /// Takes in the block's PHIs. The lanes in `mask` come from `taken`, and the rest from one other block.
    fn phis(&mut self, block: BlockId, mask: VReg, taken: BlockId) -> Result<(), Obstacle> {
        let view = self.speculation.view;
        let weights = &self.speculation.book.library.weights;
        let word = self.word;
        for phi in view.function.instrs(block).iter().take_while(|instr| instr.is_phi()) {
            let [_, Operand::Reg(a), Operand::Block(from), Operand::Reg(b), _] = phi.operands[..]
            else {
                return Err(Obstacle::Phi);
            };
            let shape = view.shape(phi.defs().next().filter(|_| !phi.fixed).ok_or(Obstacle::Phi)?);
            let [no, yes] = if from == taken { [b, a] } else { [a, b] }.map(|input| {
                let vreg = input.vreg().filter(|&vreg| {
                    input.subreg.is_none() && view.shape(vreg).bits == shape.bits
                })?;
                let content = self.speculation.usage(vreg).content;
                Some((vreg, if input.is_read() { content } else { Holding::Undefined }))
            });
            self.region.steps.push(match no.zip(yes).ok_or(Obstacle::Phi)? {
                ((_, Holding::Undefined), (only, content))
                | ((only, content), (_, Holding::Undefined)) => {
                    require(
                        content != Holding::Undefined || phi.uses().contains(&only),
                        Obstacle::Phi,
                    )?;
                    RegionStep::Copy(phi, only)
                }
                ((no, first), (yes, second)) => {
                    let fits = |vreg| view.shape(vreg).bank.overlaps(word.bank);
                    let is_words =
                        shape.bank.overlaps(word.bank) && shape.bits.is_multiple_of(word.bits);
                    require(fits(no) && fits(yes) && is_words, Obstacle::Phi)?;
                    // A select of a constant only takes the place of its move.
                    if first != Holding::Constant && second != Holding::Constant {
                        self.region.gain -= f32::from(shape.bits / word.bits) * weights.instruction;
                    }
                    RegionStep::Select { phi, mask, no, yes }
                }
            });
        }
        Ok(())
    }
}
