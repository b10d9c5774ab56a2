//! Unfolds the e-graph along the skeleton, into values and their candidates.

use rustc_hash::FxHashMap;
use smallvec::{SmallVec, smallvec};

use super::hoist::offers;
use super::price::block_weights;
use super::ways::Ways;
use crate::engine::choices::{Candidate, Choices, Cost, Form, Operand, Value, ValueId, ValueKind};
use crate::engine::egraph::{Clobbers, Id, Node, Op, Owner, Reason, Site, SiteId, SiteKind};
use crate::engine::lower::Lowered;
use crate::index::{Idx, IndexVec};
use crate::lang::rules::{Head, Weights};
use crate::machine::{Bank, Shape};
use crate::mir::{BlockId, Instr, VReg};

/// How many new instructions may feed one another at a site.
const MAX_HELPER_DEPTH: usize = 8;
/// How many of a class's nodes are considered at one site.
const MAX_NODES: usize = 48;

pub(super) type Inputs = SmallVec<[ValueId; 4]>;

/// A candidate before it is stored.
pub(super) struct Draft {
    pub form: Form,
    pub weight: f32,
    pub reason: Reason,
    pub inputs: Inputs,
}

impl Draft {
    fn same(value: ValueId, reason: Reason) -> Self {
        Self { form: Form::Same, weight: 0.0, reason, inputs: smallvec![value] }
    }
}

/// Where in a site a candidate would run, which decides what it may do to the flag.
#[derive(Clone, Copy)]
pub(super) struct Slot {
    pub may_write: Clobbers,
    /// Whether this is the site's own instruction, which can read the flag as the input left it.
    pub is_main: bool,
}

/// What the builder remembers of a value.
struct Notes {
    /// The value that this one hides, in the scope of its source and bank.
    hides: Option<ValueId>,
    /// The first value in dominator order that is known to equal this one.
    eldest: ValueId,
    /// Whether it is only an offer to compute before a branch what the input computes after it.
    is_offer: bool,
}

pub(super) struct Builder<'b, 'a> {
    pub lowered: &'b Lowered<'a>,
    pub choices: Choices,
    pub weights: &'a Weights,
    pub at: SiteId,
    pub site: &'b Site,
    /// The site's own node.
    pub node: Option<&'b Node>,
    /// The value that holds the flag at this site in the input.
    pub flag: Option<ValueId>,
    notes: IndexVec<ValueId, Notes>,
    /// The newest value for each source class and bank.
    scope: FxHashMap<(Id, Bank), ValueId>,
    /// What is being built at this site, or could not be.
    unavailable: Vec<(Id, Bank)>,
    /// Empty lists that have room already.
    spare_drafts: Vec<Vec<Draft>>,
    pub spare_ways: Vec<Vec<Ways>>,
    depth: usize,
    /// What the site's instruction reads in the input.
    pub own_inputs: Vec<ValueId>,
    last_uses: IndexVec<VReg, SiteId>,
    pub block_weights: IndexVec<BlockId, f64>,
}

