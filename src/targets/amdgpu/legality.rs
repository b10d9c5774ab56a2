//! The limits on a whole instruction, and the size of its final encoding.

use super::format::Format;
use super::immediates::{Literals, OperandKind};
use super::{Amdgpu, OP_SEL_HI, SGPR, VGPR};
use crate::machine::{Arg, OpcodeInfo, Size, Slots, Traits};
use crate::mir::{SymbolicKind, name};

/// The modifier that makes a source read the high half of its register.
pub(super) const OP_SEL: i64 = 4;

/// How many different SGPRs an instruction reads.
fn scalar_registers(sources: &[Arg]) -> usize {
    let is_new = |&(index, arg): &(usize, &Arg)| {
        matches!(arg, Arg::Reg(SGPR, _)) && !sources[..index].contains(arg)
    };
    sources.iter().enumerate().filter(is_new).count()
}

/// How many words follow the instruction, for the constants and symbols that `counts` accepts.
fn literals(info: &OpcodeInfo, args: &[Arg], counts: impl Fn(Arg) -> bool) -> usize {
    let (mut last, mut count) = (None, 0);
    for (operand, &arg) in info.sources().iter().zip(&args[info.defs..]) {
        let kind = || OperandKind::unpack(operand.notes);
        match arg {
            Arg::Reg(..) | Arg::Other => {}
            Arg::Imm(value)
                if operand.default.is_some() || !kind().is_source() || kind().is_inline(value) => {}
            // Operands of different widths would read one word differently.
            Arg::Imm(_) if last == Some((arg, kind().element_bits())) => {}
            _ => count += usize::from(counts(last.insert((arg, kind().element_bits())).0)),
        }
    }
    count
}

impl Amdgpu {
    pub(super) fn fits(&self, info: &OpcodeInfo, args: &[Arg]) -> bool {
        let format = Format::from_bits_retain(info.notes);
        if format.contains(Format::STACK_SUM) && Self::offsets_frame_index(info, args) {
            return true;
        }
        let field = |index: Option<usize>| match index.map(|index| args[index]) {
            Some(Arg::Imm(value)) => value,
            _ => 0,
        };
        // gfx950 is reported to drop the low product at times, if that takes a factor's high word.
        if info.text == "V_PK_FMA_F32"
            && self.has("gfx950-insts")
            && ["src0_modifiers", "src1_modifiers"]
                .iter()
                .any(|name| field(info.operand_index(name)) & OP_SEL != 0)
        {
            return false;
        }
        let sources = info.sources().iter().zip(&args[info.defs..]);
        for (operand, &arg) in sources.filter(|(operand, _)| operand.default.is_none()) {
            let kind = OperandKind::unpack(operand.notes);
            let modifiers = field(operand.companion);
            let suits = match arg {
                Arg::Symbol(..) if !kind.is_source() => {
                    info.text.starts_with("SI_PC_ADD_REL_OFFSET")
                }
                _ if !kind.is_source() => true,
                Arg::Imm(_) | Arg::Symbol(..)
                    if format.contains(Format::SPECIAL) && operand.splat_bits.is_none() =>
                {
                    false
                }
                // LLVM reads a constant here as all lanes or none.
                Arg::Imm(value) if format.contains(Format::KILL) => matches!(value, 0 | -1),
                // These misread an inline constant, and LLVM's encoder uses one wherever it can.
                Arg::Imm(value) if info.text.starts_with("V_S_") && kind.element_bits() == 16 => {
                    !kind.is_inline(value)
                }
                // Before gfx12, LLVM's tables do not say how wide the accumulator's elements are.
                Arg::Imm(value) if format.contains(Format::WMMA) && !self.has("gfx12-insts") => {
                    value == 0
                }
                Arg::Imm(value) => {
                    let reads_high = match (kind.element_bits(), kind.is_packed_32()) {
                        (_, true) => modifiers & (OP_SEL | OP_SEL_HI) != 0,
                        // A mixed source is an f16 only with this bit; its f32 form has no kind.
                        (16, _) if format.contains(Format::MIXED) => {
                            modifiers & (OP_SEL | OP_SEL_HI) != OP_SEL_HI
                        }
                        (16, _) => modifiers & OP_SEL != 0,
                        // A literal fills both halves, and so does a register's worth of constant.
                        _ if format.contains(Format::DOT) && !kind.is_inline(value) => false,
                        // Dot products and packed accumulates differ by CPU in the high half.
                        _ => {
                            operand.kind.starts_with("v2")
                                && (format.contains(Format::DOT) || operand.companion.is_none())
                        }
                    };
                    (value == 0 || !reads_high)
                        && (kind.is_inline(value) || kind.literals != Literals::No)
                }
                Arg::Symbol(..) if format.intersects(Format::KILL | Format::NO_SYMBOL) => false,
                Arg::Symbol(SymbolicKind::FrameIndex, _) => {
                    takes_frame_index(info, args, operand.name, kind)
                }
                Arg::Symbol(SymbolicKind::Address, _) => kind.takes_symbol(),
                Arg::Symbol(..) => false,
                // gfx908 cannot write an AGPR from an SGPR.
                Arg::Reg(SGPR, _) if format.contains(Format::MATRIX) => {
                    format.contains(Format::MOVE) && self.gfx90a
                }
                Arg::Reg(SGPR, _) => {
                    !format.intersects(Format::LANE_SELECTING | Format::SPECIAL)
                        || operand.bank == SGPR
                }
                Arg::Reg(..) | Arg::Other => true,
            };
            if !suits {
                return false;
            }
        }
        if !format.intersects(Format::SALU | Format::VALU)
            || format.intersects(Format::FLAT | Format::BUFFER)
        {
            return true;
        }
        // It becomes a move that reads M0, after an instruction of its own for the index.
        if format.contains(Format::INDIRECT_WRITE) && !self.gfx10 {
            let is_index = |arg: &Arg| matches!(arg, Arg::Reg(..)) || args.len() == 4;
            return literals(info, args, |_| true) == 0
                && !matches!(args[2], Arg::Reg(SGPR, _))
                && is_index(&args[3]);
        }
        let (registers, literals) =
            (scalar_registers(&args[info.defs..]), literals(info, args, |_| true));
        let bus = if self.gfx10 && !format.contains(Format::WIDE_SHIFT) { 2 } else { 1 };
        let on_bus = registers + literals + usize::from(format.contains(Format::READS_VCC));
        literals <= 1
            && (format.contains(Format::SALU) || on_bus <= bus)
            && (!format.contains(Format::DIVISION_SCALE) || division_operands_repeat(info, args))
    }

