//! A single-block loop, taken apart into what is scheduled and what is not.
//!
//! Every value has a name, a register of the input and an iteration, and [`Provenance`] says where it
//! comes from. PHIs and copies only give values more names, and an induction's value in any
//! iteration is an offset from its value in any other, so none of these is scheduled. Nor is the
//! exit test, which the expanders repeat wherever they branch.

use std::ops::Range;

use itertools::Itertools;
use rustc_hash::{FxHashMap, FxHashSet};

use super::annotation::without_annotation;
use super::context::{LoopContext, LoopRegisters};
use crate::analysis::Progression;
use crate::analysis::aliasing::{Accessor, Memory};
use crate::analysis::effects::may_raise;
use crate::machine::Traits;
use crate::machine::addressing::{Sum, Summand};
use crate::machine::loops::Condition;
use crate::mir::{BlockId, Instr, Name, RegFlags, VReg};
use crate::report::loops::Reason;
use crate::support::index::Idx;

/// The most instructions, PHIs included, in a loop that is looked at.
const MAX_INSTRUCTIONS: usize = 256;

/// An instruction of the loop.
#[derive(Clone)]
pub(crate) struct Member {
    pub instr: Instr,
    /// The position in the block of the instruction that it is, or stands in for.
    pub index: usize,
    pub memory: Memory,
    /// The positions of accesses that it is known never to meet.
    pub apart: Vec<usize>,
}

impl Member {
    pub fn accessor(&self) -> Accessor<'_> {
        Accessor { instr: &self.instr, memory: self.memory }
    }
}

/// An induction's value at the start of an iteration, plus an offset.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Affine {
    pub induction: usize,
    pub offset: i64,
}

/// Where a register that the loop defines gets its value.
#[derive(Clone, Copy)]
pub(crate) enum Provenance {
    /// The member with this index computes it.
    Member(usize),
    Phi {
        first: VReg,
        next: VReg,
    },
    Same(VReg),
    Affine(Affine),
}

/// The exit test of a loop that goes on until an induction reaches a bound.
#[derive(Clone, Copy)]
pub(crate) struct Count {
    pub tested: Affine,
    pub bound: Summand,
    /// Whether the loop also ends where the induction starts beyond the bound.
    pub is_ordered: bool,
}

pub(crate) struct Body<'a> {
    pub context: &'a LoopContext<'a>,
    pub registers: LoopRegisters<'a>,
    pub block: BlockId,
    pub exit: BlockId,
    /// The block without its terminators and debug instructions.
    pub members: Vec<Member>,
    /// What is scheduled, as indices of members. The life of a flag lies within one operation.
    pub operations: Vec<Vec<usize>>,
    pub inductions: Vec<Progression>,
    /// The members that set the flags for the branch.
    pub test: Vec<usize>,
    pub continues_if: Condition,
    pub live_outs: Vec<VReg>,
    pub sources: FxHashMap<VReg, Provenance>,
    /// The addresses with an index that have become inductions.
    pub indexed: FxHashMap<Sum, Affine>,
}

/// The block's instructions before its terminators, if we can move and repeat them all.
pub(crate) fn members(
    context: &LoopContext,
    block: BlockId,
    memory: impl Fn(usize, &Instr) -> (Memory, Vec<usize>),
) -> Result<Vec<Member>, Reason> {
    let view = context.view;
    let instrs =
        view.function.instrs(block).iter().enumerate().filter(|(_, instr)| !instr.is_debug());
    let instrs = instrs.take_while(|(_, instr)| !view.has_trait(instr, Traits::TERMINATOR));
    if instrs.clone().count() > MAX_INSTRUCTIONS {
        return Err(Reason::TooLong);
    } else if instrs.clone().any(|(_, instr)| view.has_trait(instr, Traits::CALL)) {
        return Err(Reason::Call);
    }
    let mut members = Vec::new();
    for (index, original) in instrs {
        let instr = without_annotation(original);
        if !is_movable(context, &instr) {
            return Err(Reason::Immovable(instr.opcode));
        }
        let (memory, apart) = memory(index, original);
        members.push(Member { instr, index, memory, apart });
    }
    Ok(members)
}

