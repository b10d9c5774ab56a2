//! Finds and starts other programs, and starts no more once this one is being interrupted.

use std::env;
use std::ffi::{OsStr, OsString};
use std::io;
use std::path::PathBuf;
use std::process::{Child, Command};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, LazyLock, RwLock};

/// The command's signal handler sets this. The library never does.
pub(crate) static IS_INTERRUPTED: LazyLock<Arc<AtomicBool>> = LazyLock::new(Arc::default);
/// Each step under way holds this for reading.
static STEPS: RwLock<()> = RwLock::new(());

/// `$PATH` without its empty and relative entries, which lead to whatever the current folder holds.
fn search_path() -> Option<OsString> {
    let path = env::var_os("PATH")?;
    let folders = env::split_paths(&path).filter(|folder| folder.is_absolute());
    env::join_paths(folders).ok().filter(|path| !path.is_empty())
}

/// A name with a slash is a path. Any other is looked for on the search path.
pub(crate) fn find(name: impl AsRef<OsStr>) -> io::Result<PathBuf> {
    which::which_in(name, search_path(), ".")
        .map_err(|_| io::Error::new(io::ErrorKind::NotFound, "there is no such program"))
}

/// A command for the program that [`find`] gives, which gets the same search path for its own helpers.
pub(crate) fn command(name: impl AsRef<OsStr>) -> io::Result<Command> {
    let mut command = Command::new(find(name)?);
    match search_path() {
        Some(path) => command.env("PATH", path),
        None => command.env_remove("PATH"),
    };
    Ok(command)
}

pub(crate) fn spawn(command: &mut Command) -> io::Result<Child> {
    unless_interrupted(|| command.spawn())
}

/// Runs a short step that an interruption must not cut in two. After one, the thread waits here for the
/// process to end. Steps must not nest.
pub(crate) fn unless_interrupted<T>(step: impl FnOnce() -> T) -> T {
    let under_way = STEPS.read();
    if IS_INTERRUPTED.load(Ordering::SeqCst) {
        drop(under_way);
        loop {
            std::thread::park();
        }
    }
    step()
}

/// Lets the steps under way finish, and no other begin.
pub(crate) fn stop_steps() {
    IS_INTERRUPTED.store(true, Ordering::SeqCst);
    drop(STEPS.write());
}
