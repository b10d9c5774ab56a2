//! The outcome of each search, in a file that only grows. Proofs are never taken from it.

use std::fs::{self, File};
use std::io::{Read, Write};
use std::path::{Path, PathBuf};

use itertools::Itertools;
use rustc_hash::FxHashMap;

use crate::support::error::Error;

/// Ends each line, so that one that was cut short is not taken for whole.
const END: &str = "\t.";

/// One way to state a replacement as a rule.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct Wording {
    pub identity: String,
    /// The pattern, the guards and the result.
    pub rule: String,
}

/// What the search of one slice came to.
#[derive(Clone, Debug, Default)]
pub(super) struct Searched {
    pub work: u64,
    /// The short names of the replacement's instructions.
    pub instructions: Vec<String>,
    /// The most general first, or none if nothing was found.
    pub wordings: Vec<Wording>,
}

#[derive(Default)]
pub(super) struct Cache {
    known: FxHashMap<u64, Searched>,
    file: Option<(File, PathBuf)>,
}

impl Cache {
    pub fn open(folder: &Path) -> Result<Self, Error> {
        let path = folder.join(concat!("searches-", env!("CARGO_PKG_VERSION"), ".tsv"));
        let read = || {
            fs::create_dir_all(folder)?;
            let (mut file, mut bytes) =
                (File::options().read(true).append(true).create(true).open(&path)?, Vec::new());
            file.read_to_end(&mut bytes).map(|_| (file, bytes))
        };
        let (file, bytes) = read().map_err(|error| Error::io(&path, &error))?;
        let known = String::from_utf8_lossy(&bytes).lines().filter_map(entry).collect();
        Ok(Self { known, file: Some((file, path)) })
    }

    pub fn get(&self, key: u64) -> Option<Searched> {
        self.known.get(&key).cloned()
    }

    pub fn put(&self, key: u64, searched: &Searched) -> Result<(), Error> {
        let Some((file, path)) = &self.file else { return Ok(()) };
        let wordings =
            searched.wordings.iter().map(|each| format!("\t{}\t{}", each.identity, each.rule));
        let line = format!(
            "\n{key}\t{}\t{}{}{END}",
            searched.work,
            searched.instructions.join(" "),
            wordings.format("")
        );
        (&*file).write_all(line.as_bytes()).map_err(|error| Error::io(path, &error))
    }
}

fn entry(line: &str) -> Option<(u64, Searched)> {
    let mut fields = line.strip_suffix(END)?.split('\t');
    let (key, work, instructions) = fields.next_tuple()?;
    let wordings = fields
        .tuples()
        .map(|(identity, rule)| Wording { identity: identity.into(), rule: rule.into() });
    let instructions = instructions.split_whitespace().map(String::from).collect();
    Some((
        key.parse().ok()?,
        Searched { work: work.parse().ok()?, instructions, wordings: wordings.collect() },
    ))
}
