//! Makes one block of a loop whose branches have short arms, as saturation has.
//!
//! Both arms then run, and selects take the place of PHIs. So an arm may only compute values that
//! nothing but those selects reads, and must not be able to fault. The exception is that both arms may
//! end in a store to one address, which then runs on every path, as one of the two did before. The
//! arms may overwrite the flags, so the branch's comparison is repeated after them.

use itertools::Itertools;

use super::{Memory, Reason, Request};
use crate::analysis::branches::{Arm, Branch, BranchFinder, Step};
use crate::analysis::effects::may_speculate;
use crate::cost::Weights;
use crate::machine::loops::{Condition, Counting, LoopBranch, LoopControl};
use crate::machine::{Traits, View};
use crate::mir::{AliasClasses, Block, BlockId, Instr, MachineFunction, Name, Operand, VReg};
use crate::passes::require;
use crate::schedule::loops::context::shape_of_class;

const MAX_BLOCKS: usize = 24;

pub(super) struct Joined {
    /// Of each instruction in the one block.
    pub memory: Vec<Memory>,
    /// About how much longer an iteration has become.
    pub extra_cycles: f64,
}

/// Straight code, with what is known of each access.
type Code = Vec<(Instr, Memory)>;
/// What the PHIs of the next block get, in their order.
type Inputs = Vec<VReg>;

struct Joiner<'a> {
    view: &'a View<'a>,
    control: &'a dyn LoopControl,
    counting: &'a dyn Counting,
    request: &'a Request,
    weights: &'a Weights,
    function: &'a mut MachineFunction,
    header: BlockId,
    /// How many blocks have been appended.
    appended: usize,
    extra_cycles: f64,
}

/// Puts the whole loop into its header. `function` is a copy of the view's, in which the loop is unchanged.
pub(super) fn join_arms(
    view: &View,
    function: &mut MachineFunction,
    header: BlockId,
    request: &Request,
    weights: &Weights,
) -> Result<Joined, Reason> {
    let control = view.subtarget.target.loop_control().ok_or(Reason::Target)?;
    let innermost = &view.loops.innermost;
    let blocks =
        function.blocks().filter(|&each| innermost[each] == innermost[header]).collect_vec();
    for &block in &blocks {
        let Block { live_ins, title, .. } = &function.blocks[block];
        let is_kept = request.excluded.contains(&block) || title.contains("address-taken");
        require(!is_kept, Reason::NotRequested)?;
        require(live_ins.is_empty() && blocks.len() <= MAX_BLOCKS, Reason::Shape)?;
    }
    let finder = BranchFinder { cfg: &view.cfg, blocks: MAX_BLOCKS, nesting: MAX_BLOCKS };
    let steps = finder.loop_body(header).or(Err(Reason::Shape))?;
    let Some(&Step::Block(latch)) = steps.last() else { return Err(Reason::Shape) };
    let mut joiner = Joiner {
        view,
        control,
        counting: control.counting().ok_or(Reason::Target)?,
        request,
        weights,
        function,
        header,
        appended: 0,
        extra_cycles: 0.0,
    };
    let mut code = Code::new();
    joiner.append(&mut code, &steps, Inputs::new()).ok_or(Reason::Shape)?;
    require(joiner.appended == blocks.len(), Reason::Shape)?;
    Ok(joiner.finish(code, latch, &blocks))
}

