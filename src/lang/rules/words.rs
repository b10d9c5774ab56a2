//! What the words of a form mean on one subtarget: its features, opcodes and operands.

use itertools::Itertools;

use super::instances::Instance;
use crate::lang::semantics::has_feature;
use crate::lang::syntax::Sexp;
use crate::machine::{OpcodeInfo, Subtarget};
use crate::support::error::Error;

/// The heads that are not instructions.
pub(super) const STRUCTURAL: [&str; 4] = ["copy", "sequence", "part", "insert"];

/// Whether all of a form's `when` clauses allow this subtarget.
pub(super) fn applies(subtarget: &Subtarget, instance: &Instance) -> Result<bool, Error> {
    let Instance { form, bindings, .. } = instance;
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

/// The number of one of the results: an explicit one, or after those the implicit one.
pub(super) fn find_result(
    subtarget: &Subtarget,
    info: &OpcodeInfo,
    name: &Sexp,
) -> Result<usize, Error> {
    let explicit = info.operands[..info.defs].iter().map(|operand| operand.name);
    let mut names = explicit.chain(subtarget.implicit_result(info).map(|each| each.as_str()));
    names.clone().position(|each| name.is(each)).ok_or_else(|| {
        let error = name.error(format!("`{}` has no result `{name}`", info.text));
        error.with_hint(format!("it has {}", names.join(", ")))
    })
}
