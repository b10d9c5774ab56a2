//! The functions that rule files define.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use crate::lang::syntax::Sexp;
use crate::support::error::Error;

const USAGE: &str = "(define (NAME PARAMETER...) BODY)";

/// The `define` forms by name. Ours and the user's are
/// kept apart, so that a name that both define means to each what they wrote.
#[derive(Default)]
pub(crate) struct Functions {
    shipped: FxHashMap<String, Sexp>,
    own: FxHashMap<String, Sexp>,
}

impl Functions {
    pub fn define(&mut self, form: &Sexp) -> Result<(), Error> {
        let name = form.unread_word(1).map_or_else(|| name(form), Ok)?;
        let scope = if form.source.is_shipped { &mut self.shipped } else { &mut self.own };
        match scope.insert(name.into(), form.clone()) {
            // Among the user's files, the last one wins.
            Some(earlier)
                if form.source.is_shipped || Arc::ptr_eq(&earlier.source, &form.source) =>
            {
                Err(form.items()[1].error(format!("`{name}` is defined twice")))
            }
            _ => Ok(()),
        }
    }

    /// The user's function, if the user wrote `word`. It hides a shipped or a built-in one.
    pub fn own(&self, word: &Sexp) -> Option<&[Sexp; 2]> {
        if word.source.is_shipped { None } else { self.own.get(word.atom()?).and_then(parts) }
    }

    /// What `word` means where it is written. A shipped form can name a function that only the user
    /// has, by pasting together a row that the user added.
    pub fn get(&self, word: &Sexp) -> Option<&[Sexp; 2]> {
        let name = word.atom()?;
        self.own(word)
            .or_else(|| self.shipped.get(name).or_else(|| self.own.get(name)).and_then(parts))
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.own.keys().chain(self.shipped.keys()).map(String::as_str)
    }
}

fn name(form: &Sexp) -> Result<&str, Error> {
    let [signature, _] = form.arguments(USAGE)?;
    signature.items().first().unwrap_or(signature).word("a name")
}

/// The signature and the body.
fn parts(form: &Sexp) -> Option<&[Sexp; 2]> {
    form.arguments(USAGE).ok()
}
