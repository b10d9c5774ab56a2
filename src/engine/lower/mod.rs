//! Lowers a function in SSA form into the e-graph, and records its skeleton.

mod holes;
mod instruction;
mod lanes;
mod leaves;
mod loops;
mod memory;
mod physical;
mod state;
mod structural;

use itertools::Itertools;
use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

use self::holes::VectorParts;
use self::lanes::Reach;
use self::state::{States, Touches, liveness};
use super::egraph::{Clobbers, Graph, Id, Node, Op, Site, SiteId, SiteKind, SiteResult, Tokens};
use crate::analysis::{DefUse, effects};
use crate::cost::Tariff;
use crate::engine::egraph::{Phi, promised};
use crate::engine::uniformity::Uniformity;
use crate::lang::rules::{Head, Rulebook};
use crate::machine::{BuiltIns, LaneEffect, OpcodeInfo, Role, Shape, Traits, View};
use crate::mir::{BlockId, Instr, InstrFlags, MachineFunction, RegOperand, VReg, name};
use crate::support::bits::mask;
use crate::support::index::IndexVec;

/// How many copies to look through for the instruction that made a lane mask.
const MAX_MASK_COPIES: usize = 16;

pub(crate) struct Lowered<'a> {
    pub view: &'a View<'a>,
    pub graph: Graph<'a>,
    pub tariff: Tariff<'a>,
    pub sites: IndexVec<SiteId, Site>,
    /// Each register's class, and the site that defines it.
    pub values: IndexVec<VReg, Option<(Id, SiteId)>>,
    pub reach: Reach,
    /// For a site without a node, the class at each position that could hold a constant.
    pub bare_reads: FxHashMap<SiteId, SmallVec<[(usize, Id); 2]>>,
    /// Each node that no rule has seen yet, with the tokens where it first appeared.
    pub(super) unvisited: Vec<(Id, Tokens)>,
}

impl<'a> Lowered<'a> {
    /// The description of the node's opcode, if it is an instruction.
    pub fn info(&self, node: &Node) -> Option<&'a OpcodeInfo> {
        match node.head()? {
            Head::Instr { opcode, .. } => Some(self.view.subtarget.info(opcode)),
            _ => None,
        }
    }

    /// The site's instruction as a node.
    pub fn node(&self, site: &Site) -> Option<&Node> {
        site.node.map(|id| self.graph.node(id))
    }
}

struct Lowering<'a> {
    out: Lowered<'a>,
    states: States,
    memory: memory::MemoryState<'a>,
    uniformity: Uniformity,
    def_use: DefUse<'a>,
    /// The registers that are computed in more lanes than are active.
    is_widened: IndexVec<VReg, bool>,
    /// The per-lane registers in which such a computation hands over its result.
    handed_over: FxHashSet<VReg>,
    /// The lanes that each partly undefined class has. One that is wholly undefined lists none.
    partial: FxHashMap<Id, VectorParts>,
    site: SiteId,
    tokens: Tokens,
    flag: Option<Id>,
    /// What was last written to the sticky register in this block, with that register.
    sticky: Option<(crate::mir::Name, Id)>,
}

