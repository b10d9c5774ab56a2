//! Registers, lanes and control flow.

use itertools::Itertools;
use smallvec::SmallVec;

use super::program::{ROW_BITS, RegisterPlace, SsaBlock, SsaProgram, SsaSource, SsaStep};
use crate::check::input::Input;
use crate::check::memory::SparseMemory;
use crate::check::promises;
use crate::check::run::{Ending, Event, Run, Runnable, Word, kind_of_value};
use crate::lang::semantics::{Evaluator, MODE_BITS};
use crate::machine::Role;
use crate::mir::{BlockId, Instr, Operand};
use crate::support::bits::{Bits, MAX_BITS, mask};
use crate::support::hash::{mix, noise};

#[derive(Clone, Copy)]
struct RowCell {
    value: u32,
    unknown: u32,
}

/// The lanes that run, each by its *slot*. One more slot holds the view of the whole wave.
pub(super) struct RegisterRows {
    pub lanes: Vec<u8>,
    pub active: SmallVec<[usize; 8]>,
    pub exec: u64,
    /// The witness for undefined bits.
    pub garbage: u128,
    cells: Vec<RowCell>,
}

pub(super) enum Flow {
    Next,
    Jump(BlockId),
    Return,
}

pub(super) struct Interpreter<'p, 'a> {
    pub program: &'p SsaProgram<'a>,
    pub input: &'p Input,
    pub registers: RegisterRows,
    pub evaluator: Evaluator,
    pub run: Run<'a>,
    /// Memory as the function found it.
    pub constants: SparseMemory<'a>,
    spoiled: Option<&'p Instr>,
}

/// The offset and width of each piece of a value that is small enough to compute with.
pub(super) fn chunks(bits: u16) -> impl Iterator<Item = (u16, u16)> {
    (0..bits).step_by(MAX_BITS.into()).map(move |offset| (offset, MAX_BITS.min(bits - offset)))
}

impl RegisterRows {
    pub fn wave(&self) -> usize {
        self.lanes.len()
    }

    pub fn lane(&self, slot: usize) -> u8 {
        self.lanes.get(slot).copied().unwrap_or(0)
    }

    pub fn undefined(&self, bits: u16) -> Bits {
        Bits { value: self.garbage & mask(bits), unknown: mask(bits) }
    }

    pub fn read(&self, source: &SsaSource, slot: usize, offset: u16, bits: u16) -> Bits {
        match *source {
            SsaSource::Register(ref place) => self.read_place(place, slot, offset, bits),
            SsaSource::Undefined => self.undefined(bits),
            SsaSource::Constant(value, MAX_BITS) => Bits::exact(value).slice(offset, bits),
            SsaSource::Constant(value, each) => {
                let repeat = |all: Bits, at| all.insert(at, each, Bits::exact(value));
                (0..bits).step_by(each.into()).fold(Bits::default(), repeat).slice(0, bits)
            }
        }
    }

    /// Bits beyond the register are undefined.
    pub fn read_place(&self, place: &RegisterPlace, slot: usize, offset: u16, bits: u16) -> Bits {
        let is_gathered = slot == self.wave() && place.is_per_lane == Some(true);
        let slot = if is_gathered { self.active.first().copied().unwrap_or(slot) } else { slot };
        let (mut all, mut done) = (self.undefined(bits), 0);
        while done < bits.min(place.bits.saturating_sub(offset)) {
            let at = place.offset + offset + done;
            let count = (ROW_BITS - at % ROW_BITS).min(bits - done).min(place.bits - offset - done);
            let cell = self.cells[self.index(place, at, slot)];
            let cell = Bits { value: cell.value.into(), unknown: cell.unknown.into() };
            if count == ROW_BITS && bits == ROW_BITS {
                return cell;
            }
            all = all.insert(done, count, cell.slice(at % ROW_BITS, count));
            done += count;
        }
        all
    }

