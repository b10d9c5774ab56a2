//! Keeps LLVM from dropping the wait of a fence in a loop.
//!
//! A fence becomes *soft* waits, which LLVM erases where nothing is in flight. It decides that on its first visit to the
//! loop, before it has seen what comes round the back edge. Whether something else is in flight then is luck, which any
//! change to the code before the loop can turn. So a soft wait in a loop becomes a hard one, if a loop can feed its counter.

use crate::lang::rules::Rulebook;
use crate::machine::{Traits, View};
use crate::mir::{BlockId, Instr, MachineFunction, name};
use crate::passes::{Failure, Pass, Purpose, Run, Stage};

pub(super) struct KeepWaits;

impl Pass for KeepWaits {
    fn name(&self) -> &'static str {
        "wait-shielding"
    }

    fn stage(&self) -> Stage {
        Stage::Fenced
    }

    fn purpose(&self) -> Purpose {
        Purpose::Safety
    }

    fn is_promising(&self, view: &View, _: &Rulebook) -> bool {
        let looping = view.function.blocks().filter(|&block| is_in_cycle(view, block));
        let mut code = looping.flat_map(|block| view.function.instrs(block));
        code.any(|instr| {
            instr.opcode == name!("ATOMIC_FENCE")
                || instr.accesses().iter().any(|it| it.is_ordered())
        })
    }

    fn run(&self, view: &View, run: &mut Run) -> Result<Option<MachineFunction>, Failure> {
        let looping = || view.function.code().filter(|it| is_in_cycle(view, it.0.block));
        let starts = |instr: &Instr, prefix: &str| instr.opcode.as_str().starts_with(prefix);
        let has_images = looping().any(|(_, instr)| starts(instr, "IMAGE_"));
        let has_stores = looping().any(|(_, instr)| {
            let is_any = |prefixes: &[&str]| prefixes.iter().any(|it| starts(instr, it));
            view.has_trait(instr, Traits::CALL)
                || is_any(&["INLINEASM", "GLOBAL_WB", "BUFFER_WB"])
                || view.has_trait(instr, Traits::STORE) && !is_any(&["DS_", "S_", "GLOBAL_INV"])
        });
        let is_fed = |wait: &&str| match *wait {
            "S_WAIT_SAMPLECNT" | "S_WAIT_BVHCNT" => has_images,
            "S_WAIT_STORECNT" | "S_WAITCNT_VSCNT" => has_stores,
            _ => true,
        };
        let mut result = None;
        // The hard waits in this block since the last instruction that a counter may count.
        let mut done: Vec<&Instr> = Vec::new();
        for (place, instr) in looping() {
            let is_counted = view.has_trait(instr, Traits::EFFECTS) && !starts(instr, "S_WAIT");
            if place.index == 0 || is_counted && !starts(instr, "S_BARRIER") {
                done.clear();
            }
            let is_same =
                |it: &&Instr| (it.opcode, &it.operands) == (instr.opcode, &instr.operands);
            let hard = instr.opcode.as_str().strip_suffix("_soft").filter(is_fed);
            if let Some(hard) = hard.filter(|_| !done.iter().any(is_same)) {
                result.get_or_insert_with(|| view.function.clone()).instr_mut(place).opcode =
                    hard.into();
                done.push(instr);
                run.count(1);
            }
        }
        Ok(result)
    }
}

fn is_in_cycle(view: &View, block: BlockId) -> bool {
    view.loops.irreducible || view.loops.innermost[block].is_some()
}
