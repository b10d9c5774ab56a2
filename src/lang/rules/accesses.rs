//! What a rule may do with loads, stores and other effects.

use super::{Head, Rulebook, Tree, TreeNode};
use crate::lang::semantics::Access;
use crate::machine::{Role, Traits};

/// An instruction's effects: its traits, whether it writes the mode, and its number of results.
type Effect = (Traits, bool, usize);

const LOAD: Effect = (Traits::LOAD, false, 1);
const STORE: Effect = (Traits::STORE, false, 0);
/// An access may reach into all of an aligned word of which the pattern touches a byte.
pub(crate) const WORD_BYTES: u16 = 4;

impl Rulebook {
    fn effect(&self, tree: &Tree) -> Option<Effect> {
        let info = self.subtarget.info(tree.opcode()?);
        let traits = info.traits & Traits::EFFECTS;
        let writes_mode = self.subtarget.has_role(&info.implicit_defs, Role::Mode);
        (!traits.is_empty() || writes_mode).then_some((traits, writes_mode, info.defs))
    }

    /// Each access that the tree makes, in order, with the instruction that makes it.
    pub fn accesses<'t>(&'t self, tree: &'t Tree) -> Vec<(&'t Tree, &'t Access)> {
        let children = tree.as_node().into_iter().flat_map(|node| &node.children);
        let mut all: Vec<_> = children.flat_map(|child| self.accesses(child)).collect();
        let definition = tree.opcode().and_then(|opcode| self.definition(opcode));
        all.extend(definition.iter().flat_map(|it| &it.accesses).map(|access| (tree, access)));
        all
    }

    /// Whether a rule with these sides [changes accesses](super::Rule::changes_accesses), or why there can be no such rule.
    pub(super) fn changes_accesses(
        &self,
        pattern: &Tree,
        result: &Tree,
    ) -> Result<bool, &'static str> {
        let effects =
            |side: &Tree| side.walk().into_iter().filter_map(|it| self.effect(it)).collect();
        let [before, after]: [Vec<Effect>; 2] = [pattern, result].map(effects);
        if let Some(TreeNode { head: Head::After, children, .. }) = pattern.as_node() {
            let are_stores =
                children.iter().chain([result]).all(|it| self.effect(it) == Some(STORE));
            let is_plain = are_stores && before.len() + after.len() == 3;
            return if is_plain {
                Ok(true)
            } else {
                Err("`after` takes two stores, and gives one")
            };
        }
        let at_roots = [pattern, result].map(|side| self.effect(side));
        let has_others = before.len() + after.len() > at_roots.iter().flatten().count();
        let is_respelling = at_roots[0] == at_roots[1] && !has_others;
        let are_loads = !before.is_empty() && before.iter().chain(&after).all(|&each| each == LOAD);
        if !are_loads {
            let limit = "an instruction with an effect, other than a load, can only be the root of both sides, with the same effect";
            return if is_respelling { Ok(false) } else { Err(limit) };
        }
        let widths = |side| self.accesses(side).into_iter().map(|it| it.1.bits);
        Ok(!is_respelling || widths(pattern).ne(widths(result)))
    }
}
