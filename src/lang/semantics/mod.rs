//! What instructions compute. Each has one bit-exact definition in `rules/`, which constant
//! folding, the analyses, the interpreter and the proofs all use.

mod apply;
mod classes;
mod compile;
mod definition;
mod demand;
mod eval;
pub(crate) mod float;
mod float_eval;
mod functions;
pub(crate) mod poison;
mod prim;
mod ranges;
pub(crate) mod samples;
mod term;

pub(crate) use apply::apply;
pub(crate) use classes::Floats;
pub(crate) use compile::{Compiler, has_feature};
pub(crate) use definition::{Access, Definition, MODE_BITS, Output, register_bits};
pub(crate) use demand::demanded_bits;
pub(crate) use eval::{Evaluator, Inputs};
pub(crate) use float_eval::{FloatEvaluator, FloatInputs};
pub(crate) use functions::Functions;
pub(crate) use prim::{Prim, TermInput};
pub(crate) use ranges::{Known, Range, RangeEvaluator};
pub(crate) use term::{Term, TermId, Terms};
