//! `(for (NAME...) ROW...)` and `(for (NAME...) in FAMILY)`, which repeat a form once for each row.
//!
//! In the form, a NAME stands for the row's item, and `{NAME}` pastes that item into a longer word.

use std::borrow::Cow;
use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};

use super::Sexp;
use super::sexp::Content;
use crate::support::error::Error;

/// How many instances one form may have. The largest shipped rule has a few hundred.
const MAX_INSTANCES: usize = 10_000;
/// How many `for` clauses one form may have.
const MAX_CLAUSES: usize = 16;
/// How long a row may be once the rows around it are put in, which could double it each time.
const MAX_ROW_BYTES: usize = 1024;
/// Few opcodes have a longer name.
const USUAL_WORD_BYTES: usize = 32;

/// The row that each `for` of a form is at. Instances share their outer rows.
#[derive(Clone, Debug, Default)]
pub(crate) struct Bindings(Option<Arc<Binding>>);

#[derive(Debug)]
struct Binding {
    names: Sexp,
    row: Sexp,
    outer: Bindings,
}

#[derive(Clone, Default)]
pub(crate) struct Families(FxHashMap<String, Vec<Sexp>>);

impl Bindings {
    /// The innermost first.
    fn all(&self) -> impl Iterator<Item = &Binding> {
        std::iter::successors(self.0.as_deref(), |each| each.outer.0.as_deref())
    }

    /// Whether all the rows are from our own files.
    pub fn is_shipped(&self) -> bool {
        self.users_row().is_none()
    }

    /// The innermost row that is from a user's file.
    pub fn users_row(&self) -> Option<&Sexp> {
        self.all().map(|each| &each.row).find(|row| !row.source.is_shipped)
    }

    fn get(&self, word: &str) -> Option<&Sexp> {
        self.all().find_map(|Binding { names, row, .. }| {
            let column = names.items().iter().position(|name| name.is(word))?;
            Some(if names.list().is_some() { &row.items()[column] } else { row })
        })
    }

    /// `form` for these rows. It shares the lists that they leave alone.
    pub fn apply<'s>(&'s self, form: &'s Sexp) -> Cow<'s, Sexp> {
        let content = match form.atom() {
            _ if !self.changes(form) => return Cow::Borrowed(form),
            None => Content::List(
                form.items().iter().map(|item| self.apply(item).into_owned()).collect(),
            ),
            Some(word) if is_template(word) => Content::Pasted(self.paste(word).into()),
            Some(word) => return Cow::Borrowed(self.get(word).unwrap_or(form)),
        };
        Cow::Owned(Sexp { content, source: form.source.clone(), span: form.span.clone() })
    }

    /// The arguments of `form` for these rows, without its `for` clauses.
    pub fn arguments<'s>(&'s self, form: &'s Sexp) -> impl Iterator<Item = Cow<'s, Sexp>> {
        let arguments = form.items()[1..].iter().filter(|item| item.form("for").is_none());
        arguments.map(|item| self.apply(item))
    }

    /// These, and one row more.
    fn with(&self, names: &Sexp, row: &Sexp) -> Result<Self, Error> {
        // Only words are put in, so that rows cannot double in size with each clause.
        let is_flat =
            self.all().flat_map(|each| each.row.items()).all(|item| item.list().is_none());
        let mut applied = if is_flat { self.apply_to_row(row)? } else { row.clone() };
        // A user's row stays theirs, even if it only names an item of one of ours.
        if applied.source.is_shipped && !row.source.is_shipped {
            applied = applied.placed_at(row);
        }
        let binding = Binding { names: names.clone(), row: applied, outer: self.clone() };
        Ok(Self(Some(Arc::new(binding))))
    }

    /// The word that `form` is for these rows, if it is one.
    pub fn word<'s>(&'s self, form: &'s Sexp) -> Option<Cow<'s, str>> {
        match form.atom()? {
            word if is_template(word) => Some(self.paste(word).into()),
            word => self.get(word).map_or(Some(word), Sexp::atom).map(Cow::from),
        }
    }

    fn changes(&self, form: &Sexp) -> bool {
        self.0.is_some()
            && match form.atom() {
                Some(word) => is_template(word) || self.get(word).is_some(),
                None => form.items().iter().any(|item| self.changes(item)),
            }
    }

    /// Like [`apply`](Self::apply), for a row that later forms will be made of.
    fn apply_to_row(&self, row: &Sexp) -> Result<Sexp, Error> {
        let applied = self.apply(row);
        if self.0.is_some() && take_room(&applied, MAX_ROW_BYTES).is_none() {
            return Err(row.error(format!("this row grows longer than {MAX_ROW_BYTES} bytes")));
        }
        Ok(applied.into_owned())
    }

    fn paste(&self, mut rest: &str) -> String {
        let mut word = String::with_capacity(USUAL_WORD_BYTES);
        while let Some(open) = rest.bytes().position(|byte| byte == b'{')
            && let Some(length) = rest.bytes().skip(open).position(|byte| byte == b'}')
            && let Some(item) = self.get(&rest[open + 1..open + length]).and_then(Sexp::atom)
        {
            // A row writes `_` where it has nothing to paste.
            word.extend([&rest[..open], if item == "_" { "" } else { item }]);
            rest = &rest[open + length + 1..];
        }
        word + rest
    }
}

