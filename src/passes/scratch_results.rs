//! Lets the rules see a result that is computed straight into the scratch register.
//!
//! As a virtual register and a copy, such a result is a value like any other. LLVM's later passes
//! look for the first form, so the two are joined again where they are still side by side.

use super::{Failure, Pass, Purpose, Run};
use crate::analysis::DefUse;
use crate::lang::rules::Rulebook;
use crate::machine::{ClassId, Role, View};
use crate::mir::{Instr, MachineFunction, Operand, Place, Reg, RegOperand, VReg, name};

pub(crate) struct SplitScratchResults;

impl Pass for SplitScratchResults {
    fn name(&self) -> &'static str {
        "scratch-splitting"
    }

    fn purpose(&self) -> Purpose {
        Purpose::Preparation
    }

    fn run(&self, view: &View, run: &mut Run) -> Result<Option<MachineFunction>, Failure> {
        let results: Vec<(Place, ClassId)> = view
            .function
            .code()
            .filter_map(|(place, instr)| Some((place, result_class(view, run.book, instr)?)))
            .collect();
        if results.is_empty() {
            return Ok(None);
        }
        run.count(results.len());
        let mut function = view.function.clone();
        let mut copies = Vec::new();
        for (place, class) in results {
            let copy = function.copy_result(place, view.subtarget.registers().classes[class].name);
            copies.push((place.next(), copy));
        }
        function.insert_all(copies);
        Ok(Some(function))
    }
}

fn is_scratch(view: &View, operand: &RegOperand) -> bool {
    matches!(operand.reg, Reg::Physical(name) if view.subtarget.role(name) == Some(Role::Scratch))
}

/// The class for the result, if the instruction only computes a value into the scratch register.
fn result_class(view: &View, book: &Rulebook, instr: &Instr) -> Option<ClassId> {
    let result = instr.operands.first()?.as_reg()?;
    if !result.is_def() || result.is_implicit() || !is_scratch(view, result) {
        return None;
    }
    let info = view.info(instr)?;
    let is_plain =
        info.defs == 1 && info.traits.is_empty() && instr.flags.is_empty() && !instr.fixed;
    if is_plain && book.has_definition(info) { info.operands[0].class } else { None }
}

pub(crate) struct JoinScratchResults;

impl Pass for JoinScratchResults {
    fn name(&self) -> &'static str {
        "scratch-joining"
    }

    fn run(&self, view: &View, run: &mut Run) -> Result<Option<MachineFunction>, Failure> {
        let input = view.function;
        let mut copies: Vec<(Place, VReg)> = input
            .code()
            .filter_map(|(place, instr)| Some((place, copied_to_scratch(view, instr)?)))
            .filter(|(_, source)| source.index() >= run.input_registers)
            .collect();
        if copies.is_empty() {
            return Ok(None);
        }
        let def_use = DefUse::new(input);
        copies.retain(|&(place, source)| {
            let follows = def_use.place(source).is_some_and(|producer| producer.next() == place);
            let is_plain = def_use.definition(source).is_some_and(|producer| {
                let result = view.info(producer).and_then(|info| info.operands.first());
                producer.defs().eq([source])
                    && result.is_some_and(|each| each.class.is_some() && !each.early_clobber)
            });
            if !(follows && is_plain && def_use.reads(source) == 1) {
                run.refuse_at(
                    input,
                    place,
                    "the value is not made just before, and for this alone",
                );
                return false;
            }
            true
        });
        if copies.is_empty() {
            return Ok(None);
        }
        run.count(copies.len());
        let mut function = input.clone();
        for &(Place { block, index }, _) in copies.iter().rev() {
            let copy = function.remove(block, index);
            function.blocks[block].instrs[index - 1].operands[0] = copy.operands[0].clone();
        }
        function.forget_in_debug(|vreg| copies.iter().any(|&(_, source)| source == vreg));
        Ok(Some(function))
    }
}

fn copied_to_scratch(view: &View, instr: &Instr) -> Option<VReg> {
    match &instr.operands[..] {
        [Operand::Reg(to), from] if instr.opcode == name!("COPY") && is_scratch(view, to) => {
            from.whole_read()
        }
        _ => None,
    }
}
