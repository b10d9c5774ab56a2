//! Reads the user's rule files, and the targets that they describe.

use crate::lang::rules::RuleFile;
use crate::machine::Architecture;
use crate::support::error::{Error, ErrorKind, Source};
use crate::targets::{ARCHITECTURES, described};

/// All the targets, and the files that could be read. A described target hides one of ours that has its name.
pub(super) fn load(
    sources: impl Iterator<Item = Result<Source, Error>>,
    errors: &mut Vec<Error>,
) -> (Vec<&'static Architecture>, Vec<RuleFile>) {
    let read = sources.map(|source| RuleFile::read(source?));
    let mut read: Vec<_> =
        read.filter_map(|file| file.map_err(|error| errors.push(error)).ok()).collect();
    let (mut architectures, mut faulty) = (Vec::<&Architecture>::new(), Vec::new());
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
    let is_hidden = |ours: &Architecture| architectures.iter().any(|each| each.name == ours.name);
    architectures
        .extend(ARCHITECTURES.into_iter().filter(|ours| !is_hidden(ours)).collect::<Vec<_>>());
    let files = weights
        .into_iter()
        .chain(read.into_iter().map(Ok))
        .map(|file| RuleFile::new(file?, &architectures));
    let files = files.filter_map(|file| file.map_err(|error| errors.push(error)).ok()).collect();
    (architectures, files)
}
