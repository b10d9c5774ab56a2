//! Orders a GPU's block so that its wave waits less, within a given number of registers.
//!
//! The scheduler walks along the given order with a clock, and takes later instructions early:
//!
//! - a load, with what computes its address, once its reader is less than its latency away;
//! - more loads when the wave is about to wait, since those issued before a wait share it;
//! - any other instruction that is ready, to fill what is left of the wait.
//!
//! It keeps count of the registers that are live at each place in the rest of the given order, and
//! takes nothing early that would push one of those counts over the limit. So it can always finish
//! by following that order, and needs no more registers than the limit or that order does.

use std::collections::BTreeSet;
use std::ops::RangeInclusive;

use itertools::Itertools;

use super::region::{Clock, Counts, File, Node, Region, most};
use crate::machine::{Chip, Unit};

/// Nothing moves up by more instructions than this, which keeps the time linear.
const WINDOW: u32 = 1536;
/// The most instructions that move with a load.
const MAX_CHAIN: usize = 96;
/// How many loads of each unit, and how many other instructions, are tried for each place.
const MAX_TRIED: usize = 32;
/// Loads are looked for at each wait, and otherwise once in so many instructions.
const LOOK_EVERY: usize = 4;
/// A shorter wait is left to LLVM's scheduler after allocation, in cycles.
const SHORT_WAIT: u32 = 7;

const LOADING: [Unit; 3] = [Unit::ScalarMemory, Unit::Local, Unit::Memory];

/// One way to spend the registers.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Tactic {
    /// How many of its latencies away a load's reader may be, if the load can share a wait.
    depth: u32,
    /// From how far on an instruction may come that fills a wait and takes more registers.
    reach: u32,
    /// The registers that loads from the device's memory leave to the others.
    reserve: i32,
}

pub(crate) const TACTICS: [Tactic; 3] = [
    Tactic { depth: 2, reach: 32, reserve: 0 },
    Tactic { depth: 8, reach: 256, reserve: 0 },
    Tactic { depth: 2, reach: 96, reserve: 12 },
];

/// The instructions by their old positions.
#[derive(Clone, Debug)]
pub(crate) struct Order {
    pub positions: Vec<u32>,
    pub cycles: u32,
    /// Whether more vector registers could have given another order.
    pub was_short: bool,
}

/// What all the attempts at one region share.
pub(crate) struct Advancer<'a> {
    region: &'a Region,
    chip: &'a Chip,
    after: Vec<Vec<u32>>,
    /// For each file, as [`Region::profile`] has it.
    profiles: [Vec<i16>; 3],
    /// When each node would issue in the given order, if nothing ever waited.
    starts: Vec<i64>,
    /// For each of [`LOADING`], its loads by the time on that scale at which they are due.
    loads: [Vec<(i64, u32)>; 3],
}

impl<'a> Advancer<'a> {
    /// The region must have its dependences.
    pub fn new(region: &'a Region, chip: &'a Chip) -> Self {
        let nodes = &region.nodes;
        let mut after = vec![Vec::new(); nodes.len()];
        for (position, before) in (0..).zip(&region.before) {
            before.iter().for_each(|each| after[each.on as usize].push(position));
        }
        let profile = region.profile();
        let profiles = std::array::from_fn(|file| {
            profile.iter().map(|counts| counts[file].min(i16::MAX.into()) as i16).collect()
        });
        let mut starts = vec![0];
        for node in nodes {
            let held =
                if node.work.unit == Unit::Matrix { node.work.busy } else { node.work.issue };
            starts.push(starts[starts.len() - 1] + i64::from(held));
        }
        let deadlines = deadlines(region, &starts);
        let loads = LOADING.map(|unit| {
            let all = (0..).zip(nodes);
            let loads = all.filter(|(_, node)| node.work.unit == unit && !node.writes.is_empty());
            loads.map(|(position, _)| (deadlines[position as usize], position)).sorted().collect()
        });
        Self { region, chip, after, profiles, starts, loads }
    }

    pub fn order(&self, limit: Counts, tactic: Tactic) -> Order {
        let nodes = &self.region.nodes;
        let waiting: Vec<u32> = self.region.before.iter().map(|each| each.len() as u32).collect();
        let mut attempt = Attempt {
            shared: self,
            limit,
            tactic,
            clock: Clock::new(self.region, self.chip),
            profiles: self.profiles.clone(),
            unread: self.region.values.iter().map(|value| value.readers.len() as u32).collect(),
            ready: (0..).zip(&waiting).filter(|each| *each.1 == 0).map(|each| each.0).collect(),
            waiting,
            is_placed: vec![false; nodes.len()],
            blockers: vec![None; nodes.len()],
            first_loads: [0; 3],
            next: 0,
            positions: Vec::with_capacity(nodes.len()),
            was_short: false,
        };
        while attempt.positions.len() < nodes.len() {
            attempt.step();
        }
        let Attempt { positions, clock, was_short, .. } = attempt;
        Order { positions, cycles: clock.finish(self.region), was_short }
    }
}

