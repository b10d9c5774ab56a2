//! The words of the wrapped command, and the response files among them.
//!
//! The command is started twice, first to list its steps, and both runs must see the same words.

use std::ffi::OsString;
use std::fs;
use std::path::Path;

use crate::cli::toolchain::joined;
use crate::cli::{io, scratch};
use crate::{Error, ErrorKind};

/// Where a command's words stop being options. After `--`, a compiler takes every word for a file.
pub(super) fn end_of_options(words: &[OsString]) -> usize {
    let ends = words.iter().position(|word| meaning(word).iter().any(|each| each == "--"));
    ends.unwrap_or(words.len()).max(1)
}

/// The same words, with a copy in the place of each response file that can only be read once.
pub(super) fn repeatable(words: &[OsString]) -> Result<Vec<OsString>, Error> {
    let mut result = Vec::new();
    for word in words {
        let word = match word.to_str().and_then(stream) {
            Some(path) => joined("@", scratch::file(&io::read_bytes(path)?)?),
            None => word.clone(),
        };
        if let Some(inner) = meaning(&word).iter().find_map(|each| stream(each)) {
            let message =
                format!("a response file names {}, which can only be read once", inner.display());
            return Err(Error::new(ErrorKind::Options, message)
                .with_hint("name it on the command line itself"));
        }
        result.push(word);
    }
    Ok(result)
}

/// The words with those of each response file in its place. One that is a stream is left unread.
pub(super) fn expand(mut waiting: Vec<String>) -> Vec<String> {
    let mut words = Vec::new();
    // A file may name itself.
    let mut read = Vec::new();
    waiting.reverse();
    while let Some(word) = waiting.pop() {
        match contents(&word) {
            Some(inner) if !read.contains(&word) => {
                waiting.extend(inner.into_iter().rev());
                read.push(word);
            }
            _ => words.push(word),
        }
    }
    words
}

fn meaning(word: &OsString) -> Vec<String> {
    expand(vec![word.to_string_lossy().into()])
}

fn contents(word: &str) -> Option<Vec<String>> {
    if stream(word).is_some() {
        return None;
    }
    let bytes = fs::read(word.strip_prefix('@')?).ok()?;
    shlex::split(&String::from_utf8_lossy(&bytes).replace("\r\n", "\n"))
}

/// The path in `@PATH`, if that is a pipe or a file that the shell has opened for us.
fn stream(word: &str) -> Option<&Path> {
    let path = Path::new(word.strip_prefix('@')?);
    let is_pipe = path.exists() && !path.is_file() && !path.is_dir();
    if is_pipe || io::is_open_file(path) { Some(path) } else { None }
}
