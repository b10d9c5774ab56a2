//! Chooses, for one loop, among its forms, its schedules and the expanders.

use super::cost::{self, Estimate, Outlook};
use super::{Expander, Reason, Request};
use crate::mir::verify::Fault;
use crate::report::loops::{Pipelined, ScheduleRow};
use crate::schedule::expand::{Expansion, Replacement, expand};
use crate::schedule::loops::annotation::without_annotation;
use crate::schedule::loops::body::Body;
use crate::schedule::loops::graph::DependenceGraph;
use crate::schedule::loops::schedule::Schedule;
use crate::schedule::loops::timings::LoopTimings;
use crate::schedule::loops::validate::validate;
use crate::schedule::loops::{modulo, overlap};

/// How many intervals are tried for each form of a loop.
const MAX_INTERVALS: usize = 6;
/// A kernel is unrolled further than its lifetimes need only up to these.
const MAX_UNROLL: i64 = 8;
const MAX_UNROLLED_OPERATIONS: i64 = 64;
const MAX_OVERLAP_TESTS: usize = 4;
/// From the furthest from being taken to the nearest.
const REFUSALS: [Reason; 4] =
    [Reason::NoOverlap, Reason::Registers, Reason::NoGain, Reason::Growth];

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
    overlap_tests: usize,
    expansion: Expansion<'a>,
    estimate: Estimate,
}

