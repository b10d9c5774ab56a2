//! Keeps an AND with `$exec` away from the branches that do that AND themselves.
//!
//! When LLVM expands such a branch it joins the two, and leaves its record of live registers stale.

use rustc_hash::FxHashSet;

use crate::analysis::DefUse;
use crate::machine::{Role, View};
use crate::mir::{MachineFunction, Operand, Place, Reg, RegFlags, RegOperand, VReg, name};
use crate::passes::{Failure, Pass, Purpose, Run};

/// The position of a branch's mask among its operands.
const CONDITION: usize = 1;

/// Makes each `SI_IF` and `SI_IF_BREAK` read `m` in place of `m & $exec`.
pub(super) struct BypassMasks;

impl Pass for BypassMasks {
    fn name(&self) -> &'static str {
        "branch-masks"
    }

    fn purpose(&self) -> Purpose {
        Purpose::Safety
    }

    fn run(&self, view: &View, run: &mut Run) -> Result<Option<MachineFunction>, Failure> {
        let mut branches = view.places_of(&[name!("SI_IF"), name!("SI_IF_BREAK")]).peekable();
        if branches.peek().is_none() {
            return Ok(None);
        }
        let def_use = DefUse::new(view.function);
        let mut result = None;
        let mut bypassed = FxHashSet::default();
        let mut read_again = FxHashSet::default();
        for (place, branch) in branches {
            let mut condition = branch.operands.get(CONDITION).and_then(Operand::whole_read);
            while let Some(vreg) = condition
                && let Some(mask) = mask_of_active_lanes(view, &def_use, vreg, place)
            {
                let function = result.get_or_insert_with(|| view.function.clone());
                function.instr_mut(place).operands[CONDITION] = mask.into();
                bypassed.insert(vreg);
                read_again.extend(mask.vreg());
                condition = Operand::from(mask).whole_read();
                run.count(1);
            }
        }
        if let Some(function) = &mut result {
            function.clear_kills(|vreg| read_again.contains(&vreg));
            remove_unread(function, bypassed);
        }
        Ok(result)
    }
}

/// `m`, if `vreg` is `m & $exec` for the lanes that are still active at `reader`.
fn mask_of_active_lanes(
    view: &View,
    def_use: &DefUse,
    vreg: VReg,
    reader: Place,
) -> Option<RegOperand> {
    let place = def_use.place(vreg).filter(|place| place.block == reader.block)?;
    let and = view.function.instr(place);
    let lanes = Reg::Physical(view.subtarget.register_for(Role::Lanes)?);
    let [_, Operand::Reg(a), Operand::Reg(b), ..] = and.operands[..] else { return None };
    let (mask, other) = if a.reg == lanes { (b, a) } else { (a, b) };
    let between = view.function.instrs(place.block).get(place.index..reader.index)?;
    let is_it = [name!("S_AND_B32"), name!("S_AND_B64")].contains(&and.opcode)
        && other.reg == lanes
        && mask.vreg().is_some()
        && !between.iter().any(|instr| view.writes(instr, Role::Lanes));
    is_it.then_some(mask)
}

/// Removes those of the ANDs whose result and flag nothing reads now.
fn remove_unread(function: &mut MachineFunction, mut ands: FxHashSet<VReg>) {
    let def_use = DefUse::new(function);
    ands.retain(|&vreg| {
        let mut flags = def_use.definition(vreg).into_iter().flat_map(|and| and.physical_regs());
        def_use.reads(vreg) == 0
            && flags.all(|(_, each)| !each.is_def() || each.flags.contains(RegFlags::DEAD))
    });
    for block in function.blocks.iter_mut() {
        block.instrs.retain(|instr| !instr.defs().any(|vreg| ands.contains(&vreg)));
    }
    function.forget_in_debug(|vreg| ands.contains(&vreg));
}
