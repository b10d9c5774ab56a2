//! Keeps from LLVM 22's peephole passes the pairs of a producer and a reader that they get wrong.
//!
//! Those passes look from an operand straight to its definition. So the reader is given a copy, which
//! hides the producer from them, and which register allocation removes. Any rule may bring such a pair
//! together, and the input may have one, so this looks at the result and not at the rules.

use std::cell::OnceCell;

use rustc_hash::{FxHashMap, FxHashSet};

use crate::analysis::DefUse;
use crate::machine::{OperandInfo, Role, Shape, View};
use crate::mir::{
    BlockId, Instr, LoopId, MachineFunction, Name, Operand, Reg, RegFlags, RegOperand,
    SymbolicKind, VReg, name,
};
use crate::passes::{Failure, Pass, Purpose, Run, Stage};
use crate::targets::amdgpu::legality::OP_SEL;
use crate::targets::amdgpu::registers::locate;
use crate::targets::amdgpu::{OP_SEL_HI, SGPR, VGPR};

/// A result that some readers must not be seen to read.
#[derive(Clone, Copy)]
enum Delicate {
    /// A byte or a half with its sign extended. SDWA takes it into a floating-point source too, which
    /// cannot extend a sign.
    SignedField { bits: i64 },
    /// A high byte with its sign extended to 16 bits, which SDWA extends to 32.
    SignedShortByte,
    /// A carry. SDWA searches for its reader beyond the end of this block, and never stops.
    Carry(BlockId),
    /// A comparison's mask. SDWA crashes on an OR that reads it. If it is only ever ANDed with `$exec`, it is
    /// replaced by a like one from a divergent loop, which lacks the lanes that left early.
    Mask(Name),
    /// A constant of 64 bits. Shrinking folds its low half in place of its high one.
    WideConstant,
    /// A conversion from fp8 with a selected source. SDWA takes it to have a selected result too, and crashes.
    SelectedConversion,
    /// A sum with this carry. Merging of accesses takes it for the high half of any sum that it is joined to.
    WithCarry(Option<VReg>),
}

pub(super) struct ShieldOperands;

impl Pass for ShieldOperands {
    fn name(&self) -> &'static str {
        "operand-shielding"
    }

    fn purpose(&self) -> Purpose {
        Purpose::Safety
    }

    fn run(&self, view: &View, run: &mut Run) -> Result<Option<MachineFunction>, Failure> {
        let features = &view.subtarget.features;
        let has_sdwa = features.contains("sdwa");
        let mut delicate = FxHashMap::default();
        let mut has_matrix = false;
        for (place, instr) in view.function.code() {
            let Some(info) = view.info(instr) else { continue };
            delicate.extend(delicate_result(instr, info.text, place.block, has_sdwa));
            has_matrix |= info.text.starts_with("V_MFMA") || info.text.starts_with("V_SMFMAC");
        }
        let splits_packed = has_matrix && features.contains("gfx940-insts");
        if delicate.is_empty() && !splits_packed {
            return Ok(None);
        }
        let mut result = None;
        let mut copies = Vec::new();
        let hidden = Surroundings::new(view);
        for (place, instr) in view.function.code() {
            let Some(info) = view.info(instr) else { continue };
            if let Some(index) = hidden.misread_operand(view, &delicate, place.block, instr) {
                let function = result.get_or_insert_with(|| view.function.clone());
                let read = instr.operands[index].vreg().expect("it reads a delicate result");
                let copy = function.add_register_like(read);
                copies.push((
                    place,
                    Instr::new(name!("COPY"), [Operand::def(copy), Operand::read(read)])
                        .beside(instr),
                ));
                function.instr_mut(place).operands[index] = Operand::read(copy);
            }
            if !info.issue.is_some_and(|each| each.is_vector) {
                continue;
            }
            for (index, (operand, described)) in
                instr.operands.iter().zip(&info.operands).enumerate()
            {
                let Some(&read) = operand.as_reg().filter(|each| each.is_read()) else { continue };
                let Some(vreg) = read.vreg() else { continue };
                let is_mishandled = delicate.get(&vreg).is_some_and(|&kind| {
                    mishandles(view, kind, instr, place.block, &read, described)
                });
                let bank = match () {
                    () if splits_packed && reads_pair_twice(view, instr, index) => VGPR,
                    () if is_mishandled => view.shape(vreg).bank,
                    () => continue,
                };
                let shape = Shape { bank, bits: view.operand_bits(&read) };
                let registers = view.subtarget.registers();
                let class = view.subtarget.class_for(shape).zip(described.class);
                let Some(class) =
                    class.and_then(|(class, wanted)| registers.common_subclass(class, wanted))
                else {
                    continue;
                };
                let function = result.get_or_insert_with(|| view.function.clone());
                let copy = function.add_register(registers.classes[class].name);
                let source = RegOperand { flags: RegFlags::empty(), tied_def: None, ..read };
                copies.push((
                    place,
                    Instr::new(name!("COPY"), [Operand::def(copy), source.into()]).beside(instr),
                ));
                function.instr_mut(place).operands[index] = Operand::read(copy);
            }
        }
        if let Some(function) = &mut result {
            run.count(copies.len());
            function.insert_all(copies);
        }
        Ok(result)
    }
}

