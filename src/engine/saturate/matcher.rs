//! Finds the ways in which a rule matches one node.
//!
//! Rules are indexed by the opcode at their root, so a node meets only those that could match it.
//! An operand is seen through its substitutes, so rules need not mention copies or moves.
//!
//! A match must give a rule all that its proof assumes. The nodes of a match have tokens that agree, so they run under
//! one lane mask and one mode. Each has the flags that the pattern asks for. Each node below the root is a pure function
//! of its children, or a plain access. A guard passes only if it is true of every value that the facts allow.
//! And the match records whether it went through a refinement, in which case its result is only a refinement too.
//!
//! The limits on attempts can lose a match, but never make one.

use smallvec::SmallVec;

use crate::cost::custom::Facts;
use crate::engine::egraph::{Derivation, Graph, Id, Node, Op, Owner, SiteId, Tokens};
use crate::lang::rules::{Head, MatchStep, Rule, VariableKind, head_bit};
use crate::lang::semantics::{Evaluator, Known, Range, RangeEvaluator, TermInput};
use crate::machine::{Bank, Shape};
use crate::mir::{InstrFlags, Operand, SymbolicKind};
use crate::support::bits::{Bits, MAX_BITS};

/// How many nodes one rule may try below one root, and how many matches it may return.
const MAX_ATTEMPTS: usize = 512;
const MAX_MATCHES: usize = 8;

/// A class in one of the matcher's registers.
#[derive(Clone, Copy, Debug)]
pub(super) struct Matched {
    pub class: Id,
    /// The end of the chain of substitutes, which is what a variable is bound to.
    pub source: Id,
    shape: Shape,
    known: Bits,
    pub heads: u64,
    pub is_refinement: bool,
}

impl Matched {
    pub fn of(graph: &Graph, class: Id) -> Self {
        let source = graph.source(class);
        let facts = &graph[class];
        let known =
            if facts.shape.bits > MAX_BITS { Bits::unknown(facts.shape.bits) } else { facts.known };
        Self {
            class,
            source: source.class,
            shape: source.shape,
            known,
            heads: source.heads,
            is_refinement: source.is_refinement,
        }
    }

    pub fn is_constant(&self) -> bool {
        self.known.unknown == 0
    }

    pub fn is(&self, kind: VariableKind, graph: &Graph) -> bool {
        let target = &graph.book.subtarget.target;
        let Shape { bank, bits } = self.shape;
        match kind {
            VariableKind::Constant => self.is_constant(),
            VariableKind::Literal => {
                self.is_constant() && !target.is_free_constant(self.known.value, bits)
            }
            VariableKind::Uniform => {
                self.is_constant() || bank == Bank::NONE || target.is_uniform(bank)
            }
            VariableKind::Symbol => {
                matches!(self.symbol(graph), Some(SymbolicKind::Address | SymbolicKind::FrameIndex))
            }
            VariableKind::FrameIndex => self.symbol(graph) == Some(SymbolicKind::FrameIndex),
            VariableKind::SingleUse => graph[self.class].uses <= 1,
            VariableKind::Original => graph[self.class].uses > 0,
            VariableKind::WaveUniform => {
                self.is(VariableKind::Uniform, graph) || graph[self.class].is_wave_uniform
            }
            VariableKind::PartlyRead => {
                (1..u32::from(bits / 32)).contains(&graph[self.class].read_words.count_ones())
            }
        }
    }

    fn symbol(&self, graph: &Graph) -> Option<SymbolicKind> {
        let Some(Op::Operand(number)) = graph[self.source].leaf else { return None };
        let Operand::Symbolic(symbolic) = &graph.operands[number as usize] else { return None };
        Some(symbolic.kind)
    }

    /// What a guard in Rust is told.
    pub fn facts(&self, graph: &Graph) -> Facts {
        let class = &graph[self.class];
        let Range { low, high } = Range::of(self.known, self.shape.bits).both(class.range);
        Facts { bits: self.shape.bits, known: self.known, range: low..=high, uses: class.uses }
    }
}

/// What the nodes of a match have in common.
#[derive(Clone, Copy, Debug)]
pub(super) struct MatchContext {
    pub tokens: Tokens,
    /// The flags of the root that every floating-point node below it has too.
    pub flags: InstrFlags,
    pub is_refinement: bool,
    /// The reasons for the root and for the last node below it that a rule made.
    pub reasons: [Derivation; 2],
    /// The first and the last site of the plain accesses among them.
    pub accesses: Option<(SiteId, SiteId)>,
}

