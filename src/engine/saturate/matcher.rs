//! Finds the ways in which a rule matches one node.
//!
//! Rules are indexed by the opcode at their root, so a node meets only those that could match it.
//! An operand is seen through its substitutes, so rules need not mention copies or moves.

use smallvec::SmallVec;

use crate::custom::Facts;
use crate::engine::egraph::{Derivation, Graph, Id, Node, Op, Owner, Tokens};
use crate::lang::rules::{Guard, Head, MatchStep, Rule, VariableKind, head_bit};
use crate::lang::semantics::{
    Evaluator, Known, Prim, Range, RangeEvaluator, Term, TermId, TermInput,
};
use crate::machine::{Bank, Shape};
use crate::mir::{InstrFlags, Operand, SymbolicKind};
use crate::support::bits::{Bits, MAX_BITS};

/// How many nodes one rule may try below one root, and how many matches it may return.
const MAX_ATTEMPTS: usize = 512;
const MAX_MATCHES: usize = 8;

/// A class in one of the matcher's registers.
#[derive(Clone, Copy, Debug)]
pub(super) struct Matched {
    class: Id,
    /// The end of the chain of substitutes, which is what a variable is bound to.
    pub source: Id,
    shape: Shape,
    known: Bits,
    pub heads: u64,
    pub is_refinement: bool,
}