impl Joiner<'_> {
    /// A block's instructions up to its terminators, and from there on.
    fn split(&self, block: BlockId) -> (&[Instr], &[Instr]) {
        let instrs = self.function.instrs(block);
        let code = instrs.iter().take_while(|each| !self.view.has_trait(each, Traits::TERMINATOR));
        instrs.split_at(code.count())
    }

    fn terminators(&self, block: BlockId) -> Vec<Instr> {
        self.split(block).1.iter().filter(|instr| !instr.is_debug()).cloned().collect()
    }

    fn phis(&self, block: BlockId) -> impl Iterator<Item = &Instr> {
        self.function.instrs(block).iter().filter(|instr| instr.is_phi())
    }

    fn inputs(&self, from: BlockId, to: BlockId) -> Option<Inputs> {
        self.phis(to).map(|phi| phi.input_from(from)?.whole_read()).collect()
    }

    /// Takes the inputs of the first step, and returns those of the block after the last.
    fn append(&mut self, code: &mut Code, steps: &[Step], mut inputs: Inputs) -> Option<Inputs> {
        for step in steps {
            inputs = match step {
                Step::Block(block) => self.append_block(code, *block, inputs)?,
                Step::Branch(branch) => self.append_branch(code, branch)?,
            };
        }
        Some(inputs)
    }

    fn append_block(&mut self, code: &mut Code, block: BlockId, inputs: Inputs) -> Option<Inputs> {
        self.appended += 1;
        let mut inputs = inputs.into_iter();
        for (index, instr) in self.split(block).0.iter().enumerate() {
            let new = if instr.is_phi() && block != self.header {
                copy(instr.defs().next()?, inputs.next()?).beside(instr)
            } else {
                instr.clone()
            };
            code.push((new, self.request.memory_of((block, index), instr)));
        }
        match self.view.cfg.successors[block][..] {
            [(next, _)] if next != self.header => {
                let jump = self.control.jump(next).opcode;
                let only_jumps = self.terminators(block).iter().all(|each| each.opcode == jump);
                self.inputs(block, next).filter(|_| only_jumps)
            }
            _ => Some(Inputs::new()),
        }
    }

    fn arm(&mut self, head: BlockId, arm: &Arm) -> Option<(Code, Inputs)> {
        let mut code = Code::new();
        let inputs = self.append(&mut code, &arm.steps, self.inputs(head, arm.first)?)?;
        Some((code, inputs))
    }

    fn append_branch(&mut self, code: &mut Code, branch: &Branch) -> Option<Inputs> {
        let terminators = self.terminators(branch.head);
        let LoopBranch { condition, taken } = self.control.read_branch(&terminators)?;
        let [yes, no] = branch.arms_from(taken)?;
        let (mut no, no_inputs) = self.arm(branch.head, no)?;
        let (mut yes, yes_inputs) = self.arm(branch.head, yes)?;
        let stores = [self.take_store(&mut no), self.take_store(&mut yes)];
        let both_arms = self.arm_length(&no)? + self.arm_length(&yes)?;
        let test = self.test(code, terminators.first()?)?;
        let mut added = test.len();
        code.extend([no, yes, test].concat());
        let mut inputs = Inputs::new();
        let phis = self.phis(branch.join).cloned().collect_vec();
        for (phi, no, yes) in itertools::izip!(&phis, no_inputs, yes_inputs) {
            added += usize::from(no != yes);
            inputs.push(self.select(code, phi, condition, [no, yes])?);
        }
        match stores {
            [None, None] => {}
            [Some(no), Some(yes)] => {
                added += 1;
                self.store_either(code, condition, [no, yes])?;
            }
            _ => return None,
        }
        // One arm would have run, and the comparison and the branch take about a cycle each.
        self.extra_cycles += (both_arms as f64 / 2.0 + added as f64 - 2.0).max(0.0);
        Some(inputs)
    }

    fn take_store(&self, arm: &mut Code) -> Option<(Instr, Memory)> {
        let last = arm.iter().rposition(|(instr, _)| !instr.is_debug())?;
        self.view.has_trait(&arm[last].0, Traits::STORE).then(|| arm.remove(last))
    }

    /// Without copies. `None` unless the arm is short, and may run where the input does not run it.
    fn arm_length(&self, arm: &Code) -> Option<usize> {
        let model = self.view.subtarget.target.scheduling()?.model();
        let mut length = 0;
        for (instr, _) in arm.iter().filter(|(instr, _)| !instr.is_debug()) {
            let info = self.view.subtarget.opcode_named(instr.opcode)?;
            let timing = model.timing(info.id);
            let latency = timing.latency_to(0, timing, usize::MAX);
            if !may_speculate(info, instr) || latency as f32 > self.weights.slowest_in_arm {
                return None;
            }
            length += usize::from(info.text != "COPY");
        }
        (length as f32 <= self.weights.longest_arm).then_some(length)
    }

    /// The flags that an instruction writes, or else those that it reads.
    fn flags(&self, instr: &Instr, is_def: bool) -> Vec<Name> {
        let operands = instr.physical_regs().filter(|(_, each)| each.is_def() == is_def);
        operands.map(|(name, _)| name).filter(|&name| self.control.is_flag(name)).collect()
    }

    /// The instructions that set the flags for a branch after `code`, if they do nothing else.
    fn test(&self, code: &Code, branch: &Instr) -> Option<Code> {
        let mut needed = self.flags(branch, false);
        let mut test = Code::new();
        for member @ (instr, _) in code.iter().rev() {
            let set = self.flags(instr, true);
            if set.iter().any(|flag| needed.contains(flag)) {
                if instr.defs().next().is_some() || self.view.has_trait(instr, Traits::EFFECTS) {
                    return None;
                }
                needed.retain(|flag| !set.contains(flag));
                needed.extend(self.flags(instr, false));
                test.insert(0, member.clone());
            }
        }
        needed.is_empty().then_some(test)
    }

    fn select(
        &mut self,
        code: &mut Code,
        origin: &Instr,
        condition: Condition,
        [no, yes]: [VReg; 2],
    ) -> Option<VReg> {
        if no == yes {
            return Some(no);
        }
        let class = self.counting.integer_class();
        // A select of floats takes longer than its branch.
        if shape_of_class(self.view, self.function.register_class(no)?)
            != shape_of_class(self.view, class)
        {
            return None;
        }
        let [first, second, result] = [(); 3].map(|()| self.function.add_register(class));
        let select = self.counting.select(result, condition, [first, second]);
        for instr in [copy(first, no), copy(second, yes), select] {
            code.push((instr.beside(origin), Memory::Ordered));
        }
        Some(result)
    }

    /// One store for two that differ only in their data, which is their first operand.
    fn store_either(
        &mut self,
        code: &mut Code,
        condition: Condition,
        [(mut store, memory), (other, other_memory)]: [(Instr, Memory); 2],
    ) -> Option<()> {
        self.control.read_access(&store)?;
        let is_alike = (store.opcode, store.operands.len(), memory)
            == (other.opcode, other.operands.len(), other_memory)
            && store.operands.iter().zip(&other.operands).skip(1).all(is_same)
            && store.plain_access().map(|each| each.alignment_log2)
                == other.plain_access().map(|each| each.alignment_log2);
        if !is_alike || memory.is_ordered() {
            return None;
        }
        let data = [store.operands[0].whole_read()?, other.operands[0].whole_read()?];
        let value = self.select(code, &store, condition, data)?;
        store.operands[0] = Operand::read(value);
        if store.accesses() != other.accesses() {
            store.change_accesses(|access| access.classes = AliasClasses::default());
        }
        code.push((store, memory));
        Some(())
    }

    /// Writes the code into the function, in the place of the loop's `blocks`.
    fn finish(self, code: Code, latch: BlockId, blocks: &[BlockId]) -> Joined {
        let (mut instrs, memory): (Vec<_>, _) = code.into_iter().unzip();
        instrs.extend(self.terminators(latch));
        let Self { view, function, header, extra_cycles, .. } = self;
        let implied = view.cfg.successors[latch].iter().map(|&(next, _)| (next, None)).collect();
        let successors = function.blocks[latch].successors.take().unwrap_or(implied);
        for &block in blocks.iter().filter(|&&block| block != header) {
            function.blocks[block] =
                Block { number: function.blocks[block].number, ..Block::default() };
        }
        function.layout.retain(|block| *block == header || !blocks.contains(block));
        function.blocks[header].instrs = instrs;
        for &(next, _) in &successors {
            let phis = function.blocks[next].instrs.iter_mut().filter(|instr| instr.is_phi());
            for operand in phis.flat_map(|phi| &mut phi.operands) {
                if *operand == Operand::Block(latch) {
                    *operand = Operand::Block(header);
                }
            }
        }
        function.blocks[header].successors = Some(successors);
        Joined { memory, extra_cycles }
    }
}

fn copy(to: VReg, from: VReg) -> Instr {
    Instr::new("COPY", [Operand::def(to), Operand::read(from)])
}

/// Whether two operands have one value, whatever their `killed` flags.
fn is_same((a, b): (&Operand, &Operand)) -> bool {
    match (a.as_reg(), b.as_reg()) {
        (Some(a), Some(b)) => (a.reg, a.subreg, a.is_read()) == (b.reg, b.subreg, b.is_read()),
        _ => a == b,
    }
}