pub(crate) fn unfold(lowered: &Lowered) -> Choices {
    let (view, function) = (lowered.view, lowered.view.function);
    let choices = Choices::new(function.registers.len(), lowered.sites.len());
    let Some(site) = lowered.sites.iter().next() else { return choices };
    let instr = |site: &Site| &function.instrs(site.block)[site.index];
    let mut last_uses = IndexVec::filled(SiteId::new(0), function.registers.len());
    for (at, site) in lowered.sites.entries() {
        instr(site).uses().for_each(|vreg| last_uses[vreg] = at);
    }
    let frequencies = view.loops.frequencies(&view.cfg);
    let block_weights = block_weights(&frequencies);
    let mut offers = offers(lowered, &frequencies).into_iter().peekable();
    let (weights, at) = (&lowered.graph.book.library.weights, SiteId::new(0));
    let mut this = Builder {
        lowered,
        choices,
        weights,
        at,
        site,
        node: None,
        flag: None,
        notes: IndexVec::with_capacity(lowered.sites.len() * 3 / 2),
        scope: FxHashMap::with_capacity_and_hasher(lowered.sites.len(), Default::default()),
        unavailable: Vec::new(),
        spare_drafts: Vec::new(),
        spare_ways: Vec::new(),
        depth: 0,
        own_inputs: Vec::new(),
        last_uses,
        block_weights,
    };

    // A PHI, or code that cannot be reached, may read what is defined later.
    let mut late_reads = Vec::new();
    for (at, site) in lowered.sites.entries() {
        if site.block != this.site.block {
            this.flag = None;
        }
        (this.at, this.site, this.node) = (at, site, lowered.node(site));
        this.unavailable.clear();
        this.own_inputs.clear();
        while let Some((_, class)) = offers.next_if(|&(site, _)| site == at) {
            this.add_offer(class);
        }
        let instr = instr(site);
        let reads_late = instr.is_phi() || !view.cfg.is_reachable(site.block);
        if reads_late {
            late_reads.extend(instr.uses());
        }
        this.add_site(instr, reads_late);
        let ends_block = lowered
            .sites
            .iter()
            .as_slice()
            .get(at.get() + 1)
            .is_none_or(|next| next.block != site.block);
        if ends_block && site.live_after.contains(Clobbers::FLAG) {
            this.choices.roots.extend(this.flag);
        }
    }
    this.choices
        .roots
        .extend(late_reads.into_iter().filter_map(|vreg| this.choices.registers[vreg]));
    this.choices
}

impl Builder<'_, '_> {
    fn add_offer(&mut self, class: Id) {
        let (graph, mut drafts) =
            (&self.lowered.graph, self.spare_drafts.pop().unwrap_or_default());
        self.add_alternatives(class, self.helper_slot(), &mut drafts);
        if !drafts.is_empty() {
            let shape = graph[class].shape;
            let value = self.add_value(ValueKind::Helper, shape, None, Some(class), drafts);
            self.notes[value].is_offer = true;
            self.enter_scope(graph.source(class).class, value);
        }
    }

    fn add_site(&mut self, instr: &Instr, reads_late: bool) {
        let site = self.site;
        if !reads_late {
            self.own_inputs.extend(instr.uses().filter_map(|vreg| self.choices.registers[vreg]));
        }
        let mut inputs = SmallVec::from_slice(&self.own_inputs);
        if let Some(flag) = site.flag.and(self.flag) {
            inputs.push(flag);
        }
        let original = Draft {
            form: Form::Original,
            weight: self.original_weight(instr),
            reason: Reason::INPUT,
            inputs,
        };
        self.choices.input_cost +=
            self.cost(original.weight + self.widened_weight(&original.inputs));
        let mut drafts = self.spare_drafts.pop().unwrap_or_default();
        drafts.push(original);

        let main = Slot { may_write: !site.live_after | site.writes, is_main: true };
        let is_pure = site.kind == SiteKind::Pure;
        let single = site.results.first().filter(|_| site.results.len() == 1);
        match (single, self.node.zip(site.node)) {
            (Some(result), _) if is_pure => self.add_alternatives(result.class, main, &mut drafts),
            (None, Some((node, _))) if is_pure && !site.results.is_empty() => {
                self.add_node(node, main, &mut drafts)
            }
            (_, Some((_, class))) if !is_pure => {
                let owner = Owner::Site(self.at);
                let own = self.lowered.graph.nodes(class).iter().filter(|node| node.owner == owner);
                own.take(MAX_NODES).for_each(|node| self.add_node(node, main, &mut drafts));
            }
            _ => {}
        }
        let (vreg, class) =
            (single.and_then(|result| result.vreg), single.map(|result| result.class));
        let value = self.add_value(ValueKind::Site, self.shape_of(class), vreg, class, drafts);
        if site.kind == SiteKind::Effect {
            self.choices.roots.push(value);
        }

        let mut results: SmallVec<[ValueId; 2]> = single.map(|_| value).into_iter().collect();
        for result in site.results.iter().filter(|_| single.is_none()) {
            let mut drafts = self.spare_drafts.pop().unwrap_or_default();
            drafts.push(Draft { form: Form::Result, ..Draft::same(value, Reason::INPUT) });
            if is_pure && result.vreg.is_some() {
                self.add_alternatives(result.class, self.helper_slot(), &mut drafts);
            }
            let class = Some(result.class);
            results.push(self.add_value(
                ValueKind::Result,
                self.shape_of(class),
                result.vreg,
                class,
                drafts,
            ));
        }
        if site.writes.contains(Clobbers::FLAG) {
            self.flag = None;
        }
        for (result, value) in site.results.iter().zip(results) {
            let Some(vreg) = result.vreg else {
                self.flag = Some(value);
                continue;
            };
            self.choices.registers[vreg] = Some(value);
            // A stand-in that only refines the value can take its place, but not the other way round.
            let source = self.lowered.graph.source(result.class);
            if !source.is_loose {
                self.enter_scope(source.class, value);
            }
        }
    }

