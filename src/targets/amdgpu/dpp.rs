//! DPP: the forms of a vector instruction that take src0 from another lane.
//!
//! A DPP move gives each lane the source of another. A lane that its masks leave out keeps `old`. So
//! does one whose partner is inactive or missing, unless `bound_ctrl` makes that read as zero. A DPP
//! form of an operation treats its src0 and its result in just that way, so it can replace the move
//! and its reader in three cases:
//!
//! - No lane keeps `old`, or `old` is zero and only stands in for missing partners. The form then has
//!   `bound_ctrl`, writes every lane, and needs no `old`.
//! - `old` is the operation's identity, as in a scan. Such lanes would get src1, which is then the form's `old`.
//! - The operation is also done on `old` itself, and that result is the form's `old`. This saves the copy that the
//!   move needs where `old` is its own source, as in Triton's reductions.
//!
//! LLVM's tables list forms that no CPU has, and say nothing of those that behave differently. So this
//! file has the limits of each generation, and a test assembles every form that it allows.

use smallvec::SmallVec;

use super::format::Format;
use super::legality::OP_SEL;
use super::{Amdgpu, OP_SEL_HI, VGPR};
use crate::machine::{Arg, Exchanges, Fused, FusedSource, OpcodeInfo, Operation, Subtarget};

/// The value of `row_mask` and `bank_mask` that leaves no lane out.
pub(super) const ALL: i64 = 0xf;
/// The controls that broadcast within a row, which are the only ones that 64-bit operations have.
const ROW_BROADCASTS: std::ops::RangeInclusive<i64> = 0x150..=0x15f;
/// The only source modifiers of the short form.
const NEG_AND_ABS: i64 = 3;

/// Each operation, with the src0 for which it gives src1.
const IDENTITIES: [(&str, u32); 8] = [
    ("V_ADD_U32", 0),
    ("V_OR_B32", 0),
    ("V_XOR_B32", 0),
    ("V_MAX_U32", 0),
    ("V_AND_B32", u32::MAX),
    ("V_MIN_U32", u32::MAX),
    ("V_MIN_I32", i32::MAX as u32),
    ("V_MAX_I32", i32::MIN as u32),
];

/// These run on the unit for 64 bits, and so have no DPP.
const WIDE_PRODUCTS: [&str; 3] = ["V_MUL_LO_U32", "V_MUL_HI_U32", "V_MUL_HI_I32"];

/// What a form puts in the lanes that it does not write.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Old {
    /// There are none.
    Unread,
    SecondSource,
    /// The reader's result for the move's `old`.
    Unmoved,
}

/// The opcode without the suffix of its encoding.
fn stem(info: &OpcodeInfo) -> &'static str {
    info.text.strip_suffix("_e64").or(info.text.strip_suffix("_e32")).unwrap_or(info.text)
}

fn source(info: &OpcodeInfo, name: &str) -> Option<usize> {
    Some(info.operand_index(name)? - info.defs)
}

fn constant(operation: Operation, name: &str) -> Option<i64> {
    match operation.args[operation.info.operand_index(name)?] {
        Arg::Imm(value) => Some(value),
        _ => None,
    }
}

/// Whether every modifier and switch is at its default.
fn is_plain(reader: Operation) -> bool {
    let mut operands = reader.info.operands.iter().zip(reader.args);
    operands.all(|(operand, &arg)| operand.default.is_none_or(|default| arg == Arg::Imm(default)))
}

/// What a form must put in the lanes that the move leaves at `old`, to give them what the reader does.
fn old_of(reader: Operation, mover: Operation) -> Option<Old> {
    let old = constant(mover, "old");
    let zeroes = constant(mover, "bound_ctrl")? != 0;
    if !keeps_old(mover) {
        return Some(Old::Unread);
    }
    let is_identity = old.is_some_and(|old| IDENTITIES.contains(&(stem(reader.info), old as u32)));
    let gives_second = is_identity && is_plain(reader) && (!zeroes || old == Some(0));
    Some(if gives_second { Old::SecondSource } else { Old::Unmoved })
}

