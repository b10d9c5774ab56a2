//! Integers and addresses as sums of registers, constants and a loop's count of trips.
//!
//! Each step of the reasoning replaces a register by what its one definition computes. In SSA form
//! the operands of that definition dominate it, so wherever the register can be read they still hold
//! the values that it was made from. Two addresses with the same terms therefore differ by just their
//! constants. The sums wrap at 32 bits, as the instructions do. A wider address is only followed through
//! copies, since no target reports wider arithmetic.
//!
//! Only uniform registers are followed. A per-lane copy holds its source's value only in the lanes
//! that were active, and after a divergent loop not even there.

use smallvec::{SmallVec, smallvec};

use super::DefUse;
use crate::machine::View;
use crate::machine::addressing::{Addressing, Increment, Sum, Summand};
use crate::mir::{BlockId, Instr, Operand, VReg, name};

/// How many copies and increments are followed from one register.
const MAX_CHAIN: usize = 256;
/// How many sums deep an address is followed.
const MAX_DEPTH: usize = 5;

pub(crate) struct Addresses<'a> {
    view: &'a View<'a>,
    target: &'a dyn Addressing,
    pub def_use: DefUse<'a>,
}

/// Starts as the sum of `terms` and `bias`, and changes by `step` on each trip of a loop.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Progression {
    /// Each register with how far it is shifted left.
    pub terms: SmallVec<[(VReg, u32); 3]>,
    pub bias: i64,
    pub step: i64,
}

/// A PHI that changes by a constant on each trip of its loop.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Induction {
    /// Its value on entry, and the block that gives it.
    pub first: VReg,
    pub preheader: BlockId,
    /// Its value on the next trip, and the block that gives it.
    pub next: VReg,
    pub latch: BlockId,
    /// Never 0.
    pub step: i64,
}

fn wrapped(value: i64) -> i64 {
    (value as i32).into()
}

impl Progression {
    pub fn of(vreg: VReg) -> Self {
        Self { terms: smallvec![(vreg, 0)], ..Self::default() }
    }

    pub fn add_constant(&mut self, value: i64, shift: u32) {
        self.bias = wrapped(self.bias.wrapping_add(value << shift));
    }

    /// The value of a sum, from that of each register in it. `None` if a shift would pass the word's end.
    pub fn of_sum(sum: Sum, value_of: impl Fn(VReg) -> Option<Self>) -> Option<Self> {
        let mut total = sum.left.map_or(Some(Self::default()), &value_of)?;
        let right = value_of(sum.right)?;
        let inner = right.terms.iter().map(|&(_, shift)| shift).max().unwrap_or(0);
        if sum.shift >= i32::BITS - inner {
            return None;
        }
        total.terms.extend(right.terms.iter().map(|&(term, shift)| (term, shift + sum.shift)));
        total.add_constant(right.bias, sum.shift);
        total.step = wrapped(total.step.wrapping_add(right.step << sum.shift));
        Some(total)
    }

    /// Whether the two keep a distance that their biases tell. Both must have their terms in order.
    pub fn is_parallel_to(&self, other: &Self) -> bool {
        self.terms == other.terms && self.step == other.step
    }
}

/// The result and the source of a `COPY` between whole virtual registers.
pub(crate) fn whole_copy(instr: &Instr) -> Option<(VReg, VReg)> {
    match &instr.operands[..] {
        [Operand::Reg(result), source]
            if instr.opcode == name!("COPY") && result.subreg.is_none() =>
        {
            result.vreg().zip(source.whole_read())
        }
        _ => None,
    }
}

impl<'a> Addresses<'a> {
    pub fn new(view: &'a View<'a>, target: &'a dyn Addressing) -> Self {
        Self { view, target, def_use: DefUse::new(view.function) }
    }

    /// The value of an operand, if it is a constant.
    pub fn constant(&self, operand: &Operand) -> Option<i64> {
        match operand {
            Operand::Imm(value) => Some(wrapped(*value)),
            _ => self.constant_in(operand.whole_read()?),
        }
    }

    fn constant_in(&self, vreg: VReg) -> Option<i64> {
        self.target.read_constant(self.def_use.definition(vreg)?)
    }

