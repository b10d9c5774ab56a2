//! Fits a kernel into its per-lane registers, once LLVM has scheduled it and once LLVM has allocated it.
//!
//! A change of one instruction can move the count that those two reach by a tenth either way.

use rustc_hash::{FxHashMap, FxHashSet};

use super::{Failure, Pass, Run, Stage};
use crate::analysis::{Copies, Occupied};
use crate::cost::RegisterFile;
use crate::lang::rules::Rulebook;
use crate::machine::{Traits, View};
use crate::mir::{Assignment, BlockId, InstrFlags, MachineFunction, Place, VReg};
use crate::schedule::{self, Group, Region, Word};
use crate::support::index::IndexVec;

const NAME: &str = "register-fitting";

/// The per-lane file, if the function's own registers decide how many waves run.
fn own_file<'a>(view: &'a View<'a>) -> Option<RegisterFile<'a>> {
    let makes_calls = view.function.all_instrs().any(|instr| view.has_trait(instr, Traits::CALL));
    let is_entry = view.subtarget.target.lanes()?.is_entry(view.function);
    RegisterFile::all(view).next().filter(|_| is_entry && !makes_calls)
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
        view.function.blocks().any(|block| view.is_longer(block, weights.long_block as usize))
            && own_file(view).is_some_and(|file| {
                !file.stays_within((weights.watched_share * file.ceiling() as f32) as i32)
            })
    }

    fn run(&self, view: &View, run: &mut Run) -> Result<Option<MachineFunction>, Failure> {
        let weights = &run.book.library.weights;
        let Some(file) = own_file(view) else {
            run.refuse("the function is no kernel, or makes calls");
            return Ok(None);
        };
        let ceiling = file.ceiling() as f32;
        let Occupied { mut liveness, registers, .. } = file.occupied(Copies::Kept);
        let counts = liveness.counts();
        let mut crowded: FxHashMap<BlockId, (usize, FxHashSet<Word>)> = FxHashMap::default();
        for block in view.function.blocks() {
            let peak = counts[liveness.span(block)].iter().copied().max().unwrap_or(0);
            if peak as f32 <= weights.spill_share * ceiling {
                continue;
            }
            match obstacle(view, block, weights.long_block as usize) {
                Some(reason) => run.refuse_at(view.function, Place { block, index: 0 }, reason),
                None => {
                    drop(crowded.insert(block, (liveness.span(block).end, FxHashSet::default())))
                }
            }
        }
        if crowded.is_empty() {
            return Ok(None);
        }
        liveness.visit(|live| {
            if let Some((end, live_out)) = crowded.get_mut(&live.block)
                && live.points.end == *end
            {
                live_out.insert((registers[live.register], live.word));
            }
        });
        let mut result = None;
        for block in view.function.blocks() {
            let Some((_, live_out)) = crowded.get(&block) else { continue };
            let region = Region::new(view, file, block, live_out);
            let Some(fitted) = schedule::fit(&region, (weights.safe_share * ceiling) as i32) else {
                run.refuse_at(
                    view.function,
                    Place { block, index: 0 },
                    "no order needs fewer registers",
                );
                continue;
            };
            let instrs = view.function.instrs(block);
            let indices: Vec<usize> =
                (0..instrs.len()).filter(|&each| !instrs[each].is_debug()).collect();
            let order: Vec<usize> =
                fitted.order.iter().map(|&each| indices[each as usize]).collect();
            result.get_or_insert_with(|| view.function.clone()).blocks[block].instrs =
                schedule::permuted(instrs, &order);
            run.count(1);
            let most = counts.iter().copied().max().unwrap_or(0) as usize;
            let [_, after] = run.report.registers.get_or_insert([most, 0]);
            *after = (fitted.peak as usize).max(*after);
        }
        Ok(result)
    }
}

/// Why a crowded block keeps its order.
fn obstacle(view: &View, block: BlockId, long_block: usize) -> Option<&'static str> {
    let instrs = view.function.instrs(block);
    if !view.is_longer(block, long_block) {
        Some("the block is short")
    } else if instrs.iter().any(|instr| view.has_trait(instr, Traits::HINT)) {
        Some("the block has scheduling hints, and so the order that its author wants")
    } else if instrs.iter().any(|instr| instr.flags.contains(InstrFlags::BUNDLED)) {
        Some("the block has a bundle")
    } else {
        None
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
        let mut function = view.function.clone();
        for (assignment, owner) in function.assignments.iter_mut().zip(owners) {
            assignment.first = assignment.first - groups[owner].first + places[owner];
        }
        run.count(1);
        Ok(Some(function))
    }
}

/// The registers that must move together, and the group of each assignment.
fn groups(view: &View) -> (Vec<Group>, Vec<usize>) {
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
