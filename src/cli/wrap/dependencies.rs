//! Adds the plugin and the rules to a linker's dependency file. Unlike clang, a linker has no flag for that.

use std::path::{Path, PathBuf};

use crate::Error;
use crate::cli::io;

/// Each path becomes a prerequisite of the file's first rule. It also gets an empty rule, so that make
/// goes on when the path has been removed.
pub(super) fn add(file: &Path, paths: &[PathBuf]) -> Result<(), Error> {
    if !file.is_file() {
        return Ok(());
    }
    let mut text = io::read_bytes(file)?;
    let line_end = text.windows(2).position(|pair| pair[0] != b'\\' && pair[1] == b'\n');
    let mut rest = text.split_off(line_end.map_or(text.len(), |before| before + 1));
    for path in paths {
        let name = escaped(path);
        text.extend([b" \\\n ", &name[..]].concat());
        rest.extend([b"\n", &name[..], b":\n"].concat());
    }
    io::write_bytes(file, &[text, rest].concat())
}

fn escaped(path: &Path) -> Vec<u8> {
    let mut name = Vec::new();
    for &byte in path.as_os_str().as_encoded_bytes() {
        match byte {
            b' ' | b'#' => name.push(b'\\'),
            b'$' => name.push(b'$'),
            _ => {}
        }
        name.push(byte);
    }
    name
}
