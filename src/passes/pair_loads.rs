//! Loads two neighbouring halves as one word, where products can then take them from it.
//!
//! This is in Rust because it joins two effects, which no rule can. The rules then join the products.

use std::collections::BTreeMap;

use rustc_hash::{FxHashMap, FxHashSet};

use super::{Failure, Pass, Purpose, Run};
use crate::machine::loops::Sum;
use crate::machine::{HalfLoads, Traits, View};
use crate::mir::{AccessFlags, AliasClasses, BlockId, Instr, MachineFunction, Operand, VReg};
use crate::schedule::loops::context::LoopContext;

/// How many definitions deep an address is followed.
const MAX_DEPTH: usize = 5;
const HALF_BYTES: i32 = 2;

/// A sum of multiples. The term `None` is the number of the iteration, in a loop of one block.
#[derive(Default)]
struct Address {
    terms: BTreeMap<Option<VReg>, i32>,
    offset: i32,
}

impl Address {
    fn add_term(&mut self, term: Option<VReg>, factor: i32) {
        let total = self.terms.entry(term).or_default();
        *total = total.wrapping_add(factor);
    }

    fn add_constant(&mut self, value: i64, factor: i32) {
        self.offset = self.offset.wrapping_add((value as i32).wrapping_mul(factor));
    }

    fn add_sum(&mut self, place: (&LoopContext, BlockId), sum: Sum, factor: i32, depth: usize) {
        sum.left.into_iter().for_each(|left| self.add(place, left, factor, depth));
        self.add(place, sum.right, factor.wrapping_shl(sum.shift), depth);
    }

    fn add(
        &mut self,
        place @ (context, block): (&LoopContext, BlockId),
        vreg: VReg,
        factor: i32,
        depth: usize,
    ) {
        let (root, offset) = context.root(vreg);
        self.add_constant(offset, factor);
        let Some(root) = root else { return };
        let definition = context.definition(root).filter(|_| depth < MAX_DEPTH);
        if let Some((_, sum)) = definition.and_then(|(_, instr)| context.control.read_sum(instr)) {
            self.add_sum(place, sum, factor, depth + 1);
        } else if let Some((first, step)) =
            definition.filter(|each| each.0 == block).and_then(|(_, phi)| induction(place, phi))
        {
            self.add_term(None, (step as i32).wrapping_mul(factor));
            self.add(place, first, factor, depth + 1);
        } else {
            self.add_term(Some(root), factor);
        }
    }
}

/// The start and the step of a PHI that counts the iterations of its own block.
fn induction((context, block): (&LoopContext, BlockId), phi: &Instr) -> Option<(VReg, i64)> {
    let (first, next) = match &phi.operands[..] {
        [_, next, Operand::Block(from), first, _] | [_, first, _, next, Operand::Block(from)]
            if phi.is_phi() && *from == block =>
        {
            (first, next)
        }
        _ => return None,
    };
    let whole = |operand: &Operand| {
        operand.as_reg().filter(|each| each.is_read() && each.subreg.is_none())?.vreg()
    };
    let (root, step) = context.root(whole(next)?);
    (root == phi.defs().next()).then_some((whole(first)?, step))
}

pub(crate) struct PairLoads;

impl Pass for PairLoads {
    fn name(&self) -> &'static str {
        "load-merging"
    }

    fn purpose(&self) -> Purpose {
        Purpose::Preparation
    }

    fn run(&self, view: &View, _: &mut Run) -> Result<Option<MachineFunction>, Failure> {
        Ok(pair_loads(view))
    }
}