impl MatchContext {
    /// With one more node, which should have the flags `wanted`, and why that spoils the match if it
    /// does. `is_refinement` says whether the way to the node took one.
    fn with(
        mut self,
        node: &Node,
        wanted: InstrFlags,
        is_refinement: bool,
    ) -> (Self, Option<Miss>) {
        let tokens = self.tokens.join(node.tokens);
        self.tokens = tokens.unwrap_or(self.tokens);
        if node.tokens.mode != 0 {
            self.flags &= node.flags;
        }
        self.is_refinement |= is_refinement || node.is_refinement();
        if node.reason.0 != Derivation::INPUT {
            self.reasons[1] = node.reason.0;
        }
        let state = if tokens.is_none() { Some(Miss::State) } else { None };
        (self, missing_flags(wanted, node).or(state))
    }
}

/// Takes in the node if it is a plain access, and says why that spoils the match if it does.
fn add_access(
    graph: &Graph,
    context: &mut MatchContext,
    (node, class): (&Node, Id),
    alignment: u16,
) -> Option<Miss> {
    let Owner::Site(site) = node.owner else { return None };
    let Some(plain) = graph.accesses.plain.get(&site) else { return Some(Miss::Ordered) };
    let (first, last) = context.accesses.unwrap_or((site, site));
    context.accesses = Some((first.min(site), last.max(site)));
    let other = &graph.accesses.plain[&first];
    let is_own = graph.find(plain.class) == graph.find(class);
    if (plain.place, plain.access.flags) != (other.place, other.access.flags) {
        Some(Miss::State)
    } else if alignment > 1 && !(is_own && 1 << plain.access.alignment_log2 >= u64::from(alignment))
    {
        Some(Miss::Alignment(alignment))
    } else {
        None
    }
}

fn missing_flags(wanted: InstrFlags, node: &Node) -> Option<Miss> {
    if node.flags.contains(wanted) { None } else { Some(Miss::Flags(wanted - node.flags)) }
}

pub(super) struct Match<'r> {
    pub rule: &'r Rule,
    pub variables: SmallVec<[Matched; 3]>,
    pub context: MatchContext,
}

impl Match<'_> {
    /// What is known of each variable that has one width, and then of the mode.
    pub fn facts(&self, graph: &Graph) -> Vec<Known> {
        let mut facts = Vec::new();
        for (variable, value) in self.rule.variables.iter().zip(&self.variables) {
            facts.push(match variable.bits {
                1..=MAX_BITS => Known { bits: value.known, range: graph[value.class].range },
                _ => Bits::unknown(MAX_BITS).into(),
            });
        }
        facts.push(graph.mode(self.context.tokens.mode).into());
        facts
    }
}

/// Why a rule that fits a node's shape did not match it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Miss {
    /// By its position among the rule's guards.
    Guard(usize),
    Flags(InstrFlags),
    /// Its instructions run under different lane masks or modes, or its accesses are far apart.
    State,
    /// An access is volatile or atomic.
    Ordered,
    /// An access is not known to have this alignment.
    Alignment(u16),
}

pub(super) struct Matcher<'g, 'r> {
    pub graph: &'g Graph<'r>,
    pub registers: &'g mut Vec<Matched>,
    pub evaluator: &'g mut Evaluator,
    pub ranges: &'g mut RangeEvaluator,
    pub matches: &'g mut Vec<Match<'r>>,
    pub miss: Option<Miss>,
    /// For a rule that is traced, what was known of the variables of the guard that last failed.
    pub evidence: Option<Vec<super::Evidence>>,
    pub attempts: usize,
}