    fn index(&self, place: &RegisterPlace, at: u16, slot: usize) -> usize {
        place.rows[usize::from(at / ROW_BITS)] as usize * (self.wave() + 1) + slot
    }

    /// Writing the wave's slot writes every lane's too.
    pub fn write(
        &mut self,
        place: &RegisterPlace,
        slot: usize,
        offset: u16,
        bits: u16,
        value: Bits,
    ) {
        let (bits, mut done) = (bits.min(place.bits.saturating_sub(offset)), 0);
        while done < bits {
            let at = place.offset + offset + done;
            let count = (ROW_BITS - at % ROW_BITS).min(bits - done);
            let (part, shift) = (value.slice(done, count), at % ROW_BITS);
            let keep = !((mask(count) as u32) << shift);
            let last = self.index(place, at, slot);
            let first = if slot == self.wave() { last - slot } else { last };
            for cell in &mut self.cells[first..=last] {
                cell.value = cell.value & keep | (part.value as u32) << shift;
                cell.unknown = cell.unknown & keep | (part.unknown as u32) << shift;
            }
            done += count;
        }
    }

    pub fn copy(
        &mut self,
        from: &SsaSource,
        to: &RegisterPlace,
        slot: usize,
        (start, bits): (u16, u16),
    ) {
        for (offset, bits) in chunks(bits) {
            self.write(to, slot, start + offset, bits, self.read(from, slot, offset, bits));
        }
    }

    /// The active lanes' slots, or only the wave's.
    pub fn slots(&self, is_per_lane: bool) -> SmallVec<[usize; 8]> {
        if is_per_lane { self.active.clone() } else { [self.wave()].into_iter().collect() }
    }
}

impl<'a> Runnable<'a> for SsaProgram<'a> {
    fn size(&self, is_chosen: &dyn Fn(BlockId) -> bool) -> u64 {
        let blocks = self.blocks.entries().filter(|&(id, _)| is_chosen(id));
        blocks.map(|(_, block)| (block.phis.len() + block.steps.len()) as u64).sum()
    }

    fn run_spoiling(&self, input: &Input, limit: u64, spoiled: Option<&Instr>) -> Run<'a> {
        let run = Run::new(input, self.blocks.len());
        let (registers, evaluator) = (self.start(input), Evaluator::default());
        let mut machine = Interpreter {
            program: self,
            input,
            registers,
            evaluator,
            run,
            constants: SparseMemory::new(input),
            spoiled,
        };
        machine.follow_lanes();
        let (mut from, mut block) = (None, self.function.layout[0]);
        // A cycle of empty blocks must run out too.
        for _ in 0..limit {
            match machine.block(from, block) {
                Some(_) if machine.run.executed > limit => break,
                Some(next) => (from, block) = (Some(block), next),
                None => {
                    machine.run.ending = Ending::Returned;
                    break;
                }
            }
        }
        machine.run
    }

    fn describe_start(&self, input: &Input) -> String {
        let (registers, subtarget) = (self.start(input), &self.book.subtarget);
        let mut lines = Vec::new();
        if subtarget.lanes > 1 {
            lines.push(format!("active lanes: {}", registers.lanes.iter().join(", ")));
        }
        if let Some((name, place)) =
            subtarget.register_for(Role::Mode).zip(self.with_role(Role::Mode))
        {
            let mode = registers.read_place(place, registers.wave(), 0, MODE_BITS);
            lines.push(format!("${name} = {:#x}", mode.value));
        }
        for step in &self.blocks[self.function.layout[0]].steps {
            if let ([SsaSource::Register(to), SsaSource::Register(from)], Some((name, _))) =
                (&*step.operands, step.instr.physical_regs().next())
                && from.is_per_lane.is_none()
            {
                let bits = to.bits.min(MAX_BITS);
                let show = |&slot: &usize| {
                    let value = registers.read_place(from, slot, 0, bits).value;
                    format!("0x{value:00$x}", usize::from(bits.div_ceil(4)))
                };
                let slots = registers.slots(to.is_per_lane == Some(true));
                lines.push(format!("${name} = {}", slots.iter().map(show).join(", ")));
            }
        }
        lines.join("\n")
    }
}

