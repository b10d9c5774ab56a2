//! What the expanders share: writing operations into new blocks, in SSA form.
//!
//! A value is named by its register in the input and its iteration, and an expander only says which
//! operations run for which iterations in which block. Each block numbers iterations as on the
//! shortest way to it, and each edge says how much larger the numbers are at its start. So iteration
//! 0 may be the loop's first, and no other can be. PHIs appear where a name is looked up at a join.

use std::ops::Range;

use rustc_hash::FxHashMap;

use super::{BlockRole, Expansion, NewBlock};
use crate::machine::addressing::Summand;
use crate::machine::loops::{Arithmetic, Condition, LoopControl};
use crate::mir::verify::Fault;
use crate::mir::{Instr, Name, Operand, Reg, RegFlags, VReg};
use crate::schedule::loops::body::{Affine, Body, Provenance};
use crate::schedule::loops::context::LoopRegisters;
use crate::schedule::loops::overlap::OverlapTest;

/// Probabilities are out of this.
const CERTAIN: u32 = 1 << 31;
/// The probability of leaving a loop, or of not reaching it.
const UNLIKELY: u32 = CERTAIN / 32;

/// An operation, and the iteration that it runs for.
pub(super) type KernelSlot = (usize, i64);

/// Iteration `n` at the end of the edge is iteration `n + shift` in block `from`.
#[derive(Clone, Copy)]
pub(super) struct Edge {
    pub from: usize,
    pub shift: i64,
}

/// The latest register of an induction. It holds the induction's value in iteration 0, plus `at`.
#[derive(Clone, Copy)]
pub(super) struct Cursor {
    pub register: VReg,
    pub at: i64,
}

/// What a PHI stands for.
#[derive(Clone, Copy)]
enum Wanted {
    Value(VReg, i64),
    Position(usize, i64),
}

#[derive(Default)]
struct State {
    edges: Vec<Edge>,
    values: FxHashMap<(VReg, i64), VReg>,
    cursors: Vec<Cursor>,
}

pub(super) struct LoopEmitter<'a> {
    pub body: &'a Body<'a>,
    pub control: &'a dyn LoopControl,
    /// The block from which an expander goes on, once the tests for overlap have passed.
    pub start: usize,
    /// Each such test's block, which has no branch yet, and the block after it.
    pub open_tests: Vec<(usize, usize)>,
    registers: LoopRegisters<'a>,
    blocks: Vec<NewBlock>,
    states: Vec<State>,
    /// The PHIs whose inputs are not yet known.
    pending: Vec<(usize, VReg, Wanted)>,
    /// Copies, in the first block, of registers from before the loop.
    narrowed: FxHashMap<(VReg, Name), VReg>,
    has_failed: bool,
}

impl<'a> LoopEmitter<'a> {
    /// The block that takes the loop's place, so that nothing before the loop has to change.
    pub const ENTRY: usize = 0;

    pub fn new(body: &'a Body<'a>, tests: &[OverlapTest]) -> Self {
        let mut emitter = Self {
            body,
            control: body.context.control,
            start: Self::ENTRY,
            open_tests: Vec::new(),
            registers: body.registers.clone(),
            blocks: Vec::new(),
            states: Vec::new(),
            pending: Vec::new(),
            narrowed: FxHashMap::default(),
            has_failed: false,
        };
        emitter.add_block(BlockRole::Once);
        for induction in &body.inductions {
            let cursor = emitter.first_cursor(induction);
            emitter.states[Self::ENTRY].cursors.push(cursor);
        }
        tests.iter().for_each(|test| emitter.add_overlap_test(test));
        emitter
    }

    /// Blocks are laid out in the order in which they are added.
    pub fn add_block(&mut self, role: BlockRole) -> usize {
        self.blocks.push(NewBlock {
            role,
            phis: Vec::new(),
            instrs: Vec::new(),
            end: Vec::new(),
            successors: Vec::new(),
        });
        self.states.push(State::default());
        self.blocks.len() - 1
    }

    /// Starts a block. The first edge is the most frequent one, and needs no adjustment.
    pub fn enter(&mut self, block: usize, edges: &[Edge]) {
        self.enter_at(block, edges, |_| None);
    }

    /// Starts a block, where `wanted` says at which position to keep each induction.
    fn enter_at(&mut self, block: usize, edges: &[Edge], wanted: impl Fn(usize) -> Option<i64>) {
        self.states[block].edges = edges.to_vec();
        let Edge { from, shift } = edges[0];
        for (index, induction) in self.body.inductions.iter().enumerate() {
            let mut cursor = self.states[from].cursors[index];
            cursor.at -= shift * induction.step;
            if edges.len() > 1 {
                cursor =
                    Cursor { register: self.new_integer(), at: wanted(index).unwrap_or(cursor.at) };
                self.pending.push((block, cursor.register, Wanted::Position(index, cursor.at)));
            }
            self.states[block].cursors.push(cursor);
        }
    }

