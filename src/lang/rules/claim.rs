//! What one instance of a rule or of a symmetry asserts, for a trial or a proof.

use itertools::Itertools;

use super::{Guard, Head, Rule, Rulebook, Symmetry, Tree, TreeNode, VariableKind};
use crate::lang::semantics::Terms;
use crate::machine::{Opcode, Subtarget};

/// The width at which a variable of any width is checked. No expression can read such a variable,
/// so its width makes no difference.
const ANY_WIDTH: u16 = 32;

/// That `result` may stand for `pattern` wherever the guards pass.
pub(crate) struct Claim {
    pub pattern: Tree,
    pub result: Tree,
    pub guards: Vec<Guard>,
    /// Each with its width.
    pub variables: Vec<(String, u16)>,
    pub terms: Terms,
    /// See [`Rule::changes_accesses`].
    pub changes_accesses: bool,
}

impl Claim {
    pub fn rule(rule: &Rule) -> Self {
        let mut variables = Vec::new();
        for each in &rule.variables {
            variables.push((each.name.clone(), if each.bits == 0 { ANY_WIDTH } else { each.bits }));
        }
        Self {
            pattern: rule.pattern.clone(),
            result: rule.result.clone(),
            guards: rule.guards.clone(),
            variables,
            terms: rule.terms.clone(),
            changes_accesses: rule.changes_accesses,
        }
    }

    /// That one result of an instruction, on any operands, is that of its `other` spelling.
    pub fn symmetry(subtarget: &Subtarget, opcode: Opcode, other: &Symmetry, result: u8) -> Self {
        let info = subtarget.info(opcode);
        let mut variables: Vec<_> =
            info.sources().iter().map(|each| (format!("?{}", each.name), each.bits)).collect();
        variables.resize(other.order.len(), ("?flag".into(), subtarget.flag_shape().bits));
        let node = |opcode, order: &[usize]| {
            let bits = subtarget.result_shape(info, result.into()).bits;
            let children = order.iter().copied().map(Tree::Variable).collect();
            Tree::Node(TreeNode::new(Head::Instr { opcode, result }, bits, children))
        };
        Self {
            pattern: node(opcode, &(0..variables.len()).collect_vec()),
            result: node(other.opcode, &other.order),
            guards: Vec::new(),
            variables,
            terms: Terms::default(),
            changes_accesses: false,
        }
    }

    /// The first opcode on either side that has neither semantics nor a named operation.
    pub fn undefined_opcode(&self, book: &Rulebook) -> Option<&'static str> {
        let trees = self.pattern.walk().into_iter().chain(self.result.walk());
        trees.filter_map(Tree::as_node).find_map(|node| match node.head {
            Head::Instr { opcode, .. } if book.definition(opcode).is_none() => {
                let info = book.subtarget.info(opcode);
                book.operation(info).is_none().then_some(info.text)
            }
            _ => None,
        })
    }

    /// The names of the guards in Rust whose promises it rests on.
    pub fn trusted_guards(&self) -> impl Iterator<Item = &str> {
        self.guards.iter().filter_map(|guard| match guard {
            Guard::Own { name, promise: Some(_), .. } => Some(&**name),
            _ => None,
        })
    }

    /// Whether a guard says that the variable is of one of these kinds.
    pub fn requires(&self, slot: usize, kinds: &[VariableKind], negated: bool) -> bool {
        self.guards.iter().any(|guard| {
            matches!(*guard, Guard::Is { kind, variable, negated: found }
                if variable == slot && found == negated && kinds.contains(&kind))
        })
    }

    /// Which variables are the same in all lanes: by a guard, or because they stand where the
    /// engine allows nothing else. A symmetry's result is never built, so `pattern_only` skips it.
    pub fn uniform_variables(&self, subtarget: &Subtarget, pattern_only: bool) -> Vec<bool> {
        let sides = &[&self.pattern, &self.result][..2 - usize::from(pattern_only)];
        let kinds = [
            VariableKind::Uniform,
            VariableKind::WaveUniform,
            VariableKind::Constant,
            VariableKind::Literal,
            VariableKind::Symbol,
            VariableKind::FrameIndex,
        ];
        let mut uniform: Vec<bool> = (0..self.variables.len())
            .map(|slot| subtarget.lanes == 1 || self.requires(slot, &kinds, false))
            .collect();
        let mut pending: Vec<(&Tree, bool)> = sides.iter().map(|&side| (side, false)).collect();
        while let Some((tree, is_scalar)) = pending.pop() {
            match tree {
                Tree::Variable(slot) => uniform[*slot] |= is_scalar,
                Tree::Node(node) => {
                    let is_scalar = |index: usize| match node.head {
                        Head::Instr { opcode, .. } => (subtarget.info(opcode).sources().get(index))
                            .is_none_or(|operand| subtarget.target.is_uniform(operand.bank)),
                        Head::Copy | Head::Part(_) => false,
                        Head::Table => true,
                        _ => is_scalar,
                    };
                    let children = node.children.iter().enumerate();
                    pending.extend(children.map(|(index, child)| (child, is_scalar(index))));
                }
                _ => {}
            }
        }
        uniform
    }
}
