//! `eqmir opt`

use std::path::PathBuf;

use clap::Args;

use super::options::{RuleFlags, TargetFlags};
use super::{Verdict, io};
use crate::{Error, Optimizer, Report};

/// Optimize a MIR file.
#[derive(Args)]
pub(super) struct Opt {
    /// The MIR file, or - for standard input.
    #[arg(value_name = "IN")]
    input: PathBuf,
    /// Where to write the result.
    #[arg(short, long, value_name = "OUT", default_value = "-")]
    output: PathBuf,
    /// Print each function's gain, and the rules behind it, to standard error.
    #[arg(long)]
    stats: bool,
    /// Print each change to standard error, with its rules and the cost saved.
    #[arg(long)]
    explain: bool,
    #[command(flatten)]
    target: TargetFlags,
    #[command(flatten)]
    rules: RuleFlags,
}

impl Opt {
    pub fn run(self) -> Result<Verdict, Error> {
        let optimizer = self
            .rules
            .apply(self.target.apply(Optimizer::builder()))
            .explain(self.explain)
            .build()?;
        let mut module = io::read_module(&self.input)?;
        let report = optimizer.optimize_module(&mut module)?;
        io::write(&self.output, &module)?;
        print_warnings(&report);
        print_changes(&report);
        if self.stats {
            io::note(&report);
        }
        Ok(Verdict::Positive)
    }
}

pub(super) fn print_warnings(report: &Report) {
    for function in report.functions() {
        function.warnings().iter().for_each(|warning| {
            io::note(format_args!("warning: function `{}`: {warning}\n", function.name()))
        });
    }
}

fn print_changes(report: &Report) {
    for function in report.functions() {
        function
            .changes()
            .iter()
            .for_each(|change| io::note(format_args!("{}, {change}", function.name())));
    }
}