    pub fn push(&mut self, block: usize, instr: Instr) {
        self.blocks[block].instrs.push(instr);
    }

    pub fn jump(&mut self, block: usize, to: usize) {
        let to = self.body.new_block(to);
        self.blocks[block].end.push(self.control.jump(to));
        self.blocks[block].successors.push((to, CERTAIN));
    }

    /// Ends a block whose flags are set, with a branch that mostly finds `condition` true.
    pub fn branch(&mut self, block: usize, condition: Condition, likely: usize, otherwise: usize) {
        let likely = self.body.new_block(likely);
        let otherwise = self.body.new_block(otherwise);
        self.blocks[block]
            .end
            .extend([self.control.branch(condition, likely), self.control.jump(otherwise)]);
        self.blocks[block].successors.extend([(likely, CERTAIN - UNLIKELY), (otherwise, UNLIKELY)]);
    }

    /// Ends a block with the loop's own test, of whether another iteration follows `iteration`.
    pub fn test(&mut self, block: usize, iteration: i64, more: usize, done: usize) {
        for &member in &self.body.test {
            let original = &self.body.members[member].instr;
            let instr = self.renamed(block, original, iteration, 0..0);
            // Where the test also steps an induction, that need not be done again.
            for (old, register) in original.defs().zip(instr.defs()) {
                if let Some(affine) = self.body.affine(old) {
                    self.set_cursor(
                        block,
                        affine.induction,
                        Cursor { register, at: self.body.position(affine, iteration) },
                    );
                }
            }
            self.blocks[block].instrs.push(instr);
        }
        self.branch(block, self.body.continues_if, more, done);
    }

    pub fn run(&mut self, block: usize, slots: impl IntoIterator<Item = KernelSlot>) {
        for (operation, iteration) in slots {
            for instr in self.body.instrs_of(operation) {
                self.emit(block, instr, iteration, false);
            }
        }
    }

    /// Fills a block that repeats, and that gets `unroll` iterations further each time. Each
    /// induction takes one step for all of them. `tested` is the iteration that it will test.
    pub fn run_repeatedly(
        &mut self,
        block: usize,
        entries: &[Edge],
        slots: &[KernelSlot],
        unroll: i64,
        tested: Option<i64>,
    ) {
        let body = self.body;
        let instrs: Vec<(&Instr, i64)> = slots
            .iter()
            .flat_map(|&(operation, iteration)| {
                body.instrs_of(operation).map(move |instr| (instr, iteration))
            })
            .collect();
        let plans: Vec<Plan> = (0..body.inductions.len())
            .map(|induction| self.plan(induction, &instrs, unroll, tested))
            .collect();
        let edges = [entries, &[Edge { from: block, shift: unroll }]].concat();
        self.enter_at(block, &edges, |induction| plans[induction].start);
        let starts = self.states[block].cursors.clone();
        for (index, &(instr, iteration)) in instrs.iter().enumerate() {
            self.emit(
                block,
                instr,
                iteration,
                plans.iter().any(|plan| plan.updater == Some(index)),
            );
        }
        for induction in (0..plans.len()).filter(|&each| !plans[each].is_stepped_by_test) {
            self.position(
                block,
                induction,
                starts[induction].at + unroll * body.inductions[induction].step,
            );
        }
    }

    fn plan(
        &self,
        induction: usize,
        instrs: &[(&Instr, i64)],
        unroll: i64,
        tested: Option<i64>,
    ) -> Plan {
        let body = self.body;
        let stride = unroll * body.inductions[induction].step;
        let mut plan = Plan::default();
        let is_ours = |affine: &Affine| affine.induction == induction;
        let read = |instr, iteration| {
            Some(body.position(body.affine_reads(instr).find(is_ours)?, iteration))
        };
        for (&test, iteration) in body.test.iter().zip(tested.into_iter().cycle()) {
            let test = &body.members[test].instr;
            if let Some(at) = read(test, iteration) {
                let result = test.defs().find_map(|vreg| body.affine(vreg));
                plan.is_stepped_by_test = result.is_some();
                plan.start =
                    Some(result.map_or(at, |result| body.position(result, iteration)) - stride);
                return plan;
            }
        }
        plan.start = instrs.iter().find_map(|&(instr, iteration)| read(instr, iteration));
        let addresses = instrs.iter().enumerate().filter_map(|(index, &(instr, iteration))| {
            Some((
                index,
                body.position(body.walk(instr).map(|walk| walk.0).filter(is_ours)?, iteration),
            ))
        });
        if plan.start.is_none()
            && let Some((last, at)) = addresses.clone().next_back()
        {
            let any = self.cursor(Self::ENTRY, induction).register;
            plan.updater = self
                .body
                .context
                .counting()
                .rebase(instrs[last].0, any, stride, Some(any))
                .map(|_| last);
            plan.start = plan.updater.map(|_| at - stride).or(addresses.map(|(_, at)| at).min());
        }
        plan
    }