/// The latest time for each node at which no later one need wait for it.
fn deadlines(region: &Region, starts: &[i64]) -> Vec<i64> {
    let mut deadlines = starts.to_vec();
    for (position, node) in region.nodes.iter().enumerate().rev() {
        for value in node.writes.iter().map(|&value| &region.values[value as usize]) {
            let end = if value.is_live_out { Some(region.nodes.len() as u32) } else { None };
            for reader in value.readers.iter().copied().chain(end) {
                let due = deadlines[reader as usize] - i64::from(node.work.latency);
                deadlines[position] = deadlines[position].min(due);
            }
        }
    }
    deadlines
}

struct Attempt<'a> {
    shared: &'a Advancer<'a>,
    limit: Counts,
    tactic: Tactic,
    clock: Clock<'a>,
    /// The words that will be live before each node, if the rest keep their order.
    profiles: [Vec<i16>; 3],
    /// For each value, how many of its readers are still to be placed.
    unread: Vec<u32>,
    /// For each node, how many of those that it must follow are.
    waiting: Vec<u32>,
    ready: BTreeSet<u32>,
    is_placed: Vec<bool>,
    /// For each load, a node that must be placed before it is worth trying again.
    blockers: Vec<Option<u32>>,
    /// In each list of loads, all before this one are placed.
    first_loads: [usize; 3],
    /// The first node of the given order that is still to be placed.
    next: u32,
    positions: Vec<u32>,
    was_short: bool,
}

