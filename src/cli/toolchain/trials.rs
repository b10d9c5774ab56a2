//! Runs llc for each candidate that `--best` asks for, and drops those that fail.

use std::sync::LazyLock;

use super::best::{Plan, choose};
use super::{Built, FileType, Job, Plugin};
use crate::cli::io;
use crate::{Error, ErrorKind};

impl Job {
    /// A plan by which no function is worse than in `stock`, and what it gives.
    pub fn best(&self, plugin: &Plugin, stock: &Built) -> Result<(Plan, Built), Error> {
        let stock_assembles = LazyLock::new(|| self.assemble(&stock.assembly).is_ok());
        choose(stock, |plan| {
            match self.attempt(&plugin.with(plan.options()), || *stock_assembles) {
                Ok(built) => Ok(Some(built)),
                Err(error) if error.kind() == ErrorKind::Tool => {
                    let why = error.diagnostics()[0].message();
                    io::note(format_args!("warning: --best drops {plan}: {why}\n"));
                    Ok(None)
                }
                Err(error) => Err(error),
            }
        })
    }

    fn attempt(&self, plugin: &Plugin, stock_assembles: impl Fn() -> bool) -> Result<Built, Error> {
        let built = self.build(Some(plugin))?;
        if let Err(error) = self.assemble(&built.assembly) {
            if stock_assembles() {
                return Err(error);
            }
            // LLVM cannot read back all that it prints. Of such a module we can only ask that llc encodes it.
            self.compile(FileType::Object, Some(plugin))?;
        }
        Ok(built)
    }
}
