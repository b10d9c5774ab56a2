//! Decides a rule's guards from the facts of what its variables are bound to.
//!
//! Known bits are asked first, then ranges, and last what is known of floats.

use super::matcher::{Matched, Matcher, inputs};
use crate::engine::egraph::{Graph, Tokens};
use crate::lang::rules::{Guard, Rule};
use crate::lang::semantics::poison::Field;
use crate::lang::semantics::{
    FloatEvaluator, FloatInputs, Floats, Known, Prim, Range, Term, TermId, TermInput, float,
};
use crate::support::bits::Bits;

/// What was known of a variable of a guard that failed.
#[derive(Clone, Debug)]
pub(crate) struct Evidence {
    pub name: String,
    pub bits: u16,
    pub known: Known,
    /// If the guard tests it as a float.
    pub floats: Option<Floats>,
}

struct Variables<'m, 'g> {
    graph: &'m Graph<'g>,
    registers: &'m [Matched],
    rule: &'m Rule,
    tokens: Tokens,
}

impl Variables<'_, '_> {
    fn bound(&self, slot: u16) -> &Matched {
        &self.registers[self.rule.program.variables[usize::from(slot)]]
    }
}

impl FloatInputs for Variables<'_, '_> {
    fn known(&self, input: TermInput, bits: u16) -> Known {
        match input {
            TermInput::Operand(slot) => self.graph[self.bound(slot).class].all(),
            TermInput::Register(_) => self.graph.mode(self.tokens.mode).into(),
            _ => Bits::unknown(bits).into(),
        }
    }

    fn floats(&self, input: TermInput, field: Field) -> Floats {
        match input {
            TermInput::Operand(slot) => self.graph.floats(self.bound(slot).class, field),
            _ => Floats::any(field.1),
        }
    }
}

fn is_about_floats(rule: &Rule, guard: usize) -> bool {
    rule.program.float_guards.unbounded_shr(guard as u32) & 1 == 1
}

impl Matcher<'_, '_> {
    /// `index` is the guard's position in the rule.
    pub(super) fn passes(&mut self, rule: &Rule, index: usize, tokens: Tokens) -> bool {
        let graph = self.graph;
        let registers = &*self.registers;
        let bound = |slot: usize| &registers[rule.program.variables[slot]];
        match rule.guards[index] {
            Guard::Is { kind, variable, negated } => negated != bound(variable).is(kind, graph),
            Guard::Own { ref test, ref variables, negated, .. } => {
                let facts = variables.iter().map(|&slot| bound(slot).facts(graph));
                negated != test(&facts.collect::<Vec<_>>())
            }
            Guard::Holds(term) => {
                let verdict =
                    self.evaluator.eval(&rule.terms, term, &mut inputs(graph, bound, tokens));
                match verdict.constant() {
                    Some(bit) => bit == 1,
                    None if is_about_floats(rule, index) => {
                        let variables = Variables { graph, registers, rule, tokens };
                        FloatEvaluator::new(&rule.terms, variables).holds(term)
                            || self.holds_by_ranges(rule, term, tokens)
                    }
                    None => self.holds_by_ranges(rule, term, tokens),
                }
            }
        }
    }

    /// Whether a guard that known bits leave open holds by its variables' ranges. The first variable
    /// that may have either sign is taken as negative and then as not, so that it does not matter
    /// whether the guard compares it or looks at its bits.
    fn holds_by_ranges(&mut self, rule: &Rule, guard: TermId, tokens: Tokens) -> bool {
        let graph = self.graph;
        let registers = &*self.registers;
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

    pub(super) fn evidence_against(&self, rule: &Rule, index: usize) -> Vec<Evidence> {
        let Guard::Holds(term) = rule.guards[index] else { return Vec::new() };
        let inputs = rule.terms.inputs(term);
        let variables = rule.variables.iter().zip(&rule.program.variables).zip(0..);
        let read = variables.filter(|&(_, slot)| inputs.contains(&TermInput::Operand(slot)));
        let evidence = read.map(|((variable, &register), _)| {
            let class = self.registers[register].class;
            let is_float = is_about_floats(rule, index) && float::WIDTHS.contains(&variable.bits);
            Evidence {
                name: variable.name.clone(),
                bits: variable.bits,
                known: self.graph[class].all(),
                floats: is_float.then(|| self.graph.floats(class, (0, variable.bits))),
            }
        });
        evidence.collect()
    }
}
