//! Offers the forms of an instruction that take a source straight from another lane.
//!
//! Such a form is one more way to read an operand, like an inline constant, and so is no node of the
//! graph. It does the move again at the reader's site. That gives the same value if the same lanes
//! are active at both sites, which their tokens tell, and if both or neither run in all lanes.
//! Extraction then drops the move if no reader is left that needs it.

use rustc_hash::FxHashMap;
use smallvec::{SmallVec, smallvec};

use super::unfolder::{Draft, Slot, Unfolder};
use super::ways::{Way, Ways};
use crate::engine::choices::NewOperand;
use crate::engine::egraph::{Derivation, Id, Node, Owner};
use crate::engine::lower::Lowered;
use crate::lang::rules::Head;
use crate::machine::{Arg, BuiltIns, Fused, FusedSource, Operation, Traits};

/// For each class that a move between lanes gives, the node of that move.
pub(super) fn lane_moves<'b>(lowered: &'b Lowered) -> FxHashMap<Id, &'b Node> {
    let graph = &lowered.graph;
    let mut moves = FxHashMap::default();
    let exchanges = lowered.view.subtarget.target.exchanges();
    let is_wanted = graph.book.library.built_ins.contains(BuiltIns::LANE_OPERANDS);
    let Some(exchanges) = exchanges.filter(|_| is_wanted) else { return moves };
    for site in lowered.sites.iter() {
        let own = lowered.node(site).and_then(|node| lowered.info(node));
        let (Some(own), [result]) = (own, &*site.results) else { continue };
        if !own.traits.contains(Traits::CONVERGENT) {
            continue;
        }
        // The input's own instruction may be another kind of exchange, which rules found to be a move.
        let mut nodes = graph.nodes(result.class).iter();
        if let Some(mover) =
            nodes.find(|node| lowered.info(node).is_some_and(|info| exchanges.is_move(info)))
        {
            moves.insert(graph.find(result.class), mover);
        }
    }
    moves
}

impl<'b> Unfolder<'b, '_> {
    /// Adds each form of the node's instruction that does the work of a move into one of its sources.
    pub fn add_fused(&mut self, node: &Node, slot: Slot, drafts: &mut Vec<Draft>) {
        let graph = &self.lowered.graph;
        let subtarget = self.lowered.view.subtarget;
        let exchanges = subtarget.target.exchanges().filter(|_| !self.lane_moves.is_empty());
        let (Some(exchanges), Some(Head::Instr { opcode, result })) = (exchanges, node.head())
        else {
            return;
        };
        for spelling in graph.book.symmetries(opcode) {
            let info = subtarget.info(spelling.opcode);
            let children: SmallVec<[Id; 8]> =
                spelling.order.iter().map(|&at| node.children[at]).collect();
            let first = info.sources().iter().position(|operand| operand.class.is_some());
            let Some(mover) = first.and_then(|first| self.repeatable_move(children[first])) else {
                continue;
            };
            let Some(mover_info) = self.lowered.info(mover) else { continue };
            // LLVM's later passes see through a copy, so the target is told of the bank behind it.
            let mut args = graph.args(info, &children);
            for (arg, &child) in args[info.defs..].iter_mut().zip(&children) {
                if let Arg::Reg(bank, _) = arg {
                    *bank = graph.source(child).shape.bank;
                }
            }
            let mut moved = graph.args(mover_info, &mover.children);
            // What no lane has written may as well be zero, as long as no other reader sees otherwise.
            let kept = exchanges.kept_source();
            let is_only_reader = first.is_some_and(|first| graph[children[first]].uses <= 1);
            if is_only_reader && graph[graph.source(mover.children[kept]).class].is_undefined {
                moved[mover_info.defs + kept] = Arg::Imm(0);
            }
            let unmoved =
                first.and_then(|first| graph.lookup(graph.unmoved(node, spelling.order[first])?));
            let forms = exchanges.fuse(
                subtarget,
                Operation { info, args: &args },
                Operation { info: mover_info, args: &moved },
            );
            let reason =
                if node.reason.0 == Derivation::INPUT { mover.reason.0 } else { node.reason.0 };
            for form in forms {
                let ways = self.fused_ways(&form, [&children, &mover.children], unmoved);
                self.add_combinations(
                    form.info,
                    (result, node.flags, reason),
                    &ways,
                    None,
                    slot,
                    drafts,
                );
            }
        }
    }

    /// The move between lanes that gives this class, if it would give the same here.
    fn repeatable_move(&self, class: Id) -> Option<&'b Node> {
        let graph = &self.lowered.graph;
        let mover = *graph.chain(class).find_map(|(each, ..)| self.lane_moves.get(&each))?;
        let is_widened = match mover.owner {
            Owner::Site(site) => self.lowered.sites[site].is_widened,
            Owner::Shared => false,
            Owner::Refines(_) => return None,
        };
        // LLVM's later passes would swap a uniform source to where it can be an operand, and so
        // exchange the other one.
        let source = mover.children.iter().rfind(|&&child| graph[child].leaf.is_none())?;
        let is_uniform =
            self.lowered.view.subtarget.target.is_uniform(graph.source(*source).shape.bank);
        let has_same_lanes = mover.tokens.lanes == self.site.tokens.lanes;
        (has_same_lanes && is_widened == self.site.is_widened && !is_uniform).then_some(mover)
    }

    fn fused_ways(
        &self,
        form: &Fused,
        [reader, mover]: [&[Id]; 2],
        unmoved: Option<Id>,
    ) -> Vec<Ways> {
        let sources = form.info.sources().iter().zip(&form.sources);
        let ways = sources.map(|(operand, source)| match *source {
            FusedSource::Reader(position) => self.ways(operand, reader[position], true),
            FusedSource::Move(position) => self.ways(operand, mover[position], true),
            FusedSource::Unmoved => {
                unmoved.map_or_else(Ways::default, |it| self.ways(operand, it, true))
            }
            FusedSource::Field(value) => Ways::only(value),
            FusedSource::Undefined => Ways {
                all: smallvec![Way::Direct(NewOperand::Undefined, Arg::Other)],
                ..Ways::default()
            },
        });
        ways.collect()
    }
}
