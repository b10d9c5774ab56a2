//! What code costs. Extraction, flattening, scheduling and pipelining all ask here.
//!
//! | Question | Answered by |
//! | --- | --- |
//! | What is an instruction, a byte or a cycle worth? | [`Weights`], from the rule files |
//! | What does it come to in this block of this function? | [`Tariff`] |
//! | How many registers may a function on a GPU take? | [`RegisterFile`] |
//! | How many cycles do these instructions take? | [`Simulator`], and on a GPU [`gpu`] |
//!
//! A weight only ever changes a price. What is tried at all is the target's
//! [`Policy`](crate::machine::Policy).

pub mod custom;
pub(crate) mod gpu;
mod registers;
mod simulator;
mod tariff;
mod weights;

pub(crate) use registers::RegisterFile;
pub(crate) use simulator::{Issuing, Producer, Read, Simulator, WriteBack};
pub(crate) use tariff::{Cost, Tariff, in_weights};
pub(crate) use weights::{MAX_WEIGHT, Weights};
