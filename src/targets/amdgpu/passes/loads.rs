//! Fetches a kernel's arguments, and other constants at one base, with few wide scalar loads at its start.
//!
//! LLVM loads each argument in the block that first needs it, and joins only loads that touch. A load that
//! spans the gaps takes one slot and one wait in place of several.

use itertools::Itertools;

use crate::cost::{RegisterFile, Weights};
use crate::machine::{Shape, Traits, View};
use crate::mir::{
    AccessFlags, BlockId, Instr, InstrFlags, MachineFunction, Operand, RegFlags, RegOperand, VReg,
    name,
};
use crate::passes::{Failure, Pass, Run};
use crate::targets::amdgpu::SGPR;

const WORD_BYTES: i64 = 4;
const WIDTHS_IN_WORDS: [i64; 4] = [2, 4, 8, 16];
/// Every byte between two that can be read shares a page with one of them, if they are no further apart.
const PAGE_BYTES: i64 = 4096;

/// A load that may run as the function starts.
struct Load {
    base: VReg,
    offset: i64,
    bytes: i64,
    /// Of its address.
    alignment: i64,
    block: BlockId,
    index: usize,
}

/// One load that serves several.
struct Window<'l> {
    offset: i64,
    words: i64,
    members: &'l [Load],
}

impl Load {
    fn end(&self) -> i64 {
        self.offset + self.bytes
    }

    /// Whether its registers are as aligned in a window from here as their readers may need. Only what starts
    /// at a multiple of 8 can be a pointer or a descriptor.
    fn is_aligned_in(&self, start: i64) -> bool {
        let is_pair = self.bytes >= 8 && self.offset % 8 == 0;
        let alignment = is_pair.then_some(if self.bytes >= 16 { 16 } else { 8 });
        (self.offset - start) % alignment.unwrap_or(WORD_BYTES) == 0
    }
}

pub(super) struct MergeLoads;

impl Pass for MergeLoads {
    fn name(&self) -> &'static str {
        "load-merging"
    }

    fn run(&self, view: &View, run: &mut Run) -> Result<Option<MachineFunction>, Failure> {
        let Some((function, saved)) = merge_loads(view, &run.book.library.weights) else {
            return Ok(None);
        };
        run.count(saved);
        Ok(Some(function))
    }
}

/// The function with its loads merged, and how many fewer it has.
fn merge_loads(view: &View, weights: &Weights) -> Option<(MachineFunction, usize)> {
    let entry =
        view.function.blocks().next().filter(|&each| view.cfg.predecessors[each].is_empty())?;
    let mut loads = movable_loads(view, entry);
    loads.sort_by_key(|load| (load.base, load.offset, -load.bytes));
    let groups = || loads.chunk_by(|a, b| a.base == b.base).filter(|group| group.len() > 1);
    groups().next()?;
    let frequencies = view.loops.frequencies(&view.cfg);
    // LLVM moves such a load out of any loop.
    let runs = |block: BlockId| if view.is_for_size() { 1.0 } else { frequencies[block].min(1.0) };
    let windows = groups().flat_map(|group| plan(group, entry, runs, weights)).collect_vec();
    let saved = windows.iter().map(|window| window.members.len() - 1).sum();
    if saved == 0 || !has_room(view, entry, &windows, weights) {
        return None;
    }
    Some((rewrite(view, entry, &windows)?, saved))
}

fn movable_loads(view: &View, entry: BlockId) -> Vec<Load> {
    let (function, mut loads) = (view.function, Vec::new());
    for block in function.blocks().filter(|&block| view.cfg.is_reachable(block)) {
        let mut is_certain = block == entry;
        for (index, instr) in function.instrs(block).iter().enumerate() {
            let Some(info) = view.info(instr) else {
                is_certain = false;
                continue;
            };
            is_certain &= !info.traits.intersects(Traits::EFFECTS - Traits::LOAD);
            if let [Operand::Reg(result), Operand::Reg(base), Operand::Imm(offset), Operand::Imm(0)] =
                instr.operands[..]
                && info.text.starts_with("S_LOAD_DWORD")
                && !instr.fixed
                && !instr.flags.contains(InstrFlags::BUNDLED)
                && result.vreg().is_some()
                && let Some(base) = base.vreg().filter(|_| base.is_read() && base.subreg.is_none())
                && let bytes = i64::from(info.operands[0].bits / 8)
                && (0..=PAGE_BYTES - bytes).contains(&offset)
                && offset % WORD_BYTES == 0
                && let Some(constant) = instr.plain_access().filter(|each| each.is_constant_load())
                && (constant.flags.contains(AccessFlags::DEREFERENCEABLE) || is_certain)
            {
                loads.push(Load {
                    base,
                    offset,
                    bytes,
                    alignment: 1 << constant.alignment_log2.min(12),
                    block,
                    index,
                });
            }
        }
    }
    loads
}

