//! Opens the phases up to `benches/`.

use std::cell::{OnceCell, RefCell};
use std::sync::Arc;
use std::time::{Duration, Instant};

use egg::{EGraph, Pattern, Rewrite, Runner, SymbolLang};
use itertools::Itertools;

use crate::engine::egraph::Op;
use crate::engine::extract::{Extraction, extract};
use crate::engine::lower::Lowered;
use crate::engine::materialize::materialize;
use crate::engine::{Explored, Settings, explore};
use crate::lang::rules::{Head, Rule, Rulebook, Tree};
use crate::machine::View;
use crate::mir::{MachineFunction, Module};
use crate::{Error, Optimizer};

/// A phase between parsing and printing.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Phase {
    Lower,
    Saturate,
    Unfold,
    Extract,
    Materialize,
}

impl Phase {
    /// In the order in which they run.
    pub const ALL: [Self; 5] =
        [Self::Lower, Self::Saturate, Self::Unfold, Self::Extract, Self::Materialize];
}

/// Functions with the rules for their subtarget.
pub struct Subject<'a> {
    functions: &'a [MachineFunction],
    book: Arc<Rulebook>,
}

/// The same rules for our saturation and for egg's `Runner`.
pub struct Race<'a> {
    subject: Subject<'a>,
    rewrites: Vec<Rewrite<SymbolLang, ()>>,
}

impl<'a> Subject<'a> {
    /// All of the module's functions must be in SSA form, and for one subtarget.
    pub fn new(optimizer: &Optimizer, module: &'a Module) -> Result<Self, Error> {
        Ok(Self {
            functions: module.functions(),
            book: optimizer.rulebook(&module.functions()[0])?,
        })
    }

    /// How many instructions there are, copies and PHIs included.
    pub fn instructions(&self) -> usize {
        self.functions.iter().map(|function| function.all_instrs().count()).sum()
    }

    /// Runs the phases on every function, and times one of them.
    pub fn time(&self, wanted: Phase) -> Duration {
        let time = |function| {
            let marks = RefCell::new(vec![Instant::now()]);
            let mark = |_: &Lowered| marks.borrow_mut().push(Instant::now());
            let view = View::new(function, &self.book.subtarget);
            let settings = Settings { after_phase: Some(&mark), ..Settings::default() };
            let Explored { lowered, choices, .. } = explore(&view, &self.book, settings);
            let solution = extract(&lowered, &choices, Extraction::Fast).solution;
            mark(&lowered);
            std::hint::black_box(materialize(&lowered, &choices, &solution).is_ok());
            mark(&lowered);
            let marks = marks.take();
            marks[wanted as usize + 1] - marks[wanted as usize]
        };
        self.functions.iter().map(time).sum()
    }

    /// Keeps the rules that egg's patterns can say: those without guards or computed values.
    pub fn race<'m>(&self, module: &'m Module) -> Result<Race<'m>, Error> {
        let library = &self.book.library;
        let compiled = library
            .rule_instances()
            .into_values()
            .flatten()
            .filter_map(|index| self.book.compile_rule(index).ok()?);
        let (rewrites, others): (Vec<_>, Vec<_>) =
            compiled.map(|rule| rewrite(&rule).ok_or(rule.id)).partition_result();
        let builder = others.iter().unique().fold(Optimizer::builder(), |builder, &rule| {
            builder.disable(&library.rules[rule].name)
        });
        Ok(Race { subject: Subject::new(&builder.build()?, module)?, rewrites })
    }
}

fn head_word(head: Head) -> String {
    format!("{head:?}").replace(|c: char| !c.is_ascii_alphanumeric(), "")
}

fn rewrite(rule: &Rule) -> Option<Rewrite<SymbolLang, ()>> {
    fn text(rule: &Rule, tree: &Tree) -> Option<String> {
        match tree {
            Tree::Variable(slot) => Some(format!("?v{slot}")),
            Tree::Value(term) => Some(format!("k{}", rule.terms.value_of(*term)?)),
            Tree::Node(node) if node.bound.is_none() && node.flags.is_empty() => {
                let children: Vec<String> =
                    node.children.iter().map(|child| text(rule, child)).collect::<Option<_>>()?;
                Some(format!("({} {})", head_word(node.head), children.join(" ")))
            }
            _ => None,
        }
    }
    let side = |tree| text(rule, tree)?.parse::<Pattern<SymbolLang>>().ok();
    if !rule.guards.is_empty() {
        return None;
    }
    Rewrite::new(rule.instance.to_string(), side(&rule.pattern)?, side(&rule.result)?).ok()
}

impl Race<'_> {
    /// The time that our saturation takes.
    pub fn ours(&self) -> Duration {
        self.subject.time(Phase::Saturate)
    }

    /// The time that `Runner` takes on the same graphs. It does less: it knows no commutation.
    pub fn stock(&self) -> Duration {
        let time = |function| {
            let view = View::new(function, &self.subject.book.subtarget);
            // The graph as the first phase leaves it.
            let nodes = OnceCell::new();
            let keep =
                |lowered: &Lowered| _ = nodes.get_or_init(|| lowered.graph.all_nodes().to_vec());
            explore(
                &view,
                &self.subject.book,
                Settings { after_phase: Some(&keep), ..Settings::default() },
            );
            let mut egraph = EGraph::<SymbolLang, ()>::default();
            let mut copies = Vec::new();
            for (number, node) in nodes.get().into_iter().flatten().enumerate() {
                let word = match node.op {
                    Op::Head(head) => head_word(head),
                    Op::Imm(value) => format!("k{value}"),
                    _ => format!("leaf{number}"),
                };
                let children =
                    node.children.iter().map(|&child| copies[usize::from(child)]).collect();
                copies.push(egraph.add(SymbolLang::new(word, children)));
            }
            let start = Instant::now();
            std::hint::black_box(
                Runner::default()
                    .with_egraph(egraph)
                    .with_node_limit(usize::MAX)
                    .run(&self.rewrites),
            );
            start.elapsed()
        };
        self.subject.functions.iter().map(time).sum()
    }
}
