//! AMD GPUs from gfx900 to gfx1201.

#[cfg(feature = "cli")]
pub(super) mod assembly;
mod dpp;
mod format;
mod immediates;
mod later;
mod legality;
mod loops;
mod mode;
pub(super) mod passes;
mod registers;
mod scalar;
#[cfg(test)]
mod tests;
mod timing;
mod waves;

use self::format::Format;
use self::immediates::OperandKind;
use self::timing::IssueModel;
use self::waves::Limits;
use super::generated_tables;
use crate::machine::addressing::WideLoads;
use crate::machine::{
    Architecture, Arg, Bank, Chip, Exchanges, Features, Immediate, LaneEffect, Lanes, LaterPasses,
    LazyTables, Occupancy, OpcodeInfo, OperandInfo, Placement, Policy, RegisterWords, Role, Shape,
    Size, Slots, Tables, Target, Traits,
};
use crate::mir::{Access, Instr, MachineFunction, Name, Operand, SymbolicKind, name};
use crate::support::bits::Bits;

const SGPR: Bank = Bank(1);
const VGPR: Bank = Bank(2);
const AGPR: Bank = Bank(4);
/// A VGPR or an AGPR, as the register allocator sees fit.
const EITHER: Bank = Bank(6);

/// The modifier that makes the high half of a packed result read the high half of a source.
const OP_SEL_HI: i64 = 8;

/// LLVM's numbers for the flat address space, and for the global data share, the local one and the stack.
const FLAT_SPACE: u32 = 0;
const OWN_SPACES: [u32; 3] = [2, 3, STACK_SPACE];
const STACK_SPACE: u32 = 5;

/// Later VGPRs may hold a work-item's number, while arguments go on the stack.
const ARGUMENT_VGPRS: u16 = 30;
const GENERATIONS: [&str; 4] = ["gfx9", "gfx10", "gfx11", "gfx12"];

/// The two targets of an export that blends two sources, which LLVM computes in whole quads.
const DUAL_SOURCE_BLEND: std::ops::RangeInclusive<i64> = 21..=22;

/// By the tables of each version of LLVM.
pub(crate) static VERSIONS: [Architecture; 2] =
    [architecture(generated_tables!("amdgpu", 22)), architecture(generated_tables!("amdgpu", 23))];

const fn architecture(tables: LazyTables) -> Architecture {
    Architecture {
        name: "amdgpu",
        triples: &["amdgcn", "amdgpu"],
        is_described: false,
        tables,
        samples: &[
            ("gfx900", ""),
            ("gfx908", ""),
            ("gfx950", ""),
            ("gfx1010", "+wavefrontsize64"),
            ("gfx1030", ""),
            ("gfx1100", "+real-true16"),
            ("gfx1100", "-real-true16,+wavefrontsize64"),
            ("gfx1201", "+real-true16"),
            ("gfx1201", "-real-true16"),
        ],
        example_cpu: "gfx1100",
        mode_fields: &mode::SWITCHES,
        instantiate: |tables, cpu, features| Box::new(Amdgpu::new(tables, cpu, features)),
    }
}

struct Amdgpu {
    features: Features,
    wave32: bool,
    /// From gfx10 on, an instruction reads two scalar values and any encoding takes a literal.
    gfx10: bool,
    /// A generation goes with any feature that it implies, and then no opcode can be relied on.
    has_generation: bool,
    has_sdwa: bool,
    gfx90a: bool,
    gfx940: bool,
    gfx11: bool,
    has_accumulators: bool,
    /// Whether two moves can issue as one.
    pairs_moves: bool,
    roles: Vec<(Name, Role)>,
    issue: IssueModel,
    chip: Chip,
}

