//! Derives the meaning of each encoding from that of its operation.
//!
//! An instruction becomes one or more [`Operation`]s, each an opcode that has a definition, with
//! its operands bound by name. What an encoding adds, such as SDWA's selection of bytes, DPP's
//! exchange between lanes or a buffer's addressing, happens around the definition.

use itertools::Itertools;

use super::exchange::{Bounds, Exchange, Selectors};
use super::program::{BoundOperand, Operation, Rest, RunsIn, SdwaPart};
use super::registers::{Register, VCC};
use super::source::{Buffer, Fetch};
use crate::lang::rules::Rulebook;
use crate::machine::{OpcodeInfo, OperandInfo};
use crate::mir::{InstrFlags, Operand, Reg, RegFlags};
use crate::support::hash::mix;

/// The bits of a source's modifiers that make SDWA extend its sign, and that select its high half.
const SEXT: i64 = 16;
const OP_SEL: i64 = 4;
/// How DPP8 says that it reads inactive lanes.
const DPP8_FETCH_INACTIVE: i64 = 0xea;

/// The words in an opcode's name that only say how it is encoded.
const ENCODING_WORDS: [&str; 13] = [
    "e32",
    "e64",
    "t16",
    "fake16",
    "gfx9",
    "gfx11",
    "opsel",
    "pseudo",
    "mac",
    "vgprcd",
    "twoaddr",
    "threeaddr",
    "agpr",
];

/// An operand as the instruction gives it.
#[derive(Clone)]
pub(super) enum Given {
    /// Its bits depend on the operand that it lands in.
    Immediate(i64),
    Source(Fetch),
}

