//! `eqmir rules`

use std::path::PathBuf;

use clap::Subcommand;

use super::{Verdict, io};
use crate::{Error, Optimizer, OptimizerBuilder};

#[derive(Subcommand)]
pub(super) enum Rules {
    /// Report every error in rule files, or in the shipped rules.
    Check {
        /// Rule files, or folders of them.
        #[arg(value_name = "PATH")]
        paths: Vec<PathBuf>,
    },
    #[command(flatten)]
    Verify(super::check::RuleCommands),
}

impl Rules {
    pub fn run(self) -> Result<Verdict, Error> {
        match self {
            Self::Verify(command) => return command.run(),
            Self::Check { paths } => {
                let mut builder = paths.iter().fold(Optimizer::builder(), OptimizerBuilder::rules);
                builder.checks_shipped = paths.is_empty();
                builder.build()?;
                io::print("no errors\n")?;
            }
        }
        Ok(Verdict::Positive)
    }
}
