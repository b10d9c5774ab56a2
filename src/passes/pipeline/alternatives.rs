//! Other ways to compute a loop's instructions, which the rules and the e-graph supply.
//!
//! The best form for straight code is often not the best for a kernel: two short instructions can
//! make a shorter recurrence than one long one, and can go in different stages.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::cost::Cost;
use crate::engine::choices::Form;
use crate::engine::extract::{Prices, improve};
use crate::engine::materialize::materialize;
use crate::engine::{Explored, Settings, explore};
use crate::lang::rules::Rulebook;
use crate::machine::{Traits, View};
use crate::mir::{Instr, MachineFunction, Operand, Reg, RegFlags, VReg, name};
use crate::schedule::loops::body::{Body, Member};
use crate::schedule::loops::context::LoopRegisters;

/// More than any few instructions cost.
const BAN: Cost = 1 << 32;

/// The loop with each instruction replaced that has an alternative, if any has.
pub(super) fn rewritten<'a>(body: &Body<'a>, book: &Rulebook) -> Option<Body<'a>> {
    let view = body.context.view;
    let scheduled: FxHashSet<usize> = body.operations.iter().flatten().copied().collect();
    let mut registers = body.registers.clone();
    let mut members = Vec::new();
    let mut has_changed = false;
    let mut without = FxHashSet::default();
    for (index, member) in body.members.iter().enumerate() {
        let instr = &member.instr;
        let is_pure = !view.has_trait(instr, Traits::LOAD | Traits::STORE)
            && instr.regs().filter(|each| each.is_def()).count() == 1
            && instr.physical_regs().all(|(name, _)| !body.context.control.is_flag(name));
        let key = (instr.opcode, instr.flags);
        if is_pure && scheduled.contains(&index) && !without.contains(&key) {
            if let Some(instrs) = alternative(view.function, instr, book, &mut registers) {
                members.extend(instrs.into_iter().map(|instr| Member { instr, ..member.clone() }));
                has_changed = true;
                continue;
            }
            without.insert(key);
        }
        members.push(member.clone());
    }
    has_changed.then(|| Body::new(body.context, body.block, members, registers, true).ok())?
}

/// The cheapest instructions without this one's opcode that compute the same.
fn alternative(
    home: &MachineFunction,
    instr: &Instr,
    book: &Rulebook,
    registers: &mut LoopRegisters,
) -> Option<Vec<Instr>> {
    // A function of that one instruction, between opcodes that the engine leaves alone.
    let input = name!("PIPELINE_INPUT");
    let output = name!("PIPELINE_OUTPUT");
    let mut function = MachineFunction::new(home.name());
    function.attributes = home.attributes.clone();
    let block = function.add_block();
    let mut inner = instr.clone();
    let mut outer = Vec::new();
    let mut last = None;
    for operand in inner.regs_mut() {
        let Some(vreg) = operand.vreg() else { continue };
        let own = function.add_register(registers.class(vreg));
        let number = Operand::Imm(outer.len() as i64);
        match operand.is_def() {
            true => last = Some(Instr::new(output, [Operand::read(own), number])),
            false if operand.is_read() => {
                function.push(block, Instr::new(input, [Operand::def(own), number]))
            }
            false => return None,
        }
        (operand.reg, operand.flags) =
            (Reg::Virtual(own), operand.flags - RegFlags::KILLED - RegFlags::DEAD);
        outer.push(vreg);
    }
    function.push(block, inner);
    function.push(block, last?);

    let view = View::new(&function, &book.subtarget);
    let Explored { lowered, choices, .. } = explore(&view, book, Settings::default());
    let mut prices = Prices::new(&choices);
    prices.raise(|value, candidate| {
        let site = &lowered.sites[choices.values[value].site];
        let opcode = match choices.candidates[candidate].form {
            Form::Original => function.instrs(site.block)[site.index].opcode,
            Form::Instr { opcode, .. } => book.subtarget.info(opcode).name,
            _ => return 0,
        };
        if opcode == instr.opcode { BAN } else { 0 }
    });
    let solution = improve(&prices);
    let result = (solution.cost < BAN)
        .then(|| materialize(&lowered, &choices, &solution).ok())??
        .into_function();

    let mut names: FxHashMap<VReg, VReg> = FxHashMap::default();
    let mut instrs = Vec::new();
    for mut new in result.instrs(block).iter().cloned() {
        for operand in new.regs_mut() {
            let Some(vreg) = operand.vreg() else { continue };
            let class = result.register_class(vreg)?;
            operand.reg = Reg::Virtual(*names.entry(vreg).or_insert_with(|| registers.add(class)));
        }
        let new = match new.operands[..] {
            [ref own, Operand::Imm(number)] if new.opcode == input => {
                Instr::new("COPY", [own.clone(), Operand::read(outer[number as usize])])
            }
            [ref own, Operand::Imm(number)] if new.opcode == output => {
                Instr::new("COPY", [Operand::def(outer[number as usize]), own.clone()])
            }
            _ if book.subtarget.opcode(new.opcode.as_str()).is_none() => return None,
            _ => new,
        };
        instrs.push(new.beside(instr));
    }
    Some(instrs)
}
