//! Lets a load of a low half define its whole VGPR, where the next thing there is a load of the high half.
//!
//! The second load names the whole register as a source. If LLVM puts both into one clause, it takes that
//! for a value from before the clause, and its verifier finds none. The old high half is never read, so no
//! value is lost, and the machine code is the same.

use rustc_hash::FxHashMap;

use crate::machine::{Traits, View};
use crate::mir::{Instr, MachineFunction, Name, Place, Reg, RegFlags, RegOperand};
use crate::passes::{Failure, Pass, Purpose, Run, Stage};
use crate::targets::amdgpu::registers::locate;

pub(super) struct DefineWholeWords;

impl Pass for DefineWholeWords {
    fn name(&self) -> &'static str {
        "clause-shielding"
    }

    fn stage(&self) -> Stage {
        Stage::Allocated
    }

    fn purpose(&self) -> Purpose {
        Purpose::Safety
    }

    fn run(&self, view: &View, run: &mut Run) -> Result<Option<MachineFunction>, Failure> {
        let mut result = None;
        // For each VGPR, the load of its low half, if nothing has named the register since.
        let mut started: FxHashMap<u16, Place> = FxHashMap::default();
        for (place, instr) in view.function.code() {
            let loaded = loaded_register(view, instr);
            if let Some(whole) = loaded
                && instr.opcode.as_str().contains("_D16_HI")
                && naming(instr, whole) == 2
                && let Some(&low) = started.get(&locate(whole).words.start)
                && low.block == place.block
            {
                let defined =
                    RegOperand::new(Reg::Physical(whole), RegFlags::DEF | RegFlags::IMPLICIT);
                let load = result.get_or_insert_with(|| view.function.clone()).instr_mut(low);
                load.operands = load.operands.iter().cloned().chain([defined.into()]).collect();
                run.count(1);
            }
            if started.is_empty() && loaded.is_none() {
                continue;
            }
            if view.has_trait(instr, Traits::CALL) {
                started.clear();
            }
            for word in vector_words(instr) {
                started.remove(&word);
            }
            if let Some(half) = loaded
                && half.as_str().ends_with("_lo16")
                && naming(instr, half) == 1
            {
                started.insert(locate(half).words.start, place);
            }
        }
        Ok(result)
    }
}

fn loaded_register(view: &View, instr: &Instr) -> Option<Name> {
    let result = instr.operands.first()?.as_reg().filter(|it| it.is_def())?;
    let Reg::Physical(register) = result.reg else { return None };
    (view.has_trait(instr, Traits::LOAD) && locate(register).file == "vgpr").then_some(register)
}

fn vector_words(instr: &Instr) -> impl Iterator<Item = u16> {
    let places = instr.physical_regs().map(|(register, _)| locate(register));
    places.filter(|place| place.file == "vgpr").flat_map(|place| place.words)
}

/// How many operands have any part of the register's word.
fn naming(instr: &Instr, register: Name) -> usize {
    vector_words(instr).filter(|&word| word == locate(register).words.start).count()
}