    fn shape_of(&self, class: Option<Id>) -> Shape {
        class.map_or(Shape::default(), |class| self.lowered.graph[class].shape)
    }

    pub fn helper_slot(&self) -> Slot {
        Slot { may_write: !self.site.live_before, is_main: false }
    }

    /// Every way to get the value of `class` here: an earlier value, a copy, or one of its nodes.
    fn add_alternatives(&mut self, class: Id, slot: Slot, drafts: &mut Vec<Draft>) {
        let graph = &self.lowered.graph;
        let (shape, source) = (graph[class].shape, graph.source(class));
        let key = (source.class, shape.bank);
        self.unavailable.push(key);
        let mut has_mover = false;
        if shape != Shape::FLAG {
            if let Some(earlier) = self.lookup(key) {
                let eldest = Some(self.notes[earlier].eldest).filter(|&eldest| {
                    eldest != earlier && self.reaches(eldest) && self.may_share(eldest)
                });
                let same = |value| Draft::same(value, graph.stand_in_reason(class));
                drafts.extend([earlier].into_iter().chain(eldest).map(same));
            }
            if source.shape != shape {
                has_mover = self.add_carriers(
                    source.class,
                    shape,
                    slot,
                    graph.stand_in_reason(class),
                    drafts,
                );
            }
        }
        // A move is all that the nodes of a constant could add.
        if !has_mover {
            for (each, ..) in graph.chain(class).filter(|(_, facts, _)| facts.shape == shape) {
                self.add_nodes(graph.nodes(each), slot, drafts);
            }
        }
        self.unavailable.retain(|each| *each != key);
    }

    pub fn add_nodes(&mut self, nodes: &[Node], slot: Slot, drafts: &mut Vec<Draft>) {
        // A rule and its inverse, which a model chooses between, lead back to a twin with fewer flags.
        let has_model = self.lowered.view.subtarget.model.is_some();
        let is_poorer = |node: &Node| {
            nodes.iter().take(MAX_NODES).any(|other| {
                (other.op, other.tokens, &other.children) == (node.op, node.tokens, &node.children)
                    && other.flags != node.flags
                    && other.flags.contains(node.flags)
            })
        };
        let free = nodes.iter().filter(|node| match node.owner {
            Owner::Site(_) => false,
            Owner::Refines(_) => !(has_model && is_poorer(node)),
            Owner::Shared => true,
        });
        free.take(MAX_NODES).for_each(|node| self.add_node(node, slot, drafts));
    }

