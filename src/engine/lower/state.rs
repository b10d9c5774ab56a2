//! Follows the physical registers that have a [`Role`] through a function.
//!
//! Two instructions with the same opcode and operands need not give the same result: one may run with
//! other lanes active, or under another floating-point mode. The e-graph would still make them one
//! node. So each site gets two [`Tokens`], numbers for its lanes and for its mode, and a node holds
//! those that its result depends on.
//!
//! This is sound if equal tokens always mean equal state. Unequal ones mean nothing, and only lose a
//! rewrite. So a token is new unless one of these shows that the state is an earlier one:
//!
//! - No instruction has written the register since, on any path. A block keeps the token on which
//!   all its forward edges agree, and a loop's header only if nothing in the loop writes the register.
//! - A branch has ended with just the lanes that it left active, and so restores those from before it.
//! - Constants have been written to the mode, which has the same bits as before, known and unknown.
//!
//! The flag and the scratch register get no token. [`liveness`] says where they hold something that
//! is still needed, and no new instruction may overwrite them there.

use rustc_hash::FxHashMap;

use crate::engine::egraph::{Clobbers, Graph, Tokens};
use crate::lang::semantics::MODE_BITS;
use crate::machine::{LaneEffect, Role, Subtarget, View};
use crate::mir::{
    BlockId, Instr, LoopId, Loops, MachineFunction, Operand, RegFlags, SymbolicKind, VReg,
};
use crate::support::bits::Bits;
use crate::support::index::IndexVec;

/// Which of the followed registers one instruction touches.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Touches {
    pub reads: Clobbers,
    pub writes: Clobbers,
    /// Those of `writes` whose old contents are gone afterwards.
    kills: Clobbers,
    /// Those of `writes` that the instruction itself calls dead.
    dead: Clobbers,
    pub writes_lanes: bool,
    pub writes_mode: bool,
    pub writes_sticky: bool,
    /// Whether it reads or writes a register that a pure instruction cannot.
    pub has_other: bool,
}

impl Touches {
    pub fn of(subtarget: &Subtarget, instr: &Instr) -> Self {
        let mut touches = Self::default();
        let is_optional = |register| {
            subtarget.role(register) == Some(Role::Flag)
                && subtarget
                    .opcode_named(instr.opcode)
                    .is_some_and(|info| info.flag_result.is_some())
        };
        for (register, operand) in instr.physical_regs() {
            let role = subtarget.role(register);
            let clobber = match role {
                Some(Role::Flag) => Clobbers::FLAG,
                Some(Role::Scratch) => Clobbers::SCRATCH,
                _ => Clobbers::empty(),
            };
            if !operand.is_def() {
                touches.reads |= if operand.is_read() { clobber } else { Clobbers::empty() };
                touches.has_other |= !matches!(role, Some(Role::Lanes | Role::Mode | Role::Flag))
                    && subtarget.target.constant_register(register).is_none();
                continue;
            }
            let whole = role.and_then(|role| subtarget.register_for(role));
            if whole.is_some_and(|whole| {
                register == whole || register == subtarget.target.implicit_register(whole)
            }) {
                touches.kills |= clobber;
            }
            touches.writes |= clobber;
            touches.dead |=
                if operand.flags.contains(RegFlags::DEAD) { clobber } else { Clobbers::empty() };
            touches.writes_lanes |= role == Some(Role::Lanes);
            touches.writes_mode |= role == Some(Role::Mode);
            touches.writes_sticky |= role == Some(Role::Sticky);
            touches.has_other |=
                clobber.is_empty() || !operand.is_implicit() && !is_optional(register);
        }
        let is_mask = |operand: &Operand| matches!(operand, Operand::Symbolic(each) if each.kind == SymbolicKind::RegisterMask);
        if instr.operands.iter().any(is_mask) {
            touches.writes = Clobbers::all();
            (touches.writes_mode, touches.writes_sticky, touches.has_other) = (true, true, true);
        }
        touches
    }
}

/// What is live before each instruction of a block, and last what is live after the block.
pub(super) fn liveness(touches: &[Touches], live_out: Clobbers) -> Vec<Clobbers> {
    let mut live = vec![live_out; touches.len() + 1];
    // What is only assumed live at the end is not, where its last definition says that it is dead.
    let mut assumed = live_out;
    for (index, each) in touches.iter().enumerate().rev() {
        live[index + 1] -= assumed & each.dead & each.kills;
        assumed -= each.kills | each.reads;
        live[index] = (live[index + 1] - each.kills) | each.reads;
    }
    live
}

/// Hands out [`Tokens`], as blocks are visited in dominator order.
pub(super) struct States {
    at_end: IndexVec<BlockId, Option<Tokens>>,
    /// Whether each loop writes the lane mask, and whether it writes the mode.
    loop_writes: IndexVec<LoopId, (bool, bool)>,
    last_lanes: u32,
    /// For each mask that a branch saved, the lanes before the branch and those that it left active.
    regions: FxHashMap<VReg, (u32, u32)>,
    /// The lanes with which the present block was entered, if just one instruction in it brings
    /// others back, and nothing has changed them yet.
    arrived: Option<u32>,
    /// The modes whose unknown bits are still those of the function's entry.
    settled_modes: FxHashMap<Bits, u32>,
}

