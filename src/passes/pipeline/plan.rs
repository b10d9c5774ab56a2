//! Chooses, for one loop, among its forms, its schedules and the expanders.

use itertools::Itertools;

use super::body::Body;
use super::cost::{self, Estimate};
use super::expand::{Expansion, Replacement, expand};
use super::graph::DependenceGraph;
use super::machine::LoopTimings;
use super::schedule::Schedule;
use super::validate::validate;
use super::{Expander, Reason, modulo};
use crate::mir::verify::Fault;
use crate::report::loops::{Pipelined, ScheduleRow};

/// How many intervals are tried for each form of a loop.
const MAX_INTERVALS: usize = 6;
/// A kernel is unrolled further than its lifetimes need only up to these.
const MAX_UNROLL: i64 = 8;
const MAX_UNROLLED_OPERATIONS: i64 = 64;
/// The share of a loop's cost that must be saved. A smaller gain is within the model's error.
const MIN_GAIN: f64 = 0.05;

/// One form of a loop.
pub(super) struct BodyForm<'a> {
    pub body: &'a Body<'a>,
    pub graph: DependenceGraph,
}

struct Plan<'a> {
    form: &'a BodyForm<'a>,
    schedule: Schedule,
    expander: Expander,
    unroll: i64,
    expansion: Expansion<'a>,
    estimate: Estimate,
}

pub(super) struct Planner<'a> {
    machine: &'a LoopTimings<'a>,
    forced: Option<Expander>,
    input: Estimate,
    best: Option<Plan<'a>>,
}

impl From<Fault> for Reason {
    fn from(fault: Fault) -> Self {
        Self::FellBack(fault.to_string())
    }
}

impl<'a> Planner<'a> {
    pub fn new(
        body: &Body,
        machine: &'a LoopTimings<'a>,
        forced: Option<Expander>,
    ) -> Result<Self, Reason> {
        if forced == Some(Expander::Mve) && body.count().is_none() {
            return Err(Reason::NotCounted);
        }
        Ok(Self { machine, forced, input: cost::of_input(body, machine), best: None })
    }

    pub fn expand_given(
        mut self,
        form: &'a BodyForm<'a>,
        schedule: &Schedule,
    ) -> Result<(Replacement, Pipelined), Reason> {
        self.consider(form, schedule)?;
        self.finish()
    }

