//! The one model of time on a GPU.
//!
//! | Step | |
//! | --- | --- |
//! | What does one instruction ask of the chip? | [`Work`] |
//! | How long does one wave take over a run of them? | [`Wave`] |
//! | How long does a kernel take, with waves that hide each other's waits? | [`Load`] |
//!
//! Choices among single instructions stop at the first step, and add up issue
//! [`Slots`](crate::machine::Slots). The constants are the target's [`Chip`](crate::machine::Chip).
//! The model knows nothing of addresses, and so nothing of cache hits or bank conflicts. Its
//! bandwidth is therefore that of the second cache, which is the most that a kernel can get.

mod load;
mod wave;
mod work;

pub(crate) use load::Load;
pub(crate) use wave::{Arrival, Wave};
pub(crate) use work::{Work, issue_slots};