impl Amdgpu {
    fn new(tables: &Tables, cpu: &str, features: &mut Features) -> Self {
        if !features.contains("wavefrontsize64") {
            features.insert("wavefrontsize32");
        }
        let wave32 = features.contains("wavefrontsize32");
        let roles = [
            (if wave32 { "exec_lo" } else { "exec" }, Role::Lanes),
            ("exec", Role::Lanes),
            ("mode", Role::Mode),
            ("scc", Role::Flag),
            ("vcc", Role::Scratch),
            ("vcc_lo", Role::Scratch),
            ("vcc_hi", Role::Scratch),
            ("exec_lo", Role::Lanes),
            ("exec_hi", Role::Lanes),
            ("m0", Role::Sticky),
        ];
        let roles = roles.map(|(register, role)| (register.into(), role)).into();
        let has_generation = GENERATIONS.iter().any(|each| features.contains(each));
        Self {
            wave32,
            has_generation,
            has_sdwa: features.contains("sdwa"),
            gfx90a: features.contains("gfx90a-insts"),
            gfx940: features.contains("gfx940-insts"),
            gfx11: features.contains("gfx11-insts"),
            has_accumulators: features.contains("mai-insts"),
            pairs_moves: wave32 && features.contains("vopd"),
            issue: IssueModel::new(tables, cpu, features),
            chip: timing::chip(features),
            gfx10: features.contains("gfx10-insts"),
            features: features.clone(),
            roles,
        }
    }

    fn has(&self, feature: &str) -> bool {
        self.features.contains(feature)
    }
}

/// Before gfx1150, the src1 of a DPP form must be a VGPR like its src0, whatever LLVM's tables say.
fn narrow_second_source(info: &mut OpcodeInfo) {
    let Some((first, second)) = info.operand_index("src0").zip(info.operand_index("src1")) else {
        return;
    };
    if info.operands[first].bits == info.operands[second].bits {
        info.operands[second] = OperandInfo { name: "src1", ..info.operands[first].clone() };
    }
}

impl Target for Amdgpu {
    fn policy(&self) -> Policy {
        Policy {
            hoists_above_branches: true,
            minimizes_bytes_on_request: true,
            trusts_coalescing: true,
            ..Policy::default()
        }
    }

    fn describe(&self, info: &mut OpcodeInfo) {
        let format = Format::of(info);
        info.notes = format.bits();
        let is_own = !format.is_empty() || info.operands.iter().any(|each| each.class.is_some());
        info.issue = is_own.then(|| self.issue.of(info, format));
        info.is_available &= self.has_generation || !format.intersects(Format::REAL);
        // These only ask to have their operands legalized, which ours already are.
        if format.intersects(Format::VOP2 | Format::BUFFER | Format::FLAT)
            || info.text == "S_SETREG_B32"
        {
            info.traits -= Traits::CUSTOM_INSERTER;
        }
        // It reads the lane mask, though LLVM's description does not say so.
        if info.text == "SI_IF_BREAK" {
            info.traits |= Traits::SIDE_EFFECTS;
        }
        // It can raise what its accumulating form can, though LLVM's description does not say so.
        if info.text == "V_FMA_LEGACY_F32_e64" {
            info.traits |= Traits::FP_EXCEPTION;
        }
        if info.text.starts_with("S_BARRIER")
            || matches!(info.text, "ATOMIC_FENCE" | "WAVE_BARRIER" | "S_WAITCNT" | "S_WAIT_DSCNT")
        {
            info.traits |= Traits::FENCE;
        }
        if matches!(info.text, "SCHED_GROUP_BARRIER" | "IGLP_OPT") {
            info.traits |= Traits::HINT;
        }
        if format.contains(Format::DPP) && !self.has("dpp-src1-sgpr") {
            narrow_second_source(info);
        }
        let is_packed = format.contains(Format::VOP3P) && !info.text.contains("_MIX");
        let names: Vec<&str> = info.operands.iter().map(|operand| operand.name).collect();
        for operand in &mut info.operands {
            match (info.text, operand.name) {
                ("S_MOV_B64_IMM_PSEUDO", "src0") => (operand.kind, operand.bits) = ("i64=", 64),
                (_, "imm") if operand.kind == "i16=" => operand.bits = 16,
                _ if format.contains(Format::KILL) && operand.bits == 64 => operand.kind = "i64",
                _ => {}
            }
            operand.notes = OperandKind::of(operand, format, self).pack();
            let element = OperandKind::unpack(operand.notes).element_bits();
            operand.splat_bits =
                (format.intersects(Format::MATRIX) && element >= 32).then_some(element);
            operand.companion =
                names.iter().position(|name| name.strip_suffix("_modifiers") == Some(operand.name));
            operand.default = match operand.name {
                name if name.ends_with("_modifiers") => Some(if is_packed { OP_SEL_HI } else { 0 }),
                "clamp" | "omod" | "op_sel" | "op_sel_hi" | "neg_lo" | "neg_hi" => Some(0),
                "cpol" | "swz" | "gds" | "cbsz" | "abid" | "blgp" => Some(0),
                _ => None,
            };
        }
    }

