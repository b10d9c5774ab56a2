//! Lets a uniform branch use the SCC that arithmetic sets anyway, in place of a comparison with zero.
//!
//! Both changes turn a branch round, and one also moves a PHI's start, which no rule can.

use crate::machine::{Role, Traits, View};
use crate::mir::{BlockId, Instr, MachineFunction, Operand, Reg, RegFlags, RegOperand, VReg, name};
use crate::support::index::IndexVec;

/// The opcodes that set SCC if their result is not zero.
const NONZERO_TESTS: [&str; 6] =
    ["S_AND_B32", "S_OR_B32", "S_XOR_B32", "S_LSHR_B32", "S_LSHL_B32", "S_BFE_U32"];

/// An instruction's block and position.
type Place = (BlockId, usize);

/// In a longer block one slot is too little to risk another schedule for, which may take many more registers.
const LONG_BLOCK: usize = 128;

/// A comparison with zero whose only reader is a branch.
struct Test {
    comparison: Place,
    branch: usize,
    is_equality: bool,
    tested: VReg,
}

struct Uses<'a> {
    view: &'a View<'a>,
    definitions: IndexVec<VReg, Option<Place>>,
    readers: IndexVec<VReg, u32>,
}

/// The function with its conditions rewritten, and how many those are.
pub(super) fn rewrite_conditions(view: &View) -> Option<(MachineFunction, usize)> {
    let input = view.function;
    let blocks = input.blocks().filter(|&block| {
        input.instrs(block).iter().filter(|instr| !instr.is_debug()).nth(LONG_BLOCK).is_none()
    });
    let compared: Vec<_> = blocks.filter_map(|block| comparison_for_branch(view, block)).collect();
    let uses = (!compared.is_empty()).then(|| Uses::new(view))?;
    let (mut result, mut count, mut starts) = (None::<MachineFunction>, 0, Vec::new());
    for test in
        compared.into_iter().filter_map(|(comparison, branch)| uses.test(comparison, branch))
    {
        let counter = uses.counter(&test);
        let sets_flag = |place| NONZERO_TESTS.contains(&uses.instr(place).opcode.as_str());
        let is_reusable =
            uses.readers[test.tested] == 1 && uses.definitions[test.tested].is_some_and(sets_flag);
        if counter.is_none() && !(test.is_equality && is_reusable) {
            continue;
        }
        let (function, (block, index)) =
            (result.get_or_insert_with(|| input.clone()), test.comparison);
        count += 1;
        let instrs = &mut function.blocks[block].instrs;
        // A rule then takes the flag from the instruction that is tested.
        instrs[index].opcode = name!("S_CMP_LG_U32");
        if test.is_equality {
            let (on_set, on_clear) = (name!("S_CBRANCH_SCC1"), name!("S_CBRANCH_SCC0"));
            instrs[test.branch].opcode =
                if instrs[test.branch].opcode == on_set { on_clear } else { on_set };
        }
        starts.extend(counter.and_then(|counter| count_by_carry(function, &test, counter)));
    }
    let mut function = result?;
    for (block, start) in starts {
        let is_before_end = |instr: &&Instr| !view.has_trait(instr, Traits::TERMINATOR);
        function.insert(
            block,
            function.instrs(block).iter().take_while(is_before_end).count(),
            start,
        );
    }
    Some((function, count))
}

/// The comparison that a block's branch reads, if nothing else does, and that branch.
fn comparison_for_branch(view: &View, block: BlockId) -> Option<(Place, usize)> {
    let instrs = view.function.instrs(block).iter().enumerate().rev();
    let mut users = instrs.filter(|(_, instr)| {
        !instr.is_debug() && instr.physical_regs().any(|(each, _)| each == name!("scc"))
    });
    let (branch, jump) = users.next().filter(|(_, each)| {
        [name!("S_CBRANCH_SCC0"), name!("S_CBRANCH_SCC1")].contains(&each.opcode)
    })?;
    let (index, comparison) = users.next().filter(|(_, each)| {
        [name!("S_CMP_EQ_U32"), name!("S_CMP_LG_U32")].contains(&each.opcode)
    })?;
    let is_read_later =
        view.cfg.successors[block].iter().any(|&(next, _)| may_read_flag(view, next));
    (!is_read_later && !jump.fixed && !comparison.fixed).then_some(((block, index), branch))
}

/// Whether the block may need the SCC that it starts with.
fn may_read_flag(view: &View, block: BlockId) -> bool {
    let first = view
        .function
        .instrs(block)
        .iter()
        .find(|instr| instr.physical_regs().any(|(each, _)| each == name!("scc")));
    view.function.blocks[block]
        .live_ins
        .iter()
        .any(|(register, _)| view.subtarget.role(*register) == Some(Role::Flag))
        || first.is_some_and(|instr| {
            instr.physical_regs().any(|(each, operand)| each == name!("scc") && operand.is_read())
        })
}

/// A PHI that only counts down by one.
struct Counter {
    phi: Place,
    /// The position among its operands of the value that it starts from, and the block that gives it.
    start: (usize, BlockId),
    step: Place,
}

