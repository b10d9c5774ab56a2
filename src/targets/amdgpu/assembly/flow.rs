//! The blocks of a function in assembly, and how often each runs.

use itertools::Itertools;
use rustc_hash::FxHashMap;

use super::line::{Decoder, Line};
use crate::mir::{BlockId, Cfg, Loops, MachineFunction};
use crate::support::index::IndexVec;

/// How often no lane of a wave enters a divergent arm, as `docs/amdgpu.md` has it.
const SKIPPED: f64 = 0.25;
/// The chance of an edge that is always taken, as MIR writes it.
const CERTAIN: f64 = (1_u32 << 31) as f64;

#[derive(Default)]
pub(super) struct Block<'a> {
    pub label: &'a str,
    pub lines: Vec<Line<'a>>,
    /// By label, each with its chance.
    jumps: Vec<(&'a str, f64)>,
    /// The chance that control reaches the end.
    falls: f64,
}

impl<'a> Block<'a> {
    /// The chance that it ends with a branch that is taken.
    pub fn jumping(&self) -> f64 {
        self.jumps.iter().map(|jump| jump.1).sum()
    }

    fn push(&mut self, line: Line<'a>) {
        let (mnemonic, operands) = line.text.split_once(' ').unwrap_or((line.text, ""));
        let taken = match mnemonic {
            "s_cbranch_execz" => SKIPPED,
            "s_cbranch_execnz" => 1.0 - SKIPPED,
            "s_branch" => 1.0,
            _ if mnemonic.starts_with("s_cbranch") => 0.5,
            _ => 0.0,
        };
        // A long jump adds the distance to the program counter: `(.LBB0_1-.Lpost_getpc0)&4294967295`.
        if let Some((start, end)) = operands.split_once("-.Lpost_getpc")
            && let Some((_, label)) = start.rsplit_once('(')
            && end.contains('&')
        {
            self.jumps.push((label, self.falls));
        }
        if taken > 0.0 {
            self.jumps.push((operands, self.falls * taken));
        }
        let ends = mnemonic.starts_with("s_endpgm") || mnemonic.starts_with("s_setpc");
        self.falls *= if ends { 0.0 } else { 1.0 - taken };
        self.lines.push(line);
    }
}

pub(super) fn blocks<'a>(decoder: &mut Decoder<'a>, code: &'a str) -> IndexVec<BlockId, Block<'a>> {
    let mut blocks = Vec::new();
    let mut block = Block { falls: 1.0, ..Block::default() };
    for line in code.lines() {
        if line.starts_with(".LBB") || line.starts_with("; %bb.") {
            let label = line.trim_start_matches("; ").split(':').next().unwrap_or_default();
            let next = Block { label, falls: 1.0, ..Block::default() };
            blocks.push(std::mem::replace(&mut block, next));
        } else if let Some(text) = line.strip_prefix('\t').and_then(|text| text.split(';').next())
            && text.trim().starts_with(|first: char| first.is_ascii_lowercase())
        {
            block.push(decoder.decode(text.trim()));
        }
    }
    blocks.into_iter().chain([block]).collect()
}

/// The edges between the blocks, with their chances.
pub(super) fn control_flow(blocks: &IndexVec<BlockId, Block>) -> Cfg {
    let mut function = MachineFunction::new("");
    let ids = blocks.iter().map(|_| function.add_block()).collect_vec();
    let by_label: FxHashMap<&str, BlockId> =
        blocks.entries().map(|(id, block)| (block.label, id)).collect();
    for (index, block) in blocks.iter().enumerate() {
        function.clear_successors(ids[index]);
        let jumps = block.jumps.iter().map(|(label, chance)| (by_label.get(label), *chance));
        for (to, chance) in jumps.chain([(ids.get(index + 1), block.falls)]) {
            if let Some(&to) = to.filter(|_| chance > 0.0) {
                function.add_successor(ids[index], to, Some((chance * CERTAIN) as u32));
            }
        }
    }
    Cfg::new(&function, |_| true)
}

/// How often each block runs, if a branch out of a loop is taken once in so many `trips`.
pub(super) fn frequencies(
    blocks: &IndexVec<BlockId, Block>,
    loops: &Loops,
    trips: f64,
) -> IndexVec<BlockId, f64> {
    let mut cfg = control_flow(blocks);
    for from in blocks.ids() {
        let leaves = |to: BlockId| loops.innermost[from].is_some_and(|id| !loops.contains(id, to));
        let edges = &mut cfg.successors[from];
        let leaving: f64 = edges.iter().filter(|edge| leaves(edge.0)).map(|edge| edge.1).sum();
        if leaving > 0.0 && edges.iter().any(|edge| !leaves(edge.0)) {
            let scales = [(1.0 - 1.0 / trips) / (1.0 - leaving), 1.0 / trips / leaving];
            edges.iter_mut().for_each(|(to, chance)| *chance *= scales[usize::from(leaves(*to))]);
        }
    }
    loops.frequencies(&cfg)
}
