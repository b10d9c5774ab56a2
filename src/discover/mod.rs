//! Finds, proves and writes new rules, from what the optimizer leaves in your own code.
//!
//! ```no_run
//! use eqmir::{Optimizer, discover::Discoverer, mir::Module};
//!
//! let optimizer = Optimizer::builder().build()?;
//! let module = Module::open("kernel.mir")?;
//! let found = Discoverer::new(&optimizer).input("kernel.mir", &module).run()?;
//! let better = Optimizer::builder().rules_text("found.rules", found.to_string()).build()?;
//! # Ok::<(), eqmir::Error>(())
//! ```

mod cache;
mod classes;
mod constants;
mod found;
mod generalize;
mod harvest;
mod modes;
mod operation;
mod ranking;
mod review;
mod rounds;
mod samples;
mod search;
mod slice;
mod text;
mod trim;
mod vocabulary;

use std::fmt;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash};
use std::path::PathBuf;
use std::time::Duration;

use itertools::Itertools;

pub use self::found::{Discovery, FoundRule};
use crate::Optimizer;
use crate::mir::{MachineFunction, Module};
use crate::support::error::{Error, ErrorKind};

pub(crate) const DEFAULT_BUDGET: u64 = 1000;
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(10);

/// Searches for rules that would improve on an [`Optimizer`]'s results.
///
/// The same inputs and budget give the same rules on any number of threads, unless a proof times out.
#[must_use]
pub struct Discoverer<'a> {
    optimizer: &'a Optimizer,
    inputs: Vec<Input<'a>>,
    budget: u64,
    solver: Option<String>,
    timeout: Duration,
    cache: Option<PathBuf>,
    progress: Box<dyn Fn(u64, u64) + Sync + 'a>,
}

struct Input<'a> {
    file: String,
    function: &'a MachineFunction,
}

impl<'a> Discoverer<'a> {
    /// Starts with no input.
    pub fn new(optimizer: &'a Optimizer) -> Self {
        Self {
            optimizer,
            inputs: Vec::new(),
            budget: DEFAULT_BUDGET,
            solver: None,
            timeout: DEFAULT_TIMEOUT,
            cache: None,
            progress: Box::new(|_, _| {}),
        }
    }

    /// Adds a module that has not been optimized. `name` appears in the comments of the rules.
    pub fn input(mut self, name: &str, module: &'a Module) -> Self {
        self.inputs.extend(
            module.functions().iter().map(|function| Input { file: name.into(), function }),
        );
        self
    }

    /// How many millions of instructions the search may evaluate: 1,000 by default.
    pub fn budget(self, millions: u64) -> Self {
        Self { budget: millions, ..self }
    }

    /// The command line of a solver that reads SMT-LIB on its standard input: `z3 -in` by default.
    pub fn solver(self, command: impl Into<String>) -> Self {
        Self { solver: Some(command.into()), ..self }
    }

    /// How long the solver may take for one query: 10 seconds by default.
    pub fn timeout(self, timeout: Duration) -> Self {
        Self { timeout, ..self }
    }

    /// Keeps the outcome of each search in this folder, so that a later run need not repeat it.
    pub fn cache(self, folder: impl Into<PathBuf>) -> Self {
        Self { cache: Some(folder.into()), ..self }
    }

    /// Calls `report` with the part of the budget that has been spent, and the whole.
    pub fn progress(self, report: impl Fn(u64, u64) + Sync + 'a) -> Self {
        Self { progress: Box::new(report), ..self }
    }

    /// The error is a missing or unsupported target, inputs for several, a missing solver, or a cache that cannot be written.
    pub fn run(&self) -> Result<Discovery, Error> {
        let books: Vec<_> = self
            .inputs
            .iter()
            .map(|input| self.optimizer.rulebook(input.function))
            .try_collect()?;
        match books.iter().map(|book| book.subtarget.architecture.name).all_equal_value() {
            Ok(target) => self.rounds(target),
            Err(None) => Err(Error::new(ErrorKind::Options, "there is no function to search")),
            Err(Some((first, second))) => {
                let message = format!(
                    "a rule file has one target, and the inputs are for {first} and {second}"
                );
                Err(Error::new(ErrorKind::Target, message).with_hint("search them apart"))
            }
        }
    }
}

impl Input<'_> {
    fn size(&self) -> usize {
        self.function.registers.len()
    }
}

impl fmt::Display for Input<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} in {}", self.function.name(), self.file)
    }
}

/// The same in every run.
fn fingerprint(value: impl Hash) -> u64 {
    BuildHasherDefault::<DefaultHasher>::default().hash_one(value)
}
