//! Executes one instruction.

use std::hash::Hasher;

use smallvec::SmallVec;

use super::machine::{Flow, Interpreter, RegisterRows, chunks};
use super::program::{Piece, ROW_BITS, RegisterPlace, SsaAction, SsaProgram, SsaSource, SsaStep};
use crate::check::memory::locate;
use crate::check::promises;
use crate::check::run::Word;
use crate::lang::semantics::poison::{OpenResults, Openings};
use crate::lang::semantics::samples::made_up;
use crate::lang::semantics::{
    Definition, Evaluator, Inputs, Output, Prim, TermId, TermInput, Terms, float,
};
use crate::machine::{Role, Traits};
use crate::mir::{InstrFlags, Name, Operand};
use crate::support::bits::{Bits, MAX_BITS, mask};
use crate::support::hash::{Mixer, mix, noise};

/// A value of any width, in pieces of 128 bits.
type Wide = SmallVec<[Bits; 1]>;

/// What an instruction's terms see in one slot.
struct LaneInputs<'s, 'a> {
    program: &'s SsaProgram<'a>,
    registers: &'s RegisterRows,
    step: &'s SsaStep<'a>,
    terms: &'s Terms,
    slot: usize,
    loaded: SmallVec<[Wide; 2]>,
    is_contrary: bool,
    /// Whether a result came from a function that the semantics do not describe.
    has_guessed: bool,
}

impl Inputs for LaneInputs<'_, '_> {
    fn input(&mut self, input: TermInput, bits: u16) -> Bits {
        let (registers, slot) = (self.registers, self.slot);
        match input {
            TermInput::Operand(index) => {
                registers.read(&self.step.operands[usize::from(index)], slot, 0, bits)
            }
            TermInput::Register(name) => {
                registers.read_place(&self.program.physical[&name], slot, 0, bits)
            }
            TermInput::Lane => Bits::exact(registers.lane(slot).into()),
            TermInput::Loaded(index) => self
                .loaded
                .get(usize::from(index))
                .map_or(registers.undefined(bits), |wide| wide[0]),
            TermInput::Undefined => registers.undefined(bits),
            TermInput::Unspecified => {
                self.has_guessed = true;
                hashed(digest(self.program, registers, self.step, slot), 0, bits)
            }
        }
    }

    fn trusts_approximations(&self) -> bool {
        true
    }

    fn opaque(&mut self, function: Name, argument: Bits, bits: u16) -> Bits {
        self.has_guessed = true;
        made_up(mix((function.as_str(), argument.value)), argument.unknown != 0, bits)
    }
}

impl LaneInputs<'_, '_> {
    fn enter(&mut self, evaluator: &mut Evaluator, slot: usize) {
        self.slot = slot;
        self.loaded.clear();
        evaluator.reset(self.terms);
    }

    fn eval(&mut self, evaluator: &mut Evaluator, term: TermId) -> Bits {
        evaluator.eval(self.terms, term, self)
    }

    fn wide(&mut self, evaluator: &mut Evaluator, term: TermId) -> Wide {
        let bits = self.terms[term].bits;
        let source = match self.terms[term].prim {
            _ if bits <= MAX_BITS => return [self.eval(evaluator, term)].into(),
            Prim::Input(TermInput::Loaded(index))
                if let Some(wide) = self.loaded.get(usize::from(index)) =>
            {
                return wide.clone();
            }
            Prim::Input(TermInput::Operand(index)) => &self.step.operands[usize::from(index)],
            _ => &SsaSource::Undefined,
        };
        chunks(bits)
            .map(|(offset, bits)| self.registers.read(source, self.slot, offset, bits))
            .collect()
    }

    /// The value with the bits that the instruction's flags leave open marked so.
    fn widen(&mut self, evaluator: &mut Evaluator, mut value: Bits, openings: &Openings) -> Bits {
        let frees_zeros = self.step.flags.contains(InstrFlags::NSZ);
        for &(offset, bits) in &openings.floats {
            let (mut float, sign) = (value.slice(offset, bits), 1 << (bits - 1));
            let is_zero = float.value & !sign == 0;
            if frees_zeros && float.min() & !sign == 0 {
                float.unknown |= sign;
            }
            if self.is_contrary && (frees_zeros && is_zero || float == float::nan(bits)) {
                float.value ^= if is_zero { sign } else { float.unknown };
            }
            value = value.insert(offset, bits, float);
        }
        for &((offset, bits), condition) in &openings.poison {
            let is_poison = self.eval(evaluator, condition);
            if is_poison.max() == 1 {
                let witness = value.slice(offset, bits).value;
                let is_changed = self.is_contrary && is_poison.value == 1;
                let witness = if is_changed { witness ^ (noise(witness) | 1) } else { witness };
                value = value.insert(offset, bits, Bits { value: witness, unknown: u128::MAX });
            }
        }
        value
    }

