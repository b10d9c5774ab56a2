//! Fits a kernel into its per-lane registers, once LLVM has scheduled it and once LLVM has allocated it.
//!
//! A change of one instruction can move the count that those two reach by a tenth either way.

use rustc_hash::FxHashMap;

use super::{Failure, Pass, Run, Stage};
use crate::analysis::Copies;
use crate::cost::{RegisterFile, Weights};
use crate::lang::rules::Rulebook;
use crate::machine::{Lanes, Traits, View};
use crate::mir::verify::Fault;
use crate::mir::{Assignment, MachineFunction, Place, VReg};
use crate::schedule::{self, Counts, File, Group, Region, Word};
use crate::support::index::IndexVec;

const NAME: &str = "register-fitting";

/// The target's lanes, if the function's own registers decide how many waves run.
fn own_lanes<'a>(view: &View<'a>) -> Option<&'a dyn Lanes> {
    let lanes = super::schedule::kernel_lanes(view)?;
    let makes_calls = view.function.all_instrs().any(|instr| view.has_trait(instr, Traits::CALL));
    if makes_calls { None } else { Some(lanes) }
}

/// The per-lane file of such a function.
pub(crate) fn own_file<'a>(view: &'a View<'a>) -> Option<RegisterFile<'a>> {
    own_lanes(view).and(RegisterFile::all(view).next())
}

fn has_long_block(view: &View, weights: &Weights) -> bool {
    view.function.blocks().any(|block| view.is_longer(block, weights.long_block as usize))
}

/// Reorders the blocks that LLVM has scheduled into a likely spill.
pub(crate) struct Reorder;

impl Pass for Reorder {
    fn name(&self) -> &'static str {
        NAME
    }

    fn stage(&self) -> Stage {
        Stage::Scheduled
    }

    fn is_promising(&self, view: &View, book: &Rulebook) -> bool {
        let weights = &book.library.weights;
        has_long_block(view, weights)
            && own_file(view).is_some_and(|file| {
                !file.stays_within((weights.watched_share * file.ceiling() as f32) as i32)
            })
    }

    fn run(&self, view: &View, run: &mut Run) -> Result<Option<MachineFunction>, Failure> {
        let weights = &run.book.library.weights;
        let Some((lanes, file)) = own_lanes(view).zip(own_file(view)) else {
            run.refuse("the function is no kernel, or makes calls");
            return Ok(None);
        };
        let ceiling = file.ceiling() as f32;
        let is_roomy = |count: i32| count as f32 <= weights.spill_share * ceiling;
        if !has_long_block(view, weights)
            || file.occupied(Copies::Kept).liveness.counts().into_iter().all(is_roomy)
        {
            return Ok(None);
        }
        let is_shared = lanes.register_files()[0] != lanes.main_bank();
        let files =
            if is_shared { &[File::Vector, File::Accumulator][..] } else { &[File::Vector] };
        let mut result = None;
        let mut regions = Region::all(view, lanes, File::Vector);
        for (block, region) in view.function.blocks().zip(regions.iter_mut()) {
            let sum = |counts: Counts| files.iter().map(|&file| counts[file as usize]).sum::<i32>();
            let peak = region.profile().into_iter().map(sum).max().unwrap_or(0);
            if is_roomy(peak) {
                continue;
            }
            let place = Place { block, index: 0 };
            if !view.is_longer(block, weights.long_block as usize) {
                run.refuse_at(view.function, place, "the block is short");
                continue;
            }
            if let Some(reason) = schedule::obstacle(view, block) {
                run.refuse_at(view.function, place, reason);
                continue;
            }
            region.find_dependences(view, block);
            let limit = (weights.safe_share * ceiling) as i32;
            let Some(fitted) = schedule::fit(region, files, limit) else {
                run.refuse_at(view.function, place, "no order needs fewer registers");
                continue;
            };
            result.get_or_insert_with(|| view.function.clone()).blocks[block].instrs =
                schedule::reordered(view, block, &fitted.order)?;
            run.count(1);
            let [before, after] = run.report.registers.get_or_insert([0, 0]);
            *before = (peak as usize).max(*before);
            *after = (fitted.peak as usize).max(*after);
        }
        Ok(result)
    }
}

/// Packs the allocated registers more tightly, if that lets another wave run.
pub(crate) struct Renumber;

