//! `eqmir target`

use std::path::PathBuf;

use clap::Args;

use super::toolchain::{Llvm, Plugin, run};
use super::{Answer, examples, io, scratch};
use crate::lang::format::format;
use crate::support::error::Source;
use crate::{Error, ErrorKind};

/// Write the `target` form for a back end of the installed LLVM, from its tables.
#[derive(Args)]
#[command(after_help = examples::TARGET)]
pub(super) struct Target {
    /// The triple, or its first part.
    triple: String,
    /// The CPU whose opcodes and latencies to take.
    #[arg(long, value_name = "CPU")]
    mcpu: String,
    /// Further features. An opcode that needs one of them is only made where the function has it.
    #[arg(long, value_name = "FEATURES", default_value = "", allow_hyphen_values = true)]
    mattr: String,
    /// Where to write it.
    #[arg(short, long, value_name = "OUT", default_value = "-")]
    output: PathBuf,
}

impl Target {
    pub fn run(self) -> Result<Answer, Error> {
        let llvm = Llvm::installed(None)?;
        let mut llc = llvm.llc()?;
        llc.arg(Plugin::find(&llvm.host, &[])?.flag()).arg("-eqmir-describe-target");
        llc.arg(format!("-mtriple={}", self.triple));
        llc.args([format!("-mcpu={}", self.mcpu), format!("-mattr={}", self.mattr)]);
        llc.args(["-filetype=null", "-o", "/dev/null"]);
        let said = run(llc.arg(scratch::file(b"define void @probe() { ret void }")?))?;
        // llc only warns of a CPU or a feature that it does not know.
        let warnings = String::from_utf8_lossy(&said.stderr);
        if let Some(warning) = warnings.lines().find(|line| line.contains("is not a recognized")) {
            let message = warning.split(" (ignoring").next().unwrap_or(warning);
            return Err(Error::new(ErrorKind::Target, message));
        }
        io::write(&self.output, format(Source::read(ErrorKind::Tool, "llc", &*said.stdout)?)?)?;
        Ok(Answer::Positive)
    }
}
