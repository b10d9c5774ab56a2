//! One basic block, as the machine model sees it.

use smallvec::SmallVec;

use crate::analysis::dependences::Mobility;
use crate::machine::{Bank, OpcodeInfo, Role, Scheduling, Shape, Subtarget, Timing, Traits, View};
use crate::mir::{Instr, InstrFlags, name};

pub(super) const WHOLE_BANK: i32 = 1 << 16;

#[derive(Clone, Copy, Debug)]
pub(super) struct TimedInput {
    /// The producer's position in the block, and which of its results this is.
    pub from: usize,
    pub result: usize,
    /// The position among the reader's operands.
    pub operand: usize,
    pub is_tied: bool,
}

/// An instruction, or a value from outside the block.
#[derive(Clone, Debug)]
pub(super) struct TimedOp<'m> {
    /// `None` for what leaves no instruction behind, such as a copy that will be coalesced.
    pub timing: Option<&'m Timing>,
    pub hazard_sets: u32,
    pub mobility: Mobility,
    pub inputs: SmallVec<[TimedInput; 3]>,
    /// For a PHI, what the block's previous trip hands it.
    pub carried: Option<TimedInput>,
    /// The bank of its result, and how much of the bank that takes, out of [`WHOLE_BANK`].
    pub share: (Bank, i32),
    /// Whether the result outlives the block.
    pub is_live_out: bool,
    /// Whether an operand that it overwrites is still needed, and so must be copied first.
    pub needs_copy: bool,
    /// What must come before it, besides its inputs.
    pub after: SmallVec<[usize; 2]>,
}

pub(super) struct TimedBlock<'m> {
    pub subtarget: &'m Subtarget,
    pub scheduling: &'m dyn Scheduling,
    /// In source order, each after its inputs.
    pub ops: Vec<TimedOp<'m>>,
    /// Whether the block is a whole loop.
    pub repeats: bool,
}

impl<'m> TimedBlock<'m> {
    /// Something that only passes its inputs on.
    pub fn passing(&self, shape: Shape) -> TimedOp<'m> {
        let share = |file: u32| i32::from(shape.bits) * WHOLE_BANK / file as i32;
        TimedOp {
            timing: None,
            hazard_sets: 0,
            mobility: Mobility::Free,
            inputs: SmallVec::new(),
            carried: None,
            share: (shape.bank, self.scheduling.file_bits(shape).map_or(0, share)),
            is_live_out: false,
            needs_copy: false,
            after: SmallVec::new(),
        }
    }

    /// Ordered operations all keep their order here, which is how one stays that we may not move.
    fn limited(&self, mobility: Mobility, may_move: bool) -> Mobility {
        if mobility == Mobility::Free && !may_move { Mobility::Ordered } else { mobility }
    }

    /// An instruction with just the operands of its description.
    pub fn described(&self, info: &OpcodeInfo, flags: InstrFlags, shape: Shape) -> TimedOp<'m> {
        let hazard_sets = self.scheduling.hazard_sets(info);
        let mobility =
            self.limited(Mobility::of_opcode(info, flags), self.scheduling.may_move(info));
        let timing =
            (!info.traits.contains(Traits::META)).then(|| self.scheduling.model().timing(info.id));
        TimedOp { timing, hazard_sets, mobility, ..self.passing(shape) }
    }

    /// An instruction of the function in `view`, still without its inputs.
    pub fn instruction(&self, view: &View, instr: &Instr) -> TimedOp<'m> {
        let shape = instr.defs().next().map_or(Shape::default(), |vreg| view.shape(vreg));
        let bookkeeping =
            [name!("COPY"), name!("REG_SEQUENCE"), name!("INSERT_SUBREG"), name!("IMPLICIT_DEF")];
        let is_bookkeeping = instr.is_phi() || bookkeeping.contains(&instr.opcode);
        let mut op = match view.info(instr) {
            Some(info) if !is_bookkeeping => self.described(info, instr.flags, shape),
            _ => self.passing(shape),
        };
        // Physical registers are not told apart here. A copy of one is how a call gets its arguments.
        let mut physical = instr.physical_regs().map(|(name, _)| name);
        op.mobility = match Mobility::of(view, instr) {
            Mobility::Barrier => Mobility::Barrier,
            _ if is_bookkeeping && physical.next().is_some() => Mobility::Barrier,
            _ => self.limited(
                op.mobility,
                physical.all(|name| self.subtarget.role(name) == Some(Role::Mode)),
            ),
        };
        op
    }

    /// Finds the copies that tied operands need, and the order that avoids needing more.
    pub fn finish(&mut self) {
        let mut readers: Vec<SmallVec<[usize; 4]>> = vec![SmallVec::new(); self.ops.len()];
        for (position, op) in self.ops.iter().enumerate() {
            op.inputs.iter().for_each(|input| readers[input.from].push(position));
        }
        // The readers of a register go before what overwrites it, if they did in the source.
        let overwrites = |ops: &mut [TimedOp], writer: usize, old: usize| {
            let earlier = readers[old].iter().filter(|&&reader| reader < writer);
            ops[writer].after.extend(earlier.copied());
        };
        let mut last_ordered = None;
        for position in 0..self.ops.len() {
            if self.ops[position].mobility == Mobility::Ordered {
                self.ops[position].after.extend(last_ordered.replace(position));
            }
            if let Some(carried) = self.ops[position].carried {
                overwrites(&mut self.ops, carried.from, position);
            }
            let op = &self.ops[position];
            let tied = op.inputs.iter().find(|input| input.is_tied && op.timing.is_some());
            if let Some(&TimedInput { from, .. }) = tied {
                let is_read_later = |&reader: &usize| {
                    let reads = |input: &TimedInput| {
                        input.from == from && Some(input.result) == tied.map(|tied| tied.result)
                    };
                    reader > position && self.ops[reader].inputs.iter().any(reads)
                };
                let is_needed =
                    self.ops[from].is_live_out || readers[from].iter().any(is_read_later);
                self.ops[position].needs_copy = is_needed;
                if !is_needed {
                    overwrites(&mut self.ops, position, from);
                }
            }
        }
    }
}