impl SsaProgram<'_> {
    fn start(&self, input: &Input) -> RegisterRows {
        let target = &self.book.subtarget.target;
        let exec = if self.book.subtarget.lanes == 1 {
            1
        } else {
            input.lane_mask(self.book.subtarget.lanes)
        };
        let lanes = (0..64).filter(|lane| exec >> lane & 1 == 1).collect_vec();
        let garbage = u128::from(noise((input.seed, "undefined")) as u32) * (u128::MAX / mask(32));
        let count = self.rows as usize * (lanes.len() + 1);
        let cells = vec![RowCell { value: garbage as u32, unknown: u32::MAX }; count];
        let mut registers =
            RegisterRows { active: (0..lanes.len()).collect(), lanes, exec, garbage, cells };
        let wave = registers.wave();
        for (&(name, position), &row) in &self.physical_rows {
            let holder = mix((name.as_str(), u64::from(position)));
            let is_shared =
                self.book.subtarget.lanes == 1 || self.book.subtarget.role(name).is_some();
            for slot in 0..=wave {
                let address = if is_shared { 0 } else { (wave - slot) as u64 };
                let cell = RowCell { value: input.word(holder, address), unknown: 0 };
                registers.cells[row as usize * (wave + 1) + slot] = cell;
            }
        }
        if let Some(place) = self.with_role(Role::Lanes) {
            registers.write(place, wave, 0, place.bits, Bits::exact(exec.into()));
        }
        if let Some(place) = self.with_role(Role::Mode) {
            // The caller settles what the function does not know.
            let mode = target.entry_mode(self.function);
            let mode = mode.min() | noise((input.seed, "mode")) & mode.unknown;
            registers.write(place, wave, 0, MODE_BITS, Bits::exact(mode));
        }
        for (&name, place) in &self.physical {
            let Some(greatest) = target.entry_bound(self.function, name) else { continue };
            for slot in 0..wave {
                let value = registers.read_place(place, slot, 0, ROW_BITS).value;
                let value = Bits::exact(value % (u128::from(greatest) + 1));
                registers.write(place, slot, 0, ROW_BITS, value);
            }
        }
        for (&name, place) in &self.physical {
            let Some(argument) = target.argument_in(self.function, name) else { continue };
            for slot in 0..=wave {
                let value = registers.read_place(place, slot, 0, ROW_BITS).value;
                let value = promises::kept(argument.promise, value, ROW_BITS);
                registers.write(place, slot, 0, ROW_BITS, Bits::exact(value));
            }
        }
        for (name, values) in input.registers.iter().filter(|(_, values)| !values.is_empty()) {
            let Some(place) = self.physical.get(&name.as_str().into()) else { continue };
            for slot in (0..=wave).rev() {
                let value = values[usize::from(registers.lane(slot)).min(values.len() - 1)];
                registers.write(place, slot, 0, MAX_BITS, Bits::exact(value));
            }
        }
        registers
    }
}

