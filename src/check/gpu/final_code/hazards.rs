//! Finds, without running anything, reads of a register that nothing wrote, and uses of a register
//! that a load may still be filling.
//!
//! One forward analysis follows each half of each register along all paths. Both of its faults are
//! defined so that LLVM's own correct code has none:
//!
//! - A source is *unwritten* if no path from the entry writes any part of it. LLVM may leave a
//!   register undefined on some paths, or a part of a tuple on all, but it marks a source `undef`
//!   where nothing reaches it. It also copies and spills whole tuples, word by word and unmarked.
//!   So a spill is no read, and a move only passes its source's state on.
//! - A register is *pending* if on some path a load writes it and no wait covers that load. A wait
//!   for at most `n` accesses covers a load that has `n` or more behind it in its queue. LLVM places
//!   waits by the same reasoning over all paths, so a path that never runs is no excuse.
//!
//! What this misses: a register that is written on one path and read on another, which shows only
//! if a run takes that path to a store; the waits that order memory itself, as before a barrier;
//! and wait states.

use super::counters::{self, QUEUES, Queue, Wait};
use super::launch::live_ins;
use super::program::{Action, Function, Step};
use super::registers::{HALVES, Register};
use crate::check::run::Setting;
use crate::machine::{OpcodeInfo, Traits};
use crate::mir::{BlockId, Instr, Reg, RegFlags, RegOperand};
use crate::support::index::IndexVec;

/// A counter holds no more, so the hardware lets no more accesses be unfinished.
const MAX_BEHIND: u8 = 63;
/// What a caller provides without its being live: the stack's descriptor, the return address, and
/// the stack, frame and base pointers.
const CALLER_REGISTERS: [Register; 2] = [Register::scalar(0, 128), Register::scalar(30, 160)];
const MOVES: [&str; 5] = ["V_MOV_B", "S_MOV_B", "V_ACCVGPR_", "V_PK_MOV_B", "V_SWAP_B"];

/// A half of a register that a load has yet to fill.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Pending {
    half: usize,
    queue: Queue,
    /// The fewest accesses that have joined the queue since, on any path.
    behind: u8,
}

#[derive(Clone)]
struct State {
    is_written: Vec<bool>,
    pending: Vec<Pending>,
}

impl State {
    fn write(&mut self, register: Register) {
        self.is_written[register.halves()].fill(true);
    }

    fn has_value(&self, register: Register) -> bool {
        !register.is_general() || self.is_written[register.halves()].contains(&true)
    }

    fn is_pending(&self, register: Register) -> bool {
        let halves = register.halves();
        self.pending.iter().any(|each| halves.contains(&each.half))
    }

    /// Returns whether that is news.
    fn add_pending(&mut self, new: Pending) -> bool {
        let known =
            self.pending.iter_mut().find(|each| each.half == new.half && each.queue == new.queue);
        match known {
            Some(known) if known.behind <= new.behind => return false,
            Some(known) => *known = new,
            None => self.pending.push(new),
        }
        true
    }

    fn wait(&mut self, wait: Wait) {
        self.pending
            .retain(|each| wait[each.queue as usize].is_none_or(|allowed| each.behind < allowed));
    }

    /// Takes in the state on another path, and returns whether that changed anything.
    fn join(&mut self, other: &Self) -> bool {
        let mut is_changed = false;
        for (own, &other) in self.is_written.iter_mut().zip(&other.is_written) {
            is_changed |= other && !*own;
            *own |= other;
        }
        for &pending in &other.pending {
            is_changed |= self.add_pending(pending);
        }
        is_changed
    }
}

