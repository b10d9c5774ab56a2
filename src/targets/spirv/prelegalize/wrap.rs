//! `ASSIGN_TYPE`, which carries a result's type to the instruction selector's patterns.

use rustc_hash::FxHashSet;

use super::generic::{self, Llt, add_register, define, operation, read, result, source};
use super::values::Values;
use crate::mir::ir::{EmbeddedIr, IrType};
use crate::mir::{Instr, MachineFunction, name};
use crate::support::error::Error;

/// With those on two integers, the operations that LLVM selects together with their `ASSIGN_TYPE`.
const TYPE_FOLDED: [&str; 15] = [
    "G_FADD",
    "G_FSUB",
    "G_FMUL",
    "G_FDIV",
    "G_FREM",
    "G_FNEG",
    "G_STRICT_FADD",
    "G_STRICT_FSUB",
    "G_STRICT_FMUL",
    "G_STRICT_FDIV",
    "G_STRICT_FREM",
    "G_CONSTANT",
    "G_FCONSTANT",
    "G_SELECT",
    "G_EXTRACT_VECTOR_ELT",
];

fn is_type_folded(instr: &Instr) -> bool {
    [&generic::ARITHMETIC[..], &generic::DIVISIONS, &TYPE_FOLDED]
        .iter()
        .any(|list| list.contains(&operation(instr)))
}

/// Makes each type-folded instruction define a new register, which `ASSIGN_TYPE` turns into the old.
pub(super) fn assign_types(
    function: &mut MachineFunction,
    values: &mut Values,
) -> Result<(), Error> {
    let Values { types, type_of, .. } = values;
    let wrappers = function.all_instrs().filter(|instr| instr.opcode == name!("ASSIGN_TYPE"));
    let wrapped: FxHashSet<_> = wrappers.filter_map(|instr| source(instr, 0)).collect();
    let mut chosen = rustc_hash::FxHashMap::default();
    for instr in function.all_instrs().filter(|instr| is_type_folded(instr)) {
        let subject = result(instr).and_then(|vreg| Some((vreg, Llt::of(function, vreg)?)));
        let (vreg, shape) =
            subject.ok_or_else(|| function.error_at(instr, "the result has no type"))?;
        let known = (vreg.index() < type_of.len()).then(|| type_of[vreg]).flatten();
        // LLVM's own lowering of a builtin keeps the type to itself, and shows only the class.
        let is_float =
            [name!("fid"), name!("vfid")].map(Some).contains(&function.register_class(vreg));
        let ty = match (known, shape.bits()) {
            _ if wrapped.contains(&vreg) => continue,
            (Some(ty), _) => Ok(ty),
            (None, Some(bits)) if is_float => types.lower(
                &IrType::Vector(shape.lanes, IrType::Float(bits).into()),
                &EmbeddedIr::default(),
            ),
            (None, _) => types.of_shape(shape),
        };
        chosen.insert(vreg, (ty.map_err(|why| function.error_at(instr, why))?, shape));
    }
    types.declare(function);
    generic::rewrite(function, |function, mut instr, out| {
        let Some((vreg, &(ty, shape))) = result(&instr).and_then(|v| Some((v, chosen.get(&v)?)))
        else {
            out.push(instr);
            return Ok(());
        };
        let inner = add_register(function, types.class(ty), shape);
        function.registers[vreg].class = Some(types.class(ty));
        instr.regs_mut().take(1).for_each(|operand| operand.reg = inner.into());
        let wrapper = define("ASSIGN_TYPE", vreg, [read(inner), read(types.register(ty))]);
        let wrapper = wrapper.with_flags(instr.flags).beside(&instr);
        out.extend([instr, wrapper]);
        Ok(())
    })
}
