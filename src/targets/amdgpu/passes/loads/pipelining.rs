//! Pipelines a loop of one block with the modulo scheduler and the classic expander.
//!
//! `loop-prefetch` reaches one trip ahead, for loads from the device's memory, and repeats no code. This
//! goes further where that is not enough: an index is loaded two trips before its use and the element one, or the
//! LDS is read a trip ahead. No load needs a guard, since a trip only starts once the loop's test has passed.
//!
//! A copy of a register waits for its load. So each loaded value must have been read before the next trip's is
//! asked for, which is one more edge in the graph. The kernel then needs no copies of them, and no unrolling.

use itertools::Itertools;

use super::plan::{Pressure, given_load};
use super::trace::Trace;
use super::unit;
use crate::analysis::aliasing::Memory;
use crate::cost::RegisterFile;
use crate::cost::gpu::{Arrival, Wave, Work};
use crate::machine::{Chip, Lanes, Traits, Unit, View};
use crate::mir::verify::Fault;
use crate::mir::{BlockId, Instr, MachineFunction, name};
use crate::passes::pipeline::Expander;
use crate::passes::{Failure, Pass, Run, require};
use crate::schedule::expand::{Replacement, expand, splice};
use crate::schedule::loops::body::{self, Body};
use crate::schedule::loops::context::{LoopContext, LoopRegisters};
use crate::schedule::loops::graph::{Dependence, DependenceGraph, Reservation, Resources};
use crate::schedule::loops::modulo;
use crate::schedule::loops::schedule::Schedule;
use crate::schedule::loops::validate::validate;
use crate::targets::amdgpu::loops::UniformLoops;

/// How many intervals are tried, each an eighth longer than the last.
const MAX_INTERVALS: usize = 6;
/// Each stage repeats the loop's code once more.
const MAX_STAGES: i64 = 4;
/// After so many trips, a kernel runs at its steady pace.
const SETTLING_TRIPS: usize = 4;

pub(in crate::targets::amdgpu::passes) struct PipelineLoops;

/// The GPU's model, in slots of the vector unit. The resources are the wave's issue, and the matrix unit.
struct Slots<'a> {
    view: &'a View<'a>,
    chip: &'a Chip,
}

/// A loop's best schedule.
struct Found {
    schedule: Schedule,
    /// The cycles that each trip saves.
    saved: f64,
    /// The per-lane registers that wait from one stage for another.
    words: i32,
}

fn is_structural(instr: &Instr) -> bool {
    [name!("COPY"), name!("REG_SEQUENCE"), name!("INSERT_SUBREG")].contains(&instr.opcode)
}

fn is_waited_load(view: &View, instr: &Instr) -> bool {
    unit(view, instr).is_some_and(Unit::is_queued) && instr.defs().next().is_some()
}

impl Slots<'_> {
    fn work(&self, instr: &Instr) -> Work {
        if is_structural(instr) {
            Work::default()
        } else {
            Work::of_instr(self.chip, self.view, instr)
        }
    }

    fn count(&self, cycles: u32) -> u32 {
        cycles.div_ceil(self.chip.vector_slot.max(1))
    }

    /// The cycles of one trip of the kernel, for a wave that is alone.
    fn cycles(&self, body: &Body, graph: &DependenceGraph, schedule: &Schedule) -> f64 {
        let inputs =
            graph.edges.iter().filter(|edge| edge.is_value).into_group_map_by(|edge| edge.to);
        let mut wave = Wave::new(self.chip);
        let mut arrivals = vec![vec![Arrival::default(); graph.len()]; SETTLING_TRIPS];
        let mut start = 0;
        for trip in 0..SETTLING_TRIPS {
            start = wave.now;
            for &operation in schedule.order() {
                for edge in inputs.get(&operation).into_iter().flatten() {
                    let age = schedule.stage(operation) + edge.distance - schedule.stage(edge.from);
                    if let Some(earlier) = trip.checked_sub(age as usize) {
                        wave.wait_for(arrivals[earlier][edge.from]);
                    }
                }
                for instr in body.instrs_of(operation) {
                    arrivals[trip][operation] = wave.issue(self.work(instr));
                }
            }
        }
        f64::from(wave.now - start)
    }
}

