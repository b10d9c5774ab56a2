//! A function's e-graph as extraction saw it. [`keep_graphs`](crate::OptimizerBuilder::keep_graphs) asks for it.
//!
//! A class is a value at its place in the function. It has only the nodes that are legal there, since only then
//! does each node have a cost, and at most one count as extracted.

/// How many of a class's nodes are drawn. The others cost more than these.
const MAX_DRAWN_NODES: usize = 8;

/// The classes of one function.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Graph(pub(crate) Vec<Class>);

/// One value, and the ways to compute it.
#[derive(Clone, Debug, PartialEq)]
pub struct Class {
    pub(crate) name: String,
    pub(crate) block: u32,
    pub(crate) nodes: Vec<Node>,
}

/// One way to compute a class from others.
#[derive(Clone, Debug, PartialEq)]
pub struct Node {
    pub(crate) opcode: Option<crate::mir::Name>,
    pub(crate) text: String,
    pub(crate) cost: f64,
    pub(crate) rules: Vec<String>,
    pub(crate) inputs: Vec<usize>,
    pub(crate) is_input: bool,
    pub(crate) is_extracted: bool,
}

impl Graph {
    /// Each class comes after all that its nodes read.
    pub fn classes(&self) -> &[Class] {
        &self.0
    }

    /// Where the class with this name, such as `%7`, is among them.
    pub fn position(&self, name: &str) -> Option<usize> {
        self.0.iter().position(|class| class.name == name)
    }
}

impl Class {
    /// Its register as in MIR, or else a made-up name such as `#7`.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The number of its block, as in `bb.3`.
    pub fn block(&self) -> u32 {
        self.block
    }

    /// The input's node, then the extracted one, and then the others by cost.
    pub fn nodes(&self) -> &[Node] {
        &self.nodes
    }

    /// `None` if the result does not need this value.
    pub fn extracted(&self) -> Option<&Node> {
        self.nodes.iter().find(|node| node.is_extracted)
    }

    /// The nodes to draw, and how many more there are.
    pub(crate) fn drawn(&self) -> (&[Node], usize) {
        let (drawn, rest) = self.nodes.split_at(self.nodes.len().min(MAX_DRAWN_NODES));
        (drawn, rest.len())
    }
}

impl Node {
    /// `None` for a copy, a part of a register, another result of an instruction or the like.
    pub fn opcode(&self) -> Option<crate::mir::Name> {
        self.opcode
    }

    /// What it costs without its inputs, weighted by how often its block runs.
    pub fn cost(&self) -> f64 {
        self.cost
    }

    /// The rules that led to it.
    pub fn rules(&self) -> &[String] {
        &self.rules
    }

    /// The positions of the classes that it reads.
    pub fn inputs(&self) -> &[usize] {
        &self.inputs
    }

    /// Whether the input computes the value this way.
    pub fn is_input(&self) -> bool {
        self.is_input
    }

    /// Whether the result does.
    pub fn is_extracted(&self) -> bool {
        self.is_extracted
    }
}

impl std::fmt::Display for Node {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.pad(&self.text)
    }
}
