//! The figures that a report gives of a function.

use crate::cost::RegisterFile;
use crate::lang::rules::Rulebook;
use crate::machine::{Traits, View};
use crate::mir::{Instr, name};
use crate::report::FunctionReport;

/// On a GPU, puts in the cycles and registers of the input (`side` 0) or of the result (1). The
/// input's also stand for the result, until there is one.
pub(super) fn measure(view: &View, book: &Rulebook, report: &mut FunctionReport, side: usize) {
    let Some(file) = RegisterFile::all(view).next() else { return };
    let (frequencies, weights) = (view.loops.frequencies(&view.cfg), &book.library.weights);
    let cycles = view.function.blocks().map(|block| {
        let slots = view.function.instrs(block).iter().filter_map(|instr| view.size(instr)?.slots);
        frequencies[block] * slots.map(|slots| f64::from(weights.cycles(slots))).sum::<f64>()
    });
    let peak = file.peak();
    report.cycles.get_or_insert_default()[side..].fill(cycles.sum());
    report.registers.get_or_insert_default()[side..].fill(peak as usize);
    report.is_crowded =
        view.loops.loops.len() > 0 && peak > RegisterFile::within(file.budget(0)) / 2;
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
