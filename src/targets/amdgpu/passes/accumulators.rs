//! Keeps the accumulators of matrix products in VGPRs, where AGPRs would cost copies in a loop.
//!
//! From gfx90a on each product has a form for either file, and the two do the same. So this only chooses
//! registers: every AGPR of the function becomes a VGPR, and the copies between the two then join.

use itertools::Itertools;

use crate::cost::RegisterFile;
use crate::machine::{OpcodeInfo, Shape, Traits, View};
use crate::mir::{Instr, MachineFunction, Name, Operand, Place, name};
use crate::passes::{Failure, Pass, Run, require};
use crate::targets::amdgpu::{AGPR, VGPR};

pub(super) struct PlaceAccumulators;

impl Pass for PlaceAccumulators {
    fn name(&self) -> &'static str {
        "accumulators"
    }

    fn run(&self, view: &View, run: &mut Run) -> Result<Option<MachineFunction>, Failure> {
        let is_accumulator = |vreg| view.shape(vreg).bank == AGPR;
        if !view.function.registers().any(is_accumulator) {
            return Ok(None);
        }
        if let Err(reason) = pays(view, run) {
            run.refuse(reason);
            return Ok(None);
        }
        let mut function = view.function.clone();
        for (place, instr) in view.function.code() {
            let names_one = instr.regs().filter_map(|it| it.vreg()).any(is_accumulator);
            if names_one && let Err(reason) = convert(view, &mut function, place) {
                run.refuse_at(view.function, place, reason);
                return Ok(None);
            }
        }
        for vreg in view.function.registers().filter(|&vreg| is_accumulator(vreg)) {
            let class = view.subtarget.class_for(Shape { bank: VGPR, ..view.shape(vreg) });
            let class = class.map(|class| view.subtarget.registers().classes[class].name);
            function.registers[vreg].class = class.map(Name::from);
        }
        run.count(1);
        Ok(Some(function))
    }
}

fn pays(view: &View, run: &Run) -> Result<(), &'static str> {
    let mut looping = view.function.code().filter(|it| view.loops.innermost[it.0.block].is_some());
    require(looping.any(|(_, instr)| crosses(view, instr)), "no loop copies between the files")?;
    let lanes = view.subtarget.target.lanes().filter(|lanes| lanes.is_entry(view.function));
    let most = lanes.and_then(|lanes| lanes.occupancies(view.function, 0).pop());
    let (most, file) =
        most.zip(RegisterFile::all(view).next()).ok_or("the function is no kernel")?;
    let limit = run.book.library.weights.registers_within(most.vectors as i32);
    require(file.stays_within(limit), "the VGPRs would not hold everything")
}

/// Whether it moves a computed value from one file to the other.
fn crosses(view: &View, instr: &Instr) -> bool {
    let moves = [name!("COPY"), name!("REG_SEQUENCE")].contains(&instr.opcode)
        || instr.opcode.as_str().starts_with("V_ACCVGPR_");
    let banks = instr.regs().filter_map(|it| it.vreg()).map(|vreg| view.shape(vreg).bank);
    moves && banks.filter(|&bank| bank == AGPR || bank == VGPR).dedup().count() > 1
}

/// Gives an instruction that names an AGPR the opcode that takes a VGPR there.
fn convert(view: &View, function: &mut MachineFunction, place: Place) -> Result<(), &'static str> {
    const NO_FORM: &str = "it has no form for VGPRs";
    let instr = view.function.instr(place);
    let info = view.info(instr).ok_or(NO_FORM)?;
    let is_opaque = instr.opcode == name!("INLINEASM") || info.traits.contains(Traits::CALL);
    require(!is_opaque && !instr.is_held(), NO_FORM)?;
    let needs_agpr = |info: &OpcodeInfo| info.operands.iter().any(|it| it.bank == AGPR);
    if !needs_agpr(info) && !info.text.starts_with("V_ACCVGPR_") {
        return Ok(());
    }
    let new = function.instr_mut(place);
    if info.text.starts_with("V_ACCVGPR_") {
        let is_constant = !matches!(instr.operands.get(1), Some(Operand::Reg(_)));
        new.opcode = if is_constant { name!("V_MOV_B32_e32") } else { name!("COPY") };
        return Ok(());
    }
    let form = view.subtarget.opcode(&info.text.replace("_e64", "_vgprcd_e64"));
    new.opcode = form.filter(|form| form.is_available && !needs_agpr(form)).ok_or(NO_FORM)?.name;
    Ok(())
}
