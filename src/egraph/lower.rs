//! Lowers a function in SSA form into the e-graph, and records its skeleton.

use itertools::Itertools;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::holes::{self, Lanes};
use super::lanes::Reach;
use super::site::SiteResult;
use super::state::{States, Touches, liveness};
use super::{Clobbers, Graph, Id, Node, Op, Owner, Site, SiteId, SiteKind, Tokens};
use crate::bits::Bits;
use crate::index::IndexVec;
use crate::mir::{
    BlockId, Instr, InstrFlags, MachineFunction, Operand, Reg, RegFlags, RegOperand, VReg, name,
};
use crate::rules::{Head, Rulebook};
use crate::semantics::{Input, MODE_BITS, Output};
use crate::target::{Bank, LaneEffect, Opcode, OpcodeInfo, OperandInfo, Role, Shape, Traits, View};

/// How many copies to look through for the instruction that made a lane mask.
const MAX_MASK_COPIES: usize = 16;

pub(crate) struct Lowered<'a> {
    pub view: &'a View<'a>,
    pub graph: Graph<'a>,
    pub sites: IndexVec<SiteId, Site>,
    /// Each register's class, and the site that defines it.
    pub values: IndexVec<VReg, Option<(Id, SiteId)>>,
    pub reach: Reach,
    /// Each node that no rule has seen yet, with its class and the tokens where it first appeared.
    pub(super) unvisited: Vec<(Node, Id, Tokens)>,
}

struct Lowering<'a> {
    out: Lowered<'a>,
    states: States,
    use_counts: IndexVec<VReg, u32>,
    /// The registers that are computed in more lanes than are active.
    is_widened: IndexVec<VReg, bool>,
    /// The lanes that each partly undefined class has. One that is wholly undefined lists none.
    partial: FxHashMap<Id, Lanes>,
    site: SiteId,
    tokens: Tokens,
    flag: Option<Id>,
    /// What was last written to the latch register in this block, with that register.
    latched: Option<(crate::mir::Name, Id)>,
}

pub(crate) fn lower<'a>(view: &'a View<'a>, book: &'a Rulebook) -> Lowered<'a> {
    let (function, subtarget, cfg, loops) = (view.function, view.subtarget, &view.cfg, &view.loops);
    let touches_of = |instr: &Instr| {
        if instr.is_debug() { Touches::default() } else { Touches::of(subtarget, instr) }
    };
    let touches: IndexVec<BlockId, Vec<Touches>> =
        function.blocks.iter().map(|block| block.instrs.iter().map(touches_of).collect()).collect();
    let effect_of = |block: BlockId, index: usize| {
        subtarget
            .target
            .lane_effect(&function.instrs(block)[index], touches[block][index].writes_lanes)
    };
    let places = function
        .blocks()
        .flat_map(|block| (0..touches[block].len()).map(move |index| (block, index)));
    let effects: Vec<_> = places
        .filter_map(|(block, index)| Some((block, index, effect_of(block, index)?)))
        .collect();
    let widening = effects.iter().filter(|each| each.2 == LaneEffect::WidenInputs);
    let is_widened =
        inputs_of(function, widening.map(|&(block, index, _)| &function.instrs(block)[index]));
    // Hand-written MIR may leave out live-ins, so assume any register that crosses one edge crosses all.
    let crossing = touches.iter().map(|touches| liveness(touches, Clobbers::empty())[0]).collect();

    let mut use_counts = IndexVec::filled(0, function.registers.len());
    function
        .all_instrs()
        .filter(|instr| !instr.is_debug())
        .flat_map(Instr::uses)
        .for_each(|vreg| use_counts[vreg] += 1);
    let mut graph = Graph::new(book);
    let states = States::new(function, loops, &touches, &mut graph);
    let reach =
        Reach::new(loops, &effects.iter().map(|&(block, _, effect)| (block, effect)).collect_vec());
    let values = IndexVec::filled(None, function.registers.len());
    let out =
        Lowered { view, graph, sites: IndexVec::default(), values, reach, unvisited: Vec::new() };
    let site = crate::index::Idx::new(0);
    let mut this = Lowering {
        out,
        states,
        use_counts,
        is_widened,
        partial: FxHashMap::default(),
        site,
        tokens: Tokens::default(),
        flag: None,
        latched: None,
    };

    let unreachable = function.blocks().filter(|&block| !cfg.is_reachable(block));
    for block in cfg.dominator_order.iter().copied().chain(unreachable) {
        this.out.reach.enter(block, cfg, loops);
        this.tokens = this.states.enter(block, cfg, loops, &mut this.out.graph);
        (this.flag, this.latched) = (None, None);
        let live = liveness(&touches[block], crossing);
        let mut splits = false;
        for (index, instr) in
            function.instrs(block).iter().enumerate().filter(|(_, instr)| !instr.is_debug())
        {
            this.site = this.out.reach.add_site(block);
            let touches = touches[block][index];
            let mut site = this.site(block, index, touches, (live[index], live[index + 1]));
            this.follow_registers(instr, &mut site, touches);
            this.out.sites.push(site);
            if touches.writes_lanes {
                splits |= view.has_trait(instr, Traits::TERMINATOR);
                let Lowered { reach, sites, values, .. } = &mut this.out;
                let origins = |mask| mask_origins(function, sites, values, mask);
                effect_of(block, index)
                    .into_iter()
                    .for_each(|effect| reach.apply(this.site, effect, cfg, origins));
            }
        }
        this.states.leave(block, this.tokens, splits);
    }
    this.out
}

