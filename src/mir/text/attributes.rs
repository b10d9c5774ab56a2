//! Gives a machine function the target and the attributes that its LLVM IR has.

use crate::mir::MachineFunction;
use crate::mir::ir::{EmbeddedIr, IrFunction};
use crate::mir::scan::is_name_char;

/// The attributes without a value that the optimizer asks about.
const KEYWORDS: [&str; 4] = ["optnone", "optsize", "minsize", "strictfp"];
/// The words with an underscore that may stand before a function's name and are no calling convention.
const NOT_CONVENTIONS: [&str; 6] = [
    "available_externally",
    "extern_weak",
    "linkonce_odr",
    "weak_odr",
    "dso_local",
    "dso_preemptable",
];

pub(super) fn annotate(function: &mut MachineFunction, ir: &EmbeddedIr) {
    if let Some(triple) = ir.triple {
        function.set_attribute("target-triple", triple);
    }
    let Some(definition @ IrFunction { head, tail, .. }) = ir.function(&function.name) else {
        return;
    };
    if definition.parameters().any(|each| each == "...") {
        function.set_attribute("variadic", "");
    }
    if definition.parameters().any(|each| each.contains(" byval(")) {
        function.set_attribute("byval", "");
    }
    let is_convention = |word: &&str| {
        let is_keyword = word.chars().all(is_name_char) && !NOT_CONVENTIONS.contains(word);
        is_keyword && (word.contains('_') || word.ends_with("cc"))
    };
    if let Some(convention) = head.split_whitespace().find(is_convention) {
        function.set_attribute("calling-convention", convention);
    }
    let groups = tail.split_whitespace().filter_map(|word| ir.groups.get(word.strip_prefix('#')?));
    for list in groups.chain([tail]) {
        // Splitting at quotes puts the strings at the odd positions.
        let pieces: Vec<&str> = list.split('"').collect();
        for word in pieces.iter().step_by(2).flat_map(|piece| piece.split_whitespace()) {
            if KEYWORDS.contains(&word) {
                function.set_attribute(word, "");
            }
        }
        for index in (1..pieces.len()).step_by(2) {
            match pieces[index - 1..] {
                [_, key, "=", value, ..] => function.set_attribute(key, value),
                [before, key, ..] if before != "=" => function.set_attribute(key, ""),
                _ => {}
            }
        }
    }
}
