//! Reading and editing generic instructions, as LLVM's IR translator leaves them.

use std::fmt;

use crate::mir::{
    Instr, MachineFunction, Name, Operand, Reg, RegFlags, RegOperand, Symbolic, SymbolicKind, VReg,
    name,
};
use crate::support::error::Error;

const INTRINSIC_PREFIX: &str = "intrinsic(@llvm.spv.";

/// The operations on two integers that are safe on any operands.
pub(super) const ARITHMETIC: [&str; 9] =
    ["G_ADD", "G_SUB", "G_MUL", "G_AND", "G_OR", "G_XOR", "G_SHL", "G_LSHR", "G_ASHR"];
pub(super) const DIVISIONS: [&str; 4] = ["G_SDIV", "G_UDIV", "G_SREM", "G_UREM"];

/// A register's low-level type: `s32`, `p1` or `<4 x s32>`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Llt {
    /// 1 for a scalar.
    pub lanes: u32,
    pub element: Element,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Element {
    Bits(u32),
    /// A pointer into this address space.
    Pointer(u32),
}

impl Llt {
    pub fn scalar(bits: u32) -> Self {
        Self { lanes: 1, element: Element::Bits(bits) }
    }

    pub fn of(function: &MachineFunction, vreg: VReg) -> Option<Self> {
        let text = function.registers[vreg].ty.as_deref()?;
        let (lanes, element) = match text.strip_prefix('<') {
            Some(vector) => vector.strip_suffix('>')?.split_once(" x ")?,
            None => ("1", text),
        };
        let element = match element.split_at_checked(1)? {
            ("s", bits) => Element::Bits(bits.parse().ok().filter(|&bits| bits > 0)?),
            ("p", space) => Element::Pointer(space.parse().ok()?),
            _ => return None,
        };
        Some(Self { lanes: lanes.parse().ok()?, element })
    }

    /// The width of each element, unless those are pointers.
    pub fn bits(self) -> Option<u32> {
        match self.element {
            Element::Bits(bits) => Some(bits),
            Element::Pointer(_) => None,
        }
    }
}

impl fmt::Display for Llt {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let element = match self.element {
            Element::Bits(bits) => format!("s{bits}"),
            Element::Pointer(space) => format!("p{space}"),
        };
        if self.lanes == 1 {
            f.write_str(&element)
        } else {
            write!(f, "<{} x {element}>", self.lanes)
        }
    }
}

/// The name of a SPIR-V intrinsic without its `llvm.spv.`, or else the opcode.
pub(super) fn operation(instr: &Instr) -> &str {
    intrinsic(instr).map_or(instr.opcode.as_str(), |(name, _)| name)
}

/// The operands after the results, and after an intrinsic's name.
pub(super) fn arguments(instr: &Instr) -> &[Operand] {
    &instr.operands[first_argument(instr)..]
}

pub(super) fn arguments_mut(instr: &mut Instr) -> &mut [Operand] {
    let first = first_argument(instr);
    &mut instr.operands[first..]
}

fn first_argument(instr: &Instr) -> usize {
    intrinsic(instr).map_or_else(|| result_count(instr), |(_, position)| position + 1)
}

fn result_count(instr: &Instr) -> usize {
    instr.operands.iter().take_while(|each| each.as_reg().is_some_and(RegOperand::is_def)).count()
}

fn intrinsic(instr: &Instr) -> Option<(&str, usize)> {
    let position = result_count(instr);
    let name = text(instr.operands.get(position)?)?.strip_prefix(INTRINSIC_PREFIX)?;
    Some((name.strip_suffix(')')?, position))
}

pub(super) fn is_spirv(instr: &Instr) -> bool {
    instr.opcode.as_str().starts_with("Op") || intrinsic(instr).is_some()
}

/// Whether the instruction only tells the type of its first argument.
pub(super) fn is_annotation(instr: &Instr) -> bool {
    matches!(operation(instr), "assign.type" | "assign.ptr.type")
}

pub(super) fn result(instr: &Instr) -> Option<VReg> {
    instr.defs().next()
}

/// The register that is argument number `index`.
pub(super) fn source(instr: &Instr, index: usize) -> Option<VReg> {
    register(arguments(instr).get(index)?)
}

pub(super) fn register(operand: &Operand) -> Option<VReg> {
    operand.as_reg()?.vreg()
}

pub(super) fn text(operand: &Operand) -> Option<&str> {
    match operand {
        Operand::Symbolic(symbolic) => Some(symbolic.text()),
        _ => None,
    }
}

pub(super) fn immediate(operand: &Operand) -> Option<i64> {
    match operand {
        Operand::Imm(value) => Some(*value),
        _ => None,
    }
}

