//! The command's temporary files. All lie in one folder, so that an interruption can remove them.

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use tempfile::{NamedTempFile, TempDir};

use crate::Error;
use crate::support::program::unless_interrupted;

/// Made when it is first needed.
static ROOT: Mutex<Option<TempDir>> = Mutex::new(None);

/// Removes all temporary files when it is dropped.
pub(super) struct Cleaner;

impl Drop for Cleaner {
    fn drop(&mut self) {
        ROOT.lock().unwrap_or_else(PoisonError::into_inner).take();
    }
}

/// Lets the temporary files so far outlast the command.
pub(super) fn keep() {
    if let Some(root) = &mut *ROOT.lock().unwrap_or_else(PoisonError::into_inner) {
        root.disable_cleanup(true);
    }
}

/// A new file that holds `bytes`.
pub(super) fn file(bytes: &[u8]) -> Result<PathBuf, Error> {
    make(|root| {
        let (mut file, path) = NamedTempFile::with_prefix_in("input-", root)?.keep()?;
        file.write_all(bytes)?;
        Ok(path)
    })
}

/// A new, empty folder.
pub(super) fn folder() -> Result<PathBuf, Error> {
    make(|root| Ok(TempDir::new_in(root)?.keep()))
}

fn make(maker: impl FnOnce(&Path) -> io::Result<PathBuf>) -> Result<PathBuf, Error> {
    let made = unless_interrupted(|| {
        let mut root = ROOT.lock().unwrap_or_else(PoisonError::into_inner);
        match &*root {
            Some(root) => maker(root.path()),
            None => maker(root.insert(TempDir::with_prefix("eqmir-")?).path()),
        }
    });
    made.map_err(|error| Error::io(&std::env::temp_dir(), &error))
}
