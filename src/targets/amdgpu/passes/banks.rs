//! Chooses the banks of the VGPRs that a loop's matrix products and dual instructions read.
//!
//! A VGPR's bank is its number modulo 4. On gfx11 a WMMA takes longer if two of its sources start in
//! one bank. Two instructions can only issue as one if their first sources are in different banks, and
//! their second sources too, and one result is odd and the other even.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::hazards::has_interlock_fault;
use crate::cost::gpu::Work;
use crate::lang::rules::Rulebook;
use crate::machine::{Chip, Traits, View};
use crate::mir::{BlockId, Instr, MachineFunction, VReg};
use crate::passes::fit_registers::{groups, homes, moved, own_file};
use crate::passes::{Failure, Pass, Run, Stage};
use crate::schedule::{self, BANKS, Wish, Word};

/// What a WMMA loses for each two sources in one bank.
const CONFLICT_CYCLES: f64 = 1.0;
/// How far apart two instructions may be for LLVM to be likely to pair them.
const MAX_DISTANCE: usize = 4;

pub(super) struct OperandBanks;

impl Pass for OperandBanks {
    fn name(&self) -> &'static str {
        "operand-banks"
    }

    fn stage(&self) -> Stage {
        Stage::Assigned
    }

    fn is_promising(&self, view: &View, book: &Rulebook) -> bool {
        if own_file(view).is_none() || !view.subtarget.features.contains("vopd") {
            return false;
        }
        let code = || loops(view).flat_map(|block| view.function.instrs(block));
        let pairable: f32 = code().map(|instr| pairing(view, instr)).sum();
        code().any(|instr| has_banked_sources(view, instr))
            || pairable > book.library.weights.pairable_share * code().count() as f32
    }

    fn run(&self, view: &View, run: &mut Run) -> Result<Option<MachineFunction>, Failure> {
        let lanes = view.subtarget.target.lanes();
        let has_banks = view.subtarget.features.contains("vopd");
        let Some((file, lanes)) = own_file(view).zip(lanes).filter(|_| has_banks) else {
            run.refuse("the function is no kernel, or its CPU has no instruction that minds banks");
            return Ok(None);
        };
        let (mut groups, owners) = groups(view);
        let reader = Reader { view, homes: homes(view, &groups, &owners) };
        let frequencies = view.loops.frequencies(&view.cfg);
        let mut wishes = Vec::new();
        let mut cycles = 0.0;
        for block in loops(view) {
            reader.add_wishes(block, frequencies[block], &mut wishes);
            cycles += frequencies[block] * issuing(view, lanes.chip(), block);
        }
        let used = groups.iter().map(|group| group.first + group.words).max().unwrap_or(0);
        let limit = (file.budget(used as i32) as u32).max(used);
        let (places, saved) = schedule::separate(&mut groups, &wishes, limit);
        if saved <= f64::from(run.book.library.weights.scheduling_gain) * cycles {
            run.refuse("no other banks that are free save much time");
            return Ok(None);
        }
        run.count(
            groups.iter().zip(&places).filter(|(group, place)| group.first != **place).count(),
        );
        Ok(Some(moved(view, (&groups, &owners), &places)?))
    }
}

pub(super) fn loops(view: &View) -> impl Iterator<Item = BlockId> {
    view.function.blocks().filter(|&block| view.loops.innermost[block].is_some())
}

fn issuing(view: &View, chip: &Chip, block: BlockId) -> f64 {
    let code = view.function.instrs(block).iter();
    code.map(|instr| f64::from(Work::of(chip, view.info(instr), None).issue)).sum()
}

fn has_banked_sources(view: &View, instr: &Instr) -> bool {
    view.info(instr).is_some_and(|info| info.has_tag("wmma"))
        && !view.subtarget.features.contains("gfx12-insts")
}

/// 1 if it can be either half of a dual instruction, less if only the second, and 0 if neither.
fn pairing(view: &View, instr: &Instr) -> f32 {
    view.info(instr).and_then(|info| info.issue).map_or(0.0, |issue| issue.pairs)
}

struct Reader<'a> {
    view: &'a View<'a>,
    /// Where each VGPR starts.
    homes: FxHashMap<VReg, Word>,
}

impl Reader<'_> {
    fn add_wishes(&self, block: BlockId, often: f64, wishes: &mut Vec<Wish>) {
        let view = self.view;
        let code = view.function.instrs(block).iter();
        let mut single: Option<(usize, &Instr)> = None;
        for (index, instr) in code.filter(|it| !view.has_trait(it, Traits::META)).enumerate() {
            if has_banked_sources(view, instr) {
                for pair in [["src0", "src1"], ["src0", "src2"], ["src1", "src2"]] {
                    let apart = self.apart([(instr, pair[0]), (instr, pair[1])], BANKS);
                    let apart = apart.filter(|(a, b, _)| a != b).into_iter().collect();
                    wishes.push(Wish { cycles: often * CONFLICT_CYCLES, apart });
                }
            }
            if pairing(view, instr) == 0.0 || instr.opcode.as_str().ends_with("_e64") {
                continue;
            }
            let partner = single.filter(|&(at, first)| {
                index - at <= MAX_DISTANCE
                    && pairing(view, first).max(pairing(view, instr)) == 1.0
                    && self.are_independent(first, instr)
            });
            single = partner.is_none().then_some((index, instr));
            if let Some((_, first)) = partner {
                // Sources of one parity would cost the pair a wait.
                let banks = if has_interlock_fault(view) { 2 } else { BANKS };
                let operands = [("vdst", 2), ("src0", banks), ("src1", banks)].into_iter();
                let apart: SmallVec<_> = operands
                    .filter_map(|(name, banks)| self.apart([(first, name), (instr, name)], banks))
                    .collect();
                wishes.push(Wish { cycles: often, apart });
            }
        }
    }

    fn are_independent(&self, first: &Instr, second: &Instr) -> bool {
        let result = self.word(first, "vdst");
        ["vdst", "src0", "src1"].iter().all(|name| self.word(second, name) != result)
    }

    fn apart(&self, [a, b]: [(&Instr, &str); 2], banks: u32) -> Option<(Word, Word, u32)> {
        Some((self.word(a.0, a.1)?, self.word(b.0, b.1)?, banks))
    }

    /// The first word of the operand of this name, if it is a VGPR.
    fn word(&self, instr: &Instr, name: &str) -> Option<Word> {
        let operand = instr.operands.get(self.view.info(instr)?.operand_index(name)?)?.as_reg()?;
        let &(group, first) = self.homes.get(&operand.vreg()?)?;
        Some((group, first + u32::from(self.view.operand_words(operand).start)))
    }
}
