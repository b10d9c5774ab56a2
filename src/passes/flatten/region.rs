//! Finds the divergent branches that cost more than running their arms in all lanes.

use itertools::Itertools;

use super::refusal::Obstacle;
use super::speculation::{Holding, Speculation};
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

/// A block's last instructions: one that leaves only some lanes active for `arm`, and a jump.
struct Fork<'a> {
    instr: &'a Instr,
    arm: BlockId,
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
    let join = finder.branch(head, 1.0, 0)?;
    let Finder { speculation, region, .. } = finder;
    require(speculation.is_hidden(), Obstacle::MaskEscapes)?;
    require(region.gain > 0.0, Obstacle::Dearer(-region.gain))?;
    Ok(Region { join, ..region })
}

impl<'a> Finder<'_, 'a> {
    /// Takes in the branch at the end of `head`, which this share of the waves reach. Returns the
    /// block where they meet again, of which only the PHIs are taken in.
    fn branch(&mut self, head: BlockId, share: f32, depth: usize) -> Result<BlockId, Obstacle> {
        let view = self.speculation.view;
        let fork = self.fork(head).ok_or(Obstacle::Shape)?;
        require(depth < MAX_NESTING, Obstacle::TooBig)?;
        require(view.lane_effect(fork.instr) == Some(LaneEffect::Split), Obstacle::Shape)?;
        let mask = fork.instr.uses().exactly_one().or(Err(Obstacle::Shape))?;
        require(fork.instr.regs().all(|operand| operand.subreg.is_none()), Obstacle::Shape)?;
        self.speculation.read_by_lane(mask);
        let last = self.arm(head, &fork, share, depth)?;
        self.phis(fork.skip, mask, last)?;
        let LaneEffect::Switch(_) = self.close(&fork)? else { return Ok(fork.skip) };

        self.code(fork.skip, share)?;
        let other = self.fork(fork.skip).ok_or(Obstacle::Shape)?;
        require(
            matches!(view.lane_effect(other.instr), Some(LaneEffect::Switch(_))),
            Obstacle::Shape,
        )?;
        self.arm(fork.skip, &other, share, depth)?;
        self.phis(other.skip, mask, fork.skip)?;
        require(matches!(self.close(&other)?, LaneEffect::Rejoin(_)), Obstacle::Shape)?;
        Ok(other.skip)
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
        let (arm, share) =
            if skip == first { (second, second_share) } else { (first, first_share) };
        // Nothing may branch before it does.
        let code = view.function.instrs(block).iter();
        let earliest = { code }.find(|each| view.has_trait(each, Traits::TERMINATOR))?;
        (std::ptr::eq(earliest, instr) && !instr.fixed && view.cfg.predecessors[skip].len() == 2)
            .then_some(Fork { instr, arm, skip, share: share as f32 })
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
    fn arm(
        &mut self,
        head: BlockId,
        fork: &Fork<'a>,
        share: f32,
        depth: usize,
    ) -> Result<BlockId, Obstacle> {
        let view = self.speculation.view;
        let runs = if view.is_for_size() { 1.0 } else { share };
        self.region.gain += runs * self.speculation.book.library.weights.branch;
        let share = share * fork.share;
        self.region.control.push(fork.instr);
        let (mut last, mut block) = (head, fork.arm);
        while block != fork.skip {
            let has_phi = view.function.instrs(block).first().is_some_and(Instr::is_phi);
            let has_control = self.rejoins(block).next().is_some();
            let is_plain = view.cfg.predecessors[block][..] == [last] && !has_phi && !has_control;
            require(is_plain, Obstacle::Shape)?;
            self.code(block, share)?;
            while self.branches(block).next().is_some() {
                block = self.branch(block, share, depth + 1)?;
                self.code(block, share)?;
            }
            let [(next, _)] = view.cfg.successors[block][..] else { return Err(Obstacle::Shape) };
            (last, block) = (block, next);
        }
        require(last != head, Obstacle::Shape).map(|()| last)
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
        let (view, saved) =
            (self.speculation.view, fork.instr.defs().exactly_one().or(Err(Obstacle::Shape))?);
        let (instr, effect) = self.rejoins(fork.skip).exactly_one().or(Err(Obstacle::Shape))?;
        let earliest =
            view.function.instrs(fork.skip).iter().find(|each| view.lane_effect(each).is_some());
        let is_own = instr.uses().eq([saved]) && self.speculation.usage(saved).readers == 1;
        require(earliest.is_some_and(|earliest| std::ptr::eq(earliest, instr)), Obstacle::Shape)?;
        require(is_own && !instr.fixed && self.can_vanish(fork.skip), Obstacle::Shared)?;
        self.region.control.extend((effect == LaneEffect::Rejoin(saved)).then_some(instr));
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
        let (view, weights) = (self.speculation.view, &self.speculation.book.library.weights);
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
