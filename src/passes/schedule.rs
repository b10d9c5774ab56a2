//! Orders a kernel's blocks, once LLVM has scheduled them, so that its waves wait less.
//!
//! LLVM aims at the most waves, and gives up loads in flight to get them. This pass tries each
//! number of waves, gives every block that matters the registers that it allows, and keeps the
//! choice whose launch takes the least modelled time. A block keeps LLVM's order if that is as good.

use rustc_hash::FxHashMap;

use super::{Failure, Pass, Run, Stage};
use crate::cost::Weights;
use crate::cost::gpu::Load;
use crate::lang::rules::Rulebook;
use crate::machine::{Chip, Lanes, Occupancy, Traits, View};
use crate::mir::{BlockId, MachineFunction, Place};
use crate::schedule::{self, Advancer, Counts, File, Order, Region, TACTICS};
use crate::support::index::IndexVec;

pub(crate) struct Schedule;

/// A block that is worth ordering, and its best order so far.
struct Candidate<'a> {
    block: BlockId,
    advancer: Advancer<'a>,
    often: f64,
    given_cycles: u32,
    best: Option<Order>,
    /// Whether it might do better with more registers.
    is_short: bool,
}

/// What the function would be with one number of waves.
struct Choice {
    time: f64,
    orders: Vec<(BlockId, Vec<u32>)>,
}

impl Pass for Schedule {
    fn name(&self) -> &'static str {
        "scheduling"
    }

    fn stage(&self) -> Stage {
        Stage::Scheduled
    }

    fn is_promising(&self, view: &View, _: &Rulebook) -> bool {
        kernel_lanes(view).is_some()
            && view.function.all_instrs().any(|instr| view.has_trait(instr, Traits::LOAD))
    }

    fn run(&self, view: &View, run: &mut Run) -> Result<Option<MachineFunction>, Failure> {
        let Some(lanes) = kernel_lanes(view) else {
            run.refuse("the function is no kernel");
            return Ok(None);
        };
        let chip = lanes.chip();
        let weights = &run.book.library.weights;
        let frequencies = view.loops.frequencies(&view.cfg);
        let Budget { mut regions, peak, occupancies } = Budget::new(view, lanes, weights);
        let (load, cycles) = measure(&regions, &frequencies, chip);

        let mut blocks = Vec::new();
        for block in view.function.blocks() {
            let issuing: u32 = regions[block].nodes.iter().map(|node| node.work.issue).sum();
            let waits = f64::from(cycles[block] - issuing) * frequencies[block];
            if waits < f64::from(weights.waiting_share) * load.latency {
                continue;
            }
            if let Some(reason) = schedule::obstacle(view, block) {
                run.refuse_at(view.function, Place { block, index: 0 }, reason);
                continue;
            }
            regions[block].find_dependences(view, block);
            blocks.push(block);
        }
        let candidates = blocks.iter().map(|&block| Candidate {
            block,
            advancer: Advancer::new(&regions[block], chip),
            often: frequencies[block],
            given_cycles: cycles[block],
            best: None,
            is_short: true,
        });
        let search = Search { chip, weights, load, peak };
        let choice = search.best(&occupancies, candidates.collect());
        if choice.is_none() {
            run.refuse("no order that was found takes much less time than LLVM's");
        }
        let mut orders: FxHashMap<_, _> = choice.into_iter().flat_map(|it| it.orders).collect();
        let least_wait = (weights.pinned_share * chip.memory_latency as f32) as u32;
        let boundary = lanes.scheduling_boundary();
        let mut result = None;
        for block in blocks {
            let region = &regions[block];
            let new = orders.remove(&block);
            let is_new = new.is_some();
            let order = new.unwrap_or_else(|| (0..region.nodes.len() as u32).collect());
            let waits = schedule::long_waits(region, &order, chip, least_wait);
            if !is_new && waits.is_empty() {
                continue;
            }
            let instrs = schedule::reordered(view, block, &order)?;
            result.get_or_insert_with(|| view.function.clone()).blocks[block].instrs =
                schedule::secured(view, instrs, (region, &order), &waits, &boundary);
            run.count(1);
        }
        Ok(result)
    }
}

/// The target's lanes, if the hardware starts the function.
pub(super) fn kernel_lanes<'a>(view: &View<'a>) -> Option<&'a dyn Lanes> {
    view.subtarget.target.lanes().filter(|lanes| lanes.is_entry(view.function))
}

/// What the function needs of registers in the given order, and what it may have.
struct Budget {
    regions: IndexVec<BlockId, Region>,
    peak: Counts,
    occupancies: Vec<Occupancy>,
}