pub(super) struct Planner<'a> {
    machine: &'a LoopTimings<'a>,
    outlook: Outlook<'a>,
    forced: Option<Expander>,
    max_growth: usize,
    input: Estimate,
    /// What a plan must beat, if it is not forced.
    rival: Option<Estimate>,
    /// Why the best of the plans that did not was turned down.
    refusal: Reason,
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
        outlook: Outlook<'a>,
        request: &Request,
    ) -> Result<Self, Reason> {
        if request.expander == Some(Expander::Mve) && body.count().is_none() {
            return Err(Reason::NotCounted);
        }
        Ok(Self {
            machine,
            input: cost::of_input(body, machine, &outlook, false),
            outlook,
            forced: request.expander,
            max_growth: request.max_growth.unwrap_or(usize::MAX),
            rival: None,
            refusal: Reason::NoOverlap,
            best: None,
        })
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
        if self.forced.is_none() {
            self.rival = Some(self.as_llvm_would(&forms[0])?);
        }
        for form in forms {
            for schedule in overlapping_schedules(&form.graph) {
                self.consider(form, &checked(&form.graph, schedule)?)?;
            }
        }
        // New inductions, a test for overlap and the loss of branches also gain within one iteration.
        let others = match (self.forced, &self.best) {
            (None, _) if self.outlook.handicap.has_branches => forms,
            // There is no latency to hide, but unrolling still saves branches.
            (None, _) if self.machine.model.is_blocking() => forms,
            (None, _) => &forms[1..],
            (_, None) => &forms[..1],
            _ => &[],
        };
        for form in others {
            if let Some(schedule) = serial(&form.graph) {
                self.consider(form, &checked(&form.graph, schedule)?)?;
            }
        }
        self.finish()
    }

    /// LLVM will fold steps into accesses and schedule the block anyway, so that much of the gain is not ours.
    fn as_llvm_would(&self, BodyForm { body, graph }: &BodyForm) -> Result<Estimate, Fault> {
        let machine = self.machine;
        let outlook = &self.outlook;
        let handicap = self.outlook.handicap;
        let folded = self.input.or_better(cost::of_input(body, machine, outlook, true));
        let Some(schedule) = serial(graph).filter(|_| !handicap.has_branches) else {
            return Ok(folded);
        };
        let expansion = expand(Expander::Classic, body, &schedule, 1, &[])?;
        Ok(folded.or_better(cost::of_expansion(
            body,
            machine,
            outlook,
            &expansion,
            (1, 1),
            handicap.input,
        )))
    }

    fn consider(&mut self, form: &'a BodyForm<'a>, schedule: &Schedule) -> Result<(), Fault> {
        let body = form.body;
        let least = least_unroll(&form.graph, schedule);
        let tests = overlap::tests(body, &form.graph.assumptions, schedule);
        if tests.len() > MAX_OVERLAP_TESTS {
            return Ok(());
        }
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
            let expansion = expand(expander, body, schedule, unroll, &tests)?;
            let estimate = cost::of_expansion(
                body,
                self.machine,
                &self.outlook,
                &expansion,
                (schedule.stages(), unroll),
                self.outlook.handicap.plan,
            );
            let rank =
                |each: &Estimate| (each.spills.saturating_sub(self.input.spills), each.cost());
            let only_reorders = schedule.stages() == 1 && unroll == 1 && tests.is_empty();
            if let Some(objection) = self.objection(&estimate, only_reorders) {
                let nearness = |reason: &Reason| REFUSALS.iter().position(|each| each == reason);
                self.refusal = std::cmp::max_by_key(objection, self.refusal.clone(), nearness);
            } else if self.best.as_ref().is_none_or(|best| rank(&estimate) < rank(&best.estimate)) {
                let schedule = schedule.clone();
                let overlap_tests = tests.len();
                self.best = Some(Plan {
                    form,
                    schedule,
                    expander,
                    unroll,
                    overlap_tests,
                    expansion,
                    estimate,
                });
            }
        }
        Ok(())
    }

    /// LLVM orders each block anew. So a plan that `only_reorders` one iteration gains just the instructions that it saves.
    fn objection(&self, estimate: &Estimate, only_reorders: bool) -> Option<Reason> {
        let mut rival = self.rival?;
        if only_reorders && !self.outlook.handicap.has_branches {
            let saved = self.input.instructions.saturating_sub(estimate.instructions);
            rival = rival.or_better(estimate.slower_by(saved as f64));
        }
        if estimate.is_crowded(&self.input) {
            Some(Reason::Registers)
        } else if !estimate.beats(&rival, &self.outlook) {
            Some(Reason::NoGain)
        } else {
            let growth = estimate.instructions.saturating_sub(self.input.instructions);
            (growth > self.max_growth).then_some(Reason::Growth)
        }
    }

    fn finish(self) -> Result<(Replacement, Pipelined), Reason> {
        let Plan {
            form: BodyForm { body, graph },
            schedule,
            expander,
            unroll,
            overlap_tests,
            expansion,
            estimate,
        } = self.best.ok_or(self.refusal)?;
        let function = body.context.view.function;
        let rows = schedule.order().iter().flat_map(|&operation| {
            body.operations[operation].iter().map(move |&member| (operation, member))
        });
        let rows = rows.map(|(operation, member)| {
            let own = &body.members[member].instr;
            let original = &function.instrs(body.block)[body.members[member].index];
            let whole = function.display(&without_annotation(original)).to_string();
            let whole = whole.split(" :: ").next().unwrap_or_default();
            let text = if own.opcode == original.opcode {
                whole.into()
            } else {
                format!("{}, for {whole}", own.opcode)
            };
            ScheduleRow {
                stage: schedule.stage(operation),
                cycle: schedule.cycle(operation),
                index: body.members[member].index,
                opcode: own.opcode,
                text,
            }
        });
        let pipelined = Pipelined {
            expander,
            stages: schedule.stages() as u32,
            unroll: unroll as u32,
            overlap_tests,
            interval: schedule.interval.map(|interval| interval as u32),
            bounds: [graph.resource_bound(), graph.recurrence_bound()],
            cycles: [self.input, estimate].map(|each| each.cycles_per_iteration),
            instructions: [self.input, estimate].map(|each| each.instructions),
            rows: rows.collect(),
        };
        Ok((Replacement::new(body.block, expansion), pipelined))
    }
}

fn serial(graph: &DependenceGraph) -> Option<Schedule> {
    modulo::schedule(graph, graph.serial_length())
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
    let positions = schedule.positions();
    let copies = graph.edges.iter().filter(|edge| edge.is_value).map(|edge| {
        let kernels = schedule.stage(edge.to) + edge.distance - schedule.stage(edge.from);
        kernels + i64::from(positions[edge.to] > positions[edge.from])
    });
    copies.fold(1, i64::max).min(2 * MAX_UNROLL)
}
