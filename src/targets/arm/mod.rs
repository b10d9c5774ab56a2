//! 32-bit ARM, in ARM and Thumb mode.

mod blocking;
mod extensions;
mod halves;
mod hardware_loops;
#[cfg(test)]
mod hardware_tests;
mod hazards;
mod immediates;
mod loops;
mod pseudos;
mod text;
#[cfg(test)]
mod thumb_hardware_tests;

use self::hazards::Timed;
use super::generated_tables;
use crate::machine::addressing::WideLoads;
use crate::machine::loops::LoopControl;
use crate::machine::{
    Architecture, Arg, Bank, Features, Immediate, LazyTables, Model, OBSERVES_HIDDEN_STATE,
    OpcodeInfo, OperandInfo, Policy, Pseudos, Role, Scheduling, Shape, Size, Tables, Target,
    Traits,
};
use crate::mir::{MachineFunction, Name, SymbolicKind};
use crate::passes::assembly::ReadAssembly;
use crate::passes::combine_loads::CombineLoads;
use crate::passes::pipeline::Pipeline;
use crate::passes::rewrite::Rewrite;
use crate::passes::{Pass, Purpose};
use crate::support::bits::Bits;

const CORE: Bank = Bank(1);
/// The S, D and Q registers, which overlap.
const FLOAT: Bank = Bank(2);
const S_BITS: u16 = 32;

/// On the CPUs with one of these, eqmir does the work of LLVM's passes against stalls.
const STALLS: [&str; 3] = ["vmlx-hazards", "expand-fp-mlx", "splat-vfp-neon"];
/// The condition code that always holds.
const ALWAYS: i64 = 14;
/// The bits of FPSCR that hold the rounding mode.
const ROUNDING: u128 = 3 << 22;

/// By the tables of each version of LLVM.
pub(crate) static VERSIONS: [Architecture; 2] =
    [architecture(generated_tables!("arm", 22)), architecture(generated_tables!("arm", 23))];

const fn architecture(tables: LazyTables) -> Architecture {
    Architecture {
        name: "arm",
        triples: &["armv", "arm-", "armeb", "thumb"],
        is_described: false,
        tables,
        samples: &[("cortex-a9", "+neon"), ("cortex-a15", "+neon"), ("cortex-m7", "")],
        example_cpu: "cortex-a9",
        mode_fields: &[],
        instantiate: |tables, cpu, features| {
            Box::new(Arm::new(Model::new(tables, cpu), cpu, features))
        },
    }
}

struct Arm {
    features: Features,
    roles: [(Name, Role); 3],
    /// `None` for a CPU that LLVM has no model of.
    timed: Option<Timed>,
}

impl Arm {
    fn new(model: Option<Model>, cpu: &str, features: &Features) -> Self {
        Self {
            features: features.clone(),
            roles: [("fpscr_rm", Role::Mode), ("fpscr", Role::Mode), ("cpsr", Role::Flag)]
                .map(|(register, role)| (register.into(), role)),
            timed: model.map(|model| Timed::new(model, cpu, features)),
        }
    }

    fn has(&self, feature: &str) -> bool {
        self.features.contains(feature)
    }

    /// Whether the opcode's unit and extensions are there. It does not tell ARM code from Thumb.
    fn has_opcode(&self, info: &OpcodeInfo) -> bool {
        if !extensions::needed(info).all(|feature| self.has(feature)) {
            return false;
        }
        let unit = match (info.has_tag("vfp"), info.has_tag("neon")) {
            (false, false) => return !info.has_tag("mve") || self.has("mve"),
            (false, true) => "neon",
            (true, true) => "fpregs",
            _ if !self.depends_on_mode(info) => "fpregs",
            _ if info.operands.iter().any(|operand| operand.bits == 64) => "fp64",
            _ => "vfp2sp",
        };
        self.has(unit)
    }

    fn depends_on_mode(&self, info: &OpcodeInfo) -> bool {
        info.implicit_uses.contains(&self.roles[0].0)
    }
}

