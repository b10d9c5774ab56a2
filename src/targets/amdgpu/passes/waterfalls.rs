//! Removes the loop over lanes that LLVM puts round a reader of a descriptor in VGPRs, where all lanes have the same one.
//!
//! Each trip of such a loop takes the first active lane's value, and serves the lanes that agree with it. If the value
//! is [uniform](crate::engine::uniformity), the first trip serves them all.

use itertools::Itertools;

use crate::engine::uniformity::Uniformity;
use crate::machine::{LaneEffect, Role, View};
use crate::mir::{BlockId, Instr, MachineFunction, Operand, Place, VReg, name};
use crate::passes::{Failure, Pass, Run};

pub(super) struct RemoveWaterfalls;

struct Waterfall {
    header: BlockId,
    exit: BlockId,
    /// The lanes from before the loop.
    saved: VReg,
    /// Where it narrows the lanes, takes the served ones out, repeats, and restores them.
    control: [Place; 4],
}

impl Pass for RemoveWaterfalls {
    fn name(&self) -> &'static str {
        "uniform-descriptors"
    }

    fn run(&self, view: &View, run: &mut Run) -> Result<Option<MachineFunction>, Failure> {
        let repeats = view.places_of(&[name!("SI_WATERFALL_LOOP")]);
        let waterfalls = repeats.filter_map(|(place, _)| read(view, place)).collect_vec();
        if waterfalls.is_empty() {
            return Ok(None);
        }
        let is_own = |place: &Place| waterfalls.iter().any(|each| each.control.contains(place));
        let others = view.function.code().filter(|(place, _)| !is_own(place));
        let others =
            others.filter_map(|(place, instr)| Some((place.block, view.lane_effect(instr)?)));
        let own = waterfalls.iter().map(|each| (each.header, LaneEffect::Repeat(each.saved)));
        let uniformity = Uniformity::new(view, run.book, &others.chain(own).collect_vec());
        let mut function = view.function.clone();
        let mut removed = Vec::new();
        for each in &waterfalls {
            let code = view.function.instrs(each.header).iter();
            let mut fetched =
                code.filter(|it| it.opcode == name!("V_READFIRSTLANE_B32")).flat_map(Instr::uses);
            let [narrow, serve, repeat, restore] = each.control;
            if !fetched.all(|vreg| uniformity.holds(view, vreg)) {
                run.refuse_at(
                    view.function,
                    repeat,
                    "its lanes are not known to have one descriptor",
                );
                continue;
            }
            *function.instr_mut(repeat) =
                Instr::new(name!("S_BRANCH"), [Operand::Block(each.exit)]);
            function.blocks[repeat.block].successors = Some(vec![(each.exit, Some(1 << 31))]);
            removed.extend([narrow, serve, restore]);
            run.count(1);
        }
        for place in removed.iter().sorted().rev() {
            function.blocks[place.block].instrs.remove(place.index);
        }
        Ok((!removed.is_empty()).then_some(function))
    }
}

/// The loop that ends here, if it is just as LLVM makes it.
fn read(view: &View, repeat: Place) -> Option<Waterfall> {
    let function = view.function;
    let &Operand::Block(header) = function.instr(repeat).operands.first()? else { return None };
    let exit =
        view.cfg.successors[repeat.block].iter().map(|edge| edge.0).find(|&to| to != header)?;
    let writer = |block: BlockId, start: &str| {
        let mut code = function.instrs(block).iter().enumerate();
        let (index, instr) = code.find(|(_, instr)| view.writes(instr, Role::Lanes))?;
        instr.opcode.as_str().starts_with(start).then_some(Place { block, index })
    };
    let narrow = writer(header, "S_AND_SAVEEXEC")?;
    let serve = writer(repeat.block, "S_XOR_B")?;
    let restore = writer(exit, "S_MOV_B")?;
    let is_fetch = |instr: &Instr| {
        let starts = ["V_READFIRSTLANE", "V_CMP_EQ_U", "S_AND_", "REG_SEQUENCE", "COPY", "DBG_"];
        starts.iter().any(|start| instr.opcode.as_str().starts_with(start))
    };
    let is_plain = function.instrs(header).iter().all(is_fetch)
        && view.cfg.predecessors[repeat.block][..] == [header]
        && view.cfg.predecessors[exit][..] == [repeat.block]
        && repeat.index + 1 == function.instrs(repeat.block).len();
    let saved = function.instr(restore).uses().next()?;
    is_plain.then_some(Waterfall { header, exit, saved, control: [narrow, serve, repeat, restore] })
}
