//! Facts about a function that more than one pass needs. There is one of each, for all targets.
//!
//! | Question | Answered by |
//! | --- | --- |
//! | Where is a register defined, and how often is it read? | [`DefUse`] |
//! | Where is it live? | [`Occupied`], and for code that is not yet a function [`Liveness`] |
//! | How many are live at once? | [`LiveRanges`] |
//! | May an instruction run where the input does not run it? | [`effects`] |
//! | What is an address made of, and what counts a loop's trips? | [`Addresses`] |
//! | Which blocks make up the arms of a branch? | [`branches`] |
//! | Can two accesses touch the same bytes? | [`aliasing`] |
//! | What may pass what? | [`dependences`] |

mod addresses;
pub(crate) mod aliasing;
pub(crate) mod branches;
mod def_use;
pub(crate) mod dependences;
pub(crate) mod effects;
mod liveness;
mod pressure;
#[cfg(test)]
mod tests;

pub(crate) use addresses::{Addresses, Induction, Progression, whole_copy};
pub(crate) use def_use::DefUse;
pub(crate) use liveness::{Copies, Footprint, Liveness, Occupied};
pub(crate) use pressure::LiveRanges;
