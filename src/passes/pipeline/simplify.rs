//! Gives a loop the shape that the pipeliner takes: one block, which ends in a comparison and a branch.
//!
//! That alone makes a loop slower, so it is only kept for those that are then pipelined.

use rustc_hash::FxHashMap;

use super::arms::join_arms;
use super::cost::Handicap;
use super::{Reason, Request, given};
use crate::cost::Weights;
use crate::machine::View;
use crate::mir::{BlockId, MachineFunction};
use crate::passes::require;

/// A function in which some loops have been given that shape.
pub(super) struct Simplified {
    pub function: MachineFunction,
    /// For the instructions in their new positions.
    pub request: Request,
    /// By header, the loops that have changed, and those that could not.
    pub loops: FxHashMap<BlockId, Result<Handicap, Reason>>,
}

/// `None` if each of these innermost loops has that shape already.
pub(super) fn simplify(
    view: &View,
    headers: &[BlockId],
    request: &Request,
    weights: &Weights,
) -> Option<Simplified> {
    let counting = view.subtarget.target.loop_control()?.counting()?;
    let mut result = None;
    for &header in headers {
        if is_one_block(view, header)
            && !counting.is_counted_by_hardware(view.function.instrs(header))
        {
            continue;
        }
        let simplified = result.get_or_insert_with(|| Simplified {
            function: view.function.clone(),
            request: request.clone(),
            loops: FxHashMap::default(),
        });
        let outcome = simplified.change(view, header, weights);
        simplified.loops.insert(header, outcome);
    }
    result
}

fn is_one_block(view: &View, header: BlockId) -> bool {
    view.cfg.predecessors[header].contains(&header)
}

impl Simplified {
    fn change(
        &mut self,
        view: &View,
        header: BlockId,
        weights: &Weights,
    ) -> Result<Handicap, Reason> {
        let control = view.subtarget.target.loop_control().ok_or(Reason::Target)?;
        let mut handicap = Handicap::default();
        if !is_one_block(view, header) {
            require(!given::exists(view.function, header, &self.request), Reason::Shape)?;
            let joined = join_arms(view, &mut self.function, header, &self.request, weights)?;
            self.request.apart.retain(|place, _| place.0 != header);
            self.request.memory.extend((0..).map(|index| (header, index)).zip(joined.memory));
            handicap.input = -joined.extra_cycles;
            handicap.has_branches = true;
        }
        let counting = control.counting().ok_or(Reason::Target)?;
        if counting.is_counted_by_hardware(self.function.instrs(header)) {
            counting.count_in_software(&mut self.function, header).ok_or(Reason::Vector)?;
            handicap.input -= f64::from(weights.count_cycles);
            handicap.plan = weights.refill_cycles.into();
        }
        Ok(handicap)
    }
}
