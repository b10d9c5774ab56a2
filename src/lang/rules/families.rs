//! Which rows a family has in our files, and which in the user's.
//!
//! A name that both use by chance must not put the user's rows into our rules, where nothing has
//! proved them, nor ours into the user's.

use rustc_hash::FxHashSet;

use crate::lang::syntax::{Families, Sexp};
use crate::support::error::Error;

/// The families that came with format 1, to which a plain `family` form adds. Never add a name:
/// some user may have a family of their own by it.
const OPEN: &str = "addressing all-widths ands atomics carry-encodings classes comparisons f16-producers \
    f32-producers f64-producers factors float-commutative float-subtractions float-tests \
    float-types funnel-shifts fusions global-accesses half-sources halves has-short-form \
    integer-tests literal-forms literal-multiply-adds mlx modified-sources multiply-adds \
    narrow-loads narrow-stores narrow-wide nots ors packed-commutative packed-integers \
    packed-sources pair-sources precision scalar-floats scalar-offsets scalar-tests \
    second-operand shared-pairs short-comparisons three-widths thumb-loads thumb-stores two-step \
    vector vector-commutative waves wide-multiply-adds wide-shifts widths words written-lane \
    xors";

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
        let clauses = own.iter().flat_map(|form| form.items()).filter_map(|item| item.form("for"));
        let iterated: FxHashSet<&str> = clauses
            .filter_map(|clause| match clause {
                [_, keyword, family] if keyword.is("in") => family.atom(),
                _ => None,
            })
            .collect();
        for form in own {
            match form.call() {
                Some(("family", _)) => errors.extend(scopes.define(form, &iterated).err()),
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
        let (name, rows) = self.own.read(form)?;
        let columns = columns(self.shipped.rows(name)?);
        if let Some(row) = rows.iter().find(|row| row.items().len() < columns) {
            return Err(row.error(format!("a row of `{name}` needs {columns} items")));
        }
        self.shipped.add(name, rows.clone())?;
        if self.private.contains(&name.to_string()) { Ok(()) } else { self.own.add(name, rows) }
    }

    /// `iterated` are the families that the user's forms repeat over.
    fn define(&mut self, form: &Sexp, iterated: &FxHashSet<&str>) -> Result<(), Error> {
        let (name, rows) = self.own.read(form)?;
        let word = name.word("a family's name")?;
        let ours = self.shipped.rows(name).ok();
        let is_alike = |ours: &&[Sexp]| {
            let has_width =
                |row: &Sexp| ours.iter().any(|each| each.items().len() == row.items().len());
            rows.iter().all(has_width)
        };
        let is_open = OPEN.split(' ').any(|each| each == word) && !self.private.contains(word);
        let is_shared = ours.filter(is_alike).is_some() && is_open;
        // Rows that the user's own forms never read can only be meant for ours.
        if is_shared && !iterated.contains(word) {
            return self.extend(form);
        }
        if let Some(ours) = ours.filter(|_| is_shared || !iterated.contains(word)) {
            let ours: FxHashSet<String> = ours.iter().map(Sexp::to_string).collect();
            // A file that repeats our rows is an exported set, which brings its own rules.
            if !rows.iter().any(|row| ours.contains(&row.to_string())) {
                let message = format!(
                    "a shipped family is also called `{word}`, and shipped forms do not get these rows"
                );
                let hint =
                    "write `extend-family` if they should, and otherwise choose another name";
                self.warnings.push(name.error(message).with_hint(hint));
            }
        }
        if !is_shared && self.private.insert(word.into()) {
            self.own.forget(word);
        }
        self.own.add(name, rows)
    }
}

/// How many items every row has.
fn columns(rows: &[Sexp]) -> usize {
    rows.iter().map(|row| row.items().len()).min().unwrap_or(0)
}
