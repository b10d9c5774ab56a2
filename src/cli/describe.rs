//! `eqmir describe`

use std::fmt::Write;

use clap::Args;
use itertools::Itertools;

use super::options::{RuleFlags, TargetFlags};
use super::{Answer, examples, io};
use crate::machine::Arg;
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
        let (subtarget, name) = (&book.subtarget, &self.opcode);
        let info = subtarget.opcode(name).ok_or_else(|| {
            Error::new(ErrorKind::Options, format!("unknown opcode `{name}`"))
                .suggest(name, subtarget.tables().opcode_names())
        })?;
        let mut text = format!(
            "{name} is {}available on {}\n",
            if info.is_available { "" } else { "not " },
            subtarget.cpu
        );
        for (index, operand) in info.operands.iter().enumerate() {
            let role = match operand.default {
                _ if index < info.defs => "result".into(),
                Some(default) => format!("default {default}"),
                None => "positional".into(),
            };
            let class = operand
                .class
                .map_or("immediate", |class| subtarget.registers().classes[class].name);
            let constants = if operand.kind == "-" {
                String::new()
            } else {
                format!(", or a constant of kind {}", operand.kind)
            };
            let tie = operand
                .tied_to
                .map(|result| format!(", tied to {}", info.operands[result].name))
                .unwrap_or_default();
            let _ = writeln!(
                text,
                "  {:16} {:4} bits  {role:12} {class}{constants}{tie}",
                operand.name, operand.bits
            );
        }
        for (verb, registers) in [("reads", &info.implicit_uses), ("writes", &info.implicit_defs)] {
            text.extend(
                (!registers.is_empty())
                    .then(|| format!("{verb} ${}\n", registers.iter().format(", $"))),
            );
        }
        let args = info.operands.iter().zip(0..).map(|(operand, number)| {
            match subtarget.target.banks().iter().rfind(|bank| bank.0 & !operand.bank.0 == 0) {
                Some(&bank) => Arg::Reg(bank, number),
                None => Arg::Imm(operand.default.unwrap_or(0)),
            }
        });
        let size = subtarget.target.size(info, &args.collect_vec());
        let cost = book.library.weights.of(size) + book.library.weights.extra(info.id);
        let _ = writeln!(
            text,
            "modelled cost with registers as sources: {cost} ({} bytes)",
            size.bytes
        );
        if let Some(issue) = info.issue {
            let unit = if issue.is_vector { "of" } else { "beside" };
            let _ = write!(text, "issue slots {unit} the vector unit: {}", issue.slots);
            text.extend((issue.latency > 0).then(|| format!(", latency {}", issue.latency)));
            text.extend(
                (issue.waits > 0.0).then(|| format!(", likely wait states {}", issue.waits)),
            );
            text.push_str(if issue.pairs > 0.0 { ", may issue in a pair\n" } else { "\n" });
        }
        let _ = writeln!(
            text,
            "semantics: {}",
            if book.has_definition(info) { "defined" } else { "none, so no rule can use it yet" }
        );
        io::print(text)?;
        Ok(Answer::Positive)
    }
}