/// What the readers that are no vector instructions need to know of the function.
struct Surroundings<'a> {
    /// The opcode of each comparison in a divergent loop, with that loop.
    comparisons: FxHashSet<(Name, LoopId)>,
    def_use: OnceCell<DefUse<'a>>,
}

impl<'a> Surroundings<'a> {
    fn new(view: &View<'a>) -> Self {
        let repeats = view.places_of(&[name!("SI_LOOP")]);
        let divergent: Vec<LoopId> =
            repeats.filter_map(|it| view.loops.innermost[it.0.block]).collect();
        let mut comparisons = FxHashSet::default();
        for block in view.function.blocks().filter(|_| !divergent.is_empty()) {
            for id in view.loops.around(block).filter(|id| divergent.contains(id)) {
                let opcodes = view.function.instrs(block).iter().map(|instr| instr.opcode);
                comparisons.extend(
                    opcodes.filter(|it| it.as_str().starts_with("V_CMP_")).map(|it| (it, id)),
                );
            }
        }
        Self { comparisons, def_use: OnceCell::new() }
    }

    /// The operand of a scalar AND or a `REG_SEQUENCE` that must not be seen to read a delicate result.
    fn misread_operand(
        &self,
        view: &View<'a>,
        delicate: &FxHashMap<VReg, Delicate>,
        block: BlockId,
        reader: &Instr,
    ) -> Option<usize> {
        let is_sequence = reader.opcode == name!("REG_SEQUENCE") && reader.operands.len() == 5;
        let is_and = [name!("S_AND_B32"), name!("S_AND_B64")].contains(&reader.opcode)
            && !self.comparisons.is_empty();
        if !is_sequence && !is_and {
            return None;
        }
        reader.operands.iter().position(|operand| {
            match operand.whole_read().and_then(|it| delicate.get(&it)) {
                Some(&Delicate::Mask(opcode)) if is_and => {
                    reader.physical_regs().any(|it| view.subtarget.role(it.0) == Some(Role::Lanes))
                        && self
                            .comparisons
                            .iter()
                            .any(|it| it.0 == opcode && !view.loops.contains(it.1, block))
                }
                Some(&Delicate::WithCarry(carry)) if is_sequence => {
                    let def_use = self.def_use.get_or_init(|| DefUse::new(view.function));
                    let mut sums = reader.uses().filter_map(|vreg| def_use.definition(vreg));
                    sums.any(|low| {
                        low.opcode == name!("V_ADD_CO_U32_e64") && low.defs().nth(1) != carry
                    })
                }
                _ => false,
            }
        })
    }
}

fn delicate_result(
    instr: &Instr,
    opcode: &str,
    block: BlockId,
    has_sdwa: bool,
) -> Option<(VReg, Delicate)> {
    use Operand::Imm;
    let (position, kind) = match (opcode, &instr.operands[..]) {
        ("S_MOV_B64" | "S_MOV_B64_IMM_PSEUDO" | "V_MOV_B64_PSEUDO", [_, Imm(_), ..]) => {
            (0, Delicate::WideConstant)
        }
        ("V_ADDC_U32_e64", [_, _, _, _, carry, ..]) => (0, Delicate::WithCarry(carry.vreg())),
        _ if opcode.starts_with("V_CMP_") => (0, Delicate::Mask(instr.opcode)),
        _ if !has_sdwa => return None,
        _ if opcode.ends_with("P8_sdwa") || opcode.ends_with("F8_sdwa") => {
            (0, Delicate::SelectedConversion)
        }
        ("V_ASHRREV_I32_e32" | "V_ASHRREV_I32_e64", [_, Imm(count @ (16 | 24)), ..]) => {
            (0, Delicate::SignedField { bits: 32 - count })
        }
        ("V_BFE_I32_e64", &[_, _, Imm(0 | 8 | 16 | 24), Imm(bits @ (8 | 16)), ..]) => {
            (0, Delicate::SignedField { bits })
        }
        ("V_ASHRREV_I16_e32" | "V_ASHRREV_I16_e64", [_, Imm(8), ..]) => {
            (0, Delicate::SignedShortByte)
        }
        ("V_ADD_CO_U32_e64" | "V_SUB_CO_U32_e64", _) => (1, Delicate::Carry(block)),
        _ => return None,
    };
    Some((instr.defs().nth(position)?, kind))
}

