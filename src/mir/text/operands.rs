//! Parses one operand.

use super::body::{BodyParser, MAX_NUMBER};
use crate::mir::scan::{find_outside, is_name_char, split_while, split_word};
use crate::mir::{
    BlockId, Label, Operand, Reg, RegFlags, RegOperand, RegisterInfo, Symbolic, SymbolicKind, VReg,
};
use crate::support::error::Error;

/// In the order that LLVM prints them.
pub(super) const REG_KEYWORDS: [(&str, RegFlags); 10] = [
    ("implicit-def", RegFlags::IMPLICIT.union(RegFlags::DEF)),
    ("implicit", RegFlags::IMPLICIT),
    ("def", RegFlags::DEF),
    ("internal", RegFlags::INTERNAL),
    ("dead", RegFlags::DEAD),
    ("killed", RegFlags::KILLED),
    ("undef", RegFlags::UNDEF),
    ("early-clobber", RegFlags::EARLY_CLOBBER),
    ("renamable", RegFlags::RENAMABLE),
    ("debug-use", RegFlags::DEBUG),
];

/// How the operands that we do not interpret begin.
const SYMBOLIC: [(&str, SymbolicKind); 11] = [
    ("%stack.", SymbolicKind::FrameIndex),
    ("%fixed-stack.", SymbolicKind::FrameIndex),
    ("@", SymbolicKind::Address),
    ("&", SymbolicKind::Address),
    ("<mcsymbol", SymbolicKind::Address),
    ("csr_", SymbolicKind::RegisterMask),
    ("CustomRegMask", SymbolicKind::RegisterMask),
    ("%const.", SymbolicKind::Other),
    ("%jump-table.", SymbolicKind::Other),
    ("%ir-block.", SymbolicKind::Other),
    ("%ir.", SymbolicKind::Other),
];

fn reg_keyword(word: &str) -> Option<RegFlags> {
    REG_KEYWORDS.iter().find(|(keyword, _)| *keyword == word).map(|&(_, flags)| flags)
}

impl<'a> BodyParser<'a> {
    /// `is_real` is false in a debug instruction, whose registers need no definition.
    pub(super) fn operand(&mut self, text: &'a str, is_real: bool) -> Result<Operand, Error> {
        if text.is_empty() {
            return Err(self.source.error_at(text, "expected an operand"));
        }
        if text.starts_with(|c: char| c == '-' || c.is_ascii_digit()) {
            return self.integer(text);
        }
        if text.starts_with("%bb.") {
            return Ok(Operand::Block(self.block_reference(text)?));
        }
        if let Some(index) = text.strip_prefix("%subreg.") {
            return Ok(Operand::SubRegIndex(self.name(index)));
        }
        let flagged = text.strip_prefix("target-flags").and_then(|rest| rest.split_once(')'));
        let bare = flagged.map_or(text, |(_, rest)| rest.trim_start());
        let kind =
            SYMBOLIC.iter().find(|(start, _)| bare.starts_with(start)).map(|&(_, kind)| kind);
        // Besides the masks of calling conventions, a target may have one for all of a bank.
        let is_mask = bare.contains("_all") && bare.chars().all(is_name_char);
        let kind = kind.or(is_mask.then_some(SymbolicKind::RegisterMask));
        let is_register = text.starts_with(['%', '$'])
            || text == "_"
            || reg_keyword(split_word(text).0).is_some();
        Ok(match kind {
            None if is_register => self.register_operand(text, RegFlags::empty(), is_real)?.into(),
            kind => Operand::Symbolic(Symbolic::new(kind.unwrap_or(SymbolicKind::Other), text)),
        })
    }

    fn integer(&self, text: &str) -> Result<Operand, Error> {
        let value = match text.strip_prefix("0x") {
            Some(hex) => u64::from_str_radix(hex, 16).map(|bits| bits as i64),
            None => text.parse().or_else(|_| text.parse::<u64>().map(|bits| bits as i64)),
        };
        value.map(Operand::Imm).map_err(|_| self.source.error_at(text, "expected a 64-bit integer"))
    }

