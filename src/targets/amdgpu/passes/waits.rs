//! Keeps LLVM from dropping the wait of a fence in a loop.
//!
//! A fence becomes *soft* waits, which LLVM erases where nothing is in flight. It decides that on its first visit to the
//! loop, before it has seen what comes round the back edge. Whether something else is in flight then is luck, which any
//! change to the code before the loop can turn. So each soft wait in a loop becomes a hard one, which costs nothing if it is not needed.

use crate::lang::rules::Rulebook;
use crate::machine::View;
use crate::mir::{MachineFunction, name};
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
        let mut result = None;
        for (place, instr) in view.function.code().filter(|it| is_in_cycle(view, it.0.block)) {
            if let Some(hard) = instr.opcode.as_str().strip_suffix("_soft") {
                result.get_or_insert_with(|| view.function.clone()).instr_mut(place).opcode =
                    hard.into();
                run.count(1);
            }
        }
        Ok(result)
    }
}

fn is_in_cycle(view: &View, block: crate::mir::BlockId) -> bool {
    view.loops.irreducible || view.loops.innermost[block].is_some()
}
