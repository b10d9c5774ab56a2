//! Connects LLVM's operands to the pseudocode's variables, and applies the modifiers, which the
//! manuals describe in prose.

use std::sync::LazyLock;

use eqmir::host::probe::{Effects, Operand};
use regex::Regex;

use crate::arithmetic::Unit;
use crate::case::{Case, Random};
use crate::machine::Machine;
use crate::manual::{Generation, Manual};
use crate::number::{Kind, Number, Type, mask};
use crate::syntax::Program;

const NEG: u128 = 1;
const ABS: u128 = 2;
const OP_SEL: u128 = 4;
/// In a source of an instruction that is not packed, this is `op_sel` for the result.
const OP_SEL_HI: u128 = 8;
/// The number of the MODE register.
pub const MODE_ID: u128 = 1;

static VIEW: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"\b([SD]\d|SIMM32|tmp)(\[[^\]]*\])?\.([a-z]+\d+)(\[)?").unwrap());

struct Source {
    index: usize,
    variable: &'static str,
    modifiers: Option<usize>,
    element: Type,
}

pub struct Binding<'a> {
    pub name: &'a str,
    pub operands: &'a [Operand],
    manual: &'a Manual,
    program: &'a Program,
    lanes: u32,
    sources: Vec<Source>,
    /// The type of each element of the result, if that is a float.
    pub float_result: Option<Type>,
    is_packed: bool,
    is_mixed: bool,
    writes_half: bool,
}

impl<'a> Binding<'a> {
    pub fn new(
        name: &'a str,
        operands: &'a [Operand],
        manual: &'a Manual,
        program: &'a Program,
        lanes: u32,
    ) -> Self {
        let mentions = |word: &str| program.names.iter().any(|each| each == word);
        let element = |variable: &str| {
            let mut views = VIEW.captures_iter(&program.text);
            Type::named(&views.find(|view| &view[1] == variable && view.get(4).is_none())?[3])
        };
        let find = |name: &str| operands.iter().position(|each| each.name == name);
        let (mut sources, mut free) = (Vec::new(), ["S0", "S1", "S2"].into_iter());
        for (index, operand) in operands.iter().enumerate().filter(|(_, each)| !each.is_result) {
            let variable = match operand.name {
                _ if operand.is_tied => Some("D0"),
                "src2" if mentions("VCC") && !mentions("S2") => Some("VCC"),
                "src0" | "src1" | "src2" | "sdst" | "simm16" => free.next(),
                "imm" => Some("SIMM32"),
                _ => None,
            };
            let Some(variable) = variable else { continue };
            let whole = Type { kind: Kind::Bits, bits: operand.bits.into() };
            let modifiers = find(&format!("{}_modifiers", operand.name));
            sources.push(Source {
                index,
                variable,
                modifiers,
                element: element(variable).unwrap_or(whole),
            });
        }
        let is_packed = name.starts_with("V_PK_") && !mentions("OPSEL");
        let result = element("D0").filter(|ty| ty.kind != Kind::Bits).or(element("tmp"));
        let last = VIEW.captures_iter(&program.text).filter(|view| &view[1] == "D0").last();
        let writes_half = last.is_some_and(|view| {
            view.get(2).is_none() && view[3].ends_with("16") && operands[0].bits == 32
        });
        let float_result = result.filter(|ty| ty.is_float());
        Self {
            name,
            operands,
            manual,
            program,
            lanes,
            sources,
            float_result,
            writes_half,
            is_packed,
            is_mixed: mentions("OPSEL_HI"),
        }
    }

    fn has(&self, operand: &str) -> bool {
        self.operands.iter().any(|each| each.name == operand)
    }

    /// The modifiers whose meaning the manuals give for this source.
    fn valid_modifiers(&self, source: &Source) -> u128 {
        let is_move = self.name.starts_with("V_MOV_") || self.name.starts_with("V_CNDMASK_");
        let signs = if source.element.is_float() || is_move { NEG | ABS } else { 0 };
        let is_half = |operand: &Operand| operand.bits == 32 && self.has("op_sel");
        match self.name {
            _ if self.is_mixed => NEG | ABS | OP_SEL | OP_SEL_HI,
            _ if self.is_packed => signs | OP_SEL | OP_SEL_HI,
            name if name.starts_with("V_PK_") => OP_SEL,
            name if name.contains("_IU") && source.variable != "S2" => NEG,
            name if name.starts_with("V_DOT") => 0,
            _ if source.element.bits == 16 && is_half(&self.operands[source.index]) => {
                let picks_result = source.variable == "S0" && self.writes_half;
                signs | OP_SEL | if picks_result { OP_SEL_HI } else { 0 }
            }
            _ => signs,
        }
    }