    fn roles(&self) -> &[(Name, Role)] {
        &self.roles
    }

    fn lanes(&self) -> Option<&dyn Lanes> {
        Some(self)
    }

    fn exchanges(&self) -> Option<&dyn Exchanges> {
        self.has("dpp").then_some(self)
    }

    fn wide_loads(&self) -> Option<&dyn WideLoads> {
        Some(&scalar::ScalarUnit)
    }

    fn later_passes(&self) -> Option<&dyn LaterPasses> {
        Some(self)
    }

    /// The stack's buffer interleaves the lanes word by word.
    fn is_contiguous(&self, info: &OpcodeInfo, access: &Access) -> bool {
        const PRIVATE: u32 = 5;
        access.address_space != PRIVATE || info.operand_index("srsrc").is_none()
    }

    fn is_uniform(&self, bank: Bank) -> bool {
        !bank.overlaps(EITHER)
    }

    fn banks(&self) -> &[Bank] {
        &[SGPR, VGPR, AGPR, EITHER]
    }

    fn entry_mode(&self, function: &MachineFunction) -> Bits {
        mode::on_entry(function, self.has("gfx12-insts"))
    }

    fn entry_bound(&self, function: &MachineFunction, register: Name) -> Option<u32> {
        // A kernel starts with its work-item's number, which some CPUs pack with those in y and z.
        let lacks = |name: &str| function.attribute(name).is_some();
        let is_number = register == name!("vgpr0")
            && function.attribute("calling-convention") == Some("amdgpu_kernel")
            && (!self.has("packed-tid")
                || lacks("amdgpu-no-workitem-id-y") && lacks("amdgpu-no-workitem-id-z"));
        is_number.then(|| waves::workgroup_size(function) - 1)
    }

    /// Only where each parameter takes the next VGPRs. A kernel loads its own, and a pixel shader skips some.
    fn argument_in(
        &self,
        function: &MachineFunction,
        register: Name,
    ) -> Option<crate::mir::Argument> {
        let convention = function.attribute("calling-convention").unwrap_or_default();
        let number: u16 = register.as_str().strip_prefix("vgpr")?.parse().ok()?;
        if ["amdgpu_kernel", "amdgpu_ps"].contains(&convention) || convention.contains("chain") {
            return None;
        }
        let mut first = 0;
        for &argument in &function.promises().arguments {
            if first == number && number < ARGUMENT_VGPRS {
                return Some(argument);
            }
            first += argument.bits.div_ceil(32);
        }
        None
    }

    fn constant_register(&self, register: Name) -> Option<u64> {
        (register == name!("sgpr_null")).then_some(0)
    }

    fn gives_address(&self, info: &OpcodeInfo) -> bool {
        info.text == "SI_PC_ADD_REL_OFFSET"
    }

    fn immediate(&self, operand: &OperandInfo, value: u128) -> Option<Immediate> {
        OperandKind::unpack(operand.notes).encode(value, operand.splat_bits.unwrap_or(operand.bits))
    }

    fn is_free_constant(&self, value: u128, bits: u16) -> bool {
        OperandKind::of_width(bits).encode(value, bits).is_some_and(|immediate| immediate.is_free)
    }

