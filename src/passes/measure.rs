//! The figures that a report gives of a function.

use crate::cost::RegisterFile;
use crate::lang::rules::Rulebook;
use crate::machine::{Slots, Traits, View};
use crate::mir::{Instr, name};
use crate::report::FunctionReport;
use crate::support::index::IndexVec;

/// On a GPU, puts in the cycles and registers of the input (`side` 0) or of the result (1). The
/// input's also stand for the result, until there is one.
pub(super) fn measure(view: &View, book: &Rulebook, report: &mut FunctionReport, side: usize) {
    let Some(file) = RegisterFile::all(view).next() else { return };
    let (frequencies, weights) = (view.loops.frequencies(&view.cfg), &book.library.weights);
    let mut readers = IndexVec::filled(0_u32, view.function.registers.len());
    view.function
        .all_instrs()
        .filter(|instr| !instr.is_debug())
        .flat_map(Instr::uses)
        .for_each(|vreg| readers[vreg] += 1);
    let cycles_of = |instr: &Instr| {
        let (slots, info) = (view.size(instr)?.slots?, view.info(instr)?);
        let tied =
            instr.operands.iter().zip(&info.operands).filter(|each| each.1.tied_to.is_some());
        // LLVM must keep a shared accumulator, and so takes a long encoding or a move.
        let is_shared =
            tied.filter_map(|each| each.0.as_reg()?.vreg()).any(|vreg| readers[vreg] > 1);
        Some(f64::from(weights.cycles(if is_shared {
            Slots { pairable: 0.0, ..slots }
        } else {
            slots
        })))
    };
    let cycles = view.function.blocks().map(|block| {
        frequencies[block] * view.function.instrs(block).iter().filter_map(cycles_of).sum::<f64>()
    });
    let peak = file.peak();
    report.cycles.get_or_insert_default()[side..].fill(cycles.sum());
    report.registers.get_or_insert_default()[side..].fill(peak as usize);
}

/// Whether a GPU's registers may run short. LLVM may yet move as many values out of the loops as are live now.
pub(super) fn is_crowded(view: &View) -> bool {
    let file = RegisterFile::all(view).next().filter(|_| view.loops.loops.iter().next().is_some());
    file.is_some_and(|file| file.peak() > RegisterFile::within(file.budget(0)) / 2)
}

pub(super) fn register_steps(view: &View) -> Vec<usize> {
    let Some(file) = RegisterFile::all(view).next() else { return Vec::new() };
    let next = |&step: &i32| Some(file.budget(step + 1)).filter(|&next| next > step);
    std::iter::successors(Some(file.budget(0)), next).map(|step| step as usize).collect()
}

/// The instructions that will take room in the final code.
pub(super) fn count(view: &View) -> usize {
    let is_free = |instr: &&Instr| {
        let stays_in_bank = || {
            let bank = |vreg| view.shape(vreg).bank;
            instr.defs().all(|to| instr.uses().all(|from| bank(to).overlaps(bank(from))))
        };
        let is_bookkeeping =
            [name!("COPY"), name!("REG_SEQUENCE"), name!("INSERT_SUBREG")].contains(&instr.opcode);
        instr.is_phi()
            || instr.is_debug()
            || view.has_trait(instr, Traits::META)
            || is_bookkeeping && stays_in_bank()
    };
    view.function.all_instrs().filter(|instr| !is_free(instr)).count()
}