    /// The argument of `read-lane`, `first-lane` or `exchange`, which is defined only in an active lane.
    fn other_lane(&mut self, evaluator: &mut Evaluator, id: TermId) -> Bits {
        let (term, registers) = (&self.terms[id], self.registers);
        let lane = term.args[1..].last().map(|&lane| self.eval(evaluator, lane).constant());
        let is_wanted =
            |&slot: &usize| lane.is_none_or(|lane| lane == Some(registers.lane(slot).into()));
        let Some(slot) = registers.active.iter().copied().find(is_wanted) else {
            return match (term.prim, lane) {
                (Prim::Exchange, Some(Some(_))) => self.eval(evaluator, term.args[1]),
                _ => registers.undefined(term.bits),
            };
        };
        let own = self.slot;
        self.enter(evaluator, slot);
        let value = self.eval(evaluator, term.args[0]);
        self.enter(evaluator, own);
        value
    }
}

/// Calls `visit` with each piece of each operand that the instruction reads.
fn inputs(
    program: &SsaProgram,
    registers: &RegisterRows,
    step: &SsaStep,
    slot: usize,
    mut visit: impl FnMut(Word),
) {
    let target = &program.book.subtarget.target;
    for (index, (operand, source)) in step.instr.operands.iter().zip(&step.operands).enumerate() {
        let described = step.info.and_then(|info| info.operands.get(index));
        let described = described.filter(|_| !operand.is_implicit());
        let bits = match (source, described) {
            _ if operand.as_reg().is_some_and(|register| register.is_def()) => continue,
            (_, Some(described)) if described.class.is_some() => described.bits,
            (SsaSource::Register(place), _) => place.bits,
            _ => 64,
        };
        for (offset, bits) in chunks(bits) {
            let mut value = registers.read(source, slot, offset, bits);
            // A register and the immediate that may replace it can differ in bits that are not read.
            if let Some(described) =
                described.filter(|each| each.class.is_some() && each.bits <= 64)
                && let Some(immediate) =
                    value.constant().and_then(|v| target.immediate(described, v))
            {
                value = Bits::exact(target.immediate_bits(described, immediate.value));
            }
            visit(Word { operand: Some(index), lane: registers.lane(slot), bits, value });
        }
    }
}

/// A hash of the opcode and its inputs, and whether any bit of those is open.
fn digest(
    program: &SsaProgram,
    registers: &RegisterRows,
    step: &SsaStep,
    slot: usize,
) -> (u64, bool) {
    let (mut mixer, mut is_open) = (Mixer::default(), false);
    mixer.write_u64(step.name_hash);
    let is_lanes = |operand: &Operand| {
        let register = operand.as_reg().filter(|each| each.is_implicit()).map(|each| each.reg);
        matches!(register, Some(crate::mir::Reg::Physical(name))
            if program.book.subtarget.role(name) == Some(Role::Lanes))
    };
    inputs(program, registers, step, slot, |word| {
        // An instruction may move to where other lanes are active too.
        if !word.operand.is_some_and(|index| is_lanes(&step.instr.operands[index])) {
            mixer.write_u128(word.value.value);
            is_open |= word.value.unknown != 0;
        }
    });
    (mixer.finish(), is_open)
}

fn hashed((hash, is_open): (u64, bool), salt: usize, bits: u16) -> Bits {
    Bits { value: noise((hash, salt)), unknown: if is_open { u128::MAX } else { 0 } }.slice(0, bits)
}