/// Whether a lane may get anything but another's value or zero.
fn keeps_old(mover: Operation) -> bool {
    let writes_all = [constant(mover, "row_mask"), constant(mover, "bank_mask")] == [Some(ALL); 2];
    let zeroes = constant(mover, "bound_ctrl").is_some_and(|each| each != 0);
    !writes_all || !zeroes && constant(mover, "old") != Some(0)
}

impl Amdgpu {
    /// Whether a 64-bit move with this control is one instruction, and can go into its reader.
    pub(super) fn has_wide_dpp(features: &crate::machine::Features, control: i64) -> bool {
        features.contains("gfx90a-insts") && ROW_BROADCASTS.contains(&control)
    }

    /// Whether the hardware takes src1 from the other lane, where the form says src0. It does so in
    /// reversed integer subtractions, and before gfx11 in reversed shifts.
    fn exchanges_second_source(&self, stem: &str) -> bool {
        let is_subtraction = stem.starts_with("V_SUBREV_") || stem.starts_with("V_SUBBREV_");
        let is_shift =
            ["V_LSHLREV_", "V_LSHRREV_", "V_ASHRREV_"].iter().any(|each| stem.starts_with(each));
        is_subtraction && !stem.starts_with("V_SUBREV_F") || is_shift && !self.gfx11
    }

    /// Whether the reader can have any DPP form, for a move of this width.
    fn has_dpp(&self, reader: Operation, mover: Operation) -> bool {
        let info = reader.info;
        let bits = mover.info.operands[0].bits;
        let is_wide = |operand: &crate::machine::OperandInfo| {
            operand.bank.overlaps(VGPR) && operand.bits > 32
        };
        let has_width = match bits {
            32 => !info.operands.iter().any(is_wide) && !WIDE_PRODUCTS.contains(&stem(info)),
            _ => constant(mover, "dpp_ctrl")
                .is_some_and(|each| Self::has_wide_dpp(&self.features, each)),
        };
        let first = info.sources().iter().find(|operand| operand.class.is_some());
        info.is_available
            && has_width
            && first.is_some_and(|operand| operand.name == "src0" && operand.bits == bits)
            // LLVM would swap the sources of a form that has an accumulator in place of `old`.
            && info.operands.iter().all(|operand| operand.tied_to.is_none())
            && !info.text.contains("_t16")
            // LLVM describes the first with operands that it then misreads, and gfx90a has dropped the second.
            && !info.text.starts_with("V_DOT4_F32_")
            && !(self.gfx90a && stem(info) == "V_MUL_LEGACY_F32")
            && !self.exchanges_second_source(stem(info))
    }

    /// The short form, and from gfx11 on the long one.
    fn forms<'s>(
        &self,
        subtarget: &'s Subtarget,
        Operation { info: reader, args }: Operation,
    ) -> impl Iterator<Item = &'s OpcodeInfo> {
        // Where src1 must be a VGPR, LLVM's folding would still put a scalar or a constant there.
        let second = reader.operand_index("src1").map(|index| args[index]);
        let keeps_second = self.has("dpp-src1-sgpr")
            || second.is_none_or(|arg| matches!(arg, Arg::Reg(bank, _) if bank.overlaps(VGPR)));
        let is_packed = Format::from_bits_retain(reader.notes).contains(Format::VOP3P);
        // The short forms of 16-bit operations reach only half of the registers.
        let has_short = reader.has_tag("to-dpp") && !reader.text.contains("_fake16");
        let short = has_short.then(|| format!("{}_dpp", stem(reader)));
        let long = (self.gfx11 && keeps_second)
            .then(|| format!("{}{}_dpp", stem(reader), if is_packed { "" } else { "_e64" }));
        let named = short.into_iter().chain(long).filter_map(|name| subtarget.opcode(&name));
        named.filter(|form| form.is_available)
    }
}