/// The width and the bits of an integer such as `i8 -3` or `i1 true`.
pub(super) fn integer(text: &str) -> Option<(u32, u128)> {
    let (ty, value) = text.trim().split_once(' ')?;
    let bits = ty.strip_prefix('i')?.parse().ok().filter(|bits| (1..=u128::BITS).contains(bits))?;
    let value = match value {
        "true" => 1,
        "false" => 0,
        _ => value.parse().or_else(|_| value.parse::<i128>().map(|value| value as u128)).ok()?,
    };
    Some((bits, value & (u128::MAX >> (u128::BITS - bits))))
}

/// The value of a `G_CONSTANT`.
pub(super) fn constant_value(instr: &Instr) -> Option<(u32, u128)> {
    (instr.opcode == name!("G_CONSTANT")).then(|| integer(text(arguments(instr).first()?)?))?
}

/// An integer operand, spelt as LLVM prints it.
pub(super) fn integer_operand(bits: u32, value: u128) -> Operand {
    let spare = u128::BITS - bits;
    match bits {
        1 => symbolic(&format!("i1 {}", value & 1 == 1)),
        _ => symbolic(&format!("i{bits} {}", (value << spare) as i128 >> spare)),
    }
}

pub(super) fn symbolic(text: &str) -> Operand {
    Operand::Symbolic(Symbolic::new(SymbolicKind::Other, text))
}

/// A read that shows the register's type, as LLVM's do.
pub(super) fn read(vreg: VReg) -> Operand {
    RegOperand { shows_type: true, ..RegOperand::new(vreg, RegFlags::empty()) }.into()
}

pub(super) fn define(
    opcode: &str,
    vreg: VReg,
    sources: impl IntoIterator<Item = Operand>,
) -> Instr {
    Instr::new(opcode, [Operand::def(vreg)].into_iter().chain(sources))
}

/// Tells LLVM's pass that `vreg` holds integers of this shape.
pub(super) fn integer_annotation(vreg: VReg, lanes: u32, bits: u32) -> Instr {
    let ty = if lanes == 1 { format!("i{bits}") } else { format!("<{lanes} x i{bits}>") };
    let metadata = symbolic(&format!("!{{{ty} poison}}"));
    Instr::new(
        name!("G_INTRINSIC_W_SIDE_EFFECTS"),
        [intrinsic_name("assign.type"), read(vreg), metadata],
    )
}

pub(super) fn intrinsic_name(name: &str) -> Operand {
    symbolic(&format!("{INTRINSIC_PREFIX}{name})"))
}

pub(super) fn add_register(function: &mut MachineFunction, class: Name, ty: Llt) -> VReg {
    let declaration = function.registers.iter().next().and_then(|first| first.declaration.as_ref());
    let declaration = declaration.map(|_| ", preferred-register: '', flags: [  ]".into());
    let vreg = function.add_register(class);
    function.registers[vreg].ty = Some(ty.to_string().into());
    function.registers[vreg].declaration = declaration;
    vreg
}

pub(super) fn has_class(function: &MachineFunction, vreg: VReg) -> bool {
    function.register_class(vreg).is_some_and(|class| class != name!("_"))
}

pub(super) fn replace_reads(instr: &mut Instr, replacement: impl Fn(VReg) -> VReg) {
    for operand in instr.regs_mut().filter(|operand| !operand.is_def()) {
        if let Reg::Virtual(vreg) = &mut operand.reg {
            *vreg = replacement(*vreg);
        }
    }
}

/// Puts what `edit` pushes in the place of each instruction. `edit` sees the function's registers,
/// but not the block that it is working on.
pub(super) fn rewrite(
    function: &mut MachineFunction,
    mut edit: impl FnMut(&mut MachineFunction, Instr, &mut Vec<Instr>) -> Result<(), Error>,
) -> Result<(), Error> {
    for block in function.layout.clone() {
        let old = std::mem::take(&mut function.blocks[block].instrs);
        let mut new = Vec::with_capacity(old.len());
        old.into_iter().try_for_each(|instr| edit(function, instr, &mut new))?;
        function.blocks[block].instrs = new;
    }
    Ok(())
}

/// Adds instructions to the entry block, right after the function's own parameters.
pub(super) fn prepend(function: &mut MachineFunction, new: Vec<Instr>) {
    let Some(&entry) = function.layout.first() else { return };
    let instrs = &mut function.blocks[entry].instrs;
    let header = instrs
        .iter()
        .position(|instr| matches!(operation(instr), "OpFunction" | "OpFunctionParameter"));
    let start = header.map_or(0, |header| header + 1);
    let is_parameter = |instr: &&Instr| instr.opcode == name!("OpFunctionParameter");
    let at = start + instrs[start..].iter().take_while(is_parameter).count();
    instrs.splice(at..at, new);
}

pub(super) fn malformed(function: &MachineFunction, instr: &Instr) -> Error {
    function.error_at(instr, format_args!("these are not the operands of `{}`", operation(instr)))
}
