//! The ways to read each operand of an instruction, and their combinations.

use smallvec::{SmallVec, smallvec};

use crate::engine::choices::NewOperand;
use crate::engine::egraph::{Derivation, Id};
use crate::machine::{Arg, Bank, OpcodeInfo};

/// One way to read an operand.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Way {
    Direct(NewOperand, Arg),
    /// From a register of this bank that holds this source.
    Register(Id, Bank),
}

impl Way {
    fn arg(self) -> Arg {
        match self {
            Self::Direct(_, arg) => arg,
            Self::Register(source, bank) => Arg::Reg(bank, usize::from(source) as u64),
        }
    }
}

/// The ways to read one operand, the most direct first.
#[derive(Default)]
pub(super) struct Ways {
    pub all: SmallVec<[Way; 3]>,
    /// Whether the first way takes room, so that a carrier can be cheaper even where both are legal.
    pub is_costly: bool,
    pub reason: Option<Derivation>,
}

impl Ways {
    /// For a field of the instruction.
    pub fn only(value: i64) -> Self {
        Self {
            all: smallvec![Way::Direct(NewOperand::Imm(value), Arg::Imm(value))],
            ..Self::default()
        }
    }
}

/// One way for each source of an instruction.
pub(super) struct Combination<'w> {
    ways: &'w [Ways],
    picks: SmallVec<[u8; 16]>,
    /// All the explicit operands, for the target to judge.
    pub args: SmallVec<[Arg; 12]>,
    /// Two bits of each pick among ways whose first is free.
    pub detours: u32,
    /// The same, where the first is costly.
    pub costly: u32,
}

impl<'w> Combination<'w> {
    /// The most direct one. Every source must have a way.
    pub fn first(info: &OpcodeInfo, ways: &'w [Ways]) -> Self {
        let mut args: SmallVec<_> = smallvec![Arg::Other; info.operands.len()];
        for (arg, each) in std::iter::zip(&mut args[info.defs..], ways) {
            *arg = each.all[0].arg();
        }
        Self { ways, picks: smallvec![0; ways.len()], args, detours: 0, costly: 0 }
    }

    pub fn chosen(&self) -> impl Iterator<Item = &Way> {
        self.ways.iter().zip(&self.picks).map(|(each, &pick)| &each.all[usize::from(pick)])
    }

    /// Counts on, the first source fastest. Returns whether there was another combination.
    pub fn advance(&mut self) -> bool {
        let defs = self.args.len() - self.ways.len();
        for (index, each) in self.ways.iter().enumerate().filter(|(_, each)| each.all.len() > 1) {
            let old = self.picks[index];
            let new = if usize::from(old) + 1 < each.all.len() { old + 1 } else { 0 };
            (self.picks[index], self.args[defs + index]) = (new, each.all[usize::from(new)].arg());
            let bits = if each.is_costly { &mut self.costly } else { &mut self.detours };
            *bits ^= u32::from(old ^ new) << (2 * index.min(15));
            if new > 0 {
                return true;
            }
        }
        false
    }
}
