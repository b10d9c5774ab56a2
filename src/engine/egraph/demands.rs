//! Which bits of its operands a node looks at, by its semantics.

use smallvec::SmallVec;

use super::{Graph, Node};
use crate::lang::rules::Head;
use crate::lang::semantics::{Evaluator, TermId, demanded_bits};
use crate::machine::Traits;
use crate::support::bits::mask;

impl Graph<'_> {
    /// For each child, the bits that the node reads of it, if only those in `demand` are read of the node. `None` demands all that it does.
    pub fn demands(
        &self,
        node: &Node,
        demand: Option<u128>,
        evaluator: &mut Evaluator,
    ) -> Option<SmallVec<[u128; 12]>> {
        let book = self.book;
        let (opcode, result) = match node.head()? {
            Head::Instr { opcode, result } => (opcode, result),
            Head::Part(offset) => {
                let demand = demand.unwrap_or(mask(node.shape.bits));
                return Some([demand.unbounded_shl(offset.into())].into_iter().collect());
            }
            _ => return None,
        };
        let info = book.subtarget.info(opcode);
        let may_ignore = node.tokens.mode == 0 || book.ignores_bits(opcode);
        let definition = book
            .definition(opcode)
            .filter(|_| may_ignore && !info.traits.contains(Traits::CONVERGENT))?;
        let wanted: SmallVec<[(TermId, u128); 4]> = match demand {
            Some(demand) => {
                [(definition.result(&book.subtarget, result.into())?, demand)].into_iter().collect()
            }
            None => {
                definition.roots().map(|term| (term, mask(definition.terms[term].bits))).collect()
            }
        };
        let sources = node.children.iter().take(info.sources().len());
        let constants = sources.map(|&child| self[child].constant());
        let constants: SmallVec<[_; 12]> =
            std::iter::repeat_n(None, info.defs).chain(constants).collect();
        let demands = demanded_bits(&definition.terms, evaluator, &wanted, &constants);
        Some(demands[info.defs..].into())
    }
}
