//! Natural loops, and how often each block runs.

use super::{BlockId, Cfg};
use crate::support::index::{IndexVec, index_type};

/// No loop is taken to run more often than this for each entry.
const MAX_TRIPS: f64 = 32.0;
/// A loop whose back edge has even odds most likely has no probabilities in the input.
const MIN_TRIPS: f64 = 4.0;
/// How deeply loops may nest, since the work grows with the cube of that.
const MAX_DEPTH: usize = 64;

index_type! {
    pub(crate) struct LoopId
}

pub(crate) struct Loop {
    pub header: BlockId,
    pub parent: Option<LoopId>,
    /// How many levels of loops it has, counting itself.
    height: usize,
}

pub(crate) struct Loops {
    /// Inner loops come before the loops around them.
    pub loops: IndexVec<LoopId, Loop>,
    pub innermost: IndexVec<BlockId, Option<LoopId>>,
    /// Whether some cycle is not among `loops`: it has several entries, or is nested too deeply.
    pub irreducible: bool,
}

impl Loops {
    pub fn new(cfg: &Cfg) -> Self {
        let innermost = IndexVec::filled(None, cfg.idom.len());
        let mut all = Self { loops: IndexVec::default(), innermost, irreducible: false };
        for &header in cfg.dominator_order.iter().rev() {
            let closing =
                cfg.predecessors[header].iter().filter(|&&b| cfg.is_retreating(b, header));
            let (latches, strays): (Vec<_>, Vec<_>) =
                closing.partition(|&&from| cfg.dominates(header, from));
            all.irreducible |= !strays.is_empty();
            if !latches.is_empty() && all.collect_body(cfg, header, latches) > MAX_DEPTH {
                all.irreducible = true;
                break;
            }
        }
        all
    }

    /// Adds a loop, and returns its height.
    fn collect_body(&mut self, cfg: &Cfg, header: BlockId, mut pending: Vec<BlockId>) -> usize {
        let id = self.loops.push(Loop { header, parent: None, height: 1 });
        self.innermost[header] = Some(id);
        while let Some(block) = pending.pop() {
            let entry = match self.around(block).last() {
                Some(outermost) if outermost == id => continue,
                Some(inner) => {
                    self.loops[inner].parent = Some(id);
                    self.loops[id].height = self.loops[id].height.max(self.loops[inner].height + 1);
                    self.loops[inner].header
                }
                None => {
                    self.innermost[block] = Some(id);
                    block
                }
            };
            pending.extend(cfg.predecessors[entry].iter().filter(|&&b| cfg.is_reachable(b)));
        }
        self.loops[id].height
    }

    /// The loops that hold `block`, innermost first.
    pub fn around(&self, block: BlockId) -> impl Iterator<Item = LoopId> {
        std::iter::successors(self.innermost[block], |&id| self.loops[id].parent)
    }

    pub fn contains(&self, id: LoopId, block: BlockId) -> bool {
        self.around(block).any(|each| each == id)
    }

    /// Estimates how often each block runs for one run of the function.
    ///
    /// Mass flows along forward edges. A loop multiplies what enters it by its trip count, and
    /// shares the same amount out among its exits.
    pub fn frequencies(&self, cfg: &Cfg) -> IndexVec<BlockId, f64> {
        // What leaves each loop from one trip, where its header has a mass of 1.
        let mut leaving: IndexVec<LoopId, f64> = IndexVec::filled(0.0, self.loops.len());
        let mut bodies: IndexVec<LoopId, Vec<BlockId>> = IndexVec::filled(vec![], self.loops.len());
        for &block in &cfg.reverse_postorder {
            self.around(block).for_each(|id| bodies[id].push(block));
        }
        let mut mass: IndexVec<BlockId, f64> = IndexVec::filled(0.0, cfg.idom.len());
        for id in self.loops.ids() {
            leaving[id] = self.spread(cfg, &bodies[id], Some(id), &leaving, &mut mass).max(1e-9);
        }
        self.spread(cfg, &cfg.reverse_postorder, None, &leaving, &mut mass);
        for &block in &cfg.reverse_postorder {
            let trips = |id: LoopId| (1.0 / leaving[id]).clamp(MIN_TRIPS, MAX_TRIPS);
            mass[block] *= self.around(block).map(trips).product::<f64>();
        }
        mass
    }

    /// Sends a mass of 1 once through `blocks`, and returns how much of it leaves `within`.
    fn spread(
        &self,
        cfg: &Cfg,
        blocks: &[BlockId],
        within: Option<LoopId>,
        leaving: &IndexVec<LoopId, f64>,
        mass: &mut IndexVec<BlockId, f64>,
    ) -> f64 {
        for (position, &block) in blocks.iter().enumerate() {
            mass[block] = if position == 0 { 1.0 } else { 0.0 };
        }
        let mut left = 0.0;
        for &block in blocks {
            for &(next, probability) in &cfg.successors[block] {
                let exited = self
                    .around(block)
                    .take_while(|&id| Some(id) != within && !self.contains(id, next));
                let flow = exited.fold(mass[block] * probability, |flow, id| flow / leaving[id]);
                if within.is_some_and(|id| !self.contains(id, next)) {
                    left += flow;
                } else if !cfg.is_retreating(block, next) {
                    mass[next] += flow;
                }
            }
        }
        left
    }
}
