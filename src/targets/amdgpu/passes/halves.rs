//! Mends the ways in which LLVM's selector names a half of a register, and its later passes cannot follow.

use crate::machine::View;
use crate::mir::{Instr, MachineFunction, Operand, Place, Reg, RegFlags, RegOperand, name};
use crate::passes::{Failure, Pass, Purpose, Run, Stage};
use crate::targets::amdgpu::SGPR;

/// Moves the high half of a VGPR down before it is copied to an SGPR.
///
/// LLVM 23 keeps such a value in the VGPR instead, and forgets which half it was.
pub(super) struct UniformHalves;

impl Pass for UniformHalves {
    fn name(&self) -> &'static str {
        "uniform-halves"
    }

    fn stage(&self) -> Stage {
        Stage::Selected
    }

    fn purpose(&self) -> Purpose {
        Purpose::Safety
    }

    fn run(&self, view: &View, run: &mut Run) -> Result<Option<MachineFunction>, Failure> {
        let is_scalar = |each: &RegOperand| each.vreg().map(|vreg| view.shape(vreg).bank == SGPR);
        let mut result = None;
        let mut shifts = Vec::new();
        for (place, instr) in view.places_of(&[name!("COPY")]) {
            if let [Operand::Reg(to), Operand::Reg(from), ..] = &instr.operands[..]
                && is_scalar(to) == Some(true)
                && is_scalar(from) == Some(false)
                && let Some((word, true)) = half_read(view, from)
            {
                let function = result.get_or_insert_with(|| view.function.clone());
                let low = function.add_register("vgpr_32");
                let exec = Operand::implicit(Reg::Physical(name!("exec")));
                let operands = [Operand::def(low), Operand::Imm(16), word.into(), exec];
                shifts
                    .push((place, Instr::new(name!("V_LSHRREV_B32_e64"), operands).beside(instr)));
                function.instr_mut(place).operands[1] = Operand::read(low);
                run.count(1);
            }
        }
        if let Some(function) = &mut result {
            function.insert_all(shifts);
        }
        Ok(result)
    }
}

/// Gives a read of half an SGPR the whole register, with a high half moved down first.
///
/// An SGPR has no halves, and whatever wants 16 bits takes its low ones. LLVM's own folding drops
/// the subregister, and so reads the low half for the high one.
pub(super) struct ScalarHalves;

impl Pass for ScalarHalves {
    fn name(&self) -> &'static str {
        "scalar-halves"
    }

    fn purpose(&self) -> Purpose {
        Purpose::Safety
    }

    fn run(&self, view: &View, run: &mut Run) -> Result<Option<MachineFunction>, Failure> {
        if !view.names_part_of_width(16) {
            return Ok(None);
        }
        let mut result = None;
        let mut moves = Vec::new();
        for (place, instr) in view.function.code().filter(|(_, instr)| !instr.is_phi()) {
            for (index, operand) in instr.operands.iter().enumerate() {
                let Some((word, is_high)) =
                    operand.as_reg().and_then(|each| scalar_half(view, each))
                else {
                    continue;
                };
                let function = result.get_or_insert_with(|| view.function.clone());
                let mut read = Operand::from(word);
                if is_high {
                    let low = function.add_register("sreg_32");
                    // Unlike a shift, this leaves SCC alone.
                    let operands = [Operand::def(low), read, Operand::Imm(0)];
                    moves.push((
                        place,
                        Instr::new(name!("S_PACK_HH_B32_B16"), operands).beside(instr),
                    ));
                    read = Operand::read(low);
                }
                function.instr_mut(place).operands[index] = read;
                run.count(1);
            }
        }
        if let Some(function) = &mut result {
            function.insert_all(moves);
        }
        Ok(result)
    }
}

fn scalar_half(view: &View, operand: &RegOperand) -> Option<(RegOperand, bool)> {
    half_read(view, operand)
        .filter(|_| operand.vreg().is_some_and(|it| view.shape(it).bank == SGPR))
}

/// For a read of half a word: a read of that word, and whether the half is the high one.
fn half_read(view: &View, operand: &RegOperand) -> Option<(RegOperand, bool)> {
    let half = view.subreg(operand.subreg?).filter(|part| part.bits == 16 && operand.is_read())?;
    let vreg = operand.vreg()?;
    let mut word = RegOperand::new(vreg, RegFlags::empty());
    if view.shape(vreg).bits > 32 {
        let (index, _) =
            view.subtarget.registers().part(view.class(vreg)?, half.offset & !31, 32)?;
        word = word.with_subreg(index.name);
    }
    Some((word, half.offset % 32 != 0))
}

/// Names the half of a word that a `REG_SEQUENCE` of halves reads.
///
/// The selector may give a whole VGPR for a half, and mean its low one. Later passes lose track of
/// that, and drop the value once nothing else reads it.
pub(super) struct NameLowHalves;

impl Pass for NameLowHalves {
    fn name(&self) -> &'static str {
        "vector-halves"
    }

    fn purpose(&self) -> Purpose {
        Purpose::Safety
    }

    fn run(&self, view: &View, run: &mut Run) -> Result<Option<MachineFunction>, Failure> {
        if !view.names_part_of_width(16) {
            return Ok(None);
        }
        let mut result = None;
        for (place, instr) in view.places_of(&[name!("REG_SEQUENCE")]) {
            for index in (1..instr.operands.len()).step_by(2) {
                if let [Operand::Reg(source), Operand::SubRegIndex(part), ..] =
                    instr.operands[index..]
                    && view.subreg(part).is_some_and(|part| part.bits == 16)
                    && source.subreg.is_none()
                    && source.vreg().and_then(|vreg| view.function.register_class(vreg))
                        == Some(name!("vgpr_32"))
                {
                    name_low_half(
                        result.get_or_insert_with(|| view.function.clone()),
                        place,
                        index,
                        source,
                    );
                    run.count(1);
                }
            }
        }
        Ok(result)
    }
}

fn name_low_half(function: &mut MachineFunction, place: Place, index: usize, word: RegOperand) {
    function.instr_mut(place).operands[index] = word.with_subreg(name!("lo16")).into();
}
