//! Loops that the whole wave leaves at once, by a branch on SCC.
//!
//! Every scalar addition overwrites SCC, so an expander could not step a counter wherever it likes. These loops
//! therefore have no inductions, and their accesses keep the addresses that they came with.

use crate::machine::addressing::{Addressing, Increment, MemoryAccess, Summand};
use crate::machine::loops::{Condition, LoopBranch, LoopControl};
use crate::mir::{BlockId, Instr, Name, Operand, name};

pub(super) struct UniformLoops;

impl Addressing for UniformLoops {
    fn read_constant(&self, _: &Instr) -> Option<i64> {
        None
    }

    fn read_increment(&self, _: &Instr) -> Option<Increment<Summand>> {
        None
    }

    fn read_access(&self, _: &Instr) -> Option<MemoryAccess> {
        None
    }
}

/// A condition here compares SCC with 0.
impl LoopControl for UniformLoops {
    fn read_branch(&self, terminators: &[Instr]) -> Option<LoopBranch> {
        let (branch, rest) = terminators.split_first()?;
        let condition = match branch.opcode.as_str() {
            "S_CBRANCH_SCC0" => Condition::Equal,
            "S_CBRANCH_SCC1" => Condition::NotEqual,
            _ => return None,
        };
        let &Operand::Block(taken) = branch.operands.first()? else { return None };
        rest.iter()
            .all(|jump| jump.opcode == name!("S_BRANCH"))
            .then_some(LoopBranch { condition, taken })
    }

    fn is_flag(&self, register: Name) -> bool {
        ["scc", "vcc", "vcc_lo"].contains(&register.as_str())
    }

    fn jump(&self, to: BlockId) -> Instr {
        Instr::new(name!("S_BRANCH"), [Operand::Block(to)])
    }

    fn branch(&self, condition: Condition, to: BlockId) -> Instr {
        let opcode =
            if condition == Condition::Equal { "S_CBRANCH_SCC0" } else { "S_CBRANCH_SCC1" };
        Instr::new(opcode, [Operand::Block(to), Operand::implicit("scc")])
    }
}
