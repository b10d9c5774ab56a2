//! The figures that a report gives of a function.

use crate::analysis::DefUse;
use crate::cost::RegisterFile;
use crate::lang::rules::Rulebook;
use crate::machine::{Slots, Traits, View};
use crate::mir::{Instr, name};
use crate::report::FunctionReport;
use crate::schedule;

pub(super) struct Figures {
    /// Of one call, if the CPU has a model of any kind.
    pub cycles: Option<f64>,
    /// On a GPU, the most per-lane registers that are live at once.
    registers: Option<usize>,
}

impl Figures {
    pub fn of(view: &View, book: &Rulebook) -> Self {
        let frequencies = view.loops.frequencies(&view.cfg);
        let Some(file) = RegisterFile::all(view).next() else {
            let cycles = view.subtarget.target.scheduling().map(|scheduling| {
                let by_block = schedule::cycles(view, scheduling);
                by_block.entries().map(|(block, cycles)| cycles * frequencies[block]).sum()
            });
            return Self { cycles, registers: None };
        };
        let def_use = DefUse::new(view.function);
        let mut cycles = 0.0;
        for (place, instr) in view.function.code() {
            if let Some(slots) = slots(view, &def_use, instr) {
                cycles += frequencies[place.block] * f64::from(book.library.weights.cycles(slots));
            }
        }
        Self { cycles: Some(cycles), registers: Some(file.peak() as usize) }
    }

    /// They also stand for the result, until there is one.
    pub fn record_input(&self, report: &mut FunctionReport) {
        report.cycles = self.cycles.map(|cycles| [cycles; 2]);
        report.registers = self.registers.map(|registers| [registers; 2]);
    }

    pub fn record_result(&self, report: &mut FunctionReport) {
        report.cycles = report.cycles.zip(self.cycles).map(|([before, _], after)| [before, after]);
        report.registers =
            report.registers.zip(self.registers).map(|([before, _], after)| [before, after]);
    }
}

fn slots(view: &View, def_use: &DefUse, instr: &Instr) -> Option<Slots> {
    let mut slots = view.size(instr)?.slots?;
    for (operand, described) in instr.operands.iter().zip(&view.info(instr)?.operands) {
        let vreg = operand.as_reg().and_then(|register| register.vreg());
        // LLVM must keep a shared accumulator, and so takes a long encoding or a move.
        if described.tied_to.is_some() && vreg.is_some_and(|vreg| def_use.reads(vreg) > 1) {
            slots.pairable = 0.0;
        }
    }
    Some(slots)
}

/// The instructions that will take room in the final code.
pub(super) fn count(view: &View) -> usize {
    view.function.code().filter(|(_, instr)| !is_free(view, instr)).count()
}

fn is_free(view: &View, instr: &Instr) -> bool {
    if [name!("COPY"), name!("REG_SEQUENCE"), name!("INSERT_SUBREG")].contains(&instr.opcode) {
        return instr.defs().all(|to| {
            instr.uses().all(|from| view.shape(to).bank.overlaps(view.shape(from).bank))
        });
    }
    instr.is_phi() || view.has_trait(instr, Traits::META)
}
