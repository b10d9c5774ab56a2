//! The dependence graph of a loop, with the resources that each operation takes.

use itertools::Itertools;

use super::body::Body;
use super::memory::{Conflict, conflict};
use super::overlap::Assumption;
use super::timings::LoopTimings;
use crate::machine::Traits;
use crate::mir::Reg;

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

impl DependenceGraph {
    pub fn new(body: &Body, machine: &LoopTimings, may_assume: bool) -> Self {
        let (model, members) = (machine.model, &body.members);
        let capacities = model.units.iter().copied().chain([model.issue_width]).collect();
        let mut graph = Self { capacities, ..Self::default() };
        // Each member's operation, and how many cycles into it the member issues.
        let mut places = vec![(0, 0); members.len()];
        for (operation, parts) in body.operations.iter().enumerate() {
            let mut claims = Vec::new();
            for (delay, &member) in (0..).zip(parts) {
                places[member] = (operation, delay);
                let timing = machine.timing(&members[member].instr);
                claims.push(Reservation {
                    resource: model.units.len(),
                    delay,
                    amount: machine.slots(timing),
                });
                for &(resource, cycles) in &timing.units {
                    claims.extend((0..cycles.into()).map(|held: i64| Reservation {
                        resource,
                        delay: delay + held,
                        amount: 1,
                    }));
                }
            }
            graph.claims.push(claims);
        }
        let mut add = |from: usize, to: usize, latency: u32, distance, is_value| {
            let ((from, written), (to, read)) = (places[from], places[to]);
            let latency = (written + i64::from(latency) - read).max(0);
            if from != to || distance > 0 {
                graph.edges.push(Dependence { from, to, latency, distance, is_value });
            }
        };
        let scheduled = || body.operations.iter().flatten().copied();
        for reader in scheduled() {
            let instr = &members[reader].instr;
            for (operand, read) in instr.operands.iter().enumerate() {
                let vreg = read.as_reg().filter(|read| read.is_read()).and_then(|read| read.vreg());
                let Some((writer, vreg, distance)) = vreg.and_then(|vreg| body.producer(vreg))
                else {
                    continue;
                };
                let source = &members[writer].instr;
                let result = source
                    .regs()
                    .filter(|each| each.is_def())
                    .position(|each| each.reg == Reg::Virtual(vreg));
                let latency = machine.timing(source).latency_to(
                    result.unwrap_or(0),
                    machine.timing(instr),
                    operand,
                );
                add(writer, reader, latency, distance, true);
            }
        }
        let has =
            |member: usize, traits| body.context.view.has_trait(&members[member].instr, traits);
        let accesses =
            scheduled().filter(|&member| has(member, Traits::LOAD | Traits::STORE)).collect_vec();
        for (&first, &second) in
            accesses.iter().cartesian_product(&accesses).filter(|(a, b)| a != b)
        {
            let matters =
                |member: usize| has(member, Traits::STORE) || members[member].memory.is_ordered();
            if !matters(first) && !matters(second) {
                continue;
            }
            let least = i64::from(first > second);
            let distance = match conflict(body, &members[first], &members[second], least) {
                None => continue,
                Some(Conflict::Parallel(walkers)) if may_assume => {
                    let (from, to) = (places[first].0, places[second].0);
                    graph.assumptions.push(Assumption { from, to, least, walkers });
                    continue;
                }
                Some(Conflict::Parallel(_)) => least,
                Some(Conflict::At(distance)) => distance,
            };
            add(first, second, has(first, Traits::STORE).into(), distance, false);
        }
        let inputs = body.test.iter().flat_map(|&test| members[test].instr.uses());
        graph.deadlines.extend(
            inputs
                .filter_map(|vreg| body.producer(vreg))
                .map(|(member, _, distance)| (places[member].0, distance)),
        );
        graph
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
        let (mut low, mut high) = (1, self.serial_length());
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