    fn add_node(&mut self, node: &Node, slot: Slot, drafts: &mut Vec<Draft>) {
        if node.tokens.join(self.site.tokens).is_none() {
            return;
        }
        let (graph, bookkeeping) = (&self.lowered.graph, self.weights.bookkeeping);
        let (form, weight) = match node.op {
            Op::Head(Head::Instr { .. }) => return self.add_spellings(node, slot, drafts),
            Op::Head(Head::Part(offset)) => (Form::Part(offset), 0.0),
            // Only the input's own instruction may write a part that stalls.
            Op::Head(Head::Sequence | Head::Insert(_)) if self.stalls(node) => return,
            Op::Head(Head::Sequence) => {
                (Form::Sequence, bookkeeping + self.sequence_weight(&node.children))
            }
            Op::Head(Head::Insert(offset)) => {
                (Form::Insert(offset), bookkeeping + self.joined_weight(&node.children))
            }
            _ => return,
        };
        let input = |&child: &Id| self.obtain(graph.source(child).class, node.shape.bank);
        let Some(inputs) = node.children.iter().map(input).collect::<Option<SmallVec<_>>>() else {
            return;
        };
        let (subtarget, registers) =
            (self.lowered.view.subtarget, self.lowered.view.subtarget.registers());
        let has_part = |whole: Shape, vreg: Option<VReg>, offset: u16, bits: u16| {
            let class = vreg
                .map_or_else(|| subtarget.class_for(whole), |vreg| self.lowered.view.class(vreg));
            class.and_then(|class| registers.with_part(class, (offset, bits), None)).is_some()
        };
        let input = |index: usize| &self.choices.values[inputs[index]];
        let is_expressible = match form {
            Form::Part(offset) => has_part(input(0).shape, input(0).vreg, offset, node.shape.bits),
            Form::Insert(offset) => has_part(node.shape, None, offset, input(1).shape.bits),
            _ => (0..inputs.len())
                .map(|index| input(index).shape.bits)
                .try_fold(0, |offset, bits| {
                    has_part(node.shape, None, offset, bits).then_some(offset + bits)
                })
                .is_some(),
        };
        drafts.extend(is_expressible.then_some(Draft {
            form,
            weight,
            reason: node.reason.0,
            inputs,
        }));
    }

    /// A value here that holds `source`, which ends a chain of stand-ins, in a register of `bank`.
    pub fn obtain(&mut self, source: Id, bank: Bank) -> Option<ValueId> {
        let (graph, target) = (&self.lowered.graph, &self.lowered.view.subtarget.target);
        let own = graph[source].shape;
        // A register that may be in either of two banks serves for both.
        let bank = if own.bank.overlaps(bank) { own.bank } else { bank };
        let wider = target.banks().iter().filter(|each| **each != bank && each.overlaps(bank));
        let found = [&bank].into_iter().chain(wider).find_map(|&each| self.lookup((source, each)));
        let found = found.map(|found| self.own_twin(found));
        // An offer may be a bad one, so it is only one of the ways.
        let offer = found.filter(|&found| {
            self.notes[found].is_offer && self.choices.values[found].site != self.at
        });
        if found != offer {
            return found;
        }
        if let Some(vreg) = graph[source].register.filter(|_| bank == own.bank) {
            let dominates = |value: &ValueId| {
                self.lowered.reach.dominates(
                    &self.lowered.view.cfg,
                    self.choices.values[*value].site,
                    self.at,
                )
            };
            return self.choices.registers[vreg].filter(dominates);
        }
        if self.is_confined(bank) {
            return self.own_input(source, bank);
        }
        let shape = Shape { bank, ..own };
        if self.depth == MAX_HELPER_DEPTH
            || self.unavailable.contains(&(source, bank))
            || self.lowered.view.subtarget.class_for(shape).is_none()
        {
            return offer;
        }
        self.unavailable.push((source, bank));
        let (in_progress, retries) = (self.unavailable.len(), self.weights.partial_write > 0.0);
        self.depth += 1;
        let mut drafts = self.spare_drafts.pop().unwrap_or_default();
        drafts.extend(offer.map(|offer| Draft::same(offer, Reason::INPUT)));
        if bank == own.bank {
            self.add_nodes(graph.nodes(source), self.helper_slot(), &mut drafts);
        } else {
            self.add_carriers(source, shape, self.helper_slot(), Reason::INPUT, &mut drafts);
        }
        self.depth -= 1;
        // What failed only for want of this value could be built now. Looking again takes time,
        // which is worth it where the price of giving up is a stall.
        if retries && !drafts.is_empty() {
            self.unavailable.truncate(in_progress);
        }
        let value = (!drafts.is_empty())
            .then(|| self.add_value(ValueKind::Helper, shape, None, Some(source), drafts))?;
        self.enter_scope(source, value);
        Some(value)
    }

    /// The value that the input reads here, if one is known to equal `value`: it is alive anyway.
    fn own_twin(&self, value: ValueId) -> ValueId {
        let mut own = self.own_inputs.iter().copied();
        let is_twin = |&each: &ValueId| self.notes[each].eldest == self.notes[value].eldest;
        own.find(is_twin).filter(|&each| each == value || self.reaches(each)).unwrap_or(value)
    }

