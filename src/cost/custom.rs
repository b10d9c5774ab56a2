//! What your own costs and guards are told. [`OptimizerBuilder`](crate::OptimizerBuilder) takes them.

use std::fmt;
use std::ops::{Deref, RangeInclusive};
use std::sync::Arc;

use crate::machine::OpcodeInfo;
use crate::support::bits::{Bits, mask};

/// An instruction that [your cost function](crate::OptimizerBuilder::cost) is to price.
#[derive(Clone, Copy, Debug)]
pub struct Candidate<'a> {
    pub(crate) info: &'a OpcodeInfo,
    pub(crate) bytes: Option<u32>,
    pub(crate) immediates: &'a [Option<i64>],
    pub(crate) cost: f32,
}

impl Candidate<'_> {
    /// As in MIR.
    pub fn opcode(&self) -> &str {
        self.info.text
    }

    /// Its size in the code, once its operands are settled.
    pub fn bytes(&self) -> Option<u32> {
        self.bytes
    }

    /// The register class of the operand at this position, counted with the results, unless it is a constant.
    pub fn register_class(&self, operand: usize) -> Option<&str> {
        self.info.operands.get(operand)?.class_name.filter(|_| self.immediate(operand).is_none())
    }

    /// The operand at this position, counted with the results, if it is settled and a constant.
    pub fn immediate(&self, operand: usize) -> Option<i64> {
        *self.immediates.get(operand)?
    }

    /// What eqmir would charge each time that it runs, in the unit of the weights.
    pub fn default_cost(&self) -> f32 {
        self.cost
    }
}

/// What is known of a variable that a rule hands to [your guard](crate::OptimizerBuilder::guard).
#[derive(Clone, Debug)]
pub struct Facts {
    pub(crate) bits: u16,
    pub(crate) known: Bits,
    pub(crate) range: RangeInclusive<i64>,
    pub(crate) uses: u32,
}

impl Facts {
    /// Its width.
    pub fn bits(&self) -> u16 {
        self.bits
    }

    /// Its value, if every bit is known.
    pub fn constant(&self) -> Option<u128> {
        self.known.constant()
    }

    /// The bits that are known to be set.
    pub fn known_ones(&self) -> u128 {
        self.known.min()
    }

    /// The bits that are known to be clear.
    pub fn known_zeros(&self) -> u128 {
        !self.known.max() & mask(self.bits)
    }

    /// The values that it can have as a signed number. Above 64 bits this says nothing.
    pub fn signed_range(&self) -> RangeInclusive<i64> {
        self.range.clone()
    }

    /// How many operands of the input read it.
    pub fn uses(&self) -> u32 {
        self.uses
    }
}

/// A function of the caller's.
pub(crate) struct Hook<F: ?Sized>(pub Arc<F>);

pub(crate) type CostHook = Hook<dyn Fn(&Candidate) -> f32 + Send + Sync>;
pub(crate) type GuardHook = Hook<dyn Fn(&[Facts]) -> bool + Send + Sync>;

impl<F: ?Sized> Clone for Hook<F> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<F: ?Sized> Deref for Hook<F> {
    type Target = F;

    fn deref(&self) -> &F {
        &self.0
    }
}

impl<F: ?Sized> fmt::Debug for Hook<F> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("<function>")
    }
}

// An optimizer keeps nothing of a run, so one that a hook's panic has ended leaves it as it was.
impl<F: ?Sized> std::panic::UnwindSafe for Hook<F> {}
impl<F: ?Sized> std::panic::RefUnwindSafe for Hook<F> {}
