//! Adds the wait states that LLVM 22 and 23 do not know to be needed. Any new order or choice of registers may meet one.
//!
//! | CPUs | After | Before |
//! | --- | --- | --- |
//! | gfx940 to gfx950 | A buffer store of over 64 bits whose `soffset` is a register | A vector write of its data |
//! | gfx950 | A matrix product of 16 passes | A read of its result after just 19 wait states, where LLVM stops looking |
//! | gfx11 | A vector write | A VOPD that reads it, if its halves have that source in two registers of one parity |

use std::collections::BTreeMap;

use crate::lang::rules::Rulebook;
use crate::machine::{RegisterWords, Traits, Unit, View};
use crate::mir::{Instr, InstrFlags, MachineFunction, Operand, Place, Reg, name};
use crate::passes::{Failure, Pass, Purpose, Run, Stage};
use crate::targets::amdgpu::registers::locate;

const STORE_STATES: u32 = 2;
const PRODUCT_STATES: u32 = 20;
/// After so many instructions, even a matrix product has written its result.
const LONGEST_WRITE: usize = 40;
/// The operand of `S_WAITCNT_DEPCTR` that waits for every vector result, and the bits that say so.
const ALL_WRITTEN: i64 = 0x0fff;
const PENDING_WRITES: i64 = 0xf000;

pub(super) struct AddWaitStates;

impl Pass for AddWaitStates {
    fn name(&self) -> &'static str {
        "hazard-shielding"
    }

    fn stage(&self) -> Stage {
        Stage::Final
    }

    fn purpose(&self) -> Purpose {
        Purpose::Safety
    }

    fn is_promising(&self, view: &View, _: &Rulebook) -> bool {
        let may_be_hit =
            |instr| is_store_with_scalar_offset(view, instr) || is_long_product(view, instr);
        has_interlock_fault(view)
            || view.subtarget.features.contains("gfx940-insts")
                && view.function.all_instrs().any(may_be_hit)
    }

    fn run(&self, view: &View, run: &mut Run) -> Result<Option<MachineFunction>, Failure> {
        let added = if has_interlock_fault(view) { interlocks(view) } else { pauses(view) };
        if added.is_empty() {
            return Ok(None);
        }
        run.count(added.len());
        let mut function = view.function.clone();
        function.insert_all(added);
        Ok(Some(function))
    }
}

pub(super) fn has_interlock_fault(view: &View) -> bool {
    let has = |feature| view.subtarget.features.contains(feature);
    has("vopd") && !has("gfx12-insts") && view.subtarget.lanes == 32
}

fn named<'i>(view: &View, instr: &'i Instr, name: &str) -> Option<&'i Operand> {
    instr.operands.get(view.info(instr)?.operand_index(name)?)
}

fn located(operand: &Operand) -> Option<RegisterWords> {
    let Reg::Physical(register) = operand.as_reg()?.reg else { return None };
    Some(locate(register))
}

fn words(view: &View, instr: &Instr, name: &str) -> Option<RegisterWords> {
    located(named(view, instr, name)?)
}

fn touches(instr: &Instr, words: &RegisterWords, only_writes: bool) -> bool {
    let own =
        instr.physical_regs().filter(|it| it.1.is_def() || !only_writes).map(|it| locate(it.0));
    { own }.any(|it| {
        it.file == words.file
            && it.words.start < words.words.end
            && words.words.start < it.words.end
    })
}

fn is_vector(instr: &Instr) -> bool {
    instr.opcode.as_str().starts_with("V_")
}

fn is_store_with_scalar_offset(view: &View, instr: &Instr) -> bool {
    view.has_trait(instr, Traits::STORE)
        && named(view, instr, "soffset").is_some_and(|it| it.as_reg().is_some())
}

fn is_matrix(view: &View, instr: &Instr) -> bool {
    view.info(instr).and_then(|info| info.issue).is_some_and(|issue| issue.unit == Unit::Matrix)
}

fn is_long_product(view: &View, instr: &Instr) -> bool {
    is_matrix(view, instr)
        && view.subtarget.features.contains("gfx950-insts")
        && instr.opcode.as_str().contains("32X32")
}

/// An `S_NOP` before each instruction that comes too soon.
fn pauses(view: &View) -> Vec<(Place, Instr)> {
    let mut missing: BTreeMap<Place, u32> = BTreeMap::new();
    for (place, instr) in view.function.code() {
        let data =
            is_store_with_scalar_offset(view, instr).then(|| words(view, instr, "vdata")).flatten();
        let result = is_long_product(view, instr).then(|| words(view, instr, "vdst")).flatten();
        let found = match (data.filter(|data| data.words.len() > 2), result) {
            (Some(data), _) => {
                within(view, place, STORE_STATES, |it| is_vector(it) && touches(it, &data, true))
            }
            (_, Some(result)) => {
                within(view, place, PRODUCT_STATES, |it| touches(it, &result, false))
            }
            _ => continue,
        };
        for (mut reader, states) in found {
            let is_product = is_matrix(view, instr);
            if is_product && (states > 1 || is_matrix(view, view.function.instr(reader))) {
                continue;
            }
            while view.function.instr(reader).flags.contains(InstrFlags::BUNDLED) {
                reader.index -= 1;
            }
            let known = missing.entry(reader).or_default();
            *known = states.max(*known);
        }
    }
    let pause = |states: u32| Instr::new(name!("S_NOP"), [Operand::Imm(i64::from(states) - 1)]);
    missing.into_iter().map(|(place, states)| (place, pause(states))).collect()
}

