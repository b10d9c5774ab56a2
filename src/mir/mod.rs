//! Machine IR: modules, functions and instructions, and their text form.
//!
//! This layer knows no target. It keeps what it does not interpret, and prints it back.
//!
//! ```
//! use eqmir::mir::{Instr, MachineFunction, Operand};
//!
//! let mut function = MachineFunction::new("seven");
//! let entry = function.add_block();
//! let seven = function.add_register("sreg_32");
//! function.push(entry, Instr::new("S_MOV_B32", [Operand::def(seven), Operand::Imm(7)]));
//! function.push(entry, Instr::new("S_ENDPGM", [Operand::Imm(0), Operand::implicit(seven)]));
//! assert!(function.to_string().contains("%0:sreg_32 = S_MOV_B32 7"));
//! ```

mod access;
mod assignment;
mod cfg;
mod edit;
mod function;
mod ids;
mod instr;
pub(crate) mod ir;
mod loops;
mod module;
mod name;
mod operand;
mod promises;
pub(crate) mod scan;
mod shared;
mod text;
pub(crate) mod verify;

pub use access::{Access, AccessFlags, AliasClasses, Object};
#[doc(hidden)]
pub use assignment::{Assignment, LiveSegment};
pub(crate) use cfg::Cfg;
pub use function::MachineFunction;
pub(crate) use function::{Block, Label, RegisterInfo};
pub(crate) use ids::Place;
pub use ids::{BlockId, VReg};
pub use instr::{Instr, InstrFlags, Origin};
pub(crate) use loops::{LoopId, Loops};
pub use module::Module;
pub use name::Name;
pub(crate) use name::name;
pub use operand::{Operand, Reg, RegFlags, RegOperand, Symbolic, SymbolicKind};
pub use promises::{Argument, Promise, TABLE_BYTES};
