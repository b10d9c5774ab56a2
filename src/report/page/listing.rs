//! A function before and after, side by side.

use std::fmt::{self, Formatter};

use itertools::Itertools;
use rustc_hash::FxHashMap;
use similar::Algorithm;

use super::html::Text;
use crate::mir::{Block, Instr, MachineFunction};
use crate::report::Change;

/// How many unchanged instructions stay in sight on each side of a change.
const CONTEXT: usize = 2;

struct Line {
    /// The register that it defines, which is what pairs it with a line of the other side.
    result: Option<String>,
    text: String,
}

type ListingRow<'a> = [Option<&'a Line>; 2];

pub(super) fn write(
    f: &mut Formatter<'_>,
    functions: [&MachineFunction; 2],
    changes: &[Change],
) -> fmt::Result {
    // A change is told of at its last instruction.
    let ends = changes.iter().filter_map(|change| {
        let (side, text) = change
            .after
            .last()
            .map(|text| (1, text))
            .or(change.before.last().map(|text| (0, text)))?;
        Some(((change.block, side, without_kills(text)), change))
    });
    let ends: FxHashMap<_, _> = ends.collect();
    let blocks = functions.map(|function| {
        function.blocks.iter().map(|block| (block.number, block)).collect::<FxHashMap<_, _>>()
    });
    let numbers = functions
        .iter()
        .rev()
        .flat_map(|function| function.blocks().map(|block| function.blocks[block].number));
    f.write_str(r#"<table class="listing"><thead><tr><th>Before<th>After<th>Change in cost, and rules<tbody>"#)?;
    for number in numbers.unique() {
        let sides = [0, 1].map(|side| lines(functions[side], blocks[side].get(&number).copied()));
        let rows = align(&sides);
        let is_same =
            |row: &ListingRow| row[0].map(|line| &line.text) == row[1].map(|line| &line.text);
        let is_near = |at: usize| {
            !rows[at.saturating_sub(CONTEXT)..rows.len().min(at + CONTEXT + 1)].iter().all(is_same)
        };
        let far = if rows.iter().all(is_same) { " far" } else { "" };
        writeln!(f, r#"<tr class="block{far}"><td colspan="3">bb.{number}"#)?;
        for (is_near, run) in &rows.iter().enumerate().chunk_by(|&(at, _)| is_near(at)) {
            let run = run.map(|(_, row)| row).collect_vec();
            if !is_near && far.is_empty() {
                writeln!(f, r#"<tr class="gap"><td colspan="3">{} unchanged"#, run.len())?;
            }
            for row in run {
                let class = if !is_near {
                    "far"
                } else if is_same(row) {
                    "same"
                } else {
                    "changed"
                };
                let change = |side: usize| ends.get(&(number, side, row[side]?.text.clone()));
                write_row(
                    f,
                    row,
                    class,
                    change(1).or(change(0)).filter(|_| !is_same(row)).copied(),
                )?;
            }
        }
    }
    f.write_str("</table>\n")
}

/// The optimizer drops kill flags all around a change, which is not worth a row.
fn without_kills(text: &str) -> String {
    text.replace(" killed ", " ")
}

fn lines(function: &MachineFunction, block: Option<&Block>) -> Vec<Line> {
    let line = |instr: &Instr| Line {
        result: instr.defs().next().map(|vreg| function.registers[vreg].label.to_string()),
        text: without_kills(&function.display(instr).to_string()),
    };
    block
        .iter()
        .flat_map(|block| &block.instrs)
        .filter(|instr| !instr.is_debug())
        .map(line)
        .collect()
}

fn align([before, after]: &[Vec<Line>; 2]) -> Vec<ListingRow<'_>> {
    let [old, new] = [before, after].map(|lines| {
        lines.iter().map(|line| line.result.as_ref().unwrap_or(&line.text)).collect_vec()
    });
    let mut rows = Vec::new();
    for step in similar::capture_diff_slices(Algorithm::Patience, &old, &new) {
        let (old, new) = (&before[step.old_range()], &after[step.new_range()]);
        // A run ends in what the rest of it fed, so the ends belong together.
        let length = old.len().max(new.len());
        rows.extend((0..length).map(|row| {
            [old, new].map(|lines| (row + lines.len()).checked_sub(length).map(|at| &lines[at]))
        }));
    }
    rows
}

fn write_row(
    f: &mut Formatter<'_>,
    row: &ListingRow,
    class: &str,
    change: Option<&Change>,
) -> fmt::Result {
    write!(f, r#"<tr class="{class}">"#)?;
    for (line, side) in row.iter().zip(["old", "new"]) {
        let Some(Line { text, .. }) = line else {
            f.write_str("<td>")?;
            continue;
        };
        let (head, tail) = split_tail(text);
        write!(f, r#"<td class="{side}">{}"#, Text(head))?;
        if !tail.is_empty() {
            write!(f, r#"<span class="tail">{}</span>"#, Text(tail))?;
        }
    }
    f.write_str(r#"<td class="why">"#)?;
    if let Some(change) = change {
        write!(f, "<b>{:+.0}</b> {}", 0.0 - change.saved, Text(&change.rules.join(", ")))?;
    }
    f.write_str("\n")
}

/// Cuts an instruction before its implicit operands and what follows them.
pub(super) fn split_tail(text: &str) -> (&str, &str) {
    let starts = [", implicit", ", debug-location", " :: "];
    text.split_at(starts.iter().filter_map(|start| text.find(start)).min().unwrap_or(text.len()))
}