/// `None` where no two loads pair.
fn pair_loads(view: &View) -> Option<MachineFunction> {
    let (function, target) = (view.function, &view.subtarget.target);
    let halves = target.half_loads().filter(|_| !view.subtarget.is_big_endian)?;
    function.all_instrs().find(|instr| halves.loads_half(instr))?;
    let context = LoopContext::new(view, target.loop_control()?);
    let mut needs_extension = FxHashSet::default();
    for instr in function.all_instrs().filter(|instr| !instr.is_debug()) {
        let operands = instr
            .operands
            .iter()
            .enumerate()
            .filter(|&(index, _)| instr.fixed || !halves.reads_half(instr, index));
        needs_extension.extend(
            operands.filter_map(|(_, each)| each.as_reg().filter(|each| each.is_read())?.vreg()),
        );
    }
    let (mut result, mut homes) = (None::<MachineFunction>, FxHashMap::default());
    for block in function.blocks() {
        let instrs = function.instrs(block);
        let mut replacements: BTreeMap<usize, Vec<Instr>> = BTreeMap::new();
        for [low, high] in neighbours(&context, block, halves, &needs_extension) {
            let paired = result.get_or_insert_with(|| function.clone());
            let (word, first) =
                (paired.add_register(context.control.integer_class()), low.min(high));
            let offset = if first == low { 0 } else { -HALF_BYTES };
            let Some(mut load) = halves
                .load_word(word, &instrs[first], offset.into())
                .map(|load| load.in_place_of(&instrs[low]))
            else {
                continue;
            };
            load.change_accesses(|access| {
                access.bytes = Some(4);
                access.flags = AccessFlags::LOAD;
                access.classes = AliasClasses::default();
            });
            replacements.insert(first, vec![load]);
            for (index, is_high) in [(low, false), (high, true)] {
                homes.extend(instrs[index].defs().map(|half| (half, (word, is_high))));
                // Only debug instructions will read this.
                let half = instrs[index]
                    .defs()
                    .map(|half| halves.take_half(half, word, is_high).beside(&instrs[index]));
                replacements.entry(index).or_default().extend(half);
            }
        }
        if let Some(paired) = result.as_mut().filter(|_| !replacements.is_empty()) {
            let new = |(index, instr): (usize, &Instr)| {
                replacements.remove(&index).unwrap_or_else(|| vec![instr.clone()])
            };
            paired.blocks[block].instrs = instrs.iter().enumerate().flat_map(new).collect();
        }
    }
    let instrs = result
        .iter_mut()
        .flat_map(|paired| paired.blocks.iter_mut())
        .flat_map(|block| &mut block.instrs);
    for instr in instrs {
        for index in 0..instr.operands.len() {
            let home =
                instr.operands[index].as_reg().and_then(|operand| homes.get(&operand.vreg()?));
            if let Some(&(word, is_high)) = home.filter(|_| halves.reads_half(instr, index)) {
                instr.operands[index] = Operand::read(word);
                if is_high {
                    instr.opcode = halves.reading_high_half(instr, index);
                }
            }
        }
    }
    result
}

/// The positions of the loads of a low half and of the half after it, with no effect between them.
fn neighbours(
    context: &LoopContext,
    block: BlockId,
    halves: &dyn HalfLoads,
    needs_extension: &FxHashSet<VReg>,
) -> Vec<[usize; 2]> {
    let view = context.view;
    let (mut loads, mut effects) = (Vec::new(), 0);
    for (index, instr) in
        view.function.instrs(block).iter().enumerate().filter(|(_, instr)| !instr.is_debug())
    {
        let is_plain = |traits: Traits| {
            !traits.intersects(Traits::STORE | Traits::CALL | Traits::SIDE_EFFECTS)
                && (!traits.contains(Traits::LOAD) || instr.plain_access().is_some())
        };
        if !view.info(instr).is_some_and(|info| is_plain(info.traits)) {
            effects += 1;
        } else if halves.loads_half(instr)
            && !instr.fixed
            && instr.defs().all(|half| !needs_extension.contains(&half))
            && let Some(access) = context.control.read_access(instr)
            && let Some(sum) = access.sum(instr)
        {
            let mut address = Address::default();
            address.add_constant(access.offset, 1);
            address.add_sum((context, block), sum, 1, 0);
            loads.push(((effects, address.terms), address.offset, index));
        }
    }
    loads.sort_unstable();
    let (mut pairs, mut rest) = (Vec::new(), &loads[..]);
    while let [low, high, ..] = rest {
        let is_pair = low.0 == high.0 && high.1.wrapping_sub(low.1) == HALF_BYTES;
        pairs.extend(is_pair.then_some([low.2, high.2]));
        rest = &rest[1 + usize::from(is_pair)..];
    }
    pairs
}