pub(super) fn lower<'a>(view: &'a View<'a>, book: &'a Rulebook) -> Lowered<'a> {
    let (function, subtarget, cfg, loops) = (view.function, view.subtarget, &view.cfg, &view.loops);
    let touches_of = |instr: &Instr| {
        if instr.is_debug() { Touches::default() } else { Touches::of(subtarget, instr) }
    };
    let touches: IndexVec<BlockId, Vec<Touches>> =
        function.blocks.iter().map(|block| block.instrs.iter().map(touches_of).collect()).collect();
    let effect_of = |block: BlockId, index: usize| {
        subtarget.lane_effect(&function.instrs(block)[index], touches[block][index].writes_lanes)
    };
    let places = function
        .blocks()
        .flat_map(|block| (0..touches[block].len()).map(move |index| (block, index)));
    let effects: Vec<_> = places
        .filter_map(|(block, index)| Some((block, index, effect_of(block, index)?)))
        .collect();
    let mut rejoins = IndexVec::filled(0, function.blocks.len());
    for &(block, _, effect) in &effects {
        rejoins[block] +=
            usize::from(matches!(effect, LaneEffect::Rejoin(_) | LaneEffect::Switch(_)));
    }
    let widening = effects.iter().filter(|each| each.2 == LaneEffect::WidenInputs);
    let widening = widening.map(|&(block, index, _)| &function.instrs(block)[index]);
    let handed_over =
        widening.clone().flat_map(Instr::defs).filter(|&vreg| !view.is_uniform(vreg)).collect();
    let def_use = DefUse::new(function);
    let is_widened = inputs_of(function, &def_use, widening);
    // Hand-written MIR may leave out live-ins, so assume any register that crosses one edge crosses all.
    let crossing = touches.iter().map(|touches| liveness(touches, Clobbers::empty())[0]).collect();

    let size = touches.iter().map(Vec::len).sum();
    let mut graph = Graph::new(book, size);
    let states = States::new(function, loops, &touches, &mut graph);
    let effects = effects.iter().map(|&(block, _, effect)| (block, effect)).collect_vec();
    let reach = Reach::new(loops, &effects);
    let uniformity = if book.library.built_ins.contains(BuiltIns::UNIFORMITY) {
        Uniformity::new(view, book, &effects)
    } else {
        Uniformity::none(view)
    };
    let values = IndexVec::filled(None, function.registers.len());
    let out = Lowered {
        view,
        graph,
        tariff: Tariff::new(view, &book.library.weights),
        sites: IndexVec::with_capacity(size),
        values,
        reach,
        bare_reads: FxHashMap::default(),
        unvisited: Vec::with_capacity(size),
    };
    let site = crate::support::index::Idx::new(0);
    let mut this = Lowering {
        out,
        states,
        memory: Default::default(),
        uniformity,
        def_use,
        is_widened,
        handed_over,
        partial: FxHashMap::default(),
        site,
        tokens: Tokens::default(),
        flag: None,
        sticky: None,
    };

    let unreachable = function.blocks().filter(|&block| !cfg.is_reachable(block));
    for block in cfg.dominator_order.iter().copied().chain(unreachable) {
        this.out.reach.enter(block, cfg, loops);
        this.tokens = this.states.enter(block, rejoins[block], view, &mut this.out.graph);
        (this.flag, this.sticky) = (None, None);
        this.memory.enter(&cfg.predecessors[block]);
        let live = liveness(&touches[block], crossing);
        let mut lanes_differ = false;
        for (index, instr) in
            function.instrs(block).iter().enumerate().filter(|(_, instr)| !instr.is_debug())
        {
            this.site = this.out.reach.add_site(block);
            let touches = touches[block][index];
            let mut site = this.site(block, index, touches, (live[index], live[index + 1]));
            this.follow_registers(instr, &mut site, touches);
            this.follow_memory(instr, &site);
            this.out.sites.push(site);
            if touches.writes_lanes {
                let (effect, is_branch) =
                    (effect_of(block, index), view.has_trait(instr, Traits::TERMINATOR));
                let is_followed = matches!(effect, Some(LaneEffect::Split | LaneEffect::Switch(_)));
                // Successors that an earlier branch leads to have the lanes from before this one.
                let is_first = || {
                    index == 0
                        || !view.has_trait(&function.instrs(block)[index - 1], Traits::TERMINATOR)
                };
                lanes_differ |= is_branch && !(is_followed && is_first());
                this.tokens.lanes =
                    this.states.lanes_after(this.tokens.lanes, effect, instr.defs().next());
                let Lowered { reach, sites, values, .. } = &mut this.out;
                let origins = |mask| mask_origins(function, sites, values, mask);
                effect.into_iter().for_each(|effect| reach.apply(this.site, effect, cfg, origins));
            }
        }
        this.states.leave(block, this.tokens, lanes_differ);
        this.memory.leave(block);
    }
    let carried = this.link_phis();
    if !carried.is_empty() {
        loops::find_loop_facts(&mut this.out, &carried);
    }
    this.out
}

/// The registers that these instructions depend on, however distantly.
fn inputs_of<'f>(
    function: &'f MachineFunction,
    def_use: &DefUse,
    roots: impl Iterator<Item = &'f Instr>,
) -> IndexVec<VReg, bool> {
    let mut is_input = IndexVec::filled(false, function.registers.len());
    let mut pending: Vec<VReg> = roots.flat_map(Instr::uses).collect();
    while let Some(vreg) = pending.pop() {
        if !std::mem::replace(&mut is_input[vreg], true) {
            pending.extend(def_use.definition(vreg).into_iter().flat_map(Instr::uses));
        }
    }
    is_input
}

