//! Runs one instruction's operations in all their lanes.

use std::sync::{Arc, LazyLock};

use smallvec::SmallVec;

use super::exchange::{Exchange, Pick};
use super::program::{Operation, Rest, RunsIn, SdwaPart, Step};
use super::registers::{EXEC, MODE, Register};
use super::source::Fetch;
use super::wave::{LaneList, Wave, Write};
use crate::check::columns::{Column, MAX_LANES, Specialized, evaluate};
use crate::check::run::kind_of_value;
use crate::lang::semantics::samples::made_up;
use crate::lang::semantics::{Definition, Output, Prim, TermInput};
use crate::mir::{InstrFlags, name};
use crate::support::bits::{Bits, mask, sign_extend};
use crate::support::hash::mix;
use crate::support::index::Idx;

static ALL_LANES: LazyLock<[u8; MAX_LANES]> =
    LazyLock::new(|| std::array::from_fn(|lane| lane as u8));

/// The lanes in which an operation runs, and what each reads of another.
#[derive(Default)]
pub(super) struct Running {
    pub lanes: LaneList,
    /// For each of `lanes`, if the operation has an exchange, with whether that choice is open.
    picks: SmallVec<[(Pick, bool); MAX_LANES]>,
}

impl SdwaPart {
    fn extract(self, word: Bits) -> Bits {
        let part = word.slice(self.offset, self.bits);
        let extend = |x| sign_extend(x, self.bits) as u128 & mask(32);
        match self.rest {
            Rest::Sign => Bits { value: extend(part.value), unknown: extend(part.unknown) },
            _ => part,
        }
    }

    fn place(self, result: Bits, old: Bits) -> Bits {
        match self.rest {
            Rest::Kept => old.insert(self.offset, self.bits, result),
            _ => {
                let extended = Self { offset: 0, ..self }.extract(result);
                Bits::default().insert(self.offset, 32 - self.offset, extended)
            }
        }
    }
}

