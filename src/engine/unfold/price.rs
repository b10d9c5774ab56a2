//! What each candidate costs.

use super::build::Builder;
use crate::engine::choices::{Cost, Value, ValueId};
use crate::engine::egraph::{Id, Node};
use crate::index::{Idx, IndexVec};
use crate::lang::rules::{Head, head_bit};
use crate::machine::{Arg, Bank, OpcodeInfo, Shape, Size, Traits};
use crate::mir::{BlockId, Instr, name};

/// A block's weight is its frequency plus this, so that size counts in cold code too.
const SIZE_WEIGHT: f64 = 0.5;
const MAX_BLOCK_WEIGHT: f64 = 1e5;
/// Costs are counted in this many parts of a weight.
pub(crate) const COST_SCALE: f64 = 64.0;
/// Keeping a register alive for this many more instructions costs the whole `pressure` weight.
const LONG_LIFE: f32 = 64.0;

/// What a weight of 1 costs in each block.
pub(crate) fn block_weights(frequencies: &IndexVec<BlockId, f64>) -> IndexVec<BlockId, f64> {
    let weight = |frequency: &f64| (frequency + SIZE_WEIGHT).min(MAX_BLOCK_WEIGHT) * COST_SCALE;
    frequencies.iter().map(weight).collect()
}

impl Builder<'_, '_> {
    /// The weight of an instruction of this size here. Its bytes are in the code once, however
    /// often it runs, so a loop does not multiply them.
    pub fn weigh(&self, size: Size) -> f32 {
        self.weights.of(Size { bytes: size.bytes * self.once(), ..size })
    }

    /// The factor that takes a loop's trips out of a weight here.
    fn once(&self) -> f32 {
        ((1.0 + SIZE_WEIGHT) * COST_SCALE / self.block_weights[self.site.block]).min(1.0) as f32
    }

    pub fn cost(&self, weight: f32) -> Cost {
        (f64::from(weight) * self.block_weights[self.site.block]) as Cost
    }

    /// Whether reading what a sequence or an insert made would stall, at a cost.
    pub fn stalls(&self, node: &Node) -> bool {
        let (graph, target) = (&self.lowered.graph, &self.lowered.view.subtarget.target);
        let stalls = |&part: &Id| target.stalls_on_part(node.shape, graph[part].shape.bits);
        self.weights.partial_write > 0.0 && node.children.iter().any(stalls)
    }

    pub fn joined_weight<'p>(&self, parts: impl IntoIterator<Item = &'p Id>) -> f32 {
        let is_constant = |&&part: &&Id| self.lowered.graph[part].constant().is_some();
        parts.into_iter().filter(is_constant).count() as f32 * self.weights.joined_constant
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
        self.joined_weight(parts) + f32::from(moves) * self.weights.misplaced_half
    }

    /// The weight of keeping `value` alive until here, beyond where the input last reads it.
    pub fn pressure(&self, value: ValueId) -> f32 {
        let Value { shape, last_use, .. } = self.choices.values[value];
        let longer = self.at.get().saturating_sub(last_use.get()) as f32 / LONG_LIFE;
        let words = f32::from(shape.bits.div_ceil(32).min(2));
        self.weights.pressure * self.once() * longer.min(1.0) * words
    }

    pub fn instr_weight(&self, info: &OpcodeInfo, args: &[Arg]) -> f32 {
        let (book, target) = (self.lowered.graph.book, &self.lowered.view.subtarget.target);
        // Reading a copy is a little worse than reading what it copies.
        let reads = args.iter().map(|arg| {
            if let Arg::Reg(bank, _) = arg {
                2.0 - f32::from(target.is_uniform(*bank))
            } else {
                0.0
            }
        });
        self.weigh(target.size(info, args))
            + book.weight(info)
            + reads.sum::<f32>() * self.weights.register_read
    }

    pub fn copy_weight(&self, size: Size) -> f32 {
        self.weigh(size) + self.weights.bookkeeping
    }

    /// The weight of the site's instruction as it is in the input.
    pub fn original_weight(&self, instr: &Instr) -> f32 {
        let (view, graph) = (self.lowered.view, &self.lowered.graph);
        let children = self.node.map_or(&[][..], |node| &node.children);
        match (self.node.and_then(Node::head), view.info(instr)) {
            (Some(Head::Instr { .. }), Some(info)) => {
                let sources = info.sources().iter().zip(children);
                let tied = sources.filter(|(operand, _)| operand.tied_to.is_some());
                self.instr_weight(info, &view.args(instr, info))
                    + self.joined_weight(tied.map(|(_, child)| child))
            }
            (Some(head), _) => {
                let bank = self.node.map_or(Bank::NONE, |node| node.shape.bank);
                let copy = |&child: &Id| {
                    view.subtarget
                        .target
                        .copy_size(graph[child].shape.bank, Shape { bank, ..graph[child].shape })
                };
                let stalls = self.node.is_some_and(|node| self.stalls(node));
                let stall = if stalls { self.weights.partial_write } else { 0.0 };
                let joined = match head {
                    Head::Copy => 0.0,
                    Head::Sequence => self.sequence_weight(children) + stall,
                    _ => self.joined_weight(children) + stall,
                };
                self.weights.bookkeeping
                    + joined
                    + children.iter().filter_map(copy).map(|size| self.weigh(size)).sum::<f32>()
            }
            _ if instr.is_phi() || view.has_trait(instr, Traits::META) => 0.0,
            _ if [name!("COPY"), name!("REG_SEQUENCE"), name!("INSERT_SUBREG")]
                .contains(&instr.opcode) =>
            {
                self.weights.bookkeeping
            }
            _ => self.weights.instruction,
        }
    }
}
