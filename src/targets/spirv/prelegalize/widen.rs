//! Integers of widths that SPIR-V lacks, such as `i5`.
//!
//! Each lives in the next width that it has, its *container*, with the spare bits clear. [`mask`]
//! adds the instructions that keep those bits clear, and that fill them with the sign for a signed
//! operation. They change nothing at the odd width itself, so the function stays right whether or
//! not the registers are then widened, by [`relabel`] or by LLVM.

use itertools::Itertools;
use rustc_hash::FxHashMap;

use super::generic::{self, Element, Llt, add_register, arguments, define, operation, read};
use crate::mir::{Instr, InstrFlags, MachineFunction, Operand, VReg, name};
use crate::support::error::Error;
use crate::support::index::IndexVec;

/// The widest integer that LLVM lets into SPIR-V.
const MAX_BITS: u32 = 128;

pub(super) fn container(bits: u32) -> u32 {
    if bits == 1 { 1 } else { bits.clamp(8, 1 << 31).next_power_of_two() }
}

/// The lanes and the width of a register of odd width.
fn odd_shape(function: &MachineFunction, vreg: VReg) -> Option<(u32, u32)> {
    let shape = Llt::of(function, vreg)?;
    shape
        .bits()
        .filter(|&bits| container(bits) != bits || bits > MAX_BITS)
        .map(|bits| (shape.lanes, bits))
}

/// What an operation needs in order to be right in containers.
#[derive(Clone, Copy)]
struct Needs {
    /// How many of its first register operands it reads as signed.
    signed: usize,
    /// Whether its result may have spare bits set.
    spills: bool,
}

fn needs(instr: &Instr, bits: u32) -> Option<Needs> {
    const ALL: usize = usize::MAX;
    let (signed, spills) = match operation(instr) {
        // Memory would be touched beyond the value's own bytes.
        "G_LOAD" | "G_STORE" | "load" | "store" if bits.div_ceil(8) * 8 != container(bits) => {
            return None;
        }
        "G_ADD"
        | "G_SUB"
        | "G_MUL"
        | "G_SHL"
        | "G_TRUNC"
        | "G_FPTOSI"
        | "G_FPTOUI"
        | "G_PTRTOINT"
        | "G_LOAD"
        | "load"
        | "G_IMPLICIT_DEF"
        | "G_FREEZE"
        | "OpFunctionParameter"
        | "OpFunctionCall"
        | "extractv"
        | "extractelt"
        | "G_EXTRACT_VECTOR_ELT" => (0, true),
        "G_SEXT" | "G_SDIV" | "G_SREM" | "G_SMIN" | "G_SMAX" | "G_ABS" | "G_SCMP" => (ALL, true),
        "G_UCMP" => (0, true),
        "G_ASHR" => (1, true),
        "G_SITOFP" | "gep" => (ALL, false),
        "G_ICMP" => {
            let is_signed = generic::text(arguments(instr).first()?)?.starts_with("intpred(s");
            (if is_signed { ALL } else { 0 }, false)
        }
        "G_AND"
        | "G_OR"
        | "G_XOR"
        | "G_LSHR"
        | "G_UDIV"
        | "G_UREM"
        | "G_UMIN"
        | "G_UMAX"
        | "G_ZEXT"
        | "G_ANYEXT"
        | "G_UITOFP"
        | "G_INTTOPTR"
        | "G_CTPOP"
        | "G_SELECT"
        | "G_PHI"
        | "COPY"
        | "G_CONSTANT"
        | "G_BUILD_VECTOR"
        | "G_SHUFFLE_VECTOR"
        | "G_INSERT_VECTOR_ELT"
        | "G_STORE"
        | "store"
        | "insertelt"
        | "insertv"
        | "switch"
        | "const.composite"
        | "track.constant"
        | "init.global"
        | "OpReturnValue"
        | "FAKE_USE" => (0, false),
        _ if is_note(instr) => (0, false),
        _ => return None,
    };
    (bits <= MAX_BITS).then_some(Needs { signed, spills })
}

/// Whether the instruction speaks of a register without reading its value.
pub(super) fn is_note(instr: &Instr) -> bool {
    let operation = operation(instr);
    instr.is_debug()
        || operation.starts_with("assign.")
        || matches!(operation, "OpName" | "OpDecorate")
}

#[derive(Default)]
struct Masker {
    constants: FxHashMap<(u32, u32, u128), VReg>,
    /// The definitions of `constants`.
    definitions: Vec<Instr>,
}

impl Masker {
    fn constant(
        &mut self,
        function: &mut MachineFunction,
        lanes: u32,
        bits: u32,
        value: u128,
    ) -> VReg {
        if let Some(&vreg) = self.constants.get(&(lanes, bits, value)) {
            return vreg;
        }
        let (opcode, operands) = match lanes {
            1 => ("G_CONSTANT", vec![generic::integer_operand(bits, value)]),
            _ => (
                "G_BUILD_VECTOR",
                vec![read(self.constant(function, 1, bits, value)); lanes as usize],
            ),
        };
        let vreg = add_register(function, name!("_"), Llt { lanes, element: Element::Bits(bits) });
        self.definitions.push(define(opcode, vreg, operands));
        *self.constants.entry((lanes, bits, value)).or_insert(vreg)
    }

