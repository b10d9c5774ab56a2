//! Evaluates terms on partly known bits.
//!
//! One evaluator serves constant folding, the known-bits analysis, guards and the interpreter.

use super::apply::apply;
use super::prim::{Prim, TermInput};
use super::term::{MAX_ARGS, TermId, Terms};
use crate::mir::Name;
use crate::support::bits::Bits;
use crate::support::index::Idx;

/// Supplies the inputs of an expression.
pub(crate) trait Inputs {
    fn input(&mut self, input: TermInput, bits: u16) -> Bits;

    /// Whether to take the hardware's approximations as exact. Only a comparison of two runs may.
    fn trusts_approximations(&self) -> bool {
        false
    }

    /// The value of a function that the semantics only name.
    fn opaque(&mut self, _function: Name, _argument: Bits, bits: u16) -> Bits {
        Bits::unknown(bits)
    }
}

impl<F: FnMut(TermInput, u16) -> Bits> Inputs for F {
    fn input(&mut self, input: TermInput, bits: u16) -> Bits {
        self(input, bits)
    }
}

/// Remembers the terms that it has evaluated, until [`Evaluator::reset`].
#[derive(Default)]
pub(crate) struct Evaluator {
    values: Vec<(u64, Bits)>,
    round: u64,
}

impl Evaluator {
    /// Starts on other terms or other inputs.
    pub fn reset(&mut self, terms: &Terms) {
        self.round += 1;
        if self.values.len() < terms.all.len() {
            self.values.resize(terms.all.len(), (0, Bits::default()));
        }
    }

    /// Recurses no deeper than the limit that the compiler puts on terms.
    pub fn eval(&mut self, terms: &Terms, id: TermId, inputs: &mut impl Inputs) -> Bits {
        let term = &terms[id];
        let result = match (term.prim, self.values[id.get()]) {
            (Prim::Const(value), _) => return Bits::exact(value),
            (_, (round, value)) if round == self.round => return value,
            (Prim::Input(input), _) => inputs.input(input, term.bits),
            (Prim::If, _)
                if let Some(condition) = self.eval(terms, term.args[0], inputs).constant() =>
            {
                self.eval(terms, term.args[if condition == 1 { 1 } else { 2 }], inputs)
            }
            (Prim::Approximate, _) if inputs.trusts_approximations() => {
                self.eval(terms, term.args[0], inputs)
            }
            (Prim::Opaque(function), _) => {
                let argument = self.eval(terms, term.args[0], inputs);
                inputs.opaque(function, argument, term.bits)
            }
            (Prim::LaneBit, _) if let Some(lane) = inputs.input(TermInput::Lane, 32).constant() => {
                self.eval(terms, term.args[0], inputs).slice(lane as u16, 1)
            }
            (prim, _) => {
                let mut args = [(Bits::default(), 0); MAX_ARGS];
                for (slot, &arg) in args.iter_mut().zip(&term.args) {
                    *slot = (self.eval(terms, arg, inputs), terms[arg].bits);
                }
                apply(prim, term.bits, &args[..term.args.len()])
            }
        };
        self.values[id.get()] = (self.round, result);
        result
    }
}