    /// Copies one instruction. With `updates`, an access also leaves its address in its induction.
    fn emit(&mut self, block: usize, original: &Instr, iteration: i64, updates: bool) {
        let walk = self.body.walk(original);
        let mut instr =
            self.renamed(block, original, iteration, walk.clone().map_or(0..0, |walk| walk.1));
        self.states[block]
            .values
            .extend(original.defs().map(|old| (old, iteration)).zip(instr.defs()));
        if let Some((affine, _)) = walk {
            let cursor = self.states[block].cursors[affine.induction];
            let at = self.body.position(affine, iteration);
            let updated = updates.then(|| self.new_integer());
            let rebased = match self.body.context.counting().rebase(
                &instr,
                cursor.register,
                at - cursor.at,
                updated,
            ) {
                Some(rebased) => {
                    updated.into_iter().for_each(|register| {
                        self.set_cursor(block, affine.induction, Cursor { register, at })
                    });
                    Some(rebased)
                }
                None => self.body.context.counting().rebase(
                    &instr,
                    self.position(block, affine.induction, at),
                    0,
                    None,
                ),
            };
            self.has_failed |= rebased.is_none();
            instr = rebased.unwrap_or(instr);
        }
        // Later passes would compare them as if all instructions of a block were from one iteration.
        // LLVM would compare pointers as if all the instructions of a block were from one iteration.
        instr.change_accesses(|access| access.names_pointer = false);
        self.blocks[block].instrs.push(instr);
    }

    /// The instruction with new results and with its inputs in `iteration`, but for the `skipped` operands.
    fn renamed(
        &mut self,
        block: usize,
        original: &Instr,
        iteration: i64,
        skipped: Range<usize>,
    ) -> Instr {
        let mut instr = original.clone();
        for (_, operand) in
            instr.operands.iter_mut().enumerate().filter(|(index, _)| !skipped.contains(index))
        {
            let Some(operand) = operand.as_reg_mut() else { continue };
            operand.flags -= RegFlags::KILLED;
            let Some(old) = operand.vreg() else { continue };
            if operand.is_def() {
                operand.flags -= RegFlags::DEAD;
                operand.shows_class = true;
                operand.reg = Reg::Virtual(self.registers.add(self.class_like(old)));
            } else if operand.is_read() {
                let value = self.value(block, old, iteration);
                operand.reg = Reg::Virtual(self.narrow(block, value, self.class_like(old)));
            }
        }
        instr
    }

    /// Integers all get one class, so that they suit whichever form of an access is chosen.
    fn class_like(&self, vreg: VReg) -> Name {
        let class = self.registers.class(vreg);
        let integer = self.control.counting().map(|counting| counting.integer_class());
        integer.filter(|&integer| self.registers.includes(class, integer)).unwrap_or(class)
    }

    /// `value` in a register of `class`.
    fn narrow(&mut self, block: usize, value: VReg, class: Name) -> VReg {
        if self.registers.includes(class, self.registers.class(value)) {
            return value;
        }
        let is_outside = self.body.context.has(value);
        if let Some(&copy) = self.narrowed.get(&(value, class)) {
            return copy;
        }
        let copy = self.registers.add(class);
        let instr = Instr::new("COPY", [Operand::def(copy), Operand::read(value)]);
        self.blocks[if is_outside { Self::ENTRY } else { block }].instrs.push(instr);
        if is_outside {
            self.narrowed.insert((value, class), copy);
        }
        copy
    }

    /// The register that holds, at the present end of `block`, what `vreg` holds in `iteration`.
    fn value(&mut self, mut block: usize, mut vreg: VReg, mut iteration: i64) -> VReg {
        let reader = block;
        let mut shifted = 0;
        loop {
            match self.body.source(vreg) {
                None => return vreg,
                Some(Provenance::Same(other)) => vreg = other,
                Some(Provenance::Affine(affine)) => {
                    return self.position(
                        reader,
                        affine.induction,
                        self.body.position(affine, iteration - shifted),
                    );
                }
                Some(Provenance::Phi { next, .. }) if iteration > 0 => {
                    (vreg, iteration) = (next, iteration - 1)
                }
                Some(Provenance::Phi { first, .. }) if block == Self::ENTRY => return first,
                Some(Provenance::Phi { .. } | Provenance::Member(_)) => {
                    if let Some(&value) = self.states[block].values.get(&(vreg, iteration)) {
                        return value;
                    }
                    match self.states[block].edges[..] {
                        [] => {
                            self.has_failed = true;
                            return vreg;
                        }
                        [Edge { from, shift }] => {
                            (block, iteration, shifted) = (from, iteration + shift, shifted + shift)
                        }
                        _ => {
                            let phi = self.registers.add(self.class_like(vreg));
                            self.states[block].values.insert((vreg, iteration), phi);
                            self.pending.push((block, phi, Wanted::Value(vreg, iteration)));
                            return phi;
                        }
                    }
                }
            }
        }
    }