    /// The first form is the input's.
    pub fn search(mut self, forms: &'a [BodyForm<'a>]) -> Result<(Replacement, Pipelined), Reason> {
        for form in forms {
            for schedule in overlapping_schedules(&form.graph) {
                self.consider(form, &checked(&form.graph, schedule)?)?;
            }
        }
        let BodyForm { body, graph } = &forms[0];
        let serial = modulo::schedule(graph, graph.serial_length())
            .map(|found| checked(graph, found))
            .transpose()?;
        if self.forced.is_some() {
            serial
                .filter(|_| self.best.is_none())
                .map_or(Ok(()), |serial| self.consider(&forms[0], &serial))?;
            return self.finish();
        }
        // LLVM will schedule the block anyway, so that much of the gain is not ours.
        let mut bar = self.input.cost;
        if let Some(serial) = serial {
            let expansion = expand(Expander::Classic, body, &serial, 1)?;
            bar = bar
                .min(cost::of_expansion(body, self.machine, &expansion, serial.stages(), 1).cost);
        }
        match &self.best {
            Some(best) if best.estimate.spills > self.input.spills => Err(Reason::Registers),
            Some(best) if best.estimate.cost > bar * (1.0 - MIN_GAIN) => Err(Reason::NoGain),
            _ => self.finish(),
        }
    }

    fn consider(&mut self, form: &'a BodyForm<'a>, schedule: &Schedule) -> Result<(), Fault> {
        let (body, least) = (form.body, least_unroll(&form.graph, schedule));
        let is_small = |&unroll: &i64| {
            unroll <= MAX_UNROLL && unroll * form.graph.len() as i64 <= MAX_UNROLLED_OPERATIONS
        };
        let unrolls =
            [least].into_iter().chain([2 * least, 4 * least].into_iter().filter(is_small));
        let unrolled =
            unrolls.filter(|_| body.count().is_some()).map(|unroll| (Expander::Mve, unroll));
        for (expander, unroll) in
            [(Expander::Classic, 1), (Expander::Peel, 1)].into_iter().chain(unrolled)
        {
            if self.forced.is_some_and(|forced| forced != expander) {
                continue;
            }
            let expansion = expand(expander, body, schedule, unroll)?;
            let estimate =
                cost::of_expansion(body, self.machine, &expansion, schedule.stages(), unroll);
            let rank = |each: &Estimate| (each.spills.saturating_sub(self.input.spills), each.cost);
            if self.best.as_ref().is_none_or(|best| rank(&estimate) < rank(&best.estimate)) {
                self.best = Some(Plan {
                    form,
                    schedule: schedule.clone(),
                    expander,
                    unroll,
                    expansion,
                    estimate,
                });
            }
        }
        Ok(())
    }

    fn finish(self) -> Result<(Replacement, Pipelined), Reason> {
        let Plan {
            form: BodyForm { body, graph },
            schedule,
            expander,
            unroll,
            expansion,
            estimate,
        } = self.best.ok_or(Reason::NoOverlap)?;
        let function = body.context.view.function;
        let rows = schedule.order().iter().flat_map(|&operation| {
            body.operations[operation].iter().map(move |&member| (operation, member))
        });
        let rows = rows.map(|(operation, member)| {
            let (own, original) = (
                &body.members[member].instr,
                &function.instrs(body.block)[body.members[member].index],
            );
            let whole =
                function.display(&super::annotation::without_annotation(original)).to_string();
            let whole = whole.split(" :: ").next().unwrap_or_default();
            let text = if own.opcode == original.opcode {
                whole.into()
            } else {
                format!("{}, for {whole}", own.opcode)
            };
            ScheduleRow { stage: schedule.stage(operation), cycle: schedule.cycle(operation), text }
        });
        let pipelined = Pipelined {
            expander,
            stages: schedule.stages() as u32,
            unroll: unroll as u32,
            interval: schedule.interval.map(|interval| interval as u32),
            bounds: [graph.resource_bound(), graph.recurrence_bound()],
            cycles: [self.input, estimate].map(|each| each.cycles_per_iteration),
            instructions: [self.input, estimate].map(|each| each.instructions),
            rows: rows.collect(),
        };
        Ok((Replacement::new(body.block, expansion), pipelined))
    }
}

fn checked(graph: &DependenceGraph, schedule: Schedule) -> Result<Schedule, Fault> {
    validate(graph, &schedule)
        .map_err(|violation| Fault::new(format!("the schedule is not valid: {violation:?}")))?;
    Ok(schedule)
}

/// Schedules of several stages, from the least interval up. A longer one needs fewer registers.
fn overlapping_schedules(graph: &DependenceGraph) -> Vec<Schedule> {
    let least = graph.resource_bound().max(graph.recurrence_bound());
    let intervals =
        std::iter::successors(Some(least), |interval| Some(interval + 1 + interval / 8));
    let schedules =
        intervals.take(MAX_INTERVALS).filter_map(|interval| modulo::schedule(graph, interval));
    schedules.take_while(|schedule| schedule.stages() > 1).collect()
}

/// How many copies of the kernel it takes for each value to be dead when its register is needed.
fn least_unroll(graph: &DependenceGraph, schedule: &Schedule) -> i64 {
    let positions = schedule
        .order()
        .iter()
        .enumerate()
        .sorted_by_key(|&(_, &operation)| operation)
        .map(|(position, _)| position)
        .collect_vec();
    let copies = graph.edges.iter().filter(|edge| edge.is_value).map(|edge| {
        let kernels = schedule.stage(edge.to) + edge.distance - schedule.stage(edge.from);
        kernels + i64::from(positions[edge.to] > positions[edge.from])
    });
    copies.fold(1, i64::max).min(2 * MAX_UNROLL)
}