    pub(super) fn block_reference(&self, text: &str) -> Result<BlockId, Error> {
        let digits =
            text.strip_prefix("%bb.").map(|rest| split_while(rest, |c| c.is_ascii_digit()).0);
        let block = digits.and_then(|digits| self.blocks.get(&digits.parse().ok()?));
        block
            .copied()
            .ok_or_else(|| self.source.error_at(text, format!("there is no block `{text}`")))
    }

    pub(super) fn register(&mut self, label: Label) -> VReg {
        *self.registers.entry(label).or_insert_with_key(|label| {
            if let Label::Number(number) = label {
                let next = &mut self.function.next_register_number;
                *next = (*next).max(number + 1);
            }
            self.mentions.push((None, false));
            let info =
                RegisterInfo { label: label.clone(), class: None, ty: None, declaration: None };
            self.function.registers.push(info)
        })
    }

    /// `FLAGS REGISTER [.SUBREG] [:CLASS] [(TYPE)] [(tied-def N)]`
    pub(super) fn register_operand(
        &mut self,
        mut text: &'a str,
        mut flags: RegFlags,
        is_real: bool,
    ) -> Result<RegOperand, Error> {
        while let Some(more) = reg_keyword(split_word(text).0) {
            flags |= more;
            text = split_word(text).1;
        }
        let (word, mut rest) = split_while(text.get(1..).unwrap_or_default(), is_name_char);
        let reg = match text.bytes().next() {
            Some(b'_') if word.is_empty() => Reg::None,
            Some(b'$') if word == "noreg" => Reg::None,
            Some(b'$') if !word.is_empty() => Reg::Physical(self.name(word)),
            Some(b'%') if !word.is_empty() => Reg::Virtual(self.virtual_register(word)?),
            _ => return Err(self.source.error_at(text, "expected a register")),
        };
        let mut operand =
            RegOperand { shows_class: false, shows_type: false, ..RegOperand::new(reg, flags) };
        if let Reg::Virtual(vreg) = reg {
            let (read, defined) = &mut self.mentions[vreg];
            *defined |= operand.is_def();
            *read = read.or((is_real && operand.is_read()).then_some(&text[..=word.len()]));
        }
        while !rest.is_empty() {
            rest = self.register_suffix(&mut operand, rest)?.trim_start();
        }
        Ok(operand)
    }

    fn virtual_register(&mut self, word: &str) -> Result<VReg, Error> {
        if !word.starts_with(|c: char| c.is_ascii_digit()) {
            return Ok(self.register(Label::Word(word.into())));
        }
        match word.parse().ok().filter(|&number| number <= MAX_NUMBER) {
            Some(number) => Ok(self.register(Label::Number(number))),
            None => Err(self
                .source
                .error_at(word, format!("expected a register number up to {MAX_NUMBER}"))),
        }
    }

    /// Reads one suffix from the start of `text`, and returns what follows it.
    fn register_suffix(
        &mut self,
        operand: &mut RegOperand,
        text: &'a str,
    ) -> Result<&'a str, Error> {
        let source = self.source;
        let unexpected = || source.error_at(text, format!("unexpected `{text}` after a register"));
        if text.starts_with('(') {
            let end =
                find_outside(text, |at, _| at > 0).map_err(|_| unexpected())?.unwrap_or(text.len());
            let inside = text[1..end].strip_suffix(')').ok_or_else(unexpected)?;
            if let Some(index) = inside.strip_prefix("tied-def") {
                operand.tied_def = Some(index.trim().parse().map_err(|_| unexpected())?);
            } else {
                let ty = &mut self.function.registers[operand.vreg().ok_or_else(unexpected)?].ty;
                ty.get_or_insert_with(|| inside.into());
                operand.shows_type = true;
            }
            return Ok(&text[end..]);
        }
        let (word, rest) =
            split_while(text.get(1..).unwrap_or_default().trim_start(), is_name_char);
        if word.is_empty() || !text.starts_with(['.', ':']) {
            return Err(unexpected());
        }
        let name = self.name(word);
        if text.starts_with('.') {
            operand.subreg = Some(name);
            return Ok(rest);
        }
        operand.shows_class = true;
        match self.function.registers[operand.vreg().ok_or_else(unexpected)?].class.replace(name) {
            Some(old) if old != name => {
                Err(source.error_at(word, format!("this register already has class `{old}`")))
            }
            _ => Ok(rest),
        }
    }
}
