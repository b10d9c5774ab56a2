//! Finds earlier places for a value: before the branches that each compute it, or before a loop.

use itertools::Itertools;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::unfolder::{Draft, Unfolder};
use crate::engine::choices::{Form, ValueId, ValueKind};
use crate::engine::egraph::{Clobbers, Id, Op, Site, SiteId, SiteKind};
use crate::engine::lower::Lowered;
use crate::lang::rules::Head;
use crate::machine::{Bank, Traits};
use crate::mir::{BlockId, VReg};
use crate::support::index::{Idx, IndexVec};

/// How many dominators to try for one that two blocks have in common.
const MAX_CLIMB: usize = 64;

/// A class, with its first site and the blocks that compute it, of which none dominates another.
type Repeat = (SiteId, Id, SmallVec<[BlockId; 2]>);

/// The classes that are worth offering just before each site, in the order of the sites. A class
/// comes after those that it is computed from.
pub(super) fn hoistable(lowered: &Lowered, feeds_phi: &IndexVec<VReg, bool>) -> Vec<(SiteId, Id)> {
    let cfg = &lowered.view.cfg;
    let graph = &lowered.graph;
    let frequencies = &lowered.tariff.frequencies;
    if !lowered.view.subtarget.policy.hoists_above_branches || frequencies.len() < 3 {
        return Vec::new();
    }
    let speculation = f64::from(lowered.tariff.weights.speculation);
    let exits = exits(lowered);
    let mut hoistable = Vec::new();
    for (first, class, blocks) in repeated(lowered, feeds_phi) {
        let sums = blocks.iter().scan(0.0, |sum, &block| {
            *sum += frequencies[block];
            Some(*sum)
        });
        let sums = [0.0].into_iter().chain(sums).collect_vec();
        // Moving a constant takes next to no time, and LLVM moves it back if registers run short.
        let is_constant = graph.source(class).shape.bank == Bank::NONE;
        for (index, (&earlier, &later)) in blocks.iter().tuple_windows().enumerate() {
            let mut above =
                std::iter::successors(cfg.idom[earlier], |&each| cfg.idom[each]).take(MAX_CLIMB);
            let Some(fork) =
                above.find(|&each| cfg.dominates(each, later) && exits[each].is_some())
            else {
                continue;
            };
            let is_below = |block: &BlockId| cfg.dominates(fork, *block);
            let start = blocks[..index].partition_point(|block| !is_below(block));
            let end = index + blocks[index..].partition_point(is_below);
            if is_constant || frequencies[fork] <= speculation * (sums[end] - sums[start]) {
                hoistable.extend(exits[fork].map(|site| (site, first, class)));
            }
        }
    }
    for (at, site) in lowered.sites.entries().filter(|(_, site)| is_stuck_in_loop(lowered, site)) {
        let loops = &lowered.view.loops;
        let before =
            loops.around(site.block).last().and_then(|id| cfg.idom[loops.loops[id].header]);
        hoistable.extend(before.and_then(|block| Some((exits[block]?, at, site.results[0].class))));
    }
    hoistable.sort();
    hoistable.dedup();
    hoistable.into_iter().map(|(site, _, class)| (site, class)).collect()
}

/// Whether the site only works out a symbol's address. LLVM leaves that in its loop if it overwrites the flag.
fn is_stuck_in_loop(lowered: &Lowered, site: &Site) -> bool {
    let is_symbol = |&child: &Id| matches!(lowered.graph[child].leaf, Some(Op::Operand(_)));
    (site.kind, site.writes, site.is_widened) == (SiteKind::Pure, Clobbers::FLAG, false)
        && matches!(*site.results, [result] if result.vreg.is_some())
        && lowered.node(site).is_some_and(|node| node.children.iter().all(is_symbol))
}

