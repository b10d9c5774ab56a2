//! Iterative modulo scheduling, after Rau: place the most urgent operation at its earliest free
//! cycle, and where there is none, put it in anyway and take out what is in its way.

use std::cmp::Reverse;

use itertools::Itertools;

use super::graph::{Dependence, DependenceGraph, Reservation};
use super::schedule::{MAX_STAGES, Schedule};

/// How many placements an interval gets for each operation, before it is given up.
const PLACEMENTS: usize = 6;

struct Table<'a> {
    graph: &'a DependenceGraph,
    interval: i64,
    times: Vec<Option<i64>>,
    /// How much is taken, by cycle of the kernel and resource.
    taken: Vec<u32>,
    /// By operation, without the edges from one to itself.
    incoming: Vec<Vec<Dependence>>,
    outgoing: Vec<Vec<Dependence>>,
}

/// A schedule that starts an iteration every `interval` cycles, if one is found.
pub(crate) fn schedule(graph: &DependenceGraph, interval: i64) -> Option<Schedule> {
    let mut urgency = vec![0; graph.len()];
    graph.deadlines.iter().for_each(|&(operation, _)| urgency[operation] = MAX_STAGES * interval);
    let heights = graph.heights(interval, urgency)?;
    let by_height = (0..graph.len()).sorted_by_key(|&each| Reverse(heights[each])).collect_vec();
    let mut table = Table::new(graph, interval);
    let mut last_tried = vec![-1; graph.len()];
    for _ in 0..PLACEMENTS * graph.len() {
        let Some(&operation) = by_height.iter().find(|&&each| table.times[each].is_none()) else {
            break;
        };
        let earliest = table.earliest(operation);
        let free = (earliest..earliest + interval).find(|&time| table.fits(operation, time));
        last_tried[operation] = free.unwrap_or(earliest.max(last_tried[operation] + 1));
        table.force(operation, last_tried[operation])?;
    }
    table.times.iter().all(Option::is_some).then(|| table.shorten_lifetimes())?;
    let times = table.times.into_iter().flatten().collect_vec();
    let start = times.iter().copied().min().unwrap_or(0);
    let places = times.iter().map(|time| ((time - start) / interval, (time - start) % interval));
    let schedule = Schedule::new(Some(interval), places.collect());
    let is_in_time =
        graph.deadlines.iter().all(|&(operation, stage)| schedule.stage(operation) <= stage);
    (is_in_time && schedule.stages() <= MAX_STAGES).then_some(schedule)
}

impl<'a> Table<'a> {
    fn new(graph: &'a DependenceGraph, interval: i64) -> Self {
        let mut incoming = vec![Vec::new(); graph.len()];
        let mut outgoing = incoming.clone();
        for &edge in graph.edges.iter().filter(|edge| edge.from != edge.to) {
            incoming[edge.to].push(edge);
            outgoing[edge.from].push(edge);
        }
        let taken = vec![0; interval as usize * graph.capacities.len()];
        Self { graph, interval, times: vec![None; graph.len()], taken, incoming, outgoing }
    }

    fn cell(&self, claim: &Reservation, time: i64) -> usize {
        ((time + claim.delay) % self.interval) as usize * self.graph.capacities.len()
            + claim.resource
    }

    fn gap(&self, edge: &Dependence) -> i64 {
        edge.latency - self.interval * edge.distance
    }

    fn earliest(&self, operation: usize) -> i64 {
        let bounds = self.incoming[operation]
            .iter()
            .filter_map(|edge| Some(self.times[edge.from]? + self.gap(edge)));
        bounds.fold(0, i64::max)
    }

    fn place(&mut self, operation: usize, time: i64) {
        self.times[operation] = Some(time);
        for claim in &self.graph.claims[operation] {
            let cell = self.cell(claim, time);
            self.taken[cell] += claim.amount;
        }
    }

    fn remove(&mut self, operation: usize) {
        let Some(time) = self.times[operation].take() else { return };
        for claim in &self.graph.claims[operation] {
            let cell = self.cell(claim, time);
            self.taken[cell] -= claim.amount;
        }
    }

    /// A cell of which the operation, once placed at `time`, takes more than there is.
    fn overfull(&self, operation: usize, time: i64) -> Option<usize> {
        let is_over = |claim: &&Reservation| {
            self.taken[self.cell(claim, time)] > self.graph.capacities[claim.resource]
        };
        self.graph.claims[operation].iter().find(is_over).map(|claim| self.cell(claim, time))
    }

    fn fits(&mut self, operation: usize, time: i64) -> bool {
        self.place(operation, time);
        let fits = self.overfull(operation, time).is_none();
        self.remove(operation);
        fits
    }

    /// `None` if the operation is in its own way.
    fn force(&mut self, operation: usize, time: i64) -> Option<()> {
        self.place(operation, time);
        while let Some(cell) = self.overfull(operation, time) {
            let holds = |other: usize, at| {
                self.graph.claims[other].iter().any(|claim| self.cell(claim, at) == cell)
            };
            let mut others = (0..self.graph.len()).filter(|&other| other != operation);
            self.remove(
                others.find(|&other| self.times[other].is_some_and(|at| holds(other, at)))?,
            );
        }
        for index in 0..self.outgoing[operation].len() {
            let edge = self.outgoing[operation][index];
            if self.times[edge.to].is_some_and(|at| at < time + self.gap(&edge)) {
                self.remove(edge.to);
            }
        }
        Some(())
    }

    /// Moves each operation towards its readers, unless that keeps more values waiting for it.
    fn shorten_lifetimes(&mut self) {
        for operation in
            (0..self.graph.len()).sorted_by_key(|&each| Reverse((self.times[each], each)))
        {
            let values = |edges: &[Dependence]| edges.iter().filter(|edge| edge.is_value).count();
            let is_free = self.graph.deadlines.iter().all(|&(each, _)| each != operation);
            if !is_free
                || values(&self.outgoing[operation]) == 0
                || values(&self.incoming[operation]) > 1
            {
                continue;
            }
            let bounds = self.outgoing[operation]
                .iter()
                .filter_map(|edge| Some(self.times[edge.to]? - self.gap(edge)));
            let end = self.times.iter().flatten().copied().max();
            let (Some(now), Some(latest)) = (self.times[operation], bounds.chain(end).min()) else {
                continue;
            };
            self.remove(operation);
            let later = (now..=latest).rev().find(|&time| self.fits(operation, time));
            self.place(operation, later.unwrap_or(now));
        }
    }
}
