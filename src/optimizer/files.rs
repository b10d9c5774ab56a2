//! Finds and reads the user's rule files, and the targets that they describe.

use std::path::{Path, PathBuf};

use walkdir::WalkDir;

use crate::lang::rules::RuleFile;
use crate::machine::Architecture;
use crate::support::error::{Error, ErrorKind, Source};
use crate::targets::described;

/// All that the rules at some paths come from. Whatever must notice a change of rules goes by this.
#[derive(Default)]
pub(crate) struct RulePaths {
    /// In the order in which they are loaded.
    pub files: Vec<PathBuf>,
    /// Those in which a new file would be loaded.
    pub folders: Vec<PathBuf>,
}

impl RulePaths {
    /// Adds one file, or every `.rules` file in a folder and below it, in the order of their names.
    pub fn add(&mut self, root: &Path) -> Result<(), Error> {
        if !root.is_dir() {
            self.files.push(root.into());
            return Ok(());
        }
        let walk = WalkDir::new(root).follow_links(true).sort_by_file_name().into_iter();
        for entry in walk.filter_entry(|entry| entry.depth() == 0 || !is_hidden(entry.path())) {
            match entry {
                Ok(entry) if entry.file_type().is_dir() => self.folders.push(entry.into_path()),
                Ok(entry) if is_rule_file(entry.path()) => self.files.push(entry.into_path()),
                Ok(_) => {}
                Err(error) => {
                    let path = error.path().unwrap_or(root);
                    // A cycle of links, or a broken link with another name, hides no rules.
                    let may_hide_rules = path.is_dir() || is_rule_file(path);
                    if let Some(cause) = error.io_error()
                        && may_hide_rules
                        && (error.depth() == 0 || !is_hidden(path))
                    {
                        return Err(Error::io(path, cause));
                    }
                }
            }
        }
        Ok(())
    }
}

/// Editors and archivers leave hidden files, such as `._clamp.rules`.
fn is_hidden(path: &Path) -> bool {
    path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."))
}

fn is_rule_file(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension == "rules")
}

/// The text of a rule file, or of each in a folder.
pub(super) fn open(path: &Path) -> Vec<Result<Source, Error>> {
    let mut found = RulePaths::default();
    if let Err(error) = found.add(path) {
        return vec![Err(error)];
    }
    if found.files.is_empty() {
        let message = format!("{} holds no .rules file", path.display());
        return vec![Err(Error::new(ErrorKind::Rules, message))];
    }
    found.files.iter().map(|file| Source::open(ErrorKind::Rules, file)).collect()
}

/// All the targets, and the files that could be read. A described target hides one of ours that has its name.
pub(super) fn load(
    sources: impl Iterator<Item = Result<Source, Error>>,
    shipped: [&'static Architecture; 3],
    errors: &mut Vec<Error>,
) -> (Vec<&'static Architecture>, Vec<RuleFile>) {
    let read = sources.map(|source| RuleFile::read(source?));
    let mut read: Vec<_> =
        read.filter_map(|file| file.map_err(|error| errors.push(error)).ok()).collect();
    let mut architectures = Vec::<&Architecture>::new();
    let mut faulty = Vec::new();
    for (name, forms) in &read {
        for form in forms.iter().filter(|form| form.form("target").is_some()) {
            match described::architecture(name, form) {
                Ok(new) if architectures.iter().all(|old| old.name != new.name) => {
                    architectures.push(new)
                }
                Ok(new) => {
                    errors.push(form.items()[0].error(format!("`{}` is described twice", new.name)))
                }
                Err(error) => {
                    errors.push(error);
                    faulty.push(name.to_string());
                }
            }
        }
    }
    read.retain(|(name, _)| !faulty.contains(&name.to_string()));
    let weights = architectures
        .iter()
        .map(|each| format!("(eqmir-rules 1 {}) {}", each.name, described::WEIGHTS));
    let weights: Vec<_> = weights
        .map(|text| RuleFile::read(Source::new(ErrorKind::Rules, "weights", &text)))
        .collect();
    for ours in shipped {
        if architectures.iter().all(|each| each.name != ours.name) {
            architectures.push(ours);
        }
    }
    let files = weights
        .into_iter()
        .chain(read.into_iter().map(Ok))
        .map(|file| RuleFile::new(file?, &architectures));
    let files = files.filter_map(|file| file.map_err(|error| errors.push(error)).ok()).collect();
    (architectures, files)
}

/// How the triples begin of the targets that these files describe. A fault in one shows once it is loaded.
pub(crate) fn described_triples<'p>(files: impl Iterator<Item = &'p PathBuf>) -> Vec<&'static str> {
    let sources = files.map(|file| Source::open(ErrorKind::Rules, file));
    let (architectures, _) = load(sources, crate::targets::VERSIONS[0], &mut Vec::new());
    let described = architectures.into_iter().filter(|each| each.is_described);
    described.flat_map(|each| each.triples.iter().copied()).collect()
}
