//! SPIR-V before legalization: generic instructions, with one opcode for each width.
//!
//! LLVM has no such opcodes. `prelegalize/simplify` translates to them and back, so that rules,
//! semantics and proofs work here as on any other target.

pub(crate) mod prelegalize;
mod tables;

pub(crate) use self::tables::{COMPARISONS, MAX_APPLIED, WIDTHS};
use crate::machine::{
    Architecture, Arg, Bank, Immediate, LazyTables, OpcodeInfo, OperandInfo, Policy, Role, Shape,
    Size, Tables, Target,
};
use crate::mir::{MachineFunction, Name};
use crate::support::bits::Bits;

/// The one CPU.
pub(crate) const CPU: &str = "generic";
/// Scalar integers and truth values.
const INTEGERS: Bank = Bank(1);
/// Every other value. Rules can move these about, but not make one from a constant.
const OTHERS: Bank = Bank(2);

pub(crate) static ARCHITECTURE: Architecture = Architecture {
    name: "spirv",
    triples: &["spirv64", "spirv32"],
    is_described: false,
    tables: LazyTables::new(|| Tables::parse(tables::text().leak())),
    samples: &[(CPU, "")],
    example_cpu: CPU,
    mode_fields: &[],
    instantiate: |_, _, _| Box::new(Spirv),
};

struct Spirv;

impl Target for Spirv {
    fn policy(&self) -> Policy {
        Policy { keeps_poison_flags: true, ..Policy::default() }
    }

    fn describe(&self, _: &mut OpcodeInfo) {}

    fn roles(&self) -> &[(Name, Role)] {
        &[]
    }

    fn banks(&self) -> &[Bank] {
        &[INTEGERS, OTHERS]
    }

    fn entry_mode(&self, _: &MachineFunction) -> Bits {
        Bits::exact(0)
    }

    /// A constant is declared once for the whole module, and any instruction can name it.
    fn immediate(&self, operand: &OperandInfo, value: u128) -> Option<Immediate> {
        (operand.bank != OTHERS).then_some(Immediate { value: value as i64, is_free: true })
    }

    fn is_free_constant(&self, _: u128, _: u16) -> bool {
        true
    }

    /// Types and opaque operations are symbols, which only their own operands can be.
    fn is_legal(&self, _: &OpcodeInfo, _: &[Arg]) -> bool {
        true
    }

    fn size(&self, info: &OpcodeInfo, _: &[Arg]) -> Size {
        let instructions = if info.has_tag("constant") { 0.0 } else { 1.0 };
        Size::new(instructions, 0.0)
    }

    fn movers(&self, shape: Shape) -> &[&'static str] {
        match (shape.bank, shape.bits) {
            (INTEGERS, 1) => &["CONSTANT_1"],
            (INTEGERS, 8) => &["CONSTANT_8"],
            (INTEGERS, 16) => &["CONSTANT_16"],
            (INTEGERS, 32) => &["CONSTANT_32"],
            (INTEGERS, 64) => &["CONSTANT_64"],
            _ => &[],
        }
    }

    fn copy_size(&self, from: Bank, to: Shape) -> Option<Size> {
        (from == to.bank).then(Size::default)
    }

    fn class_for(&self, shape: Shape) -> Option<String> {
        match shape.bank {
            INTEGERS => Some(format!("i{}", shape.bits)),
            OTHERS => Some("id".into()),
            _ => None,
        }
    }
}
