//! Gives a loaded half a constant of its own for the other half of its word.
//!
//! Words that share such a constant are coalesced into one register. The load would then have to wait
//! until the other word is dead, and could not be issued with the loads before it.

use crate::analysis::DefUse;
use crate::lang::rules::Rulebook;
use crate::machine::{Traits, View};
use crate::mir::{Instr, MachineFunction, Operand, Place, VReg, name};
use crate::passes::{Failure, Pass, Run, Stage};

pub(super) struct LoadedHalves;

/// An operand of a `REG_SEQUENCE` that is a constant beside a loaded half.
struct Filler<'a> {
    place: Place,
    index: usize,
    constant: VReg,
    definition: &'a Instr,
}

impl Pass for LoadedHalves {
    fn name(&self) -> &'static str {
        "loaded-halves"
    }

    /// LLVM has then merged equal constants for the last time.
    fn stage(&self) -> Stage {
        Stage::Hoisted
    }

    fn is_promising(&self, view: &View, _: &Rulebook) -> bool {
        view.names_part_of_width(16) && !fillers(view, &DefUse::new(view.function)).is_empty()
    }

    fn run(&self, view: &View, run: &mut Run) -> Result<Option<MachineFunction>, Failure> {
        let def_use = DefUse::new(view.function);
        let mut shared = fillers(view, &def_use);
        shared.retain(|filler| def_use.reads(filler.constant) > 1);
        if shared.is_empty() {
            run.refuse("no loaded half shares a constant with another");
            return Ok(None);
        }
        let mut function = view.function.clone();
        let mut moves = Vec::new();
        for Filler { place, index, definition, .. } in shared {
            let own = function.add_register("vgpr_16");
            let mut operands = definition.operands.to_vec();
            operands[0] = Operand::def(own);
            moves.push((
                place,
                Instr::new(definition.opcode, operands).beside(view.function.instr(place)),
            ));
            function.instr_mut(place).operands[index] = Operand::read(own);
            run.count(1);
        }
        function.insert_all(moves);
        Ok(Some(function))
    }
}

fn fillers<'a>(view: &View<'a>, def_use: &DefUse<'a>) -> Vec<Filler<'a>> {
    let mut found = Vec::new();
    for (place, instr) in view.places_of(&[name!("REG_SEQUENCE")]) {
        let [_, first, _, second, _] = &instr.operands[..] else { continue };
        for (index, loaded, other) in [(3, first, second), (1, second, first)] {
            if let Some(load) = loaded.whole_read().and_then(|vreg| def_use.definition(vreg))
                && view.has_trait(load, Traits::LOAD)
                && let Some(constant) = other.whole_read()
                && let Some(definition) = def_use.definition(constant)
                && definition.opcode == name!("V_MOV_B16_t16_e64")
                && definition.uses().next().is_none()
            {
                found.push(Filler { place, index, constant, definition });
            }
        }
    }
    found
}