    /// The flag with this class, for an instruction in `slot` to read.
    pub fn obtain_flag(&mut self, class: Id, slot: Slot) -> Option<ValueId> {
        let graph = &self.lowered.graph;
        if slot.is_main
            && self.site.flag.is_some_and(|read| graph.find(read) == graph.find(class))
            && self.flag.is_some()
        {
            return self.flag;
        }
        (slot.may_write.contains(Clobbers::FLAG) && self.depth < MAX_HELPER_DEPTH).then_some(())?;
        self.depth += 1;
        let mut drafts = self.spare_drafts.pop().unwrap_or_default();
        self.add_nodes(
            graph.nodes(class),
            Slot { may_write: self.helper_slot().may_write | Clobbers::FLAG, is_main: false },
            &mut drafts,
        );
        self.depth -= 1;
        (!drafts.is_empty())
            .then(|| self.add_value(ValueKind::Flag, Shape::FLAG, None, Some(class), drafts))
    }

    fn reaches(&self, value: ValueId) -> bool {
        let view = self.lowered.view;
        self.lowered.reach.reaches(&view.cfg, &view.loops, self.choices.values[value].site, self.at)
    }

    pub fn lookup(&mut self, key: (Id, Bank)) -> Option<ValueId> {
        let mut value = *self.scope.get(&key)?;
        // Sites come in dominator order, so a value that is out of scope never returns to it.
        while !self.lowered.reach.dominates(
            &self.lowered.view.cfg,
            self.choices.values[value].site,
            self.at,
        ) {
            let Some(hidden) = self.notes[value].hides else {
                self.scope.remove(&key);
                return None;
            };
            value = hidden;
            self.scope.insert(key, value);
        }
        (self.reaches(value) && self.may_share(value)).then_some(value)
    }

    fn enter_scope(&mut self, source: Id, value: ValueId) {
        let key = (source, self.choices.values[value].shape.bank);
        let eldest = self.lookup(key).map_or(value, |earlier| self.notes[earlier].eldest);
        self.notes[value] =
            Notes { hides: self.scope.insert(key, value), eldest, ..self.notes[value] };
    }

    fn add_value(
        &mut self,
        kind: ValueKind,
        shape: Shape,
        vreg: Option<VReg>,
        class: Option<Id>,
        mut drafts: Vec<Draft>,
    ) -> ValueId {
        let first = self.choices.candidates.len() as u32;
        let hoisted_to = self.block_before_loop(kind, &drafts);
        let block_weight = self.block_weights[hoisted_to.unwrap_or(self.site.block)];
        for Draft { form, weight, reason, inputs } in drafts.drain(..) {
            let pressure = if form == Form::Original {
                0.0
            } else {
                inputs.iter().map(|&input| self.pressure(input)).sum()
            };
            let weight = weight + self.widened_weight(&inputs);
            let start = self.choices.inputs.len() as u32;
            self.choices.inputs.extend_from_slice(&inputs);
            let cost = (f64::from(weight + pressure) * block_weight) as Cost;
            let inputs = start..self.choices.inputs.len() as u32;
            self.choices.candidates.push(Candidate { form, cost, reason, inputs });
        }
        self.spare_drafts.push(drafts);
        let candidates = first..self.choices.candidates.len() as u32;
        let is_uniform = self.lowered.view.subtarget.target.is_uniform(shape.bank);
        let value = self.choices.values.push(Value {
            last_use: vreg.map_or(self.at, |vreg| self.last_uses[vreg]),
            words: if is_uniform { 0 } else { shape.bits.div_ceil(32) },
            kind,
            site: self.at,
            hoisted_to,
            shape,
            vreg,
            class,
            candidates,
        });
        self.notes.push(Notes { hides: None, eldest: value, is_offer: false })
    }

    pub fn store_operands(&mut self, operands: &[Operand]) -> std::ops::Range<u32> {
        let start = self.choices.operands.len() as u32;
        self.choices.operands.extend_from_slice(operands);
        start..self.choices.operands.len() as u32
    }
}