    pub fn case(&self, random: &mut Random) -> Case<'a> {
        let is_modified = random.one_in(2);
        let field = |operand: &Operand| match operand.name {
            "clamp" if is_modified => random.below(2),
            "omod" if is_modified && self.float_result.is_some() => random.below(4),
            "src0_sel" if self.name.contains("_PK_") => 4 + random.below(2),
            "src0_sel" => random.below(4),
            "offset" | "offset0" | "offset1" => random.below(64) * 4,
            "vaddr" | "saddr" | "addr" | "sbase" | "soffset" | "vdata" | "sdata" | "data0"
            | "data1" | "bitop3" => {
                let bits = if operand.name == "bitop3" { 8 } else { operand.bits.into() };
                random.register(bits, Type { kind: Kind::Bits, bits: 32 })
            }
            _ => 0,
        };
        let mut values: Vec<u128> = self.operands.iter().map(field).collect();
        for (position, source) in self.sources.iter().enumerate() {
            let operand = &self.operands[source.index];
            let element = match self.is_mixed {
                true => Type::float(if random.one_in(2) { 16 } else { 32 }),
                false => source.element,
            };
            let earlier = self.sources[..position].last().filter(|_| random.one_in(5));
            values[source.index] = match (operand.name, earlier) {
                ("simm16", _) if self.name.contains("ETREG") => {
                    let offset = if random.one_in(2) { 0 } else { random.below(32) };
                    random.below(32) << 11 | offset << 6 | MODE_ID
                }
                ("simm16", _) => random.register(16, element),
                // Ties, and values that cancel.
                (_, Some(earlier)) => values[earlier.index] ^ random.below(2) << (element.bits - 1),
                _ => random.register(operand.bits.into(), element),
            } & mask(operand.bits.into());
            if let Some(modifiers) = source.modifiers {
                let is_wide = self.has("neg_hi");
                let (chosen, default) = (
                    random.below(16) & self.valid_modifiers(source),
                    if is_wide { OP_SEL_HI } else { 0 },
                );
                values[modifiers] = match (is_modified || self.is_mixed, self.is_packed) {
                    (true, true) => chosen,
                    (true, false) => chosen | default,
                    (false, _) => default,
                };
            }
        }
        let (lane, is_vector) =
            (random.below(self.lanes.into()) as u32, !self.name.starts_with("S_"));
        let (vcc, exec) =
            (random.mask(self.lanes), random.mask(self.lanes) | u128::from(is_vector) << lane);
        Case {
            operands: self.operands,
            values,
            lane,
            mode: random.mode(),
            scc: random.one_in(2),
            vcc,
            exec,
        }
    }

    /// The source as the pseudocode finds it.
    fn modified(&self, source: &Source, case: &Case) -> u128 {
        let (value, bits) =
            (case.values[source.index], u32::from(self.operands[source.index].bits));
        let modifiers =
            source.modifiers.map_or(0, |index| case.values[index]) & self.valid_modifiers(source);
        let has = |flag| modifiers & flag != 0;
        let half = |is_high: bool| value >> (u32::from(is_high) * bits / 2) & mask(bits / 2);
        let signed = |value: u128, sign: u32| {
            value & !(u128::from(has(ABS)) << sign) ^ u128::from(has(NEG)) << sign
        };
        if self.is_packed {
            let element =
                |pick, negate| half(has(pick)) ^ u128::from(has(negate)) << (bits / 2 - 1);
            element(OP_SEL_HI, ABS) << (bits / 2) | element(OP_SEL, NEG)
        } else if self.is_mixed {
            signed(value, if has(OP_SEL_HI) && !has(OP_SEL) { 15 } else { 31 })
        } else if self.program.text.contains("OPSEL[") || self.name.starts_with("V_DOT") {
            value
        } else {
            signed(if has(OP_SEL) { half(true) } else { value }, source.element.bits - 1)
        }
    }

    /// Runs the pseudocode. `ours` gives only the address, which the pseudocode does not compute.
    pub fn run(&self, case: &Case, ours: &Effects) -> Result<Machine<'a>, String> {
        let mut machine =
            Machine::new(self.manual, self.program, Unit { mode: case.mode, ..Unit::default() });
        machine.saturates = case.get("clamp") != 0 && self.float_result.is_none();
        // What CalcDsAddr does with an offset is not given.
        let adds_offset = |line: &str| line.contains("OFFSET") && !line.contains("CalcDsAddr");
        let has_offsets =
            self.name.starts_with("DS_") && self.program.text.lines().any(adds_offset);
        let first = ours.accesses.first().map_or(0, |access| access.0);
        machine.address = if has_offsets { case.get("addr") } else { first };
        let flags = |flag: u128| {
            let modifiers =
                ["src0_modifiers", "src1_modifiers", "src2_modifiers"].map(|name| case.get(name));
            (0..3).map(|index| u128::from(modifiers[index] & flag != 0) << index).sum()
        };
        let data = case.get("vdata") | case.get("sdata") | case.get("data0");
        let table = case.get("bitop3");
        for (name, value, bits) in [
            ("SCC", case.scc.into(), 1),
            ("VCC", case.vcc, 64),
            ("VCCZ", (case.vcc == 0).into(), 1),
            ("EXEC", case.exec, 64),
            ("EXEC_LO", case.exec, 32),
            ("EXECZ", (case.exec == 0).into(), 1),
            ("laneId", case.lane.into(), 32),
            ("WAVE32", (self.lanes == 32).into(), 1),
            ("WAVE64", (self.lanes == 64).into(), 1),
            ("PC", 0, 64),
            ("SIMM16", if ours.branch.is_some() { 1 } else { case.get("simm16") }, 16),
            ("SDWA_SRC0_SEL", case.get("src0_sel"), 3),
            ("BYTE1", 1, 3),
            ("BYTE2", 2, 3),
            ("BYTE3", 3, 3),
            ("WORD1", 5, 3),
            ("SRC0", case.get("src0"), 32),
            ("OPSEL", flags(OP_SEL), 4),
            ("OPSEL_HI", flags(OP_SEL_HI), 3),
            ("NEG", flags(NEG), 3),
            ("INST.NEG", table, 3),
            ("INST.ABS", table >> 3, 3),
            ("INST.OMOD", table >> 6, 2),
            ("ADDR", machine.address, 64),
            ("OFFSET", case.get("offset"), 32),
            ("OFFSET0", case.get("offset0"), 32),
            ("OFFSET1", case.get("offset1"), 32),
            ("DATA", data, 128),
            ("VDATA", data | case.get("vdst_in"), 128),
            ("SDATA", data, 128),
            ("DATA2", case.get("data1"), 128),
        ] {
            machine.set(name, Number::raw(value, bits));
        }
        if self.name.starts_with("DS_") && self.has("vdst_in") {
            machine.set("RETURN_DATA", Number::raw(case.get("vdst_in"), 32));
        }
        machine.set_element("HW_REGISTERS", MODE_ID as i128, Number::raw(case.mode.into(), 32));
        for (position, source) in self.sources.iter().enumerate() {
            let value =
                Number::raw(self.modified(source, case), self.operands[source.index].bits.into());
            machine.set(source.variable, value);
            machine.set_element("S", position as i128, value);
            // A test of the class sees denormals in any mode.
            if !self.name.contains("_CLASS_") {
                machine.mark_source(source.variable);
                machine.mark_source("S");
            }
        }
        machine.run().map(|()| machine)
    }

    /// The first result after the output modifiers, with the bits of it that are written.
    pub fn finished(
        &self,
        (mut value, written): (u128, u128),
        case: &Case,
        unit: &mut Unit,
    ) -> (u128, u128) {
        let is_gfx12 = self.manual.generation == Generation::Rdna4;
        let elements = self
            .float_result
            .into_iter()
            .flat_map(|ty| (0..64).step_by(ty.bits as usize).map(move |at| (ty, at)));
        for (ty, offset) in elements.filter(|&(_, offset)| written >> offset & 1 == 1) {
            let mut x = ty.of(value >> offset);
            let scales = is_gfx12 || case.mode >> 9 & 1 == 0 && !unit.keeps_results(ty);
            if let (true, code @ 1..) = (scales, case.get("omod") as usize) {
                x = unit
                    .binary("*", x, ty.nearest([2.0, 4.0, 0.5][code - 1]))
                    .expect("floats multiply");
                x = if x.exponent() == 0 { ty.of(0) } else { x };
            }
            x = match x {
                _ if case.get("clamp") == 0 => x,
                _ if x.is_nan() && !is_gfx12 && case.mode >> 8 & 1 == 0 => x,
                _ if x.is_nan() || x.sign() => ty.of(0),
                _ => ty.of(x.bits().min(ty.nearest(1.0).bits())),
            };
            value = value & !(mask(ty.bits) << offset) | x.bits() << offset;
        }
        match self.sources.first() {
            _ if self.has("vdst_in") => (value, u128::MAX),
            _ if self.is_packed || self.is_mixed || written != 0xffff => (value, written),
            Some(first)
                if case.get("src0_modifiers") & self.valid_modifiers(first) & OP_SEL_HI != 0 =>
            {
                (value << 16, written << 16)
            }
            _ => (value, written),
        }
    }
}
