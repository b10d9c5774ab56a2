//! `eqmir opt`

use std::path::PathBuf;

use clap::{ArgGroup, Args, ValueEnum};
use serde_json::json;

use super::options::{RuleFlags, TargetFlags};
use super::{Answer, examples, io};
use crate::check::{Checker, Comparison, INEXACT_RULES, Summary};
use crate::mir::Module;
use crate::report::dot::Dot;
use crate::report::page::OptimizerPage;
use crate::{Error, ErrorKind, Extraction, FunctionReport, Optimizer, Report};

#[derive(Clone, Copy, ValueEnum)]
enum StatsFormat {
    Table,
    Json,
}

#[derive(Clone, Copy, ValueEnum)]
enum Extract {
    /// A local search.
    Fast,
    /// An integer linear program; slow.
    Exact,
    /// One instruction at a time, as a peephole pass would; a baseline.
    Greedy,
}

/// Optimize a MIR file.
#[derive(Args)]
#[command(group = ArgGroup::new("pictures").multiple(true))]
#[command(after_help = examples::OPT)]
pub(super) struct Opt {
    /// The MIR file, or - for standard input.
    #[arg(value_name = "IN")]
    input: PathBuf,
    /// Where to write the result.
    #[arg(short, long, value_name = "OUT", default_value = "-")]
    output: PathBuf,
    /// Print each function's gain, and the rules behind it, to standard error.
    #[arg(long, value_name = "FORMAT", num_args = 0..=1, require_equals = true, default_missing_value = "table")]
    stats: Option<StatsFormat>,
    /// How to choose among the equal forms of a function.
    #[arg(long, value_name = "HOW", default_value = "fast")]
    extract: Extract,
    /// Say where a rule nearly applied, and which guard, legality limit or cost stopped it.
    ///
    /// `flatten` in place of a rule says why branches stayed.
    #[arg(long, value_name = "RULE")]
    why_not: Option<String>,
    /// Compare the result with the input by running both. If they differ, write nothing and exit 1.
    /// It compares bits, so the set `fast-math` is left out.
    #[arg(long)]
    check: bool,
    /// Print each change to standard error, with its rules and the cost saved.
    #[arg(long)]
    explain: bool,
    /// Write one HTML page with the gains, the code before and after, and the e-graphs.
    #[arg(long, value_name = "FILE", group = "pictures")]
    report: Option<PathBuf>,
    /// Write each function's e-graph for Graphviz, with the extracted nodes marked.
    #[arg(long, value_name = "FILE", group = "pictures")]
    dot: Option<PathBuf>,
    /// Open --report at this register, such as %12, and limit --dot to what it reads.
    #[arg(long, value_name = "REGISTER", requires = "pictures")]
    around: Option<String>,
    #[command(flatten)]
    target: TargetFlags,
    #[command(flatten)]
    rules: RuleFlags,
}

impl Opt {
    pub fn run(self) -> Result<Answer, Error> {
        let optimizer = self.optimizer()?;
        self.rules.files()?.rewrites(&self.input, &self.output, &[&self.report, &self.dot])?;
        let mut module = io::read_selected(&self.input)?;
        if !io::is_discarded(&self.output) {
            optimizer.check_resumable(&module)?;
        }
        let input = (self.check || self.report.is_some()).then(|| module.clone());
        let report = optimizer.optimize_all(&mut module)?;
        if let Some(input) = &input
            && self.check
        {
            let comparisons = Checker::new(&optimizer).compare_modules(input, &module)?;
            io::note(Summary(&comparisons));
            if !comparisons.iter().all(Comparison::agrees) {
                return Ok(Answer::Negative);
            }
        }
        // The output may replace the input, so it comes after all that can fail.
        self.write_pictures(input.as_ref(), &module, &report)?;
        io::write(&self.output, &module)?;
        if self.explain {
            print_changes(&report);
        }
        if let Some(rule) = &self.why_not {
            print_near_misses(rule, &report);
        }
        match self.stats {
            // The warnings are in it.
            Some(StatsFormat::Json) => io::note(format_args!("{:#}\n", as_json(&report))),
            Some(StatsFormat::Table) => {
                print_warnings(&report);
                io::note(&report);
            }
            None => print_warnings(&report),
        }
        Ok(Answer::Positive)
    }

    fn optimizer(&self) -> Result<Optimizer, Error> {
        let extraction = match self.extract {
            Extract::Fast => Extraction::Fast,
            Extract::Exact => Extraction::Exact,
            Extract::Greedy => Extraction::Greedy,
        };
        let mut builder = Optimizer::builder()
            .explain(self.explain || self.report.is_some())
            .keep_graphs(self.report.is_some() || self.dot.is_some())
            .extraction(extraction);
        if self.check {
            builder = builder.disable(INEXACT_RULES);
        }
        if let Some(rule) = &self.why_not {
            builder = builder.why_not(rule);
        }
        io::build(self.rules.apply(self.target.apply(builder)))
    }

    fn write_pictures(
        &self,
        before: Option<&Module>,
        after: &Module,
        report: &Report,
    ) -> Result<(), Error> {
        let around = self.around.as_ref().map(|name| format!("%{}", name.trim_start_matches('%')));
        let around = around.as_deref();
        if let Some(name) = around
            && report.functions().iter().all(|function| function.graph.position(name).is_none())
        {
            return Err(Error::new(
                ErrorKind::Options,
                format!("no function's e-graph has `{name}`"),
            )
            .with_hint("name a virtual register that some instruction reads"));
        }
        if let Some((path, before)) = self.report.as_ref().zip(before) {
            let file = &io::name(&self.input);
            io::write(path, OptimizerPage { file, modules: [before, after], report, around })?;
        }
        if let Some(path) = &self.dot {
            io::write(path, Dot { report, around })?;
        }
        Ok(())
    }
}

fn print_warnings(report: &Report) {
    for function in report.functions() {
        for warning in function.warnings() {
            io::warn(function.name(), warning);
        }
    }
}

fn print_changes(report: &Report) {
    for function in report.functions() {
        for change in function.changes() {
            io::note(format_args!("{}, {change}", function.name()));
        }
    }
}

fn print_near_misses(rule: &str, report: &Report) {
    for function in report.functions() {
        for miss in function.near_misses() {
            io::note(format_args!("{}, {miss}\n", function.name()));
        }
    }
    if report.functions().iter().all(|function| function.near_misses().is_empty()) {
        io::note(format_args!(
            "no instruction has the shape of `{rule}`, or the rule is not for this CPU\n"
        ));
    }
}

fn as_json(report: &Report) -> serde_json::Value {
    let functions: Vec<_> = report.functions().iter().map(function_as_json).collect();
    json!({ "fallbacks": report.fallbacks(), "functions": functions })
}

fn function_as_json(function: &FunctionReport) -> serde_json::Value {
    json!({
        "name": function.name(),
        "outcome": function.outcome().to_string(),
        "instructions": { "before": function.instructions_before(), "after": function.instructions_after() },
        "cost": { "before": function.cost_before(), "after": function.cost_after() },
        "cycles": function.cycles.map(|[before, after]| json!({ "before": before, "after": after })),
        "registers": function.registers.map(|[before, after]| json!({ "before": before, "after": after })),
        "optimal": function.is_optimal(),
        "nodes": function.nodes,
        "rules": function.rules,
        "warnings": function.warnings(),
    })
}
