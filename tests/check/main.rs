//! The interpreter, the proofs and the property tests, and whether they can fail.

#[path = "../common/mod.rs"]
mod common;
mod compare;
mod discover;
mod final_code;
mod ground_truth;
mod hazards;
mod mutants;
mod rules;
mod sharpness;
