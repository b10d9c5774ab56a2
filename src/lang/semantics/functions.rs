//! The functions that rule files define.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use crate::error::Error;
use crate::lang::syntax::Sexp;

/// `(define (NAME PARAMETER...) BODY)` by name, as the part after `define`. Ours and the user's are
/// kept apart, so that a name that both define means to each what they wrote.
#[derive(Default)]
pub(crate) struct Functions {
    shipped: FxHashMap<String, [Sexp; 2]>,
    own: FxHashMap<String, [Sexp; 2]>,
}

impl Functions {
    pub fn define(&mut self, form: &Sexp) -> Result<(), Error> {
        let parts @ [signature, _] = form.arguments("(define (NAME PARAMETER...) BODY)")?;
        let name = signature.items().first().unwrap_or(signature).word("a name")?;
        let scope = if form.source.is_shipped { &mut self.shipped } else { &mut self.own };
        match scope.insert(name.into(), parts.clone()) {
            // Among the user's files, the last one wins.
            Some([earlier, _])
                if form.source.is_shipped || Arc::ptr_eq(&earlier.source, &form.source) =>
            {
                Err(signature.error(format!("`{name}` is defined twice")))
            }
            _ => Ok(()),
        }
    }

    /// The user's function, if the user wrote `word`. It hides a shipped or a built-in one.
    pub fn own(&self, word: &Sexp) -> Option<&[Sexp; 2]> {
        if word.source.is_shipped { None } else { self.own.get(word.atom()?) }
    }

    /// What `word` means where it is written. A shipped form can name a function that only the user
    /// has, by pasting together a row that the user added.
    pub fn get(&self, word: &Sexp) -> Option<&[Sexp; 2]> {
        let name = word.atom()?;
        self.own(word).or_else(|| self.shipped.get(name)).or_else(|| self.own.get(name))
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.own.keys().chain(self.shipped.keys()).map(String::as_str)
    }
}
