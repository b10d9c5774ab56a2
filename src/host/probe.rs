//! The definitions of instructions, open to tests that hold them against an outside source.

use std::sync::Arc;

use crate::lang::rules::Rulebook;
use crate::lang::semantics::{Definition, Evaluator, Inputs, Output, Prim, TermId, TermInput};
use crate::machine::{OpcodeInfo, SubtargetKey};
use crate::support::bits::{Bits, MAX_BITS};
use crate::targets::ARCHITECTURES;
use crate::{Error, Optimizer};

/// The CPUs, with their features, on which an architecture's rules are proved.
pub fn samples(architecture: &str) -> &'static [(&'static str, &'static str)] {
    ARCHITECTURES
        .into_iter()
        .find(|each| each.name == architecture)
        .map_or(&[], |each| each.samples)
}

/// All the definitions for one CPU.
pub struct Definitions(Arc<Rulebook>);

impl Definitions {
    pub fn new(optimizer: &Optimizer, cpu: &str, features: &str) -> Result<Self, Error> {
        let key = SubtargetKey { triple: None, cpu: Some(cpu.into()), features: features.into() };
        optimizer.rulebook_for(&key).map(Self)
    }

    pub fn lanes(&self) -> u16 {
        self.0.subtarget.lanes
    }

    pub fn has_feature(&self, name: &str) -> bool {
        self.0.subtarget.features.contains(name)
    }

    pub fn all(&self) -> impl Iterator<Item = Instruction<'_>> {
        let book = &*self.0;
        let subtarget = &self.0.subtarget;
        let infos = subtarget.tables().opcode_names().filter_map(|name| subtarget.opcode(name));
        infos.filter_map(|info| Some(Instruction { info, definition: book.definition(info.id)? }))
    }
}

/// One opcode with its definition.
pub struct Instruction<'a> {
    info: &'a OpcodeInfo,
    definition: &'a Definition,
}

/// An explicit operand.
pub struct Operand {
    pub name: &'static str,
    pub bits: u16,
    pub is_result: bool,
    pub is_tied: bool,
    /// Whether the definition reads it.
    pub is_read: bool,
}

/// What a definition reads in one lane.
pub trait State {
    fn operand(&self, index: usize) -> u128;
    fn register(&self, name: &str) -> u128;
    fn lane(&self) -> u32;
    fn load(&self, address: u128, bits: u16) -> u128;
}

/// A value, with the bits that the definition leaves open.
#[derive(Clone, Copy, Debug)]
pub struct Value {
    pub value: u128,
    pub open: u128,
    pub bits: u16,
}

/// How a result follows from its value.
#[derive(Clone, Copy, Debug)]
pub enum Form {
    Whole,
    /// The value is this lane's bit of a mask.
    Ballot,
    /// The value is read in this lane, or else in the first active one.
    InLane(Option<u128>),
}

/// What an instruction does in one lane.
#[derive(Debug, Default)]
pub struct Effects {
    /// By the name of the operand or the implicit register.
    pub results: Vec<(&'static str, Form, Value)>,
    /// Each address, with what is stored there unless it is a load.
    pub accesses: Vec<(u128, Option<Value>)>,
    pub branch: Option<Value>,
}

impl Instruction<'_> {
    pub fn name(&self) -> &'static str {
        self.info.text
    }

    pub fn operands(&self) -> Vec<Operand> {
        let reads = |input| {
            self.definition.terms.all.iter().any(|term| {
                term.args.iter().any(|&arg| self.definition.terms[arg].prim == Prim::Input(input))
            })
        };
        let describe = |(index, operand): (usize, &crate::machine::OperandInfo)| Operand {
            name: operand.name,
            bits: operand.bits,
            is_result: index < self.info.defs,
            is_tied: index >= self.info.defs && operand.tied_to.is_some(),
            is_read: reads(TermInput::Operand(index as u16)),
        };
        self.info.operands.iter().enumerate().map(describe).collect()
    }

    /// Evaluates the definition, with approximations taken as exact. `None` if it is too wide.
    pub fn run(&self, state: &impl State) -> Option<Effects> {
        let definition = self.definition;
        let terms = &self.definition.terms;
        if self.info.operands.iter().any(|operand| operand.bits > MAX_BITS) {
            return None;
        }
        let mut evaluator = Evaluator::default();
        evaluator.reset(terms);
        let mut eval = |term: TermId, addresses: &[(u128, Option<Value>)]| {
            let known = evaluator.eval(terms, term, &mut Reader { state, addresses });
            Value { value: known.value, open: known.unknown, bits: terms[term].bits }
        };
        let mut effects = Effects::default();
        for access in &definition.accesses {
            let address = eval(access.address, &effects.accesses).value;
            let stored = access.stored.map(|term| eval(term, &effects.accesses));
            effects.accesses.push((address, stored));
        }
        let mut eval = |term| eval(term, &effects.accesses);
        for &(output, term) in &definition.outputs {
            let name = match output {
                Output::Operand(index) => self.info.operands[index].name,
                Output::Register(register) => register.as_str(),
            };
            let (form, term) = match (terms[term].prim, &*terms[term].args) {
                (Prim::Ballot, &[bit]) => (Form::Ballot, bit),
                (Prim::FirstLane, &[value]) => (Form::InLane(None), value),
                (Prim::ReadLane, &[value, lane]) => (Form::InLane(Some(eval(lane).value)), value),
                _ => (Form::Whole, term),
            };
            effects.results.push((name, form, eval(term)));
        }
        effects.branch = definition.branch.map(eval);
        Some(effects)
    }
}

struct Reader<'a, S> {
    state: &'a S,
    addresses: &'a [(u128, Option<Value>)],
}

impl<S: State> Inputs for Reader<'_, S> {
    fn input(&mut self, input: TermInput, bits: u16) -> Bits {
        let value = match input {
            TermInput::Operand(index) => self.state.operand(index.into()),
            TermInput::Register(register) => self.state.register(register.as_str()),
            TermInput::Lane => self.state.lane().into(),
            TermInput::Loaded(index) => self.state.load(self.addresses[usize::from(index)].0, bits),
            TermInput::Undefined | TermInput::Unspecified => return Bits::unknown(bits),
        };
        Bits::exact(value).slice(0, bits)
    }

    fn trusts_approximations(&self) -> bool {
        true
    }
}
