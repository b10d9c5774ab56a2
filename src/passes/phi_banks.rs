//! Keeps a loop's accumulators in the bank where they are computed.
//!
//! A PHI whose inputs are all copied out of that bank becomes a PHI in the bank, with one copy after
//! it. The rules then remove the copies that go straight back.

use rustc_hash::FxHashMap;

use super::{Failure, Pass, Purpose, Run};
use crate::machine::{Bank, Role, Traits, View};
use crate::mir::{
    BlockId, Instr, MachineFunction, Operand, Place, RegFlags, RegOperand, VReg, name,
};

/// For PHIs of copies out of this bank.
pub(crate) struct PhiBanks(pub Bank);

impl Pass for PhiBanks {
    fn name(&self) -> &'static str {
        "phi-banks"
    }

    fn purpose(&self) -> Purpose {
        Purpose::Preparation
    }

    fn run(&self, view: &View, run: &mut Run) -> Result<Option<MachineFunction>, Failure> {
        let origins = self.origins(view);
        if origins.is_empty() {
            return Ok(None);
        }
        let mut result = None;
        let mut copies = Vec::new();
        for (place, phi) in view.function.code().filter(|(_, instr)| instr.is_phi()) {
            let inputs = phi.operands[1..].iter().step_by(2);
            let sources = inputs.map(|input| origins.get(&input.whole_read()?).copied());
            let Some(sources) = sources.collect::<Option<Vec<VReg>>>() else {
                run.refuse_at(
                    view.function,
                    place,
                    "not all of its inputs are copied out of the bank",
                );
                continue;
            };
            let class =
                sources.first().and_then(|&first| view.subtarget.class_for(view.shape(first)));
            let Some(class) = class else { continue };
            let function = result.get_or_insert_with(|| view.function.clone());
            for (input, source) in function.instr_mut(place).regs_mut().skip(1).zip(sources) {
                *input = RegOperand::new(source, RegFlags::empty());
            }
            let copy = function.copy_result(place, view.subtarget.registers().classes[class].name);
            copies.push((after_prologue(view, place.block), copy));
        }
        if let Some(function) = &mut result {
            run.count(copies.len());
            function.insert_all(copies);
            // The copies' sources now live longer.
            function.clear_kills(|_| true);
        }
        Ok(result)
    }
}

impl PhiBanks {
    /// For each register in another bank that is a copy of one in ours, that one.
    fn origins(&self, view: &View) -> FxHashMap<VReg, VReg> {
        let mut origins = FxHashMap::default();
        for instr in view.function.all_instrs().filter(|instr| instr.opcode == name!("COPY")) {
            let [Operand::Reg(to), from, ..] = &instr.operands[..] else { continue };
            let Some((to, from)) = to.vreg().zip(from.whole_read()) else { continue };
            let origin = origins.get(&from).copied().unwrap_or(from);
            if view.shape(origin).bank == self.0
                && view.shape(to).bank != self.0
                && view.shape(to).bits == view.shape(from).bits
            {
                origins.insert(to, origin);
            }
        }
        origins
    }
}

/// The first place after the block's PHIs at which all of its lanes are active.
fn after_prologue(view: &View, block: BlockId) -> Place {
    let code = view.function.instrs(block);
    let length = code.iter().take_while(|instr| is_prologue(view, instr)).count();
    let last = code[..length].iter().rposition(|instr| !instr.is_debug());
    Place { block, index: last.map_or(0, |last| last + 1) }
}

fn is_prologue(view: &View, instr: &Instr) -> bool {
    let rejoins = view.writes(instr, Role::Lanes) && !view.has_trait(instr, Traits::TERMINATOR);
    instr.is_phi() || instr.is_debug() || rejoins
}
