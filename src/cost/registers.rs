//! Counts the registers of a function on a GPU, and holds them against its budget.

use super::Liveness;
use crate::machine::{Bank, Lanes, Shape, View};
use crate::mir::{BlockId, Instr, Operand, RegOperand, VReg, name};
use crate::support::index::IndexVec;

/// LLVM's scheduler overlaps computations, and so needs more registers than source order does.
const OVERLAP_PERCENT: i32 = 125;
/// The registers that allocation loses to gaps between wide ones.
const WASTED: i32 = 4;

/// One file of registers, as one function may use it.
#[derive(Clone, Copy)]
pub(crate) struct RegisterFile<'a> {
    view: &'a View<'a>,
    lanes: &'a dyn Lanes,
    banks: Bank,
}

/// Where the registers of one file are live.
pub(crate) struct Occupied<'a> {
    pub liveness: Liveness<'a>,
    /// By their numbers there. A copy within a bank is the register that it copies.
    pub registers: Vec<VReg>,
}

impl<'a> RegisterFile<'a> {
    /// None on a target without lanes. The first holds the per-lane values.
    pub fn all(view: &'a View<'a>) -> impl Iterator<Item = Self> {
        let lanes = view.subtarget.target.lanes().into_iter();
        lanes.flat_map(move |lanes| {
            lanes.register_files().iter().map(move |&banks| Self { view, lanes, banks })
        })
    }

    /// How many of its words a value takes, and how many more are lost to alignment.
    pub fn words(&self, shape: Shape) -> (u16, u16) {
        let file = self.lanes.register_files().iter().find(|file| file.overlaps(shape.bank));
        if file == Some(&self.banks) {
            (shape.bits.div_ceil(32), self.lanes.padding(shape))
        } else {
            (0, 0)
        }
    }

    /// The most registers that a function which needs these may take at no loss. It is fewer than
    /// `needed` if the function must spill.
    pub fn budget(&self, needed: i32) -> i32 {
        self.lanes.register_budget(self.view.function, self.banks, needed.max(0) as u32) as i32
    }

    /// Whether the [`peak`](Self::peak) is at most this, which is quickly seen where all registers together are.
    pub fn stays_within(&self, limit: i32) -> bool {
        let words =
            self.view.function.registers.ids().map(|vreg| self.words(self.view.shape(vreg)));
        words.map(|(words, padding)| i32::from(words + padding)).sum::<i32>() <= limit
            || self.peak() <= limit
    }

    /// The count in source order that is likely to stay within so many registers in the end.
    pub fn within(budget: i32) -> i32 {
        (budget - WASTED) * 100 / OVERLAP_PERCENT
    }

    /// The least and the most registers that a count in source order is likely to come to.
    pub fn likely(count: i32) -> [i32; 2] {
        [count, count * OVERLAP_PERCENT / 100].map(|each| each + WASTED)
    }

    /// The points are the function's instructions, in the order of its blocks.
    pub fn occupied(&self) -> Occupied<'a> {
        let view = self.view;
        let code = || {
            view.function.blocks().flat_map(|block| {
                view.function
                    .instrs(block)
                    .iter()
                    .filter(|instr| !instr.is_debug())
                    .map(move |instr| (block, instr))
            })
        };
        let mut liveness = Liveness::new(&view.cfg, code().map(|(block, _)| block));
        let mut homes: IndexVec<VReg, Option<(usize, u16)>> =
            IndexVec::filled(None, view.function.registers.len());
        let (mut registers, mut is_alias) = (Vec::new(), Vec::new());
        for (point, (block, instr)) in code().enumerate() {
            let copied = self.copied(instr).and_then(|from| self.place(&homes, from));
            is_alias.push(copied.is_some());
            for vreg in instr.defs().filter(|_| instr.opcode != name!("IMPLICIT_DEF")) {
                let (words, padding) = self.words(view.shape(vreg));
                if let Some((register, words)) = &copied {
                    homes[vreg] = Some((*register, words.start));
                } else if words > 0 {
                    homes[vreg] = Some((liveness.define(block, point, words, padding), 0));
                    registers.push(vreg);
                }
            }
        }
        for (point, (block, instr)) in code().enumerate().filter(|&(point, _)| !is_alias[point]) {
            for (index, operand) in instr.operands.iter().enumerate() {
                let Some((register, words)) =
                    operand.as_reg().and_then(|each| self.place(&homes, each))
                else {
                    continue;
                };
                let (block, point): (BlockId, _) = match instr.operands.get(index + 1) {
                    Some(&Operand::Block(from)) if instr.is_phi() => (from, None),
                    _ => (block, Some(point)),
                };
                liveness.read(register, words, block, point);
            }
        }
        Occupied { liveness, registers }
    }

    /// The most that are live at once.
    pub fn peak(&self) -> i32 {
        self.occupied().liveness.counts().into_iter().max().unwrap_or(0)
    }

    /// What the instruction copies within a bank.
    fn copied<'i>(&self, instr: &'i Instr) -> Option<&'i RegOperand> {
        let [Operand::Reg(to), Operand::Reg(from), ..] = &instr.operands[..] else { return None };
        let bank = |operand: &RegOperand| Some(self.view.shape(operand.vreg()?).bank);
        (instr.opcode == name!("COPY") && bank(to)?.overlaps(bank(from)?)).then_some(from)
    }

    /// The register and the words of it that an operand reads.
    fn place(
        &self,
        homes: &IndexVec<VReg, Option<(usize, u16)>>,
        operand: &RegOperand,
    ) -> Option<(usize, std::ops::Range<u16>)> {
        let (register, start) = homes[operand.vreg().filter(|_| operand.is_read())?]?;
        let offset =
            operand.subreg.and_then(|index| self.view.subreg(index)).map_or(0, |part| part.offset);
        let end = (offset + self.view.operand_bits(operand)).div_ceil(32);
        Some((register, start + offset / 32..start + end))
    }
}
