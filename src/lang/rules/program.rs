//! A pattern as a list of steps over numbered registers, for the matcher to run.

use std::collections::VecDeque;

use super::tree::Variable;
use super::{Guard, Head, Rulebook, Symmetry, Tree, TreeNode, VariableKind, head_bit};
use crate::lang::semantics::{Prim, TermId, Terms, float};
use crate::mir::InstrFlags;

#[derive(Debug)]
pub(crate) enum MatchStep {
    /// The register is this constant.
    Constant(usize, u128),
    /// The register is this wide.
    Width(usize, u16),
    /// The two registers have one value.
    Same(usize, usize),
    /// The register is the mask of active lanes.
    Lanes(usize),
    /// The register's class may hold one of these heads. This only spares work.
    MayHold(usize, u64),
    /// Try each node of the register's class that reads as `head`, with its children in the
    /// registers from `first` on.
    Node {
        register: usize,
        head: Head,
        spellings: Vec<Symmetry>,
        flags: InstrFlags,
        alignment: u16,
        first: usize,
        count: usize,
    },
}

/// Register 0 holds the root's class, and the next ones its children.
#[derive(Debug, Default)]
pub(crate) struct MatchProgram {
    pub steps: Vec<MatchStep>,
    /// The register of each variable.
    pub variables: Vec<usize>,
    pub registers: usize,
    /// A bit for each of the first registers that must be a constant. This only spares work.
    pub constants: u64,
    /// A bit for each guard that tests a variable as a float. This only spares work too.
    pub float_guards: u64,
}

struct ProgramCompiler<'a> {
    book: &'a Rulebook,
    terms: &'a Terms,
    declared: &'a [Variable],
    steps: Vec<MatchStep>,
    variables: Vec<Option<usize>>,
    registers: usize,
    pending: VecDeque<(usize, &'a TreeNode, Vec<Symmetry>)>,
}

impl MatchProgram {
    pub fn new(
        book: &Rulebook,
        pattern: &Tree,
        guards: &[Guard],
        terms: &Terms,
        declared: &[Variable],
    ) -> Self {
        let variables = vec![None; declared.len()];
        let mut builder = ProgramCompiler {
            book,
            terms,
            declared,
            steps: Vec::new(),
            variables,
            registers: 1,
            pending: VecDeque::new(),
        };
        match pattern {
            Tree::Node(root) => builder.open(0, root),
            other => builder.test(0, other, true),
        }
        let first_registers = builder.registers.min(u64::BITS as usize);
        while let Some((register, node, spellings)) = builder.pending.pop_front() {
            let first = builder.registers;
            let count = node.children.len();
            builder.steps.push(MatchStep::Node {
                register,
                head: node.head,
                spellings,
                flags: node.flags,
                alignment: node.alignment,
                first,
                count,
            });
            builder.open(register, node);
        }
        let variables: Vec<usize> =
            builder.variables.into_iter().map(Option::unwrap_or_default).collect();
        let given = builder.steps.iter().filter_map(|step| match *step {
            MatchStep::Constant(register, _) => Some(register),
            _ => None,
        });
        let guarded = guards.iter().filter_map(|guard| match *guard {
            Guard::Is {
                kind: VariableKind::Constant | VariableKind::Literal,
                variable,
                negated: false,
            } => Some(variables[variable]),
            _ => None,
        });
        let constants = given.chain(guarded).filter(|&register| register < first_registers);
        let constants = constants.fold(0, |all, register| all | 1 << register);
        let is_about_floats =
            |guard: &Guard| matches!(*guard, Guard::Holds(term) if tests_float(terms, term));
        let float_guards =
            guards.iter().rfold(0, |all, it| all << 1 | u64::from(is_about_floats(it)));
        Self {
            steps: builder.steps,
            variables,
            registers: builder.registers,
            constants,
            float_guards,
        }
    }
}

/// Whether the term compares floats, or has the bits of an infinity, as each test of a class does.
fn tests_float(terms: &Terms, id: TermId) -> bool {
    terms.below(id).into_iter().any(|id| match terms[id].prim {
        Prim::Const(value) => {
            float::WIDTHS.contains(&terms[id].bits) && value == float::infinity(terms[id].bits)
        }
        prim => matches!(prim, Prim::Flt | Prim::Feq),
    })
}

impl<'a> ProgramCompiler<'a> {
    fn open(&mut self, register: usize, node: &'a TreeNode) {
        // An instruction's operands have known widths, and the other heads' children do not.
        let is_structural = !matches!(node.head, Head::Instr { .. });
        if is_structural && node.bits != 0 {
            self.steps.push(MatchStep::Width(register, node.bits));
        }
        if let Some(variable) = node.bound {
            self.test(register, &Tree::Variable(variable), false);
        }
        let first = self.registers;
        self.registers += node.children.len();
        for (register, child) in (first..).zip(&node.children) {
            self.test(register, child, is_structural);
            if let Tree::Node(node) = child {
                let spellings = match node.head {
                    Head::Instr { opcode, .. } => self.book.symmetries(opcode).to_vec(),
                    _ => Vec::new(),
                };
                self.steps.push(MatchStep::MayHold(register, head_bit(node.head)));
                self.pending.push_back((register, node, spellings));
            }
        }
    }

    fn test(&mut self, register: usize, tree: &Tree, checks_width: bool) {
        let bits = match *tree {
            Tree::Variable(slot) => {
                let earlier = *self.variables[slot].get_or_insert(register);
                if earlier != register {
                    self.steps.push(MatchStep::Same(earlier, register));
                }
                self.declared[slot].bits
            }
            Tree::Value(term) => {
                let value = self.terms.value_of(term).unwrap_or_default();
                self.steps.push(MatchStep::Constant(register, value));
                self.terms[term].bits
            }
            Tree::Lanes => return self.steps.push(MatchStep::Lanes(register)),
            Tree::Node(_) => return,
        };
        if checks_width && bits != 0 {
            self.steps.push(MatchStep::Width(register, bits));
        }
    }
}