/// The classes that several blocks compute.
fn repeated(lowered: &Lowered, feeds_phi: &IndexVec<VReg, bool>) -> impl Iterator<Item = Repeat> {
    let (view, graph) = (lowered.view, &lowered.graph);
    let (mut computed, mut counts) = (Vec::new(), vec![0_u8; graph.node_count()]);
    for (at, site) in
        lowered.sites.entries().filter(|(_, site)| site.kind == SiteKind::Pure && !site.is_widened)
    {
        let ([result], Some(node)) = (&*site.results, lowered.node(site)) else { continue };
        let (source, bank) = (graph.source(result.class), graph[result.class].shape.bank);
        // A PHI's input takes a move wherever it comes from, so only real work gains by moving.
        let is_moved = |vreg| feeds_phi[vreg] && source.shape.bank != bank;
        if source.is_refinement
            || result.vreg.is_none_or(is_moved)
            || !matches!(node.op, Op::Head(Head::Instr { .. } | Head::Copy))
        {
            continue;
        }
        computed.push((at, source.class, bank));
        let count = &mut counts[usize::from(source.class)];
        *count = count.saturating_add(1);
    }
    let mut all: FxHashMap<(Id, Bank), Repeat> = FxHashMap::default();
    for (at, source, bank) in computed.into_iter().filter(|each| counts[usize::from(each.1)] > 1) {
        let site = &lowered.sites[at];
        let (_, _, blocks) =
            all.entry((source, bank)).or_insert((at, site.results[0].class, SmallVec::new()));
        if blocks.last().is_none_or(|&last| !view.cfg.dominates(last, site.block)) {
            blocks.push(site.block);
        }
    }
    all.into_values().filter(|(_, _, blocks)| blocks.len() > 1)
}

/// For each block that can take more code, the site at which it starts to prepare its branch.
fn exits(lowered: &Lowered) -> IndexVec<BlockId, Option<SiteId>> {
    let (view, sites) = (lowered.view, &lowered.sites);
    let mut exits = IndexVec::filled(None, view.function.blocks.len());
    for (at, site) in sites.entries().rev() {
        let instr = &view.function.instrs(site.block)[site.index];
        let next = SiteId::new(at.get() + 1);
        let leads_to_exit = exits[site.block] == Some(next)
            && site.live_after != Clobbers::empty()
            && site.tokens == sites[next].tokens
            && !instr.is_phi();
        if leads_to_exit || view.has_trait(instr, Traits::TERMINATOR) {
            // Such a branch also acts at the top of its block, and takes one more instruction
            // unless the block is empty.
            let definition =
                view.info(instr).and_then(|info| lowered.graph.book.definition(info.id));
            exits[site.block] = definition.is_none_or(|each| each.entry.is_none()).then_some(at);
        }
    }
    exits
}

impl Unfolder<'_, '_> {
    /// The one block that leads into the site's loop, if a helper is the same on every trip however
    /// it is made, and scheduling may move it.
    pub fn block_before_loop(&self, kind: ValueKind, drafts: &[Draft]) -> Option<BlockId> {
        let (view, subtarget) = (self.lowered.view, self.lowered.view.subtarget);
        if kind != ValueKind::Helper || !subtarget.policy.hoists_out_of_loops {
            return None;
        }
        let scheduling = subtarget.target.scheduling()?;
        let id = view.loops.innermost[self.site.block].filter(|_| !view.loops.irreducible)?;
        let is_outside = |block: BlockId| !view.loops.contains(id, block);
        let entries = view.cfg.predecessors[view.loops.loops[id].header].iter().copied();
        let before = entries.filter(|&block| is_outside(block)).exactly_one().ok()?;
        let is_invariant = |&input: &ValueId| {
            let value = &self.choices.values[input];
            let site = &self.lowered.sites[value.site];
            let instr = &view.function.instrs(site.block)[site.index];
            is_outside(value.hoisted_to.unwrap_or(site.block))
                && !view.has_trait(instr, Traits::TERMINATOR)
        };
        let can_move = |draft: &Draft| match draft.form {
            Form::Instr { opcode, .. } => {
                let info = subtarget.info(opcode);
                scheduling.may_move(info)
                    && !info.traits.intersects(Traits::LEAVES_TRACE | Traits::EFFECTS)
                    && info.implicit_uses.is_empty()
                    && info.implicit_defs.is_empty()
                    && draft
                        .inputs
                        .iter()
                        .all(|&it| self.choices.values[it].shape.bank != Bank::FLAG)
            }
            _ => true,
        };
        let is_hoistable = |draft: &Draft| can_move(draft) && draft.inputs.iter().all(is_invariant);
        let is_colder = self.tariff.is_cheaper(before, self.site.block);
        (is_colder && drafts.iter().all(is_hoistable)).then_some(before)
    }
}
