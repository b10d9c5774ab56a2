//! Finds where each 32-bit word of each register is live, over a whole function.
//!
//! The results only set prices and budgets. No change to the code is right or wrong by them.

use std::ops::Range;

use super::LiveRanges;
use crate::machine::{Bank, View};
use crate::mir::{BlockId, Cfg, Instr, Operand, RegFlags, RegOperand, VReg, name};
use crate::support::index::IndexVec;

/// How many blocks may be walked through for each point, on average. Beyond that, counts are too low.
const MAX_STEPS_PER_POINT: usize = 64;

/// How many words of a file a register takes, and how many more after them are lost to alignment.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Footprint {
    pub words: u16,
    pub padding: u16,
}

/// The points after each of which one word is live. They are all in one block.
pub(crate) struct LiveRun {
    pub register: usize,
    pub word: u16,
    pub block: BlockId,
    pub points: Range<usize>,
    /// The word, with any padding after it.
    pub room: i32,
}

/// What one write of a word gives, as far as it is read in its own block.
struct Value {
    block: BlockId,
    points: Range<usize>,
    /// The word's write before this one.
    previous: Option<u32>,
}

#[derive(Clone, Copy)]
struct Word {
    register: u32,
    last_value: Option<u32>,
}

/// Takes writes and reads at numbered points. A block's points must be next to each other, and its
/// writes and reads must come in their order, unless each word is written only once.
pub(crate) struct Liveness<'a> {
    cfg: &'a Cfg,
    spans: IndexVec<BlockId, Range<usize>>,
    /// The first word of each, and its size.
    registers: Vec<(usize, Footprint)>,
    words: Vec<Word>,
    values: Vec<Value>,
    /// The reads of what came from another block: a word, the block and the point.
    distant: Vec<(usize, BlockId, usize)>,
}

impl<'a> Liveness<'a> {
    /// `points` gives the block of each point.
    pub fn new(cfg: &'a Cfg, points: impl Iterator<Item = BlockId>) -> Self {
        let mut spans: IndexVec<BlockId, Range<usize>> = IndexVec::filled(0..0, cfg.idom.len());
        for (point, block) in points.enumerate() {
            let span = &mut spans[block];
            *span = if span.end == 0 { point } else { span.start }..point + 1;
        }
        Self {
            cfg,
            spans,
            registers: Vec::new(),
            words: Vec::new(),
            values: Vec::new(),
            distant: Vec::new(),
        }
    }

    pub fn span(&self, block: BlockId) -> Range<usize> {
        self.spans[block].clone()
    }

    pub fn block_at(&self, point: usize) -> Option<BlockId> {
        self.spans.entries().find(|(_, span)| span.contains(&point)).map(|(block, _)| block)
    }

    /// Returns the register's number. They count up from 0.
    pub fn add_register(&mut self, footprint: Footprint) -> usize {
        let word = Word { register: self.registers.len() as u32, last_value: None };
        self.registers.push((self.words.len(), footprint));
        self.words.extend(std::iter::repeat_n(word, footprint.words.into()));
        self.registers.len() - 1
    }

    /// Some of a register's words, as positions among all.
    fn words_of(&self, register: usize, words: Range<u16>) -> Range<usize> {
        let (first, footprint) = self.registers[register];
        first + usize::from(words.start)..first + usize::from(words.end.min(footprint.words))
    }

    pub fn write(&mut self, register: usize, words: Range<u16>, block: BlockId, point: usize) {
        for word in self.words_of(register, words) {
            let previous = self.words[word].last_value.replace(self.values.len() as u32);
            self.values.push(Value { block, points: point..point, previous });
        }
    }

    /// A read at a point, or else at the end of the block.
    pub fn read(
        &mut self,
        register: usize,
        words: Range<u16>,
        block: BlockId,
        point: Option<usize>,
    ) {
        let end = point.unwrap_or(self.spans[block].end);
        for word in self.words_of(register, words) {
            match self.words[word].last_value.map(|value| &mut self.values[value as usize]) {
                Some(value) if value.block == block => value.points.end = value.points.end.max(end),
                _ => self.distant.push((word, block, end)),
            }
        }
    }

    /// The writes of a word, the last first.
    fn writes(&self, word: usize) -> impl Iterator<Item = usize> {
        let all = std::iter::successors(self.words[word].last_value, |&value| {
            self.values[value as usize].previous
        });
        all.map(|value| value as usize)
    }

    fn run(&self, word: usize, block: BlockId, points: Range<usize>) -> LiveRun {
        let register = self.words[word].register as usize;
        let (first, footprint) = self.registers[register];
        let word = (word - first) as u16;
        let padding = if word + 1 == footprint.words { footprint.padding } else { 0 };
        LiveRun { register, word, block, points, room: 1 + i32::from(padding) }
    }