impl States {
    pub fn new(
        function: &MachineFunction,
        loops: &Loops,
        touches: &IndexVec<BlockId, Vec<Touches>>,
        graph: &mut Graph,
    ) -> Self {
        let mut loop_writes: IndexVec<LoopId, (bool, bool)> =
            IndexVec::filled((false, false), loops.loops.len());
        for (block, touches) in touches.entries() {
            let writes = (
                touches.iter().any(|each| each.writes_lanes),
                touches.iter().any(|each| each.writes_mode),
            );
            for id in loops.around(block) {
                loop_writes[id] = (loop_writes[id].0 || writes.0, loop_writes[id].1 || writes.1);
            }
        }
        let entry = graph.book.subtarget.target.entry_mode(function);
        let settled_modes = [(entry, graph.add_mode(entry))].into_iter().collect();
        Self {
            at_end: IndexVec::filled(None, touches.len()),
            loop_writes,
            last_lanes: 0,
            regions: FxHashMap::default(),
            arrived: None,
            settled_modes,
        }
    }

    /// `rejoins` is how many of the block's instructions bring lanes back, which they do at its top.
    pub fn enter(
        &mut self,
        block: BlockId,
        rejoins: usize,
        view: &View,
        graph: &mut Graph,
    ) -> Tokens {
        let (cfg, loops) = (&view.cfg, &view.loops);
        let forward = cfg.predecessors[block]
            .iter()
            .filter(|&&from| cfg.is_reachable(from) && !cfg.is_retreating(from, block));
        let mut incoming: Vec<Tokens> =
            forward.map(|&from| self.at_end[from].unwrap_or_default()).collect();
        if cfg.reverse_postorder.first() == Some(&block) {
            incoming.push(Tokens { mode: 1, ..Tokens::default() });
        }
        let headed = loops.innermost[block].filter(|&id| loops.loops[id].header == block);
        let in_cycle =
            loops.irreducible && cfg.predecessors[block].len() > 1 || !cfg.is_reachable(block);
        let (lanes_vary, mode_varies) = if in_cycle {
            (true, true)
        } else {
            headed.map_or((false, false), |id| self.loop_writes[id])
        };
        let mut tokens = incoming.first().copied().unwrap_or_default();
        if lanes_vary || tokens.lanes == 0 || incoming.iter().any(|each| each.lanes != tokens.lanes)
        {
            tokens.lanes = self.new_lanes();
        }
        self.arrived = (rejoins == 1).then_some(tokens.lanes);
        if rejoins > 0 {
            tokens.lanes = self.new_lanes();
        }
        if mode_varies || tokens.mode == 0 || incoming.iter().any(|each| each.mode != tokens.mode) {
            let known = incoming.iter().map(|each| graph.mode(each.mode)).reduce(Bits::either);
            tokens.mode =
                graph.add_mode(known.filter(|_| !mode_varies).unwrap_or(Bits::unknown(MODE_BITS)));
        }
        tokens
    }

    /// `lanes_differ` says that each successor may get other lanes.
    pub fn leave(&mut self, block: BlockId, tokens: Tokens, lanes_differ: bool) {
        self.at_end[block] =
            Some(Tokens { lanes: if lanes_differ { 0 } else { tokens.lanes }, ..tokens });
    }

    /// The token after a write to the lane mask, by an instruction that defines `saved`. The end
    /// of a branch gives the token from before it, unless lanes were lost or gained on the way.
    pub fn lanes_after(
        &mut self,
        old: u32,
        effect: Option<LaneEffect>,
        saved: Option<VReg>,
    ) -> u32 {
        let (new, arrived) = (self.new_lanes(), self.arrived.take());
        let outer = |mask| {
            let &(outer, inner) = self.regions.get(&mask)?;
            (arrived == Some(inner)).then_some(outer)
        };
        let outer = match effect {
            Some(LaneEffect::Rejoin(mask)) => return outer(mask).unwrap_or(new),
            Some(LaneEffect::Switch(mask)) => outer(mask),
            Some(LaneEffect::Split) => Some(old),
            _ => None,
        };
        self.regions.extend(saved.zip(outer.map(|outer| (outer, new))));
        new
    }

    fn new_lanes(&mut self) -> u32 {
        self.last_lanes += 1;
        self.last_lanes
    }

    /// The token after a write to the mode. Putting a field back as it was gives the old token.
    pub fn new_mode(
        &mut self,
        graph: &mut Graph,
        old: u32,
        new: Bits,
        is_constant_write: bool,
    ) -> u32 {
        let new = Bits { value: new.min(), ..new };
        if is_constant_write && self.settled_modes.get(&graph.mode(old)) == Some(&old) {
            return *self.settled_modes.entry(new).or_insert_with(|| graph.add_mode(new));
        }
        graph.add_mode(new)
    }
}
