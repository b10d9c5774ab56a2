//! Checks that a function is in SSA form. [`machine::verify`](crate::machine::verify) adds the
//! checks that need a target.

use std::fmt;

use super::{BlockId, Cfg, Instr, MachineFunction, Operand, VReg};
use crate::support::index::IndexVec;

/// What is wrong with a function.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Fault(String);

impl Fault {
    pub fn new(message: impl Into<String>) -> Self {
        Self(message.into())
    }

    pub fn at(function: &MachineFunction, instr: &Instr, message: impl fmt::Display) -> Self {
        Self(format!("{message}, in `{}`", function.display(instr)))
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

/// Each register is defined once and whole, before every use, and PHIs match their blocks' edges.
pub(crate) fn ssa(function: &MachineFunction, cfg: &Cfg) -> Result<(), Fault> {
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
                    function,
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
                function,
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
                return Err(Fault::at(
                    function,
                    instr,
                    "a PHI takes pairs of a register and a block",
                ));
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
                function,
                instr,
                "a PHI must start its block and have a value for each predecessor",
            ));
        }
    }
    Ok(())
}
