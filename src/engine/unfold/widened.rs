//! Keeps whole-wave code and ordinary code out of each other's per-lane registers.
//!
//! A register that is written with all lanes on is reused, in all lanes, wherever its value seems
//! dead. If ordinary code shares it, say as a PHI's input, lanes that are switched off lose their
//! value. LLVM merges equal moves after us, so a move of our own is no safer than a shared one.

use super::unfolder::Unfolder;
use crate::engine::choices::{Value, ValueId};
use crate::engine::egraph::Id;
use crate::machine::{Bank, Size};

/// What reading a move counts as in whole-wave code: more than any literal that could replace it.
const MOVE: Size = Size::new(2.0, 16.0);

impl Unfolder<'_, '_> {
    fn is_per_lane(&self, bank: Bank) -> bool {
        !self.lowered.view.subtarget.target.is_uniform(bank)
    }

    /// Whether this site can have a register of this bank only as its input does.
    pub fn is_confined(&self, bank: Bank) -> bool {
        self.site.is_widened && self.is_per_lane(bank)
    }

    /// Whether the input reads whole-wave code here. A new instruction might then need a move of its own.
    pub fn reads_widened(&self) -> bool {
        let mut inputs = self.own_inputs.iter().map(|&value| &self.choices.values[value]);
        inputs.any(|input| self.lowered.sites[input.site].is_widened)
    }

    /// Whether this site may take the value for any that equals it.
    pub fn may_share(&self, value: ValueId) -> bool {
        let Value { site, shape, .. } = self.choices.values[value];
        let is_widened = self.lowered.sites[site].is_widened;
        !(is_widened || self.site.is_widened)
            || !self.is_per_lane(shape.bank)
            || !self.is_move(value)
                && (is_widened == self.site.is_widened || self.own_inputs.contains(&value))
    }

    /// Among what the site's instruction reads in the input, the value that holds `source` in `bank`.
    pub fn own_input(&self, source: Id, bank: Bank) -> Option<ValueId> {
        self.own_inputs.iter().copied().find(|&value| {
            let Value { class, shape, .. } = self.choices.values[value];
            shape.bank.overlaps(bank)
                && class.is_some_and(|class| self.lowered.graph.source(class).class == source)
        })
    }

    /// What it costs here to read these values, beyond the instruction itself.
    pub fn widened_weight(&self, inputs: &[ValueId]) -> f32 {
        let moves = inputs.iter().filter(|&&input| self.site.is_widened && self.is_move(input));
        moves.count() as f32 * self.tariff.weights.of(MOVE)
    }

    /// Whether the value is a constant or a uniform value, in a per-lane register.
    fn is_move(&self, value: ValueId) -> bool {
        let Value { class, shape, .. } = self.choices.values[value];
        let is_uniform = |class| !self.is_per_lane(self.lowered.graph.source(class).shape.bank);
        self.is_per_lane(shape.bank) && class.is_some_and(is_uniform)
    }
}
