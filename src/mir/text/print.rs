//! Prints functions and instructions as LLVM does.

use std::fmt::{self, Display, Formatter};

use itertools::Itertools;

use super::operands::REG_KEYWORDS;
use crate::mir::function::Section;
use crate::mir::instr::Annotations;
use crate::mir::{
    Block, Instr, InstrFlags, Label, MachineFunction, Operand, Reg, RegFlags, RegOperand,
};

impl Display for Label {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self {
            Self::Number(number) => write!(f, "%{number}"),
            Self::Word(word) => write!(f, "%{word}"),
        }
    }
}

impl Display for MachineFunction {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        self.sections.iter().try_for_each(|section| match section {
            Section::Verbatim(text) => f.write_str(text),
            Section::Registers => self.print_registers(f),
            Section::Body => {
                let mut has_body_key = self.sections.iter();
                if !has_body_key
                    .any(|s| matches!(s, Section::Verbatim(text) if text.starts_with("body")))
                {
                    f.write_str("body: |\n")?;
                }
                for (position, &block) in self.layout.iter().enumerate() {
                    f.write_str(if position > 0 { "\n" } else { "" })?;
                    self.print_block(&self.blocks[block], f)?;
                }
                self.comments_below.iter().try_for_each(|comment| writeln!(f, "  {comment}"))
            }
        })
    }
}

impl MachineFunction {
    /// One instruction of this function, as MIR and without its comments.
    pub fn display<'a>(&'a self, instr: &'a Instr) -> impl Display + 'a {
        fmt::from_fn(|f| self.print_instr(instr, f))
    }

    pub(crate) fn display_operand<'a>(&'a self, operand: &'a Operand) -> impl Display + 'a {
        fmt::from_fn(move |f| match operand {
            Operand::Reg(operand) => self.print_register(operand, f),
            Operand::Imm(value) => write!(f, "{value}"),
            Operand::Block(block) => write!(f, "%bb.{}", self.blocks[*block].number),
            Operand::SubRegIndex(index) => write!(f, "%subreg.{index}"),
            Operand::Symbolic(symbolic) => f.write_str(&symbolic.text),
        })
    }

    fn print_registers(&self, f: &mut Formatter<'_>) -> fmt::Result {
        if self.registers.iter().all(|info| info.declaration.is_none()) {
            return f.write_str("registers:       []\n");
        }
        f.write_str("registers:\n")?;
        self.registers.iter().try_for_each(|info| {
            match (&info.label, info.class, &info.declaration) {
                (Label::Number(id), Some(class), Some(rest)) => {
                    writeln!(f, "  - {{ id: {id}, class: {class}{rest} }}")
                }
                _ => Ok(()),
            }
        })
    }

    fn print_block(&self, block: &Block, f: &mut Formatter<'_>) -> fmt::Result {
        block.comments_above.iter().try_for_each(|comment| writeln!(f, "  {comment}"))?;
        writeln!(f, "  bb.{}{}:", block.number, block.title)?;
        if let Some(successors) = &block.successors {
            let edges = successors.iter().format_with(",", |&(successor, probability), out| {
                out(&format_args!(" %bb.{}", self.blocks[successor].number))?;
                probability.iter().try_for_each(|p| out(&format_args!("({p:#010x})")))
            });
            writeln!(f, "    successors:{edges}")?;
        }
        if !block.live_ins.is_empty() {
            let registers = block.live_ins.iter().format_with(", ", |(name, mask), out| {
                out(&format_args!("${name}"))?;
                mask.iter().try_for_each(|mask| out(&format_args!(":{mask}")))
            });
            writeln!(f, "    liveins: {registers}")?;
        }
        let is_bundled = |instr: &Instr| instr.flags.contains(InstrFlags::BUNDLED);
        for (position, instr) in block.instrs.iter().enumerate() {
            let next_is_bundled = block.instrs.get(position + 1).is_some_and(is_bundled);
            let indent = if is_bundled(instr) { "      " } else { "    " };
            let annotations = instr.annotations.as_deref();
            for comment in annotations.iter().flat_map(|all| &all.comments_above) {
                writeln!(f, "{indent}{comment}")?;
            }
            f.write_str(indent)?;
            self.print_instr(instr, f)?;
            f.write_str(if next_is_bundled && !is_bundled(instr) { " {" } else { "" })?;
            if let Some(comment) = annotations.and_then(|all| all.comment_after.as_ref()) {
                write!(f, " {comment}")?;
            }
            f.write_str(if is_bundled(instr) && !next_is_bundled { "\n    }\n" } else { "\n" })?;
        }
        Ok(())
    }

    fn print_instr(&self, instr: &Instr, f: &mut Formatter<'_>) -> fmt::Result {
        let results = instr.operands.iter().map_while(|operand| {
            operand.as_reg().filter(|operand| operand.is_def() && !operand.is_implicit())
        });
        let mut printed = 0;
        for result in results {
            f.write_str(if printed > 0 { ", " } else { "" })?;
            self.print_register(&RegOperand { flags: result.flags - RegFlags::DEF, ..*result }, f)?;
            printed += 1;
        }
        f.write_str(if printed > 0 { " = " } else { "" })?;
        for (keyword, _) in
            InstrFlags::KEYWORDS.iter().filter(|(_, flag)| instr.flags.contains(*flag))
        {
            write!(f, "{keyword} ")?;
        }
        f.write_str(instr.opcode.as_str())?;

        let none = Annotations::default();
        let annotations = instr.annotations.as_deref().unwrap_or(&none);
        let mut separator = " ";
        for (index, operand) in instr.operands.iter().enumerate().skip(printed) {
            f.write_str(std::mem::replace(&mut separator, ", "))?;
            self.display_operand(operand).fmt(f)?;
            for (_, comment) in annotations.operand_comments.iter().filter(|(at, _)| *at == index) {
                write!(f, " {comment}")?;
            }
        }
        for attribute in &annotations.attributes {
            write!(f, "{}{attribute}", std::mem::replace(&mut separator, ", "))?;
        }
        if let Some(location) = &annotations.debug_location {
            write!(f, "{separator}debug-location {location}")?;
        }
        annotations.memory.iter().try_for_each(|memory| write!(f, " :: {memory}"))
    }

    fn print_register(&self, operand: &RegOperand, f: &mut Formatter<'_>) -> fmt::Result {
        let mut flags = operand.flags;
        for (keyword, meaning) in REG_KEYWORDS {
            if flags.contains(meaning) {
                write!(f, "{keyword} ")?;
                flags -= meaning;
            }
        }
        let info = operand.vreg().map(|vreg| &self.registers[vreg]);
        match (operand.reg, info) {
            (_, Some(info)) => info.label.fmt(f)?,
            (Reg::Physical(name), _) => write!(f, "${name}")?,
            _ => f.write_str("$noreg")?,
        }
        operand.subreg.iter().try_for_each(|index| write!(f, ".{index}"))?;
        if let Some(class) = info.and_then(|info| info.class).filter(|_| operand.shows_class) {
            write!(f, ":{class}")?;
        }
        if let Some(ty) = info.and_then(|info| info.ty.as_ref()).filter(|_| operand.shows_type) {
            write!(f, "({ty})")?;
        }
        operand.tied_def.iter().try_for_each(|index| write!(f, "(tied-def {index})"))
    }
}
