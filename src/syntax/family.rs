//! `(for (NAME...) ROW...)` and `(for (NAME...) in FAMILY)`, which repeat a form once for each row.
//!
//! In the form, a NAME stands for the row's item, and `{NAME}` pastes that item into a longer word.

use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};

use super::Sexp;
use super::sexp::Content;
use crate::error::Error;

/// How many instances one form may have. The largest shipped rule has a few hundred.
const MAX_INSTANCES: usize = 10_000;
/// How many `for` clauses one form may have.
const MAX_CLAUSES: usize = 16;
/// How long a row may be once the rows around it are put in, which could double it each time.
const MAX_ROW_BYTES: usize = 1024;

/// The row that each `for` of a form is at.
#[derive(Clone, Debug, Default)]
pub(crate) struct Bindings(Vec<(Sexp, Sexp)>);

#[derive(Default)]
pub(crate) struct Families(FxHashMap<String, Vec<Sexp>>);

impl Bindings {
    fn get(&self, word: &str) -> Option<&Sexp> {
        self.0.iter().rev().find_map(|(names, row)| {
            let column = names.items().iter().position(|name| name.atom() == Some(word))?;
            Some(if names.list().is_some() { &row.items()[column] } else { row })
        })
    }

    /// `form` for these rows.
    pub fn apply(&self, form: &Sexp) -> Sexp {
        let content = match form.atom() {
            _ if self.0.is_empty() => return form.clone(),
            None => Content::List(form.items().iter().map(|item| self.apply(item)).collect()),
            Some(word) if word.contains('{') => Content::Pasted(self.paste(word)),
            Some(word) => return self.get(word).unwrap_or(form).clone(),
        };
        Sexp { content, ..form.clone() }
    }

    /// Like [`apply`](Self::apply), for a row that later forms will be made of.
    fn apply_to_row(&self, row: &Sexp) -> Result<Sexp, Error> {
        let applied = self.apply(row);
        match self.0.is_empty() || take_room(&applied, MAX_ROW_BYTES).is_some() {
            true => Ok(applied),
            false => Err(row.error(format!("this row grows longer than {MAX_ROW_BYTES} bytes"))),
        }
    }

    fn paste(&self, mut rest: &str) -> Arc<str> {
        let mut word = String::new();
        while let Some((before, after)) = rest.split_once('{')
            && let Some((name, after)) = after.split_once('}')
            && let Some(item) = self.get(name).and_then(Sexp::atom)
        {
            // A row writes `_` where it has nothing to paste.
            word.extend([before, if item == "_" { "" } else { item }]);
            rest = after;
        }
        (word + rest).into()
    }
}

/// What is left of `room` after the text of `form`, if that fits.
fn take_room(form: &Sexp, room: usize) -> Option<usize> {
    match form.atom() {
        Some(word) => room.checked_sub(word.len() + 1),
        None => {
            form.items().iter().try_fold(room.checked_sub(2)?, |room, item| take_room(item, room))
        }
    }
}

impl std::fmt::Display for Bindings {
    /// The first item of each row, which is enough to tell the instances apart.
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&itertools::join(self.0.iter().filter_map(|(_, row)| row.items().first()), " "))
    }
}

impl Families {
    /// Records `(family NAME ROW...)`. A second one of the same name adds its new rows to the first.
    pub fn define(&mut self, form: &Sexp) -> Result<(), Error> {
        let [_, name, rest @ ..] = form.items() else {
            return Err(form.error("expected `(family NAME ROW...)`"));
        };
        // Leading `for` clauses repeat the rows.
        let (clauses, rows) =
            rest.split_at(rest.iter().take_while(|item| item.form("for").is_some()).count());
        let instances = self.instances(clauses)?;
        let family = self.0.entry(name.word("a family's name")?.into()).or_default();
        if family.len() + instances.len() * rows.len() > MAX_INSTANCES {
            return Err(name.error(format!("this family has more than {MAX_INSTANCES} rows")));
        }
        let earlier: FxHashSet<String> = family.iter().map(Sexp::to_string).collect();
        let rows =
            instances.iter().flat_map(|bindings| rows.iter().map(|row| bindings.apply_to_row(row)));
        let rows: Vec<Sexp> = rows.collect::<Result<_, _>>()?;
        family.extend(
            rows.into_iter()
                .filter(|row| earlier.is_empty() || !earlier.contains(&row.to_string())),
        );
        Ok(())
    }

    /// Every combination of rows of the `for` clauses among `items`.
    pub fn instances(&self, items: &[Sexp]) -> Result<Vec<Bindings>, Error> {
        let mut all = vec![Bindings::default()];
        for (count, clause) in items.iter().filter(|item| item.form("for").is_some()).enumerate() {
            if count == MAX_CLAUSES {
                return Err(clause.error(format!("a form has at most {MAX_CLAUSES} `for` clauses")));
            }
            let (names, rows) = match &clause.items()[1..] {
                [names, keyword, family] if keyword.atom() == Some("in") => {
                    (names, self.rows(family)?)
                }
                [names, rows @ ..] if !rows.is_empty() => (names, rows),
                _ => {
                    return Err(
                        clause.error("expected `(for NAMES ROW...)` or `(for NAMES in FAMILY)`")
                    );
                }
            };
            let columns = names.items().len();
            names.items().iter().try_for_each(|name| name.word("a name").map(drop))?;
            if let Some(row) = rows.iter().find(|row| row.items().len() < columns) {
                return Err(row.error(format!("this row needs {columns} items, for `{names}`")));
            }
            if all.len() * rows.len() > MAX_INSTANCES {
                return Err(clause.error(format!("this makes more than {MAX_INSTANCES} instances")));
            }
            let extend = |outer: &Bindings, row: &Sexp| {
                // Only words are put in, so that rows cannot double in size with each clause.
                let is_flat = outer
                    .0
                    .iter()
                    .all(|(_, row)| row.items().iter().all(|item| item.atom().is_some()));
                let mut bindings = outer.clone();
                bindings.0.push((
                    names.clone(),
                    if is_flat { outer.apply_to_row(row)? } else { row.clone() },
                ));
                Ok(bindings)
            };
            all = all
                .iter()
                .flat_map(|outer| rows.iter().map(move |row| extend(outer, row)))
                .collect::<Result<_, Error>>()?;
        }
        Ok(all)
    }

    fn rows(&self, family: &Sexp) -> Result<&[Sexp], Error> {
        let name = family.word("a family's name")?;
        self.0.get(name).map(Vec::as_slice).ok_or_else(|| {
            family
                .error(format!("unknown family `{name}`"))
                .suggest(name, self.0.keys().map(String::as_str))
        })
    }
}
