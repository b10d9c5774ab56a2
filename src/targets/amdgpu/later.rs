//! What LLVM's SDWA and branch peepholes will make of an instruction after us.

use smallvec::SmallVec;

use super::format::Format;
use super::{Amdgpu, SGPR};
use crate::machine::{Arg, LaterPasses, Merge, OpcodeInfo};

impl LaterPasses for Amdgpu {
    fn may_merge(&self, info: &OpcodeInfo) -> bool {
        let selects = Format::from_bits_retain(info.notes).contains(Format::MAY_SELECT);
        self.has_sdwa && selects
    }

    fn merge(&self, info: &OpcodeInfo, args: &[Arg]) -> Option<Merge> {
        use Arg::{Imm, Reg};
        if !self.may_merge(info) {
            return None;
        }
        let operands = || info.sources().iter().zip(&args[info.defs..]);
        let is_plain = operands().all(|(operand, arg)| operand.default.is_none() || *arg == Imm(0));
        let sources: SmallVec<[Arg; 3]> =
            operands().filter(|each| each.0.default.is_none()).map(|each| *each.1).collect();
        let operation =
            ["_opsel_e64", "_e64", "_e32"].iter().find_map(|form| info.text.strip_suffix(form));
        match (operation.filter(|_| is_plain)?, &sources[..]) {
            ("V_AND_B32", [Imm(0xff | 0xffff), Reg(..)] | [Reg(..), Imm(0xff | 0xffff)])
            | ("V_LSHRREV_B32" | "V_ASHRREV_I32", [Imm(16 | 24), Reg(..)])
            | ("V_LSHRREV_B16" | "V_ASHRREV_I16", [Imm(8), Reg(..)])
            | (
                "V_BFE_U32" | "V_BFE_I32",
                [Reg(..), Imm(0 | 8 | 16 | 24), Imm(8)] | [Reg(..), Imm(0 | 16), Imm(16)],
            ) => Some(Merge::IntoReaders),
            ("V_LSHLREV_B32", [Imm(16 | 24), Reg(..)]) | ("V_LSHLREV_B16", [Imm(8), Reg(..)]) => {
                Some(Merge::IntoProducer)
            }
            _ => None,
        }
    }

    fn takes(&self, host: &OpcodeInfo) -> bool {
        Format::from_bits_retain(host.notes).contains(Format::TAKES_SELECTION)
    }

    fn needs_form(&self, info: &OpcodeInfo, args: &[Arg]) -> bool {
        const LANES: Arg = Arg::Reg(SGPR, u64::MAX);
        // A branch on a constant, which LLVM knows by this AND.
        matches!(args, [_, LANES, Arg::Imm(0 | -1)] | [_, Arg::Imm(0 | -1), LANES])
            && info.text.starts_with("S_AND_B")
    }
}
