//! Chooses the moves that save the most modelled time, and the number of waves to go with them.

use std::ops::Range;

use itertools::Itertools;

use super::candidates::Candidate;
use super::timeline::{GUARD_SLOTS, Timeline};
use super::trace::{Site, Trace, Way};
use crate::analysis::{Copies, DefUse};
use crate::cost::gpu::{Load, Work};
use crate::cost::{RegisterFile, Weights};
use crate::machine::{Chip, Lanes, Unit, View};
use crate::mir::BlockId;
use crate::support::index::IndexVec;

/// Each of these keeps the time linear: the batches of one trace that may move, the sites that are tried
/// for one beyond those that others have gone to, and the instructions that move with each load.
pub(super) const MAX_CANDIDATES: usize = 96;
const MAX_SITES: usize = 8;
const MAX_CHAIN: usize = 32;

#[derive(Clone, Copy)]
pub(super) struct Move<'c> {
    pub candidate: &'c Candidate,
    pub site: Site,
    /// The registers that are live for longer.
    pub words: i32,
    /// The cycles of what is computed both in its guard and where it was.
    pub repeated: u32,
}

impl Move<'_> {
    /// Whether it has a branch around it that none of the earlier moves has made.
    pub fn needs_own_guard(&self, earlier: &[Move]) -> bool {
        self.candidate.guard.is_some() && earlier.last().is_none_or(|it| it.key() != self.key())
    }

    /// Moves are made in the order of this, and those with the same go together.
    pub fn key(&self) -> (usize, crate::mir::Place, Option<usize>) {
        (self.site.point, self.site.place, self.candidate.guard_number)
    }

    /// Whether the next trip's values come while this trip's are still needed.
    pub fn needs_copy(&self, trace: &Trace) -> bool {
        let last_read = trace.batches[self.candidate.batch].readers.last();
        self.candidate.entry.is_some() && last_read.is_some_and(|&read| self.site.point <= read)
    }

    /// The points at which its registers are live, and were not.
    fn spans(&self, trace: &Trace) -> [Range<usize>; 2] {
        let load = trace.batches[self.candidate.batch].loads[0];
        match self.candidate.entry {
            Some(_) => [self.site.point..trace.points.len(), 0..load],
            None => [self.site.point..load, 0..0],
        }
    }
}

/// For each trace, its moves in the order of their keys.
pub(super) type Plan<'c> = Vec<Vec<Move<'c>>>;

pub(super) fn best<'c>(
    view: &View,
    lanes: &dyn Lanes,
    weights: &Weights,
    traces: &[Trace],
    candidates: &'c [Vec<Candidate>],
) -> Option<Plan<'c>> {
    let chip = lanes.chip();
    let frequencies = view.loops.frequencies(&view.cfg);
    let often = |trace: &Trace| trace.ends.map_or(0.0, |(first, _)| frequencies[first]);
    let timelines: Vec<Timeline> = traces.iter().map(|it| Timeline::new(it, chip)).collect();
    let given: Vec<f64> = timelines.iter().map(|each| each.cycles(&[]).total).collect();
    let load = given_load(view, chip, traces);
    let file = RegisterFile::all(view).next()?;
    let pressure = Pressure::new(view, &file);
    let peak = pressure.peak();
    let occupancies = lanes.occupancies(view.function, 0);
    let [least, _] = weights.likely_registers(peak);
    let first = occupancies.iter().position(|each| each.vectors as i32 >= least);
    let first = first.or(occupancies.len().checked_sub(1))?;
    let most = weights.registers_within(file.ceiling());
    let def_use = DefUse::new(view.function);
    let gain = f64::from(1.0 - weights.scheduling_gain);
    let mut to_beat = load.time_at(chip, &occupancies[first]) * gain;
    let mut best = None;
    for occupancy in &occupancies[first..] {
        let mut planner = Planner {
            view,
            weights,
            def_use: &def_use,
            pressure: pressure.clone(),
            limit: weights.registers_within(occupancy.vectors as i32).max(peak).min(most),
            was_short: false,
        };
        let mut changed = load;
        let mut plan = Vec::new();
        for (number, trace) in traces.iter().enumerate() {
            let timeline = &timelines[number];
            let least_gain = f64::from(weights.waiting_share) * load.latency / often(trace);
            let moves = planner.moves(trace, timeline, &candidates[number], least_gain);
            if !moves.is_empty() {
                changed.latency -= often(trace) * (given[number] - timeline.cycles(&moves).total);
                add_work(&mut changed, chip, trace, &moves, often(trace));
            }
            plan.push(moves);
        }
        let loses_waves = occupancy.waves < occupancies[first].waves;
        let margin = if loses_waves { 1.0 + weights.wave_margin } else { 1.0 };
        let time = changed.time_at(chip, occupancy);
        if time * f64::from(margin) < to_beat {
            to_beat = time * gain;
            best = Some(plan);
        }
        if !planner.was_short {
            break;
        }
    }
    best
}