impl Resources for Slots<'_> {
    fn capacities(&self) -> Vec<u32> {
        vec![1, 1]
    }

    fn claims(&self, instr: &Instr) -> Vec<Reservation> {
        let work = self.work(instr);
        let held = |resource, cycles| {
            (0..self.count(cycles).into()).map(move |delay| Reservation {
                resource,
                delay,
                amount: 1,
            })
        };
        // The members of one operation are a slot apart, so each takes no more than that of the issue.
        let matrix = if work.unit == Unit::Matrix { work.busy } else { 0 };
        held(0, work.issue.min(1)).chain(held(1, matrix)).collect()
    }

    fn latency(&self, (writer, _): (&Instr, usize), _: (&Instr, usize)) -> u32 {
        self.count(self.work(writer).latency)
    }
}

impl Pass for PipelineLoops {
    fn name(&self) -> &'static str {
        "pipelining"
    }

    fn run(&self, view: &View, run: &mut Run) -> Result<Option<MachineFunction>, Failure> {
        let loops = view.function.blocks().filter(|&block| {
            view.cfg.predecessors[block].contains(&block)
                && view.function.instrs(block).iter().any(|instr| is_waited_load(view, instr))
        });
        let loops = loops.collect_vec();
        let lanes = view.subtarget.target.lanes().filter(|it| it.is_entry(view.function));
        let Some(lanes) = lanes.filter(|_| !loops.is_empty() && !view.is_for_size()) else {
            run.refuse(
                "the function is no kernel with a loop of one block that loads, or is to be small",
            );
            return Ok(None);
        };
        let context = LoopContext::new(view, &UniformLoops);
        let mut replacements = Vec::new();
        for block in loops {
            match pipeline(&context, lanes, block, run)? {
                Ok(replacement) => replacements.push(replacement),
                Err(why) => {
                    run.refuse(format_args!("bb.{}: {why}", view.function.blocks[block].number))
                }
            }
        }
        if replacements.is_empty() {
            return Ok(None);
        }
        run.count(replacements.len());
        Ok(Some(splice(view.function, replacements)))
    }
}

fn pipeline(
    context: &LoopContext,
    lanes: &dyn Lanes,
    block: BlockId,
    run: &Run,
) -> Result<Result<Replacement, String>, Fault> {
    let view = context.view;
    let members = body::members(context, block, |_, instr| (Memory::of(instr), Vec::new()));
    let body =
        members.and_then(|it| Body::new(context, block, it, LoopRegisters::new(view), false));
    let body = match body {
        Ok(body) => body,
        Err(reason) => return Ok(Err(reason.to_string())),
    };
    let slots = Slots { view, chip: lanes.chip() };
    let mut graph = DependenceGraph::new(&body, &slots, false);
    let chosen = search(&body, &slots, &mut graph).and_then(|found| {
        require(
            pays(view, lanes, block, &found, run),
            "it would gain too little for its code and registers",
        )?;
        Ok(found.schedule)
    });
    let schedule = match chosen {
        Ok(schedule) => schedule,
        Err(why) => return Ok(Err(why.into())),
    };
    validate(&graph, &schedule)
        .map_err(|it| Fault::new(format!("the schedule is not valid: {it:?}")))?;
    Ok(Ok(Replacement::new(block, expand(Expander::Classic, &body, &schedule, 1, &[])?)))
}

/// The operations that read an operation's result, through any that only rename it.
fn readers(body: &Body, graph: &DependenceGraph, operation: usize) -> Vec<usize> {
    let edges =
        graph.edges.iter().filter(|it| it.is_value && it.from == operation && it.distance == 0);
    let mut found = Vec::new();
    for reader in edges.map(|edge| edge.to).unique() {
        found.push(reader);
        if body.instrs_of(reader).all(is_structural) {
            found.extend(readers(body, graph, reader));
        }
    }
    found
}

