//! `eqmir describe`

use clap::Args;
use itertools::Itertools;

use super::options::{RuleFlags, TargetFlags};
use super::{Answer, examples, io};
use crate::lang::rules::Rulebook;
use crate::machine::{Arg, OpcodeInfo, Subtarget};
use crate::mir::MachineFunction;
use crate::{Error, ErrorKind, Optimizer};

/// Print an opcode's operands, as rules name them, and its cost.
#[derive(Args)]
#[command(after_help = examples::DESCRIBE)]
pub(super) struct Describe {
    /// The opcode, as MIR spells it.
    opcode: String,
    #[command(flatten)]
    target: TargetFlags,
    #[command(flatten)]
    rules: RuleFlags,
}

impl Describe {
    pub fn run(self) -> Result<Answer, Error> {
        let optimizer = io::build(self.rules.apply(self.target.apply(Optimizer::builder())))?;
        let book = optimizer.rulebook(&MachineFunction::new(""))?;
        let subtarget = &book.subtarget;
        let name = &self.opcode;
        let info = subtarget.opcode(name).ok_or_else(|| {
            Error::new(ErrorKind::Options, format!("unknown opcode `{name}`"))
                .suggest(name, subtarget.tables().opcode_names())
        })?;
        let not = if info.is_available { "" } else { "not " };
        let mut lines = vec![format!("{name} is {not}available on {}", subtarget.cpu)];
        for index in 0..info.operands.len() {
            lines.push(operand_line(subtarget, info, index));
        }
        for (verb, registers) in [("reads", &info.implicit_uses), ("writes", &info.implicit_defs)] {
            if !registers.is_empty() {
                lines.push(format!("{verb} ${}", registers.iter().format(", $")));
            }
        }
        lines.push(cost_line(&book, info));
        lines.extend(issue_line(info));
        let semantics =
            if book.has_definition(info) { "defined" } else { "none, so no rule can use it yet" };
        io::print(format_args!("{}\nsemantics: {semantics}\n", lines.join("\n")))?;
        Ok(Answer::Positive)
    }
}

fn operand_line(subtarget: &Subtarget, info: &OpcodeInfo, index: usize) -> String {
    let operand = &info.operands[index];
    let role = match operand.default {
        _ if index < info.defs => "result".into(),
        Some(default) => format!("default {default}"),
        None => "positional".into(),
    };
    let class =
        operand.class.map_or("immediate", |class| subtarget.registers().classes[class].name);
    let mut line = format!("  {:16} {:4} bits  {role:12} {class}", operand.name, operand.bits);
    if operand.kind != "-" {
        line += &format!(", or a constant of kind {}", operand.kind);
    }
    if let Some(result) = operand.tied_to {
        line += &format!(", tied to {}", info.operands[result].name);
    }
    line
}

fn cost_line(book: &Rulebook, info: &OpcodeInfo) -> String {
    let target = &book.subtarget.target;
    let args = info.operands.iter().zip(0..).map(|(operand, number)| {
        match target.banks().iter().rfind(|bank| bank.0 & !operand.bank.0 == 0) {
            Some(&bank) => Arg::Reg(bank, number),
            None => Arg::Imm(operand.default.unwrap_or(0)),
        }
    });
    let size = target.size(info, &args.collect_vec());
    let cost = book.library.weights.of(size) + book.library.weights.extra(info.id);
    format!("modelled cost with registers as sources: {cost} ({} bytes)", size.bytes)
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
