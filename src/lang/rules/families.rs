//! Which rows a family has in our files, and which in the user's.
//!
//! A name that both use by chance must not put the user's rows into our rules, nor ours into the
//! user's. So `family` never touches a shipped one, and only `extend-family` does.

use rustc_hash::FxHashSet;

use crate::lang::syntax::{Families, Sexp};
use crate::support::error::Error;

#[derive(Default)]
pub(super) struct Scopes {
    shipped: Families,
    own: Families,
    /// The names that stand for a family of the user's alone.
    private: FxHashSet<String>,
    pub warnings: Vec<Error>,
}

impl Scopes {
    /// Reads the families among all the forms, of which ours come first.
    pub fn new<'s>(forms: impl Iterator<Item = &'s Sexp>, errors: &mut Vec<Error>) -> Self {
        let mut scopes = Self::default();
        let (shipped, own): (Vec<_>, Vec<_>) = forms.partition(|form| form.source.is_shipped);
        scopes.shipped = Families::of(shipped).expect("the build has read our own families");
        if own.is_empty() {
            return scopes;
        }
        scopes.own = scopes.shipped.clone();
        for form in own {
            match form.call() {
                Some(("family", _)) => errors.extend(scopes.define(form).err()),
                Some(("extend-family", _)) => errors.extend(scopes.extend(form).err()),
                _ => {}
            }
        }
        scopes
    }

    /// The families that the `for` clauses of this form see.
    pub fn of(&self, form: &Sexp) -> &Families {
        if form.source.is_shipped { &self.shipped } else { &self.own }
    }

    fn extend(&mut self, form: &Sexp) -> Result<(), Error> {
        let (name, mut rows) = self.own.read(form)?;
        let columns = columns(self.shipped.rows(name)?);
        for row in &mut rows {
            if row.items().len() < columns {
                return Err(row.error(format!("a row of `{name}` needs {columns} items")));
            }
            // A row that a `for` took from another of our families is still the user's in this one.
            if row.source.is_shipped {
                *row = row.placed_at(form);
            }
        }
        self.shipped.add(name, rows.clone())?;
        if self.private.contains(&name.to_string()) { Ok(()) } else { self.own.add(name, rows) }
    }

    fn define(&mut self, form: &Sexp) -> Result<(), Error> {
        let (name, rows) = self.own.read(form)?;
        let word = name.word("a family's name")?;
        if let Ok(ours) = self.shipped.rows(name) {
            let ours: FxHashSet<String> = ours.iter().map(Sexp::to_string).collect();
            // A file that repeats our rows is an exported set, which brings its own rules.
            if !rows.iter().any(|row| ours.contains(&row.to_string())) {
                let message = format!(
                    "a shipped family is also called `{word}`, and the two do not share their rows"
                );
                let hint =
                    "write `extend-family` if they should, and otherwise choose another name";
                self.warnings.push(name.error(message).with_hint(hint));
            }
        }
        if self.private.insert(word.into()) {
            self.own.forget(word);
        }
        self.own.add(name, rows)
    }
}

/// How many items every row has.
fn columns(rows: &[Sexp]) -> usize {
    rows.iter().map(|row| row.items().len()).min().unwrap_or(0)
}
