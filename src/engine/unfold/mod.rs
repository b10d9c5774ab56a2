//! Unfolds the e-graph along the skeleton, into values and their candidates.
//!
//! The e-graph says which values are equal, but not where they are. This walks the sites in dominator
//! order, and lists each legal way to compute each value there. A candidate reads only earlier
//! values, so no choice can make a cycle, and the input program is one of the solutions.

mod accesses;
mod exchanges;
mod hoist;
mod merged;
mod operands;
mod patch;
mod price;
mod siblings;
mod unfolder;
mod values;
mod ways;
mod widened;

use rustc_hash::{FxHashMap, FxHashSet};

use self::hoist::hoistable;
use self::merged::Merged;
use self::unfolder::Unfolder;
use super::choices::Choices;
use super::egraph::{Clobbers, Site, SiteId};
use super::lower::Lowered;
use crate::mir::{MachineFunction, VReg, name};
use crate::support::index::{Idx, IndexVec};

pub(super) fn unfold(lowered: &Lowered) -> Choices {
    let (view, function) = (lowered.view, lowered.view.function);
    let choices = Choices::new(function.registers.len(), lowered.sites.len());
    let Some(site) = lowered.sites.iter().next() else { return choices };
    let instr = |site: &Site| &function.instrs(site.block)[site.index];
    let mut last_uses = IndexVec::filled(SiteId::new(0), function.registers.len());
    for (at, site) in lowered.sites.entries() {
        instr(site).uses().for_each(|vreg| last_uses[vreg] = at);
    }
    let mut feeds_phi = IndexVec::filled(false, function.registers.len());
    let phis = function
        .blocks
        .iter()
        .flat_map(|block| block.instrs.iter().take_while(|each| each.is_phi()));
    phis.flat_map(|phi| phi.uses()).for_each(|vreg| feeds_phi[vreg] = true);
    let mut hoistable = hoistable(lowered, &feeds_phi).into_iter().peekable();
    let (tariff, at) = (&lowered.tariff, SiteId::new(0));
    let mut this = Unfolder {
        lowered,
        choices,
        tariff,
        at,
        site,
        node: None,
        flag: None,
        notes: IndexVec::with_capacity(lowered.sites.len() * 3 / 2),
        scope: FxHashMap::with_capacity_and_hasher(lowered.sites.len(), Default::default()),
        unavailable: Vec::new(),
        spare_drafts: Vec::new(),
        spare_ways: Vec::new(),
        depth: 0,
        own_inputs: Vec::new(),
        last_uses,
        feeds_phi,
        is_extended: extended_registers(function),
        first_results: Vec::new(),
        merged: Merged::new(lowered),
        optional_stores: accesses::optional_stores(lowered),
        lane_moves: exchanges::lane_moves(lowered),
    };

    // A PHI, or code that cannot be reached, may read what is defined later.
    let mut late_reads = Vec::new();
    for (at, site) in lowered.sites.entries() {
        if site.block != this.site.block {
            this.flag = None;
        }
        (this.at, this.site, this.node) = (at, site, lowered.node(site));
        this.unavailable.clear();
        this.own_inputs.clear();
        while let Some((_, class)) = hoistable.next_if(|&(site, _)| site == at) {
            this.add_hoisted(class);
        }
        let instr = instr(site);
        let reads_late = instr.is_phi() || !view.cfg.is_reachable(site.block);
        if reads_late {
            late_reads.extend(instr.uses());
        }
        this.add_site(instr, reads_late);
        let ends_block = lowered
            .sites
            .iter()
            .as_slice()
            .get(at.get() + 1)
            .is_none_or(|next| next.block != site.block);
        if ends_block && site.live_after.contains(Clobbers::FLAG) {
            this.choices.roots.extend(this.flag);
        }
    }
    this.choices
        .roots
        .extend(late_reads.into_iter().filter_map(|vreg| this.choices.registers[vreg]));
    this.choices
}

/// The registers that reach a `SUBREG_TO_REG`, which relies on what their instruction does to the rest of a wider one.
fn extended_registers(function: &MachineFunction) -> FxHashSet<VReg> {
    let extensions = function.all_instrs().filter(|instr| instr.opcode == name!("SUBREG_TO_REG"));
    let mut all: FxHashSet<VReg> = extensions.flat_map(|instr| instr.uses()).collect();
    let mut count = 0;
    while count < all.len() {
        count = all.len();
        for instr in function.all_instrs().filter(|it| it.is_phi() || it.opcode == name!("COPY")) {
            if instr.defs().any(|vreg| all.contains(&vreg)) {
                all.extend(instr.uses());
            }
        }
    }
    all
}