impl Budget {
    /// LLVM gives a register that may be in either file a vector register, until those run short.
    fn new(view: &View, lanes: &dyn Lanes, weights: &Weights) -> Self {
        let budget = Self::counting(view, lanes, File::Vector);
        let [vectors, accumulators, _] = budget.peak;
        let overflows = budget.occupancies.last().is_some_and(|most| {
            vectors > usable(most.vectors, weights)
                && accumulators < usable(most.accumulators, weights)
        });
        if !overflows {
            return budget;
        }
        let Self { regions, peak, .. } = Self::counting(view, lanes, File::Accumulator);
        Self {
            regions,
            peak,
            occupancies: budget.occupancies.last().copied().into_iter().collect(),
        }
    }

    fn counting(view: &View, lanes: &dyn Lanes, either: File) -> Self {
        let regions = Region::all(view, lanes, either);
        let peak = regions.iter().map(Region::peak).fold([0; 3], schedule::most);
        let occupancies = lanes.occupancies(view.function, peak[File::Accumulator as usize] as u32);
        Self { regions, peak, occupancies }
    }
}

/// How many of so many registers a schedule may keep live.
fn usable(registers: u32, weights: &Weights) -> i32 {
    (registers as f32 * weights.usable_share - weights.spare_registers) as i32
}

/// The function's load in the given order, and the cycles of each block.
fn measure(
    regions: &IndexVec<BlockId, Region>,
    frequencies: &IndexVec<BlockId, f64>,
    chip: &Chip,
) -> (Load, IndexVec<BlockId, u32>) {
    let cycles: IndexVec<BlockId, u32> = regions.iter().map(|region| region.cycles(chip)).collect();
    let mut load = Load::default();
    for (block, region) in regions.entries() {
        load.latency += f64::from(cycles[block]) * frequencies[block];
        region.nodes.iter().for_each(|node| load.add(node.work, frequencies[block]));
    }
    (load, cycles)
}

struct Search<'a> {
    chip: &'a Chip,
    weights: &'a Weights,
    /// Of the given order.
    load: Load,
    peak: Counts,
}

impl Search<'_> {
    /// `occupancies` has the most waves first.
    fn best(&self, occupancies: &[Occupancy], mut candidates: Vec<Candidate>) -> Option<Choice> {
        let needed = self.peak[File::Vector as usize] as u32;
        let given = occupancies.iter().position(|each| each.vectors >= needed);
        let given = given.or(occupancies.len().checked_sub(1))?;
        let gain = f64::from(1.0 - self.weights.scheduling_gain);
        let mut to_beat = self.load.time_at(self.chip, &occupancies[given]) * gain;
        let mut best = None;
        for occupancy in &occupancies[given..] {
            let ideal = self.load.without_waits().time_at(self.chip, occupancy);
            if ideal >= to_beat || !candidates.iter().any(|each| each.is_short) {
                break;
            }
            let choice = self.choose(*occupancy, &mut candidates);
            let loses_waves = occupancy.waves < occupancies[given].waves;
            let margin = if loses_waves { 1.0 + self.weights.wave_margin } else { 1.0 };
            if choice.time * f64::from(margin) < to_beat {
                to_beat = choice.time * gain;
                best = Some(choice);
            }
        }
        best
    }

    fn choose(&self, occupancy: Occupancy, candidates: &mut [Candidate]) -> Choice {
        // What allocation cannot fit goes to any accumulators that are left, at little cost.
        let spare =
            occupancy.accumulators.saturating_sub(self.peak[File::Accumulator as usize] as u32);
        let limit = [
            usable(occupancy.vectors + spare, self.weights).min(occupancy.vectors as i32),
            usable(occupancy.accumulators, self.weights),
            usable(occupancy.scalars, self.weights) - self.weights.spare_scalars as i32,
        ];
        let mut load = self.load;
        let mut orders = Vec::new();
        for candidate in candidates {
            if candidate.is_short {
                candidate.improve(limit, self.weights);
            }
            if let Some(order) = &candidate.best {
                load.latency -= f64::from(candidate.given_cycles - order.cycles) * candidate.often;
                orders.push((candidate.block, order.positions.clone()));
            }
        }
        Choice { time: load.time_at(self.chip, &occupancy), orders }
    }
}

impl Candidate<'_> {
    fn improve(&mut self, limit: Counts, weights: &Weights) {
        self.is_short = false;
        for tactic in TACTICS {
            let order = self.advancer.order(limit, tactic);
            self.is_short |= order.was_short;
            let to_beat = match &self.best {
                Some(best) => best.cycles,
                None => (self.given_cycles as f32 * (1.0 - weights.scheduling_gain)) as u32,
            };
            if order.cycles < to_beat {
                self.best = Some(order);
            }
        }
    }
}
