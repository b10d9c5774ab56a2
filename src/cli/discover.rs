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
use crate::discover::{DEFAULT_BUDGET, Discoverer, Discovery};
use crate::mir::Module;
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
        // The result holds only new rules, so it must not replace a loaded rule file either.
        let mut files = self.rules.files()?;
        for input in &self.inputs {
            files.reads(input);
        }
        files.writes(&self.output)?;
        let modules: Vec<Result<Module, Error>> =
            self.inputs.par_iter().map(|path| self.read(path)).collect();
        let modules: Vec<Module> = modules.into_iter().collect::<Result<_, _>>()?;
        let found = self.search(&optimizer, &modules)?;
        for warning in found.warnings() {
            io::note(format_args!("warning: {warning}\n"));
        }
        if found.rules().is_empty() && !found.warnings().is_empty() {
            let message =
                "no rule was proved, for want of the solver's answers; nothing is written";
            return Err(Error::new(ErrorKind::Tool, message)
                .with_hint("check --solver, or give a longer --timeout"));
        }
        io::write(&self.output, &found)?;
        let more = if found.is_complete() { "" } else { "; a larger --budget would search more" };
        io::note(format_args!(
            "rules found: {}, in {} searches{more}\n",
            found.rules().len(),
            found.searches()
        ));
        Ok(Answer::Positive)
    }

    fn search(&self, optimizer: &Optimizer, modules: &[Module]) -> Result<Discovery, Error> {
        let bar = ProgressBar::new(self.budget);
        let mut search = Discoverer::new(optimizer)
            .budget(self.budget)
            .progress(|spent, _| bar.set_position(spent));
        for (path, module) in self.inputs.iter().zip(modules) {
            search = search.input(&io::name(path), module);
        }
        if let Some(solver) = &self.solver {
            search = search.solver(solver);
        }
        if let Some(seconds) = self.timeout {
            search = search.timeout(Duration::from_secs(seconds.into()));
        }
        if !self.no_cache
            && let Some(folder) = self.cache.clone().or_else(default_cache)
        {
            search = search.cache(folder);
        }
        bar.tick();
        let found = search.run();
        bar.finish_and_clear();
        found
    }

    fn read(&self, path: &Path) -> Result<Module, Error> {
        if !path.extension().is_some_and(|end| end == "ll" || end == "bc") {
            return io::read_selected(path);
        }
        let TargetFlags { mtriple, mcpu, mattr, .. } = &self.target;
        let job = Job::new(
            path,
            mtriple.as_deref(),
            mcpu.as_deref(),
            mattr,
            self.target.llvm.or(Some(22)),
        )?;
        job.check_cpu(path)?;
        Module::parse(&io::name(path), &job.machine_ir()?)
    }
}

fn default_cache() -> Option<PathBuf> {
    let caches = match env::var_os("XDG_CACHE_HOME").map(PathBuf::from) {
        Some(folder) if folder.is_absolute() => folder,
        _ => env::home_dir()?.join(".cache"),
    };
    Some(caches.join("eqmir/discover"))
}
