//! Prices the input's instructions as they will end up, where a later pass merges two into one.
//!
//! A merged instruction costs next to nothing. A candidate that would keep it from merging pays for it.

use rustc_hash::{FxHashMap, FxHashSet};

use super::unfolder::{Draft, Unfolder};
use crate::engine::choices::Form;
use crate::engine::egraph::Id;
use crate::engine::lower::Lowered;
use crate::machine::{Arg, Merge, OpcodeInfo};

#[derive(Default)]
pub(super) struct Merged {
    /// The classes whose instruction in the input will merge.
    classes: FxHashMap<Id, Merge>,
    /// The classes whose instruction will take in its one reader.
    producers: FxHashSet<Id>,
}

impl Merged {
    pub fn new(lowered: &Lowered) -> Self {
        let view = lowered.view;
        let graph = &lowered.graph;
        let mut this = Self::default();
        let Some(later) = view.subtarget.target.later_passes() else { return this };
        for site in lowered.sites.iter() {
            let (Some(node), [result]) = (lowered.node(site), &*site.results) else { continue };
            let Some(info) = lowered.info(node).filter(|info| later.may_merge(info)) else {
                continue;
            };
            let Some(merge) = later.merge(info, &graph.args(info, &node.children)) else {
                continue;
            };
            if merge == Merge::IntoProducer {
                let source = node.children.iter().find(|&&child| graph[child].constant().is_none());
                let Some(&source) = source else { continue };
                let producer = lowered.info(graph.node(source));
                if graph[source].uses != 1 || !producer.is_some_and(|host| later.takes(host)) {
                    continue;
                }
                this.producers.insert(graph.find(source));
            }
            this.classes.insert(graph.find(result.class), merge);
        }
        if this.classes.is_empty() {
            return this;
        }
        // One reader that cannot take an instruction in keeps it alive.
        for site in lowered.sites.iter() {
            let instr = &view.function.instrs(site.block)[site.index];
            for (class, _) in instr.uses().filter_map(|vreg| lowered.values[vreg]) {
                let class = graph.find(class);
                if this.classes.get(&class) == Some(&Merge::IntoReaders)
                    && !site.results.iter().any(|copy| graph.find(copy.class) == class)
                    && !view.info(instr).is_some_and(|host| later.takes(host))
                {
                    this.classes.remove(&class);
                }
            }
        }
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
        if merge.is_some_and(merges) { weight * self.tariff.weights.merged_share } else { weight }
    }

    /// The weight of the instructions that a new instruction for `class` keeps from merging.
    pub fn unmerged_weight(&self, class: Option<Id>, draft: &Draft) -> f32 {
        let (graph, subtarget) = (&self.lowered.graph, self.lowered.view.subtarget);
        let (Form::Instr { opcode, .. }, Some(later), false) =
            (&draft.form, subtarget.target.later_passes(), self.merged.classes.is_empty())
        else {
            return 0.0;
        };
        if later.takes(subtarget.info(*opcode)) {
            return 0.0;
        }
        let read = draft.inputs.iter().filter_map(|&input| self.choices.values[input].class);
        let merges = read.filter_map(|input| self.merged.classes.get(&graph.find(input)));
        let sources = merges.filter(|&&merge| merge == Merge::IntoReaders).count();
        let is_host = class.is_some_and(|class| self.merged.producers.contains(&graph.find(class)));
        (sources + usize::from(is_host)) as f32
            * self.tariff.weights.instruction
            * (1.0 - self.tariff.weights.merged_share)
    }
}
