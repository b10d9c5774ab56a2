//! From the target's opcodes back to generic instructions.

use itertools::Itertools;
use rustc_hash::{FxHashMap, FxHashSet};

use super::Key;
use crate::mir::{Instr, MachineFunction, Operand, Origin, VReg, name};
use crate::support::error::Error;
use crate::support::index::IndexVec;
use crate::targets::prelegalize::generic::{
    self, Llt, add_register, arguments, define, read, result,
};

struct Outward<'a> {
    key: &'a Key<'a>,
    out: MachineFunction,
    /// The one register of each constant, by its width and value.
    constants: FxHashMap<(u32, u128), VReg>,
    /// The definitions of those that the input lacks.
    new_constants: Vec<Instr>,
    /// What each of the translated function's registers is here.
    registers: IndexVec<VReg, VReg>,
}

/// The numbers in an opcode's name, which are widths.
fn widths(opcode: &str) -> impl Iterator<Item = Option<u32>> {
    opcode
        .split('_')
        .filter(|word| *word == "ID" || word.starts_with(|c: char| c.is_ascii_digit()))
        .map(|word| word.parse().ok())
}

pub(super) fn translate(
    input: &MachineFunction,
    translated: &MachineFunction,
    key: &Key,
) -> Result<MachineFunction, Error> {
    let mut out = input.with_blocks(input.blocks.clone());
    for _ in input.registers.len()..translated.registers.len() {
        add_register(&mut out, name!("_"), Llt::scalar(64));
    }
    // The constants that come before all that could read them.
    let entry = input.layout.iter().take(1).flat_map(|&entry| input.instrs(entry));
    let header = entry.take_while(|instr| !result(instr).is_some_and(|vreg| key.is_managed[vreg]));
    let constants = header.filter_map(|instr| {
        let (vreg, constant) = result(instr).zip(generic::constant_value(instr))?;
        (Llt::of(input, vreg) == Some(Llt::scalar(constant.0))).then_some((constant, vreg))
    });
    let constants = constants.unique_by(|&(constant, _)| constant).collect();
    let registers = translated.registers().collect();
    let mut this = Outward { key, out, constants, new_constants: Vec::new(), registers };

    // These come first, because a PHI may read one that is further on.
    for instr in translated.all_instrs().filter(|instr| is_move(instr)) {
        if let (Some(vreg), [source]) = (result(instr), arguments(instr)) {
            this.registers[vreg] =
                this.register(source, widths(instr.opcode.as_str()).next().flatten());
        }
    }
    for block in translated.blocks() {
        let mut instrs = Vec::new();
        for instr in translated.instrs(block).iter().filter(|instr| !is_move(instr)) {
            let fault =
                || translated.error_at(instr, "a rule made this, which has no generic form");
            this.instr(instr, &mut instrs).ok_or_else(fault)?;
        }
        this.out.blocks[block].instrs = instrs;
    }
    generic::prepend(&mut this.out, this.new_constants);
    remove_dead_constants(&mut this.out);
    Ok(this.out)
}

fn is_move(instr: &Instr) -> bool {
    instr.opcode.as_str().starts_with("CONSTANT_")
        && arguments(instr).iter().all(|each| each.as_reg().is_none())
}

/// Those with a class are known to LLVM's registry, and stay for LLVM to remove.
fn remove_dead_constants(function: &mut MachineFunction) {
    let read: FxHashSet<VReg> = function.all_instrs().flat_map(Instr::uses).collect();
    let is_dead: IndexVec<VReg, bool> = function
        .registers()
        .map(|vreg| !read.contains(&vreg) && !generic::has_class(function, vreg))
        .collect();
    for block in function.blocks.iter_mut() {
        block.instrs.retain(|instr| {
            instr.opcode != name!("G_CONSTANT") || !instr.defs().all(|vreg| is_dead[vreg])
        });
    }
}