/// What a wave asks of its SIMD, if nothing moves.
pub(super) fn given_load(view: &View, chip: &Chip, traces: &[Trace]) -> Load {
    let frequencies = view.loops.frequencies(&view.cfg);
    let mut load = Load::default();
    for trace in traces.iter().filter(|trace| trace.is_outermost) {
        let often = trace.ends.map_or(0.0, |(first, _)| frequencies[first]);
        load.latency += often * Timeline::new(trace, chip).cycles(&[]).total;
        trace.points.iter().for_each(|point| load.add(point.work, often * point.share));
    }
    load
}

/// Adds the instructions that the moves bring.
fn add_work(load: &mut Load, chip: &Chip, trace: &Trace, moves: &[Move], often: f64) {
    for (index, each) in moves.iter().enumerate() {
        if each.needs_own_guard(&moves[..index]) {
            load.add(Work::scalar(chip, GUARD_SLOTS), often);
        }
        load.add(Work { unit: Unit::Vector, busy: each.repeated, ..Work::default() }, often);
        if each.needs_copy(trace) {
            load.add(Work::vector(chip, each.words as u32), often);
        }
    }
}

/// How many per-lane registers are live after each instruction of the function.
#[derive(Clone)]
pub(super) struct Pressure {
    counts: Vec<i32>,
    /// For each index in each block, its place among those.
    numbers: std::rc::Rc<IndexVec<BlockId, Vec<u32>>>,
}

impl Pressure {
    pub fn new(view: &View, file: &RegisterFile) -> Self {
        let blocks = view.function.blocks.iter();
        let mut numbers: IndexVec<BlockId, Vec<u32>> =
            blocks.map(|block| vec![0; block.instrs.len()]).collect();
        for (number, (place, _)) in (0..).zip(view.function.code()) {
            numbers[place.block][place.index] = number;
        }
        Self { counts: file.occupied(Copies::Joined).liveness.counts(), numbers: numbers.into() }
    }

    pub fn peak(&self) -> i32 {
        self.counts.iter().copied().max().unwrap_or(0)
    }

    pub fn peak_in(&self, block: BlockId) -> i32 {
        self.numbers[block].iter().map(|&number| self.counts[number as usize]).max().unwrap_or(0)
    }

    fn number(&self, trace: &Trace, point: usize) -> usize {
        let place = trace.points[point].place;
        self.numbers[place.block][place.index] as usize
    }

    fn peak_with(&self, trace: &Trace, each: &Move) -> i32 {
        let points = each.spans(trace).into_iter().flatten();
        points.map(|point| self.counts[self.number(trace, point)]).max().unwrap_or(0) + each.words
    }

    fn add(&mut self, trace: &Trace, each: &Move, times: i32) {
        for point in each.spans(trace).into_iter().flatten() {
            let number = self.number(trace, point);
            self.counts[number] += times * each.words;
        }
    }
}

struct Planner<'a> {
    view: &'a View<'a>,
    weights: &'a Weights,
    def_use: &'a DefUse<'a>,
    pressure: Pressure,
    limit: i32,
    /// Whether more registers could have given another plan.
    was_short: bool,
}

