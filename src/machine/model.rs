//! A CPU's machine model: when results are ready, and what keeps an instruction from issuing.
//!
//! These records of a target's tables come from LLVM's scheduling models:
//!
//! ```text
//! model   CPUS ISSUE-WIDTH UNITS ORDER   UNITS says how many there are of each kind
//! timing  MICRO-OPS GROUP LATENCY:KIND,... UNIT:CYCLES,... OPERAND:KIND:CYCLES,...
//! timings TIMINGS                        one for each model
//! timed   TIMINGS-RECORDS                one for each opcode
//! ```
//!
//! LLVM's models have no [`Hazard`]s, so the target adds those.

use std::sync::OnceLock;

use smallvec::SmallVec;

use super::records::{list, number};
use super::{Opcode, Tables};
use crate::support::index::Idx;

/// A path that hands a result to an operand sooner than its latency says, or later.
#[derive(Clone, Copy, Debug)]
struct Forwarding {
    operand: usize,
    /// The kind of result that takes it, or 0 for any.
    from: usize,
    cycles: i32,
}

/// What one opcode takes on one CPU.
#[derive(Clone, Debug)]
pub(crate) struct Timing {
    /// How much of a cycle's issue width it takes.
    pub micro_ops: u32,
    /// Whether nothing issues before it in its cycle.
    pub begins_group: bool,
    /// Whether nothing issues after it in its cycle.
    pub ends_group: bool,
    /// Each kind of unit that it needs one of, and for how many cycles.
    pub units: SmallVec<[(usize, u32); 3]>,
    /// Each result's latency and kind.
    results: SmallVec<[(u32, usize); 2]>,
    forwarding: Vec<Forwarding>,
}

/// How two instructions must stand for a hazard to arise.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Relation {
    /// The second issues next, or next but for one instruction that is in none of the sets.
    Follows,
    /// The second would issue fewer cycles after the first than the stall lasts, and waits out the rest.
    Within,
    /// The second comes right after any instruction but the first.
    Lacks,
    /// The second reads the result of the first.
    Reads,
    /// The second reads the result of the first in an operand that is tied to its own result.
    Updates,
}

/// A stall between two instructions.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Hazard {
    /// Masks of the sets that [`Scheduling::hazard_sets`](super::Scheduling::hazard_sets) gives.
    pub first: u32,
    pub second: u32,
    pub relation: Relation,
    pub cycles: u32,
}

pub(crate) struct Model {
    /// How many micro-operations issue in a cycle.
    pub issue_width: u32,
    /// How many units there are of each kind.
    pub units: Vec<u32>,
    /// Whether an instruction that waits for an operand lets those behind it go first.
    pub is_out_of_order: bool,
    tables: &'static Tables,
    column: usize,
    /// Each opcode's `timings` record.
    rows: OnceLock<Vec<usize>>,
    /// By `timings` record.
    timings: Vec<OnceLock<Timing>>,
    /// For a [blocking](Self::blocking) CPU, each opcode's cycles. `timings` are then by that number.
    cycles: Option<fn(&str) -> u32>,
}

impl Model {
    /// `None` for a CPU that LLVM has no model of.
    pub fn new(tables: &'static Tables, cpu: &str) -> Option<Self> {
        let mut models = tables.extra.get("model")?.iter().map(|record| record.split(' '));
        let mut column = 0;
        let mut words = models.find_map(|mut words| {
            let is_it = list(words.next()?).any(|each| each == cpu);
            column += usize::from(!is_it);
            is_it.then_some(words)
        })?;
        Some(Self {
            issue_width: number(words.next()) as u32,
            units: list(words.next()?).map(|count| number(Some(count)) as u32).collect(),
            is_out_of_order: words.next() == Some("out-of-order"),
            tables,
            column,
            rows: OnceLock::new(),
            timings: vec![OnceLock::new(); tables.extra["timings"].len()],
            cycles: None,
        })
    }

    /// The model of a CPU on which each instruction takes so many cycles, and nothing else runs meanwhile.
    pub fn blocking(self, cycles: fn(&str) -> u32) -> Self {
        Self { issue_width: 1, units: Vec::new(), cycles: Some(cycles), ..self }
    }

    pub fn is_blocking(&self) -> bool {
        self.cycles.is_some()
    }

    pub fn timing(&self, opcode: Opcode) -> &Timing {
        if let Some(cycles) = self.cycles {
            let name = self.tables.record(opcode).split(' ').next().unwrap_or_default();
            let cycles = cycles(name);
            let timing = || Timing::parse(&format!("{cycles} - {cycles}:0 - -"));
            return self.timings[cycles as usize].get_or_init(timing);
        }
        let records = &self.tables.extra;
        let rows = || list(records["timed"][0]).map(|row| number(Some(row))).collect();
        let row = self.rows.get_or_init(rows)[opcode.get()];
        self.timings[row].get_or_init(|| {
            Timing::parse(records["timing"][number(list(records["timings"][row]).nth(self.column))])
        })
    }
}

impl Timing {
    fn parse(record: &str) -> Self {
        let mut words = record.split(' ');
        let (micro_ops, group) = (number(words.next()) as u32, words.next());
        let mut tuples = || {
            list(words.next().unwrap_or_default()).map(|item| {
                let mut fields = item.split(':').flat_map(str::parse::<i32>);
                [(); 3].map(|()| fields.next().unwrap_or_default())
            })
        };
        Self {
            micro_ops,
            begins_group: matches!(group, Some("begins" | "alone")),
            ends_group: matches!(group, Some("ends" | "alone")),
            results: tuples().map(|[cycles, kind, _]| (cycles as u32, kind as usize)).collect(),
            units: tuples().map(|[unit, cycles, _]| (unit as usize, cycles as u32)).collect(),
            forwarding: tuples()
                .map(|[operand, from, cycles]| Forwarding {
                    operand: operand as usize,
                    from: from as usize,
                    cycles,
                })
                .collect(),
        }
    }

    /// Results count in the order of the instruction's definitions. One that the model does not
    /// list is as late as the latest that it does.
    fn result(&self, result: usize) -> (u32, usize) {
        let latest = || self.results.iter().map(|&(cycles, _)| (cycles, 0)).max();
        self.results.get(result).copied().or_else(latest).unwrap_or((1, 0))
    }

    /// The cycles from issue until a result is ready.
    pub fn latency(&self, result: usize) -> u32 {
        self.result(result).0
    }

    /// The cycles from issue until `reader` can issue, where it takes a result as the operand at
    /// this position, counted among all its operands.
    pub fn latency_to(&self, result: usize, reader: &Self, operand: usize) -> u32 {
        let (cycles, kind) = self.result(result);
        let mut paths = reader.forwarding.iter();
        let path = paths.find(|path| path.operand == operand && [0, kind].contains(&path.from));
        cycles.saturating_add_signed(-path.map_or(0, |path| path.cycles))
    }
}
