//! Tests a claim by running both of its sides on values that pass its guards.
//!
//! This is the test of `eqmir rules test`, and the one that a user's rule must pass before it is applied.
//!
//! A failure stops a build, so it has to be real. The pattern is run with every bit that the
//! semantics leave open marked as such: a NaN's payload, an undefined half, the sign of a zero. The
//! result is run with one arbitrary choice for each of its open bits. A trial fails only if the two
//! then differ in a bit that the pattern defines, and no broken promise has made the pattern poison.
//! So it fails only if a machine could show the difference.
//! The exception is a result that the semantics do not describe, for which a hash stands.

mod memory;
mod values;
mod wave;

use itertools::Itertools;

use self::values::Values;
use self::wave::{Side, Wave, Window};
use crate::lang::rules::{Claim, Rule, Rulebook, Symmetry, Tree, Trial};
use crate::lang::semantics::{Known, TermId};
use crate::machine::{OpcodeInfo, Role};
use crate::support::bits::{Bits, MAX_BITS, mask};
use crate::support::hash::mix;

/// How many trials an instance gets before it is first applied, and then at each new kind of match.
const TRIALS_IN_GENERAL: u32 = 2048;
const TRIALS_AT_MATCH: u32 = 128;
/// After this many searches for values without one success, the guards are taken to be out of reach.
const MAX_VAIN_SEARCHES: u32 = 48;

/// A claim, and how to try it.
pub(crate) struct Experiment<'a> {
    pub book: &'a Rulebook,
    pub claim: &'a Claim,
    pub is_symmetry: bool,
    /// What a match knows of each variable and then of the mode, or nothing.
    pub facts: &'a [Known],
}

/// `facts` has what a match knows of each variable and then of the mode, or nothing for any values.
pub(super) fn try_rule(book: &Rulebook, rule: &Rule, facts: &[Known]) -> Trial {
    let claim = &Claim::rule(rule);
    let trials = if facts.is_empty() { TRIALS_IN_GENERAL } else { TRIALS_AT_MATCH };
    Experiment { book, claim, is_symmetry: false, facts }.run(trials, 0)
}

pub(super) fn try_symmetry(book: &Rulebook, info: &OpcodeInfo, other: &Symmetry) -> Trial {
    let results = info.defs + usize::from(book.subtarget.implicit_result(info).is_some());
    for result in 0..results.max(1) as u8 {
        let claim = &Claim::symmetry(&book.subtarget, info.id, other, result);
        match (Experiment { book, claim, is_symmetry: true, facts: &[] }).run(TRIALS_IN_GENERAL, 0)
        {
            Trial::Passed => {}
            other => return other,
        }
    }
    Trial::Passed
}

impl Experiment<'_> {
    /// Each opcode of the claim must have semantics, or a named operation.
    pub fn run(&self, trials: u32, seed: u64) -> Trial {
        let mut wave = Wave::new(self.book, self.claim);
        let mut values = Values::new(self, &wave, seed);
        let effects = [&self.claim.pattern, &self.claim.result].map(|side| {
            if self.claim.changes_accesses { Vec::new() } else { self.book.effects(side) }
        });
        let mut outcome = Trial::NoValues;
        for trial in 0..trials {
            if outcome == Trial::NoValues && trial == MAX_VAIN_SEARCHES {
                break;
            }
            let is_chosen = values.choose(&mut wave, mix((seed, trial)));
            if !is_chosen || self.claim.changes_accesses && !self.is_aligned(&wave) {
                continue;
            }
            if let Some(difference) = self.difference(&wave, &effects)
                && !wave.is_poisoned()
            {
                return Trial::Failed(self.counterexample(&wave, difference));
            }
            outcome = Trial::Passed;
        }
        outcome
    }

    /// The first thing that the two sides do differently, as two lines of a counterexample.
    fn difference(
        &self,
        wave: &Wave,
        [before, after]: &[Vec<(String, TermId)>; 2],
    ) -> Option<[(String, String); 2]> {
        let Claim { pattern, result, .. } = self.claim;
        if self.claim.changes_accesses
            && let Some(difference) = self.difference_in_memory(wave)
        {
            return Some(difference);
        }
        let names = [before, after].map(|effects| effects.iter().map(|(name, _)| name).join(", "));
        if names[0] != names[1] {
            return Some(lines("'s effects", names));
        }
        for ((name, left), (_, right)) in before.iter().zip(after) {
            let widths = [wave.term_bits(pattern, *left), wave.term_bits(result, *right)];
            let found = compare(widths, |side, window| match side {
                Side::Pattern => wave.effect(pattern, *left, side, window),
                Side::Result => wave.effect(result, *right, side, window),
            });
            if let Some(values) = found {
                return Some(lines(&format!("'s {name}"), values));
            }
        }
        let found = compare([wave.bits(pattern); 2], |side, window| match side {
            Side::Pattern => wave.read(pattern, side, wave.lane, window),
            Side::Result => wave.read(result, side, wave.lane, window),
        });
        found.map(|values| lines("", values))
    }

    fn counterexample(&self, wave: &Wave, difference: [(String, String); 2]) -> String {
        let subtarget = &self.book.subtarget;
        let mut lines = Vec::new();
        for (slot, (name, bits)) in self.claim.variables.iter().enumerate() {
            let window = Window::whole(*bits);
            let value = wave.read(&Tree::Variable(slot), Side::Pattern, wave.lane, window);
            lines.push((name.clone(), hexadecimal(value, window.bits)));
        }
        if let Some(mode) = subtarget.register_for(Role::Mode) {
            lines.push((format!("${mode}"), format!("{:#010x}", wave.mode())));
        }
        if let Some(lanes) = subtarget.register_for(Role::Lanes) {
            lines.push((format!("${lanes}"), format!("{:#x}", wave.active)));
            lines.push(("lane".into(), wave.lane.to_string()));
        }
        lines.extend(difference);
        let width = lines.iter().map(|(name, _)| name.len()).max().unwrap_or(0);
        lines.iter().map(|(name, value)| format!("{name:width$} = {value}")).join("\n")
    }
}

/// The first pieces of two values that differ in a bit which the pattern defines.
fn compare(widths: [u16; 2], read: impl Fn(Side, Window) -> Bits) -> Option<[String; 2]> {
    for window in Window::covering(widths[0].max(widths[1])) {
        let expected = read(Side::Pattern, window);
        let found = read(Side::Result, window);
        if (expected.value ^ found.value) & !expected.unknown & mask(window.bits) != 0 {
            return Some([expected, found].map(|value| hexadecimal(value, window.bits)));
        }
    }
    None
}

fn lines(what: &str, [pattern, result]: [String; 2]) -> [(String, String); 2] {
    [(format!("the pattern{what}"), pattern), (format!("the result{what}"), result)]
}

fn hexadecimal(value: Bits, bits: u16) -> String {
    let digits = usize::from(bits.min(MAX_BITS).div_ceil(4));
    match value.unknown {
        0 => format!("0x{:0digits$x}", value.value),
        open => format!("0x{:0digits$x}, but for the bits 0x{open:0digits$x}", value.value),
    }
}
