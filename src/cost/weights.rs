//! The numbers in a target's `weights.rules`.

use rustc_hash::FxHashMap;

use super::custom::{Candidate, CostHook};
use crate::machine::{Arg, Opcode, OpcodeInfo, Size, Slots};

/// The largest weight, which keeps every sum of costs far from overflow.
pub(crate) const MAX_WEIGHT: f32 = 10_000.0;
const WORD_BYTES: f32 = 4.0;
const TIME_SHARE_FOR_SIZE: f32 = 0.05;

/// Declares [`Weights`], from each number's field and its name in a rule file.
macro_rules! weights {
    ($($(#[$doc:meta])* $field:ident = $name:literal,)*) => {
        /// What the passes minimize, and the other tuned numbers, from `(weight NAME NUMBER)` forms.
        #[derive(Clone, Debug, Default)]
        pub(crate) struct Weights {
            $($(#[$doc])* pub $field: f32,)*
            /// Added for each use of an opcode.
            pub opcodes: FxHashMap<Opcode, f32>,
            /// The caller's, which has the last word on each instruction.
            pub hook: Option<CostHook>,
        }

        impl Weights {
            /// Each weight, by its name in a rule file.
            pub fn named(&mut self) -> Vec<(&'static str, &mut f32)> {
                vec![$(($name, &mut self.$field)),*]
            }
        }
    };
}

weights! {
    instruction = "instruction",
    byte = "byte",
    /// Added to each block's frequency, so that code counts where it seldom runs too.
    cold = "cold",
    /// What a slot beside the vector unit is worth, as a share of one of that unit.
    scalar_share = "scalar-share",
    /// The share of the instructions that could issue in pairs which do.
    paired_share = "paired-share",
    /// For each operand that is a register.
    register_read = "register-read",
    /// For a `COPY` or a `REG_SEQUENCE` that the register allocator should remove.
    bookkeeping = "bookkeeping",
    /// For a constant that is joined into a wider register, and so may be moved again.
    joined_constant = "joined-constant",
    /// For a half of a pair of registers that must be moved there, since it is in use elsewhere.
    misplaced_half = "misplaced-half",
    /// For keeping 32 bits of a register alive for long beyond its last use in the input.
    pressure = "pressure",
    /// How many times dearer that is where the caller puts registers first.
    registers_first = "registers-first",
    /// For each trip to the device's memory, and for each byte that a lane moves on it, on top of the slot.
    far_access = "far-access",
    far_byte = "far-byte",
    /// For switching lanes off for one arm of a branch, and on again.
    branch = "branch",
    /// For writing a part of a register, where the target stalls when it then reads the whole.
    partial_write = "partial-write",
    /// For each cycle of a block, on a CPU with a machine model.
    cycle = "cycle",
    /// Once this share of a bank's registers is live, the list scheduler keeps to the source's order.
    crowded_share = "crowded-share",
    /// The cycles that one more instruction of a pipelined loop must save in each run of it.
    loop_growth = "loop-growth",
    /// The share of a loop's time that pipelining must save if results are written back in order.
    least_loop_gain = "least-loop-gain",
    /// The same if they are written back in any order. Less is within the error of the models.
    least_unordered_gain = "least-unordered-gain",
    /// The same as a share of the function's time, since any change may upset its register allocation.
    least_function_gain = "least-function-gain",
    /// The cycles that the shortest expected run of a loop may lose.
    shortest_run_loss = "shortest-run-loss",
    /// The same for the next shortest.
    short_run_loss = "short-run-loss",
    /// The same two for a loop inside another, where short runs are often the usual ones.
    nested_shortest_run_loss = "nested-shortest-run-loss",
    nested_short_run_loss = "nested-short-run-loss",
    /// A loop with this share of its function's time is hot, and a cooler one may grow less.
    hot_share = "hot-share",
    /// How much more a loop counts for being inside another.
    nested_heat = "nested-heat",
    /// The cycles for saving and restoring a register, or spilling and reloading one.
    save_cycles = "save-cycles",
    /// The cycles of the comparison and the branch by which a short run goes straight to the remainder.
    check_cycles = "check-cycles",
    /// What a short run must gain on a CPU that hides no latency.
    setup_cycles = "setup-cycles",
    /// The cycles on each trip that a loop saves if the CPU counts it.
    count_cycles = "count-cycles",
    /// The cycles on each trip for refilling the pipeline after a branch of ours in its place.
    refill_cycles = "refill-cycles",
    /// The most instructions in an arm of a loop's branch that is to become straight code.
    longest_arm = "longest-arm",
    /// The longest latency in such an arm. A division is worth its branch.
    slowest_in_arm = "slowest-in-arm",
    /// The share of a function with loops that shipped rules must save, where nothing else would change it.
    least_gain = "least-gain",
    /// What a constant costs above its branches, as a multiple of its cost in them. It leaves the
    /// neighbours there that it could issue with.
    hoisting_margin = "hoisting-margin",
    /// A computation may move above its branches to a block that runs so many times as often as all its copies.
    speculation = "speculation",
    /// What is left of the price of an instruction that a later pass should merge, since that may yet fail.
    merged_share = "merged-share",
    /// The registers that LLVM's schedule is likely to need, as a multiple of those in source order.
    register_overlap = "register-overlap",
    /// The registers that allocation loses to gaps between wide ones.
    wasted_registers = "wasted-registers",
    /// A site within so many registers of the input's peak may be the peak once the code is scheduled.
    peak_margin = "peak-margin",
    /// What each of three rounds of extraction adds for a register at a crowded site, in instructions.
    first_surcharge = "first-surcharge",
    second_surcharge = "second-surcharge",
    third_surcharge = "third-surcharge",
    /// The share of a function's cycles that recomputing may add.
    recompute_share = "recompute-share",
    /// The instructions beyond which a block counts as long.
    long_block = "long-block",
    /// The share of its most registers that a kernel must need in source order for its schedule to be looked at.
    watched_share = "watched-share",
    /// A scheduled block that needs more than this share of the most registers is likely to spill.
    spill_share = "spill-share",
    /// The share that such a block is brought down to.
    safe_share = "safe-share",
    /// A block is scheduled if its waits are at least this share of a wave's time.
    waiting_share = "waiting-share",
    /// The share of the time that a new order must save, and how much more if it gives up a wave.
    scheduling_gain = "scheduling-gain",
    wave_margin = "wave-margin",
    /// The share of its latency that a load must hide to be moved to another block.
    least_hidden_share = "least-hidden-share",
    /// The share of a load's latency from which a wait for it is kept in its place against LLVM's later scheduler.
    pinned_share = "pinned-share",
    /// The share of its registers that a schedule may keep live, and how many fewer, since allocation leaves gaps.
    usable_share = "usable-share",
    spare_registers = "spare-registers",
    /// How many fewer still of the scalar ones, some of which LLVM reserves.
    spare_scalars = "spare-scalars",
    /// The banks of a kernel's registers are looked at if this share of the instructions in its loops could issue in pairs.
    pairable_share = "pairable-share",
    /// For each word that a merged load fetches, as a share of a load.
    loaded_word = "loaded-word",
    /// What is left of the price of a load that starts where another ends, since LLVM may join them.
    touching_load = "touching-load",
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
        self.priced(info, &[], None, time * self.instruction + self.extra(info.id))
    }

    /// What the caller makes of an instruction for which we would charge `cost`.
    pub fn priced(&self, info: &OpcodeInfo, args: &[Arg], bytes: Option<u32>, cost: f32) -> f32 {
        let Some(hook) = &self.hook else { return cost };
        let immediates: Vec<_> = args
            .iter()
            .map(|arg| if let Arg::Imm(value) = *arg { Some(value) } else { None })
            .collect();
        let price = hook(&Candidate { info, bytes, immediates: &immediates, cost });
        if price.is_nan() { cost } else { price.clamp(0.0, MAX_WEIGHT.max(cost)) }
    }
}
