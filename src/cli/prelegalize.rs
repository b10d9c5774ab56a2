//! `eqmir prelegalize`

use std::path::PathBuf;

use clap::Args;

use super::options::RuleFlags;
use super::{Answer, examples, io};
use crate::prelegalize::Prelegalizer;
use crate::{Error, Optimizer};

/// Pre-legalize SPIR-V MIR, as `llc-22 -stop-before=spirv-prelegalizer` prints it.
#[derive(Args)]
#[command(after_help = examples::PRELEGALIZE)]
pub(super) struct Prelegalize {
    /// The MIR file, or - for standard input.
    #[arg(value_name = "IN")]
    input: PathBuf,
    /// Where to write the result.
    #[arg(short, long, value_name = "OUT", default_value = "-")]
    output: PathBuf,
    /// Also wrap type-folded instructions in ASSIGN_TYPE, as LLVM does after legalization.
    #[arg(long)]
    assign_types: bool,
    /// First rewrite by the SPIR-V rules, as the plugin does.
    #[arg(long)]
    simplify: bool,
    /// Print each function's gain, and the rules behind it, to standard error.
    #[arg(long, requires = "simplify")]
    stats: bool,
    #[command(flatten)]
    rules: RuleFlags,
}

impl Prelegalize {
    pub fn run(self) -> Result<Answer, Error> {
        let mut module = io::read_module(&self.input)?;
        io::warn_of_version(&module);
        let pass = Prelegalizer::new().assign_types(self.assign_types);
        let optimizer = io::build(self.rules.apply(Optimizer::builder()))?;
        self.rules.files()?.rewrites(&self.input, &self.output, &[])?;
        let mut reports = Vec::new();
        if self.simplify {
            reports = pass.run_simplified(&optimizer, &mut module)?;
        } else {
            pass.run(&mut module)?;
        }
        io::write(&self.output, &module)?;
        for report in reports {
            for warning in report.warnings() {
                io::warn(report.name(), warning);
            }
            if self.stats {
                io::note(format_args!("{report}\n"));
            }
        }
        Ok(Answer::Positive)
    }
}
