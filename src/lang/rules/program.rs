//! A pattern as a list of steps over numbered registers, for the matcher to run.

use std::collections::VecDeque;

use super::{Guard, Head, Kind, Rulebook, Symmetry, Tree, TreeNode};
use crate::index::Idx;
use crate::lang::semantics::Terms;
use crate::mir::InstrFlags;

#[derive(Debug)]
pub(crate) enum Step {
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
        first: usize,
        count: usize,
    },
}

/// Register 0 holds the root's class, and the next ones its children.
#[derive(Debug, Default)]
pub(crate) struct Program {
    pub steps: Vec<Step>,
    /// The register of each variable.
    pub variables: Vec<usize>,
    pub registers: usize,
    /// A bit for each of the first registers that must be a constant. This only spares work.
    pub constants: u64,
}

/// One bit that stands for the head, so that a class can list its heads in a word.
pub(crate) fn head_bit(head: Head) -> u64 {
    1 << match head {
        Head::Instr { opcode, .. } => 4 + (opcode.get() as u32).wrapping_mul(0x9e37_79b9) % 60,
        Head::Copy => 0,
        Head::Sequence => 1,
        Head::Part(_) => 2,
        Head::Insert(_) => 3,
    }
}

struct Builder<'a> {
    book: &'a Rulebook,
    terms: &'a Terms,
    widths: &'a [u16],
    steps: Vec<Step>,
    variables: Vec<Option<usize>>,
    registers: usize,
    pending: VecDeque<(usize, &'a TreeNode, Vec<Symmetry>)>,
}

impl Program {
    /// `widths` are those of the variables.
    pub fn new(
        book: &Rulebook,
        (pattern, guards): (&Tree, &[Guard]),
        terms: &Terms,
        widths: &[u16],
    ) -> Self {
        let variables = vec![None; widths.len()];
        let mut builder = Builder {
            book,
            terms,
            widths,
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
            let (first, count) = (builder.registers, node.children.len());
            builder.steps.push(Step::Node {
                register,
                head: node.head,
                spellings,
                flags: node.flags,
                first,
                count,
            });
            builder.open(register, node);
        }
        let variables: Vec<usize> =
            builder.variables.into_iter().map(Option::unwrap_or_default).collect();
        let given = builder.steps.iter().filter_map(|step| match *step {
            Step::Constant(register, _) => Some(register),
            _ => None,
        });
        let guarded = guards.iter().filter_map(|guard| match *guard {
            Guard::Is { kind: Kind::Constant | Kind::Literal, variable, negated: false } => {
                Some(variables[variable])
            }
            _ => None,
        });
        let constants = given.chain(guarded).filter(|&register| register < first_registers);
        let constants = constants.fold(0, |all, register| all | 1 << register);
        Self { steps: builder.steps, variables, registers: builder.registers, constants }
    }
}

impl<'a> Builder<'a> {
    fn open(&mut self, register: usize, node: &'a TreeNode) {
        // An instruction's operands have known widths, and the other heads' children do not.
        let is_structural = !matches!(node.head, Head::Instr { .. });
        if is_structural && node.bits != 0 {
            self.steps.push(Step::Width(register, node.bits));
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
                self.steps.push(Step::MayHold(register, head_bit(node.head)));
                self.pending.push_back((register, node, spellings));
            }
        }
    }

    fn test(&mut self, register: usize, tree: &Tree, checks_width: bool) {
        let bits = match *tree {
            Tree::Variable(slot) => {
                let earlier = *self.variables[slot].get_or_insert(register);
                self.steps.extend((earlier != register).then_some(Step::Same(earlier, register)));
                self.widths[slot]
            }
            Tree::Value(term) => {
                self.steps
                    .push(Step::Constant(register, self.terms.value_of(term).unwrap_or_default()));
                self.terms[term].bits
            }
            Tree::Lanes => return self.steps.push(Step::Lanes(register)),
            Tree::Node(_) => return,
        };
        self.steps.extend((checks_width && bits != 0).then_some(Step::Width(register, bits)));
    }
}
