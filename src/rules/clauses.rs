//! What can be read off a rule's text without compiling it.

use super::Library;
use crate::error::Error;
use crate::mir::InstrFlags;
use crate::semantics::has_feature;
use crate::syntax::{Bindings, Sexp};
use crate::target::{OpcodeInfo, Subtarget};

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
    pub conditions: Vec<&'s Sexp>,
    pub guards: Vec<&'s Sexp>,
}

impl<'s> Clauses<'s> {
    pub fn of(form: &'s Sexp) -> Result<Self, Error> {
        let all =
            |head| form.items().iter().filter_map(move |item| item.form(head)).flatten().collect();
        let is_clause = |item: &Sexp| {
            item.call().is_some_and(|(head, _)| matches!(head, "for" | "when" | "where"))
        };
        let rest: Vec<&Sexp> = form.items()[1..].iter().filter(|item| !is_clause(item)).collect();
        match rest[..] {
            [name, left, arrow, right] if matches!(arrow.atom(), Some("=>" | "<=>")) => {
                let is_two_way = arrow.atom() == Some("<=>");
                Ok(Self {
                    name,
                    left,
                    right,
                    is_two_way,
                    conditions: all("when"),
                    guards: all("where"),
                })
            }
            _ => Err(form.error("expected `(rule NAME PATTERN (where GUARD...) => RESULT)`")),
        }
    }
}

/// The opcode or structural head at the root of a pattern, or `?` for anything else.
pub(super) fn root_word(pattern: &Sexp, bindings: &Bindings) -> String {
    let pattern = unwrapped(pattern);
    match pattern.list().and_then(<[_]>::first) {
        Some(head) => bindings.apply(head).to_string(),
        None if bindings.apply(pattern).list().is_some() => {
            root_word(&bindings.apply(pattern), &Bindings::default())
        }
        None => "?".into(),
    }
}

/// Whether a `when` condition holds: a feature, or `not`, `and` and `or` of conditions.
pub(super) fn condition_holds(subtarget: &Subtarget, condition: &Sexp) -> Result<bool, Error> {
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

/// The head of the first list among the operands of an instance's root.
pub(super) fn inner_word(library: &Library, instance: usize) -> Option<String> {
    let instance = &library.instances[instance];
    let clauses = Clauses::of(&library.rules[instance.rule].form).ok()?;
    let root = unwrapped(if instance.is_reversed { clauses.right } else { clauses.left });
    let is_flags = |item: &Sexp| item.atom() == Some(":flags");
    let operands = root.list()?.get(1..)?.iter().take_while(|item| !is_flags(item));
    let inner = operands.map(unwrapped).find(|item| item.list().is_some())?;
    Some(root_word(inner, &instance.bindings))
}

fn unwrapped(mut pattern: &Sexp) -> &Sexp {
    while let Some((head, [.., inner])) = pattern.call()
        && WRAPPERS.contains(&head)
    {
        pattern = inner;
    }
    pattern
}

/// The flags that any instruction in `form` must have. Recurses no deeper than lists may nest.
pub(super) fn asked_flags(form: &Sexp, bindings: &Bindings) -> InstrFlags {
    let items = form.list().unwrap_or_default();
    let values = items.windows(2).filter(|pair| pair[0].atom() == Some(":flags"));
    let own = values.flat_map(|pair| {
        let value = bindings.apply(&pair[1]);
        let words = value.items().iter().filter_map(Sexp::atom);
        words.filter_map(InstrFlags::from_keyword).reduce(InstrFlags::union)
    });
    own.chain(items.iter().map(|item| asked_flags(item, bindings))).collect()
}
