//! Makes one block of a loop whose branches have short arms, as saturation has.
//!
//! Both arms then run, and selects take the place of PHIs. So an arm may only compute, except that
//! both may end in a store to one address.

use std::collections::BTreeMap;

use itertools::Itertools;
use rustc_hash::FxHashSet;

use super::{Memory, Reason};
use crate::analysis::effects::may_speculate;
use crate::machine::loops::{Condition, LoopControl};
use crate::machine::{Traits, View};
use crate::mir::{AliasClasses, Block, BlockId, Instr, MachineFunction, Name, Operand, VReg};

const MAX_BLOCKS: usize = 24;
/// Without copies, and with the selects of the branches inside it.
const MAX_ARM_INSTRUCTIONS: usize = 6;
/// A division is worth its branch.
const MAX_ARM_LATENCY: u32 = 4;

pub(super) struct Joined {
    /// Of each instruction in the one block.
    pub memory: Vec<Memory>,
    /// About how much longer an iteration has become.
    pub extra_cycles: f64,
}

/// A block of the loop.
#[derive(Clone)]
struct Piece {
    code: Vec<(Instr, Memory)>,
    end: Vec<Instr>,
    successors: Vec<(BlockId, Option<u32>)>,
}

struct Joiner<'a> {
    view: &'a View<'a>,
    control: &'a dyn LoopControl,
    function: &'a mut MachineFunction,
    header: BlockId,
    pieces: BTreeMap<BlockId, Piece>,
    extra_cycles: f64,
}

/// Puts the whole loop into its header. `function` is a copy of the view's, in which the loop is unchanged.
pub(super) fn join_arms(
    view: &View,
    function: &mut MachineFunction,
    header: BlockId,
    excluded: &FxHashSet<BlockId>,
    memory: impl Fn((BlockId, usize), &Instr) -> Memory,
) -> Result<Joined, Reason> {
    let control = view.subtarget.target.loop_control().ok_or(Reason::Target)?;
    let (mut pieces, mut pending) = (BTreeMap::new(), vec![header]);
    while let Some(block) = pending.pop() {
        if view.loops.innermost[block] != view.loops.innermost[header]
            || pieces.contains_key(&block)
        {
            continue;
        }
        let Block { instrs, live_ins, title, .. } = &function.blocks[block];
        if excluded.contains(&block) || title.contains("address-taken") {
            return Err(Reason::NotRequested);
        } else if pieces.len() == MAX_BLOCKS || !live_ins.is_empty() {
            return Err(Reason::Shape);
        }
        let end =
            instrs.iter().take_while(|instr| !view.has_trait(instr, Traits::TERMINATOR)).count();
        let known =
            |(index, instr): (usize, &Instr)| (instr.clone(), memory((block, index), instr));
        let implied = || view.cfg.successors[block].iter().map(|edge| (edge.0, None)).collect();
        let piece = Piece {
            code: instrs[..end].iter().enumerate().map(known).collect(),
            end: instrs[end..].iter().filter(|instr| !instr.is_debug()).cloned().collect(),
            successors: function.blocks[block].successors.clone().unwrap_or_else(implied),
        };
        pending.extend(piece.successors.iter().map(|edge| edge.0));
        pieces.insert(block, piece);
    }
    let blocks = pieces.keys().copied().collect_vec();
    let mut joiner = Joiner { view, control, function, header, pieces, extra_cycles: 0.0 };
    while joiner.pieces.len() > 1 {
        let mut left = joiner.pieces.keys().copied().collect_vec().into_iter();
        left.find_map(|block| joiner.append_next(block).or_else(|| joiner.remove_branch(block)))
            .ok_or(Reason::Shape)?;
    }
    joiner.finish(&blocks).ok_or(Reason::Shape)
}

/// The whole register that a PHI takes from a block.
fn incoming(phi: &Instr, from: BlockId) -> Option<VReg> {
    let mut pairs = phi.operands[1..].iter().tuples();
    let (value, _) = pairs.find(|(_, block)| **block == Operand::Block(from))?;
    value.as_reg().filter(|value| value.is_read() && value.subreg.is_none())?.vreg()
}

/// In PHIs, has the edges from any of `old` come from `new`.
fn redirect<'i>(instrs: impl Iterator<Item = &'i mut Instr>, old: &[BlockId], new: BlockId) {
    for operand in instrs.filter(|instr| instr.is_phi()).flat_map(|phi| &mut phi.operands) {
        if matches!(operand, Operand::Block(from) if old.contains(from)) {
            *operand = Operand::Block(new);
        }
    }
}