/// What an instruction does to registers, as far as this analysis cares.
struct Access<'a> {
    instr: &'a Instr,
    target: Option<BlockId>,
    falls_through: bool,
    wait: Option<Wait>,
    queues: &'static [Queue],
    /// The queues that must be waited for before its results are there.
    filled_by: Vec<Queue>,
    /// Each register that it reads, with whether that must have a value.
    reads: Vec<(Register, &'a RegOperand, bool)>,
    /// Its explicit results.
    results: Vec<(Register, &'a RegOperand)>,
    /// All the registers that count as written after it.
    writes: Vec<Register>,
    /// The register that it only copies.
    moved: Option<Register>,
}

fn physical(operand: &RegOperand) -> Option<Register> {
    let Reg::Physical(name) = operand.reg else { return None };
    Register::parse(name.as_str())
}

fn is_spill(code: &Setting, instr: &Instr) -> bool {
    let name = instr.opcode.as_str();
    name.contains("_STORE") && code.function.display(instr).to_string().contains("into %stack.")
        || name.starts_with("V_WRITELANE")
        || name.starts_with("V_READLANE")
}

/// A flat access counts in both queues, but one that is known not to reach the local data share
/// is done once the vector queue says so.
fn filled_by(code: &Setting, instr: &Instr, queues: &[Queue]) -> Vec<Queue> {
    if queues.len() > 1 && code.function.display(instr).to_string().contains("addrspace") {
        return vec![Queue::Vector];
    }
    queues.to_vec()
}

impl<'a> Access<'a> {
    fn new(code: &Setting, step: &Step<'a>) -> Self {
        let instr = step.instr;
        let subtarget = &code.book.subtarget;
        let info = subtarget.opcode_named(instr.opcode);
        let queues = info.map_or(&[][..], |info| counters::queues(info, &subtarget.features));
        let mut this = Self {
            instr,
            target: step.target,
            falls_through: !matches!(
                step.action,
                Action::Jump | Action::End | Action::Return(_) | Action::Call { link: None, .. }
            ),
            wait: counters::wait(instr, &subtarget.features),
            queues,
            filled_by: filled_by(code, instr, queues),
            reads: Vec::new(),
            results: Vec::new(),
            writes: Vec::new(),
            moved: None,
        };
        match step.action {
            _ if instr.opcode.as_str() == "BUNDLE" => {}
            Action::Compute(_) | Action::Effect => this.add_operands(code, info),
            _ => this.writes.extend(instr.regs().filter(|each| each.is_def()).filter_map(physical)),
        }
        if let Action::Call { .. } = step.action {
            // A function waits for everything as it starts, and for its own loads before it returns.
            this.wait = Some([Some(0); QUEUES.len()]);
        }
        this
    }

    fn add_operands(&mut self, code: &Setting, info: Option<&OpcodeInfo>) {
        let name = self.instr.opcode.as_str();
        let is_move = MOVES.iter().any(|start| name.starts_with(start));
        let needs_values = !is_move && !name.contains("MOV") && !is_spill(code, self.instr);
        let is_load = info.is_some_and(|info| info.traits.contains(Traits::LOAD));
        for (index, operand) in self.instr.operands.iter().enumerate() {
            let Some(operand) = operand.as_reg() else { continue };
            let Some(register) = physical(operand) else { continue };
            let described = info.and_then(|info| info.operands.get(index));
            // The part of its result that an instruction leaves as it was.
            let is_kept = described.is_some_and(|each| matches!(each.name, "vdst_in" | "old"));
            // An implicit general register only says what is live.
            let is_idle = operand.flags.contains(RegFlags::UNDEF)
                || operand.is_implicit() && register.is_general()
                || is_kept && is_load;
            if operand.is_def() {
                self.writes.push(register);
                if !operand.is_implicit() {
                    self.results.push((register, operand));
                }
            } else if !is_idle {
                self.reads.push((register, operand, needs_values && !is_kept));
            }
        }
        let mut general = self.reads.iter().filter(|read| read.0.is_general());
        if is_move && self.writes.len() == 1 && !name.contains("indirect") {
            self.moved = general.next().map(|read| read.0).filter(|_| general.next().is_none());
        }
    }

    /// The register that it may not use in this state, and why.
    fn fault(&self, state: &State, checks_waits: bool) -> Option<(&'a RegOperand, &'static str)> {
        for &(register, operand, needs_value) in &self.reads {
            if needs_value && !state.has_value(register) {
                return Some((operand, "is read, but nothing has written it"));
            }
            if checks_waits && state.is_pending(register) {
                return Some((operand, "is read before a wait has covered its load"));
            }
        }
        // A load may follow another into one register, since they finish in order.
        let overwritten = self.results.iter().find(|result| state.is_pending(result.0));
        let (_, operand) = overwritten.filter(|_| checks_waits && self.queues.is_empty())?;
        Some((operand, "is written before a wait has covered its load"))
    }

    fn apply(&self, state: &mut State) {
        if let Some(wait) = self.wait {
            state.wait(wait);
        }
        if self.moved.is_none_or(|source| state.has_value(source)) {
            for &register in &self.writes {
                state.write(register);
            }
        }
        if self.queues.is_empty() {
            return;
        }
        for pending in &mut state.pending {
            if self.queues.contains(&pending.queue) && pending.queue != Queue::Scalar {
                pending.behind = MAX_BEHIND.min(pending.behind + 1);
            }
        }
        for half in self.results.iter().flat_map(|result| result.0.halves()) {
            for &queue in &self.filled_by {
                state.add_pending(Pending { half, queue, behind: 0 });
            }
        }
    }
}

/// The state at the start of each block that can be reached.
fn solve(
    code: &Setting,
    function: &Function,
    blocks: &IndexVec<BlockId, Vec<Access>>,
) -> IndexVec<BlockId, Option<State>> {
    let mut entry = State { is_written: vec![false; HALVES], pending: Vec::new() };
    for (_, register) in live_ins(code) {
        entry.write(register);
    }
    if function.source.attribute("isEntryFunction") != Some("true") {
        for register in CALLER_REGISTERS {
            entry.write(register);
        }
    }
    let layout = &function.source.layout;
    let lists_successors = layout.iter().any(|&id| function.source.successors(id).next().is_some());
    let mut starts = IndexVec::filled(None, blocks.len());
    let mut is_stale = IndexVec::filled(false, blocks.len());
    starts[layout[0]] = Some(entry);
    is_stale[layout[0]] = true;
    while let Some(&id) = layout.iter().find(|&&id| is_stale[id]) {
        is_stale[id] = false;
        let Some(mut state) = starts[id].clone() else { continue };
        let mut send = |to: BlockId, state: &State| match &mut starts[to] {
            Some(start) => is_stale[to] |= start.join(state),
            start => {
                *start = Some(state.clone());
                is_stale[to] = true;
            }
        };
        for access in &blocks[id] {
            access.apply(&mut state);
            if let Some(target) = access.target {
                send(target, &state);
            }
        }
        // A block that ends in `unreachable` has no successor. Code written by hand may list none.
        let is_successor = |next| function.source.successors(id).any(|each| each.0 == next);
        let next = function.blocks[id].next.filter(|&next| !lists_successors || is_successor(next));
        if let Some(next) = next.filter(|_| blocks[id].iter().all(|access| access.falls_through)) {
            send(next, &state);
        }
    }
    starts
}

/// Code from before LLVM's pass that inserts waits has none at all, and is not held to them.
fn has_waits(code: &Setting) -> bool {
    let mut instrs = code.sides.iter().flat_map(|side| side.all_instrs());
    instrs.any(|instr| {
        !instr.opcode.as_str().ends_with("_soft")
            && counters::wait(instr, &code.book.subtarget.features).is_some()
    })
}

pub(super) fn first_fault(code: &Setting, function: &Function) -> Option<String> {
    let blocks: IndexVec<BlockId, Vec<Access>> = (function.blocks.iter())
        .map(|block| block.steps.iter().map(|step| Access::new(code, step)).collect())
        .collect();
    let mut starts = solve(code, function, &blocks);
    let checks_waits = has_waits(code);
    for &id in &function.source.layout {
        let Some(mut state) = starts[id].take() else { continue };
        for access in &blocks[id] {
            if let Some((operand, why)) = access.fault(&state, checks_waits)
                && let Reg::Physical(name) = operand.reg
            {
                return Some(format!(
                    "${name} {why}\nat `{}`",
                    function.source.display(access.instr)
                ));
            }
            access.apply(&mut state);
        }
    }
    None
}