impl Matched {
    pub fn of(graph: &Graph, class: Id) -> Self {
        let (source, facts) = (graph.source(class), &graph[class]);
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
    /// Its instructions run under different lane masks or modes.
    State,
}

pub(super) struct Matcher<'g, 'r> {
    pub graph: &'g Graph<'r>,
    pub registers: &'g mut Vec<Matched>,
    pub evaluator: &'g mut Evaluator,
    pub ranges: &'g mut RangeEvaluator,
    pub matches: &'g mut Vec<Match<'r>>,
    pub miss: Option<Miss>,
    /// For a rule that is traced, what was known of the variables of the guard that last failed.
    pub evidence: Option<Vec<(String, u16, Known)>>,
    pub attempts: usize,
}

impl<'r> Matcher<'_, 'r> {
    /// Runs `rule` on `node`, whose class and children are in the first registers.
    pub fn run(&mut self, rule: &'r Rule, node: &Node) {
        let root_flags = rule.pattern.as_node().map_or(InstrFlags::empty(), |root| root.flags);
        if self.registers.len() < rule.program.registers {
            self.registers.resize(rule.program.registers, self.registers[0]);
        }
        let context = MatchContext {
            tokens: node.tokens,
            flags: node.flags,
            is_refinement: node.is_refinement(),
            reasons: [node.reason.0, Derivation::INPUT],
        };
        let lacking = root_flags - node.flags;
        (self.attempts, self.miss) = (0, None);
        let limit = self.matches.len() + MAX_MATCHES;
        self.step(rule, 0, context, (!lacking.is_empty()).then_some(Miss::Flags(lacking)));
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
                    let (a, b) = (registers[a], registers[b]);
                    context.is_refinement |= a.is_refinement || b.is_refinement;
                    a.source == b.source || a.is_constant() && a.known == b.known
                }
                MatchStep::Lanes(register) => {
                    let (graph, source) = (self.graph, registers[register].source);
                    let is_lanes = graph[source].leaf == Some(Op::Lanes);
                    let joined = is_lanes
                        .then(|| context.tokens.join(graph.nodes(source)[0].tokens))
                        .flatten();
                    joined.map(|tokens| context.tokens = tokens).is_some()
                }
                MatchStep::Node { .. } => return self.descend(rule, index, context, miss),
            };
            if !passes {
                return;
            }
        }
        self.evaluator.reset(&rule.terms);
        let mut guards = rule.guards.iter();
        match miss.or_else(|| {
            guards.position(|guard| !self.passes(rule, guard, context.tokens)).map(Miss::Guard)
        }) {
            None => {
                let variables = rule.program.variables.iter().map(|&each| self.registers[each]);
                self.matches.push(Match { rule, variables: variables.collect(), context });
            }
            miss => {
                self.miss = miss;
                if let (Some(Miss::Guard(index)), Some(_)) = (miss, &self.evidence) {
                    self.evidence = Some(self.facts_read(rule, &rule.guards[index]));
                }
            }
        }
    }

    fn descend(&mut self, rule: &'r Rule, index: usize, context: MatchContext, miss: Option<Miss>) {
        let MatchStep::Node { register, head, ref spellings, flags, first, count } =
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
                !matches!(node.owner, Owner::Site(_)) && node.children.len() == count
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
                for order in
                    own.map(|each| Some(&*each.order)).chain(found.is_none().then_some(None))
                {
                    self.attempts += 1;
                    if self.attempts > MAX_ATTEMPTS {
                        return;
                    }
                    for (position, &child) in node.children.iter().enumerate() {
                        self.registers[first + order.map_or(position, |order| order[position])] =
                            Matched::of(graph, child);
                    }
                    let tokens = context.tokens.join(node.tokens);
                    let lacking = Some(flags - node.flags).filter(|lacking| !lacking.is_empty());
                    let inner = MatchContext {
                        tokens: tokens.unwrap_or(context.tokens),
                        flags: if node.tokens.mode == 0 {
                            context.flags
                        } else {
                            context.flags & node.flags
                        },
                        is_refinement: context.is_refinement
                            || is_refinement
                            || node.is_refinement(),
                        reasons: [
                            context.reasons[0],
                            if node.reason.0 == Derivation::INPUT {
                                context.reasons[1]
                            } else {
                                node.reason.0
                            },
                        ],
                    };
                    self.step(
                        rule,
                        index + 1,
                        inner,
                        miss.or(lacking.map(Miss::Flags))
                            .or(tokens.is_none().then_some(Miss::State)),
                    );
                }
            }
        }
    }

    /// Whether a guard that known bits leave open holds by its variables' ranges. The first variable
    /// that may have either sign is taken as negative and then as not, so that it does not matter
    /// whether the guard compares it or looks at its bits.
    fn holds_by_ranges(&mut self, rule: &Rule, guard: TermId, tokens: Tokens) -> bool {
        let (graph, registers) = (self.graph, &*self.registers);
        let facts = |slot: usize| &graph[registers[rule.program.variables[slot]].class];
        // Without sums, ranges that only repeat the bits settle nothing more.
        let is_sum = |term: &Term| matches!(term.prim, Prim::Add | Prim::Sub | Prim::Mul);
        if (0..rule.variables.len()).all(|slot| facts(slot).range == Range::ALL)
            && !rule.terms.all.iter().any(is_sum)
        {
            return false;
        }
        let mut split = None;
        (0..2).all(|half| {
            if half == 1 && split.is_none() {
                return true;
            }
            let verdict = self.ranges.eval(&rule.terms, guard, |input, bits| match input {
                TermInput::Operand(slot) => {
                    let known = facts(slot.into()).all();
                    let halves = known.range.by_sign().filter(|_| known.range != Range::ALL);
                    let halves = halves.filter(|_| *split.get_or_insert(slot) == slot);
                    halves.map_or(known, |halves| Known { range: halves[half], ..known })
                }
                TermInput::Register(_) => graph.mode(tokens.mode).into(),
                _ => Bits::unknown(bits).into(),
            });
            verdict.bits.constant() == Some(1)
        })
    }

    fn facts_read(&self, rule: &Rule, guard: &Guard) -> Vec<(String, u16, Known)> {
        let Guard::Holds(term) = *guard else { return Vec::new() };
        let inputs = rule.terms.inputs(term);
        let variables = rule.variables.iter().zip(&rule.program.variables).zip(0..);
        let read = variables.filter(|&(_, slot)| inputs.contains(&TermInput::Operand(slot)));
        let facts = |register: usize| self.graph[self.registers[register].class].all();
        read.map(|((each, &at), _)| (each.name.clone(), each.bits, facts(at))).collect()
    }

    fn passes(&mut self, rule: &Rule, guard: &Guard, tokens: Tokens) -> bool {
        let (graph, registers) = (self.graph, &*self.registers);
        let bound = |slot: usize| &registers[rule.program.variables[slot]];
        let (kind, value, negated) = match *guard {
            Guard::Is { kind, variable, negated } => (kind, bound(variable), negated),
            Guard::Own { ref test, ref variables, negated, .. } => {
                let facts = |&slot: &usize| {
                    let (Matched { class, shape, known, .. }, range) =
                        (bound(slot), graph[bound(slot).class].range);
                    let Range { low, high } = Range::of(*known, shape.bits).both(range);
                    Facts {
                        bits: shape.bits,
                        known: *known,
                        range: low..=high,
                        uses: graph[*class].uses,
                    }
                };
                return negated != test(&variables.iter().map(facts).collect::<Vec<_>>());
            }
            Guard::Holds(term) => {
                let mut inputs = inputs(graph, bound, tokens);
                let verdict = self.evaluator.eval(&rule.terms, term, &mut inputs).constant();
                drop(inputs);
                return verdict
                    .map_or_else(|| self.holds_by_ranges(rule, term, tokens), |bit| bit == 1);
            }
        };
        let symbol = || match graph[value.source].leaf {
            Some(Op::Operand(number))
                if let Operand::Symbolic(symbolic) = &graph.operands[number as usize] =>
            {
                Some(symbolic.kind)
            }
            _ => None,
        };
        let target = &graph.book.subtarget.target;
        negated
            != match kind {
                VariableKind::Constant => value.is_constant(),
                VariableKind::Literal => value
                    .known
                    .constant()
                    .is_some_and(|bits| !target.is_free_constant(bits, value.shape.bits)),
                VariableKind::Uniform => {
                    value.is_constant()
                        || value.shape.bank == Bank::NONE
                        || target.is_uniform(value.shape.bank)
                }
                VariableKind::Symbol => {
                    matches!(symbol(), Some(SymbolicKind::Address | SymbolicKind::FrameIndex))
                }
                VariableKind::FrameIndex => symbol() == Some(SymbolicKind::FrameIndex),
                VariableKind::SingleUse => graph[value.class].uses <= 1,
                VariableKind::Original => graph[value.class].uses > 0,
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
