//! `eqmir mine`

use std::path::PathBuf;

use clap::Args;

use super::options::{RuleFlags, TargetFlags};
use super::{Answer, examples, io};
use crate::report::mine::Patterns;
use crate::{Error, Optimizer};

/// Rank the small patterns that are left after optimizing, to find rules worth writing.
#[derive(Args)]
#[command(after_help = examples::MINE)]
pub(super) struct Mine {
    /// MIR files.
    #[arg(value_name = "IN", required = true)]
    inputs: Vec<PathBuf>,
    /// How many patterns to show.
    #[arg(long, value_name = "N", default_value_t = 20)]
    top: usize,
    /// How many instructions a pattern has.
    #[arg(long, value_name = "N", default_value_t = 2, value_parser = clap::value_parser!(u8).range(2..=4))]
    length: u8,
    #[command(flatten)]
    target: TargetFlags,
    #[command(flatten)]
    rules: RuleFlags,
}

impl Mine {
    pub fn run(self) -> Result<Answer, Error> {
        let optimizer = io::build(self.rules.apply(self.target.apply(Optimizer::builder())))?;
        let mut patterns = Patterns::default();
        for input in &self.inputs {
            let mut module = io::read_selected(input)?;
            optimizer.optimize_all(&mut module)?;
            for function in module.functions() {
                patterns.add(function, &*optimizer.rulebook(function)?, self.length.into());
            }
        }
        io::print(patterns.ranking(self.top))?;
        Ok(Answer::Positive)
    }
}