impl<'a> Attempt<'a> {
    fn node(&self, position: u32) -> &'a Node {
        &self.shared.region.nodes[position as usize]
    }

    fn step(&mut self) {
        let start = self.clock.start(self.node(self.next));
        let waits = start > self.clock.wave.now + SHORT_WAIT;
        if waits || self.positions.len().is_multiple_of(LOOK_EVERY) {
            for list in 0..LOADING.len() {
                if let Some(chain) = self.due_load(list, start) {
                    return chain.into_iter().for_each(|position| self.place(position));
                }
            }
        }
        let filler = if waits { self.filler(start) } else { None };
        self.place(filler.unwrap_or(self.next));
    }

    /// The most urgent load of a list that can issue without a wait beyond `start`, after what it needs.
    fn due_load(&mut self, list: usize, start: u32) -> Option<Vec<u32>> {
        let loads = &self.shared.loads[list];
        while loads.get(self.first_loads[list]).is_some_and(|it| self.is_placed[it.1 as usize]) {
            self.first_loads[list] += 1;
        }
        let wait = i64::from(start - self.clock.wave.now);
        let mut tried = 0;
        for &(deadline, load) in loads[self.first_loads[list]..].iter().take(WINDOW as usize) {
            let work = self.node(load).work;
            let latency = i64::from(work.latency);
            let shares_wait = 2 * wait >= latency - i64::from(work.busy);
            let depth = if shares_wait { i64::from(self.tactic.depth) } else { 1 };
            if deadline > self.shared.starts[self.next as usize] + depth * latency
                || tried == MAX_TRIED
            {
                break;
            }
            if self.is_placed[load as usize] {
                continue;
            }
            tried += 1;
            let Some(chain) = self.chain(load, start) else { continue };
            let reserve = if work.unit == Unit::Memory { self.tactic.reserve } else { 0 };
            // A less urgent load must not take the registers that this one waits for.
            return Some(chain).filter(|chain| self.fits(chain, reserve));
        }
        None
    }

    /// The load, after all that it must follow, unless one of those would make the wave wait beyond `start`.
    fn chain(&mut self, load: u32, start: u32) -> Option<Vec<u32>> {
        let is_blocked =
            self.blockers[load as usize].is_some_and(|it| !self.is_placed[it as usize]);
        if is_blocked || load > self.next + WINDOW {
            return None;
        }
        let mut chain = vec![load];
        let mut index = 0;
        while let Some(&position) = chain.get(index) {
            index += 1;
            if self.clock.start(self.node(position)) > start + SHORT_WAIT {
                return None;
            }
            for dependence in &self.shared.region.before[position as usize] {
                let earlier = dependence.on;
                if self.is_placed[earlier as usize] {
                    continue;
                }
                let is_slow = dependence.is_value && self.node(earlier).work.unit.is_queued();
                if is_slow || chain.len() > MAX_CHAIN {
                    self.blockers[load as usize] = Some(earlier);
                    return None;
                }
                if !chain.contains(&earlier) {
                    chain.push(earlier);
                }
            }
        }
        chain.sort_unstable();
        Some(chain)
    }

    /// The ready instruction that can issue soonest, if that is well before `start`.
    fn filler(&mut self, start: u32) -> Option<u32> {
        let near = self.ready.range(self.next + 1..self.next + WINDOW).take(MAX_TRIED);
        let mut best = (start - SHORT_WAIT, None);
        for position in near.copied().collect_vec() {
            let node = self.node(position);
            let is_load = node.work.unit.is_queued() && !node.writes.is_empty();
            let own_start = self.clock.start(node);
            if is_load || node.is_anchored || node.work.issue == 0 || own_start >= best.0 {
                continue;
            }
            let is_allowed = if position - self.next <= self.tactic.reach {
                self.fits(&[position], 0)
            } else {
                self.growth(&[position]).0.iter().all(|&more| more <= 0)
            };
            if is_allowed {
                best = (own_start, Some(position));
            }
            if best.0 == self.clock.wave.now {
                break;
            }
        }
        best.1
    }

    /// By how much the live words rise at most if these nodes, which are in order, are placed now: at the
    /// nodes that they pass, and among themselves.
    fn growth(&self, chain: &[u32]) -> (Counts, Counts) {
        let values = &self.shared.region.values;
        let mut growth = [0; 3];
        let mut peak = [0; 3];
        // A node that is passed only by the later ones has the gain of the earlier ones already.
        let mut gain = [0; 3];
        for (index, &position) in chain.iter().enumerate() {
            gain = most(gain, growth.map(|words: i32| -words));
            let node = self.node(position);
            for value in node.writes.iter().map(|&number| &values[number as usize]) {
                growth[value.file as usize] += i32::from(value.is_needed());
            }
            for &number in &node.reads {
                let value = &values[number as usize];
                let unread = self.unread[number as usize] as usize;
                let readers =
                    chain[..=index].iter().filter(|&&each| self.node(each).reads.contains(&number));
                let is_last =
                    !value.is_live_out && unread <= chain.len() && readers.count() == unread;
                growth[value.file as usize] -= i32::from(is_last);
            }
            peak = most(peak, growth);
        }
        (std::array::from_fn(|file| growth[file] + gain[file]), peak)
    }

    /// Whether the nodes can all be placed now, with some vector registers to spare.
    fn fits(&mut self, chain: &[u32], reserve: i32) -> bool {
        let span = self.next as usize..=chain[chain.len() - 1] as usize;
        if span.clone().count() == chain.len() {
            return true;
        }
        let (lasting, passing) = self.growth(chain);
        for file in (0..lasting.len()).filter(|&file| passing[file] > 0 || lasting[file] > 0) {
            let is_vector = file == File::Vector as usize;
            let counts = &self.profiles[file][span.clone()];
            let mut peak = i32::from(counts[0]) + passing[file];
            if lasting[file] > 0 {
                peak =
                    peak.max(i32::from(counts.iter().copied().max().unwrap_or(0)) + lasting[file]);
            }
            if peak > self.limit[file] - if is_vector { reserve } else { 0 } {
                self.was_short |= is_vector;
                return false;
            }
        }
        true
    }

    fn place(&mut self, position: u32) {
        let node = self.node(position);
        self.clock.issue(node);
        self.positions.push(position);
        self.is_placed[position as usize] = true;
        self.ready.remove(&position);
        for &later in &self.shared.after[position as usize] {
            self.waiting[later as usize] -= 1;
            if self.waiting[later as usize] == 0 {
                self.ready.insert(later);
            }
        }
        node.reads.iter().for_each(|&value| self.unread[value as usize] -= 1);
        if position > self.next {
            self.recount(position);
        }
        while self.is_placed.get(self.next as usize) == Some(&true) {
            self.next += 1;
        }
    }

    /// Brings the profiles up to date for a node that has been taken early.
    fn recount(&mut self, position: u32) {
        let values = &self.shared.region.values;
        let node = self.node(position);
        for value in node.writes.iter().map(|&value| &values[value as usize]) {
            if value.is_needed() {
                self.adjust(value.file, self.next..=position, 1);
            }
        }
        for value in node.reads.iter().map(|&value| &values[value as usize]) {
            let last = value.readers.iter().rfind(|&&reader| !self.is_placed[reader as usize]);
            if !value.is_live_out {
                self.adjust(value.file, last.map_or(self.next, |last| last + 1)..=position, -1);
            }
        }
    }

    fn adjust(&mut self, file: File, span: RangeInclusive<u32>, by: i16) {
        let counts =
            self.profiles[file as usize].get_mut(*span.start() as usize..=*span.end() as usize);
        counts.into_iter().flatten().for_each(|count| *count = count.saturating_add(by));
    }
}
