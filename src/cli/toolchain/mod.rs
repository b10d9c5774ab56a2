//! Finds LLVM's programs and our plugin, and runs them.

mod best;
mod job;

use std::env;
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};

use crate::{Error, ErrorKind};

pub(super) use self::best::{Built, Plan};
pub(super) use self::job::{FileType, Job};

/// The one version of LLVM that the plugin loads into.
pub(super) const LLVM_MAJOR: &str = "22";
const PLUGIN: &str = "libeqmir_llvm.so";

/// An option and its value, as one argument.
pub(super) fn joined(option: &str, value: impl AsRef<OsStr>) -> OsString {
    [option.as_ref(), value.as_ref()].into_iter().collect()
}

/// `$EQMIR_PLUGIN`, or the one that was built or installed with this program.
pub(super) fn plugin() -> Result<PathBuf, Error> {
    let program = env::current_exe().map_err(|error| Error::io(Path::new("eqmir"), &error))?;
    let places = match env::var_os("EQMIR_PLUGIN") {
        Some(path) => vec![path.into()],
        None => vec![program.with_file_name(PLUGIN), program.with_file_name("../lib").join(PLUGIN)],
    };
    places.iter().find_map(|path: &PathBuf| path.canonicalize().ok()).ok_or_else(|| {
        let places = itertools::join(places.iter().map(|path| path.display()), " or ");
        Error::new(ErrorKind::Tool, format!("the plugin is not at {places}"))
            .with_hint("run scripts/install, or set EQMIR_PLUGIN to its path")
    })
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
        let names = env::var_os("EQMIR_LLC").map_or_else(
            || vec![format!("llc-{LLVM_MAJOR}").into(), "llc".into()],
            |name| vec![name],
        );
        let path = env::var_os("PATH").unwrap_or_default();
        let places = |name: &OsString| {
            let folders = env::split_paths(&path).chain([PathBuf::new()]);
            folders.filter_map(|folder| folder.join(name).canonicalize().ok()).next()
        };
        let hint = format!(
            "install llvm-{LLVM_MAJOR} and lld-{LLVM_MAJOR}, or set EQMIR_LLC to an llc {LLVM_MAJOR}"
        );
        let fault = |message: String| Error::new(ErrorKind::Tool, message).with_hint(&hint);
        let llc = names.iter().find_map(places);
        let llc = llc.ok_or_else(|| fault(format!("cannot find {}", names[0].display())))?;
        let said = run(Command::new(&llc).arg("--version"))?.stdout;
        match version(&String::from_utf8_lossy(&said)) {
            Some(found) if is_supported(found) => Ok(Self { llc }),
            found => {
                let found = found.map_or("no llc".into(), |found| format!("LLVM {found}"));
                Err(fault(format!(
                    "{} is {found}, and eqmir needs LLVM {LLVM_MAJOR}",
                    llc.display()
                )))
            }
        }
    }

    pub fn llc(&self) -> Command {
        Command::new(&self.llc)
    }

    /// One of the programs that are installed beside llc.
    pub fn tool(&self, name: &str) -> Command {
        Command::new(self.llc.with_file_name(name))
    }
}

pub(super) fn cannot_run(program: &OsStr, error: &std::io::Error) -> Error {
    Error::new(ErrorKind::Tool, format!("cannot run {}: {error}", program.display()))
}

/// Runs a program to its end. If it fails, the error has what it said.
fn run(command: &mut Command) -> Result<Output, Error> {
    let done = command.stdin(Stdio::null()).output();
    let done = done.map_err(|error| cannot_run(command.get_program(), &error))?;
    if done.status.success() {
        return Ok(done);
    }
    let name = Path::new(command.get_program()).file_name().unwrap_or_default().display();
    let said = String::from_utf8_lossy(&done.stderr);
    Err(Error::new(
        ErrorKind::Tool,
        format!("{name} failed ({})\n{}", done.status, said.trim_end()),
    ))
}