fn is_template(word: &str) -> bool {
    word.bytes().any(|byte| byte == b'{')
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
        let firsts: Vec<&Sexp> = self.all().filter_map(|each| each.row.items().first()).collect();
        f.write_str(&itertools::join(firsts.iter().rev(), " "))
    }
}

fn too_many_rows(name: &Sexp) -> Error {
    name.error(format!("this family has more than {MAX_INSTANCES} rows"))
}

impl Families {
    /// Those among our own forms.
    pub fn of<'s>(forms: impl IntoIterator<Item = &'s Sexp>) -> Result<Self, Error> {
        let mut families = Self::default();
        for form in forms.into_iter().filter(|form| form.form("family").is_some()) {
            let (name, rows) = families.read(form)?;
            families.add(name, rows)?;
        }
        Ok(families)
    }

    /// The name and the rows of `(family NAME ROW...)`.
    pub fn read<'s>(&self, form: &'s Sexp) -> Result<(&'s Sexp, Vec<Sexp>), Error> {
        let [_, name, rest @ ..] = form.items() else {
            return Err(form.error(format!("expected `({} NAME ROW...)`", form.items()[0])));
        };
        name.word("a family's name")?;
        // Leading `for` clauses repeat the rows.
        let (clauses, rows) =
            rest.split_at(rest.iter().take_while(|item| item.form("for").is_some()).count());
        let instances = self.instances(clauses)?;
        if instances.len() * rows.len() > MAX_INSTANCES {
            return Err(too_many_rows(name));
        }
        let rows =
            instances.iter().flat_map(|bindings| rows.iter().map(|row| bindings.apply_to_row(row)));
        Ok((name, rows.collect::<Result<_, _>>()?))
    }

    /// Adds to a family those of the rows that it does not have yet.
    pub fn add(&mut self, name: &Sexp, rows: Vec<Sexp>) -> Result<(), Error> {
        let family = self.0.entry(name.word("a family's name")?.into()).or_default();
        if family.len() + rows.len() > MAX_INSTANCES {
            return Err(too_many_rows(name));
        }
        // Our own files repeat none.
        let compared = family.iter().filter(|_| !name.source.is_shipped);
        let earlier: FxHashSet<String> = compared.map(Sexp::to_string).collect();
        let rows = rows.into_iter();
        family.extend(rows.filter(|row| earlier.is_empty() || !earlier.contains(&row.to_string())));
        Ok(())
    }

    pub fn forget(&mut self, name: &str) {
        self.0.remove(name);
    }

    /// Every combination of rows of the `for` clauses among `items`.
    pub fn instances(&self, items: &[Sexp]) -> Result<Vec<Bindings>, Error> {
        let mut all = vec![Bindings::default()];
        for (count, clause) in items.iter().filter(|item| item.form("for").is_some()).enumerate() {
            if count == MAX_CLAUSES {
                return Err(clause.error(format!("a form has at most {MAX_CLAUSES} `for` clauses")));
            }
            let (names, rows) = self.clause(clause)?;
            let columns = names.items().len();
            names.items().iter().try_for_each(|name| name.word("a name").map(drop))?;
            if let Some(row) = rows.iter().find(|row| row.items().len() < columns) {
                return Err(row.error(format!("this row needs {columns} items, for `{names}`")));
            }
            if all.len() * rows.len() > MAX_INSTANCES {
                return Err(clause.error(format!("this makes more than {MAX_INSTANCES} instances")));
            }
            let longer = all.iter().flat_map(|outer| rows.iter().map(|row| outer.with(names, row)));
            all = longer.collect::<Result<_, _>>()?;
        }
        Ok(all)
    }

    /// The one at this position among the [`instances`](Self::instances), without making the others.
    pub fn instance(&self, items: &[Sexp], position: usize) -> Result<Bindings, Error> {
        let clauses = items.iter().filter(|item| item.form("for").is_some());
        let clauses: Vec<_> = clauses.map(|each| self.clause(each)).collect::<Result<_, _>>()?;
        let mut stride: usize = clauses.iter().map(|(_, rows)| rows.len()).product();
        clauses.into_iter().try_fold(Bindings::default(), |outer, (names, rows)| {
            stride /= rows.len();
            outer.with(names, &rows[position / stride % rows.len()])
        })
    }

    /// The names and the rows of a `for` clause.
    fn clause<'s>(&'s self, clause: &'s Sexp) -> Result<(&'s Sexp, &'s [Sexp]), Error> {
        match &clause.items()[1..] {
            [names, keyword, family] if keyword.is("in") => Ok((names, self.rows(family)?)),
            [names, rows @ ..] if !rows.is_empty() => Ok((names, rows)),
            _ => Err(clause.error("expected `(for NAMES ROW...)` or `(for NAMES in FAMILY)`")),
        }
    }

    pub fn rows(&self, family: &Sexp) -> Result<&[Sexp], Error> {
        let name = family.word("a family's name")?;
        self.0.get(name).map(Vec::as_slice).ok_or_else(|| {
            family
                .error(format!("unknown family `{name}`"))
                .suggest(name, self.0.keys().map(String::as_str))
        })
    }
}