/// The cheapest windows over the loads from one base, which are in the order of their offsets. Each takes the
/// place of a load in the entry block, so no path gets more loads.
fn plan<'l>(
    loads: &'l [Load],
    entry: BlockId,
    runs: impl Fn(BlockId) -> f64,
    weights: &Weights,
) -> Vec<Window<'l>> {
    let last = loads.iter().map(Load::end).max().unwrap_or(0);
    // An aligned block of memory is within one page, so all of it can be read if any of it can.
    let block_end = |load: &Load| {
        let alignment = load.alignment.min(PAGE_BYTES);
        load.offset + (last - load.offset + alignment - 1) / alignment * alignment
    };
    let readable = loads[0].offset..loads.iter().map(block_end).max().unwrap_or(0);
    let window = |from: usize, to: usize| {
        let members = &loads[from..to];
        let end = members.iter().map(Load::end).max()?;
        members.iter().find(|load| load.block == entry)?;
        WIDTHS_IN_WORDS.into_iter().find_map(|words| {
            let bytes = words * WORD_BYTES;
            let starts =
                (end - bytes).max(readable.start)..=members[0].offset.min(readable.end - bytes);
            let suits = |&start: &i64| {
                start % WORD_BYTES == 0 && members.iter().all(|load| load.is_aligned_in(start))
            };
            Some(Window { offset: starts.rev().find(suits)?, words, members })
        })
    };
    // For each count of loads, their least price, and where the last window over them starts.
    let mut best: Vec<(f64, Option<usize>)> = vec![(0.0, None)];
    for (index, load) in loads.iter().enumerate() {
        let touches = loads[..index]
            .last()
            .is_some_and(|before| (before.block, before.end()) == (load.block, load.offset));
        let alone = runs(load.block) * if touches { weights.touching_load.into() } else { 1.0 };
        let near =
            (0..index).rev().take_while(|&from| load.end() - loads[from].offset <= 16 * WORD_BYTES);
        let merged = near.filter_map(|from| {
            Some((
                best[from].0
                    + 1.0
                    + f64::from(weights.loaded_word) * window(from, index + 1)?.words as f64,
                Some(from),
            ))
        });
        let alone = (
            best[index].0
                + alone
                + f64::from(weights.loaded_word) * (load.bytes / WORD_BYTES) as f64,
            None,
        );
        best.push(merged.fold(alone, |least, each| if each.0 < least.0 { each } else { least }));
    }
    let (mut windows, mut count) = (Vec::new(), loads.len());
    while count > 0 {
        windows.extend(best[count].1.and_then(|from| window(from, count)));
        count = best[count].1.unwrap_or(count - 1);
    }
    windows
}

/// Whether the values that are now loaded earlier leave the SGPRs well within their budget.
fn has_room(view: &View, entry: BlockId, windows: &[Window], weights: &Weights) -> bool {
    let members = windows.iter().flat_map(|window| window.members);
    let earlier: i64 =
        members.filter(|load| load.block != entry).map(|load| load.bytes / WORD_BYTES).sum();
    let mut files = RegisterFile::all(view)
        .filter(|file| file.footprint(Shape { bank: SGPR, bits: 32 }).words > 0);
    files.all(|file| file.stays_within(weights.registers_within(file.budget(0)) - earlier as i32))
}

fn rewrite(view: &View, entry: BlockId, windows: &[Window]) -> Option<MachineFunction> {
    let (input, subtarget, registers) = (view.function, view.subtarget, view.subtarget.registers());
    let (mut function, mut wide_loads) = (input.clone(), Vec::new());
    for Window { offset, words, members } in windows {
        // With this form, a load that is replayed after a fault has not overwritten its base.
        let info = subtarget
            .opcode(&format!("S_LOAD_DWORDX{words}_IMM_ec"))
            .filter(|info| info.is_available)?;
        let class = registers.common_subclass(
            subtarget.class_for(info.operands[0].shape())?,
            info.operands[0].class?,
        )?;
        let wide = function.add_register(registers.classes[class].name);
        let index_of = |word: i64| Some(registers.part(class, word as u16 * 32, 32)?.0.name);
        for load in *members {
            let (old, first) =
                (&input.instrs(load.block)[load.index], (load.offset - offset) / WORD_BYTES);
            let (mut operands, count) =
                (vec![Operand::def(old.defs().next()?)], load.bytes / WORD_BYTES);
            for word in 0..count {
                operands.push(
                    RegOperand::new(wide, RegFlags::empty())
                        .with_subreg(index_of(first + word)?)
                        .into(),
                );
                operands.extend(
                    index_of(word)
                        .filter(|_| count > 1)
                        .map(|index| Operand::SubRegIndex(index.into())),
                );
            }
            let opcode = if count > 1 { name!("REG_SEQUENCE") } else { name!("COPY") };
            function.blocks[load.block].instrs[load.index] =
                Instr::new(opcode, operands).beside(old);
        }
        let index =
            members.iter().filter(|load| load.block == entry).map(|load| load.index).min()?;
        let result = RegOperand::new(wide, RegFlags::DEF | RegFlags::EARLY_CLOBBER);
        let operands =
            [result.into(), Operand::read(members[0].base), Operand::Imm(*offset), Operand::Imm(0)];
        let mut load = Instr::new(info.name, operands).in_place_of(&input.instrs(entry)[index]);
        load.change_accesses(|access| {
            (access.bytes, access.alignment_log2) = (Some((words * WORD_BYTES) as u32), 2);
            (access.names_pointer, access.object) = (false, None);
        });
        wide_loads.push((index, load));
    }
    wide_loads.sort_by_key(|&(index, _)| std::cmp::Reverse(index));
    wide_loads.into_iter().for_each(|(index, load)| function.insert(entry, index, load));
    Some(function)
}
