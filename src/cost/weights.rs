//! The numbers in a target's `weights.rules`.

use rustc_hash::FxHashMap;

use crate::custom::{Candidate, CostHook};
use crate::machine::{Arg, Opcode, OpcodeInfo, Size, Slots};

/// The largest weight, which keeps every sum of costs far from overflow.
pub(crate) const MAX_WEIGHT: f32 = 10_000.0;
const WORD_BYTES: f32 = 4.0;
const TIME_SHARE_FOR_SIZE: f32 = 0.05;

/// What extraction minimizes, from `(weight NAME NUMBER)` forms.
#[derive(Clone, Debug, Default)]
pub(crate) struct Weights {
    pub instruction: f32,
    pub byte: f32,
    /// Added to each block's frequency, so that code counts where it seldom runs too.
    pub cold: f32,
    /// What a slot beside the vector unit is worth, as a share of one of that unit.
    pub scalar_share: f32,
    /// The share of the instructions that could issue in pairs which do.
    pub paired_share: f32,
    /// For each operand that is a register.
    pub register_read: f32,
    /// For a `COPY` or a `REG_SEQUENCE` that the register allocator should remove.
    pub bookkeeping: f32,
    /// For a constant that is joined into a wider register, and so may be moved again.
    pub joined_constant: f32,
    /// For a half of a pair of registers that must be moved there, since it is in use elsewhere.
    pub misplaced_half: f32,
    /// For keeping 32 bits of a register alive for long beyond its last use in the input.
    pub pressure: f32,
    /// For switching lanes off for one arm of a branch, and on again.
    pub branch: f32,
    /// For writing a part of a register, where the target stalls when it then reads the whole.
    pub partial_write: f32,
    /// For each cycle of a block, on a CPU with a machine model.
    pub cycle: f32,
    /// The cycles that one more instruction of a pipelined loop must save in each run of it.
    pub loop_growth: f32,
    /// The share of a function with loops that shipped rules must save, where nothing else would change it.
    pub least_gain: f32,
    /// Added for each use of an opcode.
    pub opcodes: FxHashMap<Opcode, f32>,
    /// The caller's, which has the last word on each instruction.
    pub hook: Option<CostHook>,
}

impl Weights {
    pub fn of(&self, size: Size) -> f32 {
        let time = size.slots.map_or(size.instructions, |slots| self.time(slots));
        time * self.instruction + size.bytes * self.byte
    }

    /// The same where size comes first: a word counts as an instruction, and time breaks ties.
    pub fn for_size(&self, size: Size) -> f32 {
        size.bytes / WORD_BYTES * self.instruction + self.of(size) * TIME_SHARE_FOR_SIZE
    }

    /// The cycles for which one wave issues.
    pub fn cycles(&self, slots: Slots) -> f32 {
        slots.vector - slots.pairable * self.paired_share / 2.0 + slots.other
    }

    fn time(&self, slots: Slots) -> f32 {
        self.cycles(Slots { other: slots.other * self.scalar_share, ..slots })
    }

    /// What is added for this opcode.
    pub fn extra(&self, opcode: Opcode) -> f32 {
        self.opcodes.get(&opcode).copied().unwrap_or(0.0)
    }

    /// An instruction with this opcode, before its operands are settled.
    pub fn of_opcode(&self, info: &OpcodeInfo) -> f32 {
        let time = info.issue.map_or(1.0, |issue| self.time(issue.slots(true)));
        self.priced(info, &[], time * self.instruction + self.extra(info.id))
    }

    /// What the caller makes of an instruction for which we would charge `cost`.
    pub fn priced(&self, info: &OpcodeInfo, args: &[Arg], cost: f32) -> f32 {
        let Some(hook) = &self.hook else { return cost };
        let immediates: Vec<_> = args
            .iter()
            .map(|arg| if let Arg::Imm(value) = *arg { Some(value) } else { None })
            .collect();
        let price = hook(&Candidate { opcode: info.text, immediates: &immediates, cost });
        if price.is_nan() { cost } else { price.clamp(0.0, MAX_WEIGHT.max(cost)) }
    }

    /// Each weight, by its name in a rule file.
    pub fn named(&mut self) -> [(&'static str, &mut f32); 15] {
        [
            ("instruction", &mut self.instruction),
            ("byte", &mut self.byte),
            ("cold", &mut self.cold),
            ("scalar-share", &mut self.scalar_share),
            ("paired-share", &mut self.paired_share),
            ("register-read", &mut self.register_read),
            ("bookkeeping", &mut self.bookkeeping),
            ("joined-constant", &mut self.joined_constant),
            ("misplaced-half", &mut self.misplaced_half),
            ("pressure", &mut self.pressure),
            ("branch", &mut self.branch),
            ("partial-write", &mut self.partial_write),
            ("cycle", &mut self.cycle),
            ("loop-growth", &mut self.loop_growth),
            ("least-gain", &mut self.least_gain),
        ]
    }
}