    /// Visits every run. From each distant read, this walks up the edges to the writes that reach it.
    pub fn visit(&mut self, mut visit: impl FnMut(LiveRun)) {
        self.distant.sort_unstable_by_key(|&(word, ..)| word);
        // For each block: the last word that it was seen to write, with its last value there, and the
        // last word that was live from its start, with up to where.
        let mut written: IndexVec<BlockId, Option<(usize, usize)>> =
            IndexVec::filled(None, self.spans.len());
        let mut covered = written.clone();
        let mut steps = MAX_STEPS_PER_POINT * self.spans.iter().map(Range::len).sum::<usize>();
        let mut pending = Vec::new();
        let distant = std::mem::take(&mut self.distant);
        for reads in distant.chunk_by(|a, b| a.0 == b.0) {
            let word = reads[0].0;
            for value in self.writes(word) {
                let entry = &mut written[self.values[value].block];
                if entry.is_none_or(|(each, _)| each != word) {
                    *entry = Some((word, value));
                }
            }
            pending.extend(reads.iter().map(|&(_, block, end)| (block, end)));
            while let Some((block, end)) = pending.pop() {
                let seen = covered[block].filter(|seen| seen.0 == word).map(|seen| seen.1);
                let start = seen.unwrap_or(self.spans[block].start);
                visit(self.run(word, block, start..end.max(start)));
                covered[block] = Some((word, end.max(start)));
                if seen.is_some() || steps == 0 {
                    continue;
                }
                steps -= 1;
                for &from in &self.cfg.predecessors[block] {
                    match written[from] {
                        Some((each, value)) if each == word => {
                            self.values[value].points.end = self.spans[from].end;
                        }
                        _ => pending.push((from, self.spans[from].end)),
                    }
                }
            }
        }
        self.distant = distant;
        for word in 0..self.words.len() {
            for value in self.writes(word).map(|value| &self.values[value]) {
                visit(self.run(word, value.block, value.points.clone()));
            }
        }
    }

    /// The words that are live after each point, and a last count of 0.
    pub fn counts(&mut self) -> Vec<i32> {
        let mut ranges = LiveRanges::new(self.spans.iter().map(|span| span.end).max().unwrap_or(0));
        self.visit(|run| ranges.add(run.points, (Bank::NONE, run.room)));
        ranges.counts(Bank::NONE).collect()
    }
}

/// Where some of a function's virtual registers are live. The points are its instructions, in the
/// order of [`code`](crate::mir::MachineFunction::code).
pub(crate) struct Occupied<'a> {
    pub liveness: Liveness<'a>,
    /// By their numbers there.
    pub registers: Vec<VReg>,
    /// The number of the register that holds each, and its first word there.
    homes: IndexVec<VReg, Option<(usize, u16)>>,
}

/// What a copy within a bank counts as.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Copies {
    /// The register that it copies, as it will be once LLVM has joined the two. This needs SSA form.
    /// An `IMPLICIT_DEF` then takes no room either.
    Joined,
    Kept,
}

impl<'a> Occupied<'a> {
    /// For the registers whose footprint has any words.
    pub fn new(view: &'a View<'a>, copies: Copies, footprint: impl Fn(VReg) -> Footprint) -> Self {
        let code = view.function.code();
        let liveness = Liveness::new(&view.cfg, code.clone().map(|(place, _)| place.block));
        let homes = IndexVec::filled(None, view.function.registers.len());
        let mut this = Self { liveness, registers: Vec::new(), homes };
        let mut is_gone = Vec::new();
        for (_, instr) in code.clone() {
            let is_joined = copies == Copies::Joined
                && (instr.opcode == name!("IMPLICIT_DEF") || this.join_copy(view, instr));
            is_gone.push(is_joined);
            for vreg in instr.defs().filter(|_| !is_joined) {
                let footprint = footprint(vreg);
                if this.homes[vreg].is_none() && footprint.words > 0 {
                    this.homes[vreg] = Some((this.liveness.add_register(footprint), 0));
                    this.registers.push(vreg);
                }
            }
        }
        let mut phis = Vec::new();
        for (point, (place, instr)) in code.enumerate().filter(|&(point, _)| !is_gone[point]) {
            if instr.is_phi() {
                phis.push(instr);
            } else {
                for operand in instr.regs().filter(|operand| operand.is_read()) {
                    this.read(view, operand, place.block, Some(point));
                }
            }
            for operand in instr.regs().filter(|operand| operand.is_def()) {
                if let Some((register, words)) = this.place(view, operand) {
                    let words =
                        if operand.flags.contains(RegFlags::UNDEF) { 0..u16::MAX } else { words };
                    this.liveness.write(register, words, place.block, point);
                }
            }
        }
        for (input, from) in phis.into_iter().flat_map(Instr::incoming) {
            if let Some(operand) = input.as_reg().filter(|each| each.is_read()) {
                this.read(view, operand, from, None);
            }
        }
        this
    }

    /// If the instruction is a copy within a bank, puts its result where its source is.
    fn join_copy(&mut self, view: &View, instr: &Instr) -> bool {
        if instr.opcode == name!("COPY")
            && let [Operand::Reg(to), Operand::Reg(from), ..] = &instr.operands[..]
            && let Some((result, source)) = to.vreg().zip(from.vreg())
            && from.is_read()
            && view.shape(result).bank.overlaps(view.shape(source).bank)
            && let Some((register, words)) = self.place(view, from)
        {
            self.homes[result] = Some((register, words.start));
            return true;
        }
        false
    }

    fn read(&mut self, view: &View, operand: &RegOperand, block: BlockId, point: Option<usize>) {
        if let Some((register, words)) = self.place(view, operand) {
            self.liveness.read(register, words, block, point);
        }
    }

    /// The register, and the words of it, that an operand names.
    fn place(&self, view: &View, operand: &RegOperand) -> Option<(usize, Range<u16>)> {
        let (register, start) = self.homes[operand.vreg()?]?;
        let words = view.operand_words(operand);
        Some((register, start + words.start..start + words.end))
    }
}
