//! The e-graphs in Graphviz's language, one `digraph` for each function.

use std::collections::BTreeSet;
use std::fmt::{self, Display, Formatter};

use crate::report::Report;
use crate::report::graph::Graph;

/// How many steps from the chosen value a class may be.
const DEPTH: usize = 3;

pub(crate) struct Dot<'a> {
    pub report: &'a Report,
    /// Only what this register reads, in the functions that have it.
    pub around: Option<&'a str>,
}

impl Report {
    /// Each function's e-graph for Graphviz, with the extracted nodes marked. The graphs are empty
    /// without [`keep_graphs`](crate::OptimizerBuilder::keep_graphs).
    pub fn dot(&self) -> impl Display {
        Dot { report: self, around: None }
    }
}

impl Display for Dot<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        for function in &self.report.functions {
            let graph = &function.graph;
            let shown = match self.around.map(|name| graph.position(name)) {
                None => (0..graph.0.len()).collect(),
                Some(Some(start)) => below(graph, start),
                Some(None) => continue,
            };
            writeln!(f, "digraph {} {{", quoted(&function.name))?;
            writeln!(f, "  compound=true; rankdir=LR; fontname=monospace;")?;
            writeln!(f, "  node [shape=box, style=filled, fillcolor=white, fontname=monospace];")?;
            shown.iter().try_for_each(|&class| cluster(f, graph, class))?;
            shown.iter().try_for_each(|&class| edges(f, graph, class, &shown))?;
            writeln!(f, "}}")?;
        }
        Ok(())
    }
}

fn below(graph: &Graph, start: usize) -> BTreeSet<usize> {
    (0..DEPTH).fold(BTreeSet::from([start]), |found, _| {
        let nodes = found.iter().flat_map(|&class| graph.0[class].drawn().0);
        nodes.flat_map(|node| &node.inputs).chain(&found).copied().collect()
    })
}

fn cluster(f: &mut Formatter<'_>, graph: &Graph, position: usize) -> fmt::Result {
    let class = &graph.0[position];
    let (nodes, left_out) = class.drawn();
    let more = if left_out > 0 { format!(", {left_out} more") } else { String::new() };
    let label = quoted(&format!("{} (bb.{}{more})", class.name, class.block));
    writeln!(f, "  subgraph cluster_{position} {{\n    label={label}; style=dashed;")?;
    for (index, node) in nodes.iter().enumerate() {
        let why = if node.is_input { "input".into() } else { node.rules.join(", ") };
        let label = quoted(format!("{}\ncost {:.1}  {why}", node.text, node.cost).trim_end());
        let mark = if node.is_extracted { ", class=extracted, fillcolor=palegreen" } else { "" };
        writeln!(f, "    n{position}_{index} [label={label}{mark}];")?;
    }
    writeln!(f, "  }}")
}

fn edges(
    f: &mut Formatter<'_>,
    graph: &Graph,
    position: usize,
    shown: &BTreeSet<usize>,
) -> fmt::Result {
    for (index, node) in graph.0[position].drawn().0.iter().enumerate() {
        let style = if node.is_extracted { "color=darkgreen, penwidth=2" } else { "color=gray" };
        for input in node.inputs.iter().filter(|input| shown.contains(input)) {
            writeln!(f, "  n{position}_{index} -> n{input}_0 [lhead=cluster_{input}, {style}];")?;
        }
    }
    Ok(())
}

fn quoted(text: &str) -> String {
    format!("\"{}\"", text.replace('\\', "\\\\").replace('"', "\\\"").replace('\n', "\\n"))
}
