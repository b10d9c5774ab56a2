//! Reads the names, numbers and clauses of a `target` form.

use std::ops::RangeInclusive;

use crate::lang::syntax::Sexp;
use crate::support::error::Error;

/// The tables separate words by spaces, commas and colons, and spell nothing as `-`.
pub(super) fn name(word: &Sexp) -> Result<&str, Error> {
    let is_name = |text: &&str| {
        text.starts_with(char::is_alphanumeric)
            && text.chars().all(|c| c.is_ascii_alphanumeric() || "_.-".contains(c))
    };
    word.atom()
        .filter(is_name)
        .ok_or_else(|| word.error("expected a name of letters, digits, `_`, `.` and `-`"))
}

pub(super) fn names(words: &[Sexp]) -> Result<Vec<&str>, Error> {
    words.iter().map(name).collect()
}

pub(super) fn number(word: &Sexp, range: RangeInclusive<i64>) -> Result<i64, Error> {
    let found = word
        .integer()
        .and_then(|number| number.try_into().ok())
        .filter(|number| range.contains(number));
    found.ok_or_else(|| {
        word.error(format!("expected a number from {} to {}", range.start(), range.end()))
    })
}

/// A word that must be one of `known`.
pub(super) fn one_of<'s>(word: &'s Sexp, what: &str, known: &[&str]) -> Result<&'s str, Error> {
    let text = name(word)?;
    let unknown =
        || word.error(format!("unknown {what} `{text}`")).suggest(text, known.iter().copied());
    known.contains(&text).then_some(text).ok_or_else(unknown)
}

/// The head of a clause, which must be one of `known`, and the rest of it.
pub(super) fn clause<'s>(form: &'s Sexp, known: &[&str]) -> Result<(&'s str, &'s [Sexp]), Error> {
    let expected = || form.error(format!("expected a clause: {}", known.join(", ")));
    let (head, rest) = form.list().and_then(<[Sexp]>::split_first).ok_or_else(expected)?;
    Ok((one_of(head, "clause", known)?, rest))
}
