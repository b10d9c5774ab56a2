//! Checks a schedule against the dependence graph.
//!
//! This shares nothing with the scheduler: it goes through every edge and adds up every resource
//! afresh. A schedule that passes computes what the loop did, since the expanders keep the kernel's
//! order and run whole kernels in turn. It cannot find an edge that the graph lacks: the tests,
//! which run expanded loops in the interpreter, do that.

use rustc_hash::FxHashMap;

use super::graph::DependenceGraph;
use super::schedule::{MAX_STAGES, Schedule};

/// What is wrong with a schedule. The numbers are those of operations.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Violation {
    /// Its stage is not one that a schedule can have.
    Stage(usize),
    /// The second runs before the first, on which it depends over so many iterations.
    Order(usize, usize, i64),
    /// The second issues before the result of the first is ready.
    Latency(usize, usize),
    /// The exit test needs its result, and would run before it.
    Control(usize),
    /// It needs a resource that is used up in its cycle.
    Resource(usize),
}

/// Latencies and resources are checked if the schedule has an interval.
pub(crate) fn validate(graph: &DependenceGraph, schedule: &Schedule) -> Result<(), Violation> {
    let require = |holds: bool, violation| if holds { Ok(()) } else { Err(violation) };
    let mut positions = vec![0; graph.len()];
    for (position, &operation) in schedule.order().iter().enumerate() {
        require((0..MAX_STAGES).contains(&schedule.stage(operation)), Violation::Stage(operation))?;
        positions[operation] = position;
    }
    for edge in &graph.edges {
        let kernels = schedule.stage(edge.to) + edge.distance - schedule.stage(edge.from);
        let is_later = (kernels, positions[edge.to]) > (0, positions[edge.from]);
        require(is_later, Violation::Order(edge.from, edge.to, edge.distance))?;
        let cycles =
            |interval| kernels * interval + schedule.cycle(edge.to) - schedule.cycle(edge.from);
        require(
            schedule.interval.is_none_or(|interval| cycles(interval) >= edge.latency),
            Violation::Latency(edge.from, edge.to),
        )?;
    }
    for &(operation, stage) in &graph.deadlines {
        require(schedule.stage(operation) <= stage, Violation::Control(operation))?;
    }
    let Some(interval) = schedule.interval else { return Ok(()) };
    let mut taken: FxHashMap<(i64, usize), u32> = FxHashMap::default();
    for (operation, claims) in graph.claims.iter().enumerate() {
        for claim in claims {
            let total = taken
                .entry(((schedule.cycle(operation) + claim.delay) % interval, claim.resource))
                .or_default();
            *total += claim.amount;
            require(*total <= graph.capacities[claim.resource], Violation::Resource(operation))?;
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::super::graph::{Dependence, Reservation};
    use super::super::modulo;
    use super::*;

    /// Operations that each hold the one unit for so many cycles.
    fn graph(holds: &[i64], edges: &[(usize, usize, i64, i64)]) -> DependenceGraph {
        let edge = |&(from, to, latency, distance)| Dependence {
            from,
            to,
            latency,
            distance,
            is_value: true,
        };
        let claims = |&cycles| {
            (0..cycles).map(|delay| Reservation { resource: 0, delay, amount: 1 }).collect()
        };
        DependenceGraph {
            edges: edges.iter().map(edge).collect(),
            claims: holds.iter().map(claims).collect(),
            capacities: vec![1],
            ..DependenceGraph::default()
        }
    }

    #[test]
    fn each_kind_of_violation_is_found() {
        let mut graph = graph(&[1, 1], &[(0, 1, 3, 0), (1, 0, 1, 2)]);
        let check = |graph: &DependenceGraph, interval, places: [(i64, i64); 2]| {
            validate(graph, &Schedule::new(Some(interval), places.into()))
        };
        assert_eq!(check(&graph, 2, [(0, 0), (1, 1)]), Ok(()));
        assert_eq!(check(&graph, 2, [(0, 1), (0, 0)]), Err(Violation::Order(0, 1, 0)));
        assert_eq!(check(&graph, 2, [(0, 0), (2, 1)]), Err(Violation::Order(1, 0, 2)));
        assert_eq!(check(&graph, 2, [(0, 0), (0, 1)]), Err(Violation::Latency(0, 1)));
        assert_eq!(check(&graph, 3, [(0, 0), (1, 0)]), Err(Violation::Resource(1)));
        assert_eq!(check(&graph, 2, [(0, 0), (MAX_STAGES, 1)]), Err(Violation::Stage(1)));
        graph.deadlines.push((1, 0));
        assert_eq!(check(&graph, 2, [(0, 0), (1, 1)]), Err(Violation::Control(1)));
    }

    #[test]
    fn the_bounds_are_met() {
        let graph = graph(&[1, 2, 1], &[(0, 1, 4, 0), (1, 2, 4, 0), (2, 0, 3, 2)]);
        assert_eq!((graph.resource_bound(), graph.recurrence_bound()), (4, 6));
        assert!(modulo::schedule(&graph, 5).is_none() && modulo::schedule(&graph, 6).is_some());
    }

    proptest! {
        #![proptest_config(ProptestConfig { failure_persistence: None, ..ProptestConfig::default() })]
        #[test]
        fn what_the_scheduler_finds_is_valid(
            holds in prop::collection::vec(1..3_i64, 8),
            edges in prop::collection::vec((0..8_usize, 0..8_usize, 0..7_i64, 0..3_i64), 0..16),
        ) {
            let forward = |&(from, to, latency, distance): &(usize, usize, i64, i64)| (from, to, latency, distance.max((to <= from).into()));
            let graph = graph(&holds, &edges.iter().map(forward).collect::<Vec<_>>());
            prop_assert_eq!(modulo::schedule(&graph, graph.serial_length()).map(|found| found.stages()), Some(1));
            for schedule in (1..graph.serial_length()).filter_map(|interval| modulo::schedule(&graph, interval)) {
                prop_assert_eq!(validate(&graph, &schedule), Ok(()));
                prop_assert!(schedule.interval >= Some(graph.resource_bound().max(graph.recurrence_bound())));
            }
        }
    }
}