impl<'r> Matcher<'_, 'r> {
    /// Runs `rule` on `node`, whose class and children are in the first registers.
    pub fn run(&mut self, rule: &'r Rule, node: &Node) {
        let root_flags = rule.pattern.as_node().map_or(InstrFlags::empty(), |root| root.flags);
        if self.registers.len() < rule.program.registers {
            self.registers.resize(rule.program.registers, self.registers[0]);
        }
        let mut context = MatchContext {
            accesses: None,
            tokens: node.tokens,
            flags: node.flags,
            is_refinement: node.is_refinement(),
            reasons: [node.reason.0, Derivation::INPUT],
        };
        self.attempts = 0;
        self.miss = None;
        let limit = self.matches.len() + MAX_MATCHES;
        let mut miss = missing_flags(root_flags, node);
        let alignment = rule.pattern.as_node().map_or(1, |root| root.alignment);
        if rule.changes_accesses || alignment > 1 {
            miss = miss.or(add_access(
                self.graph,
                &mut context,
                (node, self.registers[0].class),
                alignment,
            ));
        }
        self.step(rule, 0, context, miss);
        self.matches.truncate(limit);
    }

    /// `miss` is a fault found on the way. The walk goes on only to tell a near miss from no match.
    fn step(
        &mut self,
        rule: &'r Rule,
        first_step: usize,
        mut context: MatchContext,
        miss: Option<Miss>,
    ) {
        for (index, step) in rule.program.steps.iter().enumerate().skip(first_step) {
            let registers = &*self.registers;
            let passes = match *step {
                MatchStep::Constant(register, value) => {
                    registers[register].known == Bits::exact(value)
                }
                MatchStep::Width(register, bits) => registers[register].shape.bits == bits,
                MatchStep::MayHold(register, heads) => registers[register].heads & heads != 0,
                MatchStep::Same(a, b) => {
                    let a = registers[a];
                    let b = registers[b];
                    context.is_refinement |= a.is_refinement || b.is_refinement;
                    a.source == b.source || a.is_constant() && a.known == b.known
                }
                MatchStep::Lanes(register) => {
                    let graph = self.graph;
                    let source = registers[register].source;
                    if graph[source].leaf != Some(Op::Lanes) {
                        return;
                    }
                    let joined = context.tokens.join(graph.nodes(source)[0].tokens);
                    context.tokens = joined.unwrap_or(context.tokens);
                    joined.is_some()
                }
                MatchStep::Node { .. } => return self.descend(rule, index, context, miss),
            };
            if !passes {
                return;
            }
        }
        self.evaluator.reset(&rule.terms);
        match miss.or_else(|| {
            (0..rule.guards.len())
                .find(|&guard| !self.passes(rule, guard, context.tokens))
                .map(Miss::Guard)
        }) {
            None => {
                let variables = rule.program.variables.iter().map(|&each| self.registers[each]);
                self.matches.push(Match { rule, variables: variables.collect(), context });
            }
            miss => {
                self.miss = miss;
                if let (Some(Miss::Guard(index)), Some(_)) = (miss, &self.evidence) {
                    self.evidence = Some(self.evidence_against(rule, index));
                }
            }
        }
    }

    fn descend(&mut self, rule: &'r Rule, index: usize, context: MatchContext, miss: Option<Miss>) {
        let MatchStep::Node { register, head, ref spellings, flags, alignment, first, count } =
            rule.program.steps[index]
        else {
            return;
        };
        let graph = self.graph;
        let chain = graph.chain(self.registers[register].class);
        for (class, _, is_refinement) in
            chain.filter(|(_, facts, _)| facts.heads & head_bit(head) != 0)
        {
            for node in graph.nodes(class).iter().filter(|node| {
                (rule.changes_accesses || !matches!(node.owner, Owner::Site(_)))
                    && node.children.len() == count
            }) {
                let found = match (head, node.head()) {
                    (Head::Instr { result, .. }, Some(Head::Instr { opcode, result: found }))
                        if result == found =>
                    {
                        Some(opcode)
                    }
                    (_, found) if found == Some(head) => None,
                    _ => continue,
                };
                let own = spellings.iter().filter(|each| Some(each.opcode) == found);
                // What is no instruction has only the order that it is in.
                let as_it_is = if found.is_none() { Some(None) } else { None };
                for order in own.map(|each| Some(&*each.order)).chain(as_it_is) {
                    self.attempts += 1;
                    if self.attempts > MAX_ATTEMPTS {
                        return;
                    }
                    for (position, &child) in node.children.iter().enumerate() {
                        self.registers[first + order.map_or(position, |order| order[position])] =
                            Matched::of(graph, child);
                    }
                    let (mut inner, fault) = context.with(node, flags, is_refinement);
                    let fault = fault.or(add_access(graph, &mut inner, (node, class), alignment));
                    self.step(rule, index + 1, inner, miss.or(fault));
                }
            }
        }
    }
}

/// What a rule's expressions read. The mode is known only if a matched node depends on it.
pub(super) fn inputs<'a>(
    graph: &'a Graph,
    bound: impl Fn(usize) -> &'a Matched + 'a,
    tokens: Tokens,
) -> impl FnMut(TermInput, u16) -> Bits + 'a {
    move |input, bits| match input {
        TermInput::Operand(slot) => bound(slot.into()).known,
        TermInput::Register(_) => graph.mode(tokens.mode),
        _ => Bits::unknown(bits),
    }
}
