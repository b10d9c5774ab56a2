//! `eqmir check`, `eqmir rules prove` and `eqmir rules test`

use std::path::PathBuf;
use std::time::Duration;

use clap::{Args, Subcommand};
use indicatif::ProgressBar;

use super::options::TargetFlags;
use super::{Answer, examples, io};
use crate::check::{Checker, Comparison, ExampleRun, RuleChecker, RuleReport, Summary};
use crate::{Error, ErrorKind, Optimizer, OptimizerBuilder};

#[derive(Subcommand)]
pub(super) enum Commands {
    /// Compare two MIR files by running them, whoever optimized them.
    #[command(after_help = examples::CHECK)]
    Check {
        /// The MIR file before the change, or - for standard input.
        before: PathBuf,
        /// The MIR file after it.
        after: PathBuf,
        /// How many inputs to try on each function. A kernel gets more while they show anything new.
        #[arg(long, value_name = "COUNT", default_value_t = 16)]
        #[arg(value_parser = clap::value_parser!(u32).range(1..))]
        trials: u32,
        /// How many results of each function to spoil, to measure how much the inputs can show.
        #[arg(long, value_name = "COUNT", default_value_t = 16)]
        probes: u32,
        /// Choose other inputs.
        #[arg(long, value_name = "NUMBER", default_value_t = 0)]
        seed: u64,
        /// Add the semantics in a rule file, or a folder of them.
        #[arg(long, value_name = "PATH")]
        rules: Vec<PathBuf>,
        /// List the functions that agree too.
        #[arg(short, long)]
        verbose: bool,
        #[command(flatten)]
        target: TargetFlags,
    },
}

impl Commands {
    pub fn run(self) -> Result<Answer, Error> {
        let Self::Check { before, after, trials, probes, seed, rules, verbose, target } = self;
        let builder = rules.iter().fold(Optimizer::builder(), OptimizerBuilder::rules);
        let optimizer = io::build(target.apply(builder))?;
        let (before, after) = (io::read_selected(&before)?, io::read_selected(&after)?);
        let checker = Checker::new(&optimizer).trials(trials).probes(probes).seed(seed);
        let comparisons = checker.compare_modules(&before, &after)?;
        if comparisons.is_empty() {
            return Err(Error::new(ErrorKind::Mir, "neither file has a function to compare"));
        }
        for comparison in comparisons.iter().filter(|each| verbose && each.agrees()) {
            io::print(format_args!("{comparison}\n"))?;
        }
        io::print(Summary(&comparisons))?;
        Ok(comparisons.iter().all(Comparison::agrees).into())
    }
}

#[derive(Subcommand)]
pub(super) enum RuleCommands {
    /// Prove rules with an SMT solver.
    #[command(after_help = examples::RULES_PROVE)]
    Prove {
        #[command(flatten)]
        choice: RuleChoice,
        /// A solver that reads SMT-LIB on its standard input.
        #[arg(long, value_name = "COMMAND", default_value = "z3 -in")]
        solver: String,
        /// How long one query may take.
        #[arg(long, value_name = "SECONDS", default_value_t = 60)]
        #[arg(value_parser = clap::value_parser!(u32).range(1..))]
        timeout: u32,
    },
    /// Test rules on random values, and run the examples beside them. This needs no solver.
    #[command(after_help = examples::RULES_TEST)]
    Test {
        #[command(flatten)]
        choice: RuleChoice,
        /// How many cases to try for each rule.
        #[arg(long, value_name = "COUNT", default_value_t = 500)]
        cases: u32,
        /// How many whole functions to generate, optimize and compare.
        #[arg(long, value_name = "COUNT", default_value_t = 500)]
        functions: u32,
        /// Choose other cases and functions.
        #[arg(long, value_name = "NUMBER", default_value_t = 0)]
        seed: u64,
        /// Only run the examples.
        #[arg(long)]
        examples: bool,
        /// Only run the examples, and make each expect the code that now comes out.
        #[arg(long, requires = "paths")]
        update: bool,
    },
}

#[derive(Args)]
pub(super) struct RuleChoice {
    /// Rule files, or folders of them. By default, the shipped rules.
    #[arg(value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// Only these rules or sets.
    #[arg(long, value_name = "NAME", value_delimiter = ',')]
    only: Vec<String>,
    /// Only the rules of this target, such as amdgpu.
    #[arg(long, value_name = "TARGET")]
    target: Option<String>,
    /// List the rules that hold too.
    #[arg(short, long)]
    verbose: bool,
    /// The major version of the LLVM whose tables the rules are held against.
    #[arg(long, value_name = "MAJOR", default_value_t = 22)]
    llvm: u32,
}

impl RuleCommands {
    pub fn run(self) -> Result<Answer, Error> {
        match self {
            Self::Prove { choice, solver, timeout } => choice.run(|checker| {
                checker.solver(solver).timeout(Duration::from_secs(timeout.into())).prove()
            }),
            Self::Test { choice, examples, update, .. } if examples || update => {
                super::rule_examples::report(choice.examples()?, update)
            }
            Self::Test { choice, cases, functions, seed, .. } => {
                let tested = choice
                    .run(|checker| checker.cases(cases).functions(functions).seed(seed).test())?;
                let runs = choice.examples()?;
                let has_passed = runs.is_empty()
                    || super::rule_examples::report(runs, false)? == Answer::Positive;
                Ok((has_passed && tested == Answer::Positive).into())
            }
        }
    }
}

impl RuleChoice {
    /// An example shows what a real run does, so the shipped rules are on too.
    fn examples(&self) -> Result<Vec<ExampleRun>, Error> {
        let builder = self.paths.iter().fold(Optimizer::builder(), OptimizerBuilder::rules);
        let optimizer = builder.llvm(self.llvm).build()?;
        let checker = self.only.iter().fold(RuleChecker::new(&optimizer), RuleChecker::only);
        self.target.iter().fold(checker, RuleChecker::target).examples()
    }

    fn run(
        &self,
        action: impl FnOnce(RuleChecker) -> Result<RuleReport, Error>,
    ) -> Result<Answer, Error> {
        let builder = self.paths.iter().fold(Optimizer::builder(), OptimizerBuilder::rules);
        let mut builder = builder.default_rules(self.paths.is_empty()).llvm(self.llvm);
        builder.checks_shipped = self.paths.is_empty() && self.only.is_empty();
        let optimizer = io::build(builder)?;
        let bar = ProgressBar::no_length();
        let checker = RuleChecker::new(&optimizer).progress(|_, total| {
            bar.set_length(total as u64);
            bar.inc(1);
        });
        let checker = self.only.iter().fold(checker, RuleChecker::only);
        let report = action(self.target.iter().fold(checker, RuleChecker::target));
        bar.finish_and_clear();
        let report = report?;
        for rule in report.rules().iter().filter(|rule| self.verbose && rule.holds()) {
            io::print(format_args!("{rule}\n"))?;
        }
        io::print(&report)?;
        Ok(report.all_hold().into())
    }
}
