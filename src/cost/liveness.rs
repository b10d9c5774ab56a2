//! Finds where each 32-bit word of each register is live, over a whole function.

use std::ops::Range;

use crate::mir::{BlockId, Cfg};
use crate::support::index::IndexVec;

/// How many blocks may be walked through for each point, on average. Beyond that, counts are too low.
const MAX_STEPS_PER_POINT: usize = 64;

struct Register {
    block: BlockId,
    point: usize,
    /// Its words among all.
    words: Range<usize>,
    /// The words after its last that alignment leaves unused.
    padding: u16,
}

/// Takes definitions and reads at numbered points. A block's points must be next to each other.
pub(crate) struct Liveness<'a> {
    cfg: &'a Cfg,
    spans: IndexVec<BlockId, Range<usize>>,
    registers: Vec<Register>,
    /// Most words are read only in their own block, where the last read is all that matters.
    ends: Vec<usize>,
    /// The other reads: a register, a word among all, the block and the point.
    distant: Vec<(usize, usize, BlockId, usize)>,
}

impl<'a> Liveness<'a> {
    /// `points` gives the block of each point.
    pub fn new(cfg: &'a Cfg, points: impl Iterator<Item = BlockId>) -> Self {
        let mut spans: IndexVec<BlockId, Range<usize>> = IndexVec::filled(0..0, cfg.idom.len());
        for (point, block) in points.enumerate() {
            let span = &mut spans[block];
            *span = if span.end == 0 { point } else { span.start }..point + 1;
        }
        Self { cfg, spans, registers: Vec::new(), ends: Vec::new(), distant: Vec::new() }
    }

    pub fn block_at(&self, point: usize) -> Option<BlockId> {
        self.spans.entries().find(|(_, span)| span.contains(&point)).map(|(block, _)| block)
    }

    /// Returns the register's number. They count up from 0.
    pub fn define(&mut self, block: BlockId, point: usize, words: u16, padding: u16) -> usize {
        let words = self.ends.len()..self.ends.len() + usize::from(words);
        self.ends.resize(words.end, 0);
        self.registers.push(Register { block, point, words, padding });
        self.registers.len() - 1
    }

    /// A read of some words of a register, at a point or else at the end of the block.
    pub fn read(
        &mut self,
        register: usize,
        words: Range<u16>,
        block: BlockId,
        point: Option<usize>,
    ) {
        let (own, end) = (&self.registers[register], point.unwrap_or(self.spans[block].end));
        for word in own.words.clone().take(words.end.into()).skip(words.start.into()) {
            if block == own.block {
                self.ends[word] = end.max(self.ends[word]);
            } else {
                self.distant.push((register, word, block, end));
            }
        }
    }

    /// Visits each run of points after which a word is live, with its register and the room that it takes.
    pub fn visit(&mut self, mut visit: impl FnMut(usize, Range<usize>, i32)) {
        let Self { cfg, spans, registers, ends, distant } = self;
        let room = |own: &Register, word: usize| {
            if word + 1 == own.words.end { 1 + i32::from(own.padding) } else { 1 }
        };
        distant.sort_unstable_by_key(|&(_, word, ..)| word);
        // For each block, the last word that was live in it, and up to where.
        let mut covered: IndexVec<BlockId, Option<(usize, usize)>> =
            IndexVec::filled(None, spans.len());
        let (mut pending, mut steps) =
            (Vec::new(), MAX_STEPS_PER_POINT * spans.iter().map(Range::len).sum::<usize>());
        for &(register, word, block, end) in distant.iter() {
            let own = &registers[register];
            ends[word] = spans[own.block].end;
            pending.push((block, end));
            while let Some((block, end)) = pending.pop() {
                let seen = covered[block].filter(|seen| seen.0 == word).map(|seen| seen.1);
                let start = seen.unwrap_or(spans[block].start);
                visit(register, start..end, room(own, word));
                covered[block] = Some((word, end.max(start)));
                if seen.is_none() && steps > 0 {
                    steps -= 1;
                    let above = cfg.predecessors[block].iter().filter(|&&from| from != own.block);
                    pending.extend(above.map(|&from| (from, spans[from].end)));
                }
            }
        }
        for (register, own) in registers.iter().enumerate() {
            own.words
                .clone()
                .for_each(|word| visit(register, own.point..ends[word], room(own, word)));
        }
    }

    /// The words that are live after each point, and a last count of 0.
    pub fn counts(&mut self) -> Vec<i32> {
        let mut counts = vec![0; self.spans.iter().map(|span| span.end).max().unwrap_or(0) + 1];
        self.visit(|_, points, room| {
            counts[points.start] += room;
            counts[points.end.max(points.start)] -= room;
        });
        (1..counts.len()).for_each(|point| counts[point] += counts[point - 1]);
        counts
    }
}
