//! One instance of a rule, compiled for one subtarget.

use std::sync::OnceLock;

use super::RuleId;
use super::program::MatchProgram;
use super::tree::{Guard, Tree, Variable};
use super::trust::Standing;
use crate::lang::semantics::Terms;

pub(crate) struct Rule {
    pub id: RuleId,
    /// Its position in the library's instances.
    pub instance: usize,
    pub pattern: Tree,
    pub guards: Vec<Guard>,
    pub result: Tree,
    pub variables: Vec<Variable>,
    /// Guards and values. `Input::Operand` is a variable's slot.
    pub terms: Terms,
    pub program: MatchProgram,
    /// Whether it makes other loads or stores than it matches, and does not only respell one. It is then
    /// a claim about the bytes of memory, and applies to no volatile or atomic access.
    pub changes_accesses: bool,
    /// Whether it may be applied. For a user's rule that is settled at its first match.
    pub(super) standing: OnceLock<Standing>,
}

impl Rule {
    pub(super) fn says_the_same(&self, other: &Self) -> bool {
        self.pattern == other.pattern
            && self.guards == other.guards
            && self.result == other.result
            && self.variables == other.variables
            && self.terms.all == other.terms.all
    }
}
