//! The `eqmir` command. Not part of the library's interface.

mod check;
mod compile;
mod describe;
mod discover;
mod examples;
mod io;
mod mine;
mod opt;
mod options;
mod pipeline;
mod prelegalize;
mod rules;
mod toolchain;
mod wrap;

use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};

use crate::Error;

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
    /// Print completions for a shell.
    #[command(after_help = examples::COMPLETIONS)]
    Completions {
        shell: clap_complete::Shell,
    },
    /// Work with rule files.
    #[command(subcommand, after_help = examples::RULES)]
    Rules(rules::Rules),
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
    let verdict: Result<Answer, Error> = match Arguments::parse().command {
        Command::Compile(command) => command.run(),
        Command::Wrap(command) => match command.run() {
            Ok(status) => return status,
            Err(error) => Err(error),
        },
        Command::Opt(command) => command.run(),
        Command::Check(command) => command.run(),
        Command::Pipeline(command) => command.run(),
        Command::Prelegalize(command) => command.run(),
        Command::Describe(command) => command.run(),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Arguments::command(), "eqmir", &mut script);
            io::print(String::from_utf8_lossy(&script)).map(|()| Answer::Positive)
        }
        Command::Mine(command) => command.run(),
        Command::Discover(command) => command.run(),
        Command::Rules(command) => command.run(),
    };
    match verdict {
        Ok(Answer::Positive) => ExitCode::SUCCESS,
        Ok(Answer::Negative) => ExitCode::from(1),
        Err(error) => {
            io::note(format_args!("{error}\n"));
            ExitCode::from(2)
        }
    }
}