    /// A register with an induction's value in iteration 0, plus `at`.
    pub fn position(&mut self, block: usize, induction: usize, at: i64) -> VReg {
        let cursor = self.states[block].cursors[induction];
        if cursor.at == at {
            return cursor.register;
        }
        let register =
            self.compute(block, Arithmetic::Add, cursor.register, Summand::Imm(at - cursor.at));
        self.set_cursor(block, induction, Cursor { register, at });
        register
    }

    pub fn cursor(&self, block: usize, induction: usize) -> Cursor {
        self.states[block].cursors[induction]
    }

    pub fn set_cursor(&mut self, block: usize, induction: usize, cursor: Cursor) {
        self.states[block].cursors[induction] = cursor;
    }

    pub fn new_integer(&mut self) -> VReg {
        self.registers.add(self.body.context.counting().integer_class())
    }

    pub fn integer(&mut self, block: usize, value: VReg) -> VReg {
        self.narrow(block, value, self.body.context.counting().integer_class())
    }

    /// A register with a value from before the loop.
    pub fn register_for(&mut self, term: Summand) -> VReg {
        match term {
            Summand::Reg(register) => register,
            Summand::Imm(value) => {
                let register = self.new_integer();
                self.blocks[Self::ENTRY]
                    .instrs
                    .push(self.body.context.counting().constant(register, value));
                register
            }
        }
    }

    pub fn compute(&mut self, block: usize, kind: Arithmetic, left: VReg, right: Summand) -> VReg {
        let result = self.new_integer();
        let left = self.integer(block, left);
        let direct = matches!(right, Summand::Imm(_))
            .then(|| self.body.context.counting().arithmetic(kind, result, left, right));
        let instr = direct.flatten().or_else(|| {
            let right = self.register_for(right);
            self.body.context.counting().arithmetic(
                kind,
                result,
                left,
                Summand::Reg(self.integer(block, right)),
            )
        });
        self.has_failed |= instr.is_none();
        self.blocks[block].instrs.extend(instr);
        result
    }

    /// Adds a PHI with one input for each edge, in their order.
    pub fn add_phi(&mut self, block: usize, result: VReg, inputs: &[VReg]) {
        let edges = self.states[block].edges.iter().zip(inputs);
        let pairs = edges.flat_map(|(edge, &input)| {
            [Operand::read(input), Operand::Block(self.body.new_block(edge.from))]
        });
        let phi = Instr::new("PHI", [Operand::def(result)].into_iter().chain(pairs));
        self.blocks[block].phis.push(phi);
    }

    /// Leaves from `block`, the last one, in which iteration 0 was the loop's last. The values that
    /// are read later go into their old registers, so that nothing after the loop has to change.
    pub fn finish(mut self, block: usize) -> Result<Expansion<'a>, Fault> {
        for &vreg in &self.body.live_outs {
            let value = self.value(block, vreg, 0);
            self.blocks[block]
                .instrs
                .push(Instr::new("COPY", [Operand::def(vreg), Operand::read(value)]));
        }
        self.blocks[block].end.push(self.control.jump(self.body.exit));
        self.blocks[block].successors.push((self.body.exit, CERTAIN));
        let mut next = 0;
        while let Some(&(block, result, wanted)) =
            self.pending.get(next).filter(|_| !self.has_failed)
        {
            next += 1;
            let edges = self.states[block].edges.clone();
            let input = |Edge { from, shift }| match wanted {
                Wanted::Value(vreg, iteration) => self.value(from, vreg, iteration + shift),
                Wanted::Position(induction, at) => self.position(
                    from,
                    induction,
                    self.body.position(Affine { induction, offset: at }, shift),
                ),
            };
            let inputs: Vec<VReg> = edges.into_iter().map(input).collect();
            self.add_phi(block, result, &inputs);
        }
        if self.has_failed {
            return Err(Fault::new("a value is needed before it is computed"));
        }
        Ok(Expansion { blocks: self.blocks, registers: self.registers })
    }
}

/// How a repeating block steps one induction.
#[derive(Default)]
struct Plan {
    /// Its position on entry to the block.
    start: Option<i64>,
    /// The access that steps it, by its position in the block.
    updater: Option<usize>,
    is_stepped_by_test: bool,
}
