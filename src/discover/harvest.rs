//! Cuts slices out of an optimized function.

use std::collections::HashMap;
use std::sync::Arc;

use itertools::Itertools;
use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

use super::classes::Classes;
use super::operation::{MASK_BITS, Operation};
use super::slice::{Part, Slice};
use crate::engine::egraph::{Graph, Id, Node, Owner, Site, SiteKind};
use crate::engine::lower::Lowered;
use crate::engine::{Settings, explore};
use crate::lang::rules::{Head, Rulebook};
use crate::lang::semantics::{Evaluator, float};
use crate::machine::{Opcode, View};
use crate::mir::MachineFunction;
use crate::support::bits::{Bits, mask};

/// Every slice of up to this many instructions is taken. Longer ones grow in two ways only.
const SHORT: usize = 3;
const MAX_INSTRUCTIONS: usize = 24;
/// Of those that depend on the floating-point mode. With more, wrong guesses pass the rows and proofs time out.
const MAX_FLOAT_INSTRUCTIONS: usize = 2;
const MAX_VARIABLES: usize = 4;

#[derive(Clone, Copy)]
struct Operand {
    class: Id,
    known: Bits,
    never: Classes,
    bits: u16,
    /// The instruction that computes it, if that can be in a slice.
    definer: Option<usize>,
}

struct Instr {
    operation: Arc<Operation>,
    operands: SmallVec<[Operand; 3]>,
    readers: u32,
    /// The bits of its result that no reader looks at.
    unread: u128,
    frequency: f64,
}

type Fields = Vec<(&'static str, u128)>;

#[derive(Default)]
struct Harvest {
    /// In the order of their definitions.
    instrs: Vec<Instr>,
    definers: FxHashMap<Id, usize>,
    readers: HashMap<Id, usize>,
    /// For a class, how many readers are known to look at just some bits, and those bits.
    demands: FxHashMap<Id, (u32, u128)>,
    /// The subregisters that have been looked at.
    tried: FxHashSet<Id>,
    operations: FxHashMap<(Opcode, Fields, Bits), Option<Arc<Operation>>>,
}

/// The slices of a function in SSA form, each with how often it runs in one call.
pub(super) fn harvest(function: &MachineFunction, book: &Rulebook) -> Vec<(Slice, f64)> {
    let view = View::new(function, &book.subtarget);
    let lowered = explore(&view, book, Settings::default()).lowered;
    let graph = &lowered.graph;
    let mut all =
        Harvest { readers: readers(&lowered), demands: demands(&lowered), ..Harvest::default() };
    for site in lowered.sites.iter().filter(|site| site.kind == SiteKind::Pure) {
        if let ([result, others @ ..], Some(node)) = (&*site.results, lowered.node(site))
            && result.vreg.is_some()
            && others.iter().all(|other| graph[other.class].uses == 0)
        {
            all.add(
                graph,
                (graph.find(result.class), node),
                lowered.tariff.frequencies[site.block],
            );
        }
    }
    let mut found = Vec::new();
    for (index, root) in all.instrs.iter().enumerate() {
        for slice in all.cuts(index).iter().filter_map(|cut| all.slice(cut)) {
            // The exact one stays, since a rule about some bits fires in fewer places.
            let partial = (root.unread != 0).then(|| slice.clone().with_unread(root.unread));
            found.extend([slice].into_iter().chain(partial).map(|slice| (slice, root.frequency)));
        }
    }
    found
}

fn demands(lowered: &Lowered) -> FxHashMap<Id, (u32, u128)> {
    let (graph, mut evaluator) = (&lowered.graph, Evaluator::default());
    let mut all: FxHashMap<Id, (u32, u128)> = FxHashMap::default();
    for node in lowered.sites.iter().filter_map(|site| lowered.node(site)) {
        let own = graph.demands(node, None, &mut evaluator).unwrap_or_default();
        for (&child, demand) in node.children.iter().zip(own) {
            let (readers, bits) = all.entry(graph.source(child).class).or_default();
            (*readers, *bits) = (*readers + 1, *bits | demand);
        }
    }
    all
}

/// How many instructions and subregisters read each class.
fn readers(lowered: &Lowered) -> HashMap<Id, usize> {
    let graph = &lowered.graph;
    let is_copy = |site: &&Site| lowered.node(site).and_then(Node::head) == Some(Head::Copy);
    let sites = || lowered.sites.iter().filter(|site| !is_copy(site));
    let reads = sites().filter_map(|site| lowered.node(site)).flat_map(|node| &node.children);
    let mut readers = reads.map(|&child| graph.source(child).class).counts();
    let defined: FxHashSet<Id> =
        sites().flat_map(|site| &site.results).map(|each| graph.find(each.class)).collect();
    let parts = readers.keys().filter(|class| !defined.contains(class));
    for part in parts.filter_map(|&class| part_node(graph, class)).collect_vec() {
        *readers.entry(graph.source(part.children[0]).class).or_default() += 1;
    }
    readers
}

/// The class as a part of the narrowest register that has it.
fn part_node<'a>(graph: &'a Graph, class: Id) -> Option<&'a Node> {
    let is_part =
        |node: &&Node| node.owner == Owner::Shared && matches!(node.head(), Some(Head::Part(_)));
    graph.nodes(class).iter().filter(is_part).min_by_key(|node| graph[node.children[0]].shape.bits)
}

