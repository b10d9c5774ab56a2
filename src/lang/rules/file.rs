//! Rule files, shipped and the user's.

use std::path::Path;
use std::sync::Arc;

use crate::lang::syntax::{self, Catalogue, Sexp};
use crate::machine::Architecture;
use crate::support::error::{Error, Source};

/// The newest version of the format that this release reads. It reads every older one too.
const FORMAT_VERSION: i128 = 1;

/// Each file under `rules/`, by its path there.
pub(crate) static SHIPPED: &[(&str, &str)] = include!(concat!(env!("OUT_DIR"), "/shipped.rs"));

/// The catalogue of each of our targets' shipped files.
pub(super) static CATALOGUES: &[(&str, Catalogue)] = {
    use std::borrow::Cow::Borrowed;

    use crate::lang::syntax::Entry;
    use crate::lang::syntax::Topic::*;
    include!(concat!(env!("OUT_DIR"), "/catalogues.rs"))
};

#[derive(Clone)]
pub(crate) struct RuleFile {
    /// The file's stem, by which all its rules can be switched off.
    pub set: String,
    /// `None` for a file of functions that every target shares.
    pub architecture: Option<&'static Architecture>,
    pub forms: Vec<Sexp>,
    pub is_shipped: bool,
}

impl RuleFile {
    /// The file's forms, and the name of its target.
    pub fn read(source: Source) -> Result<(Sexp, Vec<Sexp>), Error> {
        let source = Arc::new(source);
        let mut forms = syntax::parse(&source)?;
        let Some([version, target]) = forms.first().and_then(|form| form.form("eqmir-rules"))
        else {
            let first_shipped = SHIPPED.iter().find_map(|(path, _)| path.split_once('/'));
            let example = first_shipped.map_or("any", |(folder, _)| folder);
            let span = forms.first().map_or(0..0, |form| form.span.clone());
            let error = source.error(span, "a rule file starts with its version and target");
            return Err(
                error.with_hint(format!("for example `(eqmir-rules {FORMAT_VERSION} {example})`"))
            );
        };
        if !version.integer().is_some_and(|number| (1..=FORMAT_VERSION).contains(&number)) {
            return Err(version.error(format!(
                "this eqmir reads rule formats up to {FORMAT_VERSION}, not `{version}`"
            )));
        }
        let target = target.clone();
        forms.remove(0);
        Ok((target, forms))
    }

    /// From what [`read`](Self::read) gives. `known` are the targets that it may name.
    pub fn new(
        (target, forms): (Sexp, Vec<Sexp>),
        known: &[&'static Architecture],
    ) -> Result<Self, Error> {
        let stem = Path::new(&*target.source.name).file_stem().unwrap_or_default();
        let set = stem.to_string_lossy().into_owned();
        let name = target.word("a target")?;
        let architecture = known.iter().copied().find(|each| each.name == name);
        if architecture.is_none() && name != "any" {
            let known = known.iter().copied().map(|each| each.name);
            return Err(target.error(format!("unknown target `{name}`")).suggest(name, known));
        }
        Ok(Self { set, architecture, forms, is_shipped: target.source.is_shipped })
    }

    /// The shipped files that an architecture uses.
    pub fn shipped(architecture: &'static Architecture) -> Result<Vec<Self>, Error> {
        let is_used = |path: &str| {
            path.split_once('/')
                .is_none_or(|(folder, _)| folder == architecture.name && !architecture.is_described)
        };
        let files = SHIPPED.iter().filter(|(path, _)| is_used(path)).map(|(path, text)| {
            Self::new(Self::read(Source::shipped(path, text))?, &[architecture])
        });
        files.collect()
    }
}