/// An instruction's explicit operands by name. Of two with one name, the later counts.
#[derive(Clone, Default)]
struct Named(Vec<(&'static str, Given)>);

impl Named {
    fn new(info: &OpcodeInfo, operands: &[Given]) -> Self {
        let name = |operand: &OperandInfo| match operand.tied_to {
            Some(0) if operand.name.starts_with("op") => "vdst_in",
            _ => operand.name,
        };
        Self(info.operands.iter().map(name).zip(operands.iter().cloned()).collect())
    }

    fn get(&self, name: &str) -> Option<&Given> {
        self.0.iter().rfind(|each| each.0 == name).map(|each| &each.1)
    }

    fn field(&self, name: &str) -> i64 {
        if let Some(&Given::Immediate(value)) = self.get(name) { value } else { 0 }
    }

    fn source(&self, name: &str) -> Result<Fetch, String> {
        match self.get(name).ok_or_else(|| format!("`{name}` is missing"))? {
            &Given::Immediate(value) => Ok(Fetch::Constant((value as u32).into())),
            Given::Source(source) => Ok(source.clone()),
        }
    }

    fn register(&self, name: &str) -> Result<Register, String> {
        match self.source(name)? {
            Fetch::Register(register) | Fetch::Stale(register) => Ok(register),
            _ => Err(format!("`{name}` is not a register")),
        }
    }

    fn with(mut self, name: &'static str, source: Fetch) -> Self {
        self.0.push((name, Given::Source(source)));
        self
    }
}

pub(super) struct Decoder<'a> {
    pub book: &'a Rulebook,
    pub flags: InstrFlags,
    /// The descriptor through which the function reaches its stack.
    pub stack: Option<Register>,
}

type Operations<'a> = Result<Vec<Operation<'a>>, String>;

pub(super) fn register(operand: &Operand) -> Result<Option<Fetch>, String> {
    let Operand::Reg(operand) = operand else { return Ok(None) };
    let name = match operand.reg {
        Reg::Physical(name) => name,
        Reg::None => return Ok(Some(Fetch::Constant(0))),
        Reg::Virtual(_) => return Err("a register is virtual".into()),
    };
    let register =
        Register::parse(name.as_str()).ok_or_else(|| format!("`${name}` is not known"))?;
    // LLVM also marks SGPRs `undef` that it does read, such as the mask of a whole-wave select.
    let is_stale =
        register.is_vector && !operand.is_def() && operand.flags.contains(RegFlags::UNDEF);
    Ok(Some(if is_stale { Fetch::Stale(register) } else { Fetch::Register(register) }))
}

impl<'a> Decoder<'a> {
    fn opcode(&self, name: &str) -> Result<&'a OpcodeInfo, String> {
        self.book.subtarget.opcode(name).ok_or_else(|| format!("`{name}` is not known"))
    }

    pub fn decode(&self, name: &str, operands: &[Given]) -> Operations<'a> {
        if let Some(pair) = name.strip_prefix("V_DUAL_") {
            return self.dual(pair, operands);
        }
        if let (
            "V_MOV_B32_dpp8",
            [to, _, from, Given::Immediate(selectors), Given::Immediate(fetch)],
        ) = (name.split("_gfx").next().unwrap_or(name), operands)
        {
            let bounds = Bounds { reads_inactive: *fetch == DPP8_FETCH_INACTIVE, reads_zero: true };
            let named = Named(vec![("vdst", to.clone()), ("src0", from.clone())]);
            let exchange = Exchange::Dpp8 { selectors: *selectors as u32, bounds };
            return Ok(vec![self.moved(&named, ("vdst", "src0"), Some(exchange))?]);
        }
        let info = self.opcode(name)?;
        if operands.len() < info.operands.len() {
            return Err("an operand is missing".into());
        }
        let named = Named::new(info, operands);
        if let Some(moves) = self.moves(name, &named)? {
            return Ok(moves);
        }
        match self.split_access(info, &named)? {
            Some(parts) => Ok(parts),
            None => Ok(vec![self.arithmetic(info, named)?]),
        }
    }

    /// VOPD: both results, then the sources of each half.
    fn dual(&self, pair: &str, operands: &[Given]) -> Operations<'a> {
        let pair = pair.rsplit_once("_gfx").and_then(|(pair, _)| pair.split_once("_X_"));
        let (Some((x, y)), Some((results, mut sources))) = (pair, operands.split_at_checked(2))
        else {
            return Err("it is not a pair of instructions".into());
        };
        let half = |(name, result): (&str, &Given)| {
            let info = self.opcode(&format!("V_{name}"))?;
            let own;
            (own, sources) =
                sources.split_at_checked(info.sources().len()).ok_or("an operand is missing")?;
            self.arithmetic(info, Named::new(info, &[std::slice::from_ref(result), own].concat()))
        };
        [x, y].into_iter().zip(results).map(half).collect()
    }

    /// The opcode that says what an encoding computes: one that has a definition, if any does.
    fn operation_of(&self, info: &'a OpcodeInfo) -> &'a OpcodeInfo {
        let name = info.text.replace("_CMPX_", "_CMP_").replace("_nosdst", "").replace("_agpr", "");
        let strip = |name: &'_ str, suffixes: [&str; 2]| {
            suffixes.iter().find_map(|each| name.strip_suffix(each)).unwrap_or(name).to_owned()
        };
        // The short form of a dot product only lacks the modifiers.
        let name = match name.strip_prefix("V_DOT2C_F32_").and_then(|it| it.strip_suffix("_e32")) {
            Some(kind) => format!("V_DOT2_F32_{kind}"),
            None => name,
        };
        let plain = strip(&name, ["_sdwa", "_dpp"]);
        let stem = strip(&plain, ["_e32", "_e64"]);
        let names = [format!("{stem}_e64"), plain, format!("{stem}_e32"), format!("{name}_gfx9")];
        let mut known = names.iter().filter_map(|name| self.book.subtarget.opcode(name));
        let defined = known.clone().find(|each| self.book.definition(each.id).is_some());
        defined.or(known.next()).unwrap_or(info)
    }

    fn arithmetic(&self, info: &'a OpcodeInfo, named: Named) -> Result<Operation<'a>, String> {
        let is_cmpx = info.text.starts_with("V_CMPX_");
        let base = self.operation_of(info);
        // What a short encoding leaves implicit comes first, so that an explicit operand wins.
        let mask =
            if is_cmpx && info.text.contains("_nosdst") { super::registers::EXEC } else { VCC };
        let mut all = Named::default().with("sdst", Fetch::Register(mask));
        all = all.with("src2", Fetch::Register(VCC));
        all.0.extend(named.0);
        let mut operation = Operation { sets_exec: is_cmpx, ..self.bind(base, &all)? };
        if info.has_tag("sdwa") {
            select_parts(&mut operation, &all);
        } else if info.has_tag("dpp") {
            let bounds = Bounds { reads_inactive: false, reads_zero: all.field("bound_ctrl") != 0 };
            let (rows, banks) = (all.field("row_mask") as u8, all.field("bank_mask") as u8);
            let dpp = Exchange::Dpp { control: all.field("dpp_ctrl") as u16, rows, banks, bounds };
            let source = base.operand_index(self.exchanged_source(base.text));
            operation.exchange = source.map(|index| (index, dpp));
        }
        Ok(operation)
    }

    /// The source that DPP takes from another lane. In the reversed integer subtractions, and before
    /// gfx11 in the reversed shifts, the hardware swaps the sources first.
    fn exchanged_source(&self, opcode: &str) -> &'static str {
        let has = |starts: [&str; 3]| starts.iter().any(|start| opcode.starts_with(start));
        let is_subtraction = has(["V_SUBREV_U", "V_SUBREV_CO_U", "V_SUBBREV_U"]);
        let is_shift = has(["V_LSHLREV_", "V_LSHRREV_", "V_ASHRREV_"]);
        let swaps_shifts = !self.book.subtarget.features.contains("gfx11-insts");
        if is_subtraction || is_shift && swaps_shifts { "src1" } else { "src0" }
    }

    fn bind(&self, info: &'a OpcodeInfo, named: &Named) -> Result<Operation<'a>, String> {
        let target = &self.book.subtarget.target;
        let slot = |operand: &OperandInfo| {
            let tied = operand.tied_to.and_then(|_| named.get("vdst_in"));
            let source = match (named.get(operand.name).or(tied), operand.default) {
                (Some(Given::Source(source)), _) => source.clone(),
                (Some(&Given::Immediate(value)), _) | (None, Some(value)) => {
                    Fetch::Constant(target.immediate_bits(operand, value))
                }
                (None, None) => return Err(format!("`{}` is missing", operand.name)),
            };
            Ok(BoundOperand { source, selection: None })
        };
        let implicit = info.implicit_defs.iter().chain(&info.implicit_uses).copied();
        let implicit = implicit.chain(target.roles().first().map(|lanes| lanes.0));
        let is_scalar = info.has_tag("salu") || info.has_tag("smem");
        let words = self
            .book
            .operation(info)
            .unwrap_or(info.text)
            .split('_')
            .filter(|word| !ENCODING_WORDS.contains(word));
        Ok(Operation {
            info,
            definition: self.book.definition(info.id),
            flags: self.flags,
            slots: info.operands.iter().map(slot).try_collect()?,
            implicit: implicit
                .filter_map(|name| Some((name, Register::parse(name.as_str())?)))
                .collect(),
            lanes: if is_scalar { RunsIn::Wave } else { RunsIn::Active },
            exchange: None,
            sets_exec: false,
            name_hash: mix(words.collect_vec()),
            specialized: Default::default(),
        })
    }

    fn moved(
        &self,
        named: &Named,
        (to, from): (&str, &str),
        exchange: Option<Exchange>,
    ) -> Result<Operation<'a>, String> {
        let (to, from) = (named.register(to)?, named.source(from)?);
        let (opcode, result) = match (to.is_vector, to.bits) {
            (true, _) => ("V_MOV_B32_e32", "vdst"),
            (false, 64) if exchange.is_none() => ("S_MOV_B64", "sdst"),
            (false, _) => ("S_MOV_B32", "sdst"),
        };
        let named = Named::default().with(result, Fetch::Register(to)).with("src0", from);
        let exchange = exchange.map(|exchange| (1, exchange));
        Ok(Operation { exchange, ..self.bind(self.opcode(opcode)?, &named)? })
    }

    /// The instructions that are moves, but between lanes or to and from a computed register.
    fn moves(&self, name: &str, named: &Named) -> Result<Option<Vec<Operation<'a>>>, String> {
        let from = |source, exchange| self.moved(named, ("vdst", source), Some(exchange));
        let indexed = |operands, which| {
            let register = Register { is_indexed: true, ..named.register(which)? };
            self.moved(&named.clone().with(which, Fetch::Register(register)), operands, None)
        };
        let row = |selectors| {
            let is_set = |modifiers| named.field(modifiers) & OP_SEL != 0;
            let bounds = Bounds {
                reads_inactive: is_set("src0_modifiers"),
                reads_zero: is_set("src1_modifiers"),
            };
            from("src0", Exchange::Row { selectors, is_crossed: name.contains("X16"), bounds })
        };
        let swap = |distance| {
            let across = |is_set| Some(Exchange::Across { distance, where_set: Some(is_set) });
            let first = self.moved(named, ("vdst", "src0"), across(true))?;
            Ok(Some(vec![first, self.moved(named, ("op1", "vdst_in"), across(false))?]))
        };
        // On gfx10 and gfx11, each half of a wide wave permutes by itself.
        let features = &self.book.subtarget.features;
        let is_halved = features.contains("gfx10-insts") && !features.contains("gfx12-insts");
        let among = if is_halved { 32 } else { self.book.subtarget.lanes as u8 };
        let offset = named.field("offset") as u32;
        Ok(Some(vec![match name.trim_end_matches("_e32").trim_end_matches("_e64") {
            "V_READLANE_B32" => from("src0", Exchange::Lane(named.source("src1")?))?,
            "V_READFIRSTLANE_B32" => from("src0", Exchange::FirstLane)?,
            "V_WRITELANE_B32" => Operation {
                lanes: RunsIn::One(named.source("src1")?),
                ..self.moved(named, ("vdst", "src0"), None)?
            },
            "V_PERMLANE16_B32" | "V_PERMLANEX16_B32" => {
                row(Selectors::Words(named.source("src1")?, named.source("src2")?))?
            }
            "V_PERMLANE16_VAR_B32" | "V_PERMLANEX16_VAR_B32" => {
                row(Selectors::Own(named.register("src1")?))?
            }
            "V_PERMLANE64_B32" => from("src0", Exchange::Across { distance: 32, where_set: None })?,
            "V_PERMLANE16_SWAP_B32" => return swap(16),
            "V_PERMLANE32_SWAP_B32" => return swap(32),
            "DS_BPERMUTE_B32" => {
                from("data0", Exchange::Gather { address: named.register("addr")?, offset, among })?
            }
            "DS_PERMUTE_B32" => from(
                "data0",
                Exchange::Scatter { address: named.register("addr")?, offset, among },
            )?,
            "DS_SWIZZLE_B32" => from("addr", Exchange::Swizzle(offset as u16))?,
            "V_SWAP_B32" | "V_SWAP_B16" => {
                let halves = [("vdst", "src0"), ("op1", "src1")];
                return halves
                    .into_iter()
                    .map(|each| self.moved(named, each, None))
                    .try_collect()
                    .map(Some);
            }
            "V_MOVRELS_B32" => indexed(("vdst", "src0"), "src0")?,
            "V_MOVRELD_B32" => indexed(("vdst", "src0"), "vdst")?,
            "S_MOVRELS_B32" | "S_MOVRELS_B64" => indexed(("sdst", "src0"), "src0")?,
            "S_MOVRELD_B32" | "S_MOVRELD_B64" => indexed(("sdst", "src0"), "sdst")?,
            "V_MOV_B32_indirect_read" => indexed(("op0", "op1"), "op1")?,
            "V_MOV_B32_indirect_write" => indexed(("op0", "op1"), "op0")?,
            "S_SET_GPR_IDX_ON" => {
                let named = named.clone().with("sdst", Fetch::Register(super::registers::M0));
                self.moved(&named, ("sdst", "src0"), None)?
            }
            _ => return Ok(None),
        }]))
    }

    /// A buffer access as a global one, and any wide buffer or scalar access word by word, since a
    /// buffer checks each word against its bounds.
    fn split_access(
        &self,
        info: &OpcodeInfo,
        named: &Named,
    ) -> Result<Option<Vec<Operation<'a>>>, String> {
        let is_scalar = info.has_tag("smem");
        let form = ["VBUFFER", "OFFSET", "OFFEN", "IDXEN", "BOTHEN", "exact", "SGPR", "IMM", "ec"];
        let words = info.text.split('_').skip(1).filter(|word| !form.contains(word));
        let access = words.filter(|&word| word != "BUFFER").join("_");
        let is_split = access.contains("_DWORDX");
        let access = access.split("DWORDX").next().unwrap_or_default();
        let access = format!("{access}{}", if is_split { "DWORD" } else { "" });
        let (name, data) = match () {
            () if is_scalar => (format!("S_{access}_IMM"), "sdst"),
            () if info.has_tag("buffer") => (format!("GLOBAL_{access}"), "vdata"),
            () => return Ok(None),
        };
        let base = self.book.subtarget.opcode(&name);
        let Some(base) = base.filter(|base| self.book.definition(base.id).is_some()) else {
            return Ok(None);
        };
        let whole = named.register(data)?;
        let part = |word: u16| {
            let register = if is_split { whole.words(word, 1) } else { whole };
            let offset = named.field("offset") + 4 * i64::from(word);
            let mut named = named.clone();
            for name in ["sdst", "vdst", "vdata"] {
                // An atomic's result takes the place of its data, and may be the narrower.
                named = named.with(name, Fetch::Register(register));
            }
            if is_scalar && !info.text.starts_with("S_BUFFER") {
                let has_register = named.get("soffset").is_some();
                let base =
                    if has_register { self.opcode(&format!("S_{access}_SGPR_IMM"))? } else { base };
                named.0.push(("offset", Given::Immediate(offset)));
                return self.bind(base, &named);
            }
            let address = Fetch::Buffer(self.buffer(info, &named, offset as u64)?.into());
            let named = named.with("vaddr", address.clone()).with("sbase", address);
            self.bind(base, &named.with("offset", Fetch::Constant(0)))
        };
        (0..if is_split { whole.bits / 32 } else { 1 }).map(part).try_collect().map(Some)
    }

    fn buffer(&self, info: &OpcodeInfo, named: &Named, offset: u64) -> Result<Buffer, String> {
        let has = |word| info.text.contains(word);
        let descriptor = named.register(if info.has_tag("smem") { "sbase" } else { "srsrc" })?;
        let vaddr = |word| named.register("vaddr").map(|all| Some(all.words(word, 1)));
        let (index, lane_offset) = match () {
            () if has("_BOTHEN") => (vaddr(0)?, vaddr(1)?),
            () if has("_IDXEN") => (vaddr(0)?, None),
            () if has("_OFFEN") => (None, vaddr(0)?),
            () => (None, None),
        };
        let wave_offset = named.source("soffset").unwrap_or(Fetch::Constant(0));
        let is_stack = self.stack == Some(descriptor);
        Ok(Buffer { descriptor, index, lane_offset, wave_offset, offset, is_stack })
    }
}