/// `mask`, and then each register that it is only a copy of.
fn mask_origins(
    function: &MachineFunction,
    sites: &IndexVec<SiteId, Site>,
    values: &IndexVec<VReg, Option<(Id, SiteId)>>,
    mask: VReg,
) -> Vec<(VReg, SiteId)> {
    let with_site = |vreg: VReg| Some((vreg, values[vreg]?.1));
    let copied_from = |&(_, site): &(VReg, SiteId)| {
        let instr = &function.instrs(sites[site].block)[sites[site].index];
        let source = instr
            .uses()
            .exactly_one()
            .ok()
            .filter(|_| instr.is_phi() || instr.opcode == name!("COPY"));
        with_site(source?).filter(|&(_, earlier)| earlier < site)
    };
    std::iter::successors(with_site(mask), copied_from).take(MAX_MASK_COPIES).collect()
}

/// The tokens that one result of an instruction depends on, out of those that hold `here`.
pub(super) fn tokens_for(
    graph: &Graph,
    info: &OpcodeInfo,
    shape: Shape,
    children: &[Id],
    here: Tokens,
) -> Tokens {
    let subtarget = &graph.book.subtarget;
    // A result with one value for all lanes, or from another lane, depends on which are active. That
    // holds even of a read of one numbered lane: LLVM's copies and spills keep only the active ones.
    let gathers_lanes = info.traits.contains(Traits::CONVERGENT)
        || subtarget.target.is_uniform(shape.bank)
            && subtarget.has_role(&info.implicit_uses, Role::Lanes);
    let names_lanes = !subtarget.has_role(&info.implicit_uses, Role::Lanes)
        && children.iter().any(|&child| graph[child].leaf == Some(Op::Lanes));
    Tokens {
        lanes: if gathers_lanes || names_lanes { here.lanes } else { 0 },
        mode: if subtarget.has_role(&info.implicit_uses, Role::Mode) { here.mode } else { 0 },
        memory: 0,
    }
}

