//! One wave: its state, its control flow, and what the outside sees of it.

use smallvec::SmallVec;

use super::clock::Clock;
use super::program::{Action, Function, Step};
use super::registers::{EXEC, MODE, Register, RegisterFile};
use crate::check::columns::{Column, MAX_LANES};
use crate::check::input::Input;
use crate::check::races::Races;
use crate::check::run::{Event, Run, Setting, Word};
use crate::lang::semantics::samples::made_up;
use crate::mir::{BlockId, Instr, Operand, Reg, RegFlags};
use crate::support::bits::{Bits, mask};
use crate::support::hash::{mix, noise};

/// The return address that the function itself is given. Each call's is a little above.
pub(super) const RETURN_ADDRESS: u128 = 0x7e00_0000_0000;

pub(super) type LaneList = SmallVec<[u8; MAX_LANES]>;

/// A result that waits until the whole instruction has read its operands.
pub(super) struct Write {
    pub register: Register,
    pub bits: u16,
    pub lanes: LaneList,
    pub values: Column,
}

/// Room that every instruction uses again.
#[derive(Default)]
pub(super) struct Scratchpad {
    pub columns: Vec<Column>,
    pub writes: Vec<Write>,
    pub waiting: usize,
}

pub(super) struct Wave<'p, 'a> {
    pub code: &'p Setting<'a>,
    pub width: u8,
    /// Which of the waves that take turns it is.
    pub number: u8,
    pub registers: RegisterFile,
    pub run: Run<'a>,
    /// Present if open bits are followed.
    pub races: Option<Races<'a>>,
    /// What an undefined register holds.
    pub garbage: Bits,
    /// The stack addresses that nothing reads once the function has returned.
    pub frame: std::ops::Range<u64>,
    pub scratchpad: Scratchpad,
    /// The instruction whose results come out wrong, in a probe.
    pub spoiled: Option<&'p Instr>,
}

/// A step of the program: its function, its block and its number there.
type Position = (usize, BlockId, usize);

/// What is a wave's own, while another runs.
pub(super) struct Paused<'a> {
    clock: Option<Clock<'a>>,
    number: u8,
    registers: RegisterFile,
    at: Position,
    callers: Vec<Position>,
    steps: u64,
}

/// Why a wave's turn is over.
pub(super) enum Pause<'a> {
    Barrier(Box<Paused<'a>>),
    Ended,
    OutOfSteps,
}

impl<'a> Paused<'a> {
    pub fn new(
        code: &Setting<'a>,
        number: u8,
        registers: RegisterFile,
        entry: BlockId,
    ) -> Box<Self> {
        let clock = code.book.subtarget.target.lanes().map(|lanes| Clock::new(lanes.chip()));
        Box::new(Self {
            clock,
            number,
            registers,
            at: (0, entry, 0),
            callers: Vec::new(),
            steps: 0,
        })
    }
}

/// The return address of a call that has so many callers.
fn link_value(depth: usize) -> Bits {
    Bits::exact(RETURN_ADDRESS + 4 * depth as u128)
}

impl<'p, 'a> Wave<'p, 'a> {
    /// It has no registers until a paused wave is resumed.
    pub fn new(
        code: &'p Setting<'a>,
        input: &Input,
        races: Option<Races<'a>>,
        spoiled: Option<&'p Instr>,
    ) -> Self {
        let word = u128::from(noise((input.seed, "undefined")) as u32);
        let unknown = if races.is_some() { u128::MAX } else { 0 };
        let garbage = Bits { value: word * (u128::MAX / mask(32)), unknown };
        let mut run = Run::new(input, code.function.blocks.len());
        for (name, contents) in &code.function.promises().tables {
            run.memory.preset_table(super::decode::symbol_address(name, false), *contents);
        }
        Self {
            code,
            width: code.book.subtarget.lanes as u8,
            number: 0,
            registers: RegisterFile::new(garbage),
            run,
            races,
            garbage,
            frame: 0..0,
            scratchpad: Scratchpad::default(),
            spoiled,
        }
    }