    /// Whether this is a constant and a stack address, of which LLVM later makes one offset or a register.
    fn offsets_frame_index(info: &OpcodeInfo, args: &[Arg]) -> bool {
        let [Arg::Imm(value), Arg::Symbol(SymbolicKind::FrameIndex, _), ref fields @ ..] =
            args[info.defs..]
        else {
            return false;
        };
        let kind = OperandKind::unpack(info.sources()[0].notes);
        // Only in a sum, or where it has to make a move anyway, is it sure not to end with two literals.
        let takes_literal = info.text.starts_with("V_ADD") || info.text.ends_with("_e32");
        fields.iter().all(|field| *field == Arg::Imm(0))
            && (kind.is_inline(value) || kind.literals != Literals::No && takes_literal)
    }

    pub(super) fn final_size(&self, info: &OpcodeInfo, args: &[Arg]) -> Size {
        let format = Format::from_bits_retain(info.notes);
        let slots = |is_short| info.issue.map(|issue| issue.slots(is_short));
        if format.contains(Format::WIDE_MOVE) {
            return self.wide_move_size(format, args[1]);
        }
        if !format.intersects(Format::SALU | Format::VALU)
            || format.intersects(Format::FLAT | Format::BUFFER)
        {
            let is_real = !info.traits.contains(Traits::META);
            let size = Size { instructions: 1.0, bytes: 8.0, slots: slots(false) };
            return if is_real { size } else { Size::default() };
        }
        let is_short = |arg: Arg| {
            format.contains(Format::SHORT_CONSTANT)
                && matches!(arg, Arg::Imm(value) if i16::try_from(value).is_ok())
        };
        let literal_words = literals(info, args, |arg| !is_short(arg));
        let is_long = format.intersects(Format::LANE_SELECTING | Format::DPP | Format::VOP3)
            && !will_shrink(info, args);
        let bytes = 4.0 * (1 + usize::from(is_long) + literal_words) as f32;
        // A pair has room for one literal, and a literal is mostly moved for neighbours that have their own.
        let moves_literal = literal_words > 0 && info.text.starts_with("V_MOV_B32");
        Size { instructions: 1.0, bytes, slots: slots(!is_long && !moves_literal) }
    }

