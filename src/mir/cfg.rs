//! Control-flow edges and dominance.

use itertools::Itertools;
use smallvec::SmallVec;

use super::{BlockId, Instr, MachineFunction, Operand};
use crate::support::index::IndexVec;

const UNREACHABLE: u32 = u32::MAX;

pub(crate) struct Cfg {
    /// Each edge with its probability.
    pub successors: IndexVec<BlockId, SmallVec<[(BlockId, f64); 2]>>,
    pub predecessors: IndexVec<BlockId, SmallVec<[BlockId; 2]>>,
    /// The reachable blocks, each before those that it reaches without a back edge.
    pub reverse_postorder: Vec<BlockId>,
    /// The reachable blocks in a depth-first walk of the dominator tree.
    pub dominator_order: Vec<BlockId>,
    pub idom: IndexVec<BlockId, Option<BlockId>>,
    rank: IndexVec<BlockId, u32>,
    /// Each block's position in `dominator_order`, and the position after its last descendant.
    subtree: IndexVec<BlockId, (u32, u32)>,
}

impl Cfg {
    /// `is_barrier` says whether control never falls out of an instruction.
    pub fn new(function: &MachineFunction, is_barrier: impl Fn(&Instr) -> bool) -> Self {
        let count = function.blocks.len();
        let mut cfg = Self {
            successors: IndexVec::filled(SmallVec::new(), count),
            predecessors: IndexVec::filled(SmallVec::new(), count),
            reverse_postorder: Vec::new(),
            dominator_order: Vec::new(),
            idom: IndexVec::filled(None, count),
            rank: IndexVec::filled(UNREACHABLE, count),
            subtree: IndexVec::filled((UNREACHABLE, UNREACHABLE), count),
        };
        for (position, &id) in function.layout.iter().enumerate() {
            let block = &function.blocks[id];
            let edges = block.successors.clone().unwrap_or_else(|| {
                let next = function.layout.get(position + 1).copied();
                implied_successors(&block.instrs, next, &is_barrier)
            });
            let weight = |given: Option<u32>| given.map_or(1.0, |p| f64::from(p.max(1)));
            let total: f64 = edges.iter().map(|&(_, given)| weight(given)).sum();
            for (successor, given) in edges {
                cfg.successors[id].push((successor, weight(given) / total));
                cfg.predecessors[successor].push(id);
            }
        }
        if let Some(&entry) = function.layout.first() {
            cfg.order_from(entry);
            cfg.find_dominators(entry);
            cfg.number_dominator_tree(entry);
        }
        cfg
    }

    pub fn is_reachable(&self, block: BlockId) -> bool {
        self.rank[block] != UNREACHABLE
    }

    /// Whether every path to `block` passes `dominator`. A reachable block dominates itself.
    pub fn dominates(&self, dominator: BlockId, block: BlockId) -> bool {
        let (first, end) = self.subtree[dominator];
        (first..end).contains(&self.subtree[block].0)
    }

    /// Whether the edge goes against the reverse postorder, and so closes a cycle.
    pub fn is_retreating(&self, from: BlockId, to: BlockId) -> bool {
        self.is_reachable(from) && self.rank[to] <= self.rank[from]
    }

    fn order_from(&mut self, entry: BlockId) {
        self.rank[entry] = 0;
        let mut stack = vec![(entry, 0)];
        while let Some((block, edge)) = stack.pop() {
            let Some(&(next, _)) = self.successors[block].get(edge) else {
                self.reverse_postorder.push(block);
                continue;
            };
            stack.push((block, edge + 1));
            if !self.is_reachable(next) {
                self.rank[next] = 0;
                stack.push((next, 0));
            }
        }
        self.reverse_postorder.reverse();
        for (rank, &block) in self.reverse_postorder.iter().enumerate() {
            self.rank[block] = rank as u32;
        }
    }

    /// The iterative algorithm of Cooper, Harvey and Kennedy.
    fn find_dominators(&mut self, entry: BlockId) {
        let mut changed = true;
        while std::mem::take(&mut changed) {
            for &block in &self.reverse_postorder[1..] {
                // Deepest first, so that each walk up the tree resumes where the last one ended.
                let known = self.predecessors[block].iter().copied();
                let known = known.filter(|&from| from == entry || self.idom[from].is_some());
                let known = known.sorted_by_key(|&from| std::cmp::Reverse(self.rank[from]));
                let common = known.reduce(|mut a, mut b| {
                    while a != b {
                        let deeper = if self.rank[a] > self.rank[b] { &mut a } else { &mut b };
                        *deeper = self.idom[*deeper].unwrap_or(entry);
                    }
                    a
                });
                changed |= std::mem::replace(&mut self.idom[block], common) != common;
            }
        }
    }

    fn number_dominator_tree(&mut self, entry: BlockId) {
        let mut sizes: IndexVec<BlockId, u32> = IndexVec::filled(1, self.idom.len());
        for &block in self.reverse_postorder.iter().rev() {
            if let Some(parent) = self.idom[block] {
                sizes[parent] += sizes[block];
            }
        }
        let mut next_free: IndexVec<BlockId, u32> = IndexVec::filled(0, self.idom.len());
        self.dominator_order = vec![entry; self.reverse_postorder.len()];
        for &block in &self.reverse_postorder {
            let first = self.idom[block].map_or(0, |parent| {
                next_free[parent] += sizes[block];
                next_free[parent] - sizes[block]
            });
            next_free[block] = first + 1;
            self.subtree[block] = (first, first + sizes[block]);
            self.dominator_order[first as usize] = block;
        }
    }
}

fn implied_successors(
    instrs: &[Instr],
    next: Option<BlockId>,
    is_barrier: impl Fn(&Instr) -> bool,
) -> Vec<(BlockId, Option<u32>)> {
    let operands = instrs.iter().filter(|instr| !instr.is_phi()).flat_map(|instr| &instr.operands);
    let targets = operands.filter_map(|operand| match operand {
        Operand::Block(target) => Some(*target),
        _ => None,
    });
    let falls_through = !instrs.iter().rfind(|instr| !instr.is_debug()).is_some_and(is_barrier);
    targets.chain(next.filter(|_| falls_through)).unique().map(|block| (block, None)).collect()
}
