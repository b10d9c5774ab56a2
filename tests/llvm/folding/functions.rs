//! Writes the functions. Each has one opcode, and a block for each kind that one of its sources is given.

use super::kinds::{self, Body, Kind};
use super::tables::{Bank, Opcode};

/// A CPU with its features.
pub struct Target {
    pub cpu: &'static str,
    pub features: &'static str,
}

impl Target {
    pub fn lanes(&self) -> u32 {
        if self.is_gfx9() || self.features.contains("+wavefrontsize64") { 64 } else { 32 }
    }

    fn is_gfx9(&self) -> bool {
        self.cpu.starts_with("gfx9")
    }

    fn has_agprs(&self) -> bool {
        self.is_gfx9() && self.cpu >= "gfx908"
    }

    fn has_aligned_tuples(&self) -> bool {
        self.is_gfx9() && self.cpu >= "gfx90a"
    }

    /// Whether instruction selection can leave the opcode within a block, for the pass to meet.
    pub fn selects(&self, opcode: &Opcode) -> bool {
        let is_true16 = self.features.contains("+real-true16");
        let other_halves = if is_true16 { "_fake16" } else { "_t16" };
        let is_missing = match self.cpu {
            _ if opcode.name.ends_with("_agpr") => !self.has_aligned_tuples(),
            cpu if cpu.starts_with("gfx11") || cpu.starts_with("gfx12") => {
                opcode.has_any(&["sdwa"])
            }
            _ => opcode.name.ends_with("_e64_dpp"),
        };
        // Instruction selection ends by expanding these.
        let is_expanded = opcode.has_any(&["custom-inserter"])
            && (opcode.name.starts_with("SI_") || opcode.name.contains("_PSEUDO"));
        // Only the register allocator can meet the limits of such an operand.
        let is_narrow = opcode.operands.iter().any(|each| each.bits > 0 && each.classes.is_empty());
        opcode.has_any(&["valu", "salu", "smem", "ds", "flat", "buffer"])
            && !opcode.has_any(&["terminator", "call", "variadic", "meta"])
            && !opcode.name.contains(other_halves)
            && !is_missing
            && !is_expanded
            && !is_narrow
            && !LATER.iter().any(|part| opcode.name.contains(part))
    }
}

/// Parts of the names of opcodes that only arise after register allocation, or need physical registers.
const LATER: &[&str] = &["SI_SPILL", "SI_RESTORE", "MOVREL", "V_SWAP", "V_DUAL"];

pub struct Function<'a> {
    pub opcode: &'a Opcode,
    /// The index of the operand that varies.
    pub source: usize,
    pub kinds: Vec<Kind>,
}

/// All the functions for one opcode.
pub fn functions<'a>(opcode: &'a Opcode, target: &Target) -> Vec<Function<'a>> {
    let is_access = !opcode.has_any(&["valu", "salu"]) || opcode.has_any(&["load", "store"]);
    let mut all = Vec::new();
    for (source, operand) in opcode.operands.iter().enumerate().skip(opcode.results) {
        for (position, &(bank, _)) in operand.classes.iter().enumerate() {
            if position == 0 || takes_other_bank(opcode, source, bank, target) {
                let groups = kinds::groups(operand.bits, bank, target.has_agprs(), is_access);
                all.extend(groups.map(|kinds| Function { opcode, source, kinds }));
            }
        }
    }
    all
}

/// Whether the instruction is still legal with this source in another bank than its first.
fn takes_other_bank(opcode: &Opcode, source: usize, bank: Bank, target: &Target) -> bool {
    let sources = &opcode.operands[opcode.results..];
    let operand = &opcode.operands[source];
    if operand.tied_to.is_some() {
        return false;
    }
    if bank == Bank::Agpr {
        // The data and the result of an access must share a bank.
        let either = opcode.operands.iter().filter(|each| each.class(Bank::Agpr).is_some());
        return target.has_agprs()
            && (opcode.has_any(&["mai"]) || target.has_aligned_tuples() && either.count() == 1);
    }
    let scalars = sources
        .iter()
        .filter(|each| each.name == "imm" || matches!(each.classes[..], [(Bank::Sgpr, _)]));
    let implicit = opcode.implicit_uses.iter().filter(|each| ["vcc", "m0"].contains(each));
    let is_bus_free = !target.is_gfx9() || scalars.count() + implicit.count() == 0;
    is_bus_free && !opcode.has_any(&["dpp", "mai"])
}

