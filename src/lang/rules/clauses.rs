//! What can be read off a rule's text without compiling it.

use std::borrow::Cow;

use itertools::Itertools;

use crate::error::Error;
use crate::lang::semantics::has_feature;
use crate::lang::syntax::{Bindings, Sexp};
use crate::machine::{OpcodeInfo, Subtarget};
use crate::mir::InstrFlags;

/// The heads that are not instructions.
pub(super) const STRUCTURAL: [&str; 4] = ["copy", "sequence", "part", "insert"];
/// The forms that say something of the pattern that is their last argument.
const WRAPPERS: [&str; 3] = ["bits", "as", "result"];

/// The parts of `(rule NAME (for ...)... (when ...) LEFT (where ...) => RIGHT)`.
pub(super) struct Clauses<'s> {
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

/// Whether all of a form's `when` clauses allow this subtarget.
pub(super) fn applies(
    subtarget: &Subtarget,
    form: &Sexp,
    bindings: &Bindings,
) -> Result<bool, Error> {
    let conditions = form.items().iter().filter_map(|item| item.form("when")).flatten();
    let truths = conditions.map(|each| condition_holds(subtarget, &bindings.apply(each)));
    truths.process_results(|mut truths| truths.all(|truth| truth))
}

/// Whether a `when` condition holds: a feature, or `not`, `and` and `or` of conditions.
fn condition_holds(subtarget: &Subtarget, condition: &Sexp) -> Result<bool, Error> {
    let Some((head, parts)) = condition.call() else { return has_feature(subtarget, condition) };
    let truths: Vec<bool> =
        parts.iter().map(|part| condition_holds(subtarget, part)).collect::<Result<_, _>>()?;
    match (head, &*truths) {
        ("not", [truth]) => Ok(!truth),
        ("and", _) => Ok(!truths.contains(&false)),
        ("or", _) => Ok(truths.contains(&true)),
        _ => Err(condition.error("expected a feature, or `not`, `and` or `or`")),
    }
}

pub(super) fn find_opcode<'a>(
    subtarget: &'a Subtarget,
    word: &Sexp,
) -> Result<&'a OpcodeInfo, Error> {
    let name = word.word("an opcode")?;
    subtarget.opcode(name).ok_or_else(|| {
        word.error(format!("unknown opcode `{name}`"))
            .suggest(name, subtarget.tables().opcode_names().chain(STRUCTURAL))
    })
}

pub(super) fn find_operand(info: &OpcodeInfo, word: &Sexp, name: &str) -> Result<usize, Error> {
    info.sources().iter().position(|operand| operand.name == name).ok_or_else(|| {
        let names = info.sources().iter().map(|operand| operand.name);
        word.error(format!("`{}` has no operand `{name}`", info.text))
            .with_hint(format!("it has {}", itertools::join(names.clone(), ", ")))
            .suggest(name, names)
    })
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

/// The flags that the root of a pattern must have.
pub(super) fn root_flags(pattern: &Sexp, bindings: &Bindings) -> InstrFlags {
    flags_after_keyword(root_items(pattern)).map(|value| flags(value, bindings)).collect()
}

fn flags_after_keyword(items: &[Sexp]) -> impl Iterator<Item = &Sexp> {
    items.windows(2).filter(|pair| pair[0].is(":flags")).map(|pair| &pair[1])
}

/// The flags that the value of a `:flags` names.
pub(super) fn flags(value: &Sexp, bindings: &Bindings) -> InstrFlags {
    let value = bindings.apply(value);
    value.items().iter().filter_map(Sexp::atom).filter_map(InstrFlags::from_keyword).collect()
}

fn unwrapped(mut pattern: &Sexp) -> &Sexp {
    while let Some((head, [.., inner])) = pattern.call()
        && WRAPPERS.contains(&head)
    {
        pattern = inner;
    }
    pattern
}

/// The value of each `:flags` in `form`. Recurses no deeper than lists may nest.
pub(super) fn flag_values<'s>(form: &'s Sexp, values: &mut Vec<&'s Sexp>) {
    if form.lazy_text().is_some_and(|text| !text.contains(":flags")) {
        return;
    }
    let items = form.list().unwrap_or_default();
    values.extend(flags_after_keyword(items));
    items.iter().for_each(|item| flag_values(item, values));
}
