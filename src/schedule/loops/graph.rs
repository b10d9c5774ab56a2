//! The dependence graph of a loop, with the resources that each operation takes.
//!
//! The loop is in SSA form and each flag lives within one operation, so registers tie only a value to
//! its readers. [`memory`](super::memory) says which accesses are tied. Nothing else is in a [`Body`].

use itertools::Itertools;

use super::body::Body;
use super::memory::{Conflict, conflict};
use super::overlap::Assumption;
use crate::machine::Traits;
use crate::mir::Instr;

/// `to`, in the iteration `distance` after that of `from`, issues at least `latency` cycles later.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Dependence {
    pub from: usize,
    pub to: usize,
    pub latency: i64,
    pub distance: i64,
    /// Whether a register holds a value all along it. If not, it orders two accesses.
    pub is_value: bool,
}

/// So much of a resource, so many cycles after the operation issues.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Reservation {
    pub resource: usize,
    pub delay: i64,
    pub amount: u32,
}

#[derive(Default)]
pub(crate) struct DependenceGraph {
    pub edges: Vec<Dependence>,
    /// The dependences that are left to a test at run time.
    pub assumptions: Vec<Assumption>,
    /// By operation.
    pub claims: Vec<Vec<Reservation>>,
    /// The operations that feed the exit test, each with the last stage in which it is in time.
    pub deadlines: Vec<(usize, i64)>,
    /// How much there is of each resource in a cycle: the units, and then the issue slots.
    pub capacities: Vec<u32>,
}

/// What the graph needs to know of a machine.
pub(crate) trait Resources {
    /// How much there is of each in a cycle.
    fn capacities(&self) -> Vec<u32>;

    fn claims(&self, instr: &Instr) -> Vec<Reservation>;

    /// From one result of an instruction to one operand of another.
    fn latency(&self, writer: (&Instr, usize), reader: (&Instr, usize)) -> u32;
}

/// A member's operation, and how many cycles into it the member issues.
type Issue = (usize, i64);

impl DependenceGraph {
    pub fn new(body: &Body, machine: &impl Resources, may_assume: bool) -> Self {
        let mut graph = Self { capacities: machine.capacities(), ..Self::default() };
        let mut issues = vec![(0, 0); body.members.len()];
        for (operation, parts) in body.operations.iter().enumerate() {
            let mut claims = Vec::new();
            for (delay, &member) in (0..).zip(parts) {
                issues[member] = (operation, delay);
                let own = machine.claims(&body.members[member].instr).into_iter();
                claims.extend(own.map(|claim| Reservation { delay: delay + claim.delay, ..claim }));
            }
            graph.claims.push(claims);
        }
        graph.add_values(body, machine, &issues);
        graph.add_accesses(body, &issues, may_assume);
        let tested = body.test.iter().flat_map(|&test| body.members[test].instr.uses());
        for (member, _, distance) in tested.filter_map(|vreg| body.producer(vreg)) {
            graph.deadlines.push((issues[member].0, distance));
        }
        graph
    }

    fn add_edge(&mut self, ends: [Issue; 2], latency: u32, distance: i64, is_value: bool) {
        let [(from, written), (to, read)] = ends;
        let latency = (written + i64::from(latency) - read).max(0);
        if from != to || distance > 0 {
            self.edges.push(Dependence { from, to, latency, distance, is_value });
        }
    }

    fn add_values(&mut self, body: &Body, machine: &impl Resources, issues: &[Issue]) {
        for &reader in body.operations.iter().flatten() {
            let instr = &body.members[reader].instr;
            for (operand, read) in instr.operands.iter().enumerate() {
                let vreg = read.as_reg().filter(|read| read.is_read()).and_then(|read| read.vreg());
                let Some((writer, vreg, distance)) = vreg.and_then(|vreg| body.producer(vreg))
                else {
                    continue;
                };
                let source = &body.members[writer].instr;
                let mut results = source.regs().filter(|each| each.is_def());
                let result = results.position(|each| each.vreg() == Some(vreg)).unwrap_or(0);
                let latency = machine.latency((source, result), (instr, operand));
                self.add_edge([issues[writer], issues[reader]], latency, distance, true);
            }
        }
    }

    fn add_accesses(&mut self, body: &Body, issues: &[Issue], may_assume: bool) {
        let view = body.context.view;
        let members = &body.members;
        let mut accesses = body.operations.concat();
        accesses.retain(|&each| view.has_trait(&members[each].instr, Traits::LOAD | Traits::STORE));
        let pairs = accesses.iter().cartesian_product(&accesses);
        for (&first, &second) in pairs.filter(|(first, second)| first != second) {
            let least = i64::from(first > second);
            let ends @ [(from, _), (to, _)] = [issues[first], issues[second]];
            let distance = match conflict(body, &members[first], &members[second], least) {
                None => continue,
                Some(Conflict::Parallel(walkers)) if may_assume => {
                    self.assumptions.push(Assumption { from, to, least, walkers });
                    continue;
                }
                Some(Conflict::Parallel(_)) => least,
                Some(Conflict::At(distance)) => distance,
            };
            let latency = view.has_trait(&members[first].instr, Traits::STORE).into();
            self.add_edge(ends, latency, distance, false);
        }
    }

    pub fn len(&self) -> usize {
        self.claims.len()
    }

    /// The least interval that leaves enough of every resource.
    pub fn resource_bound(&self) -> i64 {
        let mut totals = vec![0; self.capacities.len()];
        self.claims.iter().flatten().for_each(|claim| totals[claim.resource] += claim.amount);
        let cycles = totals
            .iter()
            .zip(&self.capacities)
            .map(|(total, &capacity)| total.div_ceil(capacity.max(1)));
        cycles.max().unwrap_or(0).max(1).into()
    }

    /// An interval in which one iteration can run to its end.
    pub fn serial_length(&self) -> i64 {
        let mut lengths = self
            .claims
            .iter()
            .map(|claims| claims.iter().map(|claim| claim.delay + 1).max().unwrap_or(1))
            .collect_vec();
        self.edges
            .iter()
            .for_each(|edge| lengths[edge.from] = lengths[edge.from].max(edge.latency));
        lengths.iter().sum::<i64>() + 1
    }

    /// The least interval that is long enough for every cycle of dependences.
    pub fn recurrence_bound(&self) -> i64 {
        let mut low = 1;
        let mut high = self.serial_length();
        while low < high {
            let middle = low.midpoint(high);
            (low, high) = match self.heights(middle, vec![0; self.len()]) {
                Some(_) => (low, middle),
                None => (middle + 1, high),
            };
        }
        low
    }

    /// Raises each operation's height to that of its longest path. `None` if a cycle gains length.
    pub fn heights(&self, interval: i64, mut heights: Vec<i64>) -> Option<Vec<i64>> {
        for _ in 0..=self.len() {
            let mut has_changed = false;
            for edge in self.edges.iter().rev() {
                let height = heights[edge.to] + edge.latency - interval * edge.distance;
                has_changed |= height > heights[edge.from];
                heights[edge.from] = heights[edge.from].max(height);
            }
            if !has_changed {
                return Some(heights);
            }
        }
        None
    }
}