impl Outward<'_> {
    /// The register for an operand, which is `bits` wide if it is a constant.
    fn register(&mut self, operand: &Operand, bits: Option<u32>) -> VReg {
        if let Some(vreg) = generic::register(operand) {
            return self.registers[vreg];
        }
        let bits = bits.unwrap_or(u64::BITS);
        let value = generic::immediate(operand).unwrap_or_default() as u128
            & crate::support::bits::mask(bits as u16);
        *self.constants.entry((bits, value)).or_insert_with(|| {
            let vreg = add_register(&mut self.out, name!("_"), Llt::scalar(bits));
            self.new_constants.push(define(
                "G_CONSTANT",
                vreg,
                [generic::integer_operand(bits, value)],
            ));
            vreg
        })
    }

    fn instr(&mut self, instr: &Instr, out: &mut Vec<Instr>) -> Option<()> {
        let (Origin::Is(number) | Origin::Beside(number)) = instr.origin?;
        let (original, opcode) = (self.key.instrs[number as usize], instr.opcode.as_str());
        let mut new = original.clone();
        let annotation = if instr.is_phi() || instr.is_debug() {
            new.operands.clone_from(&instr.operands);
            generic::replace_reads(&mut new, |vreg| self.registers[vreg]);
            None
        } else if matches!(opcode, "PURE" | "EFFECT" | "NOTE") {
            let is_kept = |operand: &&mut crate::mir::RegOperand| {
                operand.is_read() && operand.vreg().is_some_and(|vreg| self.key.is_managed[vreg])
            };
            for (operand, vreg) in new.regs_mut().filter(is_kept).zip(instr.uses()) {
                operand.reg = self.registers[vreg].into();
            }
            result(original).and_then(|vreg| self.key.annotations[vreg]).cloned()
        } else if ["CAST", "FROM_BITS", "APPLY"].iter().any(|start| opcode.starts_with(start)) {
            let annotation;
            (new, annotation) = self.modelled(instr, original)?;
            Some(annotation)
        } else {
            let (integer, bits) = self.integer(instr)?;
            let vreg = result(instr)?;
            self.out.set_register_type(vreg, &Llt::scalar(bits).to_string());
            new = match instr.origin {
                Some(Origin::Is(_)) => integer.in_place_of(original),
                _ => integer.beside(original),
            };
            Some(generic::integer_annotation(vreg, 1, bits))
        };
        out.extend([new].into_iter().chain(annotation));
        Some(())
    }

    /// An instruction like its model, and its annotation.
    fn modelled(&mut self, instr: &Instr, site: &Instr) -> Option<(Instr, Instr)> {
        let (number, inputs) = arguments(instr).split_last()?;
        let model = self.key.models.get(usize::try_from(generic::immediate(number)?).ok()?)?;
        let (vreg, twin) = result(instr).zip(result(model.instr))?;
        let is_applied = instr.opcode.as_str().starts_with("APPLY");
        let mut inputs =
            inputs.iter().zip(widths(instr.opcode.as_str()).skip(is_applied.into()).chain([None]));
        let mut fill = |operand: &Option<Operand>| {
            operand
                .clone()
                .or_else(|| inputs.next().map(|(input, bits)| read(self.register(input, bits))))
        };
        let operands: Vec<_> = model.operands.iter().map(&mut fill).collect::<Option<_>>()?;
        let new = define(model.instr.opcode.as_str(), vreg, operands).with_flags(model.instr.flags);
        // A load needs its memory operand, which only an instruction of its own kind has.
        let new = if site.opcode == new.opcode && result(site) == Some(vreg) {
            new.in_place_of(site)
        } else if new.opcode == name!("G_LOAD") {
            new.in_place_of(model.instr)
        } else {
            new.beside(site)
        };
        self.out.registers[vreg].ty = self.out.registers[twin].ty.clone();
        let annotation = match self.key.annotations[twin] {
            Some(annotation) => {
                let mut copy = Instr::new(annotation.opcode, annotation.operands.to_vec());
                generic::replace_reads(&mut copy, |_| vreg);
                copy
            }
            // Only the load of a builtin variable comes without one, and those hold integers.
            None => Llt::of(&self.out, vreg).and_then(|shape| {
                Some(generic::integer_annotation(vreg, shape.lanes, shape.bits()?))
            })?,
        };
        Some((new, annotation))
    }

    /// An integer operation, and the width of its result.
    fn integer(&mut self, instr: &Instr) -> Option<(Instr, u32)> {
        let words = instr.opcode.as_str().split('_').collect_vec();
        let widths = widths(instr.opcode.as_str()).collect::<Option<Vec<_>>>()?;
        let (&from, &to) = widths.first().zip(widths.last())?;
        let (opcode, first, bits) = match words[..] {
            ["ICMP", test, _] => {
                let test = generic::symbolic(&format!("intpred({})", test.to_lowercase()));
                ("G_ICMP".into(), Some(test), 1)
            }
            ["TO", "BITS", _] => {
                ("G_INTRINSIC_W_SIDE_EFFECTS".into(), Some(generic::intrinsic_name("bitcast")), to)
            }
            ["CONSTANT", _] => ("COPY".into(), None, to),
            _ => (format!("G_{}", words[0]), None, to),
        };
        let sources = arguments(instr).iter().enumerate().map(|(index, operand)| {
            let is_condition = words[0] == "SELECT" && index == 0;
            read(self.register(operand, Some(if is_condition { 1 } else { from })))
        });
        let new = define(&opcode, result(instr)?, first.into_iter().chain(sources));
        Some((new.with_flags(instr.flags), bits))
    }
}