impl<'a> Interpreter<'_, 'a> {
    pub fn step(&mut self, step: &SsaStep<'a>) -> Flow {
        let (flow, is_modelled) = match &step.action {
            SsaAction::Assemble(parts) => {
                self.assemble(step, parts);
                (Flow::Next, true)
            }
            SsaAction::Modelled(definition, open) => self.modelled(step, definition, open),
            SsaAction::Opaque => self.opaque(step),
        };
        self.fill_table(step);
        self.run.count(step.instr, is_modelled);
        self.run.issued += match (&step.action, step.operands.first()) {
            (
                SsaAction::Assemble(parts),
                Some(SsaSource::Register(RegisterPlace { is_per_lane: Some(true), .. })),
            ) => {
                let is_shared = |part: &&Piece| {
                    matches!(
                        part.0,
                        SsaSource::Register(RegisterPlace { is_per_lane: Some(false), .. })
                    )
                };
                parts
                    .iter()
                    .filter(is_shared)
                    .map(|part| u64::from(part.2.div_ceil(ROW_BITS)))
                    .sum()
            }
            (SsaAction::Assemble(_), _) => 0,
            _ => 1,
        };
        flow
    }

    /// Puts a constant table's contents where the instruction says that it is.
    fn fill_table(&mut self, step: &SsaStep) {
        let Some(Operand::Symbolic(symbol)) = step.instr.operands.get(1) else { return };
        let target = &self.program.book.subtarget.target;
        let contents = self.program.function.table(symbol);
        if let Some(contents) = contents
            && step.info.is_some_and(|info| target.gives_address(info))
        {
            let address = self.registers.read(&step.operands[0], self.registers.wave(), 0, 64);
            for memory in [&mut self.constants, &mut self.run.memory] {
                memory.preset_table(address.value as u64, contents);
            }
        }
    }

    fn assemble(&mut self, step: &SsaStep, parts: &[(SsaSource, u16, u16)]) {
        let SsaSource::Register(result) = &step.operands[0] else { return };
        let is_per_lane = result.is_per_lane.unwrap_or_else(|| {
            let is_shared = |place: &RegisterPlace| place.is_per_lane == Some(false);
            parts
                .iter()
                .any(|part| matches!(&part.0, SsaSource::Register(place) if !is_shared(place)))
        });
        let covered: u32 = parts.iter().map(|part| u32::from(part.2)).sum();
        for slot in self
            .registers
            .slots(is_per_lane && self.registers.wave() > 1 || result.is_per_lane == Some(true))
        {
            if covered < result.bits.into() {
                self.registers.copy(&SsaSource::Undefined, result, slot, (0, result.bits));
            }
            for (source, offset, bits) in parts {
                self.registers.copy(source, result, slot, (*offset, *bits));
            }
        }
    }

    /// What the instruction does at the top of its block.
    pub fn enter(&mut self, step: &SsaStep<'a>) {
        let SsaAction::Modelled(definition, open) = &step.action else { return };
        let Some((register, term)) = definition.entry else { return };
        let wave = self.registers.wave();
        let mut context = context(self.program, &self.registers, step, open, false);
        context.enter(&mut self.evaluator, wave);
        let value = context.eval(&mut self.evaluator, term);
        let (place, bits) = (&self.program.physical[&register], open.terms[term].bits);
        drop(context);
        self.registers.write(place, wave, 0, bits, value);
    }

    fn modelled(
        &mut self,
        step: &SsaStep<'a>,
        definition: &'a Definition,
        open: &OpenResults,
    ) -> (Flow, bool) {
        let (program, wave) = (self.program, self.registers.wave());
        let (subtarget, terms) = (&program.book.subtarget, &open.terms);
        let in_lanes =
            step.info.is_some_and(|info| subtarget.has_role(&info.implicit_uses, Role::Lanes));
        // Each output's place, whether each lane has its own, and the mask so far if it is a ballot.
        let mut outputs: SmallVec<[_; 3]> = SmallVec::new();
        for (&(output, term), openings) in definition.outputs.iter().zip(&open.outputs) {
            let (place, is_per_lane) = match output {
                Output::Register(name) => (&program.physical[&name], false),
                Output::Operand(index) => {
                    let is_def =
                        step.instr.operands[index].as_reg().is_some_and(|each| each.is_def());
                    let (SsaSource::Register(place), true) = (&step.operands[index], is_def) else {
                        continue;
                    };
                    let bank = step.info.map(|info| info.operands[index].bank).unwrap_or_default();
                    (place, place.is_per_lane.unwrap_or(!subtarget.target.is_uniform(bank)))
                }
            };
            let ballot = (terms[term].prim == Prim::Ballot).then(Bits::default);
            outputs.push((place, term, openings, is_per_lane || ballot.is_some(), ballot));
        }
        let has_accesses = !definition.accesses.is_empty();
        let mut slots = SmallVec::<[usize; 9]>::new();
        if outputs.iter().any(|output| output.3) || has_accesses && in_lanes {
            slots.extend_from_slice(&self.registers.active);
        }
        if outputs.iter().any(|output| !output.3)
            || has_accesses && !in_lanes
            || definition.branch.is_some()
        {
            slots.push(wave);
        }

        let mut context = context(program, &self.registers, step, open, self.input.is_contrary());
        let memory = if step.is_constant_load { &mut self.constants } else { &mut self.run.memory };
        let evaluator = &mut self.evaluator;
        let (mut writes, mut is_guess, mut flow) = (SmallVec::<[_; 6]>::new(), false, Flow::Next);
        for slot in slots {
            context.enter(evaluator, slot);
            let (lane, is_lane) = (self.registers.lane(slot), slot != wave);
            for access in definition.accesses.iter().filter(|_| is_lane || !in_lanes) {
                let address = context.eval(evaluator, access.address);
                let at = |offset: u16| {
                    locate(
                        &access.space,
                        lane,
                        (address.value as u64).wrapping_add(step.region + u64::from(offset / 8)),
                    )
                };
                let data = access.stored.map(|stored| context.wide(evaluator, stored));
                // An access that clears the low bits of an address which is said to have none gives poison.
                let promised = step.instr.plain_access();
                let is_misaligned = access.given_address != access.address
                    && promised.is_some_and(|it| it.alignment_log2 >= 2)
                    && context.eval(evaluator, access.given_address).value != address.value;
                let promise = promised.map(|it| it.promise).unwrap_or_default();
                let mut load = |(offset, bits)| {
                    let value = memory.load(at(offset), bits);
                    let is_kept = promises::kept(promise, value.value, bits) == value.value;
                    if address.unknown == 0 && is_kept && !is_misaligned {
                        value
                    } else {
                        Bits { unknown: mask(bits), ..value }
                    }
                };
                context.loaded.push(
                    data.clone().unwrap_or_else(|| chunks(access.bits).map(&mut load).collect()),
                );
                for ((offset, bits), data) in chunks(access.bits).zip(data.into_iter().flatten()) {
                    memory.store(at(offset), bits, data, Some(step.instr));
                    is_guess |= address.unknown != 0;
                }
            }
            for (place, id, openings, _, ballot) in
                outputs.iter_mut().filter(|each| each.3 == is_lane)
            {
                let term = &terms[*id];
                if let Some(ballot) = ballot {
                    let bit = context.eval(evaluator, term.args[0]);
                    *ballot =
                        ballot.insert(lane.into(), 1, context.widen(evaluator, bit, openings));
                    continue;
                }
                let mut value = match term.prim {
                    Prim::ReadLane | Prim::FirstLane | Prim::Exchange => {
                        [context.other_lane(evaluator, *id)].into()
                    }
                    _ => context.wide(evaluator, *id),
                };
                value[0] = context.widen(evaluator, value[0], openings);
                writes.extend(
                    chunks(term.bits).zip(value).map(|(at, value)| (*place, slot, at, value)),
                );
            }
            if let Some((condition, target)) =
                definition.branch.zip(step.target).filter(|_| !is_lane)
            {
                let is_taken = context.eval(evaluator, condition);
                is_guess |= is_taken.unknown != 0;
                flow = if is_taken.value == 1 { Flow::Jump(target) } else { Flow::Next };
            }
        }
        let is_modelled = !context.has_guessed;
        drop(context);
        for (place, term, _, _, ballot) in outputs {
            writes.extend(ballot.map(|ballot| (place, wave, (0, terms[term].bits), ballot)));
        }
        // A described store hides nothing, but operands beyond the description are there to be seen.
        let described = step.info.map_or(0, |info| info.operands.len());
        let is_extra =
            |each: &Operand| each.as_reg().is_some_and(|r| r.is_read() && r.vreg().is_some());
        let is_return = step.traits.contains(Traits::RETURN);
        if is_return || writes.is_empty() && step.instr.operands[described..].iter().any(is_extra) {
            self.observe_step(step);
        }
        for (place, slot, (offset, bits), value) in writes {
            // A physical register's width is not known, so nothing beyond the result counts.
            if offset == 0 && place.is_per_lane.is_none() {
                self.registers.copy(&SsaSource::Undefined, place, slot, (0, place.bits));
            }
            self.registers.write(place, slot, offset, bits, value);
        }
        if is_guess {
            self.run.guess();
        }
        (if is_return { Flow::Return } else { flow }, is_modelled)
    }

    fn observe_step(&mut self, step: &SsaStep<'a>) {
        let mut words = Vec::new();
        let registers = &self.registers;
        for slot in registers.slots(!registers.active.is_empty()) {
            inputs(self.program, registers, step, slot, |word| words.push(word));
        }
        self.observe(Some(step.instr), words);
    }

    /// Also returns whether nothing had to be made up: the instruction only jumps, or is only seen.
    fn opaque(&mut self, step: &SsaStep<'a>) -> (Flow, bool) {
        let (program, wave) = (self.program, self.registers.wave());
        let subtarget = &program.book.subtarget;
        let results =
            step.instr.operands.iter().zip(&step.operands).filter_map(|pair| match pair {
                (Operand::Reg(register), SsaSource::Register(place)) if register.is_def() => {
                    Some(place)
                }
                _ => None,
            });
        let lanes = program.with_role(Role::Lanes).map(|place| &place.rows);
        let is_lanes =
            |place: &&RegisterPlace| lanes.is_some_and(|lanes| lanes.contains(&place.rows[0]));
        let effects = Traits::STORE | Traits::SIDE_EFFECTS | Traits::CALL | Traits::RETURN;
        let is_seen = step.target.is_none()
            && (step.traits.intersects(effects) || results.clone().all(|place| is_lanes(&place)))
            || results.clone().any(|place| is_lanes(&place));
        let digest = |slot| {
            let (hash, is_open) = digest(program, &self.registers, step, slot);
            (if is_seen { mix((hash, self.run.events.len())) } else { hash }, is_open)
        };
        let digests: SmallVec<[_; 8]> =
            self.registers.slots(true).into_iter().map(|slot| (slot, digest(slot))).collect();
        let join = |a: (u64, bool), b: (u64, bool)| (mix((a.0, b.0)), a.1 || b.1);
        let reads_lanes = step.operands.iter().any(
            |source| matches!(source, SsaSource::Register(place) if place.is_per_lane == Some(true)),
        );
        let whole =
            digests.iter().filter(|_| reads_lanes).map(|each| each.1).fold(digest(wave), join);
        if is_seen {
            self.observe_step(step);
        }
        let in_lanes =
            step.info.is_some_and(|info| subtarget.has_role(&info.implicit_uses, Role::Lanes));
        for (index, place) in results.clone().filter(|place| !is_lanes(place)).enumerate() {
            let is_per_lane = place.is_per_lane == Some(true);
            if !is_per_lane && in_lanes && place.bits == subtarget.lanes {
                // Most likely a comparison, whose inactive lanes must be clear for branches to work.
                let bit = |all: Bits, &(slot, digest): &(usize, _)| {
                    all.insert(self.registers.lane(slot).into(), 1, hashed(digest, index, 1))
                };
                let ballot = digests.iter().fold(Bits::default(), bit);
                self.registers.write(place, wave, 0, place.bits, ballot);
                continue;
            }
            let once = [(wave, whole)];
            for &(slot, digest) in if is_per_lane { &digests[..] } else { &once } {
                for (offset, bits) in chunks(place.bits) {
                    let value = hashed(digest, index << 16 | usize::from(offset), bits);
                    self.registers.write(place, slot, offset, bits, value);
                }
            }
        }
        let is_exact =
            results.count() == 0 && !step.traits.intersects(Traits::STORE | Traits::CALL);
        match step.target {
            _ if step.traits.contains(Traits::RETURN) => (Flow::Return, is_exact),
            Some(target) if step.traits.contains(Traits::BARRIER) => (Flow::Jump(target), is_exact),
            Some(target) if step.traits.contains(Traits::TERMINATOR) => {
                if whole.1 {
                    self.run.guess();
                }
                (if whole.0 % 2 == 1 { Flow::Jump(target) } else { Flow::Next }, false)
            }
            _ => (Flow::Next, false),
        }
    }
}

fn context<'s, 'a>(
    program: &'s SsaProgram<'a>,
    registers: &'s RegisterRows,
    step: &'s SsaStep<'a>,
    open: &'s OpenResults,
    is_contrary: bool,
) -> LaneInputs<'s, 'a> {
    let (terms, slot, loaded) = (&open.terms, registers.wave(), SmallVec::new());
    LaneInputs { program, registers, step, terms, slot, loaded, is_contrary, has_guessed: false }
}
