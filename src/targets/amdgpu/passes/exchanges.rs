//! Takes DPP moves out of the hands of LLVM's `gcn-dpp-combine`, which follows us.
//!
//! LLVM 22's pass merges a move into instructions that exchange the other source, or that have no DPP
//! form at all, and drops a move that a `REG_SEQUENCE` still reads. So extraction [merges](crate::targets::amdgpu::dpp)
//! the moves that can be merged, and the rest are put out of that pass's sight. This needs no help
//! from the plugin, and so holds for MIR text and for the library too.

use crate::analysis::DefUse;
use crate::machine::View;
use crate::mir::{Instr, MachineFunction, Operand, Place, RegFlags, RegOperand, name};
use crate::passes::{Failure, Pass, Purpose, Run};
use crate::targets::amdgpu::Amdgpu;
use crate::targets::amdgpu::dpp::ALL;

/// The positions of a move's operands.
const OLD: usize = 1;
const SOURCE: usize = 2;
const CONTROL: usize = 3;
const ROW_MASK: usize = 4;

/// Makes two moves of a 64-bit one, as LLVM's pass would, so that each half can merge with its reader.
pub(super) struct SplitWideMoves;

impl Pass for SplitWideMoves {
    fn name(&self) -> &'static str {
        "dpp-splitting"
    }

    fn run(&self, view: &View, run: &mut Run) -> Result<Option<MachineFunction>, Failure> {
        let mut result = None;
        let mut halves = Vec::new();
        for (place, instr) in view.places_of(&[name!("V_MOV_B64_DPP_PSEUDO")]) {
            let is_whole = instr.operands[..CONTROL].iter().all(|operand| {
                operand.as_reg().is_some_and(|each| each.vreg().is_some() && each.subreg.is_none())
            });
            let Some(&Operand::Imm(control)) = instr.operands.get(CONTROL) else { continue };
            if Amdgpu::has_wide_dpp(&view.subtarget.features, control) {
                run.refuse_at(
                    view.function,
                    place,
                    "the CPU moves 64 bits at once with this control",
                );
            } else if !is_whole || instr.is_held() {
                run.refuse_at(
                    view.function,
                    place,
                    "it must stay as it is, or names a part of a register",
                );
            } else {
                let function = result.get_or_insert_with(|| view.function.clone());
                halves.extend(split(function, place).map(|half| (place, half)));
                run.count(1);
            }
        }
        if let Some(function) = &mut result {
            function.insert_all(halves);
        }
        Ok(result)
    }
}

/// Makes the move a `REG_SEQUENCE`, and returns the two moves that it reads.
fn split(function: &mut MachineFunction, place: Place) -> [Instr; 2] {
    let wide = function.instr(place).clone();
    let mut parts = vec![wide.operands[0].clone()];
    let halves = [name!("sub0"), name!("sub1")].map(|index| {
        let result = function.add_register("vgpr_32");
        let mut half =
            Instr::new(name!("V_MOV_B32_dpp"), wide.operands.iter().cloned()).beside(&wide);
        half.operands[0] = Operand::def(result);
        for source in half.operands[OLD..=SOURCE].iter_mut().filter_map(Operand::as_reg_mut) {
            *source =
                RegOperand { flags: source.flags - RegFlags::KILLED, ..source.with_subreg(index) };
        }
        parts.extend([Operand::read(result), Operand::SubRegIndex(index)]);
        half
    });
    *function.instr_mut(place) = Instr::new(name!("REG_SEQUENCE"), parts).beside(&wide);
    halves
}

/// Has each move that is left be read only through a copy. LLVM's pass then leaves the move alone,
/// and register allocation removes the copy.
pub(super) struct ShieldMoves;

impl Pass for ShieldMoves {
    fn name(&self) -> &'static str {
        "dpp-shielding"
    }

    fn purpose(&self) -> Purpose {
        Purpose::Safety
    }

    fn run(&self, view: &View, run: &mut Run) -> Result<Option<MachineFunction>, Failure> {
        let opcodes =
            [name!("V_MOV_B32_dpp"), name!("V_MOV_B64_dpp"), name!("V_MOV_B64_DPP_PSEUDO")];
        let moves: Vec<(Place, &Instr)> = view.places_of(&opcodes).collect();
        if moves.is_empty() {
            return Ok(None);
        }
        let def_use = DefUse::new(view.function);
        let mut function = view.function.clone();
        let mut copies = Vec::new();
        for (place, instr) in moves {
            let Some(result) = instr.defs().next() else { continue };
            let next = view.function.instrs(place.block).get(place.index + 1);
            let is_copied =
                next.is_some_and(|next| next.opcode == name!("COPY") && next.uses().eq([result]));
            if is_copied && def_use.reads(result) == 1 {
                continue;
            }
            let class = function.register_class(result).unwrap_or(name!("vgpr_32"));
            copies.push((place.next(), function.copy_result(place, class)));
            // An `old` that no lane keeps would only cost a move into the result's register.
            if let Some([Operand::Imm(ALL), Operand::Imm(ALL), Operand::Imm(zeroes), ..]) =
                instr.operands.get(ROW_MASK..)
                && *zeroes != 0
            {
                let unread = function.add_register(class);
                function.instr_mut(place).operands[OLD] = Operand::undefined(unread);
            }
        }
        if copies.is_empty() {
            return Ok(None);
        }
        run.count(copies.len());
        function.insert_all(copies);
        Ok(Some(function))
    }
}
