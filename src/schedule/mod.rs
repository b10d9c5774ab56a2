//! Puts instructions in order, and registers in their places.
//!
//! On a CPU with a machine model, a [`block::TimedBlock`] is straight-line code as the model sees it.
//! It is made from a solution while
//! extraction [weighs](refine) its choices, and from instructions when the result is put
//! [in order](reorder). Both are timed by the [`Simulator`](crate::cost::Simulator).
//!
//! To pipeline a loop, [`loops`] gives it a modulo schedule, and [`expand`] turns that into blocks.
//!
//! On a GPU, a [`Region`] is a block that LLVM has scheduled, which [`fit`] orders to need fewer registers,
//! and an [`Advancer`] to wait less. Each such order is checked before it is [applied](reordered).
//! [`renumber`] packs the registers that LLVM has allocated, and [`separate`] spreads them over the banks.

mod advance;
mod apply;
mod banks;
mod block;
mod clock;
mod cycles;
pub(crate) mod expand;
mod fit;
mod instrs;
mod list;
pub(crate) mod loops;
mod region;
mod renumber;
mod search;
#[cfg(test)]
mod tests;
mod verify;

pub(crate) use advance::{Advancer, Order, TACTICS};
pub(crate) use apply::{long_waits, obstacle, reordered, secured};
pub(crate) use banks::{Wish, Word, separate};
pub(crate) use fit::fit;
pub(crate) use instrs::{cycles, permuted, reorder};
pub(crate) use region::{Counts, File, Region, most};
pub(crate) use renumber::{BANKS, Group, renumber};
pub(crate) use search::refine;
pub(crate) use verify::check_places;
