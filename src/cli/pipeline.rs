//! `eqmir pipeline`

use std::path::PathBuf;

use clap::Args;
use clap::builder::{PossibleValuesParser, TypedValueParser};

use super::options::{RuleFlags, TargetFlags};
use super::{Answer, examples, io};
use crate::passes::pipeline::{Expander, Reason, Request};
use crate::report::page::PipelinePage;
use crate::{Error, Optimizer};

/// Software-pipeline the innermost loops of a MIR file.
///
/// A loop whose instructions have LLVM's Stage-N_Cycle-M symbols is expanded with that schedule.
#[derive(Args)]
#[command(after_help = examples::PIPELINE)]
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
    /// Let no loop grow by more than this.
    #[arg(long, value_name = "INSTRUCTIONS", conflicts_with = "expander")]
    max_growth: Option<usize>,
    /// Print each loop's stages and cycles, or why it is left alone, to standard error.
    #[arg(long)]
    stats: bool,
    /// Write one HTML page with a picture of each schedule, and the code before and after.
    #[arg(long, value_name = "FILE")]
    report: Option<PathBuf>,
    #[command(flatten)]
    target: TargetFlags,
    #[command(flatten)]
    rules: RuleFlags,
}

fn expander() -> impl TypedValueParser<Value = Expander> {
    PossibleValuesParser::new(["classic", "peel", "mve"]).try_map(|name| name.parse::<Expander>())
}

impl Pipeline {
    pub fn run(self) -> Result<Answer, Error> {
        let optimizer = io::build(self.rules.apply(self.target.apply(Optimizer::builder())))?;
        self.rules.files()?.rewrites(&self.input, &self.output, &[&self.report])?;
        let mut module = io::read_selected(&self.input)?;
        io::warn_of_version(&module);
        if !io::is_discarded(&self.output) {
            optimizer.check_resumable(&module)?;
        }
        let mut request = Request::new();
        if let Some(expander) = self.expander {
            request = request.expander(expander);
        }
        if let Some(instructions) = self.max_growth {
            request = request.max_growth(instructions);
        }
        let page = self.report.as_ref().map(|path| (path, module.clone()));
        let loops = optimizer.pipeline_all(&mut module, &request)?;
        if let Some((path, before)) = page {
            let file = &io::name(&self.input);
            io::write(path, PipelinePage { file, modules: [&before, &module], loops: &loops })?;
        }
        io::write(&self.output, &module)?;
        for report in &loops {
            match report.outcome() {
                Err(Reason::FellBack(_) | Reason::NotSsa) => {
                    io::note(format_args!("warning: {report}\n"))
                }
                _ if self.stats => io::note(format_args!("{report:#}\n")),
                _ => {}
            }
        }
        if self.stats {
            let pipelined = loops.iter().filter(|report| report.outcome().is_ok()).count();
            io::note(format_args!("loops: {} seen, {pipelined} pipelined\n", loops.len()));
        }
        Ok(Answer::Positive)
    }
}