    /// The mask of active lanes.
    pub fn exec(&mut self) -> u64 {
        let exec = self.registers.get(EXEC, 0, self.width.into());
        if exec.unknown != 0 {
            self.run.guess();
        }
        exec.value as u64
    }

    fn lanes_of(&mut self, register: Register) -> impl Iterator<Item = u8> + use<> {
        let lanes = if register.is_vector { self.exec() } else { 1 };
        (0..self.width).filter(move |lane| lanes >> lane & 1 == 1)
    }

    /// Gives a wave its turn. It may run `limit` instructions in all its turns together.
    pub fn resume(
        &mut self,
        mut own: Box<Paused<'a>>,
        functions: &[Function<'a>],
        limit: u64,
    ) -> Pause<'a> {
        std::mem::swap(&mut self.registers, &mut own.registers);
        self.number = own.number;
        // Lanes race only with those of their own wave, since the waves' order is fixed.
        if let Some(races) = &mut self.races {
            races.barrier();
        }
        while own.steps < limit {
            let (function, id, index) = own.at;
            let block = &functions[function].blocks[id];
            if function == 0 {
                self.run.entered[id] = true;
            }
            // A cycle of empty blocks must run out too.
            own.steps += u64::from(index < block.steps.len() || index == 0);
            let Some(step) = block.steps.get(index) else {
                let Some(next) = block.next else { return self.finish(None) };
                own.at = (function, next, 0);
                continue;
            };
            own.at.2 += 1;
            self.count(step);
            self.run.cycles += own.clock.as_mut().map_or(0, |clock| clock.issue(&step.timing));
            let mut jumps = false;
            let mut returns = false;
            match step.action {
                Action::Nothing => {}
                Action::Compute(ref operations) => jumps = self.compute(step, operations),
                Action::Jump => jumps = true,
                Action::Forget(register) => self.forget(register),
                Action::Barrier { is_seen, waits } => {
                    if let Some(races) = &mut self.races {
                        races.barrier();
                    }
                    if is_seen {
                        self.record(Some(step.instr), 0, Vec::new());
                    }
                    if waits {
                        std::mem::swap(&mut self.registers, &mut own.registers);
                        return Pause::Barrier(own);
                    }
                }
                Action::Call { callee: Some(callee), link } => {
                    if let Some(link) = link {
                        own.callers.push(own.at);
                        self.registers.set(link, 0, 64, link_value(own.callers.len()));
                    }
                    own.at = (callee, functions[callee].source.layout[0], 0);
                }
                Action::Call { callee: None, link } => {
                    self.effect(step.instr);
                    returns = link.is_none();
                }
                Action::Return(address) => {
                    let expected = link_value(own.callers.len()).value;
                    if address.is_some_and(|each| self.registers.get(each, 0, 64).value != expected)
                    {
                        // Shown as an effect that the other side lacks.
                        self.effect(step.instr);
                    }
                    returns = true;
                }
                Action::End => return self.finish(Some(step.instr)),
                Action::Effect => self.effect(step.instr),
            }
            if jumps && let Some(target) = step.target {
                own.at = (function, target, 0);
                self.run.cycles += own.clock.as_mut().map_or(0, Clock::jump);
            }
            if returns {
                let Some(caller) = own.callers.pop() else {
                    self.observe(step.instr);
                    return Pause::Ended;
                };
                own.at = caller;
            }
        }
        Pause::OutOfSteps
    }

    fn count(&mut self, step: &Step) {
        self.run.issued += u64::from(step.slots > 0);
        self.run.slots += step.slots;
        self.run.count(
            step.instr,
            match &step.action {
                Action::Compute(operations) => {
                    operations.iter().all(|each| each.definition.is_some())
                }
                Action::Effect | Action::Call { callee: None, .. } => false,
                _ => true,
            },
        );
    }

