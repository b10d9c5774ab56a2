//! What an instruction does beyond computing its results, and so how freely it can move.

use crate::machine::{OpcodeInfo, Traits};
use crate::mir::{Instr, InstrFlags};

/// Whether a program can see that the instruction raised a floating-point exception.
pub(crate) fn may_raise(info: &OpcodeInfo, flags: InstrFlags) -> bool {
    info.traits.contains(Traits::FP_EXCEPTION) && !flags.contains(InstrFlags::NOFPEXCEPT)
}

/// Whether the instruction may run where the input does not run it. The caller answers for the
/// physical registers that it writes.
pub(crate) fn may_speculate(info: &OpcodeInfo, instr: &Instr) -> bool {
    !info.traits.intersects(Traits::EFFECTS | Traits::LEAVES_TRACE)
        && !may_raise(info, instr.flags)
        && !instr.is_held()
}
