//! The steps of the pass, in order.

use rustc_hash::FxHashMap;

use super::generic::{self, define, has_class, malformed, read, result, source};
use super::values::{self, Values};
use super::{control, intrinsics, repair, widen, wrap};
use crate::mir::ir::EmbeddedIr;
use crate::mir::{Instr, MachineFunction, VReg};
use crate::support::error::{Error, ErrorKind};
use crate::support::index::IndexVec;

/// Checks and repairs the input.
pub(crate) fn prepare(function: &mut MachineFunction, ir: &EmbeddedIr) -> Result<(), Error> {
    check(function)?;
    repair::recover_metadata(function, ir)
}

pub(crate) fn run(
    function: &mut MachineFunction,
    ir: &EmbeddedIr,
    assigns_types: bool,
) -> Result<(), Error> {
    intrinsics::fold(function, ir)?;
    if widen::mask(function)? {
        widen::relabel(function)?;
    }
    let mut values = values::analyze(function, ir)?;
    assign_classes(function, &values);
    merge(function, &values)?;
    values.types.declare(function);
    lower_typed(function, &values)?;
    control::lower_switches(function)?;
    control::add_branches(function);
    if assigns_types {
        wrap::assign_types(function, &mut values)?;
    }
    Ok(())
}

fn check(function: &MachineFunction) -> Result<(), Error> {
    let triple = function.attribute("target-triple").unwrap_or("spirv64");
    if !triple.starts_with("spirv32") && !triple.starts_with("spirv64") {
        let message = format!("pre-legalization is for spirv32 and spirv64, not `{triple}`");
        return Err(Error::new(ErrorKind::Target, message));
    }
    let mut is_defined = IndexVec::filled(false, function.registers.len());
    for instr in function.all_instrs() {
        if instr.defs().any(|vreg| std::mem::replace(&mut is_defined[vreg], true)) {
            return Err(function.error_at(instr, "this register is already defined"));
        }
    }
    Ok(())
}

/// A class that LLVM has already given stands.
fn assign_classes(function: &mut MachineFunction, values: &Values) {
    for (vreg, &leader) in values.leaders.entries() {
        if has_class(function, vreg) && !has_class(function, leader) {
            function.registers[leader].class = function.registers[vreg].class;
        }
    }
    for vreg in function.registers() {
        if let Some(ty) = values.type_of[vreg].or(values.nulls.get(&vreg).copied())
            && !has_class(function, vreg)
        {
            function.registers[vreg].class = Some(values.types.class(ty));
        }
    }
}

/// Keeps one register for each value, and drops the annotations.
fn merge(function: &mut MachineFunction, values: &Values) -> Result<(), Error> {
    let Some(&entry) = function.layout.first() else { return Ok(()) };
    let mut hoisted: FxHashMap<VReg, Option<Instr>> =
        values.hoisted.iter().map(|&vreg| (vreg, None)).collect();
    function.instrs(entry).iter().filter_map(result).for_each(|vreg| drop(hoisted.remove(&vreg)));
    generic::rewrite(function, |_, mut instr, out| {
        if generic::is_annotation(&instr) || instr.defs().any(|vreg| values.leaders[vreg] != vreg) {
            return Ok(());
        }
        generic::replace_reads(&mut instr, |vreg| values.leaders[vreg]);
        match result(&instr).and_then(|vreg| hoisted.get_mut(&vreg)) {
            Some(slot) => *slot = Some(instr),
            None => out.push(instr),
        }
        Ok(())
    })?;
    let instrs = &mut function.blocks[entry].instrs;
    let end = instrs.iter().position(control::is_closing).unwrap_or(instrs.len());
    instrs.splice(end..end, values.hoisted.iter().filter_map(|vreg| hoisted.remove(vreg)?));
    Ok(())
}

/// Lowers what names its type in an operand: the casts that are left, and null objects.
fn lower_typed(function: &mut MachineFunction, values: &Values) -> Result<(), Error> {
    generic::rewrite(function, |function, instr, out| {
        let type_operand = |ty| read(values.types.register(ty));
        out.push(match result(&instr) {
            Some(vreg) if values::is_cast(&instr) => {
                let (ty, from) = values.type_of[vreg]
                    .zip(source(&instr, 0))
                    .ok_or_else(|| malformed(function, &instr))?;
                define("OpBitcast", vreg, [type_operand(ty), read(from)]).beside(&instr)
            }
            Some(vreg) if values.nulls.contains_key(&vreg) => {
                define("OpConstantNull", vreg, [type_operand(values.nulls[&vreg])]).beside(&instr)
            }
            _ => instr,
        });
        Ok(())
    })
}