impl<'a> Interpreter<'_, 'a> {
    /// Brings the list of active lanes up to date with the mask register.
    fn follow_lanes(&mut self) {
        let Some(place) = self.program.with_role(Role::Lanes) else { return };
        let registers = &mut self.registers;
        let exec = registers.read_place(place, registers.wave(), 0, place.bits);
        if exec.value as u64 != registers.exec {
            registers.exec = exec.value as u64;
            registers.active =
                registers.lanes.iter().positions(|lane| exec.value >> lane & 1 == 1).collect();
        }
        if exec.unknown != 0 {
            registers.write(place, registers.wave(), 0, place.bits, Bits::exact(exec.value));
            self.run.guess();
        }
    }

    /// Runs a block, and returns the next. Each lane takes a PHI's value from the block that it
    /// last left, which under divergence is not the one that the wave comes from.
    fn block(&mut self, from: Option<BlockId>, id: BlockId) -> Option<BlockId> {
        let (program, wave) = (self.program, self.registers.wave());
        let block = &program.blocks[id];
        self.run.entered[id] = true;
        self.send(from, block, false);
        self.receive(block, wave);
        for &index in &block.early {
            self.enter(&block.steps[index]);
            self.follow_lanes();
        }
        let mut arrived = self.registers.active.clone();
        arrived.iter().for_each(|&slot| self.receive(block, slot));
        self.run.executed += block.phis.len() as u64;
        self.run.modelled += block.phis.len() as u64;
        for index in 0..=block.steps.len() {
            if index == block.first_terminator {
                block
                    .successors
                    .iter()
                    .for_each(|&to| self.send(Some(id), &program.blocks[to], true));
            }
            let Some(step) = block.steps.get(index) else { break };
            let (exec, flow) = (self.registers.exec, self.step(step));
            self.review(step);
            self.follow_lanes();
            for slot in self.registers.slots(exec != self.registers.exec) {
                if slot != wave && !arrived.contains(&slot) {
                    arrived.push(slot);
                    self.receive(block, slot);
                }
            }
            match flow {
                Flow::Next => {}
                Flow::Jump(to) => return Some(to),
                Flow::Return => return None,
            }
        }
        if block.next.is_none() {
            self.observe(None, Vec::new());
        }
        block.next
    }

    /// Notes the kind of the step's first result, and spoils its results if that is asked for.
    fn review(&mut self, step: &SsaStep) {
        let is_spoiled = self.spoiled.is_some_and(|instr| std::ptr::eq(instr, step.instr));
        for (operand, source) in step.instr.operands.iter().zip(&step.operands) {
            let (Operand::Reg(register), SsaSource::Register(place)) = (operand, source) else {
                continue;
            };
            if !register.is_def() {
                continue;
            }
            let bits = place.bits.min(MAX_BITS);
            for slot in self.registers.slots(place.is_per_lane == Some(true)) {
                let mut value = self.registers.read_place(place, slot, 0, bits);
                self.run.note(step.number, kind_of_value(value.value, bits));
                if is_spoiled {
                    value.value = !value.value & mask(bits);
                    self.registers.write(place, slot, 0, bits, value);
                }
            }
            if !is_spoiled {
                return;
            }
        }
    }

    fn send(&mut self, from: Option<BlockId>, to: &SsaBlock, is_per_lane: bool) {
        for phi in
            to.phis.iter().filter(|phi| (phi.result.is_per_lane == Some(true)) == is_per_lane)
        {
            let source = phi.incoming.iter().find(|each| Some(each.0) == from);
            let source = source.map_or(&SsaSource::Undefined, |each| &each.1);
            for slot in self.registers.slots(is_per_lane) {
                self.registers.copy(source, &phi.shadow, slot, (0, phi.shadow.bits));
            }
        }
    }

    fn receive(&mut self, block: &SsaBlock, slot: usize) {
        let is_per_lane = slot != self.registers.wave();
        for phi in
            block.phis.iter().filter(|phi| (phi.result.is_per_lane == Some(true)) == is_per_lane)
        {
            for (offset, bits) in chunks(phi.result.bits) {
                let value = self.registers.read_place(&phi.shadow, slot, offset, bits);
                self.registers.write(&phi.result, slot, offset, bits, value);
            }
        }
    }

    pub fn observe(&mut self, instr: Option<&'a Instr>, mut words: Vec<Word>) {
        if let Some(place) = self.program.with_role(Role::Mode) {
            let value = self.registers.read_place(place, self.registers.wave(), 0, MODE_BITS);
            words.push(Word { operand: None, lane: 0, bits: MODE_BITS, value });
        }
        let stores = self.run.memory.take_changes();
        self.run.events.push(Event { stores, instr, lanes: self.registers.exec, words });
    }
}
