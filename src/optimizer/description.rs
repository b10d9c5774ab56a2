//! What eqmir knows of one opcode.

use std::fmt;
use std::sync::Arc;

use itertools::Itertools;

use super::Optimizer;
use crate::lang::rules::Rulebook;
use crate::machine::{Arg, OpcodeInfo, OperandInfo, Size};
use crate::mir::{Instr, MachineFunction, Operand, Reg, RegFlags, RegOperand};
use crate::support::error::{Error, ErrorKind};

/// An opcode on one CPU, from [`Optimizer::describe`]. It displays as `eqmir describe` prints it.
#[derive(Clone)]
pub struct Description {
    book: Arc<Rulebook>,
    opcode: crate::machine::Opcode,
    operands: Vec<OperandDescription>,
}

/// One explicit operand of a [`Description`].
#[derive(Clone, Debug)]
pub struct OperandDescription {
    info: OperandInfo,
    is_result: bool,
}

impl OperandDescription {
    /// As rules and semantics call it.
    pub fn name(&self) -> &str {
        self.info.name
    }

    /// Its width.
    pub fn bits(&self) -> u16 {
        self.info.bits
    }

    /// Whether the instruction writes it.
    pub fn is_result(&self) -> bool {
        self.is_result
    }

    /// The class of its register, unless it is always a constant.
    pub fn register_class(&self) -> Option<&str> {
        self.info.class_name
    }

    /// The value that it has where it is left out.
    pub fn default(&self) -> Option<i64> {
        self.info.default.filter(|_| !self.is_result)
    }
}

impl Optimizer {
    /// Describes an opcode on the CPU that the builder was given.
    pub fn describe(&self, opcode: &str) -> Result<Description, Error> {
        Description::new(&self.rulebook(&MachineFunction::new(""))?, opcode)
    }
}

impl Description {
    pub(crate) fn new(book: &Arc<Rulebook>, name: &str) -> Result<Self, Error> {
        let info = book.subtarget.opcode(name).ok_or_else(|| {
            Error::new(ErrorKind::Options, format!("unknown opcode `{name}`"))
                .suggest(name, book.subtarget.tables().opcode_names())
        })?;
        let operand = |(index, each): (usize, &OperandInfo)| OperandDescription {
            info: each.clone(),
            is_result: index < info.defs,
        };
        let operands = info.operands.iter().enumerate().map(operand).collect();
        Ok(Self { book: book.clone(), opcode: info.id, operands })
    }

    fn info(&self) -> &OpcodeInfo {
        self.book.subtarget.info(self.opcode)
    }

    /// Whether the CPU has it.
    pub fn is_available(&self) -> bool {
        self.info().is_available
    }

    /// The results, and then the sources, in MIR's order.
    pub fn operands(&self) -> &[OperandDescription] {
        &self.operands
    }

    /// The `instruction` form that says what it computes.
    pub fn semantics(&self) -> Option<&str> {
        let mut forms = self.book.library.semantics(self.info().text).map(|it| it.form);
        let form = forms.next().filter(|_| self.book.has_definition(self.info()))?;
        Some(&form.source.text[form.span.clone()])
    }

    /// An instruction from its results and the sources that have no default. It gets all other
    /// operands, implicit ones included. The error is a wrong number of operands.
    pub fn instr(&self, given: impl IntoIterator<Item = Operand>) -> Result<Instr, Error> {
        let (info, given) = (self.info(), given.into_iter().collect_vec());
        let needed = self.operands.iter().filter(|it| it.default().is_none()).collect_vec();
        if given.len() != needed.len() {
            let names = needed.iter().map(|it| it.name()).join(", ");
            let message =
                format!("`{}` takes {} operands, not {}", info.text, needed.len(), given.len());
            return Err(
                Error::new(ErrorKind::Options, message).with_hint(format!("they are {names}"))
            );
        }
        let mut given = given.into_iter();
        let explicit = self.operands.iter().filter_map(|operand| match operand.default() {
            Some(value) => Some(operand.info.constant(value)),
            None => given.next(),
        });
        let target = &self.book.subtarget.target;
        let writes = info.implicit_defs.iter().map(|&name| (name, RegFlags::DEF));
        let reads = info.implicit_uses.iter().map(|&name| (name, RegFlags::empty()));
        let implicit = writes.chain(reads).map(|(name, flags)| {
            RegOperand::new(
                Reg::Physical(target.implicit_register(name)),
                flags | RegFlags::IMPLICIT,
            )
            .into()
        });
        Ok(Instr::new(info.name, explicit.chain(implicit)))
    }

    /// With registers as sources.
    fn size(&self) -> Size {
        let target = &self.book.subtarget.target;
        let args = self.info().operands.iter().zip(0..).map(|(operand, number)| {
            match target.banks().iter().rfind(|bank| bank.0 & !operand.bank.0 == 0) {
                Some(&bank) => Arg::Reg(bank, number),
                None => Arg::Imm(operand.default.unwrap_or(0)),
            }
        });
        target.size(self.info(), &args.collect_vec())
    }

    fn operand_line(&self, operand: &OperandDescription) -> String {
        let role = match operand.default() {
            _ if operand.is_result => "result".into(),
            Some(default) => format!("default {default}"),
            None => "positional".into(),
        };
        let class = operand.register_class().unwrap_or("immediate");
        let mut line =
            format!("  {:16} {:4} bits  {role:12} {class}", operand.name(), operand.bits());
        if operand.info.kind != "-" {
            line += &format!(", or a constant of kind {}", operand.info.kind);
        }
        if let Some(result) = operand.info.tied_to {
            line += &format!(", tied to {}", self.operands[result].name());
        }
        line
    }
}

impl fmt::Display for Description {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (info, weights, size) = (self.info(), &self.book.library.weights, self.size());
        let not = if info.is_available { "" } else { "not " };
        writeln!(f, "{} is {not}available on {}", info.text, self.book.subtarget.cpu)?;
        self.operands.iter().try_for_each(|it| writeln!(f, "{}", self.operand_line(it)))?;
        for (verb, registers) in [("reads", &info.implicit_uses), ("writes", &info.implicit_defs)] {
            if !registers.is_empty() {
                writeln!(f, "{verb} ${}", registers.iter().format(", $"))?;
            }
        }
        let cost = weights.of(size) + weights.extra(info.id);
        writeln!(f, "modelled cost with registers as sources: {cost} ({} bytes)", size.bytes)?;
        issue_line(info).iter().try_for_each(|line| writeln!(f, "{line}"))?;
        match self.semantics() {
            Some(form) => write!(f, "semantics: defined\n{form}"),
            None => write!(f, "semantics: none, so no rule can use it yet"),
        }
    }
}

impl fmt::Debug for Description {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

fn issue_line(info: &OpcodeInfo) -> Option<String> {
    let issue = info.issue?;
    let unit = if issue.is_vector { "of" } else { "beside" };
    let mut line = format!("issue slots {unit} the vector unit: {}", issue.slots);
    if issue.latency > 0 {
        line += &format!(", latency {}", issue.latency);
    }
    if issue.waits > 0.0 {
        line += &format!(", likely wait states {}", issue.waits);
    }
    if issue.pairs > 0.0 {
        line += ", may issue in a pair";
    }
    Some(line)
}
