//! Makes one wide load of several narrow ones. The target says which [wide loads](WideLoads) exist.
//!
//! This is in Rust because it joins effects, which no rule can. The wide load runs where the first of
//! its parts did, and from that one's operands. It is right if three things hold.
//!
//! - **The parts are at known distances.** Their [addresses](crate::analysis::Addresses) differ only
//!   in a constant.
//! - **Each part reads the same at that earlier place.** Either its bytes never change, or nothing
//!   that a load must not pass stands between. [`find`] sees to that.
//! - **The wide load cannot fault where the input does not.** Within a block, it reads only bytes that
//!   its parts read. At a function's start, each part is safe to run there. A byte between two such parts
//!   shares a page with one of them, and so does the rest of an aligned run of bytes. [`plan`] keeps
//!   within those.

mod find;
mod plan;

use rustc_hash::FxHashMap;

use self::find::Load;
use self::plan::{Planner, Window};
use super::{Failure, Pass, Purpose, Run};
use crate::cost::{RegisterFile, Weights};
use crate::machine::View;
use crate::machine::addressing::{Reach, WideLoad, WideLoads};
use crate::mir::{Instr, MachineFunction, Operand, Place, VReg};

const WORD_BYTES: i64 = 4;
const PAGE_BYTES: i64 = 4096;

/// It is a gain in itself on some targets, and on others only lets the rules join the readers.
pub(crate) struct CombineLoads(pub Purpose);

impl Pass for CombineLoads {
    fn name(&self) -> &'static str {
        "load-merging"
    }

    fn purpose(&self) -> Purpose {
        self.0
    }

    fn run(&self, view: &View, run: &mut Run) -> Result<Option<MachineFunction>, Failure> {
        let target = view.subtarget.target.wide_loads();
        let Some(target) = target.filter(|_| !view.subtarget.is_big_endian) else {
            run.refuse("the CPU has no load that could take the place of several");
            return Ok(None);
        };
        let weights = &run.book.library.weights;
        let loads = find::loads(view, target, run);
        let windows = Planner::new(view, target, weights).windows(&loads);
        if run.is_watched() {
            for load in loads.iter().filter(|load| !windows.iter().any(|each| each.has(load))) {
                run.refuse_at(
                    view.function,
                    load.place,
                    "no wider load pays that has it and another",
                );
            }
        }
        if windows.is_empty() {
            return Ok(None);
        }
        if !has_room(view, &windows, weights) {
            run.refuse("loading its values earlier would take too many registers");
            return Ok(None);
        }
        Ok(combine(view, target, &windows, run))
    }
}

/// Whether the values that are now loaded in an earlier block leave their registers well within budget.
fn has_room(view: &View, windows: &[Window], weights: &Weights) -> bool {
    let parts = windows.iter().flat_map(|window| window.parts);
    let earlier = parts.filter(|load| load.place.block != load.home);
    let words: i64 = earlier.map(|load| load.bytes / WORD_BYTES).sum();
    let shape = view.shape(windows[0].first.result);
    let mut files = RegisterFile::all(view).filter(|file| file.footprint(shape).words > 0);
    files.all(|file| file.stays_within(weights.registers_within(file.budget(0)) - words as i32))
}

fn combine(
    view: &View,
    target: &dyn WideLoads,
    windows: &[Window],
    run: &mut Run,
) -> Option<MachineFunction> {
    let mut function = view.function.clone();
    let mut wide_loads: Vec<(Place, Instr)> = Vec::new();
    let mut homes = FxHashMap::default();
    for window in windows {
        let Some((load, wide)) = replace_parts(view, target, &mut function, window) else {
            run.refuse_at(view.function, window.first.place, "the wider load cannot be encoded");
            continue;
        };
        wide_loads.push((window.first.place, load));
        for part in window.parts {
            homes.insert(part.result, (wide, part.offset() - window.start));
        }
        run.count(window.parts.len() - 1);
    }
    if wide_loads.is_empty() {
        return None;
    }
    function.insert_all(wide_loads);
    if target.reach() == Reach::Block {
        read_in_place(target, &mut function, &homes);
    }
    Some(function)
}

/// Has each part come from a new register. Returns the load of that register, to be inserted.
fn replace_parts(
    view: &View,
    target: &dyn WideLoads,
    function: &mut MachineFunction,
    window: &Window,
) -> Option<(Instr, VReg)> {
    let wanted = WideLoad {
        first: view.function.instr(window.first.place),
        lowest: view.function.instr(window.parts[0].place),
        offset: window.start - window.first.offset(),
        bytes: window.bytes,
    };
    let load = target.load(view.subtarget, function, &wanted)?;
    let wide = load.defs().next()?;
    let mut takers = Vec::new();
    for Load { result, bytes, address, .. } in window.parts {
        let start = address.bias - window.start;
        takers.push(target.take(view.subtarget, *result, wide, start..start + bytes)?);
    }
    for (part, taker) in window.parts.iter().zip(takers) {
        *function.instr_mut(part.place) = taker.beside(view.function.instr(part.place));
    }
    Some((load, wide))
}

/// Has readers take each part from its wide register and byte. Only debug instructions still name the part.
fn read_in_place(
    target: &dyn WideLoads,
    function: &mut MachineFunction,
    homes: &FxHashMap<VReg, (VReg, i64)>,
) {
    for instr in function.blocks.iter_mut().flat_map(|block| &mut block.instrs) {
        for index in 0..instr.operands.len() {
            if let Some(part) = instr.operands[index].whole_read()
                && let Some(&(wide, byte)) = homes.get(&part)
                && let Some(opcode) = target.reading_part(instr, index, byte)
            {
                instr.operands[index] = Operand::read(wide);
                instr.opcode = opcode;
            }
        }
    }
}