impl Harvest {
    fn operation(&mut self, graph: &Graph, node: &Node) -> Option<Arc<Operation>> {
        let width = |index: usize| graph[node.children[index]].shape.bits;
        let opcode = match node.head()? {
            Head::Instr { opcode, result: 0 } => opcode,
            Head::Part(offset) => {
                return Operation::part(width(0), offset, node.shape).map(Arc::new);
            }
            Head::Sequence if node.children.len() == 2 && width(0) == width(1) => {
                return Operation::sequence(node.shape).map(Arc::new);
            }
            _ => return None,
        };
        let info = graph.book.subtarget.info(opcode);
        let mut fields = Fields::new();
        for (operand, &child) in info.sources().iter().zip(&node.children) {
            if let Some(default) = operand.default {
                let value = graph[child].constant()?;
                let is_default = value == Bits::exact(default as u128).slice(0, operand.bits).value;
                fields.extend((!is_default).then_some((operand.name, value)));
            }
        }
        let make = |(_, fields, mode): &(Opcode, Fields, Bits)| {
            Operation::new(graph.book, info, fields, Some(*mode)).map(Arc::new)
        };
        self.operations
            .entry((opcode, fields, graph.mode(node.tokens.mode)))
            .or_insert_with_key(make)
            .clone()
    }

    /// A subregister has no site. It stands for an instruction that the rules found for it, or else for itself.
    fn add_part(&mut self, graph: &Graph, class: Id, frequency: f64) -> Option<()> {
        let part = part_node(graph, class)?;
        let mut nodes = graph.nodes(class).iter().filter(|node| node.owner == Owner::Shared);
        let instr = nodes.find(|node| matches!(node.head(), Some(Head::Instr { .. })));
        let is_new = !self.definers.contains_key(&class) && self.tried.insert(class);
        instr
            .into_iter()
            .chain([part])
            .filter(|_| is_new)
            .find_map(|node| self.add(graph, (class, node), frequency))
    }

    fn add(&mut self, graph: &Graph, (own, node): (Id, &Node), frequency: f64) -> Option<()> {
        let operation = self.operation(graph, node)?;
        let mut operands = SmallVec::new();
        for source in &operation.sources {
            let (child, bits) = (*node.children.get(source.index)?, source.bits);
            let class = graph.source(child).class;
            self.add_part(graph, class, frequency);
            let known = if bits == MASK_BITS {
                Bits::unknown(bits)
            } else {
                graph[child].known.slice(0, bits)
            };
            let fits = |index: &usize| {
                known.unknown != 0 && self.instrs[*index].operation.shape.bits == bits
            };
            let definer = self.definers.get(&class).copied().filter(fits);
            let is_float = operation.mode.is_some() && float::WIDTHS.contains(&bits);
            let never = is_float.then(|| Classes::lacking(graph.floats(child, (0, bits))));
            operands.push(Operand {
                class,
                never: never.unwrap_or_default(),
                known: Bits { value: known.min(), ..known },
                bits,
                definer,
            });
        }
        let readers = graph[own].uses.max(self.readers.get(&own).copied().unwrap_or(0) as u32);
        self.definers.insert(own, self.instrs.len());
        let demand = self.demands.get(&own).filter(|demand| demand.0 >= readers && demand.1 != 0);
        let unread = demand.map_or(0, |demand| !demand.1 & mask(operation.shape.bits));
        self.instrs.push(Instr { operation, operands, readers, unread, frequency });
        Some(())
    }

