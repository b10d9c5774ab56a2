//! The `example` form: a small function, with the code that a rule must, or must not, make of it.

use std::ops::Range;

use itertools::Itertools;

use super::Library;
use crate::lang::syntax::Sexp;
use crate::support::error::Error;

const USAGE: &str =
    "expected `(example RULE CPU [FEATURES] LINE... => LINE...)`, or `=/>` in place of `=>`";
const LINE_HINT: &str = "each LINE of MIR stands alone, after `| `";

pub(crate) struct Example<'f> {
    pub form: &'f Sexp,
    pub rule: &'f Sexp,
    pub cpu: &'f str,
    pub features: &'f str,
    pub input: Vec<&'f str>,
    /// Whether the rule is to fire.
    pub fires: bool,
    /// All the new instructions if the rule is to fire, and otherwise text that the output must not have.
    pub expected: Vec<&'f str>,
    /// From after the arrow to the end of the form.
    pub expected_span: Range<usize>,
}

fn quoted(item: &Sexp) -> Option<&str> {
    let line = item.atom()?.strip_prefix('|')?;
    Some(line.strip_prefix(' ').unwrap_or(line).trim_end())
}

fn lines(items: &[Sexp]) -> Result<Vec<&str>, Error> {
    let line = |item| quoted(item).ok_or_else(|| item.error(USAGE).with_hint(LINE_HINT));
    items.iter().map(line).collect()
}

impl<'f> Example<'f> {
    pub fn parse(form: &'f Sexp) -> Result<Self, Error> {
        let usage = || form.items()[0].error(USAGE).with_hint(LINE_HINT);
        let items = &form.items()[1..];
        let (at, arrow) =
            items.iter().find_position(|it| it.is("=>") || it.is("=/>")).ok_or_else(usage)?;
        let first_line = items[..at].iter().position(|it| quoted(it).is_some());
        let (head, input) = items[..at].split_at(first_line.ok_or_else(usage)?);
        let (rule, cpu, features) = match head {
            [rule, cpu] => (rule, cpu, ""),
            [rule, cpu, features] => (rule, cpu, features.word("features, such as `+a,-b`")?),
            _ => return Err(usage()),
        };
        rule.word("a rule's name")?;
        Ok(Self {
            form,
            rule,
            cpu: cpu.word("a CPU")?,
            features,
            input: lines(input)?,
            fires: arrow.is("=>"),
            expected: lines(&items[at + 1..])?,
            expected_span: arrow.span.end..form.span.end,
        })
    }

    /// The input as a MIR file. Any lines before one that says `body:` are the start of that file.
    pub fn mir(&self) -> String {
        let (header, body) = match self.input.iter().position(|line| *line == "body:") {
            Some(at) => (&self.input[..at], &self.input[at + 1..]),
            None => (&[][..], &self.input[..]),
        };
        let is_label = |line: &str| line.starts_with("bb.");
        let entry = (!body.first().is_some_and(|line| is_label(line))).then_some("bb.0:");
        let body = entry.into_iter().chain(body.iter().map(|line| line.trim_start()));
        let body = body.map(|line| format!("{}{line}", if is_label(line) { "  " } else { "    " }));
        let header = header.iter().chain(&["name: example", "body: |"]);
        format!("{}\n{}\n", header.format("\n"), body.format("\n"))
    }
}

impl Library {
    /// The examples in all files, or the fault in each.
    pub fn examples(&self) -> impl Iterator<Item = Result<Example<'_>, Error>> {
        self.forms().filter(|form| form.form("example").is_some()).map(Example::parse)
    }
}
