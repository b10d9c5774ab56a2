//! Lets the rules see inline assembly that is just one instruction, and is not volatile.

use itertools::Itertools;

use super::{Failure, Pass, Purpose, Run};
use crate::machine::{OpcodeInfo, View};
use crate::mir::{Instr, MachineFunction, Operand, VReg, name};

pub(crate) struct ReadAssembly;

impl Pass for ReadAssembly {
    fn name(&self) -> &'static str {
        "inline-assembly"
    }

    fn purpose(&self) -> Purpose {
        Purpose::Preparation
    }

    fn run(&self, view: &View, _: &mut Run) -> Result<Option<MachineFunction>, Failure> {
        Ok(without_assembly(view))
    }
}

/// The function with an instruction for each such statement, if it has any.
pub(crate) fn without_assembly(view: &View) -> Option<MachineFunction> {
    let statements = view.function.code().filter(|(_, instr)| instr.opcode == name!("INLINEASM"));
    let statements = statements.filter_map(|(place, instr)| Some((place, read(view, instr)?)));
    let mut result = None;
    for (place, (info, registers)) in statements.collect_vec().into_iter().rev() {
        let function = result.get_or_insert_with(|| view.function.clone());
        let statement = view.function.instr(place);
        let code = instructions(function, info, &registers);
        let code = code.into_iter().map(|instr| instr.beside(statement));
        function.blocks[place.block].instrs.splice(place.index..=place.index, code);
    }
    result
}

/// The statement's opcode, with its result and its sources.
fn read<'v>(view: &View<'v>, instr: &Instr) -> Option<(&'v OpcodeInfo, Vec<VReg>)> {
    let [Operand::Symbolic(symbol), Operand::Imm(0), ..] = &instr.operands[..] else { return None };
    let (_, text) = symbol.text().strip_suffix('"')?.split_once("&\"")?;
    let info = view.subtarget.opcode(view.subtarget.target.opcode_of_assembly(text)?)?;
    let is_plain = |(index, each): (usize, &crate::mir::RegOperand)| {
        each.vreg().filter(|_| {
            each.subreg.is_none() && each.is_def() == (index == 0) && (index == 0 || each.is_read())
        })
    };
    let registers: Vec<VReg> = instr.regs().enumerate().map(is_plain).collect::<Option<_>>()?;
    let operands = info.operands.iter().filter(|it| it.class.is_some() && it.default.is_none());
    let shapes = registers.iter().map(|&vreg| view.shape(vreg));
    (info.is_available && operands.map(|it| it.shape()).eq(shapes)).then_some((info, registers))
}

/// The instruction, between copies that give each register the class that it needs.
fn instructions(
    function: &mut MachineFunction,
    info: &OpcodeInfo,
    registers: &[VReg],
) -> Vec<Instr> {
    let copy = |to, from| Instr::new(name!("COPY"), [Operand::def(to), Operand::read(from)]);
    let (mut before, mut after, mut operands) = (Vec::new(), Vec::new(), Vec::new());
    let mut given = registers.iter();
    for (index, operand) in info.operands.iter().enumerate() {
        let class = operand.class_name.filter(|_| operand.default.is_none());
        let Some((class, &outer)) = class.and_then(|class| Some((class, given.next()?))) else {
            operands.push(operand.constant(operand.default.unwrap_or(0)));
            continue;
        };
        let inner = function.add_register(class);
        if index < info.defs {
            operands.push(Operand::def(inner));
            after.push(copy(outer, inner));
        } else {
            operands.push(Operand::read(inner));
            before.push(copy(inner, outer));
        }
    }
    [before, vec![Instr::new(info.name, operands)], after].concat()
}