impl Lowering<'_> {
    fn site(
        &mut self,
        block: BlockId,
        index: usize,
        touches: Touches,
        (live_before, live_after): (Clobbers, Clobbers),
    ) -> Site {
        let view = self.out.view;
        let instrs = view.function.instrs(block);
        let instr = &instrs[index];
        let flag = touches.reads.contains(Clobbers::FLAG).then(|| {
            self.flag.unwrap_or_else(|| self.leaf(Op::Flag(self.site), view.subtarget.flag_shape()))
        });
        let (tokens, writes) = (self.tokens, touches.writes);
        let mut site = Site {
            block,
            index,
            kind: SiteKind::Effect,
            node: None,
            results: SmallVec::new(),
            flag,
            tokens,
            live_before,
            live_after,
            writes,
            is_widened: instr
                .defs()
                .any(|vreg| self.is_widened[vreg] || self.handed_over.contains(&vreg)),
        };

        let is_bundled =
            instrs[index..].iter().take(2).any(|each| each.flags.contains(InstrFlags::BUNDLED));
        let info = view
            .info(instr)
            .filter(|_| !is_bundled && !instr.fixed && view.cfg.is_reachable(block));
        if let Some(info) = info {
            site.kind = self.kind(instr, info, touches, live_after);
            let is_structural = [name!("COPY"), name!("REG_SEQUENCE"), name!("INSERT_SUBREG")]
                .contains(&instr.opcode);
            // LLVM picks the move for a whole-wave result by a class that the copies of it decide.
            // Without them it can pick one that cannot read its source.
            let decides_class = || instr.uses().any(|vreg| self.handed_over.contains(&vreg));
            if is_structural && site.kind == SiteKind::Pinned && !decides_class() {
                let exact = self.structural(instr);
                if let Some((vreg, class, node)) = self.with_holes_filled(instr, exact) {
                    self.define(&mut site, vreg, class);
                    return Site { kind: SiteKind::Pure, node, ..site };
                }
            }
            if let Some(children) = self.children(instr, info, flag).filter(|_| !is_structural) {
                self.instruction(&mut site, instr, info, &children);
                return site;
            }
            self.note_bare_reads(instr, info);
            site.kind = if site.kind == SiteKind::Pure { SiteKind::Pinned } else { site.kind };
        }
        site.kind = if site.kind == SiteKind::Load { SiteKind::Effect } else { site.kind };
        let has_phi_facts = self.out.graph.book.library.built_ins.contains(BuiltIns::PHI_FACTS);
        let promise = if instr.is_phi() { None } else { self.arriving(block, index) };
        let known = match (promise, instr.defs().next()) {
            (Some(promise), Some(vreg)) => Some(promised(promise, view.shape(vreg).bits)),
            _ if instr.is_phi() => self.incoming(instr).filter(|_| has_phi_facts),
            _ => self.copied_bits(instr).map(Into::into),
        };
        for vreg in instr.defs() {
            let leaf = Node::new(Op::Register(vreg), view.shape(vreg), &[]);
            let is_constant = known.is_some_and(|known| known.bits.unknown == 0);
            let class = if is_constant { self.add(leaf) } else { self.out.graph.add(leaf) };
            if let Some(known) = known {
                self.out.graph[class].learn(known);
            }
            self.out.graph.promises.extend(promise.map(|promise| (class, promise)));
            if instr.opcode == name!("IMPLICIT_DEF") {
                self.out.graph[class].is_undefined = true;
                self.partial.insert(class, VectorParts::new());
            }
            self.define(&mut site, vreg, class);
        }
        if (writes & live_after).contains(Clobbers::FLAG) {
            site.results.push(SiteResult {
                vreg: None,
                class: self.leaf(Op::Flag(self.site), view.subtarget.flag_shape()),
            });
        }
        site
    }

    fn kind(
        &self,
        instr: &Instr,
        info: &OpcodeInfo,
        touches: Touches,
        live_after: Clobbers,
    ) -> SiteKind {
        let has_semantics = self.out.graph.book.has_definition(info);
        let mut effects = Traits::EFFECTS;
        effects.set(Traits::CONVERGENT, !has_semantics);
        let has_result = instr.defs().next().is_some() || touches.writes.contains(Clobbers::FLAG);
        let keeps_scratch = (touches.writes & live_after).contains(Clobbers::SCRATCH);
        let is_widened = instr.defs().any(|vreg| self.is_widened[vreg]);
        if self.is_plain(instr, info, Traits::LOAD)
            && has_result
            && !touches.has_other
            && !is_widened
        {
            SiteKind::Load
        } else if info.traits.intersects(effects)
            || effects::may_raise(info, instr.flags)
            || touches.has_other
            || keeps_scratch
            || !has_result
            || instr.is_phi()
        {
            SiteKind::Effect
        } else if has_semantics
            && !instr.defs().any(|vreg| self.is_widened[vreg] && !self.out.view.is_uniform(vreg))
        {
            SiteKind::Pure
        } else {
            SiteKind::Pinned
        }
    }

    fn leaf(&mut self, op: Op, shape: Shape) -> Id {
        self.out.graph.add(Node::new(op, shape, &[]))
    }

    /// Adds a node for the rules to see, and returns its own id.
    fn add_node(&mut self, node: Node) -> Id {
        let (id, is_new) = self.out.graph.add_node(node);
        if is_new {
            self.out.unvisited.push((id, self.tokens));
        }
        id
    }

    /// Like [`add_node`](Self::add_node), and returns its class.
    fn add(&mut self, node: Node) -> Id {
        let id = self.add_node(node);
        self.out.graph.find(id)
    }

    fn define(&mut self, site: &mut Site, vreg: VReg, class: Id) {
        self.out.values[vreg] = Some((class, self.site));
        self.out.graph[class].is_wave_uniform |= self.uniformity.holds(self.out.view, vreg);
        if self.def_use.reads(vreg) > 0 {
            site.results.push(SiteResult { vreg: Some(vreg), class });
        }
    }

    /// The class that a register operand reads here.
    fn read(&mut self, operand: &RegOperand) -> Option<Id> {
        let (view, vreg) = (self.out.view, operand.vreg().filter(|_| operand.is_read())?);
        view.class(vreg)?;
        let (mut class, defined_at) = self.out.values[vreg]?;
        let known = self.out.graph[class].all();
        if known.bits.unknown != 0
            && !self.out.reach.reaches(&view.cfg, &view.loops, defined_at, self.site)
        {
            let own = class;
            class = self.leaf(Op::Register(vreg), view.shape(vreg));
            self.out.graph[class].learn(known);
            if class != own {
                self.out
                    .graph
                    .phis
                    .insert(class, Phi { entering: smallvec::smallvec![own], ..Phi::default() });
            }
        }
        let words = view.operand_words(operand);
        self.out.graph[class].read_words |= (mask(words.end) & !mask(words.start)) as u32;
        if let Some(index) = operand.subreg {
            let (subreg, whole) = (view.subreg(index)?, view.shape(vreg));
            let shape = Shape { bank: whole.bank, bits: subreg.bits };
            if subreg.offset + subreg.bits > whole.bits {
                return None;
            }
            let (inner, offset) = self.out.graph.locate(class, subreg.offset, subreg.bits);
            let (inner, offset) = if self.out.graph[inner].shape.bank == whole.bank {
                (inner, offset)
            } else {
                (class, subreg.offset)
            };
            let is_all = self.out.graph[inner].shape == shape;
            class = if is_all {
                inner
            } else {
                self.add(Node::new(Op::Head(Head::Part(offset)), shape, &[inner]))
            };
        }
        Some(class)
    }
}