impl Pass for Renumber {
    fn name(&self) -> &'static str {
        NAME
    }

    fn stage(&self) -> Stage {
        Stage::Assigned
    }

    fn is_promising(&self, view: &View, _: &Rulebook) -> bool {
        own_file(view).is_some()
    }

    fn run(&self, view: &View, run: &mut Run) -> Result<Option<MachineFunction>, Failure> {
        let Some(file) = own_file(view) else {
            run.refuse("the function is no kernel, or makes calls");
            return Ok(None);
        };
        let (mut groups, owners) = groups(view);
        let Some(places) = schedule::renumber(&mut groups, &file.steps()) else {
            run.refuse("no packing of the registers wins a wave");
            return Ok(None);
        };
        let used = |places: &mut dyn Iterator<Item = u32>| {
            places
                .zip(&groups)
                .map(|(first, group)| (first + group.words) as usize)
                .max()
                .unwrap_or(0)
        };
        let before = used(&mut groups.iter().map(|group| group.first));
        run.report.registers = Some([before, used(&mut places.iter().copied())]);
        run.count(1);
        Ok(Some(moved(view, (&groups, &owners), &places)?))
    }

    fn free_registers(&self, view: &View) -> u32 {
        own_file(view).map_or(u32::MAX, |file| file.budget(0) as u32)
    }
}

/// The function with its [`groups`] at these places.
pub(crate) fn moved(
    view: &View,
    (groups, owners): (&[Group], &[usize]),
    places: &[u32],
) -> Result<MachineFunction, Fault> {
    let mut function = view.function.clone();
    for (assignment, &owner) in function.assignments.iter_mut().zip(owners) {
        assignment.first = assignment.first - groups[owner].first + places[owner];
    }
    schedule::check_places(&view.function.assignments, &function.assignments)?;
    Ok(function)
}

/// The registers that must move together, and the group of each assignment.
pub(crate) fn groups(view: &View) -> (Vec<Group>, Vec<usize>) {
    let assignments = &view.function.assignments;
    let mut by_register: IndexVec<VReg, Option<usize>> =
        IndexVec::filled(None, view.function.registers.len());
    for (index, each) in assignments.iter().enumerate() {
        each.register.into_iter().for_each(|vreg| by_register[vreg] = Some(index));
    }
    let mut partners = vec![Vec::new(); assignments.len()];
    for (index, each) in assignments.iter().enumerate() {
        for other in each.copy_partners.iter().filter_map(|&vreg| by_register[vreg?]) {
            partners[index].push(other);
            partners[other].push(index);
        }
    }
    let mut groups = Vec::new();
    let mut owners = vec![usize::MAX; assignments.len()];
    for start in 0..assignments.len() {
        let mut members = Vec::new();
        let mut pending = vec![start];
        while let Some(index) = pending.pop() {
            if owners[index] == usize::MAX {
                owners[index] = groups.len();
                members.push(&assignments[index]);
                pending.extend(&partners[index]);
            }
        }
        if !members.is_empty() {
            groups.push(group(view, &members));
        }
    }
    (groups, owners)
}

/// Where in its group each register starts.
pub(crate) fn homes(view: &View, groups: &[Group], owners: &[usize]) -> FxHashMap<VReg, Word> {
    let assigned = view.function.assignments.iter().zip(owners);
    assigned
        .filter_map(|(each, &owner)| {
            Some((each.register?, (owner, each.first - groups[owner].first)))
        })
        .collect()
}

fn group(view: &View, members: &[&Assignment]) -> Group {
    let first = members.iter().map(|each| each.first).min().unwrap_or(0);
    let mut group = Group { first, words: 0, step: 1, ceiling: u32::MAX, live: Vec::new() };
    let mut is_fixed = false;
    for each in members {
        let offset = each.first - first;
        let words = each.register.map_or(1, |vreg| view.shape(vreg).bits.div_ceil(32));
        group.words = group.words.max(offset + u32::from(words));
        is_fixed |= each.register.is_none() || each.copy_partners.contains(&None);
        let class = each.register.and_then(|vreg| view.function.register_class(vreg));
        if let Some((class, lanes)) = class.zip(view.subtarget.target.lanes()) {
            let placement = lanes.placement(class);
            group.step = group.step.max(placement.alignment);
            group.ceiling = group.ceiling.min(placement.ceiling);
        }
        for mut segment in each.live.iter().copied() {
            segment.word += offset as u16;
            group.live.push(segment);
        }
    }
    Group { step: if is_fixed { 0 } else { group.step }, ..group }
}