/// Whether the opcode may trap, or set a sticky flag when it saturates or overflows: Q, or for vectors QC.
fn leaves_trace(opcode: &str) -> bool {
    let stem = opcode.trim_start_matches("t2").trim_start_matches("MVE_");
    let is_long_product = stem.starts_with("SMLAL") || stem.starts_with("SMLSLD");
    let starts = ["SSAT", "USAT", "SMLA", "SMLSD", "SMUAD", "VQ", "SQRSH", "SQSH", "UQRSH", "UQSH"];
    ["SDIV", "UDIV", "QADD", "QSUB", "QDADD", "QDSUB"].contains(&stem)
        || !is_long_product && starts.iter().any(|start| stem.starts_with(start))
}

/// Whether all that the opcode does on the side is to set the GE flags, which LLVM counts as memory.
fn sets_ge(opcode: &str) -> bool {
    let rest = opcode.strip_prefix("t2S").or_else(|| opcode.strip_prefix("t2U"));
    rest.is_some_and(|it| ["ADD16", "SUB16", "ADD8", "SUB8", "ASX", "SAX"].contains(&it))
}

/// Whether the operand can be a stack object, whose offset LLVM settles later. It can only as the base
/// of an access, or as what a constant is added to.
fn takes_frame_index(info: &OpcodeInfo, index: usize) -> bool {
    let is_last_register = info.operands[index].bank == CORE
        && info.operands.get(index + 1).is_some_and(|next| next.name == "imm");
    is_last_register
        && (info.traits.intersects(Traits::LOAD | Traits::STORE)
            && info.operands[index].tied_to.is_none()
            || matches!(info.text, "ADDri" | "t2ADDri" | "t2ADDri12"))
}

pub(super) static PASSES: &[&dyn Pass] =
    &[&ReadAssembly, &CombineLoads(Purpose::Preparation), &Rewrite, &Pipeline];

impl Target for Arm {
    fn policy(&self) -> Policy {
        // With a model we choose between a multiply-accumulate and its parts, and schedule the result.
        let has_stalls = STALLS.iter().any(|feature| self.has(feature));
        let is_timed = self.timed.is_some() && has_stalls;
        Policy {
            changes_only_by_rules: !has_stalls,
            hoists_out_of_loops: is_timed,
            drops_weaker_copies: is_timed,
            retries_failed_values: true,
            ..Policy::default()
        }
    }

    fn describe(&self, info: &mut OpcodeInfo) {
        info.is_available = self.has_opcode(info);
        // LLVM must find the parts of a low-overhead loop as it left them.
        if info.text.contains("Loop") {
            info.traits |= Traits::SIDE_EFFECTS;
        }
        // These hold the number of a label that they define. LLVM renumbers it in each copy.
        if info.text.ends_with("LDRpci_pic") || info.text.ends_with("i16_ga_pcrel") {
            info.traits |= Traits::NOT_DUPLICABLE;
        }
        if sets_ge(info.text) && !self.has(OBSERVES_HIDDEN_STATE) {
            info.traits -= Traits::EFFECTS;
        }
        if leaves_trace(info.text) {
            info.traits |= Traits::LEAVES_TRACE;
        }
        info.notes = hazards::sets(info);
        let is_conditional = info.operands.iter().any(|operand| operand.name == "pred_reg")
            && !info.has_tag("mve")
            && !info.text.starts_with("MVE_");
        // Selection moves the write of such an opcode from its implicit operands into `cc_out`.
        info.flag_result =
            info.operand_index("cc_out").filter(|&at| is_conditional && at >= info.defs);
        if info.flag_result.is_some() {
            info.implicit_defs.retain(|register| register.as_str() != "cpsr");
            info.traits -= Traits::CUSTOM_INSERTER;
        }
        for operand in &mut info.operands[info.defs..] {
            match operand.name {
                "pred" if is_conditional => operand.default = Some(ALWAYS),
                "pred_reg" | "cc_out" if is_conditional => operand.make_optional_register(),
                _ => {}
            }
        }
    }

    fn loop_control(&self) -> Option<&dyn LoopControl> {
        Some(&loops::Thumb2)
    }

    fn wide_loads(&self) -> Option<&dyn WideLoads> {
        (self.has("dsp") && !self.has("strict-align")).then_some(&loops::Thumb2)
    }

    fn roles(&self) -> &[(Name, Role)] {
        &self.roles
    }

    /// The GE flags mean nothing across a call.
    fn observes_hidden_state(&self, function: &MachineFunction) -> bool {
        let readers = ["t2SEL", "t2MRS", "INLINEASM"];
        function
            .all_instrs()
            .any(|instr| readers.iter().any(|it| instr.opcode.as_str().starts_with(it)))
    }

