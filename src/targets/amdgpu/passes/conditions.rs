//! Lets a uniform branch use the SCC that arithmetic sets anyway, in place of a comparison with zero.
//!
//! A branch on `x == 0` becomes one on `x != 0`, for which a rule takes the flag from the instruction
//! that made `x`. A counter that only ends its loop runs one lower, so that its step has a carry on
//! every trip but the last. Both turn a branch round, and one also moves a PHI's start, which no rule can.
//!
//! Adding 0xffffffff to `n - 1` carries unless `n - 1` is 0, which is just when the old loop ended.
//! Nothing else may read the counter, and no later block the SCC, so no other value changes.

use crate::analysis::{Addresses, Induction};
use crate::machine::{Role, Traits, View};
use crate::mir::{
    BlockId, Instr, MachineFunction, Operand, Place, Reg, RegFlags, RegOperand, VReg, name,
};
use crate::passes::{Failure, Pass, Run, require};
use crate::targets::amdgpu::scalar::ScalarUnit;

/// The opcodes that set SCC if their result is not zero.
const NONZERO_TESTS: [&str; 6] =
    ["S_AND_B32", "S_OR_B32", "S_XOR_B32", "S_LSHR_B32", "S_LSHL_B32", "S_BFE_U32"];

pub(super) struct Conditions;

/// A comparison whose only reader is a branch.
#[derive(Clone, Copy)]
struct Test {
    comparison: Place,
    branch: Place,
}

/// A PHI that only counts down by one.
struct Counter {
    /// Its value before the step.
    old: VReg,
    induction: Induction,
    phi: Place,
    step: Place,
}

impl Pass for Conditions {
    fn name(&self) -> &'static str {
        "branch-conditions"
    }

    fn run(&self, view: &View, run: &mut Run) -> Result<Option<MachineFunction>, Failure> {
        let input = view.function;
        let tests: Vec<Test> = input.blocks().filter_map(|block| test_of(view, block)).collect();
        if tests.is_empty() {
            return Ok(None);
        }
        let addresses = Addresses::new(view, &ScalarUnit);
        let mut result = None;
        let mut starts = Vec::new();
        for test in tests {
            match plan(view, &addresses, test, run.book.library.weights.long_block as usize) {
                Ok(counter) => {
                    let function = result.get_or_insert_with(|| input.clone());
                    turn_round(function, test);
                    starts.extend(
                        counter.map(|counter| count_by_carry(view, function, test, &counter)),
                    );
                    run.count(1);
                }
                Err(reason) => run.refuse_at(input, test.comparison, reason),
            }
        }
        if let Some(function) = &mut result {
            function.insert_all(starts);
        }
        Ok(result)
    }
}

fn names_flag(instr: &Instr) -> bool {
    !instr.is_debug() && instr.physical_regs().any(|(register, _)| register == name!("scc"))
}

fn test_of(view: &View, block: BlockId) -> Option<Test> {
    let instrs = view.function.instrs(block);
    let branch = instrs.iter().rposition(names_flag)?;
    let comparison = instrs[..branch].iter().rposition(names_flag)?;
    let is_test = [name!("S_CBRANCH_SCC0"), name!("S_CBRANCH_SCC1")]
        .contains(&instrs[branch].opcode)
        && [name!("S_CMP_EQ_U32"), name!("S_CMP_LG_U32")].contains(&instrs[comparison].opcode)
        && !instrs[branch].fixed
        && !instrs[comparison].fixed
        && !view.cfg.successors[block].iter().any(|&(next, _)| may_read_flag(view, next));
    is_test.then_some(Test {
        comparison: Place { block, index: comparison },
        branch: Place { block, index: branch },
    })
}

/// Whether the block may need the SCC that it starts with.
fn may_read_flag(view: &View, block: BlockId) -> bool {
    let block = &view.function.blocks[block];
    let first = block.instrs.iter().find(|instr| names_flag(instr));
    let mut operands = first.into_iter().flat_map(Instr::physical_regs);
    block.live_ins.iter().any(|(register, _)| view.subtarget.role(*register) == Some(Role::Flag))
        || operands.any(|(register, operand)| register == name!("scc") && operand.is_read())
}

