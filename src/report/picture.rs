//! Copies the e-graph, as extraction saw it, into a [`Graph`] that outlives it.

use itertools::Itertools;
use rustc_hash::{FxHashMap, FxHashSet};

use super::graph::{Class, Graph, Node};
use crate::cost::in_weights;
use crate::engine::choices::{CandidateId, Choices, Form, NewOperand, ValueId};
use crate::engine::extract::{CostModel, Prices, Solution};
use crate::engine::lower::Lowered;
use crate::engine::materialize::materialize;
use crate::machine::OpcodeInfo;
use crate::mir::{Operand, RegOperand};
use crate::support::index::Idx;

struct Painter<'a> {
    lowered: &'a Lowered<'a>,
    choices: &'a Choices,
    prices: &'a Prices<'a>,
    solution: &'a Solution,
    /// The registers that the result has for new values.
    added: FxHashMap<ValueId, String>,
}

impl Graph {
    pub(crate) fn new<'a>(
        lowered: &'a Lowered<'a>,
        prices: &'a Prices,
        solution: &'a Solution,
    ) -> Self {
        let (choices, mut added) = (prices.choices(), FxHashMap::default());
        if let Ok(result) = materialize(lowered, choices, solution) {
            added.extend(result.blocks.iter().flatten().filter_map(|placed| {
                let label = &result.function.registers[placed.instr.defs().next()?].label;
                Some((placed.rewrite?, label.to_string()))
            }));
        }
        let painter = Painter { lowered, choices, prices, solution, added };
        Self(choices.values.ids().map(|value| painter.class(value)).collect())
    }
}

impl Painter<'_> {
    fn name(&self, id: ValueId) -> String {
        let value = &self.choices.values[id];
        let own =
            value.vreg.map(|vreg| self.lowered.view.function.registers[vreg].label.to_string());
        let added = || self.added.get(&id).filter(|_| value.class.is_some()).cloned();
        own.or_else(added).unwrap_or_else(|| format!("#{}", id.get()))
    }

    fn class(&self, value: ValueId) -> Class {
        let nodes = self.choices.candidates_of(value).map(|each| self.node(value, each));
        let rank = |node: &Node| (!node.is_input, !node.is_extracted);
        let order = |a: &Node, b: &Node| rank(a).cmp(&rank(b)).then(a.cost.total_cmp(&b.cost));
        // The input's own instruction is also there as a node of its class.
        let mut seen = FxHashSet::default();
        let is_news = |node: &Node| seen.insert(node.text.clone()) || node.is_extracted;
        let nodes = nodes.sorted_by(order).filter(is_news).collect_vec();
        let block = self.lowered.sites[self.choices.values[value].site].block;
        let block = self.lowered.view.function.blocks[block].number;
        Class { name: self.name(value), block, nodes }
    }

    fn node(&self, value: ValueId, id: CandidateId) -> Node {
        let (graph, candidate) = (&self.lowered.graph, &self.choices.candidates[id]);
        let mut rules = Vec::new();
        graph.explain(candidate.reason, &mut rules);
        let site = &self.lowered.sites[self.choices.values[value].site];
        Node {
            opcode: match candidate.form {
                Form::Original | Form::Patched(_) => {
                    Some(self.lowered.view.function.instrs(site.block)[site.index].opcode)
                }
                Form::Instr { opcode, .. } => Some(graph.book.subtarget.info(opcode).name),
                _ => None,
            },
            text: self.text(value, id),
            cost: in_weights(self.prices.price(id)),
            rules: rules.iter().map(|&rule| graph.book.library.rules[rule].name.clone()).collect(),
            inputs: self.choices.inputs(id).iter().map(|input| input.get()).unique().collect(),
            is_input: matches!(candidate.form, Form::Original | Form::Result),
            is_extracted: self.solution.is_live(value) && self.solution.chosen[value] == id,
        }
    }

    fn text(&self, value: ValueId, id: CandidateId) -> String {
        let (view, value) = (self.lowered.view, &self.choices.values[value]);
        let inputs = self.choices.inputs(id).iter().map(|&input| self.name(input)).join(", ");
        match &self.choices.candidates[id].form {
            Form::Original => {
                let site = &self.lowered.sites[value.site];
                let instr = &view.function.instrs(site.block)[site.index];
                let info = view.info(instr);
                let is_result = |each: &&Operand| each.as_reg().is_some_and(RegOperand::is_def);
                let results = instr.operands.iter().take_while(is_result).count();
                let sources =
                    instr.operands.iter().skip(info.map_or(results, |info| info.defs.max(results)));
                let sources = sources.filter(|each| !each.is_implicit());
                spell(instr.opcode.as_str(), info, sources.map(|each| self.operand(each)))
            }
            Form::Instr { opcode, operands, .. } => {
                let info = view.subtarget.info(*opcode);
                let sources = self.choices.operands(operands).iter().map(|source| match *source {
                    NewOperand::Value(value) => self.name(value),
                    NewOperand::Imm(value) => value.to_string(),
                    NewOperand::Other(index) => {
                        self.operand(&self.lowered.graph.operands[index as usize])
                    }
                    NewOperand::Flag => "flags".into(),
                    NewOperand::Lanes => "active lanes".into(),
                    NewOperand::Undefined => "undefined".into(),
                    NewOperand::Kept => "_".into(),
                });
                spell(info.text, Some(info), sources)
            }
            Form::Patched(_) => {
                let site = &self.lowered.sites[value.site];
                let opcode = view.function.instrs(site.block)[site.index].opcode;
                format!("{opcode} with folded sources, of {inputs}")
            }
            Form::Result | Form::Sibling => format!("a result of {inputs}"),
            Form::Same => format!("the same as {inputs}"),
            Form::Part(offset) => {
                format!("{} bits of {inputs} from bit {offset}", value.shape.bits)
            }
            Form::Copy => format!("COPY {inputs}"),
            Form::Sequence => format!("REG_SEQUENCE {inputs}"),
            Form::Insert(offset) => format!("INSERT_SUBREG {inputs} at bit {offset}"),
        }
    }

    fn operand(&self, operand: &Operand) -> String {
        let function = self.lowered.view.function;
        let plain = operand.as_reg().map(|each| {
            let flags = <_>::default();
            RegOperand { flags, shows_class: false, shows_type: false, ..*each }.into()
        });
        function.display_operand(plain.as_ref().unwrap_or(operand)).to_string()
    }
}

/// As in a rule, fields go by name, and those at their defaults are left out.
fn spell(opcode: &str, info: Option<&OpcodeInfo>, sources: impl Iterator<Item = String>) -> String {
    let (mut positional, mut fields) = (Vec::new(), String::new());
    for (index, text) in sources.enumerate() {
        let described = info.and_then(|info| info.sources().get(index));
        match described.and_then(|each| Some((each.name, each.default?))) {
            Some((_, default)) if text == default.to_string() || text == "$noreg" => {}
            Some((name, _)) => fields += &format!(" :{name} {text}"),
            None => positional.push(text),
        }
    }
    format!("{opcode} {}", positional.join(", ")).trim_end().to_owned() + &fields
}