impl Joiner<'_> {
    /// The piece, if only one edge leads to it.
    fn private(&self, block: BlockId) -> Option<&Piece> {
        let edges = self.pieces.values().flat_map(|piece| &piece.successors);
        let is_private = block != self.header && edges.filter(|edge| edge.0 == block).count() == 1;
        self.pieces.get(&block).filter(|_| is_private)
    }

    /// The one block that a piece jumps to or falls into.
    fn next(&self, piece: &Piece) -> Option<BlockId> {
        let [(next, _)] = piece.successors[..] else { return None };
        piece.end.iter().all(|instr| instr.opcode == self.control.jump(next).opcode).then_some(next)
    }

    fn append_next(&mut self, block: BlockId) -> Option<()> {
        let next = self.next(&self.pieces[&block])?;
        let mut joined = self.private(next)?.clone();
        for (phi, _) in joined.code.iter_mut().filter(|(instr, _)| instr.is_phi()) {
            let operands = [Operand::def(phi.defs().next()?), Operand::read(incoming(phi, block)?)];
            *phi = Instr::new("COPY", operands).beside(phi);
        }
        joined.code.splice(..0, self.pieces.remove(&block)?.code);
        self.pieces.remove(&next);
        self.pieces.insert(block, joined);
        let code = self.pieces.values_mut().flat_map(|piece| &mut piece.code);
        redirect(code.map(|(instr, _)| instr), &[next], block);
        Some(())
    }

    /// Where a side of the branch leads, its last block, and its code.
    fn side(&self, head: BlockId, to: BlockId) -> (BlockId, BlockId, Vec<(Instr, Memory)>) {
        let arm = self.private(to).and_then(|arm| Some((self.next(arm)?, to, arm.code.clone())));
        arm.unwrap_or((to, head, Vec::new()))
    }

    fn remove_branch(&mut self, head: BlockId) -> Option<()> {
        let piece = &self.pieces[&head];
        let branch = self.control.read_branch(&piece.end)?;
        let others = piece.successors.iter().map(|edge| edge.0).filter(|&to| to != branch.taken);
        let (join, no_from, mut no) = self.side(head, others.exactly_one().ok()?);
        let (other_join, yes_from, mut yes) = self.side(head, branch.taken);
        let mut target =
            self.pieces.get(&join).filter(|_| join == other_join && join != self.header)?.clone();
        let stores = [&mut no, &mut yes].map(|arm| self.take_store(arm));
        let arms = [self.arm_length(&no)?, self.arm_length(&yes)?];
        let test = self.test(piece)?;
        let (repeated, mut selects) = (test.len(), 0);
        let mut code = [no, yes, test].concat();
        for (phi, _) in target.code.iter_mut().filter(|(instr, _)| instr.is_phi()) {
            let inputs = [incoming(phi, no_from)?, incoming(phi, yes_from)?];
            selects += usize::from(inputs[0] != inputs[1]);
            let value = self.select(&mut code, phi, branch.condition, inputs)?;
            let is_other =
                |pair: &&[Operand]| ![no_from, yes_from].map(Operand::Block).contains(&pair[1]);
            let others = phi.operands[1..].chunks_exact(2).filter(is_other).flatten().cloned();
            let ours = [Operand::read(value), Operand::Block(head)];
            *phi = Instr::new("PHI", phi.operands[..1].iter().cloned().chain(others).chain(ours))
                .beside(phi);
        }
        match stores {
            [None, None] => {}
            [Some(no), Some(yes)] => {
                selects += 1;
                self.store_either(&mut code, branch.condition, [no, yes])?;
            }
            _ => return None,
        }
        // One arm would have run, and the branch takes about a cycle.
        self.extra_cycles +=
            ((arms[0] + arms[1]) as f64 / 2.0 + (repeated + selects) as f64 - 2.0).max(0.0);
        self.pieces.insert(join, target);
        self.pieces.retain(|&block, _| block == head || ![no_from, yes_from].contains(&block));
        let piece = self.pieces.get_mut(&head)?;
        piece.code.extend(code);
        (piece.end, piece.successors) = (Vec::new(), vec![(join, None)]);
        Some(())
    }

    fn take_store(&self, arm: &mut Vec<(Instr, Memory)>) -> Option<(Instr, Memory)> {
        let last = arm.iter().rposition(|(instr, _)| !instr.is_debug())?;
        self.view.has_trait(&arm[last].0, Traits::STORE).then(|| arm.remove(last))
    }

    /// `None` unless the arm is short, and may run where the input does not run it.
    fn arm_length(&self, arm: &[(Instr, Memory)]) -> Option<usize> {
        let model = self.view.subtarget.target.scheduling()?.model();
        let instrs = || arm.iter().map(|(instr, _)| instr).filter(|instr| !instr.is_debug());
        let is_harmless = |instr: &Instr| {
            let info = self.view.subtarget.opcode_named(instr.opcode).filter(|_| !instr.is_phi());
            info.is_some_and(|info| {
                let timing = model.timing(info.id);
                may_speculate(info, instr)
                    && timing.latency_to(0, timing, usize::MAX) <= MAX_ARM_LATENCY
            })
        };
        let length = instrs().filter(|instr| instr.opcode.as_str() != "COPY").count();
        (length <= MAX_ARM_INSTRUCTIONS && instrs().all(is_harmless)).then_some(length)
    }

    /// The instructions that set the flags for a piece's branch, if they do nothing else.
    fn test(&self, piece: &Piece) -> Option<Vec<(Instr, Memory)>> {
        let flags = |instr: &Instr, is_def: bool| -> Vec<Name> {
            let regs = instr
                .physical_regs()
                .filter(|(name, each)| self.control.is_flag(*name) && each.is_def() == is_def);
            regs.map(|(name, _)| name).collect()
        };
        let (mut needed, mut test) = (flags(piece.end.first()?, false), Vec::new());
        for member @ (instr, _) in piece.code.iter().rev() {
            let set = flags(instr, true);
            if set.iter().any(|flag| needed.contains(flag)) {
                needed.retain(|flag| !set.contains(flag));
                needed.extend(flags(instr, false));
                test.insert(0, member.clone());
            }
        }
        let is_repeatable = |(instr, _): &(Instr, Memory)| {
            instr.defs().next().is_none() && !self.view.has_trait(instr, Traits::EFFECTS)
        };
        (needed.is_empty() && test.iter().all(is_repeatable)).then_some(test)
    }

    fn select(
        &mut self,
        code: &mut Vec<(Instr, Memory)>,
        origin: &Instr,
        condition: Condition,
        inputs @ [no, yes]: [VReg; 2],
    ) -> Option<VReg> {
        if no == yes {
            return Some(no);
        }
        let registers = self.view.subtarget.registers();
        let shape = |class: Name| Some(registers.classes[registers.class(class.as_str())?].shape);
        let class = self.control.integer_class();
        // A select of floats takes longer than its branch.
        if shape(self.function.register_class(no)?)? != shape(class)? {
            return None;
        }
        let [no, yes, result] = [(); 3].map(|()| self.function.add_register(class));
        let copy = |(to, from)| Instr::new("COPY", [Operand::def(to), Operand::read(from)]);
        let select = self.control.select(result, condition, [no, yes]);
        let instrs = [no, yes].into_iter().zip(inputs).map(copy).chain([select]);
        code.extend(instrs.map(|instr| (instr.beside(origin), Memory::Ordered)));
        Some(result)
    }

    /// One store for two that differ only in their data, which is their first operand.
    fn store_either(
        &mut self,
        code: &mut Vec<(Instr, Memory)>,
        condition: Condition,
        [(mut store, memory), (other, other_memory)]: [(Instr, Memory); 2],
    ) -> Option<()> {
        self.control.read_access(&store)?;
        let data = |instr: &Instr| {
            instr.operands[0]
                .as_reg()
                .filter(|data| data.is_read() && data.subreg.is_none())?
                .vreg()
        };
        let is_same = |(a, b): (&Operand, &Operand)| match (a.as_reg(), b.as_reg()) {
            (Some(a), Some(b)) => (a.reg, a.subreg, a.is_read()) == (b.reg, b.subreg, b.is_read()),
            _ => a == b,
        };
        let is_alike = (store.opcode, store.operands.len(), memory)
            == (other.opcode, other.operands.len(), other_memory)
            && store.operands.iter().zip(&other.operands).skip(1).all(is_same)
            && store.plain_access().map(|each| each.alignment_log2)
                == other.plain_access().map(|each| each.alignment_log2);
        if !is_alike || memory.is_ordered() {
            return None;
        }
        let value = self.select(code, &store, condition, [data(&store)?, data(&other)?])?;
        store.operands[0] = Operand::read(value);
        if store.accesses() != other.accesses() {
            store.change_accesses(|access| access.classes = AliasClasses::default());
        }
        code.push((store, memory));
        Some(())
    }

    /// Writes the one piece into the function, in the place of the loop's `blocks`.
    fn finish(mut self, blocks: &[BlockId]) -> Option<Joined> {
        let (header, function) = (self.header, self.function);
        let Piece { code, end, successors } = self.pieces.remove(&header)?;
        for &(exit, _) in &successors {
            redirect(function.blocks[exit].instrs.iter_mut(), blocks, header);
        }
        for &block in blocks.iter().filter(|&&block| block != header) {
            function.blocks[block] =
                Block { number: function.blocks[block].number, ..Block::default() };
        }
        function.layout.retain(|block| *block == header || !blocks.contains(block));
        let (instrs, memory): (Vec<_>, _) = code.into_iter().unzip();
        function.blocks[header].instrs = [instrs, end].concat();
        function.blocks[header].successors = Some(successors);
        Some(Joined { memory, extra_cycles: self.extra_cycles })
    }
}
