//! Refuses a command line on which an output would replace an input, or another output.

use std::path::{Path, PathBuf};

use super::io;
use crate::{Error, ErrorKind};

const STDOUT: &str = "/dev/stdout";

/// The files of one command that must stay, each with what to call it.
pub(super) struct Files(Vec<(&'static str, PathBuf)>);

impl Files {
    pub fn with_rules(rule_files: Vec<PathBuf>) -> Self {
        Self(rule_files.into_iter().map(|path| ("the rule file", path)).collect())
    }

    pub fn reads(&mut self, path: &Path) {
        let path = if io::is_stream(path) { Path::new("/dev/stdin") } else { path };
        self.0.push(("the input", path.into()));
    }

    /// An error if the file is one of those named so far.
    pub fn writes(&mut self, path: &Path) -> Result<(), Error> {
        self.writes_in_turn(&[path.into()])
    }

    /// The same for the outputs of a compiler's steps, which may replace one another.
    pub fn writes_in_turn(&mut self, paths: &[PathBuf]) -> Result<(), Error> {
        let mut outputs = Vec::new();
        for path in paths {
            let path = if io::is_stream(path) { Path::new(STDOUT) } else { path };
            if let Some((role, other)) = self.0.iter().find(|(_, other)| replaces(path, other)) {
                let message =
                    format!("writing {} would replace {role} {}", path.display(), other.display());
                return Err(Error::new(ErrorKind::Options, message).with_hint("name another file"));
            }
            outputs.push(("the other output", path.into()));
        }
        self.0.append(&mut outputs);
        Ok(())
    }

    /// For a command that turns MIR into MIR. Its `output` may replace its `input`, and no picture may.
    pub fn rewrites(
        mut self,
        input: &Path,
        output: &Path,
        pictures: &[&Option<PathBuf>],
    ) -> Result<(), Error> {
        self.writes(output)?;
        self.reads(input);
        pictures.iter().copied().flatten().try_for_each(|picture| self.writes(picture))
    }
}

fn replaces(output: &Path, other: &Path) -> bool {
    // What is printed comes after what was printed before.
    if output == Path::new(STDOUT) && other == output {
        return false;
    }
    if !output.exists() {
        return io::destination(output) == io::destination(other);
    }
    // A device or a pipe holds nothing that could be lost, and to open a pipe may block.
    output.is_file() && other.is_file() && same_file::is_same_file(output, other).unwrap_or(false)
}