/// Whether the test is worth changing, and its counter if it has one.
fn plan(
    view: &View,
    addresses: &Addresses,
    test: Test,
    long_block: usize,
) -> Result<Option<Counter>, &'static str> {
    let def_use = &addresses.def_use;
    let comparison = view.function.instr(test.comparison);
    let tested = match &comparison.operands[..] {
        [tested, zero, _] if addresses.constant(zero) == Some(0) => tested.whole_read(),
        _ => None,
    };
    let tested = tested.ok_or("it does not compare a whole register with zero")?;
    require(
        !view.is_longer(test.comparison.block, long_block),
        "the block is long, and another schedule of it may cost more than one slot",
    )?;
    if let Some(counter) = counter(view, addresses, tested, test.comparison.block) {
        return Ok(Some(counter));
    }
    require(
        comparison.opcode == name!("S_CMP_EQ_U32"),
        "it has the form that the rules need already",
    )?;
    let sets_flag = def_use
        .definition(tested)
        .is_some_and(|each| NONZERO_TESTS.contains(&each.opcode.as_str()));
    require(
        sets_flag,
        "its value is no counter, nor made by an instruction that tests it for zero",
    )?;
    require(def_use.reads(tested) == 1, "its value has other readers")?;
    Ok(None)
}

fn counter(view: &View, addresses: &Addresses, tested: VReg, latch: BlockId) -> Option<Counter> {
    let def_use = &addresses.def_use;
    let step = def_use.definition(tested)?;
    let old = addresses.increment(step)?.source;
    let induction = addresses.induction(old)?;
    let counter =
        Counter { old, induction, phi: def_use.place(old)?, step: def_use.place(tested)? };
    let counts_down = (induction.next, induction.latch, induction.step) == (tested, latch, -1);
    let is_flag_dead = step.physical_regs().all(|(_, flag)| flag.flags.contains(RegFlags::DEAD));
    let has_room = view.function.instrs(induction.preheader).iter().all(|instr| {
        !view.has_trait(instr, Traits::TERMINATOR) || instr.opcode == name!("S_BRANCH")
    }) && !may_read_flag(view, counter.phi.block);
    let phi = view.function.instr(counter.phi);
    let is_private =
        def_use.reads(old) == 1 && def_use.reads(tested) == 2 && !step.fixed && !phi.fixed;
    let is_uniform = phi.uses().all(|vreg| view.is_uniform(vreg));
    (counts_down && is_flag_dead && has_room && is_private && is_uniform).then_some(counter)
}

/// Makes the test one for a value that is not zero.
fn turn_round(function: &mut MachineFunction, test: Test) {
    let comparison = function.instr_mut(test.comparison);
    if std::mem::replace(&mut comparison.opcode, name!("S_CMP_LG_U32")) == name!("S_CMP_EQ_U32") {
        let branch = function.instr_mut(test.branch);
        let was_on_set = branch.opcode == name!("S_CBRANCH_SCC1");
        branch.opcode = if was_on_set { name!("S_CBRANCH_SCC0") } else { name!("S_CBRANCH_SCC1") };
    }
}

/// `result = source - 1`, which sets SCC.
fn decrement(opcode: &str, result: VReg, source: VReg, flag: RegFlags) -> Instr {
    let flag =
        RegOperand::new(Reg::Physical(name!("scc")), flag | RegFlags::DEF | RegFlags::IMPLICIT);
    Instr::new(opcode, [Operand::def(result), Operand::read(source), Operand::Imm(-1), flag.into()])
}

/// Makes the counter run one lower, with its step in the comparison's place. Returns the
/// instruction that lowers its start, and where that goes.
fn count_by_carry(
    view: &View,
    function: &mut MachineFunction,
    test: Test,
    counter: &Counter,
) -> (Place, Instr) {
    let old_step = view.function.instr(counter.step);
    let Induction { first, preheader, next, .. } = counter.induction;
    let lowered = function.add_register("sreg_32");
    for input in function.instr_mut(counter.phi).operands.iter_mut() {
        if input.whole_read() == Some(first) {
            *input = Operand::read(lowered);
        }
    }
    *function.instr_mut(test.comparison) =
        decrement("S_ADD_U32", next, counter.old, RegFlags::empty()).beside(old_step);
    // The old step is left without readers, and no place moves.
    let unread = function.add_register("sreg_32");
    *function.instr_mut(counter.step) = Instr::new(name!("IMPLICIT_DEF"), [Operand::def(unread)]);
    function.forget_in_debug(|vreg| vreg == counter.old || vreg == next);
    let code = view.function.instrs(preheader).iter();
    let index = code.take_while(|instr| !view.has_trait(instr, Traits::TERMINATOR)).count();
    let start = decrement("S_ADD_I32", lowered, first, RegFlags::DEAD).beside(old_step);
    (Place { block: preheader, index }, start)
}
