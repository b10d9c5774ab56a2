//! `eqmir discover`

use std::env;
use std::path::{Path, PathBuf};
use std::time::Duration;

use clap::Args;
use indicatif::ProgressBar;
use rayon::prelude::*;

use super::options::{RuleFlags, TargetFlags};
use super::toolchain::Job;
use super::{Answer, examples, io};
use crate::discover::{DEFAULT_BUDGET, Discoverer};
use crate::mir::Module;
use crate::targets::toolchain::is_device;
use crate::{Error, ErrorKind, Optimizer};

/// Find, prove and write rules for what is left after optimizing.
#[derive(Args)]
#[command(after_help = examples::DISCOVER)]
pub(super) struct Discover {
    /// MIR files, or LLVM IR in files named .ll or .bc.
    #[arg(value_name = "IN", required = true)]
    inputs: Vec<PathBuf>,
    /// Where to write the rule file.
    #[arg(short, long, value_name = "FILE", default_value = "-")]
    output: PathBuf,
    /// How many millions of instructions the search may evaluate.
    #[arg(long, value_name = "MILLIONS", default_value_t = DEFAULT_BUDGET)]
    budget: u64,
    /// A solver that reads SMT-LIB on its standard input. By default, `z3 -in`.
    #[arg(long, value_name = "COMMAND")]
    solver: Option<String>,
    /// How long the solver may take for one query. By default, 10.
    #[arg(long, value_name = "SECONDS", value_parser = clap::value_parser!(u32).range(1..))]
    timeout: Option<u32>,
    /// Where searches are kept for later runs. By default, eqmir/discover in your cache folder.
    #[arg(long, value_name = "FOLDER")]
    cache: Option<PathBuf>,
    /// Neither read nor keep searches.
    #[arg(long, conflicts_with = "cache")]
    no_cache: bool,
    #[command(flatten)]
    target: TargetFlags,
    #[command(flatten)]
    rules: RuleFlags,
}

impl Discover {
    pub fn run(self) -> Result<Answer, Error> {
        let optimizer = io::build(self.rules.apply(self.target.apply(Optimizer::builder())))?;
        let modules: Vec<Result<Module, Error>> =
            self.inputs.par_iter().map(|path| self.read(path)).collect();
        let modules: Vec<Module> = modules.into_iter().collect::<Result<_, _>>()?;
        let bar = ProgressBar::new(self.budget);
        let search = Discoverer::new(&optimizer)
            .budget(self.budget)
            .progress(|spent, _| bar.set_position(spent));
        let search = self
            .inputs
            .iter()
            .zip(&modules)
            .fold(search, |search, (path, module)| search.input(&io::name(path), module));
        let search = self.solver.iter().fold(search, Discoverer::solver);
        let search = self
            .timeout
            .iter()
            .fold(search, |search, &seconds| search.timeout(Duration::from_secs(seconds.into())));
        let home = env::var_os("XDG_CACHE_HOME")
            .map(PathBuf::from)
            .or_else(|| Some(env::home_dir()?.join(".cache")));
        let cache = self.cache.clone().or(home.map(|folder| folder.join("eqmir/discover")));
        bar.tick();
        let found =
            cache.filter(|_| !self.no_cache).into_iter().fold(search, Discoverer::cache).run();
        bar.finish_and_clear();
        let found = found?;
        found.warnings().iter().for_each(|warning| io::note(format_args!("warning: {warning}\n")));
        io::write(&self.output, &found)?;
        let more = if found.is_complete() { "" } else { "; a larger --budget would search more" };
        io::note(format_args!(
            "rules found: {}, in {} searches{more}\n",
            found.rules().len(),
            found.searches()
        ));
        Ok(Answer::Positive)
    }

    fn read(&self, path: &Path) -> Result<Module, Error> {
        if !path.extension().is_some_and(|end| end == "ll" || end == "bc") {
            return io::read_selected(path);
        }
        let mut job = Job::new(path, self.target.mtriple.as_deref(), self.target.mcpu.as_deref())?;
        if is_device(&job.triple) && job.cpu.is_none() {
            let message = format!("{} names no one CPU", io::name(path));
            return Err(Error::new(ErrorKind::Target, message).with_hint("give --mcpu"));
        }
        job.flags
            .extend(self.target.mattr.iter().map(|features| format!("-mattr={features}").into()));
        Module::parse(&io::name(path), &job.machine_ir()?)
    }
}