/// Whether the form can have these modifiers on a source. No form selects a half.
fn takes_modifiers(form: &OpcodeInfo, modifiers: i64) -> bool {
    let format = Format::from_bits_retain(form.notes);
    if format.contains(Format::VOP3P) {
        modifiers & (OP_SEL | OP_SEL_HI) == OP_SEL_HI
    } else {
        modifiers & !NEG_AND_ABS == 0
    }
}

/// Where each source of the form comes from, if it can say all that the reader does.
fn sources(
    form: &OpcodeInfo,
    reader: Operation,
    mover: Operation,
    old: Old,
) -> Option<SmallVec<[FusedSource; 16]>> {
    let info = reader.info;
    let has_same_effects = form.defs == info.defs
        && form.implicit_defs == info.implicit_defs
        && form.implicit_uses == info.implicit_uses;
    if !has_same_effects {
        return None;
    }
    // The tables have no name for some fields, such as the byte that a conversion reads.
    let is_unnamed =
        |name: &str| name.strip_prefix("op").is_some_and(|rest| rest.parse::<u8>().is_ok());
    let mut unnamed =
        (0..info.sources().len()).filter(|&each| is_unnamed(info.sources()[each].name));
    // A lane that is left out gets no carry either, and `old` only stands in for the first result.
    let has_one_result = form.defs == 1 && form.implicit_defs.is_empty();
    if old != Old::Unread && (form.operand_index("old").is_none() || !has_one_result) {
        return None;
    }
    let mut sources = SmallVec::new();
    for operand in form.sources() {
        sources.push(match (operand.name, old) {
            ("old", _) if operand.tied_to.is_none() => return None,
            ("old", Old::Unread) => FusedSource::Undefined,
            ("old", Old::SecondSource) => FusedSource::Reader(source(info, "src1")?),
            ("old", Old::Unmoved) => FusedSource::Unmoved,
            ("bound_ctrl", Old::Unmoved) => FusedSource::Move(source(mover.info, operand.name)?),
            ("src0" | "dpp_ctrl" | "row_mask" | "bank_mask", _) => {
                FusedSource::Move(source(mover.info, operand.name)?)
            }
            ("bound_ctrl", _) => FusedSource::Field((old == Old::Unread).into()),
            (name, _) if is_unnamed(name) => FusedSource::Reader(unnamed.next()?),
            (name, _) => match source(info, name) {
                Some(position) => FusedSource::Reader(position),
                None => FusedSource::Field(operand.default?),
            },
        });
    }
    for (position, operand) in info.sources().iter().enumerate() {
        let arg = reader.args[info.defs + position];
        let is_kept = operand.name == "src0" || sources.contains(&FusedSource::Reader(position));
        let fits = match arg {
            Arg::Imm(value) if !is_kept => operand.default == Some(value),
            Arg::Imm(value) if operand.name.ends_with("_modifiers") => takes_modifiers(form, value),
            _ => is_kept,
        };
        if !fits {
            return None;
        }
    }
    Some(sources)
}

impl Exchanges for Amdgpu {
    fn is_move(&self, info: &OpcodeInfo) -> bool {
        matches!(info.text, "V_MOV_B32_dpp" | "V_MOV_B64_DPP_PSEUDO")
    }

    fn kept_source(&self) -> usize {
        0
    }

    fn may_keep(&self, mover: Operation) -> bool {
        keeps_old(mover)
    }

    fn is_fused(&self, info: &OpcodeInfo) -> bool {
        Format::from_bits_retain(info.notes).contains(Format::DPP)
            && !info.text.starts_with("V_MOV_B")
    }

    fn fuse<'s>(
        &self,
        subtarget: &'s Subtarget,
        reader: Operation,
        mover: Operation,
    ) -> Vec<Fused<'s>> {
        let Some(old) = old_of(reader, mover).filter(|_| self.has_dpp(reader, mover)) else {
            return Vec::new();
        };
        let forms = self.forms(subtarget, reader).filter(|form| self.is_fused(form));
        forms
            .filter_map(|info| Some(Fused { info, sources: sources(info, reader, mover, old)? }))
            .collect()
    }
}