impl Planner<'_> {
    /// Moves each batch that then waits less, and takes back those that others make pointless.
    fn moves<'c>(
        &mut self,
        trace: &Trace,
        timeline: &Timeline,
        candidates: &'c [Candidate],
        least_gain: f64,
    ) -> Vec<Move<'c>> {
        let mut moves = Vec::new();
        for candidate in candidates.iter().filter(|it| timeline.latency(it.batch) > least_gain) {
            if let Some(best) = self.best_move(trace, timeline, candidate, &moves) {
                self.pressure.add(trace, &best, 1);
                moves = with(&moves, best);
            }
        }
        for index in (0..moves.len()).rev() {
            let mut others = moves.clone();
            let taken = others.remove(index);
            let saved = timeline.cycles(&others).total - timeline.cycles(&moves).total;
            if saved < least_gain.max(self.slack(timeline, taken.candidate)) {
                self.pressure.add(trace, &taken, -1);
                moves = others;
            }
        }
        moves
    }

    /// A gain below this is within the error of the timeline.
    fn slack(&self, timeline: &Timeline, candidate: &Candidate) -> f64 {
        f64::from(self.weights.least_hidden_share) * timeline.latency(candidate.batch)
    }

    /// The latest site at which the batch waits about as little as at any that fits.
    fn best_move<'c>(
        &mut self,
        trace: &Trace,
        timeline: &Timeline,
        candidate: &'c Candidate,
        moves: &[Move<'c>],
    ) -> Option<Move<'c>> {
        let wait = |moves: &[Move]| {
            let cycles = timeline.cycles(moves);
            cycles.waits[candidate.batch] + cycles.drains
        };
        let slack = self.slack(timeline, candidate);
        let mut to_beat = wait(moves) - slack;
        let mut best = None;
        let first_used = moves.first().map_or(usize::MAX, |each| each.site.point);
        for (count, site) in candidate.sites(trace).enumerate() {
            if to_beat < 0.0 || count >= MAX_SITES && site.point < first_used {
                break;
            }
            if count >= MAX_SITES && moves.iter().all(|each| each.site != site) {
                continue;
            }
            let Some(tried) = self.priced(trace, candidate, site) else { break };
            if self.pressure.peak_with(trace, &tried) > self.limit {
                self.was_short = true;
                break;
            }
            let left = wait(&with(moves, tried));
            if left < to_beat {
                to_beat = left - slack;
                best = Some(tried);
            }
        }
        best
    }

    /// `None` if too much would move along.
    fn priced<'c>(&self, trace: &Trace, candidate: &'c Candidate, site: Site) -> Option<Move<'c>> {
        let loads = &trace.batches[candidate.batch].loads;
        let chain = match candidate.entry {
            Some(entry) => trace.chain(loads.clone(), entry.body),
            None => trace.chain([&candidate.needed[..], loads].concat(), site.point),
        };
        // What the next trip's test takes is done before its loads, and so cannot hide them.
        let test = candidate.entry.map(|_| trace.chain(candidate.needed.clone(), site.point));
        if chain.len().max(test.map_or(0, |it| it.len())) > MAX_CHAIN * loads.len() {
            return None;
        }
        let instr = |point: usize| trace.points[point].instr;
        let reads = chain.iter().flat_map(|&point| instr(point).uses()).counts();
        let is_read_by_others =
            |vreg| self.def_use.reads(vreg) as usize > reads.get(&vreg).copied().unwrap_or(0);
        let mut words = 0;
        let mut staying = Vec::new();
        for &point in chain.iter().filter(|&&point| instr(point).defs().any(is_read_by_others)) {
            let is_moved = candidate.entry.is_none() && trace.points[point].way == Way::Spine;
            if is_moved || loads.contains(&point) {
                let per_lane = instr(point).defs().filter(|&vreg| !self.view.is_uniform(vreg));
                words += per_lane.map(|it| self.view.shape(it).bits.div_ceil(32)).sum::<u16>();
            } else {
                staying.push(point);
            }
        }
        let first = candidate.entry.map_or(trace.batches[candidate.batch].window, |it| it.body);
        let staying = trace.chain(staying, first).into_iter();
        let repeated = staying.map(|point| trace.points[point].work.issue).sum();
        Some(Move { candidate, site, words: words.into(), repeated })
    }
}

fn with<'c>(moves: &[Move<'c>], new: Move<'c>) -> Vec<Move<'c>> {
    let mut all = moves.to_vec();
    all.insert(moves.partition_point(|each| each.key() <= new.key()), new);
    all
}
