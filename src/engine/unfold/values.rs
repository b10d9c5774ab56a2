//! Adds the values of one site, each with its candidates, and the helpers that those read.

use smallvec::SmallVec;

use super::unfolder::{Draft, Notes, Slot, Unfolder};
use crate::engine::choices::{Candidate, Form, NewOperand, Value, ValueId, ValueKind};
use crate::engine::egraph::{Clobbers, Derivation, Id, Node, Op, Owner, SiteKind};
use crate::lang::rules::Head;
use crate::machine::{Bank, Shape};
use crate::mir::{Instr, VReg};

/// How many new instructions may feed one another at a site.
const MAX_HELPER_DEPTH: usize = 8;
/// How many of a class's nodes are considered at one site.
pub(super) const MAX_NODES: usize = 48;

impl Unfolder<'_, '_> {
    pub fn add_hoisted(&mut self, class: Id) {
        let (graph, mut drafts) =
            (&self.lowered.graph, self.spare_drafts.pop().unwrap_or_default());
        self.add_alternatives(class, self.helper_slot(), &mut drafts);
        if graph[class].constant().is_some() {
            drafts.iter_mut().for_each(|draft| draft.weight *= self.tariff.weights.hoisting_margin);
        }
        if !drafts.is_empty() {
            let shape = graph[class].shape;
            let value = self.add_value(ValueKind::Helper, shape, None, Some(class), drafts);
            self.notes[value].is_speculative = true;
            self.enter_scope(graph.source(class).class, value);
        }
    }

    pub fn add_site(&mut self, instr: &Instr, reads_late: bool) {
        let site = self.site;
        if !reads_late {
            self.own_inputs.extend(instr.uses().filter_map(|vreg| self.choices.registers[vreg]));
        }
        if site.kind == SiteKind::Load {
            self.add_new_loads();
        }
        let mut inputs = SmallVec::from_slice(&self.own_inputs);
        if let Some(flag) = site.flag.and(self.flag) {
            inputs.push(flag);
        }
        let original = Draft {
            form: Form::Original,
            weight: self.original_weight(instr),
            reason: Derivation::INPUT,
            inputs,
        };
        self.choices.input_cost +=
            self.tariff.cost(site.block, original.weight + self.widened_weight(&original.inputs));
        let mut drafts = self.spare_drafts.pop().unwrap_or_default();
        drafts.push(original);

        let main = Slot { may_write: !site.live_after | site.writes, is_main: true };
        let is_pure = site.kind == SiteKind::Pure;
        let single = site.results.first().filter(|_| site.results.len() == 1);
        match (single, self.node.zip(site.node)) {
            (Some(result), _) if is_pure => self.add_alternatives(result.class, main, &mut drafts),
            (None, Some((node, _))) if is_pure && !site.results.is_empty() => {
                self.add_node(node, main, &mut drafts);
                self.add_twins(node, main, &mut drafts);
            }
            (_, Some((_, class))) if !is_pure => {
                self.add_own_nodes(class, main, &mut drafts);
                if drafts.len() == 1 || self.reads_widened() {
                    self.add_patches(instr, &mut drafts);
                }
                if site.kind == SiteKind::Load {
                    self.add_alternatives(class, main, &mut drafts);
                } else if !self.optional_stores.is_empty() {
                    self.add_merged_stores(main, &mut drafts);
                }
            }
            (_, None) => self.add_patches(instr, &mut drafts),
            _ => {}
        }
        let (vreg, class) =
            (single.and_then(|result| result.vreg), single.map(|result| result.class));
        if vreg.is_some_and(|vreg| self.feeds_phi[vreg]) {
            self.charge_phi_input(class, &mut drafts);
        }
        let value = self.add_value(ValueKind::Site, self.shape_of(class), vreg, class, drafts);
        if let Some(optional) = self.optional_stores.get_mut(&self.at) {
            *optional = Some(value);
        } else if site.kind == SiteKind::Effect {
            self.choices.roots.push(value);
        }

        let mut results: SmallVec<[ValueId; 2]> = single.map(|_| value).into_iter().collect();
        for result in site.results.iter().filter(|_| single.is_none()) {
            let mut drafts = self.spare_drafts.pop().unwrap_or_default();
            drafts.push(Draft { form: Form::Result, ..Draft::same(value, Derivation::INPUT) });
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
            // A substitute that only refines the value can take its place, but not the other way round.
            let source = self.lowered.graph.source(result.class);
            if !source.is_refinement {
                self.enter_scope(source.class, value);
            }
        }
    }

