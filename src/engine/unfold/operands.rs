//! Finds the legal ways to give an instruction its operands.
//!
//! An operand can be read directly from its source, which may be a constant or a register of another
//! bank, or from a carrier: a register that the source was moved or copied into.

use itertools::Itertools;
use smallvec::{SmallVec, smallvec};

use super::unfolder::{Draft, InputList, Slot, Unfolder};
use super::ways::{Combination, Way, Ways};
use crate::engine::choices::{Form, NewOperand};
use crate::engine::egraph::{Clobbers, Derivation, Id, Node, Op, Root};
use crate::lang::rules::{Head, head_bit};
use crate::machine::{Arg, Bank, Immediate, OpcodeInfo, OperandInfo, Role, Shape, Traits};
use crate::mir::{self, InstrFlags};

/// How many combinations of carriers are tried for one spelling of an instruction.
const MAX_COMBINATIONS: usize = 36;

impl Unfolder<'_, '_> {
    /// Adds the node's instruction in each spelling that could be legal where the others are not.
    pub fn add_spellings(&mut self, node: &Node, slot: Slot, drafts: &mut Vec<Draft>) {
        let Some(Head::Instr { opcode, result }) = node.head() else { return };
        let (book, subtarget) = (self.lowered.graph.book, self.lowered.view.subtarget);
        let own = subtarget.info(opcode);
        self.add_fused(node, slot, drafts);
        if slot.is_main && self.is_settled_input(node, own) {
            return;
        }
        for (position, spelling) in book.symmetries(opcode).iter().enumerate() {
            let info = subtarget.info(spelling.opcode);
            let is_alike = |(a, &b): (&OperandInfo, &usize)| {
                (a.class, a.kind) == (own.sources()[b].class, own.sources()[b].kind)
            };
            if position == 0 || !info.sources().iter().zip(&spelling.order).all(is_alike) {
                self.add_instr(info, node, (result, &spelling.order), slot, drafts);
            }
        }
    }

    /// Whether the node is the site's instruction as the input has it, and no operand has another form.
    fn is_settled_input(&self, node: &Node, info: &OpcodeInfo) -> bool {
        let is_it = |own: &Node| own.op == node.op && own.children == node.children;
        let is_settled = |(operand, &child): (&OperandInfo, &Id)| {
            let facts = &self.lowered.graph[child];
            let is_plain = facts.substitute.is_none()
                && operand.splat_bits.is_none()
                && facts.heads & head_bit(Head::Part(0)) == 0;
            is_plain && (facts.leaf.is_none() || operand.class.is_none()) || {
                let ways = self.ways(operand, child, false);
                ways.reason.is_none() && !ways.is_costly
            }
        };
        node.reason.0 == Derivation::INPUT
            && self.node.is_some_and(is_it)
            && info.sources().iter().zip(&node.children).all(is_settled)
    }

    /// Adds the ways to put `source` in a register of another shape than its own. Returns whether
    /// there is a move that does so.
    pub fn add_carriers(
        &mut self,
        source: Id,
        shape: Shape,
        slot: Slot,
        reason: Derivation,
        drafts: &mut Vec<Draft>,
    ) -> bool {
        let (graph, subtarget) = (&self.lowered.graph, self.lowered.view.subtarget);
        let from = graph[source].shape.bank;
        if from != Bank::NONE {
            if let Some(size) = subtarget.target.copy_size(from, shape)
                && let Some(input) = self.obtain(source, from)
            {
                let (form, weight) = if from.overlaps(shape.bank) {
                    (Form::Same, 0.0)
                } else {
                    (Form::Copy, self.tariff.copy(self.site.block, size))
                };
                drafts.push(Draft { form, weight, reason, inputs: smallvec![input] });
            }
            return false;
        }
        let before = drafts.len();
        subtarget.movers(shape).any(|info| {
            if slot.is_main
                && self.is_input(info)
                && self.node.is_some_and(|own| *own.children == [source])
            {
                return true;
            }
            let mut ways = self.spare_ways.pop().unwrap_or_default();
            // A field that a mover has besides its source is at its default, which is no class.
            ways.extend(info.sources().iter().map(|operand| match operand.default {
                Some(value) => Ways::only(value),
                None => Ways { is_costly: false, ..self.ways(operand, source, false) },
            }));
            self.add_combinations(
                info,
                (0, InstrFlags::empty(), reason),
                &ways,
                None,
                slot,
                drafts,
            );
            self.recycle(ways);
            drafts.len() > before
        })
    }

    /// Whether the site's instruction has this opcode in the input.
    fn is_input(&self, info: &OpcodeInfo) -> bool {
        matches!(self.node.and_then(Node::head), Some(Head::Instr { opcode, .. }) if opcode == info.id)
    }

    fn recycle(&mut self, mut ways: Vec<Ways>) {
        ways.clear();
        self.spare_ways.push(ways);
    }

