//! What an optimizer did.

use std::collections::BTreeMap;
use std::fmt;

use super::graph::Graph;
use crate::mir::Instr;

/// How optimizing one function ended.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Outcome {
    /// The function has changed: it is cheaper, or in a form that LLVM does not get wrong.
    Improved,
    /// Nothing cheaper was found.
    Unchanged,
    /// The function is `optnone`.
    NotRequested,
    /// The function is not in SSA form, for this reason, and is as it was.
    NotSsa(String),
    /// The result failed our own checks, in this way, and the function is as it was. This is a bug
    /// in eqmir, or in a rule that was never proved.
    FellBack(String),
}

/// One instruction of the input that became something else.
#[derive(Clone, Debug, PartialEq)]
pub struct Change {
    pub(crate) block: u32,
    pub(crate) before: Vec<String>,
    pub(crate) after: Vec<String>,
    pub(crate) removed: Vec<Instr>,
    pub(crate) added: Vec<Instr>,
    pub(crate) rules: Vec<String>,
    pub(crate) saved: f64,
    pub(crate) is_flattening: bool,
}

impl Change {
    /// One that has changed nothing yet.
    pub(crate) fn at(block: u32) -> Self {
        let (before, after, removed, added, rules) = Default::default();
        Self { block, before, after, removed, added, rules, saved: 0.0, is_flattening: false }
    }

    /// The number of its block.
    pub fn block(&self) -> u32 {
        self.block
    }

    /// The instruction as MIR, after those that died with it.
    pub fn before(&self) -> &[String] {
        &self.before
    }

    /// What stands in its place, which may be nothing.
    pub fn after(&self) -> &[String] {
        &self.after
    }

    /// The instructions of [`before`](Self::before). Their registers are the function's own.
    pub fn removed(&self) -> &[Instr] {
        &self.removed
    }

    /// The instructions of [`after`](Self::after).
    pub fn added(&self) -> &[Instr] {
        &self.added
    }

    /// The rules that led there. There are none for dead code, or for reusing an equal value.
    pub fn rules(&self) -> &[String] {
        &self.rules
    }

    /// How much lower the modelled cost is.
    pub fn saved(&self) -> f64 {
        self.saved
    }
}

/// What became of one function.
#[derive(Clone, Debug, PartialEq)]
pub struct FunctionReport {
    pub(crate) name: String,
    pub(crate) outcome: Outcome,
    pub(crate) instructions: [usize; 2],
    pub(crate) cost: [f64; 2],
    pub(crate) cycles: Option<[f64; 2]>,
    pub(crate) registers: Option<[usize; 2]>,
    pub(crate) nodes: usize,
    pub(crate) rules: BTreeMap<String, usize>,
    pub(crate) stopped_rule: Option<String>,
    pub(crate) warnings: Vec<String>,
    pub(crate) changes: Vec<Change>,
    pub(crate) near_misses: Vec<String>,
    pub(crate) is_optimal: bool,
    pub(crate) graph: Graph,
}

impl FunctionReport {
    pub(crate) fn new(name: &str, instructions: usize) -> Self {
        Self {
            name: name.into(),
            outcome: Outcome::Unchanged,
            instructions: [instructions; 2],
            cost: [0.0; 2],
            cycles: None,
            registers: None,
            nodes: 0,
            rules: BTreeMap::new(),
            stopped_rule: None,
            warnings: Vec::new(),
            changes: Vec::new(),
            near_misses: Vec::new(),
            is_optimal: false,
            graph: Graph::default(),
        }
    }

    /// The function's name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Its e-graph, which is empty without [`keep_graphs`](crate::OptimizerBuilder::keep_graphs).
    pub fn graph(&self) -> &Graph {
        &self.graph
    }

    /// How it ended.
    pub fn outcome(&self) -> &Outcome {
        &self.outcome
    }

    /// How many instructions it had, leaving out PHIs and copies that cost nothing.
    pub fn instructions_before(&self) -> usize {
        self.instructions[0]
    }

    /// How many instructions it has now, counted the same way.
    pub fn instructions_after(&self) -> usize {
        self.instructions[1]
    }

    /// The modelled cost of the input, weighted by how often each block runs.
    pub fn cost_before(&self) -> f64 {
        self.cost[0]
    }

    /// The modelled cost of the result, which is never higher.
    pub fn cost_after(&self) -> f64 {
        self.cost[1]
    }

    /// The modelled cycles of one call of the input, if the CPU has a machine model.
    pub fn cycles_before(&self) -> Option<f64> {
        self.cycles.map(|cycles| cycles[0])
    }

    /// The modelled cycles of one call of the result. They leave out the stall after a partial
    /// write, so repairing one adds to them.
    pub fn cycles_after(&self) -> Option<f64> {
        self.cycles.map(|cycles| cycles[1])
    }

    /// On a GPU, the most per-lane registers that are live at once in the input, in its own order.
    /// LLVM schedules and allocates later, and mostly needs some more.
    pub fn registers_before(&self) -> Option<usize> {
        self.registers.map(|registers| registers[0])
    }

    /// The same in the result.
    pub fn registers_after(&self) -> Option<usize> {
        self.registers.map(|registers| registers[1])
    }

    /// Each rule and pass behind the result, with the number of values or places that it changed.
    pub fn rules(&self) -> impl Iterator<Item = (&str, usize)> {
        self.rules.iter().map(|(name, &count)| (name.as_str(), count))
    }

