//! Prices the input's instructions as they will end up, where a later pass merges two into one.
//!
//! A merged instruction costs next to nothing. A candidate that would keep it from merging pays for it.

use rustc_hash::{FxHashMap, FxHashSet};

use super::unfolder::{Draft, Unfolder};
use crate::engine::choices::Form;
use crate::engine::egraph::{Id, Node};
use crate::engine::lower::Lowered;
use crate::lang::rules::Head;
use crate::machine::{Arg, Merge, OpcodeInfo, Traits};

/// What is left of a merged instruction's weight, since merging may yet fail.
const RESIDUE: f32 = 0.1;

#[derive(Default)]
pub(super) struct Merged {
    /// The classes whose instruction in the input will merge.
    classes: FxHashMap<Id, Merge>,
    /// The classes whose instruction will take in its one reader.
    producers: FxHashMap<Id, Merge>,
}

impl Merged {
    pub fn new(lowered: &Lowered) -> Self {
        let (view, graph) = (lowered.view, &lowered.graph);
        let (Some(later), mut this) = (view.subtarget.target.later_passes(), Self::default())
        else {
            return Self::default();
        };
        let info_of = |node: &Node| match node.head()? {
            Head::Instr { opcode, .. } => Some(view.subtarget.info(opcode)),
            _ => None,
        };
        for site in lowered.sites.iter() {
            let (Some(node), [result]) = (lowered.node(site), &*site.results) else { continue };
            let Some(info) = info_of(node) else { continue };
            let merge_of = |node: &Node| {
                let info = info_of(node).filter(|info| later.may_merge(info))?;
                later.merge(info, &graph.args(info, &node.children))
            };
            // A move between lanes may have a form that merges, though the input's does not.
            let others =
                info.traits.contains(Traits::CONVERGENT).then(|| graph.nodes(result.class));
            let Some(merge) =
                [node].into_iter().chain(others.unwrap_or_default()).find_map(merge_of)
            else {
                continue;
            };
            if merge.is_into_producer {
                let source = node.children.iter().find(|&&child| graph[child].constant().is_none());
                let is_host = |&&child: &&Id| {
                    graph[child].uses == 1
                        && info_of(graph.node(child)).is_some_and(|host| later.takes(merge, host))
                };
                let Some(&source) = source.filter(is_host) else { continue };
                this.producers.insert(graph.find(source), merge);
            }
            this.classes.insert(graph.find(result.class), merge);
        }
        let mut refused = FxHashSet::default();
        for site in lowered.sites.iter().filter(|_| !this.classes.is_empty()) {
            let instr = &view.function.instrs(site.block)[site.index];
            for (class, _) in instr.uses().filter_map(|vreg| lowered.values[vreg]) {
                let class = graph.find(class);
                let Some(&merge) = this.classes.get(&class) else { continue };
                let is_copy = site.results.iter().any(|result| graph.find(result.class) == class);
                let takes = view.info(instr).is_some_and(|host| later.takes(merge, host));
                refused.extend((!(merge.is_into_producer || is_copy || takes)).then_some(class));
            }
        }
        this.classes.retain(|class, _| !refused.contains(class));
        this
    }
}

impl Unfolder<'_, '_> {
    /// The weight of an instruction for the site's own value, which may merge.
    pub fn merged_weight(&self, weight: f32, info: &OpcodeInfo, args: &[Arg]) -> f32 {
        let (graph, target) = (&self.lowered.graph, &self.lowered.view.subtarget.target);
        let result = self.site.results.first().filter(|_| !self.merged.classes.is_empty());
        let merge = result.and_then(|result| self.merged.classes.get(&graph.find(result.class)));
        let merges =
            |&merge| target.later_passes().and_then(|each| each.merge(info, args)) == Some(merge);
        if merge.is_some_and(merges) { weight * RESIDUE } else { weight }
    }

    /// The weight of the instructions that a new instruction for `class` keeps from merging.
    pub fn unmerged_weight(&self, class: Option<Id>, draft: &Draft) -> f32 {
        let (graph, subtarget) = (&self.lowered.graph, self.lowered.view.subtarget);
        let (Form::Instr { opcode, .. }, Some(later), false) =
            (&draft.form, subtarget.target.later_passes(), self.merged.classes.is_empty())
        else {
            return 0.0;
        };
        let read = draft.inputs.iter().filter_map(|&input| self.choices.values[input].class);
        let read = read.filter_map(|input| self.merged.classes.get(&graph.find(input)));
        let own = class.and_then(|class| self.merged.producers.get(&graph.find(class)));
        let merges = read.filter(|merge| !merge.is_into_producer).chain(own);
        let refused = merges.filter(|&&merge| !later.takes(merge, subtarget.info(*opcode)));
        refused.count() as f32 * self.tariff.weights.instruction * (1.0 - RESIDUE)
    }
}
