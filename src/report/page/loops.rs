//! The page of `eqmir pipeline`.

use std::fmt::{self, Display, Formatter};

use itertools::Itertools;

use super::chart::{self, Bar};
use super::html::{self, Text};
use super::listing;
use crate::mir::Module;
use crate::report::loops::{LoopReport, Pipelined};
use crate::support::error::Error;

/// The most pixels that one cycle takes, and that all the cycles of an iteration take.
const CYCLE_WIDTH: f64 = 18.0;
const ITERATION_WIDTH: f64 = 420.0;

pub(crate) struct PipelinePage<'a> {
    pub file: &'a str,
    /// Before and after.
    pub modules: [&'a Module; 2],
    pub loops: &'a [LoopReport],
}

/// The page of `eqmir pipeline --report`, for the module before and after these loops were pipelined.
///
/// The error is two modules with different functions.
pub fn html<'a>(
    title: &'a str,
    before: &'a Module,
    after: &'a Module,
    loops: &'a [LoopReport],
) -> Result<impl Display + 'a, Error> {
    super::check_names([before, after], before.functions.iter().map(|function| function.name()))?;
    Ok(PipelinePage { file: title, modules: [before, after], loops })
}

impl Display for PipelinePage<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let by_name = self.loops.iter().into_group_map_by(|report| report.function());
        let functions = self.modules[0].functions.iter().enumerate();
        let functions =
            functions.filter_map(|(index, each)| Some((index, by_name.get(each.name())?)));
        let bars = functions.clone().flat_map(|(index, loops)| {
            loops.iter().filter_map(move |report| {
                let pipelined = report.outcome().ok()?;
                Some(Bar {
                    name: report.function(),
                    gain: pipelined.cycles_before() - pipelined.cycles_after(),
                    note: format!("bb.{}, {}", report.block(), cycles(pipelined)),
                    function: Some(index),
                })
            })
        });
        html::page(f, "pipeline", self.file, |f| {
            self.totals(f)?;
            chart::write(f, "Cycles saved in one iteration, by loop", bars.collect())?;
            functions.clone().try_for_each(|(index, loops)| self.function(f, index, loops))
        })
    }
}

fn cycles(pipelined: &Pipelined) -> String {
    html::change([pipelined.cycles_before(), pipelined.cycles_after()], 1)
}

impl PipelinePage<'_> {
    fn totals(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let pipelined = self.loops.iter().filter_map(|report| report.outcome().ok()).collect_vec();
        let sum = |of: fn(&Pipelined) -> [f64; 2]| {
            [0, 1].map(|side| pipelined.iter().fold(0.0, |sum, each| sum + of(each)[side]))
        };
        let cycles = sum(|each| [each.cycles_before(), each.cycles_after()]);
        let instructions = sum(|each| each.instructions.map(|count| count as f64));
        let figures = [
            ("Loops pipelined", format!("{} of {}", pipelined.len(), self.loops.len())),
            ("Modelled cycles, one iteration of each", html::change(cycles, 1)),
            ("Their instructions", html::change(instructions, 0)),
        ];
        html::totals(f, &figures)
    }

    fn function(&self, f: &mut Formatter<'_>, index: usize, loops: &[&LoopReport]) -> fmt::Result {
        let functions = self.modules.map(|module| &module.functions[index]);
        let pipelined = loops.iter().filter(|report| report.outcome().is_ok()).count();
        let summary = format!("{pipelined} of {} pipelined", loops.len());
        html::open_function(f, index, functions[0].name(), &summary, true)?;
        for report in loops {
            write!(f, "<p><b>bb.{}</b> ", report.block())?;
            match report.outcome() {
                Ok(pipelined) => schedule(f, pipelined)?,
                Err(reason) => writeln!(f, "is left alone: {}.</p>", Text(&reason.to_string()))?,
            }
        }
        if pipelined > 0 {
            f.write_str("<details><summary>Before and after</summary>")?;
            listing::write(f, functions, &[])?;
            f.write_str("</details>")?;
        }
        f.write_str("</details>\n")
    }
}

/// Each instruction at its cycle: within its own iteration, and folded into the kernel.
fn schedule(f: &mut Formatter<'_>, pipelined: &Pipelined) -> fmt::Result {
    let (stages, [resources, recurrences]) = (pipelined.stages(), pipelined.bounds);
    let interval = pipelined.interval().map_or("as given".into(), |each| each.to_string());
    writeln!(
        f,
        "Interval {interval} (resources need {resources}, recurrences {recurrences}) · {stages} stages · \
         {} expander, unroll {} · cycles {}</p>",
        pipelined.expander(),
        pipelined.unroll(),
        cycles(pipelined),
    )?;
    // The cycles of a given schedule are only an order.
    let order = pipelined.rows.iter().map(|row| row.cycle).sorted().dedup().collect_vec();
    let slots = pipelined.interval().map_or(order.len() as f64, f64::from);
    let slot_of = |cycle| match pipelined.interval() {
        Some(_) => cycle as f64,
        None => order.partition_point(|&each| each < cycle) as f64,
    };
    let step = CYCLE_WIDTH.min(ITERATION_WIDTH / (slots * f64::from(stages)));
    let (band, whole) = (step * slots, step * slots * f64::from(stages));
    write!(
        f,
        r#"<table class="schedule" style="--step:{step:.2}px;--band:{band:.2}px"><tr><th>Stage<th>Cycle<th style="width:{whole:.0}px">One iteration<th>Kernel<th>Instruction"#
    )?;
    for row in pipelined.rows.iter().sorted_by_key(|row| (row.stage, row.cycle)) {
        let (stage, cycle, left) = (row.stage, row.cycle, slot_of(row.cycle) * step);
        write!(f, r#"<tr style="--stage:{stage}"><td>{stage}<td>{cycle}"#)?;
        for (width, left) in [(whole, stage as f64 * band + left), (band, left)] {
            write!(
                f,
                r#"<td><div style="width:{width:.2}px"><i style="left:{left:.2}px"></i></div>"#
            )?;
        }
        let (head, tail) = listing::split_tail(&row.text);
        writeln!(f, r#"<td>{}<span class="tail">{}</span>"#, Text(head), Text(tail))?;
    }
    f.write_str("</table>\n")
}
