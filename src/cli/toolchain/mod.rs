//! Finds LLVM's programs and our plugin, and runs them.

mod best;
mod job;
mod llvm;
mod plugin;
mod trials;

use std::ffi::{OsStr, OsString};
use std::path::Path;
use std::process::{Child, Command, Output, Stdio};

use crate::support::program;
use crate::targets::LLVM_VERSIONS;
use crate::{Error, ErrorKind};

pub(super) use self::best::Built;
pub(super) use self::job::{FileType, Job};
pub(super) use self::llvm::Llvm;
pub(super) use self::plugin::{Host, Plugin};

/// An option and its value, as one argument.
pub(super) fn joined(option: &str, value: impl AsRef<OsStr>) -> OsString {
    [option.as_ref(), value.as_ref()].into_iter().collect()
}

/// The word after `version` in what a program says of itself.
pub(super) fn version(text: &str) -> Option<&str> {
    text.split_once(" version ")?.1.split_whitespace().next()
}

/// The first number of a version, if we have tables for it.
pub(super) fn supported_major(version: &str) -> Option<u32> {
    version.split('.').next()?.parse().ok().filter(|major| LLVM_VERSIONS.contains(major))
}

fn cannot_run(program: &OsStr, error: &std::io::Error) -> Error {
    Error::new(ErrorKind::Tool, format!("cannot run {}: {error}", program.display()))
}

pub(super) fn command(name: impl AsRef<OsStr>) -> Result<Command, Error> {
    program::command(&name).map_err(|error| cannot_run(name.as_ref(), &error))
}

/// Runs a program to its end, with the streams that the command has.
pub(super) fn finish(command: &mut Command) -> Result<Output, Error> {
    let done = program::spawn(command).and_then(Child::wait_with_output);
    // A program that an interruption ended has not failed.
    program::unless_interrupted(|| done).map_err(|error| cannot_run(command.get_program(), &error))
}

/// Runs a program to its end, and keeps what it prints and says.
pub(super) fn capture(command: &mut Command) -> Result<Output, Error> {
    finish(command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped()))
}

/// The same, and its failure is an error.
pub(super) fn run(command: &mut Command) -> Result<Output, Error> {
    let done = capture(command)?;
    if done.status.success() { Ok(done) } else { Err(failure(ErrorKind::Tool, command, &done)) }
}

fn failure(kind: ErrorKind, command: &Command, done: &Output) -> Error {
    let name = Path::new(command.get_program()).file_name().unwrap_or_default().display();
    let said = String::from_utf8_lossy(&done.stderr);
    Error::new(kind, format!("{name} failed ({})\n{}", done.status, said.trim_end()))
}
