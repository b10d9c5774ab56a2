//! Moves a loop's loads out of the halves of register pairs that a packed instruction names, but does not need.
//!
//! An instruction that takes one float for both of its halves still names a pair. The allocator sees that the
//! other register is spare, and may load into it. LLVM then waits for that load before the instruction.

use rustc_hash::FxHashMap;
use smallvec::smallvec;

use super::banks::loops;
use crate::lang::rules::Rulebook;
use crate::machine::{Traits, View};
use crate::mir::{Instr, MachineFunction, Operand, VReg};
use crate::passes::fit_registers::{groups, homes, moved, own_file};
use crate::passes::{Failure, Pass, Run, Stage};
use crate::schedule::{self, Wish};
use crate::targets::amdgpu::OP_SEL_HI;
use crate::targets::amdgpu::legality::OP_SEL;

/// A word of a virtual register.
type Part = (VReg, u32);

pub(super) struct SpareHalves;

impl Pass for SpareHalves {
    fn name(&self) -> &'static str {
        "spare-halves"
    }

    fn stage(&self) -> Stage {
        Stage::Assigned
    }

    fn is_promising(&self, view: &View, _: &Rulebook) -> bool {
        view.subtarget.features.contains("packed-fp32-ops")
            && loops(view)
                .flat_map(|block| view.function.instrs(block))
                .any(|instr| spares_a_half(view, instr))
    }

    fn run(&self, view: &View, run: &mut Run) -> Result<Option<MachineFunction>, Failure> {
        let Some(file) = own_file(view) else {
            run.refuse("the function is no kernel, or has AGPRs");
            return Ok(None);
        };
        let (mut groups, owners) = groups(view);
        let homes = homes(view, &groups, &owners);
        let word = |(vreg, word): Part| (homes[&vreg].0, homes[&vreg].1 + word);
        // The halves that are spare are nearly always of one parity.
        let wish = |[loaded, spare]: [Part; 2]| Wish {
            cycles: 1.0,
            apart: smallvec![(word(loaded), word(spare), 2)],
        };
        let wishes: Vec<Wish> = false_waits(view).into_iter().map(wish).collect();
        let used = groups.iter().map(|group| group.first + group.words).max().unwrap_or(0);
        let limit = (file.budget(used as i32) as u32).max(used);
        let (places, saved) = schedule::separate(&mut groups, &wishes, limit);
        if saved <= 0.0 {
            run.refuse("no load of a loop is in a spare half, or no other register is free for it");
            return Ok(None);
        }
        run.count(saved as usize);
        Ok(Some(moved(view, (&groups, &owners), &places)?))
    }
}

fn spares_a_half(view: &View, instr: &Instr) -> bool {
    let name = instr.opcode.as_str();
    let takes_one_half = |pair: &[Operand]| match pair {
        [Operand::Imm(modifiers), Operand::Reg(source)] => {
            (modifiers & OP_SEL == 0) == (modifiers & OP_SEL_HI == 0)
                && source.vreg().is_some_and(|it| !view.is_uniform(it))
        }
        _ => false,
    };
    name.starts_with("V_PK_")
        && name.ends_with("_F32")
        && instr.operands.windows(2).any(takes_one_half)
}

/// Each word that a load is still filling when an instruction names its register for another value, with that value's word.
fn false_waits(view: &View) -> Vec<[Part; 2]> {
    let assigned = view.function.assignments.iter();
    let firsts: FxHashMap<VReg, u32> =
        assigned.filter_map(|it| Some((it.register?, it.first))).collect();
    let words = |instr: &Instr, are_written: bool| {
        let mut words = Vec::new();
        for operand in instr.regs().filter(|operand| operand.is_def() == are_written) {
            if let Some((vreg, first)) =
                operand.vreg().and_then(|vreg| Some((vreg, *firsts.get(&vreg)?)))
            {
                let own = view.operand_words(operand).map(u32::from);
                words.extend(own.map(|word| (first + word, (vreg, word))));
            }
        }
        words
    };
    let mut found = Vec::new();
    for block in loops(view) {
        let mut loading: FxHashMap<u32, Part> = FxHashMap::default();
        for instr in view.function.instrs(block).iter().filter(|instr| !instr.is_debug()) {
            for (register, read) in words(instr, false) {
                let other = loading.remove(&register).filter(|loaded| loaded.0 != read.0);
                if instr.opcode.as_str().starts_with("V_PK_") {
                    found.extend(other.map(|loaded| [loaded, read]));
                }
            }
            for (register, written) in words(instr, true) {
                if view.has_trait(instr, Traits::LOAD) {
                    loading.insert(register, written);
                } else {
                    loading.remove(&register);
                }
            }
        }
    }
    found
}