fn is_movable(context: &LoopContext, instr: &Instr) -> bool {
    let view = context.view;
    let is_repeatable = view.info(instr).is_some_and(|info| {
        // Labels and the like define nothing, and must not be repeated.
        let is_marker = info.traits.contains(Traits::META) && instr.defs().next().is_none();
        // On a GPU the loop's branch is the same for all lanes, so each copy runs with the same ones.
        let mut observed = Traits::SIDE_EFFECTS | Traits::NOT_DUPLICABLE;
        observed.set(Traits::CONVERGENT, view.subtarget.lanes == 1);
        !is_marker && !info.traits.intersects(observed) && !may_raise(info, instr.flags)
    });
    let has_classes =
        instr.regs().filter_map(|each| each.vreg()).all(|vreg| view.class(vreg).is_some());
    let writes_state =
        instr.physical_regs().any(|(name, each)| each.is_def() && !context.control.is_flag(name));
    (instr.is_phi() || is_repeatable) && has_classes && !writes_state && !instr.is_held()
}

/// The one block among these that is not the loop's own.
fn only_other(blocks: impl Iterator<Item = BlockId>, own: BlockId) -> Result<BlockId, Reason> {
    blocks.filter(|&each| each != own).unique().exactly_one().or(Err(Reason::Shape))
}

impl<'a> Body<'a> {
    pub fn new(
        context: &'a LoopContext<'a>,
        block: BlockId,
        members: Vec<Member>,
        registers: LoopRegisters<'a>,
        derives_inductions: bool,
    ) -> Result<Self, Reason> {
        let view = context.view;
        let preheader = only_other(view.cfg.predecessors[block].iter().copied(), block)?;
        let exit = only_other(view.cfg.successors[block].iter().map(|edge| edge.0), block)?;
        let instrs = view.function.instrs(block).iter().filter(|instr| !instr.is_debug());
        let terminators = instrs
            .skip(members.iter().map(|member| member.index).dedup().count())
            .cloned()
            .collect_vec();
        let branch = context.control.read_branch(&terminators).ok_or(Reason::Control)?;
        if [block, exit].iter().any(|&each| !view.function.blocks[each].live_ins.is_empty()) {
            return Err(Reason::PhysicalRegister);
        }
        let mut body = Self {
            live_outs: members
                .iter()
                .flat_map(|member| member.instr.defs())
                .filter(|&vreg| context.has(vreg) && context.addresses.def_use.escapes(vreg))
                .collect(),
            continues_if: if branch.taken == block {
                branch.condition
            } else {
                branch.condition.negated()
            },
            context,
            registers,
            block,
            exit,
            members,
            operations: Vec::new(),
            inductions: Vec::new(),
            test: Vec::new(),
            sources: FxHashMap::default(),
            indexed: FxHashMap::default(),
        };
        body.find_sources(preheader)?;
        body.find_inductions();
        if derives_inductions {
            body.derive_inductions();
        }
        let setters = body.flag_setters(&terminators[0])?;
        body.find_test(&setters)?;
        body.find_operations(&setters);
        Ok(body)
    }

    /// `None` for a register that is defined outside the loop.
    pub fn source(&self, vreg: VReg) -> Option<Provenance> {
        self.sources.get(&vreg).copied()
    }

    pub fn affine(&self, vreg: VReg) -> Option<Affine> {
        match self.source(vreg)? {
            Provenance::Affine(affine) => Some(affine),
            _ => None,
        }
    }

    /// Where `affine` is in an iteration, as an offset from its induction in iteration 0.
    pub fn position(&self, affine: Affine, iteration: i64) -> i64 {
        affine.offset + iteration * self.inductions[affine.induction].step
    }

    /// The register outside the loop whose value `vreg` always has.
    pub fn invariant(&self, mut vreg: VReg) -> Option<VReg> {
        loop {
            match self.source(vreg) {
                None => return Some(vreg),
                Some(Provenance::Same(other)) => vreg = other,
                Some(_) => return None,
            }
        }
    }

