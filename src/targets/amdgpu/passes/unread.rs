//! Gives each `undef` read of a register that has a value a register of its own.
//!
//! LLVM marks a read so when nothing needs the word that it fills. As it then shortens live ranges around
//! an `else`, it counts that read after all, and its record of live registers goes wrong.
//! An `undef` read may have any value, so another register does as well.

use crate::analysis::DefUse;
use crate::lang::rules::Rulebook;
use crate::machine::View;
use crate::mir::{MachineFunction, Reg, RegFlags, name};
use crate::passes::{Failure, Pass, Purpose, Run, Stage};

pub(super) struct DetachUnread;

impl Pass for DetachUnread {
    fn name(&self) -> &'static str {
        "undef-shielding"
    }

    fn stage(&self) -> Stage {
        Stage::Pruned
    }

    fn purpose(&self) -> Purpose {
        Purpose::Safety
    }

    fn is_promising(&self, view: &View, _: &Rulebook) -> bool {
        view.function.all_instrs().any(|instr| instr.opcode == name!("SI_ELSE"))
    }

    fn run(&self, view: &View, run: &mut Run) -> Result<Option<MachineFunction>, Failure> {
        let def_use = DefUse::new(view.function);
        let mut result = None;
        for (place, instr) in view.function.code() {
            for (index, operand) in instr.operands.iter().enumerate() {
                if let Some(&read) = operand.as_reg()
                    && read.flags.contains(RegFlags::UNDEF)
                    && !read.is_def()
                    && let Some(vreg) = read.vreg()
                    && def_use.definition(vreg).is_some_and(|it| it.opcode != name!("IMPLICIT_DEF"))
                    && let Some(class) = view.function.register_class(vreg)
                {
                    let function = result.get_or_insert_with(|| view.function.clone());
                    let mut detached = read;
                    detached.reg = Reg::Virtual(function.add_register(class.as_str()));
                    function.instr_mut(place).operands[index] = detached.into();
                    run.count(1);
                }
            }
        }
        Ok(result)
    }
}
