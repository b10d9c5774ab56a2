//! The page of `eqmir opt`.

use std::collections::BTreeMap;
use std::fmt::{self, Display, Formatter};

use serde_json::json;

use super::chart::{self, Bar};
use super::html::{self, Text};
use super::listing;
use crate::mir::Module;
use crate::report::graph::{Class, Graph, Node};
use crate::report::{FunctionReport, Outcome, Report};
use crate::support::error::Error;

/// How many functions start unfolded, since a browser is slow to lay out long tables.
const OPEN_FUNCTIONS: usize = 3;

pub(crate) struct OptimizerPage<'a> {
    pub file: &'a str,
    /// Before and after.
    pub modules: [&'a Module; 2],
    pub report: &'a Report,
    /// The register whose e-graph shows first, in the functions that have it.
    pub around: Option<&'a str>,
}

impl Report {
    /// The page of `eqmir opt --report`, for the module before and after this run. Its charts need
    /// [`explain`](crate::OptimizerBuilder::explain), and its e-graphs [`keep_graphs`](crate::OptimizerBuilder::keep_graphs).
    ///
    /// The error is a module with other functions than the report's.
    pub fn html<'a>(
        &'a self,
        title: &'a str,
        before: &'a Module,
        after: &'a Module,
    ) -> Result<impl Display + 'a, Error> {
        let modules = [before, after];
        super::check_names(modules, self.functions.iter().map(FunctionReport::name))?;
        Ok(OptimizerPage { file: title, modules, report: self, around: None })
    }
}

impl Display for OptimizerPage<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        html::page(f, "opt", self.file, |f| {
            self.totals(f)?;
            f.write_str(r#"<div class="charts">"#)?;
            chart::write(f, "Cost saved, by function", self.by_function())?;
            chart::write(f, "Cost saved, by rule", self.by_rule())?;
            f.write_str(
                r#"</div><p class="soft">Click a register for the e-graph around it.</p>"#,
            )?;
            let mut opened = 0;
            self.report.functions.iter().enumerate().try_for_each(|(index, function)| {
                let start = self.around.and_then(|name| function.graph.position(name));
                let is_wanted = self.around.map_or(is_improved(&function), |_| start.is_some());
                opened += usize::from(is_wanted);
                self.function(f, index, start, is_wanted && opened <= OPEN_FUNCTIONS)
            })
        })
    }
}

fn is_improved(function: &&FunctionReport) -> bool {
    function.outcome == Outcome::Improved
}

fn instructions(function: &FunctionReport) -> [f64; 2] {
    function.instructions.map(|count| count as f64)
}

impl OptimizerPage<'_> {
    fn totals(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let (functions, total) = (&self.report.functions, self.report.total());
        let improved = functions.iter().filter(is_improved).count();
        let mut figures = vec![
            ("Functions improved", format!("{improved} of {}", functions.len())),
            ("Instructions", html::change(instructions(&total), 0)),
            ("Modelled cost", html::change(total.cost, 0)),
        ];
        figures.extend(total.cycles.map(|cycles| ("Modelled cycles", html::change(cycles, 0))));
        let registers = total.registers.map(|sides| sides.map(|count| count as f64));
        figures.extend(registers.map(|sides| ("Most live VGPRs", html::change(sides, 0))));
        let warnings: usize = functions.iter().map(|function| function.warnings.len()).sum();
        figures.push(("Warnings", warnings.to_string()));
        html::totals(f, &figures)
    }

    fn by_function(&self) -> Vec<Bar<'_>> {
        let functions = self.report.functions.iter().enumerate();
        let bars =
            functions.filter(|(_, function)| is_improved(function)).map(|(index, function)| Bar {
                name: &function.name,
                gain: function.cost[0] - function.cost[1],
                note: format!("{:.1}%", (1.0 - function.cost[1] / function.cost[0]) * 100.0),
                function: Some(index),
            });
        bars.collect()
    }

    /// The rules behind a change share its gain equally, so the bars add up to the total.
    fn by_rule(&self) -> Vec<Bar<'_>> {
        let mut gains: BTreeMap<&str, (f64, usize)> = BTreeMap::new();
        let mut add = |name, gain| {
            let (sum, count) = gains.entry(name).or_default();
            (*sum, *count) = (*sum + gain, *count + 1);
        };
        for function in self.report.functions.iter().filter(is_improved) {
            for change in &function.changes {
                if change.is_flattening {
                    add("(branches made straight code)", change.saved);
                } else if change.rules.is_empty() {
                    add("(dead code and equal values)", change.saved);
                }
                change
                    .rules
                    .iter()
                    .for_each(|rule| add(rule, change.saved / change.rules.len() as f64));
            }
            if function.cycles.is_some() && function.registers.is_none() {
                let explained: f64 = function.changes.iter().map(|change| change.saved).sum();
                add(
                    "(cycles, by all rules and reordering)",
                    function.cost[0] - function.cost[1] - explained,
                );
            }
        }
        let bar =
            |(name, (gain, count))| Bar { name, gain, note: format!("×{count}"), function: None };
        gains.into_iter().map(bar).collect()
    }

    fn function(
        &self,
        f: &mut Formatter<'_>,
        index: usize,
        start: Option<usize>,
        is_open: bool,
    ) -> fmt::Result {
        let function = &self.report.functions[index];
        let summary = format!(
            "{} · instructions {} · cost {}",
            function.outcome,
            html::change(instructions(function), 0),
            html::change(function.cost, 0)
        );
        html::open_function(
            f,
            index,
            &function.name,
            &summary,
            is_open || !function.warnings.is_empty(),
        )?;
        for warning in &function.warnings {
            writeln!(f, r#"<p class="warning">Warning: {}</p>"#, Text(warning))?;
        }
        listing::write(f, self.modules.map(|module| &module.functions[index]), &function.changes)?;
        // JSON has `<` only in strings, and without it nothing can end the element.
        let data = as_json(&function.graph, start).to_string().replace('<', "\\u003c");
        writeln!(f, r#"<script type="application/json">{data}</script></details>"#)
    }
}

/// What `page.js` draws from. Arrays take half the room of objects.
fn as_json(graph: &Graph, start: Option<usize>) -> serde_json::Value {
    let node = |node: &Node| {
        let marks = [node.is_input, node.is_extracted].map(u8::from);
        json!([node.text, format!("{:.1}", node.cost), node.rules, node.inputs, marks[0], marks[1]])
    };
    let class = |class: &Class| {
        json!([
            class.name,
            class.block,
            class.drawn().1,
            class.drawn().0.iter().map(node).collect::<Vec<_>>()
        ])
    };
    json!({ "start": start, "classes": graph.0.iter().map(class).collect::<Vec<_>>() })
}
