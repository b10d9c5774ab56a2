//! Finds what is well formed in a user's files, but cannot do what it seems to.

use std::hash::BuildHasher;

use itertools::Itertools;
use rustc_hash::FxBuildHasher;

use super::{Head, Rulebook, Tree};
use crate::lang::semantics::{Definition, Evaluator, TermId, TermInput};
use crate::lang::syntax::{Clauses, Topic};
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
        for (id, instances) in library.rule_instances() {
            let own = instances.into_iter().filter(|_| !library.rules[id].is_shipped);
            let mut rules = own.filter_map(|index| self.compile_rule(index).ok()?);
            let flaw = rules.find_map(|rule| {
                let idle = self.why_never_fires(&rule.pattern, &rule.result);
                let idle = idle.map(|why| format!("can never fire: {why}"));
                idle.or_else(|| {
                    let trees = rule.pattern.walk().into_iter().chain(rule.result.walk());
                    let is_named = |tree: &&Tree| {
                        self.opcode_of(tree).and_then(|info| self.operation(info)).is_some()
                    };
                    let trees = trees.filter(|tree| !is_named(tree));
                    Some(format!("cannot be proved or tested: {}", self.lacks_semantics(trees)?))
                })
            });
            warnings.extend(flaw.and_then(|flaw| {
                let name = Clauses::of(&library.rules[id].form).ok()?.name;
                Some(name.error(format!("rule `{name}` {flaw}")))
            }));
        }
        for opcode in library.catalogue.all(Topic::OwnSemantics).map(|each| library.word(each)) {
            let Some((shipped, theirs)) = library.semantics(opcode).collect_tuple() else {
                continue;
            };
            let differs = || {
                let info = self.subtarget.opcode(opcode)?;
                let (ours, theirs) =
                    (self.definition(info.id)?, self.compile_form(info, &theirs).ok()??);
                Some(disagree(info, [ours, &theirs]))
            };
            if differs() == Some(true) {
                let message = format!(
                    "this disagrees with the shipped semantics of `{opcode}`, which are used instead"
                );
                let hint = format!("they are in {}", shipped.form.source.name);
                warnings.push(theirs.form.error(message).with_hint(hint));
            }
        }
        warnings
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
        let unseen = trees.iter().filter_map(|tree| self.opcode_of(tree)).find_map(|info| {
            let (_, what) = kinds.iter().find(|(traits, _)| info.traits.contains(*traits))?;
            Some(format!("`{}` {what}, and rules see no such instruction", info.text))
        });
        // An instruction without semantics stays where it is, and no pattern looks into it.
        let needs_value = matches!(result, Tree::Variable(_));
        unseen.or_else(|| self.lacks_semantics(trees.into_iter().skip(usize::from(!needs_value))))
    }

    fn lacks_semantics<'t>(&self, trees: impl Iterator<Item = &'t Tree>) -> Option<String> {
        let info = trees
            .filter_map(|tree| self.opcode_of(tree))
            .find(|info| !self.has_definition(info))?;
        Some(format!("`{}` has no semantics", info.text))
    }

    fn opcode_of(&self, tree: &Tree) -> Option<&OpcodeInfo> {
        match tree.as_node()?.head {
            Head::Instr { opcode, .. } => Some(self.subtarget.info(opcode)),
            _ => None,
        }
    }
}

/// Whether the definitions differ in their effects, or on some input in a bit that both give.
fn disagree(info: &OpcodeInfo, sides @ [a, b]: [&Definition; 2]) -> bool {
    let outline = |side: &Definition| {
        let accesses =
            side.accesses.iter().map(|each| (each.space.clone(), each.bits, each.stored.is_some()));
        (accesses.collect_vec(), side.branch.is_some())
    };
    let results = a.outputs.iter().filter_map(|&(output, term)| Some((term, b.output(output)?)));
    let accesses = a.accesses.iter().zip(&b.accesses);
    let accesses =
        accesses.flat_map(|(a, b)| [Some((a.address, b.address)), a.stored.zip(b.stored)]);
    let pairs: Vec<(TermId, TermId)> =
        results.chain(accesses.flatten()).chain(a.branch.zip(b.branch)).collect();
    let mut evaluator = Evaluator::default();
    let mut differ = |(trial, &(left, right)): (u64, &(TermId, TermId))| {
        let [left, right] = [(sides[0], left), (sides[1], right)].map(|(side, term)| {
            evaluator.reset(&side.terms);
            evaluator.eval(&side.terms, term, &mut |input, bits| sample(info, trial, input, bits))
        });
        (left.value ^ right.value) & !(left.unknown | right.unknown) != 0
    };
    outline(a) != outline(b) || (0..TRIALS).cartesian_product(&pairs).any(&mut differ)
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