/// On each path from a place, the first such instruction, if it comes before so many wait states. With it is how many it lacks.
fn within(
    view: &View,
    from: Place,
    states: u32,
    is_wanted: impl Fn(&Instr) -> bool,
) -> Vec<(Place, u32)> {
    let mut found = Vec::new();
    let mut pending = vec![(Place { index: from.index + 1, ..from }, states)];
    let mut seen = Vec::new();
    while let Some((place, left)) = pending.pop() {
        let next = Place { index: place.index + 1, ..place };
        match view.function.instrs(place.block).get(place.index) {
            _ if left == 0 => {}
            None if seen.contains(&(place, left)) => {}
            None => {
                seen.push((place, left));
                let edges = view.cfg.successors[place.block].iter();
                pending.extend(edges.map(|edge| (Place { block: edge.0, index: 0 }, left)));
            }
            Some(instr)
                if instr.opcode == name!("BUNDLE") || view.has_trait(instr, Traits::META) =>
            {
                pending.push((next, left));
            }
            Some(instr) if is_wanted(instr) => found.push((place, left)),
            Some(instr) => {
                let own = match instr.operands[..] {
                    [Operand::Imm(more)] if instr.opcode == name!("S_NOP") => 1 + more as u32,
                    _ => 1,
                };
                pending.push((next, left.saturating_sub(own)));
                // A branch that is taken skips those after it.
                if let Some(&Operand::Block(block)) = instr.operands.first() {
                    pending.push((Place { block, index: 0 }, left - 1));
                }
            }
        }
    }
    found
}

/// A wait for all vector results before each VOPD that may miss one.
fn interlocks(view: &View) -> Vec<(Place, Instr)> {
    let mut added = Vec::new();
    for block in view.function.blocks() {
        let code = view.function.instrs(block);
        // Nothing from before this index is in flight. What another block has left may be.
        let mut settled = None;
        for (index, instr) in code.iter().enumerate() {
            if instr.opcode == name!("S_WAITCNT_DEPCTR")
                && matches!(instr.operands[..], [Operand::Imm(counts)] if counts & PENDING_WRITES == 0)
            {
                settled = Some(index);
            }
            let sources = unguarded_sources(view, instr);
            let start = settled.unwrap_or(0).max(index.saturating_sub(LONGEST_WRITE));
            let is_written = |source| {
                code[start..index].iter().any(|it| is_vector(it) && touches(it, source, true))
            };
            let is_near_top = settled.is_none() && index < LONGEST_WRITE;
            if sources.iter().any(|source| is_near_top || is_written(source)) {
                added.push((
                    Place { block, index },
                    Instr::new(name!("S_WAITCNT_DEPCTR"), [Operand::Imm(ALL_WRITTEN)]),
                ));
                settled = Some(index);
            }
        }
    }
    added
}

/// `src0` and `src1` of each half of a VOPD. It has both results, and then the sources of each half.
fn halves<'i>(view: &View, instr: &'i Instr) -> Option<[[Option<&'i Operand>; 2]; 2]> {
    let (names, _) = instr.opcode.as_str().strip_prefix("V_DUAL_")?.rsplit_once("_gfx")?;
    let (x, y) = names.split_once("_X_")?;
    let [x, y] = [x, y].map(|name| view.subtarget.opcode(&format!("V_{name}")));
    let (x, y) = (x?, y?);
    Some([(x, 1), (y, 1 + x.sources().len())].map(|(half, skipped)| {
        ["src0", "src1"].map(|name| instr.operands.get(skipped + half.operand_index(name)?))
    }))
}

/// The VGPRs of a VOPD for which the hardware may not wait.
fn unguarded_sources(view: &View, instr: &Instr) -> Vec<RegisterWords> {
    let Some([first, second]) = halves(view, instr) else { return Vec::new() };
    let mut sources = Vec::new();
    for (x, y) in first.into_iter().zip(second) {
        if let [Some(x), Some(y)] = [x, y].map(|operand| located(operand?))
            && [x.file, y.file] == ["vgpr"; 2]
            && x.words != y.words
            && x.words.start % 2 == y.words.start % 2
        {
            sources.extend([x, y]);
        }
    }
    sources
}