    /// What the instruction adds to a register, if that is a constant.
    pub fn increment(&self, instr: &Instr) -> Option<Increment> {
        let Increment { result, source, amount } = self.target.read_increment(instr)?;
        let amount = match amount {
            Summand::Imm(value) => value,
            Summand::Reg(vreg) => self.constant_in(vreg)?,
        };
        Some(Increment { result, source, amount })
    }

    /// The integer in `vreg` as another register, unless it is a constant, plus an offset.
    pub fn root(&self, mut vreg: VReg) -> (Option<VReg>, i64) {
        let mut offset = 0;
        for _ in 0..MAX_CHAIN {
            let Some(instr) = self.def_use.definition(vreg) else { break };
            if let Some(source) = self.copied(instr) {
                vreg = source;
            } else if let Some(value) = self.target.read_constant(instr) {
                return (None, offset + value);
            } else if let Some(step) = self.increment(instr).filter(|step| step.result == vreg) {
                vreg = step.source;
                offset += step.amount;
            } else {
                break;
            }
        }
        (Some(vreg), offset)
    }

    /// The source of a copy that gives all of its value to all lanes.
    fn copied(&self, instr: &Instr) -> Option<VReg> {
        let (result, source) = whole_copy(instr)?;
        let view = self.view;
        let is_uniform = view.is_uniform(result) && view.is_uniform(source);
        (is_uniform && view.shape(result).bits == view.shape(source).bits).then_some(source)
    }

    /// `None` unless a PHI of two inputs defines the register, and one is the register plus a constant.
    pub fn induction(&self, phi: VReg) -> Option<Induction> {
        let inputs: SmallVec<[_; 2]> = self.def_use.definition(phi)?.incoming().collect();
        let [one, other] = inputs[..] else { return None };
        for ((first, preheader), (next, latch)) in [(one, other), (other, one)] {
            let next = next.whole_read()?;
            let (root, step) = self.root(next);
            if root == Some(phi) && step != 0 {
                return Some(Induction {
                    first: first.whole_read()?,
                    preheader,
                    next,
                    latch,
                    step,
                });
            }
        }
        None
    }

    /// The same value, with each term as its [`root`](Self::root), and in order.
    pub fn normalized(&self, value: &Progression) -> Progression {
        let mut normal = Progression { terms: SmallVec::new(), ..*value };
        for &(term, shift) in &value.terms {
            let (root, offset) = self.root(term);
            normal.terms.extend(root.map(|root| (root, shift)));
            normal.add_constant(offset, shift);
        }
        normal.terms.sort_unstable();
        normal
    }

    /// The address of an access in `block`, with its terms in order. The step is for each time that
    /// the block branches to itself, and a term may change then too.
    pub fn address(&self, instr: &Instr, block: BlockId) -> Option<Progression> {
        let access = self.target.read_access(instr)?;
        let mut address =
            Progression::of_sum(access.sum(instr)?, |vreg| Some(self.value(vreg, block, 0)))?;
        address.add_constant(access.offset, 0);
        address.terms.sort_unstable();
        Some(address)
    }

    fn value(&self, vreg: VReg, block: BlockId, depth: usize) -> Progression {
        let (root, offset) = self.root(vreg);
        let mut value = match root {
            Some(root) => {
                self.expanded(root, block, depth).unwrap_or_else(|| Progression::of(root))
            }
            None => Progression::default(),
        };
        value.add_constant(offset, 0);
        value
    }

    /// A register in terms of others, if it is a sum or counts the trips of `block`.
    fn expanded(&self, vreg: VReg, block: BlockId, depth: usize) -> Option<Progression> {
        let place = self.def_use.place(vreg).filter(|_| depth < MAX_DEPTH)?;
        if let Some((_, sum)) = self.target.read_sum(self.view.function.instr(place)) {
            return Progression::of_sum(sum, |each| Some(self.value(each, block, depth + 1)));
        }
        let induction =
            self.induction(vreg).filter(|each| place.block == block && each.latch == block)?;
        Some(Progression { step: induction.step, ..self.value(induction.first, block, depth + 1) })
    }
}
