//! `eqmir pipeline`

use std::path::PathBuf;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::{Args, Subcommand};

use super::options::{RuleFlags, TargetFlags};
use super::{Verdict, io};
use crate::pipeline::{Expander, Reason};
use crate::{Error, Optimizer};

#[derive(Subcommand)]
pub(super) enum Commands {
    Pipeline(Pipeline),
}

/// Software-pipeline the single-block loops of a MIR file.
///
/// A loop whose instructions have LLVM's Stage-N_Cycle-M symbols is expanded with that schedule.
#[derive(Args)]
pub(super) struct Pipeline {
    /// The MIR file, or - for standard input.
    #[arg(value_name = "IN")]
    input: PathBuf,
    /// Where to write the result.
    #[arg(short, long, value_name = "OUT", default_value = "-")]
    output: PathBuf,
    /// Use this expander on every loop that it can take, instead of the cheapest where it gains.
    #[arg(long, value_name = "NAME", value_parser = expander())]
    expander: Option<Expander>,
    /// Print each loop's stages and cycles, or why it is left alone, to standard error.
    #[arg(long)]
    stats: bool,
    #[command(flatten)]
    target: TargetFlags,
    #[command(flatten)]
    rules: RuleFlags,
}

fn expander() -> impl TypedValueParser<Value = Expander> {
    PossibleValuesParser::new(["classic", "peel", "mve"]).try_map(|name| name.parse::<Expander>())
}

impl Commands {
    pub fn run(self) -> Result<Verdict, Error> {
        let Self::Pipeline(Pipeline { input, output, expander, stats, target, rules }) = self;
        let optimizer = rules.apply(target.apply(Optimizer::builder())).build()?;
        let mut module = io::read_module(&input)?;
        let loops = optimizer.pipeline_module(&mut module, expander)?;
        io::write(&output, &module)?;
        for function in module.functions() {
            for warning in optimizer.rulebook(function)?.subtarget.target.text_warnings(function) {
                io::note(format_args!("warning: function `{}`: {warning}\n", function.name()));
            }
        }
        for report in &loops {
            match report.outcome() {
                Err(Reason::FellBack(_) | Reason::NotSsa) => {
                    io::note(format_args!("warning: {report}\n"))
                }
                _ if stats => io::note(format_args!("{report:#}\n")),
                _ => {}
            }
        }
        if stats {
            let pipelined = loops.iter().filter(|report| report.outcome().is_ok()).count();
            io::note(format_args!("loops: {} seen, {pipelined} pipelined\n", loops.len()));
        }
        Ok(Verdict::Positive)
    }
}