/// SDWA: each source is a byte or a half of its register, and so is the result.
fn select_parts(operation: &mut Operation, named: &Named) {
    let selection = |field: &str, rest| {
        let (offset, bits) = match named.get(field).map(|_| named.field(field) as u16)? {
            byte @ 0..4 => (8 * byte, 8),
            half @ 4..6 => (16 * (half - 4), 16),
            _ => return None,
        };
        Some(SdwaPart { offset, bits, rest })
    };
    let extension =
        |modifiers| if named.field(modifiers) & SEXT == 0 { Rest::Zeros } else { Rest::Sign };
    for (slot, operand) in operation.slots.iter_mut().zip(&operation.info.operands) {
        match (operand.name, &mut slot.source) {
            ("src0", _) => slot.selection = selection("src0_sel", extension("src0_modifiers")),
            ("src1", _) => slot.selection = selection("src1_sel", extension("src1_modifiers")),
            ("vdst", _) => {
                let rest =
                    [Rest::Zeros, Rest::Sign, Rest::Kept][named.field("dst_unused") as usize % 3];
                slot.selection = selection("dst_sel", rest);
            }
            ("src0_modifiers" | "src1_modifiers", Fetch::Constant(modifiers)) => {
                *modifiers &= !SEXT as u128;
            }
            _ => {}
        }
    }
}
