//! What instructions compute. Each has one bit-exact definition in `rules/`, which constant
//! folding, the analyses, the interpreter and the proofs all use.

mod compile;
mod definition;
mod eval;
pub(crate) mod float;
mod functions;
mod term;

pub(crate) use compile::{Compiler, has_feature};
pub(crate) use definition::{Definition, MODE_BITS, Output, register_bits};
pub(crate) use eval::{Evaluator, Inputs, apply};
pub(crate) use functions::Functions;
pub(crate) use term::{Input, Prim, Term, TermId, Terms};