    /// The wave ends, and nothing of it but its stores matters. A shader may leave results too.
    fn finish(&mut self, instr: Option<&'a Instr>) -> Pause<'a> {
        let words = instr.map_or_else(Vec::new, |instr| self.words(instr));
        self.record(instr, 0, words);
        Pause::Ended
    }

    /// The register keeps its contents, which no longer count.
    fn forget(&mut self, register: Register) {
        if self.races.is_none() {
            return;
        }
        for lane in self.lanes_of(register) {
            for part in parts(register) {
                let value = self.registers.get(part, lane, 32);
                self.registers.set(part, lane, 32, Bits { unknown: mask(32), ..value });
            }
        }
    }

    /// What an instruction without semantics shows: its fields, and its registers in active lanes.
    fn words(&mut self, instr: &Instr) -> Vec<Word> {
        let is_call_or_return =
            self.code.book.subtarget.opcode_named(instr.opcode).is_some_and(|info| {
                info.traits
                    .intersects(crate::machine::Traits::CALL | crate::machine::Traits::RETURN)
            });
        let mut words = Vec::new();
        for (index, operand) in instr.operands.iter().enumerate() {
            let mut word =
                |lane, value| words.push(Word { operand: Some(index), lane, bits: 32, value });
            match operand {
                // The number of a register class, in inline assembly, is no part of the effect.
                &Operand::Imm(value) if instr.opcode.as_str() != "INLINEASM" => {
                    word(0, Bits::exact(value as u128 & mask(32)))
                }
                Operand::Symbolic(symbol) if symbol.kind == crate::mir::SymbolicKind::Address => {
                    word(0, Bits::exact(u128::from(mix(symbol.text())) & mask(32)))
                }
                // Only a call and a return pass values implicitly. Elsewhere those mark liveness.
                Operand::Reg(operand)
                    if !operand.is_def() && operand.is_implicit() == is_call_or_return =>
                {
                    let Some(register) = physical(operand.reg) else { continue };
                    let is_stale = operand.flags.contains(RegFlags::UNDEF);
                    for lane in self.lanes_of(register) {
                        for part in parts(register) {
                            let value = self.registers.get(part, lane, 32);
                            word(lane, if is_stale { self.garbage.slice(0, 32) } else { value });
                        }
                    }
                }
                _ => {}
            }
        }
        words
    }

    fn observe(&mut self, instr: &'a Instr) {
        let mut words = self.words(instr);
        let value = self.registers.get(MODE, 0, 32);
        words.push(Word { operand: None, lane: 0, bits: 32, value });
        let lanes = self.exec();
        self.record(Some(instr), lanes, words);
    }

    /// An effect's results follow from how many came before it, since its inputs are compared.
    fn effect(&mut self, instr: &'a Instr) {
        self.observe(instr);
        let is_assembly = instr.opcode.as_str() == "INLINEASM";
        let is_call = instr.opcode.as_str() == "SI_CALL";
        let results = instr
            .regs()
            .filter(|each| each.is_def() && (is_assembly || each.is_implicit() == is_call));
        for (index, register) in results.filter_map(|each| physical(each.reg)).enumerate() {
            for lane in self.lanes_of(register) {
                for (word, part) in parts(register).enumerate() {
                    let hash = mix((self.run.events.len(), index, word, lane));
                    self.registers.set(part, lane, 32, made_up(hash, false, 32));
                }
            }
        }
    }

    fn record(&mut self, instr: Option<&'a Instr>, lanes: u64, words: Vec<Word>) {
        let stores = self.run.memory.take_changes();
        self.run.events.push(Event { stores, instr, lanes, words });
    }
}

fn physical(reg: Reg) -> Option<Register> {
    if let Reg::Physical(name) = reg { Register::parse(name.as_str()) } else { None }
}

/// A tuple's registers, or the register itself if it is no wider than one.
pub(super) fn parts(register: Register) -> impl Iterator<Item = Register> {
    let part = move |word| Register { bits: register.bits.min(32), ..register.words(word, 1) };
    (0..register.bits.div_ceil(32)).map(part)
}
