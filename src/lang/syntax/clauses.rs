//! What can be read off a rule's text without compiling it.

use std::borrow::Cow;

use itertools::Itertools;

use super::{Bindings, Sexp};
use crate::support::error::Error;

/// The forms that say something of the pattern that is their last argument.
const WRAPPERS: [&str; 3] = ["bits", "as", "result"];

/// The parts of `(rule NAME (for ...)... (when ...) LEFT (where ...) => RIGHT)`.
pub(crate) struct Clauses<'s> {
    pub name: &'s Sexp,
    pub left: &'s Sexp,
    pub right: &'s Sexp,
    pub is_two_way: bool,
    form: &'s Sexp,
}

impl<'s> Clauses<'s> {
    pub fn of(form: &'s Sexp) -> Result<Self, Error> {
        let is_clause =
            |item: &Sexp| ["for", "when", "where"].iter().any(|head| item.form(head).is_some());
        match form.items()[1..].iter().filter(|item| !is_clause(item)).collect_tuple() {
            Some((name, left, arrow, right)) if arrow.is("=>") || arrow.is("<=>") => {
                Ok(Self { name, left, right, is_two_way: arrow.is("<=>"), form })
            }
            _ => Err(form.error("expected `(rule NAME PATTERN (where GUARD...) => RESULT)`")),
        }
    }

    pub fn pattern(&self, is_reversed: bool) -> &'s Sexp {
        if is_reversed { self.right } else { self.left }
    }

    pub fn guards(&self) -> impl Iterator<Item = &'s Sexp> + use<'s> {
        self.form.items().iter().filter_map(|item| item.form("where")).flatten()
    }
}

/// The opcode or structural head at the root of a pattern, or `?` for anything else.
pub(super) fn root_word<'s>(pattern: &'s Sexp, bindings: &'s Bindings) -> Cow<'s, str> {
    let pattern = unwrapped(pattern);
    let word = match pattern.list() {
        Some(items) => items.first().and_then(|head| bindings.word(head)),
        // A row may hold a whole pattern.
        None => unwrapped(&bindings.apply(pattern)).call().map(|(head, _)| head.to_owned().into()),
    };
    word.unwrap_or("?".into())
}

/// The operands of a pattern's root, and its flags after them.
fn root_items(pattern: &Sexp) -> &[Sexp] {
    unwrapped(pattern).call().map_or(&[], |(_, items)| items)
}

/// The head of the first list among the operands of a pattern's root.
pub(super) fn inner_word<'s>(pattern: &'s Sexp, bindings: &'s Bindings) -> Option<Cow<'s, str>> {
    let operands = root_items(pattern).iter().take_while(|item| !item.is(":flags"));
    // A list, or a name for which a row has one.
    let inner = operands.map(unwrapped).find(|item| bindings.word(item).is_none())?;
    Some(root_word(inner, bindings))
}

/// The flags that the root of a pattern must have, with spaces between them.
pub(super) fn root_flags(pattern: &Sexp, bindings: &Bindings) -> String {
    let mut values = flags_after_keyword(root_items(pattern))
        .map(|value| bindings.apply(value).items().iter().join(" "));
    values.join(" ")
}

fn flags_after_keyword(items: &[Sexp]) -> impl Iterator<Item = &Sexp> {
    items.windows(2).filter(|pair| pair[0].is(":flags")).map(|pair| &pair[1])
}

fn unwrapped(mut pattern: &Sexp) -> &Sexp {
    while let Some((head, [.., inner])) = pattern.call()
        && WRAPPERS.contains(&head)
    {
        pattern = inner;
    }
    pattern
}

/// The value of each `:flags` in `form`.
pub(super) fn flag_values(form: &Sexp) -> Vec<&Sexp> {
    let mut values = Vec::new();
    let mut pending = vec![form];
    while let Some(form) = pending.pop() {
        let items = form.list().unwrap_or_default();
        values.extend(flags_after_keyword(items));
        pending.extend(items);
    }
    values
}
