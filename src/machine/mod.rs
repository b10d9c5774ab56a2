//! What a target is: the [`Target`] trait, its [`Policy`] and capabilities, and generated [`Tables`].
//!
//! A [`Subtarget`] is one CPU with its features, and a [`View`] a function as that CPU sees it.

pub(crate) mod addressing;
mod architecture;
mod built_ins;
mod capabilities;
mod chip;
mod lines;
pub(crate) mod loops;
mod model;
mod opcode;
mod records;
mod registers;
mod subtarget;
mod tables;
mod target;
pub(crate) mod verify;
mod view;

pub(crate) use architecture::{Architecture, SubtargetKey};
pub(crate) use built_ins::BuiltIns;
pub(crate) use capabilities::{
    Exchanges, Fused, FusedSource, LaneEffect, Lanes, LaterPasses, Merge, Operation, Placement,
    PseudoContext, Pseudos, Scheduling,
};
pub(crate) use chip::{Chip, Occupancy, Unit};
pub(crate) use lines::{Lines, NamedLines};
pub(crate) use model::{Hazard, Model, Relation, Timing};
pub(crate) use opcode::{FIELD_BITS, Issue, OpcodeInfo, OperandInfo, Traits, flags_named};
pub(crate) use registers::{Bank, ClassId, Shape};
pub(crate) use subtarget::Subtarget;
pub(crate) use tables::{Features, LazyTables, Opcode, Tables};
pub(crate) use target::{
    Arg, Immediate, OBSERVES_HIDDEN_STATE, Policy, RegisterWords, Role, Size, Slots, Target,
};
pub(crate) use view::View;
