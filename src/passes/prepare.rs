//! Puts two things into a form that the e-graph can reason about, before it is built.

use crate::lang::rules::Rulebook;
use crate::machine::{ClassId, Role, View};
use crate::mir::{BlockId, Instr, MachineFunction, Operand, Reg, RegFlags, RegOperand, VReg, name};
use crate::support::index::IndexVec;

/// `None` where the function needs neither change.
pub(super) fn prepare(view: &View, book: &Rulebook) -> Option<MachineFunction> {
    let function = view.function;
    let places = || {
        function
            .blocks()
            .flat_map(|block| (0..function.instrs(block).len()).map(move |index| (block, index)))
    };
    let results = places().filter_map(|(block, index)| {
        Some((block, index, physical_result(view, book, &function.instrs(block)[index])?))
    });
    let (results, phis): (Vec<_>, _) = (results.collect(), phis_of_copies(view));
    if results.is_empty() && phis.is_empty() {
        return None;
    }
    let mut prepared = function.clone();
    if !phis.is_empty() {
        // The copies' sources now live longer.
        let instrs = prepared.blocks.iter_mut().flat_map(|block| &mut block.instrs);
        instrs.for_each(|instr| instr.clear_flags(RegFlags::KILLED, |_| true));
    }
    let mut copies = Vec::new();
    let mut redirect = |prepared: &mut MachineFunction,
                        (block, index): (BlockId, usize),
                        class: ClassId,
                        copy_at: usize| {
        let new = prepared.add_register(view.subtarget.registers().classes[class].name);
        let instr = &mut prepared.blocks[block].instrs[index];
        let old = std::mem::replace(&mut instr.operands[0], Operand::def(new));
        copies.push((
            block,
            copy_at,
            Instr::new(name!("COPY"), [old, Operand::read(new)]).beside(instr),
        ));
    };
    for (block, index, class) in results {
        redirect(&mut prepared, (block, index), class, index + 1);
    }
    for PhiOfCopies { block, index, class, sources } in phis {
        let inputs = prepared.blocks[block].instrs[index].regs_mut().skip(1);
        inputs
            .zip(sources)
            .for_each(|(input, source)| *input = RegOperand::new(source, <_>::default()));
        // The copy must run in all the lanes that the block has.
        let is_prologue = |instr: &&Instr| {
            instr.is_phi()
                || instr.is_debug()
                || view.writes(instr, Role::Lanes)
                    && !view.has_trait(instr, crate::machine::Traits::TERMINATOR)
        };
        let code = function.instrs(block);
        let prologue = code.iter().take_while(is_prologue).count();
        redirect(
            &mut prepared,
            (block, index),
            class,
            code[..prologue].iter().rposition(|instr| !instr.is_debug()).map_or(0, |last| last + 1),
        );
    }
    copies.sort_by_key(|&(block, at, _)| std::cmp::Reverse((block, at)));
    copies.into_iter().for_each(|(block, at, copy)| prepared.blocks[block].instrs.insert(at, copy));
    Some(prepared)
}

/// The class for the result of an instruction that computes straight into the scratch register. As
/// a virtual register and a copy, that result is a value like any other.
fn physical_result(view: &View, book: &Rulebook, instr: &Instr) -> Option<ClassId> {
    let result = instr
        .operands
        .first()?
        .as_reg()
        .filter(|result| result.is_def() && !result.is_implicit())?;
    let Reg::Physical(register) = result.reg else { return None };
    let info =
        view.info(instr).filter(|info| info.defs == 1 && info.traits.is_empty() && !instr.fixed)?;
    let is_free = view.subtarget.role(register) == Some(Role::Scratch) && instr.flags.is_empty();
    info.operands[0].class.filter(|_| is_free && book.has_definition(info))
}

/// Joins again what [`prepare`] split, where the two are still side by side: LLVM's later passes
/// look for that form. `added` are the indices of the registers that `prepare` added.
pub(super) fn rejoin(function: &mut MachineFunction, added: std::ops::Range<usize>) {
    let mut readers: IndexVec<VReg, u32> = IndexVec::filled(0, function.registers.len());
    function
        .all_instrs()
        .filter(|instr| !instr.is_debug())
        .flat_map(Instr::uses)
        .for_each(|vreg| readers[vreg] += 1);
    let mut gone: Vec<VReg> = Vec::new();
    for block in function.blocks.iter_mut() {
        block.instrs.dedup_by(|copy, producer| {
            let [Operand::Reg(to), Operand::Reg(from)] = copy.operands[..] else { return false };
            let is_ours = |vreg: &VReg| {
                added.contains(&vreg.index()) && readers[*vreg] == 1 && producer.defs().eq([*vreg])
            };
            let is_plain = copy.opcode == name!("COPY")
                && producer.opcode != name!("COPY")
                && !producer.is_phi();
            let joined = from
                .vreg()
                .filter(is_ours)
                .filter(|_| is_plain && to.vreg().is_none() && from.subreg.is_none());
            joined
                .inspect(|&vreg| gone.push(vreg))
                .inspect(|_| producer.operands[0] = to.into())
                .is_some()
        });
    }
    gone.sort();
    let debug = function
        .blocks
        .iter_mut()
        .flat_map(|block| &mut block.instrs)
        .filter(|instr| instr.is_debug());
    let dangling = debug
        .flat_map(Instr::regs_mut)
        .filter(|operand| operand.vreg().is_some_and(|vreg| gone.binary_search(&vreg).is_ok()));
    dangling.for_each(|operand| *operand = RegOperand::new(Reg::None, operand.flags));
}

/// A PHI of copies out of one class, and what each input copies.
struct PhiOfCopies {
    block: BlockId,
    index: usize,
    class: ClassId,
    sources: Vec<VReg>,
}

/// The PHIs that the target would rather have before their copies than after them, so that a loop
/// does not copy its accumulators out on every trip.
fn phis_of_copies(view: &View) -> Vec<PhiOfCopies> {
    let Some(kept) = view.subtarget.policy.keeps_phis_in else { return Vec::new() };
    let (function, mut copied) = (view.function, rustc_hash::FxHashMap::default());
    for instr in function.all_instrs().filter(|instr| instr.opcode == name!("COPY")) {
        if let [Operand::Reg(to), Operand::Reg(from), ..] = instr.operands[..]
            && let (Some(to), Some(source), None) =
                (to.vreg(), from.vreg().filter(|_| from.is_read()), from.subreg)
        {
            let (from, into) = (view.shape(source), view.shape(to));
            let is_kept = kept == from.bank || copied.contains_key(&source);
            if is_kept && from.bits == into.bits && kept != into.bank {
                copied.insert(to, copied.get(&source).copied().unwrap_or(source));
            }
        }
    }
    let phis = function.blocks().filter(|_| !copied.is_empty()).flat_map(|block| {
        function
            .instrs(block)
            .iter()
            .take_while(|instr| instr.is_phi())
            .enumerate()
            .map(move |(index, phi)| (block, index, phi))
    });
    let retyped = phis.filter_map(|(block, index, phi)| {
        let source = |input: &RegOperand| {
            copied
                .get(&input.vreg().filter(|_| input.is_read() && input.subreg.is_none())?)
                .copied()
        };
        let sources: Vec<VReg> = phi.regs().skip(1).map(source).collect::<Option<_>>()?;
        Some(PhiOfCopies {
            block,
            index,
            class: view.subtarget.class_for(view.shape(*sources.first()?))?,
            sources,
        })
    });
    retyped.collect()
}