    fn immediate_bits(&self, operand: &OperandInfo, value: i64) -> u128 {
        OperandKind::unpack(operand.notes).decode(value, operand)
    }

    fn is_legal(&self, info: &OpcodeInfo, args: &[Arg]) -> bool {
        self.fits(info, args)
    }

    fn size(&self, info: &OpcodeInfo, args: &[Arg]) -> Size {
        self.final_size(info, args)
    }

    fn movers(&self, shape: Shape) -> &[&'static str] {
        match (shape.bank, shape.bits) {
            (SGPR, 32) => &["S_MOV_B32"],
            (SGPR, 64) => &["S_MOV_B64", "S_MOV_B64_IMM_PSEUDO"],
            (VGPR, 16) => &["V_MOV_B16_t16_e64"],
            (VGPR | EITHER, 32) => &["V_MOV_B32_e32"],
            (VGPR | EITHER, 64) => &["V_MOV_B64_PSEUDO"],
            (AGPR, 32) => &["V_ACCVGPR_WRITE_B32_e64"],
            _ => &[],
        }
    }

    fn copy_size(&self, from: Bank, to: Shape) -> Option<Size> {
        if from.overlaps(to.bank) {
            return Some(Size::default());
        }
        // An SGPR has no halves to copy from, and one lane's value is not the wave's.
        if to.bank == SGPR || from == Bank::NONE || !to.bits.is_multiple_of(32) {
            return None;
        }
        let words = f32::from(to.bits / 32);
        let (moves, bytes) = match (from, to.bank) {
            (SGPR, AGPR) if !self.gfx90a => (2.0 * words, 6.0),
            (AGPR, _) | (_, AGPR) => (words, 8.0),
            _ if self.gfx90a => ((words / 2.0).ceil(), 4.0),
            _ => (words, 4.0),
        };
        let pairable = if self.pairs_moves { moves } else { 0.0 };
        let slots = Some(Slots { vector: moves, other: 0.0, pairable });
        Some(Size { instructions: moves, bytes: moves * bytes, slots })
    }

    fn class_for(&self, Shape { bank, bits }: Shape) -> Option<String> {
        let aligned = if self.has("vgpr-align2") { "_align2" } else { "" };
        Some(match (bank, bits) {
            (SGPR, 32 | 64) => format!("sreg_{bits}"),
            (SGPR, 96..) => format!("sgpr_{bits}"),
            (VGPR, 16 | 32) => format!("vgpr_{bits}"),
            (AGPR, 32) => "agpr_32".into(),
            (EITHER, 32) => "av_32".into(),
            (VGPR, _) => format!("vreg_{bits}{aligned}"),
            (AGPR, _) => format!("areg_{bits}{aligned}"),
            (EITHER, _) => format!("av_{bits}{aligned}"),
            _ => return None,
        })
    }

    fn implicit_register(&self, register: Name) -> Name {
        if self.wave32 && register == name!("vcc") { name!("vcc_lo") } else { register }
    }

    fn locate(&self, register: Name) -> RegisterWords {
        registers::locate(register)
    }

    fn class_of(&self, register: Name) -> Option<String> {
        registers::class_of(register)
    }

    /// Products of matrices are left out, since their authors count the wait states themselves.
    fn only_computes(&self, statement: &str) -> bool {
        let others =
            ["exec", "cmpx", "mfma", "wmma", "lane", "nop", "movrel", "dpp", "row_", "_perm:"];
        statement.starts_with("v_") && !others.iter().any(|word| statement.contains(word))
    }

    /// The local data share and the stack are memories of their own, which only a flat access reaches too.
    fn spaces_overlap(&self, first: u32, second: u32) -> bool {
        first == second
            || first == FLAT_SPACE
            || second == FLAT_SPACE
            || !OWN_SPACES.contains(&first) && !OWN_SPACES.contains(&second)
    }

