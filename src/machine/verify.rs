//! Checks that a function is well formed.
//!
//! The verifier looks only at instructions and at the target's tables, and shares nothing with the
//! e-graph, so a mistake there cannot hide from it. It finds broken SSA, a flag that is read after its
//! definition was called dead, and operands that do not suit their instruction. It cannot find a
//! well-formed function that computes the wrong thing: the interpreter and the proofs do that.

use std::fmt;

use super::{OpcodeInfo, OperandInfo, Role, Traits, View};
use crate::index::IndexVec;
use crate::mir::{BlockId, Instr, Operand, RegFlags, RegOperand, VReg};

/// What is wrong with a function.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Fault(String);

impl Fault {
    pub fn new(message: impl Into<String>) -> Self {
        Self(message.into())
    }

    fn at(view: &View, instr: &Instr, message: impl fmt::Display) -> Self {
        Self(format!("{message}, in `{}`", view.function.display(instr)))
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

/// Each register is defined once and whole, before every use, and PHIs match their blocks' edges.
pub(crate) fn ssa(view: &View) -> Result<(), Fault> {
    let (function, cfg) = (view.function, &view.cfg);
    if function.attribute("not-ssa").is_some() {
        return Err(Fault::new("it says `isSSA: false`"));
    }
    let label = |vreg: VReg| &function.registers[vreg].label;
    let places = || {
        function.blocks().flat_map(|block| {
            function
                .instrs(block)
                .iter()
                .enumerate()
                .map(move |(index, instr)| (block, index, instr))
        })
    };
    let mut definitions: IndexVec<VReg, Option<(BlockId, usize)>> =
        IndexVec::filled(None, function.registers.len());
    for (block, index, instr) in places() {
        for (operand, vreg) in
            instr.regs().filter(|each| each.is_def()).filter_map(|each| Some((each, each.vreg()?)))
        {
            if operand.subreg.is_some() || definitions[vreg].replace((block, index)).is_some() {
                return Err(Fault::at(
                    view,
                    instr,
                    format_args!("{} is defined more than once, or in parts", label(vreg)),
                ));
            }
        }
    }
    for (block, index, instr) in places().filter(|(.., instr)| !instr.is_debug()) {
        let check = |vreg: VReg, block: BlockId, index: usize| match definitions[vreg] {
            Some((home, at))
                if !cfg.is_reachable(block)
                    || if home == block { at < index } else { cfg.dominates(home, block) } =>
            {
                Ok(())
            }
            _ => Err(Fault::at(
                view,
                instr,
                format_args!("{} is not defined on every path to its use", label(vreg)),
            )),
        };
        if !instr.is_phi() {
            instr.uses().try_for_each(|vreg| check(vreg, block, index))?;
            continue;
        }
        let mut edges = Vec::new();
        for pair in instr.operands.get(1..).unwrap_or_default().chunks(2) {
            let [Operand::Reg(value), Operand::Block(from)] = pair else {
                return Err(Fault::at(view, instr, "a PHI takes pairs of a register and a block"));
            };
            edges.push(*from);
            value
                .vreg()
                .filter(|_| value.is_read())
                .map_or(Ok(()), |vreg| check(vreg, *from, usize::MAX))?;
        }
        edges.sort();
        let is_missing =
            |from: &BlockId| cfg.is_reachable(*from) && edges.binary_search(from).is_err();
        let follows_code =
            function.instrs(block)[..index].last().is_some_and(|before| !before.is_phi());
        if follows_code || cfg.predecessors[block].iter().any(is_missing) {
            return Err(Fault::at(
                view,
                instr,
                "a PHI must start its block and have a value for each predecessor",
            ));
        }
    }
    Ok(())
}

/// Checks a result. `is_new` picks the instructions, by block and position, whose operands we chose.
pub(crate) fn result(view: &View, is_new: impl Fn(BlockId, usize) -> bool) -> Result<(), Fault> {
    ssa(view)?;
    for block in view.function.blocks() {
        let (mut is_flag_dead, mut has_ended) = (false, false);
        for (index, instr) in
            view.function.instrs(block).iter().enumerate().filter(|(_, instr)| !instr.is_debug())
        {
            let flags = || {
                instr
                    .physical_regs()
                    .filter(|(name, _)| view.subtarget.role(*name) == Some(Role::Flag))
                    .map(|(_, operand)| operand)
            };
            if is_flag_dead && flags().any(RegOperand::is_read) {
                return Err(Fault::at(
                    view,
                    instr,
                    "the flag is read after a definition that is called dead",
                ));
            }
            is_flag_dead = flags()
                .find(|flag| flag.is_def())
                .map_or(is_flag_dead, |flag| flag.flags.contains(RegFlags::DEAD));
            if is_new(block, index) {
                let checked = match view.info(instr) {
                    _ if has_ended => Err("it follows a terminator".into()),
                    Some(info) => operands(view, instr, info),
                    None => Err("its opcode is unknown".into()),
                };
                checked.map_err(|message| Fault::at(view, instr, message))?;
            }
            has_ended |= view.has_trait(instr, Traits::TERMINATOR);
        }
    }
    Ok(())
}

/// Whether the instruction is one that the subtarget has and can encode.
pub(crate) fn operands(view: &View, instr: &Instr, info: &OpcodeInfo) -> Result<(), String> {
    let explicit = instr.operands.iter().take_while(|operand| !operand.is_implicit()).count();
    if !info.is_available {
        return Err(format!("{} does not have this instruction", view.subtarget.cpu));
    }
    if explicit < info.operands.len()
        || explicit > info.operands.len() && !info.traits.contains(Traits::VARIADIC)
    {
        return Err(format!("it has {explicit} operands instead of {}", info.operands.len()));
    }
    if let Some((_, described)) = instr
        .operands
        .iter()
        .zip(&info.operands)
        .find(|(operand, described)| !suits(view, operand, described))
    {
        return Err(format!("operand `{}` cannot be this", described.name));
    }
    match view.subtarget.target.is_legal(info, &view.args(instr, info)) {
        true => Ok(()),
        false => Err("its operands cannot be encoded together".into()),
    }
}

fn suits(view: &View, operand: &Operand, described: &OperandInfo) -> bool {
    let (registers, target) = (view.subtarget.registers(), &view.subtarget.target);
    match (operand, described.class) {
        (Operand::Reg(RegOperand { subreg, .. }), Some(wanted))
            if let Some(vreg) = operand.as_reg().and_then(RegOperand::vreg) =>
        {
            let class = match subreg {
                Some(index) => view.subreg(*index).and_then(|part| {
                    Some(registers.part(view.class(vreg)?, part.offset, part.bits)?.1)
                }),
                None => view.class(vreg),
            };
            class.is_some_and(|class| registers.includes(wanted, class))
        }
        (Operand::Imm(value), Some(_)) => {
            target.immediate(described, target.immediate_bits(described, *value)).is_some()
        }
        _ => true,
    }
}