/// The registers that these instructions depend on, however distantly.
fn inputs_of<'f>(
    function: &'f MachineFunction,
    roots: impl Iterator<Item = &'f Instr>,
) -> IndexVec<VReg, bool> {
    let mut is_input = IndexVec::filled(false, function.registers.len());
    let mut pending: Vec<VReg> = roots.flat_map(Instr::uses).collect();
    if !pending.is_empty() {
        let mut definers = IndexVec::filled(None, function.registers.len());
        function
            .all_instrs()
            .for_each(|instr| instr.defs().for_each(|vreg| definers[vreg] = Some(instr)));
        while let Some(vreg) = pending.pop() {
            if !std::mem::replace(&mut is_input[vreg], true) {
                pending.extend(definers[vreg].into_iter().flat_map(Instr::uses));
            }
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
    // A result with one value for all lanes is made from exactly the active ones.
    let gathers_lanes = subtarget.target.is_uniform(shape.bank)
        && subtarget.has_role(&info.implicit_uses, Role::Lanes);
    let names_lanes = !subtarget.has_role(&info.implicit_uses, Role::Lanes)
        && children.iter().any(|&child| graph.nodes(child)[0].op == Op::Lanes);
    Tokens {
        lanes: if gathers_lanes || names_lanes { here.lanes } else { 0 },
        mode: if subtarget.has_role(&info.implicit_uses, Role::Mode) { here.mode } else { 0 },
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
        let flag = touches
            .reads
            .contains(Clobbers::FLAG)
            .then(|| self.flag.unwrap_or_else(|| self.leaf(Op::Flag(self.site), Shape::FLAG)));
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
            if is_structural && site.kind == SiteKind::Anchored {
                let exact = self.structural(instr);
                if let Some((vreg, class, node)) = self.with_holes_filled(instr, exact) {
                    self.define(&mut site, vreg, class);
                    let node = node.map(|node| (node, class));
                    return Site { kind: SiteKind::Pure, node, ..site };
                }
            }
            if let Some(children) = self.children(instr, info, flag).filter(|_| !is_structural) {
                self.instruction(&mut site, instr, info, &children);
                return site;
            }
            site.kind = if site.kind == SiteKind::Pure { SiteKind::Anchored } else { site.kind };
        }
        let known =
            if instr.is_phi() { self.incoming_bits(instr) } else { self.copied_bits(instr) };
        for vreg in instr.defs() {
            let leaf = Node::new(Op::Register(vreg), view.shape(vreg), &[]);
            let is_constant = known.is_some_and(|known| known.unknown == 0);
            let class = if is_constant { self.add(leaf) } else { self.out.graph.add(leaf).0 };
            self.out.graph[class].known = known.unwrap_or(self.out.graph[class].known);
            if instr.opcode == name!("IMPLICIT_DEF") {
                self.partial.insert(class, Lanes::new());
            }
            self.define(&mut site, vreg, class);
        }
        if (writes & live_after).contains(Clobbers::FLAG) {
            site.results.push(SiteResult {
                vreg: None,
                class: self.leaf(Op::Flag(self.site), Shape::FLAG),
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
        let has_semantics = self.out.graph.book.definition(info.id).is_some();
        let mut effects =
            Traits::LOAD | Traits::STORE | Traits::SIDE_EFFECTS | Traits::TERMINATOR | Traits::CALL;
        effects.set(Traits::CONVERGENT, !has_semantics);
        effects.set(Traits::FP_EXCEPTION, !instr.flags.contains(InstrFlags::NOFPEXCEPT));
        let has_result = instr.defs().next().is_some() || touches.writes.contains(Clobbers::FLAG);
        let keeps_scratch = (touches.writes & live_after).contains(Clobbers::SCRATCH);
        if info.traits.intersects(effects)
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
            SiteKind::Anchored
        }
    }

    fn leaf(&mut self, op: Op, shape: Shape) -> Id {
        self.out.graph.add(Node::new(op, shape, &[])).0
    }

    fn add(&mut self, node: Node) -> Id {
        let (class, is_new) = self.out.graph.add(node.clone());
        if is_new {
            self.out.unvisited.push((node, class, self.tokens));
        }
        class
    }

    fn define(&mut self, site: &mut Site, vreg: VReg, class: Id) {
        self.out.values[vreg] = Some((class, self.site));
        if self.use_counts[vreg] > 0 {
            site.results.push(SiteResult { vreg: Some(vreg), class });
        }
    }

    /// What all of a PHI's inputs have in common, if none comes round a loop.
    fn incoming_bits(&self, phi: &Instr) -> Option<Bits> {
        let known = |operand: &RegOperand| {
            let (class, _) = self.out.values
                [operand.vreg().filter(|_| operand.is_read() && operand.subreg.is_none())?]?;
            Some(self.out.graph[class].known)
        };
        let all: Option<Vec<Bits>> =
            phi.regs().filter(|operand| !operand.is_def()).map(known).collect();
        all?.into_iter().reduce(Bits::either).map(|known| Bits { value: known.min(), ..known })
    }

    /// What a copy between registers of different widths passes on, which is the low bits.
    fn copied_bits(&mut self, instr: &Instr) -> Option<Bits> {
        let [Operand::Reg(to), Operand::Reg(from), ..] = &instr.operands[..] else { return None };
        (instr.opcode == name!("COPY") && instr.defs().count() == 1).then_some(())?;
        let (bits, source) = (self.out.view.shape(to.vreg()?).bits, self.read(from)?);
        let source = &self.out.graph[source];
        Some(Bits::unknown(bits).insert(0, source.shape.bits.min(bits), source.known))
    }

    /// The class that a register operand reads here.
    fn read(&mut self, operand: &RegOperand) -> Option<Id> {
        let (view, vreg) = (self.out.view, operand.vreg().filter(|_| operand.is_read())?);
        view.class(vreg)?;
        let (mut class, defined_at) = self.out.values[vreg]?;
        let known = self.out.graph[class].known;
        if known.unknown != 0
            && !self.out.reach.reaches(&view.cfg, &view.loops, defined_at, self.site)
        {
            class = self.leaf(Op::Register(vreg), view.shape(vreg));
            self.out.graph[class].known = known;
        }
        if let Some(index) = operand.subreg {
            let (subreg, whole) = (view.subreg(index)?, view.shape(vreg));
            let shape = Shape { bank: whole.bank, bits: subreg.bits };
            (subreg.offset + subreg.bits <= whole.bits).then_some(())?;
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

    /// Lowers a `COPY`, `REG_SEQUENCE` or `INSERT_SUBREG`. A copy within one bank needs no node.
    fn structural(&mut self, instr: &Instr) -> Option<(VReg, Id, Option<Node>)> {
        let view = self.out.view;
        let explicit =
            instr.operands.iter().take_while(|operand| !operand.is_implicit()).collect_vec();
        let vreg = instr.defs().exactly_one().ok().filter(|&vreg| view.class(vreg).is_some())?;
        let shape = view.shape(vreg);
        let is_plain = |operand: &Operand| {
            operand.as_reg().is_some_and(|each| each.vreg().is_none() && !each.is_def())
        };
        instr.operands[explicit.len()..].iter().all(is_plain).then_some(())?;
        let mut read = |operand: &Operand, index: Option<&Operand>| {
            let class = self.read(operand.as_reg()?)?;
            let (offset, bits) = match index {
                Some(Operand::SubRegIndex(index)) => {
                    view.subreg(*index).map(|subreg| (subreg.offset, subreg.bits))?
                }
                Some(_) => return None,
                None => (0, shape.bits),
            };
            let found = self.out.graph[class].shape;
            let fits = found.bits == bits && offset + bits <= shape.bits;
            (fits && view.subtarget.target.copy_size(found.bank, Shape { bits, ..shape }).is_some())
                .then_some((offset, bits, class))
        };
        let (head, children) = match *explicit.get(1..)? {
            [source] if instr.opcode == name!("COPY") => (Head::Copy, vec![read(source, None)?.2]),
            [whole, part, index] if instr.opcode == name!("INSERT_SUBREG") => {
                let (whole, (offset, _, part)) = (read(whole, None)?.2, read(part, Some(index))?);
                (Head::Insert(offset), vec![whole, part])
            }
            ref pairs
                if instr.opcode == name!("REG_SEQUENCE")
                    && pairs.len() % 2 == 0
                    && pairs.len() > 2 =>
            {
                let mut parts: Vec<_> = pairs
                    .iter()
                    .tuples()
                    .map(|(part, index)| read(part, Some(index)))
                    .collect::<Option<_>>()?;
                parts.sort();
                let end = parts
                    .iter()
                    .try_fold(0, |end, &(offset, bits, _)| (offset == end).then_some(end + bits));
                (
                    Head::Sequence,
                    (end == Some(shape.bits)).then(|| parts.iter().map(|part| part.2).collect())?,
                )
            }
            _ => return None,
        };
        if head == Head::Copy && self.out.graph[children[0]].shape == shape {
            return Some((vreg, children[0], None));
        }
        children.iter().for_each(|&child| self.out.graph[child].uses += 1);
        let node = Node::new(Op::Head(head), shape, &children);
        Some((vreg, self.add(node.clone()), Some(node)))
    }

    /// The lanes that a `REG_SEQUENCE` or `INSERT_SUBREG` gives, if writing them stalls and it
    /// starts from an undefined register.
    fn written_lanes(&mut self, instr: &Instr, whole: Shape) -> Option<Lanes> {
        let view = self.out.view;
        let (base, pairs) = instr
            .operands
            .get(1..)?
            .split_at_checked((instr.opcode == name!("INSERT_SUBREG")).into())?;
        let subreg = |index: &Operand| match index {
            Operand::SubRegIndex(index) => view.subreg(*index),
            _ => None,
        };
        let bits = subreg(pairs.get(1)?)?.bits;
        (pairs.len() % 2 == 0 && view.subtarget.target.stalls_on_part(whole, bits)).then_some(())?;
        let mut lanes = match base.first().and_then(Operand::as_reg).filter(|base| base.is_read()) {
            Some(base) => {
                let class = self.read(base)?;
                self.partial.get(&class)?.clone()
            }
            None => Lanes::new(),
        };
        lanes.resize((whole.bits / bits).into(), None);
        for (part, index) in pairs.iter().tuples() {
            let (part, index) = (part.as_reg()?, subreg(index).filter(|each| each.bits == bits)?);
            let class = if part.is_read() { Some(self.read(part)?) } else { None };
            class.is_none_or(|class| self.out.graph[class].shape.bits == bits).then_some(())?;
            *lanes.get_mut(usize::from(index.offset / bits))? =
                class.filter(|class| !self.partial.contains_key(class));
        }
        Some(lanes)
    }

    /// `exact` is what [`structural`](Self::structural) made of the instruction.
    fn with_holes_filled(
        &mut self,
        instr: &Instr,
        exact: Option<(VReg, Id, Option<Node>)>,
    ) -> Option<(VReg, Id, Option<Node>)> {
        let Ok(vreg) = instr.defs().exactly_one() else { return exact };
        let shape = self.out.view.shape(vreg);
        let is_whole =
            |lanes: &Lanes| instr.opcode == name!("REG_SEQUENCE") && !lanes.contains(&None);
        let Some(lanes) = self.written_lanes(instr, shape).filter(|lanes| !is_whole(lanes)) else {
            return exact;
        };
        let (_, class, node) =
            exact.unwrap_or_else(|| (vreg, self.leaf(Op::Register(vreg), shape), None));
        let (Lowered { graph, unvisited, .. }, tokens) = (&mut self.out, self.tokens);
        let mut add = |graph: &mut Graph, node: Node| {
            let (class, is_new) = graph.add(node.clone());
            unvisited.extend(is_new.then_some((node, class, tokens)));
            class
        };
        let filled = holes::fill(graph, class, &lanes, &mut add);
        if let Some(filled) = &filled {
            let other = add(graph, filled.clone());
            graph.egraph.union(class, other);
        }
        self.partial.insert(class, lanes);
        Some((vreg, class, node.or(filled)))
    }

    /// The children of an instruction whose operands are just what its description says.
    fn children(
        &mut self,
        instr: &Instr,
        info: &OpcodeInfo,
        flag: Option<Id>,
    ) -> Option<SmallVec<[Id; 8]>> {
        let (view, subtarget) = (self.out.view, self.out.view.subtarget);
        let (explicit, implicit) = instr.operands.split_at_checked(info.operands.len())?;
        let is_expected = |(operand, expected): (&Operand, &crate::mir::Name)| match operand
            .as_reg()
            .map(|each| each.reg)
        {
            Some(Reg::Physical(found)) => {
                operand.is_implicit()
                    && (found == *expected
                        || found == subtarget.target.implicit_register(*expected))
            }
            _ => false,
        };
        let expected = info.implicit_defs.iter().chain(&info.implicit_uses);
        let is_result = |(operand, expected): (&Operand, &OperandInfo)| {
            let vreg = operand.as_reg().filter(|each| each.is_def()).and_then(RegOperand::vreg);
            vreg.is_some_and(|vreg| {
                view.shape(vreg).bits == expected.bits
                    && view.shape(vreg).bank.overlaps(expected.bank)
            })
        };
        let is_regular = !info
            .traits
            .intersects(Traits::VARIADIC | Traits::TERMINATOR | Traits::CALL | Traits::META)
            && implicit.len() == expected.clone().count()
            && implicit.iter().zip(expected).all(is_expected)
            && explicit.iter().zip(&info.operands).take(info.defs).all(is_result)
            && flag.is_some() == subtarget.has_role(&info.implicit_uses, Role::Flag);
        is_regular.then_some(())?;
        let accesses_memory = info.traits.intersects(Traits::LOAD | Traits::STORE);
        let sources = explicit[info.defs..].iter().zip(info.sources());
        let mut children: SmallVec<[Id; 8]> = sources
            .map(|(operand, expected)| self.child(operand, expected, accesses_memory))
            .collect::<Option<_>>()?;
        children.extend(flag);
        Some(children)
    }

    fn child(
        &mut self,
        operand: &Operand,
        expected: &OperandInfo,
        accesses_memory: bool,
    ) -> Option<Id> {
        let subtarget = self.out.view.subtarget;
        let class = match operand {
            Operand::Imm(value) => {
                let bits = subtarget.target.immediate_bits(expected, *value);
                let fits = expected.bits == 64
                    || expected.bits < 64 && matches!(*value >> expected.bits, 0 | -1);
                if fits && expected.splat_bits.is_none_or(|each| each == expected.bits) {
                    return Some(self.out.graph.constant(bits, expected.bits));
                }
                return Some(self.out.graph.operand(operand, expected.bits));
            }
            Operand::Reg(register) if register.is_def() || register.is_implicit() => return None,
            Operand::Reg(RegOperand { reg: Reg::None, .. }) if expected.is_optional_register => {
                return Some(self.out.graph.constant(0, expected.bits));
            }
            Operand::Reg(register @ RegOperand { reg: Reg::Virtual(_), .. }) => {
                self.read(register)?
            }
            Operand::Reg(RegOperand { reg: Reg::Physical(name), .. })
                if Some(*name) == subtarget.register_for(Role::Lanes) =>
            {
                let shape = Shape { bank: Bank::NONE, bits: subtarget.target.lanes() };
                let tokens = Tokens { lanes: self.tokens.lanes, mode: 0 };
                self.out.graph.add(Node { tokens, ..Node::new(Op::Lanes, shape, &[]) }).0
            }
            // Only an address may be in a physical register, such as the stack's descriptor.
            Operand::Reg(RegOperand { reg: Reg::Physical(name), .. })
                if !accesses_memory || subtarget.role(*name).is_some() =>
            {
                return None;
            }
            Operand::Block(_) => return None,
            _ => return Some(self.out.graph.operand(operand, expected.bits)),
        };
        let facts = &mut self.out.graph[class];
        facts.uses += 1;
        let (found, low) = (facts.shape, facts.known.slice(0, expected.bits));
        expected.class?;
        // A 16-bit operand may name all of a register that has no halves, and reads its low bits.
        if found.bits > expected.bits && low.unknown == 0 {
            let shape = Shape { bits: expected.bits, ..found };
            return Some(self.add(Node::new(Op::Head(Head::Part(0)), shape, &[class])));
        }
        (found.bits == expected.bits).then_some(class)
    }

    fn instruction(&mut self, site: &mut Site, instr: &Instr, info: &OpcodeInfo, children: &[Id]) {
        let view = self.out.view;
        let owner =
            if site.kind == SiteKind::Pure { Owner::Shared } else { Owner::Site(self.site) };
        let keeps_flag = (site.writes & site.live_after).contains(Clobbers::FLAG);
        let results = instr.defs().map(Some).chain(keeps_flag.then_some(None)).enumerate();
        let mut results = results
            .filter(|(_, vreg)| vreg.is_none_or(|vreg| self.use_counts[vreg] > 0))
            .collect_vec();
        // An effect has a node even if nothing reads it.
        let is_unread = results.is_empty();
        results.extend(is_unread.then(|| (0, instr.defs().next())));
        for (result, vreg) in results {
            let shape =
                vreg.map_or(view.subtarget.result_shape(info, result), |vreg| view.shape(vreg));
            let op = Op::Head(Head::Instr { opcode: info.id, result: result as u8 });
            let tokens = tokens_for(&self.out.graph, info, shape, children, self.tokens);
            let node = Node { flags: instr.flags, tokens, owner, ..Node::new(op, shape, children) };
            let class = self.add(node.clone());
            site.node.get_or_insert((node, class));
            match vreg {
                Some(vreg) => self.define(site, vreg, class),
                None => {
                    site.results.extend((!is_unread).then_some(SiteResult { vreg: None, class }))
                }
            }
        }
    }

    /// Updates the tokens, the flag and the latch for what follows the instruction.
    fn follow_registers(&mut self, instr: &Instr, site: &mut Site, touches: Touches) {
        if touches.writes.contains(Clobbers::FLAG) {
            self.flag =
                site.results.iter().find(|result| result.vreg.is_none()).map(|result| result.class);
        }
        if touches.writes_lanes {
            self.tokens.lanes = self.states.new_lanes();
        }
        if touches.writes_mode {
            let written = site.node.as_ref().and_then(|(node, _)| match node.head()? {
                Head::Instr { opcode, .. } => self.mode_after(opcode, &node.children),
                _ => None,
            });
            let (mode, is_constant) = written.unwrap_or((Bits::unknown(MODE_BITS), false));
            self.tokens.mode =
                self.states.new_mode(&mut self.out.graph, self.tokens.mode, mode, is_constant);
        }
        if touches.writes_latch && self.repeats_latch(instr) {
            site.kind = SiteKind::Redundant;
        }
    }

    /// The mode after a write to it, and whether all that was written is constant.
    fn mode_after(&mut self, opcode: Opcode, children: &[Id]) -> Option<(Bits, bool)> {
        let (graph, subtarget) = (&self.out.graph, self.out.view.subtarget);
        let (definition, mode) =
            (graph.book.definition(opcode)?, subtarget.register_for(Role::Mode)?);
        let mut evaluator = crate::semantics::Evaluator::default();
        evaluator.reset(&definition.terms);
        let mut is_constant = true;
        let known = evaluator.eval(
            &definition.terms,
            definition.output(Output::Register(mode))?,
            &mut |input, bits| {
                let known = match input {
                    Input::Register(register) if register == mode => {
                        return graph.egraph.analysis.modes[self.tokens.mode as usize];
                    }
                    Input::Operand(index) => {
                        graph[children[usize::from(index) - subtarget.info(opcode).defs]].known
                    }
                    _ => Bits::unknown(bits),
                };
                is_constant &= known.unknown == 0;
                known
            },
        );
        Some((known, is_constant))
    }

    /// Whether the instruction only writes the latch register, with what it already holds.
    fn repeats_latch(&mut self, instr: &Instr) -> bool {
        let view = self.out.view;
        let is_move = instr.opcode == name!("COPY")
            || view.subtarget.target.banks().iter().any(|&bank| {
                view.subtarget
                    .target
                    .movers(Shape { bank, bits: MODE_BITS })
                    .contains(&instr.opcode.as_str())
            });
        let written = match &*instr.operands {
            [Operand::Reg(RegOperand { reg: Reg::Physical(register), flags, .. }), source]
                if is_move && !flags.contains(RegFlags::DEAD) =>
            {
                let class = match source {
                    Operand::Reg(source) => self.read(source),
                    Operand::Imm(value) => Some(self.out.graph.constant(*value as u128, MODE_BITS)),
                    _ => None,
                };
                let constant = class.and_then(|class| self.out.graph[class].constant());
                constant
                    .map(|value| self.out.graph.constant(value, MODE_BITS))
                    .or(class)
                    .map(|class| (*register, class))
            }
            _ => None,
        };
        std::mem::replace(&mut self.latched, written) == written
            && written.is_some()
            && !instr.fixed
    }
}