impl<'a> Uses<'a> {
    fn new(view: &'a View<'a>) -> Self {
        let (function, count) = (view.function, view.function.registers.len());
        let mut this = Self {
            view,
            definitions: IndexVec::filled(None, count),
            readers: IndexVec::filled(0, count),
        };
        for block in function.blocks() {
            for (index, instr) in
                function.instrs(block).iter().enumerate().filter(|each| !each.1.is_debug())
            {
                instr.defs().for_each(|vreg| this.definitions[vreg] = Some((block, index)));
                instr.uses().for_each(|vreg| this.readers[vreg] += 1);
            }
        }
        this
    }

    fn instr(&self, (block, index): Place) -> &'a Instr {
        &self.view.function.instrs(block)[index]
    }

    fn is_constant(&self, operand: &Operand, wanted: i32) -> bool {
        let mover =
            whole(operand).and_then(|vreg| self.definitions[vreg]).map(|place| self.instr(place));
        let source = mover
            .filter(|instr| instr.opcode == name!("S_MOV_B32"))
            .and_then(|instr| instr.operands.get(1));
        matches!(source.unwrap_or(operand), Operand::Imm(value) if *value as i32 == wanted)
    }

    fn test(&self, comparison: Place, branch: usize) -> Option<Test> {
        let instr = self.instr(comparison);
        let [tested, zero, _] = &instr.operands[..] else { return None };
        let (is_equality, tested) = (instr.opcode == name!("S_CMP_EQ_U32"), whole(tested)?);
        self.is_constant(zero, 0).then_some(Test { comparison, branch, is_equality, tested })
    }

    fn counter(&self, test: &Test) -> Option<Counter> {
        let (latch, step) = (test.comparison.0, self.definitions[test.tested]?);
        let [_, old, by, Operand::Reg(flag)] = &self.instr(step).operands[..] else { return None };
        let old = whole(old)?;
        let phi = self.definitions[old]?;
        let start = match &self.instr(phi).operands[..] {
            [_, _, Operand::Block(from), next, Operand::Block(back)]
                if (whole(next), *back) == (Some(test.tested), latch) =>
            {
                (1, *from)
            }
            [_, next, Operand::Block(back), _, Operand::Block(from)]
                if (whole(next), *back) == (Some(test.tested), latch) =>
            {
                (3, *from)
            }
            _ => return None,
        };
        let is_step = self.instr(step).opcode == name!("S_ADD_I32")
            && self.is_constant(by, -1)
            && flag.flags.contains(RegFlags::DEAD);
        let ends_plainly = |instr: &Instr| {
            !self.view.has_trait(instr, Traits::TERMINATOR) || instr.opcode == name!("S_BRANCH")
        };
        let has_preheader = self.view.function.instrs(start.1).iter().all(ends_plainly)
            && !may_read_flag(self.view, phi.0);
        let is_private = (self.readers[old], self.readers[test.tested]) == (1, 2)
            && !self.instr(step).fixed
            && !self.instr(phi).fixed;
        let is_scalar = self.instr(phi).uses().all(|vreg| self.view.is_uniform(vreg));
        (is_step && has_preheader && is_private && is_scalar && self.instr(phi).is_phi())
            .then_some(Counter { phi, start, step })
    }
}

fn whole(operand: &Operand) -> Option<VReg> {
    operand.as_reg().filter(|each| each.is_read() && each.subreg.is_none())?.vreg()
}

/// Makes the counter run one lower, so that its step has a carry on every trip but the last. Returns the
/// instruction that lowers its start, and the block at whose end that goes.
fn count_by_carry(
    function: &mut MachineFunction,
    test: &Test,
    Counter { phi, start, step }: Counter,
) -> Option<(BlockId, Instr)> {
    let old_step = function.instrs(step.0)[step.1].clone();
    let (old, lowered) = (old_step.uses().next()?, function.add_register("sreg_32"));
    let decrement = |opcode, result: VReg, source: Operand, flags: RegFlags| {
        let flag = RegOperand::new(
            Reg::Physical(name!("scc")),
            flags | RegFlags::DEF | RegFlags::IMPLICIT,
        );
        Instr::new(opcode, [Operand::def(result), source, Operand::Imm(-1), flag.into()])
            .beside(&old_step)
    };
    let first = std::mem::replace(
        &mut function.blocks[phi.0].instrs[phi.1].operands[start.0],
        Operand::read(lowered),
    );
    function.blocks[test.comparison.0].instrs[test.comparison.1] =
        decrement(name!("S_ADD_U32"), test.tested, Operand::read(old), RegFlags::empty());
    // The old step is left without readers.
    let unread = function.add_register("sreg_32");
    function.blocks[step.0].instrs[step.1] =
        Instr::new(name!("IMPLICIT_DEF"), [Operand::def(unread)]);
    let debug = function
        .blocks
        .iter_mut()
        .flat_map(|block| &mut block.instrs)
        .filter(|instr| instr.is_debug());
    let stale = debug
        .flat_map(Instr::regs_mut)
        .filter(|each| [Some(old), Some(test.tested)].contains(&each.vreg()));
    stale.for_each(|operand| *operand = RegOperand::new(Reg::None, operand.flags));
    Some((start.1, decrement(name!("S_ADD_I32"), lowered, first, RegFlags::DEAD)))
}
