//! Puts expansions into a function, in the place of their loops.

use rustc_hash::{FxHashMap, FxHashSet};

use super::{Expansion, NewBlock};
use crate::mir::{
    BlockId, Instr, MachineFunction, Name, Operand, Reg, RegFlags, RegOperand, VReg, name,
};
use crate::support::index::Idx;

/// An expansion that no longer borrows the function.
pub(crate) struct Replacement {
    block: BlockId,
    blocks: Vec<NewBlock>,
    classes: Vec<Name>,
}

impl Replacement {
    pub fn new(block: BlockId, expansion: Expansion) -> Self {
        let classes = expansion.registers.added.iter().map(|&(class, _)| class).collect();
        Self { block, blocks: expansion.blocks, classes }
    }
}

pub(crate) fn splice(input: &MachineFunction, replacements: Vec<Replacement>) -> MachineFunction {
    let mut function = input.clone();
    let mut chains: FxHashMap<BlockId, Vec<BlockId>> = FxHashMap::default();
    let mut lost = FxHashSet::default();
    for Replacement { block: home, blocks, classes } in replacements {
        let ids: Vec<BlockId> =
            [home].into_iter().chain(blocks[1..].iter().map(|_| function.add_block())).collect();
        let id = |block: BlockId| {
            block.get().checked_sub(input.blocks.len()).map_or(block, |new| ids[new])
        };
        let mut registers = vec![None; classes.len()];
        lost.extend(input.instrs(home).iter().flat_map(Instr::defs));
        for (&place, mut block) in ids.iter().zip(blocks) {
            for operand in block.all_mut().flat_map(|instr| &mut instr.operands) {
                match operand {
                    Operand::Block(block) => *block = id(*block),
                    Operand::Reg(RegOperand { reg: Reg::Virtual(vreg), flags, .. }) => {
                        if let Some(new) = vreg.get().checked_sub(input.registers.len()) {
                            *vreg = *registers[new]
                                .get_or_insert_with(|| function.add_register(classes[new]));
                        } else if flags.contains(RegFlags::DEF) {
                            lost.remove(vreg);
                        }
                    }
                    _ => {}
                }
            }
            let successors =
                block.successors.iter().map(|&(to, probability)| (id(to), Some(probability)));
            function.blocks[place].successors = Some(successors.collect());
            function.blocks[place].instrs = [block.phis, block.instrs, block.end].concat();
        }
        // Several iterations now run at once, so a variable that the loop changes has no one value.
        let notes = input
            .instrs(home)
            .iter()
            .filter(|instr| instr.is_debug() && instr.opcode != name!("DBG_LABEL"));
        function.blocks[home].instrs.splice(
            0..0,
            notes.cloned().map(|mut note| {
                note.regs_mut().for_each(forget);
                note
            }),
        );
        chains.insert(home, ids);
    }
    function.layout = input
        .blocks()
        .flat_map(|block| chains.get(&block).cloned().unwrap_or(vec![block]))
        .collect();
    for block in input.blocks() {
        for instr in &mut function.blocks[block].instrs {
            mend(instr, &chains, &lost);
        }
    }
    function
}

/// Updates an instruction outside the loops, where it names a block or a register of one.
fn mend(instr: &mut Instr, chains: &FxHashMap<BlockId, Vec<BlockId>>, lost: &FxHashSet<VReg>) {
    if instr.is_debug() {
        instr
            .regs_mut()
            .filter(|each| each.vreg().is_some_and(|vreg| lost.contains(&vreg)))
            .for_each(forget);
    } else if instr.is_phi() {
        for operand in &mut instr.operands {
            if let Operand::Block(from) = operand
                && let Some(&last) = chains.get(from).and_then(|chain| chain.last())
            {
                *from = last;
            }
        }
    }
}

fn forget(operand: &mut RegOperand) {
    *operand = RegOperand::new(Reg::None, operand.flags & RegFlags::DEBUG);
}
