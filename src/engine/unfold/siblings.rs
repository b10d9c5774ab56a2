//! Lets one new instruction give both of its results, such as a sum and its carry.

use itertools::Itertools;

use super::unfolder::{Draft, Unfolder};
use crate::engine::choices::{Form, ValueId, ValueKind};
use crate::engine::egraph::{Derivation, Id, Node, Op, Owner};
use crate::engine::lower::tokens_for;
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

    /// For a rule's instruction whose second result is a value too, the way to take the first from a helper.
    /// A site's own value cannot give a second result, since it may choose another instruction.
    pub fn shared_first_result(&mut self, node: &Node) -> Option<Draft> {
        let Some(Head::Instr { opcode, result: 0 }) = node.head() else { return None };
        let graph = &self.lowered.graph;
        let info = self.lowered.view.subtarget.info(opcode);
        if info.defs != 2
            || self.depth > 0
            || node.reason.0 == Derivation::INPUT
            || node.owner != Owner::Shared
        {
            return None;
        }
        let shape = info.operands[1].shape();
        let tokens = tokens_for(graph, info, shape, &node.children, self.site.tokens);
        let op = Op::Head(Head::Instr { opcode, result: 1 });
        graph.lookup(Node { op, shape, tokens, ..node.clone() })?;
        let class = graph.lookup(node.clone())?;
        let mut drafts = self.spare_drafts.pop().unwrap_or_default();
        self.depth += 1;
        self.add_spellings(node, self.helper_slot(), &mut drafts);
        self.depth -= 1;
        drafts
            .retain(|draft| matches!(draft.form, Form::Instr { opcode: own, .. } if own == opcode));
        if drafts.is_empty() {
            return None;
        }
        let value = self.add_value(ValueKind::Helper, node.shape, None, Some(class), drafts);
        let kept = graph.nodes(class).iter().find(|each| **each == *node)?;
        self.first_results.push((value, kept));
        Some(Draft::same(value, node.reason.0))
    }

    /// Whether a recent helper here can only be this instruction. Its flag then comes for free.
    pub fn repeats_helper(&self, flag: &Draft) -> bool {
        let choices = &self.choices;
        let Form::Instr { opcode, ref operands, .. } = flag.form else { return false };
        let is_same = |candidate| match &choices.candidates[candidate].form {
            Form::Instr { opcode: own, operands: sources, .. } => {
                *own == opcode && choices.operands(sources) == choices.operands(operands)
            }
            _ => false,
        };
        let recent = choices.values.entries().rev().take(MAX_RECENT);
        recent.take_while(|(_, value)| value.site == self.at).any(|(id, value)| {
            value.kind == ValueKind::Helper && choices.candidates_of(id).all(is_same)
        })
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
