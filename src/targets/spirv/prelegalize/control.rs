//! Switches, and the other control flow that SPIR-V spells differently from LLVM.

use rustc_hash::{FxHashMap, FxHashSet};

use super::generic::{self, arguments, malformed, operation, result};
use super::repair::ir_block_name;
use crate::mir::ir::split_name;
use crate::mir::{BlockId, Instr, MachineFunction, Operand, VReg, name};
use crate::support::error::Error;

const ADDRESS_TAKEN: &str = "ir-block-address-taken ";

/// Whether control never falls out of the instruction.
pub(super) fn ends_block(instr: &Instr) -> bool {
    matches!(
        operation(instr),
        "G_BR"
            | "G_BRINDIRECT"
            | "switch"
            | "unreachable"
            | "OpReturn"
            | "OpReturnValue"
            | "OpUnreachable"
            | "OpKill"
            | "OpBranch"
            | "OpBranchConditional"
            | "OpSwitch"
    )
}

/// Whether the instruction belongs to the run that closes a block.
pub(super) fn is_closing(instr: &Instr) -> bool {
    ends_block(instr) || matches!(operation(instr), "G_BRCOND" | "loop.merge" | "selection.merge")
}

/// Gives switches immediates and blocks for operands, and removes what stood in for those.
pub(super) fn lower_switches(function: &mut MachineFunction) -> Result<(), Error> {
    let targets = block_addresses(function)?;
    let literals: FxHashMap<VReg, Operand> = function
        .all_instrs()
        .filter(|instr| instr.opcode == name!("G_CONSTANT"))
        .filter_map(|instr| Some((result(instr)?, arguments(instr).first()?.clone())))
        .collect();
    let mut is_after_switch = false;
    generic::rewrite(function, |function, mut instr, out| {
        is_after_switch &= !out.is_empty();
        match operation(&instr) {
            "G_BLOCK_ADDR" => return Ok(()),
            "G_BRINDIRECT" if is_after_switch => return Ok(()),
            "G_BRINDIRECT" => {
                return Err(function.error_at(&instr, "SPIR-V has no indirect branch"));
            }
            "switch" => {
                is_after_switch = true;
                instr = lower_switch(function, &instr, &literals, &targets)?;
            }
            "loop.merge" | "selection.merge" => {
                for operand in &mut instr.operands {
                    if let Some(&block) = generic::register(operand).and_then(|v| targets.get(&v)) {
                        *operand = Operand::Block(block);
                    }
                }
            }
            _ => {}
        }
        if !instr.is_debug() && instr.uses().any(|vreg| targets.contains_key(&vreg)) {
            return Err(function.error_at(&instr, "in SPIR-V a block's address is not a value"));
        }
        out.push(instr);
        Ok(())
    })?;
    for block in targets.into_values().collect::<FxHashSet<_>>() {
        let title = &mut function.blocks[block].title;
        *title = without_address(title).into();
    }
    Ok(())
}

fn lower_switch(
    function: &MachineFunction,
    switch: &Instr,
    literals: &FxHashMap<VReg, Operand>,
    targets: &FxHashMap<VReg, BlockId>,
) -> Result<Instr, Error> {
    if arguments(switch).is_empty() || arguments(switch).len() % 2 == 1 {
        return Err(malformed(function, switch));
    }
    let mut lowered = switch.clone();
    for (index, operand) in generic::arguments_mut(&mut lowered).iter_mut().enumerate().skip(1) {
        let Some(vreg) = generic::register(operand) else { continue };
        let (found, wanted) = match index % 2 {
            0 => (literals.get(&vreg).cloned(), "a constant"),
            _ => (targets.get(&vreg).map(|&block| Operand::Block(block)), "a block's address"),
        };
        let label = &function.registers[vreg].label;
        *operand = found
            .ok_or_else(|| function.error_at(switch, format_args!("{label} is not {wanted}")))?;
    }
    Ok(lowered)
}

/// The block that each `G_BLOCK_ADDR` names.
fn block_addresses(function: &MachineFunction) -> Result<FxHashMap<VReg, BlockId>, Error> {
    let named = |block: BlockId| Some((ir_block_name(&function.blocks[block].title)?, block));
    let blocks: FxHashMap<&str, BlockId> =
        function.layout.iter().rev().copied().filter_map(named).collect();
    let target = |instr: &Instr| {
        let (_, name) = generic::text(arguments(instr).first()?)?.rsplit_once("%ir-block.")?;
        Some((result(instr)?, *blocks.get(split_name(name)?.0)?))
    };
    let addresses = function.all_instrs().filter(|instr| instr.opcode == name!("G_BLOCK_ADDR"));
    addresses
        .map(|instr| {
            target(instr).ok_or_else(|| function.error_at(instr, "there is no such block"))
        })
        .collect()
}

/// The rest of a block's label, without the note that its address is taken.
fn without_address(title: &str) -> String {
    let rest = |after| Some(split_name(str::strip_prefix(after, "%ir-block.")?)?.1);
    match title.split_once(ADDRESS_TAKEN).and_then(|(before, after)| Some((before, rest(after)?))) {
        Some((before, ")")) if before.ends_with('(') => before.trim_end_matches(['(', ' ']).into(),
        Some((before, after)) if before.ends_with('(') => {
            format!("{before}{}", after.trim_start_matches([',', ' ']))
        }
        Some((before, after)) => format!("{}{after}", before.trim_end_matches([',', ' '])),
        None => title.into(),
    }
}

/// SPIR-V blocks never fall through.
pub(super) fn add_branches(function: &mut MachineFunction) {
    for pair in function.layout.windows(2) {
        let block = &mut function.blocks[pair[0]];
        let may_go_on =
            block.successors.as_ref().is_none_or(|all| all.iter().any(|&(to, _)| to == pair[1]));
        let last = block.instrs.iter().rfind(|instr| !instr.is_debug());
        if may_go_on && !last.is_some_and(ends_block) {
            block.instrs.push(Instr::new(name!("G_BR"), [Operand::Block(pair[1])]));
        }
    }
}