    fn wide_move_size(&self, format: Format, source: Arg) -> Size {
        let is_native = format.contains(Format::SALU) || self.gfx940;
        let (instructions, literals) = match source {
            Arg::Imm(value) => {
                let is_literal = |half: i64| !(-16..=64).contains(&(half as i32));
                let halves = u8::from(is_literal(value)) + u8::from(is_literal(value >> 32));
                let is_inline = OperandKind::of_width(64).is_inline(value);
                match (is_native, is_inline, u32::try_from(value)) {
                    (true, true, _) => (1, 0),
                    (true, _, Ok(_)) => (1, 1),
                    _ => (2, halves),
                }
            }
            _ => (if self.gfx90a { 1 } else { 2 }, 0),
        };
        let count = f32::from(instructions);
        let slots = match format.contains(Format::SALU) {
            true => Slots { other: count, ..Slots::default() },
            // LLVM splits it too late for its moves to pair, and they come between others that would.
            false => {
                Slots { vector: count + f32::from(self.pairs_moves) / 2.0, ..Slots::default() }
            }
        };
        Size {
            instructions: count,
            bytes: 4.0 * f32::from(instructions + literals),
            slots: Some(slots),
        }
    }
}

/// A division's scale step must read its first source as one of the other two.
fn division_operands_repeat(info: &OpcodeInfo, args: &[Arg]) -> bool {
    let source = |name| info.operand_index(name).map(|index| args[index]);
    source("src0") == source("src1") || source("src0") == source("src2")
}

/// Whether LLVM will later give this instruction its one-word encoding, which has no modifiers
/// and needs a VGPR as its second source, perhaps after swapping the two.
fn will_shrink(info: &OpcodeInfo, args: &[Arg]) -> bool {
    let sources = || info.sources().iter().zip(&args[info.defs..]);
    let values = || sources().filter(|(operand, _)| matches!(operand.name, "src0" | "src1"));
    let is_vector = |arg: &Arg| matches!(arg, Arg::Reg(bank, _) if bank.overlaps(VGPR));
    let format = Format::from_bits_retain(info.notes);
    let may_swap = !format.contains(Format::ORDERED);
    format.contains(Format::SHRINKABLE)
        && sources().all(|(operand, arg)| operand.default.is_none() || *arg == Arg::Imm(0))
        && (values().count() < 2
            || values().skip(usize::from(!may_swap)).any(|(_, arg)| is_vector(arg)))
}

/// A stack offset ends up as a literal or a register, so it goes where LLVM can still choose.
fn takes_frame_index(info: &OpcodeInfo, args: &[Arg], operand: &str, kind: OperandKind) -> bool {
    let format = Format::from_bits_retain(info.notes);
    let arg = |name| info.operand_index(name).map(|index| args[index]);
    match operand {
        // Only the stack's own descriptor is a physical register.
        "vaddr" => {
            info.text.ends_with("OFFEN")
                && (arg("srsrc"), arg("soffset")) == (Some(Arg::Other), Some(Arg::Imm(0)))
        }
        "saddr" => format.contains(Format::SCRATCH),
        // LLVM adds the frame's base and the offset one after the other, which changes the carry.
        _ if info.text == "S_ADD_U32" || info.text.starts_with("V_ADD_CO_U32") => false,
        // It works the address out just before, and takes care of a live SCC only for a move.
        _ if format.contains(Format::SALU) && !format.contains(Format::MOVE) => {
            let scc = name!("scc");
            kind.takes_symbol()
                && info.implicit_defs.contains(&scc)
                && !info.implicit_uses.contains(&scc)
        }
        _ => kind.takes_symbol() && format.intersects(Format::SALU | Format::VALU),
    }
}
