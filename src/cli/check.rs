//! `eqmir check`

use clap::Subcommand;

use super::Verdict;
use crate::Error;

#[derive(Subcommand)]
pub(super) enum Commands {}

impl Commands {
    pub fn run(self) -> Result<Verdict, Error> {
        match self {}
    }
}

#[derive(Subcommand)]
pub(super) enum RuleCommands {}

impl RuleCommands {
    pub fn run(self) -> Result<Verdict, Error> {
        match self {}
    }
}