    /// `order` gives the node's child for each source, and then for the flag.
    fn add_instr(
        &mut self,
        info: &OpcodeInfo,
        node: &Node,
        (result, order): (u8, &[usize]),
        slot: Slot,
        drafts: &mut Vec<Draft>,
    ) {
        let mut ways = self.spare_ways.pop().unwrap_or_default();
        let sources = info.sources().iter().zip(order);
        ways.extend(
            sources.map(|(operand, &index)| self.ways(operand, node.children[index], true)),
        );
        let reason = match node.reason.0 {
            Derivation::INPUT => {
                ways.iter().find_map(|each| each.reason).unwrap_or(Derivation::INPUT)
            }
            reason => reason,
        };
        let graph = &self.lowered.graph;
        let flag =
            node.children.iter().copied().rfind(|&child| graph[child].shape.bank == Bank::FLAG);
        let flag = flag.or(order.get(ways.len()).map(|&index| node.children[index]));
        let before = drafts.len();
        self.add_combinations(info, (result, node.flags, reason), &ways, flag, slot, drafts);
        let copy = self.kept_copy_weight(info, &node.children);
        drafts[before..].iter_mut().for_each(|draft| draft.weight += copy);
        self.recycle(ways);
    }

    /// `with_carriers` is false for a mover, which must not read another carrier.
    pub fn ways(&self, operand: &OperandInfo, child: Id, with_carriers: bool) -> Ways {
        let (graph, target) = (&self.lowered.graph, &self.lowered.view.subtarget.target);
        if let (None, Some(Op::Imm(value))) = (operand.class, graph[child].leaf)
            && let Some(Immediate { value, is_free: true }) =
                target.immediate(operand, value.into())
        {
            return Ways::only(value);
        }
        if operand.is_optional_register && graph[child].shape.bank == Bank::FLAG {
            return Ways {
                all: smallvec![Way::Direct(NewOperand::Flag, Arg::Other)],
                ..Ways::default()
            };
        }
        let source = graph.source(child);
        let mut ways = Ways {
            reason: graph[child].substitute.map(|substitute| substitute.reason),
            ..Ways::default()
        };
        // A subregister has no site of its own, where other ways to compute it could be chosen.
        if graph[child].heads & head_bit(Head::Part(0)) != 0 && graph.nodes(child).len() > 1 {
            ways.reason.get_or_insert(Derivation::INPUT);
        }
        let leaf = graph[source.class].leaf;
        let constant = match (leaf, operand.splat_bits) {
            (Some(Op::Imm(value)), splat) if splat.is_none_or(|bits| bits == operand.bits) => {
                Some(value.into())
            }
            (_, Some(bits)) => self.splat(source.class, bits),
            _ => None,
        };
        if let Some(immediate) = constant.and_then(|value| target.immediate(operand, value)) {
            ways.all.push(Way::Direct(NewOperand::Imm(immediate.value), Arg::Imm(immediate.value)));
            ways.is_costly = !immediate.is_free;
            ways.reason = ways.reason.or(leaf.is_none().then_some(Derivation::INPUT));
        }
        match leaf {
            Some(Op::Lanes) => {
                if self.can_read_lanes(operand, source.class) {
                    let arg = Arg::Reg(target.banks()[0], u64::MAX);
                    ways.all.push(Way::Direct(NewOperand::Lanes, arg));
                }
                return ways;
            }
            Some(Op::Operand(number)) => {
                let arg = match &graph.operands[number as usize] {
                    mir::Operand::Symbolic(symbolic) => Arg::Symbol(symbolic.kind, number.into()),
                    mir::Operand::Imm(value) => Arg::Imm(*value),
                    _ => Arg::Other,
                };
                // LLVM may work a stack address out in a register that it takes to be free.
                let is_stack = matches!(arg, Arg::Symbol(mir::SymbolicKind::FrameIndex, _));
                if !(is_stack && with_carriers && self.is_confined(operand.bank)) {
                    ways.all.push(Way::Direct(NewOperand::Other(number), arg));
                }
                ways.is_costly = matches!(arg, Arg::Symbol(..)) && operand.class.is_some();
                if !ways.is_costly {
                    return ways;
                }
            }
            _ => {}
        }
        if source.shape.bank.overlaps(operand.bank) {
            ways.all.push(Way::Register(source.class, source.shape.bank));
        }
        let is_first = ways.all.is_empty();
        let is_cheaper =
            |bank: Bank| bank < source.shape.bank && is_first || bank > source.shape.bank;
        let carriers = target.banks().iter().filter(|&&bank| {
            with_carriers
                && bank.overlaps(operand.bank)
                && !bank.overlaps(source.shape.bank)
                && is_cheaper(bank)
        });
        for &bank in carriers.take(if leaf.is_some() { 2 } else { 1 }) {
            ways.all.push(Way::Register(source.class, bank));
        }
        ways
    }