    fn lost_in_text(&self, function: &MachineFunction) -> Vec<String> {
        let is_call = |instr: &Instr| {
            let is_mask = |operand: &_| matches!(operand, Operand::Symbolic(symbolic) if symbolic.kind == SymbolicKind::RegisterMask);
            instr.operands.iter().any(is_mask)
        };
        let warning = "it makes calls, and llc resumes such a function from text with different code; use the plugin";
        function.all_instrs().any(is_call).then(|| warning.into()).into_iter().collect()
    }
}

impl Lanes for Amdgpu {
    fn count(&self) -> u16 {
        if self.wave32 { 32 } else { 64 }
    }

    fn effect(&self, instr: &Instr, writes_lanes: bool) -> Option<LaneEffect> {
        let mask = || instr.uses().next();
        let widening = [
            name!("STRICT_WWM"),
            name!("STRICT_WQM"),
            name!("WQM"),
            name!("SOFT_WQM"),
            name!("V_SET_INACTIVE_B32"),
        ];
        let blends = [name!("EXP"), name!("EXP_DONE")].contains(&instr.opcode)
            && matches!(instr.operands.first(), Some(Operand::Imm(to)) if DUAL_SOURCE_BLEND.contains(to));
        if widening.contains(&instr.opcode) || blends {
            return Some(LaneEffect::WidenInputs);
        }
        writes_lanes.then(|| match (instr.opcode.as_str(), mask()) {
            ("SI_IF", _) => LaneEffect::Split,
            ("SI_ELSE", Some(mask)) => LaneEffect::Switch(mask),
            ("SI_KILL_I1_PSEUDO" | "SI_KILL_I1_TERMINATOR" | "SI_DEMOTE_I1", _) => {
                LaneEffect::Discard
            }
            ("SI_LOOP", Some(mask)) => LaneEffect::Repeat(mask),
            ("SI_END_CF", Some(mask)) => LaneEffect::Rejoin(mask),
            _ => LaneEffect::Unknown,
        })
    }

    fn register_files(&self) -> &[Bank] {
        let has_own_accumulators = self.has_accumulators && !self.gfx90a;
        if has_own_accumulators { &[VGPR, AGPR, SGPR] } else { &[EITHER, SGPR] }
    }

    fn padding(&self, Shape { bank, bits }: Shape) -> u16 {
        let words = bits.div_ceil(32);
        let alignment = match words {
            0..=2 => 1,
            _ if bank == SGPR => 4,
            _ => 1 + u16::from(self.has("vgpr-align2")),
        };
        words.next_multiple_of(alignment) - words
    }

    fn placement(&self, class: Name) -> Placement {
        let class = class.as_str();
        Placement {
            alignment: if class.contains("align2") { 2 } else { 1 },
            ceiling: if class.contains("lo128") { 128 } else { 256 },
        }
    }

    fn is_entry(&self, function: &MachineFunction) -> bool {
        let convention = function.attribute("calling-convention").unwrap_or_default();
        let stage = convention.strip_prefix("amdgpu_").unwrap_or_default();
        ["kernel", "vs", "ls", "hs", "es", "gs", "ps", "cs"].contains(&stage)
    }

    fn register_budget(&self, function: &MachineFunction, file: Bank, needed: u32) -> u32 {
        let limits = Limits::new(self, function);
        if file == SGPR { limits.scalar_budget(needed) } else { limits.vector_budget(needed) }
    }

    fn main_bank(&self) -> Bank {
        VGPR
    }

    fn occupancies(&self, function: &MachineFunction, accumulators: u32) -> Vec<Occupancy> {
        Limits::new(self, function).occupancies(accumulators)
    }

    fn chip(&self) -> &Chip {
        &self.chip
    }

    fn scheduling_boundary(&self) -> Instr {
        Instr::new(name!("SCHED_BARRIER"), [Operand::Imm(0)])
    }

    fn select_opcode(&self) -> Name {
        name!("V_CNDMASK_B32_e64")
    }

    fn jump_opcode(&self) -> Name {
        name!("S_BRANCH")
    }
}