    /// The rule that was running when the budget ran out. The result is then the best one found.
    pub fn stopped_rule(&self) -> Option<&str> {
        self.stopped_rule.as_deref()
    }

    /// What the user should know, each as one sentence that does not name the function.
    pub fn warnings(&self) -> &[String] {
        &self.warnings
    }

    /// Whether [exact extraction](crate::optimizer::Extraction::Exact) showed that no choice is cheaper.
    pub fn is_optimal(&self) -> bool {
        self.is_optimal
    }

    /// Each place where the rule or pass of [`why_not`](crate::optimizer::OptimizerBuilder::why_not) came close, and
    /// what stopped it.
    pub fn near_misses(&self) -> &[String] {
        &self.near_misses
    }

    /// Each change, if [`explain`](crate::optimizer::OptimizerBuilder::explain) is on.
    pub fn changes(&self) -> &[Change] {
        &self.changes
    }
}

/// What became of a module. Displaying it gives the table of `eqmir opt --stats`.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Report {
    pub(crate) functions: Vec<FunctionReport>,
}

impl Report {
    /// One report for each function, in the module's order.
    pub fn functions(&self) -> &[FunctionReport] {
        &self.functions
    }

    /// How many functions [fell back](Outcome::FellBack) to their input.
    pub fn fallbacks(&self) -> usize {
        self.functions
            .iter()
            .filter(|function| matches!(function.outcome, Outcome::FellBack(_)))
            .count()
    }

    /// The sums of the figures and of each rule's uses, and the most registers.
    pub(crate) fn total(&self) -> FunctionReport {
        let mut total = FunctionReport::new("total", 0);
        for function in &self.functions {
            for side in 0..2 {
                total.instructions[side] += function.instructions[side];
                total.cost[side] += function.cost[side];
                if let Some(cycles) = function.cycles {
                    total.cycles.get_or_insert_default()[side] += cycles[side];
                }
                if let Some(registers) = function.registers {
                    let most = &mut total.registers.get_or_insert_default()[side];
                    *most = registers[side].max(*most);
                }
            }
            function
                .rules()
                .for_each(|(name, count)| *total.rules.entry(name.into()).or_default() += count);
        }
        total
    }
}

impl FromIterator<FunctionReport> for Report {
    fn from_iter<Reports: IntoIterator<Item = FunctionReport>>(reports: Reports) -> Self {
        Self { functions: reports.into_iter().collect() }
    }
}

impl fmt::Display for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Improved => "improved",
            Self::Unchanged => "unchanged",
            Self::NotRequested => "optnone",
            Self::NotSsa(_) => "not in SSA form",
            Self::FellBack(_) => "fell back",
        })
    }
}

impl fmt::Display for Change {
    /// A heading, and then a line for each instruction before and after.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let why = if self.is_flattening {
            "a branch made straight code".into()
        } else if self.rules.is_empty() {
            "dead, or equal to another value".into()
        } else {
            self.rules.join(", ")
        };
        writeln!(f, "bb.{}: saves {:.0} ({why})", self.block, self.saved)?;
        self.before.iter().try_for_each(|line| writeln!(f, "  - {line}"))?;
        self.after.iter().try_for_each(|line| writeln!(f, "  + {line}"))
    }
}

impl fmt::Display for FunctionReport {
    /// One line.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let ([before, after], [old, new]) = (self.instructions, self.cost);
        write!(
            f,
            "{}: {}, {before} -> {after} instructions, modelled cost {old:.0} -> {new:.0}",
            self.name, self.outcome
        )?;
        if let Some([before, after]) = self.cycles {
            write!(f, ", modelled cycles {before:.0} -> {after:.0}")?;
        }
        if let Some([before, after]) = self.registers {
            write!(f, ", live VGPRs {before} -> {after}")?;
        }
        self.rules().try_for_each(|(name, count)| write!(f, ", {name} x{count}"))
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let total = self.total();
        let width =
            self.functions.iter().map(|function| function.name.chars().count()).fold(8, usize::max);
        let cycles_title =
            total.cycles.map_or(String::new(), |_| format!("{:^24} ", "modelled cycles"));
        let registers_title =
            total.registers.map_or(String::new(), |_| format!("{:^12} ", "live VGPRs"));
        let row = |f: &mut fmt::Formatter<'_>,
                   function: &FunctionReport,
                   note: &dyn fmt::Display| {
            let ([before, after], [old, new]) = (function.instructions, function.cost);
            let cycles = match function.cycles {
                Some([old, new]) => format!("{old:>10.0} -> {new:<10.0} "),
                None => " ".repeat(cycles_title.len()),
            };
            let registers = match function.registers {
                Some([old, new]) => format!("{old:>4} -> {new:<4} "),
                None => " ".repeat(registers_title.len()),
            };
            writeln!(
                f,
                "{:width$} {before:>7} -> {after:<7} {old:>10.0} -> {new:<10.0} {cycles}{registers}{note}",
                function.name
            )
        };
        writeln!(
            f,
            "{:width$} {:^18} {:^24} {cycles_title}{registers_title}outcome",
            "function", "instructions", "modelled cost"
        )?;
        self.functions.iter().try_for_each(|function| row(f, function, &function.outcome))?;
        row(f, &total, &format_args!("fallbacks={}", self.fallbacks()))?;
        let mut rules: Vec<(&str, usize)> = total.rules().collect();
        rules.sort_by_key(|&(_, count)| std::cmp::Reverse(count));
        rules.iter().try_for_each(|(name, count)| writeln!(f, "{count:>7}  {name}"))
    }
}
