//! `eqmir describe`

use clap::Args;

use super::options::{RuleFlags, TargetFlags};
use super::{Answer, examples, io};
use crate::{Error, Optimizer};

/// Print an opcode's operands, as rules name them, its cost and its semantics.
#[derive(Args)]
#[command(after_help = examples::DESCRIBE)]
pub(super) struct Describe {
    /// The opcode, as MIR spells it.
    opcode: String,
    #[command(flatten)]
    target: TargetFlags,
    #[command(flatten)]
    rules: RuleFlags,
}

impl Describe {
    pub fn run(self) -> Result<Answer, Error> {
        let optimizer = io::build(self.rules.apply(self.target.apply(Optimizer::builder())))?;
        io::print(format_args!("{}\n", optimizer.describe(&self.opcode)?))?;
        Ok(Answer::Positive)
    }
}