fn search(body: &Body, slots: &Slots, graph: &mut DependenceGraph) -> Result<Found, &'static str> {
    let view = slots.view;
    let loads =
        (0..graph.len()).filter(|&it| body.instrs_of(it).any(|instr| is_waited_load(view, instr)));
    let loads = loads.collect_vec();
    let is_far = |load: usize| body.instrs_of(load).any(|instr| super::is_far_load(view, instr));
    let leads_to_load = |load: usize| {
        let mut is_reached = vec![false; graph.len()];
        is_reached[load] = true;
        for edge in graph.edges.iter().filter(|edge| edge.is_value && edge.distance == 0) {
            is_reached[edge.to] |= is_reached[edge.from];
        }
        loads.iter().any(|&other| other != load && is_reached[other] && is_far(other))
    };
    let has_far = loads.iter().any(|&load| is_far(load));
    require(
        !has_far || loads.iter().any(|&load| is_far(load) && leads_to_load(load)),
        "no load's address is loaded, so `loop-prefetch` does as well with less code",
    )?;
    for &load in &loads {
        for from in readers(body, graph, load) {
            graph.edges.push(Dependence {
                from,
                to: load,
                latency: 0,
                distance: 1,
                is_value: false,
            });
        }
    }
    let serial = modulo::schedule(graph, graph.serial_length()).ok_or("it has no schedule")?;
    let before = slots.cycles(body, graph, &serial);
    let least = graph.resource_bound().max(graph.recurrence_bound());
    let intervals =
        std::iter::successors(Some(least), |interval| Some(interval + 1 + interval / 8));
    let schedules = intervals.take(MAX_INTERVALS).filter_map(|it| modulo::schedule(graph, it));
    let overlapping = schedules.filter(|schedule| (2..=MAX_STAGES).contains(&schedule.stages()));
    let found = overlapping.map(|schedule| Found {
        saved: before - slots.cycles(body, graph, &schedule),
        words: waiting_words(body, graph, &schedule),
        schedule,
    });
    let best = found.min_by(|a, b| b.saved.total_cmp(&a.saved));
    best.filter(|it| it.saved > 0.0).ok_or("no schedule that overlaps its trips is faster")
}

fn waiting_words(body: &Body, graph: &DependenceGraph, schedule: &Schedule) -> i32 {
    let view = body.context.view;
    let mut waits = vec![0; graph.len()];
    for edge in graph.edges.iter().filter(|edge| edge.is_value && edge.distance == 0) {
        waits[edge.from] =
            waits[edge.from].max(schedule.stage(edge.to) - schedule.stage(edge.from));
    }
    let words = |operation: usize| {
        let results =
            body.instrs_of(operation).flat_map(Instr::defs).filter(|&it| !view.is_uniform(it));
        results.map(|vreg| i64::from(view.shape(vreg).bits.div_ceil(32))).sum::<i64>()
    };
    waits.iter().enumerate().map(|(operation, stages)| stages * words(operation)).sum::<i64>()
        as i32
}

/// Whether the whole kernel gains enough, at the number of waves that its registers then allow.
fn pays(view: &View, lanes: &dyn Lanes, block: BlockId, found: &Found, run: &Run) -> bool {
    let weights = &run.book.library.weights;
    let chip = lanes.chip();
    let Some(file) = RegisterFile::all(view).next() else { return false };
    let pressure = Pressure::new(view, &file);
    let occupancies = lanes.occupancies(view.function, 0);
    let occupancy = |words: i32| {
        let [least, _] = weights.likely_registers(words);
        occupancies.iter().find(|each| each.vectors as i32 >= least)
    };
    let peaks = [pressure.peak(), pressure.peak().max(pressure.peak_in(block) + found.words)];
    let [Some(before), Some(after)] = peaks.map(occupancy) else { return false };
    let frequencies = view.loops.frequencies(&view.cfg);
    let entries = view.cfg.predecessors[block].iter().filter(|&&from| from != block);
    let entered: f64 = entries.map(|&from| frequencies[from]).sum();
    let overlapped = frequencies[block] - entered * (found.schedule.stages() - 1) as f64;
    let given = given_load(view, chip, &Trace::all(view, chip));
    let mut changed = given;
    changed.latency = (given.latency - overlapped * found.saved).max(given.without_waits().latency);
    let has_hint = view.function.all_instrs().any(|instr| view.has_trait(instr, Traits::HINT));
    let to_beat = given.time_at(chip, before) * f64::from(1.0 - weights.least_loop_gain);
    !has_hint && !view.has_whole_wave_code() && changed.time_at(chip, after) < to_beat
}
