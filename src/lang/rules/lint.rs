//! Finds what is well formed in a user's files, but cannot do what it seems to.

use std::hash::BuildHasher;

use itertools::Itertools;
use rustc_hash::FxBuildHasher;

use super::instances::Instance;
use super::trust::is_inexact;
use super::{Rule, Rulebook, Tree};
use crate::lang::semantics::{Definition, Evaluator, TermId, TermInput};
use crate::lang::syntax::Topic;
use crate::machine::{OpcodeInfo, Traits};
use crate::support::bits::{Bits, mask};
use crate::support::error::Error;

/// On how many inputs two definitions of an opcode are compared.
const TRIALS: u64 = 256;

impl Rulebook {
    /// The warnings about the user's forms on this subtarget.
    pub fn lint(&self) -> Vec<Error> {
        let library = &*self.library;
        let mut warnings = library.families.warnings.clone();
        for instances in library.rule_instances().into_values() {
            warnings.extend(instances.into_iter().find_map(|index| self.lint_rule(index)));
        }
        let symmetries = library.catalogue.all(Topic::Symmetry);
        warnings.extend(symmetries.filter_map(|index| self.lint_symmetry(index)));
        let semantics = library.catalogue.all(Topic::OwnSemantics);
        warnings.extend(semantics.filter_map(|index| self.lint_semantics(library.word(index))));
        warnings
    }

    fn lint_rule(&self, index: usize) -> Option<Error> {
        let instance = self.library.instance(index);
        if instance.is_shipped() {
            return None;
        }
        let rule = self.compile_rule(index).ok()??;
        let (place, subject) = instance.blame();
        if let Some(why) = self.why_never_fires(&rule.pattern, &rule.result) {
            return Some(place.error(format!("{subject} can never fire: {why}")));
        }
        let info = self.untestable_opcode(&rule).filter(|_| !is_inexact(&rule))?;
        Some(untestable(&instance, info))
    }

    fn lint_symmetry(&self, index: usize) -> Option<Error> {
        let instance = self.library.instance(index);
        if instance.is_shipped() {
            return None;
        }
        let info = self.subtarget.opcode(self.library.word(index))?;
        let is_idle = info.is_available
            && !self.spellings(info, &instance).ok()?.is_empty()
            && !self.can_run(info);
        is_idle.then(|| untestable(&instance, info))
    }

    fn lint_semantics(&self, opcode: &str) -> Option<Error> {
        let (shipped, theirs) = self.library.semantics(opcode).collect_tuple()?;
        let info = self.subtarget.opcode(opcode)?;
        if !disagree(info, [self.definition(info.id)?, &self.compile_form(info, &theirs).ok()??]) {
            return None;
        }
        let message = format!(
            "this disagrees with the shipped semantics of `{opcode}`, which are used instead"
        );
        let hint = format!("they are in {}", shipped.form.source.name);
        Some(theirs.form.error(message).with_hint(hint))
    }

    /// The first opcode on either side to which no test can give a value.
    pub(super) fn untestable_opcode(&self, rule: &Rule) -> Option<&OpcodeInfo> {
        let trees = rule.pattern.walk().into_iter().chain(rule.result.walk());
        trees.filter_map(|tree| self.opcode_of(tree)).find(|info| !self.can_run(info))
    }

    /// Why no function can hold what a rule would rewrite, if that is so.
    pub fn why_never_fires(&self, pattern: &Tree, result: &Tree) -> Option<String> {
        let trees = pattern.walk();
        let kinds = [
            (Traits::TERMINATOR, "ends its block"),
            (Traits::CALL, "is a call"),
            (Traits::META, "makes no code"),
            (Traits::VARIADIC, "takes any number of operands"),
        ];
        for info in trees.iter().filter_map(|tree| self.opcode_of(tree)) {
            if let Some((_, what)) = kinds.iter().find(|(traits, _)| info.traits.contains(*traits))
            {
                return Some(format!("`{}` {what}, and rules see no such instruction", info.text));
            }
        }
        // An instruction without semantics stays where it is, and no pattern looks into it.
        let needs_value = matches!(result, Tree::Variable(_));
        let read = trees.into_iter().skip(usize::from(!needs_value));
        let info =
            read.filter_map(|tree| self.opcode_of(tree)).find(|info| !self.has_definition(info))?;
        Some(format!("`{}` has no semantics", info.text))
    }

    fn opcode_of(&self, tree: &Tree) -> Option<&OpcodeInfo> {
        Some(self.subtarget.info(tree.opcode()?))
    }
}

fn untestable(instance: &Instance, info: &OpcodeInfo) -> Error {
    let (place, subject) = instance.blame();
    let why = format!("`{}` has no semantics", info.text);
    let message = format!("{subject} cannot be proved or tested, so it is not applied: {why}");
    place.error(message).with_hint("give them in an `instruction` form")
}

/// Whether the definitions differ in their effects, or on some input in a bit that both give.
fn disagree(info: &OpcodeInfo, [a, b]: [&Definition; 2]) -> bool {
    if a.branch.is_some() != b.branch.is_some() || !accesses(a).eq(accesses(b)) {
        return true;
    }
    let results = a.outputs.iter().filter_map(|&(output, term)| Some((term, b.output(output)?)));
    let accesses = a.accesses.iter().zip(&b.accesses);
    let accesses =
        accesses.flat_map(|(a, b)| [Some((a.address, b.address)), a.stored.zip(b.stored)]);
    let pairs: Vec<(TermId, TermId)> =
        results.chain(accesses.flatten()).chain(a.branch.zip(b.branch)).collect();
    let mut evaluator = Evaluator::default();
    (0..TRIALS).cartesian_product(&pairs).any(|(trial, &(left, right))| {
        let [left, right] = [(a, left), (b, right)].map(|(side, term)| {
            evaluator.reset(&side.terms);
            evaluator.eval(&side.terms, term, &mut |input, bits| sample(info, trial, input, bits))
        });
        (left.value ^ right.value) & !(left.unknown | right.unknown) != 0
    })
}

/// The memory and the width of each, and whether it is a store.
fn accesses(definition: &Definition) -> impl Iterator<Item = (&str, u16, bool)> {
    definition.accesses.iter().map(|each| (&*each.space, each.bits, each.stored.is_some()))
}

/// An edge value or a random one, which is the same for both definitions.
fn sample(info: &OpcodeInfo, trial: u64, input: TermInput, bits: u16) -> Bits {
    let random = |salt: u8| u128::from(FxBuildHasher.hash_one((trial, input, salt)).swap_bytes());
    let top = 1 << (bits.clamp(1, 128) - 1);
    let edges = [0, 1, u128::MAX, top, top - 1, random(1) % 64];
    let value = match input {
        TermInput::Undefined | TermInput::Unspecified => return Bits::unknown(bits),
        TermInput::Lane => random(0) % 32,
        TermInput::Operand(index)
            if let Some(default) = info.operands[usize::from(index)].default =>
        {
            (default as u128) ^ if trial.is_multiple_of(4) { random(0) % 2 } else { 0 }
        }
        _ => edges
            .get(random(0) as usize % (2 * edges.len()))
            .copied()
            .unwrap_or(random(2) << 64 | random(3)),
    };
    Bits::exact(value & mask(bits))
}
