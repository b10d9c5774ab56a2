//! Where a value is good in every lane that is active.
//!
//! An instruction computes only the lanes that are active where it runs. Its result can stand for
//! the same computation at a site that it dominates unless, on the way there, lanes were switched
//! back on, or left a loop at different times. After such a loop each lane keeps the value of its
//! own last trip, while the uniform registers that it was computed from have run on.

use rustc_hash::FxHashSet;
use smallvec::SmallVec;

use crate::engine::egraph::SiteId;
use crate::machine::LaneEffect;
use crate::mir::{BlockId, Cfg, LoopId, Loops, VReg};
use crate::support::index::IndexVec;

pub(crate) struct Reach {
    /// Each site's block, and its epoch. No value outlasts its epoch.
    sites: IndexVec<SiteId, (BlockId, u32)>,
    /// For each block, ranges of sites whose values end at the second site of the pair.
    ends: IndexVec<BlockId, SmallVec<[(SiteId, SiteId); 1]>>,
    /// The innermost loop around each block that lanes leave at different times.
    divergent_loop: IndexVec<BlockId, Option<LoopId>>,
    loop_masks: FxHashSet<VReg>,
    splits: FxHashSet<SiteId>,
    /// Whether the function changes lanes in a way that we do not follow.
    is_wild: bool,
    epoch_at_end: IndexVec<BlockId, u32>,
    last_epoch: u32,
}

impl Reach {
    /// `effects` are all those in the function, with their blocks.
    pub(super) fn new(loops: &Loops, effects: &[(BlockId, LaneEffect)]) -> Self {
        let blocks = loops.innermost.len();
        let is_wild = effects.iter().any(|(_, effect)| *effect == LaneEffect::Unknown);
        let mut is_divergent: IndexVec<LoopId, bool> = IndexVec::filled(false, loops.loops.len());
        let mut loop_masks = FxHashSet::default();
        for &(block, effect) in effects {
            if let LaneEffect::Repeat(mask) = effect {
                loop_masks.insert(mask);
                loops.innermost[block].into_iter().for_each(|id| is_divergent[id] = true);
            }
        }
        Self {
            sites: IndexVec::default(),
            ends: IndexVec::filled(SmallVec::new(), blocks),
            divergent_loop: loops
                .innermost
                .ids()
                .map(|block| loops.around(block).find(|&id| is_wild || is_divergent[id]))
                .collect(),
            loop_masks,
            splits: FxHashSet::default(),
            is_wild,
            epoch_at_end: IndexVec::filled(0, blocks),
            last_epoch: 0,
        }
    }

    pub(super) fn enter(&mut self, block: BlockId, cfg: &Cfg, loops: &Loops) {
        let is_join = cfg.predecessors[block].len() > 1;
        match cfg.idom[block] {
            Some(parent) if !(loops.irreducible || self.is_wild && is_join) => {
                self.epoch_at_end[block] = self.epoch_at_end[parent]
            }
            _ => self.new_epoch(block),
        }
    }

    pub(super) fn add_site(&mut self, block: BlockId) -> SiteId {
        self.sites.push((block, self.epoch_at_end[block]))
    }

    fn new_epoch(&mut self, block: BlockId) {
        self.last_epoch += 1;
        self.epoch_at_end[block] = self.last_epoch;
    }

    /// Notes what the newest site does. `origins` lists the registers that a mask was copied from,
    /// with the sites that define them.
    pub(super) fn apply(
        &mut self,
        site: SiteId,
        effect: LaneEffect,
        cfg: &Cfg,
        origins: impl Fn(VReg) -> Vec<(VReg, SiteId)>,
    ) {
        let block = self.sites[site].0;
        let opener = match effect {
            LaneEffect::Split | LaneEffect::Switch(_) | LaneEffect::Discard => {
                self.splits.insert(site);
                return;
            }
            LaneEffect::Repeat(_) | LaneEffect::WidenInputs => return,
            LaneEffect::Rejoin(mask) => origins(mask)
                .into_iter()
                .find(|(mask, at)| self.loop_masks.contains(mask) || self.splits.contains(at)),
            LaneEffect::Unknown => None,
        };
        let Some((_, opener)) = opener else { return self.new_epoch(block) };
        for each in std::iter::successors(Some(block), |&each| cfg.idom[each]) {
            self.ends[each].push((opener, site));
            if each == self.sites[opener].0 {
                break;
            }
        }
    }

    pub fn dominates(&self, cfg: &Cfg, from: SiteId, to: SiteId) -> bool {
        let (from_block, to_block) = (self.sites[from].0, self.sites[to].0);
        from <= to && (from_block == to_block || cfg.dominates(from_block, to_block))
    }

    /// Whether what is computed at `from` is the same as if it were computed at `to`.
    pub fn reaches(&self, cfg: &Cfg, loops: &Loops, from: SiteId, to: SiteId) -> bool {
        let ((from_block, from_epoch), (to_block, to_epoch)) = (self.sites[from], self.sites[to]);
        let ends_between = |&(opener, end): &(SiteId, SiteId)| {
            opener < from && from < end && end < to && self.dominates(cfg, end, to)
        };
        from_epoch == to_epoch
            && self.dominates(cfg, from, to)
            && self.divergent_loop[from_block].is_none_or(|id| loops.contains(id, to_block))
            && !self.ends[from_block].iter().any(ends_between)
    }
}