    /// The member that computes what `vreg` holds, its result, and how many iterations earlier.
    pub fn producer(&self, mut vreg: VReg) -> Option<(usize, VReg, i64)> {
        let mut distance = 0;
        // PHIs may pass values round in a circle, which then has no producer.
        for _ in 0..=self.members.len() {
            match self.source(vreg)? {
                Provenance::Member(member) => return Some((member, vreg, distance)),
                Provenance::Phi { next, .. } => (vreg, distance) = (next, distance + 1),
                Provenance::Same(other) => vreg = other,
                Provenance::Affine(_) => break,
            }
        }
        None
    }

    fn producers(&self, vregs: impl Iterator<Item = VReg>) -> impl Iterator<Item = usize> {
        vregs.filter_map(|vreg| Some(self.producer(vreg)?.0))
    }

    /// The address of an access that can be rebased on any value of an induction, and the
    /// positions of its base and its index among the operands.
    pub fn walk(&self, instr: &Instr) -> Option<(Affine, Range<usize>)> {
        let access = self.context.control.read_access(instr)?;
        let (affine, registers) = match access.sum(instr)? {
            Sum { left: None, right, .. } => (self.affine(right)?, 1),
            sum => (*self.indexed.get(&sum)?, 2),
        };
        Some((
            Affine { offset: affine.offset + access.offset, ..affine },
            access.base..access.base + registers,
        ))
    }

    /// The values of inductions that an instruction needs in registers.
    pub fn affine_reads(&self, instr: &Instr) -> impl Iterator<Item = Affine> {
        let address = self.walk(instr).map_or(0..0, |(_, address)| address);
        let operands =
            instr.operands.iter().enumerate().filter(move |(index, _)| !address.contains(index));
        let reads =
            operands.filter_map(|(_, operand)| operand.as_reg()).filter(|each| each.is_read());
        reads.filter_map(|each| self.affine(each.vreg()?))
    }

    /// How many elements of its arrays an iteration takes, which is more than one if LLVM has unrolled it.
    pub fn elements(&self) -> u32 {
        let walks = self.members.iter().filter_map(|member| Some(self.walk(&member.instr)?.0));
        let walks = walks.unique_by(|affine| (affine.induction, affine.offset));
        let accesses = walks.counts_by(|affine| affine.induction);
        accesses.into_values().min().unwrap_or(1) as u32
    }

    /// The id that an expansion's block has until it is put into the function.
    pub fn new_block(&self, index: usize) -> BlockId {
        BlockId::new(self.context.view.function.blocks.len() + index)
    }

    pub fn instrs_of(&self, operation: usize) -> impl Iterator<Item = &Instr> + Clone {
        self.operations[operation].iter().map(|&member| &self.members[member].instr)
    }

    pub fn count(&self) -> Option<Count> {
        let [test] = self.test[..] else { return None };
        let comparison = self.context.counting().read_comparison(&self.members[test].instr)?;
        let (tested, bound, is_swapped) = match (self.affine(comparison.left), comparison.right) {
            (Some(tested), Summand::Reg(right)) => {
                (tested, Summand::Reg(self.invariant(right)?), false)
            }
            (Some(tested), bound) => (tested, bound, false),
            (None, Summand::Reg(right)) => {
                (self.affine(right)?, Summand::Reg(self.invariant(comparison.left)?), true)
            }
            (None, Summand::Imm(_)) => return None,
        };
        let left_gains = (self.inductions[tested.induction].step > 0) != is_swapped;
        let is_ordered = match self.continues_if {
            Condition::NotEqual => false,
            _ if comparison.is_equality => return None,
            Condition::Less { .. } | Condition::AtMost { .. } if left_gains => true,
            Condition::Greater { .. } | Condition::AtLeast { .. } if !left_gains => true,
            _ => return None,
        };
        Some(Count { tested, bound, is_ordered })
    }