    /// Adds each other instruction that gives all the results of the site's `own`, in the same order.
    fn add_twins(&mut self, own: &Node, slot: Slot, drafts: &mut Vec<Draft>) {
        let graph = &self.lowered.graph;
        let ([first, second], Some(Head::Instr { opcode: own, result: 0 })) =
            (&*self.site.results, own.head())
        else {
            return;
        };
        let exact = |class| {
            graph.nodes(class).iter().filter(|node| node.owner == Owner::Shared).take(MAX_NODES)
        };
        for node in exact(first.class).filter(|_| second.vreg.is_some()) {
            let Some(Head::Instr { opcode, result: 0 }) = node.head() else { continue };
            let is_other_half = |other: &&Node| {
                other.head() == Some(Head::Instr { opcode, result: 1 })
                    && (&other.children, other.tokens.mode) == (&node.children, node.tokens.mode)
                    && other.tokens.join(self.site.tokens).is_some()
            };
            if let Some(other) = exact(second.class).find(is_other_half).filter(|_| opcode != own) {
                let before = drafts.len();
                self.add_node(node, slot, drafts);
                drafts[before..].iter_mut().for_each(|draft| draft.reason = other.reason.0);
            }
        }
    }

    pub fn shape_of(&self, class: Option<Id>) -> Shape {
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
        if shape.bank != Bank::FLAG {
            if let Some(earlier) = self.lookup(key) {
                let leader = Some(self.notes[earlier].leader).filter(|&leader| {
                    leader != earlier && self.reaches(leader) && self.may_share(leader)
                });
                let same = |value| Draft::same(value, graph.substitute_reason(class));
                let equals = [earlier].into_iter().chain(leader);
                drafts.extend(equals.filter(|&each| !self.is_far_constant(class, each)).map(same));
            }
            if source.shape != shape {
                has_mover = self.add_carriers(
                    source.class,
                    shape,
                    slot,
                    graph.substitute_reason(class),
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
        let drops_weaker = self.lowered.view.subtarget.policy.drops_weaker_copies;
        let is_weaker = |node: &Node| {
            nodes.iter().take(MAX_NODES).any(|other| {
                (other.op, other.tokens, &other.children) == (node.op, node.tokens, &node.children)
                    && other.flags != node.flags
                    && other.flags.contains(node.flags)
            })
        };
        let free = nodes.iter().filter(|node| match node.owner {
            Owner::Site(_) => false,
            Owner::Refines(_) => !(drops_weaker && is_weaker(node)),
            Owner::Shared => true,
        });
        free.take(MAX_NODES).for_each(|node| self.add_node(node, slot, drafts));
    }

    pub fn add_node(&mut self, node: &Node, slot: Slot, drafts: &mut Vec<Draft>) {
        if node.tokens.join(self.site.tokens).is_none() {
            return;
        }
        let (graph, bookkeeping) = (&self.lowered.graph, self.tariff.weights.bookkeeping);
        let (form, weight) = match node.op {
            Op::Head(Head::Instr { .. }) => {
                drafts.extend(self.sibling(node));
                if !slot.is_main || self.site.results.len() == 1 {
                    drafts.extend(self.shared_first_result(node));
                }
                return self.add_spellings(node, slot, drafts);
            }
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

    /// A value here that holds `source`, which ends a chain of substitutes, in a register of `bank`.
    pub fn obtain(&mut self, source: Id, bank: Bank) -> Option<ValueId> {
        let (graph, target) = (&self.lowered.graph, &self.lowered.view.subtarget.target);
        let own = graph[source].shape;
        // A register that may be in either of two banks serves for both.
        let bank = if own.bank.overlaps(bank) { own.bank } else { bank };
        let wider = target.banks().iter().filter(|each| **each != bank && each.overlaps(bank));
        let found = [&bank].into_iter().chain(wider).find_map(|&each| self.lookup((source, each)));
        let found = found.map(|found| self.own_twin(found));
        // A speculative value may not pay, so it is only one of the ways.
        let speculative = found.filter(|&found| {
            self.notes[found].is_speculative && self.choices.values[found].site != self.at
        });
        if found != speculative {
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
            return speculative;
        }
        self.unavailable.push((source, bank));
        let in_progress = self.unavailable.len();
        self.depth += 1;
        let mut drafts = self.spare_drafts.pop().unwrap_or_default();
        drafts.extend(speculative.map(|value| Draft::same(value, Derivation::INPUT)));
        if bank == own.bank {
            self.add_nodes(graph.nodes(source), self.helper_slot(), &mut drafts);
        } else {
            self.add_carriers(source, shape, self.helper_slot(), Derivation::INPUT, &mut drafts);
        }
        self.depth -= 1;
        // What failed only for want of this value could be built now.
        if self.lowered.view.subtarget.policy.retries_failed_values && !drafts.is_empty() {
            self.unavailable.truncate(in_progress);
        }
        let value = (!drafts.is_empty())
            .then(|| self.add_value(ValueKind::Helper, shape, None, Some(source), drafts))?;
        self.enter_scope(source, value);
        self.note_first_result(value, source);
        Some(value)
    }

    /// The value that the input reads here, if one is known to equal `value`: it is alive anyway.
    fn own_twin(&self, value: ValueId) -> ValueId {
        let mut own = self.own_inputs.iter().copied();
        let is_twin = |&each: &ValueId| self.notes[each].leader == self.notes[value].leader;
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
        if !slot.may_write.contains(Clobbers::FLAG) || self.depth == MAX_HELPER_DEPTH {
            return None;
        }
        self.depth += 1;
        let mut drafts = self.spare_drafts.pop().unwrap_or_default();
        self.add_nodes(
            graph.nodes(class),
            Slot { may_write: self.helper_slot().may_write | Clobbers::FLAG, is_main: false },
            &mut drafts,
        );
        self.depth -= 1;
        for draft in drafts.iter_mut().filter(|draft| self.repeats_helper(draft)) {
            draft.weight = self.tariff.weights.bookkeeping;
        }
        (!drafts.is_empty())
            .then(|| self.add_value(ValueKind::Flag, graph[class].shape, None, Some(class), drafts))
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

    pub fn enter_scope(&mut self, source: Id, value: ValueId) {
        let key = (source, self.choices.values[value].shape.bank);
        let leader = self.lookup(key).map_or(value, |earlier| self.notes[earlier].leader);
        self.notes[value] =
            Notes { hides: self.scope.insert(key, value), leader, ..self.notes[value] };
    }

    pub fn add_value(
        &mut self,
        kind: ValueKind,
        shape: Shape,
        vreg: Option<VReg>,
        class: Option<Id>,
        mut drafts: Vec<Draft>,
    ) -> ValueId {
        if vreg.is_some_and(|vreg| self.is_extended.contains(&vreg)) {
            drafts
                .retain(|it| matches!(it.form, Form::Original | Form::Result | Form::Instr { .. }));
        }
        let first = self.choices.candidates.len() as u32;
        let hoisted_to = self.block_before_loop(kind, &drafts);
        let block = hoisted_to.unwrap_or(self.site.block);
        for draft in drafts.drain(..) {
            let weight = draft.weight + self.unmerged_weight(class, &draft);
            let Draft { form, reason, inputs, .. } = draft;
            // LLVM joins a copy of a part to its register anyway.
            let is_joined =
                matches!(form, Form::Part(_)) && kind == ValueKind::Site && self.is_plain_copy();
            let pressure = if form == Form::Original || is_joined {
                0.0
            } else {
                self.pressure(&inputs, kind == ValueKind::Site)
            };
            let weight = weight + self.widened_weight(&inputs);
            let start = self.choices.inputs.len() as u32;
            self.choices.inputs.extend_from_slice(&inputs);
            let cost = self.tariff.cost(block, weight + pressure);
            let inputs = start..self.choices.inputs.len() as u32;
            self.choices.candidates.push(Candidate { form, cost, reason, inputs });
        }
        self.spare_drafts.push(drafts);
        let candidates = first..self.choices.candidates.len() as u32;
        let value = self.choices.values.push(Value {
            last_use: vreg.map_or(self.at, |vreg| self.last_uses[vreg]),
            kind,
            site: self.at,
            hoisted_to,
            shape,
            vreg,
            class,
            candidates,
        });
        self.notes.push(Notes { hides: None, leader: value, is_speculative: false })
    }

    pub fn store_operands(&mut self, operands: &[NewOperand]) -> std::ops::Range<u32> {
        let start = self.choices.operands.len() as u32;
        self.choices.operands.extend_from_slice(operands);
        start..self.choices.operands.len() as u32
    }
}
