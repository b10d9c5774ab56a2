//! Lets one new instruction give both of its results, such as a sum and its carry.

use itertools::Itertools;

use super::unfolder::{Draft, Unfolder};
use crate::engine::choices::{Form, ValueId};
use crate::engine::egraph::{Id, Node};
use crate::lang::rules::Head;

/// How many of the latest such helpers are looked at.
const MAX_RECENT: usize = 8;

impl Unfolder<'_, '_> {
    /// Remembers a helper that is the first of two results of one instruction, however it is made.
    pub fn note_first_result(&mut self, value: ValueId, class: Id) {
        let (graph, choices) = (&self.lowered.graph, &self.choices);
        let head = |candidate| match choices.candidates[candidate].form {
            Form::Instr { opcode, result: 0, .. }
                if self.lowered.view.subtarget.info(opcode).defs == 2 =>
            {
                Some(Head::Instr { opcode, result: 0 })
            }
            _ => None,
        };
        let Ok(Some(head)) = choices.candidates_of(value).map(head).all_equal_value() else {
            return;
        };
        if let Ok(node) =
            graph.nodes(class).iter().filter(|node| node.head() == Some(head)).exactly_one()
        {
            self.first_results.push((value, node));
        }
    }

    /// For a node that is a second result, the way to take it from an earlier helper's instruction.
    pub fn sibling(&self, node: &Node) -> Option<Draft> {
        let Some(Head::Instr { opcode, result: 1 }) = node.head() else { return None };
        let (lowered, view) = (self.lowered, self.lowered.view);
        let is_twin = |&&(value, first): &&(ValueId, &Node)| {
            let site = &lowered.sites[self.choices.values[value].site];
            let find = |&child: &Id| lowered.graph.find(child);
            first.head() == Some(Head::Instr { opcode, result: 0 })
                && first.children.iter().map(find).eq(node.children.iter().map(find))
                && (site.block, site.tokens, site.is_widened)
                    == (self.site.block, self.site.tokens, self.site.is_widened)
        };
        let recent = self.first_results.iter().rev().take(MAX_RECENT);
        let &(value, _) = recent.filter(|_| view.subtarget.info(opcode).defs == 2).find(is_twin)?;
        Some(Draft { form: Form::Sibling, ..Draft::same(value, node.reason.0) })
    }
}
