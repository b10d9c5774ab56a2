//! Gives the DPP forms of operations their meaning in SSA form, where they have no semantics of their own.
//!
//! Such a form is its operation on a src0 from another lane, in the lanes that a DPP move would write.
//! So it is split into that move, the plain operation, and a choice between the result and `old`.
//! This shares nothing with the code that fuses the two.

#[cfg(test)]
mod tests;

use crate::machine::{OpcodeInfo, Subtarget};
use crate::mir::{Instr, MachineFunction, Operand, Reg, VReg};

const LANE_FIELDS: [&str; 4] = ["dpp_ctrl", "row_mask", "bank_mask", "bound_ctrl"];
/// The control under which each lane reads itself.
const OWN_LANE: i64 = 0xe4;

/// Replaces each such form that it can. The others stay, and run as operations without semantics.
pub(in crate::check) fn split_fused(function: &mut MachineFunction, subtarget: &Subtarget) {
    for block in function.layout.clone() {
        if !function.instrs(block).iter().any(|instr| instr.opcode.as_str().ends_with("_dpp")) {
            continue;
        }
        for instr in std::mem::take(&mut function.blocks[block].instrs) {
            let mut splitter = Splitter { function, code: Vec::new() };
            let code = splitter.split(&instr, subtarget).map_or(vec![instr], |()| splitter.code);
            function.blocks[block].instrs.extend(code);
        }
    }
}

/// The operation that a form stands for. The reversed ones exchange their other source, and are left out.
fn plain<'s>(form: &OpcodeInfo, subtarget: &'s Subtarget) -> Option<&'s OpcodeInfo> {
    let stem = form.text.strip_suffix("_dpp").filter(|stem| !stem.starts_with("V_MOV_B"))?;
    let is_reversed = stem.starts_with("V_SUB") && stem.contains("REV_U")
        || stem.contains("REV_")
            && stem[2..].contains("SH")
            && !subtarget.features.contains("gfx11-insts");
    let info = subtarget.opcode(&format!("{stem}_e64")).or_else(|| subtarget.opcode(stem))?;
    let is_alike = info.defs == form.defs && info.implicit_uses == form.implicit_uses;
    (is_alike && !is_reversed).then_some(info)
}

struct Splitter<'f> {
    function: &'f mut MachineFunction,
    code: Vec<Instr>,
}

impl Splitter<'_> {
    fn split(&mut self, instr: &Instr, subtarget: &Subtarget) -> Option<()> {
        let form = subtarget.opcode_named(instr.opcode)?;
        let info = plain(form, subtarget)?;
        let named = |name: &str| instr.operands.get(form.operand_index(name)?).cloned();
        let result = instr.defs().next()?;
        let [control, rows, banks, zeroes] = LANE_FIELDS.map(named);
        let [control, rows, banks, zeroes] = [control?, rows?, banks?, zeroes?];
        let source = named("src0")?;
        let is_wide = form.operands[form.operand_index("src0")?].bits == 64;
        let (mover, class) = if is_wide {
            ("V_MOV_B64_DPP_PSEUDO", "vreg_64")
        } else {
            ("V_MOV_B32_dpp", "vgpr_32")
        };
        let fields = [control.clone(), rows.clone(), banks.clone(), zeroes.clone()];
        let exchanged = self.add(mover, class, [source.clone(), source].into_iter().chain(fields));

        let mut unnamed =
            form.operands.iter().zip(&instr.operands).filter(|(each, _)| is_unnamed(each.name));
        let mut operands = Vec::new();
        for operand in &info.operands {
            operands.push(match operand.name {
                "src0" => Operand::read(exchanged),
                name if is_unnamed(name) => unnamed.next()?.1.clone(),
                name => named(name).or(operand.default.map(Operand::Imm))?,
            });
        }
        operands.extend(instr.operands.get(form.operands.len()..)?.iter().cloned());
        let mut operation = Instr::new(info.name, operands).with_flags(instr.flags);
        let writes_all = [&rows, &banks] == [&Operand::Imm(0xf); 2] && zeroes != Operand::Imm(0);
        if writes_all {
            self.code.push(operation);
            return Some(());
        }

        let old = named("old").filter(|_| !is_wide && info.defs == 1)?;
        let computed = self.function.add_register("vgpr_32");
        operation.operands[0] = Operand::def(computed);
        self.code.push(operation);
        let [none, all] = [0, -1]
            .map(|bits| Operand::read(self.add("V_MOV_B32_e32", "vgpr_32", [Operand::Imm(bits)])));
        // With `bound_ctrl`, a lane is written whether or not it has a partner.
        let control = if zeroes == Operand::Imm(0) { control } else { Operand::Imm(OWN_LANE) };
        let written = self.add(
            "V_MOV_B32_dpp",
            "vgpr_32",
            [none, all, control, rows, banks, Operand::Imm(0)],
        );
        let chosen = self.add(
            "V_BFI_B32_e64",
            "vgpr_32",
            [Operand::read(written), Operand::read(computed), old],
        );
        self.code.push(Instr::new("COPY", [Operand::def(result), Operand::read(chosen)]));
        Some(())
    }

    fn add(
        &mut self,
        opcode: &str,
        class: &str,
        sources: impl IntoIterator<Item = Operand>,
    ) -> VReg {
        let result = self.function.add_register(class);
        let lanes = Operand::implicit(Reg::from("exec"));
        self.code.push(Instr::new(
            opcode,
            [Operand::def(result)].into_iter().chain(sources).chain([lanes]),
        ));
        result
    }
}

/// The tables call a field that they have no name for by its position.
fn is_unnamed(name: &str) -> bool {
    name.strip_prefix("op").is_some_and(|rest| rest.parse::<u8>().is_ok())
}