impl<'a> Wave<'_, 'a> {
    /// Returns whether a branch is taken.
    pub fn compute(&mut self, step: &Step<'a>, operations: &[Operation<'a>]) -> bool {
        let mut is_taken = false;
        for operation in operations {
            let running = self.running(operation);
            match operation.definition {
                None => self.uninterpreted(operation, &running),
                Some(definition) => is_taken |= self.defined(step, operation, definition, &running),
            }
        }
        let is_spoiled = self.spoiled.is_some_and(|instr| std::ptr::eq(instr, step.instr));
        let pad = &mut self.scratchpad;
        for write in &mut pad.writes[..std::mem::take(&mut pad.waiting)] {
            // The lanes at both ends stand for all.
            for at in [0, write.lanes.len().saturating_sub(1)].into_iter().take(write.lanes.len()) {
                self.run.note(step.number, kind_of_value(write.values.get(at).value, write.bits));
            }
            if is_spoiled {
                write.values.invert(write.lanes.len(), write.bits);
            }
            self.registers.write(write.register, &write.lanes, write.bits, &write.values);
        }
        if let Some(races) = &mut self.races {
            races.end_instruction();
        }
        is_taken
    }

    fn running(&mut self, operation: &Operation) -> Running {
        let mut running = Running::default();
        let needs_exec = !matches!(
            (&operation.lanes, &operation.exchange),
            (RunsIn::Wave | RunsIn::One(_), None)
        );
        let exec = if needs_exec { self.exec() } else { 0 };
        match &operation.lanes {
            RunsIn::Wave => running.lanes.push(0),
            RunsIn::Active if u128::from(exec) == mask(self.width.into()) => {
                running.lanes.extend_from_slice(&ALL_LANES[..self.width.into()]);
            }
            RunsIn::Active => {
                running.lanes.extend((0..self.width).filter(|lane| exec >> lane & 1 == 1))
            }
            RunsIn::One(number) => {
                let (pick, is_open) =
                    Exchange::Lane(number.clone()).pick(0, &self.registers, exec, self.width);
                running.lanes.extend(if let Pick::Lane(lane) = pick { Some(lane) } else { None });
                if is_open {
                    self.run.guess();
                }
            }
        }
        if let Some((_, exchange)) = &operation.exchange {
            running.lanes.retain(|&mut lane| {
                let pick = exchange.pick(lane, &self.registers, exec, self.width);
                running.picks.extend((pick.0 != Pick::Skip).then_some(pick));
                pick.0 != Pick::Skip
            });
        }
        running
    }

    pub fn value(&self, source: &Fetch, lane: u8, bits: u16) -> Bits {
        match *source {
            Fetch::Register(register) => self.registers.get(register, lane, bits),
            Fetch::Constant(value) => Bits::exact(value & mask(bits)),
            Fetch::Stale(register) => {
                let value = self.registers.get(register, lane, bits);
                Bits { unknown: self.garbage.unknown & mask(bits), ..value }
            }
            Fetch::Buffer(ref buffer) => self.buffer_address(buffer, lane),
        }
    }

    /// An operand, as the operation sees it after any exchange and selection.
    pub fn operand(
        &self,
        operation: &Operation,
        index: usize,
        running: &Running,
        bits: u16,
        out: &mut Column,
    ) {
        let (slot, lanes) = (&operation.slots[index], &running.lanes[..]);
        let is_exchanged = operation.exchange.as_ref().is_some_and(|each| each.0 == index);
        match (&slot.source, slot.selection) {
            (source, _) if is_exchanged => out.fill(lanes.len(), |position| {
                let (pick, is_open) = running.picks[position];
                let Pick::Lane(lane) = pick else {
                    return if is_open { Bits::unknown(bits) } else { Bits::default() };
                };
                let value = self.value(source, lane, bits);
                if is_open { Bits { unknown: mask(bits), ..value } } else { value }
            }),
            (source, Some(selection)) => out.fill(lanes.len(), |position| {
                selection.extract(self.value(source, lanes[position], 32)).slice(0, bits)
            }),
            (&Fetch::Register(register), None) => self.registers.read(register, lanes, bits, out),
            (&Fetch::Constant(value), None) => {
                out.splat(lanes.len(), Bits::exact(value & mask(bits)))
            }
            (source, None) => {
                out.fill(lanes.len(), |position| self.value(source, lanes[position], bits))
            }
        }
    }

    fn specialize(&mut self, operation: &Operation, definition: &Definition) -> Arc<Specialized> {
        let mode = self.registers.get(MODE, 0, 32);
        if mode.unknown != 0 {
            self.run.guess();
        }
        let reads_mode = operation.info.implicit_uses.contains(&name!("mode"));
        let (mode, is_exact) = (if reads_mode { mode.value } else { 0 }, self.races.is_some());
        let mut cached = operation.specialized[usize::from(is_exact)].borrow_mut();
        if let Some((_, specialized)) = cached.as_ref().filter(|each| each.0 == mode) {
            return specialized.clone();
        }
        let slots = (0..).zip(&operation.slots).zip(&operation.info.operands);
        let fields = slots.filter_map(|((index, slot), operand)| match slot.source {
            // An offset would make a new case of most instructions, and spare little.
            Fetch::Constant(value) if operand.default.is_some() => {
                Some((TermInput::Operand(index), value))
            }
            _ => None,
        });
        let known = fields.chain([(TermInput::Register(name!("mode")), mode)]);
        let flags = if is_exact { operation.flags } else { InstrFlags::empty() };
        cached.insert((mode, self.code.specializations.get(definition, flags, known))).1.clone()
    }

    fn defined(
        &mut self,
        step: &Step<'a>,
        operation: &Operation<'a>,
        definition: &'a Definition,
        running: &Running,
    ) -> bool {
        let specialized = self.specialize(operation, definition);
        let mut columns = std::mem::take(&mut self.scratchpad.columns);
        columns.resize_with(columns.len().max(specialized.terms.all.len()), Column::default);
        let stores = definition.accesses.iter().filter(|access| access.stored.is_some()).count();
        if stores > 0 && stores < definition.accesses.len() {
            // An atomic runs in each lane in turn.
            for &lane in &running.lanes {
                let alone = Running { lanes: [lane].into_iter().collect(), ..Running::default() };
                self.terms(step, (operation, definition, &specialized), &alone, &mut columns, true);
            }
        } else {
            self.terms(step, (operation, definition, &specialized), running, &mut columns, false);
        }
        let condition = specialized.branch.map(|condition| columns[condition.get()].get(0));
        if condition.is_some_and(|condition| condition.unknown != 0) {
            self.run.guess();
        }
        self.scratchpad.columns = columns;
        condition.is_some_and(|condition| condition.value == 1)
    }

    fn terms(
        &mut self,
        step: &Step<'a>,
        (operation, definition, specialized): (&Operation<'a>, &'a Definition, &Specialized),
        running: &Running,
        columns: &mut [Column],
        is_atomic: bool,
    ) {
        let (terms, lanes) = (&specialized.terms, &running.lanes[..]);
        let implicit =
            |name| operation.implicit.iter().find(|each| each.0 == name).map(|each| each.1);
        for (id, term) in terms.all.entries() {
            let (earlier, [out, ..]) = columns.split_at_mut(id.get()) else { return };
            let (count, bits) = (lanes.len(), term.bits);
            match term.prim {
                Prim::Input(TermInput::Operand(index)) => {
                    self.operand(operation, index.into(), running, bits, out)
                }
                Prim::Input(TermInput::Register(name)) if let Some(register) = implicit(name) => {
                    self.registers.read(register, lanes, bits, out)
                }
                Prim::Input(TermInput::Register(_) | TermInput::Undefined) => {
                    out.fill(count, |_| self.garbage.slice(0, bits))
                }
                Prim::Input(TermInput::Lane) => out.fill(count, |at| Bits::exact(lanes[at].into())),
                Prim::Input(TermInput::Loaded(index)) => {
                    let space = &definition.accesses[usize::from(index)].space;
                    let addresses = &earlier[specialized.accesses[usize::from(index)].0.get()];
                    out.fill(count, |at| {
                        self.load(space, lanes[at], addresses.get(at), bits, is_atomic)
                    });
                }
                Prim::Input(TermInput::Unspecified) => {
                    let digests = self.digests(operation, running);
                    out.fill(count, |at| made_up(digests[at].0, digests[at].1, bits));
                }
                Prim::Opaque(function) => {
                    let (name, arguments) = (mix(function.as_str()), &earlier[term.args[0].get()]);
                    out.fill(count, |at| {
                        let argument = arguments.get(at);
                        made_up(mix((name, argument.value)), argument.unknown != 0, bits)
                    });
                }
                _ => evaluate((terms, term), earlier, lanes, self.races.is_some(), out),
            }
        }
        for (access, &(address, stored)) in definition.accesses.iter().zip(&specialized.accesses) {
            let Some(stored) = stored else { continue };
            for (at, &lane) in lanes.iter().enumerate() {
                let (address, data) =
                    (columns[address.get()].get(at), columns[stored.get()].get(at));
                self.store(
                    (&access.space, lane, address),
                    (access.bits, data),
                    step.instr,
                    is_atomic,
                );
            }
        }
        for outlet in &specialized.outlets {
            let term = &terms[outlet.term];
            let column = &columns[outlet.term.get()];
            let is_plain = outlet.is_plain();
            let value = |at| {
                if is_plain { column.get(at) } else { outlet.widen(column.get(at), columns, at) }
            };
            match outlet.output {
                Output::Operand(index) => self.give(
                    operation,
                    index,
                    lanes,
                    (term.bits, term.prim == Prim::Ballot),
                    value,
                ),
                Output::Register(name) => {
                    let Some(register) = implicit(name) else { continue };
                    self.put(
                        (register, None),
                        lanes,
                        (term.bits, term.prim == Prim::Ballot),
                        value,
                    );
                }
            }
        }
    }

    /// Sends a result to an operand. `shape` is its width, and whether each lane gives a bit of it.
    pub fn give(
        &mut self,
        operation: &Operation,
        index: usize,
        lanes: &[u8],
        shape: (u16, bool),
        value: impl Fn(usize) -> Bits,
    ) {
        let slot = &operation.slots[index];
        if let Fetch::Register(register) = slot.source {
            self.put((register, slot.selection), lanes, shape, &value);
        }
        if operation.sets_exec {
            self.put((EXEC, None), lanes, shape, &value);
        }
    }

    pub fn put(
        &mut self,
        (register, selection): (Register, Option<SdwaPart>),
        lanes: &[u8],
        (bits, is_ballot): (u16, bool),
        value: impl Fn(usize) -> Bits,
    ) {
        let pad = &mut self.scratchpad;
        if pad.waiting == pad.writes.len() {
            pad.writes.push(Write {
                register,
                bits,
                lanes: LaneList::new(),
                values: Column::default(),
            });
        }
        let write = &mut pad.writes[pad.waiting];
        pad.waiting += 1;
        (write.register, write.bits) = (register, bits);
        write.lanes.clear();
        write.lanes.extend_from_slice(if is_ballot { &[0] } else { lanes });
        match selection {
            _ if is_ballot => write.values.fill(1, |_| {
                let mut ballot = 0_u64;
                let mut unknown = 0_u64;
                for (at, &lane) in lanes.iter().enumerate() {
                    let bit = value(at);
                    ballot |= (bit.value as u64 & 1) << lane;
                    unknown |= (bit.unknown as u64 & 1) << lane;
                }
                Bits { value: ballot.into(), unknown: unknown.into() }
            }),
            Some(selection) => write.values.fill(lanes.len(), |at| {
                selection.place(value(at), self.registers.get(register, lanes[at], 32))
            }),
            None => write.values.fill(lanes.len(), value),
        }
    }
}
