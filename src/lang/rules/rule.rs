//! One instance of a rule, compiled for one subtarget.

use super::RuleId;
use super::program::MatchProgram;
use super::tree::{Guard, Tree, Variable};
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
}
