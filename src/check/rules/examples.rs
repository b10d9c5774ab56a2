//! Runs the examples that rule files hold.

use std::ops::Range;

use itertools::Itertools;
use rayon::prelude::*;

use super::RuleChecker;
use crate::check::Checker;
use crate::lang::rules::{Example, Library};
use crate::lang::syntax::Sexp;
use crate::machine::Subtarget;
use crate::mir::{Instr, MachineFunction, Module, Operand, Reg};
use crate::passes::for_llc;
use crate::support::error::Error;

/// What came of one `example` form.
#[derive(Debug)]
pub struct ExampleRun {
    rule: String,
    output: Option<Module>,
    fault: Option<Error>,
    pub(crate) update: Option<Update>,
}

/// The change to a file after which an example expects what came out.
#[derive(Debug)]
pub(crate) struct Update {
    pub file: String,
    pub span: Range<usize>,
    pub text: String,
}

impl ExampleRun {
    /// The rule that it is about.
    pub fn rule(&self) -> &str {
        &self.rule
    }

    /// The optimized function, which knows its CPU and is ready for llc, unless the input has a fault.
    pub fn output(&self) -> Option<&Module> {
        self.output.as_ref()
    }

    /// Why it failed, with its place.
    pub fn fault(&self) -> Option<&Error> {
        self.fault.as_ref()
    }
}

impl RuleChecker<'_> {
    /// Runs the examples of the added rule files, or of the shipped ones if none were added.
    pub fn examples(&self) -> Result<Vec<ExampleRun>, Error> {
        let mut runs = Vec::new();
        for &architecture in &self.optimizer.architectures {
            if self.target.as_ref().is_some_and(|name| name != architecture.name) {
                continue;
            }
            let library = self.optimizer.library(architecture)?;
            let mut examples: Vec<Example> = library.examples().try_collect()?;
            examples.retain(|example| self.is_asked_for(&library, example));
            runs.par_extend(examples.par_iter().map(|example| self.run_example(&library, example)));
        }
        Ok(runs)
    }

    fn is_asked_for(&self, library: &Library, example: &Example) -> bool {
        let mut rules = library.rules.iter().filter(|rule| example.rule.is(&rule.name));
        example.form.source.is_shipped != self.optimizer.has_added_rules()
            && (self.only.is_empty()
                || rules.any(|it| self.only.contains(&it.name) || self.only.contains(&it.set)))
    }

    fn run_example(&self, library: &Library, example: &Example) -> ExampleRun {
        let rule = example.rule.to_string();
        let mut run = ExampleRun { rule, output: None, fault: None, update: None };
        run.fault = self.judge(library, example, &mut run).err();
        run
    }

    fn judge(
        &self,
        library: &Library,
        example: &Example,
        run: &mut ExampleRun,
    ) -> Result<(), Error> {
        let name = run.rule.clone();
        let fault =
            |what: String| example.rule.error(format!("in this example of `{name}`, {what}"));
        let in_input = |error: Error| fault(error.diagnostics()[0].message().into());
        let Some(rule) = library.rules.iter().rfind(|rule| rule.name == name) else {
            let names = library.rules.iter().map(|rule| &*rule.name);
            return Err(example
                .rule
                .error(format!("there is no rule `{name}`"))
                .suggest(&name, names));
        };

        let mut module = Module::parse("example", &example.mir()).map_err(in_input)?;
        let [function] = module.functions_mut() else {
            return Err(fault("there is more than one function".into()));
        };
        function.set_attribute("target-cpu", example.cpu);
        function.set_attribute("target-features", example.features);
        let book = self.optimizer.rulebook(function).map_err(in_input)?;
        add_implicit_reads(function, &book.subtarget);
        let input = function.clone();
        let report = self.optimizer.optimize_function(function).map_err(in_input)?;
        let output = function.clone();
        for_llc::prepare_for_llc(function, &book.subtarget);
        run.output = Some(module);

        if let crate::Outcome::FellBack(why) = report.outcome() {
            return Err(fault(format!("the optimizer falls back: {why}")));
        }
        let comparison = Checker::new(self.optimizer).compare(&input, &output)?;
        let may_round_otherwise = example.fires && asks_for_inexact_flag(&rule.form);
        if !comparison.agrees() && !may_round_otherwise {
            return Err(fault(format!(
                "the output is not seen to agree with the input\n{comparison}"
            )));
        }
        let [before, after] = [&input, &output].map(|it| spelt(it, &book.subtarget));
        let has_fired = report.rules().any(|(fired, _)| fired == name);
        if has_fired != example.fires {
            let what = if has_fired { "the rule fires" } else { "the rule does not fire" };
            return Err(fault(format!("{what}; the output is\n{}", quoted(&after))));
        }
        if !example.fires {
            let comes_out = |text: &&&str| after.iter().any(|line| line.contains(**text));
            let unwanted = example.expected.iter().find(comes_out);
            return unwanted.map_or(Ok(()), |text| Err(fault(format!("`{text}` comes out"))));
        }
        let new = after.into_iter().filter(|line| !before.contains(line)).collect_vec();
        if new == example.expected {
            return Ok(());
        }
        let text = if new.is_empty() { ")".into() } else { format!("\n{}\n  )", quoted(&new)) };
        let file = example.form.source.name.to_string();
        run.update = Some(Update { file, span: example.expected_span.clone(), text });
        Err(fault(format!("the new instructions are\n{}", quoted(&new)))
            .with_hint("if that is right, `eqmir rules test --update` writes it into the file"))
    }
}

fn asks_for_inexact_flag(form: &Sexp) -> bool {
    let is_inexact =
        |flag: &Sexp| ["contract", "reassoc", "arcp", "afn"].iter().any(|it| flag.is(it));
    let items = form.list().unwrap_or_default();
    let mut pairs = items.iter().tuple_windows();
    pairs.any(|(key, flags)| key.is(":flags") && flags.items().iter().any(is_inexact))
        || items.iter().any(asks_for_inexact_flag)
}

fn quoted(lines: &[String]) -> String {
    lines.iter().map(|line| format!("  | {line}")).join("\n")
}

/// The registers that the opcode always reads, which an example may leave out.
fn implicit_reads(instr: &Instr, subtarget: &Subtarget) -> Vec<Operand> {
    let info = subtarget.opcode(instr.opcode.as_str());
    let names = info.iter().flat_map(|info| &info.implicit_uses);
    names
        .map(|&name| Operand::implicit(Reg::Physical(subtarget.target.implicit_register(name))))
        .collect()
}

fn add_implicit_reads(function: &mut MachineFunction, subtarget: &Subtarget) {
    for instr in function.instrs_mut() {
        let has_any = instr.physical_regs().any(|(_, it)| it.is_implicit() && !it.is_def());
        if !has_any {
            let reads = implicit_reads(instr, subtarget);
            instr.operands.extend(reads);
        }
    }
}

/// Each instruction as an example writes it.
fn spelt(function: &MachineFunction, subtarget: &Subtarget) -> Vec<String> {
    let line = |instr: &Instr| {
        let (mut instr, reads) = (instr.clone(), implicit_reads(instr, subtarget));
        if instr.operands.ends_with(&reads) {
            let kept = &instr.operands[..instr.operands.len() - reads.len()];
            instr.operands = kept.iter().cloned().collect();
        }
        function.display(&instr).to_string()
    };
    function.all_instrs().map(line).collect()
}