impl Function<'_> {
    /// Its MIR document.
    pub fn text(&self, name: &str, target: &Target) -> String {
        let mut body = Body::new(target.has_aligned_tuples());
        for (number, &kind) in self.kinds.iter().enumerate() {
            body.text += &format!("  bb.{number}:\n");
            self.write_case(kind, target, &mut body);
        }
        body.line("S_ENDPGM 0");
        format!(
            "---\nname: {name}\ntracksRegLiveness: true\nstack:\n  - {{ id: 0, size: 4, alignment: 4 }}\n\
             body: |\n{}...\n",
            body.text
        )
    }

    fn write_case(&self, kind: Kind, target: &Target, body: &mut Body) {
        let opcode = self.opcode;
        let own = &opcode.operands[self.source];
        let varied = body.source(kind, own.bits, own.class(kind.to).unwrap());
        let mut results = Vec::new();
        let mut sources = Vec::new();
        let mut kept = String::new();
        for (index, operand) in opcode.operands.iter().enumerate() {
            match operand.classes.first() {
                Some((_, class)) if index < opcode.results => {
                    let register = body.register();
                    let flag = if operand.is_early_clobber { "early-clobber " } else { "" };
                    results.push(format!("{flag}{register}:{class}"));
                    kept += &format!(", implicit {register}");
                }
                _ if index == self.source || self.repeats(operand.name) => {
                    sources.push(varied.clone());
                }
                // On gfx9 it cannot read two SGPRs.
                Some((Bank::Sgpr, _)) if opcode.name == "V_WRITELANE_B32" => {
                    sources.push("1".into())
                }
                Some((_, class)) => sources.push(body.unknown(class)),
                None => sources.push(field(opcode, operand.name, target).to_string()),
            }
        }
        for register in &opcode.implicit_defs {
            let is_result = opcode.results == 0 || ["exec", "mode"].contains(register);
            sources
                .push(format!("implicit-def {}${register}", if is_result { "" } else { "dead " }));
            if is_result {
                kept += &format!(", implicit ${register}");
            }
        }
        for register in &opcode.implicit_uses {
            sources.push(format!("implicit ${register}"));
            if ["scc", "vcc"].contains(register) {
                body.line(format_args!("S_NOP 0, implicit-def ${register}"));
            }
        }
        let equals = if results.is_empty() { "" } else { " = " };
        let flag = if opcode.has_any(&["fp-exception"]) { "nofpexcept " } else { "" };
        let name = opcode.name;
        body.line(format_args!(
            "{}{equals}{flag}{name} {}",
            results.join(", "),
            sources.join(", ")
        ));
        if !kept.is_empty() {
            body.line(format_args!("S_NOP 0{kept}"));
        }
    }

    /// A division's scale step must read its first source as one of the other two.
    fn repeats(&self, operand: &str) -> bool {
        let own = self.opcode.operands[self.source].name;
        let twin = if own == "src0" { "src1" } else { "src0" };
        self.opcode.name.starts_with("V_DIV_SCALE") && operand == twin
    }
}

/// The value of a field that asks for nothing unusual.
fn field(opcode: &Opcode, name: &str, target: &Target) -> u32 {
    let has_broadcast = !target.is_gfx9() || target.has_aligned_tuples();
    let is_packed = opcode.has_any(&["vop3p"]) && !opcode.name.contains("_MIX");
    match name {
        "dst_sel" | "src0_sel" | "src1_sel" => 6,
        "row_mask" | "bank_mask" => 15,
        // Only a broadcast can move 64 bits.
        "dpp_ctrl" if has_broadcast => 0x151,
        "imm" => 0x1234,
        _ if name.ends_with("_modifiers") && is_packed => 8,
        _ => 0,
    }
}