    /// Whether the operand can name the register of active lanes, and that holds `mask` here.
    fn can_read_lanes(&self, operand: &OperandInfo, mask: Id) -> bool {
        let subtarget = self.lowered.view.subtarget;
        let register = subtarget.register_for(Role::Lanes);
        operand.class.zip(register).is_some_and(|(class, name)| subtarget.may_hold(class, name))
            && self.lowered.graph.nodes(mask)[0].tokens.join(self.site.tokens).is_some()
    }

    /// The constant that every element of `class` is, if rules have found its parts to be one.
    fn splat(&self, class: Id, bits: u16) -> Option<u128> {
        let mut words = Vec::new();
        self.constant_words(class, &mut words)?;
        let join = |words: &[u32]| words.iter().rfold(0, |high, &low| high << 32 | u128::from(low));
        words.chunks(usize::from(bits / 32)).map(join).all_equal_value().ok()
    }

    /// Appends the words of a register of any width, lowest first, if all are constants.
    fn constant_words(&self, class: Id, words: &mut Vec<u32>) -> Option<()> {
        let graph = &self.lowered.graph;
        let Root { class, shape, .. } =
            Some(graph.source(class)).filter(|root| root.shape.bits.is_multiple_of(32))?;
        if let Some(Op::Imm(value)) = graph[class].leaf {
            words.extend(
                (0..shape.bits / 32).map(|index| (u128::from(value) >> (32 * index)) as u32),
            );
            return Some(());
        }
        let parts =
            &graph.nodes(class).iter().find(|node| node.head() == Some(Head::Sequence))?.children;
        parts.iter().try_for_each(|&part| {
            (graph[part].shape.bits < shape.bits).then(|| self.constant_words(part, words))?
        })
    }

    pub fn add_combinations(
        &mut self,
        info: &OpcodeInfo,
        (result, flags, reason): (u8, InstrFlags, Derivation),
        ways: &[Ways],
        flag: Option<Id>,
        slot: Slot,
        drafts: &mut Vec<Draft>,
    ) {
        let subtarget = self.lowered.view.subtarget;
        let mut writes = Clobbers::empty();
        let gives_flag = info.flag_result.is_some() && usize::from(result) == info.defs;
        writes
            .set(Clobbers::FLAG, gives_flag || subtarget.has_role(&info.implicit_defs, Role::Flag));
        writes.set(Clobbers::SCRATCH, subtarget.has_role(&info.implicit_defs, Role::Scratch));
        // Nothing expands a custom inserter's instruction after instruction selection.
        if !slot.may_write.contains(writes)
            || !info.is_available
            || info.traits.contains(Traits::CUSTOM_INSERTER) && !self.is_input(info)
        {
            return;
        }
        if ways.iter().any(|each| each.all.is_empty()) {
            return;
        }
        let mut combination = Combination::first(info, ways);
        // The detours and the costly choices of each combination found legal.
        let mut found: SmallVec<[(u32, u32); 4]> = SmallVec::new();
        let mut flag_value = None;
        for attempt in 0..MAX_COMBINATIONS {
            if attempt > 0 && !combination.advance() {
                break;
            }
            let Combination { detours, costly, ref args, .. } = combination;
            // A carrier gains nothing where its source is free and was found legal without it.
            let is_needless =
                found.iter().any(|&(fewer, same)| same == costly && fewer & !detours == 0);
            if is_needless || !subtarget.target.is_legal(info, args) {
                continue;
            }
            let Some((operands, mut inputs)) = self.obtain_all(&combination) else { continue };
            if let Some(flag) = flag {
                let Some(value) = flag_value.or_else(|| self.obtain_flag(flag, slot)) else {
                    return;
                };
                inputs.push(*flag_value.insert(value));
            }
            found.push((detours, costly));
            let operands = self.store_operands(&operands);
            let sources = info.sources().iter().zip(combination.chosen());
            let tied = sources.filter_map(|(operand, way)| match way {
                Way::Register(source, _) if operand.tied_to.is_some() => Some(source),
                _ => None,
            });
            let weight = self.tariff.instruction(self.site.block, info, args);
            let weight = if slot.is_main { self.merged_weight(weight, info, args) } else { weight };
            drafts.push(Draft {
                form: Form::Instr { opcode: info.id, result, flags, operands },
                weight: weight + self.joined_weight(tied),
                reason,
                inputs,
            });
        }
    }

    /// The combination's operands, and the values among them.
    fn obtain_all(
        &mut self,
        combination: &Combination,
    ) -> Option<(SmallVec<[NewOperand; 12]>, InputList)> {
        let (mut operands, mut inputs) = (SmallVec::new(), SmallVec::new());
        for way in combination.chosen() {
            operands.push(match *way {
                Way::Direct(operand, _) => operand,
                Way::Register(source, bank) => {
                    let value = self.obtain(source, bank)?;
                    inputs.push(value);
                    NewOperand::Value(value)
                }
            });
        }
        Some((operands, inputs))
    }
}
