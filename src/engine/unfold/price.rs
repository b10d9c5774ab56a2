//! Puts the tariff to work on what only the e-graph knows: joined constants, stalls and live ranges.

use super::unfolder::{Draft, Unfolder};
use crate::engine::choices::{Form, Value, ValueId};
use crate::engine::egraph::{Id, Node, SiteId};
use crate::lang::rules::{Head, head_bit};
use crate::machine::{Bank, OpcodeInfo, Shape, Traits};
use crate::mir::{Instr, name};
use crate::support::index::Idx;

impl Unfolder<'_, '_> {
    /// Whether reading what a sequence or an insert made would stall.
    pub fn stalls(&self, node: &Node) -> bool {
        let (graph, target) = (&self.lowered.graph, &self.lowered.view.subtarget.target);
        let stalls = |&part: &Id| target.stalls_on_part(node.shape, graph[part].shape.bits);
        node.children.iter().any(stalls)
    }

    pub fn joined_weight<'p>(&self, parts: impl IntoIterator<Item = &'p Id>) -> f32 {
        let is_constant = |&&part: &&Id| self.lowered.graph[part].constant().is_some();
        parts.into_iter().filter(is_constant).count() as f32 * self.tariff.weights.joined_constant
    }

    /// The weight of the moves that joining these parts, lowest first, is likely to take.
    pub fn sequence_weight(&self, parts: &[Id]) -> f32 {
        let graph = &self.lowered.graph;
        let is_register = |part: Id| graph[part].constant().is_none();
        let is_misplaced = |part: Id, place: u16| {
            let is_elsewhere = |node: &Node| matches!(node.head(), Some(Head::Part(offset)) if offset / node.shape.bits % 2 != place);
            is_register(part)
                && graph[part].heads & head_bit(Head::Part(0)) != 0
                && graph.nodes(part).iter().any(is_elsewhere)
        };
        let moves = match *parts {
            [low, high] if graph.find(low) == graph.find(high) => u8::from(is_register(low)),
            [low, high] => u8::from(is_misplaced(low, 0)) + u8::from(is_misplaced(high, 1)),
            _ => 0,
        };
        // A half that nothing writes still takes a register.
        let is_half_empty = matches!(*parts, [_, high] if graph[high].is_undefined);
        self.joined_weight(parts)
            + f32::from(moves) * self.tariff.weights.misplaced_half
            + f32::from(is_half_empty) * self.tariff.weights.pressure
    }

    /// Whether the site's instruction is a copy within a bank that is left to the coalescer.
    pub fn is_plain_copy(&self) -> bool {
        let view = self.lowered.view;
        let instr = &view.function.instrs(self.site.block)[self.site.index];
        view.subtarget.policy.trusts_coalescing
            && self.node.is_none()
            && instr.opcode == name!("COPY")
    }

    /// A PHI takes a whole register of its own. So a copy of a part would only move to the end of its
    /// block, and a constant takes a move wherever it comes from.
    pub fn charge_phi_input(&self, class: Option<Id>, drafts: &mut [Draft]) {
        let is_copy = self.is_plain_copy();
        let parts =
            drafts.iter_mut().filter(|draft| is_copy && matches!(draft.form, Form::Part(_)));
        parts.for_each(|draft| draft.weight += 2.0 * self.tariff.weights.bookkeeping);
        let is_move = |draft: &&Draft| {
            matches!(draft.form, Form::Original | Form::Instr { .. }) && draft.inputs.is_empty()
        };
        let own = drafts.iter().filter(is_move).map(|draft| draft.weight).reduce(f32::min);
        let is_constant = class.is_some_and(|class| self.lowered.graph[class].constant().is_some());
        let has_mover = self.lowered.view.subtarget.movers(self.shape_of(class)).next().is_some();
        if let Some(own) = own.filter(|_| is_constant && has_mover) {
            let shared = drafts.iter_mut().filter(|draft| draft.form == Form::Same);
            shared.for_each(|draft| draft.weight += own + self.tariff.weights.bookkeeping);
        }
    }

    /// Where we make no constants, LLVM has placed them. To take one from another block would save a
    /// move, and tie up a register on the way.
    pub fn is_far_constant(&self, class: Id, value: ValueId) -> bool {
        let (lowered, value) = (self.lowered, &self.choices.values[value]);
        lowered.graph[class].constant().is_some()
            && lowered.sites[value.site].block != self.site.block
            && lowered.view.subtarget.movers(value.shape).next().is_none()
    }

    /// The weight of keeping `inputs` alive until here, beyond where the input last reads them. In an
    /// instruction with an effect, they may take the place of an operand that was alive until here.
    pub fn pressure(&self, inputs: &[ValueId], is_main: bool) -> f32 {
        let since = |value: ValueId, start: fn(&Value) -> SiteId| {
            let value = &self.choices.values[value];
            let sites = self.at.get().saturating_sub(start(value).get());
            let sites = if value.shape.bank == Bank::FLAG { 0 } else { sites };
            self.tariff.live_range(self.site.block, value.shape, sites)
        };
        let added: f32 = inputs.iter().map(|&each| since(each, |value| value.last_use)).sum();
        if added == 0.0 || !is_main || !self.site.kind.has_effect() {
            return added;
        }
        let dropped = self.own_inputs.iter().filter(|own| !inputs.contains(own));
        (added - dropped.map(|&each| since(each, |value| value.site)).sum::<f32>()).max(0.0)
    }

    /// A move between lanes overwrites the source that it may keep, which takes a copy if that has other readers.
    pub fn kept_copy_weight(&self, info: &OpcodeInfo, children: &[Id]) -> f32 {
        let graph = &self.lowered.graph;
        let exchanges =
            self.lowered.view.subtarget.target.exchanges().filter(|it| it.is_move(info));
        let Some(kept) = exchanges.map(|it| graph.find(children[it.kept_source()])) else {
            return 0.0;
        };
        let own_reads = children.iter().filter(|&&child| graph.find(child) == kept).count();
        let is_needed = graph[kept].uses as usize > own_reads && graph[kept].constant().is_none();
        if is_needed { self.tariff.weights.instruction } else { 0.0 }
    }

    /// The weight of the site's instruction as it is in the input.
    pub fn original_weight(&self, instr: &Instr) -> f32 {
        let (view, graph) = (self.lowered.view, &self.lowered.graph);
        let children = self.node.map_or(&[][..], |node| &node.children);
        match (self.node.and_then(Node::head), view.info(instr)) {
            (Some(Head::Instr { .. }), Some(info)) => {
                let sources = info.sources().iter().zip(children);
                let tied = sources.filter(|(operand, _)| operand.tied_to.is_some());
                let args = view.args(instr, info);
                self.merged_weight(
                    self.tariff.instruction(self.site.block, info, &args),
                    info,
                    &args,
                ) + self.joined_weight(tied.map(|(_, child)| child))
                    + self.kept_copy_weight(info, children)
            }
            (Some(head), _) => {
                let bank = self.node.map_or(Bank::NONE, |node| node.shape.bank);
                let copy = |&child: &Id| {
                    view.subtarget
                        .target
                        .copy_size(graph[child].shape.bank, Shape { bank, ..graph[child].shape })
                };
                let stalls = self.node.is_some_and(|node| self.stalls(node));
                let stall = if stalls { self.tariff.weights.partial_write } else { 0.0 };
                let joined = match head {
                    Head::Copy => 0.0,
                    Head::Sequence => self.sequence_weight(children) + stall,
                    _ => self.joined_weight(children) + stall,
                };
                self.tariff.weights.bookkeeping
                    + joined
                    + children
                        .iter()
                        .filter_map(copy)
                        .map(|size| self.tariff.size(self.site.block, size))
                        .sum::<f32>()
            }
            _ if instr.is_phi() || view.has_trait(instr, Traits::META) => 0.0,
            _ if [name!("COPY"), name!("REG_SEQUENCE"), name!("INSERT_SUBREG")]
                .contains(&instr.opcode) =>
            {
                self.tariff.weights.bookkeeping
            }
            (_, Some(info)) if self.lowered.bare_reads.contains_key(&self.at) => {
                self.tariff.instruction(self.site.block, info, &view.args(instr, info))
            }
            _ => self.tariff.weights.instruction,
        }
    }
}
