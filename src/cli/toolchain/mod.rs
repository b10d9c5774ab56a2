//! Finds LLVM's programs and our plugin, and runs them.

mod best;
mod job;
mod plugin;
mod trials;

use std::env;
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Output, Stdio};

use crate::support::program;
use crate::{Error, ErrorKind};

pub(super) use self::best::Built;
pub(super) use self::job::{FileType, Job};
pub(super) use self::plugin::Plugin;

/// The one version of LLVM that the plugin loads into.
pub(super) const LLVM_MAJOR: &str = "22";

/// An option and its value, as one argument.
pub(super) fn joined(option: &str, value: impl AsRef<OsStr>) -> OsString {
    [option.as_ref(), value.as_ref()].into_iter().collect()
}

/// The word after `version` in what a program says of itself.
pub(super) fn version(text: &str) -> Option<&str> {
    text.split_once(" version ")?.1.split_whitespace().next()
}

pub(super) fn is_supported(version: &str) -> bool {
    version.split('.').next() == Some(LLVM_MAJOR)
}

/// An installation of LLVM.
pub(super) struct Llvm {
    llc: PathBuf,
}

impl Llvm {
    /// By `$EQMIR_LLC`, or else by the llc on the path.
    pub fn find() -> Result<Self, Error> {
        let names = match env::var_os("EQMIR_LLC") {
            Some(name) => vec![name],
            None => vec![format!("llc-{LLVM_MAJOR}").into(), "llc".into()],
        };
        let Some(llc) = names.iter().find_map(|name| program::find(name).ok()?.canonicalize().ok())
        else {
            return Err(no_llvm(format!("cannot find {}", names[0].display())));
        };
        let said = run(command(&llc)?.arg("--version"))?.stdout;
        let found = match version(&String::from_utf8_lossy(&said)) {
            Some(found) if is_supported(found) => return Ok(Self { llc }),
            Some(found) => format!("LLVM {found}"),
            None => "no llc".into(),
        };
        Err(no_llvm(format!("{} is {found}, and eqmir needs LLVM {LLVM_MAJOR}", llc.display())))
    }

    pub fn llc(&self) -> Result<Command, Error> {
        command(&self.llc)
    }

    /// One of the programs that are installed beside llc.
    pub fn tool(&self, name: &str) -> Result<Command, Error> {
        command(self.llc.with_file_name(name))
    }
}

fn no_llvm(message: String) -> Error {
    Error::new(ErrorKind::Tool, message).with_hint(format!(
        "install llvm-{LLVM_MAJOR} and lld-{LLVM_MAJOR}, or set EQMIR_LLC to an llc {LLVM_MAJOR}"
    ))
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
fn run(command: &mut Command) -> Result<Output, Error> {
    let done = capture(command)?;
    if done.status.success() { Ok(done) } else { Err(failure(ErrorKind::Tool, command, &done)) }
}

fn failure(kind: ErrorKind, command: &Command, done: &Output) -> Error {
    let name = Path::new(command.get_program()).file_name().unwrap_or_default().display();
    let said = String::from_utf8_lossy(&done.stderr);
    Error::new(kind, format!("{name} failed ({})\n{}", done.status, said.trim_end()))
}
