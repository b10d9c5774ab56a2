//! The `eqmir` command. Not part of the library's interface.

mod check;
mod compile;
mod describe;
mod discover;
mod examples;
#[cfg(unix)]
mod interrupt;
mod io;
mod lsp;
mod mine;
mod opt;
mod options;
mod overwrite;
mod pipeline;
mod prelegalize;
mod rule_examples;
mod rules;
mod scratch;
mod target;
mod toolchain;
mod wrap;

use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};

use crate::Error;
use crate::support::program::unless_interrupted;

/// An e-graph optimizer for LLVM Machine IR.
#[derive(Parser)]
#[command(name = "eqmir", version, after_help = examples::EQMIR)]
struct Arguments {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    Compile(compile::Compile),
    Wrap(wrap::Wrap),
    Opt(opt::Opt),
    #[command(flatten)]
    Check(check::Commands),
    Pipeline(pipeline::Pipeline),
    Prelegalize(prelegalize::Prelegalize),
    Mine(mine::Mine),
    Discover(discover::Discover),
    Describe(describe::Describe),
    Target(target::Target),
    /// Print completions for a shell.
    #[command(after_help = examples::COMPLETIONS)]
    Completions {
        shell: clap_complete::Shell,
    },
    /// Work with rule files.
    #[command(subcommand, after_help = examples::RULES)]
    Rules(rules::Rules),
    /// Print a word that changes with the code generator and the rule files, for the key of Triton's cache.
    #[command(hide = true)]
    Fingerprint(options::RuleFlags),
}

/// Whether a command that ran to its end found all well.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Answer {
    Positive,
    Negative,
}

impl From<bool> for Answer {
    fn from(is_well: bool) -> Self {
        if is_well { Self::Positive } else { Self::Negative }
    }
}

/// Runs the command line of this process.
pub fn main() -> ExitCode {
    let _cleaner = scratch::Cleaner;
    let result = run(Arguments::parse().command);
    // What an interruption made fail is no error to report.
    unless_interrupted(|| ());
    result.unwrap_or_else(|error| {
        io::note(format_args!("{error}\n"));
        ExitCode::from(2)
    })
}

fn run(command: Command) -> Result<ExitCode, Error> {
    #[cfg(unix)]
    interrupt::watch().map_err(|error| Error::io("the signal handler".as_ref(), &error))?;
    let answer = match command {
        Command::Compile(command) => command.run()?,
        Command::Wrap(command) => return command.run(),
        Command::Opt(command) => command.run()?,
        Command::Check(command) => command.run()?,
        Command::Pipeline(command) => command.run()?,
        Command::Prelegalize(command) => command.run()?,
        Command::Describe(command) => command.run()?,
        Command::Target(command) => command.run()?,
        Command::Mine(command) => command.run()?,
        Command::Discover(command) => command.run()?,
        Command::Rules(command) => command.run()?,
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Arguments::command(), "eqmir", &mut script);
            io::print(String::from_utf8_lossy(&script))?;
            Answer::Positive
        }
        Command::Fingerprint(rules) => {
            let host = toolchain::Host::newest();
            io::print(toolchain::Plugin::find(&host, &rules.paths()?.files)?.fingerprint)?;
            Answer::Positive
        }
    };
    Ok(if answer == Answer::Positive { ExitCode::SUCCESS } else { ExitCode::from(1) })
}