/// Whether LLVM would go wrong if it saw `reader`, which is in `block`, read such a result in this operand.
fn mishandles(
    view: &View,
    kind: Delicate,
    reader: &Instr,
    block: BlockId,
    read: &RegOperand,
    operand: &OperandInfo,
) -> bool {
    let has_sdwa_form = || view.info(reader).is_some_and(|info| info.has_tag("to-sdwa"));
    match kind {
        Delicate::SignedField { bits } => {
            let reads_only_field = bits == 16 && operand.kind.starts_with("f16");
            operand.kind.starts_with('f') && !reads_only_field && has_sdwa_form()
        }
        Delicate::SignedShortByte => !operand.kind.starts_with("i16") && has_sdwa_form(),
        Delicate::Carry(home) => {
            home != block && operand.name == "src2" && reader.defs().count() == 2
        }
        Delicate::Mask(_) => reader.opcode.as_str().starts_with("V_OR_B32_e"),
        Delicate::SelectedConversion => ["V_OR_B32_e", "V_LSHLREV_B"]
            .iter()
            .any(|start| reader.opcode.as_str().starts_with(start)),
        Delicate::WithCarry(_) => false,
        Delicate::WideConstant => read.subreg == Some(name!("sub1")),
    }
}

/// Whether a packed operation reads in this source the SGPR pair of an earlier one, with other halves.
/// Behind a matrix instruction LLVM splits it in two, and each half would then read two SGPRs.
fn reads_pair_twice(view: &View, instr: &Instr, index: usize) -> bool {
    let source = |index: usize| match instr.operands.get(index - 1..=index)? {
        [Operand::Imm(modifiers), Operand::Reg(pair)] if view.shape(pair.vreg()?).bank == SGPR => {
            Some(((pair.reg, pair.subreg), modifiers & (OP_SEL | OP_SEL_HI)))
        }
        _ => None,
    };
    let is_packed = [name!("V_PK_FMA_F32"), name!("V_PK_ADD_F32"), name!("V_PK_MUL_F32")]
        .contains(&instr.opcode);
    is_packed
        && source(index).is_some_and(|(pair, halves)| {
            (2..index)
                .step_by(2)
                .find_map(source)
                .is_some_and(|first| first.0 == pair && first.1 != halves)
        })
}

/// After allocation, respells an `S_AND $vcc, $exec` whose SCC is still needed.
///
/// Where VCC is a comparison's and a branch reads it soon after, LLVM erases that AND, and its SCC
/// with it. A comparison sets no bit of an inactive lane, so `S_AND $vcc, $vcc` gives the same.
pub(super) struct KeepFlags;

impl Pass for KeepFlags {
    fn name(&self) -> &'static str {
        "flag-shielding"
    }

    fn stage(&self) -> Stage {
        Stage::Allocated
    }

    fn purpose(&self) -> Purpose {
        Purpose::Safety
    }

    fn run(&self, view: &View, run: &mut Run) -> Result<Option<MachineFunction>, Failure> {
        let mut result = None;
        for (place, and) in view.places_of(&[name!("S_AND_B32"), name!("S_AND_B64")]) {
            let [Operand::Reg(to), Operand::Reg(a), Operand::Reg(b), Operand::Reg(flag), ..] =
                and.operands[..]
            else {
                continue;
            };
            let lanes = view.subtarget.register_for(Role::Lanes).map(Reg::Physical);
            let (index, mask) = if Some(a.reg) == lanes { (1, b) } else { (2, a) };
            let Reg::Physical(register) = mask.reg else { continue };
            let mut earlier = view.function.instrs(place.block)[..place.index].iter();
            let producer = earlier
                .rfind(|each| view.writes(each, Role::Lanes) || writes_file_of(each, register));
            let is_of_comparison = producer.is_some_and(|each| {
                each.opcode.as_str().starts_with("V_CMP_")
                    && each.regs().any(|own| own.is_def() && own.reg == mask.reg)
            });
            if [a.reg, b.reg].map(Some).contains(&lanes)
                && view.subtarget.role(register) == Some(Role::Scratch)
                && to.reg == mask.reg
                && !flag.flags.contains(RegFlags::DEAD)
                && is_of_comparison
            {
                result.get_or_insert_with(|| view.function.clone()).instr_mut(place).operands
                    [index] = Operand::read(mask.reg);
                run.count(1);
            }
        }
        Ok(result)
    }
}

fn writes_file_of(instr: &Instr, register: Name) -> bool {
    let clobbers_all = instr.operands.iter().any(
        |each| matches!(each, Operand::Symbolic(mask) if mask.kind == SymbolicKind::RegisterMask),
    );
    clobbers_all
        || instr
            .physical_regs()
            .any(|(each, operand)| operand.is_def() && locate(each).file == locate(register).file)
}