    /// About how often the loop runs, where that is a constant.
    pub fn trips(&self) -> Option<u32> {
        let Count { tested, bound, .. } = self.count()?;
        let Progression { terms, bias, step } =
            self.context.addresses.normalized(&self.inductions[tested.induction]);
        let (to, last) = match bound {
            Summand::Reg(bound) => self.context.addresses.root(bound),
            Summand::Imm(value) => (None, value),
        };
        let gap = ((last - bias - tested.offset) * step.signum()) as u32;
        let is_constant = terms.into_iter().eq(to.map(|to| (to, 0)));
        is_constant.then(|| gap.div_ceil(step.unsigned_abs() as u32).saturating_add(1))
    }

    fn find_sources(&mut self, preheader: BlockId) -> Result<(), Reason> {
        for (index, Member { instr, .. }) in self.members.iter().enumerate() {
            let source = if instr.is_phi() {
                let inputs =
                    [preheader, self.block].map(|from| instr.input_from(from)?.whole_read());
                let ([Some(first), Some(next)], 2) = (inputs, instr.incoming().count()) else {
                    return Err(Reason::Immovable(instr.opcode));
                };
                Provenance::Phi { first, next }
            } else {
                self.registers
                    .renaming(instr)
                    .map_or(Provenance::Member(index), |(_, source)| Provenance::Same(source))
            };
            self.sources.extend(instr.defs().map(|vreg| (vreg, source)));
        }
        Ok(())
    }

    /// For each member, and then the branch, the members whose flags it reads.
    fn flag_setters(&self, branch: &Instr) -> Result<Vec<Vec<usize>>, Reason> {
        let mut latest: FxHashMap<Name, usize> = FxHashMap::default();
        let mut setters = Vec::new();
        for (index, instr) in
            self.members.iter().map(|member| &member.instr).chain([branch]).enumerate()
        {
            let flags =
                || instr.physical_regs().filter(|(name, _)| self.context.control.is_flag(*name));
            let reads = flags()
                .filter(|(_, each)| each.is_read())
                .map(|(name, _)| latest.get(&name).copied());
            setters.push(reads.collect::<Option<_>>().ok_or(Reason::PhysicalRegister)?);
            latest.extend(flags().filter(|(_, each)| each.is_def()).map(|(name, _)| (name, index)));
        }
        Ok(setters)
    }

    fn find_test(&mut self, setters: &[Vec<usize>]) -> Result<(), Reason> {
        let mut pending = setters[self.members.len()].clone();
        while let Some(member) = pending.pop() {
            if self
                .context
                .view
                .has_trait(&self.members[member].instr, Traits::LOAD | Traits::STORE)
            {
                return Err(Reason::Control);
            }
            if let Err(at) = self.test.binary_search(&member) {
                self.test.insert(at, member);
                pending.extend(&setters[member]);
            }
        }
        Ok(())
    }

    fn find_operations(&mut self, setters: &[Vec<usize>]) {
        let view = self.context.view;
        let tested = self.test.iter().flat_map(|&test| self.members[test].instr.uses());
        let mut pending =
            self.producers(self.live_outs.iter().copied().chain(tested)).collect_vec();
        pending.extend(self.members.iter().positions(|Member { instr, memory, .. }| {
            view.has_trait(instr, Traits::STORE)
                || view.has_trait(instr, Traits::LOAD) && memory.is_ordered()
        }));
        let mut needed = FxHashSet::default();
        while let Some(member) = pending.pop() {
            if needed.insert(member) {
                pending.extend(self.producers(self.members[member].instr.uses()));
                pending.extend(&setters[member]);
            }
        }
        let mut spans: Vec<Range<usize>> = Vec::new();
        for &member in needed.iter().sorted() {
            let mut start = setters[member].iter().copied().min().unwrap_or(member);
            while let Some(joined) = spans.pop_if(|span| span.end > start) {
                start = start.min(joined.start);
            }
            spans.push(start..member + 1);
        }
        self.operations = spans
            .into_iter()
            .map(|span| span.filter(|each| needed.contains(each)).collect())
            .collect();
    }
}

/// Whether the instruction sets a flag that something may read.
pub(crate) fn sets_live_flag(instr: &Instr) -> bool {
    instr.physical_regs().any(|(_, each)| each.is_def() && !each.flags.contains(RegFlags::DEAD))
}