    /// Appends `from OPCODE value` in a new register.
    fn apply(
        &mut self,
        function: &mut MachineFunction,
        (opcode, from, value): (&str, VReg, u128),
        (lanes, bits): (u32, u32),
        out: &mut Vec<Instr>,
    ) -> VReg {
        let constant = self.constant(function, lanes, bits, value);
        let vreg = add_register(function, name!("_"), Llt { lanes, element: Element::Bits(bits) });
        out.push(define(opcode, vreg, [read(from), read(constant)]));
        out.push(generic::integer_annotation(vreg, lanes, bits));
        vreg
    }
}

/// Returns whether there was anything to do. On an error the function is as it was.
pub(crate) fn mask(function: &mut MachineFunction) -> Result<bool, Error> {
    let odd: IndexVec<VReg, _> =
        function.registers().map(|vreg| odd_shape(function, vreg)).collect();
    if odd.iter().all(Option::is_none) {
        return Ok(false);
    }
    let widest = |instr: &Instr| {
        instr.defs().chain(instr.uses()).filter_map(|vreg| odd[vreg]).map(|(_, bits)| bits).max()
    };
    let mut is_read = IndexVec::filled(false, function.registers.len());
    for instr in function.all_instrs().filter(|instr| !is_note(instr)) {
        if let Some(bits) = widest(instr).filter(|&bits| needs(instr, bits).is_none()) {
            let message = format!("`{}` cannot be widened from i{bits}", operation(instr));
            return Err(function.error_at(instr, message));
        }
        instr.uses().for_each(|vreg| is_read[vreg] = true);
    }

    // All masks are made first, because a PHI may read a value that is defined further on.
    let mut masker = Masker::default();
    let mut masks = FxHashMap::default();
    let spills = |instr: &&Instr| {
        widest(instr).and_then(|bits| needs(instr, bits)).is_some_and(|needs| needs.spills)
    };
    let spilling = function.all_instrs().filter(spills).filter_map(generic::result).collect_vec();
    let mut clean: IndexVec<VReg, VReg> = function.registers().collect();
    for vreg in spilling.into_iter().filter(|&vreg| is_read[vreg]) {
        let Some(shape @ (_, bits)) = odd[vreg] else { continue };
        let ones = ("G_AND", vreg, u128::MAX >> (u128::BITS - bits));
        clean[vreg] = masker.apply(function, ones, shape, masks.entry(vreg).or_default());
    }
    let mut of_parameters = Vec::new();
    generic::rewrite(function, |function, mut instr, out| {
        let needs =
            widest(&instr).and_then(|bits| needs(&instr, bits)).filter(|_| !is_note(&instr));
        let Some(needs) = needs else {
            out.push(instr);
            return Ok(());
        };
        instr.flags -= InstrFlags::NSW | InstrFlags::NUW | InstrFlags::SAMESIGN;
        let sources = generic::arguments_mut(&mut instr).iter_mut().filter_map(Operand::as_reg_mut);
        for (index, operand) in sources.enumerate() {
            let Some((vreg, shape)) = operand.vreg().and_then(|vreg| Some((vreg, odd[vreg]?)))
            else {
                continue;
            };
            let mut value = clean[vreg];
            // `(x ^ sign) - sign` extends the sign into however many spare bits there are.
            for opcode in ["G_XOR", "G_SUB"].into_iter().filter(|_| index < needs.signed) {
                value = masker.apply(function, (opcode, value, 1 << (shape.1 - 1)), shape, out);
            }
            operand.reg = value.into();
        }
        let mask = generic::result(&instr).and_then(|vreg| masks.remove(&vreg)).unwrap_or_default();
        let is_parameter = instr.opcode == name!("OpFunctionParameter");
        out.push(instr);
        if is_parameter { &mut of_parameters } else { out }.extend(mask);
        Ok(())
    })?;
    generic::prepend(function, [masker.definitions, of_parameters].concat());
    Ok(true)
}

/// Gives each register and constant of odd width the width of its container.
pub(super) fn relabel(function: &mut MachineFunction) -> Result<(), Error> {
    for vreg in function.registers() {
        if let Some((lanes, bits)) = odd_shape(function, vreg) {
            let shape = Llt { lanes, element: Element::Bits(container(bits)) };
            function.registers[vreg].ty = Some(shape.to_string().into());
        }
    }
    generic::rewrite(function, |function, mut instr, out| {
        if let Some((bits, value)) =
            generic::constant_value(&instr).filter(|&(bits, _)| container(bits) != bits)
        {
            generic::arguments_mut(&mut instr)[0] =
                generic::integer_operand(container(bits), value);
        }
        let keeps_shape =
            instr.defs().chain(instr.uses()).map(|vreg| Llt::of(function, vreg)).all_equal();
        if matches!(operation(&instr), "G_TRUNC" | "G_ZEXT" | "G_SEXT" | "G_ANYEXT") && keeps_shape
        {
            (instr.opcode, instr.flags) = (name!("COPY"), InstrFlags::empty());
        }
        out.push(instr);
        Ok(())
    })
}