    /// CMSIS has these in place of intrinsics, for compilers that call themselves GCC.
    fn opcode_of_assembly(&self, statement: &str) -> Option<&'static str> {
        match statement {
            _ if !self.has("mclass") => None,
            "sxtb16 $0, $1" => Some("t2SXTB16"),
            "uxtb16 $0, $1" => Some("t2UXTB16"),
            "sxtab16 $0, $1, $2" => Some("t2SXTAB16"),
            "uxtab16 $0, $1, $2" => Some("t2UXTAB16"),
            _ => None,
        }
    }

    fn flag_bits(&self) -> u16 {
        32
    }

    fn gives_address(&self, info: &OpcodeInfo) -> bool {
        info.text.ends_with("MOVi32imm")
    }

    fn banks(&self) -> &[Bank] {
        &[CORE, FLOAT]
    }

    /// A program may flush denormals without telling the compiler, but not change the rounding.
    fn entry_mode(&self, function: &MachineFunction) -> Bits {
        let known = if function.attribute("strictfp").is_some() { 0 } else { ROUNDING };
        Bits { value: 0, unknown: u128::from(u32::MAX) & !known }
    }

    fn immediate(&self, operand: &OperandInfo, value: u128) -> Option<Immediate> {
        let value = i64::from(value as i32);
        operand.class.is_none().then_some(Immediate { value, is_free: true })
    }

    fn is_legal(&self, info: &OpcodeInfo, args: &[Arg]) -> bool {
        let field = |name| match args.get(info.operand_index(name)?)? {
            Arg::Imm(value) => Some(*value),
            _ => None,
        };
        let symbols_fit = args.iter().enumerate().all(|(index, arg)| match arg {
            Arg::Symbol(SymbolicKind::FrameIndex, _) => takes_frame_index(info, index),
            Arg::Symbol(SymbolicKind::Address, _) => info.text.ends_with("MOVi32imm"),
            Arg::Symbol(..) => false,
            _ => true,
        });
        let has_symbol = args.iter().any(|arg| matches!(arg, Arg::Symbol(..)));
        if has_symbol {
            return symbols_fit;
        }
        // A condition needs the flags themselves, even where their value is known.
        if field("pred_reg").is_some_and(|flags| flags != 0 || field("pred") != Some(ALWAYS)) {
            return false;
        }
        field("imm").is_none_or(|first| {
            immediates::can_encode(info.text, first, field("imm2").unwrap_or(0))
        })
    }

    fn size(&self, _: &OpcodeInfo, _: &[Arg]) -> Size {
        Size::new(1.0, 4.0)
    }

    /// Instruction selection has made the constants, and no rule makes more.
    fn movers(&self, _: Shape) -> &[&'static str] {
        &[]
    }

    fn copy_size(&self, from: Bank, to: Shape) -> Option<Size> {
        match (from, to.bank, to.bits) {
            (CORE, CORE, _) | (FLOAT, FLOAT, _) => Some(Size::default()),
            (CORE, FLOAT, S_BITS) | (FLOAT, CORE, S_BITS) => Some(Size::new(1.0, 4.0)),
            _ => None,
        }
    }

    fn class_for(&self, Shape { bank, bits }: Shape) -> Option<String> {
        let name = match (bank, bits) {
            (CORE, 32) if self.has("thumb2") || !self.has("noarm") => "rgpr",
            (CORE, 32) => "tgpr",
            (FLOAT, 32) => "spr",
            (FLOAT, 64) => "dpr",
            (FLOAT, 128) if self.has("mve") => "mqpr",
            (FLOAT, 128) => "qpr",
            _ => return None,
        };
        Some(name.into())
    }

    fn stalls_on_part(&self, whole: Shape, part_bits: u16) -> bool {
        (whole.bank, part_bits) == (FLOAT, S_BITS) && self.has("splat-vfp-neon") && self.has("neon")
    }

    fn scheduling(&self) -> Option<&dyn Scheduling> {
        Some(self.timed.as_ref()?)
    }

    fn pseudos(&self) -> Option<&dyn Pseudos> {
        Some(&pseudos::Duplicates)
    }

    fn lost_in_text(&self, function: &MachineFunction) -> Vec<String> {
        text::warnings(function)
    }
}