    /// The instructions just outside a cut that it reads.
    fn frontier(&self, cut: &[usize]) -> impl Iterator<Item = usize> {
        let operands = cut.iter().flat_map(|&index| &self.instrs[index].operands);
        operands.filter_map(|each| each.definer).filter(|index| !cut.contains(index))
    }

    /// Whether only `readers` read the instruction.
    fn is_private(&self, index: usize, readers: &[usize]) -> bool {
        let operands = readers.iter().flat_map(|&reader| &self.instrs[reader].operands);
        operands.filter(|each| each.definer == Some(index)).count()
            >= self.instrs[index].readers as usize
    }

    /// Connected sets of instructions that end in `root`, each with the latest first.
    fn cuts(&self, root: usize) -> Vec<Vec<usize>> {
        let with = |cut: &[usize], more: usize| {
            cut.iter().copied().chain([more]).sorted().rev().collect_vec()
        };
        let (mut all, mut next) = (vec![vec![root]], 0);
        let is_real = |index: &&usize| !self.instrs[**index].operation.is_structural();
        while let Some(cut) = all.get(next).cloned() {
            let has_room = cut.iter().filter(is_real).count() < SHORT && cut.len() < 2 * SHORT;
            let more = self
                .frontier(&cut)
                .filter(|more| has_room || !is_real(&more) && cut.len() < 2 * SHORT);
            let longer = more
                .map(|more| with(&cut, more))
                .unique()
                .filter(|each| !all.contains(each))
                .collect_vec();
            all.extend(longer);
            next += 1;
        }
        // Taking the latest first, paths that part from one value meet there again.
        for takes_shared in [false, true] {
            let longer = |cut: &Vec<usize>| {
                let allowed =
                    self.frontier(cut).filter(|&each| takes_shared || self.is_private(each, cut));
                allowed.max().map(|more| with(cut, more))
            };
            all.extend(std::iter::successors(Some(vec![root]), longer).take(MAX_INSTRUCTIONS));
        }
        all.into_iter().unique().collect()
    }

    fn slice(&self, cut: &[usize]) -> Option<Slice> {
        let operands = cut.iter().flat_map(|&index| &self.instrs[index].operands);
        let is_inside = |each: &Operand| each.definer.is_some_and(|index| cut.contains(&index));
        let variables = operands.filter(|each| each.known.unknown != 0 && !is_inside(each));
        let variables = variables.map(|each| each.class).collect::<FxHashSet<Id>>().len();
        let floats = cut.iter().filter(|&&index| self.instrs[index].operation.mode.is_some());
        if !(1..=MAX_VARIABLES).contains(&variables) || floats.count() > MAX_FLOAT_INSTRUCTIONS {
            return None;
        }
        let mut private = vec![cut[0]];
        for &index in &cut[1..] {
            private.extend(self.is_private(index, &private).then_some(index));
        }
        let mut writer = Writer { all: self, cut, private, parts: Vec::new(), known: Vec::new() };
        writer.instr(cut[0]);
        Some(Slice(writer.parts)).filter(|slice| slice.cost() > 0.0)
    }
}

/// Numbers the parts depth first, so that equal slices come out equal wherever they were.
struct Writer<'a> {
    all: &'a Harvest,
    cut: &'a [usize],
    private: Vec<usize>,
    parts: Vec<Part>,
    known: Vec<((Id, u16), usize)>,
}

impl Writer<'_> {
    fn push(&mut self, part: Part) -> usize {
        self.parts.push(part);
        self.parts.len() - 1
    }

    fn instr(&mut self, index: usize) -> usize {
        let Instr { operation, operands, .. } = &self.all.instrs[index];
        let args = operands.iter().map(|operand| self.operand(operand)).collect();
        self.push(Part::Instr {
            operation: operation.clone(),
            args,
            is_shared: !self.private.contains(&index),
            unread: 0,
        })
    }

    fn operand(&mut self, &Operand { class, known, never, bits, definer }: &Operand) -> usize {
        if let Some(value) = known.constant() {
            return self.push(Part::Constant { value, bits });
        } else if let Some(&(_, part)) = self.known.iter().find(|each| each.0 == (class, bits)) {
            return part;
        }
        let part = match definer.filter(|index| self.cut.contains(index)) {
            Some(index) => self.instr(index),
            None => self.push(Part::Variable { known, never, bits }),
        };
        self.known.push(((class, bits), part));
        part
    }
}
